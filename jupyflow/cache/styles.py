"""Matplotlib's settings, which every figure depends on and no step is given."""

import sys
from typing import Any

# These say where figures are shown, and differ between the kernel and its workers.
_PLUMBING = ("backend", "interactive", "toolbar", "webagg.", "keymap.")


def changed_settings() -> dict[str, Any]:
    """Give the `rcParams` that differ from those that Matplotlib started with, if it is loaded."""
    matplotlib = sys.modules.get("matplotlib")
    now, first = (getattr(matplotlib, name, None) for name in ("rcParams", "rcParamsOrig"))
    if now is None or first is None:
        return {}
    # As plain dicts, since asking an RcParams for its backend would load one.
    return {
        name: value
        for name, value in dict.items(now)
        if _differs(value, dict.get(first, name)) and not name.startswith(_PLUMBING)
    }


def adopt_settings(settings: dict[str, Any]) -> None:
    """Make these the only changed `rcParams`, as a worker must to draw what the kernel would."""
    if settings or changed_settings():
        import matplotlib

        first: Any = matplotlib.rcParamsOrig
        now: Any = matplotlib.rcParams
        now.update({name: first[name] for name in changed_settings()} | settings)


def _differs(value: object, first: object) -> bool:
    return value is not first and repr(value) != repr(first)
