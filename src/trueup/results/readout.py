"""What a campaign did, measured against its control group."""

from typing import Literal

from trueup.results.common import BaseReport, Record


class Interval(Record, frozen=True):
    """A figure with its 95% interval. An end that has no bound is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class ArmResult(Record, frozen=True):
    """One arm as assigned. `customers` counts those with an outcome, and `predicted` is their mean probability."""

    assigned: int
    no_outcome: int
    customers: int
    churned: int
    churn_rate: float
    predicted: float | None


class Campaign(Record, frozen=True, kw_only=True):
    """`net_gain` is for everyone in the contact arm together, after all costs. It is undefined without costs."""

    result: Literal["worked", "cannot tell", "harmed"]
    save_rate: Interval
    net_gain: Interval
    customers_saved: Interval
    next_save_rate: float | None
    contact: ArmResult
    control: ArmResult
    no_outcome: int


class ReadoutReport(BaseReport, frozen=True, kw_only=True, tag="readout"):
    campaign: Campaign
    key: tuple[str, ...]
    positive: str
    notes: tuple[str, ...]
