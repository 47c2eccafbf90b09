"""The columns that `score` writes into a contact list, and how they are found again after a spreadsheet."""

from dataclasses import replace

from trueup.data.arms import MOST_ARMS
from trueup.data.table import Table
from trueup.explain.reasons import REASONS

# Those that were set before the arms were drawn, and those that follow from the draw.
BEFORE_THE_DRAW = ("probability", "value")
AFTER_THE_DRAW = (
    *("rank", "expected_gain", "contact", "offer", "arm", "explore", "planned_offer"),
    *("offer_cost", "incentive", "uptake", *REASONS),
)
_OWN = (*BEFORE_THE_DRAW, *AFTER_THE_DRAW)


def as_written_by_score(listed: Table) -> Table:
    """The list with the names that `score` gives its own columns, and with the identifiers before those."""
    # In a list that was made elsewhere, a column such as `Value` may mean something else.
    sought = _OWN if listed.find_optional("rank") else ("arm",)
    names = {name: name for name in listed.types}
    names |= {found: own for own in sought if (found := listed.find_optional(own)) and own not in names}
    order = list(names)
    lead = order[: list(names.values()).index("rank") if "rank" in names.values() else 1]
    # An identifier may have a name such as `offer`, but it has more values than a campaign has offers.
    first = [
        name for name in lead if names[name] not in _OWN or listed.frame[name].n_unique() > MOST_ARMS + 1
    ]
    if all(names[name] in _OWN for name in first):
        first = [name for name in order if names[name] not in _OWN] or first
    rest = sorted((name for name in order if name not in first), key=lambda name: names[name] != "rank")
    order = [*first, *rest]
    return replace(
        listed,
        frame=listed.frame[order].rename(names),
        original=listed.original[order].rename(names),
        types={names[name]: listed.types[name] for name in order},
    )
