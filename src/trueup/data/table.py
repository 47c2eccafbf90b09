"""The typed table that every command works on, and matching users' names to its columns."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.data.names import bare_name
from trueup.errors import InputError
from trueup.results.common import ColumnType, DateOrder, DecimalMark
from trueup.text import named, suggestion


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and every change that reading made to it.

    `rows_read` counts the data rows, and `left_out` counts by reason those that are not in the table. `notes` are
    whole sentences for the report. `unreadable` counts by column the cells that failed to parse as a number or a
    date, and became blanks. `date_order` and `decimal` are the conventions that were used, if any. They can be
    passed as ReadOptions for a later file that has too few rows to show them.
    """

    name: str
    sha256: str | None
    rows_read: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unreadable: Mapping[str, int] = field(default_factory=dict)
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


@dataclass(frozen=True)
class Table:
    """A table's typed columns in `frame`, and the same rows and columns as they were read in `original`.

    In `frame` a number is a finite Float64, a date a naive Datetime("us"), and a category or text a trimmed String.
    If the source was `coded`, a category may be an Enum. Every blank is null.
    `position` is each row's position among the rows read.
    """

    frame: pl.DataFrame
    original: pl.DataFrame
    types: Mapping[str, ColumnType]
    position: NDArray[np.intp]
    origin: Origin

    def __len__(self) -> int:
        return self.frame.height

    def distinct_values(self, name: str) -> int:
        """The number of different values in a column, without blanks. A long column is counted only once."""
        if name not in self._distinct:
            cells = self.frame[name].drop_nulls()
            # Hashes show several times as fast that the texts of an identifier all differ.
            all_differ = cells.dtype == pl.String and np.diff(np.sort(cells.hash().to_numpy())).all()
            self._distinct[name] = len(cells) if all_differ else cells.n_unique()
        return self._distinct[name]

    @cached_property
    def _distinct(self) -> dict[str, int]:
        return {}

    def find(self, name: str, flag: str) -> str:
        """Return the column that the user means by `name`, ignoring letter case and spacing.

        If no single column matches, raise an InputError that names `flag`.
        """
        if name in self.types:
            return name
        alike = [column for column in self.types if fold_name(column) == fold_name(name)]
        if len(alike) == 1:
            return alike[0]
        if name.strip() in alike:
            return name.strip()
        if alike:
            raise InputError(f"{flag}: `{name}` fits {named(alike)}. Spell it as in the header.")
        hint = suggestion(name, self.types) or f" The table has {named(self.types, most=12)}."
        if len(self.types) == 1:
            hint += " If its fields were not told apart, pass `--separator`."
        raise InputError(f"{flag}: there is no column `{name}`.{hint}")

    def find_optional(self, name: str | None) -> str | None:
        """Return the column that a stored `name` means, ignoring punctuation too, or None if no single one does."""
        if name is None:
            return None
        alike = [column for column in self.types if bare_name(column) == bare_name(name)]
        return match_names([name], self.types).get(
            name, alike[0] if len(alike) == 1 and bare_name(name) else None
        )

    def with_text(self, names: Iterable[str]) -> "Table":
        """Return the table with text in place of any Enum among these columns."""
        names = list(names)
        return replace(self, frame=with_text(self.frame, names), original=with_text(self.original, names))

    def keep(self, rows: NDArray[np.bool_], reason: str) -> "Table":
        """Return the table with only the rows where `rows` is true. The others are counted under `reason`."""
        if rows.all():
            return self
        left_out = {**self.origin.left_out, reason: self.origin.left_out.get(reason, 0) + int((~rows).sum())}
        return Table(
            self.frame.filter(rows),
            self.original.filter(rows),
            self.types,
            self.position[rows],
            replace(self.origin, left_out=left_out),
        )


def with_text(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Return the frame with text in place of any Enum among these columns."""
    enums = [frame[name] for name in names if frame[name].dtype == pl.Enum]
    return frame.with_columns(each.cast(pl.String) for each in enums) if enums else frame


def fold_name(name: str) -> str:
    """Normalise a name for comparison, ignoring letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_names(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Map each name to its column, as `Table.find` does. Names that match no single column are omitted."""
    alike: dict[str, list[str]] = {}
    for column in columns:
        alike.setdefault(fold_name(column), []).append(column)
    found = {name: alike.get(fold_name(name), []) for name in names}
    return {
        name: fits[0] if len(fits) == 1 else name.strip()
        for name, fits in found.items()
        if len(fits) == 1 or name.strip() in fits
    }
