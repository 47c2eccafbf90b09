"""Decides whether a model has decayed since its audit, from the periods whose outcomes are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import hypot, log, sqrt

import numpy as np
from scipy.special import expit, logit

from trueup.results.monitor import Advice, Comparison, Limits
from trueup.results.policy import Policy, Reference
from trueup.stats.change import Band, Reading, Run, Status, latest_runs
from trueup.stats.ranking import auc_error
from trueup.validation.outcomes import Outcomes, Period, implied_auc


@dataclass(frozen=True)
class DecayThresholds:
    """What counts as a change. benchmarks/monitor_truth.py measures the error rates that follow."""

    # With fewer rows in the rarer class, a standard error cannot be trusted. Such periods are pooled.
    fewest_events: int = 20
    # Chance passes each limit in about 1 look of 400, so that twelve looks at both figures err in about 6% of years.
    auc_z: float = 2.8
    level_z: float = 3.0
    # A smaller fall in AUC, or a smaller ratio of the odds of churn, changes few places on a contact list.
    least_fall: float = 0.025
    least_odds_ratio: float = 1.15
    # These must not be missed: `keep` needs data that could have shown them, and that rules them out.
    large_fall: float = 0.08
    large_odds_ratio: float = 1.5
    # An AUC that has risen by more than this is more likely a leak in the later table than a better model.
    large_rise: float = 0.08
    # If more of a period's labels are blank, the rest may be only those that became known early.
    most_unknown_share: float = 0.1
    # Chance gives no event in a period with so many expected only once in 20,000 times.
    expected_events_for_none: float = 10
    # Labels that are not final give a rate that is lower in each later period, by at least this ratio of the odds.
    falling_odds_ratio: float = 0.75


THRESHOLDS = DecayThresholds()
_MOST_HIDDEN = 0.99


@dataclass(frozen=True)
class Decay:
    """The two comparisons with the audit. Each is None where too few outcomes are known.

    Attributes:
        not_final: The periods that were set aside, because their labels look incomplete.
        unexplained: Whether a real change could give the same labels, and no open horizon accounts for them.
        too_good: Whether the AUC is far above both the audited one and the one that the probabilities imply.
        thin_latest: The latest period with outcomes, if it is too small to count beside the earlier ones.
    """

    ranking: Comparison | None = None
    level: Comparison | None = None
    not_final: tuple[str, ...] = ()
    unexplained: bool = False
    too_good: bool = False
    thin_latest: Outcomes | None = None

    @property
    def advice(self) -> Advice:
        ranking, level = self.ranking, self.level
        if ranking is not None and ranking.status == "changed":
            return "retrain"
        if ranking is None or level is None or self.unexplained or self.too_good:
            return "cannot-tell"
        if level.status == "changed":
            return "recalibrate" if ranking.rules_out_large_change else "cannot-tell"
        passed = ranking.status == level.status == "holds" and self.thin_latest is None
        return "keep" if passed else "cannot-tell"


@dataclass(frozen=True)
class Audit:
    """The audited figures that later periods are compared with."""

    roc_auc: float
    reference: Reference

    @classmethod
    def of(cls, policy: Policy) -> "Audit | None":
        """None if the audit found no ranking to keep. An older policy's errors are estimated from its size."""
        audited = policy.audited
        if audited.roc_auc is None or not audited.has_lift:
            return None
        if audited.reference is not None:
            return cls(audited.roc_auc, audited.reference)
        # Folds in time order score only the later rows, and customers may recur in them.
        rows = audited.rows if policy.time is None else audited.rows // 2
        events = max(round(rows * (audited.extract_base_rate or audited.base_rate)), 1)
        others = max(rows - events, 1)
        error = auc_error(audited.roc_auc, events, others)
        return cls(
            audited.roc_auc,
            Reference(roc_auc_error=error, level=0.0, level_error=sqrt(1 / events + 1 / others)),
        )

    @property
    def ranking_band(self) -> Band:
        # A weak model has less than a large fall to lose.
        large = min(THRESHOLDS.large_fall, self.roc_auc - 0.5)
        return Band(
            low=self.roc_auc,
            error=self.reference.roc_auc_error,
            z=THRESHOLDS.auc_z,
            least=min(THRESHOLDS.least_fall, large / 2),
            large=large,
        )

    def level_band(self, risk_kept: float) -> Band:
        """Both exact probabilities and the audit's own offset count as no change.

        The audit measured the level of a part of the customers less precisely than that of all.
        """
        return Band(
            low=min(self.reference.level, 0.0),
            high=max(self.reference.level, 0.0),
            error=self.reference.level_error / sqrt(risk_kept),
            z=THRESHOLDS.level_z,
            least=log(THRESHOLDS.least_odds_ratio),
            large=log(THRESHOLDS.large_odds_ratio),
        )

    def limits(self, outcomes: Outcomes) -> tuple[Limits, Limits] | None:
        """The bands of one period's AUC and observed rate, or None if it has too few events."""
        if outcomes.cases < THRESHOLDS.fewest_events:
            return None
        auc = self.expected_auc(outcomes)
        reach = self.ranking_band.limit(_alone(outcomes.ranking)) * outcomes.lift_kept
        band = self.level_band(outcomes.risk_kept)
        limit = band.limit(_alone(outcomes.level))
        low, high = expit(
            logit(outcomes.predicted) + np.array([band.low - limit, band.high + limit])
        ).tolist()
        return Limits(max(auc - reach, 0.0), auc, min(auc + reach, 1.0)), Limits(
            low, outcomes.predicted, high
        )

    def expected_auc(self, outcomes: Outcomes) -> float:
        return min(0.5 + (self.roc_auc - 0.5) * outcomes.lift_kept, 1.0)


