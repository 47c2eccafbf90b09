"""Whether a table is a series of snapshots of the same customers, and what its periods look like."""

from dataclasses import dataclass

import numpy as np

from trueup.data.features import Features
from trueup.data.periods import Clock
from trueup.options.shared import ROW_ORDER
from trueup.results.audit import Period
from trueup.stats.arrays import Floats, Index, Labels, weights_of
from trueup.stats.intervals import wilson


@dataclass(frozen=True)
class SnapshotThresholds:
    """What decides that a key and a date describe snapshots of customers."""

    # This share of the rows must be the only row of their key at their time.
    unique_rows: float = 0.9
    # A customer's rows end at their churn, so fewer than this share of all rows may follow a key's first event.
    rows_after_event: float = 0.25
    # Without a date, the file's order is the customers' history if this many labels turn positive in that order,
    # and at most this share as many turn back.
    fewest_turns: int = 20
    turns_back: float = 0.02


THRESHOLDS = SnapshotThresholds()


@dataclass(frozen=True)
class RowsAfterChurn:
    """The rows dated after their customer's churn, the positives among them, and how many customers have any."""

    rows: int
    positives: int
    customers: int


@dataclass(frozen=True)
class Snapshots:
    """The columns that date a row and name its customer, given or found. `after_churn` is None without snapshots."""

    time: str | None
    customer: str | None
    periods: tuple[Period, ...]
    after_churn: RowsAfterChurn | None


def describe_snapshots(
    y: Labels,
    weight: Floats | None,
    customer: str | None,
    groups: Index | None,
    clock: Clock | None,
    label_final_at: Floats | None,
) -> Snapshots:
    """The event rate by period, and the rows after churn if each customer has one row at each time."""
    if clock is None or clock.name == ROW_ORDER:
        if groups is None or not _stays_positive(y, groups):
            return Snapshots(None, customer, (), None)
        return Snapshots(
            None, customer, (), _rows_after_churn(y, np.arange(len(y), dtype=np.float64), None, groups)
        )
    after_churn = None
    if groups is not None and _one_row_a_time(groups, clock.times):
        after_churn = _rows_after_churn(y, clock.times, label_final_at, groups)
    rows, w = np.ones(len(y)), weights_of(y, weight)
    return Snapshots(clock.name, customer, periods_of(clock, y, rows, w, w**2), after_churn)


def find_snapshot_date(features: Features, y: Labels, groups: Index, are_customers: bool) -> Clock | None:
    """The date column at which each group has one row, if there is one.

    Unless the groups `are_customers` by the user's word, their rows must also end at their churn.
    """
    fitting = [
        column
        for column in features.numbers
        if column.is_date
        and not column.blank.any()
        and _one_row_a_time(groups, column.values)
        and (are_customers or _ends_at_churn(y, column.values, groups))
    ]
    snapshot = min(fitting, key=lambda column: column.distinct()[1], default=None)
    return None if snapshot is None else Clock(snapshot.name, snapshot.values, True)


def _ends_at_churn(y: Labels, times: Floats, groups: Index) -> bool:
    """Whether a group's rows stop, or stay positive, after its first event. Those of a branch go on as before."""
    after = _rows_after_churn(y, times, None, groups)
    few = after.rows < THRESHOLDS.rows_after_event * len(groups)
    return few or after.positives / after.rows > (1 + y.mean()) / 2


def _stays_positive(y: Labels, groups: Index) -> bool:
    """Whether, in the file's order, groups turn positive and then stay so, without the file being sorted by label."""
    order = np.argsort(groups, kind="stable")
    turns = np.diff(y[order].astype(np.int8))[np.diff(groups[order]) == 0]
    up, down = np.count_nonzero(turns > 0), np.count_nonzero(turns < 0)
    is_sorted = np.count_nonzero(np.diff(y)) < THRESHOLDS.fewest_turns
    return bool(up >= THRESHOLDS.fewest_turns and down <= THRESHOLDS.turns_back * up and not is_sorted)


def _one_row_a_time(groups: Index, times: Floats) -> bool:
    """Whether a group has one row at each time, as a customer has and a branch or a household has not."""
    which = np.unique(times, return_inverse=True)[1]
    return len(np.unique(groups * (which.max() + 1) + which)) >= THRESHOLDS.unique_rows * len(groups)


def periods_of(clock: Clock, y: Labels, sizes: Floats, w: Floats, squares: Floats) -> tuple[Period, ...]:
    """An entry may stand for several rows with one label. `w` and `squares` sum their weights and squared weights."""
    periods = clock.periods()
    if periods is None or len(periods[1]) < 2:
        return ()
    which, starts = periods
    rows, positives, total = np.bincount(which, sizes), np.bincount(which, sizes * y), np.bincount(which, w)
    rate = np.bincount(which, w * y) / total
    # The rows that would give the same precision without weights.
    variance = np.bincount(which, squares * (y - rate[which]) ** 2) / total**2
    effective = np.where(variance > 0, rate * (1 - rate) / np.maximum(variance, 1e-300), rows)
    low, high = wilson(rate, effective)
    return tuple(
        Period(
            clock.spell(starts[at]),
            int(rows[at]),
            int(positives[at]),
            float(rate[at]),
            float(low[at]),
            float(high[at]),
        )
        for at in range(len(starts))
    )


def _rows_after_churn(
    y: Labels, times: Floats, label_final_at: Floats | None, groups: Index
) -> RowsAfterChurn:
    """Count the rows that follow a customer's first positive row, or with a horizon the end of that row's window."""
    positive = y == 1
    gone = np.full(groups.max() + 1, np.inf)
    np.minimum.at(gone, groups[positive], (times if label_final_at is None else label_final_at)[positive])
    after = times > gone[groups] if label_final_at is None else times >= gone[groups]
    return RowsAfterChurn(int(after.sum()), int((after & positive).sum()), len(np.unique(groups[after])))
