"""Fixtures that all tests can use."""

import logging
import time
from pathlib import Path

import dask
import pytest

import jupyflow as jf


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real data sets, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def clusters():
    """Gives a client of a local cluster, of "processes" or of "threads", started on first use."""
    distributed = pytest.importorskip("distributed")
    clients = {}
    # Left to watch themselves, idle clusters would take a fifth of a core from all later tests.
    quiet = {"worker.profile.enabled": False, "worker.memory.monitor-interval": "10s"}
    quiet |= {"admin.tick.interval": "2s", "admin.system-monitor.interval": "10s"}
    quiet |= {"scheduler.work-stealing-interval": "1s", "admin.tick.cycle": "10s"}
    quiet |= {"deploy.lost-worker-timeout": "10m"}  # a killed one may be slow to come back
    dask.config.set({f"distributed.{name}": value for name, value in quiet.items()})

    def client_of(kind):
        if kind not in clients:
            cluster = distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=2 if kind == "processes" else 1,
                processes=kind == "processes",
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
            clients[kind] = distributed.Client(cluster, set_as_default=False)
        return clients[kind]

    yield client_of
    for client in clients.values():
        cluster = client.cluster
        client.close()
        cluster.close()


@pytest.fixture(params=["serial", "threads", "processes", "auto", "cluster", "thread-cluster"])
def scheduler(request):
    """Each scheduler in turn. A test may choose some, by indirect parameters."""
    kind = {"cluster": "processes", "thread-cluster": "threads"}.get(request.param)
    return request.getfixturevalue("clusters")(kind) if kind else request.param


@pytest.fixture
def uncached():
    """An empty workflow with the cache off."""
    return jf.Workflow(cache=False)


def _until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.01)


@pytest.fixture
def until():
    """Waits until a condition holds. The deadline is only there to end a hang."""
    return _until
