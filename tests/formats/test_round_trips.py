"""Random workflows come back from code and from a file, with equal graphs and equal results."""

import linecache

from hypothesis import given, settings

import jupyflow as jf
from jupyflow.graph import equality
from jupyflow.graph.arguments import Deferred
from jupyflow.graph.node import Note
from tests.flows import flows, outcome


def built(code):
    name = f"<script {hash(code)}>"
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    exec(compile(code, name, "exec"), namespace := {"__name__": "__main__"})
    return namespace["flow"]


def differences(monkeypatch, a, b, layout):
    """Functions and the user's objects are new ones, so the results have to vouch for them."""
    same = equality.Comparison.same

    def lenient(self, x, y):
        y = y.load() if isinstance(y, Deferred) else y
        if type(x).__module__ == flows.__module__ and not callable(x):
            return repr(x) == repr(y)
        return same(self, x, y)

    with monkeypatch.context() as patch:
        patch.setattr(equality.Comparison, "same", lenient)
        return equality.differences(a.graph, b.graph, layout, lambda f, g: True)


@settings(max_examples=18)
@given(flow=flows())
def test_code_builds_an_equal_workflow(monkeypatch, flow):
    code = flow.to_code()
    rebuilt = built(code)
    assert differences(monkeypatch, flow, rebuilt, layout=False) == []
    assert (rebuilt.name, rebuilt.cache) == (flow.name, flow.cache)
    assert outcome(rebuilt) == outcome(flow)
    assert max(map(len, code.splitlines())) <= 100


@settings(max_examples=18)
@given(flow=flows())
def test_a_file_gives_an_equal_workflow_and_is_saved_again_as_it_was(monkeypatch, tmp_path, flow):
    flow.graph.move({next(iter(flow.graph.nodes)): (10, -2.5)})
    flow.graph.put_note(Note("Mind the\nedges", 1, 2, 30))
    path = flow.save(tmp_path / "flow.jflow")
    text, loaded = path.read_text(), jf.load(path)
    assert loaded.save(path).read_text() == text
    expected = outcome(flow)
    assert outcome(built(loaded.to_code())) == expected
    assert outcome(loaded) == expected
    assert differences(monkeypatch, flow, loaded, layout=True) == []
    assert list(loaded) == list(flow)
