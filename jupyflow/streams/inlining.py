"""The quick way through per-item functions, for plain items that nobody is watching.

A loop over the functions, or a generator for each, would double the cost of a trivial one. So the
calls are written out in one frame. At anything unusual it hands the item back to its link.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jupyflow.data.copying import IMMUTABLE
from jupyflow.streams.items import CONTAINERS, copied

_HEAD = """\
def inlined(link, items, parts, funcs, kinds):
    ({funcs}), ({kinds}) = funcs, kinds
    try:
        for item in items:
            if link.alert: at = 0; break
"""
_CALL = "            item = f{at}(item)\n"
_CHECK = """\
            if type(item) is not k{at}:
                if type(item) in CONTAINERS: item = copied(item)
                elif type(item) not in IMMUTABLE: at = {at}; break
"""
_COUNT = "            link.rushed += 1\n"
_TAIL = """\
            yield item
        else:
            return
    except GeneratorExit:
        raise
    except BaseException as error:
        return link.break_off(part_at(parts, error.__traceback__.tb_lineno), error)
    link.held = at, [item]
"""


def _part_at(parts: Sequence[Any], line: int) -> Any:
    each = (_CALL + _CHECK).count("\n")
    return parts[min(max(line - _HEAD.count("\n"), 0) // each, len(parts) - 1)]


@functools.cache
def inlined(count: int, counting: bool) -> Callable[..., Iterator[Any]]:
    """Give the generator function for a number of per-item functions."""
    source = _HEAD.format(
        funcs="".join(f"f{at}, " for at in range(1, count + 1)),
        kinds="".join(f"k{at}, " for at in range(count + 1)),
    )
    source += "".join((_CALL * bool(at) + _CHECK).format(at=at) for at in range(count + 1))
    names: dict[str, Any] = {"CONTAINERS": CONTAINERS, "IMMUTABLE": IMMUTABLE, "copied": copied}
    names |= {"__name__": __name__, "part_at": _part_at, "__jupyflow_part_at__": _part_at}
    exec(compile(source + _COUNT * counting + _TAIL, f"{__file__} (written out)", "exec"), names)
    return names["inlined"]  # type: ignore[no-any-return]
