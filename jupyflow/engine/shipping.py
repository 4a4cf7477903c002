"""Sending code and values to other processes, and getting the kernel's own classes back.

The user's code travels by value, as the kernel has it loaded. A class that comes back is replaced
by the one that was sent: unpickling it would overwrite that one's methods with frozen copies.
"""

import functools
import io
import marshal
import pickle
import sys
import threading
import uuid
import weakref
from collections.abc import Callable, Collection
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

import cloudpickle

from jupyflow.data.packing import Packed, Stored, ValueFile
from jupyflow.graph.origins import is_user_code, is_user_module

# May send a waiting value another way, and then gives what to pickle in its place.
Aside: TypeAlias = Callable[[Stored, Collection[type]], Any] | None
_tokens: "weakref.WeakKeyDictionary[type, str]" = weakref.WeakKeyDictionary()
_classes: "weakref.WeakValueDictionary[str, type]" = weakref.WeakValueDictionary()
_lock = threading.RLock()
_MEMOISED = type(functools.cache(len))


def _class_of(token: str) -> type:
    return _classes[token]


def _memoised(func: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(func)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self, file: io.BytesIO, by_path: bool, known: Collection[type], aside: Aside
    ) -> None:
        super().__init__(file, 5)
        self.by_path, self.known, self.aside = by_path, known, aside
        self.classes: dict[str, type] = {}
        self.registered: list[ModuleType] = []

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if self.aside and isinstance(obj, Stored) and (reduced := self.aside(obj, self.known)):
            return reduced
        if kind is Packed and self.by_path:
            return Packed, (obj.sizes, obj.code, obj.source, obj.offset)
        if kind is CodeType:  # cloudpickle would drop the file's name, which tracebacks need
            return marshal.loads, (marshal.dumps(obj),)
        if kind is functools.cached_property:  # which holds a lock before Python 3.12
            return kind, (obj.func,), {"attrname": obj.attrname}
        if kind is ValueFile:
            return ValueFile.at, (obj.path,)
        if kind is _MEMOISED and is_user_code(obj.__wrapped__):
            return _memoised, (obj.__wrapped__, obj.cache_parameters())
        if isinstance(obj, ModuleType):
            self._by_value(obj.__name__)
        elif isinstance(obj, type | FunctionType) and is_user_code(obj):
            self._by_value(obj.__module__)
            if isinstance(obj, type):
                if obj in self.known:
                    return _class_of, (_tokens[obj],)
                token = _tokens.setdefault(obj, uuid.uuid4().hex)
                self.classes[token] = _classes[token] = obj
        return super().reducer_override(obj)

    def _by_value(self, name: str) -> None:
        module = sys.modules.get(name)
        source = str(getattr(module, "__file__", "")).endswith(".py")
        new = name not in cloudpickle.list_registry_pickle_by_value()
        if module and source and new and name != "__main__" and is_user_module(name):
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


def ship(
    value: Any, by_path: bool, known: Collection[type] = (), aside: Aside = None
) -> tuple[bytes, list[type]]:
    """Pickle for a process that has the `known` classes already. Also list those sent along."""
    file = io.BytesIO()
    pickler = _Pickler(file, by_path, known, aside)
    with _lock:
        try:
            pickler.dump(value)
            pickler.dump(dict(pickler.classes))
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue(), list(pickler.classes.values())


def unship(data: bytes) -> tuple[Any, list[type]]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    value, classes = unpickler.load(), unpickler.load()
    for token, found in classes.items():
        _tokens[found], _classes[token] = token, found
    return value, list(classes.values())
