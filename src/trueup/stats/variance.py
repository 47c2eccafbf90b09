"""The 95% interval of a cross-validated figure, from the variance between customers.

The figure is a mean over folds. Its variance has three parts, and docs/method.md gives the reason for each:

- the customers who were scored (Bayle, Bayle, Janson and Mackey, 2020);
- the covariance between random folds, each of which is in the training data of the others;
- the variation between periods, beyond what their customers explain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, stdtrit

from trueup.results.common import Estimate
from trueup.stats.arrays import Floats, Index
from trueup.stats.influence import Influence
from trueup.stats.intervals import Z95, fold_mean

# With fewer cases than this in a fold, a variance that is measured within the folds is too small.
FEW_CASES = 10
UNBOUNDED = (-np.inf, np.inf)
SHARE = (0.0, 1.0)


@dataclass(frozen=True)
class FoldSample:
    """Who was scored in one fold.

    Attributes:
        customer: A number for each row, which is equal for rows that are not independent, in every fold.
        cases: The effective number of independent customers in the rarer class.
        repeat: Which repeat of the cross-validation the fold belongs to.
        period: Equal for folds of the same period. It is None for random folds.
    """

    customer: Index
    cases: float
    repeat: int = 0
    period: int | None = None


@dataclass(frozen=True)
class Sampling:
    """How the folds were drawn. `overlap` is test rows over training rows, and 0 where nothing was trained."""

    folds: tuple[FoldSample, ...]
    customers: int
    overlap: float

    def estimate(
        self,
        figures: Sequence[Influence | None],
        holdout: Influence | None = None,
        within: tuple[float, float] = UNBOUNDED,
        *,
        refitting: bool = True,
        chance: float | None = None,
    ) -> Estimate:
        """The mean of one figure for each fold, over the folds where it is defined, with its 95% interval.

        Args:
            figures: The figure in each fold.
            holdout: The figure on the holdout, which is only passed on.
            within: The figure's possible range. The interval of a `SHARE` is symmetric in the log-odds.
            refitting: Whether to allow for the covariance between random folds. A rule that acts at its best
                threshold needs none, because a small change of model then moves only customers whose gain is near 0.
            chance: The figure's value if there is no signal, where the interval is used to rule that out.
        """
        on_holdout = None if holdout is None else holdout.value
        known = [(fold, each) for fold, each in zip(self.folds, figures, strict=True) if each is not None]
        mean = fold_mean((each.value for _, each in known), self.overlap)
        if mean is None:
            return Estimate(holdout=on_holdout)

        repeats = self._sum_by(known, [fold.repeat for fold, _ in known])
        terms = repeats.mean(axis=0)
        variance, freedom = _between_customers(terms)
        if known[0][0].period is not None:
            variance, freedom = _with_periods(variance, freedom, *self._between_periods(known))
        elif refitting and self.overlap:
            variance += _between_folds(variance, repeats, None if chance is None else mean.value - chance)
        margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance))

        if np.mean([min(fold.cases, each.cases) for fold, each in known]) < FEW_CASES:
            low, high = mean.value - max(margin, mean.margin), mean.value + max(margin, mean.margin)
        else:
            low, high = _around(mean.value, margin, within)
        bias = float(np.mean([each.bias for _, each in known]))
        low, high = low - max(bias, 0.0), high - min(bias, 0.0)
        return Estimate(mean.value, mean.sd, max(low, within[0]), min(high, within[1]), on_holdout)

    def compare(self, differences: Sequence[Influence | None], holdout: Influence | None = None) -> Estimate:
        """The paired difference between two fitted models or rules, with an interval from the spread of the folds.

        Much of such a difference comes from the rows that each was fitted on, which the variance between customers
        leaves out. The interval is therefore Nadeau and Bengio's (see `fold_mean`).
        """
        on_holdout = None if holdout is None else holdout.value
        mean = fold_mean((each.value for each in differences if each is not None), self.overlap)
        if mean is None:
            return Estimate(holdout=on_holdout)
        return Estimate(mean.value, mean.sd, mean.value - mean.margin, mean.value + mean.margin, on_holdout)

    @cached_property
    def customers_recur(self) -> bool:
        """Whether any customer is scored in more than one fold of a repeat."""
        folds = np.zeros(self.customers, np.intp)
        for fold in self.folds:
            folds[fold.customer] += fold.repeat == 0
        return bool(folds.max() > 1)

    def _sum_by(self, known: Sequence[tuple[FoldSample, Influence]], keys: Sequence[int]) -> Floats:
        """Each customer's term in each group of folds with one key. The groups' mean is the mean over all folds."""
        distinct, groups = np.unique(keys, return_inverse=True)
        sums = np.zeros((len(distinct), self.customers))
        for group, (fold, each) in zip(groups, known, strict=True):
            np.add.at(sums[group], fold.customer, each.terms * (len(distinct) / len(known)))
        return sums

    def _between_periods(self, known: Sequence[tuple[FoldSample, Influence]]) -> tuple[float, int]:
        """What variation between periods adds to the variance of the mean, and its degrees of freedom.

        It is the variance of the periods' figures less the part that their customers explain, and at least 0: the
        method of moments for a random effect.
        """
        keys = [fold.period or 0 for fold, _ in known]
        _, period, folds = np.unique(keys, return_inverse=True, return_counts=True)
        if len(folds) < 2:
            return 0.0, 1
        share = folds / len(known)
        values = np.bincount(period, [each.value for _, each in known]) / folds
        terms = self._sum_by(known, keys) / (len(folds) * share[:, None])
        between = max(float(values.var(ddof=1) - terms.var(axis=0, ddof=1).sum()), 0.0)
        return between * float(share @ share), len(folds) - 1


def customer_error(figure: Influence, customer: Index) -> float:
    """The standard error of a figure on one set of rows. `customer` is equal for rows that are not independent."""
    return float(np.sqrt(_between_customers(_by_customer(figure, customer))[0]))


def customer_margin(figure: Influence, customer: Index) -> float:
    """Half the width of that figure's 95% interval."""
    variance, freedom = _between_customers(_by_customer(figure, customer))
    return float(stdtrit(freedom, 0.975) * np.sqrt(variance))


