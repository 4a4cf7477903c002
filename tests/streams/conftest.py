import threading

import pytest

import jupyflow as jf


@pytest.fixture
def no_thread_left(until):
    yield
    for _ in range(2):  # so that a test that failed does not fail the next
        jf.runs().stop()
    names = ("jupyflow-stream", "jupyflow-live", "jupyflow-loop", "jupyflow-run")
    until(lambda: not any(thread.name in names for thread in threading.enumerate()), 10)
