"""What each customer is worth, and what contacting them costs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trueup.data import limits
from trueup.data.expression import parse_expression
from trueup.data.table import Table
from trueup.errors import InputError
from trueup.options.shared import CostOptions
from trueup.results.decision import AmountSummary, Assumptions
from trueup.results.policy import Amount, Costs
from trueup.stats.arrays import Floats, Index, Labels
from trueup.stats.dominance import limit_dominant
from trueup.text import percent


@dataclass(frozen=True)
class Prices:
    """The costs of each customer: `offer` for a contact, and `value` if they churn and are not saved.

    An `incentive` is paid to those who are saved, and to the `uptake` share of those who would have stayed anyway.
    """

    value: Floats
    offer: Floats
    save_rate: float
    incentive: Floats | None = None
    uptake: float = 1.0

    def __getitem__(self, index: Index) -> "Prices":
        incentive = None if self.incentive is None else self.incentive[index]
        return replace(self, value=self.value[index], offer=self.offer[index], incentive=incentive)

    def stake(self, probability: Floats | Labels | float) -> Floats:
        """The expected value that contacting each customer would recover if every contacted churner stayed."""
        return np.asarray(
            probability * (self.value if self.incentive is None else self.value - self.incentive)
        )

    def outlay(self, probability: Floats | Labels | float) -> Floats:
        """The expected cost of contacting each customer that is paid even if nobody is saved."""
        if self.incentive is None:
            return self.offer
        return np.asarray(self.offer + (1 - probability) * self.uptake * self.incentive)

    def gain(self, probability: Floats | Labels | float) -> Floats:
        """The expected gain from contacting each customer, or the real gain if labels are passed."""
        return self.save_rate * self.stake(probability) - self.outlay(probability)

    def cost_per_1000(self, y: Labels, contact: Floats, weight: Floats | None = None) -> float:
        """The value lost to churn plus the cost of the contacts, for 1,000 customers."""
        return 1000 * float(np.average(y * self.value - contact * self.gain(y), weights=weight))


def learn_amount(text: str, table: Table, rows: Index, flag: str) -> Amount:
    """Parse the cost `text`, and take its median over `rows` as the value for blanks. `flag` is for error messages."""
    return amount_from(text, parse_expression(text, table, flag).evaluate(table)[rows], flag)


def amount_from(text: str, amounts: Floats, flag: str) -> Amount:
    """As `learn_amount`, from the `amounts` of the rows. It overwrites them, because a copy may not fit in memory."""
    known = len(amounts) - int(np.isnan(amounts).sum())
    if not known:
        raise InputError(f"{flag}: `{text}` is blank or undefined in every row.")
    if 2 * known < len(amounts):
        raise InputError(
            f"{flag}: `{text}` is blank or undefined in {percent(1 - known / len(amounts))} of the rows, and "
            "money cannot be estimated from the rest. Fill the blanks in the table, or give one number for everyone."
        )
    if (amounts < 0).any() and not (amounts > 0).any():
        raise InputError(f"{flag}: `{text}` is negative, and never above 0. A cost cannot be negative.")
    middle = [(known - 1) // 2, known // 2]
    amounts.partition(middle)
    return Amount(text, float(np.maximum(amounts[middle], 0).mean()))


def amounts_of(
    amount: Amount, table: Table, flag: str, training: Index | None = None
) -> tuple[Floats, AmountSummary]:
    """Evaluate a cost for each row, with blanks filled and negatives set to 0. The summary counts both.

    With `training` rows, an amount that would dominate the total is lowered to one that is usual among them.
    """
    raw = parse_expression(amount.expression, table, flag).evaluate(table)
    blank = np.isnan(raw)
    if (raw > limits.AMOUNT).any():
        raise InputError(
            f"{flag}: `{amount.expression}` is above the limit of {limits.AMOUNT:g} for one customer."
        )
    amounts = np.where(blank, amount.fill, np.maximum(raw, 0))
    amounts = amounts if training is None else limit_dominant(amounts, training)
    return amounts, AmountSummary(
        amount.expression, float(amounts.mean()), int(blank.sum()), int((raw < 0).sum())
    )


def prices_of(
    costs: Costs, table: Table, training: Index | None = None
) -> tuple[Prices, dict[str, AmountSummary]]:
    """Every row's prices, and a summary of each cost by its name in the report."""
    value, value_summary = amounts_of(costs.value, table, "--value", training)
    offer, offer_summary = amounts_of(costs.offer, table, "--offer-cost", training)
    summaries, incentive = {"value": value_summary, "offer": offer_summary}, None
    if costs.incentive is not None:
        incentive, summaries["incentive"] = amounts_of(costs.incentive, table, "--incentive", training)
    return Prices(
        value, offer, 1.0 if costs.save_rate is None else costs.save_rate, incentive, costs.uptake
    ), summaries


def assumptions_of(prices: Prices, summaries: dict[str, AmountSummary], base_rate: float) -> Assumptions:
    """The report's record of the costs and rates on which its money figures depend."""
    uptake = None if prices.incentive is None else prices.uptake
    return Assumptions(base_rate=base_rate, save_rate=prices.save_rate, uptake=uptake, **summaries)


def cost_texts(asked: CostOptions) -> dict[str, str]:
    """The text of each cost that was given, by its flag."""
    flags = {"--value": asked.value, "--offer-cost": asked.offer_cost, "--incentive": asked.incentive}
    return {flag: text for flag, text in flags.items() if text is not None}


def cost_columns(asked: CostOptions, table: Table, saved: Costs | None = None) -> dict[str, str]:
    """Map each column that a cost uses to the flag of that cost. A cost that is not `asked` for is taken from
    `saved`.
    """
    before = (None, None, None) if saved is None else (saved.value, saved.offer, saved.incentive)
    columns: dict[str, str] = {}
    for flag, amount in zip(("--value", "--offer-cost", "--incentive"), before, strict=True):
        text = cost_texts(asked).get(flag)
        if text is None and amount is not None:
            text = amount.expression
        if text is not None:
            columns |= dict.fromkeys(parse_expression(text, table, flag).columns, flag)
    return columns


def learn_costs(asked: CostOptions, table: Table, rows: Index, saved: Costs | None = None) -> Costs | None:
    """The costs that the options give, with the rest taken from `saved`. Returns None if there is no value.

    The values for blanks are learnt from `rows`. The options must have passed `require_complete_costs`.
    """
    return costs_from(asked, lambda text, flag: learn_amount(text, table, rows, flag), saved)


def costs_from(asked: CostOptions, learn: Callable[[str, str], Amount], saved: Costs | None) -> Costs | None:
    """As `learn_costs`, where `learn` gives the Amount for the text of a flag."""

    def amount(text: str | None, flag: str, otherwise: Amount | None) -> Amount | None:
        return otherwise if text is None else learn(text, flag)

    value = amount(asked.value, "--value", None if saved is None else saved.value)
    if value is None:
        return None
    before = saved or Costs(value=value, offer=Amount("0", 0.0))
    return Costs(
        value=value,
        offer=amount(asked.offer_cost, "--offer-cost", None) or before.offer,
        save_rate=before.save_rate if asked.save_rate is None else asked.save_rate,
        incentive=amount(asked.incentive, "--incentive", before.incentive),
        uptake=before.uptake if asked.uptake is None else asked.uptake,
    )
