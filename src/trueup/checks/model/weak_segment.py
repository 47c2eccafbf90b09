"""The check `weak-segment`."""

from collections.abc import Iterator

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import ModelFacts
from trueup.checks.model.base import needs_scores
from trueup.decision.business import business_of
from trueup.results import units
from trueup.results.common import Finding
from trueup.results.phrases import span
from trueup.results.segments import Segment, Weakness
from trueup.search.segments import THRESHOLDS
from trueup.search.weakness import THRESHOLDS as SIZES
from trueup.text import count, figure, listed, percent

# The list does not serve a group below this AUC. That is a warning if such groups of one column reach this share.
_LARGE_SHARE, _USELESS_AUC = 0.1, 0.62
_FAULTS: dict[Weakness, str] = {
    "ranking": "the model ranks much worse",
    "calibration": "the probabilities are off",
    "money": "contacting loses money",
}
_FIXES: dict[Weakness, str] = {
    "ranking": "Check that the columns are recorded alike for these customers, and look for others that explain their "
    "churn. Until then, trust the order of the list less for them.",
    "calibration": "Give the model these columns and let it learn their joint effect, or calibrate this group apart.",
    "money": "Leave these customers off the list, with `--eligible` in `trueup score`, or make them another offer.",
}
# The other fixes would make the offer depend on the protected column.
_PROTECTED_FIX = (
    "This is a protected group, and the list serves it differently from the others. Check that the columns are "
    "recorded alike for these customers, and look for other columns that explain their churn."
)


class WeakSegment(Evidence, frozen=True):
    """The group, and its figures beside those that were expected."""

    values: list[str]
    weaknesses: list[Weakness]
    rows: int
    share: float
    auc: float | None
    expected_auc: float | None
    predicted: float
    observed: float | None
    gain_per_1000: float | None


@needs_scores
def _test(facts: ModelFacts) -> Outcome:
    if not facts.has_lift:
        return NotApplicable("The model is no better than chance in the whole table.")
    if not facts.segments.tried:
        return NotApplicable("No column forms groups that are large enough to test.")
    weak = sorted((each for each in facts.segments.segments if each.weaknesses), key=lambda each: -each.share)
    return [_finding(each, facts) for each in weak[: 2 * THRESHOLDS.most_reported]] or Passed(
        f"None of {count(facts.segments.tried, 'group')} that were tried is clearly weak. A weakness in a small "
        "group, or in a small table, may be missed."
    )


def _is_useless(group: Segment) -> bool:
    return "ranking" in group.weaknesses and (group.roc_auc.value or 0) < _USELESS_AUC


def _finding(group: Segment, facts: ModelFacts) -> Finding:
    alike = (each for each in facts.segments.segments if each.columns == group.columns and _is_useless(each))
    large = _is_useless(group) and sum(each.share for each in alike) >= _LARGE_SHARE
    protected = any(facts.table.inputs.roles.get(name) == "protected" for name in group.columns)
    main: Weakness = "money" if "money" in group.weaknesses else group.weaknesses[0]
    return CHECK.finding(
        "warning" if main == "money" or large else "note",
        columns=group.columns,
        message=f"Where {group.name} ({percent(group.share)} of the customers), "
        f"{listed(_FAULTS[each] for each in group.weaknesses)}. {' '.join(_figures(group, facts))}",
        fix=_PROTECTED_FIX if protected else _FIXES[main],
        evidence=WeakSegment(
            values=list(group.values),
            weaknesses=list(group.weaknesses),
            rows=group.rows,
            share=group.share,
            auc=group.roc_auc.value,
            expected_auc=group.expected_roc_auc,
            predicted=group.predicted,
            observed=group.observed.value,
            gain_per_1000=group.gain_per_1000.value,
        ),
    )


def _figures(group: Segment, facts: ModelFacts) -> Iterator[str]:
    if "ranking" in group.weaknesses:
        yield (
            f"The AUC there is {figure(group.roc_auc.value)} ({span(group.roc_auc)}). It is "
            f"{figure(facts.metrics.roc_auc.value)} in the whole table, and customers like these should give "
            f"{figure(group.expected_roc_auc)}."
        )
    if "calibration" in group.weaknesses:
        observed = group.observed
        yield (
            f"The model predicts {percent(group.predicted)} churn there, and {percent(observed.value)} churned "
            f"({percent(observed.low)} to {percent(observed.high)})."
        )
    if "money" in group.weaknesses:
        loss = units.in_currency(-(group.gain_per_1000.value or 0), business_of(facts.table.inputs.options))
        yield (
            f"The list takes {percent(group.contacted.value)} of them, and loses {loss} per 1,000 of them against "
            "contacting nobody."
        )


CHECK = Check(
    name="weak-segment",
    casts_doubt_on="neither",
    evidence=(WeakSegment,),
    rank=45,
    summary="A group of customers in which the model ranks much worse, its probabilities are off, or contacting loses "
    "money.",
    why="A good overall score can hide a region or a plan in which the list is no better than a random one.",
    how="Groups are defined by one or two columns. They are picked on one half of the customers and tested on the "
    "other, with a correction for their number; the groups of `--by` are tested too. An AUC falls in any slice of a "
    f"strong column, so it must be {SIZES.auc} below what such customers should give. It is a warning if contacting "
    f"loses money, or if {percent(_LARGE_SHARE)} of the customers or more are ranked below an AUC of {_USELESS_AUC}, "
    "and otherwise a note. The audit's score and saving already include the group, so they are not put in doubt.",
    fix="Improve the columns for that group, or leave it off the list.",
    test=_test,
)
