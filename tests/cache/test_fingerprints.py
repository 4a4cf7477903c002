"""Fingerprints of code: which edits change them, in which part, and when they are in doubt."""

import importlib
import os
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from jupyflow.cache import values
from jupyflow.cache.fingerprints import fingerprint
from jupyflow.cache.versions import version_of
from jupyflow.data import spelling
from jupyflow.graph.reach import reach

NOTEBOOK = """
import abc, collections, dataclasses, enum, functools, logging, threading, typing
import numpy as np

SIGMA = 2
NAMES = {"a", "b", "c"}
FAST, SLOW = object(), object()
MODE = FAST
lock, log = threading.Lock(), logging.getLogger("lab")

def scaled(factor):
    def decorate(func):
        @functools.wraps(func)
        def wrapper(*args):
            return factor * func(*args)
        return wrapper
    return decorate

@functools.lru_cache
def smooth(x, passes=3):
    "Smooths."
    return x * SIGMA + passes

class Kind(enum.Enum):
    ROUND = 4

class Base(abc.ABC):
    offset = 5
    @abc.abstractmethod
    def predict(self, x): ...
    @property
    def gain(self):
        return 6

@dataclasses.dataclass(frozen=True)
class Model(Base):
    weight: float = 0.5
    tags: list[str] = dataclasses.field(default_factory=list)
    def predict(self, x):
        return x * self.weight + self.gain + self.offset

class Size(typing.NamedTuple):
    width: int

@functools.singledispatch
def show(x):
    return 7

@show.register
def _(x: int):
    return 8

model = Model(0.25)
TABLE = {"up": lambda x: x + 9, "down": lambda x: x - 9}
halve = np.vectorize(lambda x: x / 2)

@scaled(10)
def step(x):
    class Local:
        pass
    with lock:
        log.debug("%s", x in {"p", "q", "r"}, x in NAMES, MODE is FAST, Kind.ROUND, Size(1))
    return np.sum([smooth(x), model.predict(x), TABLE["up"](x), show(x), halve(x)])
"""


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["step"]


def changed(old, new):
    assert (old.digest == new.digest) == (old.parts == new.parts)
    return {name for name, _ in old.parts.items() ^ new.parts.items()}


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell(config=config, ipython_dir=str(tmp_path))

    def run(source):
        shell.run_cell(source).raise_error()
        return fingerprint(shell.user_ns["step"])

    yield run
    shell.cleanup()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("np.sum", "np.max", "its code"),
        ("SIGMA = 2", "SIGMA = 2.0", "global `SIGMA`"),
        ("x * SIGMA", "x / SIGMA", "helper `smooth`"),
        ("passes=3", "passes=4", "default `passes`"),
        ("factor * func", "factor + func", "decorator `decorate`"),
        ("scaled(10)", "scaled(11)", "closure `factor`"),
        ("x * self.weight", "x - self.weight", "class `Model`"),
        ("return 6", "return 60", "class `Base`"),
        ("offset = 5", "offset = 50", "attribute `Base.offset`"),
        ("Model(0.25)", "Model(0.75)", "global `model`"),
        ("x + 9", "x + 90", "helper `<lambda>`"),
        ("return 8", "return 80", "helper `_`"),
        ("MODE = FAST", "MODE = SLOW", "global `FAST`"),
    ],
)
def test_an_edit_shows_in_its_own_part(old, new, part):
    before, after = (fingerprint(defined(s)) for s in (NOTEBOOK, NOTEBOOK.replace(old, new)))
    assert changed(before, after) == {part}


@pytest.mark.parametrize(
    ("old", "new"),
    [("ROUND = 4", "ROUND = 40"), ("width", "height"), ("x / 2", "x / 3"), ("x: int", "x: str")],
)
def test_edits_to_enums_named_tuples_and_wrapped_functions_count(old, new):
    assert changed(fingerprint(defined(NOTEBOOK)), fingerprint(defined(NOTEBOOK.replace(old, new))))


