"""One cache folder on a disk that several computers share."""

import os
import socket
import time

import pytest

import jupyflow as jf
from jupyflow.cache import leases
from jupyflow.cache.store import Store


def run():
    table = jf.Workflow().values([-1]).then(abs).run("serial")
    assert table.values == [1]
    return table.report.loc["abs"]


@pytest.fixture
def elsewhere(own_cache, monkeypatch):
    """Opens the cache as another computer would."""
    store = Store(own_cache)

    def open_():
        with monkeypatch.context() as patch:
            patch.setattr(socket, "gethostname", lambda: "node-2")
            store.knows(bytes(16))
        return store, next(own_cache.glob("*/lease-*"))

    yield open_
    store.close()


def test_a_computer_does_without_a_cache_that_another_has_open(elsewhere):
    run()
    store, _ = elsewhere()
    assert "another computer is using the cache folder" in run().why
    with pytest.raises(jf.JupyflowError, match="another computer"):
        jf.cache.clear()
    store.close()
    assert run().cached == 1


def test_the_lease_of_a_killed_process_lapses(elsewhere):
    run()
    _, lease = elsewhere()
    os.utime(lease, (time.time() - 2 * leases.LAPSE,) * 2)
    assert run().cached == 1


def test_a_lease_is_renewed_while_a_long_step_runs(elsewhere, monkeypatch, until):
    monkeypatch.setattr(leases, "LAPSE", 0.06)
    _, lease = elsewhere()
    os.utime(lease, (0, 0))
    until(lambda: lease.stat().st_mtime > 0)
