"""How a step or a block that waits hears that its run was stopped."""

import contextlib
import threading
from collections.abc import Callable

from jupyflow.engine.threads import ByThread
from jupyflow.streams import strands

# Each task's way to wait for a stop, up to some seconds, and to tell whether one came.
listeners = ByThread[Callable[[float], bool]](contextlib.nullcontext)


def stopping(seconds: float = 0.0) -> bool:
    """Tell a function whether its work is no longer wanted, waiting up to `seconds` for that.

    A source is closed only when it yields. One that may wait long for a device should wait in
    short turns, or sleep here, and return once this is true. An ordinary step may do the same.
    It then counts as not run: whatever it returns or raises is neither a row nor cached.

    Examples
    --------
    >>> import jupyflow as jf
    >>> @jf.node(live=True)
    ... def ticks():
    ...     while not jf.stopping(0.01):
    ...         yield "tick"
    >>> jf.Workflow().add(ticks).take(2).run().values
    [['tick', 'tick']]
    """
    strand = strands.current()
    wait = strand.unwanted.wait if strand else listeners.get() or threading.Event().wait
    return wait(max(seconds, 0))
