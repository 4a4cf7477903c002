"""The EEG nodes in workflows: whole and streamed, split, grouped, swept, stored and cached."""

import numpy as np
import pytest
import xarray as xr

import jupyflow as jf
from jupyflow.nodes import eeg


def averaged(signal, high=20):
    epochs = signal.then(eeg.bandpass, low=0.1, high=high).then(eeg.epoch, -0.1, 1.0)
    return epochs.then(eeg.baseline).then(eeg.reject, 100).then(eeg.average)


@pytest.mark.parametrize("size", [137, 5000, None])
def test_the_p300_of_a_real_recording(uncached, recording, assert_p300, size):
    files = uncached.files(recording.name, root=recording.parent)
    signal = files.then(eeg.read_chunks, size) if size else files.then(eeg.read)
    assert_p300(averaged(signal).run("serial").values[0])


def test_the_p300_of_a_real_recording_sample_by_sample(recording, assert_p300):
    """The first second goes sample by sample, and ten seconds in each minute of stimuli."""
    blocks = enumerate(eeg.read_chunks(recording, 1000))
    sized = ((block, n == 0 or (n >= 60 and n % 60 < 10)) for n, block in blocks)
    parts = (part for block, small in sized for part in eeg.chunks(block, 1 if small else 1000))
    epochs = eeg.epoch(eeg.bandpass(parts, 0.1, 20))
    assert_p300(eeg.average(eeg.reject(map(eeg.baseline, epochs))))


def test_a_workflow_takes_chunks_of_one_sample(uncached):
    signal = uncached.add(eeg.simulate, stimuli=3)
    whole, streamed = (averaged(s).run("serial") for s in (signal, signal.then(eeg.chunks, 1)))
    xr.testing.assert_allclose(streamed.values[0], whole.values[0])


def test_a_baseline_from_the_start_of_one_markers_epochs(uncached, recording):
    signal = uncached.add(eeg.read_chunks, recording.with_suffix(".eeg"))
    epochs = signal.then(eeg.select_channels, "Pz").then(eeg.epoch)
    epochs = epochs.then(eeg.baseline, 0, 0.05, include_stop=True, from_start=True)
    (erp,) = epochs.then(eeg.average, "S  2", by="all").run("serial").values
    assert erp["count"] == 7
    assert eeg.amplitude(erp, 0.3, 0.6, True).Pz.item() == pytest.approx(-4.509, abs=5e-4)


def test_streams_of_files_are_swept_grouped_and_cached(tmp_path):
    def save(subject, seed):
        raw = eeg.to_mne(eeg.simulate(seed, stimuli=12))
        raw.save(tmp_path / f"{subject}_raw.fif", overwrite=True, verbose=False)

    save("anna", 1), save("ben", 2)
    files = jf.Workflow().files("{subject}_raw.fif", root=tmp_path)
    grand, whole = (
        averaged(files.then(read), jf.sweep(10, 20)).group().then(eeg.grand_average)
        for read in (eeg.read_chunks, eeg.read)
    )
    first = grand.run("serial")
    assert first.keys == ("high",)
    xr.testing.assert_allclose(first.to_xarray(), whole.run("serial").to_xarray())
    again = grand.run("serial")
    assert again.report.computed[["bandpass", "average", "grand_average"]].sum() == 0
    xr.testing.assert_identical(again.to_xarray(), first.to_xarray())
    save("ben", 3)
    changed = grand.run("serial")
    assert changed.report.computed["average"] == 2
    assert not np.allclose(changed.values[0], first.values[0])


def test_epochs_and_averages_split_into_rows_that_the_nodes_still_take(uncached):
    epochs = uncached.add(eeg.simulate, stimuli=12).then(eeg.epoch, -0.1, 0.7)
    (erp,) = epochs.then(eeg.baseline).then(eeg.average).run("serial").values
    again = epochs.split("epoch").then(eeg.baseline).group().then(eeg.average)
    xr.testing.assert_allclose(again.run("serial").values[0], erp)
    means = again.split("marker").then(eeg.amplitude, 0.3, 0.45).run("serial").to_frame()
    np.testing.assert_allclose(means.Pz, eeg.amplitude(erp, 0.3, 0.45).Pz)


def test_pooled_epochs_know_their_subject_whether_they_were_streamed_or_not(uncached):
    signals = uncached.values({"anna": 1, "ben": 2}, key="subject").then(eeg.simulate, stimuli=3)
    whole, streamed = (
        source.then(eeg.epoch).group().then(eeg.join).run("serial").values[0]
        for source in (signals, signals.then(eeg.chunks))
    )
    xr.testing.assert_identical(streamed, whole)
    assert whole.subject.values.tolist() == ["anna"] * 3 + ["ben"] * 3


def test_a_live_signal_is_stored_and_replayed_with_its_markers(uncached, tmp_path):
    live = uncached.add(eeg.simulate_device, stimuli=6, size=200, speed=None)
    (path,) = live.write("session.jfrec", root=tmp_path).run().values
    (replayed,) = uncached.add(jf.replay, path).then(eeg.join).run("serial").values
    xr.testing.assert_identical(replayed, eeg.simulate(stimuli=6))


@pytest.mark.parametrize("stimuli", [1, 6])
def test_a_signal_keeps_its_markers_in_a_netcdf_file(uncached, tmp_path, stimuli):
    written = uncached.add(eeg.simulate, stimuli=stimuli).write("signal.nc", root=tmp_path)
    loaded = xr.load_dataarray(written.run("serial").values[0])
    xr.testing.assert_equal(eeg.epoch(loaded), eeg.epoch(eeg.simulate(stimuli=stimuli)))


def test_a_stop_before_the_first_marker_is_no_error(uncached, until):
    seen = []
    live = uncached.add(eeg.simulate_device, speed=0.01, size=1)
    live = live.then(lambda chunk: seen.append(1) or chunk)
    run = live.then(eeg.epoch, markers=3).then(eeg.running_average).start()
    until(lambda: seen)
    run.stop()
    assert run.result().stopped
