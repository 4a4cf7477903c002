"""Breaking a long statement into lines."""

import ast
from typing import Any

WIDTH = 100
_STEP = "    "


def quoted(text: str) -> str:
    """Spell a text, in double quotes unless it holds some.

    >>> print(quoted("it"), quoted('"it"'))
    "it" '"it"'
    """
    spelt = str.__repr__(text)
    return spelt if '"' in text else f'"{spelt[1:-1]}"'


def laid_out(statement: str) -> str:
    """Break an assignment or an expression that is on one line, so that it fits 100 columns.

    >>> print(laid_out(f"out = flow.values([1]).then({'f' * 40}).then({'g' * 40})"))
    out = (
        flow.values([1])
        .then(ffffffffffffffffffffffffffffffffffffffff)
        .then(gggggggggggggggggggggggggggggggggggggggg)
    )
    """
    if len(statement) <= WIDTH or "\n" in statement:
        return statement
    value: Any = getattr(ast.parse(statement).body[0], "value", None)
    if value is None:
        return statement
    page = _Page(statement.encode())
    before = page.data[: value.col_offset].decode()
    calls = _chain(value)
    if len(calls) < 2:
        page.put(value, "", before, "")
    else:
        page.lines.append(f"{before}(")
        start = value.col_offset
        for call in calls:
            page.put(call, _STEP, "", "", start)
            start = call.end_col_offset or 0
        page.lines[-1] += page.data[start : value.end_col_offset].decode()
        page.lines.append(")")
    return "\n".join(page.lines)


def _chain(node: ast.expr) -> list[ast.Call]:
    calls = []
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        calls += [node] if isinstance(node, ast.Call) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return calls[::-1]


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class _Page:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.lines: list[str] = []

    def _text(self, node: Any, start: int | None = None) -> str:
        return self.data[node.col_offset if start is None else start : node.end_col_offset].decode()

    def put(
        self, node: Any, indent: str, before: str, after: str, start: int | None = None
    ) -> None:
        """Add the lines of an expression. A link of a chain begins at `start`."""
        flat = self._text(node, start)
        parts = self._parts(node)
        if len(indent + before + flat + after) <= WIDTH:
            self.lines.append(indent + before + flat + after)
        elif parts:
            begin = node.col_offset if start is None else start
            inside: Any = (
                node.func.end_col_offset if isinstance(node, ast.Call) else node.col_offset
            )
            opening = self.data.index(b"(", inside) if isinstance(node, ast.Call) else inside
            self.lines.append(indent + before + self.data[begin : opening + 1].decode())
            self._fill(node, parts, indent + _STEP)
            self.lines.append(indent + flat[-1] + after)
        elif _is_text(node):
            self.lines.append(f"{indent}{before}(")
            self._break_text(node.value, indent + _STEP)
            self.lines.append(f"{indent}){after}")
        else:
            self.lines.append(indent + before + flat + after)

    def _parts(self, node: ast.expr) -> list[tuple[str, ast.expr]]:
        if isinstance(node, ast.Call):
            named = [(f"{k.arg}=" if k.arg else "**", k.value) for k in node.keywords]
            return [("", each) for each in node.args] + named
        if isinstance(node, ast.Dict):
            keys = [f"{self._text(key)}: " if key else "**" for key in node.keys]
            return list(zip(keys, node.values, strict=True))
        is_display = isinstance(node, ast.List | ast.Tuple | ast.Set)
        return [("", each) for each in node.elts] if is_display else []  # type: ignore[attr-defined]

    def _fill(self, node: ast.expr, parts: list[tuple[str, ast.expr]], indent: str) -> None:
        texts = [before + self._text(part) for before, part in parts]
        if isinstance(node, ast.Call) and len(line := indent + ", ".join(texts)) <= WIDTH:
            self.lines.append(line)
        elif (
            isinstance(node, ast.Call)
            and len(parts) == 1
            and not parts[0][0]
            and _is_text(only := parts[0][1])
        ):
            self._break_text(str(ast.literal_eval(only)), indent)
        elif not isinstance(node, ast.Call | ast.Dict) and max(map(len, texts)) <= 24:
            self.lines.append(indent + texts[0] + ",")
            for text in texts[1:]:
                if len(self.lines[-1]) + len(text) + 2 <= WIDTH:
                    self.lines[-1] += f" {text},"
                else:
                    self.lines.append(f"{indent}{text},")
        else:
            for before, part in parts:
                self.put(part, indent, before, ",")

    def _break_text(self, text: str, indent: str) -> None:
        room = max(WIDTH - len(indent) - 2, 20)
        at = 0
        while at < len(text) or not at:
            size = room
            while len(piece := quoted(text[at : at + size])) > room + 2:
                size = size * 3 // 4
            self.lines.append(indent + piece)
            at += size
