import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import zipfile

import pytest

from tests.data.reading_support import HEADER, ROWS, as_csv, assert_is_the_sample, read_saved, values
from trueup.data import limits
from trueup.data.reading import delimited, read_table
from trueup.errors import InputError
from trueup.options.shared import ReadOptions

CLEAN = as_csv()
LINES = CLEAN.splitlines(keepends=True)


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def numbered(header, start=0, **dialect):
    return as_csv([header, *([start + i, *row] for i, row in enumerate(ROWS))], **dialect)


SAME = {
    "clean": CLEAN,
    "semicolon": as_csv(delimiter=";"),
    "tab": as_csv(delimiter="\t"),
    "bar": as_csv(delimiter="|"),
    "decimal commas": as_csv(delimiter=";").replace(".", ","),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "space after separator": "".join(", ".join(f'"{c}"' for c in row) + "\n" for row in [HEADER, *ROWS]),
    "spaces": as_csv(delimiter=" ", quoting=csv.QUOTE_ALL),
    "declared separator": "sep=;\n" + as_csv(delimiter=";"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-16 without a mark, little-endian": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr crlf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    "title": "Customers, March\n\n" + CLEAN,
    "padded title": "Customers,,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nBy,Finance\nRows,6\n" + CLEAN,
    "group names": "Who,Who,Contract,Contract,Money,Money,Who,State,State\n" + CLEAN,
    "units": LINES[0] + ",,,,EUR,EUR,,,\n" + "".join(LINES[1:]),
    "totals": CLEAN + "Total,,,,245.6,1533399.05,,,\n",
    "footer": CLEAN + "\n(6 rows affected)\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * 9, *ROWS]),
    "empty rows": "\n" + "".join(LINES[:3]) + ",,,,,,,,\n \n" + "".join(LINES[3:]) + ", ,,,,,,,\n\n",
    "empty columns": as_csv([["", *row[:2], "", *row[2:], ""] for row in [HEADER, *ROWS]]),
    "separator ends the rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "separator ends the header": LINES[0].replace("\n", ",\n") + "".join(LINES[1:]),
    "spaces round cells": as_csv([[f" {cell}\u00a0" for cell in row] for row in [HEADER, *ROWS]]),
    "row numbers under a blank": numbered(["", *HEADER]),
    "row numbers from pandas": numbered(["Unnamed: 0", *HEADER]),
    "row numbers from R": numbered(HEADER, 1, quoting=csv.QUOTE_ALL),
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
    "json array": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS], indent=2),
}


@pytest.mark.parametrize("way", SAME)
def test_a_file_as_people_save_it_gives_the_same_table(tmp_path, way):
    assert_is_the_sample(read_saved(tmp_path, SAME[way]))


