"""Turning columns into a model's matrix, with fills, scales and levels learnt from training rows alone."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from trueup.data.features import Category, Features, Number
from trueup.data.formula import fill_blanks
from trueup.results.policy import CategoryCoding, Encoding, Formula, NumberCoding
from trueup.stats.arrays import Floats, Index

Layout = Literal["dense", "codes"]

MOST_LEVELS: dict[Layout, int] = {"dense": 50, "codes": 250}
# How far from the training mean, in standard deviations, a value may pull a scale-sensitive model.
_FARTHEST = 30.0


@dataclass(frozen=True)
class Matrix:
    """Encoded rows. `source` names the table column behind each matrix column; `coded` lists the category codes."""

    values: Floats
    source: tuple[str, ...]
    coded: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Index) -> "Matrix":
        return Matrix(self.values[index], self.source, self.coded)


def fewest_rows(rows: int) -> int:
    """The rows that a level needs to be kept by name. Rarer ones teach little and may name a person."""
    return min(max(rows // 100, 5), 10)


def learn_encoding(features: Features, layout: Layout, fills: tuple[Formula, ...] = ()) -> Encoding:
    """Learn how to encode these columns. A formula fills its column's blanks first, where its sources are here."""
    fills = tuple(fill for fill in fills if {fill.column, *fill.sources} <= features.columns.keys())
    columns = tuple(
        _learn_number(column) if isinstance(column, Number) else _learn_category(column, MOST_LEVELS[layout])
        for column in fill_blanks(features, fills)
    )
    return Encoding(layout, columns, fills)


def _learn_number(column: Number) -> NumberCoding:
    blank = column.blank
    known = column.values[~blank]
    if not len(known):
        return NumberCoding(column.name, 0.0, False, 0.0, 1.0)
    fill = float(np.median(known))
    # Scaled by the largest value first, so that squaring cannot overflow.
    size = float(np.abs(known).max()) or 1.0
    filled = np.where(blank, fill, column.values) / size
    scale = float(filled.std()) * size if np.ptp(filled) else 1.0
    return NumberCoding(column.name, fill, bool(blank.any()), float(filled.mean()) * size, scale)


def _learn_category(column: Category, most: int) -> CategoryCoding:
    counts = column.counts()
    common = np.flatnonzero(counts >= fewest_rows(len(column.codes)))
    kept = common[np.argsort(-counts[common], kind="stable")][:most]
    shares = tuple((counts[kept] / len(column.codes)).tolist())
    return CategoryCoding(column.name, tuple(column.level(code) for code in kept), shares)


def level_places(coding: CategoryCoding, column: Category) -> Index:
    """Each row's place in the coding's levels. Rare and unseen levels share the place after the last."""
    places = np.full(len(column.levels) + 2, len(coding.levels))
    # A level that these rows lack has code -1, which lands on the spare last entry.
    places[[column.code(level) for level in coding.levels]] = np.arange(len(coding.levels))
    return places[column.codes]


def encode(encoding: Encoding, features: Features) -> Matrix:
    """The float64 matrix of these rows."""
    features = fill_blanks(features, encoding.fills)
    dense = encoding.layout == "dense"
    source = matrix_sources(encoding)
    values = np.zeros((len(features), len(source)), order="F")
    coded: list[int] = []
    at = 0
    for coding in encoding.columns:
        if isinstance(coding, NumberCoding):
            column = features.number(coding.column)
            filled = np.where(column.blank, coding.fill, column.values)
            values[:, at] = (
                np.clip((filled - coding.mean) / coding.scale, -_FARTHEST, _FARTHEST) if dense else filled
            )
            if coding.flag_blank:
                values[:, at + 1] = column.blank
        elif dense:
            places = level_places(coding, features.category(coding.column))
            for place in range(len(coding.levels)):
                values[:, at + place] = places == place
        else:
            values[:, at] = level_places(coding, features.category(coding.column))
            # Two levels need no search over subsets, so they are left to be split as a number.
            coded += [at] * (len(coding.levels) > 2)
        at += _width(coding, dense)
    return Matrix(values, source, tuple(coded))


def matrix_sources(encoding: Encoding) -> tuple[str, ...]:
    """The table column behind each matrix column."""
    dense = encoding.layout == "dense"
    return tuple(coding.column for coding in encoding.columns for _ in range(_width(coding, dense)))


def _width(coding: NumberCoding | CategoryCoding, dense: bool) -> int:
    if isinstance(coding, NumberCoding):
        return 1 + coding.flag_blank
    return max(len(coding.levels), 1) if dense else 1
