"""Exact counts over the keys of all rows, by DuckDB, which spills to disk what does not fit in its memory."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from trueup.checks.whole_table import CountedRepeats
from trueup.data.spilling import cannot_spill, spilling
from trueup.errors import InputError
from trueup.search.snapshots import THRESHOLDS, RowsAfterChurn
from trueup.validation.splitters import HOLDOUT_SHARE
from trueup.warehouse.engine import Engine, engine, literal

_LEAST_BYTES, _BYTES_A_THREAD = 100 * 10**6, 400 * 10**6


@contextmanager
def database_of(keys: Sequence[Path], memory: int, workers: int) -> Iterator[Engine]:
    """Yield a database in which the files are the view `keys`."""
    with _spilling(), engine(max(1, min(workers, memory // _BYTES_A_THREAD))) as database, _spilling():
        database.run(
            f"SET memory_limit = '{max(memory, _LEAST_BYTES)}B'; SET preserve_insertion_order = false"
        )
        files = literal([glob.escape(str(each)) for each in keys])
        database.run(f"CREATE VIEW keys AS FROM read_parquet({files}, hive_partitioning = false)")
        yield database


@contextmanager
def _spilling() -> Iterator[None]:
    """Name the cause when the database cannot be created, or runs out of disk or memory."""
    try:
        with spilling():
            yield
    except duckdb.OutOfMemoryException as error:
        if "offload" in str(error):
            raise cannot_spill("No space left") from None
        raise InputError("`--memory` is too small to count this table's rows. Give a larger size.") from None
    except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise cannot_spill(str(error)) from None


def count_values(database: Engine, key: str) -> tuple[int, int]:
    """How many different values a key has, and how many rows have one."""
    values, rows = database.row(
        f"SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM keys WHERE {key} NOTNULL GROUP BY {key})"
    )
    return values, rows or 0


def count_repeats(database: Engine) -> CountedRepeats:
    """The counts of `search.duplicates.repeats_of`."""
    rows, distinct, conflicting, errors, most = database.row(
        """SELECT sum(n), count(*), count(*) FILTER (minority > 0), sum(minority), max(n) FROM (
            SELECT n, least(events, n - events) AS minority FROM (
                SELECT count(*) AS n, count(nullif(y, 0)) AS events FROM keys GROUP BY features, features2))"""
    )
    repeats = rows - distinct
    return CountedRepeats(
        np.zeros(0, np.intp), repeats - conflicting, repeats, conflicting, errors, most, rows
    )


def holdout_start(database: Engine, rows: int) -> float | None:
    """The time at which `Forward` would start the holdout of all the `rows`. None if they have one time."""
    found = database.rows(
        f"""SELECT time FROM (
            SELECT time, sum(count(*)) OVER (ORDER BY time) - count(*) AS before FROM keys GROUP BY time)
        WHERE before > 0 ORDER BY abs(before / {rows} - {1 - HOLDOUT_SHARE!r}::DOUBLE), time LIMIT 1"""
    )
    return float(found[0][0]) if found else None


def has_one_row_a_time(database: Engine, customer: str) -> bool:
    """The rule of `search.snapshots`, for the customers in a sixteenth of the hashes."""
    (share,) = database.row(
        f"SELECT count(DISTINCT ({customer}, time)) / count(*) FROM keys WHERE {customer} % 16 = 0"
    )
    return bool((share or 0) >= THRESHOLDS.unique_rows)


def count_rows_after_churn(database: Engine, customer: str, has_horizon: bool) -> RowsAfterChurn:
    """The rows that follow a customer's first positive row, or with a horizon the end of that row's window."""
    return RowsAfterChurn(
        *database.row(
            f"""SELECT count(*), count(*) FILTER (y = 1), count(DISTINCT {customer}) FROM keys
            JOIN (SELECT {customer}, min(final) AS gone FROM keys WHERE y = 1 GROUP BY {customer}) USING ({customer})
            WHERE time {">=" if has_horizon else ">"} gone"""
        )
    )
