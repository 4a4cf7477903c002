"""A simulated screen of 24 compounds on three plates, of which four move GFP into the nucleus."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jupyflow.data.errors import InputError, require

DOSES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)  # µM
# The EC50 in µM, and the greatest effect as a share of the positive control's.
ACTIVE = {"cpd-03": (0.02, 1.0), "cpd-10": (0.3, 0.7), "cpd-15": (2.0, 1.0), "cpd-21": (0.1, 0.9)}
_ROWS = "ABCDEFGH"
_SIZE = 96
_Y, _X = np.mgrid[:_SIZE, :_SIZE]


def make_screen(folder: str | os.PathLike[str]) -> Path:
    """Write three plates of simulated images and their map, the same each time.

    The images are `{plate}/{well}_{stain}.tif`, for the stains `dna` and `gfp`. Each plate has its
    own uneven lighting and its own strength of response. `map.xlsx` has a worksheet for each plate,
    with a grid of compounds and one of doses. Column 1 is `DMSO`, and column 12 is `positive`.

    Examples
    --------
    >>> sorted(path.name for path in make_screen(getfixture("tmp_path")).iterdir())
    ['map.xlsx', 'plate1', 'plate2', 'plate3']
    """
    import openpyxl

    tifffile = require("tifffile", "image")
    screen = Path(folder)
    if screen.is_dir() and any(screen.iterdir()):
        raise InputError(f"The screen needs a new or empty folder, and {screen} has files in it.")
    book = openpyxl.Workbook(write_only=True)
    for number, strength in enumerate((2.4, 1.7, 3.0)):
        plate = screen / f"plate{number + 1}"
        plate.mkdir(parents=True)
        light = 1 - ((_X - 30 - 15 * number) ** 2 + (_Y - 40) ** 2) / 12_000
        compounds = [["DMSO", *[f"cpd-{8 * number + n:02}"] * 10, "positive"] for n in range(1, 9)]
        doses = [[0, *DOSES, 1]] * len(_ROWS)
        sheet = book.create_sheet(plate.name)
        grids: dict[str, Any] = {"compound": compounds, "dose": doses}
        for name, grid in grids.items():
            sheet.append([name, *range(1, 13)])
            for row, letter in enumerate(_ROWS):
                sheet.append([letter, *grid[row]])
            sheet.append([])
        for row, column in np.ndindex(len(_ROWS), 12):
            random = np.random.RandomState([number, row, column])
            effect = _effect(compounds[row][column], doses[row][column]) + random.normal(0, 0.04)
            for stain, glow in _cells(random, 0.7 + strength * effect).items():
                pixels = random.poisson(glow * light).astype("uint16")
                tifffile.imwrite(plate / f"{_ROWS[row]}{column + 1}_{stain}.tif", pixels)
    book.save(screen / "map.xlsx")
    return screen


def _effect(compound: str, dose: float) -> float:
    ec50, most = ACTIVE.get(compound, (1, 0))
    return 1 if compound == "positive" else most * dose / (dose + ec50)


def _cells(random: np.random.RandomState, ratio: float) -> dict[str, NDArray[Any]]:
    dna, gfp = np.full((2, _SIZE, _SIZE), 20.0)
    centres: list[NDArray[Any]] = []
    for centre in random.uniform(6, _SIZE - 6, (14, 2)):
        if all(np.hypot(*(centre - other)) > 19 for other in centres):
            centres.append(centre)
            squared = (_Y - centre[0]) ** 2 + (_X - centre[1]) ** 2
            nucleus, brightness = squared < random.uniform(4, 5.5) ** 2, random.uniform(60, 100)
            dna[nucleus] = random.uniform(90, 130)
            gfp[squared < 9.5**2], gfp[nucleus] = brightness, brightness * ratio
    return {"dna": dna, "gfp": gfp}
