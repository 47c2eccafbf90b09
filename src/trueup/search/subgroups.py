"""The groups of customers that one column describes: a level of a category, a range of a number, or a blank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from trueup.data.distribution import audited_column
from trueup.data.encoding import level_places
from trueup.data.features import Category, Features, Number
from trueup.results.policy import CategoryCoding, Encoding
from trueup.stats.arrays import Floats, Index, Mask


@dataclass(frozen=True)
class Subgroups:
    """One column in bins. Each group has a row of `members`, which marks its bins, and a description.

    A description continues the words "customers with".
    """

    column: str
    bins: Index
    members: Mask
    descriptions: tuple[str, ...]

    def sums(self, rows: Index, amounts: Floats) -> Floats:
        """Each group's sum of the `amounts` of these rows."""
        return np.asarray(self.members @ np.bincount(self.bins[rows], amounts, self.members.shape[1]))

    def rows_of(self, group: int) -> Mask:
        return np.asarray(self.members[group][self.bins])


def subgroups_of(features: Features, encoding: Encoding, sample: Index) -> list[Subgroups]:
    """The groups of each encoded column. Only the encoding's levels and rounded deciles of `sample` are named."""
    found = []
    for coding in encoding.columns:
        if isinstance(coding, CategoryCoding):
            found.append(_of_category(features.category(coding.column), coding))
        else:
            found.append(_of_number(features.number(coding.column), sample))
    return [each for each in found if each.descriptions]


def _of_category(column: Category, coding: CategoryCoding) -> Subgroups:
    def groups() -> Iterator[tuple[Mask, str]]:
        for place, level in enumerate(coding.levels):
            own = np.arange(len(coding.levels) + 1) == place
            yield own, f"`{column.name}` blank" if level is None else f"`{column.name}` = `{level}`"
            if len(coding.levels) > 2 or sum(coding.shares) < 0.99:
                yield ~own, f"`{column.name}` " + ("filled" if level is None else f"other than `{level}`")

    return _collected(column.name, level_places(coding, column), list(groups()))


def _of_number(column: Number, sample: Index) -> Subgroups:
    own, name = column.take(sample), f"`{column.name}`"
    values = np.unique(own.values[~own.blank])
    is_flag = len(values) == 2 and values.tolist() == [0, 1]
    edges = (
        [0.0] if is_flag else [e for e in audited_column(own, "number", None, None).edges if e < values[-1]]
    )
    bins = np.where(column.blank, len(edges) + 1, np.searchsorted(edges, column.values))
    every = np.arange(len(edges) + 2)
    blank = every == len(edges) + 1
    groups = [(blank, f"{name} blank"), (~blank, f"{name} filled")] if own.blank.any() else []
    for place, edge in enumerate(edges):
        words = ("= 0", "= 1") if is_flag else _either_side(edge, column.is_date)
        groups += [(every <= place, f"{name} {words[0]}"), ((every > place) & ~blank, f"{name} {words[1]}")]
    return _collected(column.name, bins, groups)


def _either_side(edge: float, is_date: bool) -> tuple[str, str]:
    if is_date:
        day = date(1970, 1, 1) + timedelta(days=min(max(edge, -719_000), 2_900_000))
        return f"up to {day}", f"after {day}"
    return f"up to {edge:,.15g}", f"above {edge:,.15g}"


def _collected(name: str, bins: Index, groups: Sequence[tuple[Mask, str]]) -> Subgroups:
    members = np.array([own for own, _ in groups], dtype=bool)
    return Subgroups(name, bins.astype(np.int16), members, tuple(words for _, words in groups))
