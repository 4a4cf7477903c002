"""What `match` and `options` set on a node, and the values that each setting takes.

Any of them may be a param. A run works on a graph in which the params have their values.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from jupyflow.data.annotations import bare
from jupyflow.data.errors import GraphError, listing, suggestion
from jupyflow.graph.arguments import Param

Rule: TypeAlias = tuple[str, Callable[[Any], bool]]  # what a setting is, and the test for that


def _one_of(*choices: str) -> Rule:
    return f"one of {listing(map(repr, choices))}", lambda v: isinstance(v, str) and v in choices


def _all(kinds: Any) -> Callable[[Any], bool]:
    return lambda values: values is None or all(isinstance(each, (kinds, Param)) for each in values)


def _several(value: Any) -> list[Any]:
    """List one value, several or none. A param among them may have stood for a list."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return [each for part in value for each in _several(part)]


_SWITCH: Rule = ("True or False", lambda value: isinstance(value, bool))
_NAMES: Rule = ("a name or a list of names", _all(str))


@dataclass(frozen=True)
class _Settings:
    _WORD: ClassVar[str]
    _RULES: ClassVar[Mapping[str, Rule]]

    def changed(self, node: str, given: Mapping[str, Any]) -> Self:
        """Give these settings with some changed, or say what is wrong with that."""
        changes = {}
        for name, value in given.items():
            if name not in self._RULES:
                raise GraphError(
                    f"There is no {self._WORD} {name!r}.{suggestion(name, list(self._RULES))}\n"
                    f"The {self._WORD}s are: {listing(self._RULES)}"
                )
            changes[name] = kept = self._kept(name, value)
            what, fits = self._RULES[name]
            if not isinstance(kept, Param) and not fits(kept):
                raise GraphError(f"The {self._WORD} {name} of {node!r} is {what}, not {value!r}.")
        return replace(self, **changes)

    def _kept(self, name: str, value: Any) -> Any:
        raise NotImplementedError

    def chosen(self) -> dict[str, Any]:
        """Give the settings that are not at their defaults."""
        usual = vars(type(self))
        return {
            n: v for n, v in vars(self).items() if type(v) is not type(usual[n]) or v != usual[n]
        }

    def mapped(self, change: Callable[[Any], Any]) -> Self:
        """Apply a function to each chosen setting, unchecked."""
        new = {n: after for n, v in self.chosen().items() if (after := change(v)) is not v}
        return replace(self, **new) if new else self


@dataclass(frozen=True)
class Match(_Settings):
    """How a node pairs the rows of its inputs. See `Output.match`."""

    on: tuple[str, ...] | None = None
    unmatched: str = "error"
    optional: tuple[str, ...] = ()
    cross: bool = False
    conflicts: str = "drop"

    _WORD = "match setting"
    _RULES = {  # noqa: RUF012
        "on": _NAMES,
        "unmatched": _one_of("error", "skip"),
        "optional": _NAMES,
        "cross": _SWITCH,
        "conflicts": _one_of("drop", "first", "last", "merge"),
    }

    def _kept(self, name: str, value: Any) -> Any:
        if name == "optional" or (name == "on" and not isinstance(value, Param | None)):
            return tuple(
                dict.fromkeys(bare(v) if isinstance(v, str) else v for v in _several(value))
            )
        return bool(value) if name == "cross" and isinstance(value, int | np.bool_) else value


@dataclass(frozen=True)
class Options(_Settings):
    """How a node's steps are run. See `Output.options`."""

    local: bool = False
    isolate: bool = False
    timeout: float | None = None
    retries: int = 0
    bypass: bool = False
    cache: bool | None = None
    depends_on: tuple[Any, ...] = ()
    overflow: str = "wait"
    keep: int | None = None

    _WORD = "option"
    _RULES = {  # noqa: RUF012
        "local": _SWITCH,
        "isolate": _SWITCH,
        "timeout": (
            "a number of seconds above 0",
            lambda v: v is None or (isinstance(v, int | float) and 0 < v < 1e9),
        ),
        "retries": ("a whole number, 0 or more", lambda v: isinstance(v, int) and v >= 0),
        "bypass": _SWITCH,
        "cache": ("True, False or None", lambda value: value is None or isinstance(value, bool)),
        "depends_on": ("a path or a list of paths", _all((str, PathLike))),
        "overflow": _one_of("wait", "drop oldest"),
        "keep": ("a whole number, 0 or more", lambda v: v is None or (type(v) is int and v >= 0)),
    }

    @property
    def is_isolated(self) -> bool:
        """Whether it needs a process of its own, as a timeout does too."""
        return self.isolate or self.timeout is not None

    def _kept(self, name: str, value: Any) -> Any:
        return tuple(_several(value)) if name == "depends_on" else value

    def changed(self, node: str, given: Mapping[str, Any]) -> Self:
        options = super().changed(node, given)
        known = options.mapped(lambda value: None if isinstance(value, Param) else value)
        if known.local and known.is_isolated:
            raise GraphError(
                f"{node!r} cannot run both in the kernel (local=True) and in another process "
                "(isolate=True, or a timeout)."
            )
        return options
