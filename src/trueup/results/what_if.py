"""The out-of-fold customers in small groups: enough to price other costs, and too coarse to show any one of them."""

from trueup.results.common import Record


class Groups(Record, frozen=True, kw_only=True):
    """The customers who share a capacity (a fold, or a period of it), in groups of like expected gain.

    `room` is their capacity as a multiple of the overall one. The rest have one entry a group, in order of
    preference in a tie. `share` is the group's part of all customers, and the others are means over it: `expected`
    of probability times value, `offer` of the offer as a multiple of its mean, `churned` of the outcome, and `lost`
    of the outcome times value. With an incentive there are also its mean, and its means times probability and outcome.

    A group has at least three customers. In `lost` and `incentive_churned`, a churner's amount counts as the mean of
    the three or more churners nearest to it.
    """

    room: float = 1.0
    share: tuple[float, ...]
    expected: tuple[float, ...]
    offer: tuple[float, ...]
    churned: tuple[float, ...]
    lost: tuple[float, ...]
    incentive: tuple[float, ...] = ()
    incentive_expected: tuple[float, ...] = ()
    incentive_churned: tuple[float, ...] = ()


class WhatIf(Record, frozen=True):
    """The customers grouped by the model's probabilities, and by value alone (the base rate for every probability).

    A rule treats a group as it would one customer.
    """

    has_lift: bool
    by_model: tuple[Groups, ...]
    by_value: tuple[Groups, ...]
