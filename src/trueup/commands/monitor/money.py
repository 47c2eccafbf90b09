"""What a contact rule gains on the rows of a period."""

from dataclasses import dataclass

import numpy as np

from trueup.decision.prices import Prices
from trueup.decision.rules import WITHOUT_MODEL, fill_capacity, uncapped_contacts
from trueup.results.policy import Rule
from trueup.stats.arrays import Floats, weights_of
from trueup.validation.folds import Scored


@dataclass(frozen=True)
class Campaign:
    """The rule that makes each period's list, the prices of every row of the table, and the `--capacity`.

    `base_rate` is the audited one, which the rules without a model use.
    """

    rule: Rule
    prices: Prices
    capacity: float | None
    base_rate: float

    def share(self, scored: Scored) -> float:
        """The share of these rows that can be contacted."""
        if self.capacity is None or self.capacity < 1:
            return self.capacity or 1.0
        return min(self.capacity / float(weights_of(scored.y, scored.weight).sum()), 1.0)

    def contacts(self, scored: Scored) -> Floats:
        """How much of each row the rule contacts. Rows that tie for the last places share them."""
        wanted, priority = uncapped_contacts(self.rule, scored.probability, self.prices[scored.position])
        tiebreak = np.zeros(len(wanted)) if self.rule.name in WITHOUT_MODEL else scored.raw
        return fill_capacity(wanted, priority, tiebreak, self.share(scored), scored.weight)
