"""The user's functions, with all that they reach, come back from code and from a file."""

import importlib
import itertools
import linecache
import sys
import textwrap
import types
import warnings

import pytest

import jupyflow as jf

_cells = itertools.count()


def run_cell(text, namespace):
    """Run code as a kernel does: its lines are known only to `linecache`."""
    text, name = textwrap.dedent(text), f"<cell {next(_cells)}>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec", dont_inherit=True), namespace)
    return namespace


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """Runs cells in a new `__main__`, and gives a workflow of their `f` over the number 5."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))

    def run(*cells):
        for cell in ("import functools, jupyflow as jf, numpy as np", *cells):
            run_cell(cell, vars(main))
        flow = jf.Workflow(cache=False)
        flow.values([5]).then(main.f).named("out")
        return flow

    return run


def copies(flow, monkeypatch):
    """Give the workflow from its file, its code and its file's code, without the notebook."""
    with warnings.catch_warnings(action="error"):
        code, path = flow.to_code(), flow.save("flow.jflow")
        text = path.read_text()
        assert jf.load(path).save(path).read_text() == text
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    monkeypatch.setattr("jupyflow.formats.python.definitions.written_classes", set())
    scripts = (code, jf.load(path).to_code())
    return [jf.load(path), *(run_cell(each, {"__name__": "__main__"})["flow"] for each in scripts)]


CASES = {
    "helpers and constants": [
        "import math\nfrom os.path import basename as base\nK = {'a': [2]}",
        "def helper(x): return math.sqrt(x) * K['a'][0]\ndef f(x): return helper(x), base('a/b')",
    ],
    "a submodule": ["import xml.sax.saxutils\ndef f(x): return xml.sax.saxutils.escape(f'<{x}')"],
    "a default whose variable has changed": [
        "K = 1\ndef f(x, k=K, seen=[K + 1]): return x, k, seen, K",
        "K = 9",
    ],
    "lambdas on one line": ["a, f = (lambda x: x + 1), (lambda x: (lambda y: a(y) * 2)(x))"],
    "lambdas from a loop": [
        "steps = [lambda x, n=n: x + n for n in (1, 2)] + [(lambda n: lambda x: x * n)(3)]",
        "f = lambda x: [step(\n    x) for step in steps]",
    ],
    "closures that share a variable": [
        """
        def make(count):
            def add(x):
                nonlocal count
                count += x
            def f(x):
                add(x)
                return count, f"{count!r:>{x}}"
            return f
        count = 100
        inner = make(1)
        def f(x): return inner(x), count
        """
    ],
    "two functions of one name": [
        "def g(x): return x + 1 if x > 3 else g(x + 1)\nold = g",
        "def g(x):\n    g_2 = 10\n    return x * g_2",
        "def f(x):\n    g_2 = 3\n    return g(x), old(x), g_2",
    ],
    "a name of Python's own": [
        "def filter(x): return -x\nmax = 3\ndef f(x): return filter(x), max, min(x, 1)"
    ],
    "a table that holds its own user": [
        "def f(x): return TABLE['f'](x - 1) + 1 if x else 0\nTABLE = {'f': f}"
    ],
    "decorators": [
        """
        def twice(func):
            return lambda x: func(func(x))
        def scaled(k):
            def decorate(func):
                @functools.wraps(func)
                def wrapper(x):
                    return k * func(x)
                return wrapper
            return decorate
        K = 2
        @twice
        def a(x): return x + 1
        @scaled(K)
        @functools.cache
        def b(x): return x + 2
        @scaled(3)
        def c(x): return x
        c = twice(c)
        @np.vectorize
        def d(x): return x * 2
        e = functools.lru_cache(8)(a)
        K = 50
        @jf.node(outputs=("all",))
        def f(x): return a(x), b(x), c(x), d([x]).tolist(), e(x)
        """
    ],
    "dispatch and attributes": [
        """
        @functools.singledispatch
        def kind(x): return "any"
        @kind.register
        def _(x: int): return "int"
        def f(x): return kind(x), kind(""), f.unit
        f.unit = "µm"
        """
    ],
    "classes": [
        """
        import abc, collections, dataclasses, enum, typing
        K = 2
        class Phase(enum.IntEnum):
            EARLY = enum.auto()
            LATE = K + 5
        class Point(typing.NamedTuple):
            x: int
            phase: Phase = Phase.LATE
        Pair = collections.namedtuple("Pair", "a b", defaults=[1])
        Colour = enum.Enum("Colour", "RED GREEN")
        @dataclasses.dataclass(frozen=True)
        class Settings:
            k: int = K
            j: int = dataclasses.field(default=K)
            names: list[str] = dataclasses.field(default_factory=list)
        class Base(abc.ABC):
            gain = K
            @abc.abstractmethod
            def go(self): ...
            @staticmethod
            def half(x): return x / 2
        """,
        """
        class Model(Base):
            __slots__ = ("w",)
            def __init__(self, w): self.w = w
            @property
            def size(self) -> "Model": return self.w * self.gain
            def go(self): return super().half(self.size)
        K, Base.gain = 30, 4
        model, settings, half = Model(np.float32(3)), Settings(names=["a"]), Base.half
        def f(x):
            return model.go(), repr(settings), repr(Point(x)), Pair(x), Colour.RED.value, half(x)
        """,
    ],
    "a class that was defined again": [
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n    n: int = 1\nold = A()",
        "@dataclasses.dataclass\nclass A:\n    m: int = 2\ndef f(x): return old.n, A().m",
    ],
    "a bound method in a partial": [
        """
        class Model:
            def __init__(self): self.k = 2
            def predict(self, x, shift): return x * self.k + shift
        model = Model()
        model.k = 3
        f = functools.partial(model.predict, shift=1)
        """
    ],
    "annotations that are not worked out": [
        """
        from __future__ import annotations
        from collections.abc import Iterator
        class Tree:
            def copy(self) -> Tree: return self
        def f(x: Unknown, tree: Tree | None = None) -> Iterator[int]:
            return iter([x, type(Tree().copy()).__name__])
        """
    ],
    "texts over several lines": [
        '''
        if True:
            def f(x):
                """Indented, with é.

                More.
                """
                return """a
            b""" + \\
        "c"
        '''
    ],
    "objects of libraries": [
        """
        import logging, re
        from scipy import interpolate
        from scipy.stats import norm
        log, pattern = logging.getLogger("mine"), re.compile("5")
        curve = interpolate.CubicSpline([0, 1, 2, 9], [0, 1, 4, 81])
        def f(x): return log.name, bool(pattern.match(str(x))), float(curve(x)), norm.cdf(0)
        """
    ],
}


