"""The audit's report."""

from typing import Literal

from trueup.results.common import BaseReport, Business, ColumnType, Conclusion, Doubt, Estimate, Record
from trueup.results.decision import Decision
from trueup.results.policy import RuleName
from trueup.results.segments import ProtectedColumn, Segment

Role = Literal[
    "feature", "target", "identifier", "constant", "text", "leak", "dropped", "group", "time", "predictions",
    "weight", "treated", "protected",
]  # fmt: skip
Direction = Literal["up", "down"]


class Column(Record, frozen=True):
    name: str
    type: ColumnType
    role: Role
    missing: int


class Period(Record, frozen=True):
    """One period's rows and its event rate, with a 95% interval. With weights, the rate is the population's."""

    start: str
    rows: int
    positives: int
    rate: float
    low: float
    high: float


class Data(Record, frozen=True, kw_only=True):
    """The table. `rows` were used, of `rows_read`; `left_out` counts the rest by reason."""

    rows: int
    positives: int
    target: str
    positive: str
    negative: str
    base_rate: float
    columns: tuple[Column, ...]
    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]
    periods: tuple[Period, ...] = ()


class HoldoutFile(Record, frozen=True, kw_only=True):
    """The user's own test set, which `--test` made the holdout. `rows` were used, of `rows_read`.

    `roc_auc` is the AUC on it, with a 95% interval. `shared_rows` are copies of training rows, or belong to customers
    who are in the training data, and `roc_auc_unshared` is the AUC on the other rows.
    """

    name: str
    sha256: str | None
    rows: int
    positives: int
    rows_read: int
    left_out: dict[str, int]
    roc_auc: Estimate = Estimate()
    shared_rows: int = 0
    roc_auc_unshared: float | None = None


class Sample(Record, frozen=True, kw_only=True):
    """The sample of a table that did not fit in `memory` bytes. The folds were made of its `training_rows`.

    The rows of one `customer` were drawn together: with `rare_chance` if any is of the rarer class, and otherwise with
    `other_chance`. `checks` saw only the sample, for all or part of their test.
    """

    rows: int
    positives: int
    training_rows: int
    customer: str | None
    rare_chance: float
    other_chance: float
    memory: int
    checks: tuple[str, ...]


class SplitProtocol(Record, frozen=True, kw_only=True):
    """How the rows were split. `steps` is the order in which the chosen recipe ran.

    `gap_rows` came before the holdout, but their outcomes were not yet final then, so nothing learnt from them.
    `test_file` is set if the holdout is the user's own test set. `split` then describes the folds alone.
    `sample` is set if the table did not fit in memory. The other counts are then those of the whole table.
    `fitted_rows` is set if the model learnt from only so many rows, because more would have added almost nothing.
    """

    split: Literal["stratified", "grouped", "time"]
    copies_together: bool
    development_rows: int
    sealed_rows: int
    gap_rows: int = 0
    folds: int
    repeats: int
    steps: tuple[str, ...]
    notes: tuple[str, ...]
    test_file: HoldoutFile | None = None
    sample: Sample | None = None
    fitted_rows: int | None = None


class Metric(Estimate, frozen=True):
    """An Estimate beside what is reached with no model, and its value in each fold."""

    baseline: float | None = None
    folds: tuple[float | None, ...] = ()


class Metrics(Record, frozen=True):
    """AUC and average precision use the raw scores. The rest use calibrated ones, the last four at 0.5."""

    roc_auc: Metric
    average_precision: Metric
    brier: Metric
    log_loss: Metric
    accuracy: Metric
    precision: Metric
    recall: Metric
    f1: Metric


class Candidate(Record, frozen=True):
    """A model that was tried. `behind` is the leader's average precision minus its own, fold by fold."""

    name: str
    roc_auc: Estimate
    average_precision: Estimate
    behind: Estimate
    standing: Literal["leads", "tie", "behind"]


class Models(Record, frozen=True):
    chosen: str
    candidates: tuple[Candidate, ...]


