"""What the checks of an audit are given.

The facts hold the results of the searches that several checks, or the audit itself, depend on. A check that needs
more computes it in its own file, from the table, the training rows and the runner.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from trueup.checks.whole_table import WholeTable
from trueup.data.dataset import Dataset
from trueup.data.features import Features, Number
from trueup.data.periods import Clock
from trueup.data.roles import LeftOut
from trueup.data.table import Origin
from trueup.decision.choice import RuleTrial
from trueup.options.audit import AuditOptions
from trueup.options.shared import ROW_ORDER
from trueup.results.audit import Attribution, Calibration, DependenceStep, Expectation, Metrics, Models
from trueup.results.common import Estimate
from trueup.results.decision import Decision
from trueup.results.segments import ProtectedColumn, Segment
from trueup.search.ablation import AblationRunner, AucEffect
from trueup.search.contamination import auc_estimate
from trueup.search.duplicates import Duplicates, Repeats
from trueup.search.groups import Grouping
from trueup.search.leaks import Leaks
from trueup.search.order import Ordering
from trueup.search.relations import Redundancy
from trueup.search.snapshots import Snapshots
from trueup.search.split_inflation import SplitInflation
from trueup.stats.arrays import Floats, Index, Labels, Mask
from trueup.validation.folds import OutOfFold, Scored

NO_CLASSIFIER = "It needs a classifier, and none was fitted."
# A table without groups is a series of snapshots only if its periods average this many rows.
_SNAPSHOT_ROWS = 100


@dataclass(frozen=True)
class AuditInput(Dataset):
    """The table that is audited, with the options applied to it.

    Attributes:
        trains: Whether the audit fits classifiers.
        kept: The columns that the user confirmed as known at prediction time.
        by: The columns whose groups the user asked for.
        groups: A number for each row's group, under `--group`.
        clock: Each row's time, under `--time`.
        label_final_at: When each row's outcome became final, under `--horizon`.
        weight: How many customers each row stands for, where the table is a sample.
        treated: How many rows were left out because their customers had been contacted.
        unscored: The negative and the positive rows that were left out only because they lack a score.
        test: The user's own test set, under `--test`. No other attribute holds any of its rows.
        whole: The table on disk, if it does not fit in memory. Every other attribute is then of a sample of it.
    """

    options: AuditOptions
    trains: bool
    kept: frozenset[str]
    by: tuple[str, ...]
    expectations: tuple[Expectation, ...]
    groups: Index | None
    clock: Clock | None
    label_final_at: Floats | None
    weight: Floats | None
    treated: int
    unscored: tuple[int, int] = (0, 0)
    test: "HoldoutTable | None" = None
    whole: WholeTable | None = None

    @property
    def class_sizes(self) -> tuple[int, int]:
        """The negative and the positive rows of the whole table, also where only a sample is in memory."""
        positives = int(self.y.sum())
        return (len(self.y) - positives, positives) if self.whole is None else self.whole.class_sizes

    @property
    def with_test(self) -> "AuditInput":
        """The table followed by the rows of any test set. The holdout's positions refer to this."""
        return self if self.test is None else self.test.both

    @property
    def score_columns(self) -> tuple[str, ...]:
        """The columns of scores that were made elsewhere, in the order in which the user named them."""
        return tuple(name for name, role in self.roles.items() if role == "predictions")

    @property
    def time(self) -> Number | None:
        """The `--time` column as numbers. It is None for file order, which is no column."""
        clock = self.clock
        return (
            None if clock is None or clock.name == ROW_ORDER else Number(clock.name, clock.times, clock.dated)
        )

    @cached_property
    def campaigns(self) -> Index | None:
        """Each row's period, where the table is a series of snapshots and so each period has its own campaign."""
        periods = None if self.clock is None else self.clock.periods()
        if periods is None or self.clock is None:
            return None
        on_period_starts = len(np.unique(self.clock.times)) == len(periods[1])
        large = len(self.y) >= _SNAPSHOT_ROWS * len(periods[1])
        return periods[0] if self.groups is not None or (on_period_starts and large) else None


@dataclass(frozen=True)
class HoldoutTable:
    """The user's own test set.

    Attributes:
        both: The training table, followed by the test set's rows.
        rows: The positions of the test set's rows in `both`.
        unusable: The training table's columns that it lacks or holds in another type, each with the reason.
        extra: Its columns that the training table lacks.
    """

    both: AuditInput
    rows: Index
    origin: Origin
    unusable: Mapping[str, str]
    extra: tuple[str, ...]

    @property
    def y(self) -> Labels:
        return self.both.y[self.rows]

    @property
    def weight(self) -> Floats | None:
        return None if self.both.weight is None else self.both.weight[self.rows]


@dataclass(frozen=True)
class SharedRows:
    """Which test rows are copies of training rows or, with `column`, share one of `keys` values of it with them.

    `effect` is what that adds to boosting's AUC. `is_key` says that the column is an identifier, and no feature.
    Where the tables only number their rows alike, `keys` counts the equal values, and no row is shared.
    `pattern` captures the part of the column that is compared, if that is not the whole.
    """

    rows: Mask
    effect: AucEffect | None = None
    column: str | None = None
    keys: int = 0
    is_key: bool = False
    pattern: str | None = None


