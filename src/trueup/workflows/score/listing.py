"""The contact list as a table."""

import numpy as np
import polars as pl

from trueup.crossfit.executor import Executor
from trueup.data.features import Features
from trueup.data.table import Table
from trueup.decision.contact_list import Customers
from trueup.decision.policy import SavedModel
from trueup.explain.reasons import REASONS, reasons
from trueup.results.policy import Policy
from trueup.stats.arrays import Index
from trueup.workflows.score.intake import present

_CELLS_A_BATCH = 1_000_000


def in_batches(rows: Index, width: int) -> list[Index]:
    """Pieces small enough that a piece's matrix is never the larger part of the memory in use."""
    return np.array_split(rows, 1 + len(rows) * max(width, 1) // _CELLS_A_BATCH)


def explain_rows(
    model: SavedModel | None, features: Features, rows: Index | None, executor: Executor
) -> pl.DataFrame:
    """The reasons of every row, blank outside `rows` and where the scores were made elsewhere."""
    blank = pl.DataFrame({name: [None] for name in REASONS}, schema=dict.fromkeys(REASONS, pl.String))
    places = np.zeros(len(features), dtype=np.intp)
    if model is None or rows is None or not len(rows):
        return blank[places]

    def explain(features: Features, batch: Index) -> pl.DataFrame:
        own = features[batch]
        return reasons(model.model, model.encoding, own, model.matrix(own))

    found = executor.run(explain, features, in_batches(rows, 4 * len(features.names)), "Finding reasons")
    places[rows] = np.arange(1, len(rows) + 1)
    return pl.concat([blank, *found], rechunk=True)[places]


def contact_list(
    policy: Policy,
    table: Table,
    customers: Customers,
    contact: Index | None,
    control: Index | None,
    why: pl.DataFrame,
) -> pl.DataFrame:
    """Every row, from the largest expected gain down. A list with a control group also holds what `readout` needs."""
    order, gain, prices = customers.ranked(), customers.gain, customers.prices
    rank = np.empty(len(order), dtype=np.int64)
    rank[order] = np.arange(1, len(order) + 1)
    arm = np.zeros(len(order), dtype=np.int8)
    for code, rows in enumerate((contact, control), 1):
        arm[[] if rows is None else rows] = code
    listed = (
        pl.DataFrame({"rank": rank, "probability": customers.probability})
        .with_columns(
            expected_gain=pl.lit(None, pl.Float64) if gain is None else pl.Series(gain),
            contact=pl.lit(None, pl.Boolean) if contact is None else pl.Series(arm == 1),
        )
        .hstack(why)
    )
    if control is not None:
        listed = listed.with_columns(arm=pl.Series([None, "contact", "control"]).gather(arm))
        if prices is not None:
            listed = listed.with_columns(value=pl.Series(prices.value), offer_cost=pl.Series(prices.offer))
        if prices is not None and prices.incentive is not None:
            listed = listed.with_columns(incentive=pl.Series(prices.incentive), uptake=pl.lit(prices.uptake))
    return _identifiers(policy, table, listed.columns).hstack(listed)[order]


def _identifiers(policy: Policy, table: Table, taken: list[str]) -> pl.DataFrame:
    """As they came in. A table with none gets `row`, each customer's place in it from 1."""
    names = [own for name in policy.identifiers if (own := present(table, name))]
    if not names:
        return pl.DataFrame({"row": table.position + 1})
    return pl.DataFrame(
        [table.original[name].alias(f"{name} (input)" if name in taken else name) for name in names]
    )
