"""What one code object names outside itself, read from its bytecode.

Instructions are first reduced to a few kinds that every Python version has. Nested code (lambdas,
comprehensions, inner functions and classes) counts as part of the code that holds it.
"""

import dis
import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, NamedTuple

from jupyflow.graph.code_memos import once_per_code
from jupyflow.graph.paths import might_be_path

_KINDS = {
    **dict.fromkeys(("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"), "load global"),
    **dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), "store global"),
    **dict.fromkeys(("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"), "load cell"),
    **dict.fromkeys(("STORE_DEREF", "DELETE_DEREF"), "store cell"),
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW"), "load local"),
    **dict.fromkeys(("STORE_FAST", "DELETE_FAST"), "store local"),
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"), "load attribute"),
    **dict.fromkeys(("STORE_ATTR", "DELETE_ATTR"), "store attribute"),
    **dict.fromkeys(("STORE_SUBSCR", "DELETE_SUBSCR"), "store item"),
    **dict.fromkeys(("LOAD_CONST", "LOAD_SMALL_INT", "RETURN_CONST"), "constant"),
}
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_LONGEST_SUBSCRIPT = 60


class Use(NamedTuple):
    """A name from outside the code, the attributes taken from it, and what is done to the last.

    The name of an import is that of its module, with leading dots if it is relative.
    """

    scope: Literal["global", "closure", "default", "import"]
    name: str
    attributes: tuple[str, ...] = ()
    action: Literal["load", "store", "store item"] = "load"


@dataclass(frozen=True, slots=True)
class Scan:
    """All that a code object names, in order of appearance."""

    uses: tuple[Use, ...]
    imports: tuple[tuple[str, tuple[str, ...]], ...]
    """Each imported module, with the names taken from it."""
    names: frozenset[str]
    """Every attribute and global name."""
    paths: tuple[str, ...]
    asks_for_now: bool
    """Whether it holds something like `pd.Timestamp("now")`."""


class _Op(NamedTuple):
    kind: str
    argument: Any
    effect: int


_Outside = dict[str, list[Use]]


@once_per_code
def scan(top: CodeType) -> Scan:
    """What a code object and those nested in it name."""
    uses: list[Use] = []
    imports: list[tuple[str, tuple[str, ...]]] = []
    names: set[str] = set()
    texts: list[str] = []
    rebound: set[str] = set()
    parameters = top.co_varnames[: top.co_argcount + top.co_kwonlyargcount]
    outside = {name: [Use("closure", name)] for name in top.co_freevars}
    outside |= {name: [Use("default", name)] for name in parameters}
    pending = [(top, outside)]
    for code, outside in pending:
        ops = list(_ops(code))
        imports += _bind_imports(ops, outside, uses)
        uses += _uses(ops, code, outside)
        rebound.update(
            op.argument
            for op in ops
            if op.kind in ("store local", "store cell") and op.argument in outside
        )
        names.update(code.co_names)
        texts += _texts([op.argument for op in ops if op.kind == "constant"])
        pending += [
            (inner, {name: outside[name] for name in inner.co_freevars if name in outside})
            for inner in code.co_consts
            if isinstance(inner, CodeType)
        ]
    uses = [use for use in uses if use.scope != "default" or use.name not in rebound]
    # `super()` reads `__class__` without an instruction.
    closures = {use.name for use in uses if use.scope == "closure"}
    uses += [Use("closure", name) for name in top.co_freevars if name not in closures]
    if names & {"query", "eval"}:
        uses += [Use("global", name) for text in texts for name in re.findall(r"@(\w+)", text)]
    return Scan(
        uses=tuple(dict.fromkeys(uses)),
        imports=tuple(dict.fromkeys(imports)),
        names=frozenset(names),
        paths=tuple(dict.fromkeys(filter(might_be_path, texts))),
        asks_for_now=bool(
            {"now", "today"}.intersection(texts)
            and names & {"Timestamp", "datetime64", "to_datetime"}
        ),
    )


