"""A link: the way from one generator, or buffer, through per-item functions to one reader.

The reader pulls, so all of that runs on its thread. A link times each place on the way. Where the
work before and after one is both slow, it puts a buffer there, and what is before it gets a thread.
"""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from time import perf_counter
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from jupyflow.data.copying import IMMUTABLE
from jupyflow.data.row import Row
from jupyflow.planning.piping import Form
from jupyflow.streams.buffers import Buffer, Reader
from jupyflow.streams.inlining import inlined
from jupyflow.streams.items import CONTAINERS, claim, copied, noted
from jupyflow.streams.parts import Part, within
from jupyflow.streams.strands import Broken

if TYPE_CHECKING:
    from jupyflow.streams.blocks import Block, Caller
    from jupyflow.streams.pipeline import Pipeline

_HANDING = 100e-6  # seconds that it costs to hand an item to another thread
_WORTH_A_THREAD = 5e-3  # seconds that overlapping would have saved so far
_QUICK = 30e-6  # seconds for an item, below which timing it is a burden
_STRIDE = 2048  # the most items between two that are timed
_EACH = "It was called for one item of a stream. For a list of all of them: .collect()"
_PLAIN = IMMUTABLE | CONTAINERS


class Items(itertools.chain):  # type: ignore[type-arg]
    """The iterator that a block is given for a stream."""

    link: "Link"

    def close(self) -> None:
        """Let the stream go, with whatever it has not given yet."""
        self.link.close()

    def __repr__(self) -> str:
        return "<stream>"

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        raise TypeError("A stream has no length. For a list of its items: .collect()")

    def __reduce__(self) -> Any:
        raise TypeError("A stream cannot be kept for later. Make a list of its items.")


