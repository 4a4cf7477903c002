"""Why a node's steps run, in the user's words, from what the cache remembers of the node."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.data.errors import counted, listing
from jupyflow.data.hashing import Hashes, among
from jupyflow.engine.books import Books
from jupyflow.engine.lookup import Lookup
from jupyflow.engine.operations import ASKED
from jupyflow.graph.arguments import Expr, Sweep
from jupyflow.graph.node import Node
from jupyflow.planning.slots import Status
from jupyflow.planning.steps import Steps

_REMEMBERED = 20_000  # rows of a node's earlier runs, besides those of its last
_NO_ROWS: Hashes = np.zeros(0, np.uint64)
_MISSING = "its results are not in the cache"
_STREAMED = "what comes out of its stream is not in the cache, or is out of date"
_FILE = "file `"


class _History(NamedTuple):
    """A node as it last ran."""

    code: bytes
    parts: Mapping[str, bytes]
    rows: Hashes  # those that it has run for, the latest first
    failed: Hashes
    stored: bool = True  # whether the store took all that it was offered


class Reasons:
    """Explains the nodes of one run or plan."""

    def __init__(self, books: Books, lookup: Lookup | None, workflow: str) -> None:
        self._books, self._lookup, self._workflow = books, lookup, workflow
        self._records: dict[str, _History] = {}

    def why(self, steps: Steps, chosen: Indices) -> str:
        """Explain why some of an operation's steps run, or where they must."""
        number = self._books.operations.number(steps.operation)
        local = self._books.operations.local.get(number)
        place = "" if local is None else f"runs in the kernel: {local}"
        if (impure := self._books.operations.impure.get(number)) is not None:
            return f"not cached, and the kernel does not see that it {impure}"
        if self._lookup is None:
            return place
        refusal = self._lookup.refusal(number)
        if refusal is None:
            found = self._causes(self._lookup, number, steps, chosen)
        elif refusal == local:
            return f"not cached: {local}" if local == ASKED else f"not cached, and {place}"
        else:
            found = [f"not cached: {refusal}"] if len(chosen) else []
        return "; ".join(filter(None, [*found, place]))

    def remember(self) -> None:
        """Store how the nodes ran, for the next run to compare with."""
        if self._lookup is not None and self._records:
            self._lookup.store.remember(self._records)

    def _causes(self, lookup: Lookup, number: int, steps: Steps, chosen: Indices) -> list[str]:
        before = self._exchange_history(lookup, number, steps, chosen)
        if not len(chosen):
            return []
        trouble = [f"not stored: {lookup.trouble}"] if lookup.trouble else []
        if steps.operation.node.id in lookup.forced:
            return ["forced", *trouble]
        reasons = self._books.reasons
        told = [*map(reasons.get, steps.slots[chosen].tolist())] if reasons else []
        rest = chosen[[reason is None for reason in told]] if told else chosen
        inferred = self._inferred(lookup, number, steps, rest, before) if len(rest) else []
        return [*inferred, *_summed(told), *trouble]

    def _exchange_history(
        self, lookup: Lookup, number: int, steps: Steps, chosen: Indices
    ) -> _History | None:
        """Give a node's history, and note what it is now, even if all was cached."""
        key, operation = lookup.key(number), steps.operation
        name = f"history\0{self._workflow}\0{operation.node.first_name}\0{operation.role}"
        before: _History | None = lookup.store.recall([name]).get(name)
        if len(chosen) or before is None or before[:2] != (key.code, key.parts):
            rows, status = _rows(steps), self._books.slots.status[steps.slots]
            seen = rows[status != Status.TODO]
            if before is not None:
                seen = np.append(seen, before.rows[~among(before.rows, seen)])
            failed = rows[status == Status.FAILED]
            self._records[name] = _History(
                key.code, key.parts, seen[: len(rows) + _REMEMBERED], failed, not lookup.trouble
            )
        return before

    def _inferred(
        self, lookup: Lookup, number: int, steps: Steps, chosen: Indices, before: _History | None
    ) -> list[str]:
        """Explain the steps that the store has no entry for."""
        key, node = lookup.key(number), steps.operation.node
        streams = steps.operation.gives_stream
        if before is None and (streams or not lookup.knows(number)):
            return ["first run"]
        before = before or _History(key.code, key.parts, _NO_ROWS, _NO_ROWS)
        if before[:2] != (key.code, key.parts):
            changed = [part for part in key.parts if key.parts[part] != before.parts.get(part)]
            changed = [part for part in changed if part in before.parts] or changed
            return [f"{listing(changed or ['its code or arguments'], 3)} changed"]
        rows = _rows(steps)[chosen]
        new, failed = ~among(rows, before.rows), among(rows, before.failed)
        found = [counted(int(new.sum()), f"new {self._noun(node)}")] if new.any() else []
        if failed.any():
            found.append(f"{counted(int(failed.sum()), 'row')} failed last time")
        if len(others := chosen[~new & ~failed]):
            kept = before.stored and lookup.knows(number)
            cause = self._suspects(lookup, steps, others) if kept else _MISSING
            found.append(_STREAMED if streams else cause)
        return found

    def _suspects(self, lookup: Lookup, steps: Steps, chosen: Indices) -> str:
        """Name what can differ between two runs of one row under one key."""
        node, own = steps.operation.node, steps.slots[chosen]
        names = map(self._books.planner.scene.graph.name_of, node.inputs.values())
        inputs = " or ".join(dict.fromkeys(map(repr, names)))
        suspects = [f"its input from {inputs}"] if inputs else []
        varying = [n for n, value in node.arguments.items() if isinstance(value, Expr | Sweep)]
        suspects += [f"parameter `{name}`" for name in varying]
        suspects += ["its set of parameters"] * bool(node.sets)
        suspects += ["its path"] * (node.verb == "write")
        # A plan cannot look up a step whose inputs have yet to be made.
        waiting = (self._books.slots.status[own] == Status.TODO) & ~lookup.looked[own]
        verb = "may change" if waiting.all() else "changed"
        return f"{' or '.join(suspects or ['its arguments'])} {verb}"

    def _noun(self, node: Node) -> str:
        """Call rows files as long as each still stands for one."""
        nodes = self._books.planner.scene.graph.nodes
        if node.verb == "split":  # its steps are its input's rows
            node = nodes[next(iter(node.inputs.values())).node]
        while node.verb not in ("group", "split", "concat") and node.inputs:
            if any(isinstance(value, Sweep) for value in (*node.args, *node.kwargs.values())):
                break
            node = nodes[next(iter(node.inputs.values())).node]
        return {"files": "file", "group": "group"}.get(node.verb, "row")


def _rows(steps: Steps) -> Hashes:
    return steps.layout.identities()[steps.rows]


def _summed(reasons: Sequence[str | None]) -> list[str]:
    distinct = list(dict.fromkeys(filter(None, reasons)))
    files = [reason for reason in distinct if reason.startswith(_FILE)]
    if len(files) < 3:
        return distinct[:3]
    others = [reason for reason in distinct if not reason.startswith(_FILE)]
    count = sum(reason is not None and reason.startswith(_FILE) for reason in reasons)
    example = files[0].removeprefix("file ").removesuffix(" changed")
    return [f"files changed for {count:,} rows, such as {example}", *others[:2]]
