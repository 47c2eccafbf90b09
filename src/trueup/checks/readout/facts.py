"""What the checks of a campaign are given."""

from dataclasses import dataclass

from trueup.results.readout import Campaign, GroupResult, HarmedGroup, OfferResult
from trueup.search.balance import Imbalance


@dataclass(frozen=True)
class ColumnSearch:
    """The columns that were searched for harmed groups.

    Attributes:
        of_customers: Whether they include the columns of `--customers`.
        unconfirmed: The columns of which it is not known that they were recorded before the campaign.
        imbalances: The other columns in which the arms differ.
        changed: The unconfirmed columns in which the arms differ. They were not searched.
    """

    columns: tuple[str, ...]
    of_customers: bool
    unconfirmed: frozenset[str]
    groups_tried: int
    imbalances: tuple[Imbalance, ...]
    changed: tuple[Imbalance, ...]


@dataclass(frozen=True)
class ReadoutFacts:
    """The campaign's effect: in all, for each of several offers, in the groups of the column `by`, and among the
    customers who were drawn to explore. `harmed` are the further groups that the `search` found.
    """

    campaign: Campaign
    offers: tuple[OfferResult, ...]
    by: str | None
    groups: tuple[GroupResult, ...]
    explore: Campaign | None
    search: ColumnSearch
    harmed: tuple[HarmedGroup, ...]

    @property
    def harmed_groups(self) -> list[GroupResult]:
        """The groups in which more customers left. One offer's group is left out if all offers together harmed it."""
        harmed = [each for each in self.groups if each.campaign.result == "harmed"]
        by_all = {each.group for each in harmed if each.offer is None}
        return [each for each in harmed if each.offer is None or each.group not in by_all]
