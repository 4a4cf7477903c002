"""A step may change its arguments, and nothing else sees it."""

import threading
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jupyflow as jf

TABLE = np.zeros((4, 3))


class Box:
    def __init__(self):
        self.items = [0]


def make(kind):
    return {
        "array": lambda: np.zeros(3),
        "large array": lambda: np.zeros(400_000),
        "view": lambda: np.zeros((4, 6))[::2, ::2],
        "read-only": lambda: np.broadcast_to(0.0, 5),
        "masked": lambda: np.ma.zeros(3),
        "global": lambda: TABLE,
        "view of a global": lambda: TABLE[1],
        "list": lambda: [0],
        "nested": lambda: {"a": ([0],)},
        "frame": lambda: pd.DataFrame({"a": [0.0], "cells": [[0]]}),
        "xarray": lambda: xr.DataArray(np.zeros(3), attrs={"n": [0]}),
        "object": Box,
    }[kind]()


KINDS = ["array", "large array", "view", "read-only", "masked", "global", "view of a global"]
KINDS += ["list", "nested", "frame", "xarray", "object"]


def parts(value):
    if isinstance(value, pd.DataFrame):
        return [value["a"].array, value["cells"][0]]
    if isinstance(value, xr.DataArray):
        return [value.values, value.attrs["n"]]
    if isinstance(value, dict):
        return [value["a"][0]]
    return [value.items if isinstance(value, Box) else value]


def peak(value):
    return max(np.max(np.asarray(part)) for part in parts(value))


def spoil(value):
    if isinstance(value, pd.DataFrame):
        value.loc[0, "a"] += 1
    for part in parts(value)[isinstance(value, pd.DataFrame) :]:
        part[0] += 1
    return peak(value)


@pytest.mark.parametrize("cache", [False, True])
def test_other_branches_and_the_next_run_see_the_original(scheduler, cache):
    flow = jf.Workflow(cache=cache)
    made = flow.values(KINDS).then(make)
    outs = made.then(spoil), made.then(peak), made.then(spoil), made
    for force in (None, outs[:3]):
        first, seen, second, kept = flow.run(*outs, scheduler=scheduler, force=force).values()
        assert first.values == second.values == [1] * len(KINDS)
        assert seen.values == [*map(peak, kept.values)] == [0] * len(KINDS)


def test_the_only_reader_does_not_change_a_global_that_was_returned(uncached, scheduler):
    table = uncached.values(KINDS * 3).then(make).then(spoil).run(scheduler)
    assert set(table.values) == {1}
    assert not TABLE.any()
    assert not table.report["why"].any()


def test_the_users_sources_and_parameters_stay_as_they_were(uncached, scheduler):
    def both(value, other):
        return spoil(value), spoil(other)

    values, others = [*map(make, KINDS)], [*map(make, KINDS)]
    table = uncached.values(values).then(both, other=jf.sweep(*others)).run(scheduler)
    assert set(table.values) == {(1, 1)}
    assert {*map(peak, values), *map(peak, others)} == {0}


def test_each_step_gets_its_own_lookup(uncached, scheduler):
    wells = uncached.table([{"#plate": k, "#well": w, "value": 0} for k in KINDS for w in range(5)])
    flats = uncached.values({kind: kind for kind in KINDS}, key="plate").then(make)
    assert set(wells.then(lambda _, flat: spoil(flat), flats).run(scheduler).values) == {1}


def test_one_value_given_twice_is_two_copies(uncached, scheduler):
    made = uncached.values(KINDS).then(make)
    assert set(made.then(lambda a, b: (spoil(a), peak(b)), made).run(scheduler).values) == {(1, 0)}


def test_members_and_pieces_are_private(uncached, scheduler):
    def twice(rows):
        return {*map(spoil, rows), *map(spoil, rows)}

    made = uncached.values(KINDS).then(make)
    pieces = made.then(lambda value: [value, value]).split("copy").then(spoil)
    groups, pieces = uncached.run(made.group().then(twice), pieces, scheduler=scheduler).values()
    assert groups.values == [{1}]
    assert set(pieces.values) == {1}


def test_a_table_gives_a_new_copy_each_time(uncached, scheduler):
    table = uncached.values(KINDS).then(make).run(scheduler)
    assert {*map(spoil, table.values), *(spoil(row.value) for row in table)} == {1}


def test_what_cannot_be_copied_is_shared_and_the_rest_is_not(uncached, scheduler):
    def step(_, kit):
        return id(kit["lock"]), spoil(kit["array"])

    kit = {"lock": threading.Lock(), "array": np.zeros(3)}
    table = uncached.values(range(5)).then(step, kit).run(scheduler)
    assert set(table.values) == {(id(kit["lock"]), 1)}


def test_a_large_array_is_mapped_and_not_copied(uncached, scheduler):
    def step(_, weights):
        owner = weights
        while isinstance(owner, np.ndarray):
            owner = owner.base
        return type(getattr(owner, "obj", owner)).__name__, spoil(weights)

    table = uncached.values(range(20)).then(step, np.zeros(1_000_000)).run(scheduler)
    assert set(table.values) == {("mmap", 1)}


class Forest:
    """A model that takes long to rebuild, and counts how often that happens."""

    def __init__(self, tally):
        self.tally, self.trees = tally, [[Fraction(n)] for n in range(6000)]

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.tally, "a") as file:
            file.write("x")


@pytest.mark.parametrize("scheduler", ["serial", "processes", "cluster"], indirect=True)
def test_a_large_model_is_not_rebuilt_for_each_step(uncached, scheduler, tmp_path):
    model = Forest(tmp_path / "tally")
    table = uncached.values(range(100)).then(lambda n, m: m.trees[n][0], model).run(scheduler)
    assert table.values == [*range(100)]
    assert len(model.tally.read_text()) < 20


@pytest.mark.parametrize("scheduler", ["serial", "processes"], indirect=True)
@pytest.mark.parametrize("first", [0, 12])
def test_a_large_model_is_private_all_the_same(uncached, scheduler, tmp_path, first):
    def step(n, model):
        before = model.trees[0][0]
        model.trees[0][0] += n >= first
        return before

    model = Forest(tmp_path / "tally")
    assert set(uncached.values(range(20)).then(step, model).run(scheduler).values) == {0}
    assert model.trees[0] == [0]
