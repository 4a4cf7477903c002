"""A list of constants after `in` is read once, and means what any other list does."""

import pytest

import jupyflow as jf

CELLS = ["01", "2", 3, 0, -1.5, "A1", "true", False, None]


@pytest.mark.parametrize(
    "listed", ["1, 'A1'", "'01', '3'", "'1', 2.0", "None", "'', -1.5", "True, 'FALSE'", "(3,), 0"]
)
@pytest.mark.parametrize("item", ["x", "(x,)"])
def test_it_holds_the_same_rows_as_a_list_that_is_worked_out(item, listed):
    rows = jf.Workflow(cache=False).table([{"x": x, "value": at} for at, x in enumerate(CELLS)])
    ours, theirs = (rows.where(f"{item} in [{listed}]{more}").run() for more in ("", " + []"))
    assert ours.values == theirs.values
