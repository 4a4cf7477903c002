"""Signals, epochs and averages as DataFrames."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import jupyflow as jf
from jupyflow.nodes.eeg.chunking import join
from jupyflow.nodes.eeg.marking import Marker, markers_of
from jupyflow.nodes.eeg.signals import (
    FEATURES,
    SIGNAL,
    as_kind,
    as_traces,
    filled_window,
    labels_of,
    parts_of,
    times_of,
)


def per_epoch(data: xr.DataArray) -> dict[str, NDArray[Any]]:
    """Give the coordinates along the first dimension, its own first."""
    names = [
        str(name) for name, coord in data.coords.variables.items() if coord.dims == data.dims[:1]
    ]
    return {name: labels_of(data, name) for name in sorted(names, key=lambda n: n != data.dims[0])}


def _framed(data: xr.DataArray, values: NDArray[Any], columns: NDArray[Any]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(per_epoch(data)), pd.DataFrame(values, columns=columns)], axis=1)


@jf.node(family="eeg/show")
def amplitude(
    data: xr.DataArray | Iterable[xr.DataArray],
    start: float,
    stop: float,
    include_stop: bool = False,
) -> pd.DataFrame:
    """Measure the mean in a window: a line for each average or epoch, a column for each channel.

    Parameters
    ----------
    data
        Averages or epochs, or a stream or a group of epochs.
    start
        Where the window begins, in seconds.
    stop
        Where it ends.
    include_stop
        Count the sample at `stop` in.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> erp = eeg.average(eeg.baseline(eeg.epoch(eeg.simulate(target=5), -0.1, 0.7)))
    >>> eeg.amplitude(erp, 0.3, 0.45).set_index("marker").Pz.idxmax()
    '5'
    """
    traces = as_traces(join(data))
    span = filled_window(times_of(traces), start, stop, include_stop)
    means, names = traces.values[..., span].mean(axis=-1), labels_of(traces, "channel")
    return _framed(traces, means, names) if means.ndim > 1 else pd.DataFrame([means], columns=names)


@jf.node(family="eeg/show")
def table(data: xr.DataArray | Iterable[xr.DataArray]) -> pd.DataFrame:
    """Lay values out as a sheet: a line for each sample, and a column for each trace.

    Parameters
    ----------
    data
        A signal, epochs or averages, or a stream of chunks or epochs. Features get a line for
        each epoch.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> erp = eeg.average(eeg.epoch(eeg.simulate(), -0.1, 0.7), markers=[1, 3])
    >>> list(eeg.table(eeg.select_channels(erp, ["Cz", "Pz"])))
    ['time', 'Cz, marker 1', 'Pz, marker 1', 'Cz, marker 3', 'Pz, marker 3']
    """
    whole = join(data)
    if "feature" in getattr(whole, "dims", ()):
        features = as_kind(whole, FEATURES)
        return _framed(features, features.values, labels_of(features, "feature"))
    traces = as_traces(whole)
    names = labels_of(traces, "channel").tolist()
    for dim in map(str, traces.dims[-3::-1]):
        names = [f"{name}, {dim} {one}" for one in traces[dim].values for name in names]
    frame = pd.DataFrame(traces.values.reshape(len(names), traces.shape[-1]).T, columns=names)
    frame.insert(0, "time", times_of(traces))
    return frame


@jf.node(family="eeg/show")
def markers(signal: xr.DataArray | Iterable[xr.DataArray]) -> pd.DataFrame:
    """List the markers of a signal, with their times and durations in seconds.

    Parameters
    ----------
    signal
        A signal, or a stream of chunks.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> eeg.markers(eeg.simulate(stimuli=3)).time.tolist()
    [1.0, 1.8, 2.6]
    """
    found = [marker for part in parts_of(signal) for marker in markers_of(as_kind(part, SIGNAL))]
    return pd.DataFrame(sorted(found), columns=list(Marker._fields))
