"""What each block computes, and what it refuses."""

import numpy as np
import pytest
import pywt
import xarray as xr
from scipy import signal as scipy_signal

import jupyflow as jf
from jupyflow.nodes import eeg

TIMES = np.arange(2000) / 100


@pytest.fixture(scope="module")
def signal():
    return eeg.simulate(stimuli=24)


@pytest.fixture(scope="module")
def epochs(signal):
    return eeg.epoch(signal, -0.1, 0.7)


def sine(frequency):
    return np.sin(2 * np.pi * frequency * TIMES)


def test_a_chebyshev_band_can_have_unit_gain_midway(make_signal):
    options = {"order": 1, "design": "chebyshev1", "unit_gain": True}
    filtered = eeg.bandpass(make_signal(sine(10.5)), 1, 20, **options)
    assert filtered[0, 1000:].std() == pytest.approx(0.5**0.5, rel=1e-6)
    plain = scipy_signal.lfilter(*scipy_signal.cheby1(1, 1, [1, 20], "band", fs=100), sine(10.5))
    assert np.corrcoef(filtered[0], plain)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(("low", "high", "kept"), [(None, 8, 1), (8, None, 30)])
def test_one_cutoff_makes_a_low_or_high_pass_that_can_keep_the_phase(make_signal, low, high, kept):
    filtered = eeg.bandpass(make_signal(sine(1) + sine(30)), low, high, 4, zero_phase=True)
    np.testing.assert_allclose(filtered[0, 200:-200], sine(kept)[200:-200], atol=1e-3)


def test_a_notch_takes_its_frequency_alone(make_signal):
    filtered = eeg.notch(make_signal(sine(5) + sine(25)), 25, zero_phase=True)
    np.testing.assert_allclose(filtered[0, 500:-500], sine(5)[500:-500], atol=1e-3)


@pytest.mark.parametrize("zero_phase", [False, True])
def test_a_missing_sample_does_not_spread(make_signal, zero_phase):
    values = sine(5)
    values[700] = np.nan
    filtered = eeg.bandpass(make_signal(values), zero_phase=zero_phase)
    assert np.flatnonzero(np.isnan(filtered)).tolist() == [700]


def test_a_filter_keeps_no_state_between_epochs_or_averages(epochs):
    erp = eeg.average(epochs, by="all")
    for one in (epochs[:1], erp):
        xr.testing.assert_identical(list(eeg.bandpass(iter([one, one])))[1], eeg.bandpass(one))


def test_resampling_keeps_an_offset_flat_and_removes_what_would_alias(make_signal):
    resampled = eeg.resample(make_signal(20_000 + sine(3) + sine(45)), 64)
    expected = 20_000 + np.sin(2 * np.pi * 3 * resampled.time)
    np.testing.assert_allclose(resampled[0, 20:-20], expected[20:-20], atol=0.01)


def test_the_average_reference_leaves_out_bad_channels_and_other_kinds(make_signal):
    signal = make_signal([[1.0], [3.0], [50.0], [900.0]]).assign_attrs(bad=["C"])
    signal = signal.assign_coords(kind=("channel", ["eeg", "eeg", "eeg", "eog"]))
    assert eeg.rereference(signal).values.ravel().tolist() == [-1, 1, 48, 900]
    assert eeg.rereference(signal, "a").values.ravel().tolist() == [0, 2, 49, 900]


def test_unknown_channels_can_be_passed_over(signal):
    selected = eeg.select_channels(signal, ["PZ", "T7", "Fz"], ignore_missing=True)
    assert selected.channel.values.tolist() == ["Pz", "Fz"]
    assert selected.attrs == signal.attrs


@pytest.mark.parametrize("names", ["S  2", "S2", "Stimulus/S  2", 2, [2]])
def test_a_marker_is_found_however_it_is_spelt(make_signal, names):
    signal = make_signal(TIMES, markers=[(1, "S  2"), (2, "S 12"), (3, "R  2"), (4, "s2")])
    assert eeg.epoch(signal, markers=names).onset.values.tolist() == [1]


