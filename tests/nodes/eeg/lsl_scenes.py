"""Real LSL outlets and inlets. `test_lsl.py` runs this in a network namespace of its own."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jupyflow as jf
from jupyflow.nodes import eeg

# It counts in millivolts, and sends the marker for each 50th sample 30 samples late.
DEVICE = """
import sys, time, pylsl
info = pylsl.StreamInfo(sys.argv[1], "EEG", 2, 500, "int32", "serial number")
info.set_channel_labels(["Cz", "Pz"])
info.set_channel_units("millivolts")
signal = pylsl.StreamOutlet(info)
markers = pylsl.StreamOutlet(pylsl.StreamInfo("codes", "Markers", 1, 0, "int32", ""))
start = pylsl.local_clock()
for n in range(500 * 300):
    signal.push_sample([n, -n], start + n / 500)
    if n % 50 == 30:
        markers.push_sample([n - 30], start + (n - 30) / 500)
    time.sleep(0.002)
"""


@contextlib.contextmanager
def device(name):
    process = subprocess.Popen([sys.executable, "-c", DEVICE, name])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def error_of(call):
    try:
        call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def recording_through_lsl(path):
    flow = jf.Workflow()
    sent = flow.add(eeg.read_chunks, path).then(eeg.lsl_outlet, "session", wait=120)
    live = jf.Workflow().add(eeg.lsl_inlet, "session", "session markers", True, 230_480, 120)
    # The sender is far faster than real time, so its markers may lag by any amount of signal.
    epochs = live.then(eeg.bandpass, 0.1, 20).then(eeg.epoch, max_delay=300)
    erp = epochs.then(eeg.baseline).then(eeg.reject).then(eeg.average)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(sent.run, "serial")
        return erp.run().values[0], sending.result().values[0]


def a_device_that_goes_away(folder):
    found = {}
    with device("amplifier") as process:
        found["first"] = eeg.join(eeg.lsl_inlet(samples=300, timeout=120))
        found["misspelt"] = error_of(lambda: next(eeg.lsl_inlet("amplifer", timeout=2)))

        flowing = threading.Event()
        run = jf.Workflow().add(eeg.lsl_inlet, timeout=120).then(lambda _: flowing.set()).start()
        flowing.wait(120)
        run.stop()
        found["stopped"] = run.result().stopped

        seen = []

        def pull_the_plug(chunk):
            seen.append(chunk.shape[1])
            if sum(seen) > 200:
                process.kill()

        flow = jf.Workflow()
        live = flow.add(eeg.lsl_inlet, timeout=120)
        outputs = live.write("session.jfrec", root=folder), live.then(pull_the_plug)
        found["lost"] = error_of(lambda: flow.run(*outputs))
        found["seen"] = sum(seen)
        found["kept"] = eeg.join(jf.replay(folder / "session.jfrec"))
    return found


def a_marker_stream_that_comes_back():
    import pylsl

    def outlet():
        return pylsl.StreamOutlet(pylsl.StreamInfo("cues", "Markers", 1, 0, "string", ""))

    cues, heard = outlet(), []
    with device("steady"), warnings.catch_warnings(record=True) as said:
        for chunk in eeg.lsl_inlet("steady", "cues", timeout=120):
            if not heard and "marker_names" in chunk.attrs:
                heard, cues = ["before"], None
            elif heard and said and cues is None:
                cues = outlet()
            elif "after" in chunk.attrs.get("marker_names", ()):
                return {"back": [str(warning.message) for warning in said]}
            if cues is not None:
                cues.push_sample(["after" if heard else "before"])


def outlets_that_send_nothing():
    import pylsl

    outlets = [pylsl.StreamOutlet(pylsl.StreamInfo(n, "EEG", 1, 100, "float32", n)) for n in "ab"]
    while len(pylsl.resolve_streams()) < len(outlets):
        pass
    return {
        "two": error_of(lambda: next(eeg.lsl_inlet(markers=False))),
        "no markers": error_of(lambda: next(eeg.lsl_inlet("a", timeout=1.5))),
        "silent": error_of(lambda: next(eeg.lsl_inlet("a", markers=False, timeout=2))),
    }


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This runs only where the loopback device is the only one.")
    if not os.path.isfile(os.environ.get("LSLAPICFG", "")):
        sys.exit("LSLAPICFG must name the settings that keep LSL on this computer.")
    folder = Path(sys.argv[1])
    results = a_device_that_goes_away(folder) | outlets_that_send_nothing()
    results |= a_marker_stream_that_comes_back()
    if len(sys.argv) > 2:
        results["recording"] = recording_through_lsl(sys.argv[2])
    (folder / "results.pickle").write_bytes(pickle.dumps(results))
