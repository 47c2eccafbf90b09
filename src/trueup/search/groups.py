"""Groups of rows, such as one customer's: those that the user named, and columns that behave like a group's key."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy

from trueup.data.features import Category, Feature, Features, Number, feature_of
from trueup.data.names import named_as_key
from trueup.errors import InputError
from trueup.options.shared import compile_group_pattern
from trueup.stats.arrays import Floats, Index, Labels
from trueup.stats.intervals import z_for

# All of an identifier but its last part: the subject in `S01_3`, the account in `1042-B`.
PREFIX = r"^(.+)[-_./:# ][^-_./:# ]+$"
_MOST_CANDIDATES = 3


@dataclass(frozen=True)
class GroupThresholds:
    """What decides that a column is the key of a group."""

    # With fewer groups of several rows, the column is an ordinary category.
    fewest_groups: int = 15
    # So it is if one group holds more than this share of the rows.
    largest_group: float = 0.1
    # At least this share of the rows must be in a group with another row, or grouping changes nothing.
    least_grouped: float = 0.1
    # The intraclass correlation of the labels that an identifier needs, and the higher one for any other column.
    identifier_correlation: float = 0.1
    other_correlation: float = 0.3


THRESHOLDS = GroupThresholds()


@dataclass(frozen=True)
class Grouping:
    """Each row's group, from a column or from the part of it that `pattern` captures.

    `intraclass_correlation` is the correlation of the labels within a group. `is_key` says that
    the column is an identifier, or is numbered without gaps as a list of subjects is, and so is no measurement.
    """

    column: str
    pattern: str | None
    groups: Index
    intraclass_correlation: float
    is_key: bool


def groups_of(column: Feature, pattern: str | None = None) -> Index:
    """A number for each row's group. A row with a blank is a group by itself."""
    if pattern is not None:
        column = _captured(column, pattern)
    codes, size = column.distinct()
    return np.where(column.blank, size + np.arange(len(codes)), codes)


def _captured(column: Feature, pattern: str) -> Category:
    """The pattern's first group, or its whole match. Values that it does not match stand for themselves."""
    if isinstance(column, Number):
        as_text = (
            pl.Series(column.name, column.values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
        )
        column = feature_of(as_text, "category")
    assert isinstance(column, Category)
    found = matched(column.levels, pattern)
    if not found.count():
        raise InputError(f"--group-pattern: `{pattern}` matches no value of `{column.name}`.")
    keys = found.replace("", None).fill_null(column.levels)
    keyed = feature_of(keys.extend_constant(None, 1), "category")
    assert isinstance(keyed, Category)
    return Category(column.name, keyed.codes[column.codes], keyed.levels)


def matched(cells: pl.Series, pattern: str) -> pl.Series:
    """The pattern's first group in each cell, or its whole match. It is null where the pattern does not match."""
    if pattern == PREFIX:  # Polars is much faster, but reads a user's pattern by other rules.
        return cells.str.extract(PREFIX)
    compiled = compile_group_pattern(pattern)
    levels = cells.drop_nulls().unique()
    found = [
        each and (each[min(compiled.groups, 1)] or "") for each in map(compiled.search, levels.to_list())
    ]
    return cells.replace_strict(levels, pl.Series(found, dtype=pl.String), default=None)


def joined(first: Index | None, second: Index | None) -> Index | None:
    """Groups in which rows are together if either grouping has them together."""
    if first is None or second is None:
        return second if first is None else first
    offset = int(first.max()) + 1
    return linked(first, offset + second, offset + int(second.max()) + 1)[first]


def linked(ones: Index, others: Index, size: int) -> Index:
    """The connected component of each of `size` nodes, in the graph with an edge from each `ones[i]` to `others[i]`."""
    links = scipy.sparse.coo_array((np.ones(len(ones), bool), (ones, others)), shape=(size, size))
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1], dtype=np.intp)


def find_groupings(
    features: Features, y: Labels, rows: Index, identifiers: Collection[str]
) -> list[Grouping]:
    """Columns that behave like the key of a customer or a subject in these rows, by falling intraclass correlation."""
    z = z_for(len(features.names))
    found: list[Grouping] = []
    for column, pattern in _candidates(features, rows, identifiers):
        if any(each.column == column.name for each in found):
            # The whole identifier repeats, so its first part would join different customers.
            continue
        groups = groups_of(column.take(rows), pattern)
        sizes = np.bincount(groups)
        if (
            np.count_nonzero(sizes > 1) < THRESHOLDS.fewest_groups
            or sizes.max() > THRESHOLDS.largest_group * len(rows)
            or np.mean(sizes[groups] > 1) < THRESHOLDS.least_grouped
        ):
            continue
        is_identifier = column.name in identifiers
        intraclass_correlation, strength = _intraclass_correlation(
            _unexplained(column, y, rows, is_identifier), groups
        )
        repeated_key = is_identifier and pattern is None and named_as_key(column.name)
        least = (
            THRESHOLDS.identifier_correlation
            if is_identifier and not pattern
            else THRESHOLDS.other_correlation
        )
        if repeated_key or (strength > z and intraclass_correlation >= least):
            found.append(
                Grouping(
                    column.name,
                    pattern,
                    groups_of(column, pattern),
                    intraclass_correlation,
                    is_identifier or _numbered(column),
                )
            )
    return sorted(found, key=lambda grouping: -grouping.intraclass_correlation)[:_MOST_CANDIDATES]


def _numbered(column: Feature) -> bool:
    """Whether every value is about as common as any other, and a number's values leave few gaps."""
    sizes = np.bincount(column.distinct()[0])
    spread = float(np.nanmax(column.values) - np.nanmin(column.values)) if isinstance(column, Number) else 0.0
    return bool(sizes.var() <= sizes.mean() and spread <= 1.1 * len(sizes))


def _candidates(
    features: Features, rows: Index, identifiers: Collection[str]
) -> Iterator[tuple[Feature, str | None]]:
    for column in features:
        if isinstance(column, Number):
            values = column.values[rows[:1000]]
            if not column.is_date and np.array_equal(values, np.rint(values), equal_nan=True):
                yield column, None
        elif len(column.levels) >= THRESHOLDS.fewest_groups:
            yield column, None
            if (
                column.name in identifiers
                and len(column.levels) <= 200_000
                and column.levels.str.contains(PREFIX).all()
            ):
                yield column, PREFIX


def _unexplained(column: Feature, y: Labels, rows: Index, is_identifier: bool) -> Floats:
    """The labels minus their mean. For a quantity, its smooth trend is subtracted, since that is no sign of groups."""
    labels = y[rows].astype(np.float64)
    if is_identifier or not isinstance(column, Number):
        return labels - float(labels.mean())
    codes, size = column.take(rows).distinct()
    bins = codes * min(size // 5 + 1, 20) // size
    return np.asarray(labels - (np.bincount(bins, labels) / np.maximum(np.bincount(bins), 1))[bins])


def _intraclass_correlation(residual: Floats, groups: Index) -> tuple[float, float]:
    """The intraclass correlation, each row counting equally, and its z against no correlation."""
    sizes = np.bincount(groups)
    shared = sizes > 1
    cross = (np.bincount(groups, residual) ** 2 - np.bincount(groups, residual**2))[shared] / (
        sizes[shared] - 1
    )
    variance = float(np.mean(residual**2))
    if not variance:
        return 0.0, 0.0
    intraclass_correlation = float(cross.sum() / sizes[shared].sum()) / variance
    return intraclass_correlation, intraclass_correlation * float(
        sizes[shared].sum() / np.sqrt(np.sum(2 * sizes[shared] / (sizes[shared] - 1)))
    )
