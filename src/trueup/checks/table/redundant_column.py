"""The check `redundant-column`."""

import numpy as np
from msgspec import field
from msgspec.structs import replace

from trueup.checks.base import Check, Evidence, NotApplicable, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.formula import evaluate
from trueup.results.common import Finding
from trueup.search.ablation import effect
from trueup.search.relations import FEWEST_ROWS, MAX_REPORTED, MOST_ROWS, THRESHOLD, Relation
from trueup.stats.intervals import differences
from trueup.stats.scores import Confusion
from trueup.text import count, figure, flag, named
from trueup.validation.folds import Scored, auc

_SHORT_FORMULA = 60
_POINTS, _ROWS_A_POINT = 20, 10


class FormulaPoint(Evidence, frozen=True):
    """A bin of rows: the formula's mean, the column's mean, and the standard deviation of their difference."""

    formula: float
    column: float
    sd: float
    rows: int


class DerivedColumn(Evidence, frozen=True):
    """A column's formula, and the AUC and accuracy that are lost without it, beside their spread over the folds."""

    r2: float
    formula: str | None
    sources: list[str]
    drop_effect: float | None = None
    drop_low: float | None = None
    drop_high: float | None = None
    drop_accuracy: float | None = None
    seed_sd: float | None = None
    accuracy_sd: float | None = None
    tried: int = 0
    points: list[FormulaPoint] = field(default_factory=list)


class DerivedColumns(DerivedColumn, frozen=True):
    """The columns beyond those that are reported one by one. `r2` is their lowest."""

    formulas: dict[str, str] = field(default_factory=dict)


def _test(facts: TableFacts) -> Outcome:
    found = facts.redundancy
    if len(facts.columns) < 2:
        return NotApplicable("The model has fewer than two columns.")
    if found.rows < FEWEST_ROWS:
        return NotApplicable(
            f"Judging a formula needs {FEWEST_ROWS} distinct rows, and there are {found.rows}."
        )
    if not found.relations:
        best = f" The best R² was {max(found.best_r2.values()):.3f}." if found.best_r2 else ""
        return Passed(f"{count(found.tried, 'candidate')} were tried, on {count(found.rows, 'row')}.{best}")
    first, rest = found.relations[:MAX_REPORTED], found.relations[MAX_REPORTED:]
    return [*(_one(facts, relation) for relation in first), *([_many(rest)] if rest else [])]


def _one(facts: TableFacts, relation: Relation) -> Finding:
    name, runs = relation.column, facts.without_derived
    if len(relation.text) <= _SHORT_FORMULA and relation.formula is not None:
        message = f"`{name}` is `{relation.text}` (R² {relation.r2:.4f})."
    elif relation.formula is None:
        message = f"`{name}` repeats `{relation.sources[0]}`, value for value."
    else:
        sources = (
            named(relation.sources) if len(relation.sources) < 3 else count(len(relation.sources), "column")
        )
        message = f"`{name}` follows from {sources} (R² {relation.r2:.4f}). The formula is `{relation.text}`."
    fix = f"Drop it with {flag('drop', name)}, or read its importance together with that of its sources."
    evidence = DerivedColumn(
        relation.r2,
        relation.text,
        list(relation.sources),
        tried=facts.redundancy.tried,
        points=_points(facts, relation),
    )
    if name in runs:
        whole, without = runs[None], runs[name]
        lost, accuracy = effect(whole, without), whole.each(_accuracy)
        lost_accuracy = whole.mean(differences(accuracy, without.each(_accuracy)))
        spread = whole.spread(auc)
        evidence = replace(
            evidence,
            drop_effect=lost.difference.size,
            drop_low=lost.difference.interval[0],
            drop_high=lost.difference.interval[1],
            drop_accuracy=None if lost_accuracy is None else lost_accuracy.value,
            seed_sd=spread,
            accuracy_sd=whole.spread(_accuracy),
        )
        message += (
            f" Dropping it {'loses' if lost.difference.size >= 0 else 'gains'} "
            f"{figure(abs(lost.difference.size), 4)} AUC, and the folds' AUC varies by {figure(spread, 4)}."
        )
        if lost.real:
            fix = "Keep it, since it helps the model, but read its importance together with that of its sources."
    return CHECK.finding(
        "note",
        columns=(name, *relation.sources),
        message=message,
        fix=fix,
        evidence=evidence,
    )


def _many(relations: tuple[Relation, ...]) -> Finding:
    names = tuple(relation.column for relation in relations)
    return CHECK.finding(
        "note",
        columns=names,
        message=f"More columns follow from others: {named(names, 4)}. Their formulas are in the evidence.",
        fix="Drop them, or read their importance together with that of their sources.",
        evidence=DerivedColumns(
            r2=min(relation.r2 for relation in relations),
            formula=None,
            sources=[],
            formulas={relation.column: relation.text for relation in relations},
        ),
    )


def _accuracy(scored: Scored) -> float | None:
    return Confusion.of(scored.y, (scored.raw >= 0.5).astype(np.float64), scored.weight).accuracy


def _points(facts: TableFacts, relation: Relation) -> list[FormulaPoint]:
    """The column against its formula, in bins of many rows: its mean, and one standard deviation of the error."""
    if relation.formula is None:
        return []
    rows = facts.training[:: max(len(facts.training) // MOST_ROWS, 1)]
    sample = facts.features.only([relation.column, *relation.sources])[rows]
    pairs = np.column_stack([evaluate(relation.formula, sample), sample.number(relation.column).values])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < _ROWS_A_POINT:
        return []
    bins = np.array_split(
        pairs[np.argsort(pairs[:, 0], kind="stable")], min(_POINTS, len(pairs) // _ROWS_A_POINT)
    )
    return [
        FormulaPoint(float(own[:, 0].mean()), float(own[:, 1].mean()), float(np.diff(own).std()), len(own))
        for own in bins
    ]


CHECK = Check(
    name="redundant-column",
    casts_doubt_on="neither",
    evidence=(
        DerivedColumn,
        DerivedColumns,
    ),
    rank=90,
    summary=f"A column that follows from others, at an R² above {THRESHOLD} on rows that the search did not use.",
    why="A derived column adds little to the score, but takes credit from its sources in every importance ranking, "
    "and so misleads whoever acts on the ranking. A plain linear regression misses products: on the Telco benchmark "
    "it explains 0.895 of the total charges, and tenure times the monthly charge explains 0.999.",
    how=f"On up to {MOST_ROWS:,} training rows, each number column is fitted by stepwise selection as a sum of "
    "others, as prices of categories, as a product or ratio of up to three, and as a quantity times a rate for each "
    "category. The R² comes from a third of the rows that the search never saw, and must stay high without the "
    "most extreme ones. Of the rearrangements of one relation, the column that looks computed is reported. A category "
    "is flagged only when it relabels another, since a hierarchy such as city and state is not a fault. `drop_effect` "
    "is the AUC lost without the column on the same folds, and `seed_sd` the AUC's spread over those folds.",
    fix="Drop the derived column if that costs nothing, or add its importance to that of its sources.",
    test=_test,
)
