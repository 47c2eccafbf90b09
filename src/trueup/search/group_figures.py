"""A model's figures in one group of customers, with intervals in which a customer's rows count together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from trueup.decision.choice import RuleTrial
from trueup.results.common import Estimate
from trueup.results.segments import Segment
from trueup.search.contamination import auc_estimate
from trueup.search.cuts import Condition
from trueup.stats.arrays import Floats, Index, Mask, weights_of
from trueup.stats.influence import Influence, of_mean, of_ratio
from trueup.stats.intervals import wilson
from trueup.stats.variance import FEW_CASES, customer_margin
from trueup.validation.folds import Scored


@dataclass(frozen=True)
class Listed:
    """Out-of-fold rows, each once, with what the contact rule did for them. The money is None without costs.

    Attributes:
        customer: A number for each row, which is equal for rows that are not independent.
        contact: 1 for a row that is contacted, and a fraction where the capacity splits a tie.
        outlay, gain: What the row's contact cost, and what it gained after that cost.
        saving: The gain less that of the best rule that needs no model.
    """

    scored: Scored
    customer: Index
    contact: Floats
    outlay: Floats | None = None
    gain: Floats | None = None
    saving: Floats | None = None

    @classmethod
    def of(cls, chosen: RuleTrial, baseline: RuleTrial | None, clusters: Index | None) -> "Listed":
        """The folds of the first repeat."""
        own = [each for each in chosen.folds if each.scored.repeat == 0]
        scored = Scored.pool([each.scored for each in own])
        customer = scored.position if clusters is None else clusters[scored.position]
        contact = np.concatenate([each.selection.contact for each in own])
        if baseline is None:
            return cls(scored, customer, contact)
        outlay = np.concatenate([each.prices.outlay(each.scored.y) for each in own if each.prices])
        gain = np.concatenate([each.prices.gain(each.scored.y) for each in own if each.prices])
        otherwise = np.concatenate(
            [each.selection.contact for each in baseline.folds if each.scored.repeat == 0]
        )
        return cls(scored, customer, contact, contact * outlay, contact * gain, (contact - otherwise) * gain)

    def __len__(self) -> int:
        return len(self.contact)

    def __getitem__(self, rows: Mask) -> "Listed":
        money = (None if each is None else each[rows] for each in (self.outlay, self.gain, self.saving))
        return Listed(self.scored[rows], self.customer[rows], self.contact[rows], *money)

    @property
    def weight(self) -> Floats:
        return weights_of(self.scored.y, self.scored.weight)

    def mean(self, amount: Floats) -> Influence:
        return of_mean(amount, self.scored.weight)


def segment(
    everyone: Listed,
    rows: Mask,
    conditions: Sequence[Condition],
    source: Literal["by", "search", "protected"],
) -> Segment:
    """The figures of these `rows`, which the `conditions` define."""
    group = everyone[rows]
    scored, ones = group.scored, np.ones(len(group))
    y = scored.y.astype(np.float64)
    observed, predicted = _share(group, y, ones), group.mean(scored.probability).value
    assert observed.value is not None and observed.low is not None and observed.high is not None
    return Segment(
        name=", and ".join(each.name for each in conditions),
        columns=tuple(each.column for each in conditions),
        values=tuple(each.value for each in conditions),
        source=source,
        rows=len(group),
        share=float(group.weight.sum() / everyone.weight.sum()),
        roc_auc=replace(auc_estimate(scored, group.customer), holdout=None),
        predicted=predicted,
        observed=observed,
        miscalibration=_miscalibration(group, observed, predicted),
        contacted=_share(group, group.contact, ones),
        caught=_share(group, group.contact * y, y),
        saving_per_1000=Estimate() if group.saving is None else _mean(group, 1000 * group.saving),
        gain_per_1000=Estimate() if group.gain is None else _mean(group, 1000 * group.gain),
    )


def less(first: Estimate, second: Estimate) -> Estimate:
    """The difference between the figures of two groups, with an interval from their own two (Newcombe, 1998)."""
    if first.value is None or first.low is None or first.high is None:
        return Estimate()
    if second.value is None or second.low is None or second.high is None:
        return Estimate()
    value = first.value - second.value
    below = float(np.hypot(first.value - first.low, second.high - second.value))
    above = float(np.hypot(first.high - first.value, second.value - second.low))
    return Estimate(value, None, value - below, value + above)


def _mean(group: Listed, amount: Floats) -> Estimate:
    found = group.mean(amount)
    margin = customer_margin(found, group.customer)
    return Estimate(found.value, None, found.value - margin, found.value + margin)


def _miscalibration(group: Listed, observed: Estimate, predicted: float) -> Estimate:
    """Observed less predicted churn. With few rows of a class, the residuals vary too little, so the rate's is used."""
    y = group.scored.y
    if min(int(y.sum()), int((1 - y).sum())) >= FEW_CASES:
        return _mean(group, y - group.scored.probability)
    value, low, high = ((each or 0.0) - predicted for each in (observed.value, observed.low, observed.high))
    return Estimate(value, None, low, high)


def _share(group: Listed, part: Floats, whole: Floats) -> Estimate:
    """A share with Wilson's interval, for as many independent rows as would give the variance between its customers."""
    found = of_ratio(part, whole, group.scored.weight)
    if found is None:
        return Estimate()
    share = min(max(found.value, 0.0), 1.0)
    variance = float(np.square(np.bincount(group.customer, found.terms)).sum())
    customers = float(np.count_nonzero(np.bincount(group.customer[whole > 0])))
    rows = min(share * (1 - share) / variance, found.cases) if 0 < share < 1 and variance else customers
    low, high = wilson(np.array(share), np.array(rows))
    return Estimate(share, None, min(float(low), share), max(float(high), share))
