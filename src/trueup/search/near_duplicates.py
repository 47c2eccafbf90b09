"""Rows that are nearly equal: alike in all but one column, or far closer than their other neighbours.

These are proposals, made only where such rows nearly always share a label. `duplicates.label_agreement` judges them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trueup.data.encoding import encode, learn_encoding
from trueup.data.equality import first_equal_but_one
from trueup.data.features import Feature, Features, Number
from trueup.parallel.executor import Executor
from trueup.search.groups import linked
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Floats, Index, Labels

MOST_COLUMNS = 300
_MOST_ROWS_BY_COLUMN = 100_000
_BLOCK, _PROBE_ROWS = 4_000, 1_000
_NEIGHBOURS = 12
# The distances of so few rows stay in the processor's cache.
_ROWS_A_PASS = 32


@dataclass(frozen=True)
class NearDuplicateThresholds:
    """What decides that nearly equal rows are proposed as copies."""

    # Near copies in fewer than this share of the rows cannot move a score.
    least_share: float = 0.03
    # Rows that differ in one column may have different labels at most this often, against unrelated rows.
    disagreement: float = 0.2
    # A near copy lies within one of these shares of the distance to the row's twelfth neighbour.
    radii: tuple[float, ...] = (0.1, 0.25, 0.5)
    # Its label must differ less often than the outer neighbours' labels do, by this many standard errors.
    standard_errors: float = 3.0


THRESHOLDS = NearDuplicateThresholds()


def near_copies(features: Features, y: Labels, exact: Index, seed: int, executor: Executor) -> Index | None:
    """For each row, the first row that it nearly equals; None where few rows have a near copy of their label.

    `exact` is the first row that each row equals exactly.
    """
    if not 3 <= len(features.names) <= MOST_COLUMNS or len(y) < 10 * _NEIGHBOURS:
        return None
    distinct = np.flatnonzero(exact == np.arange(len(y)))
    features, labels = features[distinct], y[distinct]
    first = _but_for_one_column(features, labels) if len(distinct) <= _MOST_ROWS_BY_COLUMN else None
    if first is None and len(distinct) >= 10 * _NEIGHBOURS:
        first = _by_distance(features, labels, seed, executor)
    return None if first is None else distinct[first][np.searchsorted(distinct, exact)]


def _but_for_one_column(features: Features, y: Labels) -> Index | None:
    """Each row's first equal when one column is ignored, for the column that gives most such rows. None if few."""
    by_chance = 2 * y.mean() * (1 - y.mean())
    best, most = None, THRESHOLDS.least_share * len(y)
    for first in first_equal_but_one(features):
        repeats = np.flatnonzero(first != np.arange(len(y)))
        if (
            len(repeats) > most
            and np.mean(y[repeats] != y[first[repeats]]) < THRESHOLDS.disagreement * by_chance
        ):
            best, most = first, len(repeats)
    return best


def _by_distance(features: Features, y: Labels, seed: int, executor: Executor) -> Index | None:
    """Each row's first near copy by distance, or None.

    One block of rows is tried first, to stop early if it has none.
    """
    encoding = learn_encoding(features[sample_rows(np.arange(len(y)), _BLOCK, seed)], "dense")
    blocks = _blocks(features, np.arange(len(y)), np.random.default_rng([seed, 8]))
    block = next(blocks)
    radius = _near_duplicate_radius(
        *_neighbours(encode(encoding, features[block]).values, _PROBE_ROWS), y[block]
    )
    if radius is None:
        return None

    def close_pairs(rows: Index) -> Index:
        nearest, distance = _neighbours(encode(encoding, features[rows]).values, len(rows))
        row, rank = np.nonzero(distance < radius * distance[:, -1:])
        return np.array([rows[row], rows[nearest[row, rank]]])

    with executor.threads() as threads:
        ones, others = np.concatenate(list(threads.map(close_pairs, (block, *blocks))), axis=1)
    groups = linked(ones, others, len(y))
    return np.unique(groups, return_index=True)[1][groups]


def _blocks(features: Features, rows: Index, rng: np.random.Generator) -> Iterator[Index]:
    """Cut the rows into blocks of similar rows, by halving them along random columns. Few close pairs are separated."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    columns: list[Feature] = [*features.numbers] or [*features]
    column = columns[rng.integers(len(columns))].take(rows)
    values = np.where(column.blank, np.inf, column.values) if isinstance(column, Number) else column.codes
    low = values <= np.quantile(values, 0.5, method="lower")
    if not 0.2 < low.mean() < 0.8:
        low = np.argsort(np.argsort(values, kind="stable")) < len(rows) // 2
    for half in (low, ~low):
        yield from _blocks(features, rows[half], rng)


def _neighbours(points: Floats, queries: int) -> tuple[Index, Floats]:
    """The nearest other rows of the first rows, nearest first, and their distances."""
    lengths = (points**2).sum(axis=1)
    places, distances = [], []
    for start in range(0, min(queries, len(points)), _ROWS_A_PASS):
        asked = np.arange(start, min(start + _ROWS_A_PASS, queries, len(points)))
        squares = lengths[asked, None] - 2 * points[asked] @ points.T + lengths
        squares[asked - start, asked] = np.inf
        nearest = np.argpartition(squares, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        found = np.take_along_axis(squares, nearest, axis=1)
        order = np.argsort(found, axis=1)
        places.append(np.take_along_axis(nearest, order, axis=1))
        distances.append(np.take_along_axis(found, order, axis=1))
    return np.concatenate(places), np.sqrt(np.maximum(np.concatenate(distances), 0))


def _near_duplicate_radius(nearest: Index, distance: Floats, y: Labels) -> float | None:
    """The radius within which labels differ far less often than among the outer neighbours, or None if there is
    none.
    """
    differs = y[nearest] != y[: len(nearest), None]
    strength = {}
    for radius in THRESHOLDS.radii:
        close = distance[:, 0] < radius * distance[:, -1]
        if close.mean() >= 2 * THRESHOLDS.least_share:
            inner, outer = differs[close, 0].mean(), differs[close, -4:].mean()
            if inner < outer / 2:
                # Each close pair is seen from both of its rows.
                strength[radius] = (outer - inner) / np.sqrt(outer * (1 - outer) * 2 / close.sum() + 1e-12)
    best = max(strength, key=strength.__getitem__, default=None)
    return best if best is not None and strength[best] > THRESHOLDS.standard_errors else None
