"""What all panels are made of: a box that closes its parts, buttons, and text that stays text."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

import ipywidgets as w

from jupyflow.data.errors import JupyflowError
from jupyflow.display.style import CSS


@cache
def _style() -> str:
    return f"<style>{CSS}{files(__package__).joinpath('panels.css').read_text('utf-8')}</style>"


_SHARED: dict[type, w.Widget] = {}


def _shared(kind: type) -> w.Widget:
    """Give one empty layout or style for all widgets, since each is a message to the page."""
    if kind not in _SHARED or _SHARED[kind].comm is None:
        _SHARED[kind] = kind()
    return _SHARED[kind]


def _layout(sizes: Mapping[str, str]) -> w.Widget:
    return w.Layout(**sizes) if sizes else _shared(w.Layout)


class Box(w.Box):  # type: ignore[misc]
    """Widgets laid out by CSS classes. Closing it closes them, which ipywidgets leaves undone."""

    children: tuple[Any, ...]

    def __init__(
        self, children: Sequence[w.Widget] = (), classes: str = "jf-column", **sizes: str
    ) -> None:
        super().__init__(list(children), layout=_layout(sizes), _dom_classes=classes.split())
        self._quiet = threading.local()

    def hold(self, *children: w.Widget) -> None:
        """Show these widgets, and close those that they replace."""
        before, self.children = self.children, children
        for child in before:
            if child not in children:
                discard(child)

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """Set controls without calling the listeners that `listen` gave them."""
        before, self._quiet.on = getattr(self._quiet, "on", False), True
        try:
            yield
        finally:
            self._quiet.on = before

    def listen(self, control: Any, action: Callable[[Any], object]) -> Any:
        """Call an action with each value that the user gives a control, and return the control."""

        def changed(change: Any) -> None:
            if not getattr(self._quiet, "on", False):
                action(change.new)

        control.observe(changed, "value")
        return control

    def close(self) -> None:
        if self.comm is not None:
            super().close()
            for part in (*self.children, self.layout):
                discard(part)


class Panel(Box):
    """A box that can stand alone in a page, since it brings the style."""

    def __init__(self, children: Sequence[w.Widget]) -> None:
        style = w.HTML(_style(), _dom_classes=["jf-gone"])
        super().__init__([style, *children], "jf jf-panel jf-column mathjax_ignore")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def discard(widget: w.Widget) -> None:
    """Close a widget, with the widgets that hold its layout and style."""
    parts = [getattr(widget, name) for name in ("layout", "style") if widget.trait_has_value(name)]
    for part in (widget, *parts):
        if part not in _SHARED.values():
            part.close()


def showing(widget: Any, shown: object) -> None:
    marking(widget, "jf-gone", not shown)


def marking(widget: Any, mark: str, on: object) -> None:
    (widget.add_class if on else widget.remove_class)(mark)


def sendable(text: str) -> str:
    """Spell out the undecodable bytes of a file's name, which no message to the page can hold."""
    return text.encode("utf-8", "backslashreplace").decode()


def reason(error: BaseException) -> str:
    return str(error) if isinstance(error, JupyflowError) else f"{type(error).__name__}: {error}"


class Text(w.HTML):  # type: ignore[misc]
    """Words on the page. Unlike a Label's, those between dollar signs are no formula."""

    def __init__(self, text: str = "", classes: str = "") -> None:
        super().__init__(
            sendable(escape(text)),
            layout=_shared(w.Layout),
            style=_shared(w.widget_string.HTMLStyle),
            _dom_classes=["jf-text", *classes.split()],
        )

    def say(self, text: str, problem: bool = False) -> None:
        self.write(
            f'<div class="jf-note jf-problem">{escape(text)}</div>' if problem else escape(text)
        )

    def fail(self, error: BaseException) -> None:
        self.say(reason(error), problem=True)

    def write(self, html: str) -> None:
        self.value = sendable(html)


def button(
    action: Callable[[], object],
    tip: str,
    icon: str = "",
    text: str = "",
    classes: str = "",
    **sizes: str,
) -> w.Button:
    made = w.Button(
        description=sendable(text),
        icon=icon,
        layout=_layout(sizes),
        style=_shared(w.ButtonStyle),
        tooltip=sendable(tip),
        _dom_classes=["jf-button", *classes.split()],
    )
    made.on_click(lambda _: action())
    return made


def labelled(name: str, control: w.Widget, classes: str = "") -> Box:
    """Put a control on one line with its name."""
    return Box([Text(name, "jf-label"), control], f"jf-line jf-labelled {classes}")


def offer(menu: Any, options: Sequence[tuple[str, Any]], value: Any) -> None:
    """Give a menu its options, as pairs of text and value, and choose one."""
    wanted = tuple((sendable(text), meant) for text, meant in options)
    if wanted != tuple(menu.options):
        menu.options = wanted
    menu.index = next((i for i, (_, meant) in enumerate(wanted) if meant == value), None)
