"""What the checks of a campaign are given."""

from dataclasses import dataclass

from trueup.results.readout import Campaign, GroupResult, OfferResult


@dataclass(frozen=True)
class ReadoutFacts:
    """The campaign's effect: in all, for each of several offers, in the groups of the column `by`, and among the
    customers who were drawn to explore.
    """

    campaign: Campaign
    offers: tuple[OfferResult, ...]
    by: str | None
    groups: tuple[GroupResult, ...]
    explore: Campaign | None

    @property
    def harmed_groups(self) -> list[GroupResult]:
        """The groups in which more customers left. One offer's group is left out if all offers together harmed it."""
        harmed = [each for each in self.groups if each.campaign.result == "harmed"]
        by_all = {each.group for each in harmed if each.offer is None}
        return [each for each in harmed if each.offer is None or each.group not in by_all]
