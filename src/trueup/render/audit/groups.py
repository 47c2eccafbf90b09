"""The comparison, the segments and the protected groups as tables of text, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueup.results import units
from trueup.results.audit import AuditReport
from trueup.results.common import Estimate
from trueup.results.comparison import is_priced, with_distinct_names
from trueup.results.phrases import RULES, span
from trueup.results.savings import assumption
from trueup.results.segments import ProtectedColumn, Segment
from trueup.text import UNDEFINED, figure, listed, percent, points

NO_LEGAL_VERDICT = (
    "These are measured differences, and no legal judgement. Groups that churn at different rates are contacted at "
    "different rates even by a correct model."
)


@dataclass(frozen=True)
class TextTable:
    """`words` counts the first columns, which are not figures. `marked` are the row numbers to pick out."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1
    marked: Sequence[int] = ()


def comparison_table(report: AuditReport) -> TextTable:
    business, compared = report.business, with_distinct_names(report.comparison)
    rows = [
        [each.name + " (used)" * each.chosen, each.standing, figure(each.roc_auc.value)] for each in compared
    ]
    if is_priced(compared):
        assert report.decision is not None
        caption = f"The saving {units.basis(business)}, {assumption(report.decision)}"
        header = ["Saving", "Against the best", "95% interval"]
        more = [
            [
                units.rounded_total(each.saving_per_1000.value, business),
                units.rounded_total(each.difference.value, business),
                units.interval(each.difference, business),
            ]
            for each in compared
        ]
    else:
        caption, header = "The AUC, since no costs were given", ["Against the best", "95% interval"]
        more = [[figure(each.roc_auc_difference.value), span(each.roc_auc_difference)] for each in compared]
    more[0][-2:] = ["", ""]
    return TextTable(
        caption,
        ["Candidate", "Standing", "AUC", *header],
        [[*row, *own] for row, own in zip(rows, more, strict=True)],
        2,
        [place for place, each in enumerate(compared) if each.chosen],
    )


def segment_families(report: AuditReport) -> dict[str | None, list[Segment]]:
    """The segments by the `--by` column that they belong to. Those that the search found are under None."""
    families: dict[str | None, list[Segment]] = {}
    for each in report.segments:
        families.setdefault(None if each.source == "search" else each.columns[0], []).append(each)
    return families


def segment_table(
    report: AuditReport, column: str | None, groups: Sequence[Segment], brief: bool
) -> TextTable:
    """A `brief` table has no intervals, so that it fits a terminal."""
    priced = groups[0].saving_per_1000.value is not None

    def row(each: Segment) -> list[str]:
        weak = f" (weak: {listed(each.weaknesses)})" if each.weaknesses else ""
        saving = each.saving_per_1000
        money = [units.in_currency(saving.value, report.business)]
        limits = [units.in_currency(end, report.business) for end in (saving.low, saving.high)]
        return [
            (each.name if column is None else each.values[0]) + weak,
            f"{each.rows:,}",
            figure(each.roc_auc.value),
            *([] if brief else [span(each.roc_auc, 2)]),
            percent(each.predicted),
            percent(each.observed.value) if brief else with_interval(each.observed),
            percent(each.contacted.value),
            *(money if priced else []),
            *([" to ".join(limits)] if priced and not brief else []),
        ]

    header = [
        "Group",
        "Rows",
        "AUC",
        *([] if brief else ["AUC interval"]),
        "Predicted",
        "Observed",
        "Contacted",
    ]
    header += [*(["Saving"] if priced else []), *(["Saving interval"] if priced and not brief else [])]
    return TextTable(
        "Weak groups that the search found" if column is None else f"By `{column}`",
        header,
        [row(each) for each in groups],
        marked=[place for place, each in enumerate(groups) if each.weaknesses],
    )


def about_the_groups(report: AuditReport) -> str:
    """Which rows the groups' figures come from, and whom they count as contacted."""
    decision = report.decision
    assert decision is not None
    text = (
        "The figures are from the out-of-fold predictions, and groups of only a few customers are not shown. "
    )
    if decision.chosen is not None and decision.baseline is not None:
        return text + (
            f"The rule is {RULES[decision.chosen]}. A saving is per 1,000 customers of the group, over "
            f"{RULES[decision.baseline]}, {assumption(decision)}."
        )
    if decision.capacity is not None:
        return text + f"The list holds the riskiest {percent(decision.capacity)} of the customers."
    return text + f"With no costs or capacity, the rule is {RULES['best-f1']}."


def protected_tables(protected: ProtectedColumn) -> list[TextTable]:
    groups = TextTable(
        f"The groups of `{protected.column}`, with 95% intervals",
        ["Group", "Rows", "Contacted", "Churners reached", "Predicted", "Observed"],
        [
            [
                each.values[0],
                f"{each.rows:,}",
                with_interval(each.contacted),
                with_interval(each.caught),
                percent(each.predicted),
                with_interval(each.observed),
            ]
            for each in protected.groups
        ],
    )
    differences = TextTable(
        f"Differences from the largest group ({protected.reference}), in percentage points",
        ["Group", "Contacted", "Churners reached", "Observed less predicted"],
        [
            [each.value, *map(_in_points, (each.contacted, each.caught, each.miscalibration))]
            for each in protected.differences
        ],
    )
    return [each for each in (groups, differences) if each.rows]


def about_proxies(report: AuditReport, protected: ProtectedColumn) -> str:
    """Whether the model could see the column, and which features stand in for it."""
    name = f"`{protected.column}`"
    text = (
        f"The scores were made elsewhere, so their model may have used {name}."
        if report.models is None
        else f"The model was not given {name}."
    )
    if protected.in_costs:
        text += " The costs use it, so it still affects who is contacted."
    if protected.joint_roc_auc is None:
        return f"{text} Its groups are too small, or the features too few, to test what stands in for it."
    together = (
        f"All the features together tell its groups apart at an AUC of {figure(protected.joint_roc_auc, 2)}"
    )
    if not protected.proxies:
        return f"{text} No single feature was found to stand in for it. {together}, where chance is 0.5."
    proxies = listed(f"`{each.column}` (AUC {figure(each.roc_auc, 2)})" for each in protected.proxies)
    return f"{text} {proxies} {'stands' if len(protected.proxies) == 1 else 'stand'} in for it. {together}."


def with_interval(share: Estimate) -> str:
    """'23% (21% to 25%)'."""
    if share.value is None:
        return UNDEFINED
    return f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})"


def _in_points(difference: Estimate) -> str:
    if difference.value is None or difference.low is None or difference.high is None:
        return UNDEFINED
    return f"{points(difference.value)} ({points(difference.low)} to {points(difference.high)})"
