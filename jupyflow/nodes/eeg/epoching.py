"""Cutting epochs around markers, which may arrive before, with or after their samples."""

import math
import warnings
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.nodes.eeg.checks import Positive, check_positive
from jupyflow.nodes.eeg.marking import Marker, Names, Selection, markers_of
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    SIGNAL,
    Floats,
    as_kind,
    assembled,
    gaps_in,
    is_stream,
    nearest,
    parts_of,
    rate_of,
    times_of,
    with_samples,
    with_values,
)

MAX_DELAY = 10.0
_PREPARED = 256  # epochs of a stream whose coordinates are made at a time


@jf.node(family="eeg/epochs")
def epoch(
    signal: xr.DataArray | jf.Stream[xr.DataArray],
    start: float = -0.1,
    stop: float = 1.0,
    markers: Names | None = None,
    max_delay: Positive = MAX_DELAY,
    ignore_missing: bool = False,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Cut a window around each marker.

    Time 0 is the sample nearest to the marker's time. An epoch is left out if it reaches beyond
    the recording, across a gap or a new segment, or into a span marked `BAD_...`.

    Parameters
    ----------
    signal
        A signal, which gives one array of all epochs, or a stream of chunks, which gives each
        epoch as soon as its last sample is there.
    start
        Seconds from the marker to the first sample.
    stop
        Seconds from the marker to the end, which is left out.
    markers
        The names of the markers to use. By default, all.
    max_delay
        How many seconds after its sample a marker of a stream may arrive. Later is an error.
    ignore_missing
        Pass over names of markers that never occur, which are otherwise an error.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.epoch(eeg.simulate(stimuli=12), -0.1, 0.7, markers=[1, 2])
    >>> dict(epochs.sizes), sorted(epochs.marker.values.tolist())
    ({'epoch': 4, 'channel': 4, 'time': 200}, ['1', '1', '2', '2'])
    """
    check_positive(max_delay=max_delay)
    if not start < stop:
        raise jf.InputError(f"start={start:g} must come before stop={stop:g}.")
    cutter = _Cutter(start, stop, Selection(markers, ignore_missing), max_delay)
    cuts = cutter.cuts(parts_of(signal))
    if is_stream(signal):
        return cutter.one_by_one(cuts)
    return cutter.together(list(cuts))


class _History:
    """The latest chunks, as they came. Samples are numbered from the start of the stream."""

    def __init__(self) -> None:
        self.count, self.latest = 0, -math.inf
        self._starts: list[int] = []
        self._times: list[Floats] = []
        self._values: list[Floats] = []

    @property
    def oldest(self) -> int:
        return self._starts[0]

    def add(self, times: Floats, values: Floats) -> None:
        if times[0] <= self.latest or (len(times) > 1 and (times[1:] <= times[:-1]).any()):
            raise jf.InputError(
                f"Time runs backwards near {times[0]:g} s, so markers cannot be placed.\n"
                "Cut each recording into epochs on its own."
            )
        self._starts.append(self.count)
        self._times.append(times)
        self._values.append(values)
        self.count, self.latest = self.count + len(times), float(times[-1])

    def keep(self, samples: int) -> None:
        """Forget what is older than so many samples, once that is a good part of the whole."""
        if self.count - self.oldest > 1.25 * samples:
            gone = bisect_right(self._starts, self.count - samples) - 1
            del self._starts[:gone], self._times[:gone], self._values[:gone]

    def locate(self, time: float) -> tuple[int, float]:
        """Give the number and the time of the nearest sample."""
        at = min(bisect_left(self._times, time, key=lambda times: times[-1]), len(self._times) - 1)
        within = min(int(self._times[at].searchsorted(time)), len(self._times[at]) - 1)
        first = max(self._starts[at] + within - 1, self.oldest)
        times, _ = self.span(first, min(first + 2, self.count))
        chosen = nearest(times, time)
        return first + chosen, float(times[chosen])

    def span(self, first: int, end: int) -> tuple[Floats, Floats]:
        held = range(bisect_right(self._starts, first) - 1, bisect_left(self._starts, end))
        cuts = [
            (at, slice(max(first - self._starts[at], 0), end - self._starts[at])) for at in held
        ]
        times = np.concatenate([self._times[at][cut] for at, cut in cuts])
        values = [self._values[at][:, cut] for at, cut in cuts]
        return times, values[0] if len(values) == 1 else np.hstack(values)


class _Cutter:
    """Holds markers until their samples are there, and samples until their markers may be."""

    def __init__(self, start: float, stop: float, wanted: Selection, max_delay: float) -> None:
        self._seconds, self._wanted, self._max_delay = (start, stop), wanted, max_delay
        self._history = _History()
        self._waiting: list[Marker] = []
        self._spoiling: list[Marker] = []
        self._any_marker = False

    def _begin(self, first: xr.DataArray) -> None:
        self._rate = rate_of(first)
        self._first, self._end = (math.ceil(t * self._rate - 1e-6) for t in self._seconds)
        if self._end <= self._first:
            raise jf.InputError(f"At {self._rate:g} Hz, no sample lies between start and stop.")
        times = np.arange(self._first, self._end) / self._rate
        nothing = np.broadcast_to(0.0, (len(first), len(times)))
        self._like = with_samples(first, times, nothing, []).assign_attrs(rate=self._rate)
        self._kept = math.ceil(self._max_delay * self._rate) + abs(self._first) + abs(self._end) + 2

    def cuts(self, chunks: Iterable[xr.DataArray]) -> Iterator[tuple[Marker, Floats]]:
        history = self._history
        for number, chunk in enumerate(chunks):
            chunk = as_kind(chunk, SIGNAL)
            if number == 0:
                self._begin(chunk)
            for marker in markers_of(chunk):
                self._note(marker)
            if chunk.values.size:
                history.add(times_of(chunk), chunk.values)
            if history.count:
                if self._waiting:
                    yield from self._due(history.latest)
                history.keep(self._kept)
        if history.count:
            yield from self._due(math.inf)
            self._check()

    def _note(self, marker: Marker) -> None:
        if marker.spoils:
            horizon = self._history.latest - 2 * self._kept / self._rate
            self._spoiling = [old for old in self._spoiling if old.time + old.duration > horizon]
            self._spoiling.append(marker)
            return
        self._any_marker = True
        if self._wanted(marker.name):
            insort(self._waiting, marker)

    def _due(self, until: float) -> Iterator[tuple[Marker, Floats]]:
        history, done = self._history, 0
        for marker in self._waiting:
            # Finding the sample is slow, so it waits until the epoch is about to be complete.
            if marker.time + max(0, 0.98 * (self._end - 2) / self._rate) > until:
                break
            number, time = history.locate(marker.time)
            first, end = number + self._first, number + self._end
            if end > history.count:
                break
            done += 1
            at_an_end = number in (0, history.count - 1)
            on_a_sample = abs(time - marker.time) <= max(1 / self._rate, 0 if at_an_end else 0.05)
            if history.oldest and min(first, number - 1) < history.oldest:
                raise jf.InputError(
                    f"The marker {marker.name!r} at {marker.time:.3f} s came at "
                    f"{history.latest:.3f} s, more than max_delay={self._max_delay:g} s late.\n"
                    "Check the clock of the program that sends it, or raise max_delay."
                )
            if first >= 0:
                times, values = history.span(first, end)
                if gaps_in(times, self._rate).size:
                    where = f"{marker.name!r} at {marker.time:.3f} s"
                    warnings.warn(f"No epoch for {where}: the signal has a gap.", stacklevel=1)
                elif on_a_sample and not self._spoilt(times):
                    yield marker, values
        del self._waiting[:done]

    def _spoilt(self, times: Floats) -> bool:
        first, last = times[0] + 1e-9, times[-1] + 1e-9
        return any(bad.time <= last and bad.time + bad.duration > first for bad in self._spoiling)

    def _check(self) -> None:
        if jf.stopping():
            return
        if not self._any_marker:
            raise jf.InputError(
                "The signal has no markers, so there is nothing to cut epochs around."
            )
        self._wanted.check()
        if self._end - self._first > self._history.count:
            raise jf.InputError(
                f"An epoch from {self._seconds[0]:g} to {self._seconds[1]:g} s is longer than the "
                "recording. Times are in seconds."
            )

    def together(self, cuts: Sequence[tuple[Marker, Floats]]) -> xr.DataArray:
        values = np.array([samples for _, samples in cuts], float).reshape(-1, *self._like.shape)
        return self._epochs(values, [marker for marker, _ in cuts], 0)

    def one_by_one(self, cuts: Iterable[tuple[Marker, Floats]]) -> Iterator[xr.DataArray]:
        """Fill in slices of blank epochs, since xarray slices far quicker than it constructs."""
        for number, (marker, samples) in enumerate(cuts):
            if not (at := number % _PREPARED):
                nothing = np.broadcast_to(0.0, (_PREPARED, *samples.shape))
                blank = self._epochs(nothing, [marker] * _PREPARED, number)
            one = with_values(blank.isel(epoch=slice(at, at + 1)), np.array([samples], float))
            coords = one.coords.variables
            coords["marker"].data = np.array([marker.name])
            coords["onset"].data = np.array([marker.time], float)
            yield one

    def _epochs(self, values: Floats, markers: list[Marker], first_number: int) -> xr.DataArray:
        return assembled(
            self._like,
            EPOCHS,
            values,
            self._like.attrs,
            epoch=first_number + np.arange(len(markers)),
            marker=("epoch", np.array([marker.name for marker in markers], str)),
            onset=("epoch", np.array([marker.time for marker in markers], float)),
        )
