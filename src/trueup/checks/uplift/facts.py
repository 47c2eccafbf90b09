"""What the checks of `uplift` are given."""

from collections.abc import Mapping
from dataclasses import dataclass

from trueup.data.dataset import Dataset
from trueup.data.features import Features
from trueup.data.roles import LeftOut
from trueup.options.uplift import UpliftOptions
from trueup.results.policy import Amount
from trueup.results.uplift import Uplift
from trueup.results.uplift_policy import Offer
from trueup.search.balance import ArmPrediction, Imbalance
from trueup.search.duplicates import Duplicates
from trueup.search.leaks import Leaks
from trueup.stats.uplift import Trial


@dataclass(frozen=True)
class UpliftInput(Dataset):
    """The campaign's table, with the options applied to it.

    Attributes:
        arm, arm_probability: The columns of the arm, and of its probability if there is one.
        arms: The arms' names, the control first.
        no_outcome: For each arm, the rows that were left out for a blank outcome.
        priced: The columns that the value and the costs use.
        kept: The columns that the user confirmed as known before the contact.
        identifiers: The columns that name a row, of which `customer` names the customer.
    """

    options: UpliftOptions
    trial: Trial
    arm: str
    arm_probability: str | None
    arms: tuple[str, ...]
    no_outcome: tuple[int, ...]
    value: Amount | None
    offers: tuple[Offer, ...]
    priced: tuple[str, ...]
    kept: frozenset[str]
    identifiers: tuple[str, ...]
    customer: str | None

    def amounts(self) -> list[tuple[str, str]]:
        """The flag and the text of the value and of each different cost."""
        amounts = [("--value", self.value), *(("--offer-cost", offer.cost) for offer in self.offers)]
        return list(dict.fromkeys((flag, each.expression) for flag, each in amounts if each is not None))


@dataclass(frozen=True)
class Changed:
    """A column in which the arms differ, and the `sign` that it was recorded after the contact, as a clause.

    It is `certain` if the column gives the outcome.
    """

    imbalance: Imbalance
    sign: str
    certain: bool


@dataclass(frozen=True)
class UpliftFacts:
    """The table, and the results of the searches in it.

    Attributes:
        trial: The campaign, in which copies and the rows of one customer form a unit.
        columns: The features that the models get.
        left_out: The identifiers, constants and free text.
        changed: The columns that the contact seems to have changed. No model gets them.
        imbalances: The other columns in which the arms differ.
        prediction: The arm that a model of `columns` predicts best. It is None if there are none.
        assigned_by: The identifiers, such as a store's, whose customers share an arm beyond chance.
        measured: The effects and the rules, once they are known.
    """

    inputs: UpliftInput
    trial: Trial
    columns: tuple[str, ...]
    left_out: Mapping[str, LeftOut]
    copies: Duplicates
    leaks: Leaks
    changed: tuple[Changed, ...]
    imbalances: tuple[Imbalance, ...]
    prediction: ArmPrediction | None
    assigned_by: tuple[str, ...]
    measured: Uplift | None = None

    @property
    def features(self) -> Features:
        return self.inputs.features
