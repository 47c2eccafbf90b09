"""The verdict of `trueup readout`."""

from collections.abc import Iterator, Sequence

from trueup.checks.readout.campaign_harm import among
from trueup.checks.readout.facts import ReadoutFacts
from trueup.results.common import Business, Doubt
from trueup.results.readout import Campaign, OfferResult
from trueup.results.units import in_currency
from trueup.text import count, listed, named, percent

_MOST_GROUPS_NAMED = 3


def verdict(facts: ReadoutFacts, doubts: Sequence[Doubt], business: Business) -> str:
    """Say whether the campaign worked and paid for itself. Doubt comes first, then harm, then a loss of money."""
    harm = list(_harm(facts))
    only_average = facts.by is None and not facts.search.of_customers
    sentences = [*harm, _overall(facts.campaign, business, bool(harm), only_average), *_offers(facts.offers)]
    if doubts:
        sentences.insert(0, f"The result is in doubt: {'; '.join(each.reason for each in doubts)}.")
    if not harm and facts.campaign.result != "harmed":
        sentences.append(_unseen_harm(facts))
    return " ".join(sentences)


def _harm(facts: ReadoutFacts) -> Iterator[str]:
    """The harm that the result for all customers together would hide."""
    if facts.campaign.result == "harmed":
        return
    groups = {f"where {each.condition}": each.campaign for each in facts.harmed_groups}
    groups |= {among(each): each.campaign for each in facts.harmed}
    if groups:
        where = listed(groups, _MOST_GROUPS_NAMED)
        if len(groups) == 1:
            (harmed,) = groups.values()
            where += (
                f": {percent(harmed.contact.churn_rate)} of those contacted left, against "
                f"{percent(harmed.control.churn_rate)} of the control group"
            )
        yield f"The campaign made more customers leave {where}."
    if offers := [each.name for each in facts.offers if each.campaign.result == "harmed"]:
        yield f"The offer{'s' * (len(offers) > 1)} {named(offers)} made more customers leave."
    if facts.explore is not None and facts.explore.result == "harmed":
        yield "Among the customers who were drawn to explore, a contact made more of them leave."


def _unseen_harm(facts: ReadoutFacts) -> str:
    """How far harm was looked for, where none was found."""
    columns = list(dict.fromkeys([*([facts.by] if facts.by else []), *facts.search.columns]))
    if columns and facts.search.of_customers:
        return f"No harmed group was found in {count(len(columns), 'column')}, though a small one could be missed."
    known = (
        f"Harm to a group was looked for only in {named(columns, 3)}"
        if columns
        else "Only the average is known"
    )
    return f"{known}. To search for harmed groups, pass `--customers TABLE`, the table that was scored."


def _overall(campaign: Campaign, business: Business, after_harm: bool, only_average: bool) -> str:
    rate, gain = campaign.save_rate, campaign.net_gain
    if rate.value is None or rate.low is None or rate.high is None:
        return "Nobody in the control group churned, so we cannot tell whether the campaign worked. Hold back more."
    measured = (
        f"its save rate is {percent(rate.value, 0)} (95% interval {percent(rate.low, 0)} to "
        f"{percent(rate.high, 0)})"
    )
    subject = "Over all customers, the campaign" if after_harm else "The campaign"
    worked = "kept more than it lost" if after_harm else "worked on average" if only_average else "worked"
    text = {
        "worked": f"{subject} {worked}: {measured}.",
        "harmed": f"{subject} made more customers leave: {measured}.",
        "cannot tell": f"We cannot tell whether the campaign worked{' overall' * after_harm}: {measured}.",
    }[campaign.result]
    if gain.value is None or gain.low is None or gain.high is None:
        return text
    value, low, high = (in_currency(each, business) for each in (gain.value, gain.low, gain.high))
    net = f"the net gain is {value} ({low} to {high})"
    if campaign.result == "worked" and gain.value < 0:
        lost = "lost" if gain.high < 0 else "may have lost"
        return f"{subject} {lost} money: {net}. It did keep customers: {measured}."
    paid = (
        "It paid for itself"
        if gain.low > 0
        else "It lost money"
        if gain.high < 0
        else "Whether it paid for itself is still open"
    )
    return f"{text} {paid}: {net}."


def _offers(offers: Sequence[OfferResult]) -> Iterator[str]:
    by_outcome: dict[str, list[str]] = {}
    for each in offers:
        if each.campaign.result != "harmed":
            by_outcome.setdefault(_outcome(each.campaign), []).append(each.name)
    if by_outcome:
        yield f"Of the offers, {'; '.join(f'{named(names)} {what}' for what, names in by_outcome.items())}."


def _outcome(campaign: Campaign) -> str:
    lost_money = campaign.net_gain.high is not None and campaign.net_gain.high < 0
    if campaign.result == "worked":
        return "kept customers but lost money" if lost_money else "kept customers"
    return "lost money" if lost_money else "had no clear effect"
