"""Which edits in a notebook make a step run again, and which do not."""

from typing import NamedTuple

import pytest


class Edit(NamedTuple):
    """A cell that defines `f`, which gives `x * 2`, and one after which it gives `x * 3`."""

    before: str
    after: str
    why: str


def retyped(cell, why):
    return Edit(cell.replace("@@", "2"), cell.replace("@@", "3"), why)


MODULE = """
import importlib
Path('{0}.py').write_text('def k(): return {1}')
importlib.invalidate_caches()
"""
EDITS = {
    "own code": retyped("def f(x): return x * @@", "its code changed"),
    "lambda": retyped("f = lambda x: x * @@", "its code changed"),
    "two lambdas on a line": Edit(
        "f, g = (lambda x: x * 2), (lambda x: x * 3)", "f = g", "its code changed"
    ),
    "helper": Edit(
        "def smooth(x): return x * 2\ndef f(x): return smooth(x)",
        "def smooth(x): return x * 3",
        "helper `smooth` changed",
    ),
    "helper's helper": Edit(
        "def k(): return 2\ndef g(x): return x * k()\ndef f(x): return sum(g(y) for y in [x])",
        "def k(): return 3",
        "helper `k` changed",
    ),
    "method": retyped(
        "class Scale:\n    def of(self, x): return x * @@\ndef f(x): return Scale().of(x)",
        "class `Scale` changed",
    ),
    "base class": retyped(
        "class A:\n    def of(self, x): return x * @@\nclass B(A): pass\nf = lambda x: B().of(x)",
        "class `A` changed",
    ),
    "dataclass": retyped(
        "@dataclasses.dataclass\nclass S:\n    k: int = 0\ns = S(@@)\ndef f(x): return x * s.k",
        "global `s` changed",
    ),
    "enum": retyped(
        "class K(enum.Enum):\n    A = @@\ndef f(x): return x * K.A.value",
        "attribute `K.A`, class `K` changed",
    ),
    "callable object": retyped(
        "class S:\n    def __init__(self, k): self.k = k\n"
        "    def __call__(self, x): return x * self.k\nf = S(@@)",
        "its bound data changed",
    ),
    "partial": retyped(
        "def g(x, k): return x * k\nf = functools.partial(g, k=@@)", "its bound data changed"
    ),
    "default": retyped("def f(x, k=@@): return x * k", "default `k` changed"),
    "decorator": retyped(
        "def scaled(g):\n    @functools.wraps(g)\n    def inner(x): return g(x) * @@\n"
        "    return inner\n@scaled\ndef f(x): return x",
        "decorator `scaled` changed",
    ),
    "memoised helper": retyped(
        "@functools.cache\ndef k(): return @@\ndef f(x): return x * k()", "helper `k` changed"
    ),
    "global": Edit("K = 2\ndef f(x): return x * K", "K = 3", "global `K` changed"),
    "array in place": Edit(
        "K = np.full(5000, 2)\ndef f(x): return x * int(K[2500])",
        "K[2500] = 3",
        "global `K` changed",
    ),
    "frame in place": Edit(
        "K = pd.DataFrame({'k': [2], 'n': ['a']})\ndef f(x): return x * int(K.k[0])",
        "K.loc[0, 'k'] = 3",
        "global `K` changed",
    ),
    "set": Edit(
        "K = {'a', 'bc'}\ndef f(x): return x * len(K) + ('z' in {'p', 'q', 'r'})",
        "K.add('d')",
        "global `K` changed",
    ),
    "table of functions": retyped(
        "def g(x): return x * @@\nHOW = {'g': g}\ndef f(x): return HOW['g'](x)",
        "helper `g` changed",
    ),
    "closure": retyped("def make(k): return lambda x: x * k\nf = make(@@)", "closure `k` changed"),
    "module": Edit(
        MODULE.format("lab", 2) + "import lab\ndef f(x): return x * lab.k()",
        MODULE.format("lab", 3) + "lab = importlib.reload(lab)",
        "helper `k` changed",
    ),
    "environment": Edit(
        "os.environ['GAIN'] = '2'\ndef f(x): return x * int(os.environ['GAIN'])",
        "os.environ['GAIN'] = '3'",
        "environment variable `GAIN` changed",
    ),
}


