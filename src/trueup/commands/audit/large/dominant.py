"""Find the rows of a stored table that hold a large part of the total weight or of a cost.

A sample that missed one would pass `dominant-rows`, so they are always drawn.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trueup.commands.audit.large.selection import Selection
from trueup.data.dataset import column_with
from trueup.data.expression import Expression, parse_expression
from trueup.data.running import Run
from trueup.decision.prices import cost_columns, cost_texts
from trueup.stats.dominance import THRESHOLDS
from trueup.validation.splitters import HOLDOUT_SHARE

# A row with this share of the table's total would dominate the holdout.
_SHARE = THRESHOLDS.dominant_share * HOLDOUT_SHARE


@dataclass(frozen=True)
class Dominant:
    """The positions of such rows. If one dominates the weights, `usual_weight` is what it counts for instead."""

    positions: list[int]
    usual_weight: float | None


def find_dominant(selection: Selection, run: Run) -> Dominant:
    preview, options = selection.stored.preview, selection.options
    weight, priced = column_with(selection.roles, "weight"), cost_columns(options, preview)
    if weight is None and not priced:
        return Dominant([], None)
    costs = {flag: parse_expression(text, preview, flag) for flag, text in cost_texts(options).items()}
    largest, totals = [], dict.fromkeys([*costs, "--weight"], 0.0)
    for own_totals, own_largest in run(_amounts_of, (selection, costs), selection.stored.numbers):
        for flag, total in own_totals.items():
            totals[flag] += total
        largest += [each for each in own_largest if each[2] > _SHARE * totals[each[0]]]
    shares = [
        (flag, int(position), amount / totals[flag]) for flag, position, amount in largest if totals[flag] > 0
    ]
    usual = None
    if any(flag == "--weight" and share >= THRESHOLDS.dominant_share for flag, _, share in shares):
        usual = float(np.nanquantile(preview.frame[str(weight)].to_numpy(), 0.95, method="lower"))
    return Dominant(sorted({position for _, position, share in shares if share > _SHARE}), usual)


def _amounts_of(
    shared: tuple[Selection, Mapping[str, Expression]], number: int
) -> tuple[dict[str, float], list[tuple[str, int, float]]]:
    """A batch's total of each amount, and the flag, position and amount of each row that has a large part of it."""
    selection, costs = shared
    batch = selection.batch(number, [name for cost in costs.values() for name in cost.columns])
    if not len(batch):
        return {}, []
    amounts = {flag: np.fmax(cost.evaluate(batch), 0) for flag, cost in costs.items() if cost.columns}
    amounts |= {} if selection.options.weight is None else {"--weight": selection.weights(batch)}
    totals = {flag: float(values.sum()) for flag, values in amounts.items()}
    return totals, [
        (flag, int(batch.position[row]), float(values[row]))
        for flag, values in amounts.items()
        for row in np.flatnonzero(values > _SHARE * max(totals[flag], 0))
    ]
