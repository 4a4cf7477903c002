"""The digest of a code object: what it does, without its place in a file or its docstring."""

import dis
from bisect import bisect_left
from types import CodeType
from typing import Any

from jupyflow.cache.folding import Description, fold
from jupyflow.cache.objects import describer_for
from jupyflow.graph.code_memos import once_per_code

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
# `np.sum(x)` compiles to a method call, unless the same cell or file imports `np`. Then it is a
# plain attribute and a NULL, which is an instruction or a bit of an argument. Both count alike.
_FILLERS = ("NOP", "EXTENDED_ARG", "PUSH_NULL")
_LOADS = {"LOAD_GLOBAL": "LOAD_GLOBAL", "LOAD_ATTR": "LOAD_ATTR", "LOAD_METHOD": "LOAD_ATTR"}
# These tell where a function was defined, and whether it has a docstring.
_CO_NESTED, _CO_HAS_DOCSTRING, _CO_METHOD = 0x10, 0x4000000, 0x8000000


@once_per_code
def code_digest(code: CodeType) -> bytes:
    """The digest of a code object and those nested in it."""
    return fold(_essentials(code), _describe)


def _describe(constant: object) -> Description:
    if isinstance(constant, CodeType):
        return b"\0code %b" % code_digest(constant)
    if isinstance(constant, slice):
        return b"\0%a" % constant
    return b"\0..." if constant is ... else describer_for(type(constant))(constant)


def _essentials(code: CodeType) -> tuple[object, ...]:
    bytecode: Any = dis.Bytecode(code)
    kept = [each for each in bytecode if each.opname not in _FILLERS]
    offsets = [each.offset for each in kept]
    steps: list[object] = []
    for each in kept:
        if each.opname == "STORE_NAME" and each.argval in ("__firstlineno__", "__doc__"):
            del steps[-2:]
        if each.opcode in _JUMPS:
            steps += (each.opname, bisect_left(offsets, each.argval))
        elif each.opcode in dis.hasconst:
            steps += (each.opname, code.co_consts[each.arg])
        elif each.opname in _LOADS:
            steps += (_LOADS[each.opname], each.argval)
        else:
            steps += (each.opname, each.arg)
    handlers = [
        (*(bisect_left(offsets, at) for at in (each.start, each.end, each.target)), *each[3:])
        for each in bytecode.exception_entries
    ]
    signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    names = (code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    flags = code.co_flags & ~(_CO_NESTED | _CO_HAS_DOCSTRING | _CO_METHOD)
    return steps, handlers, signature, names, flags
