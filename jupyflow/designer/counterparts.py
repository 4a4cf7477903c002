"""The nodes that stand for each known block of the Designer, by its library and type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jupyflow import Output
from jupyflow.designer.translation import NoCounterpart, Translation
from jupyflow.nodes import common, designer, eeg
from jupyflow.nodes.recordings import replay

Build = Callable[[Translation], Output]

_TEST, _BASIL = "test", "basil_bci"
_EEG, _FEATURES = "EEGData", "FeatureVectors"
_OPERATIONS = {"add": "add", "subtract": "subtract", "multiply": "multiply", "divide": "quotient"}
_ACTIVATIONS = {"relu": "relu", "tanh": "tanh", "sigmoid": "logistic", "identity": "identity"}


@dataclass(frozen=True)
class Counterpart:
    """A block's ports, and the function that adds its nodes and gives the last."""

    inputs: tuple[str, ...]
    output: str | None
    build: Build


COUNTERPARTS: dict[tuple[str, str], Counterpart] = {}


def _block(
    library: str, type: str, *inputs: str, output: str | None = None
) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        COUNTERPARTS[library, type] = Counterpart(inputs, output, build)
        return build

    return register


@_block(_TEST, "CONSTANT", output="Operand")
def _constant(t: Translation) -> Output:
    return t.flow.add(common.constant, t.integer("Value"))


@_block(_TEST, "ARITHMETIC", "Operand1", "Operand2", output="Operand3")
def _arithmetic(t: Translation) -> Output:
    named = t.text("Operation")
    if named is not None and (named := named.strip().lower()) not in _OPERATIONS:
        raise NoCounterpart(f"the operation {named!r}")
    operation = t.needed(named and _OPERATIONS[named])
    return t.input("Operand1").then(common.arithmetic, t.input("Operand2"), operation=operation)


@_block(_TEST, "MixedPets", output="mixedPets")
def _mixed_pets(t: Translation) -> Output:
    names, kinds = (t.text(name) or "" for name in ("petsNames", "petsTypes"))
    return t.flow.add(designer.pets, names=names, kinds=kinds)


@_block(_TEST, "PetFilter", "petsIn1", "petsIn2", output="targetPets")
def _pet_filter(t: Translation) -> Output:
    kind = t.text("targetPetType") or ""
    return t.input("petsIn1").then(designer.filter_pets, t.input("petsIn2"), kind=kind)


@_block(_TEST, "TargetPet", "TargetPets")
def _target_pet(t: Translation) -> Output:
    return t.input("TargetPets").then(designer.pet_names)


@_block(_TEST, "FileToStream", output="FileStream")
def _file_to_stream(t: Translation) -> Output:
    return _reading(t, designer.file_bytes, "File")


@_block(_TEST, "StreamToFile", "InputStream", output="OutputFile")
def _stream_to_file(t: Translation) -> Output:
    return t.write(t.input("InputStream").then(designer.append_line), "stream_to_file", ".txt")


@_block(_BASIL, "StoreDataToFile", "PipeIn")
def _store(t: Translation) -> Output:
    return t.write(t.input("PipeIn"), t.text("FileName") or "stored", ".jfrec")


@_block(_BASIL, "FileToStoredData", output="PipeOut")
def _stored(t: Translation) -> Output:
    return _reading(t, replay, "StoredFile")


@_block(_BASIL, "OffLineDataProvider", output=_EEG)
def _offline(t: Translation) -> Output:
    return _reading(t, eeg.read, "EEG File")


@_block(_BASIL, "XdfDataProvider", output=_EEG)
def _xdf(t: Translation) -> Output:
    stream, markers = t.text("EEG Stream Name"), t.text("Marker Stream Name")
    names = {"eeg_stream": stream, "marker_stream": markers}
    # Params, since another file seldom has streams of the same names.
    stream, markers = (t.param(name, value) for name, value in names.items())
    return _reading(t, eeg.read, "XDF File", stream=stream, marker_stream=markers)


def _reading(t: Translation, read: Callable[..., Any], name: str, **arguments: Any) -> Output:
    outs = [t.flow.add(read, file, **arguments) for file in t.files(name)]
    if len(outs) == 1:
        return outs[0]
    t.per_file.add(t.block.id)
    return t.flow.concat(*outs, key="file")


@_block(_BASIL, "LSLDataProvider", output=_EEG)
def _lsl(t: Translation) -> Output:
    return t.flow.add(eeg.lsl_inlet, samples=t.integer("Buffer size"))


