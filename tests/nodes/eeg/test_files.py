"""Reading recordings, and agreeing with MNE and pyxdf."""

import shutil
import struct
import tracemalloc

import edfio
import mne
import numpy as np
import pytest
import pyxdf
import xarray as xr

import jupyflow as jf
from jupyflow.nodes import eeg


def brainvision(path, values, markers=(), encoding="utf-8", newline="\n"):
    """Write int16 samples of 0.5 µV at 500 Hz. A marker is (sample, name)."""
    values.T.astype("<i2").tofile(path.with_suffix(".eeg"))
    common = ["[Common Infos]", f"DataFile={path.stem}.eeg"]
    common += ["Codepage=UTF-8" if encoding.startswith("utf") else "Codepage=ANSI"]
    header = ["Brain Vision Data Exchange Header File Version 1.0", *common]
    header += [f"MarkerFile={path.stem}.vmrk", "DataFormat=BINARY", "DataOrientation=MULTIPLEXED"]
    header += [f"NumberOfChannels={len(values)}", "SamplingInterval=2000"]
    header += ["[Binary Infos]", "BinaryFormat=INT_16", "[Channel Infos]"]
    header += [f"Ch{n + 1}=E{n},,0.5,µV" for n in range(len(values))]
    notes = ["Brain Vision Data Exchange Marker File, Version 1.0", *common, "[Marker Infos]"]
    notes += [f"Mk{n}=Stimulus,{name},{at + 1},1,0" for n, (at, name) in enumerate(markers, 1)]
    for suffix, lines in ((".vhdr", header), (".vmrk", notes)):
        path.with_suffix(suffix).write_text("\n".join(lines) + "\n", encoding, newline=newline)
    return path


