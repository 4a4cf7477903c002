"""Figures of signals and of event-related potentials. None of them goes through pyplot."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import jupyflow as jf
from jupyflow.nodes.eeg.channels import select_channels
from jupyflow.nodes.eeg.chunking import join
from jupyflow.nodes.eeg.cleaning import crop
from jupyflow.nodes.eeg.marking import markers_of
from jupyflow.nodes.eeg.signals import (
    SIGNAL,
    Floats,
    as_kind,
    as_traces,
    gaps_in,
    is_signal,
    labels_of,
    rate_of,
    times_of,
)
from jupyflow.nodes.plot import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 2000
_MOST_NAMED = 30  # markers
_MOST_COLOURS = 10


@jf.node(family="eeg/show")
def plot_signal(
    signal: xr.DataArray | Iterable[xr.DataArray],
    start: float | None = None,
    stop: float | None = None,
) -> "Figure":
    """Draw the channels one above the other, with the markers.

    Parameters
    ----------
    signal
        A signal, or a stream of chunks.
    start
        The first time to show, in seconds.
    stop
        The last.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> len(eeg.plot_signal(eeg.simulate(), stop=10).axes[0].lines)
    4
    """
    shown = as_kind(join(crop(signal, start, stop)), SIGNAL)  # type: ignore[arg-type]
    times, names, markers = times_of(shown), labels_of(shown, "channel"), markers_of(shown)
    sample = pd.DataFrame(shown.values[:, :: math.ceil(len(times) / 20_000)].T)  # it skips NaN
    middles = sample.median().to_numpy()
    deviations = abs(sample - middles)
    usual = np.nan_to_num([deviations.median().median(), deviations.mean().mean()])
    spacing = float(f"{12 * (usual[0] or usual[1] or 1):.1g}")
    figure = new_figure((9, min(1.5 + 0.5 * len(names), 12)))
    axes = figure.subplots()
    breaks = gaps_in(times, rate_of(shown))
    for at, values in enumerate(shown.values):
        x, y = _outline(times, (values - middles[at]) / spacing - at, breaks)
        axes.plot(x, y, color="C0", linewidth=0.6)
    on_top = axes.get_xaxis_transform()
    axes.vlines([m.time for m in markers], 0, 1, "C1", transform=on_top, linewidth=0.6, zorder=1)
    for marker in markers if len(markers) <= _MOST_NAMED else ():
        text = " ".join(marker.name.split())[:12]
        axes.text(marker.time, 1.01, text, transform=on_top, ha="center", parse_math=False)
    axes.set_yticks(-np.arange(len(names)), names, parse_math=False)
    axes.margins(x=0)
    axes.set(xlabel="time (s)", ylim=(-len(names), 1))
    axes.set_ylabel(f"{spacing:g} {_unit(shown)} between channels", parse_math=False)
    return figure


@jf.node(family="eeg/show")
def plot_erp(
    data: xr.DataArray | Iterable[xr.DataArray], channels: str | Sequence[str] | None = None
) -> "Figure":
    """Draw a panel for each channel, with a line for each average or epoch.

    Parameters
    ----------
    data
        Averages, or epochs or a stream of them.
    channels
        The channels to show. By default, all.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> erp = eeg.average(eeg.baseline(eeg.epoch(eeg.simulate(), -0.1, 0.7)))
    >>> [axes.get_title() for axes in eeg.plot_erp(erp, ["Cz", "Pz"]).axes]
    ['Cz', 'Pz']
    """
    traces = as_traces(join(data))
    traces = traces if channels is None else select_channels(traces, channels)
    names, times = labels_of(traces, "channel"), times_of(traces)
    values = traces.values.reshape(-1, *traces.shape[-2:])
    by, captions = _captions(traces, len(values))
    kinds = list(dict.fromkeys(captions))
    columns = len(names) if len(names) <= 4 else math.ceil(math.sqrt(len(names)))
    rows = math.ceil(len(names) / columns)
    figure = new_figure((min(2.8 + 2.6 * columns, 16), min(0.8 + 2.4 * rows, 14)))
    one_unit = len(np.unique(traces.coords.get("unit", ""))) == 1
    panels = figure.subplots(rows, columns, sharex=True, sharey=one_unit, squeeze=False).ravel()
    faint = {"alpha": 0.5, "linewidth": 0.6} if len(kinds) < len(values) else {}
    lines = {}
    for at, (axes, name) in enumerate(zip(panels, names, strict=False)):
        axes.axhline(0, color="0.8", linewidth=0.8)
        if times[0] <= 0 <= times[-1]:
            axes.axvline(0, color="0.8", linewidth=0.8)
        for caption, trace in zip(captions, values[:, at], strict=True):
            colour = f"C{kinds.index(caption)}"
            (lines[caption],) = axes.plot(times, trace, color=colour, **faint)
        axes.set_title(name, parse_math=False)
        axes.margins(x=0)
    for axes in panels[len(names) :]:
        axes.remove()
    figure.supxlabel("time (s)", fontsize="medium")
    figure.supylabel(_unit(traces), fontsize="medium", parse_math=False)
    if any(kinds) and len(kinds) <= _MOST_COLOURS:
        legend = figure.legend(lines.values(), lines, title=by, loc="outside right upper")
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


@jf.node(family="eeg/show")
def plot(data: xr.DataArray | Iterable[xr.DataArray]) -> "Figure":
    """Draw a signal as `plot_signal` does, and epochs or averages as `plot_erp` does.

    Parameters
    ----------
    data
        A signal, epochs or averages, or a stream of chunks or epochs.

    Examples
    --------
    >>> from jupyflow.nodes import eeg
    >>> len(eeg.plot(eeg.epoch(eeg.simulate(stimuli=6), -0.1, 0.7)).axes)
    4
    """
    traces = as_traces(join(data))
    return plot_signal(traces) if is_signal(traces) else plot_erp(traces)


def _unit(data: xr.DataArray) -> str:
    return " or ".join(filter(None, np.unique(data.coords.get("unit", "")).tolist())) or "units"


def _captions(traces: xr.DataArray, count: int) -> tuple[str, list[str]]:
    """Give the legend's title, and its text for each line."""
    by = next((name for name in ("label", "marker") if name in traces.coords), "")
    names = np.broadcast_to(labels_of(traces, by) if by else "", count).astype(str).tolist()
    if "count" in traces.coords:
        sizes = np.broadcast_to(labels_of(traces, "count"), count)
        names = [f"{name} (n = {size})".strip() for name, size in zip(names, sizes, strict=True)]
    return by, names


def _outline(times: Floats, values: Floats, breaks: Any) -> tuple[Floats, Floats]:
    """Thin a trace to the extremes of short stretches, and break the line at gaps."""
    step = len(times) // _MOST_POINTS
    if step > 2:
        starts = np.union1d(np.arange(0, len(times), step), breaks)
        extremes = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        times, values = times[starts].repeat(2), np.column_stack(extremes).ravel()
        breaks = 2 * starts.searchsorted(breaks)
    return np.insert(times, breaks, np.nan), np.insert(values, breaks, np.nan)
