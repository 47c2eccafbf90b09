"""The rows that are compared with the audit: all the later ones, or a sample if those do not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.commands.monitor.periods import (
    FEWEST_ROWS,
    History,
    after_audit,
    history_of,
    is_audited_table,
    require_weights,
    time_column,
)
from trueup.commands.score.backtest import UNKNOWN, outcomes_of
from trueup.commands.score.batches import CustomerBatches, Work
from trueup.commands.score.identity import find_repeats
from trueup.commands.score.memory import USE
from trueup.data.features import Features
from trueup.data.periods import Clock, Timeline
from trueup.data.preview import compact
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.data.workspace import joined
from trueup.decision.population import size
from trueup.options.monitor import MonitorOptions
from trueup.results.policy import Policy
from trueup.stats.arrays import Index, Mask

_CELLS_AT_A_TIME = 2_000_000
# A draw of whole customers that misses its size by more has a few very large ones, and single rows are drawn instead.
_MOST_MISSED = 0.1
# Small periods are drawn more often, with up to this share of the room, so that each can be tested.
_FOR_SMALL_PERIODS = 0.1
NO_ROOM = "the memory has no room for more. A larger `--memory` would use more."


@dataclass(frozen=True)
class MonitorInput:
    """The compared rows of the held columns in `table`, and the `batches` that have the model's columns."""

    policy: Policy
    table: Table
    batches: CustomerBatches

    def features(self, rows: Index) -> Iterator[Features]:
        """Yield the model's columns in pieces, for the sorted `rows` of `table`."""
        wanted = np.zeros(self.table.origin.rows_read, dtype=bool)
        wanted[self.table.position[rows]] = True
        return self.features_among(wanted)

    def features_among(self, wanted: Mask) -> Iterator[Features]:
        """The same for the `wanted` ones of all the rows that were read."""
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
        cls, table: SplitTable, policy: Policy, options: MonitorOptions, room: float, customer: Index | None
    ) -> "Compared":
        """At most `room` rows. `customer` is from `customers_to_draw`. Raises InputError as `history_of` does."""
        if len(table) <= room:
            return cls(table, history_of(table.in_memory(), policy, options))
        later, origin = np.ones(len(table), dtype=bool), table.origin
        if (time := time_column(table.head, policy, options.time)) is not None:
            later, left_out = after_audit(_clock(table, time), policy)
            origin = replace(origin, left_out={**origin.left_out, **left_out})
        if size(later) <= room:
            return cls(table, history_of(replace(table.in_memory(later), origin=origin), policy, options))

        def parts() -> Iterator[Table]:
            return (part.keep(later[rows], "not later") for rows, part in table.placed() if later[rows].any())

        require_weights(parts(), policy)
        timeline = None
        period: Index = np.zeros(size(later), np.min_scalar_type(0))
        if time is not None:
            timeline = Timeline.of(lambda: (Clock.of(part, time) for part in parts()), FEWEST_ROWS)
            starts, kind = timeline.starts, np.min_scalar_type(len(timeline.starts))
            period = joined(
                (Clock.of(part, time).period_of(starts).astype(kind) for part in parts()), len(period)
            )
        sizes = np.array([len(period)]) if timeline is None or not timeline.names else timeline.sizes
        drawn = later.copy()
        drawn[later] = _sample(
            period, sizes, room, None if customer is None else customer[later], options.seed
        )
        history = history_of(replace(table.in_memory(drawn), origin=origin), policy, options, timeline)
        is_audited = not history.follows_audit and _is_audited(table, later, policy)
        return cls(table, replace(history, is_audited_table=is_audited), later)

    @property
    def rows(self) -> int:
        """The number of rows after the audit."""
        return len(self.history.table) if self.later is None else size(self.later)

    def note(self, subject: str, cause: str = NO_ROOM) -> str | None:
        """What the report must say of a sample. The `subject` ends with its verb."""
        if self.later is None:
            return None
        return f"{subject} a random sample of {len(self.history.table):,} of the {self.rows:,} rows, because {cause}"

    def all_rows(self) -> SplitTable:
        """Every row after the audit."""
        return (
            SplitTable.of(self.history.table)
            if self.later is None
            else self.table.keep(self.later, "not later")
        )


def rows_that_fit(table: SplitTable) -> float:
    """How many of the table's rows can be compared within the budget of memory."""
    return table.workspace.room(USE.compared_row)


def customers_to_draw(table: SplitTable, policy: Policy, room: float) -> Index | None:
    """A number for each row's customer, if customers repeat and the table may have to be sampled."""
    return None if len(table) <= room else find_repeats(table, policy)[1]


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


def _sample(period: Index, sizes: Index, room: float, customer: Index | None, seed: int) -> Mask:
    """Up to `room` of the rows at random, with all the rows of each customer who is drawn, and some of each period.

    `sizes` are the rows of each period.
    """
    rng, room = np.random.default_rng([seed, 23]), room / (1 + _MOST_MISSED)
    fewest = np.minimum(max(_FOR_SMALL_PERIODS * room / len(sizes), FEWEST_ROWS), sizes)
    is_small = fewest / sizes > room / len(period)
    even = max(room - fewest[is_small].sum(), 0) / max(sizes[~is_small].sum(), 1)
    chance = np.maximum(even, fewest / sizes).astype(np.float32)

    def draw(units: int, unit: Index | None) -> Mask:
        lot = rng.random(units, dtype=np.float32)
        pieces = (slice(start, start + _CELLS_AT_A_TIME) for start in range(0, len(period), _CELLS_AT_A_TIME))
        return joined(
            (lot[own if unit is None else unit[own]] < chance[period[own]] for own in pieces), len(period)
        )

    drawn = None if customer is None else draw(int(customer.max()) + 1, customer)
    if drawn is None or abs(size(drawn) / (chance @ sizes) - 1) > _MOST_MISSED:
        drawn = draw(len(period), None)
    for missed in np.flatnonzero(np.bincount(period[drawn], minlength=len(sizes)) == 0):
        drawn[np.argmax(period == missed)] = True
    return drawn
