"""Gives a table in the library that the user asks for."""

from importlib.util import find_spec
from typing import Any

import polars as pl

from trueup.errors import InputError


def in_library(frame: pl.DataFrame, library: str) -> Any:
    """The frame in polars or pandas. Unlike `to_pandas`, this does not need pyarrow."""
    if library == "polars":
        return frame
    if library != "pandas":
        raise InputError(f'`library` must be "polars" or "pandas", not {library!r}.')
    if find_spec("pandas") is None:
        raise InputError("pandas is not installed. Run: pip install pandas")
    import pandas

    def converted(column: pl.Series) -> Any:
        if column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
            return pandas.array(column.to_list(), dtype="boolean" if column.dtype == pl.Boolean else "Int64")
        if column.dtype.is_nested() or column.dtype == pl.Null:
            return pandas.Series(column.to_list(), dtype=object)
        return column.to_numpy()

    return pandas.DataFrame({column.name: converted(column) for column in frame})
