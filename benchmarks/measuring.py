"""Timing, peak memory, and how a result is held against its target."""

import contextlib
import gc
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass(frozen=True)
class Result:
    """Ours against a peer's. A target is `faster`: so many times as fast, or `within`: at most."""

    work: str
    peer: str
    ours: float
    theirs: float
    faster: float | None = None
    within: float | None = None
    unit: str = "s"

    @property
    def met(self) -> bool:
        if self.faster is not None:
            return self.theirs / self.ours >= self.faster
        return self.within is not None and self.ours / self.theirs <= self.within

    def __str__(self) -> str:
        if self.faster is not None:
            ratio, target = f"{self.theirs / self.ours:.3g} times as fast", f"{self.faster:g}"
        else:
            ratio, target = f"{self.ours / self.theirs:.3g} times", f"at most {self.within:g}"
        ours, theirs = (f"{figure:.3g} {self.unit}" for figure in (self.ours, self.theirs))
        verdict = target if self.met else f"**{target}: missed**"
        return f"| {self.work} | {ours} | {self.peer}: {theirs} | {ratio} | {verdict} |"


@dataclass(frozen=True)
class Figures:
    """Seconds that have no target, ours and the peers' by name. The ratio is to the last peer."""

    work: str
    ours: Mapping[str, float]
    theirs: Mapping[str, float]
    met = True

    def __str__(self) -> str:
        ours, theirs = (
            ", ".join(f"{name}: {seconds:.3g} s" for name, seconds in side.items())
            for side in (self.ours, self.theirs)
        )
        peer = [*self.theirs.values()][-1]
        ratios = ", ".join(f"{seconds / peer:.3g}" for seconds in self.ours.values())
        return f"| {self.work} | {ours} | {theirs} | {ratios} times | none |"


def race(*runs: Callable[[], Any], rounds: int, warm: bool = True) -> list[float]:
    """Give each run's median seconds. They take turns, and must all give the same result."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds + warm):
        results = []
        for run, spent in zip(runs, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            results.append(run())
            spent.append(time.perf_counter() - start)
        if any(result != results[0] for result in results):
            raise AssertionError("The peers give different results.")
    return [statistics.median(spent[warm:]) for spent in times]


def in_new_process(code: str) -> str:
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def peak_memory(code: str) -> float:
    """Run code in a new process, and give the most MB that it and its workers held together."""
    process, peak = psutil.Popen([sys.executable, "-c", code]), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    if process.returncode:
        raise AssertionError("The measured process failed.")
    return peak / 1e6
