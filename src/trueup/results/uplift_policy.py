"""The saved policy of `uplift`: each arm's effect and cost, as plain data."""

from typing import Literal, get_args

from trueup.results.common import Record
from trueup.results.policy import Amount, Audited, Encoding, LightGBMModel, PolicyColumn, Range

FORMAT = 2

UpliftRule = Literal["nobody", "everyone", "value-only", "risk", "uplift"]
# From the simplest to the most elaborate, which is the order of preference in a tie.
RULES: tuple[UpliftRule, ...] = get_args(UpliftRule)


class Margin(Record, frozen=True):
    """A linear function of a matrix's columns, plus `tree_weight` times the raw output of any boosted trees."""

    intercept: float
    coefficients: tuple[float, ...]
    trees: LightGBMModel | None = None
    tree_weight: float = 1.0


class EffectModel(Record, frozen=True, kw_only=True):
    """By how much one arm lowers a customer's chance of the event, as each rule estimates it.

    For `everyone` and `value-only` it is `average`, and for `risk` it is `save_rate` times the risk. For `uplift` it
    is `constant + slope * b + sqrt(b * (1 - b)) * differences`, where b is the baseline chance. `differences` is a
    function of the encoded columns, followed by b.
    """

    arm: str = ""
    average: float
    save_rate: float
    constant: float
    slope: float
    differences: Margin


class UpliftModels(Record, frozen=True):
    """The log-odds of the event in the control arm (`risk`) and in all arms (`baseline`), and each arm's effect."""

    risk: Margin
    baseline: Margin
    effects: tuple[EffectModel, ...]


class Offer(Record, frozen=True):
    """An arm other than the control, and what it costs for one customer. Without costs, `cost` is None."""

    arm: str
    cost: Amount | None


class UpliftProbe(Record, frozen=True):
    """A synthetic row, its risk and each arm's effect under `uplift`, which must be the same wherever it is loaded."""

    cells: tuple[float | str | None, ...]
    risk: float
    effects: tuple[float, ...]


class UpliftPolicy(Record, frozen=True, kw_only=True):
    """Everything that `score` needs to give each customer an offer.

    `offers` and `models.effects` have the same order. `rule` is the recommended rule, and `offer_for_everyone` is the
    arm of the rule `everyone`. Without a `value`, a gain is events prevented. `audited.base_rate` is the event's rate
    in the control arm. `checksum` covers the columns, the encoding, the models and the probes. The
    value, the costs, the capacity, the budget and the rule may be edited.
    """

    format: int
    kind: Literal["uplift"]
    version: str
    target: str
    positive: str
    identifiers: tuple[str, ...]
    customer: str | None
    time: str | None = None
    arm: str
    control: str
    offers: tuple[Offer, ...]
    value: Amount | None
    capacity: float | None
    budget: float | None
    rule: UpliftRule
    offer_for_everyone: str
    audited: Audited
    columns: tuple[PolicyColumn, ...]
    encoding: Encoding
    models: UpliftModels
    ranges: tuple[Range, ...] = ()
    probes: tuple[UpliftProbe, ...] = ()
    checksum: str = ""

    @property
    def arms(self) -> tuple[str, ...]:
        """The names of the arms other than the control."""
        return tuple(offer.arm for offer in self.offers)