class Link:
    below: Any  # its reader
    rushed = 0  # items in this quick round

    def __init__(
        self,
        pipeline: "Pipeline",
        head: "Block | Reader",
        stages: Sequence["Caller"] = (),
        form: Form = "as is",
        reader: "Caller | None" = None,
    ) -> None:
        self.pipeline, self.form, self.reader = pipeline, form, reader
        self.alert = False  # something wants attention before the next item
        self.held: tuple[int, list[Any]] | None = None  # an item that got as far as some place
        self._given = 0
        self._over = self.paused = False
        self._failure: Broken | None = None
        self._stride = 0
        self._turns: Generator[Iterator[Any], None, None] | None = None
        self._lay(head, stages)
        pipeline.links.append(self)

    def _lay(self, head: "Block | Reader", stages: Sequence["Caller"]) -> None:
        self.head, self._stages, head.below = head, list(stages), self
        for stage in stages:
            stage.below = self
        self._parts = [None if isinstance(head, Reader) else head.part, *(s.part for s in stages)]
        self._funcs: list[Callable[[Any], Any]] | None = None
        self._spent = [0.0] * len(self._parts)  # on the last item that was timed
        self._saving = [0.0] * len(self._parts)
        self._kinds: list[type | None] = [None] * len(self._parts)

    @property
    def part(self) -> Part:
        """The step whose items it gives."""
        return self._stages[-1].part if self._stages else self.head.part

    @property
    def given(self) -> int:
        return self._given + self.rushed

    @property
    def returned(self) -> Any:
        return self.head.returned

    def open(self) -> Items:
        self.settle()
        self.paused = False
        self._turns = self._rounds()
        items: Any = Items.from_iterable(self._turns)
        items.link = self
        return items  # type: ignore[no-any-return]

    def settle(self) -> None:
        """Count the items of a quick round that its reader left in the middle."""
        if self._turns is not None:
            self._turns.close()

    def _rounds(self) -> Generator[Iterator[Any], None, None]:
        while self._failure or not (self._over or self.paused):
            yield self._carefully()
            if self._stride and not (self.alert or self._over or self.paused or self._failure):
                yield from self._quickly()

    def _quickly(self) -> Iterator[Iterator[Any]]:
        """Let some items go by untimed. They are counted only where someone may ask."""
        counting = self.pipeline.observed
        items = itertools.islice(self.head.items, self._stride)
        meters = [(at, m) for at, part in enumerate(self._parts) if part for m, _ in part.meters]
        for _, meter in meters:
            meter.rushing.append(self)
        try:
            yield inlined(len(self._stages), counting)(
                self, items, self._parts, self._funcs, self._kinds
            )
        finally:
            count, self.rushed = self.rushed, 0
            self._given += count
            for at, meter in meters:
                meter.rushing.remove(self)
                meter.count += count + (self.held is not None and at < self.held[0])
        self._charge(count if counting else self._stride // 2)

    def _carefully(self) -> Iterator[Any]:
        streak = 0
        while streak < 3:
            box: list[Any] = []
            plain = self._next(box)
            if not box:
                return
            self._given += 1
            left = perf_counter()
            yield box.pop()
            before = sum(self._spent)
            streak = streak + 1 if plain and before < _QUICK else 0
            if before > _HANDING:
                self._stride = 0
                self._consider(perf_counter() - left if self.reader else 0.0)
        self._stride = min(4 * self._stride or 16, _STRIDE)

    def _next(self, out: list[Any]) -> bool:
        """Put the next item in `out`, if there is one, and tell whether it was a plain one."""
        at, began = 0, perf_counter()
        try:
            if not self._fetch():
                return False
            assert self.held is not None and self._funcs is not None
            (at, box), self.held = self.held, None
            plain, notes = self.form != "rows", None
            while True:
                kind = type(box[0])
                if kind in IMMUTABLE:
                    self._kinds[at] = kind
                else:
                    plain &= kind in _PLAIN
                    notes = self._unwrap(at, box, notes)
                if (part := self._parts[at]) is not None:
                    for meter, label in part.meters:
                        meter.note(label, box[0])
                        plain &= not meter.wants_items
                now = perf_counter()
                self._spent[at], began = now - began, now
                if at == len(self._funcs):
                    break
                at += 1
                box.append(within(self._parts[at], self._funcs[at - 1], box.pop()))
        except BaseException as error:
            self.break_off(self._parts[at], error)
            return False
        self._charge(1)
        if self.form == "rows" or (notes and self.form == "as is"):
            box.append(noted(box.pop(), notes or ()))
        out.append(box.pop())
        return plain

    def _unwrap(self, at: int, box: list[Any], notes: Any) -> Any:
        """Leave the bare item in the box, for the next function alone, and give its annotations."""
        if type(box[0]) is Row:
            notes = {**(notes or {}), **box[0].annotations}
            box.append(box.pop().value)
        if type(box[0]) is GeneratorType:
            raise TypeError(
                "It gave a generator as one item. To make several items of each, write a generator "
                "function that loops over the stream."
            )
        if at or not self.head.trusted:
            box[:] = [claim(box)]
        return notes

    def _fetch(self) -> bool:
        """See to it that an item is held, unless the stream or this call of its reader is over."""
        while True:
            if self._failure is not None:
                raise self._failure
            if self.alert or self._funcs is None:
                self._attend()
            if self._over or self.paused:
                return False
            if self.held is not None:
                return True
            try:
                self.held = 0, [within(self._parts[0], next, self.head.items)]
            except StopIteration:
                if isinstance(self.head, Reader) or not self.head.restarted():
                    self._end()
            except Exception:
                if isinstance(self.head, Reader) or not self.head.restarted(failed=True):
                    raise

    def _attend(self) -> None:
        self.alert, pipeline = False, self.pipeline
        if self._over:
            return
        if pipeline.loom.aborted:
            raise Broken
        if self.reader is not None and self.reader.pauses():
            self.paused = self.alert = True
            return
        self._funcs = [_each(stage) for stage in self._stages]
        if pipeline.loom.ending and self.head.is_source:
            self.alert = True
            if self.held is None:
                self._end()
        elif not isinstance(self.head, Reader):
            self.head.attend()

    def _end(self) -> None:
        self.close()
        if self.head.is_source and self.pipeline.failure is not None:
            raise self.pipeline.failure

    def break_off(self, part: Part | None, error: BaseException) -> None:
        """End the stream for an error, and raise to its reader unless that only obeys a stop."""
        if isinstance(error, KeyboardInterrupt):
            self.pipeline.interrupt()
            raise error
        if self.pipeline.is_obeyed_by(error):
            self.close()
            return
        swallowed = None if isinstance(self.head, Reader) else self.head.broken
        if self._failure is None:
            if isinstance(error, TypeError) and not self.given and part in self._parts[1:]:
                error.add_note(_EACH)
            own = error if isinstance(error, Broken) else Broken(part or self.part, error)
            self._failure = swallowed or own
            self.close()
        if self.reader is not None:
            self.reader.broken = self.reader.broken or self._failure
            self.pipeline.alert()
        raise self._failure from None

    def _charge(self, count: int) -> None:
        for part, seconds in zip(self._parts, self._spent, strict=True):
            if part is not None:
                part.seconds += count * seconds
        if self.reader is not None:
            self.reader.part.seconds -= count * sum(self._spent)

    def _consider(self, after: float) -> None:
        """Take in how long the reader took over an item, and overlap where that would pay."""
        spent = [0.0 if self._parts[0] is None else self._spent[0], *self._spent[1:]]
        total = sum(spent) + after
        for at, before in enumerate(itertools.accumulate(spent)):
            self._saving[at] = max(0.0, self._saving[at] + min(before, total - before) - _HANDING)
            if self._saving[at] > _WORTH_A_THREAD and not (self._over or self.alert):
                self._saving[at] = 0.0
                free = self.pipeline.overlaps and self.pipeline.loom.keeps_context()
                if free and self.head.movable():
                    self.detach(at)
                    return

    def detach(self, at: int | None = None) -> Reader:
        """Give all that is up to a place, by default its end, a thread of its own."""
        at = len(self._stages) if at is None else at
        if at or not isinstance(self.head, Reader):
            with self.pipeline.loom.lock:  # others follow the way down, to look for a deadlock
                upper = Link(self.pipeline, self.head, self._stages[:at])
                upper.held, upper.alert, upper._over = self.held, True, self._over
                buffer = Buffer(self.pipeline.loom, self.pipeline.allowance, upper)
                self.held = None
                self._lay(buffer.reader(), self._stages[at:])
            buffer.start()
        assert isinstance(self.head, Reader)
        return self.head

    def close(self) -> None:
        self._over = self.alert = True
        self.head.close()


def _each(stage: "Caller") -> Callable[[Any], Any]:
    """Give a per-item function as it is set now."""
    return retrying(stage.call(), stage.part.retries)


def retrying(func: Callable[..., Any], retries: int) -> Callable[..., Any]:
    def call(*items: Any) -> Any:
        for _ in range(retries):
            try:
                return func(*map(copied, items))
            except Exception as error:
                print(f"{type(error).__name__}: {error}\nTrying again.")
        return func(*items)

    return call if retries else func
