"""What is inside the wrappers that libraries put around functions, without their caches."""

import functools
import gc
import random
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType
from typing import Any

import numpy as np

METHODS = (MethodType, BuiltinFunctionType, MethodWrapperType)
_LRU_CACHE = type(functools.cache(len))
_SINGLE_DISPATCH = vars(functools.singledispatch(len))["dispatch"].__code__.co_filename
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    _LRU_CACHE: ("__wrapped__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    functools.singledispatchmethod: ("dispatcher",),
    np.vectorize: ("pyfunc", "otypes", "signature", "excluded"),
}


def unwrap(value: Any) -> tuple[object, ...] | None:
    """The function in a known wrapper, then its settings; None for anything else."""
    kind = type(value)
    if kind in _ATTRIBUTES:
        return tuple(getattr(value, name) for name in _ATTRIBUTES[kind])
    if kind is FunctionType:
        return _implementations(value)
    if kind is np.ufunc:
        inner = [held for held in gc.get_referents(value) if callable(held)]
        made_from_python = inner and value.__name__.endswith("(vectorized)")
        return (inner[0], value.nin, value.nout, value.identity) if made_from_python else None
    attributes = own_attributes(value) if callable(value) else {}
    if "py_func" in attributes:
        return attributes["py_func"], attributes.get("targetoptions")
    return None


def own_attributes(value: object) -> dict[str, Any]:
    """An object's `__dict__`, read without running its `__getattr__`."""
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except Exception:
        return {}
    return attributes if isinstance(attributes, dict) else {}


def bound_object(method: Any) -> object | None:
    """The `self` of a method; None for a function of a module, as `math.sin` and `random.seed`."""
    owner: object = method.__self__
    is_module = isinstance(owner, type(sys)) and not isinstance(method, MethodType)
    return None if is_module or is_global_generator(owner) else owner


def is_global_generator(value: object) -> bool:
    """Whether a value is the generator behind `random.random` or `np.random.rand`."""
    numpys = getattr(sys.modules.get("numpy.random.mtrand"), "_rand", random)
    return value is vars(random)["_inst"] or value is numpys


def _implementations(func: FunctionType) -> tuple[object, ...] | None:
    if func.__code__.co_filename != _SINGLE_DISPATCH or "registry" not in vars(func):
        return None
    registry = vars(func)["registry"]
    return registry[object], dict(registry)
