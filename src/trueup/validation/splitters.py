"""The ways to split rows into training and test rows, behind one protocol.

Replay uses this module in a traced program's environment. It therefore runs on Python 3.8 and NumPy 1.21, and
imports scikit-learn only inside the two splitters that call it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Union

import numpy as np

from trueup.errors import InputError
from trueup.stats.arrays import Floats, Index, Labels
from trueup.text import count
from trueup.validation.loop import Split

FOLDS = 5
HOLDOUT_SHARE = 0.2
_ATTEMPTS = 30
_NO_PERIOD = (
    "--horizon leaves no period to test on. The holdout and the folds each need an earlier period whose outcomes "
    "were already final, so the table must span about three horizons. Shorten it, or add earlier snapshots."
)


class Splitter(Protocol):
    """A way to split rows, once or into folds."""

    def split(self, rows: Index, y: Labels, seed: int, /) -> Sequence[Split]:
        """Split the positions `rows`. `y`, like any groups or times, has one entry for each position of the table."""
        ...


@dataclass(frozen=True)
class Holdout:
    """One split by scikit-learn's `train_test_split`, stratified by class, with `share` of the rows for testing.

    To repeat another call of that function, give its keyword `arguments` in place of `share`, with `stratify` as
    true or false. A `random_state` among them is used instead of the seed.
    """

    share: float = HOLDOUT_SHARE
    arguments: Mapping[str, Any] | None = None

    def split(self, rows: Index, y: Labels, seed: int) -> tuple[Split, ...]:
        from sklearn.model_selection import train_test_split

        arguments = {"test_size": self.share, "stratify": y[rows]}
        if self.arguments is not None:
            stratify = self.arguments.get("stratify") and np.unique(y[rows], return_counts=True)[1].min() > 1
            arguments = {**self.arguments, "stratify": y[rows] if stratify else None}
        train, test = train_test_split(rows, **{"random_state": seed, **arguments})
        return (Split(train, test),)


@dataclass(frozen=True)
class StratifiedFolds:
    """scikit-learn's `StratifiedKFold`, shuffled."""

    folds: int = FOLDS

    def split(self, rows: Index, y: Labels, seed: int) -> tuple[Split, ...]:
        from sklearn.model_selection import StratifiedKFold

        folds: Any = StratifiedKFold(self.folds, shuffle=True, random_state=seed).split(rows, y[rows])
        return tuple(Split(rows[train], rows[test], fold) for fold, (train, test) in enumerate(folds))


@dataclass(frozen=True)
class Shuffled:
    """Random folds, stratified by class and drawn `repeats` times. Rows with one number in `groups` stay together."""

    groups: Index | None = None
    repeats: int = 1
    folds: int = FOLDS

    def repeated(self, repeats: int) -> Shuffled:
        return replace(self, repeats=repeats)

    def holdout(self, y: Labels, seed: int) -> Split:
        """Split the whole table into training data and a holdout of about a fifth of the rows."""
        groups = self._groups(np.arange(len(y)))
        if self.groups is not None and groups.max() + 1 < FOLDS:
            raise InputError(
                f"The rows form {count(groups.max() + 1, 'group')}, and keeping groups whole needs at least {FOLDS}."
            )
        rng = np.random.default_rng([seed, 0])
        parts = _assign_folds_with_both_classes(y, groups, FOLDS, rng)
        parts = _assign_folds(y, groups, FOLDS, rng) if parts is None else parts
        sizes = np.bincount(parts, minlength=FOLDS)
        holdout = parts == np.argmin(np.where(sizes > 0, np.abs(sizes - HOLDOUT_SHARE * len(y)), np.inf))
        return Split(np.flatnonzero(~holdout), np.flatnonzero(holdout))

    def split(self, rows: Index, y: Labels, seed: int) -> tuple[Split, ...]:
        """The folds, of which there are fewer where so many cannot each hold both classes."""
        groups, labels = self._groups(rows), y[rows]
        for folds in range(self.folds, 1, -1):
            rng = np.random.default_rng([seed, 1])
            deals = [_assign_folds_with_both_classes(labels, groups, folds, rng) for _ in range(self.repeats)]
            if all(parts is not None for parts in deals):
                return tuple(
                    Split(rows[parts != fold], rows[parts == fold], fold, repeat)
                    for repeat, parts in enumerate(deals)
                    for fold in range(folds)
                )
        rarer = min(len(np.unique(groups[labels == side])) for side in (0, 1))
        raise InputError(
            f"No folds can each hold both classes: in the training data, one class lies in "
            f"{count(rarer, 'row' if self.groups is None else 'group')}, and at least 2 are needed."
        )

    def _groups(self, rows: Index) -> Index:
        if self.groups is None:
            return np.arange(len(rows))
        # Numbered by first appearance, so that these rows' folds do not depend on any other row.
        groups, places = self.groups[rows], np.arange(len(rows))
        if not 0 <= groups.min(initial=0) <= groups.max(initial=0) < len(rows):
            groups = np.unique(groups, return_inverse=True)[1]
        first = np.full(len(rows), len(rows))
        np.minimum.at(first, groups, places)
        return np.asarray(np.cumsum(first[groups] == places)[first[groups]] - 1)


