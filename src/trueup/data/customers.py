"""Finding the columns that tell a table's customers apart, whether or not the user named one."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from trueup.data.features import feature_of
from trueup.data.names import name_words, named_as_customer, named_as_period, named_as_personal
from trueup.data.periods import MOST_PERIODS
from trueup.data.table import Table
from trueup.stats.arrays import Index

_SAMPLE = 50_000
# A column with no more values is an ordinary category, such as `phone` with yes and no, unless it is named as a key.
_ORDINARY_LEVELS = 20
# Rows are one per customer and period if chance would repeat this many pairs of the two, and under 2% of them occur.
_CHANCE_REPEATS, _MOST_REPEATED = 20, 0.02
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"


def customer_keys(
    table: Table, suspected: Collection[str] = (), time: str | None = None
) -> tuple[Index, ...]:
    """For each of the `customer_columns`, a number for each row's customer."""
    return tuple(_numbered(table, name) for name in customer_columns(table, suspected, time))


def customer_columns(table: Table, suspected: Collection[str] = (), time: str | None = None) -> Iterator[str]:
    """The columns that may name a customer who has several rows.

    `suspected` are identifiers and group keys that a search has found. If a column that is named as a customer's key
    has no repeats, each row is a customer, and there is nothing to yield.
    """
    frame = table.frame
    keys = [name for name in table.types if named_as_customer(name) and name_words(name) != ["id"]]
    if any(table.distinct_values(name) + frame[name].has_nulls() == len(frame) for name in keys):
        return
    sample = frame if len(frame) <= _SAMPLE else frame.sample(_SAMPLE, seed=0)
    periods = [
        sample[name]
        for name, kind in table.types.items()
        if (kind == "date" or name == time or named_as_period(name))
        and 1 < sample[name].n_unique() <= MOST_PERIODS
    ]
    for name, kind in table.types.items():
        cells = sample[name]
        is_text = kind in ("category", "text")
        if name in suspected or named_as_customer(name):
            found = True
        elif not is_text or cells.n_unique() <= _ORDINARY_LEVELS:
            found = is_text and _are_emails(cells)
        else:
            found = (
                named_as_personal(name)
                or _are_emails(cells)
                or any(_once_in_each(cells, each) for each in periods)
            )
        if found and table.distinct_values(name) < frame[name].count():
            yield name


def _numbered(table: Table, name: str) -> Index:
    """A number for each row's value. A row with a blank is a customer by itself."""
    column = feature_of(table.frame[name], table.types[name])
    codes, size = column.distinct()
    return np.where(column.blank, size + np.arange(len(codes)), codes)


def _are_emails(cells: pl.Series) -> bool:
    first = cells.drop_nulls().head(100).cast(pl.String)
    return bool(2 * first.str.contains(_EMAIL).sum() > len(first))


def _once_in_each(cells: pl.Series, period: pl.Series) -> bool:
    """Whether each value occurs at most once in a period, as a customer does and a category does not."""
    rows = pl.DataFrame({"cell": cells, "period": period}).drop_nulls()

    def pairs(*columns: str) -> float:
        sizes = rows.group_by(columns).len()["len"].to_numpy().astype(np.float64)
        return float(sizes @ (sizes - 1)) / 2

    by_chance = pairs("cell") * pairs("period") / max(len(rows) * (len(rows) - 1) / 2, 1)
    return by_chance >= _CHANCE_REPEATS and pairs("cell", "period") <= _MOST_REPEATED * by_chance
