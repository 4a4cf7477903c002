"""Changing the rate of a signal, with the same result wherever its chunks end."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.nodes.eeg.checks import Positive, check_positive
from jupyflow.nodes.eeg.chunking import either_way
from jupyflow.nodes.eeg.marking import Marker, markers_of
from jupyflow.nodes.eeg.signals import SIGNAL, Floats, as_kind, rate_of, times_of, with_samples

_LARGEST_FACTOR = 10_000


@jf.node(family="eeg/signal")
def resample(
    signal: xr.DataArray | jf.Stream[xr.DataArray], rate: Positive
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Change the number of samples a second, without aliasing and without moving peaks.

    A stream lags by ten samples of the lower rate, which the polyphase filter looks ahead.

    Parameters
    ----------
    signal
        A signal or a stream of chunks. Markers keep their times.
    rate
        The new rate in Hz.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> signal = eeg.simulate(stimuli=3, rate=250)
    >>> signal.shape, eeg.resample(signal, 100).shape
    ((4, 1200), (4, 480))
    """
    check_positive(rate=rate)

    def block(parts: Iterable[xr.DataArray]) -> Iterator[xr.DataArray]:
        resampler = None
        for part in parts:
            part = as_kind(part, SIGNAL)
            resampler = resampler or _Resampler(part, rate)
            yield resampler.push(times_of(part), part.values, markers_of(part))
        if resampler:
            yield resampler.finish()

    return either_way(signal, block)


class _Resampler:
    """Holds the input that outputs still need. Output `m` lies at input `m * down / up`."""

    def __init__(self, first: xr.DataArray, rate: float) -> None:
        from scipy.signal import firwin

        self._old_rate = rate_of(first)
        ratio = Fraction(rate / self._old_rate).limit_denominator(_LARGEST_FACTOR)
        if not 1 / _LARGEST_FACTOR <= rate / self._old_rate <= 100:
            raise jf.InputError(
                f"rate={rate:g} is too far from the {self._old_rate:g} Hz there is."
            )
        self._up, self._down = ratio.numerator, ratio.denominator
        widest = max(self._up, self._down)
        self._reach = 10 * widest
        self._taps = firwin(2 * self._reach + 1, min(1 / widest, 0.999), window=("kaiser", 5.0))
        for phase in range(self._up):  # or an amplifier's offset would come out as a ripple
            self._taps[phase :: self._up] /= self._taps[phase :: self._up].sum() * self._up
        self._like = first[:, :0].copy().assign_attrs(rate=float(rate))
        self._times, self._values = np.empty(0), np.empty((len(first), 0))
        self._dropped = self._given = 0  # inputs, a multiple of `down`; outputs

    def push(self, times: Floats, values: Floats, markers: list[Marker]) -> xr.DataArray:
        self._times = np.concatenate([self._times, times])
        self._values = np.hstack([self._values, values])
        return self._give(self._reach, markers)

    def finish(self) -> xr.DataArray:
        return self._give(0, [])

    def _give(self, ahead: int, markers: list[Marker]) -> xr.DataArray:
        from scipy.signal import resample_poly

        up, down = self._up, self._down
        ready = -((ahead - (self._dropped + len(self._times)) * up) // down)
        if ready <= self._given:
            return with_samples(self._like, self._times[:0], self._values[:, :0], markers)
        wanted = np.arange(self._given, ready) - self._dropped * up // down
        missing = ~np.isfinite(self._values)
        filled = np.where(missing, 0, self._values) if missing.any() else self._values
        values = resample_poly(filled, up, down, -1, self._taps, "edge")
        if missing.any():  # SciPy's own padding would spread them further, and unevenly
            reached = resample_poly(missing * 1.0, up, down, -1, np.ones_like(self._taps))
            values[reached > 0] = np.nan
        before, beyond = np.divmod(wanted * down, up)
        steps = np.diff(self._times, append=np.inf).clip(max=1 / self._old_rate)
        times = self._times[before] + steps[before] * beyond / up
        done = max(0, (ready * down - self._reach) // up // down * down - self._dropped)
        self._times, self._values = self._times[done:], self._values[:, done:]
        self._dropped, self._given = self._dropped + done, ready
        return with_samples(self._like, times, values[:, wanted[0] : wanted[-1] + 1], markers)
