"""A simulated plate on which a drug moves GFP into the nucleus, and its analysis."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError, require
from jupyflow.graph.arguments import sweep
from jupyflow.nodes import image

DOSES = (0, 1, 3, 10, 30, 100)
_SIZE = 192


def make_plate(folder: str | os.PathLike[str], rows: str = "AB") -> Path:
    """Write a plate of simulated images, the same each time, and give its folder.

    It has `{well}_{stain}.tif` for the stains `dna` and `gfp`, the uneven lighting of each stain in
    `flats/{stain}.tif`, and each well's dose in `doses.csv`.

    Examples
    --------
    >>> sorted(path.name for path in make_plate(getfixture("tmp_path")).glob("A01*"))
    ['A01_dna.tif', 'A01_gfp.tif']
    """
    tifffile = require("tifffile", "image")
    plate = Path(folder)
    if plate.is_dir() and any(plate.iterdir()):
        raise InputError(f"The plate needs a new or empty folder, and {plate} has files in it.")
    (plate / "flats").mkdir(parents=True)
    y, x = np.mgrid[:_SIZE, :_SIZE] / _SIZE
    flats = {"dna": 1.8 - 1.6 * ((x - 0.5) ** 2 + (y - 0.5) ** 2), "gfp": 1 + 0.8 * x}
    for stain, flat in flats.items():
        tifffile.imwrite(plate / "flats" / f"{stain}.tif", flat.astype("float32"))
    lines = ["well,dose"]
    for row in rows:
        for column, dose in enumerate(DOSES, 1):
            well, random = f"{row}{column:02}", np.random.RandomState([ord(row), column])
            lines.append(f"{well},{dose}")
            for stain, light in _cells(random, dose).items():
                pixels = random.poisson(light * flats[stain]).astype("uint16")
                tifffile.imwrite(plate / f"{well}_{stain}.tif", pixels)
    (plate / "doses.csv").write_text("\n".join(lines) + "\n")
    return plate


def _cells(random: np.random.RandomState, dose: float) -> dict[str, NDArray[Any]]:
    y, x = np.mgrid[:_SIZE, :_SIZE]
    dna, gfp = np.full((2, _SIZE, _SIZE), 6.0)
    ratio = 0.6 + 2.6 * dose / (dose + 8)
    for place in random.permutation(25)[: random.randint(12, 21)]:
        down, across = 22 + 37 * np.array(divmod(place, 5)) + random.uniform(-4, 4, 2)
        distance = np.hypot(y - down, (x - across) * random.uniform(0.85, 1.15))
        nucleus, brightness = distance < random.uniform(6, 8), random.uniform(15, 25)
        dna[nucleus] = random.uniform(14, 22)
        gfp[distance < 14], gfp[nucleus] = brightness, brightness * ratio
    return {"dna": dna, "gfp": gfp}


def segment(dna: NDArray[Any], sigma: float) -> NDArray[Any]:
    from scipy import ndimage

    return image.label(image.threshold(ndimage.gaussian_filter(dna, sigma)), min_size=30)


def gfp_ratio(nuclei: NDArray[Any], gfp: NDArray[Any]) -> float:
    from scipy import ndimage

    inside = nuclei > 0
    around = ndimage.binary_dilation(inside, iterations=3) & ~inside
    return float(gfp[inside].mean() / gfp[around].mean())


def workflow(plate: Path, cache: bool = True) -> Workflow:
    """Build the analysis of a plate that `make_plate` wrote. Its last node is `mean`."""
    flow = Workflow("translocation", cache)
    raw = flow.files("{well}_{stain}.tif", root=plate).then(image.read)
    fixed = raw.then(np.divide, flow.files("flats/{stain}.tif", root=plate).then(image.read))
    nuclei = fixed.where(stain="dna").then(segment, sigma=sweep(1, 2))
    ratio = nuclei.then(gfp_ratio, gfp=fixed.where(stain="gfp"))
    ratio.annotate(plate / "doses.csv").group(by="dose").then(np.mean)
    return flow
