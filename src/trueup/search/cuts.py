"""Cuts a column into a few cells that can be named: the common levels of a category, or ranges of a number."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trueup.data.features import Category, Feature, Number
from trueup.data.privacy import Gate
from trueup.stats.arrays import Floats, Index, Mask

# A rate among fewer rows than this would say too much about each customer.
FEWEST_ROWS = 20
# A number with no more different values than this, such as a rating, gets a cell for each.
_FEW_VALUES = 12
_BLANK, _OTHER = "blank", "other values"


@dataclass(frozen=True)
class Condition:
    """The rows whose cell of `column` is from `first` to `last`. `value` describes them; a level is `quoted`."""

    column: str
    first: int
    last: int
    value: str
    quoted: bool = False

    @property
    def name(self) -> str:
        if self.value == _OTHER and not self.quoted:
            return f"`{self.column}` has one of its rarer values"
        return f"`{self.column}` is " + (f"`{self.value}`" if self.quoted else self.value)

    def holds(self, cells: Index) -> Mask:
        return (self.first <= cells) & (cells <= self.last)


@dataclass(frozen=True)
class LevelCut:
    """A cell for each of the `kept` codes of a category, and a last one for all others."""

    column: Category
    kept: Index

    @property
    def size(self) -> int:
        return len(self.kept) + 1

    def cells(self, rows: Index) -> Index:
        cell_of = np.full(len(self.column.levels) + 1, len(self.kept))
        cell_of[self.kept] = np.arange(len(self.kept))
        return cell_of[self.column.codes[rows]]

    def each_cell(self) -> list[Condition]:
        levels, name = map(self.column.level, self.kept), self.column.name
        named = [
            Condition(name, cell, cell, _BLANK if level is None else level, level is not None)
            for cell, level in enumerate(levels)
        ]
        return [*named, Condition(name, len(named), len(named), _OTHER)]

    def conditions(self) -> list[Condition]:
        """Every group that a search may try."""
        return self.each_cell()


@dataclass(frozen=True)
class RangeCut:
    """The cells of a number: up to the first of the `edges`, between each two, above the last, and blank.

    `lone` has the value of each cell that holds only one.
    """

    column: Number
    edges: Floats
    lone: dict[int, float]

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    def cells(self, rows: Index) -> Index:
        values = self.column.values[rows]
        return np.where(np.isnan(values), self.size - 1, np.searchsorted(self.edges, values))

    def each_cell(self) -> list[Condition]:
        blank = Condition(self.column.name, self.size - 1, self.size - 1, _BLANK)
        return [*(self._range(cell, cell) for cell in range(self.size - 1)), blank]

    def conditions(self) -> list[Condition]:
        """Every group that a search may try: each cell, and each run of neighbouring cells."""
        return [*self.each_cell(), *(self._range(*ends) for ends in combinations(range(self.size - 1), 2))]

    def _range(self, first: int, last: int) -> Condition:
        if first == last and first in self.lone:
            return Condition(self.column.name, first, last, self._spell(self.lone[first]))
        return Condition(self.column.name, first, last, " and ".join(self._limits(first, last)) or "filled")

    def _limits(self, first: int, last: int) -> Iterator[str]:
        above, at_most = ("after", "up to") if self.column.is_date else ("above", "at most")
        if first > 0:
            yield f"{above} {self._spell(self.edges[first - 1])}"
        if last < len(self.edges):
            yield f"{at_most} {self._spell(self.edges[last])}"

    def _spell(self, value: float) -> str:
        return str(np.datetime64(int(np.floor(value)), "D")) if self.column.is_date else f"{value + 0.0:.12g}"


Cut = LevelCut | RangeCut


def cut(column: Feature, rows: Index, gate: Gate, ranges: int, levels: int) -> Cut:
    """Cut a column into about `ranges` ranges, or at most `levels` levels, learnt from `rows`.

    A value is named only if the privacy gate allows it. The ends of other ranges are rounded quantiles.
    """
    if isinstance(column, Category):
        codes = column.codes[rows].astype(np.intp)
        counts = _nameable_counts(codes, len(column.levels) + 1, rows, gate)
        commonest = np.argsort(-counts, kind="stable")[:levels]
        return LevelCut(column, np.sort(commonest[counts[commonest] > 0]))
    rows = rows[np.isfinite(column.values[rows])]
    values = column.values[rows]
    distinct = np.unique(values)
    if len(distinct) > _FEW_VALUES:
        edges = _rounded(np.quantile(values, np.linspace(0, 1, ranges + 1), method="lower"), column.is_date)
        return RangeCut(column, edges[(distinct[0] <= edges) & (edges < distinct[-1])], {})
    nameable = _nameable_counts(np.searchsorted(distinct, values), len(distinct), rows, gate) > 0
    # The rare values above the last common one join it, since they could not be shown alone.
    edges = distinct[nameable][:-1]
    cells = np.searchsorted(edges, distinct)
    alone = nameable & (np.bincount(cells)[cells] == 1) if len(distinct) else nameable
    return RangeCut(column, edges, dict(zip(cells[alone].tolist(), distinct[alone].tolist(), strict=True)))


def _nameable_counts(codes: Index, size: int, rows: Index, gate: Gate) -> Index:
    """The rows of each value, or 0 if too few customers have it."""
    counts = np.bincount(codes, minlength=size)
    return (
        np.where((counts >= FEWEST_ROWS) & gate.shared(codes, size, rows), counts, 0)
        if len(codes)
        else counts
    )


def _rounded(quantiles: Floats, is_date: bool) -> Floats:
    """The inner quantiles, each rounded to a power of ten that is below its distance from its neighbours."""
    distinct = np.unique(quantiles)
    gaps = np.diff(distinct)
    nearest = np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf))
    decimals = -np.floor(np.log10(nearest / 2))
    inner = np.isin(distinct, quantiles[1:-1])
    pairs = zip(distinct[inner].tolist(), decimals[inner].tolist(), strict=True)
    if is_date:
        # A date's range takes in the whole of its last day.
        return np.unique(np.nextafter(np.floor(distinct[inner]) + 1, -np.inf))
    return np.unique([round(value, int(digits)) for value, digits in pairs])
