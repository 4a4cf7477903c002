"""Small changes to a statement's syntax tree that keep its spacing and comments."""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from jupyflow.api.record import Event, Statement

CONDITIONAL = (cst.Lambda, cst.BaseComp, cst.IfExp, cst.BooleanOperation, cst.FormattedString)
_DISPLAYS = (cst.List, cst.Tuple, cst.Set, cst.Dict)
_NO_SPACE, _SPACE = cst.SimpleWhitespace(""), cst.SimpleWhitespace(" ")


class _Tree(cst.CSTVisitor):
    """A statement's syntax, with the parts that are looked up in it."""

    def __init__(self, text: str) -> None:
        self.comments: list[str] = []
        self.calls: list[cst.Call] = []  # in the order in which they end
        self.data: set[cst.CSTNode] = set()  # the lists and the like in which no name stands
        self._names = 0
        self._open: list[int] = []
        self.module = cst.parse_module(text)
        self.module.visit(self)

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Comment):
            self.comments.append(node.value)
        self._names += isinstance(node, cst.Name)
        self._open.append(self._names)
        return True

    def on_leave(self, original_node: cst.CSTNode) -> None:
        if self._open.pop() == self._names and isinstance(original_node, _DISPLAYS):
            self.data.add(original_node)
        elif isinstance(original_node, cst.Call):
            self.calls.append(original_node)

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """Spare the look-up of a method for each attribute, which would be most of the time."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        """As `on_visit_attribute`."""


_tree_of = functools.lru_cache(maxsize=256)(_Tree)  # each edit drafts the earlier ones again


class Parsed:
    """A simple statement, with what each of its calls was seen to do."""

    def __init__(self, statement: Statement) -> None:
        tree = _tree_of(statement.text)
        self.module, self.comments, self.data = tree.module, tree.comments, tree.data
        self.line = cst.ensure_type(self.module.body[0], cst.SimpleStatementLine)
        self.small: Any = self.line.body[0]
        self.events: dict[cst.CSTNode, list[Event]] = {}
        for event in statement.events:
            if event.call is not None:
                self.events.setdefault(tree.calls[event.call], []).append(event)
        self.lookups = {e.value[0]: e.value[1] for e in statement.events if e.method == "[]"}

    @property
    def target(self) -> cst.Name | None:
        """The one variable that it assigns."""
        targets = [each.target for each in getattr(self.small, "targets", ())]
        targets = [self.small.target] if isinstance(self.small, cst.AnnAssign) else targets
        return targets[0] if len(targets) == 1 and isinstance(targets[0], cst.Name) else None

    @property
    def is_droppable(self) -> bool:
        return isinstance(self.small, cst.Expr) or self.target is not None

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def text(self, value: Any, variable: str | None) -> str:
        """Give the statement with another value, and perhaps another variable."""
        small = self.small.with_changes(
            value=value if is_whole(self.code(value)) else closed(value)
        )
        if variable is not None and self.target is not None:
            small = small.deep_replace(self.target, self.target.with_changes(value=variable))
        elif variable is not None:
            small = cst.Assign([cst.AssignTarget(cst.Name(variable))], small.value, small.semicolon)
        return self.module.with_changes(body=[self.line.with_changes(body=[small])]).code


def is_whole(text: str) -> bool:
    """Tell whether an expression can stand without brackets around it."""
    try:
        ast.parse(text, mode="eval")
    except SyntaxError:
        return False
    return True


def closed(value: Any) -> Any:
    return value.with_changes(
        lpar=[cst.LeftParen(), *value.lpar], rpar=[*value.rpar, cst.RightParen()]
    )


def expression(text: str) -> Any:
    """Parse an expression, which may run over several lines."""
    value = cst.parse_expression(f"({text})")
    return value.with_changes(lpar=value.lpar[1:], rpar=value.rpar[:-1])


def in_place_of(old: Any, new: Any) -> Any:
    """Give an expression the brackets of the one that it replaces, if they hold its lines."""
    is_bare = old.lpar and not new.lpar and isinstance(old, cst.Call | cst.Subscript)
    return new.with_changes(lpar=old.lpar, rpar=old.rpar) if is_bare else new


def argument(text: str) -> cst.Arg:
    call: Any = cst.parse_expression(f"f({text})")
    found: cst.Arg = call.args[0]
    return found


def constant_key(node: cst.Subscript) -> Any:
    index = getattr(node.slice[0].slice, "value", None)
    return index.evaluated_value if isinstance(index, cst.SimpleString) else None


def operands(node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """Give a node's children, without the names of attributes and keywords."""
    return [node.value] if isinstance(node, cst.Attribute | cst.Arg) else node.children


