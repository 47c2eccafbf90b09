"""Splits a campaign's customers into the groups of one column."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from trueup.commands.readout.joining import Joined
from trueup.data.customers import customer_keys
from trueup.data.privacy import Gate
from trueup.errors import InputError
from trueup.stats.arrays import Index, Mask

_MOST_GROUPS = 30
# A number or a date with more values than this is cut into quarters.
_MOST_VALUES = 10


@dataclass(frozen=True)
class Group:
    """Some of the list's rows. `label` is the value or the range, and `condition` says the same as a clause."""

    label: str
    condition: str
    rows: Mask


def groups_of(source: Joined, column: str, fits: Mask, fewest: int, contacted: Mask) -> list[Group]:
    """The groups among the rows that `fits` marks. Values with under `fewest` such rows in an arm are pooled."""
    cells = source.cells(column)
    if cells.dtype != pl.String and cells.filter(fits).drop_nulls().n_unique() > _MOST_VALUES:
        codes, labels = _quarters(cells, fits)
        phrases = labels
    else:
        values = cells.drop_nulls().unique().sort()
        codes = cells.rank("dense").fill_null(len(values) + 1).to_numpy().astype(np.intp) - 1
        labels = [_spelt(value) for value in values]
        phrases = [f"`{label}`" for label in labels]
    labels, phrases = [*labels, "(blank)"], [*phrases, "blank"]
    sizes = np.minimum(
        *(np.bincount(codes[fits & arm], minlength=len(labels)) for arm in (contacted, ~contacted))
    )
    found = source.rows >= 0
    gate = Gate(source.table, customer_keys(source.table))
    sizes[~gate.shared(codes[found], len(labels), source.rows[found])] = 0
    kept = np.sort(
        [code for code in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS] if sizes[code] >= fewest]
    )
    if not len(kept):
        raise InputError(
            f"--by: no value of `{column}` has {fewest} customers with an outcome in both arms. Choose a column with "
            "a few large groups."
        )
    groups = [Group(labels[code], f"`{column}` is {phrases[code]}", codes == code) for code in kept]
    return [*groups, Group("(other)", f"`{column}` has one of its rarer values", ~np.isin(codes, kept))]


def _quarters(cells: pl.Series, fits: Mask) -> tuple[Index, list[str]]:
    """The number of each row's range, with blanks last, and the ranges in words."""
    known = cells.filter(fits).drop_nulls().sort()
    edges = known.gather([len(known) * quarter // 4 for quarter in (1, 2, 3)])
    # The edges are rounded, so that none is one customer's own value.
    edges = edges.round_sig_figs(3) if edges.dtype.is_float() else edges.dt.truncate("1d")
    edges = edges.unique().sort()
    codes = edges.search_sorted(cells, side="left").to_numpy().astype(np.intp)
    ends = [_spelt(edge) for edge in edges]
    between = [f"over {low} and up to {high}" for low, high in pairwise(ends)]
    labels = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
    return np.where(cells.is_null().to_numpy(), len(labels), codes), labels


def _spelt(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