def test_one_marker_that_never_comes_is_an_error_unless_it_may_be_missing(signal):
    epochs = eeg.epoch(signal)
    for block, data in ((eeg.average, epochs), (eeg.label, epochs)):
        with pytest.raises(jf.InputError, match=r"(?s)no marker 7.*ignore_missing=True"):
            block(data, [1, 7])
        assert block(data, [1, 7], ignore_missing=True).identical(block(data, [1]))
    with pytest.raises(jf.InputError, match="no marker 7"):
        eeg.epoch(signal, markers=[1, 7])
    assert len(eeg.epoch(signal, markers=[1, 7], ignore_missing=True)) == 4


@pytest.mark.parametrize("size", [1, 10, 5000])
def test_a_filter_does_not_ring_with_an_amplifiers_offset(make_signal, size):
    wave = 20 * np.sin(30 * TIMES[:300])
    plain, offset = eeg.join(eeg.bandpass(eeg.chunks(make_signal([wave, wave + 2e4]), size))).values
    np.testing.assert_allclose(offset, plain, atol=1e-4)


def test_no_epoch_reaches_into_a_bad_span_or_across_a_new_segment(make_signal):
    spoilt = [(0, "New Segment"), (3.5, "BAD_move", 2.0), (8.5, "New Segment")]
    events = [(time, "badge") for time in (0, 3, 5, 6, 8, 8.5)]
    epochs = eeg.epoch(make_signal(TIMES, markers=spoilt + events), 0, 1)
    assert epochs.onset.values.tolist() == [0, 6, 8.5]


def test_markers_are_placed_by_time_stamp_and_no_epoch_spans_a_gap(make_signal):
    times = np.where(TIMES < 10, TIMES, TIMES + 100)
    markers = [(2, "a"), (9.5, "across"), (50, "within"), (112, "b")]
    with pytest.warns(UserWarning, match="gap") as caught:
        epochs = eeg.epoch(make_signal(times, markers=markers, times=times))
    assert epochs.sel(time=0).values.ravel().tolist() == [2, 112]
    assert len(caught) == 2


def test_a_marker_that_comes_too_late_is_an_error(make_signal):
    chunks = list(eeg.chunks(make_signal(TIMES), 50))
    chunks[-1].attrs |= {"marker_times": [1.0, 18.0], "marker_names": ["old", "new"]}
    with pytest.raises(jf.InputError, match=r"'old'.*max_delay=2"):
        list(eeg.epoch(chunks, max_delay=2))
    assert [one.marker.item() for one in eeg.epoch(chunks, max_delay=20)] == ["old", "new"]


def test_an_epoch_is_given_as_soon_as_its_last_sample_is_there(make_signal):
    chunks = eeg.chunks(make_signal(TIMES, markers=[(1, "a")]), 1)
    next(eeg.epoch(chunks, 0, 0.5))
    assert next(chunks).time.item() == 1.5


def test_a_baseline_can_count_from_the_start_and_include_its_end(make_signal):
    epochs = eeg.epoch(make_signal(np.arange(500), markers=[(1, "a")]))
    assert eeg.baseline(epochs)[0, 0, 0] == -4.5
    assert eeg.baseline(epochs, 0, 0.05, include_stop=True, from_start=True)[0, 0, 0] == -2.5


def test_reject_takes_large_flat_and_incomplete_epochs(make_signal):
    values = sine(5)
    values[150], values[300:400], values[550] = 200, 0, np.nan
    epochs = eeg.epoch(make_signal(values, markers=[(t, "a") for t in (1, 3, 5, 7)]), 0, 1)
    assert eeg.reject(epochs).epoch.values.tolist() == [1, 3]
    assert eeg.reject(epochs, flat=0.5).epoch.values.tolist() == [3]


def test_balanced_labels_differ_by_one_at_most(epochs):
    labels = eeg.label(epochs, 3, balance=True).label.values
    assert labels.sum() >= 3
    assert abs(np.cumsum(2 * labels - 1)).max() == 1


def test_averages_by_label_and_of_chosen_markers(epochs):
    by_label = eeg.average(eeg.label(epochs, [1, 2]), by="label")
    pooled = eeg.average(epochs, markers=[1, 2], by="all")
    np.testing.assert_allclose(pooled, epochs[epochs.marker.isin(["1", "2"])].mean("epoch"))
    np.testing.assert_allclose(by_label.sel(label=1), pooled)
    assert by_label["count"].values.tolist() == [16, 8]


