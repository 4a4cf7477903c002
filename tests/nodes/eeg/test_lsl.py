"""Lab Streaming Layer, on loopback alone: outlets listen on every interface that there is."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from jupyflow.nodes import eeg
from jupyflow.nodes.eeg.lsl_headers import rising


@pytest.fixture(scope="module")
def scenes(alone, tmp_path_factory, request):
    """What happened in lsl_scenes.py."""
    try:
        recording = [request.getfixturevalue("recording")]
    except pytest.skip.Exception:
        recording = []
    folder = tmp_path_factory.mktemp("lsl")
    alone(Path(__file__).with_name("lsl_scenes.py"), folder, *recording)
    return pickle.loads((folder / "results.pickle").read_bytes())


def test_a_recording_sent_through_lsl_gives_the_same_averages(recording, scenes, assert_p300):
    erp, sent = scenes["recording"]
    assert sent == 230_480
    assert_p300(erp)


def test_an_inlet_ends_after_its_samples_and_puts_late_markers_on_theirs(scenes):
    signal = scenes["first"]
    assert (signal.shape, signal.rate, signal.time[0]) == ((2, 300), 500, 0)
    assert (signal.channel.values.tolist(), signal.unit[0]) == (["Cz", "Pz"], "µV")
    epochs = eeg.epoch(signal, 0, 0.002)
    assert len(epochs) >= 5
    np.testing.assert_array_equal(epochs[:, 0, 0] / 1000, epochs.marker.astype(int))


def test_markers_are_heard_again_when_their_program_is_restarted(scenes):
    assert scenes["back"] == ["The LSL marker stream 'cues' has gone away."]


def test_a_stop_ends_an_inlet_without_an_error(scenes):
    assert scenes["stopped"]


def test_a_device_that_goes_away_is_an_error_and_what_it_sent_is_kept(scenes):
    assert "The LSL stream 'amplifier' went away" in scenes["lost"]
    kept = scenes["kept"]
    assert kept.shape[1] >= scenes["seen"] > 200
    assert f"after {kept.shape[1]:,} samples" in scenes["lost"]
    assert set(np.diff(kept[0])) == {1000}


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("misspelt", "Did you mean 'amplifier'?"),
        ("two", "Several LSL streams could be the EEG stream: 'a' on"),
        ("no markers", "markers=False"),
        ("silent", "'a' has sent nothing for 2 s"),
    ],
)
def test_a_stream_that_cannot_be_used_is_named(scenes, scene, message):
    assert message in scenes[scene]


def test_time_stamps_that_jitter_put_out_of_order_rise_again():
    times = rising(np.array([0.99, 1.02, 1.01, 1.04]), after=1.0, rate=100)
    np.testing.assert_allclose(times, [1.0001, 1.02, 1.0201, 1.04])
