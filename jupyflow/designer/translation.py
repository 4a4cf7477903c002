"""What a block's translation works with: its inputs as outputs, and its values as Python's."""

import itertools
import keyword
import math
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyflow.api.output import Output
from jupyflow.api.workflow import Workflow
from jupyflow.data.errors import InputError
from jupyflow.designer.diagrams import Block


class NoCounterpart(Exception):
    """Says which of a known block's values jupyflow has nothing for."""


@dataclass
class Translation:
    """The state of one import. `block` is the one whose nodes are being added."""

    flow: Workflow
    remap: Callable[[str], Path]
    block: Block = field(init=False)
    made: dict[tuple[str, str], Output] = field(default_factory=dict)  # by block and output
    per_file: set[str] = field(default_factory=set)  # the blocks with a row for each of some files
    written: set[str] = field(default_factory=set)

    def inputs(self, port: str) -> list[Output]:
        return [self.made[edge.block, edge.port] for edge in self.block.inputs.get(port, ())]

    def input(self, port: str) -> Output:
        found = self.inputs(port)
        if len(found) > 1:
            raise InputError(f"its input {port} takes one wire, but has {len(found)}.")
        return found[0] if found else self.flow.unwired

    def texts(self, name: str) -> list[str]:
        """Give a value as a list, without the empty texts that stand for nothing."""
        value = self.block.values.get(name)
        listed = value if isinstance(value, list) else [value]
        if any(isinstance(item, list | dict) for item in listed):
            raise InputError(f"its {name} must be text, not {value!r:.80}.")
        return [str(item) for item in listed if item is not None and str(item).strip()]

    def text(self, name: str) -> str | None:
        found = self.texts(name)
        if len(found) > 1:
            raise InputError(f"its {name} must be one text, not {found!r:.80}.")
        return found[0] if found else None

    def needed(self, value: Any) -> Any:
        """Give a value that is set. One that is not leaves its node unfinished, not guessed."""
        return self.flow.unwired if value is None or value == [] else value

    def number(self, name: str, per: int = 1) -> Any:
        """Give a number, divided by `per`."""
        if (text := self.text(name)) is None:
            return self.flow.unwired
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"its {name} must be a number such as 0.5, not {text!r:.80}.")
        return number / per

    def integer(self, name: str) -> Any:
        if (text := self.text(name)) is None:
            return self.flow.unwired
        if not re.fullmatch(r"\s*[+-]?[0-9]{1,100}\s*", text):
            raise InputError(f"its {name} must be a whole number, not {text!r:.80}.")
        return int(text)

    def files(self, name: str) -> list[Any]:
        """Make a param for each file that a value names, so that a run can choose another."""
        params = [self.param(identifier(name), self.remap(text)) for text in self.texts(name)]
        return params or [self.flow.unwired]

    def param(self, name: str, default: Any) -> Any:
        return self.flow.param(free_name(name, self.flow.graph.params), default)

    def write(self, out: Output, name: str, suffix: str) -> Output:
        """Write into the output folder, whatever other folder the name leads to."""
        stem = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1]).strip(".") or "output"
        stem = free_name(stem, self.written)
        self.written.add(stem)
        field = "_{file}" if self.block.id in self.per_file else ""
        folder = self.flow.param("output_folder", Path())
        return out.write(stem + field + suffix, root=folder)


def identifier(text: str) -> str:
    """Give a name of the Designer's as a name of Python's.

    >>> identifier("EEG File"), identifier("RawEpochsOut"), identifier("2D")
    ('eeg_file', 'raw_epochs_out', 'x2_d')
    """
    words = re.findall(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+", text)
    name = "_".join(words).lower()[:60]
    return f"{name}_" if keyword.iskeyword(name) else name if name.isidentifier() else f"x{name}"


def free_name(name: str, taken: Container[str]) -> str:
    names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
    return next(found for found in names if found not in taken)
