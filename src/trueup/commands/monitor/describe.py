"""Each period's figures for the report, with the drift of the model's columns."""

from collections.abc import Sequence

import numpy as np

from trueup.checks.monitoring.population_drift import THRESHOLDS as DRIFT
from trueup.commands.monitor.inputs import MonitorInput
from trueup.commands.monitor.money import Campaign
from trueup.commands.monitor.periods import FEWEST_ROWS
from trueup.data.distribution import counts_by_period, stability_index
from trueup.results.monitor import Implied, MonitoredPeriod, PeriodStatus
from trueup.stats.arrays import Floats
from trueup.validation.decay import Audit, Decay
from trueup.validation.outcomes import Period


def drift_by_period(inputs: MonitorInput, periods: Sequence[Period]) -> list[dict[str, float]]:
    """The stability index of each of the model's columns in each period that has enough rows for one."""
    policy = inputs.policy
    if policy.encoding is None or not policy.columns:
        return [{} for _ in periods]
    which = np.empty(len(inputs.table), np.intp)
    for number, each in enumerate(periods):
        which[each.scored.position] = number
    weights = [each.scored.weight for each in periods if each.scored.weight is not None]
    weight = np.ones(len(which))
    for each, own in zip(periods, weights, strict=False):
        weight[each.scored.position] = own / own.mean()
    counts: dict[str, Floats] = {}
    start = 0
    for features in inputs.features():
        rows = slice(start, start := start + len(features))
        for audited, coding in zip(policy.columns, policy.encoding.columns, strict=True):
            column = features.columns[audited.name]
            found = counts_by_period(audited, coding, column, which[rows], len(periods), weight[rows])
            counts[audited.name] = counts.get(audited.name, 0) + found
    return [
        {
            audited.name: stability_index(audited, counts[audited.name][number], policy.audited.rows)
            for audited in policy.columns
            if len(each.customer) >= DRIFT.min_rows
        }
        for number, each in enumerate(periods)
    ]


def describe_period(
    period: Period, audit: Audit | None, decay: Decay, drift: dict[str, float], campaign: Campaign | None
) -> MonitoredPeriod:
    everyone, outcomes = period.scored, period.outcomes
    not_final = period.is_open or period.name in decay.not_final
    tested = outcomes.rows >= FEWEST_ROWS and not not_final
    auc = outcomes.scored.ranking.roc_auc() if tested else None
    observed = outcomes.scored.base_rate if tested else None
    limits = audit.limits(outcomes) if tested and audit is not None else None
    auc_band, rate_band = limits or (None, None)
    rate_band = None if period.is_recalibrated_away else rate_band
    real, expected = (None, None) if campaign is None else campaign.savings(period)
    rate = float(np.average(everyone.probability, weights=everyone.weight))
    status: PeriodStatus = "cannot-tell"
    if not_final:
        status = "not-final"
    elif not period.known.any():
        status = "unlabelled"
    elif auc_band is not None and auc is not None and auc < auc_band.low:
        status = "auc-fell"
    elif rate_band is not None and observed is not None and not rate_band.holds(observed):
        status = "level-moved"
    elif auc_band is not None and auc is not None and (auc <= auc_band.high or not decay.too_good):
        status = "in-band"
    moved = (name for name, index in drift.items() if index > DRIFT.least_index)
    return MonitoredPeriod(
        period=period.name,
        rows=len(period.customer),
        roc_auc=auc,
        predicted=outcomes.predicted if tested else rate,
        observed=observed,
        saving_per_1000=real if tested else None,
        status=status,
        tested=outcomes.rows if tested else 0,
        events=outcomes.events if tested else None,
        contacted=int(period.contacted.sum()),
        control=int(period.control.sum()),
        roc_auc_band=auc_band,
        observed_band=rate_band,
        implied=Implied(period.implied_auc, rate, expected),
        drift=drift,
        drifted=tuple(sorted(moved, key=lambda name: -drift[name])),
    )
