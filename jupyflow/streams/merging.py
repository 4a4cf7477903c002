"""Reading several streams in the order in which their items arrive."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from jupyflow.planning.piping import Piping
from jupyflow.streams.blocks import Block
from jupyflow.streams.buffers import Reader, host_of
from jupyflow.streams.links import Items, Link
from jupyflow.streams.parts import Part, part_at_work
from jupyflow.streams.pipeline import Pipeline, current_pipeline
from jupyflow.streams.strands import Broken, current


def merge(**streams: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Yield `(name, item)` as the items of several streams arrive, until all have ended.

    Examples
    --------
    >>> import jupyflow as jf
    >>> def letters(word):
    ...     yield from word
    >>> def tally(a: jf.Stream, b: jf.Stream):
    ...     return sorted(jf.merge(left=a, right=b))
    >>> flow = jf.Workflow()
    >>> flow.add(tally, flow.add(letters, "ab"), flow.add(letters, "c")).run().values
    [[('left', 'a'), ('left', 'b'), ('right', 'c')]]
    """
    pipeline = current_pipeline() or Pipeline([])
    strand = current() or pipeline.loom.strand()
    own: list[Link] = []
    waiting: deque[tuple[str, Items, Reader]] = deque()
    with contextlib.ExitStack() as closing:
        for name, given in streams.items():
            if not isinstance(given, Items):
                own.append(link := _link_of(pipeline, given))
                link.below, given = strand, link.open()
                closing.callback(link.close)
            waiting.append((name, given, given.link.detach()))
        while waiting:
            if not any(map(_is_ready, waiting)):
                pipeline.loom.wait(
                    lambda: host_of(waiting[0][2]),
                    [reader.arrival for _, _, reader in waiting],
                    lambda: any(map(_is_ready, waiting)),
                    lambda: [reader.buffer.strand for _, _, reader in waiting],
                )
            while not _is_ready(waiting[0]):
                waiting.rotate(-1)
            name, items, _ = entry = waiting.popleft()
            try:
                item = next(items)
            except StopIteration:
                continue
            except Broken as broken:
                if broken.error is not None and any(broken.part is link.part for link in own):
                    raise broken.error from None
                raise
            waiting.append(entry)
            yield name, item


def _is_ready(entry: tuple[str, Items, Reader]) -> bool:
    return entry[2].ready or entry[2].closed or entry[1].link.held is not None


def _link_of(pipeline: Pipeline, items: Iterable[Any]) -> Link:
    """Make a stream of any other iterable, as part of the block that merges."""
    merging = part_at_work(pipeline)
    part = Part(merging.step if merging else -1, lambda: iter(items), (), (), Piping("block"))
    part.owner = pipeline
    block = Block(pipeline, part, ())
    block.is_source = merging is None or not (merging.piping and merging.piping.streams)
    return Link(pipeline, block, form="bare")
