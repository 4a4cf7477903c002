"""A few numbers for each epoch, for a classifier to learn from."""

import functools
from typing import Any

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import require, unknown
from jupyflow.nodes.eeg.checks import Count, Natural, check_whole
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    FEATURES,
    Floats,
    as_kind,
    labels_of,
    rate_of,
    times_of,
)


@jf.node(family="eeg/classify")
def wavelet_features(
    epochs: xr.DataArray,
    count: Count = 16,
    wavelet: str = "db8",
    level: Natural | None = None,
    normalize: bool = False,
    skip: Natural = 0,
    length: Count | None = None,
) -> xr.DataArray:
    """Describe each epoch by the first coefficients of each channel's discrete wavelet transform.

    Parameters
    ----------
    epochs
        Epochs.
    count
        The coefficients for each channel, from the slowest on.
    wavelet
        The name of a discrete wavelet of PyWavelets.
    level
        How often the band is halved. By default, until the slowest band has no more than `count`
        coefficients, so that they span the whole epoch.
    normalize
        Scale each epoch's features to a vector of length 1.
    skip
        Samples to leave out at the start of the epoch.
    length
        Samples to use after those. By default, all.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> dict(eeg.wavelet_features(eeg.epoch(eeg.simulate(stimuli=6), 0, 0.7)).sizes)
    {'epoch': 6, 'feature': 64}
    """
    check_whole(1, count=count, length=length)
    check_whole(0, level=level, skip=skip)
    require("pywt", "eeg")
    import pywt

    try:
        filters = pywt.Wavelet(wavelet)
    except (TypeError, ValueError):
        raise unknown("discrete wavelet", wavelet, pywt.wavelist(kind="discrete")) from None
    epochs = as_kind(epochs, EPOCHS)
    _check_length(epochs, skip + max(length or 0, count))
    if skip or length:
        epochs = epochs.isel(time=slice(skip, length and skip + length))
        _check_length(epochs, count)
    slow, details = np.asarray(epochs.values, float), list[Floats]()
    while slow.shape[-1] > (count if level is None else 1) and len(details) != level:
        slow, detail = pywt.dwt(slow, filters, mode="periodization")
        details.insert(0, detail[..., :count])
    values = np.concatenate([slow, *details], axis=-1)[..., :count]
    if normalize:
        size = np.linalg.norm(values, axis=(1, 2), keepdims=True)
        values = values / np.where(size == 0, 1, size)
    method = f"{'normalized ' * normalize}{wavelet} wavelets of level {len(details)}"
    return _features(epochs, values, method)


@jf.node(family="eeg/classify")
def mean_features(epochs: xr.DataArray, count: Count = 8) -> xr.DataArray:
    """Describe each epoch by each channel's mean in equal windows, one after the other.

    Parameters
    ----------
    epochs
        Epochs. Crop them first to the time that matters.
    count
        The number of windows.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> features = eeg.mean_features(eeg.epoch(eeg.simulate(), 0.2, 0.6), count=2)
    >>> features.feature.values.tolist()[:4]
    ['Fz 0', 'Fz 1', 'Cz 0', 'Cz 1']
    """
    check_whole(1, count=count)
    epochs = as_kind(epochs, EPOCHS)
    _check_length(epochs, count)
    means = [piece.mean(axis=-1) for piece in np.array_split(epochs.values, count, axis=-1)]
    return _features(epochs, np.stack(means, axis=-1), "means")


def as_features(data: Any) -> xr.DataArray:
    """Check that a value is features. Of epochs, every sample is one."""
    if "time" not in getattr(data, "dims", ()):
        return as_kind(data, FEATURES)
    epochs = as_kind(data, EPOCHS)
    return _features(epochs, epochs.values, "samples")


def _check_length(epochs: xr.DataArray, needed: int) -> None:
    if epochs.shape[-1] < needed:
        raise jf.InputError(
            f"These features need {needed} samples, but the epochs have {epochs.shape[-1]}."
        )


def _features(epochs: xr.DataArray, values: Floats, method: str) -> xr.DataArray:
    names = _names(tuple(labels_of(epochs, "channel").tolist()), values.shape[-1])
    times = times_of(epochs)
    coords = {k: v for k, v in epochs.coords.variables.items() if v.dims == ("epoch",)}
    # A classifier compares this, so that it is never applied to features that mean something else.
    recipe = f"{method} from {times[0]:g} to {times[-1]:g} s at {rate_of(epochs):g} Hz"
    flat = values.reshape(len(values), len(names))
    return xr.DataArray(flat, coords | {"feature": names}, FEATURES, attrs={"recipe": recipe})


@functools.lru_cache(maxsize=8)  # a stream asks for the same with each epoch
def _names(channels: tuple[str, ...], count: int) -> xr.Variable:
    names = [f"{channel} {n}" for channel in channels for n in range(count)]
    return xr.Variable("feature", np.array(names, str)).to_index_variable()
