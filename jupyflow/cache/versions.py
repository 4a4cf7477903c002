"""The versions of Python and of installed packages, found without importing anything."""

import functools
import os
import re
import sys
from pathlib import Path

from jupyflow.graph.origins import locate

PYTHON = f"{sys.implementation.name} {'.'.join(map(str, sys.version_info))}"

_loaded: dict[str, tuple[object, str]] = {}


def version_of(package: str) -> str:
    """The version of a package, by top-level name. A loaded one keeps its version while loaded."""
    module = sys.modules.get(package)
    if module is None:
        return _installed_version(package)
    declared = getattr(module, "__dict__", {}).get("__version__")
    if isinstance(declared, str):
        return declared
    known = _loaded.get(package)
    if known is None or known[0] is not module:
        known = _loaded[package] = (module, _installed_version(package))
    return known[1]


def _installed_version(package: str) -> str:
    spec = locate(package)
    folders = [] if spec is None else list(spec.submodule_search_locations or ())
    place = folders[0] if folders else spec and spec.origin
    if not place:
        return "unknown"
    site = os.path.dirname(place)
    try:
        return _recorded_version(package, site, os.stat(site).st_mtime_ns) or (
            f"of {os.stat((spec and spec.origin) or place).st_mtime_ns}"
        )
    except OSError:
        return "unknown"


@functools.lru_cache(maxsize=512)
def _recorded_version(package: str, site: str, _modified: int) -> str:
    """The version in the name of the `.dist-info` folder, or folders, that list a package."""
    records = sorted(Path(site).glob("*.dist-info"))
    owners = [each for each in records if each.name.lower().startswith(f"{package.lower()}-")]
    owners = owners or [each for each in records if _lists(each / "RECORD", package)]
    return " ".join(owner.stem.partition("-")[2] for owner in owners)


def _lists(record: Path, package: str) -> bool:
    try:
        listing = b"\n" + record.read_bytes()
    except OSError:
        return False
    return re.search(b"\n%b[/.]" % re.escape(package.encode()), listing) is not None
