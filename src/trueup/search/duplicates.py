"""Repeated rows: how many there are, and whether they are copies or are equal by chance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trueup.data.equality import first_equal
from trueup.data.features import Features, Number
from trueup.data.roles import LeftOut
from trueup.data.rows import Rows
from trueup.errors import InputError
from trueup.parallel.executor import Executor
from trueup.search.ablation import AblationRunner
from trueup.search.groups import find_groupings
from trueup.search.leaks import screen
from trueup.search.near_duplicates import MOST_COLUMNS, near_copies
from trueup.search.order import find_orderings
from trueup.search.sampling import sample_rows
from trueup.stats.arrays import Floats, Index, Labels, Mask
from trueup.stats.ranking import roc_auc
from trueup.validation.splitters import Shuffled

_SAMPLE = 20_000
Basis = Literal["shuffling", "common values", "rare values", "labels"]


@dataclass(frozen=True)
class DuplicateThresholds:
    """What decides that equal rows are copies."""

    # Equal rows are explained by chance if shuffling each column by itself gives this share of them.
    by_chance: float = 0.5
    # Rows that are equal by chance hold only common values. From this AUC, that tells them from the other rows.
    common_values_auc: float = 0.7
    # Rows that are equal in a value which at most this many distinct rows hold, or this share of them, are copies.
    rare_rows: int = 3
    rare_share: float = 0.001
    # Fewer sets of equal rows than this cannot show how often their labels agree.
    fewest_sets: int = 5
    # Labels must agree more often than expected by this many standard errors,
    standard_errors: float = 2.5
    # and by this share of the way to full agreement, since the model's risks are themselves uncertain.
    excess_agreement: float = 1 / 3
    # Keeping this share of the rows together cannot bias a score, so it is done whatever the rows are.
    harmless_share: float = 0.02
    # A set of near copies that holds more than this share of the rows is a dense segment of customers.
    largest_set: float = 0.05


THRESHOLDS = DuplicateThresholds()


@dataclass(frozen=True)
class Repeats:
    """Counts over all rows. `first` is, for each row, the first row with equal features."""

    first: Index
    exact: int
    same_features: int
    conflicting: int
    unavoidable_errors: int
    most_copies: int

    @property
    def accuracy_ceiling(self) -> float:
        """The accuracy of always giving each set of equal rows its commoner label."""
        return 1 - self.unavoidable_errors / len(self.first)


def count_repeats(features: Features, y: Labels) -> Repeats:
    return repeats_of(first_equal(features), y)


def repeats_of(first: Index, y: Labels) -> Repeats:
    """Count the repeats, given for each row the position of the first row that equals it."""
    sizes = np.bincount(first)
    events = np.bincount(first[y == 1], minlength=len(sizes))
    distinct = int(np.count_nonzero(sizes))
    minority = np.minimum(events, sizes - events)
    conflicting = int(np.count_nonzero(minority))
    return Repeats(
        first,
        len(y) - distinct - conflicting,
        len(y) - distinct,
        conflicting,
        int(minority.sum()),
        int(sizes.max()),
    )


@dataclass(frozen=True)
class LabelAgreement:
    """The share of sets of equal rows that have one label, and the share that would agree by chance."""

    observed: float
    expected: float
    z: float

    @property
    def copies(self) -> bool:
        """Whether the labels agree so much more than expected that the rows must be copies."""
        excess = self.observed - self.expected
        return self.z > THRESHOLDS.standard_errors and excess > THRESHOLDS.excess_agreement * (
            1 - self.expected
        )


@dataclass(frozen=True)
class Duplicates:
    """What the repeats of a table are. `are_copies` is None where it could not be told.

    `near` counts the rows that nearly repeat another and are copies all the same. `together` gives each row's first
    copy, where such rows are to stay on one side of every split. `basis` is the test that decided. The `ignored`
    columns may leak the label, and were not compared.
    """

    repeats: Repeats | None
    agreement: LabelAgreement | None = None
    are_copies: bool | None = None
    near: int = 0
    together: Index | None = None
    basis: Basis = "labels"
    ignored: frozenset[str] = frozenset()

    @property
    def keeps_equal_rows_together(self) -> bool:
        return self.together is not None or self.are_copies is None


def equal_by_chance(features: Features, repeats: Repeats, seed: int) -> bool:
    """Whether the columns hold so few combinations that shuffling each by itself gives about as many repeats."""
    rng = np.random.default_rng([seed, 4])
    rows = sample_rows(np.arange(len(features)), 10 * _SAMPLE, seed)
    sample = features[rows]
    shuffled = Features(
        {column.name: column.take(rng.permutation(len(rows))) for column in sample}, len(rows)
    )
    by_chance, found = (
        len(rows) - np.count_nonzero(np.bincount(first))
        for first in (first_equal(shuffled), repeats.first[rows])
    )
    return bool(by_chance >= THRESHOLDS.by_chance * found)


def _by_values(features: Features, repeats: Repeats, seed: int) -> Basis | None:
    """What the rarest value of each repeated row shows, if it decides whether the rows are copies.

    Copies are made of ordinary rows, rare values included. Different customers are equal where they have the usual
    value in every column, as new customers with no history do.
    """
    sizes = np.bincount(repeats.first, minlength=len(features))
    repeated, single = (
        sample_rows(np.flatnonzero(which), 5 * _SAMPLE, seed) for which in (sizes > 1, sizes == 1)
    )
    if len(repeated) < THRESHOLDS.fewest_sets:
        return None
    rows = np.append(repeated, single)
    rarest = np.full(len(rows), float(len(rows)))
    for column in features:
        codes = column.take(rows).distinct()[0]
        rarest = np.minimum(rarest, np.bincount(codes)[codes])
    auc = roc_auc((np.arange(len(rows)) < len(repeated)).astype(np.int8), rarest)
    if np.median(rarest[: len(repeated)]) <= max(THRESHOLDS.rare_rows, THRESHOLDS.rare_share * len(rows)):
        return "rare values" if (auc or 0.5) < THRESHOLDS.common_values_auc else None
    enough = len(single) >= THRESHOLDS.fewest_sets
    return "common values" if enough and (auc or 0.5) >= THRESHOLDS.common_values_auc else None


def label_agreement(
    features: Features, y: Labels, repeats: Repeats, seed: int, executor: Executor
) -> LabelAgreement | None:
    """Compare how often equal rows share a label with how often independent customers of their risk would.

    Each set's risk comes from a model fitted on other sets. None where there is too little to fit or to compare.
    """
    sizes = np.bincount(repeats.first, minlength=len(y))
    repeated = sample_rows(np.flatnonzero(sizes > 1), _SAMPLE // 2, seed)
    if len(repeated) < THRESHOLDS.fewest_sets:
        return None
    sample = np.union1d(repeated, sample_rows(np.flatnonzero(sizes == 1), _SAMPLE // 2, seed))
    try:
        (folds,) = AblationRunner(Rows.of(features, y), sample, Shuffled(), seed, executor).run(
            [features.names], "Testing whether equal rows are copies"
        )
    except InputError:
        return None
    risk = np.zeros(len(y))
    scored = folds.rounds()[0]
    risk[scored.position] = scored.raw
    events = np.bincount(repeats.first, weights=y, minlength=len(y))[repeated]
    return _agreement(risk[repeated], sizes[repeated], (events == 0) | (events == sizes[repeated]))


def _agreement(risk: Floats, sizes: Index, agree: Mask) -> LabelAgreement:
    chance = risk**sizes + (1 - risk) ** sizes
    spread = float(np.sqrt(np.sum(chance * (1 - chance)))) or 1.0
    return LabelAgreement(
        float(agree.mean()), float(chance.mean()), float(agree.sum() - chance.sum()) / spread
    )


def find_duplicates(
    features: Features,
    y: Labels,
    left_out: Mapping[str, LeftOut],
    seed: int,
    executor: Executor | None,
    *,
    time: Number | None = None,
    near: bool = True,
) -> Duplicates:
    """Count the repeated rows, and decide whether they are copies that must stay on one side of every split.

    Rows are compared on the features that are not `left_out`, and on their `time`. Without an `executor` no classifier
    is fitted, and only counting can decide. With `near`, nearly equal rows are searched for too.
    """
    compared = features.without(left_out)
    compared = compared if time is None else compared.replacing(time)
    if not compared.names:
        return Duplicates(None)
    counted = repeats = count_repeats(compared, y)
    ignored = frozenset[str]()
    near = near and len(compared.names) <= MOST_COLUMNS
    if executor is not None and (repeats.same_features or near):
        if len((honest := _without_leaks(compared, y, seed)).names) < len(compared.names):
            ignored = frozenset(compared.names) - frozenset(honest.names)
            compared, repeats = honest, count_repeats(honest, y)
        identifiers = features.only(name for name, why in left_out.items() if why.role == "identifier")
        if near and (
            found := _near_duplicates(features, compared, identifiers.names, y, repeats, seed, executor)
        ):
            return replace(found, repeats=counted)
    if not repeats.same_features:
        return Duplicates(counted, ignored=ignored)
    basis: Basis | None = (
        "shuffling" if equal_by_chance(compared, repeats, seed) else _by_values(compared, repeats, seed)
    )
    agreement, are_copies = None, None if basis is None else basis == "rare values"
    if basis is None and executor is not None:
        agreement = label_agreement(compared, y, repeats, seed, executor)
        are_copies = None if agreement is None else agreement.copies
    few = repeats.same_features <= THRESHOLDS.harmless_share * len(y)
    together = repeats.first if few or are_copies is not False else None
    return Duplicates(
        counted, agreement, are_copies, together=together, basis=basis or "labels", ignored=ignored
    )


def _without_leaks(features: Features, y: Labels, seed: int) -> Features:
    """The features less the likely leaks.

    Rows that are equal in a leak share their label even if they are not copies.
    """
    suspects = screen(features, y, np.arange(len(y)), seed, pairs=False).suspects
    honest = features.without(
        each.column for each in suspects if each.certain or each.sign in ("strong", "one-sided")
    )
    return honest if honest.names else features


def _near_duplicates(
    features: Features,
    compared: Features,
    identifiers: Sequence[str],
    y: Labels,
    exact: Repeats,
    seed: int,
    executor: Executor,
) -> Duplicates | None:
    """The near copies among the `compared` columns, or None if there are none.

    Rows that are alike because they share a key, or follow each other in a time series, are not copies.
    """
    first = near_copies(compared, y, exact.first, seed, executor)
    if (
        first is None
        or np.bincount(first).max() > THRESHOLDS.largest_set * len(first)
        or _is_time_series(first, y)
    ):
        return None
    distinct = np.flatnonzero(exact.first == np.arange(len(first)))
    keys = find_groupings(features.only([*compared.names, *identifiers]), y, distinct, identifiers)
    copied = distinct[first[distinct] != distinct]
    if any(np.mean(key.groups[copied] == key.groups[first[copied]]) > 0.5 and key.is_key for key in keys):
        return None
    repeats = repeats_of(first, y)
    agreement = label_agreement(compared, y, repeats, seed, executor)
    if agreement is None or not agreement.copies:
        return None
    return Duplicates(repeats, agreement, True, repeats.same_features - exact.same_features, first)


def _is_time_series(first: Index, y: Labels) -> bool:
    """Whether most near copies are next to each other, in a file where neighbouring labels are alike anyway."""
    rows = np.arange(len(y))
    if np.count_nonzero(np.diff(first) == 0) <= np.count_nonzero(first != rows) / 2:
        return False
    return any(each.kind == "runs" for each in find_orderings(Features({}, len(y)), y, rows, first))
