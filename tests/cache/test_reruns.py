"""Which values, parameters and options make a step run again, and the reasons that are given."""

import datetime
import random
import socket
import sqlite3
import subprocess
import sys
import time
import types
import uuid

import numpy as np
import pandas as pd
import pytest

import jupyflow as jf


def computed(out, scheduler="serial", **settings):
    return out.run(scheduler, **settings).report["computed"].tolist()[1:]


def why(table):
    return table.report["why"].iloc[-1]


def scale(x, sigma=1):
    return x * sigma


def shown(_, value):
    return repr(value) + str(getattr(value, "dtype", ""))


LOOKALIKES = [
    *(1, 1.0, True, "1", b"1", np.int8(1), np.int64(1), np.array(1), [1], (1,), {1}, 0.0, -0.0),
    *(np.zeros(4, "i4"), np.zeros((2, 2), "i4"), np.zeros(4, "f4"), np.zeros(2, "i8")),
    *(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), pd.DataFrame({"a": [1]}, index=[5])),
    *({"a": 1, "b": 2}, {"b": 2, "a": 1}, None),
]


def test_values_that_look_alike_all_differ(scheduler):
    for value in LOOKALIKES:
        flow = jf.Workflow()
        outs = [
            flow.values([0]).then(shown, value=value),
            flow.add(shown, 0, flow.values([value])),
        ]
        for table in flow.run(*outs, scheduler=scheduler).values():
            assert table.values == [shown(0, value)]


def test_the_order_of_an_array_in_memory_does_not_count(scheduler):
    array = np.arange(6).reshape(2, 3)
    for value, count in (array, 1), (np.asfortranarray(array), 0):
        assert computed(jf.Workflow().values([value]).then(np.sum), scheduler) == [count]


@pytest.mark.parametrize("size", [1, 1000])
def test_an_edit_that_leaves_inputs_equal_stops_there(scheduler, size):
    first = jf.Workflow().values([1, 20]).then(min, 10)
    out = first.then(lambda x: np.full(size, x)).then(np.sum).group().then(list)
    assert computed(out, scheduler) == [2, 2, 2, 0, 1]
    flow = jf.Workflow()
    for edit, counts in ((lambda x: min(10, x)), [2, 0, 0, 0, 0]), (abs, [2, 1, 1, 0, 1]):
        out = flow.values([1, 20]).then(edit).then(lambda x: np.full(size, x))
        assert computed(out.then(np.sum).group().then(list), scheduler) == counts


def test_a_row_with_other_keys_runs_again():
    for key in "ab":
        assert computed(jf.Workflow().values({key: 1}).then(abs)) == [1]


def test_a_new_value_in_a_sweep_runs_alone(scheduler):
    out = jf.Workflow().values([1, 2]).then(scale, sigma=jf.sweep(1, 3))
    out.run(scheduler)
    out.set(sigma=jf.sweep(1, 2, 3))
    table = out.run(scheduler)
    assert table.values == [1, 2, 3, 2, 4, 6]
    assert table.report.loc["scale", ["computed", "cached", "why"]].tolist() == [2, 4, "2 new rows"]


def test_a_changed_parameter_is_named_and_the_old_results_stay():
    flow = jf.Workflow()
    first = flow.values([1, 2]).then(scale, sigma=flow.param("width", 2))
    out = first.then(abs)
    out.run()
    assert out.plan(params={"width": 3}).report["why"].tolist()[1:] == [
        "parameter `sigma` changed",
        "its input from 'scale' may change",
    ]
    assert out.run(params={"width": 3}).report["why"].tolist()[1:] == [
        "parameter `sigma` changed",
        "its input from 'scale' changed",
    ]
    assert computed(out) == [0, 0]
    flow["values"].set(items=[1, 2, 3])
    assert out.run().report.loc["scale", "why"] == "1 new row"


