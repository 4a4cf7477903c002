"""Values that wait between steps: pickled, in memory or on disk, and private to each reader."""

import io
import mmap
import os
import pickle
import threading
import types
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, ClassVar

import cloudpickle
import numpy as np

_ALIGN = 64


class Stored:
    """A value in waiting. Each `load` gives a copy that its reader may change."""

    __slots__ = ()

    @property
    def weight(self) -> int:
        """The bytes of memory that it holds."""
        return 0

    def load(self) -> Any:
        raise NotImplementedError


@dataclass(frozen=True, slots=True, eq=False)
class Shared(Stored):
    """A value that cannot be pickled. It stays in its process."""

    value: Any
    copy: Callable[[Any], Any]

    def load(self) -> Any:
        return self.copy(self.value)

    def __reduce__(self) -> Any:
        raise pickle.PicklingError(f"cannot pickle a {type(self.value).__name__}")


class ValueFile:
    """A file of packed values. A process has one object for it, which all those values hold."""

    _known: ClassVar["weakref.WeakValueDictionary[str, ValueFile]"] = weakref.WeakValueDictionary()

    def __init__(self, path: str) -> None:
        self.path = path
        self.folder: object = None  # set in the process that removes it

    @classmethod
    def at(cls, path: str) -> "ValueFile":
        return cls._known.setdefault(path, cls(path))


@dataclass(frozen=True, slots=True, eq=False)
class Packed(Stored):
    """A pickle, followed by its large buffers, as bytes or as a stretch of a file."""

    sizes: tuple[int, ...]
    code: tuple[Any, ...]  # the classes and functions that it mentions, alive
    source: bytes | ValueFile
    offset: int = 0

    @property
    def size(self) -> int:
        return sum(map(_padded, self.sizes[:-1])) + self.sizes[-1]

    @property
    def weight(self) -> int:
        return len(self.source) + 200 if isinstance(self.source, bytes) else 0

    def blocks(self) -> Iterator[bytes]:
        """Read its bytes, a little at a time."""
        if isinstance(self.source, bytes):
            yield self.source
            return
        with open(self.source.path, "rb", buffering=0) as file:
            file.seek(self.offset)
            left = self.size
            while left and (block := file.read(min(left, 120_000))):
                left -= len(block)
                yield block

    def unpacked(self) -> "Pickled":
        return Pickled(list(self._parts(memoryview(b"".join(self.blocks())))), self.code)

    def load(self) -> Any:
        if isinstance(self.source, bytes):
            if len(self.sizes) == 1:
                return _loads(self.source, (), self.code)
            return Pickled(list(self._parts(memoryview(self.source))), self.code).load()
        with open(self.source.path, "rb") as file:
            at, parts = self.offset, []
            for size in self.sizes:
                file.seek(at)
                parts.append(np.empty(size, np.uint8))
                if file.readinto(parts[-1].data) != size:
                    raise OSError(f"The file {self.source.path} has been cut short.")
                at += _padded(size)
        return _loads(parts[0].data, parts[1:], self.code)

    def map(self) -> Any:
        """Load it without copying: the system copies a page only if the reader writes to it."""
        assert isinstance(self.source, ValueFile)
        with open(self.source.path, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        first, *rest = self._parts(memoryview(mapped)[self.offset :])
        return _loads(first, rest, self.code)

    def _parts(self, whole: memoryview) -> Iterator[memoryview]:
        at = 0
        for size in self.sizes:
            yield whole[at : at + size]
            at += _padded(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (self.sizes, self.code, b"".join(self.blocks()))


def _padded(size: int) -> int:
    return -(-size // _ALIGN) * _ALIGN


@dataclass(frozen=True, slots=True)
class Pickled:
    """A value just pickled. Its parts may still point into the value's own memory."""

    parts: Sequence[bytes | memoryview]
    code: tuple[Any, ...]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    def chunks(self) -> Iterator[bytes | memoryview]:
        for part in self.parts[:-1]:
            yield part
            yield bytes(_padded(len(part)) - len(part))
        yield self.parts[-1]

    def load(self) -> Any:
        """Give a copy of the value."""
        first, *rest = self.parts
        return _loads(first, [np.frombuffer(part, np.uint8).copy() for part in rest], self.code)

    def in_memory(self) -> Packed:
        return Packed(tuple(map(len, self.parts)), self.code, b"".join(self.chunks()))

    def into(self, file: BinaryIO, target: ValueFile, end: int) -> Packed:
        """Append it to a file that has `end` bytes so far."""
        file.write(bytes(-end % _ALIGN))
        file.writelines(self.chunks())
        return Packed(tuple(map(len, self.parts)), self.code, target, _padded(end))


def _set_aside(buffers: list[memoryview], buffer: pickle.PickleBuffer) -> bool:
    view = buffer.raw()
    if view.nbytes >= 4096:
        buffers.append(view)
    return view.nbytes < 4096


def _compact(array: Any) -> Any:
    """NumPy would carry the read-only flag over, and pickle a strided array in band."""
    flags = array.flags
    return array if flags.writeable and flags.forc else array.copy(order="K")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out code that has no importable name, so that it comes back as the live object."""

    def __init__(self, file: io.BytesIO, buffers: list[memoryview]) -> None:
        super().__init__(file, 5, partial(_set_aside, buffers))
        self.code: list[Any] = []

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, np.ndarray):
            plain = type(obj) is np.ndarray and not obj.dtype.hasobject
            return _compact(obj).__reduce_ex__(5) if plain else NotImplemented
        if isinstance(obj, type | types.FunctionType):
            if obj is _code_at or str(obj.__module__).partition(".")[0] in _EVERYWHERE:
                return super().reducer_override(obj)
            self.code.append(obj)
            return _code_at, (len(self.code) - 1,)
        return super().reducer_override(obj)


_EVERYWHERE = frozenset({"builtins", "numpy", "pandas", "pathlib", "datetime", "copyreg"})
_loading = threading.local()


def _code_at(index: int) -> Any:
    return _loading.code[index]


def _loads(header: Any, buffers: Sequence[Any], code: tuple[Any, ...]) -> Any:
    outer, _loading.code = getattr(_loading, "code", ()), code
    try:
        return pickle.loads(header, buffers=buffers)
    finally:
        _loading.code = outer


def pickled(value: Any) -> Pickled:
    """Pickle a value without copying its arrays. This raises whatever pickling it raises."""
    buffers: list[memoryview] = []
    if type(value) is np.ndarray and value.dtype.isbuiltin == 1 and not value.dtype.hasobject:
        # It can mention no code, and looking for some would treble the time.
        header = pickle.dumps(_compact(value), 5, buffer_callback=partial(_set_aside, buffers))
        return Pickled([header, *buffers], ())
    file = io.BytesIO()
    pickler = _Pickler(file, buffers)
    pickler.dump(value)
    return Pickled([file.getvalue(), *buffers], tuple(pickler.code))


def new_file(folder: str) -> tuple[BinaryIO, ValueFile]:
    """Open a new file for values in a folder."""
    path = os.path.join(folder, uuid.uuid4().hex)
    return open(path, "xb", 1 << 16, opener=_for_owner), ValueFile.at(path)


def _for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
