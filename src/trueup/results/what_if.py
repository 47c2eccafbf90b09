"""The out-of-fold customers in small groups: enough to price other costs, and too coarse to show any one of them."""

from trueup.results.common import Record


class Groups(Record, frozen=True):
    """One fold's customers in groups of like expected gain, one entry a group, in order of preference in a tie.

    `share` is the group's part of the fold, and the rest are means over its customers: `expected` of probability
    times value, `offer` of the offer as a multiple of its mean, `churned` of the outcome, and `lost` of the outcome
    times value.
    """

    share: tuple[float, ...]
    expected: tuple[float, ...]
    offer: tuple[float, ...]
    churned: tuple[float, ...]
    lost: tuple[float, ...]


class WhatIf(Record, frozen=True):
    """Each fold grouped by the model's probabilities, and by value alone (the base rate for every probability).

    A rule treats a group as it would one customer, and fills a capacity fold by fold.
    """

    has_lift: bool
    by_model: tuple[Groups, ...]
    by_value: tuple[Groups, ...]
