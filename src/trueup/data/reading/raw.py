"""What every kind of input is turned into before it is tidied and typed."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Raw:
    """The cells below the header, as they came, and the header's names ("" where a column has none).

    `lines` is each row's number in a text file or on a sheet, and `unit` the word for that number. Inputs
    that nobody lays out by hand, such as Parquet, have no `lines`. `semicolons` says that the file was saved
    as spreadsheets do where the decimal mark is a comma. A batch that more rows follow is not `at_end`.
    """

    columns: list[pl.Series]
    names: list[str]
    notes: list[str] = field(default_factory=list)
    lines: NDArray[np.int64] | None = None
    unit: str = "line"
    semicolons: bool = False
    at_end: bool = True

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0
