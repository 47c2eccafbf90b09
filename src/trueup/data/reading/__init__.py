"""From a file, a database or a frame to a typed Table."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trueup.data.table import Origin, Table
from trueup.errors import InputError
from trueup.results.common import ColumnType
from trueup.results.reading import ReadOptions


def read_table(
    source: Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    types: Mapping[str, ColumnType] | None = None,
    wanted: Sequence[str] = (),
) -> Table:
    """Read and type a table."""
    name, digest = "DataFrame", None
    if isinstance(source, str | Path):
        path = Path(source)
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        data = path.read_bytes()
        name, digest = path.name, hashlib.sha256(data).hexdigest()
        if data[:4] == b"PAR1":
            raw = pl.read_parquet(data)
        elif data[:2] == b"PK":
            raw = pl.read_excel(data, sheet_name=options.sheet, infer_schema_length=0)
        else:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").strip(b"\n")
            separator = options.separator or max(",;\t|", key=data[:2000].decode(errors="ignore").count)
            raw = pl.read_csv(data, separator=separator, infer_schema=False)
    elif isinstance(source, pl.DataFrame):
        raw = source
    else:
        blank = source.isna()
        raw = pl.DataFrame(
            {
                str(c): [None if b else str(v) for v, b in zip(source[c], blank[c], strict=True)]
                for c in source
            }
        )
    raw = raw.rename(str.strip)
    typed = {cells.name: _typed(cells, (types or {}).get(cells.name)) for cells in raw}
    frame = pl.DataFrame([values for values, _ in typed.values()])
    kinds = {column: kind for column, (_, kind) in typed.items()}
    return Table(frame, raw, kinds, np.arange(raw.height), Origin(name, digest, raw.height))


def _typed(cells: pl.Series, forced: ColumnType | None) -> tuple[pl.Series, ColumnType]:
    text = cells.cast(pl.String).str.strip_chars().replace("", None)
    filled = text.replace(["NA", "N/A", "null", "?", "NaN"], None)
    numbers = filled.cast(pl.Float64, strict=False)
    if forced == "number" or (not forced and numbers.count() == filled.count() > 0):
        return numbers, "number"
    if forced == "date" or (not forced and filled.count() and filled.str.contains(r"^\d{4}-\d\d-\d\d").all()):
        return filled.str.to_datetime(time_unit="us"), "date"
    return text, forced or ("text" if text.n_unique() == len(text) else "category")
