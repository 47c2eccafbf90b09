"""Measures the effect of a campaign by comparing its arms as they were assigned (intention to treat)."""

from typing import Literal

import numpy as np

from trueup.decision.prices import Prices
from trueup.results.readout import ArmResult, Campaign, Interval
from trueup.stats.arrays import Floats, Labels, Mask
from trueup.stats.trials import Arm, mean_difference, risk_ratio_interval


def measure_campaign(
    contacted: Mask,
    y: Labels,
    known: Mask,
    probability: Floats | None,
    prices: Prices | None,
    comparisons: int = 1,
) -> Campaign:
    """Estimate the save rate, the customers saved and the net gain, each with a 95% interval.

    Every row is in the contact arm (`contacted`) or in the control arm. Rows whose outcome is not `known` are assumed
    to be like the rest of their arm. If this is one of several `comparisons`, the 95% holds for all together.
    """
    contact, control = (_arm(rows, y, known, probability) for rows in (contacted, ~contacted))
    treated, untreated = Arm(contact.customers, contact.churned), Arm(control.customers, control.churned)
    least, most = risk_ratio_interval(treated, untreated, comparisons)
    rate = 1 - treated.rate / untreated.rate if untreated.events else None
    result: Literal["worked", "cannot tell", "harmed"] = (
        "worked" if most < 1 else "harmed" if least > 1 else "cannot tell"
    )

    def total(if_left_alone: Floats, if_contacted: Floats) -> Interval:
        value, margin = mean_difference(
            if_left_alone[known & ~contacted], if_contacted[known & contacted], comparisons
        )
        return Interval(*(contact.assigned * each for each in (value, value - margin, value + margin)))

    net_gain = Interval()
    if prices is not None:
        # The list does not record who accepted the incentive. On average it is paid to the saved customers and to
        # the `uptake` share of those who would have stayed, whose number the control arm shows.
        offers = float(prices.offer[contacted].mean())
        net_gain = total(prices.stake(y) - (prices.outlay(y) - prices.offer), prices.stake(y) + offers)
    return Campaign(
        result=result,
        save_rate=Interval(rate, 1 - most if np.isfinite(most) else None, 1 - least),
        net_gain=net_gain,
        customers_saved=total(y.astype(np.float64), y.astype(np.float64)),
        next_save_rate=None if rate is None else round(max(rate, 0.0), 2),
        contact=contact,
        control=control,
        no_outcome=int((~known).sum()),
    )


def _arm(rows: Mask, y: Labels, known: Mask, probability: Floats | None) -> ArmResult:
    seen = rows & known
    predicted = None if probability is None else float(probability[seen].mean())
    return ArmResult(
        int(rows.sum()),
        int((rows & ~known).sum()),
        int(seen.sum()),
        int(y[seen].sum()),
        float(y[seen].mean()),
        predicted,
    )
