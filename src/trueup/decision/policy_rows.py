"""Takes from a table the columns that a policy's model needs, under their audited names and types."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from trueup.data.alike import with_spellings
from trueup.data.features import Category, Feature, Features, feature_of
from trueup.data.reading.columns import Conventions, type_table
from trueup.data.reading.frames import read_frame
from trueup.data.table import Origin, Table, match_names
from trueup.errors import InputError
from trueup.models.handover import written_feature
from trueup.options.shared import ReadOptions
from trueup.results.common import ColumnType
from trueup.results.policy import CategoryCoding, EstimatorModel, NumberCoding, Policy
from trueup.text import count, named, suggestion


def require_columns(needed: Collection[str], present: Collection[str]) -> None:
    """Raise InputError if a `needed` column is not `present` in any spelling."""
    found = match_names(needed, present)
    if missing := [name for name in needed if name not in found]:
        hint = suggestion(missing[0], set(present) - set(needed)) if len(missing) == 1 else ""
        raise InputError(
            f"The table lacks {count(len(missing), 'column')} that the policy needs: {named(missing, 12)}.{hint}"
        )


def policy_features(policy: Policy, table: Table) -> Features:
    """The model's columns under their audited names, whatever their order, spacing or letter case here."""
    own = match_names((column.name for column in policy.columns), table.types)
    codings = () if policy.encoding is None else policy.encoding.columns
    columns = [
        _spelt_as_audited(table.frame[own[each.name]].alias(each.name), each.type, coding)
        for each, coding in zip(policy.columns, codings, strict=True)
    ]
    if isinstance(policy.model, EstimatorModel):
        columns += [written_feature(name, table.original[own[name]]) for name in policy.model.as_written]
    return Features({column.name: column for column in columns}, len(table))


def _spelt_as_audited(cells: pl.Series, kind: ColumnType, coding: NumberCoding | CategoryCoding) -> Feature:
    column = feature_of(cells, kind)
    if not isinstance(coding, CategoryCoding) or not isinstance(column, Category):
        return column
    audited = [level for level in coding.levels if level is not None]
    if with_spellings(column.levels, audited).equals(column.levels):
        return column
    return feature_of(with_spellings(cells.cast(pl.String), audited), kind)


def every_row(frame: object, types: Mapping[str, ColumnType], usual: Conventions) -> Table:
    """A frame as a Table, with the `types` that are given. Unlike `read_table`, it keeps a row that is all blank."""
    raw = read_frame(frame)
    cells = pl.DataFrame({name or str(place): raw.columns[place] for place, name in enumerate(raw.names)})
    forced = {own: types[name] for name, own in match_names(types, cells.columns).items()}
    typed = type_table(cells, forced, ReadOptions(), False, usual)
    conventions = typed.conventions
    origin = Origin(
        "DataFrame",
        None,
        len(cells),
        date_order=conventions.date_order,
        decimal=conventions.decimal,
        unreadable=typed.unreadable,
    )
    return Table(typed.frame, cells, typed.types, np.arange(len(cells)), origin)


def policy_table(policy: Policy, frame: object) -> Table:
    """Every row of a frame, typed as in the audit. Raises InputError if it lacks a column of the model."""
    types = {column.name: column.type for column in policy.columns}
    table = every_row(frame, types, Conventions(policy.audited.decimal, policy.audited.date_order))
    require_columns(types, table.types)
    return table
