"""A pattern of files, with the rows that it gives shown as it is typed."""

import re
import threading
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from jupyflow.data.errors import counted
from jupyflow.display.grids import Strip, grid_html
from jupyflow.display.summaries import one_line
from jupyflow.display.tables import annotation_strips
from jupyflow.planning.listing import find_files
from jupyflow.planning.patterns import parse_pattern
from jupyflow.widgets.addresses import Address
from jupyflow.widgets.choosing import entries_of
from jupyflow.widgets.controls import Give, Line
from jupyflow.widgets.pacing import Latest, overheard
from jupyflow.widgets.panel import Text, marking, reason
from jupyflow.widgets.settings import Setting

_SHOWN = 5
_TYPING = 0.15  # seconds between keys, within which no folder is read
_PAUSE = 1.0  # seconds after which a pattern counts, even if it finds nothing
_SEPARATORS = re.compile(r"([-_ .]+)")
_WELL = re.compile(r"[A-Pa-p][0-9]{1,2}")


class PatternLine(Line):
    """The pattern counts as soon as it finds files, on Enter, or when the user stops typing."""

    def __init__(
        self,
        others: Callable[[], tuple[Any, Any]],
        setting: Setting,
        give: Give,
        folder: Callable[[], Path],
    ) -> None:
        self._others, self._start = others, folder
        super().__init__(setting, give, self._root)
        self.rows = Text(classes="jf-preview")
        self.children += (self.rows,)
        self.lister = Latest(self._list, self.rows.fail)
        self._lock = threading.RLock()
        self._typed: str | None = None  # what has yet to count
        self._giving: int | None = None  # the thread that hands it on
        self.text.continuous_update = True

    def enter(self, address: Address, value: Any) -> None:
        super().enter(address, value)
        self.settle()

    def _root(self) -> Path:
        return self._start() / Path(self._others()[0] or "").expanduser()

    def _type(self, text: str) -> None:
        with self._lock:
            self._typed = text
        self.lister.request()

    def settle(self) -> None:
        """Let what has been typed count."""
        with self._lock:
            text, self._typed = self._typed, None
        if text is not None:
            self._giving = threading.get_ident()
            try:
                self._give(lambda: self.read(text))
            finally:
                self._giving = None

    def show(self, value: Any) -> None:
        if self._giving != threading.get_ident():  # or else the user may have typed on
            self._typed = None
            super().show(value)
            self.lister.request()

    def _list(self) -> None:
        if self._typed is not None and self.lister.pause(_TYPING):
            return
        text, found = self.text.value, False
        marking(self.rows, "jf-stale", True)
        try:
            with overheard() as warned:
                html = rows_html(self.read(text), self._root(), self._others()[1])
            found, note = True, warned()
        except Exception as error:
            html, note = "", reason(error) * bool(text.strip())
        if not self.lister.outdated:
            self.rows.write(html + f'<div class="jf-note">{escape(note)}</div>' * bool(note))
            marking(self.rows, "jf-stale", False)
            if self._typed is not None and (found or not self.lister.pause(_PAUSE)):
                self.settle()

    def path_text(self, path: Path) -> str:
        folder, _, _ = super().path_text(path / "x" if path.is_dir() else path).rpartition("/")
        return _literal(folder) + "/" * bool(folder) + guessed(path)

    def close(self) -> None:
        if self.comm is not None:
            self.lister.close()
        super().close()


def rows_html(pattern: Any, root: Path, ignore: Any) -> str:
    paths, annotations = find_files(pattern, root, ignore)
    top, rows = parse_pattern(pattern, writing=False).folder(root), range(min(len(paths), _SHOWN))
    names = [one_line(paths[row].relative_to(top).as_posix(), 32) for row in rows]
    strips = [
        *annotation_strips(annotations, rows).values(),
        Strip("file", names, style="jf-plain"),
    ]
    spread = [f"{len(annotations.columns[key].levels.values):,} #{key}" for key in annotations.keys]
    words = counted(len(paths), "file") + (f": {', '.join(spread)}" if spread else "")
    html = f'{grid_html(strips)}<div class="jf-foot">{escape(words)}</div>'
    if len(set(annotations.hashes(annotations.keys).tolist())) < len(paths):
        advice = "Some files have the same keys. Put a {field} where their names differ."
        html += f'<div class="jf-note jf-problem">{advice}</div>'
    return html


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def guessed(path: Path) -> str:
    """Give a pattern for a file and those like it, with a field wherever their names differ."""
    folder = path if path.is_dir() else path.parent
    names = [name for name, inner in entries_of(folder) if not inner]
    suffixes = [Path(name).suffix for name in names]
    suffix = max(set(suffixes), key=suffixes.count, default="") if path.is_dir() else path.suffix
    stems = [n.removesuffix(s) for n, s in zip(names, suffixes, strict=True) if s == suffix]
    split = [_SEPARATORS.split(stem) for stem in stems]
    if len(split) < 2 or len({tuple(parts[1::2]) for parts in split}) > 1:
        return f"*{_literal(suffix)}"
    pieces, count = [], 0
    for texts in map(set, zip(*split, strict=True)):
        if len(texts) == 1:
            pieces.append(_literal(*texts))
        elif "{well}" not in pieces and all(map(_WELL.fullmatch, texts)):
            pieces.append("{well}")
        else:
            pieces.append(f"{{part{(count := count + 1)}}}")
    return "".join(pieces) + _literal(suffix)
