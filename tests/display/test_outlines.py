"""Outlines of workflows and plans."""

from jupyflow.display.outlines import Detail, outline_html, outline_text

PAIRS = Detail("Pairs", ["image", "mask"], [["#well=A1", "#well=A1"]])
UNMATCHED = Detail("No partner", ["row"], [["#well=B7"]], problem=True)


def test_counts_line_up_and_problems_are_marked():
    text = outline_text("Plan", ["node", "steps"], [["read", "1,200"], ["split", "?"]], [UNMATCHED])
    assert text.splitlines() == [
        "Plan",
        "node   steps",
        "read   1,200",
        "split      ?",
        "",
        "! No partner",
        "  row",
        "  #well=B7",
    ]


def test_only_problems_start_unfolded():
    html = outline_html("Plan", ["node"], [["read"]], [PAIRS, UNMATCHED])
    assert html.count("<details") == 2
    assert html.count(" open>") == html.count(" open><summary><b>No partner") == 1


def test_all_text_is_escaped():
    tag = "<script>"
    html = outline_html(tag, [tag], [[tag]], [Detail(tag, [tag], [[tag]])])
    assert (html.count(tag), html.count("&lt;script&gt;")) == (0, 6)


def test_an_outline_with_no_lines_is_its_title():
    assert outline_text("Workflow with no nodes", ["node"], []) == "Workflow with no nodes"
