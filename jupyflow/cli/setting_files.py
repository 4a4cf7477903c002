"""`--set-file`: the names and values in a TOML or JSON file."""

import json
import tomllib
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from jupyflow.data.errors import InputError


def settings_in(path: Path, params: Container[str]) -> dict[str, Any]:
    """Give the values by the names that `--set` takes. A table holds one node's parameters."""
    kind = path.suffix.lower()
    if kind not in (".toml", ".json"):
        raise InputError(f"--set-file takes a .toml or .json file, not {path}.")
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        found = tomllib.loads(text) if kind == ".toml" else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as {kind[1:].upper()}: {error}") from None
    if not isinstance(found, dict):
        raise InputError(f'{path} should hold names with their values, as {{"sigma": 2}} does.')
    return dict(_named(found, params))


def _named(entries: dict[str, Any], params: Container[str]) -> Iterator[tuple[str, Any]]:
    for name, value in entries.items():
        if isinstance(value, dict) and name not in params and "." not in name:
            yield from ((f"{name}.{parameter}", each) for parameter, each in value.items())
        else:
            yield name, value


def as_text(value: Any) -> str:
    """Spell a value as it would stand after `--set NAME=`.

    >>> print(as_text(["Cz", 'a "b", c', 2.5, True]))
    ["Cz", "a ""b"", c", 2.5, True]
    """
    if not isinstance(value, list | dict):
        return str(value)
    if isinstance(value, dict) or any(isinstance(each, list | dict) for each in value):
        return json.dumps(value, default=str)
    quoted = ('"{}"'.format(v.replace('"', '""')) if isinstance(v, str) else str(v) for v in value)
    return f"[{', '.join(quoted)}]"
