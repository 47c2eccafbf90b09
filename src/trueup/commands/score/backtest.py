"""Compares the new scores with the outcomes, if the scored table has them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from trueup.commands.score.plan import Plan
from trueup.data.label import apply_label
from trueup.data.periods import Clock, outline
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.decision.assignment import assign
from trueup.decision.list_money import best_without_model
from trueup.decision.population import Customers, Population, size
from trueup.errors import InputError
from trueup.results.policy import Policy
from trueup.results.score import Backtest, BacktestPeriod
from trueup.stats.arrays import Floats, Index, Labels, Mask, ratio

UNKNOWN = -1
_ROWS_AT_A_TIME = 2**18


def outcomes_of(policy: Policy, table: SplitTable) -> tuple[Labels | None, str | None]:
    """Each row's outcome as 1, 0 or -1, if any is known, or else a note if they are not coded as in the audit."""
    target = table.head.find_optional(policy.target)
    if target is None:
        return None, None
    # The labels are told apart among all the values, because one part may lack the event.
    values = table.head.frame[target].clear()
    for part in table.parts:
        values = pl.concat([values, part.frame[target].drop_nulls()]).unique(maintain_order=True)
    if not len(values):
        return None, None
    distinct = Table(
        values.to_frame(),
        values.to_frame(),
        {target: table.head.types[target]},
        np.arange(len(values)),
        table.origin,
    )
    try:
        label = apply_label(distinct, target, policy.positive)
    except InputError:
        return (
            None,
            f"There is no backtest: `{target}` is not coded as in the audit, where the event was `{policy.positive}`.",
        )

    def outcomes(part: Table) -> Labels:
        event, known = (
            part.frame[target].is_in(values.filter(each).implode()).fill_null(False).to_numpy()
            for each in (label.y == 1, label.known)
        )
        return np.where(known, event, UNKNOWN).astype(np.int8)

    return table.column(outcomes) if label.known.any() else None, None


def backtest(customers: Population, contact: Mask | None, outcome: Labels, base_rate: float) -> Backtest:
    """Compare one list with its outcomes."""

    def real_gain(part: Customers) -> Floats:
        # A customer whose outcome is unknown is left out of the gains both with and without the model.
        return np.where(outcome[part.rows] == UNKNOWN, 0.0, part.priced.gain(outcome[part.rows]))

    saving = None
    if customers.head.prices is not None:
        saving = 0.0 if contact is None else customers.total(real_gain, contact)
        saving -= best_without_model(customers, base_rate, real_gain)[1]
    return _figures(customers, contact, outcome, saving)


def backtest_by_period(
    history: SplitTable, customers: Population, outcome: Labels, policy: Policy, plan: Plan
) -> Backtest:
    """Make and compare a list for each period of a history, whose rows are the `customers`.

    The latest rows alone would overstate churn, because they hold the last row of everyone who ever left.
    """
    periods, contact, has_list = [], np.zeros(len(customers), dtype=bool), False
    for start, rows in _periods(history, str(history.head.find_optional(policy.time))):
        if (outcome[rows] != UNKNOWN).any():
            own = customers.only(rows).with_capacity(plan.capacity)
            if (chosen := assign(own, plan.rule)) is not None:
                contact[rows], has_list = chosen.contact, True
            alone = backtest(
                own, None if chosen is None else chosen.contact, outcome[rows], policy.audited.base_rate
            )
            fields = (name for name in BacktestPeriod.__struct_fields__ if name != "start")
            periods.append(BacktestPeriod(start=start, **{name: getattr(alone, name) for name in fields}))
    savings = [each.saving for each in periods if each.saving is not None]
    together = _figures(customers, contact if has_list else None, outcome, sum(savings) if savings else None)
    return replace(together, periods=tuple(periods))


def _periods(table: SplitTable, time: str) -> Iterator[tuple[str | None, Mask]]:
    """The start and the rows of each period. Rows without a time come last, under None."""
    known = outline(Clock.of(part, time) for part in table.parts)
    if (periods := known.periods()) is None:
        starts = np.unique(np.concatenate([np.unique(Clock.of(part, time).times) for part in table.parts]))
        starts = starts[~np.isnan(starts)]
    else:
        starts = periods[1]

    def period_of(part: Table) -> Index:
        clock = Clock.of(part, time)
        which = np.where(np.isnan(clock.times), len(starts), clock.period_of(starts))
        return which.astype(np.min_scalar_type(len(starts)))

    period = table.column(period_of)
    for number, start in enumerate([*map(known.spell, starts), None]):
        yield start, period == number


def _figures(customers: Population, contact: Mask | None, outcome: Labels, saving: float | None) -> Backtest:
    known, events = outcome != UNKNOWN, outcome == 1
    rows, positives = size(known), size(events)
    predicted, squared_error = customers.totals(
        [Customers.risk, lambda part: (part.probability - outcome[part.rows]) ** 2], known
    )
    roc_auc, average_precision = _ranking(*(customers.column(Customers.score, outcome == y) for y in (1, 0)))
    return Backtest(
        rows=rows,
        positives=positives,
        churn_rate=positives / rows,
        mean_probability=predicted / rows,
        roc_auc=roc_auc,
        average_precision=average_precision,
        brier=squared_error / rows,
        precision=None if contact is None else ratio(size(contact & events), size(contact & known)),
        caught=None if contact is None else ratio(size(contact & events), positives),
        saving=saving,
    )


def _ranking(events: Floats, others: Floats) -> tuple[float | None, float | None]:
    """The AUC and the average precision of `Ranking`, with no more memory than the scores, which it sorts in place."""
    if not len(events) or not len(others):
        return None, None
    events.sort()
    others.sort()
    twice_outscored, precisions = 0, 0.0
    for some in np.array_split(events, 1 + len(events) // _ROWS_AT_A_TIME):
        below, found = np.searchsorted(others, some), len(events) - np.searchsorted(events, some)
        twice_outscored += int(below.sum()) + int(np.searchsorted(others, some, side="right").sum())
        precisions += float((found / (found + len(others) - below)).sum())
    return twice_outscored / (2 * len(events) * len(others)), precisions / len(events)
