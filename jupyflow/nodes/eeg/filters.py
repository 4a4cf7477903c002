"""Band-pass and notch filters, which carry their state from one chunk to the next."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import xarray as xr
from annotated_types import Ge, Le

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.eeg.checks import Positive, check_positive, check_whole
from jupyflow.nodes.eeg.chunking import either_way
from jupyflow.nodes.eeg.signals import Floats, as_traces, is_signal, is_stream, rate_of, with_values

Design: TypeAlias = Literal["butterworth", "chebyshev1"]
_HIGHEST_ORDER = 32
_AT_ONCE = 500_000  # samples that are filtered both ways, which makes several copies of them
_LARGEST_EEG = 200  # µV; a first sample beyond it is taken for an amplifier's offset


@jf.node(family="eeg/signal")
def bandpass(
    signal: xr.DataArray | jf.Stream[xr.DataArray],
    low: Positive | None = 0.1,
    high: Positive | None = 30.0,
    order: Annotated[int, Ge(1), Le(_HIGHEST_ORDER)] = 2,
    design: Design = "butterworth",
    ripple: Positive = 1.0,
    unit_gain: bool = False,
    zero_phase: bool = False,
    settle: bool = True,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Keep the frequencies between two cutoffs.

    The filter runs forwards, so a stream gives the numbers of the whole recording. Missing
    (NaN) samples stay missing, and do not spread.

    Parameters
    ----------
    signal
        A signal or a stream of chunks. Epochs and averages are filtered one by one.
    low
        The lower cutoff in Hz, or None for a low-pass.
    high
        The upper cutoff in Hz, or None for a high-pass.
    order
        The order of each edge, as SciPy counts it.
    design
        The family of filter.
    ripple
        The ripple in the pass band of a Chebyshev filter, in dB.
    unit_gain
        Scale the filter to a gain of exactly 1 midway between the cutoffs.
    zero_phase
        Filter forwards and backwards, so that peaks do not move. This needs a whole recording.
    settle
        Take a first sample beyond ±200 µV for an amplifier's offset, and start settled on it.
        Otherwise the filter starts from a state of zero.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> signal = eeg.simulate()
    >>> streamed = eeg.join(eeg.bandpass(eeg.chunks(signal, 137), low=0.5, high=20))
    >>> streamed.identical(eeg.bandpass(signal, low=0.5, high=20))
    True
    """
    check_positive(low=low, high=high, ripple=ripple)
    check_whole(1, order=order)
    check_choice("design", design, Design)
    cutoffs = [cutoff for cutoff in (low, high) if cutoff is not None]
    if not cutoffs or cutoffs != sorted(set(cutoffs)):
        raise jf.InputError(f"low={low} and high={high} leave no band. low must be below high.")
    if order > _HIGHEST_ORDER:
        raise jf.InputError(f"order={order} is above the limit of {_HIGHEST_ORDER}.")

    def sections(rate: float) -> Any:
        from scipy.signal import iirfilter, sosfreqz

        _check_below_nyquist(cutoffs[-1], rate)
        sos = iirfilter(
            order,
            cutoffs if len(cutoffs) == 2 else cutoffs[0],
            rp=ripple,
            btype="lowpass" if low is None else "highpass" if high is None else "bandpass",
            ftype="butter" if design == "butterworth" else "cheby1",
            output="sos",
            fs=rate,
        )
        if unit_gain:
            middle = ((low or 0) + (high or rate / 2)) / 2
            sos[0, :3] /= abs(sosfreqz(sos, [middle], fs=rate)[1][0])
        return sos

    return _filter(signal, sections, zero_phase, settle)


@jf.node(family="eeg/signal")
def notch(
    signal: xr.DataArray | jf.Stream[xr.DataArray],
    frequency: Positive = 50.0,
    quality: Positive = 30.0,
    zero_phase: bool = False,
    settle: bool = True,
) -> xr.DataArray | jf.Stream[xr.DataArray]:
    """Remove one frequency, such as the hum of the mains.

    Parameters
    ----------
    signal
        A signal or a stream of chunks.
    frequency
        The frequency in Hz. The mains have 50 or 60.
    quality
        The frequency divided by the width of the notch.
    zero_phase
        Filter forwards and backwards. This needs a whole recording.
    settle
        As for `bandpass`.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> signal = eeg.simulate()
    >>> bool(eeg.notch(signal, 50).std() < signal.std())
    True
    """
    check_positive(frequency=frequency, quality=quality)

    def sections(rate: float) -> Any:
        from scipy.signal import iirnotch

        _check_below_nyquist(frequency, rate)
        return np.concatenate(iirnotch(frequency, quality, fs=rate))[np.newaxis]

    return _filter(signal, sections, zero_phase, settle)


