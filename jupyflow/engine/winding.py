"""After a stop: letting the pipelines under way end, and finishing what hangs on them alone."""

import numpy as np

from jupyflow.data.column import Indices, Mask
from jupyflow.engine.joining import Work
from jupyflow.planning.joining import segments, starts_of
from jupyflow.planning.slots import Slots


class Winding:
    _cut_short: Mask

    def __init__(self, slots: Slots, running: Indices) -> None:
        self._slots = slots
        slots.attach(self, _cut_short=bool)
        self._cut_short[running] = True

    def concerns(self, slots: Indices) -> bool:
        return bool(self._cut_short[slots].any())

    def rest(self, work: Work) -> Work:
        """Keep the steps that read what those pipelines gave, and need nothing else to run."""
        slots, kept = self._slots, []
        at_hand = slots.held[: slots.count].copy()
        for steps, chosen in work:
            places, counts = segments(steps.starts, chosen)
            inputs, bounds = steps.inputs[places], starts_of(counts)
            makers = slots.maker[inputs]
            follows = np.diff(starts_of(self._cut_short[makers] & (makers >= 0))[bounds]) > 0
            chosen = chosen[follows & (np.diff(starts_of(~at_hand[inputs])[bounds]) == 0)]
            if len(chosen):
                self._cut_short[steps.slots[chosen]] = at_hand[steps.slots[chosen]] = True
                kept.append((steps, chosen))
        return kept
