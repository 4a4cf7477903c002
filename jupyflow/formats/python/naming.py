"""The name that a person would give to the variable for a node's table."""

import re

from jupyflow.graph.node import Node
from jupyflow.graph.ports import name_of

_DONE = {
    "annotate": "annotated",
    "average": "averaged",
    "blur": "blurred",
    "classify": "classified",
    "clean": "cleaned",
    "collect": "collected",
    "concat": "joined",
    "correct": "corrected",
    "count": "counts",
    "crop": "cropped",
    "denoise": "denoised",
    "detect": "detected",
    "divide": "divided",
    "drop": "trimmed",
    "epoch": "epochs",
    "filter": "kept",
    "fit": "fits",
    "group": "groups",
    "head": "first",
    "key": "keyed",
    "label": "labels",
    "len": "lengths",
    "load": "loaded",
    "max": "highest",
    "mean": "means",
    "measure": "measurements",
    "median": "medians",
    "min": "lowest",
    "normalise": "normalised",
    "normalize": "normalized",
    "plot": "figures",
    "read": "raw",
    "scale": "scaled",
    "segment": "segmented",
    "smooth": "smoothed",
    "split": "pieces",
    "subtract": "differences",
    "sum": "sums",
    "table": "rows",
    "take": "taken",
    "threshold": "masks",
    "top": "best",
    "where": "chosen",
    "write": "written",
}
_LEADING = {"compute", "detect", "find", "get", "load", "make", "read", "segment"}


def stem_of(node: Node) -> str:
    """Give what a node is named after until the user names it."""
    if node.ports is not None:
        return name_of(node.ports.func)
    return str(node.kwargs["name"]) if node.verb == "input" else node.verb


def has_own_name(node: Node) -> bool:
    return not re.fullmatch(rf"{re.escape(stem_of(node))}(_\d+)?", node.name)


def wanted_names(node: Node) -> list[str]:
    """List names for a node's variable, the best first."""
    stem = stem_of(node)
    if has_own_name(node) or node.verb == "input":
        return [node.name, f"{node.name}_out"]
    by, values = node.kwargs.get("by"), node.kwargs.get("values")
    if node.verb == "group" and isinstance(by, str | tuple):
        return ["_".join(["by", *map(str, [by] if isinstance(by, str) else by)]).lower()]
    if node.verb == "where" and isinstance(values, dict) and len(values) == 1:
        ((name, value),) = values.items()
        if type(value) in (int, str):
            return [f"{name}_{value}".lower()]
    if node.verb == "values" and (key := node.kwargs["key"]) != "index" and isinstance(key, str):
        return [f"per_{key}".lower()]
    first, _, rest = stem.partition("_")
    found = [rest] if first in _LEADING and rest else [_DONE[stem]] if stem in _DONE else [stem]
    return ["result"] if stem == "lambda" else [*found, f"{found[0]}_out"]
