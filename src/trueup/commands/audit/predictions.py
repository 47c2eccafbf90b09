"""An audit's prediction for each row. They stay in memory, and reach no file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from trueup.checks.facts import ModelFacts


@dataclass(frozen=True)
class RowPredictions:
    """The predictions, and the labels of their rows in the user's index if pandas frames were audited."""

    frame: pl.DataFrame
    index: Any = None


def row_predictions(facts: ModelFacts, source: Any, test: Any) -> RowPredictions:
    """Each row once: from the first repeat of the folds, or from the holdout. `source` and `test` are as given."""
    inputs, chosen = facts.table.inputs, facts.chosen
    first = [each for each, fold in zip(chosen.folds, facts.folds.folds, strict=True) if fold.repeat == 0]
    parts = []
    # The holdout of a table that did not fit in memory was scored in batches, and its rows were not kept.
    for fold, campaign in [*enumerate(first), (None, chosen.holdout if inputs.whole is None else None)]:
        if campaign is not None:
            scored = campaign.scored
            columns = {
                "row": inputs.with_test.table.position[scored.position],
                "part": "holdout" if fold is None else "out-of-fold",
                "fold": pl.repeat(fold, len(scored.y), dtype=pl.Int8, eager=True),
                "event": scored.y,
                "score": scored.raw,
                "probability": scored.probability,
                "contacted": campaign.selection.contact,
            }
            parts.append(
                pl.DataFrame(columns if scored.weight is None else columns | {"weight": scored.weight})
            )
    frame = pl.concat(parts).sort("row")
    rows = frame["row"].to_numpy()
    tables = [source] if test is None else [source, test]
    index = None
    if all(hasattr(each, "iloc") for each in tables):
        index = (source.index if test is None else source.index.append(test.index))[rows]
    # The rows of a test set are numbered after those of the table.
    read = inputs.table.origin.rows_read
    if inputs.test is not None:
        frame = frame.with_columns(row=np.where(rows >= read, rows - read, rows))
    return RowPredictions(frame, index)
