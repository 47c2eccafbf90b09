"""What an audit knows of all the rows of a table, when only a sample of them is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trueup.data.running import Run
from trueup.data.stored import StoredTable
from trueup.search.duplicates import Repeats
from trueup.search.snapshots import RowsAfterChurn


@dataclass(frozen=True)
class CountedRepeats(Repeats):
    """The repeats among all `rows` of a table on disk. `first` is empty."""

    rows: int

    @property
    def accuracy_ceiling(self) -> float:
        return 1 - self.unavoidable_errors / self.rows


@dataclass(frozen=True)
class Draw:
    """How the sample was drawn.

    Attributes:
        keys: The keys of the sample's rows, in order, with each row's `chance` of being drawn.
        customer: The column whose rows were drawn together, if any.
        scattered: The other identifiers whose values repeat in the table.
        split_rows: How many of the table's rows belong to a customer with too many rows to be drawn whole.
        rare_chance, other_chance: The chances of a customer with a row of the rarer class, and of any other.
    """

    keys: pl.DataFrame
    customer: str | None
    scattered: tuple[str, ...]
    split_rows: int
    rare_chance: float
    other_chance: float


@dataclass(frozen=True)
class WholeTable:
    """A table on disk, and exact counts over the rows that can be used.

    Attributes:
        run: What works on its batches, here or on a cluster.
        keys: For each batch of `stored`, a file with the keys of those rows. See commands/audit/large/keys.py.
        class_sizes: The negative and the positive rows.
        class_weights: What `--base-rate` multiplies the weight of a row of each class by.
        missing: The blanks in each column.
        after_churn: The count for `rows-after-churn`, under `--group` and `--time`.
        holdout_start: The time of the latest fifth of the rows, under `--time`.
        memory, holdout_rows: The budget in bytes, and how many rows of the holdout it can keep apart.
    """

    stored: StoredTable
    run: Run
    keys: Sequence[Path]
    draw: Draw
    class_sizes: tuple[int, int]
    class_weights: tuple[float, float]
    base_rate: float
    missing: Mapping[str, int]
    repeats: CountedRepeats | None
    after_churn: RowsAfterChurn | None
    holdout_start: float | None
    memory: int
    holdout_rows: int