def xdf(path, streams, footer=True):
    """Write float32 streams, each (header fields, time stamps, samples by channels)."""

    def chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, (fields, stamps, values) in enumerate(streams, 1):
        fields = {"channel_count": values.shape[1], "channel_format": "float32"} | fields
        xml = "".join(f"<{name}>{text}</{name}>" for name, text in fields.items())
        name = struct.pack("<I", number)
        parts.append(chunk(2, name + f"<info>{xml}</info>".encode()))
        records = np.empty(len(stamps), [("n", "u1"), ("t", "<f8"), ("x", "<f4", values.shape[1:])])
        records["n"], records["t"], records["x"] = 8, stamps, values
        for some in np.array_split(records, len(records) // 100 + 1):
            parts.append(chunk(3, name + struct.pack("<BI", 4, len(some)) + some.tobytes()))
        parts += [chunk(6, name + b"<info/>")] * footer
    path.write_bytes(b"".join(parts))
    return path


def read_both_ways(path, size=137, **options):
    whole = eeg.read(path, **options)
    chunks = list(eeg.read_chunks(path, size, **options))
    assert {chunk.shape[1] for chunk in chunks[:-1]} <= {size}
    xr.testing.assert_identical(eeg.join(chunks), whole)
    return whole


def listed(signal):
    return [(round(m.time, 6), m.name) for m in eeg.markers(signal).itertuples()]


def peak_bytes(chunks):
    tracemalloc.start()
    try:
        sum(1 for _ in chunks)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:Online software filter")
def test_epochs_and_averages_agree_with_those_of_mne(recording):
    raw = mne.io.read_raw_brainvision(recording, verbose=False)
    events, codes = mne.events_from_annotations(raw, regexp="Stimulus", verbose=False)
    options = {"baseline": (None, 0), "reject": {"eeg": 100e-6}, "preload": True, "verbose": False}
    theirs = mne.Epochs(raw, events, codes, -0.1, 0.999, **options)
    ours = eeg.reject(eeg.baseline(eeg.epoch(eeg.read(recording)), include_stop=True))
    assert 50 < len(ours) < 113
    xr.testing.assert_allclose(eeg.from_mne(theirs), ours)
    back = eeg.to_mne(ours)
    np.testing.assert_allclose(back.get_data(), theirs.get_data(), atol=1e-15)
    np.testing.assert_array_equal(back.events, theirs.events)
    erp = eeg.average(ours)
    xr.testing.assert_allclose(eeg.from_mne(theirs.average(by_event_type=True)), erp)
    xr.testing.assert_allclose(eeg.from_mne(eeg.to_mne(erp)), erp)


@pytest.mark.parametrize(
    ("suffix", "encoding", "newline"),
    [(".vhdr", "utf-8", "\n"), (".eeg", "cp1252", "\r\n"), (".vmrk", "utf-8-sig", "\r\n")],
)
def test_brainvision_is_read_by_any_of_its_files(tmp_path, suffix, encoding, newline):
    values = np.arange(10_000).reshape(2, -1)
    markers = [(0, "S  1"), (3973, "S 12"), (4999, "für")]
    path = brainvision(tmp_path / "für [1].vhdr", values, markers, encoding, newline)
    signal = read_both_ways(path.with_suffix(suffix))
    np.testing.assert_allclose(signal, values / 2)
    assert listed(signal) == [(at / 500, name) for at, name in markers]
    assert (signal.rate, signal.unit.values.tolist()) == (500, ["µV", "µV"])


def test_fif_keeps_kinds_bad_channels_and_markers_after_a_crop(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 9000)) * 1e-5
    values[3], values[3, 4000:4200], values[3, 4973:4980] = 0, 5, 7
    info = mne.create_info(["Cz", "Pz", "VEOG", "STI 014"], 100, ["eeg", "eeg", "eog", "stim"])
    info["bads"] = ["Cz"]
    raw = mne.io.RawArray(values, info, verbose=False)
    raw.set_annotations(mne.Annotations([20], [1.5], ["BAD_talk"]))
    raw.crop(10).save(tmp_path / "raw.fif", fmt="double", verbose=False)
    signal = read_both_ways((tmp_path / "raw.fif").rename(tmp_path / "anna.FIF"))
    np.testing.assert_allclose(signal, values[:3, 1000:] * 1e6)
    assert listed(signal) == [(10, "BAD_talk"), (30, "5"), (39.73, "7")]
    assert (signal.kind.values.tolist(), signal.attrs["bad"]) == (["eeg", "eeg", "eog"], ["Cz"])
    back = eeg.from_mne(eeg.to_mne(signal))
    xr.testing.assert_allclose(back, signal)
    assert (listed(back), back.attrs["bad"]) == (listed(signal), ["Cz"])


def test_edf_with_other_units_and_rates(tmp_path):
    wave = 50 * np.sin(np.arange(6000) / 7)
    signals = [
        edfio.EdfSignal(wave, 100, label="EEG Pz", physical_dimension="uV"),
        edfio.EdfSignal(wave / 1000, 100, label="ECG II", physical_dimension="mV"),
        edfio.EdfSignal(np.linspace(95, 99, 60), 1, label="Pulse", physical_dimension="%"),
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(41.5, None, "go")]).write(
        tmp_path / "a.EDF"
    )
    signal = read_both_ways(tmp_path / "a.EDF")
    np.testing.assert_allclose(signal[:2], [wave, wave], atol=0.1)
    assert float(signal[2].mean()) == pytest.approx(97, abs=0.01)
    assert signal.kind.values.tolist() == ["eeg", "ecg", "misc"]
    assert listed(signal) == [(41.5, "go")]


def test_edf_with_pauses_is_refused(tmp_path):
    signals = [edfio.EdfSignal(np.arange(500.0), 100, label="Cz", physical_dimension="uV")]
    content = edfio.Edf(signals, annotations=[]).to_bytes().replace(b"EDF+C", b"EDF+D")
    (tmp_path / "a.edf").write_bytes(content)
    assert eeg.read(tmp_path / "a.edf").shape == (1, 500)
    (tmp_path / "a.edf").write_bytes(content.replace(b"+4\x14\x14", b"+9\x14\x14"))
    with pytest.raises(jf.InputError, match="has pauses"):
        eeg.read(tmp_path / "a.edf")


