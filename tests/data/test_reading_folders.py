"""A table that is cut into files reads as the one file does."""

import gzip
import shutil
import sqlite3
from datetime import UTC, date, datetime

import polars as pl
import pytest

from tests.data.reading_support import HEADER, ROWS, TYPES, VALUES, as_csv, assert_is_the_sample, values
from trueup.data.reading import database, read_table, spool
from trueup.data.reading.batches import layouts_of
from trueup.data.reading.folders import is_part_of
from trueup.data.reading.source import open_source
from trueup.data.reading.stacking import stack_frames
from trueup.errors import InputError
from trueup.options.shared import ReadOptions


def save(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | pl.DataFrame):
            pl.DataFrame(content).write_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def part(start, stop, **dialect):
    return as_csv([HEADER, *ROWS[start:stop]], **dialect)


CUT = {"part-1.csv": part(0, 2), "part-2.csv": part(2, 4), "part-10.csv": part(4, 6)}
MARKERS = {"_SUCCESS": "", ".part-1.csv.crc": b"\0\1", "part-2.csv.crc": b"\0", "_temporary/0/a.csv": "x\n1"}


@pytest.mark.parametrize("pattern", ["", "*", "**", "**/*.csv", "part-[0-9]*.csv"])
def test_files_are_read_in_the_order_of_their_numbers_and_markers_are_ignored(tmp_path, pattern):
    table = read_table(save(tmp_path, CUT | MARKERS) / pattern)
    assert_is_the_sample(table)
    assert table.origin.notes == ()


def test_files_may_differ_in_format_and_in_the_order_and_spelling_of_their_columns(tmp_path):
    turned = [row[::-1] for row in ([f"{name.upper()}:" for name in HEADER], *ROWS[2:4])]
    typed = pl.DataFrame(VALUES)[4:].cast({"id": pl.Int32, "joined": pl.Date, "fee": pl.Float32})
    files = {
        "a.csv.gz": gzip.compress(part(0, 2).encode()),
        "b.tsv": as_csv(turned, delimiter="\t").encode("utf-16"),
        "c": typed.with_columns(pl.col("active") == "true"),
    }
    assert_is_the_sample(read_table(save(tmp_path, files)))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pl.Series([1], dtype=pl.Int8), pl.Series([0.1], dtype=pl.Float32), [1.0, 0.1]),
        (pl.Series([True]), pl.Series([0]), [1.0, 0.0]),
        (pl.Series([None]), pl.Series([2.5]), [None, 2.5]),
        (pl.Series([2**60 + 1]), pl.Series([7.0]), [str(2**60 + 1), "7"]),
        (pl.Series([date(2024, 1, 2)]), pl.Series(["45294"]), [datetime(2024, 1, 2), datetime(2024, 1, 3)]),
        (pl.Series([12]), pl.Series(["3.5"]), [12.0, 3.5]),
        (
            pl.Series([date(2024, 1, 2)]),
            pl.Series([datetime(2024, 3, 4, 5, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo"),
            [datetime(2024, 1, 2), datetime(2024, 3, 4, 5)],
        ),
    ],
)
def test_stored_types_that_differ_lose_nothing(tmp_path, first, second, expected):
    save(tmp_path, {"a.parquet": {"k": [1], "x": first}, "b.parquet": {"x": second, "k": [2]}})
    assert values(read_table(tmp_path))["x"] == expected


def test_folders_named_key_equals_value_become_columns(tmp_path):
    files = {
        "month=2/town=New%20York/0.parquet": {"fee": [1.5]},
        "month=10/town=__HIVE_DEFAULT_PARTITION__/0.csv": "fee\n2.5\n",
        "month=11/town=Rome/0.parquet": {"fee": [3.5], "town": ["Roma"]},
    }
    save(tmp_path, files)
    expected = {"fee": [1.5, 2.5, 3.5], "month": [2, 10, 11], "town": ["New York", None, "Roma"]}
    assert values(read_table(tmp_path)) == expected
    assert values(read_table(tmp_path / "month=2")) == {name: cells[:1] for name, cells in expected.items()}


def test_what_is_left_out_or_missing_is_noted_with_its_file(tmp_path):
    files = {
        "m=1/a.csv": "id,fee,plan\n1,2,x\n2,3,y\n,,\nTotal,5,\n",
        "m=2/b.csv": "id,fee\n3,4\n",
        "m=2/empty.csv": "",
        "m=2/header.csv": "id,fee\n",
        "README.txt": "The export of March.",
    }
    table = read_table(save(tmp_path, files))
    assert values(table) == {"id": [1, 2, 3], "fee": [2, 3, 4], "plan": ["x", "y", None], "m": [1, 1, 2]}
    assert (table.origin.rows_read, table.origin.left_out) == (5, {"empty row": 1, "row of totals": 1})
    assert table.origin.notes == (
        "Left out, as no part of the table: 1 file (README.txt).",
        "2 files have no rows.",
        "1 file of 2 (b.csv) has no `plan`, so those cells are blank.",
        "In a.csv: Line 5 is left out: it is a row of totals.",
    )


def test_row_numbers_that_run_on_through_the_files_are_left_out(tmp_path):
    save(tmp_path, {f"{at}.csv": f",fee,plan\n{at},{at}.5,x\n" for at in range(30)})
    assert read_table(tmp_path).frame.columns == ["fee", "plan"]


def test_a_path_that_exists_is_no_pattern(tmp_path):
    save(tmp_path, {"t[1].csv": as_csv(), "t1.csv": "x\n1\n", **{f"d[1]/{name}": CUT[name] for name in CUT}})
    for path in ("t[1].csv", "d[1]", "d[1]/*.csv"):
        assert_is_the_sample(read_table(tmp_path / path))


def test_the_fingerprint_follows_the_contents_and_the_partitions_only(tmp_path):
    first = save(tmp_path / "a", {"m=1/x.csv": part(0, 3), "m=2/x.csv": part(3, 6)})
    before = read_table(first).origin.sha256
    copy = save(shutil.copytree(first, tmp_path / "b"), {"_SUCCESS": ""})
    (copy / "m=1/x.csv").rename(copy / "m=1/y.csv")
    assert read_table(copy).origin.sha256 == before
    (copy / "m=2").rename(copy / "m=3")
    assert read_table(copy).origin.sha256 != before
    assert read_table(save(first, {"m=2/x.csv": part(3, 5)})).origin.sha256 != before


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"m=2/z.csv": part(0, 2) + "1," * 12 + "1\n"}, r"m=2/z\.csv, line 4: too many fields"),
        ({"z.parquet": b"PAR1\0\0 cut short"}, r"Cannot read z\.parquet\. It may be damaged"),
        ({"z.parquet": b""}, r"Cannot read z\.parquet\. It is damaged"),
        ({"z.csv.gz": gzip.compress(part(0, 6).encode())[:-20]}, r"Cannot unpack z\.csv\.gz"),
        ({"z.csv": "a,b\n1,2\n"}, r"part-1\.csv and z\.csv share no columns"),
        ({"z.csv": "id,calls,day\n1,2,3\n"}, r"part-1\.csv and z\.csv share only `id`"),
        ({"_delta_log/0.json": "{}"}, "is a Delta Lake table"),
    ],
)
def test_one_bad_file_among_many_is_named(tmp_path, files, message, whole):
    with pytest.raises(InputError, match=message):
        next(open_source(save(tmp_path, CUT | files), ReadOptions(), ()).batches(None if whole else 1))


