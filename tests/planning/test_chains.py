"""Random chains of verbs against versions of them on plain lists."""

import os
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import jupyflow as jf

SETTINGS = settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck]
)
TRACE = None  # the value of what a row leaves behind when it is split


@dataclass(frozen=True)
class Both:
    """An output, and the rows that it should have, as pairs of keys and a value."""

    out: jf.Output
    keys: tuple
    rows: list
    sweeps: tuple = ()

    @property
    def live(self):
        return [(cells, value) for cells, value in self.rows if value is not TRACE]

    def key(self, n):
        return self.keys[n % len(self.keys)]

    def mapped(self, out, func):
        rows = [(cells, v if v is TRACE else func(v)) for cells, v in self.rows]
        return replace(self, out=out, rows=rows)

    def keeping(self, out, test):
        return replace(self, out=out, rows=[row for row in self.rows if test(*row)])


def scramble(value, by=1):
    return (value * 5 + by) % 11


def passes(value, n):
    return value % 3 != n % 3


def noted(value, name):
    return jf.Row(value, **{name: value % 2})


def pieces(value):
    return [scramble(value, i) for i in range(value % 3)]


def fragile(value, bad):
    if value % 4 == bad:
        raise ValueError(value)
    return value


def tallied(value, tally, node):
    os.write(tally, f"{node} ".encode())
    return value


def then(t, n, name):
    return t.mapped(t.out.then(scramble, by=n), partial(scramble, by=n))


def filter_(t, n, name):
    out = t.out.filter(partial(passes, n=n))
    return t.keeping(out, lambda _, value: value is TRACE or passes(value, n))


def where(t, n, name):
    if not t.keys:
        return t
    key = t.key(n)
    return t.keeping(t.out.where(f"{key} != 1"), lambda cells, _: cells.get(key) != 1)


def pin(t, n, name):
    if not t.keys or not t.live:
        return t
    key = t.key(n)
    value = t.live[-1][0][key]
    kept = t.keeping(t.out.where(**{key: value}), lambda cells, _: cells.get(key) == value)
    return replace(kept, keys=tuple(k for k in t.keys if k != key))


def where_noted(t, n, name):
    out = t.out.then(noted, name=name).annotate(**{f"{name}x": jf.expr(f"{name} + 1")})
    return t.keeping(out.where(f"{name}x == 2"), lambda _, value: value is TRACE or value % 2)


def head(t, n, name):
    rows = []
    for row in t.rows:
        if sum(value is not TRACE for _, value in rows) < n:
            rows.append(row)
    return replace(t, out=t.out.head(n), rows=rows)


def parted(t, by):
    parts = {}
    for cells, value in t.rows:
        if all(key in cells for key in by):
            parts.setdefault(tuple(cells[key] for key in by), []).append((cells, value))
    strays = [row for row in t.rows if not all(key in row[0] for key in by)]
    return sorted(parts.items()), strays