def _assign_folds(y: Labels, groups: Index, parts: int, rng: np.random.Generator) -> Index:
    """Each row's fold. Groups are shuffled and cut into runs with equal counts of the rarer class, or else of rows."""
    sizes = np.bincount(groups)
    events = np.bincount(np.compress(y == 1, groups), minlength=len(sizes))
    rarer = events if 2 * events.sum() <= len(y) else sizes - events
    part = np.zeros(len(sizes), dtype=np.intp)
    for members, mass in ((np.flatnonzero(rarer > 0), rarer), (np.flatnonzero(rarer == 0), sizes)):
        if len(members):
            members = rng.permutation(members)
            own = mass[members]
            ends = np.cumsum(own)
            part[members] = (2 * ends - own) * parts // (2 * ends[-1])
    return part[groups]


def _assign_folds_with_both_classes(
    y: Labels, groups: Index, parts: int, rng: np.random.Generator
) -> Index | None:
    """Draw folds until each holds both classes. None if no attempt succeeds."""
    for _ in range(_ATTEMPTS):
        dealt = _assign_folds(y, groups, parts, rng)
        if np.bincount(2 * dealt + y, minlength=2 * parts).all():
            return dealt
    return None


@dataclass(frozen=True)
class Forward:
    """Splits that train on earlier rows and test on later ones. Rows with the same time stay together.

    `label_final_at` is when each row's outcome became final. If it is given, a row is trained on only if its outcome
    was final when the test period began. For a sample of a larger table, `holdout_start` is that table's, and
    `stands_for` is how many of its rows each row stands for, so that the folds' periods are that table's too.
    """

    times: Floats
    label_final_at: Floats | None = None
    groups: Index | None = None
    holdout_start: float | None = None
    stands_for: Floats | None = None

    def repeated(self, repeats: int) -> Forward:
        """This splitter unchanged, because folds in time order have nothing random to repeat."""
        return self

    def holdout(self, y: Labels, seed: int) -> Split:
        """Split the whole table into training data and a holdout of the latest fifth of the rows."""
        starts = _starts(self.times, np.array([1 - HOLDOUT_SHARE]))
        starts = starts if self.holdout_start is None else [self.holdout_start]
        if not starts:
            raise InputError("Every row has the same time, so there is no later period to test on.")
        split = self._split(np.arange(len(y)), starts[0], np.inf)
        if not len(split.train):
            raise InputError(_NO_PERIOD)
        return split

    def split(self, rows: Index, y: Labels, seed: int) -> tuple[Split, ...]:
        """About five folds of consecutive periods, each trained on the rows before it.

        A fold whose test rows lack a class is joined to the next.
        """
        splits: list[Split] = []
        start = None
        begins = self._fold_starts(rows)
        for begin, end in zip(begins, [*begins[1:], np.inf]):  # noqa: B905
            start = begin if start is None else start
            split = self._split(rows, start, end)
            if not _both_classes(y[split.train], 2):
                start = None
            elif _both_classes(y[split.test], 1):
                splits.append(split)
                start = None
        if 0 < len(splits) < FOLDS:
            parts = -(-FOLDS // len(splits))
            splits = [part for split in splits for part in self._cut(split, rows, y, parts)]
        if len(splits) < 2:
            raise InputError(
                _NO_PERIOD if self.label_final_at is not None else _too_few_times(self.times[rows])
            )
        return tuple(replace(split, fold=fold) for fold, split in enumerate(splits))

    def _fold_starts(self, rows: Index) -> list[float]:
        times = self.times[rows]
        sizes = np.ones(len(rows)) if self.stands_for is None else self.stands_for[rows]
        if self.label_final_at is None:
            return _starts(times, np.arange(1, FOLDS + 1) / (FOLDS + 1), sizes)
        # Scoring begins once the outcomes of a sixth of the rows are final or, failing that, the first outcome.
        final, which = np.unique(self.label_final_at[rows], return_inverse=True)
        known = np.cumsum(np.bincount(which, sizes))
        sixth = np.searchsorted(known, int((known[-1] - 1) * (1 / (FOLDS + 1))), "right")
        for closed in (final[sixth], final[0]):
            if (later := times >= closed).any():
                return [
                    float(times[later].min()),
                    *_starts(times[later], np.arange(1, FOLDS) / FOLDS, sizes[later]),
                ]
        return []

    def _split(self, rows: Index, start: float, end: float) -> Split:
        times = self.times[rows]
        past = times < start if self.label_final_at is None else self.label_final_at[rows] <= start
        return Split(rows[past], rows[(times >= start) & (times < end)])

    def _cut(self, split: Split, rows: Index, y: Labels, parts: int) -> list[Split]:
        """Divide one split's test rows into up to `parts` folds, keeping groups whole.

        Too few folds give no usable interval.
        """
        units = split.test
        if self.groups is not None:
            # Groups are numbered among the `rows` that are split, so that their folds do not depend on any other row.
            units = np.searchsorted(np.unique(self.groups[rows]), self.groups[units])
        for size in range(parts, 1, -1):
            part = scatter(units, size)
            if np.bincount(2 * part + y[split.test], minlength=2 * size).all():
                return [Split(split.train, split.test[part == each]) for each in range(size)]
        return [split]


TableSplitter = Union[Shuffled, Forward]  # noqa: UP007


def _too_few_times(times: Floats) -> str:
    return (
        f"In time order there is no period to test on before the holdout: the "
        f"{count(len(np.unique(times)), 'distinct time')} there are too few, or a class is missing from the early "
        "or the late ones."
    )


def scatter(numbers: Index, parts: int) -> Index:
    """A part from 0 to `parts - 1` for each number, by a hash, so that equal numbers always get the same part."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed >> np.uint64(33)) % np.uint64(parts), dtype=np.intp)


def _starts(times: Floats, shares: Floats, sizes: Floats | None = None) -> list[float]:
    """For each share, the distinct time that comes nearest to having that share of the rows before it."""
    values, which = np.unique(times, return_inverse=True)
    rows = np.bincount(which, sizes)
    before = np.cumsum(rows)[:-1] / rows.sum()
    if not len(before):
        return []
    return sorted({float(values[1 + np.argmin(np.abs(before - share))]) for share in shares})


def _both_classes(y: Labels, least: int) -> bool:
    return bool(np.bincount(y, minlength=2).min() >= least)


def overlap(splits: Sequence[Split]) -> float:
    """Test rows over training rows, by which intervals widen to allow for folds that share rows."""
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)
