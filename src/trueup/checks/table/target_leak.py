"""The check `target-leak`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from msgspec import field

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.features import Features
from trueup.data.roles import left_out_columns
from trueup.decision.prices import cost_columns
from trueup.results.common import SEVERITIES, Doubt, Finding, Severity
from trueup.search.leaks import MOST_MEASURED, Leak, Leaks, screen
from trueup.search.single_column import THRESHOLDS, Sign, SingleColumnScreen, Suspect
from trueup.stats.ranking import roc_auc
from trueup.text import count, flag, named

_FLAWLESS_AUC = 0.99


class LeakEvidence(Evidence, frozen=True):
    """Boosting's AUC with the column and without it, the interval of the gain, and the column's AUC alone.

    `sign` is what made it a suspect, and `in_model` says that the audit's score uses it. The other suspects, in
    `also_out`, are out of both models.
    """

    auc_with: float | None = None
    auc_without: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    auc_alone: float | None = None
    sign: Sign | Literal["cost", "scores", "unjudged"] | None = None
    columns_tried: int | None = None
    pairs_tried: int | None = None
    in_model: bool = True
    also_out: list[str] = field(default_factory=list)


class FurtherLeaks(LeakEvidence, frozen=True):
    """The suspects beyond those that were measured, each with its message."""

    messages: dict[str, str] = field(default_factory=dict)


def _test(facts: TableFacts) -> Outcome:
    screening = facts.leaks.screening
    if found := [
        *findings(facts.leaks),
        *findings(replace(facts.leaks, leaks=_among_kept(facts))),
        *_unjudged(facts.leaks),
        *_leaking_costs(facts),
        *(each for name in facts.inputs.score_columns for each in _flawless_scores(facts, name)),
    ]:
        return found
    if not screening.auc:
        return NotApplicable("There is no column to test, or too few rows of a class.")
    strongest = max(screening.auc, key=screening.auc.__getitem__)
    return Passed(
        f"{count(len(screening.auc), 'column')} and {count(screening.pairs_tried, 'pair')} were tried. The strongest "
        f"alone is `{strongest}`, at AUC {screening.auc[strongest]:.2f}."
    )


def _among_kept(facts: TableFacts) -> tuple[Leak, ...]:
    """The suspects among identifiers and texts that `--keep` made features. The search judged only their blanks."""
    inputs = facts.inputs
    kept = facts.features.only(name for name in facts.columns if name in inputs.kept - facts.leaks.columns)
    added = kept.only(left_out_columns(kept, facts.training))
    if not added.names:
        return ()
    found = screen(added, facts.y, facts.sample, inputs.options.seed, groups=inputs.groups, pairs=False)
    return tuple(Leak(each, None) for each in found.suspects)


def _unjudged(leaks: Leaks) -> list[Finding]:
    """A note on the unconfirmed suspects that only a model could tell from the columns of an easy problem."""
    messages = {
        each.column: f"`{each.column}` {each.seen}."
        for each in leaks.unjudged
        if each.column not in leaks.kept
    }
    if not messages:
        return []
    return [
        CHECK.finding(
            "note",
            columns=messages,
            message=f"{named(messages, 5)} {'predicts' if len(messages) == 1 else 'predict'} the label very well. "
            "Many such columns may be leaks, or the problem may be easy. Without a model, that cannot be decided.",
            fix="Run the audit without `--data-only`, and with `--model` beside any `--predictions`, so that it can "
            "measure them.",
            evidence=FurtherLeaks(sign="unjudged", messages=messages),
        )
    ]


def _leaking_costs(facts: TableFacts) -> list[Finding]:
    """Findings for columns in the costs that leak the label. `--drop` does not remove a column from the costs."""
    inputs, rows = facts.inputs, facts.sample
    priced = Features.of(
        inputs.table, sorted(cost_columns(inputs.options, inputs.table).keys() - inputs.kept)
    )
    single = SingleColumnScreen(inputs.y[rows], np.arange(len(rows)), len(priced.names))
    suspects = (single.judge(column)[1] for column in priced[rows])
    return [_leaking_cost(each) for each in suspects if each and each.sign in ("copy", "strong")]


def _leaking_cost(suspect: Suspect) -> Finding:
    return CHECK.finding(
        "warning",
        columns=(suspect.column,),
        message=f"The costs use `{suspect.column}`, which {suspect.seen}. If it changes when a customer leaves, "
        "every sum of money here is wrong.",
        fix="Price with what each customer was worth before the outcome.",
        evidence=LeakEvidence(auc_alone=suspect.auc, sign="cost"),
    )


def _flawless_scores(facts: TableFacts, name: str) -> list[Finding]:
    """A finding if this `--predictions` column ranks the rows almost perfectly."""
    rows = facts.sample
    auc = roc_auc(facts.y[rows], facts.inputs.table.frame[name].to_numpy()[rows])
    if auc is None or (auc := max(auc, 1 - auc)) < _FLAWLESS_AUC:
        return []
    return [
        CHECK.finding(
            "note" if name in facts.leaks.kept else "warning",
            columns=(name,),
            message=f"The scores in `{name}` rank the rows almost perfectly (AUC {auc:.3f}). That mostly "
            "means that their model was trained on these rows, or was given the outcome.",
            fix="Audit scores for rows that the model never saw. If these are such rows, pass "
            f"{flag('keep', name)}.",
            evidence=LeakEvidence(auc_alone=auc, sign="scores"),
        )
    ]


def findings(facts: Leaks, in_audit: bool = True) -> list[Finding]:
    """A finding for each leak that was measured, and one for each severity of the rest.

    Outside an audit, no column is left out of a score, and the messages do not say so.
    """
    each = [_finding(leak, facts, in_audit) for leak in facts.leaks]
    rest = [
        [found for found in each[MOST_MEASURED:] if found.severity == severity] for severity in SEVERITIES
    ]
    return each[:MOST_MEASURED] + [_together(alike) for alike in rest if alike]


def _together(alike: list[Finding]) -> Finding:
    names = tuple(found.columns[0] for found in alike)
    message = f"Similar signs were found in {named(names, 5)}."
    evidence = FurtherLeaks(
        in_model=any(LeakEvidence.of(found).in_model for found in alike),
        messages={found.columns[0]: found.message for found in alike},
    )
    fix = (
        "Pass `--drop` for each that is set after the outcome, and `--keep` for each that is known before it."
    )
    if alike[0].severity == "note":
        fix = "Nothing needs to change, as long as they are known before the outcome."
    return CHECK.finding(alike[0].severity, columns=names, message=message, fix=fix, evidence=evidence)


def _finding(leak: Leak, facts: Leaks, in_audit: bool) -> Finding:
    suspect, effect, name = leak.suspect, leak.effect, leak.suspect.column
    message = f"`{name}` {suspect.seen}."
    # The columns of a set are measured together.
    own_set = [each for each in facts.leaks if each is leak or each.suspect.sign == suspect.sign == "set"]
    others = [each.suspect.column for each in facts.leaks if each not in own_set]
    others = [each for each in others if each not in facts.left_out] if effect is not None else []
    if effect is not None:
        it = "it" if len(own_set) == 1 else "them"
        message += f" Boosting scores AUC {effect.first:.3f} with {it} and {effect.second:.3f} without {it}."
        message += f" Both figures are without {named(others, 4)}." if others else ""
    # A model that was fitted elsewhere may have used any column.
    unused = name in facts.left_out and not facts.outside_model
    severity: Severity
    drop, keep = flag("drop", name), flag("keep", name)
    if name in facts.kept:
        severity, fix = "note", "Nothing needs to change, as long as it is known before the outcome."
        message += " It stays in the model because `--keep` names it."
    elif name in facts.removed:
        severity, fix = (
            "error",
            f"Drop it with {drop}. If it really is known at prediction time, pass {keep}.",
        )
        message += " It is left out of the score." if effect is not None and in_audit else ""
    else:
        severity = "warning"
        fix = f"If it is set after the outcome, pass {drop}. If it is known at prediction time, pass {keep}."
        if facts.outside_model:
            fix = f"Make sure that the model behind the scores did not use it, and then pass {drop}."
        message += " The audit's model does not use it." if unused else " Is it known at prediction time?"
    if suspect.marks_leavers and severity != "note":
        fix += (
            " If it marks customers who had already given notice, the fault may be those rows and not the column: "
            "remove them, since nobody needs a prediction for them."
        )
    return CHECK.finding(
        severity,
        columns=(name, *suspect.partners),
        message=message,
        fix=fix,
        evidence=LeakEvidence(
            auc_with=effect.first if effect else None,
            auc_without=effect.second if effect else None,
            gain_low=effect.difference.interval[0] if effect else None,
            gain_high=effect.difference.interval[1] if effect else None,
            auc_alone=suspect.auc,
            sign=suspect.sign,
            columns_tried=len(facts.screening.auc),
            pairs_tried=facts.screening.pairs_tried,
            in_model=not unused and name not in facts.removed,
            also_out=others,
        ),
    )


def _doubts(found: Sequence[Finding]) -> Iterator[Doubt]:
    """The suspects that the score uses make one doubt together. A leak that was left out is no doubt about the rest."""
    by_sign = [(each, LeakEvidence.of(each)) for each in found if each.severity == "warning"]
    if used := [
        (each, seen) for each, seen in by_sign if seen.in_model and seen.sign not in ("cost", "scores")
    ]:
        names = [name for each, seen in used for name in each.columns[: 1 if seen.sign else None]]
        yield CHECK.doubt(used[0][0], f"{named(names, 4)} may leak the label")
    for each, seen in by_sign:
        if seen.sign == "scores":
            yield CHECK.doubt(each, "the model behind the scores may have seen these outcomes")
    if priced := [each.columns[0] for each, seen in by_sign if seen.sign == "cost"]:
        reason = f"the costs use {named(priced, 3)}, which may be set after the outcome"
        yield Doubt(CHECK.name, "warning", "money", reason)


CHECK = Check(
    name="target-leak",
    casts_doubt_on="score",
    evidence=(
        LeakEvidence,
        FurtherLeaks,
    ),
    rank=10,
    summary="A column that leaks the label, by its values, by being filled, or together with another column.",
    why="A field that is set after the outcome, such as a reason for leaving or an exit survey, makes any model look "
    "excellent under any cross-validation. On the day that the model is used, the field is empty or different.",
    how="Every column is screened by counting, on distinct training rows, with allowance for how many are tried.\n\n"
    "An **error** needs near certainty. The column gives the label in all but a few rows: by its values, by being "
    "filled or non-zero, or by its equality, difference or ratio with another column. Or it is filled for the rarer "
    "class alone, where a word such as `N/A` counts as a blank. Such a column is left out of the score.\n\n"
    "A **warning** leaves the column in, and gives the score without it too. A column is a suspect if it reaches an "
    f"AUC of {THRESHOLDS.strong_auc}, alone or compared with another; if some of its values mark one class; if one "
    "class never occurs at some of its values; if it is one of a few columns that dominate the model, and without "
    "which its error doubles; or if it resembles a certain leak, or marks a class weakly beside another suspect. "
    "All suspects are taken out together, each with the "
    "columns that carry the same information, and are put back one at a time. Those that raise the AUC clearly get "
    "the warning. So does a column that is filled for the commoner class alone, a column in the costs that leaks the "
    f"label even if it is dropped, and a `--predictions` column from an AUC of {_FLAWLESS_AUC}.\n\n"
    "If the other columns still predict the label almost exactly, and an ordinary score is left without the few that "
    "the model uses most, those get a warning as a set. Strength alone gives no warning in a table whose columns are "
    "nearly all strong. Without a model, many strong columns get one note, because they cannot be measured.\n\n"
    "No check of a table can tell a weak leak from an honest column. That is why every audit lists the columns that "
    "its score relies on, and asks you to confirm them.",
    fix="Find out when the value is written. If that is after the outcome, pass `--drop COL`. If it is before, pass "
    "`--keep COL`. Put the answer in the config file, and later audits fail only on something new.",
    test=_test,
    doubts=_doubts,
)
