"""200 runs in one real kernel, with no growth in memory, threads, files or processes."""

import pytest

from stress.lengths import scaled

START = """
import itertools, os, tempfile, time
import jupyflow as jf
from stress import flows

os.mkdir("marks"), os.mkdir("temporary")
tempfile.tempdir = os.path.abspath("temporary")
salts = itertools.count()

@jf.node(live=True)
def device():
    while not jf.stopping(0.001):
        yield bytes(100_000)

def once(kind):
    salt = next(salts)
    if kind == "live":
        out = jf.Workflow().add(device).then(len)
        run = out.start()
        view = run.watch(out)
        while not run.gauges[out.name].items:
            time.sleep(0.005)
        run.stop()
        assert run.result().stopped
        view.close()
        return
    out, expected = flows.either(kind, salt, "marks")
    scheduler = ("auto", "threads", "processes")[salt % 3]
    table = out.run(scheduler) if salt % 5 else out.start(scheduler).result()
    assert table.values == expected
    display(table)
"""


@pytest.mark.parametrize("kind", ["batch", "streams", "live"])
def test_the_kernel_does_not_grow(kernel, kind):
    kernel.run(START)
    readings = []
    for count in (20, scaled(100), scaled(100)):  # the first start the pool
        for _ in range(count):
            kernel.run(f"once({kind!r})")
        kernel.run("time.sleep(12)")  # ipykernel closes ended threads' sockets every ten seconds
        readings.append(kernel.holdings())
        readings[-1]["on disk"] = kernel.run("", "len(os.listdir('temporary'))")
    print(readings)
    first, last = readings[0], readings[-1]
    assert last["megabytes"] < first["megabytes"] + 30
    assert last["processes"] <= first["processes"]
    for name in ("threads", "files", "on disk"):
        assert last[name] <= first[name] + 3, readings
