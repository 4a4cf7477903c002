"""Tables inside a workflow file. Only values that no open format holds are pickled."""

import base64
import pickle
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jupyflow.data.annotations import Annotations
from jupyflow.data.column import Column
from jupyflow.data.errors import InputError
from jupyflow.data.kinds import described
from jupyflow.formats.encoding import TAG
from jupyflow.formats.items import ItemDecoder, ItemEncoder
from jupyflow.formats.jflow import schema
from jupyflow.formats.jflow.text import check_size
from jupyflow.formats.lazy import Lazy
from jupyflow.formats.misfits import Misfit

MAX_VALUE = 2**31  # bytes, once unpacked
TOO_LARGE = "\nSave it without results, and large tables beside it: table.save(folder)"


def rows_of(annotations: Annotations, values: Sequence[Any], path: Path) -> list[list[Any]]:
    """Encode a table's rows, and give up as soon as they are too large."""
    columns = [annotations.columns[name].tolist() for name in annotations.names]
    rows, size = [], 0
    for row, (value, *cells) in enumerate(zip(values, *columns, strict=True)):
        encoded, data = _encoded(value, lambda row=row: annotations.label(row))
        packed = [base64.b64encode(zlib.compress(data, 1)).decode()] if data else []
        rows.append([ItemEncoder().encode(cells), encoded, *packed])
        check_size(path, size := size + sum(map(len, packed)), TOO_LARGE)
    return rows


def _encoded(value: Any, label: Any) -> tuple[Any, bytes]:
    encoder = ItemEncoder()
    try:
        return encoder.whole(value), encoder.binary.getvalue()
    except (Misfit, RecursionError):
        import cloudpickle

        try:
            return {TAG: "pickle", "of": described(value)}, cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(
                f"The results cannot be saved: nothing holds {described(value)}, as in {label()}."
            ) from error


def _is_pickled(row: list[Any]) -> bool:
    return isinstance(row[1], dict) and row[1].get(TAG) == "pickle"


def table_of(
    table: schema.Table, place: str, path: Path, trust: bool
) -> tuple[Annotations, Sequence[Any]]:
    """Read the annotations now, and each value when it is asked for."""
    if not trust and (row := next(filter(_is_pickled, table.rows), None)):
        raise InputError(
            f"The results of {place!r} hold {str(row[1].get('of'))[:60]}, which only pickle could "
            "store. Reading it can run any code.\n"
            f"If you trust whoever made the file: jf.load({str(path)!r}, trust=True)"
        )

    def damaged(error: Exception) -> InputError:
        return InputError(f"{path} is damaged in the results of {place!r}: {error!r}")

    def value(row: list[Any]) -> Any:
        try:
            inflater = zlib.decompressobj()
            data = b"".join(inflater.decompress(base64.b64decode(t), MAX_VALUE) for t in row[2:])
            if row[2:] and not inflater.eof:
                raise ValueError("a value is cut short, or too large")
            return pickle.loads(data) if _is_pickled(row) else ItemDecoder(data).whole(row[1])
        except Exception as error:
            raise damaged(error) from error

    try:
        lines = [dict(zip(table.names, ItemDecoder().whole(r[0]), strict=True)) for r in table.rows]
        columns = {name: Column.of([line[name] for line in lines]) for name in table.names}
        keys = tuple(table.names[table.names.index(key)] for key in table.keys)
    except (ValueError, TypeError, LookupError) as error:
        raise damaged(error) from error
    return Annotations(len(lines), columns, keys), Lazy(value, table.rows)
