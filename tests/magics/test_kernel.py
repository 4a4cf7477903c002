"""Cells in a real kernel, from a front end that sends their ids and from one that does not."""

import ast
import sys

import pytest

jupyter_client = pytest.importorskip("jupyter_client")


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    manager = jupyter_client.KernelManager(kernel_name="python3")
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=folder, extra_arguments=["--HistoryManager.enabled=False"])
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=300)

    def execute(code, id=None, show="None", stdin=True):
        """Run a cell, and give the reply and the value of an expression after it."""
        content = {"code": code, "silent": False, "store_history": True, "stop_on_error": False}
        content["allow_stdin"] = stdin
        message = client.session.msg(
            "execute_request", content, metadata={"cellId": id} if id else {}
        )
        client.shell_channel.send(message)
        reply = client.get_shell_msg(timeout=300)["content"]
        asked = client.execute(
            "", silent=True, user_expressions={"v": show}, reply=True, timeout=300
        )
        return reply, ast.literal_eval(
            asked["content"]["user_expressions"]["v"]["data"]["text/plain"]
        )

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_with_ids_an_edited_cell_is_the_same_cell(execute):
    execute("def f(x):\n    return x + 1", "function")
    execute("import jupyflow as jf\nflow = jf.Workflow(cache=False)\nx = flow.values([1])", "start")
    for cell in ("y = x.then(f)", "y = x.then(f).then(abs)", "y = x.then(f)"):
        _, names = execute(cell, "nodes", "list(flow)")
    assert names == ["values", "f"]
    assert execute("def f(x):\n    return x + 2", "function", "y.run().values")[1] == [3]


def test_without_ids_a_cell_is_known_by_its_text(execute):
    execute("import jupyflow as jf\nother = jf.Workflow(cache=False)")
    for cell in ("a = other.values([1])", "a = other.values([1])", "b = other.values([2])"):
        _, names = execute(cell, show="list(other)")
    assert names == ["values", "values_2"]


@pytest.mark.parametrize(("stdin", "value"), [(True, 3), (False, 2)])
def test_without_ids_a_function_is_edited_only_where_someone_can_type(execute, stdin, value):
    execute(f"import jupyflow as jf\ndef g{value}(x): return x + 1", stdin=stdin)
    execute(f"z = jf.Workflow(cache=False).values([1]).then(g{value})", stdin=stdin)
    _, values = execute(f"def g{value}(x): return x + 2", show="z.run().values", stdin=stdin)
    assert values == [value]


@pytest.mark.parametrize("id", ["magic", None])
def test_the_magic_builds_fails_and_takes_edits(execute, id):
    name = f"plate_{id}"
    cell = (
        f"%%workflow {name}\nflow.cache = False\nsquares = flow.values([3]).then(pow, exp=2)  # é"
    )
    values = f"{name}['squares'].run().values"
    execute("%load_ext jupyflow")
    assert execute(cell, id, f"{name}.journal.cell.id")[1] == id
    reply, after = execute(cell.replace("2)", "3)") + "\n{}['key']", id, values)
    assert (reply["ename"], after) == ("KeyError", [9])
    assert "line 4" in "".join(reply["traceback"])
    assert "run_cell_magic" not in "".join(reply["traceback"])
    execute(
        "with flow.graph.step(origin='editor'):\n    flow['squares'].set(exp=1)".replace(
            "flow", name
        )
    )
    assert "squares.set(exp=1)" in execute(cell, id)[0]["evalue"]
    reply, after = execute(cell.replace(name, f"{name} --apply"), id, values)
    assert (reply["payload"][0]["text"], after) == (cell.replace("=2", "=1"), [3])
