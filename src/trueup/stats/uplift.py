"""Effects in a randomised campaign with several arms. An effect is the fall in the event's rate that an arm brings."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from trueup.stats.arrays import Floats, Index, Labels
from trueup.stats.intervals import Z95, z_for

CONTROL = 0
# The chance that a 95% interval lies wholly on one side of the truth.
_ONE_SIDE = 0.025
# A true effect of this many standard errors is found with 80% power at the 5% level.
DETECTABLE = Z95 + float(ndtri(0.8))


@dataclass(frozen=True)
class Trial:
    """Each row's outcome, its arm (0 is the control), and the probability with which it got that arm.

    Rows with the same number in `units`, such as copies, are not independent. Without `units`, all rows are.
    """

    y: Labels
    arm: Index
    probability: Floats
    arms: int
    units: Index | None = None

    @classmethod
    def of(
        cls, y: Labels, arm: Index, probability: Floats | None = None, units: Index | None = None
    ) -> "Trial":
        """Without `probability`, every row had the same chance of an arm, which is that arm's share of the rows."""
        sizes = np.bincount(arm)
        return cls(y, arm, (sizes / len(arm))[arm] if probability is None else probability, len(sizes), units)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Index) -> "Trial":
        units = None if self.units is None else self.units[rows]
        return Trial(self.y[rows], self.arm[rows], self.probability[rows], self.arms, units)

    def weights(self, arm: int) -> Floats:
        """Weights that sum to 1, with which the rows of this arm stand for all customers. Other rows have 0."""
        inverse = (self.arm == arm) / self.probability
        return np.asarray(inverse / max(inverse.sum(), 1.0))

    def rate(self, arm: int) -> float:
        """The event's rate if every customer had been in this arm."""
        return float(self.weights(arm) @ self.y)

    def independent_rows(self) -> Index:
        """The positions of the first row of each unit."""
        return (
            np.arange(len(self))
            if self.units is None
            else np.sort(np.unique(self.units, return_index=True)[1])
        )


@dataclass(frozen=True)
class Measured:
    """An estimate and its standard error."""

    value: float
    error: float

    @property
    def low(self) -> float:
        return self.value - Z95 * self.error

    @property
    def high(self) -> float:
        return self.value + Z95 * self.error

    def shown_above(self, tries: int) -> bool:
        """Whether it is above zero by more than chance, as one of so many `tries`."""
        return self.value > z_for(tries, _ONE_SIDE) * self.error

    def shown_below(self, tries: int) -> bool:
        return Measured(-self.value, self.error).shown_above(tries)


def _error_of_sum(terms: Floats, units: Index | None) -> float:
    """The standard error of a sum of terms with mean 0, in which the terms of one unit count together."""
    sums = terms if units is None else np.bincount(units, weights=terms)
    return float(np.sqrt(sums @ sums))


def mean_of(scores: Floats, units: Index | None = None) -> Measured:
    mean = float(scores.mean())
    return Measured(mean, _error_of_sum(scores - mean, units) / max(len(scores) - 1, 1))


def average_effect(trial: Trial, arm: int) -> Measured:
    """The control's rate less this arm's. With unequal probabilities, the rates are weighted means (Hájek, 1971)."""
    control, treated = trial.rate(CONTROL), trial.rate(arm)
    terms = trial.weights(CONTROL) * (trial.y - control) - trial.weights(arm) * (trial.y - treated)
    return Measured(control - treated, _error_of_sum(terms, trial.units))


def detectable_effect(trial: Trial, arm: int) -> float:
    """The smallest average effect that arms of these sizes find with 80% power, at the control's rate."""
    rate = trial.rate(CONTROL)
    terms = (trial.weights(arm) - trial.weights(CONTROL)) * np.sqrt(rate * (1 - rate))
    return DETECTABLE * _error_of_sum(terms, trial.units)


def doubly_robust_scores(trial: Trial, expected: Floats) -> Floats:
    """For each row and each arm but the control, a figure whose expectation is that customer's effect.

    `expected` has each row's predicted chance of the event under every arm, the control first. An arm's outcome is
    estimated as its prediction, plus the residual divided by the arm's probability if the row is in that arm (Robins,
    Rotnitzky and Zhao, 1994). Poor predictions add noise, but no bias, if they were made without these rows.
    """
    rows = np.arange(len(trial))
    outcomes = expected.copy()
    outcomes[rows, trial.arm] += (trial.y - expected[rows, trial.arm]) / trial.probability
    return np.asarray(outcomes[:, :1] - outcomes[:, 1:])
