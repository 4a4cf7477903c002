"""Workers killed from outside at random moments, as by a batch system or for lack of memory."""

import contextlib
import os
import random
import time

import psutil
import pytest

from stress import flows
from stress.lengths import scaled
from tests.engine.test_cluster import apart, client, private  # noqa: F401


def pool_workers():
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            found += [child.pid] * ("loky.backend.popen" in " ".join(child.cmdline()))
    return found


def cluster_workers(cluster):
    """List them by the children of this process, since those elsewhere have the same ids."""
    cluster.wait_for_workers(2, timeout=300)
    ours = {child.pid for child in psutil.Process().children(recursive=True)}
    return [pid for pid in cluster.run(os.getpid, on_error="ignore").values() if pid in ours]


@pytest.mark.parametrize("kind", ["batch", "streams"])
@pytest.mark.parametrize("where", ["pool", "cluster", "client", "apart"])
def test_no_row_is_lost_or_wrong(kind, where, request, tmp_path):
    if where == "pool":
        scheduler = "processes"
    elif where == "cluster":
        scheduler = request.getfixturevalue("clusters")("processes")
    else:
        scheduler = request.getfixturevalue(where)
    chance = random.Random(0)
    for salt in range(scaled(6)):
        out, expected = flows.either(kind, salt, tmp_path)
        flows.either(kind, -2 - 2 * salt, tmp_path)[0].run(scheduler)  # so that all are warm
        victims = pool_workers() if where == "pool" else cluster_workers(scheduler)
        run = out.start(scheduler, errors="keep")
        time.sleep(chance.uniform(0, 0.4))
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(chance.choice(victims)).kill()
        table = run.result(300)
        # The pool takes a death for the fault of the step that was alone in its worker.
        blamed = table.errors["error"].tolist()
        assert len(blamed) <= (where == "pool") and all("killed" in error for error in blamed)
        assert blamed or table.values == expected
        assert out.run(scheduler).values == expected
