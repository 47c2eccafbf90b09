"""Cuts a scored table into the periods after the audit, and finds the rows whose outcomes can be tested."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.commands.score.backtest import UNKNOWN, outcomes_of
from trueup.commands.score.identity import find_repeats
from trueup.data.periods import Clock, Timeline
from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.data.yes_no import yes_rows
from trueup.errors import InputError
from trueup.options.monitor import MonitorOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.monitor_phrases import WHOLE_TABLE
from trueup.results.policy import Policy, Reference
from trueup.stats.arrays import Floats, Index, Labels, Mask
from trueup.text import count
from trueup.validation.folds import Scored
from trueup.validation.outcomes import Period
from trueup.validation.reference import events_checksum, labels_checksum, typed_keys_as_text

# The date or the rate of fewer rows would single out a customer.
FEWEST_ROWS = 5
_UNDATED = "no `{}`"
_CONTROL = ("control", "holdout")
_NO_REFERENCE = Reference(roc_auc_error=0.0, level=0.0, level_error=0.0)


@dataclass(frozen=True)
class History:
    """The rows after the audit, and what is known of each before it is scored.

    Attributes:
        time, treated: The columns that were used, if any.
        rows: The positions in `table` of each period's rows, by its name and in time order.
        labelled: The rows with a label, of which `final` are taken as final.
        may_be_open: The rows whose outcome window reaches past the table's last date, if there is no `--as-of`.
        before_recalibration: The rows before the level that the policy was recalibrated to.
        is_audited_table: Whether the labels are those of the audited table.
        follows_audit: Whether the rows' times show that they are later than the audit.
        undated: The number of rows that were left out because they have no time.
        starts: When each period starts, if there are periods.
        as_of: The time by which a label must be final, if the `horizon` has one.
    """

    table: Table
    time: str | None
    treated: str | None
    horizon: str | None
    rows: dict[str, Index]
    y: Labels
    labelled: Mask
    final: Mask
    may_be_open: Mask
    before_recalibration: Mask
    is_audited_table: bool
    notes: tuple[str, ...]
    follows_audit: bool
    undated: int
    starts: Floats | None = None
    as_of: float | None = None

    def period_of(self, table: Table) -> Index:
        """The number of each row's period, for any rows after the audit."""
        if self.starts is None:
            return np.zeros(len(table), np.uint8)
        return (
            Clock.of(table, str(self.time))
            .period_of(self.starts)
            .astype(np.min_scalar_type(len(self.starts)))
        )

    def is_final(self, table: Table) -> Mask:
        """Which of these rows have a label that is taken as final, if they have one."""
        if self.as_of is None:
            return np.ones(len(table), dtype=bool)
        return Clock.of(table, str(self.time)).after(str(self.horizon)) <= self.as_of

    def periods(self, policy: Policy, raw: Floats, probability: Floats) -> list[Period]:
        """The periods, given the scores of the rows of `table`."""
        table = self.table
        everyone = Scored(np.arange(len(table)), self.y, raw, probability, weights_in(table, policy))
        keys = find_repeats(SplitTable.of(table), policy)[1]
        customer = everyone.position if keys is None else keys
        contacted, control = arms_of(table, self.treated)
        audit_had_contacts = (policy.audited.reference or _NO_REFERENCE).treated is not None
        return [
            Period(
                name,
                everyone[rows],  # type: ignore[index]
                customer[rows],
                self.final[rows],
                contacted[rows],
                control[rows],
                is_open=bool(self.labelled[rows].any() and not self.final[rows].any()),
                may_be_open=bool(self.may_be_open[rows].any()),
                is_recalibrated_away=bool(self.before_recalibration[rows].all()),
                uncontacted_auc=policy.audited.roc_auc if audit_had_contacts else None,
            )
            for name, rows in self.rows.items()
        ]


