"""Every verb, and workflows of unusual shapes: each through jupyflow, a plain loop and pandas.

A case is made for a number of rows, outside the timing. Its three ways give equal lists.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jupyflow as jf


@dataclass(frozen=True)
class Case:
    build: Callable[[jf.Workflow], jf.Output]
    loop: Callable[[], list[Any]]
    pandas: Callable[[], Any]  # gives a Series


def increment(x: int) -> int:
    return x + 1


def negate(x: int) -> int:
    return -x


def add(x: int, y: int) -> int:
    return x + y


def is_even(x: int) -> bool:
    return x % 2 == 0


def wells(rows: int) -> pd.DataFrame:
    """Make a table with five sites to a well, and values in no order."""
    at = np.arange(rows)
    names = [f"W{well}" for well in at // 5]
    return pd.DataFrame({"well": names, "site": at % 5, "value": at * 7919 % 1_000_003})


def _table(flow: jf.Workflow, frame: pd.DataFrame) -> jf.Output:
    return flow.table(frame, keys=["well", "site"])


def _lines(frame: pd.DataFrame) -> list[Any]:
    return list(frame.itertuples(index=False, name=None))


def _sums(pairs: Iterable[tuple[Any, int]]) -> list[int]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return [sum(members) for members in groups.values()]


def then(rows: int, _: Path) -> Case:
    return Case(
        lambda flow: flow.values(range(rows)).then(increment),
        lambda: [increment(x) for x in range(rows)],
        lambda: pd.Series(range(rows)).map(increment),
    )


def texts(rows: int, _: Path) -> Case:
    return Case(
        lambda flow: flow.values(range(rows)).then(hex).then(str.upper).then(str.split, "X"),
        lambda: [hex(x).upper().split("X") for x in range(rows)],
        lambda: pd.Series(range(rows)).map(hex).str.upper().str.split("X"),
    )


def arrays(rows: int, _: Path) -> Case:
    def trace(x: int) -> Any:
        return np.full(100, x)

    def total(values: Any) -> int:
        return int(values.sum())

    return Case(
        lambda flow: flow.values(range(rows)).then(trace).then(np.square).then(total),
        lambda: [total(np.square(trace(x))) for x in range(rows)],
        lambda: pd.Series(range(rows)).map(trace).map(np.square).map(total),
    )


def match(rows: int, _: Path) -> Case:
    left = wells(rows)
    right = left.sample(frac=1, random_state=0)
    ours, theirs = _lines(left), _lines(right)

    def loop() -> list[int]:
        partners = {(well, site): value for well, site, value in theirs}
        return [add(value, partners[well, site]) for well, site, value in ours]

    return Case(
        lambda flow: _table(flow, left).then(add, _table(flow, right)),
        loop,
        lambda: left.merge(right, on=["well", "site"]).eval("value_x + value_y"),
    )


def where(rows: int, _: Path) -> Case:
    lines = _lines(frame := wells(rows))
    return Case(
        lambda flow: _table(flow, frame).where("site > 2 and well != 'W0'"),
        lambda: [value for well, site, value in lines if site > 2 and well != "W0"],
        lambda: frame.query("site > 2 and well != 'W0'")["value"],
    )


def filter_and_head(rows: int, _: Path) -> Case:
    return Case(
        lambda flow: flow.values(range(rows)).filter(is_even).head(rows // 4),
        lambda: [x for x in range(rows) if is_even(x)][: rows // 4],
        lambda: pd.Series(range(rows)).loc[lambda s: s.map(is_even)].head(rows // 4),
    )


def top(rows: int, _: Path) -> Case:
    values = (frame := wells(rows))["value"].tolist()
    return Case(
        lambda flow: _table(flow, frame).top(5),
        lambda: heapq.nlargest(5, values),
        lambda: frame["value"].nlargest(5),
    )


def annotate_key_and_drop(rows: int, _: Path) -> Case:
    lines = _lines(frame := wells(rows))
    sheet = pd.DataFrame({"well": frame["well"].unique(), "dose": range(rows // 5)})

    def build(flow: jf.Workflow) -> jf.Output:
        dosed = _table(flow, frame).annotate(sheet).key("dose").drop("well")
        return dosed.then(add, jf.expr("dose * 2"))

    def loop() -> list[int]:
        doses = dict(_lines(sheet))
        return [add(value, doses[well] * 2) for well, _, value in lines]

    return Case(build, loop, lambda: frame.merge(sheet).eval("value + dose * 2"))


def annotating_steps(rows: int, _: Path) -> Case:
    def judged(x: int) -> jf.Row:
        return jf.Row(x, even=is_even(x))

    return Case(
        lambda flow: flow.values(range(rows)).then(judged).where(even=True),
        lambda: [row.value for row in map(judged, range(rows)) if row.annotations["even"]],
        lambda: pd.Series(range(rows)).loc[lambda s: s.map(is_even)],
    )


def concat(rows: int, _: Path) -> Case:
    parts = [range(start, rows, 10) for start in range(10)]
    return Case(
        lambda flow: flow.concat(*map(flow.values, parts), key="part").then(increment),
        lambda: [increment(x) for part in parts for x in part],
        lambda: pd.concat(map(pd.Series, parts)).map(increment),
    )


def small_groups(rows: int, _: Path) -> Case:
    lines = _lines(frame := wells(rows))
    return Case(
        lambda flow: _table(flow, frame).group(by="well").then(sum),
        lambda: _sums((well, value) for well, _, value in lines),
        lambda: frame.groupby("well", sort=False)["value"].sum(),
    )


def huge_group(rows: int, _: Path) -> Case:
    return Case(
        lambda flow: flow.values(range(rows)).then(increment).group().then(sum),
        lambda: [sum(increment(x) for x in range(rows))],
        lambda: pd.Series([pd.Series(range(rows)).map(increment).sum()]),
    )


def split(rows: int, _: Path) -> Case:
    sizes = [min(rows, 1000)] * max(1, rows // 1000)
    return Case(
        lambda flow: flow.values(sizes).then(range).split("piece").then(increment),
        lambda: [increment(x) for size in sizes for x in range(size)],
        lambda: pd.Series(sizes).map(range).explode().map(increment),
    )


def cells(rows: int, _: Path) -> Case:
    images, each = range(max(1, rows // 200)), min(rows, 200)

    def found(image: int) -> list[dict[str, Any]]:
        return [{"area": (image + i) % 97, "mean": i / 3, "kind": "cell"} for i in range(each)]

    def is_large(cell: dict[str, Any]) -> bool:
        return bool(cell["area"] > 4)

    def total(chosen: Iterable[dict[str, Any]]) -> int:
        return sum(cell["area"] for cell in chosen)

    def build(flow: jf.Workflow) -> jf.Output:
        large = flow.values(images, key="image").then(found).split("cell").filter(is_large)
        return large.group(by="image").then(total)

    def pandas() -> Any:
        frame = pd.DataFrame([{"image": i, **cell} for i in images for cell in found(i)])
        return frame[frame["area"] > 4].groupby("image")["area"].sum()

    return Case(build, lambda: [total(filter(is_large, found(i))) for i in images], pandas)


def diamonds(rows: int, _: Path) -> Case:
    def through(x: Any, call: Callable[..., Any]) -> Any:
        for _ in range(3):
            x = call(add, call(increment, x), call(abs, x))
        return x

    def by_column(func: Any, *columns: Any) -> Any:
        return func(*columns)

    return Case(
        lambda flow: through(flow.values(range(rows)), flow.add),
        lambda: [through(x, by_column) for x in range(rows)],
        lambda: through(pd.Series(range(rows)), by_column),
    )


def long_chain(rows: int, _: Path) -> Case:
    """Make 200 nodes in a row, with ten steps in all for each of the rows."""
    start = range(max(1, rows // 20))

    def through(x: Any, call: Callable[[Any, Any], Any]) -> Any:
        for _ in range(200):
            x = call(x, increment)
        return x

    return Case(
        lambda flow: through(flow.values(start), jf.Output.then),
        lambda: [through(x, lambda value, func: func(value)) for x in start],
        lambda: through(pd.Series(start), pd.Series.map),
    )


def wide_sweep(rows: int, _: Path) -> Case:
    swept = range(rows // 5)

    def pandas() -> Any:
        crossed = pd.DataFrame({"x": range(5)}).merge(pd.DataFrame({"y": swept}), how="cross")
        return crossed["x"] + crossed["y"]

    return Case(
        lambda flow: flow.values(range(5)).then(add, y=jf.sweep(*swept)),
        lambda: [add(x, y) for x in range(5) for y in swept],
        pandas,
    )


def tiny_streams(rows: int, _: Path) -> Case:
    """Make a pipeline of ten items for each ten of the rows."""
    starts = range(rows // 10)

    def items(start: int) -> Iterator[int]:
        yield from range(start, start + 10)

    def total(stream: Iterator[int]) -> int:
        return sum(stream)

    def pandas() -> Any:
        exploded = pd.Series(starts).map(lambda start: list(items(start))).explode()
        return exploded.map(negate).groupby(level=0).sum()

    return Case(
        lambda flow: flow.values(starts).then(items).then(negate).then(total),
        lambda: [total(map(negate, items(start))) for start in starts],
        pandas,
    )


def files_and_write(rows: int, folder: Path) -> Case:
    """Make a file for each twenty of the rows."""
    names = [f"{number}.txt" for number in range(max(1, rows // 20))]
    for place in ("in", "ours", "theirs"):
        (folder / place).mkdir(parents=True)
    for name in names:
        (folder / "in" / name).write_text(name)

    def build(flow: jf.Workflow) -> jf.Output:
        texts = flow.files("in/{number}.txt", root=folder).then(Path.read_text)
        return texts.write("ours/{number}.txt", root=folder).then(Path.read_text)

    def copied(path: Path) -> str:
        (target := folder / "theirs" / path.name).write_text(path.read_text())
        return target.read_text()

    def listed() -> list[Path]:
        return sorted(folder.glob("in/*.txt"), key=lambda path: int(path.stem))

    return Case(build, lambda: [*map(copied, listed())], lambda: pd.Series(listed()).map(copied))


CASES: dict[str, Callable[[int, Path], Case]] = {
    "`then`": then,
    "Texts and lists through 3 nodes": texts,
    "Small arrays through 3 nodes": arrays,
    "Matching two tables": match,
    "`where`": where,
    "`filter`, `head`": filter_and_head,
    "`top`": top,
    "`annotate`, `key`, `drop`, `jf.expr`": annotate_key_and_drop,
    "`jf.Row`": annotating_steps,
    "`concat`": concat,
    "Groups of five": small_groups,
    "One group": huge_group,
    "`split`": split,
    "Dicts through `split`, `filter`, `group`": cells,
    "Three diamonds": diamonds,
    "200 nodes, on a twentieth of the rows": long_chain,
    "A wide sweep": wide_sweep,
    "Streams of ten items": tiny_streams,
    "`files`, `write`, for a twentieth of the rows": files_and_write,
}
