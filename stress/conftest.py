"""Fixtures of the stress tests: those of tests/, and a real kernel."""

import pytest

from stress.kernels import Kernel
from tests.conftest import clusters, scheduler, shared_data, uncached, until  # noqa: F401
from tests.streams.conftest import no_thread_left  # noqa: F401


@pytest.fixture
def kernel(tmp_path):
    made = Kernel(tmp_path)
    yield made
    made.close()