def assess(audit: Audit, periods: Sequence[Period], horizon_known: bool = False) -> Decay:
    """Compare the `periods`, which are in time order, with the audit.

    Where the level is off in periods whose labels may be incomplete, those periods are set aside, unless their AUC
    has fallen further than incomplete labels would explain.
    """
    labelled = [each for each in periods if each.outcomes.rows]
    unsure = [each for each in labelled if _has_one_class(each.outcomes)]
    labelled = _without(labelled, unsure)
    level, falling = _level(audit, labelled), False
    incomplete: list[Period] = []
    if level is not None and level.status == "changed":
        incomplete = [each for each in labelled if _may_be_incomplete(each, level.change > 0)]
        if not incomplete and not horizon_known:
            falling = bool(incomplete := _falling_tail(audit, labelled))
        if not any(each.name in level.periods for each in incomplete):
            incomplete = []
    doubted = {each.name for each in incomplete}
    ranking = _ranking(
        audit, [_if_incomplete(each.outcomes) if each.name in doubted else each.outcomes for each in labelled]
    )
    if incomplete:
        labelled = _without(labelled, incomplete)
        level = _level(audit, labelled)
        if ranking is None or ranking.status != "changed":
            ranking, unsure = _ranking(audit, [each.outcomes for each in labelled]), [*unsure, *incomplete]
    names = {each.name for each in unsure}
    not_final = tuple(each.name for each in periods if each.name in names)
    latest = takewhile(lambda each: each.name in names or not each.outcomes.rows, reversed(periods))
    overdue = horizon_known and any(each.name in names and not each.may_be_open for each in latest)
    too_good = ranking is not None and _is_too_good(ranking, labelled)
    return Decay(ranking, level, not_final, falling or overdue, too_good, _thin_latest(labelled))


def _is_too_good(ranking: Comparison, periods: Sequence[Period]) -> bool:
    """A model looks much better than it is on its training rows, and on columns that saw the outcome."""
    if ranking.observed - ranking.expected <= max(THRESHOLDS.large_rise, ranking.limit):
        return False
    tested = Outcomes.pool([each.outcomes for each in periods if each.name in ranking.periods])
    return ranking.observed - (implied_auc(tested.scored) or 0.5) > THRESHOLDS.least_fall


def _may_be_incomplete(period: Period, too_high: bool) -> bool:
    """Whether open or blank labels could explain a rate that is too low, or `too_high`."""
    if period.unknown_share <= THRESHOLDS.most_unknown_share:
        return period.may_be_open and not too_high
    if_blanks_stayed = period.outcomes.scored.base_rate * (1 - period.unknown_share)
    return not too_high or if_blanks_stayed < THRESHOLDS.least_odds_ratio * period.outcomes.predicted


