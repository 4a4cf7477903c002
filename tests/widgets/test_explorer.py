from collections.abc import Sequence

import ipywidgets as w
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.data.spelling import natural_key
from jupyflow.widgets.browsing import Browser
from jupyflow.widgets.explorer import explore
from jupyflow.widgets.scope import Scope
from jupyflow.widgets.viewer import Viewer
from tests.widgets.seeing import choose, lines, markup, press, the, words


@pytest.fixture
def plate(uncached):
    cells = [
        {"#well": f"A{n}", "site": f"0{n % 2 + 1}", "dose": n % 4 or None, "value": (n * 7) % 25}
        for n in range(1, 26)
    ]
    return uncached.table(cells).run()


def wells(view):
    return [line[0] for line in lines(view)[1:]]


def test_pages_turn_and_only_their_values_are_read(uncached):
    class Counting(Sequence):
        def __len__(self):
            return 100_000

        def __getitem__(self, row):
            read.add(row)
            return row * 2

    read = set()
    view = jf.Table(uncached.values(range(100_000)).run().columns, Counting()).explore()
    view.explorer.pager.number.value = 5000
    press(view, "Next page")
    assert lines(view)[1] == ["50000", "100000"]
    assert "50,001–50,010 of 100,000 rows" in words(view)
    assert len(read) == 30


def test_a_heading_sorts_up_then_down_then_not_at_all(plate):
    view = plate.explore()
    firsts = []
    for name in ("#well", "#well", "#well", "value", "value", "dose", "dose"):
        press(view, f"Sort by {name}")
        firsts.append(wells(view)[:2])
    assert firsts[:3] == [["A1", "A2"], ["A25", "A24"], ["A1", "A2"]]
    assert firsts[3:] == [["A25", "A18"], ["A7", "A14"], ["A1", "A5"], ["A3", "A7"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a2 01", ["A2", "A20", "A22", "A24"]),
        ("#well=A2  site = 1", ["A2"]),
        ("dose= a1", []),
        ("value > 22", ["A7", "A14"]),
        ("value >= 20 and site == 2 and #dose in (1, 3)", ["A3", "A7", "A21"]),
        ("value / 2 == 12 or well == 'A1'", ["A1", "A7"]),
        ("value < -1", []),
    ],
)
def test_a_filter_takes_words_or_an_expression(plate, text, expected):
    view = plate.explore()
    view.explorer.search.value = text
    assert wells(view) == expected
    assert "jf-problem" not in markup(view)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("doze > 1", "Did you mean 'dose'"), ("dose >", "not an expression"), ("open('x')", "open")],
)
def test_a_bad_filter_says_why_and_leaves_the_rows(plate, text, cause):
    view = plate.explore()
    view.explorer.search.value = text
    assert cause in words(view.explorer.problem)
    assert len(wells(view)) == 10


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([None, "t2", "t10", "B"]), st.none() | st.integers(-3, 3))),
    st.sampled_from(["tag", "n"]),
    st.booleans(),
    st.sampled_from(["<", ">=", "==", "!="]),
)
def test_sorting_and_filtering_agree_with_lists(cells, name, descending, comparison):
    rows = [{"tag": tag, "value": {"n": n}} for tag, n in [("B", 0), *cells]]
    table = jf.Workflow(cache=False).table(rows).run()
    browser = Browser(table.columns, table.lazy_values)
    browser.sort(name, descending)
    browser.filter(f"n {comparison} 1")
    plain = [{"tag": row["tag"], **row["value"]} for row in rows]
    fits = {"<": lambda n: n < 1, ">=": lambda n: n >= 1, "==": lambda n: n == 1}.get(comparison)
    kept = [
        i
        for i, r in enumerate(plain)
        if (r["n"] is not None and fits(r["n"]) if fits else r["n"] != 1)
    ]
    filled = [i for i in kept if plain[i][name] is not None]
    filled.sort(key=lambda i: natural_key(plain[i][name]), reverse=descending)
    assert browser.rows.tolist() == filled + [i for i in kept if i not in filled]


def test_a_field_that_only_late_rows_have_can_be_filtered_by(uncached):
    view = uncached.values([{"n": 1}] * 50 + [{"n": 2, "flaw": 3}]).run().explore()
    view.explorer.search.value = "flaw > 0"
    assert lines(view)[1:] == [["50", "2", "3"]]


