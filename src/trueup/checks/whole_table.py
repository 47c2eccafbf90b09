"""What an audit knows of all the rows of a table, when only a sample of them is in memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from trueup.data.running import Run
from trueup.data.stored import StoredTable
from trueup.data.table import Table
from trueup.search.duplicates import Repeats


@dataclass(frozen=True)
class CountedRepeats(Repeats):
    """The repeats among all `rows` of a table on disk. `first` is empty."""

    rows: int

    @property
    def accuracy_ceiling(self) -> float:
        return 1 - self.unavoidable_errors / self.rows


@dataclass(frozen=True)
class NearCopies:
    """The near copies that were `found` among all the `rows` of one region of the table's values."""

    found: int
    rows: int


@dataclass(frozen=True)
class Key:
    """A column whose equal values make a group, or the part of it that `pattern` captures."""

    column: str
    pattern: str | None = None


@dataclass(frozen=True)
class UsableRows:
    """A stored table, with a file for each batch that has the keys of its usable rows.

    See commands/audit/large/keys.py.
    """

    stored: StoredTable
    files: Sequence[Path]

    def keys(self, number: int, names: Collection[str]) -> pl.DataFrame:
        return pl.read_parquet(self.files[number], columns=sorted(names), glob=False)

    def batch(self, number: int, names: Collection[str]) -> tuple[pl.DataFrame, Table]:
        """The labels and weights of a batch's usable rows, and those rows with the named columns."""
        keys, batch = self.keys(number, ["position", "y", "weight"]), self.stored.batch(number, names)
        return keys, batch.keep(np.isin(batch.position, keys["position"]), "")


@dataclass(frozen=True)
class Draw:
    """How the sample was drawn.

    Attributes:
        keys: The keys of the sample's rows, in order, with each row's `chance` of being drawn.
        customer: The key whose rows were drawn together, if any.
        scattered: The other identifiers whose values repeat in the table.
        scattered_groups: The other keys that behave like those of a group.
        split_rows: How many of the table's rows belong to a customer with too many rows to be drawn whole.
        rare_chance, other_chance: The chances of a customer with a row of the rarer class, and of any other.
    """

    keys: pl.DataFrame
    customer: Key | None
    scattered: tuple[str, ...]
    scattered_groups: tuple[Key, ...]
    split_rows: int
    rare_chance: float
    other_chance: float

    @property
    def even_chance(self) -> float | None:
        """The chance of every customer, if all had the same one and were drawn whole."""
        is_even = self.customer is not None and not self.split_rows and self.rare_chance == self.other_chance
        return self.other_chance if is_even else None


@dataclass(frozen=True)
class WholeTable:
    """A table on disk, and exact counts over the rows that can be used.

    Attributes:
        run: What works on its batches, here or on a cluster.
        compared: The columns in which equal rows are equal.
        class_sizes: The negative and the positive rows.
        class_weights: What `--base-rate` multiplies the weight of a row of each class by.
        missing: The blanks in each column.
        holdout_start: The time of the latest fifth of the rows, under `--time`.
        memory, holdout_rows: The budget in bytes, and how many rows of the holdout it can keep apart.
        spare_bytes: The part of the budget that is free until the models are fitted.
        held: For each batch, a bit for each usable row that is held out, if all the rows were split at once.
    """

    usable: UsableRows
    run: Run
    compared: Sequence[str]
    draw: Draw
    class_sizes: tuple[int, int]
    class_weights: tuple[float, float]
    base_rate: float
    missing: Mapping[str, int]
    repeats: CountedRepeats | None
    holdout_start: float | None
    memory: int
    holdout_rows: int
    spare_bytes: int
    held: Sequence[bytes] | None = None
    near_copies: NearCopies | None = None

    @property
    def stored(self) -> StoredTable:
        return self.usable.stored
