"""The report of a campaign's effect, measured against its control group."""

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
    """A campaign's effect. `net_gain` is the total for the contact arm after all costs, and is undefined without
    costs.

    `next_save_rate` is the value to pass as `--save-rate` for the next campaign.
    """

    result: Literal["worked", "cannot tell", "harmed"]
    save_rate: Interval
    net_gain: Interval
    customers_saved: Interval
    next_save_rate: float | None
    contact: ArmResult
    control: ArmResult
    no_outcome: int


class OfferResult(Record, frozen=True):
    """One of several offers against the control group. The intervals hold for all the offers together."""

    name: str
    campaign: Campaign


class GroupResult(Record, frozen=True):
    """The effect in one group of `--by`, of one `offer` or of all. The intervals hold for all the groups together.

    `group` is the value or the range, and `condition` describes the comparison in words.
    """

    group: str
    offer: str | None
    condition: str
    campaign: Campaign


class HarmedGroup(Record, frozen=True):
    """A group in which one `offer`, or all together, raised churn. `description` continues the words "customers with".

    The intervals allow for all the groups that were tried.
    """

    description: str
    columns: tuple[str, ...]
    offer: str | None
    campaign: Campaign


class UpliftTable(Record, frozen=True):
    """The table for `uplift`. With `unequal_chances`, its column `arm_probability` has each row's chance of its arm."""

    rows: int
    target: str
    arms: tuple[str, ...]
    unequal_chances: bool
    notes: tuple[str, ...]


class ReadoutReport(BaseReport, frozen=True, kw_only=True, tag="readout"):
    """The report of `readout`. `key` names the list's columns by which the outcomes were joined.

    `campaign` compares all contacts of the list with its control group. `explore` is the same for the customers who
    were drawn from everyone, unless they are the only ones with a control group, and so are the `campaign`.
    `harmed` has the groups that a search of the columns in `searched` found, besides those of `by`.
    """

    campaign: Campaign
    key: tuple[str, ...]
    positive: str
    notes: tuple[str, ...]
    offers: tuple[OfferResult, ...] = ()
    by: str | None = None
    groups: tuple[GroupResult, ...] = ()
    explore: Campaign | None = None
    uplift_table: UpliftTable | None = None
    currency: str | None = None
    searched: tuple[str, ...] = ()
    harmed: tuple[HarmedGroup, ...] = ()
