"""A bad row fails by name, and takes with it only what depends on it."""

import dataclasses
import sys
import threading

import numpy as np
import pytest
import tifffile

import jupyflow as jf
from jupyflow.nodes import image


def invert(n):
    return 12 // n


def test_a_truncated_file_costs_one_row_and_is_named(uncached, scheduler, tmp_path):
    for n in range(60):
        tifffile.imwrite(tmp_path / f"w{n}.tif", np.full((16, 16), n, np.uint8))
    bad = tmp_path / "w37.tif"
    bad.write_bytes(bad.read_bytes()[:100])
    with pytest.raises(jf.RunError, match=r"(?s)'read' failed in 1 of 60.*#well=37") as caught:
        uncached.files(tmp_path / "w{well}.tif").then(image.read).then(np.max).run(scheduler)
    partial = caught.value.partial
    assert partial.values == [n for n in range(60) if n != 37]
    assert partial.report.loc["max", ["computed", "failed", "skipped"]].tolist() == [59, 0, 1]


def test_the_error_has_the_users_traceback_and_exception(uncached, scheduler):
    with pytest.raises(jf.RunError) as caught:
        uncached.values({"A": 1, "B": 0}, key="well").then(invert).run(scheduler)
    assert "return 12 // n" in str(caught.value)
    assert "task.py" not in str(caught.value)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("cache", [False, True])
def test_keep_returns_the_rest_and_lists_the_errors(scheduler, cache):
    numbers = jf.Workflow(cache=cache).values([n % 500 for n in range(1, 2001)])
    for _ in range(2):
        table = numbers.then(invert).named(f"invert{_}").then(float).run(scheduler, "keep")
        assert table.values == [12 // (n % 500) for n in range(1, 2001) if n % 500]
        assert list(table.errors["index"]) == [499, 999, 1499, 1999]
        assert list(table.errors) == ["node", "index", "error", "traceback"]


def test_stop_runs_nothing_after_the_failure(uncached):
    with pytest.raises(jf.RunError) as caught:
        uncached.values([1, 2, 0, *[3] * 500]).then(invert).run("serial", errors="stop")
    assert caught.value.partial.values == [12, 6]


def test_stop_does_not_wait_for_other_workers(uncached, until):
    def step(n):
        until(lambda: n == 0)
        raise ValueError("the first")

    with pytest.raises(jf.RunError, match=r"failed in 1 of") as caught:
        uncached.values([0, 1]).then(step).run("processes", errors="stop", workers=2)
    assert list(caught.value.partial.errors["error"]) == ["ValueError: the first"]


def test_an_independent_branch_finishes(uncached, scheduler):
    numbers = uncached.values([0, 1])
    with pytest.raises(jf.RunError) as caught:
        uncached.run(numbers.then(invert), numbers.then(str), scheduler=scheduler)
    assert {k: t.values for k, t in caught.value.partial.items()} == {
        "invert": [12],
        "str": ["0", "1"],
    }


@pytest.mark.parametrize(("partial", "sums"), [(False, [7]), (True, [12, 7])])
def test_a_group_that_lost_a_member_fails_unless_partial(uncached, scheduler, partial, sums):
    lines = [{"well": w, "value": v} for w, v in zip("AABB", [1, 0, 3, 4], strict=True)]
    groups = uncached.table(lines).then(invert).group(by="well", partial=partial)
    assert groups.then(sum).run(scheduler, errors="keep").values == sums


def test_a_group_that_may_have_lost_a_member_fails(uncached, scheduler):
    def parity(n):
        return jf.Row(invert(n), odd=n % 2)

    table = uncached.values([1, 2, 0]).then(parity).group(by="odd").then(sum).run(scheduler, "keep")
    assert table.values == []
    assert list(table.errors["index"]) == [2]


def test_a_failed_lookup_fails_only_its_partners(uncached, scheduler):
    wells = uncached.table([{"#plate": p, "#well": w, "value": w} for p in "PQ" for w in range(50)])
    flats = uncached.values({"P": 0, "Q": 12}, key="plate").then(invert)
    table = wells.then(max, flats).run(scheduler, errors="keep")
    assert table.values == [1, *range(1, 50)]
    assert table.report.loc["max", "skipped"] == 50


def test_a_node_whose_first_twenty_steps_fail_stops(uncached, scheduler):
    table = uncached.values([0] * 5000).then(abs).then(invert).run(scheduler, errors="keep")
    assert table.report.loc["invert", ["failed", "skipped"]].tolist() == [20, 4980]
    assert "first 20 steps" in table.notes[0]


def test_one_success_among_the_first_twenty_keeps_a_node_going(uncached, scheduler):
    table = uncached.values([*[0] * 19, 1, *[0] * 100, 2]).then(invert).run(scheduler, "keep")
    assert table.values == [12, 6]


def test_retries_run_a_step_again_on_a_fresh_argument(uncached, scheduler, tmp_path):
    def flaky(array):
        array += 1
        with open(tmp_path / "tries", "a") as file:
            file.write("x")
        if len((tmp_path / "tries").read_text()) < 3:
            raise OSError("not yet")
        return array.tolist()

    table = uncached.values([2]).then(np.zeros).then(flaky).options(retries=2).run(scheduler)
    assert table.values == [[1, 1]]
    assert table.logs["text"][0].count("not yet") == 2


class TwoArguments(Exception):
    def __init__(self, well, cause):
        super().__init__(f"{well} is {cause}")


class Locked(Exception):
    def __init__(self):
        self.lock = threading.Lock()


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    well: str


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def test_any_exception_fails_just_its_step(uncached, scheduler):
    def step(n):
        if n == 5:
            sys.exit(3)
        if n < 5:
            raise [TwoArguments("A", "dry"), Locked(), Frozen("B"), Unprintable(), StopIteration][n]
        return n

    with pytest.raises(jf.RunError, match="A is dry") as caught:
        uncached.values(range(7)).then(step).run(scheduler)
    assert caught.value.partial.values == [6]
    kinds = [text.split(":")[0].split(".")[-1] for text in caught.value.partial.errors["error"]]
    assert kinds == [
        "TwoArguments",
        "Locked",
        "Frozen",
        "Unprintable",
        "StopIteration",
        "SystemExit",
    ]


def test_a_syntax_error_is_listed_by_its_message(uncached):
    with pytest.raises(jf.RunError, match="#index=0  SyntaxError"):
        uncached.values(["1 +"]).then(compile, "text", "eval").run()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scheduler": "proceses"}, "Did you mean 'processes'"),
        ({"errors": "ignore"}, '"keep"'),
        ({"workers": 0}, "whole number"),
    ],
)
def test_a_wrong_setting_lists_the_right_ones(uncached, settings, words):
    with pytest.raises(jf.GraphError, match=words):
        uncached.values([1]).run(**settings)


def test_an_undecodable_file_name_shows_in_errors_and_groups(uncached):
    rows = uncached.values({"\udcff": 0}, key="name")
    assert rows.then(lambda n: 1 / n).run(errors="keep").errors.name.tolist() == ["\udcff"]
    assert rows.group().run().values[0].annotations.name.tolist() == ["\udcff"]
