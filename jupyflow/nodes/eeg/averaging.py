"""Averages of epochs, and averages of those."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.eeg.marking import Names, Selection, in_order
from jupyflow.nodes.eeg.signals import (
    EPOCHS,
    SIGNAL,
    Floats,
    as_kind,
    as_traces,
    assembled,
    check_alike,
    labels_of,
    parts_of,
)

By: TypeAlias = Literal["marker", "label", "all"]


@jf.node(family="eeg/epochs")
def average(
    epochs: xr.DataArray | Iterable[xr.DataArray],
    markers: Names | None = None,
    by: By = "marker",
    ignore_missing: bool = False,
) -> xr.DataArray:
    """Average the epochs of each marker. The coordinate `count` says how many there were.

    Parameters
    ----------
    epochs
        Epochs, or a stream or a group of them.
    markers
        The names of the markers to use. By default, all.
    by
        The coordinate that sorts epochs into averages, which becomes the first dimension.
        "all" makes one average, without that dimension.
    ignore_missing
        Pass over names of markers that never occur, which are otherwise an error.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> erp = eeg.average(eeg.epoch(eeg.simulate(stimuli=60), -0.1, 0.7))
    >>> dict(erp.sizes), int(erp["count"].sel(marker="3"))
    ({'marker': 6, 'channel': 4, 'time': 200}, 10)
    """
    sums, wanted = _Sums(by), Selection(markers, ignore_missing)
    for part in parts_of(epochs):
        sums.add_epochs(part, wanted)
    if sums.like is not None:
        wanted.check()
    return sums.means()


@jf.node(family="eeg/epochs")
def running_average(
    epochs: jf.Stream[xr.DataArray],
    markers: Names | None = None,
    by: By = "marker",
    ignore_missing: bool = False,
) -> jf.Stream[xr.DataArray]:
    """Give the averages so far after each epoch of a stream, to watch an ERP emerge.

    Parameters
    ----------
    epochs
        A stream of epochs.
    markers
        The names of the markers to use. By default, all.
    by
        The coordinate that sorts epochs into averages, or "all" for one average.
    ignore_missing
        Pass over names of markers that never occur, which are otherwise an error.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> epochs = eeg.epoch(eeg.chunks(eeg.simulate(stimuli=3)), -0.1, 0.7)
    >>> [int(erp["count"]) for erp in eeg.running_average(epochs, by="all")]
    [1, 2, 3]
    """
    sums, wanted = _Sums(by), Selection(markers, ignore_missing)
    for part in parts_of(epochs):
        if sums.add_epochs(part, wanted):
            yield sums.means()
    wanted.check()


@jf.node(family="eeg/epochs")
def grand_average(averages: Iterable[xr.DataArray], weighted: bool = False) -> xr.DataArray:
    """Average the averages of several subjects.

    Each marker is averaged over the subjects that have it, and `count` says how many those are.

    Parameters
    ----------
    averages
        A group of averages, with the same channels and times.
    weighted
        Weigh each by its number of epochs, which `count` then adds up.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> erps = [eeg.average(eeg.epoch(eeg.simulate(seed), -0.1, 0.7)) for seed in (1, 2, 3)]
    >>> eeg.grand_average(erps)["count"].values.tolist()
    [3, 3, 3, 3, 3, 3]
    """
    sums = None
    for erp in map(as_traces, parts_of(averages)):
        if "count" not in erp.coords or erp.ndim > 3:
            raise jf.InputError("A grand average needs averages. Make them with eeg.average.")
        by: Any = "all" if erp.ndim == 2 else erp.dims[0]
        sums = sums or _Sums(by)
        if by != sums.by:
            raise jf.InputError(f"Some averages are by {sums.by}, and others by {by}.")
        sums.admit(erp)
        names = [None] if by == "all" else labels_of(erp, by).tolist()
        counts = labels_of(erp, "count").ravel() if weighted else np.ones(len(names), int)
        traces = erp.values.reshape(-1, *erp.shape[-2:])
        for name, values, count in zip(names, traces, counts.tolist(), strict=True):
            sums.add(name, values * count, count)
    if sums is None:
        raise jf.InputError("There are no averages to average: the group is empty.")
    return sums.means()


class _Sums:
    def __init__(self, by: By) -> None:
        check_choice("way to average by", by, By)
        self.by = by
        self.like: xr.DataArray | None = None
        self._last: xr.DataArray | None = None
        self._sums: dict[Any, Floats] = {}
        self._counts: dict[Any, int] = {}

    def admit(self, part: xr.DataArray) -> None:
        if self.like is not None:
            check_alike(self.like, part, SIGNAL)
            return
        others = [k for k, v in part.coords.items() if not v.dims or set(v.dims) - set(SIGNAL)]
        self.like = assembled(part.drop_vars(others), SIGNAL, np.zeros(part.shape[-2:]), part.attrs)

    def add(self, name: object, values: Floats, count: int) -> None:
        if name in self._sums:
            self._sums[name] += values
        else:
            self._sums[name] = values.astype(float)
        self._counts[name] = self._counts.get(name, 0) + count

    def add_epochs(self, part: object, wanted: Selection) -> bool:
        epochs = as_kind(part, EPOCHS)
        if self.by == "label" and "label" not in epochs.coords:
            raise jf.InputError("These epochs have no labels. Add them with eeg.label.")
        self.admit(epochs)
        names = [None] * len(epochs) if self.by == "all" else labels_of(epochs, self.by).tolist()
        used = [at for at, name in enumerate(labels_of(epochs, "marker").tolist()) if wanted(name)]
        for at in used:
            self.add(names[at], epochs.values[at], 1)
        return bool(used)

    def means(self) -> xr.DataArray:
        if self.like is None or not self._sums:
            raise jf.InputError(
                "There are no epochs to average. If eeg.reject took them all, "
                "check its limit against the signal, and filter before it."
            )
        names = in_order(self._sums)
        counts = [self._counts[name] for name in names]
        values = np.stack([self._sums[name] / self._counts[name] for name in names])
        if self._last is None or len(self._last) != len(names):  # else a copy is far quicker
            coords = {self.by: names, **self.like.coords.variables, "count": (self.by, counts)}
            self._last = xr.DataArray(values, coords, (self.by, *SIGNAL), attrs=self.like.attrs)
        means = self._last.copy(deep=False, data=values)
        means.coords.variables["count"].data = np.array(counts)
        return means[0].drop_vars("all") if self.by == "all" else means
