"""The rows that are compared with the audit: all the later ones, or a sample if those do not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from msgspec.structs import replace as changed

from trueup.commands.monitor.periods import (
    History,
    after_audit,
    arms_of,
    history_of,
    is_audited_table,
    time_column,
)
from trueup.commands.score.backtest import UNKNOWN, outcomes_of
from trueup.commands.score.batches import CustomerBatches, Work
from trueup.commands.score.identity import find_repeats
from trueup.commands.score.memory import USE
from trueup.data.features import Features
from trueup.data.periods import Clock
from trueup.data.preview import compact
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.decision.population import size
from trueup.options.monitor import MonitorOptions
from trueup.results.monitor import MonitoredPeriod
from trueup.results.policy import Policy
from trueup.stats.arrays import Index, Mask

_CELLS_AT_A_TIME = 2_000_000
# A draw of whole customers that misses its size by more has a few very large ones, and single rows are drawn instead.
_MOST_MISSED = 0.1


@dataclass(frozen=True)
class MonitorInput:
    """The compared rows of the held columns in `table`, and the `batches` that have the model's columns."""

    policy: Policy
    table: Table
    batches: CustomerBatches

    def features(self, rows: Index | None = None) -> Iterator[Features]:
        """Yield the model's columns in pieces, for all rows of `table` or for the sorted `rows`."""
        wanted = np.zeros(self.table.origin.rows_read, dtype=bool)
        wanted[self.table.position if rows is None else self.table.position[rows]] = True
        work = Work(_unchanged, _CELLS_AT_A_TIME, "Comparing with the audit")
        return (features for features, _ in self.batches.apply(work, wanted))


def _unchanged(features: Features) -> Features:
    return features


@dataclass(frozen=True)
class Compared:
    """The `history` of some rows of `table`. If they are a sample, `later` marks all those after the audit."""

    table: SplitTable
    history: History
    later: Mask | None = None

    @classmethod
    def of(
        cls, table: SplitTable, policy: Policy, options: MonitorOptions, customer: Index | None
    ) -> "Compared":
        """`customer` is from `customers_to_draw`. Raises InputError as `history_of` does."""
        room = table.workspace.room(USE.compared_row)
        if len(table) <= room:
            return cls(table, history_of(table.in_memory(), policy, options))
        later, origin = np.ones(len(table), dtype=bool), table.origin
        if (time := time_column(table.head, policy, options.time)) is not None:
            later, left_out = after_audit(_clock(table, time), policy)
            origin = replace(origin, left_out={**origin.left_out, **left_out})
        drawn = later if size(later) <= room else _sample(later, room, customer, options.seed)
        history = history_of(replace(table.in_memory(drawn), origin=origin), policy, options)
        if drawn is later:
            return cls(table, history)
        is_audited = not history.follows_audit and _is_audited(table, later, policy)
        return cls(table, replace(history, is_audited_table=is_audited), later)

    @property
    def rows(self) -> int:
        """The number of rows after the audit."""
        return len(self.history.table) if self.later is None else size(self.later)

    def note(self, subject: str) -> str | None:
        """What the report must say of a sample. The `subject` ends with its verb."""
        if self.later is None:
            return None
        return (
            f"{subject} a random sample of {len(self.history.table):,} of the {self.rows:,} rows, because the memory "
            "has no room for more. A larger `--memory` would use them all."
        )

    def counted(self, periods: Sequence[MonitoredPeriod]) -> tuple[MonitoredPeriod, ...]:
        """The periods of the history, with their rows, contacts and controls counted among all the rows."""
        if self.later is None:
            return tuple(periods)
        history, starts, counts = self.history, [], np.zeros((3, len(periods)), dtype=np.int64)
        if history.time is not None:
            clock = Clock.of(history.table, history.time)
            later_periods = list(history.rows.items())[1:]
            starts = [
                min(clock.moment(name, "--time"), clock.times[rows].min()) for name, rows in later_periods
            ]
        for rows, part in self.table.placed():
            part = part.keep(self.later[rows], "not later")
            times = np.zeros(len(part)) if history.time is None else Clock.of(part, history.time).times
            period = np.searchsorted(starts, times, side="right")
            for place, own in enumerate([np.ones(len(part), dtype=bool), *arms_of(part, history.treated)]):
                counts[place] += np.bincount(period[own], minlength=len(periods))
        return tuple(
            changed(each, rows=rows, contacted=contacted, control=control)
            for each, (rows, contacted, control) in zip(periods, counts.T.tolist(), strict=True)
        )


def customers_to_draw(table: SplitTable, policy: Policy) -> Index | None:
    """A number for each row's customer, if customers repeat and the table may have to be sampled."""
    return None if len(table) <= table.workspace.room(USE.compared_row) else find_repeats(table, policy)[1]


def _is_audited(table: SplitTable, rows: Mask, policy: Policy) -> bool:
    """Whether these rows are the audited table, which no sample of them would show."""
    if (outcome := outcomes_of(policy, table)[0]) is None:
        return False
    events, customer = None, table.head.find_optional(policy.customer)
    if customer is not None:
        chosen = rows & (outcome == 1)
        events = pl.concat(
            compact(part.original[[customer]].filter(chosen[own])) for own, part in table.placed()
        )
    return is_audited_table(
        policy, outcome[rows & (outcome != UNKNOWN)], None if events is None else events.to_series()
    )


def _clock(table: SplitTable, time: str) -> Clock:
    dated = any(Clock.of(part, time).dated for part in table.parts)
    return Clock(time, table.column(lambda part: Clock.of(part, time).times), dated)


def _sample(later: Mask, room: float, customer: Index | None, seed: int) -> Mask:
    """Up to `room` of the `later` rows at random, with all the rows of each customer who is drawn."""
    rng, wanted = np.random.default_rng([seed, 23]), room / (1 + _MOST_MISSED)

    def draw(units: int) -> Mask:
        return rng.random(units, dtype=np.float32) < wanted / size(later)

    if customer is not None:
        drawn: Mask = later & draw(int(customer.max()) + 1)[customer]
        if abs(size(drawn) / wanted - 1) <= _MOST_MISSED:
            return drawn
    return later & draw(len(later))