def test_the_status_channel_of_bdf_gives_markers_without_the_amplifiers_own_bits(tmp_path):
    status = np.full(1000, float(1 << 20))
    status[300:310] += 4
    status[600:] += 1 << 16
    limits = (-(1 << 23), (1 << 23) - 1)
    signals = [
        edfio.BdfSignal(np.arange(1000.0), 100, label="Cz", physical_dimension="uV"),
        edfio.BdfSignal(status, 100, label="Status", physical_range=limits, digital_range=limits),
    ]
    edfio.Bdf(signals).write(tmp_path / "a.bdf")
    signal = read_both_ways(tmp_path / "a.bdf")
    assert (signal.channel.values.tolist(), listed(signal)) == (["Cz"], [(3, "4")])


def test_the_minimal_xdf_file(shared_data):
    signal = read_both_ways(shared_data / "eeg" / "minimal.xdf", 2)
    assert (signal.shape, signal.rate) == ((3, 9), 10)
    assert signal.values[:, 0].tolist() == [192, 255, 238]
    np.testing.assert_allclose(signal.time, np.linspace(5.0, 5.8, 9))
    np.testing.assert_allclose(eeg.markers(signal).time, np.linspace(5.1, 5.9, 9))
    assert signal.marker_names[0].startswith("<?xml")


def test_the_xdf_file_with_empty_streams(shared_data):
    path = shared_data / "eeg" / "empty_streams.xdf"
    signal = read_both_ways(path, 3)
    assert (signal.values.tolist(), len(signal.marker_names)) == ([[*range(10)]], 1)
    with pytest.raises(jf.InputError, match="no samples of 'Empty data"):
        eeg.read(path, stream="Empty data stream: test stream 0 counter")


def test_the_xdf_file_whose_clock_resets(shared_data):
    path = shared_data / "eeg" / "clock_resets.xdf"
    signal = read_both_ways(path, 5000, stream="BioSemi", marker_stream="MyMarkerStream")
    events, stream = pyxdf.load_xdf(path)[0]
    np.testing.assert_array_equal(signal, stream["time_series"].T)
    assert (signal.shape, len(signal.marker_names)) == ((8, 27815), 175)
    assert signal.rate == pytest.approx(92.9, abs=0.1)
    np.testing.assert_allclose(signal.time[[0, -1]], [810.03, 1383.18], atol=0.01)
    epochs = eeg.epoch(signal, 0, 0.05)
    assert len(epochs) > 170
    at = [abs(stream["time_stamps"] - onset).argmin() for onset in epochs.onset.values]
    np.testing.assert_array_equal(epochs[:, :, 0], stream["time_series"][at])
    assert set(epochs.onset.values) <= set(events["time_stamps"])


def test_xdf_streams_are_chosen_by_name_and_volts_become_microvolts(tmp_path):
    stamps, ones = 50 + np.arange(300) / 100, np.ones((300, 1))
    channel = "<channels><channel><label>Cz</label><unit>Volts</unit></channel></channels>"
    streams = [
        ({"name": "left", "type": "EEG", "nominal_srate": 100}, stamps, ones),
        ({"name": "right", "type": "EEG", "nominal_srate": 100, "desc": channel}, stamps, ones),
        ({"name": "codes", "type": "Markers", "nominal_srate": 0}, [51.0], 7 * ones[:1]),
    ]
    path = xdf(tmp_path / "two.xdf", streams)
    signal = eeg.read(path, "right")
    assert (signal.sel(channel="Cz")[0], listed(signal)) == (1e6, [(51, "7")])
    with pytest.raises(jf.InputError, match="several signals: 'left', 'right'"):
        eeg.read(path)
    with pytest.raises(jf.InputError, match="Did you mean 'codes'"):
        eeg.read(path, "left", "Codes")