REFUSED = {
    "empty": ("", "table.csv is empty"),
    "only blanks": ("\n \n,,\n", "is empty"),
    "only a header": (LINES[0], "header but no rows"),
    "too many fields": (CLEAN.replace("Ann Lee", "Lee, Ann"), "line 3: too many fields .10, .* 9 columns"),
    "every row too long": ("id,fee,churn\n1,29,85,Yes\n2,56,95,No\n", "line 2: too many fields"),
    "one long and one short": ("a,b,c\n1,2,3\n1,2\n1,2,3,4\n5,6,7\n", "line 4: too many fields"),
    "conflict": (CLEAN + f"{'<' * 7} HEAD\n" + LINES[1] + "=" * 7, "conflict marker .* line 8"),
    "no header": ("".join(LINES[1:]), "no header: line 1 .*--no-header"),
    "no header, only words": ("a,x\nb,y\na,y\nb,x\n", "--no-header"),
    "header twice": (CLEAN + "\ufeff" + CLEAN, "header appears twice, again at line 8"),
    "name twice": (CLEAN.replace("total", "fee "), "`fee` appears twice .* columns 5 and 6"),
    "open quote": (CLEAN.replace("Eve", '"Eve'), "line 7: a quote mark"),
    "stray quotes": ('a,b,c,d\n1,",2,3\n4,x,5,6\n7,",8,9\n', "line 2: a quote mark"),
    "another script": ("a,b\n1,東京、大阪\n".encode("shift_jis"), "--encoding shift_jis"),
    "binary": (bytes(range(256)) * 4, "not text"),
    "web page": ("<!DOCTYPE html><html>a,b</html>", "web page"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "zip of two": (zipped(a=CLEAN, b=CLEAN), "2 files"),
    "bad json": ('{"a": 1}\n{"a": }\n', "line 2: this is not JSON"),
    "json of columns": ('{"a": [1, 2], "b": [3, 4]}', "one object a line"),
    "json of columns by index": ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', "one object a line"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_file_gets_a_message_that_names_the_cause(tmp_path, fault):
    content, message = REFUSED[fault]
    with pytest.raises(InputError, match=message):
        read_saved(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "content"),
    [
        ({"separator": "tab"}, as_csv(delimiter="\t")),
        ({"separator": "§"}, as_csv(delimiter="§")),
        ({"encoding": "mac_roman"}, CLEAN.encode("mac_roman")),
        ({"encoding": "utf-16-be"}, CLEAN.encode("utf-16-be")),
        ({"encoding": "utf-8"}, CLEAN.encode("utf-8-sig")),
        ({"header": True}, CLEAN),
    ],
)
def test_flags_settle_a_file(tmp_path, options, content):
    assert_is_the_sample(read_saved(tmp_path, content, **options))


@pytest.mark.parametrize(
    "options", [{"separator": "::"}, {"encoding": "klingon"}, {"date_order": "ymd"}, {"decimal": "dot"}]
)
def test_a_bad_flag_is_named(tmp_path, options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read_saved(tmp_path, CLEAN, **options)


def test_columns_without_a_header_are_named_from_zero(tmp_path):
    table = read_saved(tmp_path, "6,148,1\n1,85,0\n", header=False, wanted=["2"])
    assert values(table) == {"0": [6, 1], "1": [148, 85], "2": [1, 0]}


@pytest.mark.parametrize("header", ["id,2019,2020,2021", "0,1,2,3"])
def test_names_may_be_numbers(tmp_path, header):
    assert list(read_saved(tmp_path, f"{header}\n1,5,6,2\n2,7,1,3\n").types) == header.split(",")


def test_a_wanted_name_finds_the_header_but_never_picks_a_row_of_data(tmp_path):
    table = read_saved(tmp_path, "Report,March\nplan,Churn\na,no\nb,yes\n", wanted=["churn"])
    assert list(table.types) == ["plan", "Churn"]
    table = read_saved(tmp_path, "fee,status\n1.5,Stay\n2.5,Churn\n3.5,Stay\n", wanted=["Churn"])
    assert list(table.types) == ["fee", "status"]


def test_quote_marks_inside_fields_are_text(tmp_path):
    text = 'n,size\n1,5" x\n2,6\n3,7" y\n4,"a ""b"""\n5,"c \\"d\\", e"\n6,"two\r\nlines"\n'
    sizes = ['5" x', "6", '7" y', 'a "b"', 'c "d", e', "two\nlines"]
    assert values(read_saved(tmp_path, text))["size"] == sizes


def test_the_separator_is_not_a_sign_that_every_cell_of_a_column_has(tmp_path):
    assert list(read_saved(tmp_path, "id,tags\n1,a|b|c\n2,b|c|d\n3,a|c|d\n").types) == ["id", "tags"]
    assert values(read_saved(tmp_path, "fee, net;tax\n1,5;2\n2,5;3\n"))["fee, net"] == [1.5, 2.5]


def test_rows_are_accounted_for(tmp_path):
    table = read_saved(tmp_path, "a,b,c\n1,x,2\n,,\n\n3,y\n5,x,6\nTotal,,8\n")
    assert values(table) == {"a": [1, 3, 5], "b": ["x", "y", "x"], "c": [2, None, 6]}
    assert table.position.tolist() == [0, 2, 3]
    assert (table.origin.rows_read, table.origin.left_out) == (5, {"empty row": 1, "row of totals": 1})
    assert "fewer fields than the header (line 5)" in table.origin.notes[0]
    assert "Line 7 is left out" in table.origin.notes[1]


def test_a_customer_called_total_and_a_sparse_row_are_data(tmp_path):
    assert len(read_saved(tmp_path, "firm,fee,seats\nShell,10,3\nEni,20,4\nTotal,15,2\n")) == 3
    assert len(read_saved(tmp_path, "id,fee,seats\nA1,,\nA2,20,4\nA3,5,1\nA4,,\n")) == 4


def test_identifiers_under_a_blank_name_are_kept(tmp_path):
    assert values(read_saved(tmp_path, ",fee\n15634602,1\n15647311,2\n"))["0"] == [15634602, 15647311]


def test_awkward_names_are_kept_unless_polars_would_expand_them(tmp_path):
    names = ["fee, net", "calls[30d]", "a b", "a_b", "^a.*$", "*", "Age", "age"]
    table = read_saved(tmp_path, as_csv([names, range(8), [0] * 8]), name="d[1].csv")
    assert table.frame.columns == [*names[:4], "^a.*$_", "*_", *names[6:]]
    assert table.find(" FEE,  net", "--drop") == "fee, net"
    with pytest.raises(InputError, match="`Age` and `age`"):
        table.find("AGE", "--drop")


def test_rows_and_lines_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 50)
    rows = [[n, "one\ntwo, three\nfour" if n % 17 == 0 else "plain"] for n in range(1, 151)]
    text = as_csv([["n", "note"], *rows])
    assert read_saved(tmp_path, text).frame.rows() == [tuple(row) for row in rows]
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}: too many"):
        read_saved(tmp_path, text + "1,2,3\n")


