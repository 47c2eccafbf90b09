"""A long delimited file gives the same table however it is cut into blocks, and with its words as codes."""

import hashlib

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trueup.data import digest
from trueup.data.reading import read_table
from trueup.data.reading.source import open_source
from trueup.errors import InputError
from trueup.options.shared import ReadOptions

HEADER = "id,plan,fee,kind"
WORDS = [
    "basic",
    "pro",
    '"pro"',
    "Pro",
    " pro",
    "",
    " ",
    '""',
    "NA",
    "TRUE",
    "false",
    "May 2024",
    "1 day",
    "é",
    "7",
]
ODD_LINES = [
    "",
    ",,,",
    ", ,, ",
    '9,"two\nlines",1,a',
    '9,"a\n\n\n\n\n\n\n\n\n\nb",1,a',
    "9,basic",
    "9,basic,1,a,b",
    '9,"open,1,a',
    ",Total,,",
    "Source: billing,,,",
    HEADER,
]


def outcome(path, coded, types):
    """What a caller can see of the table, or the message."""
    source = open_source(path, ReadOptions(), ())
    try:
        table = read_table(source.coded() if coded else source, types=types)
    except InputError as error:
        return str(error)
    table = table.with_text(table.types) if coded else table
    # As it was read, `""` is empty text in a regular block and a blank in any other.
    frames = [(each.schema, each.rows()) for each in (table.frame, table.original.fill_null(""))]
    return frames, table.types, table.origin, table.position.tolist()


def in_small_blocks(patch, size):
    patch.setattr("trueup.data.reading.delimited._BLOCK", 2 * size)
    patch.setattr("trueup.data.reading.blocks._ROWS_TO_LEARN", 1)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=[*HealthCheck]
)
@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=3),
    st.dictionaries(
        st.integers(0, 30), st.sampled_from([*ODD_LINES, *(f"9,{w},1,a" for w in WORDS)]), max_size=2
    ),
    st.sampled_from([30, 70, 150]),
    st.sampled_from([{}, {"plan": "text"}, {"plan": "category"}, {"plan": "number"}, {"plan": "date"}]),
)
def test_blocks_and_codes_change_no_cell_type_note_or_message(tmp_path, words, odd, size, types):
    rows = [f"{row},{words[row % len(words)]},{row}.5,{'ab'[row % 2]}" for row in range(30)] + [""]
    path = tmp_path / "table.csv"
    path.write_text("\n".join([HEADER, *(odd.get(at, row) for at, row in enumerate(rows))]), encoding="utf-8")
    whole = outcome(path, False, types)
    with pytest.MonkeyPatch.context() as patch:
        in_small_blocks(patch, size)
        assert outcome(path, True, types) == whole


def test_only_a_column_that_keeps_to_its_first_words_is_coded(tmp_path, monkeypatch):
    in_small_blocks(monkeypatch, 100)
    rows = [f"K{row},{'ab'[row % 2]},{'late' if row == 90 else 'usual'},{row % 2}" for row in range(100)]
    (tmp_path / "table.csv").write_text("\n".join(["key,plan,kind,flag", *rows]))
    source = open_source(tmp_path / "table.csv", ReadOptions(), ())
    assert read_table(source.coded()).frame.dtypes == [pl.String, pl.Enum(["a", "b"]), pl.String, pl.Float64]
    assert read_table(source).frame.dtypes == [pl.String, pl.String, pl.String, pl.Float64]


def test_a_hash_that_was_started_early_is_used_unless_the_file_has_changed(tmp_path, monkeypatch):
    path, hashed, work = tmp_path / "table.csv", [], digest._hashed
    monkeypatch.setattr(digest, "_hashed", lambda own: hashed.append(own) or work(own))
    path.write_bytes(b"first")
    digest.hash_ahead(str(path))
    assert digest.file_sha256(path) == hashlib.sha256(b"first").hexdigest()
    assert hashed == [path]
    digest.hash_ahead(str(path))
    path.write_bytes(b"second")
    assert digest.file_sha256(path) == hashlib.sha256(b"second").hexdigest()
