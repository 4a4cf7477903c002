"""Signals, reference values and a network of their own for the EEG tests."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from jupyflow.nodes import eeg

PZ_MEANS = [-2.047, -9.195, -0.159, 0.849, 3.953, 5.792, 0.943, 3.087, 4.108]
EPOCHS_KEPT = [13, 7, 9, 10, 8, 14, 14, 11, 12]
LSL_SETTINGS = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
ListenAddress = 127.0.0.1
[lab]
KnownPeers = {127.0.0.1}
"""
ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture(scope="session")
def alone():
    """Runs a script, with a folder and further arguments, where LSL can reach loopback only."""
    if not shutil.which("unshare"):
        pytest.skip("LSL is tested only in a network namespace, and there is no unshare")
    probe = subprocess.run([*ALONE, "ip", "-oneline", "link"], capture_output=True, text=True)
    if probe.returncode or len(probe.stdout.splitlines()) != 1:
        pytest.skip(f"no network namespace with just loopback can be made: {probe.stderr.strip()}")

    def run(script, folder, *arguments):
        settings = folder / "lsl_api.cfg"
        settings.write_text(LSL_SETTINGS)
        own = {"LSLAPICFG": str(settings), "JUPYFLOW_CACHE": str(folder / "cache")}
        command = [*ALONE, sys.executable, script, folder, *arguments]
        subprocess.run(command, env=os.environ | own, check=True, timeout=180)

    return run


@pytest.fixture(scope="session")
def recording(shared_data):
    """A real P300 session, in BrainVision's format."""
    return shared_data / "eeg" / "DoD_2015_02.vhdr"


@pytest.fixture(scope="session")
def assert_p300():
    """Holds the averages of that session against values worked out with SciPy alone."""

    def check(erp):
        means = eeg.amplitude(erp, 0.3, 0.6, include_stop=True)
        assert means.marker.tolist() == [f"S  {digit}" for digit in range(1, 10)]
        assert means["count"].tolist() == EPOCHS_KEPT
        np.testing.assert_allclose(means.Pz, PZ_MEANS, atol=5e-4)

    return check


@pytest.fixture(scope="session")
def make_signal():
    """Makes a signal by hand, as a user would. A marker is (time, name) or (time, name, span)."""

    def make(values, rate=100.0, markers=(), times=None):
        values = np.atleast_2d(values)
        attrs = {"rate": rate}
        if markers:
            attrs["marker_times"] = [marker[0] for marker in markers]
            attrs["marker_names"] = [marker[1] for marker in markers]
            attrs["marker_durations"] = [(*marker, 0.0)[2] for marker in markers]
        coords = {
            "channel": list("ABCDEFGH"[: len(values)]),
            "time": np.arange(values.shape[1]) / rate if times is None else times,
        }
        return xr.DataArray(values, coords, ("channel", "time"), attrs=attrs)

    return make
