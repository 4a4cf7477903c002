"""Settings for all tests: those in tests/, the doctests and the notebooks."""

import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Give each test an empty cache, and leave the user's alone."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("JUPYFLOW_CACHE", str(folder))
    monkeypatch.setenv("JUPYFLOW_TEMPLATES", f"{folder}-templates")
    return folder


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    # Notebooks take no fixtures, and their kernels inherit this.
    os.environ["JUPYFLOW_CACHE"] = str(config._tmp_path_factory.mktemp("notebook-cache"))
    os.environ["JUPYFLOW_TEMPLATES"] = f"{os.environ['JUPYFLOW_CACHE']}-templates"


def pytest_collectstart(collector):
    if collector.path.suffix == ".ipynb" and hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)  # it has timings and thumbnails
