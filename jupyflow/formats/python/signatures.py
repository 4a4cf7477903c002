"""A function's ports as plain text, so that a file can show them without loading the function.

Types keep to a small vocabulary. Any other is written as `Any`, and no annotation is ever run.
"""

import ast
import collections.abc
import contextlib
import dataclasses
import functools
import inspect
import numbers
import operator
import os
import pkgutil
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from inspect import Parameter
from typing import Any

from jupyflow.formats.python.dormant import Dormant
from jupyflow.formats.python.literals import NotLiteral, read_literal
from jupyflow.formats.python.scopes import defaults_of
from jupyflow.formats.python.script import definition_of
from jupyflow.formats.python.values import Speller
from jupyflow.graph.declaration import Declaration, declaration_of
from jupyflow.graph.ports import Ports, name_of
from jupyflow.graph.yielding import is_generator_function, returns_generator

_LONGEST_DEFAULT = 200  # characters
_PLAIN = (
    bool,
    bytes,
    complex,
    dict,
    float,
    int,
    list,
    set,
    str,
    tuple,
    numbers.Number,
    os.PathLike,
)
_ABSTRACT = ("Callable", "Generator", "Iterable", "Iterator", "Mapping", "Sequence")
_TYPES: dict[str, tuple[str, str]] = {
    **{kind.__name__: (kind.__module__, kind.__name__) for kind in _PLAIN},
    **{name: (collections.abc.__name__, name) for name in _ABSTRACT},
    "Path": ("pathlib", "Path"),
    "jf.Row": ("jupyflow.data.row", "Row"),
    "jf.Rows": ("jupyflow.data.rows", "Rows"),
    "np.ndarray": ("numpy", "ndarray"),
    "pd.DataFrame": ("pandas", "DataFrame"),
    "pd.Series": ("pandas", "Series"),
    "xr.DataArray": ("xarray", "DataArray"),
    "xr.Dataset": ("xarray", "Dataset"),
}
_WITH_PARTS = ("Iterable", "Iterator", "Generator", "Mapping", "Sequence", "dict", "list", "tuple")
_LIMITS = ("Ge", "Gt", "Le", "Lt", "MultipleOf", "Interval")


def described(func: Any) -> dict[str, Any]:
    """Describe what a function offers as a node.

    >>> def blur(image: "list[float] | None", sigma: float = 2.0): ...
    >>> described(blur)
    {'name': 'blur', 'signature': '(image: list[float] | None, sigma: float = 2.0)'}
    """
    if isinstance(func, Dormant):
        return func.description or {}
    ports, declared = Ports.of(func), declaration_of(func)
    inner = inspect.unwrap(func)
    wraps = "generator" if is_generator_function(inner) else "function"
    found = {
        "name": name_of(func),
        "signature": _signature_text(ports),
        "family": declared.family,
        "outputs": list(ports.outputs[len(ports.streams) :]),
        "streams": list(ports.streams),
        "live": declared.live,
        "generator": is_generator_function(func),
        "wraps": inner is not func and wraps,
    }
    return {name: value for name, value in found.items() if value}


def _signature_text(ports: Ports) -> str:
    if ports.parameters is None:
        return "(*arg, **keywords)"
    parameters = []
    for name, parameter in ports.parameters.items():
        kind = _type_text(ports.type_taken(name))
        annotation = Parameter.empty if kind == "Any" else _Text(kind)
        default = parameter.default
        default = default if default is Parameter.empty else _Text(_default_text(default))
        parameters.append(parameter.replace(annotation=annotation, default=default))
    is_stream = not ports.generates and returns_generator(ports.func)
    returns = "Iterator" if is_stream else _type_text(ports.type_given(None))
    return str(inspect.Signature(parameters)) + ("" if returns == "Any" else f" -> {returns}")


class _Text(str):
    __repr__ = str.__str__


def _default_text(value: Any) -> str:
    if callable(value):
        return "..."
    text = Speller().text(value)
    with contextlib.suppress(NotLiteral):
        if len(text) <= _LONGEST_DEFAULT and read_literal(text) is not ...:
            return text
    return "..."