def history_of(
    table: Table, policy: Policy, options: MonitorOptions, timeline: Timeline | None = None
) -> History:
    """Raises InputError if a named column is missing, or if no row is later than the audit.

    If `table` is a sample, `timeline` is that of all the rows after the audit.
    """
    reference = policy.audited.reference or _NO_REFERENCE
    time = time_column(table, policy, options.time)
    horizon = options.horizon or reference.horizon
    _require_dates(options, time, horizon)
    audited_time = None if time is None else _comparable(Clock.of(table, time), reference.until)
    if audited_time is None and reference.until is not None and time == table.find_optional(policy.time):
        _refuse_other_kind_of_time(table, time, reference.until)
    if time is not None:
        later, left_out = after_audit(Clock.of(table, time), policy)
        origin = replace(table.origin, left_out={**table.origin.left_out, **left_out})
        table = replace(table.keep(later, "not later"), origin=origin)
    y, labelled = labels_of(SplitTable.of(table), policy)
    require_weights([table], policy)
    nothing, customer = np.zeros(len(table), dtype=bool), table.find_optional(policy.customer)
    events = None if customer is None else table.original[customer].filter(labelled & (y == 1))
    history = History(
        table=table,
        time=time,
        treated=table.find(options.treated, "--treated")
        if options.treated
        else table.find_optional(reference.treated),
        horizon=None,
        rows={WHOLE_TABLE: np.arange(len(table))},
        y=y,
        labelled=labelled,
        final=labelled,
        may_be_open=nothing,
        before_recalibration=nothing,
        is_audited_table=audited_time is None and is_audited_table(policy, y[labelled], events),
        notes=_notes(policy, time, audited_time),
        follows_audit=audited_time is not None,
        undated=table.origin.left_out.get(_UNDATED.format(time), 0),
    )
    if time is None:
        return history
    clock = Clock.of(table, time)
    timeline = timeline or Timeline.of(lambda: [clock], FEWEST_ROWS)
    if timeline.names:
        which = clock.period_of(timeline.starts)
        rows = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        history = replace(history, rows=dict(zip(timeline.names, rows, strict=True)), starts=timeline.starts)
    if (start := _comparable(clock, reference.recalibrated_from)) is not None:
        history = replace(history, before_recalibration=clock.times < start)
    # The audit's horizon is in the units of the audit's time column.
    if horizon is None or (options.horizon is None and audited_time is None):
        return history
    if options.as_of is None:
        return replace(history, horizon=horizon, may_be_open=clock.after(horizon) > timeline.last)
    history = replace(history, horizon=horizon, as_of=clock.moment(options.as_of, "--as-of"))
    return replace(history, final=labelled & history.is_final(table))


def time_column(table: Table, policy: Policy, asked: str | None) -> str | None:
    if asked is None:
        return None if policy.time == ROW_ORDER else table.find_optional(policy.time)
    return asked if asked == ROW_ORDER else table.find(asked, "--time")


def _require_dates(options: MonitorOptions, time: str | None, horizon: str | None) -> None:
    if options.as_of is not None and horizon is None:
        raise InputError("--as-of needs `--horizon` too: how long after its date a row's outcome is final.")
    if (options.as_of or options.horizon) and time in (None, ROW_ORDER):
        flag = "--horizon" if options.horizon else "--as-of"
        raise InputError(f"{flag} needs `--time COL`, the column that dates each row.")


def _comparable(clock: Clock, stored: str | None) -> float | None:
    """A time from the policy in the clock's units, or None if one is a date and the other a number."""
    if stored is None or clock.name == ROW_ORDER or clock.dated != (stored.count("-") == 2):
        return None
    try:
        return clock.moment(stored, "--time")
    except InputError:
        return None


def _refuse_other_kind_of_time(table: Table, time: str | None, until: str) -> None:
    """A spreadsheet may write dates as serial numbers, which would let rows from before the audit pass as later."""
    if time is not None and table.frame[time].count():
        kind = "dates" if Clock.of(table, time).dated else "numbers"
        raise InputError(
            f"`{time}` holds {kind}, which cannot be compared with the audit's last time, {until}. Write it as in the "
            "audited table."
        )


