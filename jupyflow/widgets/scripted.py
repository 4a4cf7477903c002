"""A widget's state, and the view in which one of labextension's bundles draws it."""

from functools import cache
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets as w
import traitlets as t

from jupyflow.widgets.panel import discard


class Scripted(w.Widget):  # type: ignore[misc]
    """State that passes between kernel and page. It is `view` that goes into a box.

    The two are apart since anywidget drops all messages to a widget whose script took over two
    seconds to load, as it may while a slow machine reloads the page.
    """

    def __init__(self, bundle: str, classes: str, **state: Any) -> None:
        super().__init__(**state)
        self.view = _view_of(bundle)(state=self, _dom_classes=classes.split())

    def close(self) -> None:
        if self.comm is not None:
            super().close()
            discard(self.view)


class _View(anywidget.AnyWidget):
    state = t.Instance(w.Widget).tag(sync=True, to_json=lambda state, _: state.model_id)

    def close(self) -> None:
        if self.comm is not None:
            super().close()
            self.state.close()


@cache
def _view_of(bundle: str) -> type[_View]:
    static = files(__package__) / "static"
    sources = {"_esm": static / f"{bundle}.js", "_css": static / f"{bundle}.css"}
    texts = {name: path.read_text("utf-8") for name, path in sources.items() if path.is_file()}
    return type(f"{bundle.title()}View", (_View,), texts)
