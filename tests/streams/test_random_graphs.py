"""Random graphs of streams, with tiny buffers, against the same functions on lists."""

import itertools
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.streams import buffers, links, spilling


@jf.node(streams="items", outputs="count")
def source(n):
    yield from range(n)
    return n


def twice(items):
    for item in items:
        yield from (item, item + 1)


def held_back(items):
    yield from reversed(list(items))


def chained(a, b):
    yield from b
    yield from a


def zipped(a, b):
    yield from map(max, a, b)


def lagging(a, b):
    yield from map(min, itertools.islice(a, 7, None), b)


def merged(a, b):
    yield from sorted(item for _, item in jf.merge(a=a, b=b))


def ignoring(a, b):
    yield from b


@jf.node(streams=("even", "odd"), outputs="count")
def dealt(items):
    count = 0
    for count, item in enumerate(items, 1):  # noqa: B007
        yield "odd" if item % 2 else "even", item
    return count


def total(items: jf.Stream):
    return sum(items)


def shift(item, by):
    return (item + by) % 101


def grow(flow, streams, values, kind, first, second, n):
    """Add one node to the outputs, each of which is paired with what it must give."""
    (a, xs), (b, ys) = streams[first % len(streams)], streams[second % len(streams)]
    value, v = values[second % len(values)]
    if kind == "source":
        made = flow.add(source, n)
        streams.append((made["items"], list(range(n))))
        values.append((made["count"], n))
    elif kind in (twice, held_back):
        streams.append((a.then(kind), list(kind(xs))))
    elif callable(kind):
        streams.append((a.then(kind, b), list(kind(iter(xs), iter(ys)))))
    elif kind == "deal":
        made = a.then(dealt)
        streams.append((made["even"], [x for x in xs if not x % 2]))
        streams.append((made["odd"], [x for x in xs if x % 2]))
        values.append((made["count"], len(xs)))
    elif kind == "shift":
        streams.append((a.then(shift, by=value), [shift(x, v) for x in xs]))
    elif kind == "pair":
        streams.append((a.then(shift, a.then(abs)), [shift(x, x) for x in xs]))
    elif kind == "take":
        streams.append((a.take(n // 3), xs[: n // 3]))
    elif kind == "filter":
        streams.append((a.filter(lambda x: x % 3), [x for x in xs if x % 3]))
    elif kind == "total":
        values.append((a.then(total), sum(xs)))
    elif kind == "split":
        values.append((a.split("i").group().then(sum), sum(xs)))
    elif kind == "group":
        values.append((value.group().then(sum), v))
    else:
        values.append((value.then(abs), v))


KINDS = [twice, held_back, chained, zipped, lagging, merged, ignoring]
KINDS += [
    "source",
    "deal",
    "shift",
    "shift",
    "pair",
    "take",
    "filter",
    "total",
    "split",
    "group",
    "",
]
_places = st.integers(-3, 3)
NODES = st.tuples(st.sampled_from(KINDS), _places, _places, st.integers(0, 40))


@settings(max_examples=200)
@given(st.lists(NODES, min_size=3, max_size=12), st.integers(1, 3), st.booleans(), st.data())
def test_they_never_stall_and_equal_the_same_graph_on_lists(nodes, room, eager, data):
    flow, streams, values = jf.Workflow(cache=False), [], []
    made = flow.add(source, 30)
    streams.append((made["items"], list(range(30))))
    values.append((made["count"], 30))
    for node in nodes:
        grow(flow, streams, values, *node)
    outs = [*streams, *values]
    wanted = [streams[-1], *data.draw(st.lists(st.sampled_from(outs), max_size=4))]
    with (
        mock.patch.object(buffers, "MOST_ITEMS", room),
        mock.patch.object(spilling, "PAGE", 100),
        mock.patch.multiple(links, _HANDING=0, _WORTH_A_THREAD=0 if eager else 1e9),
    ):
        run = flow.start(*(out for out, _ in wanted), scheduler="serial")
        try:
            tables = run.result(60)
        finally:
            run.stop()
            run.stop()
    for out, expected in wanted:
        assert tables[out.name].values == [expected]