def test_a_parameter_changed_in_place_counts(scheduler):
    weights = [1]
    out = jf.Workflow().values([2]).then(lambda x, w: x * w[0], w=weights)
    out.run(scheduler)
    weights[0] = 5
    out.set(w=weights)
    table = out.run(scheduler)
    assert (table.values, why(table)) == ([10], "parameter `w` changed")


def test_an_expression_counts_by_its_value_for_each_row(scheduler):
    def run(doses, text):
        rows = jf.Workflow().table(pd.DataFrame({"value": [1, 1], "dose": doses}))
        table = rows.then(scale, sigma=jf.expr(text)).run(scheduler)
        return table.values, table.report["computed"].iloc[-1], why(table)

    run([1, 2], "dose * 2")
    assert run([1, 3], "dose * 2") == (
        [2, 6],
        1,
        "its input from 'table' or parameter `sigma` changed",
    )
    assert run([1, 3], "dose + dose") == ([2, 6], 0, "")
    assert run([1, 3], "dose * 3") == ([3, 9], 2, "parameter `sigma` changed")


def test_a_generator_parameter_counts_by_its_seed(scheduler):
    def run(seed):
        out = (
            jf.Workflow()
            .values([1, 2])
            .then(lambda _, g: g.random(), g=np.random.default_rng(seed))
        )
        table = out.run(scheduler)
        return table.values, table.report["computed"].sum()

    first, _ = run(0)
    assert run(0) == (first, 0)
    assert run(1)[0] != first


def test_a_group_counts_with_the_annotations_of_its_members(scheduler):
    def run(doses):
        sheet = pd.DataFrame({"value": 1, "plate": [1, 1, 2], "dose": doses})
        groups = jf.Workflow().table(sheet).group("plate")
        table = groups.then(lambda rows: rows.annotations["dose"].sum()).run(scheduler)
        return table.values, table.report["computed"].iloc[-1]

    assert run([1, 2, 3]) == ([3, 3], 2)
    assert run([1, 5, 3]) == ([6, 3], 1)


def test_steps_after_a_filter_of_groups_are_cached(scheduler):
    sheet = pd.DataFrame({"value": [1, 2, 3], "plate": [1, 1, 2]})
    out = jf.Workflow().table(sheet).group("plate").filter(lambda rows: len(rows) > 1).then(sum)
    out.run(scheduler)
    table = out.run(scheduler)
    assert (table.values, table.report["computed"].sum()) == ([3], 0)


def test_a_plan_knows_what_cached_steps_decided():
    flow = jf.Workflow()
    pieces = flow.values([2, 3]).then(range).then(list).split("i").filter(bool)
    best = pieces.then(lambda x: jf.Row(x, odd=x % 2)).where(odd=0).top(1)
    out = flow.values([1]).then(scale, sigma=jf.sweep(best))
    values = out.run().values
    assert out.plan().report["to_run"].fillna(-1).eq(0).all()
    table = out.run()
    assert (table.values, table.report["computed"].sum()) == (values, 0)


def test_logs_and_annotations_come_back(scheduler):
    def talk(x):
        print("saw", x)
        return jf.Row(x, half=x / 2)

    for first in (abs, lambda x: abs(x)):  # the second is looked up within its task
        out = jf.Workflow().values([1, 2]).then(first).then(talk)
        for _ in range(2):
            table = out.run(scheduler)
            assert [row.annotations["half"] for row in table] == [0.5, 1.0]
            assert table.logs["text"].str.strip().tolist() == ["saw 1", "saw 2"]
        assert table.report.loc["talk", "cached"] == 2


def test_changing_a_result_does_not_change_the_cache():
    out = jf.Workflow().values([1, 1000]).then(lambda n: [0] * n)
    for _ in range(3):
        values = out.run().values
        assert values == [[0], [0] * 1000]
        values[0].append(1), values[1].append(1)


