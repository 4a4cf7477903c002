"""The blocks of INCF's Workflow Designer that no other node stands for."""

import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import pandas as pd
from annotated_types import Ge

import jupyflow as jf

Pet = dict[str, str]
Layers = Sequence[tuple[int, str]]


@jf.node(family="designer")
def pets(names: str = "", kinds: str = "") -> jf.Stream[Pet]:
    """Pair names with kinds, both separated by commas. All whitespace is left out.

    Examples
    --------
    >>> list(pets("Rex, Tom", "dog, cat"))
    [{'name': 'Rex', 'kind': 'dog'}, {'name': 'Tom', 'kind': 'cat'}]
    """
    texts = ("".join(text.split()).rstrip(",") for text in (names, kinds))
    each_name, each_kind = (text.split(",") if text else [] for text in texts)
    if len(each_name) != len(each_kind):
        raise ValueError(f"There are {len(each_name)} names, but {len(each_kind)} kinds.")
    for name, kind in zip(each_name, each_kind, strict=True):
        yield {"name": name, "kind": kind}


@jf.node(family="designer")
def filter_pets(first: jf.Stream[Pet], second: jf.Stream[Pet], kind: str = "") -> jf.Stream[Pet]:
    """Give the pets of one kind, or of all if none is named: first one stream's, then the other's.

    Examples
    --------
    >>> list(filter_pets(pets("Rex", "dog"), pets("Tom", "cat"), "cat"))
    [{'name': 'Tom', 'kind': 'cat'}]
    """
    for pet in itertools.chain(first, second):
        if kind.strip() in ("", pet["kind"]):
            yield pet


@jf.node(family="designer")
def pet_names(pets: jf.Stream[Pet]) -> pd.DataFrame:
    """Make a table of the pets' names.

    Examples
    --------
    >>> pet_names(pets("Rex, Tom", "dog, cat"))["name"].tolist()
    ['Rex', 'Tom']
    """
    return pd.DataFrame({"name": [pet["name"] for pet in pets]})


@jf.node(family="designer")
def file_bytes(path: str | os.PathLike[str]) -> jf.Stream[bytes]:
    """Give a file's bytes as a stream of blocks.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "input.txt"
    >>> _ = file.write_text("abc")
    >>> list(file_bytes(file))
    [b'abc']
    """
    with open(path, "rb") as file:
        while block := file.read(2**16):
            yield block


@jf.node(family="designer")
def append_line(
    blocks: jf.Stream[bytes], line: str = "Copied by StreamToFile."
) -> jf.Stream[bytes]:
    """Pass on a stream of bytes, and add a line of text at its end.

    Examples
    --------
    >>> b"".join(append_line([b"one"], "two")).splitlines()
    [b'one', b'two']
    """
    last = b"\n"
    for block in blocks:
        last = block or last
        yield block
    yield (b"" if last.endswith(b"\n") else b"\n") + line.encode() + b"\n"


@jf.node(family="designer")
def hidden_layer(
    before: Layers = (),
    size: Annotated[int, Ge(1)] = 32,
    activation: Literal["relu", "tanh", "logistic", "identity"] = "relu",
) -> Layers:
    """Add a fully connected layer to those of a neural network.

    Examples
    --------
    >>> hidden_layer(hidden_layer(size=12), size=4)
    [(12, 'relu'), (4, 'relu')]
    """
    return [*before, (size, activation)]


@jf.node(family="designer")
def output_layer(before: Layers = ()) -> Layers:
    """End the layers of a neural network with one that gives each class's probability.

    Examples
    --------
    >>> output_layer(hidden_layer(size=12))
    [(12, 'relu')]
    """
    return list(before)  # scikit-learn adds that layer itself


@jf.node(family="designer")
def score_network(
    training: Iterable[Any], testing: Iterable[Any], layers: Layers
) -> dict[str, Any]:
    """Train a neural network on some labelled features, and score it on others.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.epoch(eeg.simulate(stimuli=45))
    >>> features = eeg.label(eeg.mean_features(epochs), 3)
    >>> "accuracy" in score_network(features, features, hidden_layer(size=4))
    True
    """
    from jupyflow.nodes import eeg

    activations = {activation for _, activation in layers} or {"relu"}
    if len(activations) > 1:
        raise ValueError(f"All hidden layers need one activation, not {sorted(activations)}.")
    sizes = tuple(size for size, _ in layers)
    activation: Any = activations.pop()
    trained = eeg.train(training, model="network", folds=0, hidden=sizes, activation=activation)
    return eeg.evaluate(testing, trained[0])
