"""A raw table may be a folder of files, by the rules of the shared reader."""

from pathlib import Path

import polars as pl
import pytest

from tests.snapshots.support import build, random_tables, write_spec


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_partitioned_folder_gives_the_table_of_the_one_file(ending):
    tables = random_tables(0, size=30)
    tables["usage"] = tables["usage"].with_columns(pl.col("day").dt.truncate("1mo").dt.date()).sort("day")
    spec = Path(write_spec(tables, ending=ending))
    _, expected = build()
    for (day,), rows in tables["usage"].partition_by("day", as_dict=True, include_key=False).items():
        (folder := Path(f"usage/day={day}")).mkdir(parents=True)
        getattr(rows, f"write_{ending}")(folder / f"part-0.{ending}")
        (folder / f"part-0.{ending}.crc").write_bytes(b"\0")
    Path("usage/_temporary").mkdir()
    Path(f"usage/_temporary/part-1.{ending}").write_text("unfinished")
    spec.write_text(spec.read_text().replace(f"usage.{ending}", "usage"))
    assert build()[1].equals(expected)
