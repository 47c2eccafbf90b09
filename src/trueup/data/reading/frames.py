"""Inputs whose columns already have types: polars and pandas frames, Parquet and Arrow."""

import hashlib
import json
import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
import polars as pl

from trueup.data import limits
from trueup.data.reading.arrow_schema import wide_decimal_columns
from trueup.data.reading.cells import tidy_name
from trueup.data.reading.content import Content, Format
from trueup.data.reading.pandas_periods import period_starts
from trueup.data.reading.raw import Raw, column_of
from trueup.data.reading.settings import SharedSetting
from trueup.errors import InputError
from trueup.text import named

_DIGEST_CELLS = 2_000_000
_CELLS_A_BATCH = 5_000_000
_MOST_DIGITS = 38
_ANY_TIME_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def read_frame(source: object) -> Raw:
    """Return the columns of a polars or pandas frame. pandas is used only if the caller has already imported it."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return Raw(
            [_flat(column.alias("")) for column in source], [tidy_name(name) for name in source.columns]
        )
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(source, pandas.DataFrame):
        return _from_pandas(source)
    raise InputError(
        f"A table is a path, a database URL, or a polars or pandas DataFrame, not {type(source).__name__}."
    )


def batch_cells(scale: float) -> int:
    """The cells in a batch of `scale` times the usual size."""
    return int(_CELLS_A_BATCH * scale)


def read_columnar(
    content: Content, kind: Format, scale: float | None, only: range | None = None
) -> Generator[Raw, None, None]:
    """Read a Parquet file, an Arrow file or an Arrow stream, in batches of a `scale` or with None whole."""
    with _scanning(content, kind) as (scan, width, rows):
        most = limits.CELLS if scale is None else limits.CELLS_IN_BATCHES
        if (cells := width * rows) > most:
            raise InputError(f"{content.name} has {cells:,} cells, and the limit is {most:,}.")
        size = max(rows if scale is None else batch_cells(scale) // max(width, 1), 1)
        first, end = (0, rows) if only is None else (only.start, only.stop)
        for start in range(first, max(end, 1), size):
            with _any_time_zone():
                raw = read_frame(scan.slice(start, min(size, end - start)).collect())
            yield replace(raw, at_end=start + size >= end)


def count_rows(content: Content, kind: Format) -> int:
    with _scanning(content, kind) as (_, _, rows):
        return rows


@contextmanager
def _scanning(content: Content, kind: Format) -> Iterator[tuple[pl.LazyFrame, int, int]]:
    """Yield a file's scan with its columns and rows, and name the file in any error of reading it."""
    try:
        with content.open() as stream:
            with _any_time_zone():
                scan = _scan(stream, kind, content.name)
                width = len(scan.collect_schema())
                limits.check_width(width, content.name)
                rows = scan.select(pl.len()).collect().item()
            yield scan, width, rows
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot read {content.name}. It may be damaged or cut short, or have a column of an unusual type: {cause}."
        ) from None


def _scan(stream: IO[bytes], kind: Format, name: str) -> pl.LazyFrame:
    if kind != "parquet":
        data = stream.read()
        if wide := wide_decimal_columns(data, kind == "arrow stream"):
            raise _wide_decimals(name, named(wide))
        return (pl.scan_ipc(data).collect() if kind == "arrow" else pl.read_ipc_stream(data)).lazy()
    scan = pl.scan_parquet(stream)
    if wide := [
        column
        for column, stored in scan.collect_schema().items()
        if isinstance(stored, pl.Decimal) and (stored.precision or 0) > _MOST_DIGITS
    ]:
        raise _wide_decimals(name, named(wide))
    return scan


def _wide_decimals(name: str, columns: str) -> InputError:
    return InputError(
        f"{name} stores {columns} as 256-bit decimals (decimal256, or BIGNUMERIC), which cannot be read. "
        f"Save the table again with floats, text, or 128-bit decimals of at most {_MOST_DIGITS} digits."
    )


@SharedSetting
@contextmanager
def _any_time_zone() -> Iterator[None]:
    """Let polars load a time zone that it does not know, such as +05:30. The times are stored in UTC in any case."""
    before = os.environ.get(_ANY_TIME_ZONE)
    os.environ[_ANY_TIME_ZONE] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_ANY_TIME_ZONE, None)
        else:
            os.environ[_ANY_TIME_ZONE] = before


def digest(raw: Raw) -> str:
    """Return a SHA-256 of the names and cells that is the same in every process."""
    sha = hashlib.sha256(repr(raw.names).encode())
    for cells in digest_input(raw.columns):
        sha.update(cells)
    return sha.hexdigest()


def digest_input(columns: Sequence[pl.Series]) -> Iterator[bytes]:
    """Yield the bytes that stand for these rows in a `digest`."""
    frame = pl.DataFrame({str(place): column.to_physical() for place, column in enumerate(columns)})
    for rows in frame.iter_slices(max(1, _DIGEST_CELLS // max(1, frame.width))):
        yield rows.write_csv(include_header=False).encode()


def _flat(column: pl.Series) -> pl.Series:
    """Convert a column to a type with one plain value in each cell. Lists and structs become text."""
    kind = column.dtype
    if isinstance(kind, pl.BaseExtension):
        if kind.ext_name() == "pandas.period":
            return period_starts(
                column.ext.storage(), json.loads(kind.ext_metadata() or "{}").get("freq", "")
            )
        return _flat(column.ext.storage())
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return column.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if kind in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if kind.is_float():
        # Testing for NaN is much faster than replacing it, which matters with thousands of columns.
        return column.fill_nan(None) if np.isnan(column.to_numpy()).any() else column
    if kind.is_numeric() or kind.is_temporal() or kind in (pl.String, pl.Boolean):
        return column
    return column_of(column.to_list())


def _from_pandas(frame: Any) -> Raw:
    """Return the named levels of the index, which often hold identifiers, followed by the columns."""
    names = [_pandas_name(name) for name in frame.columns]
    keys = [
        (_pandas_name(name), frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and _pandas_name(name) not in names
    ]
    columns = [column for _, column in [*keys, *frame.items()]]
    return Raw([_pandas_column(column) for column in columns], [name for name, _ in keys] + names)


def _pandas_name(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return tidy_name(" ".join(map(str, parts)).encode(errors="replace").decode())


def _pandas_column(column: Any) -> pl.Series:
    if str(column.dtype).startswith("period["):
        column = column.dt.start_time
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "mM":
        return pl.Series(column.to_numpy().astype(f"{kind.kind}8[us]"))
    if isinstance(kind, np.dtype) and kind.kind in "biuf":
        wanted = np.float64 if kind.kind == "f" and kind.itemsize != 4 else kind.newbyteorder("=")
        return pl.Series(column.to_numpy(dtype=wanted, copy=True), nan_to_null=True)
    cells = column.astype(object).to_numpy(copy=True)
    cells[column.isna().to_numpy(dtype=bool)] = None
    return column_of(cells.tolist())
