"""The range of a number column in the audited data, and the new values that lie outside it."""

from dataclasses import dataclass

import numpy as np

from trueup.data.features import Number
from trueup.results.policy import NumberCoding, Policy, Range
from trueup.stats.arrays import Floats, Index, Mask
from trueup.stats.extremes import THRESHOLDS, extreme, rounded_range

# A policy of the first release has no ranges. Its model limits a value at this many standard deviations.
_STANDARD_DEVIATIONS = 30


def audited_range(column: Number) -> Range | None:
    """The range of the column's ordinary values, or None if it has no two different ones."""
    known = column.values[~column.blank]
    if not len(known) or known.min() == known.max():
        return None
    ordinary = known[~extreme(known)]
    low, high = rounded_range(ordinary.min(), ordinary.max())
    return Range(column.name, low, high, float(_outside(Range(column.name, low, high), known).mean()))


def ranges_of(policy: Policy) -> dict[str, Range]:
    """The policy's ranges by column. For a policy without any, wide ones are made from its means and scales."""
    if policy.ranges or policy.encoding is None:
        return {each.column: each for each in policy.ranges}
    half = _STANDARD_DEVIATIONS / 2
    return {
        each.column: Range(
            each.column, *rounded_range(each.mean - half * each.scale, each.mean + half * each.scale)
        )
        for each in policy.encoding.columns
        if isinstance(each, NumberCoding)
    }


@dataclass(frozen=True)
class Strays:
    """How many `rows` of a column lie well outside its audited range, and the position of the `first`.

    If they are `far`, no long tail would reach them. Those of several batches can be added.
    """

    audited: Range
    is_date: bool
    rows: int
    first: int
    far: bool

    @classmethod
    def of(cls, audited: Range, column: Number, position: Index) -> "tuple[Strays, Mask]":
        """Count them among rows with these positions, and mark them."""
        outside = _outside(audited, column.values)
        middle, half = audited.low / 2 + audited.high / 2, audited.high / 2 - audited.low / 2
        far = np.abs(column.values[outside] - middle) >= THRESHOLDS.distance_ratio * half
        return cls(
            audited, column.is_date, len(far), int(position[outside.argmax()]), bool(far.any())
        ), outside

    def __add__(self, other: "Strays") -> "Strays":
        first = self.first if self.rows else other.first
        return Strays(self.audited, self.is_date, self.rows + other.rows, first, self.far or other.far)


def _outside(audited: Range, values: Floats) -> Mask:
    """Whether each value is beyond the range by over half its width. A range above 0 ends at half its lower end."""
    margin = audited.high / 2 - audited.low / 2
    least = audited.low - (min(margin, audited.low / 2) if audited.low >= 0 else margin)
    return (values < least) | (values > audited.high + margin)


def range_in_words(low: float, high: float, is_date: bool) -> str:
    """'between 0 and 80'. Dates, which are days since 1970, are given as years."""
    if not is_date:
        return f"between {low:,.15g} and {high:,.15g}"
    first, last = (int(1970 + end // 365.25) for end in (low, high))
    return f"in {first}" if first == last else f"between {first} and {last}"
