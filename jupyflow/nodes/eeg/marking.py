"""Markers: how a signal holds them, and how users name them."""

import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import unknown

Names: TypeAlias = str | int | Sequence[str | int]

# Three flat lists, since netCDF and the stream formats hold those.
_ATTRS = ("marker_times", "marker_names", "marker_durations")
_BRAINVISION_TYPES = ("Stimulus/", "Response/", "Comment/")
# MNE's "BAD_blink" and "EDGE boundary", but not the stimulus word "badge".
_SPOILING = re.compile(r"(?i:bad[_ ])|BAD$|EDGE boundary$|New Segment$|Bad Interval/")


class Marker(NamedTuple):
    time: float
    name: str
    duration: float = 0.0

    @property
    def spoils(self) -> bool:
        """Whether it marks a bad span or a break in the recording, rather than an event."""
        return _SPOILING.match(self.name) is not None


def markers_of(signal: xr.DataArray) -> list[Marker]:
    attrs = signal.attrs
    if "marker_times" not in attrs:
        return []
    # netCDF gives a list of one back as a scalar.
    columns = (np.atleast_1d(attrs[name]).tolist() for name in _ATTRS if name in attrs)
    return [Marker(time, str(name), *rest) for time, name, *rest in zip(*columns, strict=True)]


def marked(attrs: dict[Any, Any], markers: Sequence[Marker]) -> dict[Any, Any]:
    """Give a copy of a signal's attrs that holds just these markers."""
    made = {name: value for name, value in attrs.items() if name not in _ATTRS}
    if markers:
        made.update(zip(_ATTRS, map(list, zip(*markers, strict=True)), strict=True))
    return made


def plain_name(description: str) -> str:
    """Take BrainVision's marker type off a name, as MNE writes it.

    >>> plain_name("Stimulus/S  2"), plain_name("New Segment/"), plain_name("left/loud")
    ('S  2', 'New Segment', 'left/loud')
    """
    if description.startswith("New Segment/"):
        return "New Segment"
    return (
        description.partition("/")[2] if description.startswith(_BRAINVISION_TYPES) else description
    )


def _squeezed(name: str) -> str:
    return "".join(plain_name(name).split())


def _spellings(name: object) -> set[str]:
    if isinstance(name, Real):
        return {f"{name:.15g}", f"S{name:.15g}"}
    return {_squeezed(str(name))}


class Selection:
    """The markers that a user asked for, or all for None. It remembers the names it was shown."""

    def __init__(self, names: Names | None, ignore_missing: bool) -> None:
        self._all, self._ignore_missing = names is None, ignore_missing
        given: Iterable[object] = [names] if isinstance(names, str | Real) else names  # type: ignore[assignment]
        self._asked = {} if names is None else {name: _spellings(name) for name in given}
        self._wanted = set().union(*self._asked.values())
        self._seen: dict[str, bool] = {}

    def __call__(self, name: str) -> bool:
        if self._all:
            return True
        if name not in self._seen:
            self._seen[name] = _squeezed(name) in self._wanted
        return self._seen[name]

    def check(self) -> None:
        """At the end of the data, report names that never came: they may be misspelt."""
        if self._all or jf.stopping():
            return
        if not self._asked:
            raise jf.InputError("The list of markers is empty. Name at least one.")
        there = set(map(_squeezed, self._seen))
        missing = [name for name, spellings in self._asked.items() if not spellings & there]
        if missing:
            error = unknown("marker", missing[0], in_order(self._seen))
            if len(missing) == len(self._asked):
                raise error
            if not self._ignore_missing:
                raise jf.InputError(f"{error}\nTo use those that there are: ignore_missing=True")


def in_order(names: Iterable[Any]) -> list[Any]:
    """Sort names with the numbers in them by value.

    >>> in_order(["10", "S 12", "9", "S  2"])
    ['9', '10', 'S  2', 'S 12']
    """
    return sorted(names, key=lambda n: re.sub(r"\s*(\d+)", lambda m: m[1].zfill(20), str(n)))
