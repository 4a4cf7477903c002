"""What changes in or around an installed package, and still makes a step run again."""

import importlib
import os
import sys
import time

import numpy as np
import pandas as pd
import pytest

import jupyflow as jf
from jupyflow.cache import versions
from jupyflow.cache.fingerprints import fingerprint

SOURCE = """
GAIN = 2
def _gain(): return GAIN
def scale(x): return x * _gain()
class Meter:
    def scale(self, x): return x * 2
"""


def outcome(func, scheduler="serial"):
    table = jf.Workflow().values([1]).then(func).run(scheduler)
    return table.values[0], table.report.why.iloc[-1]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs the package `lab_kit`, an hour ago, and gives its file."""
    site = tmp_path / "site-packages"
    (site / "lab_kit-1.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(record="lab_kit.py,,\n"):
        files = {site / "lab_kit.py": SOURCE, site / "lab_kit-1.0.dist-info/RECORD": record}
        for file, text in files.items():
            file.write_text(text)
            os.utime(file, (time.time() - 3600,) * 2)
        versions._recorded.cache_clear()
        importlib.invalidate_caches()
        return site / "lab_kit.py"

    yield install
    sys.modules.pop("lab_kit", None)


def test_a_constant_that_is_set_in_a_package_counts(install):
    install()
    import lab_kit

    for gain, step in enumerate([lab_kit.scale, lambda x: x * lab_kit.GAIN], 3):
        outcome(step)
        assert outcome(step)[1] == ""
        lab_kit.GAIN = gain
        assert outcome(step) == (gain, "attribute `lab_kit.GAIN` changed")


def test_workers_use_what_was_set_or_patched_in_the_kernel(install, monkeypatch):
    install()
    import lab_kit

    lab_kit.GAIN = 3
    assert outcome(lab_kit.scale, "processes")[0] == 3
    monkeypatch.setattr(lab_kit, "_gain", lambda: 4)
    assert outcome(lab_kit.scale, "processes")[0] == 4


@pytest.mark.parametrize("name", ["scale", "_gain", "Meter.scale"])
def test_a_monkeypatched_package_is_not_cached(install, monkeypatch, name):
    install()
    import lab_kit

    def step(x):
        return lab_kit.scale(x) + lab_kit.Meter().scale(x)

    assert outcome(step)[0] == 4
    for gain in (3, 4):
        monkeypatch.setattr(f"lab_kit.{name}", lambda *_, gain=gain: gain)
        value, why = outcome(step)
        assert value == gain + 2 and f"{name}`, which is monkeypatched" in why


def test_a_method_added_to_data_frames_is_not_cached(monkeypatch):
    for gain in (3, 4):
        monkeypatch.setattr(pd.DataFrame, "gain", lambda _, gain=gain: gain, raising=False)
        assert outcome(lambda x: pd.DataFrame().gain())[0] == gain


def test_a_function_that_a_library_makes_with_exec_is_no_monkeypatch():
    mne = pytest.importorskip("mne")
    assert fingerprint(lambda: mne.create_info(1, 1.0)).doubt is None


def test_a_package_that_is_edited_where_it_lies_counts(install, monkeypatch):
    def step(x):
        import lab_kit

        return lab_kit.scale(x)

    file = install()
    assert outcome(step)[0] == 2
    file.write_text(SOURCE.replace("GAIN = 2", "GAIN = 30"))
    assert "lab_kit changed since the kernel started" in outcome(step)[1]
    del sys.modules["lab_kit"]  # as in a new kernel
    monkeypatch.setattr(versions, "_process_began", time.time_ns)
    assert outcome(step) == (30, "package lab_kit changed")
    assert outcome(step) == (30, "")


def test_a_package_built_again_under_the_same_number_counts(install):
    found = []
    for digest in "aab":
        install(f"lab_kit.py,sha256={digest},1\nlab_kit-1.0.dist-info/direct_url.json,,\n")
        found.append(versions.version_of("lab_kit"))
    assert found[0] == found[1] != found[2]


def test_an_option_that_changes_results_counts_and_reaches_workers(scheduler):
    import xarray as xr

    def step(x):
        a, b = (xr.DataArray([1, 1], {"i": [at, at + 1]}) for at in (0, x))
        return len(a + b)

    assert outcome(step, scheduler)[0] == 1
    with xr.set_options(arithmetic_join="outer"):
        value, why = outcome(step, scheduler)
        assert value == 3 and "an option of" in why
        assert outcome(step, scheduler) == (3, "")
    assert outcome(lambda x: step(x), scheduler)[0] == 1


def test_print_options_count_only_for_steps_that_print(scheduler):
    steps = [lambda x: f"{np.array([x / 3])}", lambda x: str(pd.Series([x / 3])), np.negative]
    for step in steps:
        outcome(step, scheduler)
    with np.printoptions(precision=2), pd.option_context("display.precision", 2):
        found = [outcome(step, scheduler) for step in steps]
        assert outcome(steps[0], scheduler) == ("[0.33]", "")
    assert found[0] == ("[0.33]", "how arrays and frames are printed changed")
    assert "0.33\n" in found[1][0] and found[2] == (-1, "")


def test_a_new_matplotlibrc_makes_figures_again(tmp_path, monkeypatch):
    figure = pytest.importorskip("matplotlib.figure")
    monkeypatch.chdir(tmp_path)
    outcome(step := lambda x: figure.Figure().dpi)
    (tmp_path / "matplotlibrc").write_text("figure.dpi: 50")
    assert outcome(step)[1] == "file `matplotlibrc` changed"


@pytest.mark.parametrize(
    ("source", "doubted"),
    [
        ("def read(path): return open(path).read()\nN = len('a')", False),
        ("class Reader:\n def read(self, path): return open(path).read()", False),
        ("import pathlib\nN = pathlib.Path(__file__).with_suffix('.txt').read_text()", True),
        ("import os\ndef setting(): return os.getenv('N')\nN = setting()", True),
        ("import numpy as np\nclass Flat:\n field = np.load('a' * 2)", True),
    ],
)
def test_a_module_that_would_read_as_a_step_imports_it_is_in_doubt(
    tmp_path, monkeypatch, source, doubted
):
    def step():
        import lab_settings  # noqa: F401

    (tmp_path / "lab_settings.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert ("as it loads" in (fingerprint(step).doubt or "")) == doubted
