"""The check `model-decay`."""

from collections.abc import Iterator, Sequence
from math import exp
from typing import Literal

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.scoring.facts import ScoringFacts
from trueup.results.common import Doubt, Finding
from trueup.results.monitor import Comparison
from trueup.results.monitor_phrases import in_periods
from trueup.stats.change import RULED_OUT
from trueup.text import count, figure, percent
from trueup.validation.decay import THRESHOLDS, Decay


class DecayEvidence(Evidence, frozen=True):
    """The AUC (`ranking`) or the event rate (`level`) in `periods`, beside what the audit leads one to expect."""

    kind: Literal["ranking", "level"]
    expected: float
    observed: float
    periods: tuple[str, ...]
    rows: int
    events: int


def findings(decay: Decay) -> Iterator[Finding]:
    """A fall in AUC, or else a moved level. A model that is fitted again gets a new level anyway."""
    ranking, level = decay.ranking, decay.level
    if ranking is not None and ranking.status == "changed":
        also = ""
        if level is not None and level.status == "changed":
            where = "" if level.periods == ranking.periods else f" {in_periods(level.periods)}"
            also = f" The level moved too: {rates(level)}{where}."
        yield CHECK.finding(
            "warning",
            message=f"The model ranks worse than in its audit: its AUC is {figure(ranking.observed)} "
            f"{in_periods(ranking.periods)}, where {figure(ranking.expected)} was expected. That fall is beyond chance "
            f"for {_size(ranking)} and for the audit's own noise.{also}",
            fix="Audit again on the newer rows. `trueup monitor` says what that would add. If customers in this table "
            "were contacted, their outcomes are biased: name them with its `--treated COL`.",
            evidence=_evidence("ranking", ranking),
        )
    elif level is not None and level.status == "changed":
        holds = ""
        if ranking is not None and ranking.rules_out_large_change:
            holds = f" The ranking holds: the AUC is {figure(ranking.observed)}, against {figure(ranking.expected)}."
        unless = (
            " First rule out two other causes of a low rate: contacted customers (`--treated COL`), and outcomes that "
            "are not final yet (`--horizon` and `--as-of`)."
        )
        yield CHECK.finding(
            "warning",
            message=f"The probabilities are too {'low' if level.change > 0 else 'high'}: {rates(level)} "
            f"{in_periods(level.periods)}. That is beyond chance for {_size(level)} and for the audit's own "
            f"noise.{holds}",
            fix="`trueup monitor --out DIR` writes a recalibrated policy if the ranking holds."
            + unless * (level.change < 0),
            evidence=_evidence("level", level),
        )


def unchanged(decay: Decay) -> str:
    """What a pass rests on, and the changes that it rules out."""
    ranking, level = decay.ranking, decay.level
    assert ranking is not None and level is not None
    where = "" if level.periods == ranking.periods else f" {in_periods(level.periods)}"
    fall, shift = (min(abs(each.change) + RULED_OUT * each.error, each.large) for each in (ranking, level))
    pooled = " The latest period alone has too few events to show a decay, so one that has just begun may not show yet."
    return (
        f"The AUC is {figure(ranking.observed)} {in_periods(ranking.periods)}, where {figure(ranking.expected)} was "
        f"expected, and {rates(level)}{where}. At 95% confidence, the AUC has not fallen by more than "
        f"{figure(fall)}, and the odds of churn have not changed by more than {percent(exp(shift) - 1)}."
    ) + pooled * (max(len(ranking.periods), len(level.periods)) > 1)


def outcome(decay: Decay | None) -> Outcome:
    if decay is None:
        return NotApplicable(
            "It needs outcomes from after the audit, and a model that was better than chance."
        )
    if found := list(findings(decay)):
        return found
    if decay.advice == "keep":
        return Passed(unchanged(decay))
    return NotApplicable("The outcomes in this table neither show a decay nor rule one out.")


def rates(level: Comparison) -> str:
    """The observed and the predicted rate, as a clause."""
    digits = 1 if min(level.observed, level.expected) >= 0.01 else 2
    return f"{percent(level.observed, digits)} churned against {percent(level.expected, digits)} predicted"


def _size(found: Comparison) -> str:
    return f"{count(found.rows, 'row')} with {count(found.events, 'event')}"


def _evidence(kind: Literal["ranking", "level"], found: Comparison) -> DecayEvidence:
    return DecayEvidence(kind, found.expected, found.observed, found.periods, found.rows, found.events)


def _test(facts: ScoringFacts) -> Outcome:
    return outcome(facts.decay)


def _doubts(found: Sequence[Finding]) -> Iterator[Doubt]:
    for each in found:
        seen = DecayEvidence.of(each)
        if seen.kind == "ranking":
            yield CHECK.doubt(
                each, f"the model's AUC has fallen from {figure(seen.expected)} to {figure(seen.observed)}"
            )
        else:
            reason = (
                f"{percent(seen.observed, 1)} churned where the model predicts {percent(seen.expected, 1)}"
            )
            yield Doubt(CHECK.name, each.severity, "money", reason)


CHECK: Check[ScoringFacts] = Check(
    name="model-decay",
    casts_doubt_on="score",
    evidence=(DecayEvidence,),
    rank=5,
    summary="On outcomes from after the audit, the model ranks worse, or its probabilities are at the wrong level.",
    why="A saving is computed from the probabilities. If the causes of churn or its rate have changed, the list still "
    "promises the audited saving, and does not deliver it.",
    how="Each run of the latest periods is compared with the audit, allowing for the noise in both and for a look "
    f"every month. A change must also matter: a fall of {THRESHOLDS.least_fall} in AUC, or odds of churn that are "
    f"{THRESHOLDS.least_odds_ratio} times those predicted, or as far below. The check passes only if the rows could "
    f"have shown a fall of {THRESHOLDS.large_fall}, and rule it out.",
    fix="Run `trueup monitor`. It writes a recalibrated policy if only the level moved, and otherwise says what a "
    "refit would add.",
    test=_test,
    doubts=_doubts,
)
