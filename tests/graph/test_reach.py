"""What a function reaches, and what its code plainly does."""

import functools
import importlib
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyflow.graph.origins import is_user_code, is_user_module
from jupyflow.graph.reach import UNBOUND, reach


def cell(*sources):
    """Runs code as a notebook would, and gives its namespace."""
    namespace = {"__name__": "__main__"}
    for source in sources:
        exec(textwrap.dedent(source), namespace)
    return namespace


def reached(*sources):
    return reach(cell(*sources)["step"])


def names(variables):
    return {variable.name for variable in variables}


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, source):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(source))
        importlib.invalidate_caches()
        return tmp_path / name

    yield write
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


@pytest.mark.parametrize("name", [None, "__main__", "made_up_namespace", __name__])
def test_notebooks_scripts_and_tests_are_the_users(name):
    assert is_user_module(name)


@pytest.mark.parametrize(
    "name", ["os", "os.path", "math", "builtins", "wave", "numpy.linalg", "jupyflow.data.row"]
)
def test_python_installed_packages_and_jupyflow_are_not_the_users(name):
    assert not is_user_module(name)


def test_a_librarys_wrapper_is_not_the_users_though_it_takes_their_name():
    assert not is_user_code(functools.singledispatch(names))
    assert is_user_code(names)


@pytest.mark.parametrize(
    "source",
    [
        "step = helper",
        "step = lambda xs: [helper(x) for x in xs]",
        "def step(x):\n class Inner:\n  y = helper(x)\n return Inner",
        "step = lambda x, f=helper: f(x)",
        "step = lambda x, *, f=helper: f(x)",
        "step = (lambda f: lambda x: f(x))(helper)",
        "step = functools.partial(map, helper)",
        "step = functools.lru_cache(helper)",
        "step = np.vectorize(helper)",
        "step = np.frompyfunc(helper, 1, 1)",
        "step = np.errstate(all='ignore')(helper)",
        "step = functools.singledispatch(lambda x: x); step.register(int, helper)",
        "TABLE = {'a': [(1, helper)]}; step = lambda x: TABLE['a'][0][1](x)",
        "TABLE = [*range(5000), helper]; step = lambda x: TABLE[-1](x)",
        "BOX = types.SimpleNamespace(f=helper); step = lambda x: BOX.f(x)",
        "step = lambda x: x; step.f = helper",
        "class A:\n def f(self): return helper(1)\nclass B(A): pass\nstep = B",
        "class A:\n p = property(lambda self: helper(1))\nstep = [A()]",
        "class A:\n __slots__ = ('f',)\nstep = A(); step.f = helper",
        "class A:\n def __call__(self): return helper(1)\nstep = A()",
        "class A:\n @classmethod\n def f(cls): return helper(1)\nstep = A.f",
        "step = lambda frame: frame.query('x > @SIGMA')",
    ],
)
def test_a_global_is_found_however_it_is_reached(source):
    start = "import functools, types, numpy as np\nSIGMA = OTHER = 2\nhelper = lambda x: SIGMA * x"
    found = names(reached(start, source).variables)
    assert "global `SIGMA`" in found
    assert "global `OTHER`" not in found


def test_a_function_inside_an_estimator_is_found():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    step = cell("K = 2; step = lambda x: K * x")["step"]
    found = reach(make_pipeline(FunctionTransformer(step)))
    assert names(found.variables) == {"global `K`"}
    assert found.packages == {"sklearn"}


def test_an_attribute_named_like_a_global_does_not_reach_it():
    assert reached("shape = [1]; step = lambda x: x.shape").variables == ()


def test_a_variable_reads_its_current_value_and_is_shared_between_functions():
    space = cell("f = lambda: N; g = lambda: N + 1")
    (first,), (second,) = reach(space["f"]).variables, reach(space["g"]).variables
    assert first.identity == second.identity
    assert first.read() is UNBOUND
    space["N"] = 3
    assert first.read() == 3


def test_what_a_callable_holds_is_a_variable_but_plain_data_is_not():
    results = []
    assert [variable.read() for variable in reach(results.append).changes] == [results]
    assert reach(functools.partial(max, results)).variables[0].read() is results
    instance = cell("class A:\n def __call__(self): pass\na = A()")["a"]
    assert [variable.read() for variable in reach(instance).variables] == [instance]
    assert reach(results, np.mean, np.add, len, np.random.rand, np.random.seed).variables == ()


