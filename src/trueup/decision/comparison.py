"""Compares models and columns of scores by what they save, on the same rows and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from trueup.decision.choice import RuleTrial, choose_rule, learn_rules, try_rules
from trueup.decision.prices import Prices
from trueup.decision.rules import ALL_RULES, Capacity
from trueup.parallel.executor import Executor
from trueup.results.audit import Compared
from trueup.results.common import Estimate
from trueup.results.policy import RuleName
from trueup.stats.influence import Influence, difference
from trueup.stats.variance import SHARE, Sampling
from trueup.validation import metrics
from trueup.validation.calibration import Calibrated
from trueup.validation.comparison import CHANCE_AUC, has_lift

_NO_DIFFERENCE = Estimate(0.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Contender:
    """A candidate's out-of-fold predictions under each calibration method, and its own choice among those.

    `prices` is None without costs.
    """

    name: str
    kind: Literal["model", "scores"]
    methods: dict[str, Calibrated]
    calibrator: str
    prices: Prices | None
    capacity: Capacity | None

    @property
    def calibrated(self) -> Calibrated:
        return self.methods[self.calibrator]

    @cached_property
    def fold_aucs(self) -> list[Influence | None]:
        return [metrics.roc_auc(fold) for fold in self.calibrated.folds.folds]

    @cached_property
    def roc_auc(self) -> Estimate:
        return self.calibrated.folds.sampling.estimate(self.fold_aucs, within=SHARE, chance=CHANCE_AUC)

    def priced(self) -> "_Priced | None":
        """The contact rule that an audit of this candidate alone would choose."""
        if self.prices is None:
            return None
        rules = learn_rules(ALL_RULES, self.calibrated, self.prices)
        trials = try_rules(rules, self.calibrated.folds, None, self.prices, self.capacity)
        rule, baseline = choose_rule(trials, has_lift(self.roc_auc))
        return _Priced(rule, trials[rule], trials[baseline].costs_more_than(trials[rule]))


@dataclass(frozen=True)
class _Priced:
    rule: RuleName
    trial: RuleTrial
    saving: Estimate


def compare(contenders: Sequence[Contender], executor: Executor) -> list[tuple[Contender, Compared]]:
    """Each contender against the best one, the best first. Of equal savings, the higher AUC comes first."""
    if len(contenders) < 2:
        return []

    with executor.threads() as threads:
        priced = dict(zip(contenders, threads.map(Contender.priced, contenders), strict=True))

    def merit(each: Contender) -> tuple[float, float]:
        own = priced[each]
        return (own and own.saving.value) or 0.0, each.roc_auc.value or 0.0

    ranked = sorted(contenders, key=merit, reverse=True)
    return [(each, _compared(each, priced[each], ranked[0], priced[ranked[0]])) for each in ranked]


def winner(contenders: Sequence[Contender], ranked: Sequence[tuple[Contender, Compared]]) -> Contender:
    """The contender to use. Of those that tie with the best and rank no worse than each other, the first listed.

    One that is no better than chance gives no list, so it is used only if all those that tie are like it.
    """
    if not ranked:
        return contenders[0]
    tied = [each for each, result in ranked if result.standing != "behind"]
    tied = [each for each in tied if has_lift(each.roc_auc)] or tied
    sharpest = max(tied, key=lambda each: each.roc_auc.value or 0.0)
    equal = [each for each in tied if not _is_behind(_auc_difference(each, sharpest))]
    return next(each for each in contenders if each in equal)


def _compared(
    own: Contender, own_priced: _Priced | None, best: Contender, best_priced: _Priced | None
) -> Compared:
    in_auc, in_money = _auc_difference(own, best), Estimate()
    if own_priced and best_priced:
        *extra, _ = best_priced.trial.extra_costs(own_priced.trial)
        in_money = _NO_DIFFERENCE if own is best else _sampling(own, best).estimate(extra)
    behind = _is_behind(in_money if own_priced else in_auc)
    return Compared(
        name=own.name,
        kind=own.kind,
        standing="best" if own is best else "behind" if behind else "tie",
        roc_auc=own.roc_auc,
        saving_per_1000=own_priced.saving if own_priced else Estimate(),
        difference=in_money,
        roc_auc_difference=in_auc,
        calibrator=own.calibrator,
        rule=own_priced.rule if own_priced else None,
        contacted=own_priced.trial.mean(lambda campaign: campaign.contacted) if own_priced else None,
    )


def _auc_difference(own: Contender, other: Contender) -> Estimate:
    if own is other:
        return _NO_DIFFERENCE
    return _sampling(own, other).estimate(list(map(difference, own.fold_aucs, other.fold_aucs)))


def _sampling(first: Contender, second: Contender) -> Sampling:
    """The folds of a pair, which count as refitted if either of the two is."""
    one, other = first.calibrated.folds.sampling, second.calibrated.folds.sampling
    return replace(one, overlap=max(one.overlap, other.overlap))


def _is_behind(difference: Estimate) -> bool:
    return (difference.high or 0.0) < 0