@pytest.mark.parametrize("cells", CASES.values(), ids=CASES)
def test_a_function_brings_all_that_it_reaches(notebook, monkeypatch, cells):
    flow = notebook(*cells)
    others = copies(flow, monkeypatch)
    expected = flow["out"].run("serial").values
    assert [other["out"].run("serial").values for other in others] == [expected] * 3


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """Writes the module `lab`, which is forgotten again afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text):
        (tmp_path / "lab.py").write_text(text)
        importlib.invalidate_caches()
        return tmp_path / "lab.py"

    yield write
    sys.modules.pop("lab", None)
    linecache.checkcache()


def test_a_module_beside_the_notebook_is_brought_along(notebook, helpers, monkeypatch):
    file = helpers("K = 2\ndef f(x): return x * K\ndef unused(): pass")
    flow = notebook("import lab\nK = 3\ndef f(x): return lab.f(x), lab.K, K")
    others = copies(flow, monkeypatch)
    assert "unused" not in flow.to_code()
    file.unlink()
    del sys.modules["lab"]
    assert [other["out"].run().values for other in others] == [[(10, 2, 3)]] * 3


def test_a_module_that_a_function_imports_is_named_and_found_beside_the_file(
    notebook, helpers, monkeypatch, tmp_path
):
    helpers("K = 2")
    with pytest.warns(UserWarning, match="the module 'lab'"):
        path = notebook("def f(x):\n    import lab\n    return lab.K").save("flow.jflow")
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", str(tmp_path))])
    assert jf.load(path)["out"].run().values == [2]


def test_a_file_that_changed_since_its_import_is_not_taken_for_the_function(notebook, helpers):
    helpers("def f(x): return x + 2")
    flow = notebook("from lab import f")
    helpers("# Only moved.\n\ndef f(x): return x + 2")
    assert "x + 2" in flow.to_code()
    del sys.modules["lab"]
    helpers("def f(x): return x + 345")
    flow = notebook("from lab import f")
    helpers("def f(x): return x  -  345")
    linecache.checkcache()
    with pytest.warns(UserWarning, match="'f', as its file has changed"):
        assert "345" not in flow.to_code()


def test_what_cannot_be_brought_is_named_and_stops_only_its_own_node(notebook):
    flow = notebook(
        "import sqlite3\ndb = sqlite3.connect(':memory:')\nf = lambda x: db.total_changes"
    )
    flow["values"].then(abs)
    with pytest.warns(UserWarning, match="a Connection, as the value of db"):
        code, path = flow.to_code(), flow.save("flow.jflow")
    assert code.startswith("# This script could not bring:\n# - a Connection")
    with pytest.raises(jf.RunError, match="saved without a Connection"):
        run_cell(code, {"__name__": "__main__"})["flow"].run()
    loaded = jf.load(path)
    assert "without a Connection" in loaded.graph["out"].ports.func.problem
    with pytest.raises(jf.GraphError, match="without a Connection"):
        loaded.run()
    assert loaded["abs"].run().values == [5]
    flow.graph["out"].ports.func.__globals__["db"].close()


def test_a_function_with_no_source_keeps_its_place_and_its_ports(notebook):
    flow = notebook("exec('def f(x, sigma=2): pass')")
    with pytest.warns(UserWarning, match="'f', whose source is not to be found"):
        loaded = jf.load(flow.save("flow.jflow"))
    loaded["out"].named("f").set(sigma=3)
    with pytest.warns(UserWarning, match="could not bring"):
        assert list(run_cell(loaded.to_code(), {})["flow"]) == ["values", "f"]
    with pytest.raises(jf.GraphError, match="'f' is missing"):
        loaded.run()


def test_an_object_of_the_users_class_comes_back_as_one_of_that_class(notebook):
    flow = notebook(
        "import enum\nclass Mode(enum.Enum):\n    A = 1\ndef f(x, mode=None): return mode"
    )
    mode = sys.modules["__main__"].Mode.A
    flow["out"].set(mode=mode)
    assert jf.load(flow.save("flow.jflow"))["out"].run().values == [mode]


def test_a_loaded_function_and_a_new_one_may_have_one_name(notebook, monkeypatch):
    loaded = jf.load(notebook("K = 1\ndef f(x): return x + K").save("first.jflow"))
    notebook("K = 10\ndef f(x): return x * K")
    loaded["out"].then(sys.modules["__main__"].f)
    assert [other["f"].run().values for other in copies(loaded, monkeypatch)] == [[60]] * 3


def test_a_script_that_was_given_to_exec_writes_itself_again(notebook):
    code = notebook(*CASES["a class that was defined again"], "g = f\nf = lambda x: g(x)").to_code()
    exec(code, namespace := {})
    assert namespace["flow"].to_code() == code


def test_nodes_from_a_file_are_brought_along(notebook, helpers, monkeypatch):
    file = helpers("import jupyflow as jf\n@jf.node\ndef twice(x): return 2 * x")
    others = copies(notebook("f = jf.load_nodes('lab.py').twice"), monkeypatch)
    file.unlink()
    assert [other["out"].run().values for other in others] == [[10]] * 3


def test_code_reads_as_a_person_would_write_it(notebook):
    from jupyflow.nodes import image

    notebook("SMALLEST = 30\n\ndef f(picture, sigma):\n    return picture > SMALLEST  # roughly")
    flow = jf.Workflow("plate")
    raw = flow.files("plate/{well}_{stain}.tif").then(image.read)
    nuclei = raw.where(stain="dna").then(sys.modules["__main__"].f, sigma=jf.sweep(1, 2))
    cells = nuclei.named("nuclei").then(image.measure, image=raw.where(stain="gfp"))
    cells.match(unmatched="skip").annotate(flow.param("sheet", "doses.csv")).group(by="dose")
    assert flow.to_code() == textwrap.dedent("""\
        import jupyflow as jf
        from jupyflow.nodes import image

        SMALLEST = 30


        def f(picture, sigma):
            return picture > SMALLEST  # roughly


        flow = jf.Workflow("plate")
        sheet = flow.param("sheet", "doses.csv")
        raw = flow.files("plate/{well}_{stain}.tif").then(image.read)
        nuclei = raw.where(stain="dna").then(f, sigma=jf.sweep(1, 2)).named("nuclei")
        by_dose = (
            nuclei.then(image.measure, image=raw.where(stain="gfp"))
            .match(unmatched="skip")
            .annotate(sheet)
            .group(by="dose")
        )
        """)


def test_a_long_chain_of_nodes_and_of_helpers_meets_no_limit(notebook, monkeypatch):
    helpers = "".join(f"def g{n + 1}(x): return g{n}(x) + 1\n" for n in range(200))
    flow = notebook(f"g0 = abs\n{helpers}f = g200")
    out = flow["out"]
    for _ in range(1100):
        out = out.then(abs)
    assert [len(list(other)) for other in copies(flow, monkeypatch)] == [1102] * 3


def test_a_function_of_a_script_finds_its_cached_steps_after_loading(notebook):
    notebook("import numpy as np\ndef f(x):\n    return int(np.sum([x, np.abs(x)]))")
    flow = jf.Workflow()
    assert flow.values([5]).then(sys.modules["__main__"].f).run("serial").values == [10]
    flow.save("script.jflow")
    table = jf.load("script.jflow")["f"].run("serial")
    assert (table.values, table.report.cached["f"]) == ([10], 1)
