"""A scored list in the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from trueup.render.terminal import finding, heading, indented, prose, table
from trueup.render.views import Views
from trueup.results.common import Business
from trueup.results.phrases import RULES, assumed_costs
from trueup.results.policy import RuleName
from trueup.results.score import Backtest, ExpectedSaving, Money, ScoreReport
from trueup.results.units import in_currency
from trueup.text import count, figure, left_out, money, percent

_RULES = {
    **{str(name): text for name, text in RULES.items()},
    "risk": "contacting by risk",
    "uplift": "contacting by uplift",
}


def summary(report: ScoreReport, verbose: bool) -> Group:
    text = (
        f"{report.run.input}: {count(report.rows, 'row')} scored, with a mean probability of "
        f"{report.mean_probability:.1%} (audited: "
        f"{report.audited_base_rate:.1%}).{left_out(report.rows_read, report.left_out)}"
    )
    if report.eligible < report.rows:
        text += f" Eligible: {report.eligible:,}."
    parts: list[RenderableType] = [prose(report.verdict, "bold"), "", prose(" ".join([text, *report.notes]))]
    for each in report.findings:
        parts += ["", finding(each)]
    if report.money is not None:
        parts += [heading("Money"), indented(prose(_money(report, report.money)))]
    parts += [*_offers(report), *_control(report), *_exploration(report)]
    if report.backtest is not None:
        parts += _backtest(report, report.backtest)
    if report.expected_customers_saved is not None:
        return Group(
            *parts, "", prose("The effects were measured only on customers like those in the campaign.")
        )
    return Group(*parts, "", prose("The list's reasons are associations with churn, not its causes."))


def top_of_list(verdict: str, rows: Sequence[Mapping[str, Any]]) -> Group:
    """A list's verdict and its first rows."""
    identifier = next(iter(rows[0]))
    cells = (
        (
            str(row[identifier]),
            row["reason_1"] or "",
            percent(row["probability"]),
            money(row["expected_gain"]),
        )
        for row in rows
    )
    return Group(
        prose(verdict, "bold"),
        "",
        table((identifier, "first reason", "probability", "expected gain"), cells, left=2),
    )


def _amount(amount: float | None, report: ScoreReport) -> str:
    return in_currency(amount, Business(report.currency))


def _money(report: ScoreReport, worth: Money) -> str:
    assumed = worth.assumptions
    stay = f"{percent(assumed.save_rate)} of the contacted churners stay"
    condition = "every contacted churner stays" if worth.upper_bound else stay
    if (saved := report.expected_customers_saved) is not None:
        condition = f"the offers keep {figure(saved, 0)} more customers, as the policy predicts"
    others = [each for each in worth.scenarios if each.save_rate != assumed.save_rate]
    sentences = [
        "" if report.rule is None else f"The rule is {_RULES[report.rule]}.",
        "" if report.budget_limit is None else f"It may spend up to {_amount(report.budget_limit, report)}.",
        f"About {report.expected_churners_contacted or 0:,.0f} of those contacted would leave.",
        f"If {condition}, this list {_gains(worth.gain, worth.baseline, worth.saving, report)}.",
        *(_scenario(each, report) for each in others),
    ]
    if any(each.saving < 0 and each.baseline not in (None, "nobody") for each in others):
        sentences.append(
            f"This list was chosen for a save rate of {percent(assumed.save_rate)}, and at another rate other "
            "customers are worth their cost. Pass `--save-rate` to choose it for the rate that you expect."
        )
    if (rate := worth.break_even_save_rate) is not None:
        sentences.append(
            f"This list pays for itself from a save rate of {percent(rate)}."
            if rate <= 1
            else "This list pays for itself at no save rate."
        )
    if report.doubts:
        sentences.append("All of these figures have the doubt that is stated above.")
    return " ".join(filter(None, [*sentences, assumed_costs(assumed, Business(report.currency))]))


def _gains(gain: float, baseline: RuleName, saving: float, report: ScoreReport, which: str = "") -> str:
    text = f"{'loses' if gain < 0 else 'gains'} {_amount(abs(gain), report)} against contacting nobody"
    if baseline == "nobody":
        return text
    difference = f"{_amount(abs(saving), report)} {'worse' if saving < 0 else 'better'}"
    return f"{text}, which is {difference} than {RULES[baseline]}{which}"


