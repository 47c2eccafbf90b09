"""Columns from Python objects, which JSON, database drivers and pandas hand over one by one."""

import json
import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

EXACT_INTEGERS = 2**53


def column_of(cells: Sequence[object]) -> pl.Series:
    """A column of the cells' own type if they share one, and otherwise of their text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return _text_column(cells)
    values = [_plain(cell) for cell in cells] if kinds - {int, float, bool, date} else list(cells)
    kinds = set(map(type, values)) - {type(None)}
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if kinds == {int} and largest < 2**63:
        return pl.Series(values, dtype=pl.Int64)
    if kinds <= {int, float} and largest < EXACT_INTEGERS:
        return pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
    if kinds in ({bool}, {date}, {datetime}, {timedelta}):
        return pl.Series(values)
    return _text_column([_spell(value) for value in values])


def _plain(cell: object) -> object:
    """A cell as one of Python's own types, with a time in UTC."""
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, np.generic):
        return cell.item()
    if isinstance(cell, Decimal):
        return int(cell) if cell.is_finite() and cell == cell.to_integral_value() else float(cell)
    if isinstance(cell, datetime):
        naive = cell.astimezone(UTC) if cell.tzinfo else cell
        return datetime.combine(naive.date(), naive.time())
    return cell


def _spell(value: object) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes | memoryview):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, list | dict):
        try:
            return json.dumps(value, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            return str(value)
    return str(value)


def _text_column(cells: Sequence[object]) -> pl.Series:
    try:
        return pl.Series(cells, dtype=pl.String)
    except (TypeError, UnicodeError):
        # Half of a surrogate pair, left where an emoji was cut in two, has no place in UTF-8.
        return pl.Series(
            [cell and str(cell).encode(errors="replace").decode() for cell in cells], dtype=pl.String
        )
