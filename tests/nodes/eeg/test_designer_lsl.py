"""The Designer's samples that read from Lab Streaming Layer."""

import pickle
from pathlib import Path

import numpy as np

import jupyflow as jf
from jupyflow.nodes import eeg


def test_the_live_samples_store_and_average_what_an_outlet_sends(alone, shared_data, tmp_path):
    alone(Path(__file__).with_name("designer_scenes.py"), tmp_path, shared_data / "designer")
    stored = eeg.join(jf.replay(tmp_path / "lslDataProvider.tmp.jfrec"))
    assert (stored.shape, set(np.diff(stored[0]))) == ((1, 350), {1})
    average = pickle.loads((tmp_path / "average.pickle").read_bytes())
    np.testing.assert_allclose(average[0], np.arange(2750) - 62.5)  # less the mean of 0 to 125
