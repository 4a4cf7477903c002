"""What each kind of function does with a stream."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pytest

import jupyflow as jf


def count(n):
    yield from range(n)


def endless():
    yield from itertools.count()


def doubled(items):
    for item in items:
        yield 2 * item


def total(items: Iterator):
    return sum(items)


def test_each_row_is_a_pipeline_on_every_scheduler(uncached, scheduler):
    streams = uncached.values({"a": 2, "b": 3}, key="subject").then(count).then(doubled)
    table = streams.then(pow, exp=jf.sweep(1, 2)).run(scheduler)
    assert table.keys == ("subject", "exp")
    assert table.values == [[0, 2], [0, 4], [0, 2, 4], [0, 4, 16]]


@pytest.mark.parametrize(
    "annotation", [Iterator, Iterable[int], jf.Stream, jf.Stream[int], "Iterator[int]"]
)
def test_an_annotated_parameter_gets_the_stream_and_its_value_is_a_row(uncached, annotation):
    def summed(items):
        return sum(items)

    summed.__annotations__["items"] = annotation
    assert uncached.values([3, 4]).then(count).then(summed).then(str).run().values == ["3", "6"]


def test_other_inputs_are_matched_and_stay_fixed(uncached):
    streams = uncached.values({"a": 2, "b": 3}, key="subject").then(count)
    gains = uncached.values({"b": 100, "a": 10}, key="subject")
    assert streams.then(lambda x, g: x * g, g=gains).run().values == [[0, 10], [0, 100, 200]]
    assert gains.then(lambda g, x: g + x, streams).run().values == [[100, 101, 102], [10, 11]]


def test_a_source_runs_once_however_many_read_it(uncached, tmp_path):
    def source(log):
        with open(log, "a") as file:
            file.write("x")
        yield from range(4)

    items = uncached.add(source, tmp_path / "log")
    scaled = items.then(lambda x, by: x * by, by=jf.sweep(1, 2, 3)).then(total)
    tables = uncached.run(scaled, items, items.split("i"), items.group())
    assert tables["total"].values == [6, 12, 18]
    assert [list(rows) for rows in tables["group"].values] == [[[0, 1, 2, 3]]]
    assert (tmp_path / "log").read_text() == "x"


def test_several_streams_give_one_item_each(uncached):
    items = uncached.add(count, 3)
    assert items.then(lambda a, b: (a, b), items.then(doubled)).run().values == [
        [(0, 0), (1, 2), (2, 4)]
    ]


@pytest.mark.parametrize(("first", "second", "ended"), [(2, 3, "a"), (3, 2, "b")])
def test_unequal_lengths_are_an_error(uncached, first, second, ended):
    pairs = uncached.add(
        lambda a, b: a + b, uncached.add(count, first), uncached.add(count, second)
    )
    with pytest.raises(jf.RunError, match=f"'{ended}' ended after 2 items"):
        pairs.run()


def test_an_optional_stream_with_no_partner_is_none(uncached):
    def both(a, b):
        yield list(a), b and list(b)

    a = uncached.values({"x": 1, "y": 2}, key="k").then(count)
    b = uncached.values({"y": 3}, key="k").then(count)
    assert a.then(both, b).match(optional="b").run().values == [
        [([0], None)],
        [([0, 1], [0, 1, 2])],
    ]


def test_filter_and_take_choose_items(uncached):
    odd = uncached.add(endless).filter(lambda n: n % 2)
    assert odd.take(3).run().values == [[1, 3, 5]]
    assert odd.take(0).run().values == [[]]
    assert odd.take(2).collect().then(len).run().values == [2]


def test_take_asks_for_no_more_than_it_gives(uncached):
    def source():
        yield 1
        raise AssertionError

    assert uncached.add(source).take(1).run().values == [[1]]


def test_take_on_ordinary_rows_points_to_head(uncached):
    with pytest.raises(jf.RunError, match=r"take needs a stream(.|\n)*\.head"):
        uncached.values([1]).take(1).run()


def test_row_verbs_choose_among_streams(uncached):
    streams = uncached.values([1, 2, 3]).then(count).annotate(big=jf.expr("index > 0"))
    assert streams.where(big=True).head(1).then(total).run().values == [1]
    both = uncached.concat(streams.where(index=1), streams.where(index=2))
    assert both.then(str).run().values == [["0", "1"], ["0", "1", "2"]]
    assert streams.then(doubled).options(bypass=True).top(score=len).run().values == [[0, 1, 2]]


def test_a_stream_is_refused_where_only_a_value_serves(uncached):
    stream, rows = uncached.add(count, 2), uncached.values([1])
    for out in (
        uncached.concat(stream, rows, key="from"),
        rows.annotate(stream),
        rows.then(pow, exp=jf.sweep(stream)),
    ):
        with pytest.raises(jf.GraphError, match=r"stream 'count'(.|\n)*\.collect"):
            out.run()


def test_annotations_pass_per_item_functions_and_reach_the_rows(scheduler):
    def trials():
        for n in range(3):
            yield jf.Row(n, marker=f"S{n}")

    flow = jf.Workflow()
    items = flow.add(trials).then(lambda n: jf.Row(n + 1, odd=n % 2)).filter(lambda n: n != 2)
    items = items.then(lambda a, b: a * b, items)
    assert list(items.take(5).split("trial").run(scheduler)) == [
        jf.Row(1, trial=0, marker="S0", odd=0),
        jf.Row(9, trial=1, marker="S2", odd=0),
    ]
    assert [row.annotations["marker"] for row in items.split("marker").run()] == ["S0", "S2"]
    assert items.run().values == [[1, 9]]


def test_a_block_can_ask_for_rows(uncached):
    def markers(items: jf.Stream[jf.Row]):
        return [(row.value, row.annotations.get("m")) for row in items]

    def source():
        yield jf.Row(1, m="a")
        yield from range(2, 50)

    assert uncached.add(source).then(markers).run().values == [
        [(1, "a"), *((n, None) for n in range(2, 50))]
    ]


def test_a_per_item_function_with_outputs_gives_a_stream_of_each(uncached):
    @jf.node(outputs=("whole", "rest"))
    def halve(n):
        return divmod(n, 2)

    halves = uncached.add(count, 4).then(halve)
    tables = uncached.run(halves["whole"], halves["rest"])
    assert [table.values for table in tables.values()] == [[[0, 0, 1, 1]], [[0, 1, 0, 1]]]


def _wrapped(func):
    @functools.wraps(func)
    def wrapper(*args):
        return func(*args)

    return wrapper


class _Source:
    def __call__(self, n):
        yield from range(n)


def _promised(n) -> Iterator[int]:
    return map(int, range(n))


def _hidden(n):
    made = count(n)
    return made


@pytest.mark.parametrize(
    "source",
    [
        *(lambda n: (i for i in range(n)), lambda n: count(n), functools.partial(count)),
        *(_wrapped(count), _Source(), _promised, _hidden, lambda n: jf.Row(_hidden(n), a=1)),
    ],
)
@pytest.mark.parametrize("scheduler", ["serial", "processes"], indirect=True)
def test_any_function_that_gives_a_generator_gives_a_stream(source, scheduler):
    squares = jf.Workflow().values([2, 3]).then(abs).then(source).then(lambda x: x * x)
    for _ in range(2):
        assert squares.then(total).group().then(list).run(scheduler).values == [[1, 5]]


def test_a_row_around_a_generator_annotates_the_streams_row():
    out = jf.Workflow().values([2, 3]).then(lambda n: jf.Row(_hidden(n), size=n)).then(total)
    for _ in range(2):
        assert list(out.where(size=3).run()) == [jf.Row(3, index=1, size=3)]


def test_a_function_of_a_stream_may_turn_out_to_give_one(uncached):
    def lazily(items: Iterator):
        made = (2 * item for item in items)
        return made

    def mapped(items: Iterator):
        return map(str, items)

    assert uncached.add(endless).then(lazily).take(3).run().values == [[0, 2, 4]]
    assert uncached.add(count, 2).then(mapped).run().values == [["0", "1"]]
    assert uncached.add(count, 2).then(_wrapped(doubled)).run().values == [[0, 2]]


def test_a_decorator_that_lists_a_generator_gives_a_value(uncached):
    listed = functools.wraps(count)(lambda n: list(count(n)))
    assert uncached.add(listed, 3).then(len).run().values == [3]


def test_one_function_can_serve_values_and_streams(uncached):
    def negated(x: int | jf.Stream[int]) -> int | jf.Stream[int]:
        return -x if isinstance(x, int) else map(negated, x)

    assert uncached.values([1]).then(negated).run().values == [-1]
    assert uncached.add(count, 3).then(negated).run().values == [[0, -1, -2]]


def test_a_generator_for_one_item_is_refused(uncached):
    with pytest.raises(jf.RunError, match="generator as one item"):
        uncached.add(count, 2).then(lambda n: count(n)).run()


def test_a_custom_writer_gets_the_bare_items(uncached, tmp_path):
    def source():
        yield jf.Row("a", n=1)
        yield "b"

    def writer(path, items):
        Path(path).write_text("".join(items))

    (path,) = uncached.add(source).write(tmp_path / "all.txt", writer).run().values
    assert path.read_text() == "ab"


def test_hundreds_of_blocks_in_a_row(uncached):
    def passed(items):
        yield from items

    out = uncached.add(count, 100)
    for _ in range(300):
        out = out.then(passed).then(abs)
    assert out.then(total).run().values == [4950]


def test_one_stream_may_have_a_thousand_readers(uncached, tmp_path):
    def source(log):
        with open(log, "a") as file:
            file.write("x")
        yield from range(3)

    shifted = uncached.add(source, tmp_path / "log").then(np.add, jf.sweep(range(1000), name="by"))
    assert shifted.then(total).run("serial").values == [3 + 3 * n for n in range(1000)]
    assert (tmp_path / "log").read_text() == "x"


def test_prints_stay_with_their_block_and_row(uncached, scheduler, capfd):
    def talk(n):
        for i in range(n):
            if i == n - 1:
                print("last of", n)
            yield i
        print("bye")

    def echo(n):
        if n == 500:
            print("saw", n)
        return n

    items = uncached.values([2, 1000]).then(talk)
    table = uncached.run(items.then(abs).then(echo).then(total), items, scheduler=scheduler)[
        "total"
    ]
    assert table.logs.to_numpy().tolist() == [
        ["talk", 0, "last of 2\nbye\n"],
        ["talk", 1, "last of 1000\nbye\n"],
        ["echo", 1, "saw 500\n"],
    ]
    assert capfd.readouterr().out == ""


def test_a_plan_counts_pipelines_and_calls_nothing(uncached):
    steps = uncached.values([1, 2]).then(count).then(doubled).plan().steps
    assert steps == {"values": 2, "count": 2, "doubled": 2}


@pytest.mark.parametrize(
    "add",
    [
        lambda out: out.write("{index}.json"),
        lambda out: out.where(index=0),
        lambda out: out.filter(bool),
        lambda out: out.group(),
        lambda out: out.split("i"),
        lambda out: out.take(1),
        lambda out: out.flow.concat(out, out.flow.values([5])),
    ],
)
def test_a_bypassed_verb_passes_rows_and_streams_on(uncached, add, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = uncached.values([0, 2])
    for out, wanted in ((rows, ["0", "2"]), (rows.then(count), [[], ["0", "1"]])):
        assert add(out).options(bypass=True).then(str).run().values == wanted
    assert not any(tmp_path.iterdir())


def test_a_function_of_a_whole_list_is_told_of_collect(uncached):
    def counted(items: Iterator):
        return len(items)

    for func in (len, counted):
        with pytest.raises(jf.RunError, match=r"\.collect\(\)"):
            uncached.add(count, 2).then(func).run()


def test_a_recording_is_not_overwritten_by_its_own_replay(uncached, tmp_path):
    (path,) = uncached.add(count, 3).write(tmp_path / "raw.jsonl").run().values
    for source in (uncached.add(jf.replay, str(path)), uncached.values([path]).then(jf.replay)):
        with pytest.raises(jf.MatchError, match="would overwrite"):
            source.then(abs).write(path).run()
    assert list(jf.replay(path)) == [0, 1, 2]