@pytest.mark.parametrize(
    ("path", "pattern", "inside"),
    [
        ("d/list.csv", "d", True),
        ("list.csv", "d", False),
        ("d/_out/list.csv", "d", False),
        ("d/list.csv", "d/*.csv", True),
        ("d/list.csv", "d/part-*.csv", False),
        ("d/m=1/list.csv", "d/*.csv", False),
        ("d/m=1/list.csv", "d/**/*.csv", True),
        ("d/m=1/list.csv", "d/m=*", True),
    ],
)
def test_a_new_file_is_known_to_join_a_table(tmp_path, path, pattern, inside):
    (tmp_path / "d").mkdir()
    assert is_part_of(tmp_path / path, str(tmp_path / pattern)) is inside


def test_no_table_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"No file matches .*\*\.csv"):
        read_table(tmp_path / "*.csv")
    with pytest.raises(InputError, match=r"is a folder with no table in it: it has only a\.png"):
        read_table(save(tmp_path, {"a.png": b"\0"}))
    with pytest.raises(InputError, match="has 1 file, but no rows"):
        read_table(save(tmp_path, {"a.csv": "a,b\n"}))


def test_batches_of_files_have_every_column_and_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 10)
    frame = pl.DataFrame(VALUES)
    save(tmp_path, {"a.parquet": frame[:2].drop("total"), "b.csv": part(2, 4), "c.parquet": frame[4:]})
    batches = [layout.cells for _, layout in layouts_of(open_source(tmp_path, ReadOptions(), ()), (), 1)]
    assert len(batches[0]) == 2 and set(batches[0].columns) == set(HEADER)
    expected = VALUES | {"total": [None, None, *VALUES["total"][2:]]}
    assert values(read_table(stack_frames(batches), types=TYPES)) == expected


def test_a_query_runs_once_and_is_read_in_batches(tmp_path, monkeypatch):
    pytest.importorskip("sqlalchemy")
    fees = [None, None, 1, 2, 2.5, 3, "4", 5]
    connection = sqlite3.connect(path := tmp_path / "t.db")
    with connection:
        connection.execute("CREATE TABLE t (id, fee)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", enumerate(fees))
    connection.close()
    monkeypatch.setattr(database, "_BATCH", 2)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 4)
    options, expected = ReadOptions(query="SELECT * FROM t"), [None, None, 1, 2, 2.5, 3, 4, 5]
    assert values(read_table(path, options))["fee"] == expected
    source = open_source(path, options, ())
    path.unlink()
    batches = (layout.cells["fee"].cast(pl.Float64) for _, layout in layouts_of(source, (), 1))
    assert [each.to_list() for each in batches] == [[None, None], [1, 2], [2.5, 3], [4, 5]]