@pytest.mark.parametrize("suffix", [".eeg", ".edf", ".fif", ".xdf"])
def test_a_file_that_is_cut_short_is_an_error_unless_a_part_will_do(tmp_path, suffix):
    path, values = tmp_path / f"a_raw{suffix}", np.arange(3000.0)[np.newaxis]
    if suffix == ".eeg":
        brainvision(path, values, [(2900, "S  1")])
    elif suffix == ".edf":
        edfio.Edf([edfio.EdfSignal(values[0], 100, label="Cz")]).write(path)
    elif suffix == ".fif":
        mne.io.RawArray(values, mne.create_info(1, 100), verbose=False).save(path, verbose=False)
    else:
        xdf(path, [({"name": "a", "nominal_srate": 100}, 1 + values[0] / 100, values.T)])
    whole, content = eeg.read(path), path.read_bytes()
    # In a FIF file, between two buffers. Within one, MNE fails by itself.
    path.write_bytes(content[: -56 - 416 * 10 if suffix == ".fif" else len(content) // 2])
    with pytest.raises(jf.InputError, match=r"(?s)a_raw.*cut short.*partial=True"):
        eeg.read(path)
    part = read_both_ways(path, partial=True)
    assert 1000 < part.shape[1] < 3000
    np.testing.assert_array_equal(part, whole[:, : part.shape[1]])


def test_an_xdf_file_with_a_damaged_chunk_is_an_error(tmp_path):
    stream = {"name": "a", "nominal_srate": 100}, 1 + np.arange(300) / 100, np.ones((300, 1))
    content = xdf(tmp_path / "a.xdf", [stream]).read_bytes()
    (tmp_path / "a.xdf").write_bytes(content + b"\7" * 20)
    with pytest.raises(jf.InputError, match=r"damaged\. pyxdf says"):
        eeg.read(tmp_path / "a.xdf")


def test_edf_units_count_in_any_spelling(tmp_path):
    sizes = {"uV": 1, "uv": 1, "UV": 1, "mV": 1e3, "MV": 1e3, "V": 1e6, "nV": 1e-3}
    signals = [
        edfio.EdfSignal(np.linspace(0, 50, 100) / size, 100, label=unit, physical_dimension=unit)
        for unit, size in sizes.items()
    ]
    edfio.Edf(signals).write(tmp_path / "a.edf")
    np.testing.assert_allclose(eeg.read(tmp_path / "a.edf")[:, -1], 50, rtol=0.02)


def test_chunks_are_read_and_cut_in_flat_memory(tmp_path):
    def peak(seconds):
        markers = [(at, "S  1") for at in range(500, 500 * seconds, 5000)]
        path = brainvision(tmp_path / "a.vhdr", np.ones((16, 500 * seconds), "i2"), markers)
        return peak_bytes(eeg.epoch(eeg.read_chunks(path, 5000)))

    peak(5)
    assert peak(600) < 1.5 * peak(60)


def test_the_samples_of_an_xdf_file_wait_on_disk(tmp_path):
    def peak(count):
        fields = {"name": "wide", "type": "EEG", "nominal_srate": 1000}
        stream = fields, 1 + np.arange(count) / 1000, np.ones((count, 64), "f4")
        return peak_bytes(eeg.read_chunks(xdf(tmp_path / "a.xdf", [stream])))

    assert peak(32_000) - peak(12_000) < 20_000 * 64 * 4 / 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.vhdr", "a.eeg", "a.edf", "a.bdf", "a.fif", "a.xdf", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"not a recording" * 40], ids=["empty", "text"])
def test_a_file_that_is_no_recording_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(jf.InputError, match=name):
        eeg.read(tmp_path / name)


@pytest.mark.filterwarnings("ignore:MarkerFile")
def test_a_header_without_its_samples_is_named(tmp_path):
    path = brainvision(tmp_path / "a.vhdr", np.ones((1, 10)))
    (tmp_path / "alone").mkdir()
    with pytest.raises(jf.InputError, match=r"a\.vhdr.*a\.eeg"):
        eeg.read(shutil.copy(path, tmp_path / "alone"))