def run_cell(scheduler, folder="cache"):
    return (
        f"flow = jf.Workflow(cache={folder!r})\n"
        f"t = flow.values([1, 2]).then(f).run({scheduler!r}, progress=False)\n"
        "[t.values, int(t.report.computed.iloc[-1]), t.report.why.iloc[-1]]"
    )


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_runs_the_step_again_and_is_named(notebook, scheduler, name):
    edit, run = EDITS[name], run_cell(scheduler)
    notebook(edit.before)
    assert notebook(run) == [[2, 4], 2, "first run"]
    assert notebook(run) == [[2, 4], 0, ""]
    notebook(edit.after)
    planned = notebook("flow = jf.Workflow(cache='cache')\nflow.values([1, 2]).then(f).plan()")
    values, computed, why = notebook(run)
    assert (values, computed) == ([3, 6], 2)
    assert why.endswith(edit.why)
    assert planned.report["why"].iloc[-1] == why
    assert notebook(run) == [[3, 6], 0, ""]


def test_a_new_kernel_finds_all_but_what_was_edited(new_kernel):
    first, second = ([run_cell(s, name) for name in EDITS] for s in ("processes", "serial"))
    edits = list(EDITS.values())
    new_kernel([[edit.before, run] for edit, run in zip(edits, first, strict=True)], hash_seed=1)
    notebooks = [
        ["unrelated = 1", f"# moved\n\n{edit.before}  # a comment", run, edit.after, run]
        for edit, run in zip(edits, second, strict=True)
    ]
    found = [[shown[:2] for shown in s if type(s) is list] for s in new_kernel(notebooks, 2)]
    assert dict(zip(EDITS, found, strict=True)) == {
        name: [[[2, 4], 0], [[3, 6], 2]] for name in EDITS
    }


def test_a_module_counts_as_loaded_and_not_as_on_disk(notebook, scheduler):
    notebook(EDITS["module"].before)
    notebook(MODULE.format("lab", 3))
    assert notebook(run_cell(scheduler))[:2] == [[2, 4], 2]
    notebook("lab = importlib.reload(lab)")
    assert notebook(run_cell(scheduler))[:2] == [[3, 6], 2]


def test_a_module_imported_in_the_body_counts_before_it_is_loaded(notebook):
    notebook("def f(x):\n    import lab\n    return x * lab.k()")
    for k in (2, 3):
        notebook(MODULE.format("lab", k))
        assert notebook(run_cell("processes"))[:2] == [[k, 2 * k], 2]
        assert notebook(run_cell("processes"))[:2] == [[k, 2 * k], 0]


def test_a_package_version_counts(notebook, monkeypatch):
    notebook("import xxhash\ndef f(x): return x * 2 + 0 * xxhash.xxh32_intdigest(b'')")
    notebook(run_cell("serial"))
    monkeypatch.setattr("xxhash.__version__", "99", raising=False)
    assert notebook(run_cell("serial")) == [[2, 4], 2, "package xxhash changed"]


def test_names_of_nodes_and_schedulers_do_not_count(notebook):
    notebook("def f(x): return x * 2\nflow = jf.Workflow()\nflow.values([1, 2]).then(f).run()")
    notebook("out = jf.Workflow('other').values([1, 2]).named('a').then(f).named('b')")
    for scheduler in ("serial", "threads", "processes", "auto"):
        assert notebook(f"out.run({scheduler!r})").report.loc["b", "cached"] == 2


