"""A workflow file's JSON as text: laid out for diffs, and parsed with its faults named."""

import json
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError
from jupyflow.formats.misfits import check_version
from jupyflow.formats.python.layout import WIDTH

FORMAT, VERSION = "jupyflow workflow", 2
MAX_SIZE = 256 * 2**20  # bytes
# Each entry of these has lines of its own, so that an edit changes few.
_SPREAD = ("functions", "nodes", "notes", "params", "rows", "shared", "source", "workflows")
_flat = json.JSONEncoder(ensure_ascii=False).encode


def dumped(document: dict[str, Any]) -> str:
    lines: list[str] = []
    _put(lines, document, "", "", "", spread=True)
    # A lone surrogate, as in an odd file name, gets JSON's own escape.
    return ("\n".join(lines) + "\n").encode("utf-8", "backslashreplace").decode()


def _put(lines: list[str], value: Any, indent: str, key: str, comma: str, spread: bool) -> None:
    start = indent + (key and f"{key}: ")
    if not isinstance(value, dict | list) or not value:
        lines.append(start + _flat(value) + comma)
        return
    if not spread and len(value) < WIDTH and len(line := start + _flat(value) + comma) <= WIDTH:
        lines.append(line)
        return
    is_dict = isinstance(value, dict)
    lines.append(start + "[{"[is_dict])
    for place, item in enumerate(value, 1):
        name, item = (item, value[item]) if is_dict else (None, item)
        is_spread = name in _SPREAD or key == '"nodes"'
        _put(
            lines, item, indent + " ", _flat(name) * is_dict, "," * (place < len(value)), is_spread
        )
    lines.append(indent + "]}"[is_dict] + comma)


def check_size(path: Path, size: int, advice: str = "") -> None:
    if size > MAX_SIZE:
        raise InputError(
            f"{path} has {size >> 20:,} MB, and a workflow file may have {MAX_SIZE >> 20}.{advice}"
        )


def parsed(data: str | bytes, path: Path) -> dict[str, Any]:
    """Give the JSON of a file of this format, in a version that is known."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            seen: set[str] = set()
            twice = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
            where = f" of {found['name']!r}" if isinstance(found.get("name"), str) else ""
            raise InputError(f"{path} has the key {twice!r} twice in one object{where}.")
        return found

    check_size(path, len(data))
    try:
        document = json.loads(data, object_pairs_hook=unique)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path} {_fault(error)}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a workflow.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not a workflow file, which is JSON in UTF-8: {error}"
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{path} is not a workflow file, as it lacks "format": "{FORMAT}".')
    if type(version := document.get("version")) is not int or version < 1:
        shown = _flat(version)[:40]
        raise InputError(f'{path} has {shown} as its "version", which should be {VERSION}.')
    check_version(path, version, VERSION)
    return document


def _fault(error: json.JSONDecodeError) -> str:
    text, place = error.doc, f"line {error.lineno}, column {error.colno}"
    if not text.strip():
        return "is empty."
    start = text.rfind("\n", 0, error.pos) + 1
    line = text[max(start, error.pos - 60) : error.pos + 40].partition("\n")[0].strip()
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return f"has a merge conflict that is not resolved, at line {error.lineno}."
    is_last_line = "\n" not in text[error.pos :].strip()
    is_closed = text.rstrip().endswith("}" if error.lineno == 1 else "\n}")
    if text.lstrip().startswith("{") and is_last_line and not is_closed:
        return f"is cut short at {place}. Copy it again, or go back to an earlier version."
    return f"is not valid JSON at {place}: {error.msg.removesuffix(' at')}.\n  {line}"
