"""The report of scoring new customers. The contact list itself is a table, and is not in it."""

from trueup.results.common import BaseReport, Record
from trueup.results.decision import Assumptions
from trueup.results.policy import RuleName


class ExpectedSaving(Record, frozen=True):
    """The expected-value rule's saving on these customers at another save rate."""

    save_rate: float
    saving: float


class Money(Record, frozen=True, kw_only=True):
    """Totals for this list, if its probabilities hold. `gain` is over contacting nobody, `saving` over `baseline`."""

    budget: float
    gain: float
    baseline: RuleName
    saving: float
    upper_bound: bool
    break_even_save_rate: float | None
    scenarios: tuple[ExpectedSaving, ...]
    assumptions: Assumptions


class Control(Record, frozen=True):
    """The customers held back, and the smallest save rate found 80% of the time at the 5% level, if any is.

    `forgone` is the expected gain that is given up by drawing lots instead of contacting the very best.
    """

    customers: int
    detectable_save_rate: float | None
    forgone: float | None


class Backtest(Record, frozen=True, kw_only=True):
    """The scores against the outcomes in the table, which holds only if nobody in it was contacted."""

    rows: int
    positives: int
    churn_rate: float
    mean_probability: float
    roc_auc: float | None
    average_precision: float | None
    brier: float
    precision: float | None
    caught: float | None
    saving: float | None


class ScoreReport(BaseReport, frozen=True, kw_only=True, tag="score"):
    """`contacted` is None where there are neither costs nor a capacity to decide it."""

    rows: int
    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]
    eligible: int
    mean_probability: float
    audited_base_rate: float
    rule: RuleName | None
    contacted: int | None
    expected_churners_contacted: float | None
    money: Money | None
    control: Control | None
    backtest: Backtest | None
