"""The check `insufficient-outcomes`."""

from dataclasses import dataclass
from math import exp
from typing import Literal

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.monitoring.facts import MonitorFacts
from trueup.checks.monitoring.immature_labels import how_to_settle
from trueup.checks.scoring.model_decay import rates
from trueup.results.monitor import Comparison
from trueup.results.monitor_phrases import IMPLIED, in_periods
from trueup.stats.change import Run
from trueup.text import count, figure, percent
from trueup.validation.decay import THRESHOLDS, Audit

Cause = Literal[
    "no-lift",
    "audited-table",
    "no-outcomes",
    "not-final",
    "few-events",
    "noise",
    "too-good",
    "undated",
    "implied-fall",
]


class Insufficiency(Evidence, frozen=True):
    """Why there is no answer, and the rows and events that could be tested."""

    cause: Cause
    rows: int
    events: int


@dataclass(frozen=True)
class Obstacle:
    """Why the model cannot be said to work as it did, and what would settle it."""

    cause: Cause
    message: str
    fix: str


def obstacle(facts: MonitorFacts) -> Obstacle | None:
    """None if the outcomes show a change to act on, or show that there is none."""
    decay = facts.decay
    if decay.advice in ("retrain", "recalibrate"):
        return None
    if Audit.of(facts.policy) is None:
        return Obstacle(
            "no-lift",
            "The audit found this model no better than chance, so there is no audited ranking to compare with.",
            "Do not rely on this policy's ranking. Audit again with more rows or other columns.",
        )
    if facts.is_audited_table:
        return Obstacle(
            "audited-table",
            "This is the table that was audited: its outcomes are the same.",
            "Pass customers from after the audit.",
        )
    return (
        _no_outcomes(facts)
        or _too_good(facts)
        or _few_events(facts)
        or _noise(facts)
        or _undated(facts)
        or _implied_fall(facts)
    )


def _no_outcomes(facts: MonitorFacts) -> Obstacle | None:
    statuses, target = {each.status for each in facts.periods}, facts.policy.target
    if statuses == {"unlabelled"}:
        lack = (
            f"`{target}` is blank in every row" if facts.has_target else f"The table has no column `{target}`"
        )
        return Obstacle(
            "no-outcomes",
            f"{lack}, so there are no outcomes to test the model on. {IMPLIED}",
            f"Add the outcomes as `{target}` when they are final, and run this again.",
        )
    if facts.decay.unexplained or statuses <= {"unlabelled", "not-final"}:
        if facts.as_of is not None and not facts.decay.not_final:
            return Obstacle(
                "not-final",
                f"No outcome was final on {facts.as_of}, with a horizon of {facts.horizon}. {IMPLIED}",
                "Run this again when the horizon has passed.",
            )
        return Obstacle(
            "not-final",
            "The latest outcomes look incomplete, and a real change in the rate would look the same.",
            how_to_settle(facts),
        )
    if all(each.contacted == each.rows for each in facts.periods if each.status == "cannot-tell") and not any(
        each.tested for each in facts.periods
    ):
        return Obstacle(
            "no-outcomes",
            f"`{facts.treated}` says that every customer was contacted, so no outcome shows a customer's own risk.",
            "Add the customers who were not contacted, or a control group.",
        )
    return None


def _too_good(facts: MonitorFacts) -> Obstacle | None:
    if (ranking := facts.decay.ranking) is None or not facts.decay.too_good:
        return None
    return Obstacle(
        "too-good",
        f"The AUC is {figure(ranking.observed)} {_where(ranking)}, far above the {figure(ranking.expected)} that was "
        "expected. A model looks this much better on the rows that it was trained on, or if a column was filled in "
        "after the outcome.",
        "Pass only rows from after the audit, with each column as it was at the time of the prediction. If the table "
        "is right, run `trueup audit` on it, which searches for leaks.",
    )


def _more_periods(facts: MonitorFacts) -> str:
    if len(facts.periods) > 1:
        return "Run this again when more outcomes are final."
    return "Pass all the periods since the audit together, or wait for more outcomes."


def _few_events(facts: MonitorFacts) -> Obstacle | None:
    decay, needs = facts.decay, f"A test needs at least {THRESHOLDS.fewest_events} rows of each outcome."
    if decay.ranking is None:
        rows, events = _tested(facts)
        has = (
            f"{count(rows, 'tested row')} with {count(events, 'event')}" if rows else "almost no rows to test"
        )
        return Obstacle(
            "few-events", f"There are too few events: the table has {has}. {needs}", _more_periods(facts)
        )
    if decay.level is None:
        return Obstacle(
            "few-events",
            f"There are too few events since this policy was recalibrated to test its level. {needs}",
            "Pass later periods.",
        )
    if (thin := decay.thin_latest) is not None:
        return Obstacle(
            "few-events",
            f"There are too few events {in_periods(thin.names)}, which is the latest with outcomes. {needs}",
            "Run this again when that period is complete, or without it to judge the earlier ones.",
        )
    return None


