"""Each EEG and stream node beside the calls of MNE, SciPy or NumPy that a user would write."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
import pywt
import xarray as xr
from scipy import signal as sp

from benchmarks.measuring import Result
from benchmarks.overhead import overhead
from jupyflow.nodes import eeg, stream

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]  # node, peer, and their calls
CHANNELS, RATE = 32, 500
SECONDS, CHUNKS = (12, 120), (10, 5000)
SOME = [f"E{n}" for n in range(0, CHANNELS, 4)]


def recording(seconds: int) -> Any:
    """Give a Raw of noise, with one of four markers each second."""
    values = np.random.default_rng(0).normal(0, 1e-5, (CHANNELS, seconds * RATE))
    raw = mne.io.RawArray(values, mne.create_info([f"E{n}" for n in range(CHANNELS)], RATE, "eeg"))
    onsets = np.arange(1, seconds - 1)
    return raw.set_annotations(mne.Annotations(onsets, 0, (onsets % 4).astype(str)))


def band() -> Any:
    return sp.butter(2, [0.1, 30], "bandpass", fs=RATE, output="sos")


def labelled(values: Any, like: xr.DataArray) -> xr.DataArray:
    """What a function of the user's does to give a signal back."""
    return like.copy(deep=False, data=values)


def signal_cases(raw: Any, folder: Path) -> Iterator[Case]:
    x, path = eeg.from_mne(raw), folder / "a_raw.fif"
    raw.save(path, overwrite=True)
    v = x.values

    def cut() -> Any:
        return mne.Epochs(raw, None, None, -0.1, 0.898, None, preload=True)

    def notched() -> Any:
        return labelled(sp.lfilter(*sp.iirnotch(50, 30, RATE), v), x)

    def resampled() -> Any:
        return xr.DataArray(sp.resample_poly(v, 1, 4, -1), x[:, ::4].coords)

    def both_ways() -> Any:
        return labelled(sp.sosfiltfilt(band(), v), x)

    yield "read", "MNE", lambda: eeg.read(path), lambda: mne.io.read_raw_fif(path, preload=True)
    yield "bandpass", "SciPy", lambda: eeg.bandpass(x), lambda: labelled(sp.sosfilt(band(), v), x)
    yield "bandpass, zero phase", "SciPy", lambda: eeg.bandpass(x, zero_phase=True), both_ways
    yield "notch", "SciPy", lambda: eeg.notch(x), notched
    yield "resample", "SciPy", lambda: eeg.resample(x, RATE / 4), resampled
    yield "rereference", "NumPy", lambda: eeg.rereference(x), lambda: labelled(v - v.mean(0), x)
    yield "select_channels", "xarray", lambda: eeg.select_channels(x, SOME), lambda: x.loc[SOME]
    yield "crop", "xarray", lambda: eeg.crop(x, 2), lambda: x.sel(time=slice(2, None)).copy()
    yield "epoch", "MNE", lambda: eeg.epoch(x, -0.1, 0.9), cut
    yield "table", "xarray", lambda: eeg.table(x), lambda: x.T.to_pandas().reset_index()


def epoch_cases(raw: Any) -> Iterator[Case]:
    e = eeg.epoch(eeg.from_mne(raw), -0.1, 0.9)
    v, theirs, erps = e.values, eeg.to_mne(e), [eeg.average(e)] * 10
    features = eeg.label(eeg.mean_features(e), 1)
    classifier = eeg.train(features, folds=0).classifier
    model, along = classifier.pipeline, features.coords

    def baselined() -> Any:
        return labelled(v - v[..., :50].mean(-1, keepdims=True), e)

    def described(values: Any) -> Any:
        columns = {name: along[name].variable for name in ("epoch", "marker", "onset")}
        return xr.DataArray(values.reshape(len(v), -1), columns, ("epoch", "feature"))

    def means() -> Any:
        return described(np.stack([part.mean(-1) for part in np.array_split(v, 8, -1)], -1))

    def wavelets() -> Any:
        return described(pywt.wavedec(v, "db8", "periodization", 5)[0])

    def predicted() -> Any:
        values = features.values
        return pd.DataFrame({"p": model.predict(values), "s": model.decision_function(values)})

    def flagged() -> Any:
        return e.assign_coords(label=("epoch", e.marker.values == "1"))

    def measured() -> Any:
        return e.sel(time=slice(0.3, 0.45)).mean("time").to_pandas()

    yield "baseline", "NumPy", lambda: eeg.baseline(e), baselined
    yield "reject", "NumPy", lambda: eeg.reject(e, 70), lambda: e[np.ptp(v, -1).max(1) <= 70]
    yield "label", "xarray", lambda: eeg.label(e, 1), flagged
    yield "average", "MNE", lambda: eeg.average(e), lambda: theirs.average(by_event_type=True)
    yield "grand_average", "xarray", lambda: eeg.grand_average(erps), lambda: sum(erps) / 10
    yield "amplitude", "xarray", lambda: eeg.amplitude(e, 0.3, 0.45), measured
    yield "mean_features", "NumPy", lambda: eeg.mean_features(e), means
    yield "wavelet_features", "PyWavelets", lambda: eeg.wavelet_features(e), wavelets
    yield "predict", "scikit-learn", lambda: eeg.predict(features, classifier), predicted


