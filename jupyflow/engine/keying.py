"""What the cache knows an operation by, or why it cannot cache it."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from jupyflow.cache import stamps
from jupyflow.cache.digests import Undigestable, digest
from jupyflow.cache.fingerprints import fingerprint
from jupyflow.cache.tracking import Declared, doubts, names_file
from jupyflow.graph.arguments import Expr
from jupyflow.graph.origins import is_user_code
from jupyflow.planning.steps import Operation

# Any value may hold these two's, whatever the code names.
_PLATFORM = (sys.version_info[:2], np.__version__, pd.__version__)
_OWN = "its code"


@dataclass(frozen=True)
class Key:
    code: bytes = b""
    parts: Mapping[str, bytes] = field(default_factory=dict)  # by the words for them, for reasons
    paths: tuple[Any, ...] = ()
    refusal: str | None = None


def key_of(
    operation: Operation,
    resolved: Callable[[Any], Any],
    constant: Callable[[int], bytes | str],
    memo: dict[Any, Any],
) -> Key:
    """Work out an operation's key. `constant` gives the digest in a slot, or why there is none."""
    node, trusting = operation.node, operation.node.options.cache
    if trusting is False:
        return Key(refusal="cache=False")
    if node.verb == "call" and not node.inputs and not trusting:
        return Key(refusal="it has no input")
    if operation.piping is not None and operation.piping.drops:
        return Key(refusal="it may drop items")
    if operation.piping is not None and operation.piping.keep is not None:
        return Key(refusal="it keeps only the last items")
    draft = _Draft(operation, memo)
    draft.add_code(None, operation.func)
    for name, value in operation.fixed.items():
        (draft.add_code if callable(value) else draft.add_value)(name, value)
    for name, slot in operation.constants.items():
        draft.mention(name, constant(slot))
    for name, value in node.arguments.items():
        if isinstance(value, Expr):
            draft.mention(name, value.text.encode())
    draft.add_declared(resolved(list(operation.options.depends_on)))
    return draft.finish()


class _Draft:
    """A key in the making."""

    def __init__(self, operation: Operation, memo: dict[Any, Any]) -> None:
        self._operation, self._memo = operation, memo
        self._trusting = bool(operation.node.options.cache)
        # What was stored on trust must not be found once that trust is withdrawn.
        self._whole: list[Any] = [operation.role, operation.keywords, self._trusting, _PLATFORM]
        self._parts = {"option `cache`": bytes([self._trusting])}
        self._paths: list[Any] = []
        self._doubt = _unseen(operation)
        self._refusal: str | None = None

    def add_code(self, name: str | None, func: object) -> None:
        found = fingerprint(func, self._memo, stateless=self._trusting)
        is_own = name is None or self._operation.node.verb != "call"
        for part, mark in found.parts.items():
            words = f"parameter `{name}`" if part == _OWN and not is_own else part
            self._parts[words] = mark
        self._whole.append((name, found.digest))
        self._paths += found.paths
        self._doubt = self._doubt or found.doubt

    def add_value(self, name: str, value: object) -> None:
        try:
            found: bytes | str = digest(value, self._paths, self._memo)
        except Undigestable as error:
            found = error.reason
        self.mention(name, found)
        self._whole.append((name, found))

    def mention(self, name: str, found: bytes | str) -> None:
        """Note a parameter's digest. One that has none is beyond even `cache=True`."""
        if isinstance(found, str):
            self._refusal = self._refusal or f"parameter `{name}` is {found}"
        else:
            self._parts[f"parameter `{name}`"] = found

    def add_declared(self, paths: list[Any]) -> None:
        """Their states are not in the key, since an earlier step of the run may yet write them."""
        names = sorted({stamps.absolute(os.path.expanduser(path)) for path in paths})
        self._whole.append(names)
        self._parts["option `depends_on`"] = digest(names)
        self._paths += map(Declared, names)

    def finish(self) -> Key:
        if refusal := self._refusal or (None if self._trusting else self._doubt):
            return Key(refusal=refusal)
        paths = [
            path
            for path in dict.fromkeys(self._paths)
            if isinstance(path, PurePath | Declared) or names_file(path)
        ]
        if (piping := self._operation.piping) is not None:
            # A stream has no entry in which to look for a file that its code names only now.
            self._whole.append((piping.kind, dict(piping.streams), list(map(repr, paths))))
        return Key(digest(self._whole), self._parts, tuple(paths))


def _unseen(operation: Operation) -> str | None:
    reached = operation.reach
    values = [v.read() for v in reached.variables if not v.name.startswith("global")]
    return doubts(reached.packages, [*values, *operation.fixed.values()])


class Bindings:
    """What the names in an operation's code stood for when its key was made.

    During a run in the background, cells can rebind them. The key then no longer fits the code.
    """

    def __init__(self, operation: Operation) -> None:
        reached = operation.reach
        variables = {variable for _, variable in reached.links}.difference(reached.changes)
        self._bound = [(variable, variable.read()) for variable in variables]
        self._change: str | None = None

    def change(self) -> str | None:
        """Name one that has been rebound, even if it was put back since."""
        for variable, before in () if self._change else self._bound:
            if (now := variable.read()) is not before and not _is_watched(now, before):
                self._change = f"{variable.name} changed during the run"
        return self._change


def _is_watched(now: object, before: object) -> bool:
    """Tell whether a function is only the wrapper that a tracker has put around another."""
    wraps = isinstance(now, FunctionType) and vars(now).get("__wrapped__") is before
    return wraps and not is_user_code(now)