CLASSES = """
@dataclasses.dataclass
class Cell:
    area: int
    def twice(self): return self.area * FACTOR
class Pair(typing.NamedTuple):
    a: int
class Kind(enum.Enum):
    ROUND = 1
FACTOR = 2
def make(x): return [Cell(x), Pair(x), Kind.ROUND, np.zeros(x)]
def check(t):
    fits = all(
        type(c) is Cell and c.twice() == 2 * c.area and type(p) is Pair and k is Kind.ROUND
        for c, p, k, _ in t.values
    )
    return [fits, int(t.report.computed.sum())]
"""
MAKE = "check(jf.Workflow().values([1, 500, 50_000]).then(make).then(list).run({!r}))"


def test_classes_come_back_live_after_their_cell_is_run_again(notebook, scheduler):
    notebook(CLASSES)
    assert notebook(MAKE.format(scheduler)) == [True, 6]
    notebook(CLASSES)
    assert notebook(MAKE.format(scheduler)) == [True, 0]
    assert notebook("FACTOR = 5\nCell(1).twice()") == 5


def test_classes_come_back_live_in_a_new_kernel(notebook, new_kernel, scheduler):
    notebook(CLASSES)
    notebook(MAKE.format(scheduler))
    assert new_kernel([[CLASSES, MAKE.format("serial")]], hash_seed=3) == [[[True, 0]]]


def test_a_class_that_only_the_inputs_bring_comes_back_live(notebook, scheduler):
    run = f"t = jf.Workflow().values([Cell(1)]).then(lambda c: [c]).run({scheduler!r})\n"
    for computed in (1, 0):
        notebook(CLASSES)
        found = notebook(run + "type(t.values[0][0]) is Cell, t.report.computed.sum()")
        assert found == (True, computed)


def test_a_class_made_inside_a_step_comes_back(notebook, scheduler):
    notebook("import collections\ndef f(x): return collections.namedtuple('P', 'a')(x)")
    notebook(run_cell(scheduler))
    values, computed, _ = notebook(run_cell(scheduler))
    assert ([value.a for value in values], computed) == ([1, 2], 0)


def test_a_helper_redefined_during_a_background_run_spoils_no_entry(notebook):
    notebook(
        "def helper(x): return x * 2\nfirst = helper\n"
        "def f(x):\n    Path('began').touch()\n"
        "    while not os.path.exists('go'): time.sleep(0.01)\n    return x\n"
        "def g(x): return helper(x)\n"
        "out = jf.Workflow().values([1, 2]).then(f).then(g)\n"
        "run = out.start('serial', progress=False)\n"
        "while not os.path.exists('began'): time.sleep(0.01)"
    )
    notebook("def helper(x): return x * 3\nPath('go').touch()\nrun.result(60)")
    assert notebook("helper = first\nout.run('serial').values") == [2, 4]


PLOT = """
import matplotlib
from matplotlib.figure import Figure
def f(x):
    with matplotlib.rc_context({'lines.linewidth': 7}):
        return float(Figure().get_dpi())
"""


def test_a_figure_is_made_again_in_a_new_style(notebook):
    matplotlib = pytest.importorskip("matplotlib")
    notebook(PLOT)
    with matplotlib.rc_context({"figure.dpi": 50}):
        assert notebook(run_cell("serial"))[:2] == [[50, 50], 2]
        assert notebook(run_cell("serial"))[:2] == [[50, 50], 0]
    with matplotlib.rc_context({"figure.dpi": 60}):
        assert notebook(run_cell("serial")) == [[60, 60], 2, "Matplotlib's style changed"]


def test_the_style_counts_where_a_step_is_the_first_to_import_matplotlib(new_kernel):
    pytest.importorskip("matplotlib")
    plot = "def f(x):\n    import matplotlib.pyplot as plt\n    return float(plt.figure().dpi)"
    style = "import matplotlib.pyplot as plt\nplt.rcParams['figure.dpi'] = 60"
    run = run_cell("serial")
    (shown,) = new_kernel([[plot, run, run, style, run]], hash_seed=1)
    assert [found[:2] for found in shown] == [[[100, 100], 2], [[100, 100], 0], [[60, 60], 2]]
