"""Signals as the scope holds and draws them: the latest seconds, and their outlines."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.kinds import is_a
from jupyflow.display.thumbnails import runs_in_time

_NUMBERS = 4_000_000  # that a tape holds, of four bytes each
_SAMPLES = 300_000  # of one channel
_MARKERS = 500
_JITTER = 1.0  # seconds by which a clock may step back within one recording
_GAP = 5  # sample periods with no sample, after which a line is broken

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Chunk:
    """A stretch of a signal, with a line of `samples` for each channel."""

    names: tuple[str, ...]
    times: Floats
    samples: Floats
    unit: str = ""
    markers: tuple[tuple[float, str], ...] = ()
    timed: bool = True  # whether the times are seconds, or else only count the samples


def chunk_of(value: Any) -> Chunk | None:
    """Give a signal, epochs or averages as traces over time, or None for any other value."""
    if not is_a(value, "xarray", "DataArray") or not runs_in_time(value.dims):
        return None
    # The variables answer many times as fast as the DataArray, and chunks may be tiny.
    data, coords = value.variable, value.coords.variables
    timed = "time" in coords and coords["time"].dtype.kind in "iuf"
    if data.dtype.kind not in "biuf" or any(not data.sizes[d] for d in data.dims if d != "time"):
        return None
    others = [dim for dim in data.dims if dim != "time"]
    names = [""]
    for dim in others:
        if data.sizes[dim] > 1 or dim == others[-1]:
            own = coords[dim].values.tolist() if dim in coords else range(data.sizes[dim])
            names = [f"{name} {part}".lstrip() for name in names for part in own]
    length, attrs = data.sizes["time"], data.attrs
    units = set(coords["unit"].values.flat) if "unit" in coords else set()
    markers = zip(attrs.get("marker_times", ()), attrs.get("marker_names", ()), strict=False)
    return Chunk(
        tuple(names),
        np.asarray(coords["time"].values if timed else np.arange(length), float),
        np.moveaxis(data.values, data.dims.index("time"), -1).reshape(len(names), length),
        str(units.pop()) if len(units) == 1 else "",
        tuple((float(time), str(name)) for time, name in markers),
        timed,
    )


class Tape:
    """The latest samples of a signal, in arrays that never grow."""

    def __init__(self, first: Chunk) -> None:
        self.names, self.unit, self.timed = first.names, first.unit, first.timed
        self._room = max(2, min(_SAMPLES, _NUMBERS // len(self.names)))
        # With half as much again to write in, the samples are moved only now and then.
        self._times = np.empty(self._room + self._room // 2)
        self._samples = np.empty((len(self.names), len(self._times)), np.float32)
        self._end = 0
        self._markers: deque[tuple[float, str]] = deque(maxlen=_MARKERS)
        self.restarted = False  # whether the last chunk stands alone, as an epoch does

    def add(self, chunk: Chunk) -> None:
        """Append what is new in a chunk. One that goes back to the start begins the tape anew."""
        times, samples = chunk.times[-self._room :], chunk.samples[:, -self._room :]
        if len(times) and self._end:
            first, last = self._times[0], self._times[self._end - 1]
            self.restarted = bool(times[0] <= first or times[-1] < last - _JITTER)
            if self.restarted:
                self._end = 0
                self._markers.clear()
            elif times[0] <= last:
                times, samples = times[times > last], samples[:, times > last]
        if self._end + len(times) > len(self._times):
            kept = slice(self._end - (self._room - len(times)), self._end)
            self._end = kept.stop - kept.start
            self._times[: self._end] = self._times[kept]
            self._samples[:, : self._end] = self._samples[:, kept]
        at = slice(self._end, self._end + len(times))
        with np.errstate(over="ignore"):
            self._times[at], self._samples[:, at], self._end = times, samples, at.stop
        self._markers.extend(chunk.markers)

    def last(self, span: float) -> Chunk:
        """Give the samples of the last seconds, without copying them."""
        times = self._times[: self._end]
        first = int(np.searchsorted(times, times[-1] - span)) if len(times) else 0
        samples = self._samples[:, first : self._end]
        return Chunk(
            self.names, times[first:], samples, self.unit, tuple(self._markers), self.timed
        )


@dataclass(frozen=True)
class Outline:
    """The lowest and highest sample of each channel in each column of a picture."""

    x: Floats  # from 0 to 1
    low: Floats
    high: Floats
    breaks: NDArray[np.intp]  # the columns that follow a gap
    dense: bool  # whether a column has several samples


def outline_of(chunk: Chunk, start: float, stop: float, columns: int) -> Outline:
    """Reduce the samples to columns, so that a spike of one sample still shows."""
    times, span = chunk.times, stop - start or 1
    # Columns are fixed in time, not on the screen, so that a trace does not shimmer as it moves.
    bins = np.floor(times / span * columns)
    firsts = np.flatnonzero(np.diff(bins, prepend=-np.inf))
    low = np.fmin.reduceat(chunk.samples, firsts, axis=1)
    high = np.fmax.reduceat(chunk.samples, firsts, axis=1)
    dense = len(times) > len(firsts)
    if dense:  # each column reaches to the next one's first sample, so that they join
        following = chunk.samples[:, firsts[1:]]
        low[:, :-1], high[:, :-1] = (
            np.fmin(low[:, :-1], following),
            np.fmax(high[:, :-1], following),
        )
    steps = np.diff(times)
    longest = max(_GAP * float(np.median(steps[:1000])), span / columns) if len(steps) else 0
    breaks = np.flatnonzero(steps[firsts[1:] - 1] > longest) + 1
    return Outline((times[firsts] - start) / span, low, high, breaks, dense)


def levels_of(outline: Outline) -> tuple[Floats, Floats]:
    """Give the middle of each channel, and how far it reaches from there."""
    low, high = (np.ma.masked_invalid(side) for side in (outline.low, outline.high))
    middles = ((low + high) / 2).mean(axis=1).filled(0)[:, None]
    reach = np.maximum(high - middles, middles - low).filled(0)
    return middles[:, 0], reach.max(axis=1)


def rounded_up(number: float) -> float:
    """Give the next number that starts with 1, 2 or 5 and goes on with zeros.

    >>> rounded_up(37), rounded_up(0.11), rounded_up(0)
    (50.0, 0.2, 1.0)
    """
    if not 0 < number < np.inf:
        return 1.0
    power = 10.0 ** np.floor(np.log10(number))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power >= number))
