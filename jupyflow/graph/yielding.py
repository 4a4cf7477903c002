"""Telling from a function's code, before it is called, that it gives a generator."""

import dis
import functools
import inspect
import itertools
from collections import defaultdict
from types import CodeType, FunctionType, ModuleType
from typing import Any

_DEEPEST = 4  # functions that each return what the next gives
_NAMES = ("LOAD_GLOBAL", "LOAD_DEREF")
_LOCALS = ("LOAD_FAST", "LOAD_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")
_SILENT = ("PUSH_NULL", "PRECALL", "KW_NAMES", "EXTENDED_ARG")


def plain_function(func: Any) -> Any:
    """Give the function behind a partial, a method or a callable object."""
    while isinstance(func, functools.partial):
        func = func.func
    if not inspect.isroutine(func) and not isinstance(func, type) and callable(func):
        func = type(func).__call__
    return getattr(func, "__func__", func)


def is_generator_function(func: Any) -> bool:
    told = getattr(func, "__jupyflow_generates__", None)  # by one that has not been loaded
    return told is True or inspect.isgeneratorfunction(plain_function(func))


def returns_generator(func: Any, depth: int = _DEEPEST) -> bool:
    """Tell whether it always returns a generator expression, or what a generator function gives.

    >>> returns_generator(lambda n: (i for i in range(n))), returns_generator(lambda n: [n])
    (True, False)
    """
    if is_generator_function(func):
        return True
    func = plain_function(func)
    if not depth or type(func) is not FunctionType:
        return False
    callees = _returned_calls(func.__code__)
    return bool(callees) and all(
        not names or returns_generator(_found(func, names), depth - 1) for names in callees
    )


def _found(func: FunctionType, names: tuple[str, ...]) -> Any:
    cells = dict(zip(func.__code__.co_freevars, func.__closure__ or (), strict=True))
    try:
        value = cells[names[0]].cell_contents if names[0] in cells else func.__globals__[names[0]]
    except (KeyError, ValueError):
        return None
    for name in names[1:]:
        value = vars(value).get(name) if isinstance(value, ModuleType) else None
    return value


@functools.lru_cache(maxsize=4096)
def _returned_calls(code: CodeType) -> tuple[tuple[str, ...], ...]:
    """Give the dotted name that each `return` calls, none for a generator made on the spot.

    It gives nothing if any returns something else. A call and its callee start at one column.
    """
    instructions = [i for i in dis.get_instructions(code) if i.opname not in _SILENT]
    starting = defaultdict(list)
    for instruction in instructions:
        if (at := instruction.positions) is not None:
            starting[at.lineno, at.col_offset].append(instruction)
    made = _made_once(code, instructions)
    found = []
    for before, last in itertools.pairwise(instructions):
        if not last.opname.startswith("RETURN"):
            continue
        if last.opname != "RETURN_VALUE" or last.is_jump_target:
            return ()
        before = made.get(before.argval, before) if before.opname.startswith(_LOCALS) else before
        if not before.opname.startswith("CALL") or (at := before.positions) is None:
            return ()
        callee = [i for i in starting[at.lineno, at.col_offset] if i.offset < before.offset]
        names = [i for i in callee if i.positions != at]
        if any(getattr(i.argval, "co_name", "") == "<genexpr>" for i in callee):
            if any(i.opname.startswith("CALL") or i.opname in _ATTRIBUTES for i in callee):
                return ()
            found.append(())
        elif len(names) == 1 and _is_inner_generator(code, names[0].argval, made):
            found.append(())
        elif not _is_dotted_name(code, names):
            return ()
        else:
            found.append(tuple(i.argval for i in names))
    return tuple(found)


def _is_dotted_name(code: CodeType, loads: list[dis.Instruction]) -> bool:
    """Tell whether some instructions load a name from outside, or an attribute of one."""
    if not loads or loads[0].opname not in _NAMES or loads[0].argval in code.co_cellvars:
        return False
    return all(load.opname in _ATTRIBUTES for load in loads[1:])


def _made_once(code: CodeType, instructions: list[dis.Instruction]) -> dict[Any, dis.Instruction]:
    """Give the local variables that get one value only, each with the instruction that makes it."""
    stores: dict[Any, list[dis.Instruction]] = defaultdict(list)
    for before, store in itertools.pairwise(instructions):
        if store.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            for name in store.argval if isinstance(store.argval, tuple) else [store.argval]:
                stores[name] += [before] * (1 + store.is_jump_target)
    given = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {name: made[0] for name, made in stores.items() if len(made) == 1 and name not in given}


def _is_inner_generator(code: CodeType, name: Any, made: dict[Any, dis.Instruction]) -> bool:
    is_plain_def = (
        name in made and "FUNCTION" in made[name].opname and "CALL" not in made[name].opname
    )
    inner = [each for each in code.co_consts if getattr(each, "co_name", None) == name]
    return is_plain_def and len(inner) == 1 and bool(inner[0].co_flags & inspect.CO_GENERATOR)
