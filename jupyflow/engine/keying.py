"""What the cache knows an operation by, or why it cannot cache it."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.cache import stamps
from jupyflow.cache.digests import digest
from jupyflow.cache.fingerprints import fingerprint
from jupyflow.cache.tracking import doubts
from jupyflow.graph.arguments import Expr
from jupyflow.planning.steps import Operation

_PLATFORM = (sys.version_info[:2], np.__version__, pd.__version__)


@dataclass(frozen=True)
class Key:
    code: bytes = b""
    parts: Mapping[str, bytes] = field(default_factory=dict)  # by the words for them, for reasons
    paths: tuple[Any, ...] = ()
    refusal: str | None = None


def key_of(
    operation: Operation,
    resolved: Callable[[Any], Any],
    constant: Callable[[int], Any],
    memo: dict[Any, Any],
    ignored: list[str],
) -> Key:
    """Work out an operation's key. `constant` gives the digest in a slot, or why there is none."""
    node, trusting = operation.node, operation.node.options.cache
    if trusting is False:
        return Key(refusal="cache=False")
    if node.verb == "call" and not node.inputs and not trusting:
        return Key(refusal="it has no input")
    parts, paths, whole = {}, [], [operation.role, operation.keywords, _PLATFORM]
    doubt = _unseen(operation)
    for name, value in {None: operation.func, **operation.fixed}.items():
        if name is None or callable(value):
            found = fingerprint(value, memo)
            doubt = doubt or found.doubt
            own = "its code" if name is None else f"parameter `{name}`"
            parts |= {own if part == "its code" else part: d for part, d in found.parts.items()}
            whole.append((name, found.digest))
            paths += found.paths
            continue
        try:
            parts[f"parameter `{name}`"] = digest(value, paths, memo)
        except Exception as error:
            doubt = doubt or f"parameter `{name}` is {getattr(error, 'reason', error)}"
        whole.append((name, parts.get(f"parameter `{name}`")))
    for name, slot in operation.constants.items():
        parts[f"parameter `{name}`"] = found_digest = constant(slot)
        if isinstance(found_digest, str):
            return Key(refusal=f"parameter `{name}` is {found_digest}")
    if doubt and not trusting:
        return Key(refusal=doubt)
    parts |= {
        f"parameter `{n}`": v.text.encode() for n, v in node.kwargs.items() if isinstance(v, Expr)
    }
    for path in resolved(list(operation.options.depends_on)):
        subject = stamps.subjects_of(os.path.expanduser(path), True, ignored)[0]
        if (stamp := _lasting(subject)) == stamps.TOO_MANY:
            return Key(refusal=f"{stamps.describe(subject)} has too many files to check")
        parts[stamps.describe(subject)] = mark = digest((subject[:2], stamp))
        whole.append(mark)
    named = [p for p in dict.fromkeys(paths) if isinstance(p, PurePath) or os.path.isfile(p)]
    return Key(digest(whole), parts, tuple(named))


def _unseen(operation: Operation) -> str | None:
    reached = operation.reach
    values = [v.read() for v in reached.variables if not v.name.startswith("global")]
    return doubts(reached.packages, [*values, *operation.fixed.values()])


def _lasting(subject: stamps.Subject) -> stamps.Stamp:
    """Take a stamp that will be taken alike next time, which that of a brand-new file is not."""
    for _ in range(300):
        if not stamps.is_hashed(stamp := stamps.stamp(subject)):
            break
        time.sleep(0.01)
    return stamp
