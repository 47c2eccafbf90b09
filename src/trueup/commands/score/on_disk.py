"""The workspace of a table that does not fit in memory: its parts are files, and DuckDB sorts them."""

import io
import pickle
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Generic

import numpy as np
import polars as pl

from trueup.commands.audit.large.counting import database_of
from trueup.data.budget import MEGABYTE, too_small
from trueup.data.spilling import spilling
from trueup.data.stored import write_batch
from trueup.data.workspace import Item, Shelf, Workspace
from trueup.stats.arrays import Index
from trueup.warehouse.engine import literal

_LEAST_FOR_DATABASE = 150 * MEGABYTE
_ROWS_AT_A_TIME = 2**20
_SAME_IN_SQL = (pl.String, pl.Boolean, pl.Float64, pl.Int64, pl.UInt32)


@dataclass
class DiskWorkspace(Workspace):
    """Keeps its files in `folder`. Of the `budget` in bytes, `used` is what the program and any list need.

    `budget_for` gives the budget that would have room for so many more bytes. Of what is `used`, the part
    `between_queries` is free while the database works. A step that cannot do with less may use `at_most`, if that is
    more than the budget.
    """

    folder: Path
    budget: int
    used: float
    threads: int
    budget_for: Callable[[float], int]
    between_queries: float = 0
    at_most: int = 0
    _names: Iterator[int] = field(default_factory=count)

    def shelf(self, items: Iterable[Item] = ()) -> Shelf[Item]:
        shelf = _Files[Item](self._new_folder())
        for item in items:
            shelf.append(item)
        return shelf

    def sorted(self, frames: Iterable[pl.DataFrame], by: Sequence[str]) -> pl.LazyFrame:
        schema = pl.Schema()

        def plain() -> Iterator[pl.DataFrame]:
            for frame in frames:
                schema.update(frame.schema)
                yield pl.DataFrame({f"c{place}": _for_sql(cells) for place, cells in enumerate(frame)})

        files = self._written(plain())
        order = ", ".join(f"c{schema.names().index(name)} DESC" for name in by)
        result = self._query(files, f"SELECT * EXCLUDE (place) FROM keys ORDER BY {order}, place")
        return result.select(
            pl.nth(place).cast(kind).alias(name) for place, (name, kind) in enumerate(schema.items())
        )

    def numbered(self, keys: Iterable[pl.Series]) -> Index:
        found = self._query(
            self._written(_for_sql(each).to_frame("key") for each in keys),
            """SELECT place, coalesce(number, 0) AS number FROM keys LEFT JOIN (
                SELECT key, row_number() OVER (ORDER BY key) AS number
                FROM (SELECT DISTINCT key FROM keys WHERE key NOTNULL)) USING (key)""",
        )
        rows = found.select(pl.len()).collect().item()
        numbers = np.empty(rows, np.min_scalar_type(rows))
        for start in range(0, rows, _ROWS_AT_A_TIME):
            some = found.slice(start, _ROWS_AT_A_TIME).collect()
            numbers[some["place"].to_numpy()] = some["number"].to_numpy()
        return numbers

    def room(self, bytes_each: float) -> float:
        return (self.budget - self.used) / bytes_each

    def require(self, more_bytes: float, purpose: str) -> None:
        if self.used + more_bytes > (most := max(self.budget, self.at_most)):
            raise too_small(most, self.budget_for(more_bytes), purpose)

    def _new_folder(self) -> Path:
        with spilling():
            (folder := self.folder / str(next(self._names))).mkdir()
        return folder

    def _written(self, frames: Iterable[pl.DataFrame]) -> list[Path]:
        """Write the frames for the database, with each row's `place` among all."""
        folder, files, start = self._new_folder(), list[Path](), 0
        for frame in frames:
            files.append(folder / f"{len(files)}.parquet")
            write_batch(frame.with_columns(place=np.arange(start, start := start + len(frame))), files[-1])
        return files

    def _query(self, files: list[Path], query: str) -> pl.LazyFrame:
        """The result of a query on the `files` as the view `keys`. They are then removed."""
        path = self._new_folder() / "result.parquet"
        memory = max(int(self.budget - self.used + self.between_queries) // 2, _LEAST_FOR_DATABASE)
        with database_of(files, memory, self.threads) as database:
            database.run(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION lz4_raw)")
        shutil.rmtree(files[0].parent, ignore_errors=True)
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _for_sql(cells: pl.Series) -> pl.Series:
    """The cells in a type that the database gives back unchanged, and that can be cast to their own."""
    if cells.dtype in _SAME_IN_SQL:
        return cells
    if cells.dtype.is_temporal() or cells.dtype in (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16):
        return cells.to_physical().cast(pl.Int64)
    return cells.cast(pl.String)


class _Files(Generic[Item]):
    """A Shelf with a file for each item. Only this process writes in its private `folder`, so they can be pickles."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._items = folder, 0
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    def append(self, item: Item, /) -> None:
        with spilling(), (self._folder / str(self._items)).open("wb") as file:
            _Packer(file, pickle.HIGHEST_PROTOCOL).dump(item)
        self._items += 1

    def __iter__(self) -> Iterator[Item]:
        for number in range(self._items):
            with spilling(), (self._folder / str(number)).open("rb") as file:
                item = pickle.load(file)
            yield item


class _Packer(pickle.Pickler):
    """Compresses frames, and writes an array of one repeated number as that number."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, pl.DataFrame):
            item.write_ipc(packed := io.BytesIO(), compression="lz4")
            return pl.read_ipc, (packed.getvalue(),)
        if isinstance(item, np.ndarray) and item.ndim == 1 and len(item) > 1 and (item == item[0]).all():
            return np.full, (len(item), item[0], item.dtype)
        return NotImplemented
