"""Evaluates each contact rule on rows that it was not learnt from, and chooses one."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from trueup.decision.prices import Prices
from trueup.decision.rules import WITH_MODEL, WITHOUT_MODEL, Capacity, Selection, learn_rule, select
from trueup.results.common import Estimate
from trueup.results.policy import Rule, RuleName
from trueup.stats.arrays import Floats
from trueup.stats.influence import Influence, difference, of_mean, of_selection, quotient
from trueup.stats.intervals import fold_mean
from trueup.stats.scores import Confusion
from trueup.stats.variance import UNBOUNDED, Sampling
from trueup.validation.calibration import Calibrated
from trueup.validation.folds import OutOfFold, Scored


@dataclass(frozen=True)
class FoldCampaign:
    """The result of contacting some customers of one fold. The figures in money are None without prices.

    The methods give the figures that are reported with an interval. They are not kept, since each has a term for
    every row.
    """

    selection: Selection
    scored: Scored
    prices: Prices | None

    @cached_property
    def calls(self) -> Confusion:
        return Confusion.of(self.scored.y, self.selection.contact, self.scored.weight)

    @cached_property
    def contacted(self) -> float:
        """The share of the fold that is contacted."""
        return self._mean(self.selection.contact)

    @cached_property
    def cost(self) -> float | None:
        """The value lost to churn plus the cost of the contacts, for 1,000 customers."""
        y, contact = self.scored.y, self.selection.contact
        return None if self.prices is None else self.prices.cost_per_1000(y, contact, self.scored.weight)

    @property
    def outlay(self) -> float | None:
        """The contacts' `Prices.outlay`, averaged over the fold."""
        return (
            None
            if self.prices is None
            else self._mean(self.selection.contact * self.prices.outlay(self.scored.y))
        )

    @property
    def stake(self) -> float | None:
        """The contacts' `Prices.stake`, averaged over the fold."""
        return (
            None
            if self.prices is None
            else self._mean(self.selection.contact * self.prices.stake(self.scored.y))
        )

    @property
    def budget(self) -> float | None:
        """The offers and the incentives that are paid, for 1,000 customers."""
        if self.prices is None:
            return None
        y, prices = self.scored.y, self.prices
        paid = prices.outlay(y) + prices.save_rate * (y * prices.value - prices.stake(y))
        return 1000 * self._mean(self.selection.contact * paid)

    def cost_per_1000(self) -> Influence | None:
        """`cost`, with the customers' influence on it."""
        if self.prices is None or self.cost is None:
            return None
        y = self.scored.y
        net = of_mean(y * self.prices.value, self.scored.weight) - self._selected(self.prices.gain(y))
        return Influence(self.cost, 1000 * net.terms, net.cases)

    def predicted(self) -> Influence | None:
        """The mean probability of those who are contacted."""
        return self._among_contacted(self.scored.probability)

    def precision(self) -> Influence | None:
        """The share of those contacted who churned."""
        return self._among_contacted(self.scored.y.astype(np.float64))

    def caught(self) -> Influence | None:
        """The contacted share of the churners."""
        return self._contacted_share(self.scored.y.astype(np.float64))

    def value_caught(self) -> Influence | None:
        """The contacted share of the churners' value."""
        return None if self.prices is None else self._contacted_share(self.scored.y * self.prices.value)

    def _mean(self, amount: Floats) -> float:
        return float(np.average(amount, weights=self.scored.weight))

    def _selected(self, amount: Floats) -> Influence:
        return of_selection(amount, self.selection.contact, self.selection.marginal, self.scored.weight)

    def _among_contacted(self, amount: Floats) -> Influence | None:
        contacted = self._selected(np.ones(len(amount)))
        return quotient(self._selected(amount), contacted, int(np.count_nonzero(self.selection.contact)))

    def _contacted_share(self, amount: Floats) -> Influence | None:
        whole = of_mean(amount, self.scored.weight)
        return quotient(self._selected(amount), whole, int(np.count_nonzero(amount)))


