"""A table's columns as NumPy arrays, before anything has been learnt from them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trueup.data.category_codes import coded
from trueup.data.running import each_part
from trueup.results.common import ColumnType
from trueup.stats.arrays import Floats, Index, Mask

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from trueup.data.table import Table

MICROSECONDS_A_DAY = 86_400e6
_MANY_ROWS, _FIRST_ROWS = 2_000, 50


@dataclass(frozen=True)
class Number:
    """A number column, or a date in days since 1970. A blank is NaN."""

    name: str
    values: Floats
    is_date: bool = False

    @property
    def blank(self) -> Mask:
        return np.isnan(self.values)

    def take(self, index: Index | slice) -> "Number":
        return Number(self.name, self.values[index], self.is_date)

    def distinct(self) -> tuple[Index, int]:
        """Return a code for each row, in increasing order of value with blanks last, and the number of codes."""
        # Whole numbers in a narrow range are counted several times as fast as they are sorted.
        if len(self.values) >= _MANY_ROWS and _are_whole(self.values[:_FIRST_ROWS]):
            low, high = float(self.values.min()), float(self.values.max())
            if high - low < len(self.values) and _are_whole(self.values):
                places = (self.values - low).astype(np.intp)
                rank = np.cumsum(np.bincount(places) > 0) - 1
                return rank[places], int(rank[-1]) + 1
        values, codes = np.unique(self.values, return_inverse=True)
        return codes, len(values)


def _are_whole(values: Floats) -> bool:
    return bool((np.rint(values) == values).all())


@dataclass(frozen=True)
class Category:
    """A category or text column. `codes` are indices into the sorted `levels`, and a blank is `len(levels)`."""

    name: str
    codes: "NDArray[np.int8 | np.int32]"
    levels: pl.Series

    @property
    def blank(self) -> Mask:
        return np.asarray(self.codes == len(self.levels))

    def take(self, index: Index | slice) -> "Category":
        return Category(self.name, self.codes[index], self.levels)

    def distinct(self) -> tuple[Index, int]:
        """Return a code for each row, counting only the levels present and with blanks last, and the number of
        codes.
        """
        if len(self.levels) > 8 * len(self.codes):
            values, codes = np.unique(self.codes, return_inverse=True)
            return codes, len(values)
        rank = np.cumsum(self.counts() > 0) - 1
        return rank[self.codes], int(rank[-1]) + 1

    def counts(self) -> Index:
        """Return the number of rows in each level, followed by the number of blanks."""
        return np.bincount(self.codes, minlength=len(self.levels) + 1)

    def as_enum(self) -> pl.Series:
        levels = pl.concat([self.levels, self.levels.clear(1)]).cast(pl.Enum(self.levels))
        return levels.gather(self.codes).alias(self.name)

    def level(self, code: int) -> str | None:
        return None if code == len(self.levels) else str(self.levels[int(code)])

    def code(self, level: str | None) -> int:
        """Return a level's code, or -1 if it is not among the levels. None means a blank."""
        if level is None:
            return len(self.levels)
        place = bisect_left(self.levels, level)
        return place if place < len(self.levels) and self.levels[place] == level else -1

    def codes_of(self, levels: Sequence[str | None]) -> list[int]:
        """The `code` of each level. Where the column has few, they are looked up much faster in a dictionary."""
        if len(self.levels) > 50 * len(levels):
            return [self.code(level) for level in levels]
        known = {level: code for code, level in enumerate([*self.levels.to_list(), None])}
        return [known.get(level, -1) for level in levels]


Feature = Number | Category


@dataclass(frozen=True)
class Features:
    """Named columns of equal length. Indexing with positions gives those rows."""

    columns: dict[str, Feature]
    rows: int

    @classmethod
    def of(cls, table: "Table", names: Iterable[str]) -> "Features":
        columns = each_part(
            lambda cells: feature_of(cells, table.types[cells.name]),
            map(table.frame.get_column, names),
            len(table),
        )
        return cls({column.name: column for column in columns}, len(table))

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.columns.values())

    def __getitem__(self, index: Index | slice) -> "Features":
        rows = len(range(self.rows)[index] if isinstance(index, slice) else index)
        return Features({name: column.take(index) for name, column in self.columns.items()}, rows)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def numbers(self) -> list[Number]:
        return [column for column in self if isinstance(column, Number)]

    @property
    def categories(self) -> list[Category]:
        return [column for column in self if isinstance(column, Category)]

    def number(self, name: str) -> Number:
        column = self.columns[name]
        assert isinstance(column, Number)
        return column

    def category(self, name: str) -> Category:
        column = self.columns[name]
        assert isinstance(column, Category)
        return column

    def only(self, names: Iterable[str]) -> "Features":
        """Return the named columns, in the table's order."""
        wanted = set(names)
        return Features({name: column for name, column in self.columns.items() if name in wanted}, self.rows)

    def without(self, names: Iterable[str]) -> "Features":
        return self.only(self.columns.keys() - set(names))

    def replacing(self, column: Feature) -> "Features":
        return Features({**self.columns, column.name: column}, self.rows)


def feature_of(series: pl.Series, kind: ColumnType) -> Feature:
    """Convert one typed column of a Table to a Number or a Category."""
    if kind == "number":
        return Number(series.name, series.to_numpy())
    if kind == "date":
        return Number(
            series.name, series.dt.epoch("us").cast(pl.Float64).to_numpy() / MICROSECONDS_A_DAY, True
        )
    return Category(series.name, *coded(series))
