"""The versions of Python and of installed packages, found without importing anything.

A number does not tell all: a package may be installed from a folder or a repository again under
the same one, or be edited where it lies. Its version here shows both.
"""

import functools
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from jupyflow.graph.origins import locate

PYTHON = f"{sys.implementation.name} {'.'.join(map(str, sys.version_info))}"
MOST_FILES = 300  # of a package that is looked at for edits, in each run


class _Installation(NamedTuple):
    """What the `.dist-info` folder, or folders, that list a package say of it."""

    number: str = ""
    build: str = ""  # tells apart those that did not come from a registry
    files: tuple[str, ...] = ()
    made: int = 0  # when, in nanoseconds

    def edits(self) -> list[tuple[str, int]]:
        return [(file, at) for file in self.files if (at := _modified(file)) > self.made]

    def mark(self) -> str:
        edits = self.edits()
        return f"{self.build} edited {_hash(edits)}" if edits else self.build


_loaded: dict[str, tuple[object, _Installation, str]] = {}


def version_of(package: str) -> str:
    """The version of a package, by top-level name. A loaded one keeps its version while loaded."""
    installation, mark = _current(package)
    return (_declared(package) or installation.number) + mark


def is_edited_since_start(package: str) -> bool:
    """Tell whether this process and its workers may have other code than a package's files."""
    return any(at >= _process_began() for _, at in _current(package)[0].edits())


def _current(package: str) -> tuple[_Installation, str]:
    module, known = sys.modules.get(package), _loaded.get(package)
    if module is None or known is None or known[0] is not module:
        installation = _installation_of(package)
        known = _loaded[package] = module, installation, installation.mark()
    return known[1:]


def _declared(package: str) -> str:
    declared = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    return declared if isinstance(declared, str) else ""


def _hash(value: object) -> str:
    return xxh3_64_hexdigest(ascii(value).encode())


def _process_began() -> float:
    import psutil

    return float(psutil.Process().create_time() * 1e9)


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _installation_of(package: str) -> _Installation:
    spec = locate(package)
    folders = [] if spec is None else list(spec.submodule_search_locations or ())
    place = folders[0] if folders else spec and spec.origin
    if not place:
        return _Installation("unknown")
    site = os.path.dirname(place)
    recorded = _recorded(package, site, _modified(site))
    return recorded or _Installation(f"of {_modified((spec and spec.origin) or place)}")


@functools.lru_cache(maxsize=512)
def _recorded(package: str, site: str, modified: int) -> _Installation | None:
    own = re.compile(rf"\n({re.escape(package)}[/.][^,\n]*)")
    folders = _records_in(site, modified)
    named = [each for each in folders if each.lower().startswith(f"{package.lower()}-")]
    likely = [each for each in folders if _declared(package) and f"-{_declared(package)}" in each]
    for candidates in (named, likely, folders):
        listings = {each: _listing(site, each) for each in candidates}
        if owners := named or [each for each, text in listings.items() if own.search(text)]:
            break
    else:
        return None
    text = "".join(listings[each] for each in owners)
    is_small = text.count("\n") - text.count(".pyc,") <= MOST_FILES
    names = [name for name in own.findall(text) if name[-4:] != ".pyc"] if is_small else []
    return _Installation(
        " ".join(each.removesuffix(".dist-info").partition("-")[2] for each in owners),
        f" built {_hash(text)}" if "/direct_url.json," in text else "",
        tuple(os.path.join(site, name) for name in names),
        max(_modified(os.path.join(site, each, "RECORD")) for each in owners),
    )


@functools.lru_cache(maxsize=16)
def _records_in(site: str, _modified: int) -> list[str]:
    try:
        return sorted(name for name in os.listdir(site) if name.endswith(".dist-info"))
    except OSError:
        return []


def _listing(site: str, folder: str) -> str:
    try:
        return "\n" + Path(site, folder, "RECORD").read_text("utf-8", "replace")
    except OSError:
        return ""
