"""An hour of 64 channels at 1 kHz, filtered, epoched and averaged, with jupyflow and with MNE."""

import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Result, peak_memory

CHANNELS, RATE, MINUTES = 64, 1000, 60
LOW, HIGH, ORDER = 0.1, 20, 2


def make(folder: Path, minutes: int) -> Path:
    """Write a BrainVision recording of noise, with one of four markers every 1.5 s."""
    minute = np.random.default_rng(0).integers(-300, 300, (60 * RATE, CHANNELS), "<i2")
    with (folder / "hour.eeg").open("wb") as file:
        for number in range(minutes):
            np.roll(minute, 7 * number, axis=0).tofile(file)
    common = "[Common Infos]\nCodepage=UTF-8\nDataFile=hour.eeg\n"
    onsets = range(RATE, (60 * minutes - 2) * RATE, 1500)
    (folder / "hour.vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
        + "".join(f"Mk{n}=Stimulus,S  {n % 4 + 1},{at},1,0\n" for n, at in enumerate(onsets, 1))
    )
    (folder / "hour.vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile=hour.vmrk\n"
        f"DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels={CHANNELS}\n"
        f"SamplingInterval={10**6 // RATE}\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\n"
        + "".join(f"Ch{n}=E{n},,0.1,µV\n" for n in range(1, CHANNELS + 1)),
        "utf-8",
    )
    return folder / "hour.vhdr"


def with_jupyflow(path: Path) -> Any:
    import jupyflow as jf
    from jupyflow.nodes import eeg

    signal = jf.Workflow(cache=False).add(eeg.read_chunks, path, size=4000)
    epochs = signal.then(eeg.bandpass, LOW, HIGH, ORDER).then(eeg.epoch, -0.1, 1.0)
    return epochs.then(eeg.baseline).then(eeg.average).run(progress=False).values[0].values


def with_mne(path: Path) -> Any:
    """The same filter, in place. Epochs are not preloaded, which is MNE's leanest way."""
    import mne

    mne.set_log_level("error")
    raw = mne.io.read_raw_brainvision(path, preload=True)
    design = {"order": ORDER, "ftype": "butter", "output": "sos"}
    raw.filter(LOW, HIGH, method="iir", iir_params=design, phase="forward")
    events, codes = mne.events_from_annotations(raw)
    epochs = mne.Epochs(raw, events, codes, -0.1, 0.999, baseline=(None, -0.001))
    return np.array([evoked.data for evoked in epochs.average(by_event_type=True)]) * 1e6


def record(name: str, warm_up: str, path: str) -> None:
    """Time one way in this process, after a short recording has brought in its imports."""
    run = globals()[name]
    run(Path(warm_up))
    start = time.perf_counter()
    averages = run(Path(path))
    Path(path).with_name(name).write_bytes(pickle.dumps((time.perf_counter() - start, averages)))


def eeg_hour(folder: Path) -> Iterator[Result]:
    (folder / "short").mkdir()
    paths = str(make(folder / "short", 1)), str(make(folder, MINUTES))
    names = "with_jupyflow", "with_mne"
    code = "from benchmarks.eeg import record; record({!r}, {!r}, {!r})"
    peaks = [peak_memory(code.format(name, *paths)) for name in names]
    seconds, averages = zip(*(pickle.loads((folder / n).read_bytes()) for n in names), strict=True)
    np.testing.assert_allclose(*averages, rtol=0, atol=1e-9)
    work = "An hour of 64 channels at 1 kHz, filtered, epoched and averaged"
    yield Result(work, "MNE", seconds[0], seconds[1], faster=1)
    yield Result("The same, peak memory", "MNE", peaks[0], peaks[1], within=0.25, unit="MB")


BENCHMARKS = [eeg_hour]
