"""The Designer's live samples on a real outlet. This runs in a network namespace of its own."""

import os
import pickle
import socket
import sys
import threading
import time
from pathlib import Path

import numpy as np

import jupyflow as jf

RATE, CHUNK = 2500, 250


def send(done):
    """Send a ramp, with the marker 2 and the marker 1 in turn."""
    import pylsl

    signal = pylsl.StreamOutlet(pylsl.StreamInfo("amplifier", "EEG", 1, RATE, "float32", "a"))
    markers = pylsl.StreamOutlet(pylsl.StreamInfo("codes", "Markers", 1, 0, "string", "b"))
    start, sent = pylsl.local_clock(), 0
    while not done.is_set():
        numbers = np.arange(sent, sent + CHUNK)
        markers.push_sample([str(1 + sent // CHUNK % 2)], start + sent / RATE)
        signal.push_chunk(numbers[:, None].astype("float32"), list(start + numbers / RATE))
        sent += CHUNK
        time.sleep(CHUNK / RATE)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This runs only where the loopback device is the only one.")
    if not os.path.isfile(os.environ.get("LSLAPICFG", "")):
        sys.exit("LSLAPICFG must name the settings that keep LSL on this computer.")
    folder, samples = map(Path, sys.argv[1:])
    storing, averaging = (
        jf.import_designer(samples / name) for name in ("LSLIOTest2.json", "LSLinput.json")
    )
    for flow in (storing, averaging):
        flow["lsl_inlet"].set(timeout=120)  # for a loaded machine
    sender = threading.Thread(target=send, args=[done := threading.Event()])
    sender.start()
    try:
        storing.run(params={"output_folder": folder})
        tables = averaging.run("average", "plot")
    finally:
        done.set()
        sender.join()
    (folder / "average.pickle").write_bytes(pickle.dumps(tables["average"].values[0]))
