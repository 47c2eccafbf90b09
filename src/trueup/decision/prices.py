"""What each customer is worth, and what contacting them costs."""

from dataclasses import dataclass, replace

import numpy as np

from trueup.data.expression import parse_expression
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.results.decision import AmountSummary
from trueup.results.policy import Amount, Costs
from trueup.stats.arrays import Floats, Index, Labels


@dataclass(frozen=True)
class Prices:
    """A contact costs the offer. A churner costs their value, unless the contact saves them."""

    value: Floats
    offer: Floats
    save_rate: float

    def __getitem__(self, index: Index) -> "Prices":
        return replace(self, value=self.value[index], offer=self.offer[index])

    def gain(self, probability: Floats | Labels | float) -> Floats:
        """What contacting each customer is expected to gain; given the labels, what it did gain."""
        return np.asarray(probability * self.save_rate * self.value - self.offer)

    def cost_per_1000(self, y: Labels, contact: Floats, weight: Floats | None = None) -> float:
        return 1000 * float(np.average(y * self.value - contact * self.gain(y), weights=weight))


def learn_amount(text: str, table: Table, rows: Index, flag: str) -> Amount:
    """Read a cost, and take the figure for its blanks from these rows."""
    amounts = parse_expression(text, table, flag).evaluate(table)[rows]
    known = amounts[~np.isnan(amounts)]
    if not len(known):
        raise InputError(f"{flag}: `{text}` is blank or undefined in every row.")
    if (known < 0).any() and not (known > 0).any():
        raise InputError(f"{flag}: `{text}` is negative, and never above 0. A cost cannot be negative.")
    return Amount(text, float(np.median(np.maximum(known, 0))))


def amounts_of(amount: Amount, table: Table, flag: str) -> tuple[Floats, AmountSummary]:
    """A cost for each row, with blanks filled and negatives at 0, and a count of both."""
    raw = parse_expression(amount.expression, table, flag).evaluate(table)
    blank = np.isnan(raw)
    amounts = np.where(blank, amount.fill, np.maximum(raw, 0))
    return amounts, AmountSummary(
        amount.expression, float(amounts.mean()), int(blank.sum()), int((raw < 0).sum())
    )


def prices_of(costs: Costs, table: Table) -> tuple[Prices, dict[str, AmountSummary]]:
    """Every row's prices, and a summary of each cost by its name in the report."""
    value, value_summary = amounts_of(costs.value, table, "--value")
    offer, offer_summary = amounts_of(costs.offer, table, "--offer-cost")
    prices = Prices(value, offer, 1.0 if costs.save_rate is None else costs.save_rate)
    return prices, {"value": value_summary, "offer": offer_summary}


def check_campaign(
    value: str | None, offer: str | None, save_rate: float | None, capacity: float | None
) -> None:
    """Refuse costs that are incomplete or out of range."""
    if value is None and offer is not None:
        raise InputError("--offer-cost needs `--value` too: what losing one customer costs.")
    if offer is None and value is not None:
        raise InputError("--value needs `--offer-cost` too: what contacting one customer costs.")
    if save_rate is not None and not 0 <= save_rate <= 1:
        raise InputError(f"--save-rate must be a share from 0 to 1, such as 0.3, not {save_rate:g}.")
    if save_rate is not None and value is None:
        raise InputError("--save-rate needs `--value` and `--offer-cost`, to have something to price.")
    if capacity is not None and not (0 < capacity < 1 or (capacity >= 1 and float(capacity).is_integer())):
        raise InputError(
            f"--capacity must be a share between 0 and 1 or a whole number of customers, not {capacity:g}."
        )


def capacity_share(capacity: float | None, customers: float) -> float | None:
    """A capacity below 1 is a share already; any other is a number of these customers."""
    return capacity if capacity is None or capacity < 1 else min(capacity / customers, 1.0)
