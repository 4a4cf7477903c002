"""The controls that ask for one value: a switch, a menu, a slider or a line of text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as w

from jupyflow.display.summaries import one_line, summary
from jupyflow.graph.arguments import Deferred
from jupyflow.graph.equality import same_value
from jupyflow.graph.ports import name_of
from jupyflow.widgets.addresses import Address, mark, work
from jupyflow.widgets.choosing import Chooser
from jupyflow.widgets.kinds import ANYTHING, label_of
from jupyflow.widgets.panel import Box, Text, button, offer, sendable, showing
from jupyflow.widgets.settings import UNSET, Setting

# A control hands on the way to its value, so that a text it cannot read is refused like any other.
Give = Callable[[Callable[[], Any]], None]
_SUGGESTED = 500


class Control(Box):
    def show(self, value: Any) -> None:
        raise NotImplementedError

    def suggest(self, values: Sequence[Any]) -> None:
        """Offer values to pick, such as the names of annotations."""

    def enter(self, address: Address, value: Any) -> None:
        work(self, address["control"], value)


def control_for(setting: Setting, give: Give, folder: Callable[[], Path]) -> Control:
    if setting.kind.is_switch:
        return Switch(setting, give)
    if setting.kind.choices and not setting.kind.text and not setting.kind.several:
        return Menu(setting, give, folder)
    return Line(setting, give, folder)


class Switch(Control):
    def __init__(self, setting: Setting, give: Give) -> None:
        self._default = setting.default
        self.box = w.Checkbox(indent=False, tooltip=setting.name, _dom_classes=[mark("switch")])
        super().__init__([self.box], "jf-line jf-switch")
        self.listen(self.box, lambda on: give(lambda: on))

    def show(self, value: Any) -> None:
        value = self._default if value is UNSET else value
        with self.quietly():
            self.box.value = value is not UNSET and bool(value)


class Menu(Control):
    """Choices, and a line for another value where the parameter takes one."""

    def __init__(self, setting: Setting, give: Give, folder: Callable[[], Path]) -> None:
        self._setting, self._give = setting, give
        self.menu = w.Dropdown(_dom_classes=[mark("menu")])
        self.line = Line(replace(setting, default=UNSET), give, folder)
        super().__init__([self.menu, self.line])
        self._choices = [None] * setting.kind.optional + list(setting.kind.choices)
        self.listen(self.menu, self._choose)

    def enter(self, address: Address, value: Any) -> None:
        if address["control"] == "menu":
            super().enter(address, value)
        else:
            self.line.enter(address, value)

    def _choose(self, place: int) -> None:
        if place == len(self._choices):
            showing(self.line, True)
        else:
            showing(self.line, False)
            self._give(lambda: self._choices[place])

    def show(self, value: Any) -> None:
        value = self._setting.default if value is UNSET else value
        count, kind = len(self._choices), self._setting.kind
        place = next((i for i, c in enumerate(self._choices) if same_value(c, value)), count)
        listed = place < count or value is UNSET
        options = [(label_of(choice), i) for i, choice in enumerate(self._choices)]
        if not listed or not kind.only_choices:
            options.append(("a number…" if kind.number and not kind.anything else "other…", count))
        with self.quietly():
            offer(self.menu, options, None if value is UNSET else place)
        self.line.show(UNSET if listed else value)
        showing(self.line, not listed)


class Slider(Text):
    """The browser's own slider, since that of ipywidgets tells nobody else what it is set to."""

    def __init__(self, low: float, high: float, step: float) -> None:
        super().__init__(classes=f"jf-slider {mark('slider')}")
        self._range = f'min="{low:.12g}" max="{high:.12g}" step="{step:.12g}"'
        self.show(low)

    def show(self, number: float) -> None:
        self.write(f'<input type="range" {self._range} value="{number:.12g}">')


