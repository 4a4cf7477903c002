"""Random workflows that run, and that use every verb, for the tests of code, files and edits."""

import enum
import functools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import jupyflow as jf

_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)
for _well, _text in {"A1": "3", "A2": "15", "B1": "8"}.items():
    (FOLDER / f"{_well}.txt").write_text(_text)
(FOLDER / "sets.csv").write_text("factor,offset\n1,2\n3,4\n")

BASE = 7


class Sign(enum.Enum):
    PLUS = 1
    MINUS = -1


@dataclass(frozen=True)
class Clip:
    highest: int = 1000

    def __call__(self, x):
        return min(x, self.highest)


class Halves(NamedTuple):
    whole: float
    rest: float


def read(path):
    return int(path.read_text())


def scale(x, factor=1, offset=0):
    return x * factor + offset + BASE


def signed(x, sign=Sign.PLUS, extras=()):
    return x * sign.value + float(np.nansum(extras))


def add(x, other=None):
    return x + (other or 0)


def noisy(x, generator):
    return x + int(generator.integers(100))


@jf.node(outputs=("low", "high"))
def around(x):
    return x - 1, x + 1


def halves(x) -> Halves:
    return Halves(*divmod(x, 2))


def count_up(x) -> Iterator[float]:
    yield from (x, x + 1, x + 2)


def times(factor):
    def scale(x):  # the name of another function
        return x * factor

    return scale


def read_back(path):
    return float(path.read_text())