@dataclass(frozen=True)
class TimeOrder:
    """The `share` of the training rows that were not yet known at a test row's time, and what they add to the AUC.

    `dates_the_rows` says that the clock is `--time` or the date of the snapshots, and not just any date.
    """

    clock: Clock
    dates_the_rows: bool
    share: float
    effect: AucEffect | None


@dataclass(frozen=True)
class HoldoutFacts:
    """How the user's test set compares with the training data.

    Attributes:
        scores, cross_validated: The predictions for the test set, and the AUC of the folds. None with no scores.
        copies: None where there are no features to compare.
        equal_by_chance: How many test rows equal a training row without being its copy.
        is_later: Whether every test row is dated after every training row.
    """

    test: HoldoutTable
    scores: Scored | None
    cross_validated: Estimate | None
    copies: SharedRows | None
    equal_by_chance: int
    customers: tuple[SharedRows, ...]
    orders: tuple[TimeOrder, ...]
    is_later: bool

    def auc(self, rows: Mask | None = None) -> float | None:
        """The AUC on the test set, or on some of its rows."""
        if self.scores is None or (rows is not None and not rows.any()):
            return None
        return (self.scores if rows is None else self.scores[rows]).ranking.roc_auc()

    def estimate(self) -> Estimate:
        """The AUC on the test set with its 95% interval, in which a customer's rows count together."""
        if self.scores is None:
            return Estimate()
        groups = self.test.both.groups
        return auc_estimate(self.scores, None if groups is None else groups[self.test.rows])


@dataclass(frozen=True)
class TableFacts:
    """What the checks of a table are given. Anything that picks a column must learn from `training` rows alone.

    Attributes:
        training: The positions of the rows outside the holdout.
        sample: As many of those as any question other than a count needs.
        columns: The features that the model gets.
        unsuspected: Those of them that are not suspected of leaking. Effects are measured on these.
        left_out: The features that no model gets, such as identifiers, and why.
        unusable: Those, and any such features that the user has asked to keep.
        runner: Cross-validates boosting on any columns. It is None where the audit fits no classifier.
        brief_runner: The same on fewer rows of a large table, for figures that decide no finding.
        split_inflations, dependence: What a random split adds, and what the score relies on. They are added once a
            model has been chosen.
        without_derived: The folds without each derived column, and under None with all. They are added then too.
        holdout: The comparison with the user's test set, under `--test`. It is added after every choice is made.
    """

    inputs: AuditInput
    training: Index
    sample: Index
    columns: tuple[str, ...]
    unsuspected: tuple[str, ...]
    left_out: Mapping[str, LeftOut]
    unusable: frozenset[str]
    runner: AblationRunner | None
    brief_runner: AblationRunner | None
    copies: Duplicates
    leaks: Leaks
    redundancy: Redundancy
    groupings: tuple[Grouping, ...]
    orderings: tuple[Ordering, ...]
    snapshots: Snapshots
    split_inflations: tuple[SplitInflation, ...] = ()
    without_derived: Mapping[str | None, OutOfFold] = field(default_factory=dict)
    dependence: tuple[DependenceStep, ...] = ()
    holdout: HoldoutFacts | None = None

    @property
    def repeats(self) -> Repeats | None:
        """The equal rows of the whole table, also where only a sample is in memory."""
        return self.copies.repeats if self.inputs.whole is None else self.inputs.whole.repeats

    @property
    def features(self) -> Features:
        return self.inputs.features

    @property
    def y(self) -> Labels:
        return self.inputs.y


@dataclass(frozen=True)
class AttributionShift:
    """A derived column's share of the SHAP credit, and its sources' share with it and without it."""

    column: str
    sources: tuple[str, ...]
    rank: int
    share: float
    sources_with: float
    sources_without: float


@dataclass(frozen=True)
class SegmentFacts:
    """The groups that were asked for or found to be weak, the protected columns, and how many groups were `tried`."""

    segments: tuple[Segment, ...] = ()
    protected: tuple[ProtectedColumn, ...] = ()
    tried: int = 0


@dataclass(frozen=True)
class ModelFacts:
    """What the checks of a model are given.

    Attributes:
        table: The table and its features. A prediction's `position` is its row there.
        folds: The out-of-fold predictions, raw and calibrated.
        holdout: The predictions for the holdout, which must influence no choice.
        has_lift: Whether the AUC is clearly above chance.
        chosen, baseline: The lists of the contact rule and of the best rule that needs no model, as in `Decided`.
        models, attribution_shifts: None for scores that were made elsewhere.
    """

    table: TableFacts
    folds: OutOfFold
    holdout: Scored
    metrics: Metrics
    has_lift: bool
    models: Models | None
    calibration: Calibration
    decision: Decision
    chosen: RuleTrial
    baseline: RuleTrial | None
    attribution: tuple[Attribution, ...] = ()
    attribution_shifts: tuple[AttributionShift, ...] | None = None
    expectations: tuple[Expectation, ...] = ()
    segments: SegmentFacts = SegmentFacts()
