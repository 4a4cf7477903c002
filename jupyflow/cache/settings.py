"""Settings that libraries keep for themselves, which results depend on and no step is given.

Only those that differ from their defaults count, so it does not show whether a library is loaded.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Settings: TypeAlias = dict[str, Any]

# Steps count these two groups only if they draw or print, and all others always.
STYLE, PRINTING = "Matplotlib's style", "how arrays and frames are printed"
COMPUTING = "computing"

# These say where figures are shown, and differ between the kernel and its workers.
_PLUMBING = ("backend", "interactive", "toolbar", "webagg.", "keymap.")
_PANDAS_SHOWS = ("display.", "styler.", "plotting.")
_NUMPY_PRINTS: Settings = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": 75}
_NUMPY_PRINTS |= {"suppress": False, "sign": "-", "floatmode": "maxprec", "legacy": False}
_NUMPY_PRINTS |= {"nanstr": "nan", "infstr": "inf", "formatter": None}
_SKLEARN = {"transform_output": "default", "assume_finite": False, "enable_metadata_routing": False}
_XARRAY = {"arithmetic_join": "inner", "arithmetic_broadcast": True, "keep_attrs": "default"}


class _Library(NamedTuple):
    module: str
    group: str
    read: Callable[[Any], tuple[Settings, Settings]]  # now, and by default
    write: Callable[[Any, Settings], object]

    def changed(self) -> Settings:
        try:
            now, first = self.read(sys.modules[self.module])
        except (KeyError, AttributeError):  # it is not loaded, or another thread is loading it
            return {}
        # As plain dicts, since asking an RcParams for its backend would load one.
        return {
            name: value
            for name, value in dict.items(now)
            if value is not (usual := dict.get(first, name, value))
            and repr(value) != repr(usual)
            and not name.startswith(_PLUMBING)
        }


def _read_pandas(shows: bool) -> Callable[[Any], tuple[Settings, Settings]]:
    """`get_option` would warn of those that are deprecated, and take ten times as long."""

    def read(pandas: Any) -> tuple[Settings, Settings]:
        config, now, first = sys.modules["pandas._config.config"], {}, {}
        for name, option in config._registered_options.items():
            if name.startswith(_PANDAS_SHOWS) == shows:
                value = config._global_config
                for part in name.split("."):
                    value = value[part]
                now[name], first[name] = value, option.defval
        return now, first

    return read


def _write_pandas(pandas: Any, settings: Settings) -> None:
    for pair in settings.items():
        pandas.set_option(*pair)


_LIBRARIES = (
    _Library(
        "matplotlib",
        STYLE,
        lambda m: (m.rcParams, m.rcParamsOrig),
        lambda m, new: m.rcParams.update(new),
    ),
    _Library(
        "numpy",
        PRINTING,
        lambda _: (dict(np.get_printoptions()), _NUMPY_PRINTS),
        lambda _, new: np.set_printoptions(**new),
    ),
    _Library("pandas", PRINTING, _read_pandas(shows=True), _write_pandas),
    _Library("pandas", COMPUTING, _read_pandas(shows=False), _write_pandas),
    _Library(
        "sklearn",
        COMPUTING,
        lambda m: (m.get_config(), _SKLEARN),
        lambda m, new: m.set_config(**new),
    ),
    _Library(
        "xarray",
        COMPUTING,
        lambda m: (dict(m.get_options()), _XARRAY),
        lambda m, new: m.set_options(**new),
    ),
)


def changed_settings() -> Settings:
    """Give the settings of all loaded libraries that differ from their defaults."""
    return {f"{each.module} {each.group}": new for each in _LIBRARIES if (new := each.changed())}


def described(group: str) -> str:
    """Give a group's changed settings as a text that is the same in every process."""
    found = [(each.module, each.changed()) for each in _LIBRARIES if each.group == group]
    return repr([(module, sorted(new.items())) for module, new in found if new])


def adopt_settings(settings: Settings) -> None:
    """Make these the only changed settings, as a worker must to give what the kernel would."""
    for library in _LIBRARIES:
        wanted, own = settings.get(f"{library.module} {library.group}", {}), library.changed()
        if wanted or own:
            try:
                module = import_module(library.module)
            except ImportError:  # then no step here can use it
                continue
            first = library.read(module)[1]
            known = {name: value for name, value in wanted.items() if name in first}
            library.write(module, {name: first[name] for name in own} | known)


def style_files() -> list[str]:
    """Give the places where Matplotlib looks for the settings that it starts with."""
    folders = [os.getcwd(), sys.modules["matplotlib"].get_configdir()]
    named = list(filter(None, [os.environ.get("MATPLOTLIBRC")]))
    return [*named, *(os.path.join(folder, "matplotlibrc") for folder in (*named, *folders))]
