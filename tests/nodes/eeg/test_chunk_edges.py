"""A stream gives the numbers of the whole recording, wherever its chunks end."""

import itertools

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal as scipy_signal

from jupyflow.nodes import eeg

RATE, LENGTH = 100.0, 400
SIZES = st.lists(st.integers(0, 9) | st.integers(10, 500), min_size=1, max_size=5).filter(any)
MARKERS = st.lists(st.tuples(st.integers(-5, LENGTH + 5), st.sampled_from("ab")), max_size=8)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=(2, LENGTH)) + 50


def cut(signal, sizes, delay=0.0):
    """Give chunks of these sizes in turn, with each marker so many seconds after its sample."""
    markers, start = list(eeg.markers(signal).itertuples(index=False)), 0
    for size in itertools.cycle(sizes):
        chunk, start = signal[:, start : start + size].copy(), start + size
        due = [m for m in markers if start >= LENGTH or m.time + delay < start / RATE]
        markers = markers[len(due) :]
        chunk.attrs = {"rate": RATE}
        if due:
            chunk.attrs |= {"marker_times": [m.time for m in due]}
            chunk.attrs |= {"marker_names": [m.name for m in due]}
        yield chunk
        if start >= LENGTH:
            return


@pytest.mark.parametrize(
    "block",
    [
        lambda x: eeg.bandpass(x, 1, 20, order=3),
        lambda x: eeg.notch(x, 25),
        lambda x: eeg.resample(x, 40),
        lambda x: eeg.resample(x, 256),
        lambda x: eeg.crop(x, 0.555, 3.2),
    ],
    ids=["bandpass", "notch", "down", "up", "crop"],
)
@settings(max_examples=8)
@given(sizes=SIZES, missing=st.lists(st.integers(0, LENGTH - 1), max_size=2))
def test_a_block_gives_the_same_signal_for_any_chunks(make_signal, block, sizes, missing):
    values = noise()
    values[0, missing] = np.nan
    signal = make_signal(values, markers=[(0.1, "a"), (2.0, "b"), (3.99, "a")])
    whole, streamed = block(signal), eeg.join(block(cut(signal, sizes)))
    xr.testing.assert_allclose(streamed, whole, rtol=0, atol=1e-9)
    assert streamed.attrs == whole.attrs


@settings(max_examples=40)
@given(
    sizes=SIZES,
    markers=MARKERS,
    first=st.integers(-30, 10),
    length=st.integers(1, 60),
    delay=st.sampled_from([-1.0, 0.0, 0.45]),
)
def test_epochs_are_slices_for_any_chunks_and_late_markers(
    make_signal, sizes, markers, first, length, delay
):
    markers, values = sorted([*markers, (200, "a")]), noise()
    signal = make_signal(values, markers=[((at + 0.3) / RATE, name) for at, name in markers])
    fitting = [
        (at, name)
        for at, name in markers
        if 0 <= at < LENGTH and at + first >= 0 and at + first + length <= LENGTH
    ]
    window = first / RATE, (first + length) / RATE
    whole = eeg.epoch(signal, *window)
    assert whole.marker.values.tolist() == [name for _, name in fitting]
    np.testing.assert_array_equal(whole, [values[:, at + first :][:, :length] for at, _ in fitting])
    streamed = list(eeg.epoch(cut(signal, sizes, delay), *window, max_delay=0.5))
    assert {len(one) for one in streamed} == {1}
    xr.testing.assert_identical(eeg.join(streamed), whole)


@pytest.mark.parametrize("size", [3, 137])
def test_a_chain_of_blocks_gives_the_same_averages_and_features(size):
    def chain(signal):
        signal = eeg.resample(eeg.bandpass(eeg.notch(signal), 0.5, 20), 100)
        return eeg.label(eeg.reject(eeg.epoch(signal, -0.1, 0.7), 40), 3, balance=True)

    signal = eeg.simulate(stimuli=18, rate=125)
    whole, streamed = chain(signal), list(chain(eeg.chunks(signal, size)))
    xr.testing.assert_allclose(eeg.average(streamed), eeg.average(whole))
    features = eeg.join(map(eeg.wavelet_features, streamed))
    xr.testing.assert_allclose(features, eeg.wavelet_features(whole))


def test_resampling_agrees_with_scipy(make_signal):
    values = noise() - 50
    expected = scipy_signal.resample_poly(values, 1, 4, axis=1, padtype="edge")
    resampled = eeg.resample(make_signal(values), 25)
    np.testing.assert_allclose(resampled, expected, atol=1e-12)
    np.testing.assert_allclose(resampled.time, np.arange(100) / 25)
