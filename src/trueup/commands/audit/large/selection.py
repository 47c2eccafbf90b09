"""Decide which rows of a stored table's batch can be used, by the rules for a table in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trueup.commands.audit import programme
from trueup.commands.audit.inputs import usable_rows
from trueup.data.dataset import column_with
from trueup.data.label import Label
from trueup.data.running import Run
from trueup.data.stored import StoredTable
from trueup.data.table import Table
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.audit import Role
from trueup.stats.arrays import Floats, Index, Labels
from trueup.stats.dominance import THRESHOLDS


@dataclass(frozen=True)
class Selection:
    """A stored table with the roles of its columns.

    `label` is that of the table's preview, and `until` the latest time in the whole table. With a `usual_weight`, the
    weights far above it are lowered to it, as by `limit_dominant`.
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

    def with_last_time(self, run: Run) -> "Selection":
        if self.options.horizon is None or self.options.as_of is not None:
            return self
        return replace(self, until=max(run(Selection._last_time, self, self.stored.numbers)))

    def batch(self, number: int, names: Collection[str] | None = None) -> Table:
        """The usable rows of a batch, with all columns or at least the named ones. Its `origin` counts the rest."""
        needed = (name for name, role in self.roles.items() if role not in ("group", "protected", "dropped"))
        return self._usable_of(
            self.stored.batch(number, None if names is None else {*names, *needed}), self.roles
        )

    def unscored(self, number: int) -> Index:
        """The negative and the positive rows of a batch that could be used if they had every score."""
        scores = [name for name, role in self.roles.items() if role == "predictions"]
        if not scores:
            return np.zeros(2, np.intp)
        batch = self.stored.batch(number, self.roles)
        blank = np.any([batch.frame[name].is_null().to_numpy() for name in scores], axis=0)
        others = {name: role for name, role in self.roles.items() if name not in scores}
        return np.bincount(self.events(self._usable_of(batch.keep(blank, ""), others)), minlength=2)

    def weights(self, batch: Table) -> Floats:
        if (column := column_with(self.roles, "weight")) is None:
            return np.ones(len(batch))
        weight, usual = batch.frame[column].to_numpy(), self.usual_weight
        return weight if usual is None else np.where(weight > THRESHOLDS.times_usual * usual, usual, weight)

    def events(self, batch: Table) -> Labels:
        return batch.frame[self.target].is_in(self._labels[0].implode()).cast(pl.Int8).to_numpy()

    def _last_time(self, number: int) -> float:
        needed = [name for name, role in self.roles.items() if role in ("time", "predictions", "weight")]
        batch = self._labelled(self.stored.batch(number, [self.target, *needed]))
        for name in needed:
            batch = batch.keep(batch.frame[name].is_not_null().to_numpy(), "")
        return programme.last_time(batch, self.time, self.options) if len(batch) else -np.inf

    def _usable_of(self, batch: Table, roles: Mapping[str, Role]) -> Table:
        # The rules refuse a table of which no row is left, as may well happen in one batch. So each batch is judged
        # behind a row that is known to pass.
        frame = pl.concat([self._passing.frame[:1].select(batch.frame.columns), batch.frame])
        position = np.append(self._passing.position[:1], batch.position)
        kept = self._usable(Table(frame, frame, batch.types, position, batch.origin), roles)
        return Table(kept.frame[1:], kept.frame[1:], kept.types, kept.position[1:], kept.origin)

    @cached_property
    def _passing(self) -> Table:
        return self._usable(self.stored.preview, self.roles)

    def _usable(self, table: Table, roles: Mapping[str, Role]) -> Table:
        return usable_rows(self._labelled(table), roles, self.time, self.options, self.until)

    def _labelled(self, table: Table) -> Table:
        known = ~table.frame[self.target].is_in(self._labels[1].implode()).fill_null(True)
        return table.keep(known.to_numpy(), f"blank `{self.target}`")

    @cached_property
    def _labels(self) -> tuple[pl.Series, pl.Series]:
        """The cells of the target that mean the event, and those that mean that the outcome is not known."""
        cells, label = self.stored.preview.frame[self.target], self.label
        return cells.filter(label.known & (label.y == 1)).unique(), cells.filter(~label.known).unique()