def test_force_runs_the_chosen_nodes(scheduler):
    first = jf.Workflow().values([1, 2]).then(scale)
    out = first.then(abs)
    out.run(scheduler)
    assert out.plan(force=first).report.loc["scale", "why"] == "forced"
    assert computed(out, scheduler, force=first) == [2, 0]
    assert computed(out, scheduler, force=["abs"]) == [0, 2]
    assert computed(out, scheduler, force=True) == [2, 2]
    assert computed(out, scheduler) == [0, 0]


def test_a_forced_result_replaces_the_stored_one():
    out = jf.Workflow().values([1]).then(lambda _: uuid.uuid4().hex).options(cache=True)
    old, new = out.run().values, out.run(force=True).values
    assert old != new == out.run().values


def test_only_failed_rows_run_again(scheduler):
    out = jf.Workflow().values([1, 0, 2]).then(lambda x: 2 // x)
    out.run(scheduler, errors="keep")
    line = out.run(scheduler, errors="keep").report.iloc[-1]
    assert line[["cached", "failed", "why"]].tolist() == [2, 1, "1 row failed last time"]


def test_a_large_value_that_is_not_stored_is_made_again(scheduler, monkeypatch):
    monkeypatch.setenv("JUPYFLOW_CACHE_SIZE", "4 MB")
    out = jf.Workflow().values([1_000_000]).then(np.ones).then(lambda a, k: a.sum() * k, k=1)
    out.run(scheduler)
    assert computed(out, scheduler) == [0, 0]
    out.set(k=2)
    planned = out.plan().report.loc["ones", "why"]
    table = out.run(scheduler)
    assert table.values == [2e6]
    assert planned == table.report.loc["ones", "why"] == "its large value was not stored"


def connects(_):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()


def queries(path):
    sqlite3.connect(f"{path}/a.db").close()


DOUBTFUL = {
    "time": (lambda _: time.time() * 0, "reads the clock"),
    "datetime": (lambda _: datetime.datetime.now().year * 0, "reads the clock"),
    "numpy": (lambda _: np.random.default_rng().random() * 0, "makes an unseeded random generator"),
    "random": (lambda _: random.Random().random() * 0, "makes an unseeded random generator"),
    "global draw": (lambda _: np.random.rand() * 0, "draws from a global random generator"),
    "eval": (lambda _: eval("0"), "uses `eval`"),
    "server": (connects, "connects to a server"),
    "database": (queries, "opens a database"),
    "program": (lambda _: subprocess.call([sys.executable, "-S", "-c", ""]), "starts a program"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_step_is_cached_only_on_trust(name, scheduler, tmp_path):
    func, reason = DOUBTFUL[name]
    doubtful = jf.Workflow().values([str(tmp_path)]).then(func).named("doubtful")
    out = doubtful.then(str)
    out.run(scheduler)
    report = out.run(scheduler).report
    assert report["computed"].tolist() == [0, 1, 0]
    assert report.loc["doubtful", "why"].startswith("not cached")
    assert reason in report.loc["doubtful", "why"]
    doubtful.options(cache=True)
    out.run(scheduler)
    assert computed(out, scheduler) == [0, 0]
    doubtful.options(cache=None)
    assert computed(out, scheduler) == [1, 0]


def test_a_step_that_seeds_is_cached(scheduler):
    def draw(seed):
        np.random.seed(seed)
        return np.random.rand() + np.random.default_rng(seed).random()

    out = jf.Workflow().values([1, 2]).then(draw)
    assert [computed(out, scheduler) for _ in range(2)] == [[2], [0]]


def test_a_node_with_no_input_runs_each_time_but_its_descendants_do_not(scheduler):
    source = jf.Workflow().add(scale, 2)
    out = source.then(abs)
    out.run(scheduler)
    report = out.run(scheduler).report
    assert report["computed"].tolist() == [1, 0]
    assert report.loc["scale", "why"] == "not cached: it has no input"
    source.options(cache=True).run(scheduler)
    assert out.run(scheduler).report["computed"].tolist() == [0, 0]
    source.set(x=-3)
    assert out.run(scheduler).values == [3]


@pytest.mark.parametrize("option", [{"cache": False}, {"local": True}])
def test_a_node_can_opt_out(option):
    out = jf.Workflow().values([1]).then(scale).options(**option).then(abs)
    out.run()
    assert computed(out) == [1, 0]


def test_a_workflow_can_opt_out(own_cache):
    out = jf.Workflow(cache=False).values([1]).then(scale)
    assert [computed(out), computed(out), list(own_cache.iterdir())] == [[1], [1], []]


def test_a_node_with_outside_state_is_cached_only_on_trust(scheduler):
    calls = []
    out = jf.Workflow().values([1, 2]).then(lambda x: calls.append(x) or x)
    for _ in range(2):
        calls.clear()
        assert why(out.run(scheduler)).endswith("changes closure `calls`")
        assert calls == [1, 2]
    out.options(cache=True)
    assert [computed(out, scheduler) for _ in range(2)] == [[2], [0]]


def test_state_that_shows_late_acts_as_in_a_plain_loop(scheduler):
    state = types.SimpleNamespace(bonus=0)

    def bump(box):
        box.bonus += 10

    def step(x):
        if x == 3:
            bump(state)
        return x + state.bonus

    flow = jf.Workflow()
    rows = flow.values({x: x for x in (1, 2, 4, 5)})
    out = rows.then(step).then(abs).group().then(list)
    assert out.run(scheduler).values == [[1, 2, 4, 5]]
    rows.set(items={x: x for x in range(1, 6)})
    for _ in range(2):
        state.bonus = 0
        assert out.run(scheduler).values == [[1, 2, 13, 14, 15]]
        assert state.bonus == 10


def test_a_global_connection_is_cached_only_on_trust(notebook):
    notebook(
        "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
        "def f(x): return db.execute('select ?', [x]).fetchone()[0]\n"
        "out = jf.Workflow().values([1]).then(f)"
    )
    out = notebook("out")
    assert why(out.run("serial")) == "not cached: global `db` is a connection"
    out.options(cache=True, local=True)
    assert [computed(out) for _ in range(2)] == [[1], [0]]
    notebook("db.close()")


def test_a_step_that_gives_a_group_is_not_cached():
    out = jf.Workflow().values([1, 2]).group().then(lambda rows: rows[:1])
    assert why(out.run()) == "not cached: it gives a `jf.Rows`"
    assert computed(out) == [0, 1]


def test_a_step_that_appends_to_a_file_runs_each_time(tmp_path):
    def note(path):
        with open(path, "a") as file:
            file.write("x")

    out = jf.Workflow().values([tmp_path / "log"]).then(note)
    for _ in range(2):
        assert why(out.run()) == "not cached: changes a file that it reads"
    assert (tmp_path / "log").read_text() == "xx"


def test_trust_does_not_hide_a_changed_parameter():
    def timed(k):
        return lambda: k + 0 * time.time()

    out = jf.Workflow().values([1]).then(lambda _, how: how[0](), how=(timed(1),))
    assert out.options(cache=True).run().values == [1]
    out.set(how=(timed(2),))
    table = out.run()
    assert table.values == [2]
    assert why(table).startswith("not cached: parameter `how` is")


def test_trust_does_not_hide_changed_code():
    def timed(k):
        return lambda _: k + 0 * time.time()

    for k in (1, 2):
        assert jf.Workflow().values([1]).then(timed(k)).options(cache=True).run().values == [k]


def test_a_workflow_inside_a_step_passes_on_what_it_read(tmp_path):
    stem = str(tmp_path / "gain")

    def inner():
        return jf.Workflow().values([1]).then(lambda _: np.load(stem + ".npy").item()).run().values

    out = jf.Workflow().values([1]).then(lambda _: inner())
    for k in (1, 2):
        np.save(stem + ".npy", k)
        inner()
        assert out.run("serial").values == [[k]]
