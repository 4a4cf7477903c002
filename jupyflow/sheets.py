"""The reader of sheets and plate maps, and what their cells mean, for nodes and plug-ins.

>>> from jupyflow import sheets
>>> sheets.well_position("b3"), sheets.meaning("01")
((2, 3), 1)
"""

from jupyflow.data.columnwise import typed_column as typed
from jupyflow.data.header import header_for
from jupyflow.data.plate_maps import read_plate_map
from jupyflow.data.sheets import read_frame, read_sheet
from jupyflow.data.spelling import as_annotation, meaning, natural_key
from jupyflow.data.wells import PLATES, row_letters, spelt_well, well_at, well_position

__all__ = [
    "PLATES",
    "as_annotation",
    "header_for",
    "meaning",
    "natural_key",
    "read_frame",
    "read_plate_map",
    "read_sheet",
    "row_letters",
    "spelt_well",
    "typed",
    "well_at",
    "well_position",
]
