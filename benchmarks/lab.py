"""A Jupyter server and a Chromium that keep to this machine, for benchmarks and browser tests."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PLUG_IN = Path(__file__).parents[1] / "labextension" / "prebuilt"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["background-networking", "component-update", "sync", "quic"]
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    folder: Path

    def notebook(self, name: str, *cells: str) -> None:
        content = {
            "nbformat": 4,
            "nbformat_minor": 5,
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "cells": [
                {"cell_type": "code", "id": f"cell{i}", "source": text, "metadata": {}}
                | {"outputs": [], "execution_count": None}
                for i, text in enumerate(cells)
            ],
        }
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(json.dumps(content))


@contextlib.contextmanager
def server(home: Path, python: str = sys.executable) -> Iterator[Server]:
    """Serve `home / "work"` with JupyterLab, with the plug-in as it is in the checkout."""
    folder, runtime = home / "work", home / "runtime"
    folder.mkdir()
    if python == sys.executable:
        shutil.copytree(PLUG_IN, home / "data" / "labextensions" / "jupyflow")
    for plug_in, values in _SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{plug_in}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {
        "JUPYTER_CONFIG_DIR": home / "config",
        "JUPYTER_PATH": home / "data",
        "JUPYTER_DATA_DIR": home / "data",
        "JUPYTER_RUNTIME_DIR": runtime,
        "IPYTHONDIR": home / "ipython",
        "JUPYFLOW_CACHE": home / "cache",
    }
    token = secrets.token_hex(16)
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        *["--allow-root"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    env = os.environ | {name: str(path) for name, path in places.items()} | {"JUPYTER_TOKEN": token}
    with (home / "server.log").open("w") as log:
        command = [python, "-m", "jupyterlab", *options]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        while not (found := [*runtime.glob("jpserver-*.html")]):
            if process.poll() is not None:
                raise RuntimeError((home / "server.log").read_text())
            time.sleep(0.05)
        port = json.loads(next(found[0].parent.glob("jpserver-*.json")).read_text())["port"]
        yield Server(f"http://127.0.0.1:{port}", token, folder)
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def browser() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [*(f"--disable-{flag}" for flag in _FLAGS), "--no-first-run"]
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        try:
            yield chromium
        finally:
            chromium.close()


def wait_until_idle(page: Any) -> None:
    """Wait until the kernel answers. Lab may miss a status that was sent while it connected."""
    session = "window.jupyterapp?.shell.currentWidget?.context?.sessionContext"
    page.wait_for_function(f"{session}?.isReady && {session}.session?.kernel")
    ask = f"""() => {{
        const kernel = {session}.session.kernel;
        if (kernel.status === "idle") return true;
        kernel.requestKernelInfo().catch(() => {{}});
    }}"""
    page.wait_for_function(ask, polling=250)
