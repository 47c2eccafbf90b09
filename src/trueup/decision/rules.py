"""The seven contact rules: how each is learnt, and whom it contacts."""

import numpy as np

from trueup.crossfit.validation import Scored
from trueup.decision.prices import Prices
from trueup.results.policy import Rule, RuleName
from trueup.stats.arrays import Floats, weights_of
from trueup.stats.scores import THRESHOLDS, at_or_above, f1_sweep

# Each list runs in order of preference in a tie.
WITHOUT_MODEL: tuple[RuleName, ...] = ("nobody", "everyone", "value-only")
WITH_MODEL: tuple[RuleName, ...] = ("expected-value", "best-cost", "best-f1", "half")
ALL_RULES: tuple[RuleName, ...] = (*WITHOUT_MODEL, *reversed(WITH_MODEL))
WITHOUT_PRICES: tuple[RuleName, ...] = ("nobody", "everyone", "half", "best-f1")
# These fill a capacity from the top. The others know nothing of it, and either fit or do not.
_FILL_CAPACITY = ("value-only", "best-cost", "expected-value")


def learn_rule(name: RuleName, lesson: Scored, prices: Prices | None) -> Rule:
    """Set a rule's threshold on these rows. `prices` are the same rows' prices."""
    threshold = 0.5 if name == "half" else None
    if name == "best-f1":
        threshold = _best(f1_sweep(lesson.y, lesson.probability, THRESHOLDS, lesson.weight))
    elif name == "best-cost":
        assert prices is not None
        gains = weights_of(lesson.y, lesson.weight) * prices.gain(lesson.y)
        threshold = _best(at_or_above(lesson.probability, gains, THRESHOLDS))
    return Rule(name, lesson.base_rate, threshold)


def _best(merit: Floats) -> float:
    """The threshold of most merit; where several tie, the middle one."""
    best = np.flatnonzero(merit == merit.max())
    return float(THRESHOLDS[best[len(best) // 2]])


def wishes(rule: Rule, probability: Floats, prices: Prices | None) -> tuple[Floats, Floats]:
    """Whom the rule would contact with no capacity (1 or 0), and the priority that it gives each customer."""
    if rule.threshold is not None:
        return (probability >= rule.threshold).astype(np.float64), probability
    if rule.name in ("nobody", "everyone"):
        return np.full(len(probability), float(rule.name == "everyone")), probability
    assert prices is not None
    gain = prices.gain(rule.base_rate if rule.name == "value-only" else probability)
    return (gain > 0).astype(np.float64), gain


def contacts(rule: Rule, scored: Scored, prices: Prices | None, capacity: float | None) -> Floats:
    """How much of each customer the rule contacts: 1, 0, or a fraction where the capacity splits a tie."""
    wanted, priority = wishes(rule, scored.probability, prices)
    if capacity is None or rule.name not in _FILL_CAPACITY:
        return wanted
    tiebreak = np.zeros(len(wanted)) if rule.name in WITHOUT_MODEL else scored.raw
    return fill_capacity(wanted, priority, tiebreak, capacity, scored.weight)


def fill_capacity(
    wanted: Floats, priority: Floats, tiebreak: Floats, share: float, weight: Floats | None
) -> Floats:
    """The wanted customers of highest priority, up to a share of all.

    Customers who tie at the edge share the last places equally, which is what drawing lots gives on average.
    Taking them in file order would flatter any table that is sorted by its outcome.
    """
    w = weights_of(wanted, weight)
    room = share * w.sum()
    if w @ wanted <= room:
        return wanted
    rows = np.flatnonzero(wanted)
    rows = rows[np.lexsort((-tiebreak[rows], -priority[rows]))]
    tie = np.cumsum(np.append(False, (np.diff(priority[rows]) != 0) | (np.diff(tiebreak[rows]) != 0)))
    mass = np.bincount(tie, weights=w[rows])
    contact = np.zeros(len(wanted))
    contact[rows] = np.clip((room - np.cumsum(mass) + mass) / mass, 0, 1)[tie]
    return contact