def _noise(facts: MonitorFacts) -> Obstacle | None:
    ranking, level, audit = facts.decay.ranking, facts.decay.level, Audit.of(facts.policy)
    assert ranking is not None and level is not None and audit is not None
    if ranking.status == "unknown":
        seen = f"The AUC is {figure(ranking.observed)} {_where(ranking)}, against {figure(ranking.expected)}."
        band = audit.ranking_band
        fix = _more_periods(facts)
        if band.limit(Run(1, band.low, 0.0)) > band.large:
            fix = "The audit was too small for any number of later rows to settle this. Audit again on more rows."
        missed = _missed(
            ranking, f"a fall of {figure(ranking.large, 2)}", f"a fall of {figure(ranking.limit)}"
        )
        return Obstacle("noise", f"{missed} {seen}", fix)
    if level.status == "unknown":
        large, limit = (
            f"a change of {percent(exp(each) - 1)} in the odds of churn"
            for each in (level.large, level.limit)
        )
        seen = f"{rates(level)} {_where(level)}."
        return Obstacle("noise", f"{_missed(level, large, limit)} {seen}", _more_periods(facts))
    return None


def _where(found: Comparison) -> str:
    return f"{in_periods(found.periods)} ({count(found.events, 'event')})"


def _missed(found: Comparison, large: str, limit: str) -> str:
    if found.limit > found.large:
        return f"There are too few events, here or in the audit, to show {large}: only {limit} would be beyond chance."
    return f"The outcomes neither show a change beyond chance nor rule out {large}."


def _undated(facts: MonitorFacts) -> Obstacle | None:
    """So many rows may be a whole period, whose dates were lost or could not be read."""
    if 2 * facts.undated * len(facts.periods) < sum(each.rows for each in facts.periods):
        return None
    return Obstacle(
        "undated",
        f"The dated rows are as audited, but `{facts.time}` is blank or unreadable in {count(facts.undated, 'row')}. "
        "They were not tested, and may be the latest.",
        "Give those rows their time, or remove them.",
    )


def _implied_fall(facts: MonitorFacts) -> Obstacle | None:
    """The outcomes that passed say nothing of later customers whom the model can no longer tell apart."""
    if not (later := facts.untested_tail) or not later[-1].drifted:
        return None
    before, now = (each.implied.roc_auc or 0.5 for each in (facts.periods[-len(later) - 1], later[-1]))
    if before - now < THRESHOLDS.least_fall:
        return None
    return Obstacle(
        "implied-fall",
        f"The model held while outcomes were known, but columns have drifted since, and the implied AUC has fallen "
        f"from {figure(before)} to {figure(now)} {in_periods([later[-1].period])}.",
        "Check the drifted columns for a broken export, and run this again when that period's outcomes are final.",
    )


def _tested(facts: MonitorFacts) -> tuple[int, int]:
    return sum(each.tested for each in facts.periods), sum(each.events or 0 for each in facts.periods)


def _test(facts: MonitorFacts) -> Outcome:
    rows, events = _tested(facts)
    if (found := obstacle(facts)) is None:
        return Passed(f"{count(rows, 'tested row')} with {count(events, 'event')} are enough for the advice.")
    evidence = Insufficiency(found.cause, rows, events)
    return [CHECK.finding("warning", message=found.message, fix=found.fix, evidence=evidence)]


CHECK: Check[MonitorFacts] = Check(
    name="insufficient-outcomes",
    casts_doubt_on="score",
    evidence=(Insufficiency,),
    rank=3,
    summary="The monitored table cannot show whether the model still works.",
    why="Finding no decay means nothing if the data could not have shown one. The advice is then `cannot-tell`.",
    how=f"A pass needs final outcomes from after the audit that could have shown a fall of {THRESHOLDS.large_fall} in "
    f"AUC and a ratio of {THRESHOLDS.large_odds_ratio} in the odds of churn, and that rule both out. The audit's own "
    f"noise counts too. Periods with fewer than {THRESHOLDS.fewest_events} events are pooled with earlier ones. An AUC "
    f"that is {THRESHOLDS.large_rise} above the audited one does not pass, unless the probabilities imply it.",
    fix="Pass all the periods since the audit, or wait for more outcomes. If the audit was small, repeat it on more "
    "rows.",
    test=_test,
)
