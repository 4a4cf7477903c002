"""Plate maps, as grids or lists on one worksheet or several, as a line for each well."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from jupyflow.data.errors import InputError, listing
from jupyflow.data.grid import Body, Grid
from jupyflow.data.header import stripped
from jupyflow.data.plate_grids import ADD_HEADERS, Block, bare_block, headed_blocks
from jupyflow.data.sheets import Page, read_pages
from jupyflow.data.wells import Position, spelt_well, well_at, well_position

Columns = dict[str, list[Any]]

_WELL = re.compile(r"#?(?:metadata.?)?(?:well.?(?:position|pos|id|name)?|position)", re.IGNORECASE)
_ROW = re.compile(r"#?(?:metadata.?|well.?)?row", re.IGNORECASE)
_COLUMN = re.compile(r"#?(?:metadata.?|well.?)?col(?:umn)?", re.IGNORECASE)
_PLATE = re.compile(r"plate[-_ ]*\w*[0-9]\w*|plate[-_ ]+\w", re.IGNORECASE)
_ABOVE_HEADER = 30  # rows


def read_plate_map(
    path: str | os.PathLike[str],
    name: str = "treatment",
    sheet: str | Sequence[str] | None = None,
    sheets_are_plates: bool = True,
) -> Columns:
    """Read a plate map as columns: `plate` if it has several, `well`, and what the wells hold.

    `jupyflow.nodes.plates.read_map` describes the layouts and the parameters.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "map.csv"
    >>> _ = path.write_text(";1;2\\nB;0,5;5")
    >>> read_plate_map(path, "dose")
    {'well': ['B01', 'B02'], 'dose': [0.5, 5.0]}
    """
    pages = read_pages(path, sheet)
    several = len(pages) > 1 or not (sheet is None or isinstance(sheet, str))
    maps, others = {}, []
    for page in pages:
        named = page.title.strip() if several and not sheets_are_plates else name
        if (columns := _map_on(page, named)) is not None:
            maps[page.title.strip()] = columns
        elif sheet is not None or len(pages) == 1:
            raise _no_map(page.grid.source)
        else:
            others.append(page.title)
    if not maps:
        raise _no_map(str(path))
    if others:
        wanted = list(maps) if len(maps) > 1 else next(iter(maps))
        raise InputError(
            f"{path} has no plate map on {listing(map(repr, others))}.\n"
            f"If that is meant, name the worksheets to read: sheet={wanted!r}\n{ADD_HEADERS}"
        )
    if not several:
        return next(iter(maps.values()))
    return _stacked(maps) if sheets_are_plates else _side_by_side(str(path), maps)


def _no_map(source: str) -> InputError:
    return InputError(
        f"{source} is no plate map: it has no column of wells, no grid with headers, and its "
        f"cells do not plainly fill a plate, such as 8 x 12.\n{ADD_HEADERS}"
    )


def _map_on(page: Page, name: str) -> Columns | None:
    grid = replace(page.grid, rows=list(map(stripped, page.grid.rows)))
    if not grid.rows or any(map(_heads_a_list, grid.rows[:_ABOVE_HEADER])):
        return _list(page)
    if blocks := headed_blocks(grid):
        return _from_blocks(page, grid, blocks, name)
    with suppress(InputError):  # a bare grid need not pass for a list
        if (columns := _list(page)) is not None:
            return columns
    block = bare_block(grid)
    return None if block is None else _from_blocks(page, grid, [block], name)


def _heads_a_list(row: Sequence[Any]) -> bool:
    if list(row[1:3]) in ([1, 2], ["1", "2"]):
        return False  # "Well" in the corner of a grid
    has = [any(form.fullmatch(str(cell)) for cell in row) for form in (_WELL, _ROW, _COLUMN)]
    return len(row) - row.count("") > 1 and (has[0] or (has[1] and has[2]))


def _list(page: Page) -> Columns | None:
    """Read a line for each well, and name the wells alike."""
    columns = {name.removeprefix("#"): cells for name, cells in page.columns().items()}
    well, row, column = (
        next((name for name in columns if form.fullmatch(name)), None)
        for form in (_WELL, _ROW, _COLUMN)
    )
    if well is None and row and column:
        given: list[Any] = list(zip(columns[row], columns[column], strict=True))
        positions = [well_at(*pair) for pair in given]
    else:
        if well is None and (well := _only_wells(columns)) is None:
            return None
        given = columns.pop(well)
        positions = list(map(well_position, given))
    wells = []
    for number, (cell, position) in enumerate(zip(given, positions, strict=True), 1):
        if position is None:
            raise InputError(
                f"{page.grid.source}, number {number} below the header: "
                f"{'an empty cell' if cell is None else repr(cell)} is no well, such as B03."
            )
        wells.append(spelt_well(position))
    return {"well": wells} | columns


def _only_wells(columns: Columns) -> str | None:
    found = [name for name, cells in columns.items() if cells and all(map(well_position, cells))]
    return found[0] if len(found) == 1 and not well_position(found[0]) else None


def _from_blocks(page: Page, grid: Grid, blocks: list[Block], name: str) -> Columns:
    """Read one grid, or several that are named for their plates or for what they hold."""
    corners = [block.corner for block in blocks]
    labels = corners if len(set(corners)) > 1 else [block.title for block in blocks]
    wells = [well for block in blocks for well in block.cells]
    if len(wells) == len(set(wells)) and not (len(set(labels)) > 1 and all(labels)):
        whole = {well: cell for block in blocks for well, cell in block.cells.items()}
        return _columns(page, Block(whole, blocks[0].top), name)
    for n, (block, label) in enumerate(zip(blocks, labels, strict=True)):
        if not label or label in labels[:n]:
            raise grid.error(
                block.top,
                "this is one of several grids, and has no name of its own.\n"
                'Write one in its corner or above it, such as "dose" or "Plate 2".',
            )
    named = dict(zip(labels, blocks, strict=True))
    if all(map(_PLATE.fullmatch, labels)):
        return _stacked({label: _columns(page, block, name) for label, block in named.items()})
    maps = {label: _columns(page, block, label) for label, block in named.items()}
    return _side_by_side(grid.source, maps)


def _columns(page: Page, block: Block, name: str) -> Columns:
    if name in ("well", "plate"):
        raise page.grid.error(block.top, f"what the wells hold needs a name other than {name!r}.")
    positions: list[Position] = sorted(block.cells)
    cells, rows = zip(*map(block.cells.get, positions), strict=True)
    values = page.convert(Body({name: list(cells)}, block.top, rows))
    return {"well": list(map(spelt_well, positions))} | values


def _stacked(maps: dict[str, Columns]) -> Columns:
    """Put the maps of several plates one below the other."""
    names: dict[str, str] = {}
    lines: list[dict[str, Any]] = []
    for plate, columns in maps.items():
        headers = [names.setdefault(name.casefold(), name) for name in columns]
        own = {} if "plate" in map(str.casefold, columns) else {"plate": plate}
        own = {names.setdefault(name, name): value for name, value in own.items()}
        lines += [
            own | dict(zip(headers, line, strict=True))
            for line in zip(*columns.values(), strict=True)
        ]
    order = sorted(names.values(), key=lambda name: name.casefold() != "plate")
    return {name: [line.get(name) for line in lines] for name in order}


def _side_by_side(source: str, maps: dict[str, Columns]) -> Columns:
    """Join maps that each say something else of the same wells."""
    keys = ["plate", "well"] if all("plate" in columns for columns in maps.values()) else ["well"]
    lines: dict[tuple[Any, ...], dict[str, Any]] = {}
    for label, columns in maps.items():
        for cells in zip(*columns.values(), strict=True):
            given = dict(zip(columns, cells, strict=True))
            line = lines.setdefault(tuple(given[key] for key in keys), {})
            for name, cell in given.items():
                if line.setdefault(name, cell) != cell:
                    raise InputError(
                        f"{source}: {label!r} gives well {given['well']} a second {name!r}."
                    )
    names = dict.fromkeys(name for columns in maps.values() for name in columns)
    return {name: [line.get(name) for line in lines.values()] for name in names}
