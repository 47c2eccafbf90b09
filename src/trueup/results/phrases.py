"""How the records' names read in a sentence, in every output alike."""

from trueup.results.common import Estimate
from trueup.results.decision import Decision
from trueup.results.policy import RuleName
from trueup.wording import money, percent

RULES: dict[RuleName, str] = {
    "nobody": "contacting nobody",
    "everyone": "contacting everyone",
    "value-only": "contacting by value alone",
    "half": "a threshold of 0.5",
    "best-f1": "the best-F1 threshold",
    "best-cost": "the best-cost threshold",
    "expected-value": "contacting by expected value",
}
CALIBRATORS = {
    "none": "no calibration",
    "temperature": "temperature scaling",
    "platt": "Platt scaling",
    "isotonic": "isotonic regression",
}


def figure(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{round(value, digits) + 0.0:.{digits}f}"


def amount(value: float | None) -> str:
    return "n/a" if value is None else money(value)


def share(value: float | None) -> str:
    return "n/a" if value is None else percent(value)


def span(estimate: Estimate, digits: int = 3) -> str:
    return (
        "n/a"
        if estimate.low is None
        else f"{figure(estimate.low, digits)} to {figure(estimate.high, digits)}"
    )


def money_span(estimate: Estimate) -> str:
    return "n/a" if estimate.low is None else f"{amount(estimate.low)} to {amount(estimate.high)}"


def save_rate_caveat(decision: Decision) -> str:
    """What must stand beside every saving: the save rate that it assumes, and what other rates would give."""
    assert decision.assumptions is not None
    if decision.upper_bound:
        text = "That is the upper bound case, in which every contacted churner stays."
    else:
        text = f"That assumes that {percent(decision.assumptions.save_rate)} of contacted churners stay."
    others = [
        f"if {percent(each.save_rate)} stay it is {amount(each.saving_per_1000.value)}"
        for each in decision.scenarios
        if each.save_rate != decision.assumptions.save_rate
    ]
    text += " " + "; ".join(others).capitalize()
    # A lower rate always lowers the campaign's whole gain, but the model's part of it can rise.
    rises = any(
        each.save_rate < decision.assumptions.save_rate
        and (each.saving_per_1000.value or 0) > (decision.saving_per_1000.value or 0)
        for each in decision.scenarios
    )
    text += " (the campaign gains less then, but the choice of customers matters more)." if rises else "."
    if decision.break_even_save_rate is not None:
        text += f" The campaign breaks even at a save rate of {percent(decision.break_even_save_rate)}."
    return text