class _Drawing:
    """Adds nodes to a workflow. Each output in `outs` is a table of numbers with the key `well`."""

    def __init__(self, draw, flow, outs, depth):
        self.draw, self.flow, self.outs, self.depth = draw, flow, outs, depth
        self.count = 0

    def one(self, *choices):
        return self.draw(st.sampled_from(choices))

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.depth}_{self.count}"

    def number(self):
        return self.draw(st.integers(1, 4))

    def setting(self, value):
        return self.flow.param(self.name("p"), value) if self.one(False, False, True) else value

    def source(self):
        flow, kind = self.flow, self.one("values", "table", "files")
        if kind == "values":
            return flow.values(self.setting({"A1": self.number(), "A2": 5, "B1": 2.5}), key="well")
        if kind == "table":
            return flow.table([{"#well": w, "value": self.number()} for w in ("A1", "A2", "B1")])
        return flow.files(self.setting("{well}.txt"), root=FOLDER).then(read)

    def call(self, out):
        match self.draw(st.integers(0, 8)):
            case 0:
                return out.then(scale, self.setting(self.number()), offset=jf.expr("len(well)"))
            case 1:
                extras = self.one((1, np.nan), np.arange(3.0), range(3), [self.setting(2)])
                return out.then(signed, sign=self.one(*Sign), extras=extras)
            case 2:
                return out.then(noisy, np.random.default_rng(self.number()))
            case 3:
                return out.then(scale, offset=jf.expr("step_seed % 100"))
            case 4:
                return out.then(around)[self.one("low", "high")]
            case 5:
                return out.then(halves)[self.one("whole", "rest")]
            case 6:
                return out.then(times(self.number()))
            case 7:
                return out.then(self.one(Clip(self.number()), functools.partial(scale, factor=2)))
        return out.then(self.one(abs, np.negative, lambda x: x + BASE, lambda x: x - 1))

    def pair(self, out):
        other = self.one(*self.outs)
        made = (
            self.flow.add(add, out, other=other) if self.one(True, False) else out.then(add, other)
        )
        return made.match(
            **self.one({}, {"optional": "other"}, {"on": "well", "conflicts": "first"})
        )

    def sweep(self, out):
        key, kind = self.name("s"), self.draw(st.integers(0, 4))
        if kind == 0:
            swept = jf.sweep(self.one([1, 2], {"a": 1, "b": 3}, [2]), name=key)
            out = out.then(scale, factor=swept).then(scale, offset=swept)
        elif kind == 1:
            out = out.then(scale, jf.sweep([{"factor": 2}, {"offset": self.number()}], name=key))
        elif kind == 2:
            out = out.then(scale, factor=jf.sweep(self.flow.values([1, 2]), name=key))
        elif kind == 3:
            out = out.then(scale, jf.sweep(self.one(Path, str)(FOLDER / "sets.csv"), name=key))
        else:
            out = out.then(scale, factor=jf.sweep(self.flow.param(key, [2, 3]), name=key))
        return out.group(over=key).then(sum)

    def choose(self, out):
        match self.draw(st.integers(0, 4)):
            case 0:
                return out.where(well=self.setting(["A1", "A2", "B1"]))
            case 1:
                return out.where("well != 'Z9'")
            case 2:
                return out.filter(lambda x: x == x)
            case 3:
                return out.head(self.setting(self.one(3, 5)))
        return out.top(3, score=self.one(None, abs), lowest=self.one(True, False))

    def label(self, out):
        name = self.name("a")
        sheet = [{"well": w, name: i} for i, w in enumerate(("A1", "A2", "B1"))]
        if self.one(True, False):
            return out.annotate(sheet, on="well").key(name).drop(name)
        return out.annotate(**{name: self.one("it's", 1.5, jf.expr("well + 'x'"))})

    def reshape(self, out):
        key = self.name("k")
        if self.one(True, False):
            return self.flow.concat(out, out.then(abs), key=key).group(by="well").then(max)
        return out.then(divmod, 3).split(key).group(by=["well"], partial=True).then(np.mean)

    def stream(self, out):
        return out.then(count_up).then(abs).take(self.setting(2)).collect().then(sum)

    def write(self, out):
        pattern = f"{self.name('out')}/{{well}}.txt"
        writer = self.one(None, lambda path, value: path.write_text(value))
        return out.then(str).write(pattern, writer, FOLDER / "written").then(read_back)

    def nest(self, out):
        inner = jf.Workflow(self.name("inner"), cache=False)
        drawing = _Drawing(self.draw, inner, [inner.input("x")], self.name("d"))
        last = drawing.grow(2, nested=len(str(self.depth)) > 5)
        inner.output(scaled=last.then(scale, factor=inner.param("factor", 2)), plain=last)
        box = out.then(inner, **self.one({}, {"factor": self.setting(3)}))
        return box[self.one("scaled", "plain")]

    def grow(self, steps, nested=False):
        ways = [
            self.call,
            self.pair,
            self.sweep,
            self.choose,
            self.label,
            self.reshape,
            self.stream,
        ]
        ways += [self.write] * (self.depth == 0) + [self.nest] * (not nested)
        for _ in range(steps):
            out = self.one(*ways)(self.one(*self.outs[::-1]))
            if self.one(False, False, True):
                name = self.one("flow", "my cells", "scale_9", "np", "scale", "class")
                out.named(self.name(name) if name in self.flow else name)
            node = out.graph.node_at(out.wire)
            if node.ports and not node.inner and self.one(False, False, True):
                out.options(**self.one({"retries": 1}, {"cache": False}, {"local": True}))
            self.outs.append(out)
        return self.outs[-1]


@st.composite
def flows(draw, most=6):
    """Draws a workflow with the cache off, of a source or two and up to `most` parts."""
    flow = jf.Workflow(draw(st.sampled_from(["workflow", 'a "plate"'])), cache=False)
    drawing = _Drawing(draw, flow, [], 0)
    drawing.outs += [drawing.source() for _ in range(draw(st.integers(1, 2)))]
    drawing.grow(draw(st.integers(1, most)))
    return flow


def outcome(flow):
    """Runs all end nodes, and gives their keys and rows in a form that can be compared."""
    return {
        name: (table.keys, [(row.annotations, row.value) for row in table])
        for name, table in flow.run(scheduler="serial").items()
    }