def after_audit(clock: Clock, policy: Policy) -> tuple[Mask, dict[str, int]]:
    """The rows that are later than the audit, and the number of the others by reason. Raises InputError if none is."""
    time, timed = clock.name, ~np.isnan(clock.times)
    if not timed.any():
        raise InputError(f"--time: `{time}` is blank in every row.")
    later, left_out = timed, {_UNDATED.format(time): int((~timed).sum())}
    if (until := _comparable(clock, (policy.audited.reference or _NO_REFERENCE).until)) is not None:
        # The policy's date takes in the whole of its day, and its number has ten digits.
        later = clock.times >= np.floor(until) + 1 if clock.dated else clock.times > until + 1e-9 * abs(until)
        if not later.any():
            raise InputError(
                f"This table is from before the audit ended: its `{time}` runs to "
                f"{clock.spell(np.nanmax(clock.times))}, and the audit covered the rows up to {clock.spell(until)}. "
                "Rows that the audit may have seen cannot show whether the model still works. Pass later periods."
            )
        left_out[f"not later than the audit, which ended on {clock.spell(until)}"] = int(
            (timed & ~later).sum()
        )
    return later, {reason: rows for reason, rows in left_out.items() if rows}


def labels_of(table: SplitTable, policy: Policy) -> tuple[Labels, Mask]:
    """Each row's label, and the rows that have one."""
    outcome, problem = outcomes_of(policy, table)
    if problem is not None:
        raise InputError(
            f"`{table.head.find_optional(policy.target)}` is not coded as in the audit, where the event was "
            f"`{policy.positive}`. Write the outcomes as in the audited table, and leave a cell blank where the "
            "outcome is not known yet."
        )
    if outcome is None:
        return np.zeros(len(table), dtype=np.int8), np.zeros(len(table), dtype=bool)
    return (outcome == 1).astype(np.int8), outcome != UNKNOWN


def is_audited_table(policy: Policy, labels: Labels, events: pl.Series | None) -> bool:
    """Whether the known `labels`, or else the keys of the customers with `events`, are those of the audited table."""
    reference = policy.audited.reference or _NO_REFERENCE
    if labels_checksum(labels) == reference.labels_checksum:
        return True
    if events is None:
        return False
    # The audit of a long table has its keys only as they were typed: without spaces, or as numbers.
    stripped = events.cast(pl.String).str.strip_chars()
    numbers = stripped.cast(pl.Float64, strict=False)
    spellings = [events, stripped, *[typed_keys_as_text(numbers)] * (numbers.count() > 0)]
    return any(events_checksum(each) == reference.events_checksum for each in spellings)


def _notes(policy: Policy, time: str | None, audited_time: float | None) -> tuple[str, ...]:
    notes = []
    if time is None:
        lacks = (
            ""
            if policy.time in (None, ROW_ORDER)
            else f"lacks the audit's time column `{policy.time}`, so it "
        )
        notes.append(f"The table {lacks}is taken as one period. If it holds several, pass `--time COL`.")
    if audited_time is None:
        notes.append(
            "The rows could not be compared with the audit's last date, so they are assumed to be later. "
            "Rows that the audit saw would make the model look better than it is."
        )
    if policy.audited.reference is None:
        notes.append(
            "This policy does not record the noise of its audit, which is estimated from the audit's size."
        )
    return tuple(notes)


def arms_of(table: Table, treated: str | None) -> tuple[Mask, Mask]:
    """The rows that were contacted, and those of the control group."""
    if treated is None:
        return np.zeros(len(table), dtype=bool), np.zeros(len(table), dtype=bool)
    words = table.frame[treated].cast(pl.String).str.to_lowercase()
    return yes_rows(table, treated, "--treated"), words.is_in(_CONTROL).fill_null(False).to_numpy()


def weights_in(table: Table, policy: Policy) -> Floats | None:
    """The audit's weight column, if this table is a sample with that column too."""
    if (name := table.find_optional(policy.audited.weight)) is None:
        return None
    return table.frame[name].to_numpy() if table.types[name] == "number" else np.zeros(len(table))


def require_weights(parts: Iterable[Table], policy: Policy) -> None:
    wrong = 0
    for part in parts:
        if (weight := weights_in(part, policy)) is None:
            return
        wrong += int((~(weight > 0)).sum())
    if wrong:
        raise InputError(
            f"`{part.find_optional(policy.audited.weight)}` was the audit's weight, but is not a number above 0 in "
            f"{count(wrong, 'row')}. Correct it, or remove the column if this table holds every customer."
        )
