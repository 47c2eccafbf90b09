"""What the terminal and the page both say about an audit's score."""

from dataclasses import dataclass

from trueup.results import savings
from trueup.results.audit import AuditReport
from trueup.results.common import Estimate
from trueup.results.questions import open_questions
from trueup.results.standing import is_about_test_file, leaks_of, score_standing
from trueup.text import count, listed, named

HOW_TO_ANSWER = (
    "Run the audit again with `--ask`, or put these lines in your `--config` file. Columns that are known in time "
    "belong in `keep`, and those that are set after the outcome belong in `drop`."
)
DEPENDENCE_METHOD = (
    "Each step removes the column that the model relies on most, with any that carry the same information, and "
    "refits. This is measured with a small boosted model on the training data, so its start differs from the audit's "
    "AUC."
)


@dataclass(frozen=True)
class DependenceRow:
    """The AUC without `columns` and those of all earlier rows. The first row removes nothing."""

    label: str
    columns: tuple[str, ...]
    roc_auc: float
    suspect: bool = False


def dependence_rows(report: AuditReport) -> list[DependenceRow]:
    """The start and each step, or nothing if no column is open."""
    if report.dependence_start is None or not report.dependence:
        return []
    suspects = set(report.without_suspects.columns if report.without_suspects else ())
    rows = [
        DependenceRow("All but the leaks" if leaks_of(report) else "All columns", (), report.dependence_start)
    ]
    for step in report.dependence:
        suspect = not suspects.isdisjoint(step.columns)
        label = f"{'Also without' if len(rows) > 1 else 'Without'} {named(step.columns, 4)}"
        rows.append(
            DependenceRow(label + (" (suspect)" if suspect else ""), step.columns, step.roc_auc, suspect)
        )
    return rows


def verdict_paragraphs(report: AuditReport) -> tuple[str, str]:
    """The verdict's part about the score, and its part about the saving, which is empty if there is none."""
    decision = report.decision
    if decision is None or decision.baseline is None:
        return report.verdict, ""
    # The verdict ends that sentence in its own way, so only the sentence's start is looked for.
    opening = savings.saves(decision, report.business).partition(", if ")[0]
    score, start, rest = report.verdict.rpartition(opening)
    return (score.strip(), start + rest) if start else (report.verdict, "")


def score_label(report: AuditReport) -> str:
    """What stands beside the score's name: 'in doubt', or 'without the leaks, not confirmed'."""
    left_out = leaks_of(report) and report.models is not None
    return f"without the leaks, {score_standing(report)}" if left_out else score_standing(report)


def score_doubt(report: AuditReport) -> str:
    """A sentence for a figure of an invalid or a doubtful audit. Otherwise it is empty."""
    if report.conclusion not in ("invalid", "doubtful"):
        return ""
    return f"The audit is {report.conclusion}, and the score behind this figure is {score_standing(report)}."


def question(report: AuditReport) -> str:
    """The question about the open columns. It is empty if there are none."""
    names = [each.column for each in open_questions(report)]
    return (
        f"{'Is' if len(names) == 1 else 'Are'} {named(names, 12)} known at prediction time?" if names else ""
    )


def holdout_remark(report: AuditReport, estimate: Estimate, name: str) -> str:
    """A remark if the holdout's figure, called `name`, lies outside the interval. Otherwise it is empty."""
    if estimate.holdout is None or estimate.low is None or estimate.high is None:
        return ""
    if estimate.low <= estimate.holdout <= estimate.high:
        return ""
    text = f"The holdout's {name} is {'below' if estimate.holdout < estimate.low else 'above'} the interval."
    if checks := [
        each.check for each in report.doubts if each.check == "unstable-score" or is_about_test_file(each)
    ]:
        return f"{text} For a possible cause, see {listed(dict.fromkeys(checks))} in the findings."
    sample = report.protocol.sample
    if report.protocol.sealed_rows >= (sample.training_rows if sample else report.protocol.development_rows):
        rows = "training sample" if sample else "training data"
        return f"{text} It has at least as many rows as the {rows}, so its figure is as good a guide."
    return (
        f"{text} The interval is for the true value, and a figure from only "
        f"{count(report.protocol.sealed_rows, 'row')} varies more than that."
    )


def not_checked(report: AuditReport) -> str:
    """The names of the checks that could not run, as a list in words. It is empty if all of them ran."""
    names = [each.check for each in report.checks if each.status == "not-applicable"]
    if report.protocol.test_file is None:
        # With no test set of the user's, there is nothing for its checks to look at.
        names = [name for name in names if not name.startswith("holdout-")]
    return listed(names, len(names))