def test_a_grand_average_takes_each_marker_from_the_subjects_that_have_it(epochs):
    few, rest = eeg.average(epochs[:3]), eeg.average(epochs[3:])
    grand = eeg.grand_average([few, rest])
    assert sorted(grand["count"].values) == [1, 1, 1, 2, 2, 2]
    np.testing.assert_allclose(grand.sel(marker=few.marker), (few + rest) / 2)
    xr.testing.assert_allclose(eeg.grand_average([few, rest], weighted=True), eeg.average(epochs))


def test_wavelet_features_are_the_first_coefficients_of_each_channel(epochs):
    features = eeg.wavelet_features(epochs, 8, "db2", normalize=True, skip=25, length=128)
    slow = pywt.wavedec(epochs.values[5, :, 25:153], "db2", "periodization", level=4)[0].ravel()
    np.testing.assert_allclose(features[5], slow / np.linalg.norm(slow))


def test_a_table_has_a_column_for_each_trace(epochs):
    frame = eeg.table(epochs)
    assert frame.shape == (200, 1 + 24 * 4)
    np.testing.assert_array_equal(frame["Cz, epoch 7"], epochs.sel(epoch=7, channel="Cz"))


def test_plots_show_names_as_text_and_keep_a_spike_of_a_long_signal(make_signal, tmp_path):
    values = np.random.default_rng(0).normal(size=100_000)
    values[54_321] = 1000
    signal = make_signal(values, markers=[(1, r"$\x$")]).assign_coords(channel=[r"$\y$"])
    figure = eeg.plot(signal)
    drawn = figure.axes[0].lines[0].get_ydata()
    assert len(drawn) < 5000
    assert drawn.max() > 50
    figure.savefig(tmp_path / "signal.png", dpi=30)
    eeg.plot(eeg.average(eeg.epoch(signal))).savefig(tmp_path / "erp.png", dpi=30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, e: eeg.bandpass(s, 30, 1), "low must be below high"),
        (lambda s, e: eeg.bandpass(s, 1, 200), "below 125 Hz"),
        (lambda s, e: eeg.bandpass(s, 0, 20), "low must be a number above 0"),
        (lambda s, e: eeg.bandpass(s, design="butter"), "Did you mean 'butterworth'"),
        (lambda s, e: list(eeg.notch(eeg.chunks(s), zero_phase=True)), "a stream lacks"),
        (lambda s, e: eeg.bandpass(s[:, ::2]), "come at 125 Hz"),
        (lambda s, e: eeg.bandpass(s.values), "given a ndarray"),
        (lambda s, e: eeg.bandpass(eeg.to_mne(s)), "eeg.from_mne"),
        (lambda s, e: eeg.select_channels(s, "Pzz"), "Did you mean 'Pz'"),
        (lambda s, e: eeg.epoch(s, markers="S1"), "no marker 'S1'.*\nThere are: '1', '2'"),
        (lambda s, e: eeg.epoch(s, -100, 1000), "Times are in seconds"),
        (lambda s, e: eeg.epoch(s.drop_attrs()), "no markers"),
        (lambda s, e: list(eeg.epoch([s, s])), "Time runs backwards"),
        (lambda s, e: eeg.baseline(s), "eeg.epoch"),
        (lambda s, e: eeg.baseline(eeg.crop(e, 0)), "No sample lies between"),
        (lambda s, e: eeg.amplitude(e, 300, 600), "Times are in seconds"),
        (lambda s, e: eeg.label(e, "target"), "no marker 'target'"),
        (lambda s, e: eeg.average(eeg.reject(e, 1)), "eeg.reject took them all"),
        (lambda s, e: eeg.average(e, by="label"), "eeg.label"),
        (lambda s, e: eeg.average([e, e[:, ::-1]]), "channels differ"),
        (lambda s, e: eeg.average([e, eeg.crop(e, 0)]), "times differ"),
        (lambda s, e: eeg.average([e, e.assign_coords(unit="V")]), "units differ"),
        (lambda s, e: eeg.grand_average([e]), "needs averages"),
        (lambda s, e: eeg.join([s, s]), "overlap in time"),
        (lambda s, e: eeg.wavelet_features(e, length=512), "need 512 samples"),
    ],
)
def test_a_mistake_is_named(signal, epochs, call, message):
    with pytest.raises(jf.InputError, match=message):
        call(signal, epochs)
