"""Which functions are seen to give generators before they are called."""

import contextlib

import pytest

import jupyflow as jf
from jupyflow.graph.yielding import returns_generator


def counting(n):
    yield from range(n)


def from_an_inner_function(n):
    def items():
        yield from range(n)

    return items()


def from_a_variable(n):
    items = (i for i in range(n))
    print("made")
    return items


def from_a_call_in_a_variable(n):
    items = counting(n)
    print("made")
    return items


def a_variable_that_changes(n):
    items = counting(n)
    items = list(items)
    return items


def a_variable_of_two_kinds(n):
    items = [] if n else counting(n)
    print("made")
    return items


def a_parameter(items):
    if items is None:
        items = counting(1)
    return items


def an_inner_function_with_a_decorator(n):
    @contextlib.contextmanager
    def items():
        yield n

    return items()


def a_plain_inner_function(n):
    def items():
        return [n]

    return items()


@pytest.mark.parametrize(
    "func", [from_an_inner_function, from_a_variable, from_a_call_in_a_variable]
)
def test_a_generator_that_is_made_on_the_spot_is_foreseen(func):
    assert returns_generator(func)
    assert jf.Workflow(cache=False).values([3]).then(func).take(2).run().values == [[0, 1]]


@pytest.mark.parametrize(
    "func",
    [
        a_variable_that_changes,
        a_variable_of_two_kinds,
        a_parameter,
        an_inner_function_with_a_decorator,
        a_plain_inner_function,
    ],
)
def test_what_may_be_no_generator_is_not_taken_for_one(func):
    assert not returns_generator(func)
