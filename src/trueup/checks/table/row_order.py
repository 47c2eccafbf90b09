"""The check `row-order`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.facts import TableFacts
from trueup.data.names import named_as_id
from trueup.results.common import Doubt, Finding
from trueup.search.order import Ordering, find_orderings
from trueup.text import flag


@dataclass(frozen=True)
class IdentifierThresholds:
    """From these sizes, a model that is given the identifier gains enough for a warning."""

    auc: float = 0.6
    correlation: float = 0.3


THRESHOLDS = IdentifierThresholds()


class PredictiveOrder(Evidence, frozen=True):
    """`in_model` says that `--keep` made the identifier a feature."""

    auc: float
    neighbour_correlation: float
    kind: Literal["sorted", "runs", "trend"]
    in_model: bool = False


def _test(facts: TableFacts) -> Outcome:
    # Rows that are split in time order are expected to resemble their neighbours.
    found = [
        each for each in facts.orderings if facts.inputs.clock is None or each.column or each.kind == "sorted"
    ]
    findings = [
        *map(_finding, found),
        *(_finding(each, in_model=True) for each in _of_kept_identifiers(facts)),
    ]
    return findings or Passed("Neither position nor any identifier predicts the label.")


def _of_kept_identifiers(facts: TableFacts) -> list[Ordering]:
    """The orders that predict the label, of the numeric identifiers that `--keep` gives to the model.

    Only a name tells an identifier from a measurement that was mistaken for one, which is what `--keep` is for.
    """
    inputs = facts.inputs
    kept = (each.name for each in facts.features.only(facts.columns).numbers if each.name in inputs.kept)
    identifiers = facts.features.only(filter(named_as_id, kept))
    if not identifiers.names or (inputs.score_columns and not inputs.trains):
        return []
    # In file order, an identifier that rises with the position would be left to the test of the position.
    rows = np.random.default_rng(inputs.options.seed).permutation(facts.sample)
    return [each for each in find_orderings(identifiers, facts.y, rows, inputs.groups) if each.column]


def _finding(ordering: Ordering, in_model: bool = False) -> Finding:
    subject = "Position in the file" if ordering.column is None else f"`{ordering.column}`"
    message = {
        "sorted": f"{subject} sorts the rows by their outcome (AUC {ordering.auc:.2f}).",
        "trend": f"{subject} ranks the outcome at AUC {ordering.auc:.2f}.",
        "runs": f"{subject} puts equal labels next to each other: their correlation is {ordering.neighbours:.2f}.",
    }[ordering.kind]
    use = (
        "The model uses it, because `--keep` names it." if in_model else "The audit's model does not use it."
    )
    if in_model:
        fix = f"Remove {flag('keep', str(ordering.column))}. A new customer's identifier says nothing of their risk."
    elif ordering.column is not None:
        fix = "Keep it out of every model, and ask how it was issued: the classes may come from different extracts."
    elif ordering.kind == "sorted":
        fix = "Shuffle before any split of your own, and never use a row number as a feature."
    else:
        fix = "If the rows are in time order, pass `--time @row`. Never use a row number as a feature."
    strong = ordering.auc >= THRESHOLDS.auc or ordering.neighbours >= THRESHOLDS.correlation
    return CHECK.finding(
        "warning" if ordering.column is not None and strong else "note",
        columns=() if ordering.column is None else (ordering.column,),
        message=f"{message} {use}",
        fix=fix,
        evidence=PredictiveOrder(
            auc=ordering.auc, neighbour_correlation=ordering.neighbours, kind=ordering.kind, in_model=in_model
        ),
    )


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [
        CHECK.doubt(
            each, f"the model uses the identifier `{each.columns[0]}`, whose order predicts the label"
        )
        for each in findings
        if PredictiveOrder.of(each).in_model
    ]


CHECK = Check(
    name="row-order",
    casts_doubt_on="score",
    evidence=(PredictiveOrder,),
    rank=80,
    summary="A row's position, or an identifier, predicts the label.",
    why="A model that is given the index or the identifier learns the order of the file. A split that does not "
    "shuffle tests on another population. And neighbours that are alike may mean that the rows are a time series.",
    how="In file order, and in the order of each identifier, the label is tested for a trend (AUC) and for runs (the "
    "correlation of neighbours), beyond chance and above a practical size. Neighbours in one group do not count. "
    f"It is a warning for an identifier from AUC {THRESHOLDS.auc} or a correlation of {THRESHOLDS.correlation}. "
    "That puts the score in doubt only if `--keep` has made the identifier a feature.",
    fix="Leave identifiers out. Shuffle if the order means nothing; pass `--time @row` if it is time.",
    test=_test,
    doubts=_doubts,
)
