"""The check `reversed-scores`."""

from collections.abc import Sequence

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import AuditInput, TableFacts
from trueup.data.score_column import reversed_auc
from trueup.results.common import Doubt, Finding
from trueup.text import figure, flag, named


class ReversedAuc(Evidence, frozen=True):
    """The AUC of the scores on the training data, as they were given and reversed."""

    auc_as_given: float
    auc_reversed: float


def _test(facts: TableFacts) -> Outcome:
    inputs, rows = facts.inputs, facts.training
    if not inputs.score_columns:
        return NotApplicable("No `--predictions` column was named.")
    aucs = {
        column: auc
        for column in inputs.score_columns
        if (auc := reversed_auc(inputs.table.frame[column].to_numpy()[rows], facts.y[rows])) is not None
    }
    others = (inputs.table.frame[name].to_numpy()[rows] for name in inputs.score_columns if name not in aucs)
    # Another column that clearly ranks the event first shows that the labels are the right way round.
    confirmed = inputs.options.positive is not None or any(
        reversed_auc(-each, facts.y[rows]) is not None for each in others
    )
    found = [_finding(inputs, column, auc, confirmed) for column, auc in aucs.items()]
    return found or Passed(f"Higher values of {named(inputs.score_columns)} do not mean a lower risk.")


def _finding(inputs: AuditInput, column: str, auc: float, confirmed: bool) -> Finding:
    label = inputs.label
    return CHECK.finding(
        "note" if confirmed else "warning",
        columns=(column,),
        message=f"Higher values of `{column}` mean a lower risk, so the scores were reversed. As given, their AUC "
        f"is {figure(auc)}, and reversed it is {figure(1 - auc)}. Every figure and the policy use them reversed.",
        fix=f"Wherever else you use `{column}`, take the lowest values first."
        if confirmed
        else f"If `{inputs.target}` = {label.positive} is the event and a high score is a safe customer, confirm "
        f"that with {flag('positive', label.positive)}. If the scores predict the event and the labels are the "
        f"other way round, pass {flag('positive', label.negative)}.",
        evidence=ReversedAuc(auc, 1 - auc),
    )


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [
        CHECK.doubt(
            each, f"`{each.columns[0]}` ranks the other way, so the wrong label may be taken for the event"
        )
        for each in findings
    ]


CHECK = Check(
    name="reversed-scores",
    casts_doubt_on="money",
    evidence=(ReversedAuc,),
    rank=75,
    summary="Scores in which a higher value means a lower risk, as in a credit score or a health score.",
    why="Read as a risk, such scores have an AUC far below 0.5, and their list would start with the safest customers.",
    how="If the AUC of `--predictions` on the training data is three standard errors below 0.5, the scores are "
    "reversed and then calibrated. The policy reverses new scores too. Labels that are the wrong way round look the "
    "same, so it is a warning until `--positive` names the event or another column of scores ranks it "
    "first, and then a note.",
    fix="Name the event with `--positive`.",
    test=_test,
    doubts=_doubts,
)
