import csv
import gzip
from contextlib import suppress
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.data.reading_support import as_csv, read_saved, values
from trueup.data.reading import read_table
from trueup.data.reading.fields import records, split_regular
from trueup.errors import InputError

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
DTYPES = {"number": pl.Float64, "date": pl.Datetime("us"), "category": pl.String, "text": pl.String}
PIECES = [
    *',,,;\t|\n\n\r"" \\\x00\ufeff{}[]:.-%$()',
    *"0127aé",
    "NA",
    "1,234",
    "01/02/2024",
    "Total",
    "inf",
    "٣",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
CELLS = st.lists(st.sampled_from([*PIECES, "2024-01-31", " 10:30", "1e999", "May", "9" * 20]), max_size=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def assert_keeps_its_contract(table):
    assert table.frame.columns == table.original.columns == list(table.types)
    assert len(table) == table.original.height == len(table.position) > 0
    assert table.origin.rows_read == len(table) + sum(table.origin.left_out.values())
    for name, kind in table.types.items():
        cells = table.frame[name].drop_nulls()
        assert cells.dtype == DTYPES[kind]
        assert kind != "number" or cells.is_finite().all()
        assert cells.dtype != pl.String or all(cell and cell == cell.strip(" \t\r\n") for cell in cells)
        assert kind != "date" or all(isinstance(cell, datetime) for cell in cells)


@SEEDED
@given(
    st.sampled_from(
        [b"", b"", b"a,b\n", b"a;b;c\n", b'{"a":', b"\xff\xfe", b"PAR1\0", b"PK\3\4\0", b"\x1f\x8b"]
    ),
    SOUP.map(str.encode) | st.binary(max_size=40),
    st.sampled_from([None, True, False]),
)
def test_any_bytes_give_a_table_or_one_message(folder, start, rest, header):
    with suppress(InputError):
        assert_keeps_its_contract(read_saved(folder, start + rest, header=header))


@SEEDED
@given(
    st.lists(CELLS.map("".join) | st.text("1a\u0301\u2028\x85\x1c²ß😀", max_size=4), min_size=1, max_size=5),
    st.sampled_from([None, *DTYPES]),
)
def test_any_cells_can_be_typed(cells, forced):
    with suppress(InputError):
        table = read_table(pl.DataFrame({"x": cells}), types={"x": forced} if forced else None)
        assert_keeps_its_contract(table)
        assert forced in (None, table.types["x"])


@SEEDED
@given(
    st.lists(st.lists(st.text('ab, "', max_size=3), min_size=2, max_size=2), min_size=1, max_size=4),
    st.booleans(),
)
def test_the_quick_split_agrees_with_the_careful_one(rows, well_formed):
    text = as_csv(rows) if well_formed else "".join(",".join(row) + "\n" for row in rows)
    quick = split_regular(text, ",", [pl.String(), pl.Enum(["a", "b", "ab", " a", '"'])])
    assert quick is not None or not well_formed
    if quick is not None:
        careful = [record.fields for record in records(text.splitlines(keepends=True), ",", "")]
        assert [[(cell or "").strip() for cell in row] for row in quick.rows()] == [
            [cell.strip() for cell in row] for row in careful
        ]


ROW = st.fixed_dictionaries(
    {
        "key": st.integers(0, 10**18).map(lambda n: f"0{n}"),
        "amount": st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        "level": st.none() | st.text('ab,;|\t"\n é', max_size=6).map(lambda inside: f"k{inside}1"),
        "seen": st.none()
        | st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(lambda t: t.replace(microsecond=0)),
        "on": st.sampled_from(["true", "false"]),
    }
)
TABLES = st.lists(ROW, min_size=1, max_size=6)


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@SEEDED
@given(
    TABLES,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([bytes, gzip.compress]),
    st.sampled_from(["{}", "{:,.2f}", "${:,.2f}", "{:.2f} €"]),
    st.sampled_from([{}, str.maketrans(".,", ",.")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_saved_as_text_reads_back(
    folder, rows, separator, end, encoding, pack, style, marks, quoting
):
    def spell(cell):
        return style.format(cell).translate(marks) if isinstance(cell, float) else cell

    cells = [rows[0], *([spell(row[name]) for name in rows[0]] for row in rows)]
    text = as_csv(cells, delimiter=separator, quoting=quoting).replace("\n", end)
    assert values(read_saved(folder, pack(text.encode(encoding)))) == columns(rows)


@settings(SEEDED, max_examples=SEEDED.max_examples // 3)
@given(TABLES)
def test_a_table_in_any_container_reads_back_with_the_same_types(folder, rows):
    frame = pl.DataFrame(columns(rows))
    frame.write_parquet(folder / "t.parquet")
    frame.write_ndjson(folder / "t.jsonl")
    frame.write_excel(folder / "t.xlsx")
    types = read_table(frame).types
    for source in (pd.DataFrame(rows), folder / "t.parquet", folder / "t.jsonl", folder / "t.xlsx"):
        table = read_table(source)
        assert (values(table), table.types) == (columns(rows), types)
