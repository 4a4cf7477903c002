"""Small changes to a statement's syntax tree that keep its spacing and comments."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from jupyflow.api.record import Event, Statement

CONDITIONAL = (cst.Lambda, cst.BaseComp, cst.IfExp, cst.BooleanOperation, cst.FormattedString)
_NO_SPACE, _SPACE = cst.SimpleWhitespace(""), cst.SimpleWhitespace(" ")


class Parsed(cst.CSTVisitor):
    """A simple statement, with what each of its calls was seen to do."""

    def __init__(self, statement: Statement) -> None:
        self.module = cst.parse_module(statement.text)
        self.line = cst.ensure_type(self.module.body[0], cst.SimpleStatementLine)
        self.small: Any = self.line.body[0]
        self.comments: list[str] = []
        self._calls: list[cst.Call] = []
        self.module.visit(self)
        self.events: dict[cst.CSTNode, list[Event]] = {}
        for event in statement.events:
            if event.call is not None:
                self.events.setdefault(self._calls[event.call], []).append(event)
        self.lookups = {e.value[0]: e.value[1] for e in statement.events if e.method == "[]"}

    def leave_Call(self, original_node: cst.Call) -> None:
        self._calls.append(original_node)

    def visit_Comment(self, node: cst.Comment) -> None:
        self.comments.append(node.value)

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

    class Children(cst.CSTTransformer):
        def on_visit(self, child: cst.CSTNode) -> bool:
            return child is node

        def on_leave(self, original_node: Any, updated_node: Any) -> Any:
            return updated_node if original_node is node else change(original_node)

    return node.visit(Children())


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
