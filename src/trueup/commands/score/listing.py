"""Builds the table of the contact list."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from trueup.data.split_table import SplitTable
from trueup.data.table import Table
from trueup.decision.assignment import Assignment
from trueup.decision.budget import NOBODY
from trueup.decision.offers import Offers, of_offer
from trueup.decision.population import Customers, Population
from trueup.decision.prices import Prices
from trueup.stats.arrays import Index

# No column of a Table has a line break in its name.
_RAW = "\nraw"


def contact_list(
    table: SplitTable,
    identifiers: tuple[str, ...],
    customers: Population,
    assignment: Assignment | None,
    reasons: Iterable[pl.DataFrame],
    priced: bool,
) -> pl.LazyFrame:
    """The contact list, with one row for each customer in order of rank. `reasons` has a frame for each part.

    If some customers were assigned at random, the list also has the arms and the costs, which `readout` needs.
    """
    explores = assignment is not None and bool(assignment.explored.any())
    holds_back = assignment is not None and bool((assignment.control & ~assignment.explored).any())

    def parts() -> Iterator[pl.DataFrame]:
        for cells, part, explained in zip(table.parts, customers.parts(), reasons, strict=True):
            listed = _choice(part, assignment).hstack(explained)
            if assignment is not None and (explores or holds_back):
                listed = listed.with_columns(**_arms(part, assignment, explores, holds_back))
                listed = listed.with_columns(**_costs(part, assignment.offer) if priced else {})
            named = _identifiers(cells, identifiers, ["rank", *listed.columns])
            yield named.hstack(listed).with_columns(pl.Series(_RAW, part.raw))

    keys = ["expected_gain" if customers.head.has_gain else "probability", _RAW]
    ranked = table.workspace.sorted(parts(), keys).drop(_RAW).with_row_index("rank", 1)
    names = len(identifiers) or 1
    columns = [pl.nth(place) for place in range(1, len(ranked.collect_schema()))]
    return ranked.select(*columns[:names], pl.nth(0).cast(pl.Int64), *columns[names:])


def _choice(part: Customers, assignment: Assignment | None) -> pl.DataFrame:
    gain = None
    if part.has_gain:
        gain = part.gain() if assignment is None else part.gain_with(assignment.offer)
    offer = None if assignment is None else assignment.offer[part.rows]
    listed = pl.DataFrame({"probability": part.probability}).with_columns(
        expected_gain=pl.lit(None, pl.Float64) if gain is None else pl.Series(gain),
        contact=pl.lit(None, pl.Boolean) if offer is None else pl.Series(offer != NOBODY),
    )
    return (
        listed
        if offer is None or part.offers is None
        else listed.with_columns(offer=_names(part.offers, offer))
    )


def _names(offers: Offers, offer: Index) -> pl.Series:
    return pl.Series([None, *offers.names], dtype=pl.String).gather(offer.astype(np.intp) + 1)


def _arms(part: Customers, assignment: Assignment, explores: bool, holds_back: bool) -> dict[str, pl.Series]:
    """`arm` is blank unless chance decided. It did so for the whole list if that `holds_back` a control group."""
    control, explored = assignment.control[part.rows], assignment.explored[part.rows]
    arm = (control | explored | ((assignment.offer[part.rows] != NOBODY) & holds_back)) * (1 + control)
    columns = {"arm": pl.Series([None, "contact", "control"]).gather(arm)}
    if explores:
        columns["explore"] = pl.Series(explored)
    if part.offers is not None and part.uplift is not None and len(part.offers.names) > 1:
        columns["planned_offer"] = _names(
            part.offers, np.where(arm > 0, assignment.planned[part.rows], NOBODY)
        )
    return columns


def _costs(part: Customers, offer: Index) -> dict[str, pl.Series]:
    """Each customer's value, and the cost of their offer. Without an offer it is the mean cost of those possible."""
    prices, offer = part.given(offer).prices, offer[part.rows]
    if prices is None:
        assert part.offers is not None and part.uplift is not None
        cost = part.offers.cost
        prices = Prices(
            part.uplift.value, np.where(offer == NOBODY, cost.mean(axis=1), of_offer(cost, offer)), 1.0
        )
    columns = {"value": prices.value, "offer_cost": prices.offer}
    if prices.incentive is not None:
        columns |= {"incentive": prices.incentive, "uptake": np.full(len(offer), prices.uptake)}
    return {name: pl.Series(amounts) for name, amounts in columns.items()}


def _identifiers(table: Table, names: tuple[str, ...], taken: list[str]) -> pl.DataFrame:
    """The identifier columns as they were read, renamed if their name is `taken`.

    A table with no identifier gets the column `row`, which counts its rows from 1.
    """
    if not names:
        return pl.DataFrame({"row": table.position + 1})
    return pl.DataFrame(
        [table.original[name].alias(f"{name} (input)" if name in taken else name) for name in names]
    )
