"""Find the columns of a stored table whose rows belong together, such as those of one customer.

A random sample seldom has two rows of a small group, so each column is judged on some of its groups, taken whole.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from trueup.checks.whole_table import Key
from trueup.commands.audit.large.keys import customer_key
from trueup.data.dataset import column_with
from trueup.data.features import Category, Feature, Features
from trueup.data.names import named_as_customer, named_as_id, named_as_key
from trueup.data.running import Run
from trueup.data.stored import StoredTable
from trueup.results.audit import Role
from trueup.search.groups import PREFIX, find_groupings
from trueup.warehouse.engine import Engine

_MOST_OF_A_KIND = 4
# With fewer values than this share of the preview's rows, any sample has several rows of each.
_MANY_VALUES = 0.04
_JUDGED_ROWS = 30_000


def named_candidates(
    features: Features, roles: Mapping[str, Role], identifiers: Collection[str], pattern: str | None
) -> list[Key]:
    """The group, or else the columns that may name a customer, the likeliest first."""
    if (group := column_with(roles, "group")) is not None:
        return [Key(group, pattern)]
    dropped = (name for name, role in roles.items() if role == "dropped")
    names = [
        name
        for name in (*features.names, *dropped)
        if name in identifiers or named_as_customer(name) or named_as_id(name)
    ]
    names.sort(
        key=lambda name: (named_as_customer(name), named_as_id(name), named_as_key(name)), reverse=True
    )
    return [Key(name) for name in names[:_MOST_OF_A_KIND]]


def other_candidates(features: Features, identifiers: Collection[str], named: Collection[Key]) -> list[Key]:
    """What else `find_groupings` would try in this preview, if it has many values. Those with most come first."""
    values: dict[Key, int] = {}
    for column in features:
        if _may_be_a_key(column) and Key(column.name) not in named:
            values[Key(column.name)] = column.distinct()[1]
        if (
            column.name in identifiers
            and isinstance(column, Category)
            and column.levels.str.contains(PREFIX).all()
        ):
            values[Key(column.name, PREFIX)] = column.levels.str.extract(PREFIX).n_unique()
    many = (key for key, own in values.items() if own >= _MANY_VALUES * len(features))
    return sorted(many, key=lambda key: -values[key])[:_MOST_OF_A_KIND]


def _may_be_a_key(column: Feature) -> bool:
    if isinstance(column, Category):
        return True
    return not column.is_date and np.array_equal(column.values, np.rint(column.values), equal_nan=True)


def groups_among(
    database: Engine,
    candidates: Sequence[Key],
    places: Sequence[int],
    identifiers: Collection[str],
    stored: StoredTable,
    run: Run,
) -> list[int]:
    """Those `places` whose candidate behaves like the key of a group, by the rule for a table in memory."""
    if not places:
        return []
    share = _JUDGED_ROWS / stored.preview.origin.rows_read
    # Copies of a row count once. A blank is a group by itself.
    chosen = {
        place: database.frame(
            f"""SELECT min(position) AS position, arg_min(y, position) AS y FROM (
                SELECT *, coalesce({customer_key(place)}, features) AS unit FROM keys)
            WHERE unit / pow(2, 64) <= {share!r} GROUP BY unit, features ORDER BY position LIMIT {3 * _JUDGED_ROWS}"""
        )
        for place in places
    }
    position = pl.concat(chosen.values())["position"].unique().sort().to_numpy()
    if not len(position):
        return []
    names = {candidates[place].column for place in places}
    features = Features.of(stored.take(position, run, names), names)

    def is_group(key: Key, rows: pl.DataFrame) -> bool:
        own = features.only([key.column])[np.searchsorted(position, rows["position"].to_numpy())]
        found = find_groupings(own, rows["y"].to_numpy(), np.arange(len(rows)), identifiers)
        return any(each.pattern == key.pattern for each in found)

    return [place for place, rows in chosen.items() if len(rows) and is_group(candidates[place], rows)]
