"""Running one batch, of either kind, in whichever process and thread."""

import contextlib
import threading
from collections.abc import Iterator

from jupyflow.engine.batch import Batch, Outcome
from jupyflow.engine.program import Program
from jupyflow.engine.shipping import unship
from jupyflow.engine.task import Task

_POLL = 0.05  # seconds


def run_batch(program: Program, batch: Batch) -> Outcome:
    with contextlib.ExitStack() as stack:
        if not batch.live:  # which would never give its turn up
            stack.enter_context(program.turns.take(alone=batch.seeds))
        if program.stopping.is_set():
            return Outcome()
        if batch.piped:
            from jupyflow.engine.piped import PipedTask

            stack.enter_context(_following_orders(program))
        task = PipedTask(program, batch) if batch.piped else Task(program, batch)
        stack.callback(task.let_go)
        return task.run()


@contextlib.contextmanager
def _following_orders(program: Program) -> Iterator[None]:
    """In a worker, keep looking for what the kernel asks of its pipelines."""
    if (mail := program.mail) is None:
        yield
        return
    done, seen = threading.Event(), [b""]

    def look() -> None:
        if (letter := mail()) and letter != seen[0]:
            seen[0] = letter
            program.control.tell(unship(letter)[0])

    def follow() -> None:
        while not done.wait(_POLL):
            look()

    look()
    thread = threading.Thread(target=follow, name="jupyflow-orders", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