def test_a_sweep_is_shown_side_by_side_with_gaps_for_failures(uncached):
    numbers = uncached.values({"A1": 6, "A2": 0}, key="well")
    view = numbers.then(pow, exp=jf.sweep(2, -1)).run(errors="keep").explore()
    assert lines(view) == [
        ["#well", "#exp=-1", "#exp=2"],
        ["A1", "0.166667", "36"],
        ["A2", "", "0"],
    ]
    choose(view.explorer.across, "All rows")
    assert len(lines(view)) == 4


def test_a_failure_shows_its_row_and_traceback_as_text(uncached):
    def check(n):
        print("<script>looked</script>")
        raise ValueError("<img onerror=x>")

    table = (
        uncached.values({"<b>\udcff": 1}, key="well").then(check).named("<i>").run(errors="keep")
    )
    view = table.explore()
    assert "well=<b>\\udcff" in words(view)
    assert 'raise ValueError("<img onerror=x>")' in words(view)
    assert not any(tag in markup(view) for tag in ("<img", "<i>", "<b>\\"))
    press(view, "Logs")
    assert "<script>looked" in words(view)
    assert "<script>" not in markup(view)


def test_a_row_opens_in_the_view_that_fits_its_value(uncached):
    signal = xr.DataArray(np.ones((2, 9)), {"channel": ["Cz", "Pz"]}, ("channel", "time"))
    frame = pd.DataFrame({"area": [3, 1], "box": [[1], [2]]})
    values = [np.ones((9, 9)), signal, frame, {"n": 1}, "<b>text", [], object(), np.arange(20)]
    view = uncached.values(values).run().explore()
    press(view, "Open")
    assert the(Viewer, view)
    press(view, "Next row")
    assert "Cz Pz" in words(the(Scope, view))
    press(view, "Next row")
    press(view, "Sort by area")
    assert lines(view) == [["#line", "area ▲", "box"], ["1", "1", "[2]"], ["0", "3", "[1]"]]
    for expected in ("n 1", "<b>text", "0 rows", "<object", "#index=7"):
        press(view, "Next row")
        assert expected in words(view)
        assert "jf-problem" not in markup(view)
    press(view, "Back")
    assert len(lines(view)) == 9


def test_a_frames_dates_and_short_floats_are_shown_and_filtered_as_they_read(uncached):
    days = pd.to_datetime(["2020-01-31", None, "2020-01-02"])
    frame = pd.DataFrame({"day": days, "dose": np.float32([0.1, 0.1, np.nan])})
    view = uncached.values([frame]).run().explore()
    press(view, "Open")
    the(w.Text, view).value = "dose == 0.1"
    assert lines(view)[1:] == [["0", "2020-01-31", "0.1"], ["1", "", "0.1"]]


def test_labels_lie_over_the_image_of_their_own_row(uncached):
    images = uncached.values({"A1": np.full((9, 9), 1.5), "A2": np.full((9, 9), 2.5)}, key="well")
    masks = images.then(np.greater, 2).where(well="A2")
    view = explore(masks.run(), beneath=images.run())
    press(view, "Open")
    viewer = the(Viewer, view)
    viewer.hear(0, {"event": "move", "x": 9, "y": 9})
    viewer.painter.wait()
    assert "y 0, x 0: 2.5, label 1" in words(view)


def test_new_results_of_a_node_keep_the_filter_and_the_open_row(uncached):
    powers = uncached.values(range(30)).then(pow, exp=2)
    view = powers.run().explore()
    view.explorer.search.value = "index > 20"
    press(view, "Open", 1)
    powers.set(exp=1)
    view.show(powers.run())
    assert words(view).endswith("#index=22 22")
    view.show(uncached["values"].run())
    assert "1–10 of 30 rows" in words(view)


def test_closing_leaves_no_widget_behind(uncached):
    table = uncached.values([np.ones((3, 9, 9)), [1, 2], np.arange(50)]).run()
    table.explore().close()
    before = set(w.widget._instances)
    view = table.explore()
    for name in ("Open", "Next row", "Next row", "Back", "Open"):
        press(view, name)
    view.close()
    assert not [w.widget._instances[new] for new in set(w.widget._instances) - before]
