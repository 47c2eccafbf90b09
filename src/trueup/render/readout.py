"""A campaign's readout in the terminal."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType

from trueup.render.terminal import finding, heading, indented, prose, table
from trueup.render.views import Views
from trueup.results.common import Business
from trueup.results.readout import Campaign, Interval, ReadoutReport
from trueup.results.units import in_currency
from trueup.text import count, named, percent, quoted

_MOST_COLUMNS_NAMED = 6


def summary(report: ReadoutReport, verbose: bool) -> Group:
    campaign = report.campaign
    saved = campaign.customers_saved
    arms = table(
        ("arm", "assigned", "no outcome", "churned", "rate", "predicted"),
        (
            (
                name,
                f"{arm.assigned:,}",
                f"{arm.no_outcome:,}",
                f"{arm.churned:,}",
                f"{arm.churn_rate:.1%}",
                percent(arm.predicted),
            )
            for name, arm in (("contact", campaign.contact), ("control", campaign.control))
        ),
    )
    parts: list[RenderableType] = [prose(report.verdict, "bold")]
    for each in report.findings:
        parts += ["", finding(each)]
    detail = (
        f"Customers saved: {saved.value:,.0f} ({saved.low:,.0f} to {saved.high:,.0f}). The event is "
        f"`{report.positive}`."
    )
    if campaign.net_gain.value is None:
        detail += " To price the campaign, pass `--value` and `--offer-cost`."
    if report.searched:
        detail += f" The search for harmed groups used {named(report.searched, _MOST_COLUMNS_NAMED)}."
    parts += [
        heading(f"The arms as assigned, joined on {named(report.key)}"),
        arms,
        indented(prose(" ".join([detail, *report.notes]))),
    ]
    return Group(*parts, *_parts_of_campaign(report), *_uplift_table(report), "", prose(_next_month(report)))


def _parts_of_campaign(report: ReadoutReport) -> Iterator[RenderableType]:
    if report.offers:
        yield heading("Each offer against the control group")
        yield _comparisons("offer", ((each.name, each.campaign) for each in report.offers), report)
    if report.groups:
        yield heading(f"By `{report.by}`")
        rows = (
            (each.group if each.offer is None else f"  {each.offer}", each.campaign) for each in report.groups
        )
        yield _comparisons("group", rows, report)
    if report.offers or report.groups:
        yield indented(
            prose("In each table, the intervals are widened so that all hold together 95% of the time.")
        )
    if report.explore is not None:
        yield heading("Drawn at random from everyone, and not counted above")
        yield _comparisons("", [("explore", report.explore)], report)


def _comparisons(title: str, rows: Iterable[tuple[str, Campaign]], report: ReadoutReport) -> RenderableType:
    header = (title, "contacts", "churned", "control", "save rate", "net gain")
    cells = (
        (
            name,
            f"{each.contact.assigned:,}",
            f"{each.contact.churn_rate:.1%}",
            f"{each.control.churn_rate:.1%}",
            _rate(each.save_rate),
            in_currency(each.net_gain.value, Business(report.currency)),
        )
        for name, each in rows
    )
    shown = len(header) - (report.campaign.net_gain.value is None)
    return table(header[:shown], (row[:shown] for row in cells))


def _rate(rate: Interval) -> str:
    return f"{percent(rate.value, 0)} ({percent(rate.low, 0)} to {percent(rate.high, 0)})"


def _uplift_table(report: ReadoutReport) -> Iterator[RenderableType]:
    if (made := report.uplift_table) is None:
        return
    command = (
        f"trueup uplift FILE --target {quoted(made.target)} --positive {quoted(report.positive)} --arm arm --control "
        "control"
    )
    opening = f"The table has {count(made.rows, 'customer')} who were assigned at random."
    yield heading("The table for `uplift`")
    yield indented(prose(" ".join([opening, *made.notes, f"After `--out FILE`, run `{command}`."])))


def _next_month(report: ReadoutReport) -> str:
    campaign = report.campaign
    parts = [each.campaign for kind in (report.groups, report.offers, report.harmed) for each in kind]
    if campaign.result != "harmed" and any(each.result == "harmed" for each in parts):
        return (
            "Next month, do not use one `--save-rate` for everyone: the list would go on choosing customers whom a "
            "contact harms. Leave them out, or choose the list with `trueup uplift`."
        )
    text = _next_save_rate(campaign)
    if campaign.result == "worked" and (campaign.net_gain.value or 0) < 0:
        text += " With that rate, `score` lists only the customers who are worth the cost."
    return text


def _next_save_rate(campaign: Campaign) -> str:
    if campaign.next_save_rate is None:
        return "Next month, keep your present `--save-rate`, and use a larger `--control`."
    text = f"Next month, use `--save-rate {campaign.next_save_rate:g}`"
    if campaign.result == "cannot tell":
        return f"{text} as a best guess only, and a larger `--control`."
    return (
        f"{text}, and keep a control group."
        if campaign.result == "worked"
        else f"{text}: do not repeat this offer."
    )


READOUT_VIEWS: Views[ReadoutReport] = Views(terminal=summary)
