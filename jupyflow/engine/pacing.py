"""How long steps take, and what follows from that: the size of a batch, and the time left."""

import math
from collections import Counter

import numpy as np

from jupyflow.engine.batch import Outcome
from jupyflow.engine.schedule import Chain, Cut, Schedule

_TASK = 0.1  # seconds: long enough to hide a task's cost, short enough for a prompt stop
_SENT_TASK = 0.3  # a worker idles between tasks, and can be ended at any time
_BETWEEN_TASKS = 0.02  # one thread sends and takes in the tasks of all workers
_LEAST = 0.02
_GROWTH = 16
_MOST_STEPS = 200_000
_SENDING = 1.5e-6  # seconds for each step that goes to a process
_TRIP = 0.005  # and for each task
_MANY = 50  # operations, from which one that is untimed is taken to be like the others
_MOVING = 1e9  # bytes a second


class Pace:
    def __init__(self) -> None:
        self._each: dict[int, float] = {}  # seconds a step, by operation, as of late
        self._all = 0.0  # their sum
        self._done: Counter[int] = Counter()
        self._steady: Counter[int] = Counter()  # steps since a batch last ran out of time
        self._overhead: dict[int, float] = {}
        self._pickling: dict[tuple[int, ...], float] = {}  # seconds for each unit of a chain
        self._bytes: dict[tuple[int, ...], float] = {}  # for each unit of a chain

    def learn(self, cut: Cut, outcome: Outcome, sent: int) -> dict[int, float]:
        """Take in a batch's times, and give the seconds of each operation."""
        operations = cut.operations[: outcome.count]
        counts, totals = np.bincount(operations), np.bincount(operations, outcome.seconds)
        spent, overran = {}, outcome.count < len(cut.operations)
        for number in np.flatnonzero(counts).tolist():
            spent[number], count = float(totals[number]), int(counts[number])
            # A first step pays for imports, so it is forgotten as soon as there is a second.
            before = self._each[number] if self._done[number] > 1 else spent[number] / count
            now = (before + spent[number] / count) / 2
            self._all += now - self._each.get(number, 0.0)
            self._each[number] = now
            self._overhead[number] = min(outcome.overhead, 4 * self._overhead.get(number, 0.002))
            self._done[number] += count
            self._steady[number] = 0 if overran else self._steady[number] + count
        self._bytes[cut.chain.operations] = (outcome.moved + sent) / len(cut.units)
        return spent

    def learn_sending(self, cut: Cut, seconds: float) -> None:
        """Take in how long a batch took to pickle. A small one says little about each unit."""
        if len(cut.units) >= 100:
            self._pickling[cut.chain.operations] = seconds / len(cut.units)

    @property
    def usual(self) -> float:
        """The seconds of a step, on average over the operations so far, once there are many."""
        return self._all / len(self._each) if len(self._each) >= _MANY else 0.0

    def knows(self, chain: Chain) -> bool:
        return chain.operations[0] in self._each

    def untimed(self, chain: Chain) -> list[int]:
        return [number for number in chain.operations if number not in self._each]

    def unit(self, schedule: Schedule, chain: Chain, guess: float = 0.0) -> float:
        """Estimate the seconds of one unit."""
        if not self.knows(chain):
            return guess
        total = sum(self._each.get(n, 0.0) * schedule.totals[n] for n in chain.operations)
        return total / (chain.stop - chain.first)

    def steps(self, schedule: Schedule, chain: Chain) -> float:
        return sum(schedule.totals[n] for n in chain.operations) / (chain.stop - chain.first)

    def seconds(self, chain: Chain, remote: bool = False, workers: int = 1) -> float:
        least = max(_SENT_TASK if remote else _TASK, workers * _BETWEEN_TASKS)
        return max(least, 20 * self._overhead.get(chain.operations[0], 0.0))

    def allowed(self, cut: Cut, remote: bool, workers: int) -> float:
        """Give the seconds after which a task hands back its other units, for others to share."""
        most = 2 * self.seconds(cut.chain, remote, workers)
        expected = len(cut.units) * self.unit(cut.schedule, cut.chain, most)
        return min(most, 3 * expected + most / 5)

    def batch(self, schedule: Schedule, chain: Chain, workers: int, remote: bool) -> int:
        """Choose the number of units in a batch. Towards the end they shrink, to end together."""
        if not self.knows(chain):
            return 1
        unit = max(self.unit(schedule, chain), 1e-8)
        sure = _GROWTH * self._steady[chain.operations[0]]
        # Shorter ones would cost more in tasks than they save by ending together.
        least = max(_LEAST, math.sqrt(chain.left * unit * _BETWEEN_TASKS))
        share = chain.left if workers == 1 else max(chain.left / (2 * workers), least / unit)
        if unit < 200e-6:  # a task that takes too long hands the rest back, at little cost
            sure *= _GROWTH
        most = _MOST_STEPS / self.steps(schedule, chain)
        return max(1, int(min(self.seconds(chain, remote, workers) / unit, sure, share, most)))

    def worth_sending(self, schedule: Schedule, chain: Chain) -> bool:
        """Tell whether a unit takes clearly longer than sending it to a process would."""
        if self.untimed(chain):
            return len(self._each) < _MANY or self.usual * chain.left > _TRIP
        moving = self._bytes.get(chain.operations, 0.0) / _MOVING
        moving = max(moving, 2 * self._pickling.get(chain.operations, 0.0))
        trip = _TRIP / (chain.stop - chain.first) if len(schedule.chains) >= _MANY else 0.0
        sending = _SENDING * self.steps(schedule, chain) + moving
        return self.unit(schedule, chain) > 2 * sending + trip
