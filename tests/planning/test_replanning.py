"""A new plan costs only what has changed since the last."""

from jupyflow.planning import planner


def test_chained_stages_are_each_planned_a_few_times(uncached, monkeypatch):
    planned, plan_group = [], planner._VERBS["group"]

    def counting(scene, node):
        planned.append(node.name)
        return plan_group(scene, node)

    monkeypatch.setitem(planner._VERBS, "group", counting)
    out = uncached.values([1, 2])
    for _ in range(20):
        out = out.then(lambda n: [n, 1]).split("piece").group(over="piece").then(sum)
    assert out.run("serial").values == [21, 22]
    assert len(planned) <= 20 * 7  # planning all anew each time takes 400 or more