class Compared(Record, frozen=True, kw_only=True):
    """A model, or a column of scores, with its own calibrator and contact rule.

    `difference` is its saving less that of the best candidate, paired by customer, and `roc_auc_difference` is the
    same for the AUC. Without costs there is no money, and the best candidate is the one with the highest AUC.
    `chosen` marks the candidate that the rest of the report and the policy are about.
    """

    name: str
    kind: Literal["model", "scores"]
    standing: Literal["best", "tie", "behind"]
    chosen: bool = False
    roc_auc: Estimate
    saving_per_1000: Estimate = Estimate()
    difference: Estimate = Estimate()
    roc_auc_difference: Estimate = Estimate()
    calibrator: str
    rule: RuleName | None = None
    contacted: float | None = None


class Curves(Record, frozen=True):
    """Out-of-fold curves on a fixed grid: ROC as (false_positive_rate, true_positive_rate), and (recall, precision)."""

    false_positive_rate: tuple[float, ...]
    true_positive_rate: tuple[float, ...]
    recall: tuple[float, ...]
    precision: tuple[float, ...]


class ReliabilityPoint(Record, frozen=True):
    """One of the 15 bins, from 0. The true rate is within `low` to `high`; a true model's within the band."""

    bin: int
    share: float
    predicted: float
    observed: float
    low: float
    high: float
    band_low: float
    band_high: float


class CalibrationMethod(Record, frozen=True):
    ece: Estimate
    brier: Estimate
    noise_floor: float | None = None
    reliability: tuple[ReliabilityPoint, ...] = ()


class Calibration(Record, frozen=True):
    """`noise_floor` is the 95th percentile of the ECE that a perfect model shows on as many rows."""

    chosen: str
    noise_floor: float
    methods: dict[str, CalibrationMethod]


class Level(Record, frozen=True):
    """A category level's mean SHAP value and its share of rows. `level` is None for the blank."""

    level: str | None
    effect: float
    direction: Direction | None
    share: float


class Attribution(Record, frozen=True):
    """A column's mean |SHAP|, its share of all columns' total, and which way higher values push the risk."""

    column: str
    importance: float
    share: float
    direction: Direction | None
    levels: tuple[Level, ...]
    redundant: bool = False


class AttributionMethod(Record, frozen=True):
    method: Literal["exact", "tree", "sampled"]
    unit: Literal["log-odds", "probability"]
    rows: int


class Expectation(Record, frozen=True):
    """One `--expect`. `found` is None where the column has no clear direction."""

    column: str
    level: str | None
    expected: Direction
    found: Direction | None


class DependenceStep(Record, frozen=True):
    """Boosting's cross-validated AUC without these columns, and without those of all earlier steps."""

    columns: tuple[str, ...]
    roc_auc: float


class WithoutSuspects(Record, frozen=True, kw_only=True):
    """The audit's score and saving, measured again without the columns that may leak the label."""

    columns: tuple[str, ...]
    model: str
    roc_auc: Estimate
    baseline: RuleName | None
    saving_per_1000: Estimate


class AuditReport(BaseReport, frozen=True, kw_only=True, tag="audit"):
    """The parts that need a classifier are None under `--data-only`.

    `headline` is the verdict in a few words, and `doubts` are the reasons not to trust the score or the money.
    `dependence` removes the unconfirmed columns that the score relies on, starting from the AUC `dependence_start`.
    `leans_on` lists the same columns. With no model, it lists the unconfirmed columns that are strongest alone.
    `comparison` has every candidate, the best first. `models` is None if the chosen one is a column of scores.
    A report of the first release has no `conclusion`.
    """

    data: Data
    protocol: SplitProtocol
    models: Models | None = None
    comparison: tuple[Compared, ...] = ()
    metrics: Metrics | None = None
    curves: Curves | None = None
    calibration: Calibration | None = None
    decision: Decision | None = None
    attribution: tuple[Attribution, ...] = ()
    attribution_method: AttributionMethod | None = None
    expectations: tuple[Expectation, ...] = ()
    segments: tuple[Segment, ...] = ()
    protected: tuple[ProtectedColumn, ...] = ()
    leans_on: tuple[str, ...] = ()
    has_lift: bool | None = None
    headline: str | None = None
    conclusion: Conclusion | None = None
    doubts: tuple[Doubt, ...] = ()
    dependence_start: float | None = None
    dependence: tuple[DependenceStep, ...] = ()
    without_suspects: WithoutSuspects | None = None
    business: Business = Business()
