"""The check `extreme-values`."""

from dataclasses import dataclass

import numpy as np

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.features import Number
from trueup.data.ranges import range_in_words
from trueup.data.running import each_part
from trueup.results.common import Finding
from trueup.stats.extremes import THRESHOLDS as GAP
from trueup.stats.extremes import extreme, rounded_range
from trueup.text import count, listed


@dataclass(frozen=True)
class ExtremeValueThresholds:
    """The value that decides between a note and a warning."""

    # A very large customer can be 10 times as far from the median as the next one. This far, it is a fault.
    warning_ratio: float = 100


THRESHOLDS = ExtremeValueThresholds()


class ExtremeValues(Evidence, frozen=True):
    """The number of extreme values: `count` in all, and `counts` for each column."""

    count: int
    counts: dict[str, int]


@dataclass(frozen=True)
class _Column:
    name: str
    count: int
    is_fault: bool
    words: str


def _test(facts: TableFacts) -> Outcome:
    numbers = facts.features.only(facts.columns).numbers
    if not numbers:
        return NotApplicable("The model has no number column.")
    examined = each_part(lambda column: _examine(column, facts), numbers, len(facts.features))
    found = [each for each in examined if each]
    if not found:
        return Passed(f"None of {count(len(numbers), 'number column')} has a value far from all the others.")
    faults, rest = ([each for each in found if each.is_fault == wanted] for wanted in (True, False))
    return [_finding(columns) for columns in (faults, rest) if columns]


def _examine(column: Number, facts: TableFacts) -> _Column | None:
    rows = np.flatnonzero(~column.blank)
    values = column.values[rows]
    marked = extreme(values)
    if not marked.any():
        return None
    distance = np.abs(values / 2 - np.median(values[~marked]) / 2)
    is_fault = distance.max() / THRESHOLDS.warning_ratio >= distance[~marked].max()
    size, first = int(marked.sum()), int(facts.inputs.table.position[rows[marked][0]]) + 1
    usual = range_in_words(*rounded_range(values[~marked].min(), values[~marked].max()), column.is_date)
    place = f"{'' if size == 1 else 'the first '}in data row {first:,}"
    return _Column(
        column.name, size, is_fault, f"{size:,} in `{column.name}` ({place}; the others lie {usual})"
    )


def _finding(columns: list[_Column]) -> Finding:
    total = sum(each.count for each in columns)
    return CHECK.finding(
        "warning" if columns[0].is_fault else "note",
        columns=(each.name for each in columns),
        message=f"{count(total, 'value lies', 'values lie')} very far from all the others: "
        f"{listed((each.words for each in columns), 4)}. The audit limits such values to a range that it learns "
        "from the training data, so they cannot dominate the model. No row is dropped.",
        fix="Look for a placeholder, another unit or a lost decimal mark. Correct those cells, or make them blank.",
        evidence=ExtremeValues(count=total, counts={each.name: each.count for each in columns}),
    )


CHECK = Check(
    name="extreme-values",
    casts_doubt_on="neither",
    evidence=(ExtremeValues,),
    rank=95,
    summary="Values in a number column that lie very far from all the others.",
    why="One placeholder such as 999999999 inflates a column's standard deviation so much that a linear model can no "
    "longer use the column. Many such values usually mean another unit, or a decimal mark that was lost.",
    how=f"Values are extreme if each is at least {GAP.distance_ratio:g} times as far from the median as any of the "
    "others, or a million times as large. A long tail without such a gap is not flagged. It is a warning from "
    f"{THRESHOLDS.warning_ratio:g} times as far. Before a column is scaled, its values are limited to the range of "
    "the ordinary training values, widened by half on each side. Tree models need no such limit.",
    fix="Correct the cells at their source, or make them blank. Limit them in your own pipeline too.",
    test=_test,
)
