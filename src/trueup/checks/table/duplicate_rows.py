"""The check `duplicate-rows`."""

from trueup.checks.base import Check, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.results.common import Finding
from trueup.wording import count, percent

NAME = "duplicate-rows"
_MANY = 0.02


def _test(facts: TableFacts) -> Outcome:
    repeats, agreement = facts.repeats, facts.agreement
    if repeats is None:
        return NotApplicable("There are no features to compare.")
    if not repeats.same_features:
        return Passed("No two rows have the same features.")
    what = {True: ", and they are copies", False: ", as chance twins", None: ""}[facts.are_copies]
    message = (
        f"{count(repeats.same_features, 'row repeats', 'rows repeat')} another's features "
        f"({repeats.exact:,} its label too){what}."
    )
    if agreement is not None:
        message += (
            f" Equal rows share a label {percent(agreement.observed)} of the time, and their risk explains "
            f"{percent(agreement.expected)}."
        )
    elif facts.are_copies is False:
        message += " The columns hold so few combinations that rows must meet."
    gap = next((each for each in facts.flatteries if each.kind == "copies"), None)
    if gap is not None:
        message += (
            f" Boosting scores AUC {gap.effect.first:.3f} on a random split, and {gap.effect.second:.3f} "
            "with them kept together."
        )
    if facts.copies_together:
        message += " Here they stay on one side of every split."
    many = repeats.exact > _MANY * len(facts.y)
    # With no model to give their risk, many repeats that almost never conflict are most likely copies.
    likely = facts.are_copies is None and repeats.conflicting <= 0.05 * repeats.exact
    return [
        Finding(
            check=NAME,
            severity="warning"
            if (gap is not None and gap.matters) or (many and (facts.are_copies or likely))
            else "note",
            message=message,
            fix="Keep them: they are different customers who look alike."
            if facts.are_copies is False
            else "Remove the copies, or keep them on one side of your own splits.",
            evidence={
                "exact": repeats.exact,
                "same_features": repeats.same_features,
                "distinct": len(facts.y) - repeats.same_features,
                "most_copies": repeats.most_copies,
                "copies": facts.are_copies,
                "agreement": agreement and agreement.observed,
                "agreement_expected": agreement and agreement.expected,
                **(gap.evidence if gap else {"auc_random": None, "auc_honest": None}),
            },
        )
    ]


CHECK = Check(
    name=NAME,
    summary="Rows that repeat others, identifiers aside, and whether they are copies or chance twins.",
    why="A random split puts copies on both sides, and a flexible model then scores rows that it has memorised. "
    "But different customers can look alike too, and those are honest data.",
    how="Repeats beyond each first row are counted exactly: `same_features` on the features, `exact` with the label "
    "too. They are twins if shuffling each column by itself gives about as many. Otherwise a model fitted on other "
    "rows gives each set's risk, and they are copies if their labels agree more often than that risk explains. "
    "Copies stay on one side of every split, and so do repeats that are too few to matter or cannot be judged.",
    fix="Find where the copies came from, often a join or upsampling, and remove them.",
    test=_test,
)
