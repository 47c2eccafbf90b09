"""The comparison of an audit's candidates in money, in the sentences that every output shares."""

from collections.abc import Sequence

from msgspec.structs import replace

from trueup.results import units
from trueup.results.audit import AuditReport, Compared
from trueup.results.common import Business, Estimate
from trueup.results.phrases import span
from trueup.text import figure, named


def is_priced(comparison: Sequence[Compared]) -> bool:
    return comparison[0].rule is not None


def with_distinct_names(comparison: Sequence[Compared]) -> list[Compared]:
    """The candidates as they are shown: a column of scores is marked if a model has the same name."""
    models = {each.name for each in comparison if each.kind == "model"}
    return [
        replace(each, name=f"{each.name} (column)") if each.kind == "scores" and each.name in models else each
        for each in comparison
    ]


def lead_over(rival: Compared) -> Estimate:
    """By how much the best candidate beats this one: in money, or in AUC if there are no costs."""
    behind = rival.roc_auc_difference if rival.rule is None else rival.difference
    value, low, high = (
        None if each is None else 0.0 - each for each in (behind.value, behind.high, behind.low)
    )
    return Estimate(value, behind.sd, low, high)


def outcome(comparison: Sequence[Compared], business: Business) -> str:
    """Which of two or more candidates is best and by how much, or which of them tie."""
    best, *rivals = with_distinct_names(comparison)
    ties = [each for each in rivals if each.standing == "tie"]
    behind = [each for each in rivals if each.standing == "behind"]
    nearest = (ties or behind)[0]
    lead, basis = lead_over(nearest), units.basis(business)
    if not is_priced(comparison):
        subject = "in AUC"
        margin = f"ranks better than `{nearest.name}` by {figure(lead.value)} (95% interval {span(lead)})"
    elif not any(each.saving_per_1000.value for each in comparison):
        return f"{named(each.name for each in comparison)} tie: at these costs, none of them saves anything."
    else:
        subject = "in money"
        margin = (
            f"saves {units.about(lead.value, business)} more {basis} than `{nearest.name}` "
            f"(95% interval {units.interval(lead, business)})"
        )
    if not ties:
        others = f" {named(each.name for each in behind[1:])} {_are(behind[1:])} further behind."
        return f"`{best.name}` is best {subject}: it {margin}.{others if behind[1:] else ''}"
    others = f" {named(each.name for each in behind)} {_are(behind)} behind."
    reason = f"`{best.name}` {margin}, which may be chance"
    if not (lead.low or lead.high):
        pair = "they" if len(ties) == 1 else named((best.name, nearest.name))
        reason = f"{pair} give the same result"
    return f"{named(each.name for each in (best, *ties))} tie {subject}: {reason}.{others if behind else ''}"


def caution(report: AuditReport) -> str:
    """What may distort the comparison. It is empty if nothing is known to."""
    text = "The doubts of this audit apply to the comparison too." if report.doubts else ""
    outside = [each.name for each in with_distinct_names(report.comparison) if each.kind == "scores"]
    if outside and "trained_until" not in report.run.options:
        models, them = ("model", "it") if len(outside) == 1 else ("models", "them")
        text += (
            f" The {models} behind {named(outside)} may have been trained on these rows, which would favour {them}. "
            "To rule that out, pass `--trained-until`."
        )
    return text.strip()


def choice(report: AuditReport) -> str:
    """Which candidate the rest of the report describes, and why if it is not the best."""
    candidates = with_distinct_names(report.comparison)
    chosen, best = next(each for each in candidates if each.chosen), candidates[0]
    text = f"The other figures and the policy are for `{chosen.name}`"
    if chosen.standing == "behind":
        return f"{text}, which was chosen by average precision. To use `{best.name}`, audit it alone."
    return f"{text}."


def _are(candidates: Sequence[Compared]) -> str:
    return "is" if len(candidates) == 1 else "are"
