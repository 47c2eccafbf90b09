"""Opening one raw table as a relation of the database, whatever its format."""

import glob
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from trueup.data.reading import read_table
from trueup.data.reading.database import is_url
from trueup.data.reading.folders import find_folder
from trueup.data.table import Table, match_names
from trueup.errors import InputError
from trueup.results.common import ColumnType
from trueup.text import count
from trueup.warehouse.engine import Engine, is_date_type, literal, name
from trueup.warehouse.spec import TableSpec

_OFFSET = r"\d:\d\d(?:\.\d+)?\s*(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_LARGEST_WHOLE = 2**53


@dataclass(frozen=True)
class Opened:
    """A table that SQL can read as `relation`, and what reading it found.

    `zoned` gives, for each date column with times of day, the share of its values that name a time zone.
    """

    relation: str
    source: str
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    zoned: dict[str, float] = field(default_factory=dict)


def open_table(database: Engine, spec: TableSpec, folder: Path, key: str, dates: Sequence[str]) -> Opened:
    """Open a table whose paths are relative to `folder`. `dates` are the columns that must hold dates.

    Parquet is read in place, so it can be larger than memory. Anything else goes through the audit's reader.
    """
    files = _files(spec, folder)
    if all(isinstance(each, Path) and _is_parquet(each) for each in files):
        paths = [glob.escape(str(each)) for each in files]
        # A folder's name such as `day=2025-01-01` becomes a column only if the spec needs that column.
        for from_folders in ("false", "true"):
            relation = (
                f"read_parquet({literal(paths)}, union_by_name = true, hive_partitioning = {from_folders})"
            )
            types = database.types(relation)
            if len(match_names(dates, types)) == len(set(dates)):
                break
        if all(is_date_type(types[each]) for each in match_names(dates, types).values()):
            times = {each: kind for each, kind in types.items() if kind.startswith("TIMESTAMP")}
            zoned = {each: float("TIME ZONE" in kind) for each, kind in times.items()}
            return Opened(_with_dates(database, relation, key), spec.path or "", zoned=zoned)
    forced: dict[str, ColumnType] = dict.fromkeys(dates, "date")
    tables = [read_table(each, spec.reading, types=forced, wanted=[key]) for each in files]
    if files != [whole := folder / Path(spec.path or "").expanduser()] and isinstance(files[0], Path):
        # As for Parquet, the folders' names become columns only if the spec needs one of them.
        needed = {*dates, key} - {""}
        if len(match_names(needed, tables[0].types)) < len(needed) and "=" in str(files[0].parent):
            tables = [read_table(whole, spec.reading, types=forced, wanted=[key])]
    for table in tables:
        for column in match_names(dates, table.types).values():
            if unreadable := table.origin.unreadable.get(column):
                cells = (
                    table.original[column].filter(table.frame[column].is_null()).drop_nulls().cast(pl.String)
                )
                raise InputError(
                    f"in {table.origin.name}, `{column}` has {count(unreadable, 'value')} that cannot be read as a "
                    f"date, such as `{max(cells, key=len)[:40]}`."
                )
    path = database.folder / f"table-{len(list(database.folder.glob('table-*')))}.parquet"
    pl.concat([_typed(each, key) for each in tables], how="diagonal_relaxed").write_parquet(path)
    reasons = {reason for each in tables for reason in each.origin.left_out}
    return Opened(
        _with_dates(
            database, f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)", key
        ),
        tables[0].origin.name if len(tables) == 1 else spec.path or "",
        {reason: sum(each.origin.left_out.get(reason, 0) for each in tables) for reason in sorted(reasons)},
        tuple(dict.fromkeys(note for each in tables for note in each.origin.notes)),
        _zoned(tables),
    )


def _with_dates(database: Engine, relation: str, key: str) -> str:
    """A relation in which text such as 2025-06-30 is a date, so that it is blanked while it lies ahead."""
    types, casts = database.types(relation), []
    keys = match_names([key], types).values()
    for column in (name(each) for each, kind in types.items() if kind == "VARCHAR" and each not in keys):
        moment = f"try_cast({column} AS TIMESTAMPTZ)"
        filled, is_date = (
            f"{relation} WHERE {column} <> ''",
            rf"{column} ~ '\d{{4}}-\d\d-\d\d.*' AND {moment} NOTNULL",
        )
        # The first value spares most columns a whole pass.
        if database.rows(f"SELECT {is_date} FROM {filled} LIMIT 1") == [(True,)] and not database.rows(
            f"SELECT 1 FROM {filled} AND NOT ({is_date}) LIMIT 1"
        ):
            casts.append(f"{moment} AS {column}")
    return f"(SELECT * REPLACE ({', '.join(casts)}) FROM {relation})" if casts else relation


def local_inputs(spec: TableSpec, folder: Path) -> list[Path]:
    """The files of a table that exist, and its folder if it is one."""
    with suppress(InputError):
        files = [each for each in _files(spec, folder) if isinstance(each, Path)]
        return [*files, folder / spec.path] if spec.path and files else []
    return []


def _files(spec: TableSpec, folder: Path) -> list[Path | str]:
    """The files of a path, a folder or a pattern, or else the database's URL."""
    address = spec.url or spec.path or ""
    if spec.url is not None or is_url(address):
        relative = re.match(r"sqlite:///(?![/~]|file:|[A-Za-z]:)(.+)", address)
        return [f"sqlite:///{folder / relative[1]}" if relative else address]
    path = folder / Path(address).expanduser()
    if path.is_file():
        return [path]
    try:
        found = find_folder(str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if found is None:
        raise InputError(f"there is no file {path}.")
    return [each.path for each in found.files]


def _is_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def _typed(table: Table, key: str) -> pl.DataFrame:
    """A table with the types that its author's SQL would expect. The key stays as it was written."""
    keys, columns = match_names([key], table.types).values(), []
    for column in table.frame:
        written = table.original[column.name]
        words = set(column.drop_nulls().unique().str.to_lowercase()) if column.dtype == pl.String else set()
        if column.name in keys:
            column = written.str.strip_chars().replace("", None) if written.dtype == pl.String else written
        elif words and words <= {"true", "false"}:
            column = column.str.to_lowercase() == "true"
        elif column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < _LARGEST_WHOLE)).all():
            column = column.cast(pl.Int64)
        elif column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
            column = column.cast(pl.Date)
        columns.append(column)
    return pl.DataFrame(columns)


def _zoned(tables: Sequence[Table]) -> dict[str, float]:
    marks: dict[str, list[pl.Series]] = {}
    for table in tables:
        for column in (each for each, kind in table.types.items() if kind == "date"):
            timed = table.original[column].filter(
                table.frame[column] != table.frame[column].dt.truncate("1d")
            )
            if timed.dtype == pl.String:
                marks.setdefault(column, []).append(timed.str.contains(_OFFSET))
            elif getattr(timed.dtype, "time_zone", None):
                marks.setdefault(column, []).append(timed.is_not_null())
    joined = {column: pl.concat(parts) for column, parts in marks.items()}
    return {column: int(each.sum()) / len(each) for column, each in joined.items() if len(each)}
