"""Workflow files: their paths, what opening one does not do, and what a damaged one says."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import numpy as np
import pytest
from annotated_types import Ge
from hypothesis import given, settings
from hypothesis import strategies as st

import jupyflow as jf
from jupyflow.api import files
from jupyflow.formats.jflow import schema, text
from jupyflow.graph.equality import differences
from jupyflow.graph.streaming import stream_wires

FIXTURES = Path(__file__).parent / "fixtures"
PUBLISHED = Path(schema.__file__).with_name("jflow.schema.json")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Path.cwd()


def size(path, extra="", more=None):
    return sum(len(Path(each).read_text()) for each in (path, extra, more) if each)


def test_version_1_opens_and_runs():
    flow = jf.load(FIXTURES / "version1.jflow")
    table = flow["scaled"].run()
    assert (table.keys, table.values) == (("well", "gain"), [33.0, 65.0, 73.0, 145.0])
    assert flow["scaled"].run(params={"power": 1}).values == [9.0, 17.0, 13.0, 25.0]
    assert flow.graph.positions == {0: (10, 20)}
    assert [note.text for note in flow.graph.notes.values()] == ["Two wells"]


def test_version_1_opens_with_its_results():
    results = jf.load(FIXTURES / "version1-results.jflow").results
    assert results["scaled"].values == [33.0, 65.0, 73.0, 145.0]
    np.testing.assert_array_equal(results["full"].values[0], [33.0, 33.0])
    assert results["scaled"].provenance["params"] == {"power": "2"}


def test_version_2_opens_and_runs_in_its_folder():
    out = jf.load(FIXTURES / "version2.jflow")["found"]
    assert out.run().values == [(3, "version1")]
    with pytest.raises(jf.MatchError, match="A2"):
        out.run(params={"unmatched": "error"})


def test_the_published_schema_is_current_and_fits_saved_files():
    published = json.loads(PUBLISHED.read_text())
    assert published.keys() == schema.json_schema().keys()
    assert published["$defs"]["Value"] == schema.json_schema()["$defs"]["Value"]
    for name, part in [("File", published), *published["$defs"].items()]:
        if name != "Value":
            fields = getattr(schema, name).model_fields
            assert list(part["properties"]) == [f.alias or key for key, f in fields.items()]
    for name in ("version2.jflow", "version1.jflow", "version1-results.jflow"):
        jsonschema.validate(document := json.loads((FIXTURES / name).read_text()), published)
    document["nodes"][0]["kwargs"]["key"] = {"frm": 1}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, published)


def test_a_tool_that_sorts_the_keys_changes_nothing():
    inner, outer, flow = jf.Workflow("b"), jf.Workflow("a"), jf.Workflow(cache=False)
    inner.input("x").then(abs)
    outer.input("x").then(inner)
    first = flow.values({"B1": 2, "A1": 3}, key="well").then(outer)
    flow.add(pow, exp=first, base=flow.values({"A1": 5, "B1": 7}, key="well"))
    path = flow.save("a.jflow", results=True)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    loaded = jf.load(path)
    assert (loaded["pow"].run().values, loaded.results["pow"].notes) == ([49, 125], [])


def test_a_change_of_one_parameter_changes_one_line():
    flow = jf.load(FIXTURES / "version1.jflow")
    before = flow.save("a.jflow").read_text().splitlines()
    flow["scaled"].set(offset=2)
    after = flow.save("a.jflow").read_text().splitlines()
    assert sum(a != b for a, b in zip(before, after, strict=True)) == 1


@pytest.mark.parametrize(
    "saved_as", ["a.jflow", "flows/deep/a.jflow", "da{ta/a.jflow", "../a.jflow"]
)
def test_relative_paths_follow_a_project_that_is_moved(work, tmp_path, monkeypatch, saved_as):
    data = work / "da{ta"
    data.mkdir()
    for name, content in {
        "A1.txt": "abc",
        "flat.dat": "12",
        "doses.csv": "well,dose\nA1,3\n",
    }.items():
        (data / name).write_text(content)
    (data / "sets.csv").write_text("ndigits\n1\n")
    inner = jf.Workflow("inner")
    inner.input("x").annotate(inner.param("sheet", "nowhere.csv"))
    flow = jf.Workflow(cache=False)
    found = flow.files(flow.param("images", "da{{ta/{well}.txt"))
    sizes = found.then(size, "da{ta/flat.dat", more=Path("da{ta/flat.dat"))
    out = sizes.options(depends_on="da{ta").then(inner, sheet="da{ta/doses.csv")
    out.then(round, jf.sweep("da{ta/sets.csv")).then(str).write("{well}_{dose}.txt", root="out")
    saved = flow.save(saved_as)
    assert str(tmp_path) not in saved.read_text()
    assert differences(flow.graph, jf.load(saved).graph, same_function=lambda a, b: True) == []

    moved = tmp_path.with_name(f"{tmp_path.name} moved")
    monkeypatch.chdir(tmp_path.parent)
    shutil.move(tmp_path, moved)
    opened = jf.load(moved / saved.relative_to(tmp_path))
    again = jf.load(opened.save(moved / "again" / "b.jflow"))
    for each in (opened, again):
        (written,) = each["write"].run().values
        assert (written, written.read_text()) == (moved / "work" / "out" / "A1_3.txt", "7")


def test_paths_hold_when_the_folder_changes_after_opening(work, tmp_path, monkeypatch):
    (work / "A1.txt").write_text("abc")
    flow = jf.Workflow(cache=False)
    flow.files(flow.param("images", "{well}.txt")).then(size)
    opened = jf.load(flow.save("a"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "B1.txt").write_text("a")
    assert opened["size"].run().values == [3]
    assert opened["size"].run(params={"images": "{well}.txt"}).values == [1]
    assert '"work/{well}.txt"' in opened.to_code()


def test_texts_that_name_no_file_and_absolute_paths_stay_as_they_are(work):
    flow = jf.Workflow(cache=False)
    given = {"method": "mean", "suffix": ".tif", "where": work / "x", "below": Path("a/b")}
    flow.add(dict, **given)
    assert jf.load(flow.save("sub/a.jflow"))["dict"].run().values == [given]


def test_every_path_of_a_long_list_is_rebased():
    flow = jf.Workflow()
    flow.values([Path(f"{n}.tif") for n in range(1001)])
    assert flow.save("sub/a.jflow").read_text().count("../") == 1001


TRAP = {
    "format": "jupyflow workflow",
    "version": 2,
    "params": {"p": {"python": "mark('param')"}},
    "nodes": [
        {"name": "values", "verb": "values", "kwargs": {"items": {"python": "[mark('items')]"}}},
        {"name": "f", "call": "f", "args": [{"from": "values"}], "kwargs": {"k": {"param": "p"}}},
        {"name": "g", "call": "mark('call') or planted.g", "args": [{"from": "f"}]},
        {"name": "h", "call": "planted.g", "args": [{"sweep": [{"python": "Trap()"}, 1]}]},
    ],
    "functions": {
        "f": {
            "signature": "(x: \"open('type', 'w')\", "
            "k: list['open(\"a\", \"w\")'] = open('b', 'w'))"
        }
    },
    "source": [
        "import planted",
        "from pathlib import Path",
        "Path('statement').touch()",
        "def mark(name): Path(name).touch()",
        "class Trap:",
        "    mark('class')",
        "@(lambda func: mark('decorator') or func)",
        "def f(x: mark('annotation'), k=mark('default')): return 1",
    ],
}


def test_opening_showing_editing_and_saving_run_nothing_and_running_does(work, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(work), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("planted.py").write_text("open('import', 'w').close()\ng = repr")
    Path("trap.jflow").write_text(json.dumps(TRAP))
    flow = jf.load("trap.jflow", trust=True)
    assert "values" in repr(flow) and "values" in flow._repr_html_()
    assert stream_wires(flow.graph.nodes.values()) == set()
    assert flow.graph["f"].ports.func.problem is None
    flow["f"].set(k=2)
    flow.undo()
    assert "def f(" in flow.to_code()
    flow = jf.load(flow.save("trap.jflow"))
    assert files.is_dormant(flow)
    assert sorted(os.listdir()) == ["planted.py", "trap.jflow"]
    try:
        assert flow["g"].run().values == ["1"]
    finally:
        sys.modules.pop("planted", None)
    assert {"import", "statement", "decorator", "default", "param"} <= set(os.listdir())


def test_opening_imports_node_libraries_and_no_other_package():
    import colorsys

    from jupyflow.nodes import image

    flow = jf.Workflow()
    flow.values([1]).then(colorsys.rgb_to_hsv, 1, b=1).then(image.count)
    code = (
        "import sys, jupyflow as jf; flow = jf.load('a.jflow'); repr(flow); "
        "print('colorsys' in sys.modules, flow.graph['count'].ports.func.__module__[:14], "
        "flow.graph['rgb_to_hsv'].arguments.keys(), flow['rgb_to_hsv'].run().values)"
    )
    flow.save("a.jflow")
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown == "False jupyflow.nodes dict_keys(['r', 'g', 'b']) [(0.0, 0.0, 1)]\n"


@jf.node(streams=("items",), outputs=("total",), family="mine")
def counting(n: int, step: Annotated[int, Ge(1)] = 1, *, mode: Literal["a", "b"] | None = "a"):
    """Count up."""
    yield from range(0, n, step)
    return n


def total(items: Iterator[int]) -> float:
    return sum(items)


def test_a_function_that_is_not_loaded_has_its_ports():
    flow = jf.Workflow(cache=False)
    flow.values([4]).then(counting)["items"].then(abs).then(total)
    loaded = jf.load(flow.save("a.jflow"))
    ours, theirs = (each.graph["counting"].ports for each in (flow, loaded))
    assert (theirs.parameters, theirs.outputs) == (ours.parameters, ours.outputs)
    assert theirs.func.__doc__ == "Count up."
    assert stream_wires(loaded.graph.nodes.values()) == stream_wires(flow.graph.nodes.values())
    with pytest.raises(jf.GraphError, match="Did you mean 'step'"):
        loaded["counting"].set(stepp=2)
    loaded["counting"].set(step=2)
    assert loaded["total"].run().values == [2]


def test_an_unfinished_workflow_is_saved_as_it_is():
    flow = jf.Workflow()
    flow.concat(flow.files(...), flow.unwired.filter(...)).then(pow, exp=jf.sweep(flow.unwired))
    flow.add(divmod)
    assert differences(flow.graph, jf.load(flow.save("a.jflow")).graph) == []
    exec(flow.to_code(), namespace := {})
    assert differences(flow.graph, namespace["flow"].graph) == []


def test_a_sweep_that_a_sub_workflow_shares_stays_one():
    swept, inner, flow = jf.sweep(1, 2), jf.Workflow("inner"), jf.Workflow(cache=False)
    inner.input("x").then(pow, exp=swept)
    expected = flow.values([3]).then(inner).then(pow, exp=swept).run().values
    exec(flow.to_code(), namespace := {})
    for other in (namespace["flow"], jf.load(flow.save("a.jflow"))):
        assert other["pow"].run().values == expected


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("from not_installed import tools as lib", "needs 'not_installed', which is not installed"),
        ("from jupyflow.nodes import image as lib", "jupyflow.nodes.image .* has no 'gone'"),
        ("", "does not define 'lib'"),
    ],
)
def test_a_missing_function_stays_as_a_placeholder(source, said):
    nodes = [{"name": "one", "call": "abs", "args": [-1]}, {"name": "two", "call": "lib.gone"}]
    Path("a.jflow").write_text(
        json.dumps(TRAP | {"nodes": nodes, "source": [source], "params": {}})
    )
    flow = jf.load(jf.load("a.jflow").save("b.jflow"))
    assert flow["one"].run().values == [1]
    with pytest.raises(jf.GraphError, match=f"'gone' is missing: .*{said}"):
        flow.run()


GOOD = (FIXTURES / "version1.jflow").read_text()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"version": 1', '"version": 3', "newer jupyflow, in version 3"),
        ('"version": 1', '"version": "1"', 'has "1" as its "version"'),
        ('"jupyflow workflow"', '"other"', "is not a workflow file"),
        ('"verb": "values",', '"verb": "values"', r"not valid JSON at line \d+, column \d+"),
        ('  "verb": "values",', "<<<<<<< HEAD\n", r"merge conflict .* line \d+"),
        ('"verb": "values"', '"verb": "valeus"', r"at nodes\[0\] \('values'\).verb"),
        ('"verb": "values"', '"verb": "values", "colour": 1', "colour: There is no such key"),
        ('"verb": "values"', '"verb": "values", "verb": "files"', "'verb' twice .* of 'values'"),
        (
            '"verb": "values"',
            '"verb": "values", "call": "abs"',
            "node 'values': It should have one",
        ),
        ('"verb": "values"', '"verb": "head"', "node 'values': head takes an input"),
        ('"key": "well"', '"kee": "well"', "node 'values': .* Did you mean 'key'"),
        ('"key": "well"', '"key": 3', "node 'values': .* not 3"),
        ('"key": "well"', '"key": {"a": 1}', "node 'values': {'a': 1} is not a value"),
        ('"key": "well"', f'"key": {"[" * 100}{"]" * 100}', "node 'values': .* nested 64 deep"),
        ('"key": "well"', f'"key": {"[" * 10**5}', "nested too deeply"),
        ('"key": "well"', '"key": {"python": "1 +"}', "node 'values': line 1 is not Python"),
        ('"key": "well"', f'"key": {{"python": "{"-" * 10**5}1"}}', "node 'values': .* too deeply"),
        ('{"from": "values"}', '{"from": "value"}', "no node named 'value'. Did you mean 'values'"),
        ('{"from": "values"}', '{"from": "scaled"}', "makes a cycle"),
        ('"name": "scaled"', '"name": "values"', "Another node is named 'values'"),
        ('"call": "pow"', '"workflow": "raise"', "node 'raise/pow': .* a part of itself"),
        ('{"param": "power"}', '{"param": "pwr"}', "no param named 'pwr'"),
        ('"retries": 1', '"retries": -1', "node 'scaled': The option retries"),
        ('"def scale(', '"def scale((', r"its source: line \d+ is not Python"),
    ],
    ids=lambda value: value[:24],
)
def test_a_damaged_file_gets_a_message_that_names_the_place(old, new, said):
    assert old in GOOD
    Path("a.jflow").write_text(GOOD.replace(old, new, 1))
    with pytest.raises(jf.InputError, match=f"^a.jflow.*{said}"):
        jf.load("a.jflow")


def test_a_file_that_is_cut_anywhere_says_so():
    for length in range(1, len(GOOD.rstrip()), 7):
        with pytest.raises(jf.InputError, match=r"is cut short at line \d+"):
            files.from_text(GOOD[:length], "a.jflow")


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=50)
@given(data=st.data())
@pytest.mark.filterwarnings("ignore:.*cannot run as it is")
def test_any_edit_of_the_json_opens_or_is_refused_in_plain_words(data):
    document = json.loads((FIXTURES / "version1-results.jflow").read_text())
    spots = list(places(document))
    holder, key = data.draw(st.sampled_from(spots))
    odd = st.sampled_from([None, -1, 1e999, "", "\0", "values", [], {}, [[]], {"from": "values"}])
    holder[key] = json.loads(json.dumps(data.draw(odd | st.sampled_from([h[k] for h, k in spots]))))
    try:
        flow = files.from_text(json.dumps(document), "a.jflow")
        assert all(len(table.values) == len(table) for table in flow.results.values())
    except jf.InputError as error:
        assert "a.jflow" in str(error)
    else:
        assert list(files.from_text(files.to_text(flow, "a.jflow"), "a.jflow")) == list(flow)
        compile(flow.to_code(), "code", "exec")


def test_a_misspelt_parameter_is_pointed_out_but_the_file_opens():
    Path("a.jflow").write_text(GOOD.replace('"offset": 1', '"ofset": 1'))
    with pytest.warns(UserWarning, match="'scaled' has no parameter 'ofset'"):
        flow = jf.load("a.jflow")
    with pytest.raises(jf.GraphError, match="Did you mean 'offset'"):
        flow.run()


def test_source_that_was_edited_by_hand_runs_and_is_kept():
    document = json.loads(GOOD)
    document["source"] += ["", "# By hand.", "A, B = 1, 2", "def scale(x, **_): return A + B"]
    Path("a.jflow").write_bytes(json.dumps(document).encode("utf-16"))
    flow = jf.load(jf.load("a.jflow").save("b.jflow"))
    assert "# By hand." in flow.to_code()
    assert set(flow["scaled"].run().values) == {3}


def test_a_file_that_is_too_large_is_refused_unread():
    with open("a.jflow", "wb") as file:
        file.truncate(text.MAX_SIZE + 2**20)
    with pytest.raises(jf.InputError, match="has 257 MB, and a workflow file may have 256"):
        jf.load("a.jflow")


def test_a_save_that_fails_leaves_the_file_as_it_was(monkeypatch):
    flow = jf.load(FIXTURES / "version1.jflow")
    before = flow.save("a.jflow").read_bytes()
    flow["scaled"].set(offset=2)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        flow.save("a.jflow")
    assert (os.listdir(), Path("a.jflow").read_bytes()) == (["a.jflow"], before)


def test_another_kind_of_file_is_not_overwritten_and_a_slip_is_pointed_out():
    with pytest.raises(jf.InputError, match=r"not as \.ipynb"):
        jf.Workflow().save("analysis.ipynb")
    os.mkdir("analysis")
    jf.Workflow().save("analysis")
    assert list(jf.load("analysis")) == []
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'analysis\.jflow'"):
        jf.load("analsis.jflow")


DB_PASSWORD = "opened sesame"


def test_a_password_stays_out_of_files_and_scripts(monkeypatch):
    flow = jf.Workflow(cache=False)
    flow.add(lambda: len(DB_PASSWORD))
    with pytest.warns(UserWarning, match="DB_PASSWORD, which is taken for a secret"):
        assert "sesame" not in flow.save("a").read_text() + flow.to_code()
    with pytest.raises(jf.GraphError, match="DB_PASSWORD"):
        jf.load("a").run()
    monkeypatch.setenv("DB_PASSWORD", "four")
    assert jf.load("a").run()["lambda"].values == [4]


def test_texts_and_values_that_are_paths_hold_when_the_folder_changes(work, tmp_path, monkeypatch):
    for folder, content in ((work, "abc"), (tmp_path, "a")):
        (folder / "data").mkdir()
        (folder / "data" / f"{content}.txt").touch()
        (folder / "a.txt").write_text(content)
    flow = jf.Workflow(cache=False)
    flow.values([Path("a.txt")]).then(size, "a.txt")
    flow.add(os.listdir, "data/")
    opened = jf.load(flow.save("sub/a"))
    monkeypatch.chdir(tmp_path)
    for each in (opened, jf.load(work / "sub/a")):
        assert [table.values for table in each.run().values()] == [[6], [["abc.txt"]]]
