"""Nodes for EEG, each of which serves a whole recording and a stream.

>>> import jupyflow as jf
>>> from jupyflow.nodes import eeg
>>> signal = jf.Workflow().add(eeg.simulate, target=5).then(eeg.bandpass, low=0.5, high=20)
>>> erp = signal.then(eeg.epoch, -0.1, 0.7).then(eeg.baseline).then(eeg.reject).then(eeg.average)
>>> p300 = erp.then(eeg.amplitude, 0.3, 0.45).run().to_frame()
>>> p300.marker[p300.Pz.idxmax()]
'5'
"""

from jupyflow.nodes.eeg.averaging import average, grand_average, running_average
from jupyflow.nodes.eeg.channels import rereference, select_channels
from jupyflow.nodes.eeg.chunking import chunks, join
from jupyflow.nodes.eeg.classifying import Classifier, evaluate, predict, train
from jupyflow.nodes.eeg.cleaning import baseline, crop, label, reject
from jupyflow.nodes.eeg.conversion import from_mne, to_mne
from jupyflow.nodes.eeg.epoching import epoch
from jupyflow.nodes.eeg.features import mean_features, wavelet_features
from jupyflow.nodes.eeg.filters import bandpass, notch
from jupyflow.nodes.eeg.lsl import lsl_inlet, lsl_outlet
from jupyflow.nodes.eeg.plots import plot, plot_erp, plot_signal
from jupyflow.nodes.eeg.reading import read, read_chunks
from jupyflow.nodes.eeg.resampling import resample
from jupyflow.nodes.eeg.simulation import simulate, simulate_device
from jupyflow.nodes.eeg.tables import amplitude, markers, table

__all__ = [
    "Classifier",
    "amplitude",
    "average",
    "bandpass",
    "baseline",
    "chunks",
    "crop",
    "epoch",
    "evaluate",
    "from_mne",
    "grand_average",
    "join",
    "label",
    "lsl_inlet",
    "lsl_outlet",
    "markers",
    "mean_features",
    "notch",
    "plot",
    "plot_erp",
    "plot_signal",
    "predict",
    "read",
    "read_chunks",
    "reject",
    "rereference",
    "resample",
    "running_average",
    "select_channels",
    "simulate",
    "simulate_device",
    "table",
    "to_mne",
    "train",
    "wavelet_features",
]
