"""Tests whether a figure has left a reference value, when it is measured again in every period.

A change can start in any period, so every run of the latest periods is tried, as in a generalised likelihood ratio
chart. The test needs no memory of earlier looks: its limits are wide enough for a year of monthly ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import hypot, inf
from typing import Literal

import numpy as np

from trueup.stats.arrays import Floats, Index

Status = Literal["holds", "changed", "unknown"]

# Two periods that differ by this many standard errors are not averaged, because something changed between them.
_BREAK = 3.0
# Longer runs are several more tries at each look, so their limit is further out by this many standard errors.
_LONGER_RUN = 0.25
# Huge periods leave only the reference's error, which is drawn once for all looks. Chance passes this one time in 100.
_REFERENCE_Z = 2.33
# A large change counts as ruled out when it is this many standard errors away: a one-sided test at 5%.
RULED_OUT = 1.645
# A run that is too short to be tested prevents a pass if it is this many standard errors outside the reference, and
# leaves a large change possible. Otherwise the earlier periods would cover for a change that has just begun.
_SUSPICIOUS = 1.28


@dataclass(frozen=True)
class Reading:
    """A figure in one period, with each row's influence `terms` and `customer`. `size` is its weight in a mean."""

    value: float
    terms: Floats
    customer: Index
    size: float


@dataclass(frozen=True)
class Run:
    """The mean of the latest `length` readings, and its standard error."""

    length: int
    value: float
    error: float


def latest_runs(readings: Iterable[Reading]) -> list[Run]:
    """The runs of one, two and more `readings`, which come latest first, back to the first that is unlike the rest.

    The terms of one customer are added over the periods, since they are not independent.
    """
    runs: list[Run] = []
    terms, total, size = np.zeros(0), 0.0, 0.0
    for each in readings:
        own = np.bincount(each.customer, each.terms, len(terms))
        if runs and abs(each.value - runs[-1].value) > _BREAK * hypot(np.sqrt(own @ own), runs[-1].error):
            break
        terms = np.pad(terms, (0, len(own) - len(terms))) + each.size * own
        total, size = total + each.size * each.value, size + each.size
        runs.append(Run(len(runs) + 1, total / size, float(np.sqrt(terms @ terms)) / size))
    return runs


@dataclass(frozen=True, kw_only=True)
class Band:
    """The values that count as no change.

    Attributes:
        low, high: The reference. `high` is infinite where only a fall matters.
        error: The standard error of the reference. It is the same at every look, and more periods do not reduce it.
        z: How many standard errors of the difference one period may lie outside the reference.
        least: The smallest change that matters, however certain it is.
        large: A change that must not be missed. Data that could not show it does not pass.
    """

    low: float
    high: float = inf
    error: float
    z: float
    least: float
    large: float

    def change(self, run: Run) -> float:
        """How far the run is outside the reference, with its sign, or 0."""
        return run.value - min(max(run.value, self.low), self.high)

    def noise(self, run: Run) -> float:
        return hypot(self.error, run.error)

    def limit(self, run: Run) -> float:
        """The smallest change that this run would report.

        A change of half the `least` must stay unreported, however large the run is and however the reference erred.
        """
        beyond_chance = (self.z + _LONGER_RUN * (run.length > 1)) * self.noise(run)
        return max(self.least, beyond_chance, self.least / 2 + _REFERENCE_Z * self.error)

    def is_left_by(self, run: Run) -> bool:
        return abs(self.change(run)) > self.limit(run)

    def rules_out_large_change(self, run: Run) -> bool:
        outside = max(self.low - run.value, run.value - self.high)
        return outside + RULED_OUT * self.noise(run) < self.large

    def judge(self, runs: list[Run]) -> tuple[Status, Run]:
        """Whether the figure changed, and the run that shows it. There must be at least one run.

        A change is dated by the run in which it stands out most from that run's own noise. No change is reported only
        by the shortest run that could have shown a large one, and only if that run also rules it out.
        """
        if outside := [run for run in runs if self.is_left_by(run)]:
            return "changed", max(outside, key=lambda run: abs(self.change(run)) / max(run.error, 1e-12))
        for run in runs:
            if self.limit(run) <= self.large:
                return "holds" if self.rules_out_large_change(run) else "unknown", run
            if abs(self.change(run)) > _SUSPICIOUS * self.noise(run) and not self.rules_out_large_change(run):
                return "unknown", run
        return "unknown", min(runs, key=self.limit)
