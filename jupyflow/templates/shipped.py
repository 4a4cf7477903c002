"""The templates that come with jupyflow. Each docstring's first line is shown in lists."""

from collections.abc import Callable

import jupyflow as jf


def _count_nuclei(flow: jf.Workflow) -> None:
    """Count the nuclei in each image, and draw their outlines for checking."""
    from jupyflow.nodes import image

    raw = flow.files(flow.param("images", "images/*.tif")).then(image.read)
    mask = raw.then(image.smooth, sigma=flow.param("sigma", 1.0)).then(image.threshold)
    nuclei = mask.then(image.label, min_size=flow.param("min_size", 30)).named("nuclei")
    nuclei.then(image.count)
    raw.then(image.overlay, labels=nuclei)


def _measure_cells(flow: jf.Workflow) -> None:
    """Find nuclei in one stain, and measure another in each of them, into one sheet."""
    from jupyflow.nodes import image, table

    raw = flow.files(flow.param("images", "plate/{well}_{stain}.tif")).then(image.read)
    dna = raw.where(stain=flow.param("nuclear_stain", "dna")).then(image.smooth)
    nuclei = dna.then(image.threshold).then(image.label, min_size=flow.param("min_size", 30))
    measured = raw.where(stain=flow.param("measured_stain", "gfp"))
    cells = nuclei.named("nuclei").then(image.measure, image=measured).group()
    cells.then(table.merge_rows).named("cells").write(flow.param("sheet", "cells.csv"))


def _dose_response(flow: jf.Workflow) -> None:
    """Fit and draw dose-response curves, from a sheet with a line for each well."""
    from jupyflow.nodes import plates, plot, table

    wells = flow.add(table.read, flow.param("sheet", "wells.csv")).named("wells")
    columns = {
        "dose": flow.param("dose", "dose"),
        "response": flow.param("response", "value"),
        "by": flow.param("by", None),
    }
    wells.then(plates.fit_dose_response, **columns).named("fits")
    wells.then(plot.dose_response, **columns).named("curves")


def _event_related_potentials(flow: jf.Workflow) -> None:
    """Filter EEG recordings, cut them into epochs, and average those by marker."""
    from jupyflow.nodes import eeg

    signal = flow.files(flow.param("recordings", "eeg/{subject}.vhdr")).then(eeg.read)
    filtered = signal.then(eeg.bandpass, low=flow.param("low", 0.1), high=flow.param("high", 30.0))
    epochs = filtered.then(eeg.epoch, markers=flow.param("markers", None)).then(eeg.baseline)
    kept = epochs.then(eeg.reject, peak_to_peak=flow.param("peak_to_peak", 100.0))
    kept.then(eeg.average).group().then(eeg.grand_average).then(eeg.plot_erp)


SHIPPED: dict[str, Callable[[jf.Workflow], None]] = {
    "count nuclei": _count_nuclei,
    "measure cells": _measure_cells,
    "dose response": _dose_response,
    "event-related potentials": _event_related_potentials,
}