def test_json_objects_may_nest_and_differ(tmp_path):
    text = '{"id": 9007199254740993, "use": {"calls": 2}}\n{"tags": ["a"], "id": 1, "use": {"calls": 2.5}}\n'
    expected = {"id": ["9007199254740993", "1"], "use.calls": [2, 2.5], "tags": [None, '["a"]']}
    assert values(read_saved(tmp_path, text)) == expected


def test_the_origin_names_the_file_and_its_bytes(tmp_path):
    origin = read_saved(tmp_path, SAME["gzip"], name="t.csv.gz").origin
    assert (origin.name, origin.sha256) == ("t.csv.gz", hashlib.sha256(SAME["gzip"]).hexdigest())


def test_a_missing_file_or_column_suggests_the_nearest(tmp_path):
    with pytest.raises(InputError, match=r"--target: there is no column `chrun`\. Did you mean `churn`"):
        read_saved(tmp_path, CLEAN).find("chrun", "--target")
    with pytest.raises(InputError, match=r"Did you mean `table\.csv`"):
        read_table(tmp_path / "tabel.csv")


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("COLUMNS", ",".join(f"c{n}" for n in range(101)) + "\n" + "1," * 100 + "1"),
        ("CELL_LENGTH", "a,b\n1," + "x" * 101),
        ("CELL_LENGTH", 'a,b\n1,"' + "x" * 101 + '"'),
        ("UNPACKED_BYTES", gzip.compress(CLEAN.encode() * 9)),
        ("UNPACKED_BYTES", zipped(table=CLEAN * 9)),
    ],
    ids=range(5),
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 100)
    monkeypatch.setattr(limits, "UNPACKED_RATIO", 1)
    with pytest.raises(InputError, match="limit"):
        read_saved(tmp_path, content)


def test_the_public_tables_have_their_published_shapes(shared):
    tables = {}
    for entry in json.loads((shared / "manifest.json").read_text(encoding="utf-8")):
        options = ReadOptions(header=False if entry["target"].isdigit() else None)
        table = tables[entry["file"]] = read_table(shared / entry["file"], options, wanted=[entry["target"]])
        assert (table.origin.rows_read, len(table.types)) == (entry["rows"], entry["columns"]), entry["file"]
        assert table.frame[table.find(entry["target"], "--target")].n_unique() == 2
        assert not table.origin.unreadable
        assert entry["time"] is None or table.types[entry["time"]] == "date"
    assert tables["titanic3.csv"].origin.left_out == {"empty row": 1}
    assert tables["titanic3.csv"].frame["boat"].count() == 486
    assert tables["telco.csv"].frame["TotalCharges"].null_count() == 11
    assert tables["telco_extended.xlsx"].frame["Total Charges"].null_count() == 11
    assert tables["stroke.csv"].frame["bmi"].null_count() == 201
    assert (tables["mushroom.csv"].frame["stalk_root"] == "?").sum() == 2480
    assert set(tables["hr_v14_termination.csv"].frame["Sex"]) == {"F", "M"}


def test_a_short_row_is_filled_in_a_table_of_over_a_thousand_columns(tmp_path):
    names = [f"c{place}" for place in range(1001)]
    table = read_saved(tmp_path, ",".join(names) + "\n1,2\n", types=dict.fromkeys(names, "text"))
    assert table.frame.row(0) == ("1", "2", *[None] * 999)
