"""The report of `uplift` in the terminal."""

from rich.console import Group, RenderableType

from trueup.render import terminal
from trueup.render.terminal import heading, indented, prose
from trueup.render.uplift import tables
from trueup.results import uplift_phrases as phrases
from trueup.results.uplift import UpliftReport
from trueup.text import first_sentence


def summary(report: UpliftReport, verbose: bool) -> Group:
    parts: list[RenderableType] = [prose(report.verdict, "bold"), "", terminal.conclusion(report.conclusion)]
    if question := tables.question(report):
        parts.append(indented(prose(question)))
    for each in report.findings:
        if verbose or each.severity != "note":
            parts += ["", terminal.finding(each)]
    parts += [
        heading("Average effects"),
        _table(tables.arm_table(report)),
        indented(prose(tables.about_the_event(report), "dim")),
        heading(
            f"Rules: gain over contacting nobody, {'in ' * (not report.uplift.value)}{phrases.unit(report)}"
        ),
        _table(tables.rule_table(report)),
        indented(prose(tables.about_the_rules(report), "dim")),
        heading("Groups"),
        indented(*map(prose, tables.about_the_groups(report))),
    ]
    notes = (
        []
        if verbose
        else [first_sentence(each.message) for each in report.findings if each.severity == "note"]
    )
    parts += [heading("Notes"), indented(*map(prose, [*notes, *report.data.notes, tables.POPULATION]))]
    if verbose:
        quiet = [f"{each.check} ({each.status}): {each.reason}" for each in report.checks if each.reason]
        parts += [heading("Other checks"), indented(*map(prose, quiet))]
    return Group(*parts)


def _table(table: tables.TextTable) -> RenderableType:
    return terminal.table([name.lower() for name in table[0]], table[1])
