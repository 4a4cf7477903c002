"""What steps print, warn of and draw stays with their rows."""

import ctypes
import logging
import os
import re
import subprocess
import sys
import time
import warnings

import matplotlib
import pytest

import jupyflow as jf


def warn(n):
    warnings.warn("dim", stacklevel=1)
    return n


@pytest.mark.parametrize("cache", [False, True])
def test_prints_stay_with_their_rows(scheduler, cache, capfd):
    def talk(n):
        if n % 7 == 0:
            print("out", n)
            print("err", file=sys.stderr)
        return n

    out = jf.Workflow(cache=cache).values(range(1000)).then(talk).then(abs)
    for _ in range(2):
        logs = out.run(scheduler).logs
        assert logs.values.tolist() == [["talk", n, f"out {n}\nerr\n"] for n in range(0, 1000, 7)]
    assert capfd.readouterr() == ("", "")


def test_a_warning_is_kept_for_every_row_even_if_seen_before(uncached, scheduler):
    out = uncached.values(range(200)).then(warn)
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.showwarning = lambda *_: None
        out.run(scheduler)
        warn(0)
        assert list(out.run(scheduler).logs["text"]) == ["UserWarning: dim\n"] * 200


def test_the_kernels_warning_filters_hold_everywhere(uncached, scheduler):
    out = uncached.values(range(4)).then(warn)
    with warnings.catch_warnings(action="ignore"):
        assert out.run(scheduler).logs.empty
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert len(out.run(scheduler, errors="keep").errors) == 4


def test_a_failed_step_keeps_what_it_printed(uncached, scheduler):
    table = uncached.values([0]).then(lambda n: print("before") or 1 / n).run(scheduler, "keep")
    assert list(table.logs["text"]) == ["before\n"]


@pytest.mark.skipif(os.name != "posix", reason="it calls the C library by name")
@pytest.mark.parametrize("how", ["descriptor", "printf"])
def test_native_output_of_a_worker_stays_with_its_row(uncached, capfd, how):
    def talk(n):
        text = b"row %d" % n
        return os.write(2, text) if how == "descriptor" else ctypes.CDLL(None).printf(text)

    logs = uncached.values(range(300)).then(talk).run("processes").logs
    assert list(logs["text"]) == [f"row {n}" for n in range(300)]
    assert capfd.readouterr() == ("", "")


def test_a_workers_programs_and_loggers_are_heard(uncached):
    def talk(n):
        subprocess.run([sys.executable, "-S", "-c", f"print({n})"], check=True)
        logging.getLogger("plate").warning("logged")

    logs = uncached.values(range(2)).then(talk).run("processes").logs
    assert [sorted(text.split()) for text in logs["text"]] == [["0", "logged"], ["1", "logged"]]


def test_endless_output_is_cut(uncached):
    (text,) = uncached.values([10**6]).then(lambda n: print("x" * n)).run().logs["text"]
    assert len(text) < 200_000 and text.endswith("[the rest is left out]\n")


@pytest.mark.parametrize("scheduler", ["serial", "processes"], indirect=True)
def test_figures_are_results_and_pyplot_does_not_hoard_them(uncached, scheduler):
    matplotlib.use("agg")
    from matplotlib import pyplot

    def draw(n):
        pyplot.plot([0, n])
        return pyplot.gcf()

    before = pyplot.get_fignums()
    table = uncached.values(range(3)).then(draw).run(scheduler)
    lines = [[list(line.get_ydata()) for line in figure.axes[0].lines] for figure in table.values]
    assert lines == [[[0, n]] for n in range(3)]
    assert "<img" in table._repr_html_()
    assert pyplot.get_fignums() == before


def test_a_step_does_not_draw_on_the_users_open_figure(uncached):
    matplotlib.use("agg")
    from matplotlib import pyplot

    own = pyplot.figure()
    out = uncached.values(range(3)).then(lambda n: len(pyplot.plot([0, n])[0].axes.lines))
    try:
        assert out.run("serial").values == [1, 1, 1]
        assert not own.axes and pyplot.gcf() is own
    finally:
        pyplot.close(own)


@pytest.mark.parametrize("scheduler", ["serial", "processes"], indirect=True)
def test_the_progress_bar_counts_steps(uncached, scheduler, capsys):
    def slow(n):
        time.sleep(0.05)
        return 1 / n

    uncached.values(range(1, 21)).then(abs).then(slow).group().then(sum).run(
        scheduler, progress=True
    )
    shown = re.findall(r"(\d+) of (\d+) steps", capsys.readouterr().err)
    done = [int(count) for count, _ in shown]
    assert {total for _, total in shown} == {"41"}
    assert done == sorted(done) and 0 < done[-1] <= 41


def test_the_report_has_the_seconds_of_each_node(uncached, scheduler):
    report = uncached.values([0.02] * 3).then(time.sleep).run(scheduler).report
    assert report.loc["sleep", ["computed", "cached", "failed", "skipped"]].tolist() == [3, 0, 0, 0]
    assert report.loc["sleep", "seconds"] >= 0.05
