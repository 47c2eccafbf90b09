"""A table as trueup holds it: read once, typed once."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trueup.errors import InputError
from trueup.results.common import ColumnType
from trueup.wording import suggestion


@dataclass(frozen=True)
class Origin:
    """Where a table came from, and everything that reading did to it.

    `rows_read` counts data rows, and `left_out` those of them that are not in the table, by reason.
    `notes` are whole sentences for the report. `unreadable` counts, by column, the cells of a number or
    date column that held something else (an infinity, a stray word) and became blanks.
    """

    name: str
    sha256: str | None
    rows_read: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    unreadable: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """The same rows and column names twice: typed in `frame`, and as they came in `original`.

    In `frame` a number is a finite Float64, a date a naive Datetime("us"), and a category or text a
    trimmed String. Every blank is null. `position` is each row's place among the rows read.
    """

    frame: pl.DataFrame
    original: pl.DataFrame
    types: Mapping[str, ColumnType]
    position: NDArray[np.intp]
    origin: Origin

    def __len__(self) -> int:
        return self.frame.height

    def find(self, name: str, flag: str) -> str:
        """The column that the user means by `name`, given to `flag`; spacing and letter case may differ."""
        if name in self.types:
            return name
        for column in self.types:
            if column.casefold().split() == name.casefold().split():
                return column
        raise InputError(f"{flag}: there is no column `{name}`.{suggestion(name, self.types)}")

    def keep(self, rows: NDArray[np.bool_], reason: str) -> "Table":
        """The table without the rows where `rows` is false, which are counted under `reason`."""
        from dataclasses import replace

        if rows.all():
            return self
        left_out = {**self.origin.left_out, reason: int((~rows).sum())}
        return Table(
            self.frame.filter(rows),
            self.original.filter(rows),
            self.types,
            self.position[rows],
            replace(self.origin, left_out=left_out),
        )
