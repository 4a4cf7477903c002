"""What Lab Streaming Layer's streams say of themselves, live or in an XDF file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from jupyflow.nodes.eeg.marking import Marker
from jupyflow.nodes.eeg.signals import MICROVOLT, Floats, empty_signal, microvolts_in

_KINDS = ("eeg", "eog", "ecg", "emg")


def described(
    channels: Sequence[Mapping[str, str]], count: int, stream_type: str, rate: float
) -> tuple[xr.DataArray, Floats]:
    """Give an empty signal with a stream's channels, and the factors that bring volts to µV."""
    channels = channels if len(channels) == count else [{}] * count
    names, units, kinds, factors = [], [], [], []
    seen: Counter[str] = Counter()
    for number, channel in enumerate(channels, 1):
        name = channel.get("label") or str(number)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        unit = channel.get("unit", "")
        factor = microvolts_in(unit)
        units.append(unit if factor is None else MICROVOLT)
        factors.append([factor or 1.0])
        kind = (channel.get("type") or stream_type).lower()
        kinds.append(kind if kind in _KINDS else "misc")
    return empty_signal(names, rate, units, kinds), np.array(factors)


def as_markers(times: Iterable[float], samples: Iterable[Iterable[Any]]) -> list[Marker]:
    """Name each sample of a marker stream by its text or number, or by those of all channels."""

    def text(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:.15g}"

    return [
        Marker(float(time), ", ".join(filter(None, map(text, sample))))
        for time, sample in zip(times, samples, strict=True)
    ]


def rising(times: Floats, after: float, rate: float) -> Floats:
    """Push time stamps that jitter has put out of order just behind the one before."""
    least = 0.01 / rate
    if times[0] >= after + least and (np.diff(times) >= least).all():
        return times
    ramp = least * np.arange(1, len(times) + 1)
    return np.maximum.accumulate(np.maximum(times - ramp, after)) + ramp  # type: ignore[no-any-return]
