"""Running a batch whose units are pipelines.

The steps of a unit run together, in `streams`. What became of each is then entered in the order of
the batch, as if they had run one after another.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from jupyflow.cache.touches import Touched
from jupyflow.data.row import Row
from jupyflow.engine.batch import Batch, Parts
from jupyflow.engine.faults import fault_of
from jupyflow.engine.program import Program
from jupyflow.engine.recording import Hit
from jupyflow.engine.spooling import Spooled, replay, spool
from jupyflow.engine.task import GaveGenerator, Task, time_limit
from jupyflow.planning import actions
from jupyflow.planning.item_actions import Latest
from jupyflow.planning.piping import UNRETURNED, Piping
from jupyflow.planning.slots import Marker, marker_among
from jupyflow.streams.parts import Part, part_at_work
from jupyflow.streams.pipeline import GRACE, Pipeline
from jupyflow.streams.strands import current

_LINGERING = (
    f"A block was still busy up to {GRACE:g} s after its items were last wanted. It is closed when "
    "it next yields. To wait for a device and yet notice that: jf.stopping(seconds)\n"
)
_GOING_ON = "The other branches of its live pipeline go on until the run is stopped."


class PipedTask(Task):
    def __init__(self, program: Program, batch: Batch) -> None:
        super().__init__(program, batch)
        self._pipeline: Pipeline | None = None
        self._unit = range(0)
        self._anyone = len(self.operations)  # stands for a step, on a thread that some step started
        self._lock = threading.Lock()
        self._hits: dict[int, Hit] = {}
        self._lineage: dict[int, tuple[Touched, str]] = {}
        self._shared = Touched()
        self._seconds = 0.0

    def position(self) -> int:
        if self._pipeline is None:
            return -1
        if (part := part_at_work(self._pipeline)) is not None:
            return part.step
        return self._anyone if current() is None else -1

    def _unchecked(self) -> list[int]:
        return self.operations[self._unit.start : self._unit.stop]

    def _steps(self) -> None:
        control = self.program.control
        for end in (np.flatnonzero(self.batch.ends) + 1).tolist():
            if control.orders.end and not self.batch.finishing:
                return
            self._unit = range(self._unit.stop, end)
            if not self._run_unit() or self._look():
                return

    def _run_unit(self) -> bool:
        """Run the unit's pipeline, again where a block has retries, and tell whether it ended."""
        if self.recorder is not None:
            steps = [(s, self.operations[s], self._registers_of(s)) for s in self._unit]
            self._hits = self.recorder.foresee(steps, look=not self.program.control.orders.changes)
        tries, began = 0, perf_counter()
        while True:
            parts, results = self._parts()
            pipeline = self._run(parts)
            failed = [part for part in parts if part.error is not None]
            tries += 1
            # A live pipeline that began anew would write over what it has recorded.
            final = pipeline.loom.ending or self.batch.live
            if final or not failed or not all(_may_retry(p, tries) for p in failed):
                break
            for part in failed:
                assert part.error is not None
                self.output.write(f"{fault_of(part.error).message}\nTrying again.\n", part.step)
        if pipeline.interrupted:
            raise KeyboardInterrupt
        if pipeline.generating is not None:
            raise GaveGenerator(self.operations[pipeline.generating.step])
        if pipeline.loom.aborted:
            return False
        if pipeline.lingering:
            self.output.write(_LINGERING, self._unit[0])
        self._enter(parts, results, pipeline, perf_counter() - began)
        return True

    def _parts(self) -> tuple[list[Part], dict[int, Part]]:
        """Describe the unit's steps, and give the part whose value is each one's result."""
        parts, made, results = [], dict[int, Part](), dict[int, Part]()
        meter, watched = self.program.control.meter, self.batch.watched or {}
        for step in self._unit:
            routine = self.program.routines[self.operations[step]]
            piping, inputs = routine.piping, list[Any]()
            for at, register in enumerate(self._registers_of(step)):
                given = self.registers[register] if register < self.base else made[register]
                if type(given) is Part and given.value is Marker.REMOVED:
                    given = given.value
                if (
                    piping
                    and at in piping.streams
                    and type(given) not in (Part, Marker, type(None))
                ):
                    parts.append(given := Part(step, replay, (), [given], _REPLAY))
                inputs.append(given)
            splits = piping is not None and routine.role == "split"
            func = partial(self._split, step, routine.func) if splits else routine.func
            part = Part(step, func, routine.keywords, inputs, piping, routine.retries)
            part.is_result = bool(self.batch.exported[step])
            part.meters = [(meter(wire), label) for wire, label in watched.get(step, ())]
            made[self.base + step] = results[step] = part
            if (marker := marker_among(inputs)) is not None:
                made[self.base + step], part.value = marker, marker  # type: ignore[assignment]
                continue
            parts.append(part)
            if step in self._hits:
                part.value = self._hits[step].value
            elif part.gives_stream and part.is_result:
                live, allowance = self.batch.live, self.batch.allowance
                keep = partial(spool, folder=self.program.folder, allowance=allowance, live=live)
                results[step] = Part(step, keep, (), [part], _SPOOL, is_result=True, vital=not live)
                parts.append(results[step])
        return parts, results

    def _split(self, step: int, func: Any, items: Iterator[Any]) -> actions.Pieces:
        """Pack each item as it comes, so that a long stream splits in flat memory."""
        key, operation = func.keywords["key"], self.operations[step]
        values, traces, notes = [], [], []
        for item in items:
            notes.append(dict(item.annotations) if type(item) is Row else {})
            item = item.value if type(item) is Row else item
            with self._lock:
                values.append(self._packed(operation, item))
                if self.recorder is not None:
                    traces.append(self.recorder.trace(item))
        labelled = notes and all(key in note for note in notes)
        labels = [note.pop(key) for note in notes] if labelled else None
        split = actions.split_of(len(values), labels, notes if any(notes) else None, key)
        return actions.Pieces(split, Parts(split, values, traces))  # type: ignore[arg-type]

    def _packed_pieces(self, operation: int, pieces: actions.Pieces) -> Parts:
        if isinstance(pieces.values, Parts):
            return pieces.values
        return super()._packed_pieces(operation, pieces)

    def _run(self, parts: list[Part]) -> Pipeline:
        batch, routines = self.batch, [self.program.routines[op] for op in self.present]
        failed: list[int] = []
        pipeline = Pipeline(
            parts,
            self.program.folder,
            self._on_thread,
            observed=batch.watched is not None,
            overlaps=not batch.seeds and not any(routine.pinned for routine in routines),
            brittle=batch.halt,
            warn=partial(self._warn, failed) if batch.live else None,
        )
        limits = [routine.timeout for routine in routines if routine.timeout is not None]
        steering = self.program.control.steering(pipeline, batch.finishing and not batch.live)
        self._pipeline = pipeline
        try:
            with steering, time_limit(min(limits, default=None)):
                pipeline.run()
        finally:
            self._pipeline = None
            self.program.control.failures.subtract(failed)  # the outcome has them from here on
        return pipeline

    def _warn(self, failed: list[int], part: Part, lost: set[Part]) -> None:
        """Tell of a failure now, since the run's own error comes only once it is stopped."""
        assert part.error is not None
        message = f"{type(part.error).__name__}: {part.error}"
        for meter, _ in (pair for each in lost for pair in each.meters):
            meter.error = message
        if part.piping is not None:
            failed.append(part.piping.node)
            self.program.control.failures[part.piping.node] += 1
        name = getattr(getattr(part.func, "func", part.func), "__name__", "a block")
        with contextlib.suppress(OSError, ValueError):  # a closed terminal must not end it
            told = getattr(sys.stderr, "original", sys.stderr)  # past the step's own log
            print(f"{name!r} failed: {message}\n{_GOING_ON}", file=told, flush=True)

    @contextlib.contextmanager
    def _on_thread(self) -> Iterator[None]:
        with self.output.serving(), self.generators.serving():
            yield

    def _enter(
        self, parts: list[Part], results: dict[int, Part], pipeline: Pipeline, seconds: float
    ) -> None:
        outcome, spent = self.outcome, dict.fromkeys(self._unit, 1e-9)
        for part in parts:
            spent[part.step] += max(part.seconds, 0.0)
            if part.notes is not None:
                outcome.notes[part.step] = dict(part.notes)
            if part.gives_stream and part not in pipeline.wanted and part is results[part.step]:
                (outcome.cached if self._hits else outcome.passed).append(part.step)
            if part.dropped:
                outcome.dropped[part.step] = part.dropped
            if part.error is not None and part.step not in outcome.faults:
                outcome.faults[part.step] = fault_of(part.error)
        self._seconds, scale = seconds, seconds / sum(spent.values())
        self._shared = self._touched_by(self._anyone, pipeline)
        for step in self._unit:
            operation, given = self.operations[step], self._registers_of(step)
            value: Any = marker_among(self.registers[register] for register in given)
            if step in outcome.faults:
                value = Marker.FAILED
            elif value is not None or results[step].value is Marker.FAILED:
                value = Marker.FAILED if value is None else value
                outcome.passed.append(step)
            elif type(latest := results[step].value) is Latest:
                outcome.forgotten[step], value = latest.forgotten, latest.items
            else:
                value = results[step].value
            if step in self._hits:
                self.output.write(self._hits[step].log, step)
            self.clock.append(self.clock[-1] + spent[step] * scale)
            self._keep(operation, None if value is UNRETURNED else value)
        self.clock[-1] = perf_counter()
        for register in range(self.base + self._unit.start, self.base + self._unit.stop):
            if not self.batch.exported[register - self.base]:
                self.registers[register] = None
        self._hits, self._lineage = {}, {}
        pipeline.let_go()

    def _touched_by(self, step: int, pipeline: Pipeline) -> Touched:
        """Give what counts for every step of the unit."""
        touched = (self.tracker and self.tracker.collect(step)) or Touched()
        if self.tracker is not None:
            self.tracker.touched.pop(step, None)
        if touched.wrote or touched.connected:
            self.outcome.acted.update(self.suspects())
        if pipeline.loom.ending or pipeline.lingering:
            touched.doubt, touched.partial = "its stream was cut short", True
        elif any(part.changes for part in pipeline.parts):
            touched.doubt, touched.partial = "a parameter was set while it ran", True
        return touched

    def _record(self, step: int, operation: int, value: Any, packed: Any) -> None:
        """Let a step answer for all that the blocks before it touched and printed."""
        assert self.recorder is not None
        before, log, at = [self._shared], "", self._registers_of(step)
        for register in at:
            given = self.registers[register]
            if type(given) is Spooled:
                touched, text = given.touched, given.log
            else:
                touched, text = self._lineage.get(register, (Touched(), ""))
            before.append(Touched(touched.stamps))
            log += text * (text not in log)
        log += self.output.text(step)
        touched = self.recorder.record_piped(
            step, operation, at, value, packed, log, self._seconds, before, self._hits.get(step)
        )
        piping = self.program.routines[operation].piping
        if piping is not None and piping.gives_stream:
            self._lineage[self.base + step] = touched, log
            if type(value) is Spooled:
                value.touched, value.log = touched, log


_REPLAY = Piping("block", trusted=True, returns=True)
_SPOOL = Piping("sink", {0: "as is"})


def _may_retry(part: Part, tries: int) -> bool:
    """A per-item function has had its tries, item by item."""
    return tries <= part.retries and not (part.piping and part.piping.kind == "each")
