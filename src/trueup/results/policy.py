"""The saved policy: all that scoring needs, as plain data."""

from typing import Literal

from msgspec import field

from trueup.results.common import Business, ColumnType, Conclusion, Doubt, Record


class Identity(Record, frozen=True, tag="identity"):
    """No calibration."""


class LogOddsLine(Record, frozen=True, tag="line"):
    """Calibrated log-odds = slope x raw log-odds + intercept. The raw probability is first kept `clip` from 0 and 1."""

    slope: float
    intercept: float
    clip: float


class Steps(Record, frozen=True, tag="steps"):
    """A rising curve through the points (raw, probability). It is constant beyond its first and last points."""

    raw: tuple[float, ...]
    probability: tuple[float, ...]


Calibrator = Identity | LogOddsLine | Steps


class Factor(Record, frozen=True, omit_defaults=True):
    """A number column to the power 1 or -1, or with `level` the 0-or-1 test `column = level`."""

    column: str
    power: Literal[1, -1] = 1
    level: str | float | None = None


class Term(Record, frozen=True):
    """A coefficient times a product of factors. With no factors it is a constant."""

    coefficient: float
    factors: tuple[Factor, ...]


class Formula(Record, frozen=True):
    """One column as a sum of terms in others."""

    column: str
    terms: tuple[Term, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(factor.column for term in self.terms for factor in term.factors))


class NumberCoding(Record, frozen=True, tag="number"):
    """A number, or a date in days since 1970. A blank takes `fill`; with `flag_blank` it also sets a flag.

    In the dense layout a value is limited to the range from `low` to `high`, if there is one, before it is scaled.
    """

    column: str
    fill: float
    flag_blank: bool
    mean: float
    scale: float
    low: float | None = None
    high: float | None = None


class CategoryCoding(Record, frozen=True, tag="category"):
    """The common levels of a category, the commonest first; None is the blank. All others are pooled."""

    column: str
    levels: tuple[str | None, ...]
    shares: tuple[float, ...]


class Encoding(Record, frozen=True):
    """How columns become a model's matrix: `dense` is scaled and one-hot, `codes` has one integer a category."""

    layout: Literal["dense", "codes"]
    columns: tuple[NumberCoding | CategoryCoding, ...]
    fills: tuple[Formula, ...] = ()


class LinearModel(Record, frozen=True, tag="logistic"):
    """A logistic regression on the dense layout, with the training means that its reasons are measured from."""

    coefficients: tuple[float, ...]
    intercept: float
    means: tuple[float, ...]


class LightGBMModel(Record, frozen=True, tag="lightgbm"):
    """A booster in LightGBM's own text format."""

    text: str


class XGBoostModel(Record, frozen=True, tag="xgboost"):
    """A booster in XGBoost's own JSON format."""

    text: str


class CatBoostModel(Record, frozen=True, tag="catboost"):
    """A model in CatBoost's own JSON format."""

    text: str


MODEL_FILE = "model.skops"


class EstimatorModel(Record, frozen=True, kw_only=True, dict=True, tag="estimator"):
    """A scikit-learn estimator, which is saved beside the policy as `model.skops`.

    `sha256` is that file's, and `libraries` has the versions that wrote it. `needs_trust` names the types in it that
    the user must trust, and `holds` says what it keeps of customers' data. `as_written` are the columns whose cells the
    estimator takes unchanged, and `explained` those that can be reasons. `built_in` is None for a user's estimator.
    """

    built_in: str | None = None
    sha256: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    needs_trust: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    as_written: tuple[str, ...] = ()
    explained: tuple[str, ...] = ()


class ScoreColumn(Record, frozen=True, tag="column"):
    """Scores that another system made. If they are not probabilities, `centre` and `scale` standardise them."""

    column: str | None
    centre: float | None = None
    scale: float | None = None


PolicyModel = LinearModel | LightGBMModel | XGBoostModel | CatBoostModel | EstimatorModel | ScoreColumn


RuleName = Literal["nobody", "everyone", "value-only", "half", "best-f1", "best-cost", "expected-value"]


