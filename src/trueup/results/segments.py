"""How a model does in groups of customers."""

from typing import Literal

from trueup.results.common import Estimate, Record

Weakness = Literal["ranking", "calibration", "money"]


class Segment(Record, frozen=True, kw_only=True):
    """The customers with these `values` in one or two `columns`, measured on their out-of-fold predictions.

    `source` says whether `--by` or `--protected` asked for the group, or the search found it. `share` is of all
    customers, `contacted` of the group, and `caught` of its churners. `predicted` and `observed` are churn rates, and
    `miscalibration` is the second less the first. Money is for 1,000 customers of the group: `saving_per_1000` over
    the best rule that needs no model, and `gain_per_1000` over contacting nobody. `expected_roc_auc` is what the group
    would reach if the model worked there as it does elsewhere; it is None where that was not tested.
    """

    name: str
    columns: tuple[str, ...]
    values: tuple[str, ...]
    source: Literal["by", "search", "protected"]
    rows: int
    share: float
    roc_auc: Estimate
    predicted: float
    observed: Estimate
    miscalibration: Estimate
    contacted: Estimate
    caught: Estimate
    saving_per_1000: Estimate = Estimate()
    gain_per_1000: Estimate = Estimate()
    expected_roc_auc: float | None = None
    weaknesses: tuple[Weakness, ...] = ()


class GroupDifference(Record, frozen=True):
    """A protected group's figures less those of the largest group."""

    value: str
    contacted: Estimate
    caught: Estimate
    miscalibration: Estimate


class Proxy(Record, frozen=True):
    """A feature that stands in for a protected column: alone, it tells the group `value` from the rest at this AUC."""

    column: str
    value: str
    roc_auc: float


class ProtectedColumn(Record, frozen=True, kw_only=True):
    """The groups of a `--protected` column. `reference` is the largest, with which `differences` compare the others.

    `joint_roc_auc` is how well all the features together tell the most recognisable group from the rest. `in_costs`
    says that a cost uses the column, so that the list depends on it although the model does not.
    """

    column: str
    groups: tuple[Segment, ...]
    reference: str | None
    differences: tuple[GroupDifference, ...]
    proxies: tuple[Proxy, ...]
    joint_roc_auc: float | None
    in_costs: bool = False
