"""One item of a stream as JSON and a run of bytes, and back. It extends `encoding`."""

import dataclasses
import functools
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from jupyflow.data.kinds import fields_of
from jupyflow.data.row import Row
from jupyflow.formats.decoding import Decoder
from jupyflow.formats.encoding import TAG, Encoder

_to_text = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode
_scan = json.JSONDecoder().raw_decode


def json_bytes(plain: Any) -> bytes:
    """Give lists, dicts, text and numbers as one line of UTF-8, without its end."""
    return _to_text(plain).encode("utf-8", "backslashreplace")  # which is JSON's escape too


def parsed(text: str) -> Any:
    """Do what `json.loads` does, without its search for spaces where there are none."""
    try:
        value, end = _scan(text)
    except ValueError:
        return json.loads(text)
    return value if end == len(text) else json.loads(text)


class ItemEncoder(Encoder):
    """Encodes one item. What a saved table would put in files is added to `binary`."""

    def __init__(self) -> None:
        self.binary = io.BytesIO()

    def whole(self, value: Any) -> Any:
        return self.encode(value)

    def _tagged(self, value: Any) -> Any:
        kind = type(value)
        if kind is Row:
            notes = self.encode(dict(value.annotations))
            return {TAG: "row", "value": self.encode(value.value), "annotations": notes}
        if dataclasses.is_dataclass(kind):
            fields = self.encode(fields_of(value))
            return {TAG: "dataclass", "name": kind.__name__, "fields": fields}
        return super()._tagged(value)

    def _file(self, tag: str, suffix: str, write: Callable[[Any], object]) -> dict[str, Any]:
        start = self.binary.tell()
        write(self.binary)
        return {TAG: tag, "file": [start, self.binary.tell()]}

    def _array(self, array: Any) -> dict[str, Any]:
        if array.dtype.hasobject or isinstance(array, np.ma.MaskedArray):
            return super()._array(array)
        found = self._file("array", "", lambda file: file.write(array.tobytes()))
        dtype = self.encode(dtype_to_descr(array.dtype)) if array.dtype.names else array.dtype.str
        return found | {"dtype": dtype, "shape": array.shape}


class ItemDecoder(Decoder):
    """Decodes one item, given the bytes that go with it."""

    def __init__(self, binary: bytes | memoryview = b"") -> None:
        self.binary = binary

    def whole(self, encoded: Any) -> Any:
        return self.decode(encoded)

    def _locate(self, file: Any) -> "_Part":
        start, stop = file
        return _Part(self.binary[start:stop])

    def _from_file(self, tag: str, encoded: dict[str, Any]) -> Any:
        if tag != "array":
            return super()._from_file(tag, encoded)
        dtype = descr_to_dtype(self.decode(encoded["dtype"]))
        if dtype.hasobject:  # whose bytes would be taken for addresses
            raise ValueError("an array of objects has no bytes")
        return np.ndarray(encoded["shape"], dtype, self._locate(encoded["file"]).data).copy()

    def _from_parts(self, tag: str, encoded: dict[str, Any]) -> Any:
        if tag == "row":
            return Row(self.decode(encoded["value"]), **self.decode(encoded["annotations"]))
        if tag == "dataclass":
            return _stand_in(encoded["name"], self.decode(encoded["fields"]))
        return super()._from_parts(tag, encoded)


@dataclasses.dataclass(frozen=True)
class _Part:
    """Some of an item's bytes, which are read as a file is."""

    data: bytes | memoryview

    def read_bytes(self) -> bytes:
        return bytes(self.data)

    def open(self, _mode: str) -> io.BytesIO:
        return io.BytesIO(self.data)


class _StandIn:
    """The base of replayed dataclasses, each of which equals the one that was recorded."""

    def __eq__(self, other: object) -> bool:
        if not dataclasses.is_dataclass(other) or type(other).__name__ != type(self).__name__:
            return NotImplemented
        return fields_of(self) == fields_of(other)

    def __hash__(self) -> int:
        return hash(tuple(fields_of(self).values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _stand_in, (type(self).__name__, fields_of(self))


def _stand_in(name: str, fields: Any) -> Any:
    return _stand_in_class(name, tuple(fields))(*fields.values())


@functools.lru_cache(maxsize=256)
def _stand_in_class(name: str, fields: tuple[str, ...]) -> type:
    """Make a class with the recorded one's name and fields, which must be identifiers."""
    return dataclasses.make_dataclass(name, fields, bases=(_StandIn,), eq=False)
