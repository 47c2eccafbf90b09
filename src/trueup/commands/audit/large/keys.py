"""Reduce each usable row of a stored table to the few numbers by which it is counted, drawn and held out.

A row's keys are its `position`, its label `y`, its `weight` under `--weight`, its `time` and when its label is
`final`, a hash for each column that may name its customer, and two hashes of its features, `features` and `features2`.
Together those have 128 bits, so that different rows are not counted as equal.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from trueup.commands.audit import programme
from trueup.commands.audit.inputs import usable_rows
from trueup.data.dataset import column_with
from trueup.data.label import Label
from trueup.data.periods import Clock
from trueup.data.stored import StoredTable, write_batch
from trueup.data.table import Table
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER, compile_group_pattern
from trueup.results.audit import Role
from trueup.stats.arrays import Floats, Mask
from trueup.stats.dominance import THRESHOLDS


@dataclass(frozen=True)
class Selection:
    """Decides which rows of a batch can be used, by the rules for a table in memory.

    `label` is that of the stored table's preview, and `until` the latest time in the whole table. With a
    `usual_weight`, the weights far above it are lowered to it, as by `limit_dominant`.
    """

    stored: StoredTable
    roles: Mapping[str, Role]
    label: Label
    options: AuditOptions
    until: float = -np.inf
    usual_weight: float | None = None

    @property
    def target(self) -> str:
        return str(column_with(self.roles, "target"))

    @property
    def time(self) -> str | None:
        return ROW_ORDER if self.options.time == ROW_ORDER else column_with(self.roles, "time")

    def with_last_time(self) -> "Selection":
        if self.options.horizon is None:
            return self
        needed = [name for name, role in self.roles.items() if role in ("time", "predictions", "weight")]
        times = [-np.inf]
        for batch in map(self._labelled, self.stored.batches([self.target, *needed])):
            for name in needed:
                batch = batch.keep(batch.frame[name].is_not_null().to_numpy(), "")
            if len(batch):
                times.append(programme.last_time(batch, self.time, self.options))
        return replace(self, until=max(times))

    def batches(self, names: Collection[str] | None = None) -> Iterator[Table]:
        """The usable rows of each batch, with all columns or at least the named ones. Its `origin` counts the rest."""
        # The rules refuse a table of which no row is left, as may well happen in one batch. So each batch is judged
        # behind a row that is known to pass.
        passing = self._usable(self.stored.preview)
        for batch in self.stored.batches(None if names is None else {*names, *self.roles}):
            frame = pl.concat([passing.frame[:1].select(batch.frame.columns), batch.frame])
            position = np.append(passing.position[:1], batch.position)
            kept = self._usable(Table(frame, frame, batch.types, position, batch.origin))
            yield Table(kept.frame[1:], kept.frame[1:], kept.types, kept.position[1:], kept.origin)

    def weights(self, batch: Table) -> Floats:
        if (column := column_with(self.roles, "weight")) is None:
            return np.ones(len(batch))
        weight, usual = batch.frame[column].to_numpy(), self.usual_weight
        return weight if usual is None else np.where(weight > THRESHOLDS.times_usual * usual, usual, weight)

    def events(self, batch: Table) -> pl.Series:
        return self._among(batch, self.label.known & (self.label.y == 1))

    def _usable(self, table: Table) -> Table:
        return usable_rows(self._labelled(table), self.roles, self.time, self.options, self.until)

    def _labelled(self, table: Table) -> Table:
        known = table.frame[self.target].is_not_null() & ~self._among(table, ~self.label.known)
        return table.keep(known.to_numpy(), f"blank `{self.target}`")

    def _among(self, table: Table, rows: Mask) -> pl.Series:
        """Whether each row's label is that of any of these `rows` of the preview."""
        labels = self.stored.preview.frame[self.target].filter(rows).unique()
        return table.frame[self.target].is_in(labels.implode()).fill_null(False)


@dataclass(frozen=True)
class Keys:
    """A file of keys for each batch, the rows left out by reason, and the blanks in each column of the rest."""

    files: list[Path]
    left_out: Counter[str]
    missing: Counter[str]


def customer_key(place: int) -> str:
    return f"customer{place}"


def write_keys(selection: Selection, compared: Sequence[str], customers: Sequence[str], folder: Path) -> Keys:
    """Write the keys of every usable row. Rows are equal if they are equal in the `compared` columns."""
    keys, options = Keys([], Counter(), Counter()), selection.options
    seed = options.seed
    for batch in selection.batches():
        keys.left_out.update(batch.origin.left_out)
        keys.missing.update(batch.frame.null_count().row(0, named=True))
        times = final = np.zeros(len(batch))
        if selection.time is not None and len(batch):
            clock = Clock.of(batch, selection.time)
            times, final = (
                clock.times,
                clock.times if options.horizon is None else clock.after(options.horizon),
            )
        features = batch.frame.select(compared) if compared else pl.DataFrame({"row": batch.position})
        columns = {
            "position": batch.position,
            "y": selection.events(batch).cast(pl.Int8),
            "weight": selection.weights(batch),
            "time": times,
            "final": final,
            "features": _hashes(features, 2 * seed),
            "features2": _hashes(features, 2 * seed + 1),
        }
        for place, name in enumerate(customers):
            cells = _captured(batch.frame[name], options.group_pattern)
            columns[customer_key(place)] = _hashes(cells.to_frame(), seed).set(cells.is_null(), None)
        keys.files.append(folder / f"keys-{len(keys.files)}.parquet")
        write_batch(pl.DataFrame(columns), keys.files[-1])
    return keys


def _hashes(frame: pl.DataFrame, seed: int) -> pl.Series:
    """A hash of each row that can serve as a uniform random number, which that of `hash_rows` cannot.

    After each column, the bits are mixed as in SplitMix64 (Steele, Lea and Flood, 2014).
    """
    bits = np.zeros(len(frame), dtype=np.uint64)
    for column in frame:
        bits += column.hash(seed).to_numpy()
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return pl.Series(bits)


def _captured(cells: pl.Series, pattern: str | None) -> pl.Series:
    """The part of each cell that `--group-pattern` makes its group, as in `groups_of`."""
    if pattern is None:
        return cells
    cells = cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells.cast(pl.String)
    compiled, levels = compile_group_pattern(pattern), cells.drop_nulls().unique().to_list()
    matches = zip(levels, map(compiled.search, levels), strict=True)
    return cells.replace(
        {level: match[min(compiled.groups, 1)] or level for level, match in matches if match}
    )
