"""Giving back a stream that `write` stored."""

import math
import os
import time
import warnings
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt

import jupyflow as jf
from jupyflow.storage import read_items

__all__ = ["replay"]


@jf.node(family="stream")
def replay(
    path: str | os.PathLike[str],
    speed: Annotated[float, Gt(0)] | None = None,
    clock: str | None = None,
) -> jf.Stream[Any]:
    """Give the items of a `.jfrec` or `.jsonl` file as a stream. No code in the file is run.

    A recording that was cut off gives all its complete items, and then a warning.

    Parameters
    ----------
    speed
        1 for the recorded pace, 2 for twice as fast. By default, as fast as possible.
    clock
        The annotation or field that has each item's time, in seconds or as a date and time, to
        pace by. A `.jsonl` file has no other times.

    Examples
    --------
    >>> file = getfixture("tmp_path") / "pets.jsonl"
    >>> _ = file.write_text('{"name": "Rex"}\\n{"name": "Tom"}\\n')
    >>> list(replay(file))
    [{'name': 'Rex'}, {'name': 'Tom'}]
    """
    file = Path(path).expanduser()
    if speed is not None and not speed > 0:
        raise jf.InputError(f"speed is a number above 0, or None for full speed, not {speed!r}.")
    reader = read_items(file, timed=speed is not None and clock is None)
    with closing(_reporting_cut(reader, file)) as items:
        if speed is None:
            yield from items
        else:
            timed = items if clock is None else ((_time_of(i, clock), i) for i in items)
            yield from _paced(timed, speed)


def _reporting_cut(
    reader: Generator[Any, None, str | None], file: Path
) -> Generator[Any, None, None]:
    if cut := (yield from reader):
        warnings.warn(
            f"{file} is cut off {cut}. Its recording was killed, failed or is still going on. "
            "All complete items were replayed.",
            stacklevel=1,
        )


def _paced(timed: Iterator[tuple[float, Any]], speed: float) -> Iterator[Any]:
    """Keep to one timetable from the first item on, so that delays do not add up."""
    origin = None
    for seconds, item in timed:
        now = time.perf_counter()
        if origin is None:
            origin = now - seconds / speed
        elif (wait := origin + seconds / speed - now) > 0 and jf.stopping(wait):
            return
        yield item


def _time_of(item: Any, clock: str) -> float:
    value, notes = (item.value, item.annotations) if isinstance(item, jf.Row) else (item, {})
    fields = value if isinstance(value, Mapping) else {clock: getattr(value, clock, None)}
    found: Any = notes.get(clock, fields.get(clock))
    try:
        if isinstance(found, str) and ":" in found:
            found = datetime.fromisoformat(found)
        seconds = found.timestamp() if isinstance(found, datetime) else float(found)
    except (TypeError, ValueError):
        seconds = math.nan
    if not math.isfinite(seconds):
        raise jf.InputError(
            f"clock={clock!r} must name a field or annotation with seconds or an ISO date and "
            f"time, but an item has {'none' if found is None else repr(found)}: {item!r:.200}"
        )
    return seconds
