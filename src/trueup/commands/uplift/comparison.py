"""Measures the five rules on the scored rows, and recommends one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trueup.commands.uplift.rules import Terms
from trueup.commands.uplift.sequence import Fold, SequentialFit
from trueup.results.common import Estimate
from trueup.results.uplift import Needed, RuleResult
from trueup.results.uplift_policy import RULES, UpliftRule
from trueup.stats.arrays import Floats, Index
from trueup.stats.intervals import Z95
from trueup.stats.uplift import DETECTABLE, Measured, Trial, average_effect, mean_of

# An advantage below this share of the best other rule's gain is not worth a larger campaign.
_WORTHWHILE = 0.1
# The final models change some contacts, with a result that no row is left to test. In simulations, its standard
# deviation was about this share of the standard error with which the scored rows measure those contacts.
_REVISION = 0.5


@dataclass(frozen=True)
class Comparison:
    """The fields of the same names in the report's `uplift`."""

    rules: dict[UpliftRule, RuleResult]
    advantage: Estimate
    best_other: UpliftRule
    recommended: UpliftRule
    needed: Needed | None


@dataclass(frozen=True)
class _Gains:
    """Each scored row's gain under each rule, the folds' mean `learning` and their `revision`, times 1,000."""

    rows: dict[UpliftRule, Floats]
    learning: dict[UpliftRule, float]
    revision: dict[UpliftRule, Floats]
    units: Index | None

    def lead(self, rule: UpliftRule, over: UpliftRule = "nobody") -> Measured:
        return mean_of(self.rows[rule] - self.rows[over], self.units)

    def estimate(self, rule: UpliftRule) -> Estimate:
        """The rule's gain, with an interval that also holds for its final models, which learnt from further rows."""
        gain = self.lead(rule)
        reach = Z95 * float(np.hypot(gain.error, _REVISION * mean_of(self.revision[rule], self.units).error))
        return Estimate(
            gain.value, None, gain.value - reach, gain.value + reach + max(self.learning[rule], 0)
        )


def compare(fit: SequentialFit, trial: Trial, whole: Terms, offers: Sequence[str]) -> Comparison:
    """Compare the rules. `offers` names the arms other than the control."""
    rows = fit.rows
    terms = whole[rows]
    gain = terms.gain(np.concatenate([fold.scores for fold in fit.folds]))
    given = {rule: np.concatenate([fold.contacts[rule] for fold in fit.folds]) for rule in RULES}
    gains = _Gains(
        {rule: 1000 * (given[rule] * gain).sum(axis=1) for rule in RULES},
        {rule: 1000 * sum(fold.learning[rule] for fold in fit.folds) / len(rows) for rule in RULES},
        {rule: 1000 * np.concatenate([fold.revision[rule] for fold in fit.folds]) for rule in RULES},
        trial[rows].units,
    )
    rules = {
        rule: RuleResult(
            gain_per_1000=gains.estimate(rule),
            contacted=min(float(given[rule].sum(axis=1).mean()), 1.0),
            offers=dict(zip(offers, given[rule].mean(axis=0).tolist(), strict=True)),
            spend_per_1000=1000 * float((given[rule] * terms.cost).sum(axis=1).mean()),
            fits=rule != "everyone" or len(whole.fit_everyone()) > 0,
        )
        for rule in RULES
    }
    others = [rule for rule in RULES if rule != "uplift" and rules[rule].fits]
    best = _highest(others, gains)
    over_best = gains.lead("uplift", best)
    # The best of the others may be so by luck, so `uplift` must beat each. That test needs no correction.
    low = min(gains.lead("uplift", rule).low for rule in others)
    high = over_best.high + max(gains.learning["uplift"] - gains.learning[best], 0)
    advantage = Estimate(over_best.value, None, low, high)
    if low > 0:
        return Comparison(rules, advantage, best, "uplift", None)
    recommended = _simplest_like(_without_uplift(others, gains, fit, trial), others, fit.folds[-1])
    return Comparison(rules, advantage, best, recommended, _needed(advantage, gains, best, whole))


def _highest(rules: Sequence[UpliftRule], gains: _Gains) -> UpliftRule:
    """The rule with the highest gain. Of several, it is the first."""
    return max(rules, key=lambda rule: round(float(gains.rows[rule].mean()), 9))


def _without_uplift(
    others: Sequence[UpliftRule], gains: _Gains, fit: SequentialFit, trial: Trial
) -> UpliftRule:
    """The rule to use where `uplift` has not been shown to be the best.

    It is `nobody` unless some contact has been shown to help. It is `risk` if the effect has been shown to rise with
    the risk and no other rule to beat it, because that test is sharper than a comparison of gains. Otherwise it is
    the rule with the highest gain.
    """
    helps = any(average_effect(trial, arm).shown_above(trial.arms - 1) for arm in range(1, trial.arms))
    if not helps and not any(gains.lead(rule).shown_above(len(others) - 1) for rule in others):
        return "nobody"
    best = _highest(others, gains)
    leads = [gains.lead(rule, "risk") for rule in others if rule != "risk"]
    unbeaten = all(lead.low <= 0 and lead.error > 0 for lead in leads)
    pays = gains.lead("risk").value > 0
    return "risk" if unbeaten and pays and _effect_rises_with_risk(fit, gains.units) else best


def _simplest_like(rule: UpliftRule, others: Sequence[UpliftRule], fold: Fold) -> UpliftRule:
    """The first rule that makes the same list in this fold. Where contacts are free, `risk` contacts everyone."""
    return next(each for each in others if np.allclose(fold.contacts[each], fold.contacts[rule]))


def _effect_rises_with_risk(fit: SequentialFit, units: Index | None) -> bool:
    """Whether the risk is correlated with the effect of the offer that `risk` rates highest."""
    products = []
    for fold in fit.folds:
        effect = fold.scores[:, fold.effects["risk"].mean(axis=0).argmax()]
        products.append((fold.risk - fold.risk.mean()) * (effect - effect.mean()))
    return mean_of(np.concatenate(products), units).low > 0


def _needed(advantage: Estimate, gains: _Gains, other: UpliftRule, terms: Terms) -> Needed | None:
    """The size of a campaign that would detect the measured advantage, or a worthwhile one if that is larger.

    If neither is above zero, it is for half of the highest advantage that the interval allows. Where `uplift` made
    the same list as the `other` rule, the noise is that of a rule which treats half of the customers differently,
    or as many as the limits allow.
    """
    assert advantage.value is not None and advantage.low is not None and advantage.high is not None
    can_pay = (terms.value[:, None] > terms.cost).any() and terms.reach() * len(terms.value) >= 1
    if advantage.high < 0 or not can_pay:
        return None
    error, highest = (advantage.value - advantage.low) / Z95, advantage.high
    if np.allclose(gains.rows["uplift"], gains.rows[other]):
        error = gains.lead("everyone").error * np.sqrt(min(terms.reach(), 0.5))
        highest = Z95 * error
    sought = max(advantage.value, _WORTHWHILE * gains.lead(other).value)
    sought = min(sought, highest) if sought > 0 else highest / 2
    if not sought:
        return None
    customers = len(terms.value)
    size = customers * (DETECTABLE * error / sought) ** 2
    return Needed(int(float(f"{max(size, 1.2 * customers):.2g}")), float(sought))
