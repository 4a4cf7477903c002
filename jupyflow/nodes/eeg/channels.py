"""Choosing channels, and changing their reference."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import listing, unknown
from jupyflow.nodes.eeg.signals import as_traces, labels_of, with_values


def positions(
    data: xr.DataArray, channels: str | Sequence[str], ignore_missing: bool = False
) -> list[int]:
    """Find channels by name. Letter case counts only where it tells two apart."""
    names = [str(name) for name in labels_of(data, "channel").tolist()]
    asked = [str(name) for name in np.atleast_1d(channels)]
    found = []
    for name in dict.fromkeys(asked):
        if name in names:
            found.append(names.index(name))
            continue
        alike = [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
        if len(alike) == 1:
            found += alike
        elif not ignore_missing:
            raise unknown("channel", name, names)
    if not found:
        raise unknown("channel among", asked, names)
    return found


def eeg_positions(data: xr.DataArray, with_bad: bool = False) -> list[int]:
    """Find the channels that hold EEG, as opposed to EOG, ECG and the like."""
    names, coords = labels_of(data, "channel").tolist(), data.coords.variables
    kinds = np.broadcast_to(coords["kind"].values if "kind" in coords else "eeg", len(names))
    bad = [] if with_bad else np.ravel(data.attrs.get("bad", ())).tolist()
    found = [at for at, kind in enumerate(kinds.tolist()) if kind == "eeg" and names[at] not in bad]
    if not found:
        raise jf.InputError(
            f"None of the channels is good EEG: {listing(names)}.\n"
            "Name those to use: channels=[...]"
        )
    return found


@jf.node(family="eeg/signal")
def select_channels(
    data: xr.DataArray, channels: str | Sequence[str], ignore_missing: bool = False
) -> xr.DataArray:
    """Keep some channels, in the order given.

    Parameters
    ----------
    data
        A signal, epochs or averages.
    channels
        Their names.
    ignore_missing
        Pass over names that the data lacks, which are otherwise an error.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> eeg.select_channels(eeg.simulate(), ["Pz", "Fz"]).channel.values.tolist()
    ['Pz', 'Fz']
    """
    data = as_traces(data)
    return data.isel(channel=positions(data, channels, ignore_missing))


@jf.node(family="eeg/signal")
def rereference(data: xr.DataArray, channels: str | Sequence[str] | None = None) -> xr.DataArray:
    """Subtract a new reference from every EEG channel.

    Parameters
    ----------
    data
        A signal, epochs or averages. Channels of other kinds, such as EOG, stay as they are.
    channels
        The channels whose mean is the reference. By default, all good EEG channels.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> float(abs(eeg.rereference(eeg.simulate(), "Oz").sel(channel="Oz")).max())
    0.0
    """
    data = as_traces(data)
    chosen = eeg_positions(data) if channels is None else positions(data, channels)
    values, changed = data.values, eeg_positions(data, with_bad=True)
    count = values.shape[-2]
    used = values if chosen == list(range(count)) else values[..., chosen, :]
    result = values - used.mean(axis=-2, dtype=float, keepdims=True)
    if len(changed) < count:
        others = sorted(set(range(count)) - set(changed))
        result[..., others, :] = values[..., others, :]
    return with_values(data, result)