def test_ordinary_python_is_no_cause_for_doubt_and_running_it_changes_nothing():
    step = defined(NOTEBOOK)
    before = fingerprint(step)
    step(1)
    cloudpickle.dumps(step.__wrapped__.__globals__["Size"](1))
    assert before.doubt is None
    assert changed(before, fingerprint(step)) == set()


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 70), st.sampled_from(["", "# note", "      # note"]))))
def test_comments_and_blank_lines_do_not_count(insertions):
    lines = NOTEBOOK.splitlines()
    for at, line in insertions:
        lines.insert(at, line)
    assert changed(fingerprint(defined(NOTEBOOK)), fingerprint(defined("\n".join(lines)))) == set()


def test_a_docstring_counts_only_for_code_that_reads_it():
    def documented(text, body):
        return fingerprint(defined(f"def step():\n {text}\n return {body}"))

    assert documented("'One.'", "1") == documented("'Two.'", "1") == documented("", "1")
    assert documented("'One.'", "step.__doc__") != documented("'Two.'", "step.__doc__")


def test_the_extent_of_a_try_block_counts():
    inside = "def step(f):\n try:\n  f(1)\n  f(2)\n except E:\n  pass"
    outside = "def step(f):\n f(1)\n try:\n  f(2)\n except E:\n  pass"
    assert changed(fingerprint(defined(inside)), fingerprint(defined(outside))) == {"its code"}


def test_swapping_two_functions_in_a_table_counts():
    source = "f = lambda: 1; g = lambda: 2; TABLE = [{}]; step = lambda: TABLE[0]()"
    assert changed(*(fingerprint(defined(source.format(order))) for order in ("f, g", "g, f")))


def test_a_function_in_a_place_that_is_not_searched_counts_too():
    source = "import numpy as np; A = np.array([lambda: A.size + {}]); step = lambda: A[0]()"
    one, again, two = (fingerprint(defined(source.format(n))) for n in (1, 1, 2))
    assert (changed(one, again), changed(one, two)) == (set(), {"global `A`"})


def test_cells_can_be_run_again_or_moved_but_a_redefined_helper_counts(run_cell):
    first = run_cell(NOTEBOOK)
    assert changed(first, run_cell("unrelated = 1\n\n" + NOTEBOOK)) == set()
    edited = run_cell("@functools.lru_cache\ndef smooth(x, passes=3): return x - SIGMA")
    assert changed(first, edited) == {"helper `smooth`"}


def test_a_new_process_with_another_hash_seed_agrees():
    report = "from jupyflow.cache.fingerprints import *; print(fingerprint(step).digest.hex())"
    command = [sys.executable, "-c", f"{NOTEBOOK}\n{report}"]
    there = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert there.strip() == fingerprint(defined(NOTEBOOK)).digest.hex()


