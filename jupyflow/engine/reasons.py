"""Why a node's steps run, in the user's words, from what the cache remembers of the node."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jupyflow.data.column import Indices
from jupyflow.data.errors import counted, listing
from jupyflow.engine.books import Books
from jupyflow.engine.lookup import Lookup
from jupyflow.engine.operations import ASKED
from jupyflow.graph.arguments import Sweep
from jupyflow.graph.node import Node
from jupyflow.planning.steps import Steps

_REMEMBERED = 200_000  # rows of one node


class Reasons:
    def __init__(self, books: Books, lookup: Lookup | None, workflow: str) -> None:
        self._books, self._lookup, self._workflow = books, lookup, workflow
        self._records: dict[str, Any] = {}

    def why(self, steps: Steps, chosen: Indices) -> str:
        """Explain why some of an operation's steps run, or where they must."""
        lookup, node = self._lookup, steps.operation.node
        number = self._books.operations.number(steps.operation)
        local = self._books.operations.local.get(number)
        place = "" if local is None else f"runs in the kernel: {local}"
        if lookup is None or not len(chosen):
            return place
        if refusal := lookup.refusal(number):
            if local is not None and refusal == local:
                return f"not cached, and {place}" if local != ASKED else f"not cached: {local}"
            return "; ".join(filter(None, [f"not cached: {refusal}", place]))
        if node.id in lookup.forced:
            return "forced"
        told = (
            [self._books.reasons.get(slot) for slot in steps.slots[chosen].tolist()]
            if self._books.reasons
            else []
        )
        rest = chosen[[reason is None for reason in told]] if told else chosen
        found = [*self._from_history(lookup, number, steps, chosen, rest), *_summed(told)]
        trouble = [f"not stored: {lookup.trouble}"] if lookup.trouble else []
        return "; ".join(filter(None, [*found, *trouble, place]))

    def _from_history(
        self, lookup: Lookup, number: int, steps: Steps, chosen: Indices, rest: Indices
    ) -> list[str]:
        node, key = steps.operation.node, lookup.key(number)
        name = f"{self._workflow}\0{node.first_name}\0{steps.operation.role}"
        code, parts, packed = lookup.store.recall([name]).get(name, (None, {}, b""))
        rows, known = steps.layout.identities()[steps.rows], np.frombuffer(packed, np.uint64)
        new = int(np.count_nonzero(~np.isin(rows[rest], known))) if len(known) else len(rest)
        if new or parts != key.parts or code != key.code:
            seen = np.append(rows[chosen], known) if code is None or new else known
            self._records[name] = key.code, dict(key.parts), seen[:_REMEMBERED].tobytes()
        if not len(rest):
            return []
        if code is None:
            return ["first run"]
        changed = [part for part in key.parts if key.parts[part] != parts.get(part)]
        if changed or code != key.code:
            known_before = [part for part in changed if part in parts]
            return [f"{listing(known_before or changed or ['its code or arguments'], 3)} changed"]
        found = [counted(new, f"new {self._noun(node)}")] if new else []
        if new < len(rest):
            names = self._books.planner.scene.graph.name_of
            inputs = " or ".join(dict.fromkeys(repr(names(wire)) for wire in node.wires()))
            found.append(f"its input from {inputs} changed" if inputs else "its arguments changed")
        return found

    def _noun(self, node: Node) -> str:
        """Call rows files as long as each still stands for one."""
        nodes = self._books.planner.scene.graph.nodes
        while node.verb not in ("group", "split", "concat") and node.inputs:
            if any(isinstance(value, Sweep) for value in (*node.args, *node.kwargs.values())):
                break
            node = nodes[next(iter(node.inputs.values())).node]
        return "file" if node.verb == "files" else "row"

    def remember(self) -> None:
        if self._lookup is not None and self._records:
            self._lookup.store.remember(self._records)


def _summed(reasons: Sequence[str | None]) -> list[str]:
    counts = Counter(filter(None, reasons))
    files = [reason for reason in counts if reason.startswith("file `")]
    if len(files) < 3:
        return list(counts)[:3]
    others = [reason for reason in counts if not reason.startswith("file `")]
    return [
        f"{len(files):,} files changed, such as {files[0][5:].removesuffix(' changed')}",
        *others[:2],
    ]
