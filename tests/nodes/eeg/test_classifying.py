"""Classifiers, and that their reports can be trusted."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier

import jupyflow as jf
from jupyflow.nodes import eeg

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def epochs_of(seed, **options):
    signal = eeg.bandpass(eeg.simulate(seed, rate=125, **options), 0.5, 20)
    return eeg.label(eeg.reject(eeg.epoch(signal, 0, 0.7)), 3)


@pytest.fixture(scope="module")
def examples():
    return eeg.mean_features(epochs_of(1))


@pytest.mark.parametrize("model", ["lda", "svm", "network", ExtraTreesClassifier(20)], ids=str)
def test_a_model_finds_the_p300_in_a_new_subject_and_repeats_itself(examples, model):
    fresh = eeg.mean_features(epochs_of(2))
    first, second = (eeg.train(examples, model, folds=0, iterations=80)[0] for _ in range(2))
    assert eeg.evaluate(fresh, first)["auc"] > 0.8
    pd.testing.assert_frame_equal(eeg.predict(fresh, first), eeg.predict(fresh, second))


def test_a_report_is_at_chance_where_there_is_nothing_to_find():
    nothing = eeg.wavelet_features(epochs_of(1, amplitude=0, stimuli=300), 32)
    classifier, report = eeg.train(nothing, "svm", regularization=10)
    assert eeg.evaluate(nothing, classifier)["auc"] > 0.9
    assert 0.35 < report.auc.mean() < 0.65
    assert report.epochs.sum() == len(nothing)


def test_each_fold_is_scaled_by_its_own_training_part(examples):
    means = []

    class Spy(KNeighborsClassifier):
        def fit(self, X, y):
            means.append((len(X), abs(X.mean(axis=0)).max()))
            return super().fit(X, y)

    eeg.train(examples, Spy(), folds=3)
    assert [count < len(examples) for count, _ in means] == [True, True, True, False]
    assert max(mean for _, mean in means) < 1e-9


def test_groups_keep_a_subject_out_of_its_own_training(uncached):
    def subject(number):
        """Its labels follow a rule of its own, which tells nothing of the others'."""
        labels = np.arange(20) % 2
        values = np.random.default_rng(number).normal(size=(2, 10))[labels]
        coords = {"label": ("epoch", labels), "epoch": range(20), "feature": list("abcdefghij")}
        return xr.DataArray(values, coords, ("epoch", "feature"))

    pooled = uncached.values(range(12), key="subject").then(subject).group()
    trained = pooled.then(eeg.train, KNeighborsClassifier(1), folds=4, groups="#subject")
    (report,) = trained["report"].run().values
    assert report.accuracy.mean() < 0.75
    assert sorted(int(n) for names in report.held_out for n in names.split(", ")) == [*range(12)]


def test_no_epochs_give_no_predictions(examples):
    classifier = eeg.train(examples, folds=0).classifier
    assert eeg.predict(examples[:0], classifier).shape == (0, 6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e[:, ::-1], "features differ.*Fz 0"),
        (lambda e: eeg.crop(e, 0.2), "features differ.*means from 0 to"),
        (lambda e: e.where(e.time != 0), "missing samples"),
    ],
)
def test_features_made_another_way_are_refused(examples, change, message):
    classifier = eeg.train(examples, folds=0).classifier
    with pytest.raises(jf.InputError, match=message):
        eeg.predict(eeg.mean_features(change(epochs_of(2, stimuli=12))), classifier)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: eeg.train(x.drop_vars("label")), "eeg.label"),
        (lambda x: eeg.train(x[x.label == 0]), "two classes"),
        (lambda x: eeg.train(x[:12]), "too few for folds=5"),
        (lambda x: eeg.train(x, "LDA"), "Did you mean 'lda'"),
        (lambda x: eeg.train(x, groups="subject"), "no annotation or coordinate 'subject'"),
        (lambda x: eeg.predict(x, eeg.train(x, folds=0)), 'output "classifier"'),
    ],
)
def test_a_mistake_is_named(examples, call, message):
    with pytest.raises(jf.InputError, match=message):
        call(examples)
