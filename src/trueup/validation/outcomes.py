"""A period after the audit, and what its known outcomes say about the ranking and the level of the probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trueup.stats.arrays import Floats, Index, Mask, weights_of
from trueup.stats.change import Reading
from trueup.stats.ranking import Ranking
from trueup.validation import metrics
from trueup.validation.folds import Scored
from trueup.validation.reference import level

_LEAST_SHARE = 1e-3


def implied_auc(scored: Scored) -> float | None:
    """The AUC if the probabilities are right: each row is an event with weight p, and a non-event with 1 - p.

    This is NannyML's confidence-based performance estimation (CBPE).
    """
    weight, ranking = weights_of(scored.y, scored.weight), scored.ranking
    events, others = (ranking.running(weight * each) for each in (scored.probability, 1 - scored.probability))
    return Ranking(ranking.order, ranking.ends, events, others).roc_auc()


@dataclass(frozen=True)
class Outcomes:
    """The rows that can be tested in one or more periods, which are `names`.

    Without the contacted customers the rest are more alike, and a sound model ranks them less well. `lift_kept` is the
    share of the AUC above 0.5 that such a model keeps, and `risk_kept` the share of the expected events that is left.
    """

    names: tuple[str, ...]
    scored: Scored
    customer: Index
    lift_kept: float = 1.0
    risk_kept: float = 1.0

    @classmethod
    def pool(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        if len(parts) == 1:
            return parts[0]
        sizes = [part.rows for part in parts]
        return cls(
            tuple(name for part in parts for name in part.names),
            Scored.pool([part.scored for part in parts]),
            np.concatenate([part.customer for part in parts]),
            float(np.average([part.lift_kept for part in parts], weights=sizes)),
            float(np.average([part.risk_kept for part in parts], weights=sizes)),
        )

    @property
    def rows(self) -> int:
        return len(self.customer)

    @cached_property
    def events(self) -> int:
        return int(self.scored.y.sum())

    @property
    def cases(self) -> int:
        """The number of rows in the rarer class."""
        return min(self.events, self.rows - self.events)

    @cached_property
    def predicted(self) -> float:
        return float(np.average(self.scored.probability, weights=self.scored.weight))

    @cached_property
    def ranking(self) -> Reading:
        """The AUC, restated for all customers so that it can be compared with the audit's. It needs both classes."""
        auc = metrics.roc_auc(self.scored)
        assert auc is not None
        kept = self.lift_kept
        return Reading(0.5 + (auc.value - 0.5) / kept, auc.terms / kept, self.customer, self.rows * kept**2)

    @cached_property
    def level(self) -> Reading:
        """The log-odds of the observed rate less those of the predicted one. It needs both classes."""
        found = level(self.scored)
        assert found is not None
        return Reading(found.value, found.terms, self.customer, self.rows)


@dataclass(frozen=True)
class Period:
    """Every row of one period. `scored.y` means nothing where the label is not `known`.

    Attributes:
        customer: A number for each row, which is the same for one customer in every period.
        known: The rows with a label that is taken as final.
        contacted, control: The rows that were contacted, and those that were held back from a contact at random.
        is_open: Whether the period has labels that were set aside, because they were not final at `--as-of`.
        may_be_open: Whether the outcome window reaches past the table's last date, and no `--as-of` settles it.
        is_recalibrated_away: Whether the period is before the level that the policy was recalibrated to.
        uncontacted_auc: The audited AUC, if the audit too left its contacted customers out.
    """

    name: str
    scored: Scored
    customer: Index
    known: Mask
    contacted: Mask
    control: Mask
    is_open: bool = False
    may_be_open: bool = False
    is_recalibrated_away: bool = False
    uncontacted_auc: float | None = None

    @property
    def tested(self) -> Mask:
        return self.known & ~self.contacted

    @property
    def unknown_share(self) -> float:
        """The share of the uncontacted rows that have no final label."""
        return 1 - int(self.tested.sum()) / max(int((~self.contacted).sum()), 1)

    @cached_property
    def implied_auc(self) -> float | None:
        return implied_auc(self.scored)

    @cached_property
    def outcomes(self) -> Outcomes:
        """The rows that show a customer's own risk."""
        tested = self.tested
        if tested.all():
            return Outcomes((self.name,), self.scored, self.customer)
        found = Outcomes((self.name,), self.scored[tested], self.customer[tested])
        if not self.contacted.any() or not found.rows:
            return found
        lift, kept = ((auc or 0.5) - 0.5 for auc in (self.implied_auc, implied_auc(found.scored)))
        if self.uncontacted_auc is not None:
            # That AUC is already lower than everyone's, and must not be lowered a second time.
            lift = min(lift, max(self.uncontacted_auc - 0.5, kept))
        risk = self.scored.probability
        return replace(
            found,
            lift_kept=max(kept / lift, _LEAST_SHARE) if lift > _LEAST_SHARE else 1.0,
            risk_kept=max(float(risk[~self.contacted].sum() / (risk.sum() or 1.0)), _LEAST_SHARE),
        )

    def stands_for(self) -> Floats | None:
        """How many customers each tested row stands for, when the control group stands for the contacted too.

        It is 0 for the other rows. The result is None if customers were contacted and none were held back.
        """
        weight = weights_of(self.scored.y, self.scored.weight) * self.tested
        if self.contacted.any():
            if not weight[self.control].any():
                return None
            weight[self.control] *= 1 + self.contacted.sum() / self.control.sum()
        return weight
