"""Running the steps of one batch, one after another.

A step of a few microseconds cannot pay for much. So one that takes a number and gives a number is
called straight from the loop, and all that is watched (outside state, output, the clock) is looked
at every few milliseconds. An operation's first step, and any slow one, is looked at by itself.
"""

import contextlib
import faulthandler
from collections.abc import Callable, Iterator
from time import perf_counter
from types import GeneratorType
from typing import Any

import numpy as np

from jupyflow.data.copying import IMMUTABLE, SMALL, private, take
from jupyflow.data.packing import Packed, Shared
from jupyflow.data.row import Row
from jupyflow.engine import capture, halting, watching
from jupyflow.engine.batch import Batch, Outcome, Parts, Routine
from jupyflow.engine.faults import fault_of
from jupyflow.engine.figures import PLOTTERS, Figures
from jupyflow.engine.generators import DRAWS, Generators
from jupyflow.engine.program import Program
from jupyflow.engine.recording import Recorder, tracker_for
from jupyflow.engine.scratch import Packer
from jupyflow.planning.actions import Pieces
from jupyflow.planning.slots import Marker, marker_among

_SLOW = 100e-6  # seconds
_LOOK = 0.002  # seconds between looks at the generators and the clock
_KEEP = 0.05  # seconds of work that a killed task may lose
_OUTPUT = 64_000_000  # bytes of results after which a task hands back its other units
_OMITTED = Marker.OMITTED
UNSENDABLE = "its result cannot be sent between processes"


class GaveGenerator(Exception):
    """A step of the operation that it names gave a stream, which the plan did not foresee."""


class _CutShort(Exception):
    """A step heard of a stop, so what it gave may be only a part."""


@contextlib.contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """End a worker after some time. The timer needs no lock, so it also ends compiled code."""
    if seconds is None or capture.native_log is None:
        yield
        return
    faulthandler.dump_traceback_later(seconds, exit=True, file=capture.native_log)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


