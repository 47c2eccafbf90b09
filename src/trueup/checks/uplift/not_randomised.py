"""The check `not-randomised`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.uplift.facts import UpliftFacts
from trueup.results.common import Doubt, Finding
from trueup.search.balance import LEVEL, Imbalance
from trueup.text import count, flag, named, percent


class Assignment(Evidence, frozen=True):
    """The AUC with which the columns tell `arm` from the control, and by how many standard errors each differs."""

    arm: str | None
    roc_auc: float | None
    standard_errors: dict[str, float]


def in_words(found: Imbalance, arms: Sequence[str]) -> str:
    return (
        f"Customers with {found.description} are {percent(found.share)} of the arm `{arms[found.arm]}` and "
        f"{percent(found.control_share)} of the control."
    )


def _test(facts: UpliftFacts) -> Outcome:
    predicted, arms = facts.prediction, facts.inputs.arms
    columns = [each.column for each in facts.imbalances]
    if facts.assigned_by and not columns:
        return [_in_groups(facts.assigned_by)]
    if not columns:
        if predicted is None:
            return NotApplicable("There is no column on which to compare the arms.")
        if not predicted.beyond_chance:
            return Passed(
                f"The arms are alike in {count(len(facts.columns), 'column')}, and a model of them does not predict "
                f"the arm (AUC {predicted.roc_auc:.2f})."
            )
    message = f"The arm can be predicted from {named(columns, 4) or 'the columns together'}."
    message += f" {in_words(facts.imbalances[0], arms)}" if columns else ""
    if predicted is not None and predicted.beyond_chance:
        message += f" A model tells `{arms[predicted.arm]}` from the control at AUC {predicted.roc_auc:.2f}."
    drop = flag("drop", columns[0]) if columns else "`--drop COL`"
    return [
        CHECK.finding(
            "warning",
            columns=columns,
            message=f"{message} Either the arms were not drawn at random, so that their difference is not the "
            "contact's effect, or the contact changed a column.",
            fix=f"If a column was recorded after the contact, pass {drop}. If customers were drawn with known but "
            "unequal chances, pass `--arm-probability COL`. If they were chosen, run a randomised campaign with "
            "`trueup score --control`.",
            evidence=Assignment(
                None if predicted is None else arms[predicted.arm],
                None if predicted is None else predicted.roc_auc,
                {each.column: each.z for each in facts.imbalances},
            ),
        )
    ]


def _in_groups(keys: Sequence[str]) -> Finding:
    return CHECK.finding(
        "warning",
        columns=keys,
        message=f"Customers with the same `{keys[0]}` are in the same arm more often than chance allows. If whole "
        "groups were assigned together, the intervals here are too narrow, because they count every customer as "
        "independent.",
        fix=f"If the column was recorded after the contact, pass {flag('drop', keys[0])}. Otherwise draw each "
        "customer's arm separately, as `trueup score --control` does.",
        evidence=Assignment(None, None, {}),
    )


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    source = named(findings[0].columns, 3) or "the columns"
    return [
        CHECK.doubt(
            findings[0], f"the arm can be predicted from {source}, so the assignment may not be random"
        )
    ]


CHECK: Check[UpliftFacts] = Check(
    name="not-randomised",
    casts_doubt_on="score",
    evidence=(Assignment,),
    rank=10,
    summary="The columns predict which arm a customer was in.",
    why="Arms that were drawn at random differ only in the contact. If the riskiest customers were picked for the "
    "offer, a good offer looks harmful, and no model can be trusted to undo that.",
    how="Each arm is compared with the control in every level of a category, on both sides of every decile of a "
    "number, and in blanks, with allowance for how many comparisons there are. The columns in the costs are included. "
    "In `uplift`, a model is also fitted to predict the arm on half of the rows, and tested on the other half. Chance "
    f"fails each test in about {percent(LEVEL, 1)} of campaigns. With `--arm-probability`, rows are weighted by its "
    "inverse. Customers who share an identifier, such as a store's, must not share an arm more often than by chance. "
    "In `readout`, it is only a note if the column comes from the outcomes, which the campaign may change.",
    fix="Drop the columns that were recorded after the contact, or give each customer's probability of their arm. "
    "Otherwise the campaign cannot show an effect, and a randomised one is needed.",
    test=_test,
    doubts=_doubts,
)