def with_operands(node: Any, change: Callable[[Any], Any]) -> Any:
    """Apply a function to a node's operands, from left to right."""
    if isinstance(node, cst.Attribute | cst.Arg):
        return node.with_changes(value=change(node.value))
    return node.visit(_Children(node, change))


class _Children(cst.CSTTransformer):
    def __init__(self, parent: cst.CSTNode, change: Callable[[Any], Any]) -> None:
        self._parent, self._change = parent, change

    def on_visit(self, node: cst.CSTNode) -> bool:
        return node is self._parent

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node if original_node is self._parent else self._change(original_node)


def with_arguments(call: cst.Call, args: Sequence[cst.Arg], origins: Sequence[int | None]) -> Any:
    """Give a call other arguments, spaced like its own. `origins` are their places among those."""
    old = call.args
    if list(origins) == list(range(len(old))) or not old:
        return call.with_changes(args=args)
    if not args:
        return call.with_changes(args=[], whitespace_before_args=_NO_SPACE)
    between = _after(old[0]) if len(old) > 1 else call.whitespace_before_args
    between = _bare(between) if isinstance(between, cst.ParenthesizedWhitespace) else _SPACE
    spaced = []
    for at, (arg, origin) in enumerate(zip(args, origins, strict=True)):
        is_last, was_last = at == len(args) - 1, origin == len(old) - 1
        if origin is None or is_last != was_last:
            space = _bare(_after(old[-1])) if is_last else between
            own = _after(arg)
            if all(isinstance(s, cst.ParenthesizedWhitespace) for s in (own, space)):
                space = space.with_changes(first_line=own.first_line)  # with its comment
            has_comma = not is_last or isinstance(old[-1].comma, cst.Comma)
            arg = arg.with_changes(
                comma=cst.Comma(whitespace_after=space) if has_comma else cst.MaybeSentinel.DEFAULT,
                whitespace_after_arg=_NO_SPACE if has_comma else space,
            )
        spaced.append(arg)
    return call.with_changes(args=spaced)


def _after(arg: cst.Arg) -> Any:
    is_own = isinstance(arg.comma, cst.Comma) and arg.whitespace_after_arg.empty
    return arg.comma.whitespace_after if is_own else arg.whitespace_after_arg  # type: ignore[union-attr]


def _bare(space: Any) -> Any:
    """Take the comments and empty lines out of some whitespace."""
    if not isinstance(space, cst.ParenthesizedWhitespace):
        return space
    return space.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])


def chained(receiver: Any, link: cst.Call, like: cst.Call) -> cst.Call:
    """Put a call at the end of a chain, on a line of its own if another link has one."""
    func: Any = link.func
    return link.with_changes(func=func.with_changes(value=receiver, dot=_dot(like)))


def aligned(chain: Any, like: cst.Call) -> Any:
    """Give new links at the end of a chain lines of their own, if another link has one."""
    func = getattr(chain, "func", None)
    if not isinstance(func, cst.Attribute) or not isinstance(func.value, cst.Call | cst.Subscript):
        return chain
    if chain.lpar or not func.dot.whitespace_before.empty:
        return chain
    return chained(aligned(func.value, like), chain, like)


def _dot(link: Any) -> cst.Dot:
    return cst.Dot(whitespace_before=_bare(link.func.dot.whitespace_before))
