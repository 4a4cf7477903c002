"""Signals as xarray objects: making them, and checking what a block is given."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.indexes import PandasIndex

import jupyflow as jf
from jupyflow.nodes.eeg.marking import Marker, marked

Floats: TypeAlias = NDArray[np.float64]

SIGNAL = ("channel", "time")
EPOCHS = ("epoch", "channel", "time")
FEATURES = ("epoch", "feature")
MICROVOLT = "µV"
_LONGEST_JITTER = 0.1  # seconds

# A number is a power of ten of volts, as MNE-LSL writes it. EDF's headers are read as Latin-1.
_SPELLINGS = {
    1e6: ("v", "volt"),
    1e3: ("mv", "millivolt", "-3"),
    1.0: ("uv", "µv", "μv", "microvolt", "-6", "âµv", "î¼v", "\x83êv"),
    1e-3: ("nv", "nanovolt", "-9"),
}
_MICROVOLTS = {name: factor for factor, names in _SPELLINGS.items() for name in names}
_KINDS = {SIGNAL: "a signal", EPOCHS: "epochs", FEATURES: "features"}
_MAKERS = {SIGNAL: "eeg.read", EPOCHS: "eeg.epoch", FEATURES: "eeg.mean_features"}


def microvolts_in(unit: str) -> float | None:
    """Give the size of a unit in µV, or None if it is no voltage."""
    return _MICROVOLTS.get(unit.lower().removesuffix("s"))


def empty_signal(
    names: Sequence[str], rate: float, units: Sequence[str], kinds: Sequence[str]
) -> xr.DataArray:
    """Give a signal with no samples, as the pattern for `with_samples`."""
    return xr.DataArray(
        np.empty((len(names), 0)),
        dims=SIGNAL,
        coords={
            "channel": np.array(names, str),
            "time": np.empty(0),
            "unit": ("channel", np.array(units, str)),
            "kind": ("channel", np.array(kinds, str)),
        },
        attrs={"rate": float(rate)},
    )


def assembled(
    like: xr.DataArray,
    dims: tuple[Hashable, ...],
    values: Floats,
    attrs: dict[Any, Any],
    **new: Any,
) -> xr.DataArray:
    """Give an array with new coordinates, and those of an old one along the other axes."""
    old = like.coords.variables
    kept = {name: coord for name, coord in old.items() if new.keys().isdisjoint(coord.dims)}
    # Sharing the indexes saves building them, and lets `check_alike` see at once that they agree.
    indexes = {name: index for name, index in like.xindexes.items() if name in kept}
    for dim in new.keys() & set(dims):
        indexes[dim] = PandasIndex(new[dim], dim, new[dim].dtype)
        new[dim] = indexes[dim].create_variables()[dim]
    return xr.DataArray(values, xr.Coordinates(kept | new, indexes), dims, like.name, attrs)


def with_values(like: xr.DataArray, values: Floats) -> xr.DataArray:
    """Give other values the same coordinates, which NumPy's protocol does without copying them."""
    made = like.__array_wrap__(values)
    made.attrs = like.attrs
    return made


def with_samples(
    like: xr.DataArray, times: Floats, values: Floats, markers: Sequence[Marker]
) -> xr.DataArray:
    return assembled(like, like.dims, values, marked(like.attrs, markers), time=times)


def labels_of(data: xr.DataArray, name: str) -> NDArray[Any]:
    try:
        return np.asarray(data.coords.variables[name].values)
    except KeyError:
        raise jf.InputError(f"This needs the coordinate {name!r}, which the array lacks.") from None


def times_of(data: xr.DataArray) -> Floats:
    index = data.get_index("time")  # the quick way, but it counts positions if there is none
    return np.asarray(index.values) if index.dtype == float else labels_of(data, "time")


def rate_of(data: xr.DataArray) -> float:
    """Give the samples a second, unless the times plainly say otherwise."""
    times, rate = times_of(data)[:1001], data.attrs.get("rate")
    step = float(np.median(np.diff(times))) if len(times) > 1 else None
    if rate is None:
        if not step:
            raise jf.InputError('The signal does not say its rate. Set attrs["rate"], in Hz.')
        return round(1 / step, 6)
    if step and len(times) > 100 and not 0.75 < step * rate < 1.33:
        raise jf.InputError(
            f'attrs["rate"] says {rate:g} Hz, but the samples come at {1 / step:g} Hz.\n'
            "To change the rate, use eeg.resample."
        )
    return float(rate)


def gaps_in(times: Floats, rate: float) -> NDArray[np.intp]:
    """Give the positions of the samples that follow a gap."""
    return np.flatnonzero(np.diff(times) > max(2.5 / rate, _LONGEST_JITTER)) + 1


def nearest(times: Floats, time: float) -> int:
    """Give the position of the nearest sample, and of the later one in a tie."""
    after = min(int(times.searchsorted(time)), len(times) - 1)
    return after - int(after > 0 and time - times[after - 1] < times[after] - time - 1e-9)


