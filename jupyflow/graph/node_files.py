"""Loading a .py file of nodes as a module, wherever the file lies."""

import importlib.util
import itertools
import linecache
import os
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from jupyflow.data.errors import InputError, NoFilesError

_files: dict[str, Path] = {}
reload_listeners: list[Callable[[list[tuple[Any, Any]]], None]] = []
"""Each is given the old and the new of the functions that loading a file again has replaced."""


def load_nodes(path: str | os.PathLike[str]) -> ModuleType:
    """Run a Python file, and list the functions that it declares with `@jf.node` in the palette.

    Loading it again picks up edits, also in the nodes that use its functions.
    If the file fails, what was loaded before stays.

    Returns
    -------
    module
        The file's functions and variables, as `import` would give them.

    Examples
    --------
    >>> import jupyflow as jf
    >>> file = getfixture("tmp_path") / "mine.py"
    >>> _ = file.write_text("def double(x): return 2 * x")
    >>> mine = jf.load_nodes(file)
    >>> jf.Workflow().values([1, 2]).then(mine.double).run().values
    [2, 4]
    """
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise NoFilesError(f"There is no file {file} to load nodes from.")
    if file.suffix.lower() != ".py":
        raise InputError(f"Nodes are loaded from a .py file, which {file} is not.")
    name = _module_name(file)
    # Dataclasses and pickle look for a class's module while the file runs.
    module = sys.modules.setdefault(name, ModuleType(name))
    namespace, earlier = vars(module), dict(vars(module))
    namespace.clear()
    namespace.update(vars(ModuleType(name)), __file__=str(file))
    try:
        _run(file, module)
    except BaseException as error:
        namespace.clear()
        namespace.update(earlier)
        if not isinstance(error, Exception | SystemExit):
            raise
        raise InputError(f"{file} cannot be loaded{_cause(error, file)}") from error
    _files[name] = file
    if replaced := [
        (old, namespace[key])
        for key, old in earlier.items()
        if callable(old) and callable(namespace.get(key)) and namespace[key] is not old
    ]:
        for listener in reload_listeners:
            listener(replaced)
    return module


def loaded_file(module: str) -> Path | None:
    """Give the file that `load_nodes` made a module from."""
    return _files.get(module)


def _module_name(file: Path) -> str:
    stem = "jupyflow_file_" + re.sub(r"\W", "_", file.stem)
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(name for name in names if _files.get(name, file) == file)


def _run(file: Path, module: ModuleType) -> None:
    # Not `import`, whose bytecode cache misses an edit of the same size in the same second.
    source = importlib.util.decode_source(file.read_bytes())
    code = compile(source, file, "exec", dont_inherit=True)
    sys.path.append(folder := str(file.parent))  # for the modules beside it
    try:
        exec(code, vars(module))
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
    # With no time stamp, the source that is shown and saved stays the source that was run.
    linecache.cache[str(file)] = (len(source), None, source.splitlines(True), str(file))


def _cause(error: BaseException, file: Path) -> str:
    if isinstance(error, SyntaxError) and error.filename == str(file):
        return f". Line {error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    place = f". Line {frames[-1].lineno}" if frames else ""
    return f"{place}: {type(error).__name__}: {error}"
