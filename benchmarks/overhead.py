"""A library node timed beside the direct call that it stands for."""

import gc
import time
from collections.abc import Callable
from typing import Any

from benchmarks.measuring import Result

_SHARE, _FIXED = 1.1, 50e-6
_ROUND = 0.003  # seconds; a quick call is repeated until it fills one
_ROUNDS, _MOST_ROUNDS = 5, 25


def overhead(work: str, node: Callable[[], Any], direct: Callable[[], Any], peer: str) -> Result:
    """Hold a node to a tenth more than the direct call, plus 50 µs.

    The two take turns, and the quickest round of each counts, since noise only adds time. Both
    get more rounds while the node is over its target, so that a miss is not one of chance.
    """
    node(), direct()  # late imports
    calls = max(1, int(_ROUND / _seconds(direct, 1)))
    ours = theirs = float("inf")
    for done in range(1, _MOST_ROUNDS + 1):
        ours, theirs = min(ours, _seconds(node, calls)), min(theirs, _seconds(direct, calls))
        if done >= _ROUNDS and ours <= _SHARE * theirs + _FIXED:
            break
    return Result(work, peer, ours * 1e3, theirs * 1e3, within=_SHARE + _FIXED / theirs, unit="ms")


def _seconds(call: Callable[[], Any], calls: int) -> float:
    gc.disable()
    try:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls
    finally:
        gc.enable()
