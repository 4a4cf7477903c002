"""Recordings beside loops that also flush each item, and the common nodes beside direct calls."""

import itertools
import json
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import jupyflow as jf
from benchmarks.measuring import Result, race
from benchmarks.overhead import overhead
from jupyflow.nodes import common


def pets(count: int) -> Iterator[dict[str, Any]]:
    for n in range(count):
        yield {"name": "Rex", "number": n, "weight": 12.5}


def chunks(count: int) -> Iterator[xr.DataArray]:
    coords = {"channel": [f"E{n}" for n in range(64)], "time": np.arange(100) / 1000}
    data = np.random.default_rng(0).normal(size=(64, 100))
    yield from itertools.repeat(xr.DataArray(data, coords, attrs={"rate": 1000.0}), count)


def length(items: jf.Stream[Any]) -> int:
    return sum(1 for _ in items)


def _with_jupyflow(source: Any, count: int, path: Path) -> int:
    stored = jf.Workflow(cache=False).add(source, count).write(path.name, root=path.parent)
    return int(stored.then(jf.replay).then(length).run(scheduler="serial").values[0])


def _with_json(count: int, path: Path) -> int:
    with path.open("w") as file:
        for item in pets(count):
            file.write(json.dumps(item) + "\n")
            file.flush()
    with path.open() as file:
        return length(map(json.loads, file))


def _with_pickle(count: int, path: Path) -> int:
    with path.open("wb") as file:
        for item in chunks(count):
            pickle.dump(item, file)
            file.flush()
    with path.open("rb") as file:
        return length(pickle.load(file) for _ in range(count))


def recordings(folder: Path) -> Iterator[Result]:
    count = 10**6
    lines, records, theirs = race(
        lambda: _with_jupyflow(pets, count, folder / "a.jsonl"),
        lambda: _with_jupyflow(pets, count, folder / "a.jfrec"),
        lambda: _with_json(count, folder / "b.jsonl"),
        rounds=1,
        warm=False,
    )
    for suffix, ours in ((".jsonl", lines), (".jfrec", records)):
        work = f"Store and replay a million dicts, `{suffix}`"
        yield Result(work, "a loop of `json`", ours, theirs, within=1.5)
    count = 3000
    ours, theirs = race(
        lambda: _with_jupyflow(chunks, count, folder / "c.jfrec"),
        lambda: _with_pickle(count, folder / "c.pickle"),
        rounds=2,
    )
    work = "Store and replay 3,000 chunks of 64 channels by 100 samples"
    yield Result(work, "a loop of `pickle`", ours, theirs, within=1.5)


def common_nodes(folder: Path) -> Iterator[Result]:
    for size, count in (("small", 100), ("large", 4_000_000)):
        yield from _common_nodes(folder / f"{size}.txt", size, count)
    command = [sys.executable, "-S", "-c", "pass"]
    yield overhead(
        "`common.run_program`",
        lambda: common.run_program(folder, command),
        lambda: subprocess.run([*command, folder], capture_output=True, text=True, check=True),
        "`subprocess.run`",
    )


def _common_nodes(path: Path, size: str, count: int) -> Iterator[Result]:
    array, text = np.ones(count), "a" * count
    pairs = {
        "arithmetic": (lambda: common.arithmetic(array, array), lambda: array + array, "`+`"),
        "write_text": (
            lambda: (path.unlink(missing_ok=True), common.write_text(text, path)),
            lambda: (path.unlink(missing_ok=True), path.write_text(text)),
            "`Path.write_text`",
        ),
        "read_text": (lambda: common.read_text(path), path.read_text, "`Path.read_text`"),
    }
    for name, (node, direct, peer) in pairs.items():
        yield overhead(f"`common.{name}`, {size}", node, direct, peer)


BENCHMARKS = [recordings, common_nodes]
