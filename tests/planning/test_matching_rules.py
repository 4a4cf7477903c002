"""Matching against a slow version that tries every row with every other."""

from dataclasses import dataclass, field, replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import jupyflow as jf

COLUMNS = ("plate", "well", "site")
NAMES = ("a", "b", "c")
SIZES = (1, 2)


class Refused(Exception):
    pass


@dataclass
class Input:
    name: str
    keys: list
    plain: list
    rows: list  # the cells of each row, with its "value" and whether it is "kept"
    padded: bool  # whether its numbers are spelt "01"
    remover: str
    pin: dict
    swept: bool

    @property
    def columns(self):
        return [*self.keys, *self.plain]


@dataclass
class Step:
    cells: dict
    values: dict = field(default_factory=dict)
    removed: bool = False
    missing: bool = False


@st.composite
def cases(draw):
    cells = st.fixed_dictionaries(dict.fromkeys(COLUMNS, st.sampled_from([1, 2, None])))
    common = draw(st.lists(cells, min_size=1, max_size=5))
    rarely = st.sampled_from([False, False, True])
    inputs = []
    for name in NAMES[: draw(st.integers(2, 3))]:
        keys = draw(st.lists(st.sampled_from(COLUMNS), unique=True))
        plain = [c for c in COLUMNS if c not in keys and draw(st.booleans())]
        lines = draw(st.permutations(common))[draw(rarely) :] or common
        lines = lines + [draw(cells)] * draw(rarely)
        distinct = {tuple(line[key] for key in keys): line for line in lines}.values()
        rows = [
            {c: line[c] for c in keys + plain} | {"value": f"{name}{i}", "kept": not draw(rarely)}
            for i, line in enumerate(distinct)
        ]
        pin = {keys[0]: rows[0][keys[0]]} if keys and draw(rarely) else {}
        remover = draw(st.sampled_from(["", "", "where", "filter"]))
        inputs.append(Input(name, keys, plain, rows, draw(rarely), remover, pin, draw(rarely)))
    shared = [c for c in COLUMNS if sum(c in table.columns for table in inputs) > 1]
    on = [c for c in shared if draw(st.booleans())] if draw(rarely) else None
    match = {
        "on": on,
        "cross": on is None and draw(rarely),
        "unmatched": draw(st.sampled_from(["error", "skip"])),
        "optional": [table.name for table in inputs[1:] if draw(rarely)],
    }
    return inputs, match


def prepared(table):
    """Apply the removal, the pin and the sweep."""
    rows = [
        row | {"kept": row["kept"] or not table.remover}
        for row in table.rows
        if all(row[key] == value for key, value in table.pin.items())
    ]
    if table.swept:
        rows = [r | {"size": s, "value": f"{r['value']}/{s}"} for r in rows for s in SIZES]
    keys = [key for key in table.keys if key not in table.pin]
    return replace(table, keys=keys, plain=[*table.plain, *table.pin], rows=rows)


def slow_match(inputs, on, cross, unmatched, optional):
    first = inputs[0]

    def offers(table):
        own = table.columns if table is first else table.keys
        return own if on is None else [c for c in on if c in table.columns]

    def agree(step, row, names):
        return all(step.cells[c] == row[c] for c in names if c in step.cells and c in row)

    def pinned_away(table, cells, names):
        return any(c in names and cells.get(c, v) != v for c, v in table.pin.items())

    every_key = {key for table in inputs for key in table.keys}
    able = [t for t in inputs if cross or on is not None or every_key <= set(offers(t))]
    if not able or able[0].name in optional:
        raise Refused
    driver, lost = able[0], False
    steps = [
        Step(
            {c: row[c] for c in [*offers(driver), "size"] if c in row}, {driver.name: row["value"]}
        )
        for row in driver.rows
    ]
    for step, row in zip(steps, driver.rows, strict=True):
        step.removed = not row["kept"]
    offered, earlier, ambiguous = set(offers(driver)), [driver], False
    for table in inputs:
        if table is driver:
            continue
        names = [c for c in offers(table) if c in offered] + ["size"]
        lookup = table is not first and not set(driver.keys) <= set(table.keys)
        for row in table.rows:
            wanted = any(agree(step, row, names) for step in steps)
            excused = any(pinned_away(t, row, set(names) & set(offers(t))) for t in earlier)
            lost |= row["kept"] and not (lookup or wanted or excused)
        joined = []
        for step in steps:
            partners = [row for row in table.rows if agree(step, row, names)]
            kept = [row for row in partners if row["kept"]]
            several = len({row["value"].split("/")[0] for row in kept}) > 1
            ambiguous |= several and not (cross or step.removed or step.missing)
            if table.name in optional and not kept:
                blanks = dict.fromkeys([*offers(table), *["size"] * table.swept])
                new_keys = cross and not set(table.keys) <= offered
                fresh = table.swept and "size" not in step.cells and not new_keys
                sizes = [{"size": size} for size in SIZES] if fresh else [{}]
                cells, values = blanks | step.cells, step.values | {table.name: None}
                joined += [replace(step, cells=cells | size, values=values) for size in sizes]
            elif not partners or (lookup and not kept):
                excused = not lookup and pinned_away(table, step.cells, names)
                joined.append(replace(step, **{"removed" if excused else "missing": True}))
            else:
                for row in partners:
                    cells = {c: row[c] for c in [*offers(table), "size"] if c in row} | step.cells
                    values = step.values | {table.name: row["value"]}
                    removed = step.removed or not row["kept"]
                    joined.append(Step(cells, values, removed, step.missing))
        steps, offered, earlier = joined, offered | set(offers(table)), [*earlier, table]
    lost |= any(step.missing and not step.removed for step in steps)
    if ambiguous or (lost and unmatched == "error"):
        raise Refused
    whole = [step for step in steps if not (step.removed or step.missing)]
    return [tuple(step.values.get(name) for name in NAMES) for step in whole], lost


def sized(value, size):
    return f"{value}/{size}"


def collect(a, b, c=None):
    return a, b, c


def built(flow, table, sweep):
    def spelt(cell):
        return f"0{cell}" if table.padded and type(cell) is int else cell

    rows = [{name: spelt(cell) for name, cell in row.items()} for row in table.rows]
    out = flow.table(rows, keys=table.keys)
    if table.remover == "where":
        out = out.where("kept")
    elif table.remover == "filter":
        out = out.filter(frozenset(row["value"] for row in rows if row["kept"]).__contains__)
    out = out.where(**table.pin) if table.pin else out
    return out.then(sized, size=sweep) if table.swept else out


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=[*HealthCheck])
@given(cases())
def test_matching_gives_what_trying_every_row_gives(case):
    inputs, match = case
    flow, sweep = jf.Workflow(cache=False), jf.sweep(*SIZES)
    out = flow.add(collect, *(built(flow, table, sweep) for table in inputs)).match(**match)
    try:
        expected = slow_match([prepared(table) for table in inputs], **match)
    except Refused:
        expected = "refused"
    try:
        table = out.run("serial")
        found = table.values, "skipped" in set(table.unmatched["cause"])
    except jf.MatchError:
        found = "refused"
    assert found == expected
