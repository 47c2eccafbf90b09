"""The check `duplicate-rows`."""

from collections.abc import Iterator
from dataclasses import dataclass

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.checks.whole_table import NearCopies
from trueup.search.duplicates import Duplicates, Repeats
from trueup.search.split_inflation import SplitInflation
from trueup.text import count, percent


@dataclass(frozen=True)
class RepeatThresholds:
    """What makes repeated rows a warning, besides a measured effect."""

    # Copies in this share of the rows can inflate the score of a flexible model.
    many: float = 0.02
    # Without a model, repeats count as copies if at most this share of them have both labels.
    conflicts: float = 0.05


THRESHOLDS = RepeatThresholds()


class RepeatedRows(Evidence, frozen=True):
    """Counts of rows beyond the first of each set. `copies` is None where that could not be decided."""

    exact: int
    same_features: int
    near: int
    distinct: int
    most_copies: int
    copies: bool | None
    agreement: float | None
    agreement_expected: float | None
    auc_random: float | None
    auc_honest: float | None


_BASES = {
    "shuffling": "Shuffling each column by itself gives at least half as many.",
    "common values": "They hold more common values than the other rows do, as customers with no history would.",
    "rare values": "They are equal even in values that almost no other row has.",
}


def _test(facts: TableFacts) -> Outcome:
    copies, repeats, rows = facts.copies, facts.repeats, sum(facts.inputs.class_sizes)
    if repeats is None:
        return NotApplicable("There are no features to compare.")
    region = None if facts.inputs.whole is None else facts.inputs.whole.near_copies
    if not repeats.same_features and not copies.are_copies and not region:
        return Passed("No two rows have the same features.")
    gap = next((each for each in facts.split_inflations if each.kind == "copies"), None)
    # A sample shows near copies only if the table has very many, and then understates their effect.
    many = repeats.same_features > THRESHOLDS.many * rows or bool(copies.near and facts.inputs.whole)
    # With no model to give their risk, many repeats that almost never conflict are most likely copies.
    likely = copies.are_copies or (
        copies.are_copies is None and repeats.conflicting <= THRESHOLDS.conflicts * repeats.exact
    )
    twins = "Keep them: they are different customers who look alike."
    return [
        CHECK.finding(
            "warning" if (gap is not None and gap.matters) or (many and likely) or region else "note",
            message=" ".join(_sentences(copies, repeats, gap, region)),
            fix=twins
            if copies.are_copies is False and not region
            else "Remove the copies, or keep them on one side of your own splits."
            + " Correct the labels that differ." * bool(copies.are_copies and repeats.conflicting),
            evidence=RepeatedRows(
                exact=repeats.exact,
                same_features=repeats.same_features,
                near=region.found if region else copies.near,
                distinct=rows - repeats.same_features,
                most_copies=repeats.most_copies,
                copies=bool(region) or copies.are_copies,
                agreement=copies.agreement.observed if copies.agreement else None,
                agreement_expected=copies.agreement.expected if copies.agreement else None,
                auc_random=gap.effect.first if gap else None,
                auc_honest=gap.effect.second if gap else None,
            ),
        )
    ]


def _sentences(
    copies: Duplicates, repeats: Repeats, gap: SplitInflation | None, region: NearCopies | None
) -> Iterator[str]:
    if region is not None:
        yield f"{region.found:,} of {region.rows:,} similar rows that were searched are near copies of another row."
        yield "The table is too large for the audit to keep near copies on one side of its splits."
        if not repeats.same_features:
            return
    what = {True: ", and they are copies", False: ", and they are equal by chance", None: ""}[
        copies.are_copies
    ]
    if copies.near:
        exact = f", and {repeats.exact:,} are exact copies" if repeats.exact else ""
        yield f"{copies.near:,} rows are near copies of another row{exact}."
    elif repeats.same_features:
        rows = count(repeats.same_features, "row has", "rows have")
        yield f"{rows} the features of another row ({repeats.exact:,} its label too){what}."
    else:
        yield "Some rows are copies of others, except in a column that may leak the label."
    if copies.agreement is not None:
        observed, expected = percent(copies.agreement.observed), percent(copies.agreement.expected)
        yield f"Such rows have the same label {observed} of the time, and {expected} would agree by chance."
    elif copies.basis != "labels":
        yield _BASES[copies.basis]
    if gap is not None:
        random, honest = gap.effect.first, gap.effect.second
        yield f"Boosting scores AUC {random:.3f} on a random split, and {honest:.3f} when they are kept together."
    if copies.together is not None:
        yield f"The audit keeps {'equal rows' if region else 'them'} on one side of every split."


CHECK = Check(
    name="duplicate-rows",
    casts_doubt_on="neither",
    evidence=(RepeatedRows,),
    rank=110,
    summary="Rows that repeat others apart from their identifiers, and whether they are copies or equal by chance.",
    why="A random split puts copies on both sides, and a flexible model then scores rows that it has memorised. "
    "But different customers can look alike too, and those are honest data.",
    how="Repeats beyond each first row are counted exactly: `same_features` on the features, and `exact` with the "
    "label too. They are equal by chance if shuffling each column by itself gives half as many, or if they hold only "
    "values that are more common than those of other rows. They are copies if they are equal even in rare values. "
    "Otherwise a model that was fitted on other rows gives each set's risk, and they are copies if their labels agree "
    "more often than they would by chance at that risk. `near` copies, which differ in one column or lie far closer "
    "than their other neighbours, get that last test. Copies stay on one side of every split, and so do repeats that "
    "are too few to matter or cannot be judged.",
    fix="Find where the copies came from, often a join or upsampling, and remove them.",
    test=_test,
)