def window(times: Floats, start: float | None, stop: float | None, include_stop: bool) -> slice:
    """Give the samples from `start` to `stop`, whatever the rounding of their times."""
    if start is not None and stop is not None and stop < start:
        raise jf.InputError(f"start={start:g} comes after stop={stop:g}.")
    first = 0 if start is None else times.searchsorted(start - 1e-9)
    slack = 1e-9 if include_stop else -1e-9
    return slice(int(first), len(times) if stop is None else int(times.searchsorted(stop + slack)))


def filled_window(
    times: Floats, start: float | None, stop: float | None, include_stop: bool
) -> slice:
    """As `window`, where one that holds no sample can only be a mistake."""
    span = window(times, start, stop, include_stop)
    if span.start >= span.stop:
        there = f"run from {times[0]:g} to {times[-1]:g}" if len(times) else "are none"
        raise jf.InputError(
            f"No sample lies between start={start} and stop={stop}. "
            f"Times are in seconds, and these {there}."
        )
    return span


def as_kind(data: object, dims: tuple[str, ...]) -> xr.DataArray:
    """Check that a value is a signal, epochs or features, and put its axes in the usual order."""
    if isinstance(data, xr.DataArray):
        if data.dims == dims:
            return data
        if set(data.dims) == set(dims):
            return data.transpose(*dims)
        if dims != SIGNAL and "epoch" in data.coords and set(data.dims) == set(dims[1:]):
            along = {"epoch", "marker", "onset", "label"} & set(data.coords)  # made by `split`
            spread = {name: ("epoch", [data[name].item()]) for name in along}
            return data.expand_dims("epoch").assign_coords(spread).transpose(*dims)
    raise _misfit(data, f"{_KINDS[dims]}, with the dimensions {dims}, as from {_MAKERS[dims]}")


def as_traces(data: object) -> xr.DataArray:
    """Check that a value is a signal, epochs or averages, and put channel and time last."""
    if isinstance(data, xr.DataArray):
        if data.dims[-2:] == SIGNAL:
            return data
        if "channel" in data.dims and "time" in data.dims:
            return data.transpose(..., *SIGNAL)
        if "channel" in data.coords and "time" in data.dims:
            return data.expand_dims("channel").transpose(..., *SIGNAL)
    raise _misfit(data, "a signal, epochs or averages, with the dimensions 'channel' and 'time'")


def _misfit(data: object, needed: str) -> jf.InputError:
    if isinstance(data, xr.DataArray):
        return jf.InputError(f"This needs {needed}. It was given an array with {data.dims}.")
    hint = "\nTo convert it: eeg.from_mne" if type(data).__module__.startswith("mne.") else ""
    return jf.InputError(f"This needs {needed}. It was given a {type(data).__name__}.{hint}")


def is_signal(traces: xr.DataArray) -> bool:
    """Tell a signal or a chunk from epochs and averages, even from a single one."""
    return len(traces.dims) == 2 and "count" not in traces.coords and "epoch" not in traces.coords


def is_stream(data: object) -> bool:
    """Tell the parts of a value, as in a stream or a group, from a whole one."""
    return isinstance(data, Iterator | list | tuple | jf.Rows)


def parts_of(data: Any) -> Iterable[Any]:
    """Go through a stream or a group, whose members are lists where they were streams."""
    for part in data if is_stream(data) else [data]:
        if type(part) is list:
            yield from part
        else:
            yield part


def check_alike(first: xr.DataArray, other: xr.DataArray, dims: Iterable[Hashable]) -> None:
    """Refuse to combine arrays that differ along these axes."""
    for dim in map(str, dims):
        if first.get_index(dim) is other.get_index(dim):
            continue  # the items of a stream share theirs
        ours, theirs = labels_of(first, dim), labels_of(other, dim)
        if dim == "time":
            if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=1e-7):
                spans = (f"{len(t)} samples from {t[0]:g} to {t[-1]:g} s" for t in (ours, theirs))
                raise jf.InputError(
                    f"The times differ: {' and '.join(spans)}.\n"
                    "Give all the same rate and window, with eeg.resample and eeg.crop."
                )
        elif not np.array_equal(ours, theirs):
            raise jf.InputError(
                f"The {dim}s differ: {ours.tolist()[:20]} and {theirs.tolist()[:20]}.\n"
                "Give all the same channels in the same order, with eeg.select_channels."
            )
    for name, there in (("unit", "units"), ("recipe", "features")):
        one, another = _stated(first, name), _stated(other, name)
        if one and another and one != another:
            raise jf.InputError(f"The {there} differ: {sorted(one)} and {sorted(another)}.")


def _stated(data: xr.DataArray, name: str) -> set[Any]:
    held = labels_of(data, name) if name in data.coords else data.attrs.get(name, ())
    return set(np.ravel(held).tolist())
