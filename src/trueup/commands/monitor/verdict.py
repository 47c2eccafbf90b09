"""The advice of `trueup monitor` in words: its reason, and what to do next."""

from collections.abc import Iterator

from trueup.checks.monitoring import insufficient_outcomes
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.scoring import model_decay
from trueup.results.common import Business, Doubt
from trueup.results.monitor import Advice, Monitoring, Recalibration, Refit
from trueup.results.monitor_phrases import HEADLINES, in_periods
from trueup.results.units import in_currency
from trueup.text import count, figure, percent


def advice_and_reason(facts: MonitorFacts) -> tuple[Advice, str]:
    """A change that the outcomes show stands. Without one, anything that prevents a pass gives `cannot-tell`."""
    decay, obstacle = facts.decay, insufficient_outcomes.obstacle(facts)
    changes = [each.message for each in model_decay.findings(decay)]
    if decay.advice in ("retrain", "recalibrate"):
        return decay.advice, " ".join([*changes, *_context(facts)])
    if obstacle is not None:
        return "cannot-tell", " ".join([obstacle.message, *changes])
    return "keep", " ".join([model_decay.unchanged(decay), *_limits_of_a_pass(facts)])


def _context(facts: MonitorFacts) -> Iterator[str]:
    ranking, level, audited = facts.decay.ranking, facts.decay.level, facts.policy.audited
    if ranking is None:
        return
    if ranking.status == "changed" and ranking.observed < 0.5 - ranking.limit:
        yield (
            f"An AUC this far below 0.5 usually means that `{facts.policy.target}`, or the score, is coded the other "
            "way round than in the audit. Check that first."
        )
    elif ranking.status == "changed":
        implied = [each.implied.roc_auc or 0.5 for each in facts.periods if each.period in ranking.periods]
        mean = sum(implied) / len(implied)
        if mean - (audited.roc_auc or 0) < ranking.change / 2:
            yield (
                f"The probabilities themselves imply an AUC of {figure(mean)}, so the customers have become more "
                "alike, or a column has lost its values."
            )
    elif level is not None and audited.extract_base_rate is not None:
        sampled = audited.extract_base_rate
        if abs(level.observed - sampled) < abs(level.observed - level.expected):
            yield (
                f"The audited table was a sample with a rate of {percent(sampled)}. If this table is such a sample "
                "too, its rate is not the real one, and the policy must not be recalibrated on it."
            )


def _limits_of_a_pass(facts: MonitorFacts) -> Iterator[str]:
    if earlier := [each.period for each in facts.periods if each.status in ("auc-fell", "level-moved")]:
        yield f"The figures were outside the band {in_periods(earlier)}, but not in the latest outcomes."
    if later := [each.period for each in facts.untested_tail]:
        yield f"The model could not be tested {in_periods(later)}, for lack of final outcomes."


def next_step(
    facts: MonitorFacts, advice: Advice, change: Recalibration | Refit | None, business: Business
) -> str:
    """What to do, with what it would add."""
    if advice == "keep":
        return "Run this again when the next period's outcomes are final."
    if isinstance(change, Recalibration):
        adds = ""
        if (change.gain_per_1000 or 0) > 0:
            amount = in_currency(change.gain_per_1000, business)
            adds = f" Its lists are expected to gain {amount} more per 1,000 customers{_assumption(facts)}."
        use = "Score with the recalibrated policy from now on: `--out DIR` saves it as `policy.json`."
        return _other_causes(facts) + use + adds
    if advice == "retrain":
        return _other_causes(facts) + _retrain(facts, change, business)
    obstacle = insufficient_outcomes.obstacle(facts)
    assert obstacle is not None
    return obstacle.fix


def _other_causes(facts: MonitorFacts) -> str:
    """What else lowers the observed rate and the AUC, if the rate is low and the options have not ruled it out."""
    level = facts.decay.level
    if level is None or level.change > -level.error:
        return ""
    causes = ["that nobody was contacted (or pass `--treated COL`)"] * (facts.treated is None)
    causes += ["that the outcomes are final (or pass `--horizon` and `--as-of`)"] * (facts.horizon is None)
    return f"Make sure {' and '.join(causes)}. " if causes else ""


def _retrain(facts: MonitorFacts, refit: Refit | None, business: Business) -> str:
    audit = "Run `trueup audit` on the newer rows to make a new policy."
    if refit is None:
        if not facts.policy.columns:
            return (
                "The policy does not hold the model behind these scores, so no refit could be tried. Retrain that "
                "model, or run `trueup audit` on the newer rows to see what a new one would save."
            )
        return f"The newer rows have too few customers with an event to try a refit. {audit}"
    text = (
        f"A refit of {refit.model} on {count(refit.rows, 'newer row')} reaches a cross-validated AUC of "
        f"{figure(refit.roc_auc.value)}"
    )
    gain = refit.gain_per_1000
    if gain is None or gain.value is None:
        text += ". To see what that adds in money, pass `--value` and `--offer-cost`."
    else:
        text += (
            f", and would add {in_currency(gain.value, business)} per 1,000 customers (95% interval "
            f"{in_currency(gain.low, business)} to {in_currency(gain.high, business)}){_assumption(facts)}."
        )
    if (refit.roc_auc_gain.low or 0) <= 0:
        return (
            f"{text} It ranks no better than the present model beyond chance, so these columns may no longer be "
            "enough. Check that they are still filled as before, and audit the newer rows with further columns."
        )
    return f"{text} {audit}"


def _assumption(facts: MonitorFacts) -> str:
    return ", if every contacted churner stays" if facts.upper_bound else ""


def verdict(monitoring: Monitoring, doubts: tuple[Doubt, ...]) -> str:
    """The advice, its reason, the next step, and the doubts that the reason does not state."""
    stated = (model_decay.CHECK.name, insufficient_outcomes.CHECK.name)
    others = [each.reason for each in doubts if each.check not in stated]
    doubt = [f"These figures are in doubt: {', and '.join(others)}."] if others else []
    return " ".join([f"{HEADLINES[monitoring.advice]}.", monitoring.reason, monitoring.next_step, *doubt])
