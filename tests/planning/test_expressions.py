"""The short cuts that expressions take change no result."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.planning import arithmetic

CELLS = ["01", "2", 3, 0, -1.5, "A1", "true", False, None]


@pytest.mark.parametrize(
    "listed", ["1, 'A1'", "'01', '3'", "'1', 2.0", "None", "'', -1.5", "True, 'FALSE'", "(3,), 0"]
)
@pytest.mark.parametrize("item", ["x", "(x,)"])
def test_a_list_of_constants_holds_the_same_rows_as_one_that_is_worked_out(item, listed):
    rows = jf.Workflow(cache=False).table([{"x": x, "value": at} for at, x in enumerate(CELLS)])
    ours, theirs = (rows.where(f"{item} in [{listed}]{more}").run() for more in ("", " + []"))
    assert ours.values == theirs.values


OPERATORS = ["+", "-", "*", "/", "//", "%", "==", "!=", "<", ">=", "and", "or", "&", "in"]
FORMS = [f"({{}} {operator} {{}})" for operator in OPERATORS]
FORMS += ["(not {})", "(-{})", "({} < {} <= {})", "({} if {} else {})", "({} in [1, 'A1', None])"]
FORMS += ["str({})", "abs({})", "max({}, {})", "({}).lower()", "({}).startswith({})"]
terms = st.recursive(
    st.sampled_from(["x", "y", "x", "y", "0", "2", "1.5", "'01'", "'A1'", "''", "None", "True"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=9,
)
KINDS = [CELLS, [0, 1, 2**62], [0.5, -2.0], ["A1", "b"], ["01", "02"], ["1", "01"], [1, None]]
columns = st.sampled_from(KINDS).flatmap(
    lambda c: st.lists(st.sampled_from(c), min_size=4, max_size=4)
)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(terms, columns, columns)
def test_whole_columns_give_what_single_rows_do(text, x, y):
    def outcome(text):
        rows = jf.Workflow(cache=False).table({"x": x, "y": y})
        try:
            return [repr(row.annotations) for row in rows.annotate(z=jf.expr(text)).run()]
        except jf.InputError as error:
            return str(error).splitlines()[1:]

    assert outcome(text) == outcome(f"[{text}][0]")  # an index is only worked out row by row


def test_a_row_is_worked_out_once_however_often_the_run_plans(uncached, monkeypatch):
    seen = []
    monkeypatch.setitem(arithmetic.FUNCTIONS, "seen", lambda n: seen.append(n) or n)
    rows = uncached.values(range(6)).filter(lambda n: n != 2).top(4).then(int).top(3)
    assert rows.then(max, jf.expr("[seen(index) * 2][0]")).run().values == [10, 8, 6]
    assert sorted(seen) == [*range(6)]
