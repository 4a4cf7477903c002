"""A function or value of a workflow file, which stays text until the workflow runs."""

import ast
import builtins
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from jupyflow.data.errors import GraphError
from jupyflow.formats.python import restoring
from jupyflow.formats.python.file_names import FileNames
from jupyflow.formats.python.references import NOWHERE, at_hand
from jupyflow.formats.python.scopes import outside
from jupyflow.formats.python.script import Script, Statement
from jupyflow.graph.arguments import Deferred
from jupyflow.graph.homes import Home
from jupyflow.graph.origins import locate
from jupyflow.graph.palette import is_node_library


class Dormant(Deferred):
    """An expression that has not been run, and the statements that define its names.

    One that stands for a node's function is dressed as that function: see `signatures`.
    """

    description: dict[str, Any] | None = None

    def __init__(self, text: str, script: Script) -> None:
        self.text, self.script = text, script
        self.tree = ast.parse(text, mode="eval").body
        self._loaded: list[Any] = []

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dormant) and self._texts() == other._texts()

    def __hash__(self) -> int:
        return hash(self.text)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)

    def _texts(self) -> list[str]:
        return [self.text, *sorted(each.text for each in self._statements)]

    @property
    def is_loaded(self) -> bool:
        return bool(self._loaded)

    @functools.cached_property
    def _statements(self) -> list[Statement]:
        return self.script.needed(use.name for use in outside(self.tree).uses)

    def _nodes(self) -> Iterator[ast.AST]:
        for tree in (self.tree, *(each.tree for each in self._statements)):
            yield from ast.walk(tree)

    @functools.cached_property
    def _file_names(self) -> FileNames:
        return FileNames([self.tree, *(each.tree for each in self._statements)])

    def home(self) -> Home | None:
        folder = self.script.home
        path = folder and self._file_names.found_in(folder, Path.cwd())
        return Home(folder, path, self._shown) if folder and path else None

    @functools.cached_property
    def lacks(self) -> list[str]:
        """What it needs, and could not be saved."""
        placeholder = f"{restoring.__name__}.missing"
        return [
            str(getattr(node.args[0], "value", "something"))
            for node in self._nodes()
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.args
            if self.script.dotted(node.func.id) == placeholder
        ]

    @property
    def problem(self) -> str | None:
        """Why it cannot be loaded, as far as that shows without running anything."""
        if self.lacks:
            return f"{self._shown} is missing: the workflow was saved without {self.lacks[0]}."
        for use in outside(self.tree).uses:
            if use.name not in self.script.by_name and use.name not in vars(builtins):
                return f"{self._shown} is missing: the file's source does not define {use.name!r}."
        for what in filter(None, (each.imported for each in self._statements)):
            package = what.module.partition(".")[0]
            if package not in sys.modules and not locate(package) and not self._is_beside(package):
                return f"{self._shown} is missing: it needs {package!r}, which is not installed."
        first, _, name = self.text.partition(".")
        module = self.script.dotted(first)
        is_of_library = module and name.isidentifier() and is_node_library(module)
        if is_of_library and at_hand(f"{module}.{name}") is NOWHERE:
            return f"{self._shown} is missing: {module} is broken here, or has no {name!r}."
        return None

    @property
    def _shown(self) -> str:
        return repr(getattr(self, "__name__", self.text[:60]))

    def _is_beside(self, module: str) -> bool:
        folder = self.script.folder
        places = (f"{module}.py", f"{module}/__init__.py")
        return folder is not None and any((folder / place).is_file() for place in places)

    def load(self) -> Any:
        """Run the statements that it needs, once, and give its value."""
        if not self._loaded:
            if self.lacks:
                self._refuse(self.problem)
            self._offer_folder()
            try:
                self._reuse_classes()
                self.script.run(self._statements)
                self._loaded.append(self.script.evaluate(self.text))
            except Exception as error:
                cause = f"{self._shown} could not be loaded: {type(error).__name__}: {error}"
                self._refuse(self.problem or cause, error)
        return self._loaded[0]

    def _refuse(self, message: str | None, cause: Exception | None = None) -> NoReturn:
        raise GraphError(
            f"{message}\nMend that, or give its node another function or value."
        ) from cause

    def _offer_folder(self) -> None:
        """Let it import the user's modules that lie beside the file, as a script could."""
        for node in self._nodes():
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", None) or node.names[0].name
                if (
                    self._is_beside(name.partition(".")[0])
                    and str(self.script.folder) not in sys.path
                ):
                    sys.path.append(str(self.script.folder))

    def _reuse_classes(self) -> None:
        """Take a class that this process has, word for word, so that its objects compare equal."""
        from jupyflow.formats.python.definitions import written_classes
        from jupyflow.formats.python.values import Speller

        for tree in (each.tree for each in self._statements):
            name = getattr(tree, "name", None) or getattr(
                getattr(tree, "targets", [0])[0], "id", ""
            )
            here = getattr(sys.modules.get("__main__"), name, None)
            for cls in (here, *(each for each in list(written_classes) if each.__name__ == name)):
                if isinstance(cls, type) and name not in self.script.namespace:
                    ours, theirs = Speller(), Speller()
                    texts = ours.text(cls), theirs.text(Dormant(name, self.script))
                    if texts[0] == texts[1] and ours.preamble.text() == theirs.preamble.text():
                        self.script.supply(name, cls)
