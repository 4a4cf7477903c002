"""Ten minutes of 64 channels at 1 kHz, filtered, recorded and painted by the scope."""

from stress.lengths import scaled

START = """
import time
import numpy as np, xarray as xr
import jupyflow as jf
from jupyflow.nodes import eeg

CHANNELS, RATE, SIZE = [f"E{n}" for n in range(64)], 1000, 20

@jf.node(live=True)
def amplifier():
    random, sent = np.random.default_rng(0), 0
    while not jf.stopping(began + (sent + SIZE) / RATE - time.monotonic()):
        coords = {"channel": CHANNELS, "time": np.arange(sent, sent + SIZE) / RATE}
        yield xr.DataArray(random.normal(size=(64, SIZE)), coords, ("channel", "time"))
        sent += SIZE

def samples(chunks: jf.Stream):
    count = 0
    for chunk in chunks:
        assert round(chunk.time.values[0] * RATE) == count
        count += chunk.sizes["time"]
    return count

flow = jf.Workflow()
raw = flow.add(amplifier)
clean = raw.then(eeg.bandpass, low=1, high=40).then(eeg.notch)
counted, written = clean.then(samples), raw.write("raw.jfrec")
began = time.monotonic()
run = flow.start(counted, written)
view = run.watch(clean)
display(view)
"""
LAG = "time.monotonic() - began - float(view.tape.last(1).times[-1])"


def test_it_keeps_up_in_flat_memory_and_loses_no_sample(kernel):
    kernel.run(START)
    readings = []
    for _ in range(scaled(20, least=4)):  # the scope paints unasked while a cell runs
        kernel.heard.clear()
        lag = kernel.run("time.sleep(30)", LAG)
        readings.append(kernel.holdings() | {"lag": lag, "painted": kernel.heard["comm_msg"]})
        print(readings[-1])
    code = "run.stop(); tables = run.result()"
    counted, recorded, problem = kernel.run(
        code,
        "(tables[counted.name].values[0], samples(jf.replay('raw.jfrec')), view.problem.value)",
    )
    assert counted == recorded >= 30_000 * len(readings)
    assert not problem
    early, last = readings[len(readings) // 2 - 1], readings[-1]
    assert last["megabytes"] < early["megabytes"] + 20  # the signal brings 15 MB each half minute
    assert all(last[name] <= early[name] + 2 for name in ("threads", "files", "processes"))
    assert all(reading["painted"] > 30 for reading in readings)
    assert min(reading["lag"] for reading in readings[-3:]) < 1