def _check_below_nyquist(frequency: float, rate: float) -> None:
    if frequency >= rate / 2:
        raise jf.InputError(
            f"A signal of {rate:g} samples a second holds frequencies below {rate / 2:g} Hz only, "
            f"so it cannot be filtered at {frequency:g} Hz."
        )


def _filter(
    signal: Any, sections: Callable[[float], Floats], zero_phase: bool, settle: bool
) -> xr.DataArray | Iterator[xr.DataArray]:
    def block(parts: Iterable[xr.DataArray]) -> Iterator[xr.DataArray]:
        running, streamed = None, is_stream(signal)
        for part in map(as_traces, parts):
            whole = not (streamed and is_signal(part))
            if zero_phase and not whole:
                raise jf.InputError(
                    "zero_phase=True needs the future of each sample, which a stream lacks.\n"
                    "Leave it out, or filter the whole recording (eeg.read, or eeg.join)."
                )
            if running is None or whole:
                running = _Running(sections(rate_of(part)), part.shape[:-1], zero_phase, settle)
            values = part.values
            yield with_values(part, running(values)) if values.size else part

    return either_way(signal, block)


class _Running:
    """A filter with its state. It bridges missing samples with the last one that was there."""

    def __init__(self, sos: Floats, shape: tuple[int, ...], zero_phase: bool, settle: bool) -> None:
        from scipy import signal

        self._scipy, self._sos, self._zero_phase = signal, sos, zero_phase
        self._state = np.zeros((len(sos), *shape, 2))
        self._last, self._begun = np.zeros((*shape, 1)), zero_phase or not settle

    def __call__(self, values: Floats) -> Floats:
        if not self._begun:
            self._settle(values[..., :1])
        filtered, state = self._apply(values)
        # A NaN anywhere reaches the state, so looking there saves a pass over the samples.
        if not math.isfinite(state.sum()):
            missing = ~np.isfinite(values)
            source = np.where(missing, 0, np.arange(1, values.shape[-1] + 1))
            padded = np.concatenate([self._last, values], axis=-1)
            values = np.take_along_axis(padded, np.maximum.accumulate(source, axis=-1), axis=-1)
            filtered, state = self._apply(values)
            filtered[missing] = np.nan
        self._state, self._last = state, values[..., -1:].copy()
        return filtered

    def _settle(self, first: Floats) -> None:
        """Act as if an offset had always been there, or a high-pass would ring with it for long."""
        self._begun = True
        offsets = np.where(np.isfinite(first) & (abs(first) > _LARGEST_EEG), first, 0)
        if offsets.any():
            self._state = np.moveaxis(offsets[..., None] * self._scipy.sosfilt_zi(self._sos), -2, 0)

    @functools.cached_property
    def _step(self) -> Floats:
        """The matrix that takes a sample and the state to the output and the next state."""
        units = np.eye(1 + 2 * len(self._sos))
        state = units[:, 1:].reshape(len(units), -1, 2).swapaxes(0, 1)
        output, state = self._scipy.sosfilt(self._sos, units[:, :1], zi=state)
        return np.hstack([output, *state])

    def _apply(self, values: Floats) -> tuple[Floats, Floats]:
        if values.shape[1:] == (1,) and not self._zero_phase:  # sosfilt's checks cost far more
            both = np.concatenate([values, *self._state], axis=1) @ self._step
            return both[:, :1].copy(), both[:, 1:].reshape(len(both), -1, 2).swapaxes(0, 1)
        if not self._zero_phase:
            return self._scipy.sosfilt(self._sos, values, zi=self._state)  # type: ignore[no-any-return]
        # SciPy's default padding is a few samples, far less than a high-pass takes to settle.
        slowest = abs(self._scipy.sos2zpk(self._sos)[1]).max()
        padding = min(int(7 / max(1 - slowest, 1e-9)), values.shape[-1] - 1)
        traces = values.reshape(-1, values.shape[-1])
        filtered, step = np.empty(traces.shape), max(1, _AT_ONCE // traces.shape[1])
        for at in range(0, len(traces), step):
            some = slice(at, at + step)
            filtered[some] = self._scipy.sosfiltfilt(self._sos, traces[some], -1, "even", padding)
        return filtered.reshape(values.shape), filtered[:, :1]