def top(t, n, name):
    by = t.keys[: n % 2]
    rows = []
    for _, part in parted(replace(t, rows=t.live), by)[0]:
        rows += sorted(part, key=lambda row: -row[1])[: 1 + n // 2]
    traces = [row for row in t.rows if row[1] is TRACE]
    return replace(t, out=t.out.top(1 + n // 2, by=by), rows=rows + traces)


def split(t, n, name):
    rows = []
    for cells, value in t.rows:
        found = [] if value is TRACE else pieces(value)
        rows += [(cells, TRACE), *((cells | {name: i}, v) for i, v in enumerate(found))]
    return replace(t, out=t.out.then(pieces).split(name), keys=(*t.keys, name), rows=rows)


def group(t, n, name):
    by = [key for i, key in enumerate(t.keys) if n >> i % 2 & 1 and key not in t.sweeps]
    keys = (*by, *(key for key in t.keys if key in t.sweeps))
    parts, strays = parted(t, keys)
    rows = [(dict(zip(keys, at, strict=True)), sum(v or 0 for _, v in part)) for at, part in parts]
    rows += [({key: cells[key] for key in keys if key in cells}, TRACE) for cells, _ in strays]
    return replace(t, out=t.out.group(by=by).then(sum), keys=keys, rows=rows)


def sweep(t, n, name):
    rows = [
        (cells | {name: by}, v if v is TRACE else scramble(v, by))
        for cells, v in t.rows
        for by in (1, 2)
    ]
    out = t.out.then(scramble, by=jf.sweep(1, 2, name=name))
    return Both(out, (*t.keys, name), rows, (*t.sweeps, name))


def concat(t, n, name):
    parts = [filter_(t, n, name), then(t, n, name)]
    outs = [part.out.annotate(**{name: i}).key(name) for i, part in enumerate(parts)]
    rows = [(cells | {name: i}, v) for i, part in enumerate(parts) for cells, v in part.rows]
    return replace(t, out=t.out.flow.concat(*outs), keys=(*t.keys, name), rows=rows)


def rejoin(t, n, name):
    kept = filter_(t, n, name)
    first, second = (t.out, kept.out) if n % 2 else (kept.out, t.out)
    return kept.mapped(first.then(scramble, second), lambda value: scramble(value, value))


def normalise(t, n, name):
    if len(t.keys) < 2 or t.keys[-1] in t.sweeps:
        return t

    def total(cells):
        return sum(v for c, v in t.live if all(c[key] == cells[key] for key in t.keys[:-1]))

    out = t.out.then(scramble, t.out.group(over=t.keys[-1]).then(sum))
    rows = [(c, v if v is TRACE else scramble(v, total(c))) for c, v in t.rows]
    return replace(t, out=out, rows=rows)


def look_up(t, n, name):
    if set(t.keys) <= set(t.sweeps):  # then it is no lookup, and its unused row an error
        return t
    out = t.out.then(noted, name=name).then(scramble, t.out.flow.values([2, 3], key=name).then(abs))
    return t.mapped(out, lambda value: scramble(value, 2 + value % 2))


def annotate_late(t, n, name):
    sheet = t.out.flow.values([0, 1]).then(lambda i: {name: i, f"{name}x": i + 1})
    out = t.out.then(noted, name=name).annotate(sheet).where(f"{name}x == 2")
    return t.keeping(out, lambda _, value: value is TRACE or value % 2)


VERBS = [then, filter_, where, pin, where_noted, head, top, split, group, sweep, concat]
VERBS += [rejoin, normalise, split, group, look_up, annotate_late]
tables = st.dictionaries(
    st.tuples(st.integers(0, 2), st.integers(0, 2)), st.integers(0, 10), min_size=1, max_size=6
)


def chains(verbs):
    return st.lists(st.tuples(st.sampled_from(verbs), st.integers(0, 3)), min_size=2, max_size=5)


def built(table, chain, insert, cache=False):
    """Give the end of a chain, with `insert(output, position)` before each verb."""
    flow = jf.Workflow(cache=cache)
    rows = [({"plate": plate, "well": well}, value) for (plate, well), value in table.items()]
    out = flow.table([cells | {"value": value} for cells, value in rows], keys=["plate", "well"])
    t = Both(out, ("plate", "well"), rows)
    for i, (verb, n) in enumerate(chain):
        t = verb(replace(t, out=insert(t.out, i)), n, f"k{i}")
    return t


def rows_of(table):
    return [({key: row.annotations[key] for key in table.keys}, row.value) for row in table]


def expected(t):
    return [({key: cells[key] for key in t.keys}, value) for cells, value in t.live]


@SETTINGS
@given(tables, chains(VERBS), st.integers(0, 5))
@example({(0, 0): 0}, [(concat, 0), (concat, 0), (head, 1)], 0)
def test_a_chain_gives_the_rows_of_its_plain_version_and_repeats_no_step(table, chain, also):
    with tempfile.TemporaryFile() as tally:

        def insert(out, i):
            return out.then(tallied, tally.fileno(), f"t{i}").named(f"t{i}")

        t = built(table, chain, insert)
        others = [name for name in t.out.flow if name == f"t{also}"]
        result = t.out.flow.run(t.out, *others, scheduler="serial")[t.out.name]
        tally.seek(0)
        calls = Counter(tally.read().decode().split())
    assert (result.keys, rows_of(result)) == (t.keys, expected(t))
    assert calls == {name: result.report["computed"][name] for name in calls}


@settings(SETTINGS, max_examples=25)
@given(tables, chains(VERBS), st.integers(0, 4))
def test_what_the_cache_knows_beforehand_changes_no_row(table, chain, known):
    with tempfile.TemporaryDirectory() as folder:
        t = built(table, chain, lambda out, i: out.then(abs).named(f"t{i}"), cache=folder)
        t.out.flow[f"t{known % len(chain)}"].run("serial")
        assert rows_of(t.out.run("serial")) == rows_of(t.out.run("serial")) == expected(t)


@SETTINGS
@given(tables, chains([v for v in VERBS if v is not head]), st.integers(0, 3), st.integers(0, 4))
def test_a_failure_changes_no_other_row_and_loses_none_in_silence(table, chain, bad, at):
    t = built(table, chain, lambda out, i: out.then(fragile, bad) if i == at % len(chain) else out)
    result = t.out.run("serial", errors="keep")
    found = rows_of(result)
    assert found == [row for row in expected(t) if row in found or result.errors.empty]
