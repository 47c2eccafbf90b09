"""A column's distribution in the audited data, and the drift of new data from it."""

from dataclasses import dataclass

import numpy as np

from trueup.data.encoding import level_places
from trueup.data.features import Category, Feature, Number
from trueup.results.common import ColumnType
from trueup.results.policy import CategoryCoding, PolicyColumn
from trueup.stats.arrays import Floats, Index
from trueup.stats.extremes import blurred

_DECILES = np.arange(1, 10) / 10


def audited_column(column: Feature, kind: ColumnType, coding: object, weight: Floats | None) -> PolicyColumn:
    """Summarise a column for a policy: the share of rows in each decile of a number, or each kept level of a
    category.
    """
    edges: tuple[float, ...] = ()
    if isinstance(column, Number) and not column.blank.all():
        known = column.values[~column.blank]
        deciles = np.quantile(known, _DECILES, method="lower").tolist()
        edges = tuple(sorted({blurred(each, deciles[-1] - deciles[0]) for each in deciles}))
    shares = _counts(column, edges, coding, weight)
    blank = float(np.average(column.blank, weights=weight))
    return PolicyColumn(column.name, kind, blank, edges, tuple((shares / shares.sum()).round(6).tolist()))


@dataclass(frozen=True)
class Tally:
    """Counts for one column of new data. Tallies of several batches can be added.

    `counts` uses the same bins as the audit. `unseen` counts the rows with a level that the audit did not keep, and
    `first_unseen` is the position of the first among the rows read.
    """

    counts: Floats
    blank: int
    unreadable: int
    unseen: int = 0
    first_unseen: int = 0

    @classmethod
    def of(
        cls, audited: PolicyColumn, coding: object, column: Feature, unreadable: int, position: Index
    ) -> "Tally":
        counts, blank = _counts(column, audited.edges, coding, None), column.blank
        if isinstance(column, Category) and isinstance(coding, CategoryCoding):
            pooled = level_places(coding, column) == len(coding.levels) if counts[-1] else blank
            unseen = position[pooled & ~blank]
            if len(unseen):
                return cls(counts, int(blank.sum()), unreadable, len(unseen), int(unseen[0]))
        return cls(counts, int(blank.sum()), unreadable)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.counts + other.counts,
            self.blank + other.blank,
            self.unreadable + other.unreadable,
            self.unseen + other.unseen,
            self.first_unseen if self.unseen else other.first_unseen,
        )


def stability_index(audited: PolicyColumn, counts: Floats, audited_rows: int) -> float:
    """Return the population stability index of new `counts`, reduced by what sampling noise could explain.

    The index is the sum over bins of (new - old) log(new / old). By chance it is about chi-squared times (1/n +
    1/m), and a high upper bound of that is subtracted. The result is never negative.
    """
    rows = counts.sum()
    old = (np.array(audited.shares) * audited_rows + 0.5) / (audited_rows + 0.5 * len(counts))
    new = (counts + old) / (rows + 1)
    freedom = len(counts) - 1
    by_chance = (freedom + 5 * np.sqrt(2 * freedom) + 5) * (1 / rows + 1 / audited_rows)
    return max(float((new - old) @ np.log(new / old) - by_chance), 0.0)


def counts_by_period(
    audited: PolicyColumn, coding: object, column: Feature, period: Index, periods: int, weight: Floats
) -> Floats:
    """The counts of a `Tally`, with one row for each of the `periods`. `period` numbers each row's."""
    places, size = _bins(column, audited.edges, coding)
    counts = np.bincount(period * size + places, weight, periods * size)
    return counts.reshape(periods, size).astype(np.float64)


def _counts(column: Feature, edges: tuple[float, ...], coding: object, weight: Floats | None) -> Floats:
    if isinstance(column, Number) and weight is None:
        # Comparing with a few edges is several times as fast as searching among them.
        up_to = [np.count_nonzero(column.values <= edge) for edge in (*edges, np.inf)]
        return np.diff([0, *up_to, len(column.values)]).astype(np.float64)
    if isinstance(column, Category) and weight is None and len(column.levels) < len(column.codes):
        # Each level is put in its bin once, with its number of rows as its weight.
        weight = column.counts().astype(np.float64)
        column = Category(column.name, np.arange(len(weight), dtype=np.int32), column.levels)
    places, size = _bins(column, edges, coding)
    return np.bincount(places, weights=weight, minlength=size).astype(np.float64)


def _bins(column: Feature, edges: tuple[float, ...], coding: object) -> tuple[Index, int]:
    """Each row's bin, and the number of bins."""
    if isinstance(column, Category):
        assert isinstance(coding, CategoryCoding)
        return level_places(coding, column), len(coding.levels) + 1
    return np.where(column.blank, len(edges) + 1, np.searchsorted(edges, column.values)), len(edges) + 2
