"""Nodes, their names, ports, wires and params."""

import functools
from typing import NamedTuple

import numpy as np
import pytest

import jupyflow as jf


@pytest.fixture
def flow():
    return jf.Workflow(cache=False)


def scale(image, factor, offset=0):
    return image * factor + offset


class Parts(NamedTuple):
    whole: int
    name: str


def parts(n: int) -> Parts:
    return Parts(n // 2, f"n{n}")


def smooth(image: np.ndarray) -> np.ndarray:
    return image


def test_nodes_are_named_after_their_functions(flow):
    numbers = flow.values([1])
    for func in (abs, abs, lambda n: n, functools.partial(scale, factor=2), np.negative):
        numbers.then(func)
    assert list(flow) == ["values", "abs", "abs_2", "lambda", "scale", "negative"]
    assert flow["abs_2"].named("size") == flow["size"]
    with pytest.raises(jf.GraphError, match="already"):
        flow["size"].named("abs")
    with pytest.raises(KeyError, match="Did you mean 'scale'"):
        flow["scael"]


def test_numpy_functions_and_ufuncs_are_nodes(flow):
    arrays = flow.values([np.array([1.0, 4.0]), np.array([9.0, 16.0])])
    out = arrays.then(np.sqrt).then(np.add, arrays).then(np.clip, 0, 15).then(np.round, decimals=1)
    assert out.group().then(np.mean, axis=0).run().values[0].tolist() == [7, 10.5]
    assert arrays.then(np.multiply, jf.sweep(1, 2)).then(np.add.reduce).run().values[:2] == [5, 10]
    assert flow.add(np.zeros, 2, dtype=int).run().values[0].tolist() == [0, 0]


def test_a_misspelt_argument_fails_at_the_call_and_adds_no_node(flow):
    numbers = flow.values([1])
    with pytest.raises(jf.GraphError, match=r"'scale' has no parameter 'facter'.*'factor'"):
        numbers.then(scale, facter=2)
    with pytest.raises(jf.GraphError, match="twice"):
        numbers.then(scale, image=2)
    with pytest.raises(jf.GraphError, match="given 4"):
        numbers.then(scale, 1, 2, 3)
    assert list(flow) == ["values"]


def test_set_changes_parameters_and_wires(flow):
    numbers = flow.values([1, 2, 3])
    scaled = numbers.then(scale, 2)
    chosen = scaled.where(index=0)
    assert scaled.set(factor=numbers, offset=1) is None
    chosen.set(index=[1, 2])
    assert chosen.run().values == [5, 10]
    with pytest.raises(jf.GraphError, match="Did you mean 'offset'"):
        scaled.set(ofset=1)


def test_a_cycle_is_refused_and_changes_nothing(flow):
    first = flow.values([1]).then(scale, 2)
    last = first.then(abs)
    for wire in (first, last, jf.sweep(last)):
        with pytest.raises(jf.GraphError, match="cycle"):
            first.set(offset=wire)
    assert last.run().values == [2]


def test_types_that_plainly_cannot_fit_fail_at_the_call(flow):
    with pytest.raises(jf.GraphError, match="'smooth' takes ndarray as 'image', but 'head' gives"):
        flow.files("*.tif").head().then(smooth)
    halves = flow.values([4]).then(parts)
    with pytest.raises(jf.GraphError, match=r"'parts\.name' gives str"):
        halves["name"].then(parts)
    assert halves["whole"].then(smooth).run().values == [2]


def test_named_outputs_share_one_call(flow):
    @jf.node(outputs=("whole", "rest"))
    def halve(n):
        return divmod(n, 2)

    out = flow.values([7, 8]).then(halve)
    table = out["whole"].then(scale, out["rest"]).run()
    assert (table.values, table.report["computed"]["halve"], halve(7)) == ([3, 0], 2, (3, 1))
    with pytest.raises(KeyError, match="whole, rest"):
        out["half"]


def test_an_unfinished_graph_shows_but_does_no_work(flow, tmp_path):
    out = flow.add((tmp_path / "ran").touch).then(scale)
    assert "scale" in repr(flow)
    assert "scale" in flow._repr_html_()
    with pytest.raises(jf.GraphError, match=r"(?s)nothing for 'factor'.*set\(factor="):
        out.run()
    assert not (tmp_path / "ran").exists()


def test_a_param_serves_as_any_argument(flow):
    items, chosen, n = flow.param("items", [1, 2]), flow.param("chosen", 0), flow.param("n", 1)
    factors = jf.sweep(flow.param("factors", [2, 3]))
    out = flow.values(items).where(index=[chosen]).then(scale, factors, offset=n).head(n)
    assert out.run().values == [3]
    params = {"items": [1, 10], "chosen": 1, "factors": [4, 5, 6], "n": 2}
    assert out.run(params=params).values == [42, 52]
    assert out.plan(params=params).steps["scale"] == 2
    assert "param('n', 1)" in repr(flow)
    with pytest.raises(KeyError, match="Did you mean 'items'"):
        out.run(params={"item": []})


@pytest.mark.parametrize("params", [{"items": "text"}, {"by": 1.5}, {"test": 3}])
def test_the_value_of_a_param_is_checked_like_the_setting_that_it_stands_for(flow, params):
    out = flow.values(flow.param("items", [1])).filter(flow.param("test", bool))
    with pytest.raises(jf.GraphError):
        out.group(by=flow.param("by", None)).run(params=params)


def test_calls_that_change_a_node_add_none(uncached):
    out = uncached.values([2]).then(pow, exp=2)
    assert out.match(cross=True).options(retries=1).named("power") is out
    assert out.set(exp=3) is None
    assert (list(uncached), uncached["power"].run().values) == (["values", "power"], [8])


def test_concat_labels_its_sources_and_keeps_the_labels_in_step(tmp_path):
    flow = jf.Workflow(cache=False)
    a, b, c = (flow.values([n]).named(name) for n, name in enumerate("abc"))
    joined = flow.concat({"treated": a, "control": b})
    exec(flow.to_code(), script := {})
    for each in (flow, script["flow"], jf.load(flow.save(tmp_path / "a"))):
        assert each["concat"].run().to_frame()["source"].tolist() == ["treated", "control"]
    joined.set(input2=c, key="condition")
    joined.unset("input0")
    assert [(r.annotations["condition"], r.value) for r in joined.run()] == [
        ("control", 1),
        ("c", 2),
    ]
    with pytest.raises(jf.GraphError, match="labels of 'concat_2' are a list of texts"):
        flow.concat(a, b, labels="ab")