STATE = """
    import collections, numpy as np, pandas as pd
    seen, memo, n, counts, frame = [], {}, 0, collections.Counter(), pd.DataFrame()
"""


@pytest.mark.parametrize(
    ("source", "changed"),
    [
        ("def step(x):\n global n\n n += 1", "global `n`"),
        ("def step(x):\n global fresh\n fresh = x", "global `fresh`"),
        ("def step(x):\n global n\n del n", "global `n`"),
        ("step = lambda x: seen.append(x)", "global `seen`"),
        ("step = lambda xs: [seen.append(x) for x in xs]", "global `seen`"),
        ("def step(x): memo[str(x), x + 1] = x", "global `memo`"),
        ("def step(x, y): memo[x] = y", "global `memo`"),
        ("def step(x): del memo[x]", "global `memo`"),
        ("def step(x): counts[x] += 1", "global `counts`"),
        ("def step(x): seen[:] = x", "global `seen`"),
        ("def step(x, kept=[]): kept.append(x)", "default `kept`"),
        ("def step(x): step.calls += 1\nstep.calls = 0", "attribute `step.calls`"),
        ("class A: log = []\nstep = lambda x: A.log.append(x)", "attribute `A.log`"),
        ("class A:\n def f(self): seen.clear()\nstep = lambda: A().f()", "global `seen`"),
        ("class A:\n def __init__(self): seen.clear()\nstep = lambda: A()", "global `seen`"),
        ("add = seen.append; step = lambda x: add(x)", "global `add`"),
        (
            "def make(k):\n def f():\n  nonlocal k\n  k += 1\n return f\nstep = make(0)",
            "closure `k`",
        ),
    ],
)
def test_a_plain_change_is_seen_before_anything_runs(source, changed):
    found = reached(STATE, source)
    assert names(found.changes) == {changed}
    assert set(found.changes) <= set(found.variables)


@pytest.mark.parametrize(
    "source",
    [
        "def step(x): x[seen[0]] = memo",
        "def step(x): x[len(seen)] = memo[x]",
        "def step(x, y): x[y] = seen",
        "def step(x): x[0] += seen",
        "def step(x): x[1:] = seen",
        "def step(x): x.a = seen",
        "def step(x): x.append(seen)",
        "def step(x): y = seen.copy(); y[0] = 1; y.append(x)",
        "def step(x): return np.append(seen, x), np.add(x, 1), frame.add(1), memo.get(x)",
        "def step(x, kept=[]): kept = list(kept); kept.append(x)",
        "def step(x):\n seen = []\n return lambda: seen.append(x)",
        "def step(x):\n k = 0\n def inner():\n  nonlocal k\n  k += 1\n inner()",
        "class A:\n def reset(self): seen.clear()\n def f(self): pass\nstep = lambda: A().f()",
        "class A:\n def __init__(self): seen.append(1)\na = A(); step = lambda: a.x",
        "class A:\n def __init_subclass__(cls): seen.append(cls)\nstep = lambda: A()",
    ],
)
def test_ordinary_code_is_not_taken_for_a_change(source):
    assert reached(STATE, source).changes == ()


EXPRESSIONS = st.recursive(
    st.sampled_from(["memo", "x", "y", "0", "memo.get"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{}[{}]", "f({}, {})", "({}, {})", "({} + {})", "({} or {})", "{}[{}:]"]),
        inner.map("({})".format),
        inner,
    ),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["memo", "x"]), EXPRESSIONS, st.sampled_from(["=", "+="]), EXPRESSIONS)
def test_an_item_assignment_changes_only_its_target(target, key, operator, value):
    found = reached("memo = {}", f"def step(x, y): {target}[{key}] {operator} {value}")
    if target == "x":
        assert found.changes == ()
    elif " or " not in key:
        assert names(found.changes) == {"global `memo`"}


@pytest.mark.parametrize(
    "source",
    [
        "from jupyflow.data.row import Row as R; step = lambda x: R(x)",
        "import jupyflow as jf; step = lambda x: jf.Row(x)",
        "def step(x):\n import jupyflow as jf\n return jf.Row(x)",
        "def step(x):\n from jupyflow import Row\n return Row(x)",
        "from jupyflow.data.row import Row; tag = lambda x: Row(x); step = lambda x: tag(x)",
        "def step(x) -> 'jf.Row | None': return x",
    ],
)
def test_code_that_may_return_a_row_is_recognised(source):
    assert reached(source).returns_row


