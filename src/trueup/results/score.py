"""The report of scoring new customers. The contact list itself is a table, and is not in it."""

from trueup.results.common import BaseReport, Conclusion, Doubt, Record
from trueup.results.decision import Assumptions
from trueup.results.policy import RuleName
from trueup.results.uplift_policy import UpliftRule


class ExpectedSaving(Record, frozen=True):
    """What this list, as it was issued, gives at another save rate.

    `gain` is compared with contacting nobody, and `saving` with `baseline`, the best rule without a model at that
    rate. `saving_if_chosen_again` is that of a new list, chosen by expected value for that rate.
    """

    save_rate: float
    saving: float
    gain: float | None = None
    baseline: RuleName | None = None
    saving_if_chosen_again: float | None = None


class Money(Record, frozen=True, kw_only=True):
    """The expected totals for this list, if its probabilities are right.

    `gain` is compared with contacting nobody, and `saving` with the `baseline` rule, which needs no model.
    `upper_bound` says that no save rate was given, so that the figures hold if every contacted churner stays.
    """

    budget: float
    gain: float
    baseline: RuleName
    saving: float
    upper_bound: bool
    break_even_save_rate: float | None
    scenarios: tuple[ExpectedSaving, ...]
    assumptions: Assumptions


class Control(Record, frozen=True):
    """The control group.

    `detectable_save_rate` is the smallest save rate that it detects with 80% power at the 5% level, if there is one.
    `forgone` is the expected gain that is lost by choosing at random instead of contacting the top of the list.
    """

    customers: int
    detectable_save_rate: float | None
    forgone: float | None


class Exploration(Record, frozen=True):
    """The customers who were drawn at random from everyone, of whom `contacted` get an offer.

    `forgone` is the expected gain that this loses, and `detectable_save_rate` is as for the control group.
    """

    customers: int
    contacted: int
    detectable_save_rate: float | None
    forgone: float | None


class OfferTotal(Record, frozen=True):
    """How many customers get one offer and, if there are costs, what that is expected to cost and to gain."""

    name: str
    contacted: int
    budget: float | None
    gain: float | None


class BacktestPeriod(Record, frozen=True, kw_only=True):
    """One period's rows that have an outcome, and its own list. `start` is None for the rows without a time."""

    start: str | None
    rows: int
    positives: int
    churn_rate: float
    mean_probability: float
    roc_auc: float | None
    precision: float | None
    saving: float | None


class Backtest(Record, frozen=True, kw_only=True):
    """The scores compared with the outcomes in the scored table. It is valid only if nobody in it was contacted.

    If customers recur over several `periods`, every row counts, each period gets its own list, and `saving` is the
    total of all periods.
    """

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
    periods: tuple[BacktestPeriod, ...] = ()


class ScoreReport(BaseReport, frozen=True, kw_only=True, tag="score"):
    """The report of `score`. `contacted` is None if there are neither costs nor a capacity to decide it.

    `audit_conclusion` is that of the audit that made the policy. `doubts` are the audit's and this list's own.
    `budget_limit` is the most that may be spent, and `money.budget` what the list is expected to cost. Only a policy
    of `uplift` gives `expected_customers_saved`, and its `money.assumptions.save_rate` is the one that this implies.
    Its `gain_by_uplift` is the list's gain according to the model of effects, even if the rule is a simpler one.
    """

    rows: int
    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]
    eligible: int
    mean_probability: float
    audited_base_rate: float
    rule: RuleName | UpliftRule | None
    contacted: int | None
    expected_churners_contacted: float | None
    money: Money | None
    control: Control | None
    backtest: Backtest | None
    audit_conclusion: Conclusion | None = None
    doubts: tuple[Doubt, ...] = ()
    currency: str | None = None
    budget_limit: float | None = None
    offers: tuple[OfferTotal, ...] = ()
    explore: Exploration | None = None
    expected_customers_saved: float | None = None
    gain_by_uplift: float | None = None
