"""Streams against RxPY and streamz, their delay, and their memory."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jupyflow as jf
from benchmarks.measuring import Result, peak_memory, race

# Five functions, not one five times, so that no call site is luckier than a user's would be.
FUNCTIONS = [lambda x: x + 1, lambda x: x * 2, lambda x: x - 3, lambda x: x // 2, lambda x: x + 5]


def numbers(n):
    yield from range(n)


def total(items: jf.Stream):
    return sum(items)


def block(items, func):
    for item in items:
        yield func(item)


def _ours(n, as_blocks):
    out = jf.Workflow().add(numbers, n)
    for func in FUNCTIONS:
        out = out.then(block, func=func) if as_blocks else out.then(func)
    return out.then(total).run().values[0]


def per_item_functions(_: Path) -> Iterator[Result]:
    import reactivex
    from reactivex import operators

    def theirs():
        found = []
        reactivex.from_iterable(numbers(n)).pipe(*map(operators.map, FUNCTIONS)).subscribe(
            found.append
        )
        return sum(found)

    n = 2_000_000
    ours, peer = race(lambda: _ours(n, False), theirs, rounds=5)
    work = "5 per-item functions, an item"
    yield Result(work, "RxPY", ours / n * 1e6, peer / n * 1e6, faster=1.5, unit="µs")


def generator_blocks(_: Path) -> Iterator[Result]:
    import streamz

    def theirs():
        out = source = streamz.Stream()
        for func in FUNCTIONS:
            out = out.map(func)
        found = out.sink_to_list()
        for item in numbers(n):
            source.emit(item)
        return sum(found)

    n = 200_000
    ours, peer = race(lambda: _ours(n, True), theirs, rounds=3)
    work = "5 generator blocks, an item"
    yield Result(work, "streamz", ours / n * 1e6, peer / n * 1e6, faster=10, unit="µs")


@jf.node(live=True)
def _stamps(n):
    for _ in range(n):
        time.sleep(0.01)
        yield time.perf_counter()


def stream_delay(_: Path) -> Iterator[Result]:
    out = jf.Workflow().add(_stamps, 1000)
    for _ in range(5):
        out = out.then(block, func=float)
    delays = out.then(lambda stamp: time.perf_counter() - stamp).start().result().values[0]
    median, worst = np.percentile(delays, [50, 99]) * 1e3
    work = f"Delay through 5 blocks at 100 items a second, median (99th percentile: {worst:.2f} ms)"
    yield Result(work, "the limit", median, 1, within=1, unit="ms")


_LONG = """
import jupyflow as jf
from benchmarks.streams import block, numbers, total
items = jf.Workflow().add(numbers, {n}).then(lambda n: (n, str(n)))
firsts = items.then(block, func=lambda pair: pair[0])
items.flow.run(firsts.then(total), items.then(len).then(total))
"""
_ENDLESS = """
import time, numpy as np, jupyflow as jf
@jf.node(live=True)
def camera():
    while True:
        yield np.ones(500_000)
run = jf.Workflow().add(camera).then(lambda frame: time.sleep(0.01)).start()
time.sleep({seconds})
run.stop()
run.result()
"""


def stream_memory(_: Path) -> Iterator[Result]:
    short, long = (peak_memory(_LONG.format(n=n)) for n in (100_000, 10_000_000))
    work = "Memory for ten million items in two branches"
    yield Result(work, "100,000 items", long, short, within=1.1, unit="MB")
    short, long = (peak_memory(_ENDLESS.format(seconds=seconds)) for seconds in (2, 20))
    work = "Memory for an endless source of 4 MB frames and a slow sink, 20 s"
    yield Result(work, "2 s", long, short, within=1.1, unit="MB")


BENCHMARKS = [per_item_functions, generator_blocks, stream_delay, stream_memory]
