"""Comparing the two arms of a randomised campaign."""

import warnings
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import ndtri

from trueup.stats.arrays import Floats
from trueup.stats.intervals import Z95

_POWER = 0.8
_MAX_LOG_RATIO = 30.0


def _critical_z(comparisons: int) -> float:
    """The z at which so many intervals all hold their true values at least 95% of the time (Bonferroni)."""
    return Z95 if comparisons == 1 else -float(ndtri(0.025 / comparisons))


def detectable_save_rate(churn: float, contacted: int, held_back: int, comparisons: int = 1) -> float | None:
    """The smallest save rate that a trial of these sizes detects with 80% power at the 5% level.

    `churn` is the churn rate without contact. The result is None if even a save rate of 1 has less power.
    """

    def surplus(save_rate: float) -> float:
        treated = churn * (1 - save_rate)
        pooled = (treated * contacted + churn * held_back) / (contacted + held_back)
        with_no_effect = np.sqrt(pooled * (1 - pooled) * (1 / contacted + 1 / held_back))
        with_effect = np.sqrt(treated * (1 - treated) / contacted + churn * (1 - churn) / held_back)
        return float(
            churn - treated - _critical_z(comparisons) * with_no_effect - ndtri(_POWER) * with_effect
        )

    return float(scipy.optimize.brentq(surplus, 0, 1)) if 0 < churn < 1 and surplus(1) > 0 else None


@dataclass(frozen=True)
class Arm:
    """One arm of a trial: its number of customers, and how many of them had the event."""

    customers: int
    events: int

    @property
    def rate(self) -> float:
        return self.events / self.customers


def risk_ratio_interval(treated: Arm, control: Arm, comparisons: int = 1) -> tuple[float, float]:
    """The 95% score interval for the ratio of two rates (Koopman, 1984). It is valid with few events or none.

    With several `comparisons`, it is widened so that the 95% holds for all of them together. That far into the
    tail the normal approximation fails with few events, so it then excludes 1 only if Fisher's exact test agrees.
    """
    critical = _critical_z(comparisons)

    def z(log_ratio: float) -> float:
        ratio = float(np.exp(log_ratio))
        # The likeliest control rate if the true ratio were this one: the smaller root of a quadratic.
        a = (treated.customers + control.customers) * ratio
        b = treated.customers * ratio + treated.events + control.customers + control.events * ratio
        c = treated.events + control.events
        rate = 2 * c / (b + np.sqrt(max(b * b - 4 * a * c, 0.0)))
        variance = (
            ratio * rate * (1 - ratio * rate) / treated.customers
            + ratio**2 * rate * (1 - rate) / control.customers
        )
        return float((treated.rate - ratio * control.rate) / np.sqrt(max(variance, 1e-300)))

    low = (
        float(np.exp(scipy.optimize.brentq(lambda x: z(x) - critical, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)))
        if treated.events
        else 0.0
    )
    high = (
        float(np.exp(scipy.optimize.brentq(lambda x: z(x) + critical, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)))
        if control.events
        else np.inf
    )
    if comparisons > 1 and not low <= 1 <= high and _exact_p(treated, control) > 0.025 / comparisons:
        return min(low, 1.0), max(high, 1.0)
    return low, high


def _exact_p(treated: Arm, control: Arm) -> float:
    """The one-sided p-value of Fisher's exact test, in the direction of the observed difference."""
    from scipy.stats import fisher_exact

    counts = [[arm.events, arm.customers - arm.events] for arm in (treated, control)]
    return float(fisher_exact(counts, "greater" if treated.rate > control.rate else "less").pvalue)


def mean_difference(first: Floats, second: Floats, comparisons: int = 1) -> tuple[float, float]:
    """Return the first mean minus the second, and the half-width of its 95% interval (Welch, 1947)."""
    # scipy.stats is slow to import, and few functions need it.
    from scipy.stats import ttest_ind

    difference = float(first.mean() - second.mean())
    if not first.var() and not second.var():
        return difference, 0.0
    with warnings.catch_warnings():
        # SciPy warns when one arm is constant, as it is when nobody in it churns. The interval is still right.
        warnings.filterwarnings("ignore", "Precision loss", RuntimeWarning)
        low, high = ttest_ind(first, second, equal_var=False).confidence_interval(1 - 0.05 / comparisons)
    return difference, float(high - low) / 2
