"""From a whole value to a stream of its parts, and back."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jupyflow as jf
from jupyflow.nodes.eeg.checks import Count, Positive, check_positive, check_whole
from jupyflow.nodes.eeg.marking import marked, markers_of
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    FEATURES,
    SIGNAL,
    as_kind,
    assembled,
    check_alike,
    is_stream,
    labels_of,
    parts_of,
    times_of,
    with_samples,
    with_values,
)


@jf.node(family="eeg/signal")
def chunks(
    signal: xr.DataArray, size: Count = 1000, speed: Positive | None = None
) -> jf.Stream[xr.DataArray]:
    """Play a whole signal as a stream.

    Parameters
    ----------
    signal
        A whole signal.
    size
        The samples in a chunk.
    speed
        1 gives the chunks at the pace of the recording, and 10 ten times as fast. By default
        they come as fast as they are taken.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> [chunk.shape for chunk in eeg.chunks(eeg.simulate(stimuli=3), size=500)]
    [(4, 500), (4, 500), (4, 200)]
    """
    check_whole(1, size=size)
    check_positive(speed=speed)
    signal = as_kind(signal, SIGNAL)
    times, values, markers = times_of(signal), signal.values, sorted(markers_of(signal))
    marked_at, given = [marker.time for marker in markers], 0
    began = time.monotonic()
    for start in range(0, len(times), size):
        stop = start + size
        due = bisect_left(marked_at, times[stop]) if stop < len(times) else len(markers)
        if speed:
            seconds = (times[min(stop, len(times)) - 1] - times[0]) / speed
            if jf.stopping(max(0, began + seconds - time.monotonic())):
                return
        chunk = with_values(signal.isel(time=slice(start, stop)), values[:, start:stop].copy())
        chunk.attrs = marked(signal.attrs, markers[given:due])
        yield chunk
        given = due


@jf.node(family="eeg/signal")
def join(parts: xr.DataArray | Iterable[xr.DataArray | pd.DataFrame]) -> Any:
    """Put chunks, epochs, features or predictions together into one value.

    Parameters
    ----------
    parts
        A stream or a group. The annotations of a group's members become coordinates of their
        epochs, so that each still knows its subject.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> signal = eeg.simulate(stimuli=3)
    >>> eeg.join(eeg.chunks(signal, size=7)).identical(signal)
    True
    """
    if not is_stream(parts):
        return parts
    sources = [list(parts_of(source)) for source in parts]
    members = [member for source in sources for member in source]
    if not members:
        raise jf.InputError("There is nothing to join: the stream or group is empty.")
    if isinstance(members[0], pd.DataFrame):
        return _annotated(pd.concat(members, ignore_index=True), sources, parts)
    if "epoch" not in getattr(members[0], "coords", ()) and getattr(members[0], "ndim", 2) == 2:
        return _joined_chunks([as_kind(member, SIGNAL) for member in members])
    dims = FEATURES if "feature" in members[0].dims else EPOCHS
    members = [as_kind(member, dims) for member in members]
    return _annotated(_joined_epochs(members), sources, parts)


def _joined_chunks(members: list[xr.DataArray]) -> xr.DataArray:
    first = members[0]
    for member in members:
        check_alike(first, member, ["channel"])
    times = np.concatenate([times_of(member) for member in members])
    if (np.diff(times) <= 0).any():
        raise jf.InputError(
            "These signals overlap in time, so they are not the chunks of one recording.\n"
            "To pool recordings, cut each with eeg.epoch and join the epochs."
        )
    markers = sorted(marker for member in members for marker in markers_of(member))
    return with_samples(first, times, np.hstack([member.values for member in members]), markers)


def _joined_epochs(members: list[xr.DataArray]) -> xr.DataArray:
    first = members[0]
    for member in members[1:]:
        check_alike(first, member, first.dims[1:])
    along = {
        str(name): np.concatenate([labels_of(member, str(name)) for member in members])
        for name, coord in first.coords.variables.items()
        if coord.dims == ("epoch",)
    }
    values = np.concatenate([member.values for member in members])
    numbers = along.pop("epoch", np.empty(0))
    if len(np.unique(numbers)) < len(values):
        numbers = np.arange(len(values))
    labels = {name: ("epoch", column) for name, column in along.items()}
    joined = assembled(first, first.dims, values, first.attrs, epoch=numbers, **labels)
    if bad := {name for member in members for name in np.ravel(member.attrs.get("bad", ()))}:
        joined.attrs["bad"] = sorted(map(str, bad))
    return joined


def _annotated(joined: Any, sources: list[list[Any]], group: object) -> Any:
    if not isinstance(group, jf.Rows):
        return joined
    sizes = [
        sum(len(m) if isinstance(m, pd.DataFrame) else m.sizes.get("epoch", 1) for m in source)
        for source in sources
    ]
    columns = {name: np.repeat(list(column), sizes) for name, column in group.annotations.items()}
    if isinstance(joined, pd.DataFrame):
        return joined.assign(**{str(k): v for k, v in columns.items() if k not in joined})
    return joined.assign_coords(
        {k: ("epoch", v) for k, v in columns.items() if k not in joined.coords}
    )


def either_way(
    data: Any, block: Callable[[Iterable[xr.DataArray]], Iterator[xr.DataArray]]
) -> xr.DataArray | Iterator[xr.DataArray]:
    """Put a stream through a block, or a whole value as a stream of one part."""
    if is_stream(data):
        return (part for part in block(data) if part.values.size or "marker_times" in part.attrs)
    parts = list(block([data]))
    return parts[0] if len(parts) == 1 else join(parts)
