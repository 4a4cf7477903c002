"""The nodes for tables, plates and plots, each beside the library calls that do the same."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import optimize

from benchmarks.measuring import Result
from benchmarks.overhead import overhead
from jupyflow.nodes import plates, plot, table

Case = tuple[str, str, Callable[[], Any], Callable[[], Any]]  # a node, its peer, and their calls

_DOSES = np.array([0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 100])


def _wells(count: int) -> pd.DataFrame:
    """Make the wells of so many plates, with a compound in each row."""
    plate, row, column = np.indices((count, 8, 12)).reshape(3, -1)
    random, dose = np.random.default_rng(0), _DOSES[column]
    kinds = np.array(["DMSO", *["sample"] * 10, "positive"])
    columns = {
        "plate": [f"P{n}" for n in plate],
        "well": [f"{'ABCDEFGH'[r]}{c + 1:02}" for r, c in zip(row, column, strict=True)],
        "row": [*map("ABCDEFGH".__getitem__, row)],
        "column": column + 1,
        "treatment": kinds[column].tolist(),
        "dose": dose,
        "area": random.integers(30, 300, len(dose)),
        "value": (100 * dose / (dose + 0.5) + random.normal(0, 4, len(dose))).round(4),
    }
    return pd.DataFrame(columns)


def _tables(wells: pd.DataFrame, folder: Path) -> Iterator[Case]:
    wells.to_csv(path := folder / "wells.csv", index=False)
    lookup = wells[["well", "dose"]].head(96).rename(columns={"dose": "given"})
    pd.testing.assert_frame_equal(table.read(path), pd.read_csv(path))
    yield "table.read", "read_csv", lambda: table.read(path), lambda: pd.read_csv(path)
    yield (
        "table.merge_rows",
        "concat",
        lambda: table.merge_rows(wells, wells),
        lambda: pd.concat([wells, wells], ignore_index=True),
    )
    yield (
        "table.merge_columns",
        "merge",
        lambda: table.merge_columns(wells, lookup),
        lambda: wells.merge(lookup, how="left"),
    )
    yield (
        "table.select",
        "indexing",
        lambda: table.select(wells, "area > 99 and treatment == 'sample'"),
        lambda: wells[(wells["area"] > 99) & (wells["treatment"] == "sample")],
    )
    yield (
        "table.sort",
        "sort_values",
        lambda: table.sort(wells, "value"),
        lambda: wells.sort_values("value", kind="stable", ignore_index=True),
    )
    yield (
        "table.compute",
        "assign",
        lambda: table.compute(wells, "ratio", "value / area"),
        lambda: wells.assign(ratio=wells["value"] / wells["area"]),
    )
    yield (
        "table.summarise",
        "groupby",
        lambda: table.summarise(wells, ["area", "value"], "well"),
        lambda: wells.groupby("well", as_index=False)[["area", "value"]].mean(),
    )
    yield (
        "table.pivot",
        "pivot",
        lambda: table.pivot(wells, "plate", "well"),
        lambda: wells.pivot(index="plate", columns="well", values="value").reset_index(),
    )


def _control(wells: pd.DataFrame, label: str) -> Any:
    return wells[wells["treatment"] == label].groupby("plate")["value"]


def _percent(wells: pd.DataFrame) -> pd.DataFrame:
    low, high = (wells["plate"].map(_control(wells, k).mean()) for k in ("DMSO", "positive"))
    return wells.assign(normalised=100 * (wells["value"] - low) / (high - low))


def _z_prime(wells: pd.DataFrame) -> Any:
    low, high = _control(wells, "DMSO"), _control(wells, "positive")
    return 1 - 3 * (low.std() + high.std()) / (high.mean() - low.mean()).abs()


def _logistic(dose: Any, bottom: float, top: float, power: float, hill: float) -> Any:
    return bottom + (top - bottom) / (1 + (10**power / np.maximum(dose, 1e-30)) ** hill)


def _fit(wells: pd.DataFrame) -> Any:
    dose, value = wells["dose"].to_numpy(), wells["value"].to_numpy()
    return optimize.curve_fit(_logistic, dose, value, (value.min(), value.max(), 0, 1))[0]


def _fits(wells: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame([_fit(part) for _, part in wells.groupby("plate")])


def _melted(path: Path) -> pd.DataFrame:
    cells = pd.read_csv(path, index_col=0).stack()
    wells = [f"{row}{int(column):02}" for row, column in cells.index]  # type: ignore[has-type]
    return pd.DataFrame({"well": wells, "treatment": cells.to_numpy()})


def _plates(wells: pd.DataFrame, folder: Path) -> Iterator[Case]:
    rows, columns = (8, 12) if len(wells) == 96 else (32, 48)
    letters = [plates.well_name(row + 1, 1)[:-2] for row in range(rows)]
    grid = np.resize(wells["treatment"].to_numpy(), (rows, columns))
    pd.DataFrame(grid, letters, range(1, columns + 1)).to_csv(path := folder / "map.csv")
    some = wells.head(96 * 100)
    yield (
        "plates.read_map",
        "read_csv, stack",
        partial(plates.read_map, path),
        partial(_melted, path),
    )
    yield (
        "plates.well_name",
        "format",
        lambda: plates.well_name("B", 3),
        lambda: "B" + format(3, "02"),
    )
    yield (
        "plates.name_wells",
        "str.zfill",
        lambda: plates.name_wells(wells, ["row", "column"]),
        lambda: wells.assign(well=wells["row"] + wells["column"].astype(str).str.zfill(2)),
    )
    yield (
        "plates.normalise",
        "groupby",
        lambda: plates.normalise(wells, positive="positive"),
        lambda: _percent(wells),
    )
    yield "plates.z_prime", "groupby", lambda: plates.z_prime(wells), lambda: _z_prime(wells)
    yield (
        "plates.hits",
        "sort_values",
        lambda: plates.hits(wells, "value", above=90),
        lambda: wells[wells["value"] > 90].sort_values("value", ascending=False, kind="stable"),
    )
    yield (
        "plates.fit_dose_response",
        "curve_fit",
        lambda: plates.fit_dose_response(some, by="plate"),
        lambda: _fits(some),
    )


def _axes(x: str, y: str) -> Any:
    return Figure(layout="constrained").add_subplot(xlabel=x, ylabel=y)


def _line(wells: pd.DataFrame) -> None:
    axes, found = _axes("dose", "value"), wells.groupby("dose")["value"]
    mean, std = found.mean(), found.std()
    axes.plot(mean.index, mean, marker="o")
    axes.fill_between(mean.index, mean - std, mean + std, alpha=0.2)


def _box(wells: pd.DataFrame) -> None:
    parts = {name: part.to_numpy() for name, part in wells.groupby("treatment")["value"]}
    _axes("treatment", "value").boxplot(parts.values(), tick_labels=parts, patch_artist=True)


def _heat_map(wells: pd.DataFrame) -> None:
    axes, grid = _axes("column", "row"), wells.pivot_table("value", "row", "column")
    axes.figure.colorbar(axes.imshow(grid), label="value")
    axes.set_xticks(range(12), grid.columns)
    axes.set_yticks(range(8), grid.index)


def _dose_response(wells: pd.DataFrame) -> None:
    axes, found = _axes("dose", "value"), wells.groupby("dose")["value"]
    mean, best, smooth = found.mean(), _fit(wells), np.geomspace(0.003, 100, 100)
    axes.errorbar(mean.index, mean, found.std(), fmt="o")
    axes.plot(smooth, _logistic(smooth, *best), label=f"EC50 = {10 ** best[2]:.3g}")
    axes.set_xscale("log")
    axes.legend()


def _plots(wells: pd.DataFrame, _: Path) -> Iterator[Case]:
    yield "plot.line", "plot", lambda: plot.line(wells, "dose"), lambda: _line(wells)
    yield (
        "plot.scatter",
        "scatter",
        lambda: plot.scatter(wells, "area"),
        lambda: _axes("area", "value").scatter(wells["area"], wells["value"]),
    )
    yield (
        "plot.histogram",
        "hist",
        lambda: plot.histogram(wells),
        lambda: _axes("value", "count").hist(wells["value"], 30, histtype="stepfilled"),
    )
    yield "plot.box", "boxplot", lambda: plot.box(wells, by="treatment"), lambda: _box(wells)
    yield (
        "plot.heat_map",
        "imshow",
        lambda: plot.heat_map(wells, "row", "column"),
        lambda: _heat_map(wells),
    )
    yield "plot.plate", "imshow", lambda: plot.plate(wells, by=[]), lambda: _heat_map(wells)
    yield (
        "plot.dose_response",
        "curve_fit, errorbar",
        lambda: plot.dose_response(wells),
        lambda: _dose_response(wells),
    )


def table_nodes(folder: Path) -> Iterator[Result]:
    """Small is one plate. Large is 2,000; a map of 1,536 wells; and 100 curves."""
    for size, wells in (("small", _wells(1)), ("large", _wells(2000))):
        for cases in (_tables, _plates, _plots):
            for name, peer, node, direct in cases(wells, folder):
                yield overhead(f"`{name}`, {size}", node, direct, peer)


BENCHMARKS = [table_nodes]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*table_nodes(Path(scratch)), sep="\n")
