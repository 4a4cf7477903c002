"""Images of 1024 by 1024 through six functions, with jupyflow and with its peers."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage

import jupyflow as jf


def make(folder: Path, count: int, like: Path | None = None) -> Path:
    """Write noisy images of blobs or, to save room, link to those in another folder."""
    folder.mkdir()
    random = np.random.default_rng(0)
    originals = sorted(like.iterdir()) if like else []
    for i in range(count):
        if originals:
            os.link(originals[i % len(originals)], folder / f"{i:04}.tif")
        else:
            blobs = np.kron(random.random((64, 64)) > 0.9, np.ones((16, 16), "uint16"))
            noise = random.integers(400, size=blobs.shape, dtype="uint16")
            tifffile.imwrite(folder / f"{i:04}.tif", blobs * 1000 + noise)
    return folder


def read(path: Path) -> Any:
    return tifffile.imread(path)


def scale(raw: Any) -> Any:
    return raw.astype("float32") / 1000


def smooth(scaled: Any) -> Any:
    return ndimage.gaussian_filter(scaled, 2)


def threshold(smoothed: Any) -> Any:
    return smoothed > 0.7


def label(mask: Any) -> Any:
    return ndimage.label(mask)[0]


def count(labels: Any) -> int:
    return int(labels.max())


CHAIN: list[Callable[[Any], Any]] = [read, scale, smooth, threshold, label, count]


def chained(folder: Path, cache: bool | Path, chain: list[Callable[[Any], Any]]) -> jf.Output:
    out = jf.Workflow(cache=cache).files("{n}.tif", root=folder)
    for func in chain:
        out = out.then(func)
    return out


def with_jupyflow(folder: Path, cache: bool | Path = False) -> list[int]:
    return chained(folder, cache, CHAIN).run(progress=False).values


def summed(folder: Path) -> Any:
    return chained(folder, False, CHAIN[:3]).group().then(sum).run(progress=False).values[0]


def fused(path: Path) -> int:
    return count(label(threshold(smooth(scale(read(path))))))


def with_joblib(folder: Path) -> list[int]:
    from joblib import Parallel, delayed

    return list(Parallel(-1)(delayed(fused)(path) for path in sorted(folder.glob("*.tif"))))


def with_pipefunc(folder: Path, **options: Any) -> list[int]:
    from pipefunc import PipeFunc, Pipeline

    names = ["path", "raw", "scaled", "smoothed", "mask", "labels", "n"]
    wires = zip(CHAIN, names, names[1:], strict=False)
    pipeline = Pipeline(
        [PipeFunc(f, out, mapspec=f"{arg}[i] -> {out}[i]") for f, arg, out in wires]
    )
    results = pipeline.map({"path": sorted(folder.glob("*.tif"))}, show_progress=False, **options)
    return list(results["n"].output)
