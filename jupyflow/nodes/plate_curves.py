"""Fitting the four-parameter logistic curve of a dose response."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

import jupyflow as jf
from jupyflow.messages import check_choice
from jupyflow.nodes.table_columns import Floats, numbers_in

Doses: TypeAlias = Literal["concentrations", "logarithms"]

_LN10 = math.log(10)
_NO_DOSE = -1e9  # stands for the logarithm of 0, at which every curve has levelled off
_CHANCE = 0.05


@dataclass(frozen=True)
class Curve:
    """A response that runs between `bottom` and `top`, over the logarithm of the dose."""

    n: int
    note: str = ""
    bottom: float = math.nan
    top: float = math.nan
    middle: float = math.nan
    hill: float = math.nan
    margin: float = math.nan  # half of the middle's 95% confidence interval
    r2: float = math.nan

    def at(self, x: Floats) -> Floats:
        return self.bottom + (self.top - self.bottom) * _share(x, self.middle, self.hill)


def _share(x: Floats, middle: float, hill: float) -> Floats:
    return 0.5 + 0.5 * np.tanh((0.5 * _LN10 * hill) * (x - middle))


def logarithms(frame: pd.DataFrame, dose: str, doses_are: Doses) -> Floats:
    """Read a column of doses on the scale of the fit, on which no dose is minus infinity."""
    check_choice("doses_are", doses_are, ("concentrations", "logarithms"))
    doses = numbers_in(frame, dose)
    if doses_are == "logarithms":
        return doses
    if (doses < 0).any():
        raise jf.InputError(
            f"The column {dose!r} has {np.nanmin(doses):g}, which is no concentration.\n"
            'For logarithms, or the steps of a dilution series: doses_are="logarithms"'
        )
    with np.errstate(divide="ignore"):
        return np.log10(doses)


def fit(x: Floats, y: Floats, bottom: float | None, top: float | None) -> Curve:
    """Fit by least squares. Where the points do not decide a curve, the note says why."""
    from scipy import special

    if bottom is not None and top is not None and bottom >= top:
        raise jf.InputError(
            f"bottom={bottom} must be below top={top}, also for a curve that falls with the dose."
        )
    usable = np.isfinite(y) & (x < np.inf)
    x, y = np.maximum(x[usable], _NO_DOSE), y[usable]
    free = np.array([bottom is None, top is None, True, True])
    n, unknowns = len(x), int(free.sum())
    doses, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(doses) < unknowns or n <= unknowns:
        return Curve(n, "too few doses")
    # The mean at each dose, weighted by its count, has the same best curve as the points have.
    centre, scale = y.mean(), y.std()
    if scale <= 1e-12 * abs(centre):
        return Curve(n, "no response")
    y = (y - centre) / scale
    means = np.bincount(codes, y) / counts
    given = doses[doses > _NO_DOSE]
    ends = [None if end is None else (end - centre) / scale for end in (bottom, top)]
    p, covariance, settled = _solved(doses, means, counts, _guess(doses, means, ends), free)
    shares = _share(doses, p[2], p[3])
    fitted = p[0] + (p[1] - p[0]) * shares
    left = float(np.square(y - fitted[codes]).sum())
    variance = max(left / (n - unknowns), 1e-300)
    gain = max(n - left, 0) / (unknowns - 1) / variance  # over a level line, as an F statistic
    if not special.fdtrc(unknowns - 1, n - unknowns, gain) < _CHANCE:
        return Curve(n, "no response")
    # A step between two doses can get steeper for ever, but it has its levels and its place.
    if not settled and np.ptp(shares[doses > _NO_DOSE]) < 0.99:
        return Curve(n, "does not level off")
    low, high, middle, hill = p.tolist()
    if low > high and bottom is None and top is None:
        low, high, hill = high, low, -hill
    error = math.nan if covariance is None else math.sqrt(abs(covariance[-2, -2]) * variance)
    return Curve(
        n,
        "" if given[0] <= middle <= given[-1] else "outside the doses",
        centre + scale * low if bottom is None else bottom,
        centre + scale * high if top is None else top,
        middle,
        hill,
        float(special.stdtrit(n - unknowns, 1 - _CHANCE / 2)) * error,
        1 - left / n,
    )


def _guess(doses: Floats, means: Floats, ends: list[Any]) -> Floats:
    """Start from the step between the extremes that lies closest to the points."""
    low, high = (
        extreme() if end is None else end
        for end, extreme in zip(ends, (means.min, means.max), strict=True)
    )
    sign = 1 if means @ np.linspace(-1, 1, len(means)) >= 0 else -1
    place = np.argmin(np.cumsum(sign * (means - (low + high) / 2))[:-1])
    middle = doses[place : place + 2].mean() if doses[place] > _NO_DOSE else doses[1]
    span = doses[-1] - doses[int(doses[0] == _NO_DOSE)]
    return np.array([low, high, middle, sign * min(4 / span, 1e3) if span else sign])


def _solved(
    x: Floats, y: Floats, counts: Any, p: Floats, free: Any
) -> tuple[Floats, Floats | None, bool]:
    """Give the best parameters, the covariance of the free ones, and whether the search ended."""
    from scipy import optimize

    weights = np.sqrt(counts)

    def residuals(trial: Floats) -> Floats:
        p[free] = trial
        low, high, middle, hill = p.tolist()
        return weights * (low - y + (high - low) * _share(x, middle, hill))  # type: ignore[no-any-return]

    def slopes(trial: Floats) -> Any:
        p[free] = trial
        low, high, middle, hill = p.tolist()
        share = _share(x, middle, hill)
        steepness = (high - low) * _LN10 * share * (1 - share)
        return (
            weights
            * np.array([1 - share, share, -hill * steepness, (x - middle) * steepness])[free]
        )

    with np.errstate(all="ignore"):
        best, covariance, _, _, status = optimize.leastsq(
            residuals, p[free], Dfun=slopes, col_deriv=True, full_output=True, maxfev=300
        )
    p[free] = best
    return p, covariance, status != 5