def _ops(code: CodeType) -> Iterator[_Op]:
    for instruction in dis.get_instructions(code):
        name, argument = instruction.opname, instruction.argval
        if name in ("EXTENDED_ARG", "NOP"):
            continue
        if name.count("_FAST") == 2:
            first = "store local" if name.startswith("STORE") else "load local"
            second = "store local" if name.endswith("STORE_FAST") else "load local"
            for kind, local in zip((first, second), argument, strict=True):
                yield _Op(kind, local, 1 if kind == "load local" else -1)
        elif instruction.opcode in _JUMPS:
            yield _Op("jump", None, 0)
        else:
            effect = dis.stack_effect(instruction.opcode, instruction.arg)
            yield _Op(_KINDS.get(name, name), argument, effect)


def _texts(constants: list[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple):
            yield from _texts(list(constant))
        elif isinstance(constant, frozenset):
            yield from sorted(_texts(list(constant)))


def _bind_imports(
    ops: list[_Op], outside: _Outside, uses: list[Use]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yields the import statements, and notes in `outside` the local names that they bind."""
    for at, op in enumerate(ops):
        if op.kind != "IMPORT_NAME":
            continue
        level, taken = ops[at - 2].argument, ops[at - 1].argument
        module = "." * level + op.argument
        yield module, taken or ()
        if taken == ("*",):
            uses.append(Use("import", module))
            continue
        stores = (later for later in ops[at:] if later.kind.lower().startswith("store"))
        if taken:
            bound = [Use("import", module, (name,)) for name in taken]
        elif ops[at + 1].kind == "IMPORT_FROM":
            bound = [Use("import", module)]
        else:
            bound = [Use("import", module.partition(".")[0])]
        for use, store in zip(bound, stores, strict=False):
            if store.kind in ("store local", "store cell"):
                outside[store.argument] = [*outside.get(store.argument, ()), use]
            else:
                uses.append(use)


def _uses(ops: list[_Op], code: CodeType, outside: _Outside) -> Iterator[Use]:
    cells = code.co_cellvars + code.co_freevars
    for at, (kind, name, _) in enumerate(ops):
        if kind == "store global":
            yield Use("global", name, (), "store")
        elif kind == "store cell" and Use("closure", name) in outside.get(name, ()):
            yield Use("closure", name, (), "store")
        elif kind == "load global":
            yield _follow(Use("global", name), ops, at + 1)
        # Loading a cell as a local only hands it to nested code.
        elif kind == "load cell" or (kind == "load local" and name not in cells):
            for start in outside.get(name, ()):
                yield _follow(start, ops, at + 1)


def _follow(use: Use, ops: list[_Op], at: int) -> Use:
    """Extends a use with the attributes that the next instructions take, and their action."""
    attributes = list(use.attributes)
    while ops[at].kind == "load attribute":
        attributes.append(ops[at].argument)
        at += 1
    augmented = ops[at][:2] == ("COPY", 1) and ops[at + 1].kind == "load attribute"
    if ops[at].kind == "store attribute" or augmented:
        return Use(use.scope, use.name, (*attributes, ops[at + augmented].argument), "store")
    action: Literal["load", "store item"] = "store item" if _stores_item(ops, at) else "load"
    return Use(use.scope, use.name, tuple(attributes), action)


def _stores_item(ops: list[_Op], start: int) -> bool:
    """Whether the value on top of the stack is the `x` of `x[...] = y` or `x[...] += y`."""
    depth = 1
    for at, op in enumerate(ops[start : start + _LONGEST_SUBSCRIPT], start):
        if (op.kind, depth) in (("store item", 2), ("STORE_SLICE", 3)):
            return True
        if depth > 1 and op[:2] == ("COPY", depth) == ops[at + 1][:2]:
            return True
        if op.kind in ("COPY", "SWAP") and op.argument >= depth:
            return False
        depth += op.effect
        if depth < 2 or op.kind == "jump" or op.kind.lower().startswith(("store", "return")):
            return False
    return False