@dataclass(frozen=True)
class RuleTrial:
    """One rule's results in each fold and on the holdout. `fits` says whether it stays within the capacity."""

    folds: tuple[FoldCampaign, ...]
    holdout: FoldCampaign | None
    sampling: Sampling
    fits: bool

    @classmethod
    def of(
        cls, campaigns: Sequence[FoldCampaign], folds: OutOfFold, capacity: Capacity | None
    ) -> "RuleTrial":
        """Make the trial from one campaign for each fold, and then one for the holdout if that was scored."""
        each = campaigns[: len(folds.folds)]
        last = campaigns[-1] if len(campaigns) > len(each) else None
        room = np.inf if capacity is None else sum(map(capacity.room, folds.folds))
        return cls(tuple(each), last, folds.sampling, sum(own.contacted for own in each) <= room + 1e-9)

    def estimate(self, figure: Callable[[FoldCampaign], Influence | None], most: float = np.inf) -> Estimate:
        """The mean of `figure` over the folds, with a 95% interval that is kept between 0 and `most`."""
        figures = [figure(campaign) for campaign in self.folds]
        holdout = None if self.holdout is None else figure(self.holdout)
        return self.sampling.estimate(figures, holdout, (0.0, most), refitting=False)

    def mean(self, figure: Callable[[FoldCampaign], float | None]) -> float:
        """The mean of `figure` over the folds, in which an undefined value counts as 0."""
        return float(np.mean([figure(campaign) or 0.0 for campaign in self.folds]))

    def mean_where_defined(self, figure: Callable[[FoldCampaign], float | None]) -> float | None:
        """The mean of `figure` over the folds in which it is defined, or None if those are fewer than two."""
        mean = fold_mean(map(figure, self.folds), self.sampling.overlap)
        return None if mean is None else mean.value

    def costs_more_than(self, other: "RuleTrial") -> Estimate:
        """This trial's cost minus the cost of `other`, paired customer by customer."""
        *folds, holdout = self.extra_costs(other)
        return self.sampling.estimate(folds, holdout, UNBOUNDED, refitting=False)

    def compared_with(self, other: "RuleTrial") -> Estimate:
        """The same difference, with the more cautious interval by which rules that use the model are chosen.

        Folds agree too well if they share customers, so the interval then also includes that of `costs_more_than`.
        """
        *folds, holdout = self.extra_costs(other)
        found = self.sampling.compare(folds, holdout)
        if found.low is None or found.high is None or not self.sampling.customers_recur:
            return found
        by_customer = self.sampling.estimate(folds, holdout, UNBOUNDED, refitting=False)
        assert by_customer.low is not None and by_customer.high is not None
        return replace(found, low=min(found.low, by_customer.low), high=max(found.high, by_customer.high))

    def extra_costs(self, other: "RuleTrial") -> list[Influence | None]:
        """This trial's cost minus that of `other`, in each fold and then on the holdout."""
        return [
            None
            if mine is None or theirs is None
            else difference(mine.cost_per_1000(), theirs.cost_per_1000())
            for mine, theirs in zip((*self.folds, self.holdout), (*other.folds, other.holdout), strict=True)
        ]


def learn_rules(
    names: Collection[RuleName], calibrated: Calibrated, prices: Prices | None
) -> dict[RuleName, list[Rule]]:
    """Learn each rule once for each fold, from the other folds, and lastly for the holdout, from all folds."""
    rules: dict[RuleName, list[Rule]] = {name: [] for name in names}
    for training in calibrated.rule_training_sets():
        own = None if prices is None else prices[training.position]
        for name in names:
            rules[name].append(learn_rule(name, training, own))
    return rules


def try_rules(
    rules: Mapping[RuleName, Sequence[Rule]],
    folds: OutOfFold,
    holdout: Scored | None,
    prices: Prices | None,
    capacity: Capacity | None,
) -> dict[RuleName, RuleTrial]:
    """Apply the rules from `learn_rules`, each to the fold or holdout that it was learnt for."""
    scored_parts = folds.folds if holdout is None else (*folds.folds, holdout)
    parts = [(scored, None if prices is None else prices[scored.position]) for scored in scored_parts]
    trials = {}
    for name, learnt in rules.items():
        campaigns = [
            FoldCampaign(select(rule, scored, own, capacity), scored, own)
            for rule, (scored, own) in zip(learnt[: len(parts)], parts, strict=True)
        ]
        trials[name] = RuleTrial.of(campaigns, folds, capacity)
    return trials


def choose_rule(trials: Mapping[RuleName, RuleTrial], has_lift: bool) -> tuple[RuleName, RuleName]:
    """Return the rule to use, and the best rule that needs no model. The holdout plays no part in the choice.

    The expected-value rule is optimal when the probabilities are calibrated, so another replaces it only if the
    interval of its advantage is above zero. A model that ranks no better than chance (`has_lift` is false) is never
    used.
    """

    def feasible(names: Iterable[RuleName]) -> list[RuleName]:
        return [name for name in names if name in trials and trials[name].fits]

    def cost(name: RuleName) -> float:
        return trials[name].mean(lambda campaign: campaign.cost)

    baseline = min(feasible(WITHOUT_MODEL), key=cost)
    preferred, *rivals = feasible(WITH_MODEL)
    better = [rival for rival in rivals if (trials[preferred].compared_with(trials[rival]).low or 0) > 0]
    best = min(better, key=cost, default=preferred)
    return best if has_lift and cost(best) < cost(baseline) else baseline, baseline
