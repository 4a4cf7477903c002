"""A made-up P300 session, for tutorials and tests."""

from typing import Annotated

import numpy as np
import xarray as xr
from annotated_types import Ge, Le

import jupyflow as jf
from jupyflow.messages import unknown
from jupyflow.nodes.eeg.checks import Count, Natural, Positive, check_positive, check_whole
from jupyflow.nodes.eeg.chunking import chunks
from jupyflow.nodes.eeg.marking import Marker
from jupyflow.nodes.eeg.signals import MICROVOLT, Floats, empty_signal, with_samples

_FACES = 6
_INTERVAL = 0.8  # seconds between stimuli
_CHANNELS = ("Fz", "Cz", "Pz", "Oz")
# How strongly each source shows at those channels.
_P300 = (0.35, 0.75, 1.0, 0.55)
_VISUAL = (0.1, 0.3, 0.6, 1.0)
_BLINK = (1.0, 0.45, 0.2, 0.05)


@jf.node(family="eeg/sources")
def simulate(
    seed: Natural = 0,
    target: Annotated[int, Ge(1), Le(_FACES)] = 3,
    stimuli: Count = 180,
    amplitude: float = 8.0,
    rate: Positive = 250.0,
) -> xr.DataArray:
    """Simulate a subject who thinks of one face of a die, while all six are shown in turn.

    The markers "1" to "6" come 0.8 s apart in shuffled rounds. Each evokes a visual response, and
    the target a P300 too. Background activity, alpha waves, drift, 50 Hz hum and blinks hide them.

    Parameters
    ----------
    seed
        The subject: the same seed gives the same recording.
    target
        The face that the subject thinks of.
    stimuli
        How many faces are shown.
    amplitude
        The usual height of the P300 at Pz, in µV.
    rate
        Samples a second.

    Examples
    --------
    >>> signal = simulate(seed=1, stimuli=12)
    >>> dict(signal.sizes), signal.channel.values.tolist()
    ({'channel': 4, 'time': 3000}, ['Fz', 'Cz', 'Pz', 'Oz'])
    """
    check_whole(0, seed=seed)
    check_whole(1, stimuli=stimuli, target=target)
    check_positive(rate=rate)
    if target > _FACES:
        raise unknown("target", target, [str(face + 1) for face in range(_FACES)])
    random = np.random.default_rng(seed)
    times = np.arange(round((stimuli * _INTERVAL + 2.4) * rate)) / rate
    faces = np.concatenate([random.permutation(_FACES) + 1 for _ in range(0, stimuli, _FACES)])
    onsets = np.round((1 + _INTERVAL * np.arange(stimuli)) * rate) / rate
    values = _background(random, times, rate)

    def add(spread: tuple[float, ...], height: float, peak: float, width: float) -> None:
        near = slice(*times.searchsorted([peak - 5 * width, peak + 5 * width]))
        values[:, near] += np.outer(
            spread, height * np.exp(-(((times[near] - peak) / width) ** 2) / 2)
        )

    latency, strength = random.normal(0.37, 0.015), amplitude * random.uniform(0.85, 1.15)
    for onset, face in zip(onsets, faces, strict=False):
        add(_VISUAL, 3, onset + 0.1, 0.018)
        add(_VISUAL, -4, onset + 0.17, 0.025)
        if face == target:
            add(_P300, strength, onset + random.normal(latency, 0.015), 0.07)
    for blink in random.uniform(0, times[-1], int(times[-1] / 15)):
        add(_BLINK, 160, blink, 0.06)
    markers = [Marker(t, str(face)) for t, face in zip(onsets.tolist(), faces, strict=False)]
    like = empty_signal(_CHANNELS, rate, [MICROVOLT] * 4, ["eeg"] * 4)
    return with_samples(like, times, values, markers)


@jf.node(family="eeg/sources", live=True)
def simulate_device(
    seed: Natural = 0,
    target: Annotated[int, Ge(1), Le(_FACES)] = 3,
    stimuli: Count = 180,
    amplitude: float = 8.0,
    rate: Positive = 250.0,
    size: Count = 25,
    speed: Positive | None = 1.0,
) -> jf.Stream[xr.DataArray]:
    """Play the session of `simulate` live, as an amplifier would send it.

    Parameters
    ----------
    seed
        The subject: the same seed gives the same recording.
    target
        The face that the subject thinks of.
    stimuli
        How many faces are shown.
    amplitude
        The usual height of the P300 at Pz, in µV.
    rate
        Samples a second.
    size
        The samples in a chunk.
    speed
        How many times as fast as real time, or None for no waiting.

    Examples
    --------
    >>> next(simulate_device(size=10)).shape
    (4, 10)
    """
    yield from chunks(simulate(seed, target, stimuli, amplitude, rate), size, speed)


def _background(random: np.random.Generator, times: Floats, rate: float) -> Floats:
    frequencies = np.fft.rfftfreq(len(times), 1 / rate)
    shape = np.maximum(frequencies, 1) ** -0.5 + 0.7 * np.exp(-((frequencies - 10) ** 2))
    spectra = np.fft.rfft(random.normal(size=(5, len(times)))) * shape
    noise = np.fft.irfft(spectra, len(times))
    noise /= noise.std()
    phases = random.uniform(0, 2 * np.pi, (2, 4, 1))
    drift = 10 * np.sin(2 * np.pi * 0.03 * times + phases[0])
    hum = 4 * np.sin(2 * np.pi * 49.97 * times + phases[1])
    return 4 * noise[:4] + 4 * noise[4] + drift + hum  # type: ignore[no-any-return]