def chunk_cases(raw: Any, size: int) -> Iterator[Case]:
    """The time for one chunk of a stream that is under way, or for all where times must rise."""
    x = eeg.from_mne(raw)[:, : 200 * size]
    parts = list(eeg.chunks(x, size))
    c, sos = parts[0], band()
    v, state = c.values, np.zeros((2, CHANNELS, 2))
    filtered = iter(eeg.bandpass(itertools.repeat(c)))
    resampled = iter(eeg.resample(itertools.repeat(c), RATE / 2))
    cropped = iter(eeg.crop(itertools.repeat(c), 0))

    def halved() -> Any:
        return labelled(sp.resample_poly(v, 1, 2, -1), c[:, ::2])

    def sliced() -> Any:
        return [x[:, at : at + size].copy() for at in range(0, x.shape[1], size)]

    def cut() -> Any:
        whole, onsets = np.hstack([part.values for part in parts]), range(RATE, x.shape[1], RATE)
        like = x[:, :RATE].expand_dims("epoch")
        return [
            labelled(whole[None, :, at - 50 : at + 450], like).assign_coords(epoch=[at])
            for at in onsets[:-1]
        ]

    def step() -> Any:
        return labelled(sp.sosfilt(sos, v, zi=state)[0], c)

    yield "bandpass", "SciPy", lambda: next(filtered), step
    yield "resample", "SciPy", lambda: next(resampled), halved
    yield "rereference", "NumPy", lambda: eeg.rereference(c), lambda: labelled(v - v.mean(0), c)
    yield "select_channels", "xarray", lambda: eeg.select_channels(c, SOME), lambda: c.loc[SOME]
    yield "crop", "xarray", lambda: next(cropped), lambda: c.sel(time=slice(0, None)).copy()
    yield "chunks, all", "xarray", lambda: list(eeg.chunks(x, size)), sliced
    yield "join, all", "xarray", lambda: eeg.join(parts), lambda: xr.concat(parts, "time")
    yield "epoch, all", "NumPy", lambda: list(eeg.epoch(parts, -0.1, 0.9)), cut


def item_cases(count: int) -> Iterator[Case]:
    items = np.random.default_rng(0).random(count).tolist()

    def batches() -> Any:
        rest = iter(items)
        return list(iter(lambda: list(itertools.islice(rest, 10)), []))

    def windows() -> Iterator[Any]:
        inside: deque[float] = deque(maxlen=10)
        for item in items:
            inside.append(item)
            if len(inside) == 10:
                yield list(inside)

    def means() -> Any:
        return [sum(window) / 10 for window in windows()]

    yield "batch", "itertools", lambda: list(stream.batch(items)), batches
    yield "window", "a deque", lambda: list(stream.window(items)), lambda: list(windows())
    yield "running_mean", "a deque", lambda: list(stream.running_mean(items, 10)), means


def eeg_nodes(folder: Path) -> Iterator[Result]:
    with mne.use_log_level("error"):
        for seconds in SECONDS:
            raw = recording(seconds)
            for name, peer, node, direct in (*signal_cases(raw, folder), *epoch_cases(raw)):
                yield overhead(f"eeg.{name}, {seconds} s", node, direct, peer)
        for size in CHUNKS:
            for name, peer, node, direct in chunk_cases(raw, size):
                yield overhead(f"eeg.{name}, chunks of {size:,}", node, direct, peer)
    for name, peer, node, direct in item_cases(10_000):
        yield overhead(f"stream.{name}, 10,000 items", node, direct, peer)


BENCHMARKS = [eeg_nodes]