def _by_customer(figure: Influence, customer: Index) -> Floats:
    return np.asarray(np.bincount(customer, figure.terms), dtype=np.float64)


def _between_customers(terms: Floats) -> tuple[float, float]:
    """The variance from independent terms, and its degrees of freedom (Satterthwaite, 1946).

    Those are few where a few customers, such as the most valuable churners, make up most of the variance.
    """
    squares = terms**2
    variance, count = float(squares.sum()), int(np.count_nonzero(squares))
    if count < 2:
        return variance, 1.0
    squares /= variance
    unevenness = float(squares @ squares) - 1 / count
    return variance * count / (count - 1), 2 / max(unevenness, 2 / (count - 1))


def _between_folds(variance: float, repeats: Floats, above_chance: float | None) -> float:
    """The covariance between random folds: one customer's label changes another's score, and the reverse.

    It is at most the part of `variance` that comes from noise in the fitted models. Two repeats score a customer
    with models that share four fifths of their rows, so that part is about twice the squared difference of their
    terms. With no signal it is the whole variance. So a figure that is `above_chance` by no more than noise could give
    gets all of it, and one further away gets at least the share that such noise would be of its squared distance.
    """
    measured = 4 * float(repeats.var(axis=0, ddof=1).sum()) if len(repeats) > 1 else 0.0
    if above_chance is None:
        return min(measured, variance)
    noise = 2 * variance * Z95**2
    share = 1.0 if above_chance**2 <= noise else noise / above_chance**2
    return min(max(measured, share * variance), variance)


def _with_periods(variance: float, freedom: float, between: float, its_freedom: int) -> tuple[float, float]:
    """The sum of two variances, and its degrees of freedom (Satterthwaite, 1946)."""
    if not between:
        return variance, freedom
    share = between / (variance + between)
    return variance + between, 1 / ((1 - share) ** 2 / freedom + share**2 / its_freedom)


def _around(value: float, margin: float, within: tuple[float, float]) -> tuple[float, float]:
    if within != SHARE or not 0 < value < 1 or not margin:
        return value - margin, value + margin
    step = margin / (value * (1 - value))
    return float(expit(logit(value) - step)), float(expit(logit(value) + step))
