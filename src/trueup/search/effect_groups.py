"""Finds the groups of customers whom an arm harms, or helps most, with allowance for every group that is tried."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trueup.search.subgroups import Subgroups
from trueup.stats.arrays import Floats, Index, Mask
from trueup.stats.intervals import z_for
from trueup.stats.uplift import CONTROL, Trial, average_effect


@dataclass(frozen=True)
class GroupThresholds:
    """What it takes to name a group."""

    # The chance of naming a harmed group where there is none. Groups of one column get half, and those of two the rest.
    level: float = 0.025
    # In each arm, a group must be expected to hold this many of either outcome, or its test would be unreliable.
    fewest_events: int = 10
    # Pairs are formed of this many columns, those with the clearest groups of their own.
    paired_columns: int = 5
    most_groups: int = 3


THRESHOLDS = GroupThresholds()


@dataclass(frozen=True)
class EffectGroup:
    """A group that stands out. `description` continues the words "customers with".

    `reach` is half the width of the effect's interval, which allows for so many `comparisons`.
    """

    description: str
    columns: tuple[str, ...]
    members: Mask
    control_rate: float
    rate: float
    reach: float
    comparisons: int


@dataclass(frozen=True)
class _Candidate:
    """A group of one or two columns, the z that it must pass, and by how much it does."""

    parts: tuple[tuple[Subgroups, int], ...]
    limit: float
    margin: float

    def rows(self) -> Mask:
        return np.asarray(np.logical_and.reduce([column.rows_of(group) for column, group in self.parts]))


def groups_tried(columns: Sequence[Subgroups]) -> tuple[int, int]:
    """How many groups of one column there are, and how many of two."""
    sizes = np.array([len(each.descriptions) for each in columns], dtype=np.int64)
    return int(sizes.sum()), int(sizes.sum() ** 2 - sizes @ sizes) // 2


def find_groups(
    columns: Sequence[Subgroups], trial: Trial, rows: Index, arm: int, searches: int, harmed: bool
) -> Iterator[EffectGroup]:
    """Search these independent `rows` for groups whose effect is below zero, or above both zero and the average.

    If the arm does harm on average, a harmed group must be below that average. Each further group must stand out
    among the customers of no earlier one too. The tests allow for this being one of so many `searches`.
    """
    average = average_effect(trial, arm)
    usual = (average.value if average.shown_below(searches) else 0.0) if harmed else max(average.value, 0.0)
    sign = -1 if harmed else 1
    tries = [2 * tried * searches for tried in groups_tried(columns)]
    limits = [z_for(each, THRESHOLDS.level) for each in tries]
    compared = (trial.arm == CONTROL) | (trial.arm == arm)
    rows, independent = rows[compared[rows]], trial.independent_rows()
    for _ in range(THRESHOLDS.most_groups if columns else 0):
        best = _clearest(columns, rows, _amounts(trial[rows], arm), usual, sign, limits)
        if best.margin <= 0:
            return
        members = best.rows()
        sums = _amounts(trial[independent[members[independent]]], arm).sum(axis=1)
        control_rate, rate, error = map(float, _compared(sums))
        if sign * (control_rate - rate - usual) > best.limit * error:
            yield EffectGroup(
                description=" and ".join(column.descriptions[group] for column, group in best.parts),
                columns=tuple(column.column for column, _ in best.parts),
                members=members,
                control_rate=control_rate,
                rate=rate,
                reach=best.limit * error,
                comparisons=tries[len(best.parts) - 1],
            )
        rows = rows[~members[rows]]


def _amounts(trial: Trial, arm: int) -> Floats:
    """For the control and then the arm: each row's weight, and its square, by themselves and times the outcome."""
    weights = [(trial.arm == each) / trial.probability for each in (CONTROL, arm)]
    return np.array([each for w in weights for each in (w, w * trial.y, w**2, w**2 * trial.y)])


def _compared(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """From groups' sums of `_amounts`: the two rates, and their difference's error, which is infinite if too few."""
    weight, events, squares, square_events = (sums[place::4] for place in range(4))
    with np.errstate(all="ignore"):
        rate, size = events / weight, weight**2 / squares
        pooled = (rate * size).sum(axis=0) / size.sum(axis=0)
        apart = ((square_events * (1 - 2 * rate) + rate**2 * squares) / weight**2).sum(axis=0)
        variance = np.maximum(apart, pooled * (1 - pooled) * (1 / size).sum(axis=0))
        enough = size.min(axis=0) * np.minimum(pooled, 1 - pooled) >= THRESHOLDS.fewest_events
        return np.nan_to_num(rate[0]), np.nan_to_num(rate[1]), np.where(enough, np.sqrt(variance), np.inf)


def _clearest(
    columns: Sequence[Subgroups],
    rows: Index,
    amounts: Floats,
    usual: float,
    sign: int,
    limits: Sequence[float],
) -> _Candidate:
    """The group that passes its limit by the most."""

    def best_of(own: Sequence[Subgroups], sums: Floats) -> _Candidate:
        control_rate, rate, error = _compared(sums)
        z, limit = sign * (control_rate - rate - usual) / error, limits[len(own) - 1]
        groups = map(int, np.unravel_index(z.argmax(), z.shape))
        return _Candidate(tuple(zip(own, groups, strict=True)), limit, float(z.max()) - limit)

    singles = [
        best_of([column], np.array([column.sums(rows, each) for each in amounts])) for column in columns
    ]
    singles.sort(key=lambda each: -each.margin)
    pairs = []
    for first, second in combinations((each.parts[0][0] for each in singles[: THRESHOLDS.paired_columns]), 2):
        height, width = first.members.shape[1], second.members.shape[1]
        cells = first.bins[rows].astype(np.intp) * width + second.bins[rows]
        table = np.array(
            [np.bincount(cells, each, height * width).reshape(height, width) for each in amounts]
        )
        pairs.append(best_of([first, second], first.members @ table @ second.members.T))
    return max((singles[0], *pairs), key=lambda each: each.margin)
