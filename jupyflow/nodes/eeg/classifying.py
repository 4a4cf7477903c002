"""Training a classifier, judging it on epochs that it has not seen, and applying it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import jupyflow as jf
from jupyflow.messages import check_choice, counted, require, unknown
from jupyflow.nodes.eeg.checks import Count, Natural, Positive, check_positive, check_whole
from jupyflow.nodes.eeg.chunking import join
from jupyflow.nodes.eeg.features import as_features
from jupyflow.nodes.eeg.signals import FEATURES, Floats, check_alike, labels_of
from jupyflow.nodes.eeg.tables import per_epoch

Model: TypeAlias = Literal["lda", "svm", "network"]
Activation: TypeAlias = Literal["relu", "tanh", "logistic", "identity"]


class Estimator(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...


@dataclass(frozen=True, repr=False)
class Classifier:
    """A fitted scikit-learn `pipeline`, and the features that it expects."""

    pipeline: Any
    features: tuple[str, ...]
    recipe: str

    def __repr__(self) -> str:
        name = type(self.pipeline[-1]).__name__
        return f"<Classifier: {name} on {counted(len(self.features), 'feature')}>"


class Trained(NamedTuple):
    classifier: Classifier
    report: pd.DataFrame


@jf.node(family="eeg/classify")
def train(
    examples: xr.DataArray | Iterable[xr.DataArray],
    model: Model | Estimator = "lda",
    folds: Natural = 5,
    groups: str | None = None,
    seed: Natural = 0,
    regularization: Positive | None = None,
    iterations: Count | None = None,
    hidden: Sequence[int] = (32,),
    activation: Activation = "relu",
) -> Trained:
    """Train a classifier on labelled features, and cross-validate it.

    Each fold scales and fits on its own training part alone. Folds are runs of consecutive
    epochs, since neighbours overlap and drift together. The built-in models weigh all classes
    alike, however rare the targets are.

    Parameters
    ----------
    examples
        Labelled features or epochs, or a group or a stream of them.
    model
        Linear discriminant analysis with shrinkage, a linear support vector machine, a neural
        network, or any scikit-learn classifier.
    folds
        The number of folds in the report, or 0 for none.
    groups
        An annotation of the group's members, or a coordinate, such as "subject". Its values are
        never split between training and test, so the report tells how a new subject would do.
    seed
        The seed of every `random_state` that the model leaves open.
    regularization
        The shrinkage of LDA (up to 1), `1 / C` of the SVM, or the network's `alpha`.
    iterations
        The most passes of the SVM or the network.
    hidden
        The sizes of the network's hidden layers.
    activation
        Their activation function.

    Returns
    -------
    classifier
        Trained on all examples, for `predict` and `evaluate`.
    report
        A line for each fold, with the figures of `evaluate`.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.reject(eeg.epoch(eeg.bandpass(eeg.simulate(), low=0.5), 0, 0.7))
    >>> classifier, report = eeg.train(eeg.label(eeg.mean_features(epochs), targets=3))
    >>> classifier, bool(report.auc.mean() > 0.8)
    (<Classifier: LinearDiscriminantAnalysis on 32 features>, True)
    """
    check_whole(0, folds=folds, seed=seed)
    check_whole(1, iterations=iterations)
    check_positive(regularization=regularization)
    check_choice("activation", activation, Activation)
    if folds == 1:
        raise jf.InputError(
            "folds=1 leaves nothing to train on. Give 2 or more, or 0 for no report."
        )
    require("sklearn", "eeg")
    features = as_features(join(examples))
    values, labels = _finite(features), _labels(features)
    classes = np.unique(labels)
    if len(classes) < 2:
        raise jf.InputError(f"Training needs two classes, but the labels are {classes.tolist()}.")
    if isinstance(model, str):
        estimator = _built_in(model, len(classes), regularization, iterations, hidden, activation)
    elif hasattr(model, "fit") and not isinstance(model, type):
        estimator = model
    else:
        raise jf.InputError(f"model={model!r} is neither a name nor a scikit-learn estimator.")

    def fitted(at: Any) -> Any:
        return _fit(estimator, values[at], labels[at], seed, weigh=model == "network")

    lines = []
    for fold, (training, test, held_out) in enumerate(_folds(features, folds, groups), 1):
        figures = _figures(fitted(training), values[test], labels[test])
        lines.append({"fold": fold, **held_out, **figures})
    names = tuple(labels_of(features, "feature").tolist())
    classifier = Classifier(fitted(slice(None)), names, features.attrs.get("recipe", ""))
    return Trained(classifier, pd.DataFrame(lines))


@jf.node(family="eeg/classify")
def predict(features: xr.DataArray, classifier: Classifier) -> pd.DataFrame:
    """Classify each epoch.

    Parameters
    ----------
    features
        Features or epochs, made as those that the classifier was trained on.
    classifier
        The output "classifier" of `train`.

    Returns
    -------
    pandas.DataFrame
        A line for each epoch, with its marker, the `predicted` label and, for two classes, a
        `score` that is higher the more the epoch looks like a target.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> def features(seed):
    ...     return eeg.mean_features(eeg.epoch(eeg.bandpass(eeg.simulate(seed)), 0, 0.7))
    >>> classifier = eeg.train(eeg.label(features(1), targets=3)).classifier
    >>> eeg.predict(features(2), classifier).groupby("marker").score.mean().idxmax()
    '3'
    """
    features = _expected(features, classifier)
    model, columns, values = classifier.pipeline[-1], per_epoch(features), _finite(features)
    if len(values):
        values = classifier.pipeline[0].transform(values)
    columns["predicted"] = model.predict(values) if len(values) else model.classes_[:0]
    if len(model.classes_) == 2:
        columns["score"] = _scores(model, values) if len(values) else np.empty(0)
    return pd.DataFrame(columns)


@jf.node(family="eeg/classify")
def evaluate(
    features: xr.DataArray | Iterable[xr.DataArray], classifier: Classifier
) -> dict[str, float]:
    """Score a classifier on labelled epochs.

    Parameters
    ----------
    features
        Labelled features or epochs, or a group or a stream of them.
    classifier
        The output "classifier" of `train`.

    Returns
    -------
    dict
        `epochs`, `accuracy` and `balanced_accuracy`; for two classes also `auc`, and the
        `precision` and `recall` of targets. A figure that the labels do not allow is NaN.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> def examples(seed):
    ...     epochs = eeg.epoch(eeg.bandpass(eeg.simulate(seed)), 0, 0.7)
    ...     return eeg.label(eeg.mean_features(epochs), targets=3)
    >>> eeg.evaluate(examples(2), eeg.train(examples(1)).classifier)["auc"] > 0.7
    True
    """
    joined = _expected(join(features), classifier)
    return _figures(classifier.pipeline, _finite(joined), _labels(joined))


def _built_in(
    model: str,
    classes: int,
    regularization: float | None,
    iterations: int | None,
    hidden: Sequence[int],
    activation: str,
) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import LinearSVC

    check_choice("model", model, Model)
    if model == "lda":
        if (regularization or 0) > 1:
            raise jf.InputError(f"LDA takes a regularization up to 1, but it is {regularization}.")
        even = [1 / classes] * classes
        return LinearDiscriminantAnalysis("lsqr", regularization or "auto", priors=even)
    if model == "svm":
        strength = 1 / (regularization or 1)
        return LinearSVC(C=strength, class_weight="balanced", max_iter=iterations or 1000)
    return MLPClassifier(hidden, activation, alpha=regularization or 1, max_iter=iterations or 200)


def _fit(estimator: Any, values: Floats, labels: NDArray[Any], seed: int, weigh: bool) -> Any:
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils.class_weight import compute_sample_weight

    pipeline = Pipeline([("scale", StandardScaler()), ("model", clone(estimator))])
    settings = pipeline.get_params()
    pipeline.set_params(
        **{k: seed for k, v in settings.items() if k.endswith("random_state") and v is None}
    )
    weights = {"model__sample_weight": compute_sample_weight("balanced", labels)} if weigh else {}
    return pipeline.fit(values, labels, **weights)


def _folds(features: xr.DataArray, folds: int, groups: str | None) -> list[tuple[Any, Any, Any]]:
    """Give each fold's training and test epochs, and the columns that say who is held out."""
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    if not folds:
        return []
    labels = _labels(features)
    if groups is None:
        rarest = np.unique(labels, return_counts=True)[1].min()
        if rarest < folds:
            raise jf.InputError(
                f"The rarest class has {counted(rarest, 'epoch')}, too few for folds={folds}."
            )
        return [(*split, {}) for split in StratifiedKFold(folds).split(labels, labels)]
    name, columns = groups.removeprefix("#"), per_epoch(features)
    if name not in columns:
        raise unknown("annotation or coordinate", groups, list(columns))
    members = columns[name].astype(str)
    if len(set(members)) < 2:
        raise jf.InputError(f"All epochs have the same {name!r}, so none can be held out.")
    splits = GroupKFold(min(folds, len(set(members)))).split(labels, labels, members)
    return [
        (training, test, {"held_out": ", ".join(dict.fromkeys(members[test]))})
        for training, test in sorted(splits, key=lambda split: split[1][0])
    ]


