"""Nodes for any field: constants, arithmetic, waiting, text files and outside programs."""

import operator
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from annotated_types import Ge

import jupyflow as jf
from jupyflow.nodes.programs import run_program
from jupyflow.storage import replacing

__all__ = ["arithmetic", "constant", "delay", "read_text", "run_program", "write_text"]

T = TypeVar("T")
Operation = Literal[
    "add", "subtract", "multiply", "divide", "quotient", "power", "minimum", "maximum"
]


@jf.node(family="common")
def constant(value: Any = 0) -> Any:
    """Give one value, which goes with every row of the nodes that it is wired to.

    Examples
    --------
    >>> jf.Workflow().add(constant, 5).run().values
    [5]
    """
    return value


def _quotient(a: Any, b: Any) -> Any:
    floored, rest = a // b, a % b
    return floored + ((floored < 0) & (rest != 0))


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "quotient": _quotient,
    "power": lambda a, b: a**b if type(a) is type(b) is int else np.float_power(a, b),
    "minimum": np.minimum,
    "maximum": np.maximum,
}
_MAY_OVERFLOW = ("add", "subtract", "multiply")


@jf.node(family="common")
def arithmetic(a: Any, b: Any = 1, operation: Operation = "add") -> Any:
    """Combine two numbers, arrays or frames. Integers of few bits do not wrap around.

    Parameters
    ----------
    operation
        `"quotient"` divides and drops the fraction, so that -7 by 2 is -3.

    Examples
    --------
    >>> arithmetic(10, 5), arithmetic(np.array([10], np.uint8), 20, "subtract")
    (15, array([-10]))
    """
    if operation not in _OPERATIONS:
        raise ValueError(f"operation is one of {', '.join(_OPERATIONS)}, not {operation!r}.")
    a, b = _operand(a), _operand(b)
    if operation in _MAY_OVERFLOW:
        a, b = _widened(a), _widened(b)
    return _OPERATIONS[operation](a, b)


def _operand(value: Any) -> Any:
    if isinstance(value, list | tuple | jf.Rows):  # which `+` would join, and `*` repeat
        value = np.asarray(value)
    if isinstance(value, str | bytes) or getattr(getattr(value, "dtype", None), "kind", "") == "U":
        raise TypeError(f"Arithmetic is on numbers, not on the text {value!r:.80}.")
    return value


def _widened(value: Any) -> Any:
    def is_narrow(dtype: Any) -> bool:
        return isinstance(dtype, np.dtype) and dtype.kind in "biu" and dtype.itemsize < 8

    if hasattr(value, "columns"):
        return value.astype({n: np.int64 for n, dtype in value.dtypes.items() if is_narrow(dtype)})
    return value.astype(np.int64) if is_narrow(getattr(value, "dtype", None)) else value


@jf.node(family="common")
def delay(value: T, seconds: Annotated[float, Ge(0)] = 1.0) -> T:
    """Wait, and then pass a value on. On a stream, it waits for each item.

    Examples
    --------
    >>> delay("a", seconds=0.01)
    'a'
    """
    if not seconds >= 0:
        raise ValueError(f"seconds is a number, 0 or more, not {seconds!r}.")
    jf.stopping(seconds)
    return value


@jf.node(family="common")
def read_text(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> str:
    """Read a text file, whichever line ends it has.

    Parameters
    ----------
    encoding
        By default UTF-8, with or without a byte-order mark.

    Examples
    --------
    >>> read_text(write_text("5 µm", getfixture("tmp_path") / "note.txt"))
    '5 µm'
    """
    try:
        return Path(path).expanduser().read_text(encoding)
    except UnicodeDecodeError as error:
        raise jf.InputError(
            f"{os.fspath(path)} is not {error.encoding} text, at byte {error.start:,}.\n"
            'Save it as UTF-8, or name its encoding, as in encoding="cp1252".'
        ) from None


@jf.node(family="common")
def write_text(text: Any, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Write a text or a number to one UTF-8 file, and give its path.

    For a file for each row, named by its annotations, use `.write(pattern)`.

    Parameters
    ----------
    overwrite
        Whether to replace a file that holds another text. That could be another row's.

    Examples
    --------
    >>> write_text(15, getfixture("tmp_path") / "sum.txt").read_text()
    '15'
    """
    if not isinstance(text, str | int | float | np.number):
        raise TypeError(f"write_text takes a text or a number, not {text!r:.80}.")
    file, contents = Path(path).expanduser().absolute(), str(text).encode()
    if overwrite:
        with replacing(file) as hidden:
            hidden.write_bytes(contents)
        return file
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("xb") as new:
            new.write(contents)
    except FileExistsError:
        if file.read_bytes() != contents:
            raise FileExistsError(
                f"{file} holds another text already.\nTo replace it: overwrite=True. "
                'For a file for each row: .write("{well}.txt")'
            ) from None
    return file