def _if_incomplete(outcomes: Outcomes) -> Outcomes:
    """Allow for churners who are still labelled as staying. No model ranks them apart from the other churners."""
    if not outcomes.cases:
        return outcomes
    observed = outcomes.scored.base_rate
    hidden = min(max(outcomes.predicted - observed, 0.0) / (1 - observed), _MOST_HIDDEN)
    return replace(outcomes, lift_kept=outcomes.lift_kept * (1 - hidden))


def _without(periods: Sequence[Period], others: Sequence[Period]) -> list[Period]:
    names = {each.name for each in others}
    return [each for each in periods if each.name not in names]


def _has_one_class(outcomes: Outcomes) -> bool:
    """Whether a class is absent that chance would not leave out, as when only the churners are labelled so far."""
    absent = outcomes.predicted if outcomes.events == 0 else 1 - outcomes.predicted
    return outcomes.cases == 0 and absent * outcomes.rows >= THRESHOLDS.expected_events_for_none


def _falling_tail(audit: Audit, periods: Sequence[Period]) -> list[Period]:
    """The last periods, if their rate is too low and ends with another clear fall. A new level is one step."""
    tail: list[tuple[Period, Run]] = []
    for each in reversed(periods):
        if not each.outcomes.cases:
            continue
        run, band = _alone(each.outcomes.level), audit.level_band(each.outcomes.risk_kept)
        if band.change(run) > -band.limit(run):
            break
        tail.append((each, run))
    if len(tail) < 2:
        return []
    (_, last), (_, before) = tail[:2]
    clear = max(-log(THRESHOLDS.falling_odds_ratio), THRESHOLDS.level_z * hypot(last.error, before.error))
    return [each for each, _ in tail] if before.value - last.value > clear else []


def _thin_latest(periods: Sequence[Period]) -> Outcomes | None:
    """The latest outcomes, if they are too few and the earlier periods would outweigh them when pooled."""
    if len(periods) < 2 or (latest := periods[-1].outcomes).cases >= THRESHOLDS.fewest_events:
        return None
    return latest if 2 * latest.rows < np.mean([each.outcomes.rows for each in periods[:-1]]) else None


def _blocks(periods: Sequence[Outcomes]) -> list[Outcomes]:
    """The periods' outcomes, latest first. One with too few events is pooled with those before it."""
    blocks: list[Outcomes] = []
    waiting: list[Outcomes] = []
    for each in reversed(periods):
        waiting.insert(0, each)
        events, rows = sum(part.events for part in waiting), sum(part.rows for part in waiting)
        if min(events, rows - events) >= THRESHOLDS.fewest_events:
            blocks.append(Outcomes.pool(waiting))
            waiting = []
    return blocks


def _ranking(audit: Audit, periods: Sequence[Outcomes]) -> Comparison | None:
    if not (blocks := _blocks(periods)):
        return None
    band = audit.ranking_band
    status, run = band.judge(latest_runs(each.ranking for each in blocks))
    used = Outcomes.pool(blocks[: run.length][::-1])
    observed = min(max(0.5 + (run.value - 0.5) * used.lift_kept, 0.0), 1.0)
    return _comparison(status, run, band, used, audit.expected_auc(used), observed)


def _level(audit: Audit, periods: Sequence[Period]) -> Comparison | None:
    if not (blocks := _blocks([each.outcomes for each in periods if not each.is_recalibrated_away])):
        return None
    band = audit.level_band(blocks[0].risk_kept)
    status, run = band.judge(latest_runs(each.level for each in blocks))
    used = Outcomes.pool(blocks[: run.length][::-1])
    return _comparison(status, run, band, used, used.predicted, used.scored.base_rate)


def _comparison(
    status: Status, run: Run, band: Band, used: Outcomes, expected: float, observed: float
) -> Comparison:
    return Comparison(
        status=status,
        periods=used.names,
        rows=used.rows,
        events=used.events,
        expected=expected,
        observed=observed,
        change=band.change(run),
        error=band.noise(run),
        limit=band.limit(run),
        large=band.large,
        rules_out_large_change=band.rules_out_large_change(run),
    )


def _alone(reading: Reading) -> Run:
    return latest_runs([reading])[0]
