"""The `.jfrec` format: any items with their times, as records that each carry a checksum.

docs/recordings.md gives the layout. A record's head has a checksum of its own, so that a damaged
length is never taken for a file that ends early.
"""

import json
import struct
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

from jupyflow.data.errors import InputError, counted
from jupyflow.formats.appending import append_all
from jupyflow.formats.encoding import is_plain
from jupyflow.formats.items import ItemDecoder, ItemEncoder, json_bytes, parsed
from jupyflow.formats.misfits import Misfit, check_version

SUFFIX, FORMAT, VERSION = ".jfrec", "jupyflow recording", 1
LARGEST_ITEM = 2 * 10**9  # bytes

_HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"
_MAGIC = _HEADER.partition(b",")[0]
_FIELDS = struct.Struct("<dIII")  # seconds, size of the JSON, size of the body, the body's checksum
_HEAD = struct.Struct("<dIIII")  # those, and their checksum
_SOUND = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32


def _record(seconds: float, text: bytes, body: bytes) -> bytes:
    fields = _FIELDS.pack(seconds, len(text), len(body), crc32(body))
    return fields + crc32(fields).to_bytes(4, "little") + body


def write_recording(path: Path, items: Iterator[Any]) -> None:
    append_all(path, _records(items), _HEADER, _record(0, b"", b""))


def _records(items: Iterator[Any]) -> Iterator[bytes]:
    clock, start = time.perf_counter, None
    for item in items:
        now = clock()
        if start is None:
            start = now
        try:
            if is_plain(item):
                text = body = json_bytes(item)
            else:
                encoder = ItemEncoder()
                text = json_bytes(encoder.encode(item))
                body = text + encoder.binary.getbuffer()
        except RecursionError:
            raise Misfit("no format holds an item that contains itself.") from None
        except Misfit as misfit:
            raise Misfit(
                f"{misfit}.\nTurn it into arrays, frames, dataclasses, dicts or lists, "
                "or pass writer=."
            ) from None
        if len(body) > LARGEST_ITEM:
            raise Misfit("an item may take 2 GB at most.\nYield it in smaller parts.")
        yield _record(now - start, text, body)


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_recording(path: Path, timed: bool) -> Generator[Any, None, str | None]:
    """Yield each item, or `(seconds, item)` if `timed`. Return where the file is cut, if it is."""
    with path.open("rb", buffering=2**16) as file:
        header = file.readline(1000)
        if not header.endswith(b"\n") and _HEADER.startswith(header):
            return "before its first item"
        _check_header(path, header)
        read, count = file.read, 0
        while len(head := read(_HEAD.size)) == _HEAD.size:
            seconds, text_size, size, checksum, _ = _HEAD.unpack(head)
            if crc32(head) != _SOUND or size > LARGEST_ITEM:
                if _only_zeros(head, file):
                    break
                raise _damaged(path, count, "a record's head fails its checksum")
            if not size:
                if read(1):
                    raise _damaged(path, count, "more follows its end mark")
                return None
            if len(body := read(size)) < size:
                break
            if crc32(body) != checksum:
                if _only_zeros(body[-1:], file):
                    break
                raise _damaged(path, count, "the next item fails its checksum")
            try:
                text = body[:text_size].decode()
                item = parsed(text)
                if '"$type"' in text:
                    item = ItemDecoder(memoryview(body)[text_size:]).decode(item)
            except Exception as error:
                raise _damaged(path, count, repr(error)) from error
            count += 1
            yield (seconds, item) if timed else item
    return f"after {counted(count, 'item')}"


def _check_header(path: Path, header: bytes) -> None:
    try:
        found = json.loads(header) if header.startswith(_MAGIC) else None
    except ValueError:
        found = None
    if found is None:
        raise InputError(f"{path} is no recording: it lacks the first line of a {SUFFIX} file.")
    check_version(path, found.get("version"), VERSION)


def _only_zeros(last: bytes, file: BinaryIO) -> bool:
    """Tell whether the rest is zeros, as after a power cut: room that was never written to."""
    while last and not last.strip(b"\0"):
        last = file.read(2**20)
    return not last


def _damaged(path: Path, count: int, cause: str) -> InputError:
    return InputError(f"{path} is damaged after {counted(count, 'item')}: {cause}.")