@_block(_BASIL, "ChannelSelection", _EEG, output=_EEG)
def _channels(t: Translation) -> Output:
    channels = t.needed(t.texts("channels"))
    return t.input(_EEG).then(eeg.select_channels, channels=channels, ignore_missing=True)


@_block(_BASIL, "FilterBlock", _EEG, output=_EEG)
def _filter(t: Translation) -> Output:
    low, high = t.number("Lower cutoff frequency"), t.number("High cutoff frequency")
    return t.input(_EEG).then(
        eeg.bandpass,
        low=low,
        high=high,
        order=1,
        design="chebyshev1",
        ripple=1.0,
        unit_gain=True,
        settle=False,
    )


@_block(_BASIL, "EpochExtraction", _EEG, output=_EEG)
def _epochs(t: Translation) -> Output:
    start, stop = t.number("PreStimulus onset", 1000), t.number("PostStimulus onset", 1000)
    epochs = t.input(_EEG).then(eeg.epoch, start=start, stop=stop)
    if t.block.id not in t.per_file:
        return epochs
    t.per_file.remove(t.block.id)  # from here on, the Designer has one list of all files' epochs
    return epochs.group().then(eeg.join)


@_block(_BASIL, "BaselineCorrection", _EEG, output=_EEG)
def _baseline(t: Translation) -> Output:
    start, stop = t.number("StartTime", 1000), t.number("EndTime", 1000)
    return t.input(_EEG).then(
        eeg.baseline, start=start, stop=stop, include_stop=True, from_start=True
    )


@_block(_BASIL, "EEGMarkerBlock", output="marker")
def _marker(t: Translation) -> Output:
    marker = t.flow.add(common.constant, t.needed(t.text("Name")))
    return marker.named(t.flow.graph.free_name("marker"))


def _markers(t: Translation) -> Output:
    wired = t.inputs("Markers")
    if len(wired) < 2:
        return t.input("Markers")
    return t.flow.concat(*wired, key="marker").group().then(list)


@_block(_BASIL, "AveragingBlock", _EEG, "Markers", output=_EEG)
def _average(t: Translation) -> Output:
    return t.input(_EEG).then(eeg.average, markers=_markers(t), by="all", ignore_missing=True)


@_block(_BASIL, "EEGPlot", _EEG)
def _plot(t: Translation) -> Output:
    return t.input(_EEG).then(eeg.plot)


@_block(_BASIL, "EEGDataTable", _EEG)
def _table(t: Translation) -> Output:
    return t.input(_EEG).then(eeg.table)


@_block(_BASIL, "WaveletTransformBlock", _EEG, output=_FEATURES)
def _wavelets(t: Translation) -> Output:
    return t.input(_EEG).then(eeg.wavelet_features, count=16, normalize=True)


@_block(_BASIL, "FeatureLabelingBlock", _FEATURES, "Markers", output=_FEATURES)
def _label(t: Translation) -> Output:
    return t.input(_FEATURES).then(
        eeg.label, targets=_markers(t), balance=True, ignore_missing=True
    )


@_block(_BASIL, "NeuralNetworkLayer", "LayerChain", output="LayerChain")
def _layer(t: Translation) -> Output:
    kind, activation = (
        (t.text(name) or "").strip().lower() for name in ("LayerType", "ActivationFunction")
    )
    before = [t.input("LayerChain")] if t.inputs("LayerChain") else []
    if kind == "output":
        return t.flow.add(designer.output_layer, *before)
    if kind not in ("dense", "auto_encoder"):
        raise NoCounterpart(f"the layer type {kind!r}")
    if activation not in _ACTIVATIONS:
        raise NoCounterpart(f"the activation {activation!r}")
    if t.text("DropOut") is not None and t.number("DropOut"):
        raise NoCounterpart("dropout")
    size = t.integer("NumberOfOutputs")
    return t.flow.add(
        designer.hidden_layer, *before, size=size, activation=_ACTIVATIONS[activation]
    )


@_block(
    _BASIL,
    "NeuralNetClassifier",
    *("TrainingFeatureVectors", "TestingFeatureVectors", "Layers"),
    output="ClassificationResult",
)
def _classifier(t: Translation) -> Output:
    return t.input("TrainingFeatureVectors").then(
        designer.score_network, testing=t.input("TestingFeatureVectors"), layers=t.input("Layers")
    )
