"""Makes one table of the `X` and `y` that scikit-learn's users have."""

import sys
from typing import Any

import numpy as np
import polars as pl

from trueup.data.reading.frames import read_frame
from trueup.data.reading.raw import column_of
from trueup.data.table import fold_name
from trueup.errors import InputError
from trueup.text import count


class ArrayTable(pl.DataFrame):
    """The columns of an array, and then its labels. A user's estimator gets such a table as an array again."""


def is_array(table: object) -> bool:
    """Whether this holds rows without column names, as a NumPy array, a sparse matrix or a list of lists does."""
    return isinstance(table, list) or (hasattr(table, "shape") and not hasattr(table, "columns"))


def as_frame(table: Any) -> Any:
    """An array as a polars frame with the columns `x0`, `x1` and so on. Any other table is returned unchanged."""
    if not is_array(table):
        return table
    if hasattr(table, "toarray"):
        raise InputError(
            "X is a sparse matrix, and a table is needed. Pass the columns from before their encoding."
        )
    values = np.asarray(table, dtype=object if isinstance(table, list) else None)
    if values.dtype.names:
        return pl.DataFrame([_series(name, values[name]) for name in values.dtype.names])
    if values.ndim != 2:
        raise InputError(f"X must have rows and columns, but its shape is {values.shape}.")
    return pl.DataFrame([_series(f"x{place}", column) for place, column in enumerate(values.T)])


def as_tables(table: Any, target: Any, test: Any) -> tuple[Any, Any, Any]:
    """The arguments of `audit(X, y, test=(X_test, y_test))` as tables and a column's name. Others pass unchanged."""
    if isinstance(target, list | tuple) or len(getattr(target, "shape", "")) > 0:
        table, target = with_labels(table, target)
    if isinstance(test, tuple):
        if len(test) != 2:
            raise InputError("`test` must be a table, or a pair of X and y.")
        test, _ = with_labels(*test, target=str(target))
    return as_frame(table), target, as_frame(test)


def with_labels(x: Any, y: Any, target: str | None = None) -> tuple[Any, str]:
    """A frame with the columns of `x` and the labels `y`, matched by position, and the name of the labels' column.

    That name is `target` if it is given, or else the name of `y`, or else "target". Neither input is changed.
    """
    frame = as_frame(x.collect() if isinstance(x, pl.LazyFrame) else x)
    if not hasattr(frame, "columns"):
        raise InputError("`target` must be a column's name, unless the table is a frame or an array.")
    if hasattr(y, "columns") and y.shape[1] == 1:
        y = y.to_series() if isinstance(y, pl.DataFrame) else y.iloc[:, 0]
    labels = labels_of(y)
    if len(labels) != len(frame):
        raise InputError(
            f"X has {count(len(frame), 'row')}, and y has {len(labels):,}. Each row needs one label."
        )
    refuse_reordered_index(x, y)
    own = getattr(y, "name", None)
    name = target or (own.strip() if isinstance(own, str) and own.strip() else "target")
    taken = {fold_name(str(each)): place for place, each in enumerate(frame.columns)}
    if (place := taken.get(fold_name(name))) is not None:
        same = frame.to_series(place) if isinstance(frame, pl.DataFrame) else frame.iloc[:, place]
        if labels_of(same).equals(labels):
            return frame, str(frame.columns[place])
    while fold_name(name) in taken:
        name += "_"
    if isinstance(frame, pl.DataFrame):
        frame = frame.with_columns(labels.alias(name))
        return ArrayTable(frame.get_columns()) if is_array(x) else frame, name
    frame = frame.copy(deep=False)
    frame[name] = labels.to_list()
    return frame, name


def labels_of(y: Any) -> pl.Series:
    """A Series, a list or an array with one column, as a polars Series without a name."""
    if isinstance(y, pl.Series):
        return read_frame(y.to_frame()).columns[0]
    if hasattr(y, "to_frame"):
        return read_frame(y.to_frame().reset_index(drop=True)).columns[0]
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1:
        raise InputError(
            f"`target` must be a column's name, or one label for each row, but its shape is {values.shape}."
        )
    return _series("", values)


def _series(name: str, values: Any) -> pl.Series:
    if values.dtype.kind in "biuf":
        return pl.Series(name, values, nan_to_null=True)
    return column_of(values.astype("M8[us]").tolist() if values.dtype.kind == "M" else values.tolist()).alias(
        name
    )


def refuse_reordered_index(x: Any, y: Any) -> None:
    """pandas would match such rows by their index and scikit-learn by their position, so either may be meant."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(x, pandas.DataFrame) or not isinstance(y, pandas.Series):
        return
    if not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise InputError(
            "X and y have the same index in different orders, so it is not clear which label belongs to which row. "
            "Pass `y.loc[X.index]` to match them by the index, or `y.to_numpy()` to match them by position."
        )
