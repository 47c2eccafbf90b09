"""Trying every contact rule on folds that it was not learnt from, and choosing one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from trueup.crossfit.calibration import Calibrated
from trueup.crossfit.validation import Scored
from trueup.decision.prices import Prices
from trueup.decision.rules import WITH_MODEL, WITHOUT_MODEL, contacts, learn_rule
from trueup.results.common import Estimate
from trueup.results.policy import Rule, RuleName
from trueup.stats.arrays import Floats, ratio, weights_of
from trueup.stats.intervals import estimate
from trueup.stats.scores import Confusion


@dataclass(frozen=True)
class Campaign:
    """What came of contacting some customers of one fold. Without prices, the money is None."""

    calls: Confusion
    contacted: float
    predicted: float | None
    cost: float | None = None
    spent: float | None = None
    value_reached: float | None = None
    value_caught: float | None = None

    @classmethod
    def of(cls, contact: Floats, scored: Scored, prices: Prices | None) -> "Campaign":
        w = weights_of(scored.y, scored.weight)
        reach = w * contact / w.sum()
        calls = Confusion.of(scored.y, contact, scored.weight)
        contacted = float(np.average(contact, weights=scored.weight))
        predicted = ratio(float(reach @ scored.probability), contacted)
        if prices is None:
            return cls(calls, contacted, predicted)
        at_risk = scored.y * prices.value
        reached = float(reach @ at_risk)
        cost = prices.cost_per_1000(scored.y, contact, scored.weight)
        caught = ratio(reached, float(np.average(at_risk, weights=scored.weight)))
        return cls(calls, contacted, predicted, cost, float(reach @ prices.offer), reached, caught)


@dataclass(frozen=True)
class Trial:
    """A rule as learnt from all folds, its campaign in each fold, and its campaign on the sealed rows."""

    rule: Rule
    folds: tuple[Campaign, ...]
    sealed: Campaign
    overlap: float

    def estimate(self, figure: Callable[[Campaign], float | None], most: float = np.inf) -> Estimate:
        return estimate(map(figure, self.folds), self.overlap, figure(self.sealed), (0.0, most))

    def mean(self, figure: Callable[[Campaign], float | None]) -> float:
        return float(np.mean([figure(campaign) or 0.0 for campaign in self.folds]))

    def costs_more_than(self, other: "Trial") -> Estimate:
        """This rule's cost minus another's, fold by fold."""
        *folds, sealed = (
            None if mine.cost is None or theirs.cost is None else mine.cost - theirs.cost
            for mine, theirs in zip((*self.folds, self.sealed), (*other.folds, other.sealed), strict=True)
        )
        return estimate(folds, self.overlap, sealed)

    def fits(self, capacity: float | None) -> bool:
        return capacity is None or self.mean(lambda campaign: campaign.contacted) <= capacity + 1e-9


def try_rules(
    names: Iterable[RuleName],
    calibrated: Calibrated,
    sealed: Scored,
    prices: Prices | None,
    capacity: float | None,
) -> dict[RuleName, Trial]:
    """Each rule, learnt without the rows that judge it."""
    campaigns: dict[RuleName, list[Campaign]] = {name: [] for name in names}
    rules: dict[RuleName, Rule] = {}
    for lesson, scored in zip(calibrated.lessons(), (*calibrated.folds.folds, sealed), strict=True):
        lesson_prices = None if prices is None else prices[lesson.position]
        own_prices = None if prices is None else prices[scored.position]
        for name, results in campaigns.items():
            rules[name] = learn_rule(name, lesson, lesson_prices)
            results.append(
                Campaign.of(contacts(rules[name], scored, own_prices, capacity), scored, own_prices)
            )
    overlap = calibrated.folds.overlap
    return {name: Trial(rules[name], tuple(each[:-1]), each[-1], overlap) for name, each in campaigns.items()}


def choose_rule(
    trials: Mapping[RuleName, Trial], capacity: float | None, has_lift: bool
) -> tuple[Trial, Trial]:
    """The rule to use, and the best rule that needs no model. Only the folds have a say.

    The expected-value rule is right whenever the probabilities are, so another replaces it only by a margin
    beyond the noise. A model that ranks no better than chance is never used, whatever luck it had.
    """

    def feasible(names: Iterable[RuleName]) -> list[Trial]:
        return [trials[name] for name in names if name in trials and trials[name].fits(capacity)]

    def cost(trial: Trial) -> float:
        return trial.mean(lambda campaign: campaign.cost)

    baseline = min(feasible(WITHOUT_MODEL), key=cost)
    preferred, *rivals = feasible(WITH_MODEL)
    better = [rival for rival in rivals if (preferred.costs_more_than(rival).low or 0) > 0]
    best = min(better, key=cost, default=preferred)
    return best if has_lift and cost(best) < cost(baseline) else baseline, baseline