class Task:
    def __init__(self, program: Program, batch: Batch) -> None:
        self.began = perf_counter()
        self.program, self.batch = program, batch
        self.outcome = Outcome()
        self.registers = list(batch.given)
        self.base = len(batch.given)
        self.operations: list[int] = batch.operations.tolist()
        self.starts: list[int] = batch.starts.tolist()
        self.inputs: list[int] = batch.inputs.tolist()
        self.readers = np.bincount(
            batch.inputs, minlength=self.base + len(self.operations)
        ).tolist()
        self.present: list[int] = np.flatnonzero(np.bincount(batch.operations)).tolist()
        self.direct: dict[int, Callable[[Any], Any] | None] = dict.fromkeys(self.present)
        self.quick: set[int] = set()  # the operations whose last step was not slow
        self.watched: set[int] = set()  # those whose steps are all looked at, however quick
        self.exports: dict[int, Any] = {}
        self.clock: list[float] = []
        self.recorder: Recorder | None = None
        self.calling = self.heard_stop = False
        self.looked = 0  # the steps before this one have been looked at
        self.next_look = self.next_check = self.called_at = 0.0
        self.unproven = set(self.present)
        self.lender = program.lender
        self.lender.wary |= batch.wary
        self.packer = Packer(program.folder, batch.allowance)

    def let_go(self) -> None:
        """Drop the values now: the watchers refer back to the task, so it lingers."""
        self.calling, self.registers, self.exports, self.recorder = False, [], {}, None
        del self.batch, self.outcome, self.packer, self.lender

    def position(self) -> int:
        return len(self.registers) - self.base if self.calling else -1

    def suspects(self) -> set[int]:
        routines = self.program.routines
        return {op for op in set(self._unchecked()) if routines[op].role in ("call", "decide")}

    def _unchecked(self) -> list[int]:
        return self.operations[self.looked : len(self.registers) - self.base + self.calling]

    def _registers_of(self, step: int) -> list[int]:
        return self.inputs[self.starts[step] : self.starts[step + 1]]

    def run(self) -> Outcome:
        program, batch, outcome = self.program, self.batch, self.outcome
        reaches = program.reached(self.present)
        self.tracker = tracker_for(program, batch, reaches, self.position)
        self.output = capture.Capture(self.position)
        self.generators = Generators(self.suspects, batch.local)
        self.generators.on_seed = self._on_seed
        plots = any(PLOTTERS & found.packages for found in reaches.values())
        self.figures = Figures(program.remote, plots, not batch.local.isdisjoint(self.present))
        if batch.tracing is not None and self.tracker is not None:
            self.recorder = Recorder(program, batch, self.tracker, self.packer, outcome)
        tracking = self.tracker or contextlib.nullcontext()
        with tracking, self.output.serving(), self.generators.serving(), self.figures:
            self.variables = watching.Variables(
                {o: r for o, r in reaches.items() if o not in batch.local},
                # In a worker, an earlier row may come after the one that made a change.
                program.as_sent if program.remote else {},
            )
            self.started = perf_counter()
            self.deadline = self.started + batch.seconds
            self.clock.append(self.started)
            try:
                with halting.listeners.serving(self._await_stop), contextlib.suppress(_CutShort):
                    self._steps()
            except KeyboardInterrupt:
                outcome.interrupted = True
            except GaveGenerator as found:
                (outcome.generating,) = found.args
            self.calling = False
            del self.clock[len(self.registers) - self.base + 1 :]
            ended = perf_counter()
            self._look(final=True)
        self._finish()
        outcome.overhead = self.started - self.began + perf_counter() - ended
        return outcome

    def _steps(self) -> None:
        registers, direct = self.registers, self.direct
        put, tick, clock, small = registers.append, self.clock.append, perf_counter, SMALL
        firsts = np.append(self.batch.inputs, 0)[self.batch.starts[:-1]].tolist()
        for operation, first in zip(self.operations, firsts, strict=True):
            func = direct[operation]
            if func is not None and type(value := registers[first]) in small:
                try:
                    value = func(value)
                except KeyboardInterrupt:
                    raise
                except BaseException as error:
                    value = self._failed(error)
                tick(now := clock())
                if type(value) in small and now < self.next_look:
                    put(value)
                    continue
                self.calling = False
                self._keep(operation, value)
                value = None
            else:
                self._step(operation)
            if self.clock[-1] >= self.next_look and self._look():
                return
            self.calling = True

    def _step(self, operation: int) -> None:
        self.calling = False
        registers, clock, readers = self.registers, self.clock, self.readers
        step = len(registers) - self.base
        routine = self.program.routines[operation]
        at = self._registers_of(step)
        careful = operation not in self.quick
        if careful and self.looked < step:
            self._glance()
        start = self.called_at = clock[-1]
        value = self._result(step, operation, routine, at)
        clock.append(now := perf_counter())
        for register in at:
            if type(registers[register]) not in SMALL:
                readers[register] -= 1
                if not readers[register]:
                    registers[register] = None
        self._keep(operation, value)
        if careful or now - start > _SLOW:
            clock[-1] = perf_counter()  # packing and storing a result count for its step
            self.next_look = 0.0
            if now - start > _SLOW:
                self.quick.discard(operation)
            elif operation not in self.watched and step not in self.outcome.markers:
                self.quick.add(operation)
                plain = len(at) == 1 and not routine.keywords and not routine.retries
                if plain and self.recorder is None and routine.role != "gather":
                    self.direct[operation] = routine.func

    def _result(self, step: int, operation: int, routine: Routine, at: list[int]) -> Any:
        registers, args = self.registers, []
        for register in at:
            if type(registers[register]) in IMMUTABLE:
                args.append(registers[register])
            elif type(registers[register]) is Marker and registers[register] is not _OMITTED:
                self.outcome.passed.append(step)
                return marker_among(map(registers.__getitem__, at))
        if self.recorder is not None and (hit := self.recorder.find(step, operation, at)):
            self.output.write(hit.log, step)
            return hit.value
        if routine.role == "gather":
            return routine.func(*map(registers.__getitem__, at))
        retries = routine.retries
        while True:
            try:
                if len(args) < len(at):
                    args = []  # a comprehension would slow every use of the names in it
                    for register in at:
                        args.append(self._argument(register, not retries))
                return self._call(routine, args)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self.calling, args = False, []
                if not retries or self.heard_stop:
                    return self._failed(error)
                retries -= 1
                self.output.write(f"{fault_of(error).message}\nTrying again.\n", step)

    def _argument(self, register: int, last_try: bool) -> Any:
        kind = type(self.registers[register])
        if kind in IMMUTABLE:
            return self.registers[register]
        if register < self.base:
            value = self.registers[register]
            return (
                self.lender.give(value)
                if kind is Packed and self.batch.reused[register]
                else private(value)
            )
        if self.readers[register] == 1 and last_try:
            return take(self.registers, register)
        return private(self.registers[register])

    def _call(self, routine: Routine, args: list[Any]) -> Any:
        kwargs = {}
        if routine.keywords:
            cut = len(args) - len(routine.keywords)
            for name in routine.keywords:
                if (value := args.pop(cut)) is not _OMITTED:
                    kwargs[name] = value
        self.calling, self.called_at = True, perf_counter()
        try:
            if routine.timeout is None:
                return routine.func(*args, **kwargs)
            with time_limit(routine.timeout):
                return routine.func(*args, **kwargs)
        finally:
            self.calling = False

    def _failed(self, error: BaseException) -> Marker:
        self.calling = False
        self.outcome.faults[len(self.registers) - self.base] = fault_of(error)
        self.next_look = 0.0
        return Marker.FAILED

    def _keep(self, operation: int, value: Any) -> None:
        """Put a step's result in its register, and pack it if it outlives the task."""
        step, outcome = len(self.registers) - self.base, self.outcome
        if self.heard_stop:
            outcome.faults.pop(step, None)
            raise _CutShort
        if type(value) in SMALL and operation in self.quick:
            if self.recorder is not None:
                self._record(step, operation, value, value)
            self.registers.append(value)
            return
        if type(value) is Row:
            outcome.notes[step], value = dict(value.annotations), value.value
        if type(value) is GeneratorType:
            if self.program.routines[operation].role == "call":
                raise GaveGenerator(operation)
            value = self._failed(TypeError("It is a generator. To give a stream: streams=(...)"))
        packed = value
        if type(value) is Marker:
            outcome.markers[step] = value
        elif type(value) not in SMALL:
            if operation not in self.quick:
                self.figures.close_new()
            if type(value) is Pieces:
                packed = self._packed_pieces(operation, value)
            elif self.batch.exported[step]:
                packed = self._packed(operation, value)
            if self.batch.exported[step]:
                self.exports[step] = packed
        if self.recorder is not None:
            if operation not in self.quick:
                self._read_native(step)
            self._record(step, operation, value, packed)
        unread = not self.readers[self.base + step] and type(value) not in SMALL
        self.registers.append(None if unread and type(value) is not Marker else value)

    def _record(self, step: int, operation: int, value: Any, packed: Any) -> None:
        assert self.recorder is not None
        log = self.output.text(step) if step in self.output else ""
        self.recorder.record(step, operation, value, packed, log, self.clock[-1] - self.called_at)

    def _packed(self, operation: int, value: Any) -> Any:
        packed = self.packer.pack(value)
        if self.packer.moved > _OUTPUT:
            self.deadline = self.next_look = 0.0
        if type(packed) is Shared and self.program.remote:
            self.outcome.verdicts[operation] = UNSENDABLE
            self.next_look = 0.0
        return packed

    def _packed_pieces(self, operation: int, pieces: Pieces) -> Parts:
        parts = Parts(pieces.split, [], [])
        for value in pieces.values:
            parts.values.append(self._packed(operation, value))
            if self.recorder is not None:
                parts.traces.append(self.recorder.trace(value))
        return parts

    def _await_stop(self, seconds: float) -> bool:
        if self.program.stopping.wait(seconds):
            self.heard_stop, self.next_look = True, 0.0
        return self.heard_stop

    def _on_seed(self) -> None:
        if (step := self.position()) >= 0:
            self.outcome.seeding.add(self.operations[step])
            self._watch(self.operations[step])

    def _read_native(self, step: int) -> None:
        if self.output.read_native(step):
            for operation in set(self.operations[self.looked : step + 1]):
                self._watch(operation)

    def _watch(self, operation: int) -> None:
        self.watched.add(operation)
        self.quick.discard(operation)
        self.direct[operation], self.next_look = None, 0.0

    def _glance(self) -> None:
        """Look at what is cheap to look at, on behalf of the steps since the last time."""
        done = len(self.registers) - self.base
        self.generators.check()
        self._read_native(done - 1)
        self.figures.close_new()
        self.looked = done

    def _look(self, final: bool = False) -> bool:
        """See what the steps so far have done outside, and tell whether to stop here."""
        outcome, done = self.outcome, len(self.registers) - self.base
        self._glance()
        for operation in self.generators.drawing - self.batch.local:
            self._found_state(operation, DRAWS)
        now = perf_counter()
        first = done > 0 and self.operations[done - 1] in self.unproven and self.program.remote
        if final or first or now >= self.next_check or self.lender.on_trial:
            self.unproven.discard(self.operations[done - 1])
            self._check(final)
            self.next_check = now + max(_KEEP, 20 * (perf_counter() - now))
        if outcome.spoiled or (outcome.verdicts and self.program.remote):
            return True
        if self.program.stopping.is_set() or (outcome.faults and self.batch.halt):
            return True
        ending = now >= self.deadline or bool(outcome.verdicts)
        self.next_look = 0.0 if ending else now + _LOOK
        return ending and bool(self.batch.ends[done - 1])

    def _found_state(self, operation: int, what: str) -> None:
        isolated = self.program.routines[operation].isolated
        (self.outcome.impure if isolated else self.outcome.verdicts).setdefault(operation, what)

    def _check(self, final: bool) -> None:
        """Look at what is dear to look at. Only then may the results so far be stored."""
        outcome = self.outcome
        for name, operations in self.variables.changed().items():
            outcome.changed.add(name)
            for operation in operations:
                self._found_state(operation, watching.changes(name))
        self.lender.check()
        outcome.spoiled, outcome.wary = self.lender.spoiled or outcome.spoiled, self.lender.wary
        self.lender.spoiled = False
        if self.recorder is not None:
            self.recorder.flush(final)

    def _finish(self) -> None:
        outcome, tracker = self.outcome, self.tracker
        self.packer.close()
        outcome.count = count = len(self.registers) - self.base
        outcome.seconds, outcome.moved = np.diff(self.clock), self.packer.moved
        exported = np.flatnonzero(self.batch.exported[:count]).tolist()
        results = self.registers[self.base :]
        for step, value in (self.exports | outcome.markers).items():
            if step < count:
                results[step] = value
        outcome.values = [results[step] for step in exported]
        outcome.logs = self.output.texts()
        if self.recorder is not None:
            outcome.traces = self.recorder.close(exported)
        if tracker is None:
            return
        for step, seen in list(tracker.touched.items()):
            touched = tracker.collect(step) if self.recorder is None else seen
            if touched is not None and (touched.wrote or touched.connected):
                outcome.acted.add(self.operations[step])