class Rule(Record, frozen=True):
    """Whom to contact. `threshold` is on the calibrated probability; `value-only` uses `base_rate` for everyone."""

    name: RuleName
    base_rate: float
    threshold: float | None = None


class Amount(Record, frozen=True):
    """A sum of money for each customer: `expression` is arithmetic on columns, and `fill` replaces a blank result."""

    expression: str
    fill: float


class Costs(Record, frozen=True, kw_only=True):
    """What losing and contacting a customer cost. A `save_rate` of None means that every contacted churner stays.

    The `incentive` is paid to those who are saved, and to the `uptake` share of those who would have stayed.
    """

    value: Amount
    offer: Amount
    save_rate: float | None = None
    incentive: Amount | None = None
    uptake: float = 1.0


# The newest format. A policy has format 1 if its model is one that the first format knew.
FORMAT = 2


def format_of(model: PolicyModel) -> int:
    return 1 if isinstance(model, LinearModel | LightGBMModel | ScoreColumn) else 2


class PolicyColumn(Record, frozen=True):
    """A model's column. `blank`, `edges` and `shares` are its audited distribution, for detecting drift."""

    name: str
    type: ColumnType
    blank: float = 0.0
    edges: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()


class Range(Record, frozen=True):
    """The ordinary values of a number column in the training data, rounded outwards.

    `outside` is the share of the training rows that lay well outside it.
    """

    column: str
    low: float
    high: float
    outside: float = 0.0


class Probe(Record, frozen=True):
    """A synthetic row and its scores, which must be the same wherever the policy is loaded."""

    cells: tuple[float | str | None, ...]
    raw: float
    probability: float


class Reference(Record, frozen=True, kw_only=True):
    """What `monitor` needs in order to compare later periods with the audit.

    `level` is the log-odds of the observed rate less those of the predicted one. The errors are standard errors.
    `until` is the last time in the audited table, and the checksums recognise that table. `horizon` and `treated` are
    the audit's options. If `monitor` recalibrated the policy, the new level holds from `recalibrated_from`.
    """

    roc_auc_error: float
    level: float
    level_error: float
    until: str | None = None
    horizon: str | None = None
    treated: str | None = None
    labels_checksum: int | None = None
    events_checksum: int | None = None
    recalibrated_from: str | None = None


class Audited(Record, frozen=True, kw_only=True):
    """What the audit found. If its rows were a weighted sample, `base_rate` is that of the population.

    `leaks` were left out of the model, and `unconfirmed` are the columns that it relies on which nobody confirmed.
    `saving_per_1000` is the audit's, and `saving_without_suspects` the same without the columns that may leak. A policy
    of the first release has no `conclusion`. `text_labels` is true if the labels were strings in the user's frame.
    """

    rows: int
    base_rate: float
    extract_base_rate: float | None = None
    weight: str | None = None
    roc_auc: float | None
    has_lift: bool
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal["point", "comma"] | None = None
    conclusion: Conclusion | None = None
    doubts: tuple[Doubt, ...] = ()
    leaks: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    saving_per_1000: float | None = None
    saving_without_suspects: float | None = None
    business: Business = Business()
    text_labels: bool = False
    reference: Reference | None = None


class Policy(Record, frozen=True, kw_only=True):
    """Everything that `score` needs.

    `customer` is the column whose values must be unique among the scored rows. `rule` is None if the audit had no
    costs. `checksum` covers the encoding, the model and the calibrator. The costs and the capacity may be edited.
    `ranges` covers the number columns of the model and of the costs. `unsaved` says why the audited model is not in
    the policy, if it is not.
    """

    format: int
    version: str
    target: str
    positive: str
    identifiers: tuple[str, ...]
    customer: str | None
    time: str | None
    costs: Costs | None
    capacity: float | None
    rule: Rule | None
    audited: Audited
    model_name: str
    columns: tuple[PolicyColumn, ...]
    encoding: Encoding | None
    model: PolicyModel
    calibrator: Calibrator
    ranges: tuple[Range, ...] = ()
    probes: tuple[Probe, ...] = ()
    checksum: str = ""
    unsaved: str | None = None