class Line(Control):
    """A text that counts on Enter or on leaving it. An empty one means the default."""

    def __init__(self, setting: Setting, give: Give, folder: Callable[[], Path]) -> None:
        super().__init__()
        self._setting, self._give, self._folder = setting, give, folder
        self._kind = kind = setting.kind
        self.text = self.listen(
            w.Text(continuous_update=False, _dom_classes=["jf-grow", mark("text")]), self._type
        )
        self._line, self._below = Box([self.text], "jf-line"), Box()
        self.children = (self._line, self._below)
        self.slider: Slider | None = None
        self.picker: Any = None
        low, high = kind.bound("ge", "gt"), kind.bound("le", "lt")
        if kind.number and not kind.several and low is not None and high is not None:
            self._add_slider(low, high)
        if kind.path:
            self._line.children += (button(self._browse, "Browse", "folder-open"),)
        if kind.several and kind.choices and not kind.text:
            self.suggest(kind.choices)

    def _add_slider(self, low: float, high: float) -> None:
        kind, whole = self._kind, self._kind.number is int
        step = kind.bound("multiple_of") or (1 if whole else (high - low) / 100)
        low, high = low + step * (kind.bound("gt") == low), high - step * (kind.bound("lt") == high)
        if low < high < float("inf") and low > -float("inf"):
            self.slider = Slider(low, high, step)
            self._line.children = (self.slider, self.text)

    def enter(self, address: Address, value: Any) -> None:
        if "folder" in address:
            self._below.hold(Chooser(Path(address["folder"]), "", self._take_path))
        work(self, "text" if address["control"] == "slider" else address["control"], value)

    def _type(self, text: str) -> None:
        self._give(lambda: self.read(text))

    def read(self, text: str) -> Any:
        if text.strip() or (text and self._kind.text and not self._kind.path):
            return self._kind.read(text)
        return UNSET

    def spelt(self, value: Any) -> str | None:
        return self._kind.spelt(value)

    def show(self, value: Any) -> None:
        default = self._setting.default
        self._kind = self._setting.kind
        unset = value is UNSET or (default is not UNSET and same_value(value, default))
        text = "" if unset else self.spelt(value)
        if text is None and (text := ANYTHING.spelt(value)) is not None and not self._kind.typeable:
            self._kind = replace(ANYTHING, bounds=self._kind.bounds)
        with self.quietly():
            self.text.value = sendable(text or "")
            self.text.placeholder = sendable(self._hint(default if text is not None else value))
            number = default if unset else value
            if self.slider is not None and type(number) in (int, float) and number == number:
                self.slider.show(number)

    def _hint(self, value: Any) -> str:
        if value is UNSET:
            return "" if self._setting.removable else "required"
        if value is None or (isinstance(value, tuple | list) and not value):
            return "none"
        if isinstance(value, Deferred):
            return one_line(repr(value))
        if (text := self._kind.spelt(value)) is not None:
            return one_line(text)
        return name_of(value) if callable(value) else summary(value)

    def suggest(self, values: Sequence[Any]) -> None:
        if self.picker is None:
            self.picker = w.Dropdown(tooltip="Pick", _dom_classes=["jf-pick", mark("pick")])
            self._line.children += (self.listen(self.picker, self._pick),)
        texts = [self._kind.spelt(value) for value in values[:_SUGGESTED]]
        with self.quietly():
            offer(self.picker, [(text, text) for text in texts if text], None)
        showing(self.picker, any(texts))

    def _pick(self, text: str) -> None:
        """Take the pick. Where there may be several, add it, or take it out if it is there."""
        with self.quietly():
            self.picker.index = None
        there = [part.strip() for part in self.text.value.split(",") if part.strip()]
        parts = [part for part in there if part != text] if text in there else [*there, text]
        self.text.value = ", ".join(parts) if self._kind.several else text

    def _browse(self) -> None:
        if self._below.children:
            self._below.hold()
        else:
            self._below.hold(Chooser(self._folder(), self.text.value, self._take_path))

    def _take_path(self, path: Path) -> None:
        self._below.hold()
        self.text.value = self.path_text(path)

    def path_text(self, path: Path) -> str:
        start = self._folder()
        return (path.relative_to(start) if path.is_relative_to(start) else path).as_posix()
