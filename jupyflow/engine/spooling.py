"""A stream that outlives its task: its items wait in pages, like any value of the run."""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

from jupyflow.cache.touches import Touched
from jupyflow.data.copying import private
from jupyflow.data.errors import RunError
from jupyflow.data.packing import Packed
from jupyflow.engine.scratch import Packer
from jupyflow.planning.piping import UNRETURNED
from jupyflow.streams.items import weight
from jupyflow.streams.spilling import PAGE


@dataclass
class Spooled:
    __jupyflow_frozen__ = True
    pages: list[Any] = field(default_factory=list)
    returned: list[Any] = field(default_factory=list)  # empty if it did not return
    touched: Touched = field(default_factory=Touched)  # by the blocks that made it
    log: str = ""
    overrun: str | None = None  # why it could not be kept

    @property
    def parts(self) -> list[Any]:
        return self.pages + self.returned


def spool(items: Any, folder: str | None, allowance: int, live: bool) -> Spooled:
    """Keep a stream, within its pipeline's room on disk and some bytes of memory.

    A `live` one that outgrows that fails only its later readers, since it cannot be had again.
    """
    try:
        return _spooled(items, folder, allowance)
    except RunError as error:
        if not live:
            raise
        return Spooled(overrun=str(error))


def _spooled(items: Any, folder: str | None, allowance: int) -> Spooled:
    made, room = Spooled(), items.link.pipeline.allowance
    page, size, used = list[Any](), 0, 0
    with contextlib.closing(Packer(folder, allowance)) as packer:
        for item in items:
            page.append(item)
            if (size := size + weight(item)) >= PAGE:
                made.pages.append(packed := packer.pack(page))
                used += (size := packed.size if type(packed) is Packed else size)
                try:
                    room.use(size)
                except RunError:
                    room.use(-used)
                    raise
                page, size = [], 0
        made.pages.append(packer.pack(page))
        if items.link.returned is not UNRETURNED:
            made.returned.append(packer.pack(items.link.returned))
    return made


def replay(spooled: Any) -> Generator[Any, None, Any]:
    """Give the items again. A step that gave other rows a generator may have given this a list."""
    if type(spooled) is not Spooled:
        if not isinstance(spooled, list | tuple):
            raise TypeError(
                f"Its input is a stream for other rows, but a {type(spooled).__name__} for this."
            )
        spooled = Spooled([spooled])
    if spooled.overrun is not None:
        raise RunError(spooled.overrun)
    for page in spooled.pages:
        yield from private(page)
    return private(spooled.returned[0]) if spooled.returned else UNRETURNED