def test_a_worker_agrees_about_code_that_was_sent_to_it():
    source = NOTEBOOK + "\nstep = lambda: (model, Kind.ROUND, Size(1), TABLE)"
    script = (
        "import pickle, sys; from jupyflow.cache.fingerprints import fingerprint\n"
        "pickle.dump(fingerprint(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    step = defined(source)
    reach(step)  # as a run does before it sends any code
    there = subprocess.check_output([sys.executable, "-c", script], input=cloudpickle.dumps(step))
    assert changed(fingerprint(step), cloudpickle.loads(there)) == set()


def test_a_users_module_counts_as_loaded_not_as_on_disk(folder):
    (folder / "lab_tools.py").write_text("def smooth(): return 1\ndef other(): return 1")
    step = defined("import lab_tools; step = lambda: lab_tools.smooth()")
    before = fingerprint(step)
    (folder / "lab_tools.py").write_text("def smooth(): return 2\ndef other(): return 2")
    assert changed(before, fingerprint(step)) == set()
    importlib.reload(sys.modules["lab_tools"])
    assert changed(before, fingerprint(step)) == {"helper `smooth`"}


def test_a_module_that_a_step_would_import_counts_as_on_disk(folder):
    step = defined("def step():\n import lab_tools\n return lab_tools.N")
    (folder / "lab_tools.py").write_text("N = 1")
    before = fingerprint(step)
    (folder / "lab_tools.py").write_text("# A comment.\nN = 1")
    assert changed(before, fingerprint(step)) == set()
    (folder / "lab_tools.py").write_text("N = 2")
    assert changed(before, fingerprint(step)) == {"module `lab_tools`"}


@pytest.mark.parametrize("step", [np.mean, np.add, lambda x: np.mean(x)])
def test_the_versions_of_packages_and_of_python_count(step, monkeypatch):
    before = fingerprint(step)
    monkeypatch.setattr(np, "__version__", "99")
    assert changed(before, fingerprint(step)) == {"package numpy"}
    monkeypatch.setattr(values, "PYTHON", "cpython 4")
    assert "Python" in changed(before, fingerprint(step))


def test_a_package_has_the_same_version_before_and_after_it_is_imported(folder, monkeypatch):
    site = folder / "site-packages"
    (site / "lab_kit_py-1.2.dist-info").mkdir(parents=True)
    (site / "lab_kit_py-1.2.dist-info" / "RECORD").write_text("lab_kit.py,,\n")
    (site / "lab_kit.py").write_text("")
    monkeypatch.syspath_prepend(site)
    assert version_of("lab_kit") == "1.2"
    importlib.import_module("lab_kit")
    assert version_of("lab_kit") == "1.2"


def test_jupyflows_own_functions_change_with_their_code(monkeypatch):
    before = fingerprint(spelling.as_annotation)
    monkeypatch.setattr(spelling.as_annotation, "__code__", (lambda value: value).__code__)
    assert "package jupyflow" in changed(before, fingerprint(spelling.as_annotation))


def test_the_data_of_a_bound_method_or_a_partial_counts():
    for source in (
        "class A:\n def f(self): return self.k\na = A(); a.k = {}; step = a.f",
        "import functools; step = functools.partial(max, {})",
    ):
        one, two = (fingerprint(defined(source.format(n))) for n in (1, 2))
        assert changed(one, two) == {"its bound data"}


@pytest.mark.parametrize(
    ("source", "doubt"),
    [
        ("rows = (x for x in 'a'); step = lambda: rows", "global `rows` is a generator"),
        ("rows = [(x for x in 'a')]; step = lambda: rows", "global `rows` holds a generator"),
        ("import time; step = lambda: time.time()", "reads the clock"),
        ("step = lambda x: eval(x)", "uses `eval`, so what it reaches is unknown"),
        ("step = lambda x: globals()[x]", "uses `globals`, so what it reaches is unknown"),
        ("import uuid; step = lambda: uuid.uuid4()", "draws random numbers with `uuid.uuid4`"),
        ("step = lambda model: model.eval()", None),
    ],
)
def test_doubt_is_put_in_the_users_words(source, doubt):
    assert fingerprint(defined(source)).doubt == doubt


def test_a_connection_among_the_globals_is_cause_for_doubt():
    step = defined("import sqlite3; db = sqlite3.connect(':memory:'); step = lambda: db")
    assert fingerprint(step).doubt == "global `db` is a connection"
    step().close()


def test_paths_are_listed_from_large_globals_too():
    step = defined("FILES = [f'{n}.tif' for n in range(2000)]; step = lambda: (FILES, 'a.csv')")
    assert {"1999.tif", "a.csv"} <= set(fingerprint(step).paths)


@pytest.mark.parametrize(
    ("module", "name"), [("scipy.special", "erf"), ("scipy.stats", "norm"), ("cv2", "blur")]
)
def test_what_is_imported_from_a_package_brings_its_version_and_nothing_random(module, name):
    pytest.importorskip(module)
    step = defined(f"from {module} import {name} as f; step = lambda x: f(x)")
    before = fingerprint(step)
    np.random.rand()
    assert changed(before, fingerprint(step)) == set()
    assert f"package {module.partition('.')[0]}" in before.parts


@pytest.mark.parametrize("body", ["np.sum(x)", "np.add(x, np.abs(x), dtype=int) if x else np.pi"])
def test_it_does_not_count_whether_the_same_cell_imports_a_module(body):
    source = f"def step(x):\n return {body}"
    apart = {"__name__": "__main__", "np": np}
    exec(source, apart)
    together = fingerprint(defined(f"import numpy as np\n{source}"))
    assert changed(together, fingerprint(apart["step"])) == set()


def test_calls_that_differ_only_in_what_is_called_all_differ():
    bodies = ["a.f(b)", "a(b.f)", "a(b).f", "a(b.f())", "a.f()(b)", "(a.f, b)", "a(b).f()"]
    digests = {fingerprint(defined(f"step = lambda a, b: {body}")).digest for body in bodies}
    assert len(digests) == len(bodies)
