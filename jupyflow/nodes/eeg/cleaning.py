"""What is done to each epoch: baseline, crop, reject and label."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.nodes.eeg.channels import eeg_positions, positions
from jupyflow.nodes.eeg.checks import Positive, check_positive
from jupyflow.nodes.eeg.chunking import either_way
from jupyflow.nodes.eeg.epoching import MAX_DELAY
from jupyflow.nodes.eeg.marking import Names, Selection, marked, markers_of
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    FEATURES,
    as_kind,
    as_traces,
    filled_window,
    is_signal,
    is_stream,
    labels_of,
    times_of,
    window,
    with_values,
)


@jf.node(family="eeg/epochs")
def baseline(
    epochs: xr.DataArray,
    start: float | None = None,
    stop: float | None = 0.0,
    include_stop: bool = False,
    from_start: bool = False,
) -> xr.DataArray:
    """Subtract the mean of a window from each epoch and channel.

    Parameters
    ----------
    epochs
        Epochs or averages.
    start
        Where the window begins, in seconds. By default, with the epoch.
    stop
        Where it ends. By default, just before the marker.
    include_stop
        Count the sample at `stop` in, as MNE does.
    from_start
        Count both times from the epoch's first sample, and not from the marker.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.baseline(eeg.epoch(eeg.simulate(), -0.1, 0.7))
    >>> bool(abs(epochs[:, :, :25].mean("time")).max() < 1e-9)
    True
    """
    epochs = as_traces(epochs)
    if is_signal(epochs):
        as_kind(epochs, EPOCHS)  # each chunk of a signal would get a baseline of its own
    times = times_of(epochs)
    span = filled_window(times - times[0] if from_start else times, start, stop, include_stop)
    return with_values(epochs, epochs.values - epochs.values[..., span].mean(-1, keepdims=True))


@jf.node(family="eeg/epochs")
def crop(
    data: xr.DataArray | jf.Stream[xr.DataArray],
    start: float | None = None,
    stop: float | None = None,
    include_stop: bool = False,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Keep a window of time.

    Parameters
    ----------
    data
        A signal, epochs or averages, or a stream of them. A stream of chunks ends ten seconds
        after `stop`, when no late marker is expected any more.
    start
        The first time to keep, in seconds.
    stop
        The first time to leave out.
    include_stop
        Keep the sample at `stop` too.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> eeg.crop(eeg.simulate(), 2, 2.012).time.values.tolist()
    [2.0, 2.004, 2.008]
    """
    first, last = -np.inf if start is None else start, np.inf if stop is None else stop

    def block(parts: Iterable[xr.DataArray]) -> Iterator[xr.DataArray]:
        for part in map(as_traces, parts):
            times, is_chunk = times_of(part), is_signal(part) and is_stream(data)
            span = (window if is_chunk else filled_window)(times, start, stop, include_stop)
            kept = part.isel(time=span).copy()
            inside = [
                m for m in markers_of(part) if m.time + m.duration >= first and m.time <= last
            ]
            kept.attrs = marked(part.attrs, inside)
            yield kept
            if is_chunk and len(times) and times[-1] > last + MAX_DELAY:
                return

    return either_way(data, block)


@jf.node(family="eeg/epochs")
def reject(
    epochs: xr.DataArray | jf.Stream[xr.DataArray],
    peak_to_peak: Positive | None = 100.0,
    flat: Positive | None = None,
    channels: str | Sequence[str] | None = None,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Leave out epochs with artefacts or missing samples. The others keep their numbers.

    Parameters
    ----------
    epochs
        Epochs, or a stream of them.
    peak_to_peak
        The most that a channel's maximum and minimum may differ, in its unit (µV).
    flat
        The least that they must differ.
    channels
        The channels to test. By default, all good EEG channels.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.epoch(eeg.simulate(), -0.1, 0.7)
    >>> len(eeg.reject(epochs, peak_to_peak=100)) < len(epochs)  # the subject blinks
    True
    """
    check_positive(peak_to_peak=peak_to_peak, flat=flat)

    def block(parts: Iterable[xr.DataArray]) -> Iterator[xr.DataArray]:
        for part in parts:
            part = as_kind(part, EPOCHS)
            tested = eeg_positions(part) if channels is None else positions(part, channels)
            swing = np.ptp(part.values, axis=-1)[:, tested]
            good = ((swing <= (peak_to_peak or np.inf)) & (swing >= (flat or 0))).all(axis=1)
            yield part if good.all() else part.isel(epoch=good)

    return either_way(epochs, block)


@jf.node(family="eeg/classify")
def label(
    epochs: xr.DataArray | jf.Stream[xr.DataArray],
    targets: Names,
    balance: bool = False,
    ignore_missing: bool = False,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Add the coordinate `label`: 1 where the marker is a target, and 0 elsewhere.

    Parameters
    ----------
    epochs
        Epochs or features, or a stream of them.
    targets
        The names of the markers that are targets.
    balance
        Leave out each epoch whose class is already ahead, so that both end up equally large.
    ignore_missing
        Pass over names of markers that never occur, which are otherwise an error.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> labelled = eeg.label(eeg.epoch(eeg.simulate(stimuli=60), -0.1, 0.7), targets=3)
    >>> int(labelled.label.sum()), len(labelled)
    (10, 60)
    """

    def block(parts: Iterable[xr.DataArray]) -> Iterator[xr.DataArray]:
        is_target, lead = Selection(targets, ignore_missing), 0
        for part in parts:
            part = as_kind(part, FEATURES if "feature" in getattr(part, "dims", ()) else EPOCHS)
            labels = np.array([is_target(name) for name in labels_of(part, "marker").tolist()], int)
            part = part.assign_coords(label=("epoch", labels))
            if balance:
                kept = []
                for at, step in enumerate(2 * labels - 1):
                    if lead * step <= 0:
                        lead += step
                        kept.append(at)
                part = part.isel(epoch=kept)
            yield part
        is_target.check()

    return either_way(epochs, block)
