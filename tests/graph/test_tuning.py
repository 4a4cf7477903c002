"""Params in `match` and `options`."""

import pytest

import jupyflow as jf
from jupyflow.graph.equality import differences


def add(x, other):
    return x + (other or 0)


def summed(flow):
    numbers = flow.values({"A": 1, "B": 2}, key="well")
    return numbers.then(add, flow.values({"A": 10}, key="well"))


@pytest.fixture
def flow():
    flow = jf.Workflow(cache=False)
    summed(flow).match(
        on=flow.param("on", None),
        unmatched=flow.param("unmatched", "skip"),
        optional=flow.param("optional", []),
        cross=flow.param("cross", False),
        conflicts=flow.param("conflicts", "drop"),
    ).options(
        bypass=flow.param("bypass", False),
        retries=flow.param("retries", 0),
        local=flow.param("local", False),
        timeout=flow.param("timeout", None),
    )
    return flow


@pytest.mark.parametrize(
    ("params", "values"),
    [
        ({}, [11]),
        ({"optional": "other", "on": "#well"}, [11, 2]),
        ({"cross": True, "on": []}, [11, 12]),
        ({"bypass": True}, [1, 2]),
    ],
)
def test_a_run_gives_each_setting_its_params_value(flow, params, values):
    assert flow["add"].run(params=params).values == values
    outer = jf.Workflow(cache=False)
    box = outer.add(
        flow, **{name: outer.param(f"{name}2", flow.graph.params[name]) for name in params}
    )
    assert box.run(params={f"{name}2": value for name, value in params.items()}).values == values


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"unmatched": "drop"}, "unmatched of 'add' is one of 'error', 'skip', not 'drop'"),
        ({"optional": "othre"}, "no later input 'othre'"),
        ({"retries": -1}, "retries of 'add' is a whole number"),
        ({"local": True, "timeout": 5}, "both in the kernel"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_before_any_work(flow, params, message):
    with pytest.raises(jf.GraphError, match=message):
        flow.plan(params=params)


def test_a_wrong_param_is_refused_at_the_call(flow):
    with pytest.raises(jf.GraphError, match="keep of 'add' is a whole number"):
        flow["add"].options(keep=flow.param("keep", "all"))
    with pytest.raises(jf.GraphError, match="param of another workflow"):
        flow["add"].match(cross=jf.Workflow().param("cross", True))
    with pytest.raises(jf.GraphError, match="bypass of 'add' is True or False"):
        jf.Workflow().add(flow, bypass=jf.sweep(True, False)).run()


def test_the_params_stay_in_files_and_scripts_and_pictures(flow, tmp_path):
    exec(flow.to_code(), script := {})
    for again in (jf.load(flow.save(tmp_path / "a")), script["flow"]):
        assert differences(flow.graph, again.graph, same_function=lambda a, b: True) == []
        assert again["add"].run(params={"bypass": True}).values == [1, 2]
    assert "bypassed" not in repr(flow)
    assert "<svg" in flow._repr_html_()


def test_a_param_that_is_removed_leaves_its_default(flow):
    flow.remove(flow.param("optional", "other"), flow.param("on", "#well"))
    assert (flow.graph["add"].match.on, flow["add"].run().values) == (("well",), [11, 2])
