"""The check `group-overlap`."""

from collections.abc import Iterator, Sequence

import numpy as np

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.names import named_as_key
from trueup.results.common import Doubt, Finding, Severity
from trueup.search.groups import groups_of
from trueup.search.split_inflation import SplitInflation
from trueup.text import flag


class GroupedScores(Evidence, frozen=True):
    """The AUC of a random split and of one that keeps groups whole. Both are None where no model was fitted."""

    auc_random: float | None
    auc_honest: float | None
    pattern: str | None


def _test(facts: TableFacts) -> Outcome:
    if facts.inputs.clock is not None:
        return Passed("The split is forward in time, where a customer who recurs is no leak.")
    gaps = [each for each in facts.split_inflations if each.kind == "group"]
    if worth_telling := [each for each in gaps if each.matters]:
        return [_measured(max(worth_telling, key=lambda each: each.effect.first - each.effect.second))]
    # A sample that has few rows of each group cannot show what they add to a random split.
    for key in () if facts.inputs.whole is None else facts.inputs.whole.draw.scattered_groups:
        if key.column in facts.unsuspected or key.column in facts.left_out:
            return [_unmeasured(key.column, key.pattern)]
    if gaps:
        gap = gaps[0]
        if not gap.asked and named_as_key(str(gap.column)):
            return [_measured(gap)]
        return Passed(
            f"Keeping `{gap.column}` whole gives AUC {gap.effect.second:.3f}, against {gap.effect.first:.3f} at random."
        )
    if repeated := _repeated_in_copies(facts):
        return repeated
    if facts.runner is None and facts.groupings:
        return [_unmeasured(facts.groupings[0].column, facts.groupings[0].pattern)]
    if (group := facts.inputs.column("group")) is not None:
        return NotApplicable(f"`{group}` is kept whole. Measuring what that changes needs a classifier.")
    return Passed("No column behaves like a repeated identifier.")


def _repeated_in_copies(facts: TableFacts) -> list[Finding]:
    """A note on an identifier that repeats only in copied rows, if there is one."""
    gap, first = (
        next((each for each in facts.split_inflations if each.kind == "copies"), None),
        facts.copies.together,
    )
    if gap is None or first is None:
        return []
    copied = np.flatnonzero(first != np.arange(len(first)))
    for name, why in facts.left_out.items():
        keys = groups_of(facts.features.columns[name])
        if (
            why.role == "identifier"
            and named_as_key(name)
            and np.mean(keys[copied] == keys[first[copied]]) > 0.9
        ):
            message = f"`{name}` repeats, but only in copied rows, which are kept together."
            fix = "See `duplicate-rows`."
            evidence = GroupedScores(gap.effect.first, gap.effect.second, None)
            return [CHECK.finding("note", columns=(name,), message=message, fix=fix, evidence=evidence)]
    return []


def _subject(column: str | None, pattern: str | None) -> str:
    return f"`{column}`" if pattern is None else f"All but the last part of `{column}`"


def _flags(column: str, pattern: str | None) -> str:
    return flag("group", column) + ("" if pattern is None else f" with {flag('group-pattern', pattern)}")


def _measured(gap: SplitInflation) -> Finding:
    column = str(gap.column)
    scores = (
        f"AUC {gap.effect.first:.3f} on a random split and {gap.effect.second:.3f} with each group kept whole"
    )
    if gap.asked:
        message = f"Boosting scores {scores}. The audit keeps each group whole."
        fix = f"Split by `{column}` in your own work too."
    else:
        noise = "" if gap.matters else " The difference is small, or may be zero."
        message = (
            f"{_subject(column, gap.pattern)} repeats like a customer's key. Boosting scores {scores}.{noise}"
        )
        fix = f"If the model will score new customers, pass {_flags(column, gap.pattern)}."
    severity: Severity = "warning" if gap.matters and not gap.asked else "note"
    evidence = GroupedScores(gap.effect.first, gap.effect.second, gap.pattern)
    return CHECK.finding(severity, columns=(column,), message=message, fix=fix, evidence=evidence)


def _unmeasured(column: str, pattern: str | None) -> Finding:
    return CHECK.finding(
        "warning",
        columns=(column,),
        message=f"{_subject(column, pattern)} repeats like a customer's key, so a random split may inflate a score.",
        fix=f"If the model will score new customers, pass {_flags(column, pattern)}.",
        evidence=GroupedScores(auc_random=None, auc_honest=None, pattern=pattern),
    )


def _doubts(findings: Sequence[Finding]) -> Iterator[Doubt]:
    for each in findings:
        scores = GroupedScores.of(each)
        if scores.auc_honest is None:
            yield CHECK.doubt(each, f"a random split may put rows of one `{each.columns[0]}` on both sides")
        else:
            fall = f"from {scores.auc_random:.2f} to {scores.auc_honest:.2f}"
            yield CHECK.doubt(
                each, f"a boosted model falls {fall} when each `{each.columns[0]}` is kept whole"
            )


CHECK = Check(
    name="group-overlap",
    casts_doubt_on="score",
    evidence=(GroupedScores,),
    rank=20,
    summary="One customer's rows fall on both sides of a random split.",
    why="A model recognises a customer or a patient from their other rows, and is then tested on people that it "
    "has already seen. The score says little about anyone new.",
    how="Without `--group`, the candidates are identifiers that repeat, the common start of identifiers, and any "
    "column of many values within which labels are alike. For each, boosting is cross-validated at random and with "
    "the groups kept whole. A group found this way gives a warning with both scores, and changes the headline only "
    "once `--group` names it.",
    fix="Pass `--group COL`, with `--group-pattern REGEX` where the key is part of a longer identifier.",
    test=_test,
    doubts=_doubts,
)