def _figures(pipeline: Any, values: Floats, labels: NDArray[Any]) -> dict[str, float]:
    from sklearn.metrics import roc_auc_score

    predicted, classes = pipeline.predict(values), pipeline.classes_

    def share_right(among: NDArray[np.bool_]) -> float:
        return float((predicted == labels)[among].mean()) if among.any() else np.nan

    recalls = [share_right(labels == one) for one in classes]
    figures = {
        "epochs": len(labels),
        "accuracy": float((predicted == labels).mean()),
        "balanced_accuracy": float(np.mean(recalls)),
    }
    if len(classes) == 2:
        both = not np.isnan(recalls).any()
        auc = roc_auc_score(labels == classes[1], _scores(pipeline, values)) if both else np.nan
        precision = share_right(predicted == classes[1])
        figures |= {"auc": float(auc), "precision": precision, "recall": recalls[1]}
    return figures


def _scores(pipeline: Any, values: Floats) -> Any:
    if hasattr(pipeline, "decision_function"):
        return pipeline.decision_function(values)
    if hasattr(pipeline, "predict_proba"):
        return pipeline.predict_proba(values)[:, 1]
    return (pipeline.predict(values) == pipeline.classes_[1]).astype(float)


def _expected(data: object, classifier: Classifier) -> xr.DataArray:
    if not isinstance(classifier, Classifier):
        raise jf.InputError(
            f'This needs the output "classifier" of eeg.train, not a {type(classifier).__name__}.'
        )
    features, names = as_features(data), list(classifier.features)
    same_names = labels_of(features, "feature").tolist() == names
    if same_names and features.attrs.get("recipe", "") == classifier.recipe:
        return features
    attrs = {"recipe": classifier.recipe} if classifier.recipe else {}
    trained_on = xr.DataArray(np.empty((0, len(names))), {"feature": names}, FEATURES, attrs=attrs)
    check_alike(trained_on, features, ["feature"])
    return features


def _labels(features: xr.DataArray) -> NDArray[Any]:
    if "label" not in features.coords:
        raise jf.InputError("These epochs have no labels. Add them with eeg.label.")
    return labels_of(features, "label")


def _finite(features: xr.DataArray) -> Floats:
    if not np.isfinite(features.values).all():
        raise jf.InputError("Some epochs have missing samples. Leave them out with eeg.reject.")
    return features.values
