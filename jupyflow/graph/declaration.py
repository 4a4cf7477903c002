"""The optional `@jf.node` decorator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from jupyflow.data.errors import GraphError

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Declaration:
    """What `@jf.node` was told about a function."""

    family: str | None = None
    outputs: tuple[str, ...] = ()
    streams: tuple[str, ...] = ()
    live: bool = False


@overload
def node(func: F, /) -> F: ...
@overload
def node(
    *,
    family: str | None = None,
    outputs: Sequence[str] = (),
    streams: Sequence[str] = (),
    live: bool = False,
) -> Callable[[F], F]: ...
def node(
    func: F | None = None,
    /,
    *,
    family: str | None = None,
    outputs: Sequence[str] = (),
    streams: Sequence[str] = (),
    live: bool = False,
) -> F | Callable[[F], F]:
    """Declare a function as a node. It stays callable as before.

    Parameters
    ----------
    family
        The group of nodes that it is listed in.
    outputs
        A name for each item of the tuple that it returns.
    streams
        A name for each stream that a generator gives. With several, it yields `(name, item)`.
    live
        Whether it is a source that may never end, such as a device.

    Examples
    --------
    >>> import jupyflow as jf
    >>> @jf.node(outputs=("whole", "rest"))
    ... def halve(n):
    ...     return divmod(n, 2)
    >>> jf.Workflow().values([7, 8]).then(halve)["rest"].run().values
    [1, 0]
    """
    returned, yielded = ((n,) if isinstance(n, str) else tuple(n) for n in (outputs, streams))
    if len({*returned, *yielded}) < len(returned) + len(yielded):
        raise GraphError(f"@jf.node names an output twice: {(*yielded, *returned)!r}.")
    declaration = Declaration(family, returned, yielded, bool(live))

    def declare(func: F) -> F:
        func.__jupyflow_node__ = declaration  # type: ignore[attr-defined]
        return func

    return declare if func is None else declare(func)


def declaration_of(func: object) -> Declaration:
    found = getattr(func, "__jupyflow_node__", None)
    return found if isinstance(found, Declaration) else Declaration()
