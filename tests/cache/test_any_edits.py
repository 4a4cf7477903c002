"""After any sequence of edits, a cached run gives what an uncached one does."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import jupyflow as jf

# Few choices for each, so that edits often come back to an earlier state.
SOURCE = """
def helper(x): return x + {helper}
def read(path): return int(path.read_text()) + int(path.with_name("offset").read_text())
def shift(x, k=0): return (helper(x) + k + GAIN) % 5
def clip(x): return min(x, {clip})
def fragile(x): return 6 // (x - {fragile})
def keeps(x): return x % 3 != {keeps}
def talk(x):
    print("saw", x)
    return jf.Row(x, size=x // {talk})
def swell(x): return np.full(40_000, x)
def mean(a): return int(a.mean()) + {mean}
def pieces(x): return [x + i for i in range(x % {pieces})]
def total(rows): return sum(rows) + int(rows.annotations.get("dose", np.zeros(1)).sum())
@jf.node(outputs=("low", "high"))
def both(x): return x % 2, x // {both}
def plus(x, y): return x + y
"""
CONSTANTS = ("helper", "clip", "fragile", "keeps", "talk", "mean", "pieces", "both")
VERBS = {
    "shift": lambda out, n, s: out.then(n["shift"], k=s.k),
    "clip": lambda out, n, s: out.then(n["clip"]),
    "fragile": lambda out, n, s: out.then(n["fragile"]),
    "filter": lambda out, n, s: out.filter(n["keeps"]),
    "row": lambda out, n, s: out.then(n["talk"]).then(n["shift"], k=jf.expr("size")).drop("size"),
    "large": lambda out, n, s: out.then(n["swell"]).then(np.negative).then(n["mean"]).then(abs),
    "split": lambda out, n, s: out.then(n["pieces"]).split("piece").then(n["clip"]),
    "group": lambda out, n, s: out.group("plate").then(n["total"]),
    "top": lambda out, n, s: out.top(2),
    "sweep": lambda out, n, s: out.then(n["shift"], k=jf.sweep(*range(s.k + 1))),
    "ports": lambda out, n, s: (ports := out.then(n["both"]))["low"].then(n["plus"], ports["high"]),
    "lookup": lambda out, n, s: out.then(n["plus"], out.group("plate").then(len)),
}
chains = st.lists(st.sampled_from(list(VERBS)), min_size=1, max_size=5, unique=True)
few = st.integers(1, 3)
names = st.sampled_from(["1_a", "1_b", "1_c", "2_a", "2_b"])
schedulers = st.sampled_from(["serial"] * 4 + ["threads", "processes"])


class Edits(RuleBasedStateMachine):
    @initialize(chain=chains, writes=st.booleans())
    def begin(self, chain, writes):
        self.folder = Path(tempfile.mkdtemp())
        self.chain, self.writes, self.k, self.doses = chain, writes, 1, {"a": 1, "b": 1, "c": 1}
        self.constants = dict.fromkeys(CONSTANTS, 3)
        self.namespace = {"__name__": "__main__", "jf": jf, "np": np, "GAIN": 1}
        exec(SOURCE.format(**self.constants), self.namespace)
        for name, number in {"offset": 0, "1_a.txt": 1, "1_b.txt": 2, "2_a.txt": 4}.items():
            (self.folder / name).write_text(str(number))
        self.compare("serial")

    def teardown(self):
        if hasattr(self, "folder"):
            shutil.rmtree(self.folder)

    @rule(name=st.sampled_from(CONSTANTS), value=few, scheduler=schedulers)
    def edit_code(self, name, value, scheduler):
        self.constants[name] = value
        exec(SOURCE.format(**self.constants), self.namespace)
        self.compare(scheduler)

    @rule(gain=few, k=few, scheduler=schedulers)
    def edit_global_and_parameter(self, gain, k, scheduler):
        self.namespace["GAIN"], self.k = gain, k
        self.compare(scheduler)

    @rule(name=st.just("offset") | names.map("{}.txt".format), value=few, scheduler=schedulers)
    def write_file(self, name, value, scheduler):
        (self.folder / name).write_text(str(value))
        self.compare(scheduler)

    @rule(name=names.filter(lambda name: name != "1_a"))
    def remove_file(self, name):
        (self.folder / f"{name}.txt").unlink(missing_ok=True)
        self.compare("serial")

    @rule(well=st.sampled_from("abc"), dose=few)
    def edit_annotation(self, well, dose):
        self.doses[well] = dose
        self.compare("serial")

    @rule(verb=st.sampled_from(list(VERBS)), at=st.integers(0, 5), scheduler=schedulers)
    def edit_graph(self, verb, at, scheduler):
        if verb in self.chain:
            self.chain = [other for other in self.chain if other != verb]
        else:
            self.chain = [*self.chain[:at], verb, *self.chain[at:]]
        self.compare(scheduler)

    @rule(what=st.sampled_from(["cache", "values", "outputs"]))
    def lose(self, what):
        if what == "cache":
            jf.cache.clear(self.folder / "cache")
        elif what == "outputs":
            shutil.rmtree(self.folder / "cached", ignore_errors=True)
        for path in self.folder.glob("cache/**/files/*") if what == "values" else ():
            path.unlink()
        self.compare("serial")

    def build(self, cache, outputs):
        sheet = [{"well": well, "dose": dose} for well, dose in self.doses.items()]
        files = jf.Workflow(cache=cache).files(self.folder / "{plate}_{well}.txt")
        out = files.annotate(sheet).then(self.namespace["read"])
        keys = ["plate", "well"]
        for verb in self.chain:
            out = VERBS[verb](out, self.namespace, self)
            keys += {"split": ["piece"], "sweep": ["k"]}.get(verb, [])
            keys = [key for key in keys if verb != "group" or key in ("plate", "k")]
        pattern = "_".join(f"{{{key}}}" for key in keys) + ".json"
        if self.writes:
            out = out.write(pattern, root=self.folder / outputs).then(Path.read_text)
        return out

    def compare(self, scheduler):
        expected = self.build(False, "uncached").run("serial", errors="keep")
        out = self.build(self.folder / "cache", "cached")
        for again in (False, True):
            table = out.run(scheduler, errors="keep")
            assert list(table) == list(expected)
            assert table.report["failed"].equals(expected.report["failed"])
            assert table.logs.equals(expected.logs)
            if again and not len(table.errors):
                assert table.report["computed"].sum() == 0


TestACachedRunEqualsAnUncachedOne = Edits.TestCase
Edits.TestCase.settings = settings(max_examples=20, stateful_step_count=10, phases=[Phase.generate])
