"""Outlines of workflows and plans."""

import jupyflow as jf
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


def test_plain_text_is_the_same_in_another_folder_and_with_a_warm_cache(tmp_path):
    def texts(folder):
        flow = jf.Workflow()
        out = flow.files("{well}.txt", root=folder).then(lambda path: path.read_text())
        return [repr(flow), repr(out.plan()), repr(out.run("serial"))]

    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "A1.txt").write_text("cells")
    cold = texts(tmp_path / "a")
    assert texts(tmp_path / "a") == cold
    assert str(tmp_path) not in "".join(cold)
    assert texts(tmp_path / "b")[1:] == cold[1:]
