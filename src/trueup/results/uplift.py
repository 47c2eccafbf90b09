"""The report of `uplift`. An effect is the fall in the event's rate, so a harmful contact has a negative one."""

from typing import Literal

from trueup.results.audit import Data
from trueup.results.common import BaseReport, Business, Conclusion, Doubt, Estimate, Record
from trueup.results.decision import AmountSummary
from trueup.results.uplift_policy import UpliftRule


class ArmSummary(Record, frozen=True, kw_only=True):
    """One arm. `rate` is weighted if the customers' probabilities of the arms differ.

    `detectable_effect` is the smallest average effect that arms of these sizes find with 80% power. It and the `cost`
    are None for the control. `shown` says what the arm does on average, if that is beyond chance for so many arms.
    """

    name: str
    customers: int
    events: int
    rate: float
    detectable_effect: float | None = None
    shown: Literal["helps", "harms"] | None = None
    cost: AmountSummary | None = None


class RuleResult(Record, frozen=True, kw_only=True):
    """What a rule gains over contacting nobody, on customers that it was not learnt from.

    `contacted` is the share of customers that it contacts, and `offers` splits that share by arm. A rule that `fits`
    stays within the capacity and the budget.
    """

    gain_per_1000: Estimate
    contacted: float
    offers: dict[str, float]
    spend_per_1000: float
    fits: bool


class Needed(Record, frozen=True):
    """A campaign of so many `customers` would detect an advantage of this size with 80% power."""

    customers: int
    advantage_per_1000: float


class Group(Record, frozen=True, kw_only=True):
    """Customers for whom an arm's effect stands out. `description` continues the words "customers with".

    The interval of the `effect` allows for all the groups that were tried. `contacted` is the share of the group
    to which the recommended rule gives this arm.
    """

    arm: str
    description: str
    columns: tuple[str, ...]
    customers: int
    control_rate: float
    rate: float
    effect: Estimate
    contacted: float


class GainCurve(Record, frozen=True):
    """The gain from contacting each share of the customers in a rule's order, with no capacity and no budget."""

    contacted: tuple[float, ...]
    gain_per_1000: tuple[Estimate, ...]


class EffectBand(Record, frozen=True):
    """Customers with a similar predicted effect, and the effect that was measured on them."""

    customers: int
    predicted: float
    measured: Estimate


class Uplift(Record, frozen=True, kw_only=True):
    """The arms' average effects, and the five rules. Without a `value`, a gain is a number of events prevented.

    `advantage` is the gain of `uplift` less that of `best_other`, per 1,000 customers. It excludes zero only if
    `uplift` beats every other rule that fits. `needed` is None where more customers would settle nothing. The rules
    were measured on `scored` customers, and the saved models fitted on `trained`. `harmed` are groups whose effect is
    below zero, and `helped` those whose effect is above both zero and the arm's average. `relies_on` are the
    columns that most change the recommended rule's effects.
    """

    effects: dict[str, Estimate]
    rules: dict[UpliftRule, RuleResult]
    advantage: Estimate
    recommended: UpliftRule
    best_other: UpliftRule
    needed: Needed | None
    offer_for_everyone: str
    arm: str
    control: ArmSummary
    arms: tuple[ArmSummary, ...]
    value: AmountSummary | None
    capacity: float | None
    budget_per_1000: float | None
    scored: int
    trained: int
    relies_on: tuple[str, ...]
    harmed: tuple[Group, ...]
    helped: tuple[Group, ...]
    groups_tried: int
    curves: dict[UpliftRule, GainCurve]
    bands: dict[str, tuple[EffectBand, ...]]


class UpliftReport(BaseReport, frozen=True, kw_only=True, tag="uplift"):
    """Which customers a campaign can save, and whether to target by risk or by uplift."""

    conclusion: Conclusion
    doubts: tuple[Doubt, ...]
    data: Data
    business: Business
    uplift: Uplift
