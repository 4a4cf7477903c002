"""The verbs, and their settings."""

from collections.abc import Mapping
from typing import Any

# The settings as a node keeps them when none is given. `...` has to be filled in.
DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "files": {"pattern": ..., "root": None, "ignore": None},
    "values": {"items": ..., "key": "index"},
    "table": {"data": ..., "keys": None, "value": "value", "sheet": None},
    "where": {"expression": None, "values": {}},
    "filter": {"func": ...},
    "head": {"n": 5},
    "take": {"n": ...},
    "collect": {},
    "top": {"n": 1, "by": None, "score": None, "lowest": False},
    "annotate": {"table": None, "on": None, "replace": False, "sheet": None, "values": {}},
    "key": {"names": ()},
    "drop": {"names": ()},
    "group": {"by": None, "over": None, "partial": False},
    "split": {"key": "index"},
    "concat": {"key": None, "labels": None},
    "write": {"pattern": ..., "writer": None, "root": None},
}

VERBS = (*DEFAULTS, "input")
SOURCES = ("files", "input", "table", "values")  # the verbs that take no input

# The verbs that may be given the path of a sheet, and the setting that takes it.
SHEET_SETTINGS = {"table": "data", "annotate": "table"}
