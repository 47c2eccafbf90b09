"""Each period's figures for the report, with the drift of the model's columns."""

import numpy as np

from trueup.checks.monitoring.population_drift import THRESHOLDS as DRIFT
from trueup.commands.monitor.inputs import MonitorInput
from trueup.commands.monitor.periods import FEWEST_ROWS, History, weights_in
from trueup.commands.monitor.totals import Totals
from trueup.data.distribution import counts_by_period, stability_index
from trueup.data.split_table import SplitTable
from trueup.results.monitor import Implied, MonitoredPeriod, PeriodStatus
from trueup.stats.arrays import Floats, weights_of
from trueup.validation.decay import Audit, Decay
from trueup.validation.outcomes import Period


def drift_by_period(inputs: MonitorInput, table: SplitTable, history: History) -> list[dict[str, float]]:
    """The stability index of each of the model's columns in each period of `table` that has enough rows for one."""
    policy, periods = inputs.policy, len(history.rows)
    if policy.encoding is None or not policy.columns:
        return [{} for _ in range(periods)]
    which, weight = table.column(history.period_of), None
    if weights_in(table.head, policy) is not None:
        weight = table.column(lambda part: weights_of(part.position, weights_in(part, policy)))
    counts: dict[str, Floats] = {}
    sizes, masses, start = np.zeros(periods), np.zeros(periods), 0
    for features in inputs.features_among(table.among_rows_read()):
        rows = slice(start, start := start + len(features))
        period, own = which[rows].astype(np.intp), np.ones(len(features)) if weight is None else weight[rows]
        sizes += np.bincount(period, minlength=periods)
        masses += np.bincount(period, own, periods)
        for audited, coding in zip(policy.columns, policy.encoding.columns, strict=True):
            found = counts_by_period(audited, coding, features.columns[audited.name], period, periods, own)
            counts[audited.name] = counts.get(audited.name, 0) + found
    return [
        {
            audited.name: stability_index(
                audited, counts[audited.name][number] * (size / mass), policy.audited.rows
            )
            for audited in policy.columns
            if size >= DRIFT.min_rows
        }
        for number, (size, mass) in enumerate(zip(sizes.tolist(), masses.tolist(), strict=True))
    ]


def describe_period(
    period: Period, totals: Totals, audit: Audit | None, decay: Decay, drift: dict[str, float]
) -> MonitoredPeriod:
    """The AUC, the bands and the status are the test's, and so are of `period`, which may be a sample."""
    outcomes = period.outcomes
    not_final = (period.is_open and not totals.known) or period.name in decay.not_final
    tested = totals.tested >= FEWEST_ROWS and not not_final
    in_test = tested and outcomes.rows >= FEWEST_ROWS
    auc = outcomes.scored.ranking.roc_auc() if in_test else None
    observed = outcomes.scored.base_rate if in_test else None
    limits = audit.limits(outcomes) if in_test and audit is not None else None
    auc_band, rate_band = limits or (None, None)
    rate_band = None if period.is_recalibrated_away else rate_band
    status: PeriodStatus = "cannot-tell"
    if not_final:
        status = "not-final"
    elif not totals.known:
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
        rows=totals.rows,
        roc_auc=auc,
        predicted=totals.predicted if tested else totals.rate,
        observed=totals.observed if tested else None,
        saving_per_1000=totals.real_saving if tested else None,
        status=status,
        tested=totals.tested if tested else 0,
        events=totals.events if tested else None,
        contacted=totals.contacted,
        control=totals.control,
        roc_auc_band=auc_band,
        observed_band=rate_band,
        implied=Implied(period.implied_auc, totals.rate, totals.expected_saving),
        drift=drift,
        drifted=tuple(sorted(moved, key=lambda name: -drift[name])),
    )
