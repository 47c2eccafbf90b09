"""Builds the table of the contact list."""

import numpy as np
import polars as pl

from trueup.data.table import Table
from trueup.decision.assignment import Assignment
from trueup.decision.budget import NOBODY
from trueup.decision.contact_list import Customers
from trueup.decision.offers import Offers, of_offer
from trueup.decision.prices import Prices
from trueup.stats.arrays import Index


def contact_list(
    table: Table,
    identifiers: tuple[str, ...],
    customers: Customers,
    assignment: Assignment | None,
    order: Index,
    reasons: pl.DataFrame,
    priced: bool,
) -> pl.DataFrame:
    """The contact list, with one row for each customer in the given `order`. `reasons` is already in that order.

    If some customers were assigned at random, the list also has the arms and the costs, which `readout` needs.
    """
    gain = customers.gain if assignment is None else customers.gain_with(assignment.offer)
    listed = pl.DataFrame({"probability": customers.probability}).with_columns(
        expected_gain=pl.lit(None, pl.Float64) if gain is None else pl.Series(gain),
        contact=pl.lit(None, pl.Boolean) if assignment is None else pl.Series(assignment.offer != NOBODY),
    )
    if assignment is not None and customers.offers is not None:
        listed = listed.with_columns(offer=_names(customers.offers, assignment.offer))
    listed = pl.DataFrame({"rank": np.arange(1, len(order) + 1)}).hstack(listed[order]).hstack(reasons)
    if assignment is not None and assignment.control.any():
        columns = _arms(customers, assignment) | (_costs(customers, assignment.offer) if priced else {})
        listed = listed.hstack(pl.DataFrame(columns)[order])
    return _identifiers(table, identifiers, listed.columns)[order].hstack(listed)


def _names(offers: Offers, offer: Index) -> pl.Series:
    return pl.Series([None, *offers.names], dtype=pl.String).gather(offer + 1)


def _arms(customers: Customers, assignment: Assignment) -> dict[str, pl.Series]:
    arm = assignment.randomised * (1 + assignment.control)
    columns = {"arm": pl.Series([None, "contact", "control"]).gather(arm)}
    if assignment.explored.any():
        columns["explore"] = pl.Series(assignment.explored)
    if customers.offers is not None and customers.uplift is not None and customers.offer_count > 1:
        columns["planned_offer"] = _names(customers.offers, np.where(arm > 0, assignment.planned, NOBODY))
    return columns


def _costs(customers: Customers, offer: Index) -> dict[str, pl.Series]:
    """Each customer's value, and the cost of their offer. Without an offer it is the mean cost of those possible."""
    if (prices := customers.given(offer).prices) is None:
        assert customers.offers is not None and customers.uplift is not None
        cost = customers.offers.cost
        own = np.where(offer == NOBODY, cost.mean(axis=1), of_offer(cost, offer))
        prices = Prices(customers.uplift.value, own, 1.0)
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
