"""Long columns, converted by Arrow as a whole or by Python once for each distinct cell."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from jupyflow.data.column import Indices, objects
from jupyflow.data.spelling import Annotation, typed

if TYPE_CHECKING:
    import pyarrow as pa

_WHOLE = r"(?:0|-?[1-9][0-9]{0,14})"
_NUMBER = rf"(?:{_WHOLE}(?:\.[0-9]+)?|-0\.[0-9]+)(?:[eE][+-][0-9]{{1,2}})?"
_EXACT_LENGTH = 15  # a float holds any number of up to 15 digits
_FEW = 500  # cells, for which Python is as quick as calling Arrow


class Repeats(NamedTuple):
    """A long column, as its distinct cells and which of them each row has."""

    cells: list[Any]
    codes: Indices

    @staticmethod
    def of(column: "pa.ChunkedArray") -> "Repeats":
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        return Repeats(encoded.dictionary.tolist(), encoded.indices.to_numpy())

    def changed(self, change: Callable[[list[Any]], list[Any]]) -> "Repeats":
        return Repeats(change(self.cells), self.codes)


SheetColumn: TypeAlias = "list[Any] | Repeats | pa.ChunkedArray"


def listed(column: SheetColumn) -> list[Any]:
    if isinstance(column, Repeats):
        distinct = len(column.cells) == len(column.codes)
        return column.cells if distinct else objects(column.cells)[column.codes].tolist()
    return column if isinstance(column, list) else column.to_pylist()


def typed_column(texts: Sequence[str | None]) -> list[Annotation]:
    """Read a column of texts: as numbers if all are plain and none would merge or round.

    Examples
    --------
    >>> typed_column(["3", "", "-0.5"]), typed_column(["01", "2"]), typed_column(["1.1", "1.10"])
    ([3.0, None, -0.5], ['01', '2'], ['1.1', '1.10'])
    """
    if len(texts) > _FEW and "".join(filter(None, texts)).isascii():
        import pyarrow as pa

        if (numbers := plain_numbers(pa.chunked_array([texts], pa.string()))) is not None:
            return listed(numbers)
    return typed(texts)


def plain_numbers(texts: "pa.ChunkedArray") -> "pa.ChunkedArray | None":
    """Give the numbers that `typed` would, or None where it takes `typed` to tell."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not _are_all(texts[:_FEW], _NUMBER):
        return None
    lengths = pc.binary_length(texts)
    if not pc.min(lengths).as_py():
        texts = pc.if_else(pc.equal(lengths, 0), None, texts)
    whole = _are_all(texts, _WHOLE)
    if not whole and not _are_all(texts, _NUMBER):
        return None
    try:
        numbers = texts.cast(pa.int64() if whole else pa.float64())
    except ValueError:  # a cell has several lines
        return None
    if whole:
        return numbers
    long = pc.greater(lengths, _EXACT_LENGTH)
    if _round(texts.filter(long), numbers.filter(long)) or _merge(texts, numbers):
        return None
    return numbers


def _are_all(texts: "pa.ChunkedArray", form: str) -> bool:
    """Match the cells as the lines of one text, which is several times as fast as one by one."""
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = texts.drop_null().combine_chunks()
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "\n")
    found = pc.match_substring_regex(lines.cast(pa.binary()), rf"^(?:{form})?(?:\n(?:{form})?)*$")
    return bool(found[0].as_py())


def _round(texts: "pa.ChunkedArray", numbers: "pa.ChunkedArray") -> bool:
    import pyarrow.compute as pc

    doubtful = texts.filter(pc.not_equal(numbers.cast("string"), texts))
    return str in map(type, typed(listed(doubtful)))


def _merge(texts: "pa.ChunkedArray", numbers: "pa.ChunkedArray") -> bool:
    values = numbers.to_numpy()
    present = np.flatnonzero(values == values)  # NumPy sorts far slower with NaN
    order = present[np.argsort(values[present])]
    twins = np.flatnonzero(np.diff(values[order]) == 0)
    return not texts.take(order[twins]).equals(texts.take(order[twins + 1]))
