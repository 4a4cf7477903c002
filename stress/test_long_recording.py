"""A real recording of 230,480 samples, each in a chunk of its own."""

from jupyflow.nodes import eeg
from tests.nodes.eeg.conftest import assert_p300, recording  # noqa: F401


def test_the_p300_of_a_real_recording_sample_by_sample(recording, assert_p300):  # noqa: F811
    epochs = eeg.epoch(eeg.bandpass(eeg.read_chunks(recording, 1), 0.1, 20))
    assert_p300(eeg.average(eeg.reject(map(eeg.baseline, epochs))))
