"""Encoding columns as a model's matrix. Imputed values, scales and levels are learnt from training data only."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from trueup.data.features import Category, Features, Number
from trueup.data.formula import fill_blanks
from trueup.results.policy import CategoryCoding, Encoding, Formula, NumberCoding
from trueup.stats.arrays import Floats, Index
from trueup.stats.extremes import blurred, ordinary_ends, rounded_range

Layout = Literal["dense", "codes"]
Item = TypeVar("Item")
_Limits = tuple[float | None, float | None]

_CELLS_A_BLOCK = 250_000
_LARGE_CELLS, _CELLS_A_RUN = 10_000_000, 2_000_000
MOST_LEVELS: dict[Layout, int] = {"dense": 50, "codes": 250}
# Scaled values are clipped at this many standard deviations, also where a column has no limits of its own.
_MAX_Z_SCORE = 30.0


@dataclass(frozen=True)
class Matrix:
    """Encoded rows.

    `source` names the table column of each matrix column, and `coded` indexes those with category codes.
    """

    values: Floats
    source: tuple[str, ...]
    coded: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Index) -> "Matrix":
        return Matrix(self.values[index], self.source, self.coded)


def fewest_rows(rows: int) -> int:
    """How many of so many rows, or customers, must share a value. A rarer one teaches little and may identify them."""
    return min(max(rows // 100, 5), 10)


def learn_encoding(
    features: Features,
    layout: Layout,
    fills: tuple[Formula, ...] = (),
    withheld: Collection[tuple[str, str]] = (),
) -> Encoding:
    """Learn how to encode these columns.

    Each formula in `fills` first fills its column's blanks, if its sources are present. The levels in `withheld`,
    each with its column, are pooled with the rare ones, so that the encoding never holds them.
    """
    fills = tuple(
        fill
        for fill in fills
        if {fill.column, *fill.sources} <= features.columns.keys() and not names_any(fill, withheld)
    )
    features = fill_blanks(features, fills)
    codings: dict[str, NumberCoding | CategoryCoding] = {
        coding.column: coding
        for block in _blocks(features.numbers, len(features))
        for coding in _learn_numbers(block)
    }
    codings |= {
        column.name: _learn_category(column, MOST_LEVELS[layout], withheld) for column in features.categories
    }
    return Encoding(layout, tuple(codings[name] for name in features.names), fills)


def names_any(formula: Formula, levels: Collection[tuple[str, str]]) -> bool:
    """Whether the formula tests for one of these levels, each of which comes with its column."""
    return any((each.column, each.level) in levels for term in formula.terms for each in term.factors)


def _blocks(items: Sequence[Item], rows: int) -> Iterator[Sequence[Item]]:
    """Split columns into blocks of about equal cell count, which is fast on wide tables and saves memory on long
    ones.
    """
    size = max(_CELLS_A_BLOCK // max(rows, 1), 1)
    return (items[start : start + size] for start in range(0, len(items), size))


def _learn_numbers(columns: Sequence[Number]) -> Iterator[NumberCoding]:
    values = np.array([column.values for column in columns])
    blank = np.isnan(values)
    # NumPy sorts faster than it finds a median, and puts blanks last.
    ordered, known = np.sort(values, axis=1), np.count_nonzero(~blank, axis=1)
    below, above = (ordered[np.arange(len(values)), place // 2] for place in (known - 1, known))
    fill = np.where(known > 0, below / 2 + above / 2, 0.0)
    limits = [_limits(low, high) for low, high in zip(*ordinary_ends(ordered, fill), strict=True)]
    np.copyto(values, fill[:, None], where=blank)
    _clip(values, limits)
    _clip(fill[:, None], limits)
    # Scaled by the largest value first, so that squaring cannot overflow.
    size = np.maximum(np.abs(values).max(axis=1), 1e-300)
    values /= size[:, None]
    scale = np.where(np.ptp(values, axis=1) > 0, values.std(axis=1) * size, 1.0)
    fill = np.array([blurred(*pair) for pair in zip(fill.tolist(), scale.tolist(), strict=True)])
    figures = (fill, blank.any(axis=1) & ~blank.all(axis=1), values.mean(axis=1) * size, scale)
    names = (column.name for column in columns)
    return map(NumberCoding, names, *(each.tolist() for each in figures), *zip(*limits, strict=True))


def _limits(least: float, greatest: float) -> _Limits:
    """The range of the ordinary values, widened by half on each side. A column with one value gets no limits."""
    low, high = rounded_range(least, greatest)
    margin = high / 2 - low / 2
    return (low - margin, high + margin) if 0 < margin < 1e300 else (None, None)


def _clip(columns: Floats, limits: Sequence[_Limits]) -> None:
    """Limit each row of `columns` in place."""
    low, high = np.array(limits, dtype=np.float64).T[:, :, None]
    # A missing limit has become NaN, which these two functions ignore.
    np.fmin(np.fmax(columns, low, out=columns), high, out=columns)


def _learn_category(column: Category, most: int, withheld: Collection[tuple[str, str]]) -> CategoryCoding:
    counts = column.counts()
    common = np.flatnonzero(counts >= fewest_rows(len(column.codes)))
    if withheld:
        common = common[[(column.name, column.level(code) or "") not in withheld for code in common.tolist()]]
    kept = common[np.argsort(-counts[common], kind="stable")][:most]
    shares = tuple((counts[kept] / len(column.codes)).tolist())
    return CategoryCoding(column.name, tuple(column.level(code) for code in kept), shares)


def level_places(coding: CategoryCoding, column: Category) -> Index:
    """Return each row's index into the coding's levels. Rare and unseen levels get `len(coding.levels)`."""
    places = np.full(len(column.levels) + 2, len(coding.levels))
    # A level that these rows lack has code -1, which writes to the unused last entry.
    places[column.codes_of(coding.levels)] = np.arange(len(coding.levels))
    return places.take(column.codes)


def encode(encoding: Encoding, features: Features) -> Matrix:
    """Apply an encoding to features, and return a float64 matrix."""
    features = fill_blanks(features, encoding.fills)
    dense = encoding.layout == "dense"
    source = matrix_sources(encoding)
    values = np.zeros((len(features), len(source)), order="F")
    starts = np.cumsum([0, *(_width(coding, dense) for coding in encoding.columns)]).tolist()
    placed = list(zip(starts, encoding.columns, strict=False))
    for block in _blocks(
        [(at, coding) for at, coding in placed if isinstance(coding, NumberCoding)], len(features)
    ):
        _encode_numbers(block, features, values, dense)
    coded = []
    for at, coding in placed:
        if isinstance(coding, CategoryCoding):
            places = level_places(coding, features.category(coding.column))
            if dense:
                values[:, at : at + len(coding.levels)] = (np.arange(len(coding.levels))[:, None] == places).T
            else:
                values[:, at] = places
                # Two levels need no search over subsets, so they are left to be split as a number.
                coded += [at] * (len(coding.levels) > 2)
    return Matrix(values, source, tuple(coded))


def encode_for_fitting(encoding: Encoding, features: Features) -> Matrix:
    """As `encode`, but a large scaled matrix is float32 and stored by rows, so that solvers need not copy it."""
    source = matrix_sources(encoding)
    if encoding.layout != "dense" or len(features) * len(source) < _LARGE_CELLS:
        return encode(encoding, features)
    values: Any = np.empty((len(features), len(source)), dtype=np.float32)
    for rows in np.array_split(np.arange(len(features)), 1 + values.size // _CELLS_A_RUN):
        values[rows[0] : rows[-1] + 1] = encode(encoding, features[rows]).values
    return Matrix(values, source)


def _encode_numbers(
    block: Sequence[tuple[int, NumberCoding]], features: Features, into: Floats, scaled: bool
) -> None:
    at = np.array([start for start, _ in block])
    fill, mean, scale, flagged = np.array([(c.fill, c.mean, c.scale, c.flag_blank) for _, c in block]).T[
        :, :, None
    ]
    values = np.array([features.number(coding.column).values for _, coding in block], dtype=np.float64)
    blank = np.isnan(values)
    np.copyto(values, fill, where=blank)
    if scaled:
        _clip(values, [(coding.low, coding.high) for _, coding in block])
        values -= mean
        values /= scale
        np.clip(values, -_MAX_Z_SCORE, _MAX_Z_SCORE, out=values)
    into.T[at] = values
    into.T[at[flagged[:, 0] > 0] + 1] = blank[flagged[:, 0] > 0]


def matrix_sources(encoding: Encoding) -> tuple[str, ...]:
    """Return the name of the table column that each matrix column comes from."""
    dense = encoding.layout == "dense"
    return tuple(coding.column for coding in encoding.columns for _ in range(_width(coding, dense)))


def _width(coding: NumberCoding | CategoryCoding, dense: bool) -> int:
    if isinstance(coding, NumberCoding):
        return 1 + coding.flag_blank
    return max(len(coding.levels), 1) if dense else 1
