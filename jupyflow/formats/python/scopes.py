"""The names that a piece of code takes from outside itself, and those that it binds."""

import ast
import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# A node, the names that functions around it bind, those that a class does, and a `Use`'s two flags.
_Entry = tuple[ast.AST, frozenset[str], frozenset[str], bool, bool]


@dataclass(frozen=True)
class Use:
    """One place where code reads or writes a name from outside."""

    chain: tuple[ast.Name | ast.Attribute, ...]  # `a`, `a.b`, `a.b.c`
    early: bool  # as the statement runs, rather than when a function of it is called
    quoted: bool  # in an annotation that is a text

    @property
    def name(self) -> str:
        assert isinstance(self.chain[0], ast.Name)
        return self.chain[0].id


@dataclass(frozen=True)
class Outside:
    """How code depends on what is around it."""

    uses: list[Use]
    declarations: list[ast.Global | ast.Nonlocal]  # those that reach outside
    own: set[str]  # every name that one of its inner scopes binds


def outside(tree: ast.AST) -> Outside:
    """Find the names that a statement or an expression does not bind in a scope of its own.

    >>> [use.name for use in outside(ast.parse("lambda x, k=K: [f(i) for i in x]")).uses]
    ['K', 'f']
    """
    found = Outside([], [], set())
    stack: list[_Entry] = [(tree, frozenset(), frozenset(), True, False)]
    while stack:
        node, closed, members, early, quoted = stack.pop()
        here: list[ast.AST] = []
        inner: list[_Entry] = []
        if isinstance(node, ast.Name | ast.Attribute) and (chain := chain_of(node)):
            use = Use(chain, early and not quoted, quoted)
            if use.name not in closed and use.name not in members:
                found.uses.append(use)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            if not closed.issuperset(node.names):
                found.declarations.append(node)
        elif isinstance(node, FUNCTIONS):
            body = node.body if isinstance(node.body, list) else [node.body]
            names = {arg.arg for arg in parameters_of(node)} | bound_by(body)
            found.own.update(names := names - _declared(body, ast.Global | ast.Nonlocal))
            closed |= _type_parameters(node)
            seen = (closed | names) - _declared(body, ast.Global)
            here = [*getattr(node, "decorator_list", ()), *defaults_of(node).values()]
            inner = [(each, seen, frozenset[str](), False, quoted) for each in body]
        elif isinstance(node, ast.ClassDef):
            closed |= _type_parameters(node)
            here, so_far = [*node.decorator_list, *node.bases, *node.keywords], frozenset[str]()
            for each in node.body:
                inner.append((each, closed, so_far, early, quoted))
                so_far |= bound_by([each])
            found.own.update(so_far)
        elif isinstance(node, _COMPREHENSIONS):
            found.own.update(names := bound_by(each.target for each in node.generators))
            first, *later = node.generators
            here = [first.iter]
            rest = [part for part in ast.iter_child_nodes(node) if part not in node.generators]
            rest += [*first.ifs, *later]
            inner = [(each, closed | names, frozenset(), early, quoted) for each in rest]
        elif isinstance(node, ast.Assign | ast.AnnAssign) and early and node is not tree:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            here = [each for each in targets if not isinstance(each, ast.Name)]
            here += [node.value] if node.value else []
        else:
            annotation = getattr(node, "annotation", None)
            here = [part for part in ast.iter_child_nodes(node) if part is not annotation]
        entries = [(each, closed, members, early, quoted) for each in here]
        for annotation in annotations_of(node):
            parsed = _unquoted(annotation)
            entries.append((parsed, closed, members, early, quoted or parsed is not annotation))
        stack += reversed([*entries, *inner])
    return found


def chain_of(node: ast.AST) -> tuple[ast.Name | ast.Attribute, ...]:
    """Give the parts of a dotted name, from its first on; nothing for any other expression."""
    parts: list[ast.Name | ast.Attribute] = []
    while isinstance(node, ast.Attribute):
        parts.append(node)
        node = node.value
    return (node, *reversed(parts)) if isinstance(node, ast.Name) else ()


def parameters_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.arg]:
    a = node.args
    return [each for each in (*a.posonlyargs, *a.args, a.vararg, *a.kwonlyargs, a.kwarg) if each]


def defaults_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> dict[str, ast.expr]:
    a = node.args
    positional = [*a.posonlyargs, *a.args]
    pairs = [
        *zip(positional[len(positional) - len(a.defaults) :], a.defaults, strict=True),
        *zip(a.kwonlyargs, a.kw_defaults, strict=True),
    ]
    return {arg.arg: default for arg, default in pairs if default is not None}


def annotations_of(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        given = [*(arg.annotation for arg in parameters_of(node)), node.returns]
        return [each for each in given if each is not None]
    return [node.annotation] if isinstance(node, ast.AnnAssign) else []


def _unquoted(annotation: ast.expr) -> ast.expr:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.parse(annotation.value, mode="eval").body
    return annotation


def _type_parameters(node: ast.AST) -> set[str]:
    return {each.name for each in getattr(node, "type_params", ())}


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    stack = list(nodes)
    while stack:
        yield (node := stack.pop())
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            stack += ast.iter_child_nodes(node)


def _declared(nodes: Iterable[ast.AST], kind: type | object) -> set[str]:
    found = (node for node in _in_scope(nodes) if isinstance(node, kind))  # type: ignore[arg-type]
    return {name for node in found for name in getattr(node, "names", ())}


def bound_by(nodes: Iterable[ast.AST]) -> set[str]:
    """Give the names that statements bind in the scope that they are in."""
    names: set[str | None] = set()
    for node in _in_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.add(node.name)
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
    return {name for name in names if name}
