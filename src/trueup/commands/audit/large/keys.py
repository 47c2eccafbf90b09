"""Reduce each usable row of a stored table to the few numbers by which it is counted, drawn and held out.

A row's keys are its `position`, its label `y`, its `weight` under `--weight`, its `time` and when its label is
`final`, a hash for each column that may name its customer, and two hashes of its features, `features` and `features2`.
Together those have 128 bits, so that different rows are not counted as equal.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from trueup.checks.whole_table import Key
from trueup.commands.audit.large import extremes
from trueup.commands.audit.large.selection import Selection
from trueup.data.periods import Clock
from trueup.data.running import Run
from trueup.data.stored import write_batch
from trueup.data.table import Table
from trueup.search.groups import matched
from trueup.stats.arrays import Floats, Index


@dataclass(frozen=True)
class Keys:
    """The `files` of keys of some batches, and what was counted in their usable rows.

    Attributes:
        left_out: The other rows, by reason.
        missing: The blanks in each column.
        sizes, weights: The rows and the total weight of the negative and the positive class.
        unweighted: The rows that weigh 0 or less.
        unscored: The rows of each class that were left out only for lack of a score.
        far: The rows that may hold an extreme value.
        first_blanks: For each batch and column of numbers, the first row with a blank.
    """

    files: list[Path]
    left_out: Counter[str]
    missing: Counter[str]
    sizes: Index
    weights: Floats
    unweighted: int
    unscored: Index
    far: list[extremes.Far]
    first_blanks: list[tuple[str, int]]

    def __add__(self, other: "Keys") -> "Keys":
        return Keys(**{name: own + getattr(other, name) for name, own in vars(self).items()})


@dataclass(frozen=True)
class _Keying:
    selection: Selection
    compared: Sequence[str]
    customers: Sequence[Key]
    ends: Mapping[str, tuple[float, float]]
    folder: Path


def customer_key(place: int) -> str:
    return f"customer{place}"


def write_keys(
    selection: Selection, compared: Sequence[str], customers: Sequence[Key], folder: Path, run: Run
) -> Keys:
    """Write the keys of every usable row. Rows are equal if they are equal in the `compared` columns."""
    keying = _Keying(
        selection, compared, customers, extremes.usual_ends(selection.stored.preview, compared), folder
    )
    batches = run(_write_keys_of, keying, selection.stored.numbers, "Counting the rows")
    return sum(batches, next(batches))


def _write_keys_of(keying: _Keying, number: int) -> Keys:
    selection, options = keying.selection, keying.selection.options
    batch = selection.batch(number)
    y, weight = selection.events(batch), selection.weights(batch)
    features = (
        batch.frame.select(keying.compared) if keying.compared else pl.DataFrame({"row": batch.position})
    )
    columns: dict[str, object] = {"position": batch.position, "y": y, "weight": weight}
    columns["time"], columns["final"] = _times(selection, batch)
    columns["features"], columns["features2"] = (hashes(features, 2 * options.seed + each) for each in (0, 1))
    for place, key in enumerate(keying.customers):
        columns[customer_key(place)] = hashed_key(batch.frame, key, options.seed)
    write_batch(pl.DataFrame(columns), path := keying.folder / f"keys-{number}.parquet")
    return Keys(
        files=[path],
        left_out=Counter(batch.origin.left_out),
        missing=Counter(batch.frame.null_count().row(0, named=True)),
        sizes=np.bincount(y, minlength=2),
        weights=np.bincount(y, weight, minlength=2).astype(float),
        unweighted=int((weight <= 0).sum()),
        unscored=selection.unscored(number),
        far=extremes.far_rows(batch, keying.ends),
        first_blanks=extremes.first_blanks(batch, keying.ends),
    )


def _times(selection: Selection, batch: Table) -> tuple[Floats, Floats]:
    """Each row's time, and when its label is final."""
    if selection.time is None or not len(batch):
        return np.zeros(len(batch)), np.zeros(len(batch))
    clock, horizon = Clock.of(batch, selection.time), selection.options.horizon
    return clock.times, clock.times if horizon is None else clock.after(horizon)


def hashes(frame: pl.DataFrame, seed: int) -> pl.Series:
    """A hash of each row that can serve as a uniform random number, which that of `hash_rows` cannot.

    After each column, the bits are mixed as in SplitMix64 (Steele, Lea and Flood, 2014).
    """
    bits = np.zeros(len(frame), dtype=np.uint64)
    for column in frame:
        bits += column.hash(seed).to_numpy()
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits ^= bits >> np.uint64(shift)
            bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return pl.Series(bits)


def hashed_key(frame: pl.DataFrame, key: Key, seed: int) -> pl.Series:
    """A hash of each row's key, which is blank where that is."""
    cells = _captured(frame[key.column], key.pattern)
    return hashes(cells.to_frame(), seed).set(cells.is_null(), None)


def _captured(cells: pl.Series, pattern: str | None) -> pl.Series:
    """The part of each cell that `--group-pattern` makes its group, as in `groups_of`."""
    if pattern is None:
        return cells
    cells = cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells.cast(pl.String)
    return matched(cells, pattern).replace("", None).fill_null(cells)
