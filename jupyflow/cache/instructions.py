"""The digest of a code object: what it does, without its place in a file or its docstring."""

import dis
from bisect import bisect_left
from types import CodeType
from typing import Any

from jupyflow.cache.folding import Description, fold
from jupyflow.cache.objects import describer_for

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_FILLERS = ("NOP", "EXTENDED_ARG")
# These tell where a function was defined, and whether it has a docstring.
_CO_NESTED, _CO_HAS_DOCSTRING, _CO_METHOD = 0x10, 0x4000000, 0x8000000
_MOST_DIGESTS = 20_000

_digests: dict[int, tuple[CodeType, bytes]] = {}


def code_digest(code: CodeType) -> bytes:
    """The digest of a code object and those nested in it. Worked out once for each."""
    known = _digests.get(id(code))
    if known is None:
        if len(_digests) > _MOST_DIGESTS:
            _digests.clear()
        known = _digests[id(code)] = (code, fold(_essentials(code), _describe))
    return known[1]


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
