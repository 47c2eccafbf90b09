"""Reading a second table, such as a test set, with the columns, types and spellings of a first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trueup.data.reading.batches import read_whole
from trueup.data.reading.columns import Conventions
from trueup.data.reading.levels import level_key
from trueup.data.table import Table, match_names
from trueup.data.yes_no import truth_of
from trueup.options.shared import ReadOptions

# A column with more levels than this is an identifier or text, whose spelling is left as it is.
_MOST_RESPELT = 20_000
# Where the first table's share of filled cells would give this many, a column with none has lost its values.
_SURELY_FILLED = 10


@dataclass(frozen=True)
class SecondTable:
    """A table with exactly the first table's columns. `extra` are those of its own that were left out.

    The columns in `unusable` are missing or empty, or hold another type. Each has a reason that continues a
    sentence which starts with its name.
    """

    table: Table
    unusable: dict[str, str]
    extra: tuple[str, ...]


def read_alike(source: object, first: Table, options: ReadOptions, own_type: Collection[str]) -> SecondTable:
    """Read `source` as `first` was read. The columns in `own_type`, such as the label, are typed by their own cells."""
    forced = {name: kind for name, kind in first.types.items() if name not in own_type}
    usual = Conventions(first.origin.decimal, first.origin.date_order)
    read = read_whole(source, replace(options, query=None), forced, [*own_type], usual)
    own = match_names(first.types, read.types)
    columns, cells, unusable = [], [], {}
    for name, kind in first.types.items():
        if name not in own:
            unusable[name] = "is missing"
            column = original = first.frame[name].clear(len(read))
        else:
            column, original = read.frame[own[name]], read.original[own[name]]
            if name in forced:
                column = _spelt_alike(column, original, first.frame[name])
            if read.origin.unreadable.get(own[name], 0) > column.count():
                unusable[name] = f"does not hold {kind}s, as it does in the training table"
            elif not column.count() and len(read) * first.frame[name].count() >= _SURELY_FILLED * len(first):
                unusable[name] = "is blank in every row"
        columns.append(column.alias(name))
        cells.append(original.alias(name))
    types = {name: read.types[own[name]] if name in own else kind for name, kind in first.types.items()}
    table = Table(pl.DataFrame(columns), pl.DataFrame(cells), types, read.position, read.origin)
    return SecondTable(table, unusable, tuple(name for name in read.types if name not in own.values()))


def stacked(first: Table, second: Table, blank: Collection[str]) -> Table:
    """The rows of `first` and then those of `second`, in the types of `first`. The columns in `blank` are left blank
    for the second table.
    """

    def typed(name: str) -> pl.Series:
        column = second.frame[name]
        if name in blank:
            return first.frame[name].clear(len(second))
        if first.types[name] == second.types[name]:
            return column
        # The first table's numbers were found to be codes, and became a category.
        return column.cast(pl.Int64, strict=False).cast(pl.String)

    frame = pl.concat([first.frame, pl.DataFrame([typed(name) for name in first.types])], rechunk=True)
    position = np.concatenate([first.position, first.origin.rows_read + second.position])
    return Table(frame, frame, first.types, position, first.origin)


def with_spellings(cells: pl.Series, levels: Sequence[str]) -> pl.Series:
    """Spell cells as `levels` where only the form differs: `basic` becomes `Basic`, and `t` becomes `true`."""
    usual: dict[str | bool, str] = {level_key(level): level for level in levels}
    truths = [(truth, level) for level in levels if (truth := truth_of(level)) is not None]
    # Both answers must be there, once each: the `F` of a column that holds `F` and `M` does not mean false.
    if sorted(truth for truth, _ in truths) == [False, True]:
        usual |= dict(truths)
    respelt = {
        level: usual[key]
        for level in set(cells.drop_nulls().unique()) - set(levels)
        for key in (truth_of(level), level_key(level))
        if key in usual
    }
    return cells.replace(respelt) if respelt else cells


def _spelt_alike(column: pl.Series, original: pl.Series, first: pl.Series) -> pl.Series:
    """The column with the first table's spellings. Where that has 0 and 1, words for no and yes become those."""
    if first.n_unique() > _MOST_RESPELT:
        return column
    known = first.drop_nulls().unique().sort().to_list()
    if first.dtype == pl.String:
        return with_spellings(column, known)
    if known != [0, 1]:
        return column
    words = with_spellings(original.cast(pl.String), ["0", "1"])
    return column.fill_null(words.replace_strict({"0": 0.0, "1": 1.0}, default=None, return_dtype=pl.Float64))