def test_other_code_returns_no_row():
    assert not reached("class Row: pass\nstep = lambda x: (Row(), x['Row'])").returns_row
    assert not reach(np.mean, len, textwrap.dedent).returns_row


def test_an_installed_function_may_return_a_row_through_its_helper(write_module, monkeypatch):
    source = "from jupyflow.data.row import Row\n_tag = lambda x: Row(x)\ndef f(x): return _tag(x)"
    monkeypatch.syspath_prepend(write_module("site-packages/lab_nodes.py", source).parent)
    found = reach(importlib.import_module("lab_nodes").f)
    assert (found.returns_row, found.packages, found.modules) == (True, {"lab_nodes"}, set())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import time; step = lambda: time.time()", True),
        ("from time import perf_counter as tick; step = lambda: tick()", True),
        ("import datetime as dt; step = lambda: dt.datetime.now().year", True),
        ("from datetime import date; step = lambda: date.today()", True),
        ("from datetime import datetime; now = datetime.now; step = lambda: now()", True),
        ("import pandas as pd; step = lambda: pd.Timestamp.now()", True),
        ("import numpy as np; step = lambda: np.datetime64('now')", True),
        ("def step():\n from uuid import uuid1\n return uuid1()", True),
        ("import time; step = lambda: time.sleep(1)", False),
        ("from datetime import datetime; step = lambda x: datetime.fromisoformat(x.time)", False),
    ],
)
def test_reading_the_clock_is_recognised(source, expected):
    assert reached(source).reads_clock is expected


TOOLS = "A = B = 1\nsmooth = lambda: A\nsharpen = lambda: B"


@pytest.mark.parametrize(
    "source",
    [
        "import lab_tools; step = lambda: lab_tools.smooth()",
        "def step():\n import lab_tools as tools\n return [tools.smooth() for _ in 'a']",
        "def step():\n from lab_tools import smooth\n return smooth()",
    ],
)
def test_only_the_named_attributes_of_a_users_module_are_reached(write_module, source):
    write_module("lab_tools.py", TOOLS)
    importlib.import_module("lab_tools")
    found = reached(source)
    assert names(found.variables) == {"global `A`"}
    assert "lab_tools" in found.modules
    assert found.imported == ({"lab_tools"} if source.startswith("def") else set())


def test_all_of_a_module_is_reached_when_it_is_passed_around(write_module):
    write_module("lab_tools.py", TOOLS)
    found = reached("import lab_tools; step = lambda name: getattr(lab_tools, name)()")
    assert names(found.variables) == {"attribute `lab_tools.A`", "attribute `lab_tools.B`"}


def test_modules_that_are_not_loaded_are_reported_by_file_and_stay_so(write_module):
    package = write_module("lab_kit/__init__.py", "")
    first = write_module("lab_kit/first.py", "from . import second")
    second = write_module("lab_kit/second.py", "import numpy, time\nf = lambda: time.time()")
    found = reached("def step():\n from lab_kit.first import second")
    assert {file for _, file in found.unloaded} == {package, first, second}
    assert (found.packages, found.reads_clock) == ({"numpy"}, True)
    assert "lab_kit" not in sys.modules


def test_packages_classes_and_paths_are_listed():
    space = cell(
        """
        import json, pathlib, numpy as np
        FLAT, SETTINGS = pathlib.Path("flat.tif"), {"dark": "dark.tif"}
        class Model: pass
        def step(x, sheet="map.csv"):
            "A docstring."
            import scipy.ndimage
            return np.load("a/b.npy"), json, FLAT, SETTINGS, Model, "/".join(x)
        """
    )
    found = reach(space["step"])
    assert found.packages == {"numpy", "scipy"}
    assert found.classes == (space["Model"],)
    assert set(found.paths) == {Path("flat.tif"), "dark.tif", "map.csv", "a/b.npy"}


def test_long_chains_and_cycles_are_walked_to_the_end():
    chain = "\n".join(f"f{n} = lambda: f{n + 1}()" for n in range(1500))
    found = reached(chain, "LOOP = [f0]; LOOP.append(LOOP); f1500 = lambda: LOOP; step = f0")
    assert names(found.variables) == {"global `LOOP`"}


def test_a_package_that_a_library_node_requires_is_reached():
    from jupyflow.nodes import image

    assert {"tifffile", "imagecodecs"} <= reach(image.read).packages
