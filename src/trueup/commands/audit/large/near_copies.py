"""Search a stored table for near copies. A random sample seldom has both rows of a pair, but a small region has."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from trueup.checks.facts import AuditInput
from trueup.checks.whole_table import NearCopies, UsableRows
from trueup.data.dataset import FEWEST_OF_A_CLASS
from trueup.data.features import Features
from trueup.data.preview import compact
from trueup.data.roles import left_out_columns
from trueup.parallel.executor import Executor
from trueup.search.duplicates import find_duplicates
from trueup.search.near_duplicates import MOST_COLUMNS
from trueup.stats.arrays import Floats

# A region has up to about this many of the table's rows. If it cannot be made so small, the first rows are taken.
_REGION_ROWS = 8_000
_MOST_ROWS = 3 * _REGION_ROWS
_MOST_CUTS = 100

# The values of a column lie above the first number, and reach the second at most. A blank counts as infinite.
Region = Mapping[str, tuple[float, float]]


def search_region(inputs: AuditInput, ignored: frozenset[str], executor: Executor) -> NearCopies | None:
    """The near copies among all the rows of a random region, if it has any. The `ignored` columns may leak."""
    whole, names, seed = inputs.whole, inputs.features.names, inputs.options.seed
    assert whole is not None
    compared = inputs.features.only(name for name in names if name in whole.compared).without(ignored)
    if len(compared.names) > MOST_COLUMNS or not (
        region := _region(compared, 1 / whole.draw.keys["chance"].to_numpy(), seed)
    ):
        return None
    pieces = list[pl.DataFrame]()
    for piece in whole.run(_rows_in, (whole.usable, region, (*names, inputs.target)), whole.stored.numbers):
        pieces += [piece.head(max(_MOST_ROWS - sum(map(len, pieces)), 0))]
    frame = pl.concat(pieces, rechunk=True)
    y = frame[inputs.target].to_numpy()
    if np.bincount(y, minlength=2).min() < FEWEST_OF_A_CLASS:
        return None
    features = Features.of(replace(whole.stored.preview, frame=frame, position=np.arange(len(y))), names)
    left_out = {name: why for name, why in left_out_columns(features).items() if name not in inputs.kept}
    found = find_duplicates(features, y, left_out, seed, executor)
    return NearCopies(found.near, len(y)) if found.near else None


def _region(sample: Features, stands_for: Floats, seed: int) -> Region:
    """Halve the sample along random columns of numbers, as the search in memory does, until few rows are left."""
    rng, rows, region = (
        np.random.default_rng([seed, 8]),
        np.arange(len(sample)),
        dict[str, tuple[float, float]](),
    )
    for _ in range(_MOST_CUTS if sample.numbers else 0):
        if stands_for[rows].sum() <= _REGION_ROWS:
            break
        column = sample.numbers[rng.integers(len(sample.numbers))].take(rows)
        values = np.where(column.blank, np.inf, column.values)
        is_low = values <= (middle := float(np.quantile(values, 0.5, method="lower")))
        if 0.1 < is_low.mean() < 0.9:
            low, high = region.get(column.name, (-np.inf, np.inf))
            takes_low = rng.random() < is_low.mean()
            region[column.name], rows = (
                (low, middle) if takes_low else (middle, high),
                rows[is_low == takes_low],
            )
    return region


def _rows_in(shared: tuple[UsableRows, Region, tuple[str, ...]], number: int) -> pl.DataFrame:
    """A batch's rows in the region, with the named columns. The last is the target, and has the labels."""
    usable, region, names = shared
    keys, batch = usable.batch(number, names)
    inside = np.ones(len(batch), dtype=bool)
    for column in Features.of(batch, region).numbers:
        values, (low, high) = np.where(column.blank, np.inf, column.values), region[column.name]
        inside &= (values > low) & (values <= high)
    return compact(batch.frame.with_columns(keys["y"].alias(names[-1])).filter(inside).head(_MOST_ROWS))
