"""Names for the parts of a fingerprint: words for the user, and labels for references."""

from collections import Counter
from types import FunctionType, MethodType, ModuleType
from typing import Any

from jupyflow.graph.origins import DEFINITIONS
from jupyflow.graph.variables import Variable
from jupyflow.graph.wrappers import own_attributes, unwrap


def labels_for(definitions: tuple[Any, ...]) -> dict[int, bytes]:
    """A label for each definition that no other has, and that most edits elsewhere leave alone."""
    counts: Counter[str] = Counter()
    labels = {}
    for each in definitions:
        name = each.__name__
        if isinstance(each, FunctionType):
            name = f"{short_name(each.__code__.co_qualname)} {each.__name__}"
        counts[name] += 1
        labels[id(each)] = b"\0label %a %d" % (name, counts[name])
    return labels


def short_name(qualified: str) -> str:
    """A qualified name without the functions that it was defined in."""
    return qualified.rpartition("<locals>.")[2]


def part_name(definition: FunctionType | type | ModuleType, classes: set[str]) -> str:
    """Words for a definition. A method of one of `classes` goes by its class."""
    if isinstance(definition, ModuleType):
        return f"module `{definition.__name__}`"
    if isinstance(definition, type):
        return f"class `{short_name(definition.__qualname__)}`"
    written = definition.__code__.co_qualname
    for name in (written, definition.__qualname__):
        if (owner := name.rpartition(".")[0]) in classes:
            return f"class `{short_name(owner)}`"
    if "__wrapped__" in vars(definition) and ".<locals>." in written:
        return f"decorator `{written.split('.<locals>.')[-2]}`"
    return f"helper `{short_name(written)}`"


def innermost(root: Any) -> object:
    """The function at the heart of a callable, under any decorators."""
    seen = set()
    while id(root) not in seen:
        seen.add(id(root))
        if type(root) is MethodType:
            root = root.__func__
        else:
            root = (unwrap(root) or (own_attributes(root).get("__wrapped__", root),))[0]
    return root


def wraps_only(root: object) -> bool:
    """Whether something is a wrapper with no settings, such as `lru_cache`."""
    inner = unwrap(root)
    return inner is not None and len(inner) == 1


def goes_by_own_name(variable: Variable, value: object) -> bool:
    """Whether a variable is only the name of a definition, which has its own part."""
    inner = innermost(value)
    if not isinstance(inner, DEFINITIONS) or (inner is not value and not wraps_only(value)):
        return isinstance(value, FunctionType) and variable.name.endswith(f"{value.__name__}`")
    return variable.name.endswith((f"`{inner.__name__}`", f".{inner.__name__}`", "__wrapped__`"))
