"""Compares the new scores with the outcomes, if the scored table has them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trueup.data.label import Label, apply_label
from trueup.data.periods import Clock
from trueup.data.table import Table
from trueup.decision.contact_list import Customers
from trueup.decision.list_money import best_without_model
from trueup.errors import InputError
from trueup.results.policy import Policy
from trueup.results.score import Backtest, BacktestPeriod
from trueup.stats.arrays import Floats, Index, Labels
from trueup.stats.ranking import Ranking
from trueup.stats.scores import Confusion, brier


@dataclass(frozen=True)
class Replayed:
    """A list's rows that have an outcome. `called` is 1 for a contact, and None if no list was chosen."""

    y: Labels
    raw: Floats
    probability: Floats
    called: Floats | None
    saving: float | None


def outcomes_of(policy: Policy, table: Table) -> tuple[Label | None, str | None]:
    """The table's outcomes, if it has any, or else a note if they are coded differently from the audited ones."""
    target = table.find_optional(policy.target)
    if target is None or table.frame[target].null_count() == len(table):
        return None, None
    try:
        label = apply_label(table, target, policy.positive)
    except InputError:
        return (
            None,
            f"There is no backtest: `{target}` is not coded as in the audit, where the event was `{policy.positive}`.",
        )
    return label if label.known.any() else None, None


def periods_of(table: Table, time: str) -> dict[str | None, Index]:
    """The rows of each period, by its start. Rows without a time are under None."""
    clock = Clock.of(table, time)
    timed = np.flatnonzero(~np.isnan(clock.times))
    known = Clock(time, clock.times[timed], clock.dated)
    which, starts = known.periods() or np.unique(known.times, return_inverse=True)[::-1]
    parts = np.split(timed[np.argsort(which, kind="stable")], np.cumsum(np.bincount(which))[:-1])
    periods: dict[str | None, Index] = dict(zip(map(clock.spell, starts), parts, strict=True))
    return periods if len(timed) == len(table) else periods | {None: np.flatnonzero(np.isnan(clock.times))}


def replay(customers: Customers, contact: Index | None, outcome: Floats, base_rate: float) -> Replayed:
    """Compare one list with its `outcome`, which is 1, 0, or NaN where it is unknown."""
    known = ~np.isnan(outcome)
    called = np.zeros(len(outcome))
    called[[] if contact is None else contact] = 1
    saving = None
    if customers.prices is not None:
        # A customer whose outcome is unknown is left out of the gains both with and without the model.
        saving = float(np.nansum(called * customers.prices.gain(outcome)))
        saving -= best_without_model(customers, base_rate, outcome)[1]
    return Replayed(
        outcome[known].astype(np.int8),
        customers.raw[known],
        customers.probability[known],
        None if contact is None else called[known],
        saving,
    )


def backtest(lists: Sequence[Replayed], starts: Sequence[str | None] = ()) -> Backtest:
    """The backtest of all these lists together. With their periods' `starts`, it also gives each of them alone."""
    y = np.concatenate([each.y for each in lists])
    probability = np.concatenate([each.probability for each in lists])
    ranking = Ranking.of(y, np.concatenate([each.raw for each in lists]))
    called = [each.called for each in lists if each.called is not None]
    calls = Confusion.of(y, np.concatenate(called)) if called else None
    savings = [each.saving for each in lists if each.saving is not None]
    return Backtest(
        rows=len(y),
        positives=int(y.sum()),
        churn_rate=float(y.mean()),
        mean_probability=float(probability.mean()),
        roc_auc=ranking.roc_auc(),
        average_precision=ranking.average_precision(),
        brier=brier(y, probability),
        precision=None if calls is None else calls.precision,
        caught=None if calls is None else calls.recall,
        saving=sum(savings) if savings else None,
        periods=tuple(_period(start, backtest([each])) for start, each in zip(starts, lists, strict=False)),
    )


def _period(start: str | None, alone: Backtest) -> BacktestPeriod:
    return BacktestPeriod(
        start=start,
        rows=alone.rows,
        positives=alone.positives,
        churn_rate=alone.churn_rate,
        mean_probability=alone.mean_probability,
        roc_auc=alone.roc_auc,
        precision=alone.precision,
        saving=alone.saving,
    )
