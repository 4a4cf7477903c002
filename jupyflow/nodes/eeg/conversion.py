"""To and from the Raw, Epochs and Evoked objects of MNE."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import require
from jupyflow.nodes.eeg.marking import Marker, in_order, markers_of, plain_name
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    MICROVOLT,
    SIGNAL,
    as_traces,
    assembled,
    empty_signal,
    gaps_in,
    labels_of,
    microvolts_in,
    nearest,
    rate_of,
    times_of,
    with_samples,
)

_UNITS = {107: MICROVOLT, 112: "T", 201: "T/m"}  # by FIFF code; MNE holds volts
_SCALED_BY_MNE = ("mV", "uV", "µV", "\x83\xcaV")  # it leaves all other spellings as they are
_SUMMED_TRIGGERS = ("STI101", "STI 014")
_TRIGGER_BITS = 0xFFFF  # BioSemi keeps the amplifier's status in the bits above


@jf.node(family="eeg/sources")
def from_mne(data: Any) -> xr.DataArray:
    """Convert an object of MNE. Volts become µV.

    Parameters
    ----------
    data
        A Raw gives a signal, whose markers are its annotations and the steps of its trigger
        channel. Epochs give epochs, an Evoked gives one average, and a list of them averages.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> signal = eeg.simulate(stimuli=3)
    >>> bool(abs(eeg.from_mne(eeg.to_mne(signal)) - signal).max() < 1e-9)
    True
    """
    require("mne", "eeg")
    import mne

    if isinstance(data, mne.io.BaseRaw):
        return next(blocks_of(data, data.n_times))
    if isinstance(data, list) and data and all(isinstance(one, mne.Evoked) for one in data):
        names = [plain_name(one.comment or str(at)) for at, one in enumerate(data)]
        stacked = xr.concat(map(from_mne, data), "marker", coords=["count"], join="exact")
        return stacked.assign_coords(marker=names)
    if not isinstance(data, mne.BaseEpochs | mne.Evoked):
        raise jf.InputError(f"This needs MNE's Raw, Epochs or Evoked, not a {type(data).__name__}.")
    like, picks, scale = _channels(data)
    times = np.round(data.times * data.info["sfreq"], 3) / data.info["sfreq"]
    if isinstance(data, mne.Evoked):
        return with_samples(like, times, data.data[picks] * scale, []).assign_coords(
            count=data.nave
        )
    values = data.get_data(picks, verbose=False) * scale  # drops bad epochs from `events` too
    names_by_code = {code: plain_name(name) for name, code in data.event_id.items()}
    epochs = assembled(like, EPOCHS, values, like.attrs, epoch=data.selection.copy(), time=times)
    return epochs.assign_coords(
        marker=("epoch", np.array([names_by_code[code] for code in data.events[:, 2]], str)),
        onset=("epoch", data.events[:, 0] / getattr(data, "_raw_sfreq", data.info["sfreq"])),
    )


def blocks_of(raw: Any, size: int, edf_units: Sequence[str] = ()) -> Iterator[xr.DataArray]:
    """Read a Raw piece by piece, each with the markers that lie in it."""
    like, picks, scale = _channels(raw, edf_units)
    rate, notes = raw.info["sfreq"], raw.annotations
    columns = notes.onset - raw.first_time, notes.description, notes.duration
    noted = sorted(
        Marker(float(time), plain_name(str(name)), float(duration))
        for time, name, duration in zip(*columns, strict=True)
    )
    known = {(round(marker.time * rate), marker.name) for marker in noted}
    triggers, given = _triggers(raw), 0
    wanted = picks if triggers else None  # which MNE reads faster than a list of all
    for start in range(0, raw.n_times, size):
        stop = min(start + size, raw.n_times)
        due = len(noted) if stop == raw.n_times else bisect_left(noted, (stop / rate,))
        steps = [step for step in _steps(raw, triggers, start, stop) if step not in known]
        markers = sorted(noted[given:due] + [Marker(at / rate, code) for at, code in steps])
        values = raw.get_data(wanted, start, stop)
        values *= scale
        yield with_samples(like, np.arange(start, stop) / rate, values, markers)
        given = due


def _channels(data: Any, edf_units: Sequence[str] = ()) -> tuple[xr.DataArray, list[int], Any]:
    """Give an empty signal of all channels but triggers, their positions and their scales."""
    kinds = data.get_channel_types()
    picks = [at for at, kind in enumerate(kinds) if kind != "stim"]
    if not picks:
        raise jf.InputError("The recording has no channel besides its triggers.")
    units = [_UNITS.get(channel["unit"], "") for channel in data.info["chs"]]
    scales = np.where(np.array(units) == MICROVOLT, 1e6, 1)
    # MNE takes any channel of an EDF file for EEG in volts, be it a pulse or a temperature.
    factors = [1e6 if unit in _SCALED_BY_MNE else microvolts_in(unit) for unit in edf_units]
    for at, factor in enumerate(factors):
        units[at], scales[at] = (MICROVOLT, factor) if factor else (edf_units[at], 1)
        if not factor and any(factors) and kinds[at] == "eeg":
            kinds[at] = "misc"
    names, units, kinds = ([column[at] for at in picks] for column in (data.ch_names, units, kinds))
    like = empty_signal(names, data.info["sfreq"], units, kinds)
    if data.info["bads"]:
        like.attrs["bad"] = list(data.info["bads"])
    return like, picks, scales[picks, np.newaxis]


def _triggers(raw: Any) -> list[str]:
    kinds = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    names = [name for name, kind in kinds if kind == "stim"]
    return [name for name in _SUMMED_TRIGGERS if name in names][:1] or names


def _steps(raw: Any, triggers: list[str], start: int, stop: int) -> list[tuple[int, str]]:
    """Give the samples at which a trigger channel rises, with the codes that it rises to."""
    if not triggers:
        return []
    first = max(start - 1, 0)
    codes = np.rint(raw.get_data(triggers, first, stop, verbose=False)).astype(np.int64)
    if type(raw).__name__ in ("RawEDF", "RawBDF"):
        codes &= _TRIGGER_BITS
    rises = zip(*np.nonzero((np.diff(codes) > 0) & (codes[:, 1:] > 0)), strict=True)
    return [(first + int(at) + 1, str(codes[channel, at + 1])) for channel, at in rises]


@jf.node(family="eeg/show")
def to_mne(data: xr.DataArray) -> Any:
    """Convert to an object of MNE. µV become volts.

    Parameters
    ----------
    data
        A signal gives a Raw with its markers as annotations, and epochs give Epochs. One average
        gives an Evoked, and several a list of them.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.to_mne(eeg.epoch(eeg.simulate(stimuli=12), -0.1, 0.7))
    >>> len(epochs["3"]), epochs.ch_names
    (2, ['Fz', 'Cz', 'Pz', 'Oz'])
    """
    require("mne", "eeg")
    import mne

    data = as_traces(data)
    if data.ndim == 3 and data.dims != EPOCHS:
        return [to_mne(one) for one in data]
    names, rate, times = labels_of(data, "channel").tolist(), rate_of(data), times_of(data)
    kinds = np.broadcast_to(data.coords.get("kind", "eeg"), len(names)).tolist()
    units = np.broadcast_to(data.coords.get("unit", MICROVOLT), len(names))
    info = mne.create_info(names, rate, kinds)
    info["bads"] = [name for name in names if name in np.ravel(data.attrs.get("bad", ())).tolist()]
    for channel, unit in zip(info["chs"], units, strict=True):
        channel["unit"] = next((code for code in _UNITS if _UNITS[code] == unit), -1)
    values = data.values * np.where(units == MICROVOLT, 1e-6, 1)[:, np.newaxis]
    if data.dims == EPOCHS:
        return _epochs(mne, data, values, info)
    if "count" in data.coords:
        comment = next(
            (str(data[by].item()) for by in ("marker", "label") if by in data.coords), ""
        )
        return mne.EvokedArray(values, info, times[0], comment, int(data["count"]), verbose=False)
    if data.dims != SIGNAL:
        raise jf.InputError(f"MNE has no object for an array with the dimensions {data.dims}.")
    # A Raw has no time stamps, so markers go to their samples, and gaps are marked.
    markers = [m for m in markers_of(data) if times[0] - 1 / rate < m.time < times[-1] + 1 / rate]
    markers += [Marker(times[at], "BAD_gap") for at in gaps_in(times, rate)]
    onsets = [nearest(times, marker.time) / rate for marker in markers]
    notes = mne.Annotations(onsets, [m.duration for m in markers], [m.name for m in markers])
    return mne.io.RawArray(values, info, verbose=False).set_annotations(notes, verbose=False)


def _epochs(mne: Any, epochs: xr.DataArray, values: Any, info: Any) -> Any:
    names = labels_of(epochs, "marker").tolist()
    codes = {name: code for code, name in enumerate(in_order(set(names)), 1)}
    samples = np.rint(labels_of(epochs, "onset") * info["sfreq"]).astype(int)
    if (np.diff(samples) <= 0).any():  # pooled recordings; MNE wants each event at its own sample
        samples = np.arange(len(names)) * epochs.shape[-1]
    events = np.column_stack([samples, 0 * samples, [codes[name] for name in names]])
    return mne.EpochsArray(values, info, events, times_of(epochs)[0], codes, verbose=False)
