"""The gate between a table's cells and the files that are shared: pages, reports, checklists and policies.

A value may be named only if several customers have it. Customers are counted, not rows or weights, because a table
of snapshots repeats one person's e-mail address every month.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl

from trueup.data.encoding import fewest_rows
from trueup.data.features import Category
from trueup.data.reading.cells import distinct
from trueup.data.table import Table
from trueup.stats.arrays import Index, Mask

Stored = TypeVar("Stored", bound=msgspec.Struct)

HIDDEN = "(a rare value)"
# Where a message quotes something: in backticks, in quotes other than a setting's, or as the level in `[plan = basic]`.
_QUOTED = [
    re.compile(pattern)
    for pattern in (r"`([^`]+)`", r"(?<![\w=])'([^']+)'", r'(?<![\w=])"([^"]+)"', r" = ([^\]]+)\]")
]
# These fields repeat what the user typed: the options, and lines of a traced program.
_TYPED_FIELDS = ("run", "quotes")


@dataclass(frozen=True)
class Gate:
    """Decides which values of a table may be named.

    Each of `keys` gives a number for each row's customer. Several columns may be the customer's, so a value must be
    shared by enough customers by every key. With no keys, each row is a customer.
    """

    table: Table
    keys: tuple[Index, ...] = ()

    def shared(self, codes: Index, size: int, rows: Index | None = None) -> Mask:
        """For each of `size` values, whether enough customers have it. `codes` has the value of each of the `rows`."""
        counts = np.bincount(codes, minlength=size)
        passed: Mask = counts >= fewest_rows(len(codes))
        for key in self.keys:
            key = key if rows is None else key[rows]
            sizes = np.bincount(key)
            customers = int(np.count_nonzero(sizes))
            # A handful of groups are regions or stores, and could not have five to a value.
            fewest = min(fewest_rows(customers), max(customers // 2, 2))
            in_doubt = passed & (counts <= (fewest - 1) * sizes.max(initial=0))
            own = in_doubt[codes]
            pairs = np.unique(codes[own].astype(np.int64) * len(sizes) + key[own])
            passed &= ~in_doubt | (np.bincount(pairs // len(sizes), minlength=size) >= fewest)
        return passed

    def passes(self, has_value: Mask) -> bool:
        """Whether enough customers have the value that these rows of the table have."""
        return bool(self.shared(has_value.astype(np.intp), 2)[1])

    def withheld_levels(self, column: Category, rows: Index | None = None) -> frozenset[str]:
        """The levels that have enough of the `rows` to be learnt from, but too few customers to be named."""
        if not self.keys:
            return frozenset()
        own = column if rows is None else column.take(rows)
        counts = own.counts()
        shared = self.shared(own.codes.astype(np.intp), len(counts), rows)
        return frozenset(column.levels.gather(np.flatnonzero((~shared & (counts >= fewest_rows(0)))[:-1])))

    def private(self, texts: Collection[str]) -> set[str]:
        """Those of `texts` that are a cell of the table, and that no column has for enough customers."""
        cells, shared = set(), set()
        for column in self._text_columns(texts):
            levels = distinct(column) if column.dtype == pl.Enum else column
            found = levels.filter(levels.is_in(list(texts))).unique()
            cells |= set(found)
            shared |= {text for text in found if self.passes(column.eq_missing(text).to_numpy())}
        return cells - shared - self.table.types.keys()

    def _text_columns(self, texts: Collection[str]) -> Iterator[pl.Series]:
        """The categories and texts that may hold any of `texts`, and the cells of other columns that could not be
        read as numbers or dates.
        """
        frame, original = self.table.frame, self.table.original
        for name, kind in self.table.types.items():
            stored = frame[name].dtype
            if isinstance(stored, pl.Enum) and not stored.categories.is_in(list(texts)).any():
                continue
            if kind in ("category", "text"):
                yield frame[name]
            elif name in self.table.origin.unreadable and len(original) == len(frame):
                yield original[name].cast(pl.String).str.strip_chars().set(frame[name].is_not_null(), None)

    def cleared(self, record: Stored, allowed: Iterable[str] = ()) -> Stored:
        """The record with every private cell hidden that one of its texts quotes, other than those `allowed`."""
        return without_quoted(record, lambda texts: self.private(texts - set(allowed)))


def without_quoted(record: Stored, private: Callable[[set[str]], Collection[str]]) -> Stored:
    """Hide what the record's texts quote, where `private` picks it out of all that they quote."""
    quoted: set[str] = set()

    def collect(text: str) -> str:
        quoted.update(found for pattern in _QUOTED for found in pattern.findall(text))
        return text

    rewritten(record, collect)
    hidden = private(quoted)

    def hide(text: str) -> str:
        for pattern in _QUOTED:
            text = pattern.sub(
                lambda match: match[0].replace(match[1], HIDDEN) if match[1] in hidden else match[0], text
            )
        return text

    return rewritten(record, hide) if hidden else record


def rewritten(record: Stored, change: Callable[[str], str]) -> Stored:
    """The record with `change` applied to every text in it, however deep, other than what the user typed."""

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        if isinstance(part, msgspec.Struct):
            names = (name for name in part.__struct_fields__ if name not in _TYPED_FIELDS)
            return msgspec.structs.replace(part, **{name: visit(getattr(part, name)) for name in names})
        if isinstance(part, dict):
            return {key: visit(value) for key, value in part.items()}
        return type(part)(map(visit, part)) if type(part) in (tuple, list) else part

    changed: Stored = visit(record)
    return changed