def _scenario(case: ExpectedSaving, report: ScoreReport) -> str:
    opening = f"If {percent(case.save_rate)} stay,"
    # The first release stored only the saving of a list that is chosen again.
    if case.gain is None or case.baseline is None:
        return f"{opening} a list chosen again for that rate saves {_amount(case.saving, report)}."
    which = " with a list chosen for that rate" if case.baseline == "value-only" else ""
    return f"{opening} the same list {_gains(case.gain, case.baseline, case.saving, report, which)}."


def _offers(report: ScoreReport) -> Iterator[RenderableType]:
    if len(report.offers) < 2:
        return
    header = ("offer", "contacts", "budget", "expected gain")
    cells = [
        (each.name, f"{each.contacted:,}", _amount(each.budget, report), _amount(each.gain, report))
        for each in report.offers
    ]
    shown = 2 if report.money is None else len(header)
    yield heading("Offers, given out at random" if report.expected_customers_saved is None else "Offers")
    yield table(header[:shown], (row[:shown] for row in cells))


def _power(rate: float | None, each_offer: bool) -> str:
    if rate is None:
        return "Arms of these sizes cannot reliably detect any save rate: make them larger."
    return (
        f"Arms of these sizes can detect a save rate of {percent(rate)} or more{' for each offer' * each_offer} (80% "
        "power, 5% level)."
    )


def _exploration(report: ScoreReport) -> Iterator[RenderableType]:
    if (drawn := report.explore) is None:
        return
    text = (
        f"{count(drawn.customers, 'customer')} were drawn at random from all who are eligible, whatever their "
        f"expected gain, and are marked `explore`. Of them, {drawn.contacted:,} are contacted, and the rest are marked "
        f"`control`. {_power(drawn.detectable_save_rate, len(report.offers) > 1)}"
    )
    if drawn.forgone is not None:
        text += f" Exploring costs {_amount(drawn.forgone, report)} of gain, which the figures above include."
    yield heading("Exploration")
    yield indented(prose(text))


def _control(report: ScoreReport) -> Iterator[RenderableType]:
    if report.control is None:
        return
    at_random = len(report.offers) > 1 and report.expected_customers_saved is None
    power = _power(report.control.detectable_save_rate, at_random)
    forgone = report.control.forgone
    price = ""
    if forgone is not None:
        price = (
            f" Holding them back costs {_amount(forgone, report)} of gain, which the figures above include."
        )
    yield heading("Control group")
    yield indented(
        prose(
            f"{count(report.control.customers, 'customer')} chosen at random are marked `control`, and must not be "
            f"contacted. {power}{price} When the outcomes are in, run `trueup readout`."
        )
    )


def _backtest(report: ScoreReport, tested: Backtest) -> Iterator[RenderableType]:
    rows = count(tested.rows, "row" if tested.periods else "customer")
    over = f" in {count(len(tested.periods), 'period')}" if tested.periods else ""
    text = (
        f"Of {rows} with an outcome{over}, {tested.churn_rate:.1%} churned, against {tested.mean_probability:.1%} "
        f"predicted. The AUC is {figure(tested.roc_auc)}, and the average precision "
        f"{figure(tested.average_precision)}."
    )
    if tested.precision is not None:
        text += (
            f" Of those listed for contact{' in each period' if tested.periods else ''}, "
            f"{percent(tested.precision)} churned, which is {percent(tested.caught)} of all churners."
        )
    if report.money is not None:
        text += (
            f" The model would have saved {_amount(tested.saving, report)}{' in all' if tested.periods else ''}"
            f"{', if every contacted churner had stayed' if report.money.upper_bound else ''}."
        )
        text += " That saving has the same doubt as the list's." if report.doubts else ""
    text += " This holds only if nobody in the table was contacted, and the audit saw none of these rows."
    yield heading("Backtest")
    yield indented(prose(text))
    if tested.periods:
        cells = (
            (
                each.start or "no time",
                f"{each.rows:,}",
                f"{each.churn_rate:.1%}",
                f"{each.mean_probability:.1%}",
                figure(each.roc_auc),
                _amount(each.saving, report),
            )
            for each in tested.periods
        )
        yield table(("period", "rows", "churned", "predicted", "AUC", "saving"), cells)


SCORE_VIEWS: Views[ScoreReport] = Views(terminal=summary)