def _type_text(kind: Any) -> str:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is None or kind is types.NoneType or kind is ...:
        return "..." if kind is ... else "None"
    if origin in (typing.Union, types.UnionType):
        return " | ".join(dict.fromkeys(map(_type_text, parts)))
    if origin is typing.Literal:
        return f"Literal[{', '.join(map(_default_text, parts))}]"
    if origin is typing.Annotated:
        limits = [_limit_text(part) for part in parts[1:] if _is_limit(part)]
        inner = _type_text(parts[0])
        return f"Annotated[{', '.join([inner, *limits])}]" if limits else inner
    for name, (module, attribute) in _TYPES.items():
        if getattr(sys.modules.get(module), attribute, ...) is (origin or kind):
            is_detailed = parts and name in _WITH_PARTS
            return f"{name}[{', '.join(map(_type_text, parts))}]" if is_detailed else name
    return "Any"


def _is_limit(part: Any) -> bool:
    return type(part).__module__ == "annotated_types" and type(part).__name__ in _LIMITS


def _limit_text(limit: Any) -> str:
    given = {n: v for n, v in dataclasses.asdict(limit).items() if v is not None}
    return (
        f"{type(limit).__name__}({', '.join(f'{n}={_default_text(v)}' for n, v in given.items())})"
    )


def dress(dormant: Dormant, description: Mapping[str, Any]) -> None:
    """Give a function that is not loaded the ports that its description names."""
    outputs, streams = (tuple(description.get(name, ())) for name in ("outputs", "streams"))
    live = description.get("live", False)
    tree = definition_of(dormant.script, dormant.text)
    vars(dormant).update(
        description=dict(description),
        __name__=description.get("name") or dormant.text.rpartition(".")[2],
        __doc__=ast.get_docstring(tree) if tree else None,
        __signature__=_signature(description.get("signature") or "(*arg, **keywords)"),
        __jupyflow_node__=Declaration(description.get("family"), outputs, streams, live),
        __jupyflow_generates__=description.get("generator", False),
    )
    if wraps := description.get("wraps"):
        vars(dormant)["__wrapped__"] = _some_generator if wraps == "generator" else len


def _some_generator() -> Iterator[Any]:
    yield from ()


@functools.lru_cache(maxsize=256)
def _signature(text: str) -> inspect.Signature:
    tree = ast.parse(f"def f{text}: ...").body[0]
    assert isinstance(tree, ast.FunctionDef)
    given, defaults = tree.args, defaults_of(tree)
    groups = {
        Parameter.POSITIONAL_ONLY: given.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: given.args,
        Parameter.VAR_POSITIONAL: [given.vararg] if given.vararg else [],
        Parameter.KEYWORD_ONLY: given.kwonlyargs,
        Parameter.VAR_KEYWORD: [given.kwarg] if given.kwarg else [],
    }
    parameters = [
        Parameter(
            each.arg,
            kind,
            default=_default(defaults[each.arg]) if each.arg in defaults else Parameter.empty,
            annotation=_type(each.annotation) if each.annotation else Parameter.empty,
        )
        for kind, group in groups.items()
        for each in group
    ]
    returns = _type(tree.returns) if tree.returns else Parameter.empty
    return inspect.Signature(parameters, return_annotation=returns)


def _default(node: ast.expr) -> Any:
    with contextlib.suppress(NotLiteral):
        return read_literal(ast.unparse(node))
    return ...


def _type(node: ast.expr) -> Any:
    """Read a type. It is never a text, which whoever looks at it would evaluate."""
    match node:
        case ast.Constant(value=None):
            return types.NoneType
        case ast.BinOp(op=ast.BitOr()):
            return operator.or_(_type(node.left), _type(node.right))
        case ast.Subscript():
            name = ast.unparse(node.value)
            parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if name == "Literal":
                return typing.Literal[tuple(map(_default, parts))]
            if name == "Annotated" and len(parts) > 1:
                return typing.Annotated[(_type(parts[0]), *map(_limit, parts[1:]))]
            if name in _WITH_PARTS:
                inner = (... if getattr(p, "value", 0) is ... else _type(p) for p in parts)
                return _type(node.value)[tuple(inner)]
        case ast.Name() | ast.Attribute() if ast.unparse(node) in _TYPES:
            return pkgutil.resolve_name(":".join(_TYPES[ast.unparse(node)]))
    return Any


def _limit(node: ast.expr) -> Any:
    import annotated_types

    if not isinstance(node, ast.Call) or (name := ast.unparse(node.func)) not in _LIMITS:
        return None
    given = {str(each.arg): _default(each.value) for each in node.keywords}
    return getattr(annotated_types, name)(*map(_default, node.args), **given)
