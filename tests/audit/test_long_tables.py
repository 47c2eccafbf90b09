"""What is done for speed and memory on a long table changes no result."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import trueup
from tests.tables import COSTS, audit, customers
from trueup.data.category_codes import coded
from trueup.data.encoding import Matrix
from trueup.data.features import Number
from trueup.data.reading import fields
from trueup.data.reading.cells import distinct
from trueup.data.rows import Rows
from trueup.models.boosting import fit_lightgbm

LIMITS = ("data.category_codes._LONG", "data.running._LONG", "commands.audit.inputs._LONG")


@pytest.mark.parametrize("levels", [3, 4, 150, 900, 20_000])
@pytest.mark.parametrize("form", ["é{}", "é{:012d}", "é{0}-{0}-{0}"])
@pytest.mark.parametrize("once", ["seen once", "é", "ê"])
def test_words_are_coded_by_their_sorted_levels_however_rare(levels, form, once, monkeypatch):
    monkeypatch.setattr("trueup.data.category_codes._LONG", 0)
    rng = np.random.default_rng(levels)
    words = [None if number % 7 == 0 else form.format(number) for number in rng.integers(0, levels, 30_000)]
    words[12_345] = once
    codes, found = coded(pl.Series(words))
    assert found.to_list() == sorted(set(words) - {None})
    spelt = [*found, None]
    assert [spelt[code] for code in codes] == words


@pytest.mark.parametrize("form", ["{}", "{:09d}-x", "{}{}{}"])
@pytest.mark.parametrize("repeated", [False, True])
def test_identifiers_are_told_apart_and_coded_with_or_without_one_repeat(form, repeated, monkeypatch):
    monkeypatch.setattr("trueup.data.category_codes._LONG", 0)
    words = [form.format(n, "-" * 9, n) for n in np.random.default_rng(0).permutation(25_000)]
    words[700], words[-1] = None, words[9] if repeated else words[-1]
    assert distinct(pl.Series(words)).to_list() == [each for each in dict.fromkeys(words) if each]
    codes, found = coded(pl.Series(words))
    assert found.to_list() == sorted(set(words) - {None})
    spelt = [*found, None]
    assert [spelt[code] for code in codes] == words


@pytest.mark.parametrize("categories", [["a", "b", "c"], ["c", "a", "b"], ["a", "absent", "b", "c"]])
def test_an_enum_is_coded_as_its_text_is(categories):
    words = pl.Series(["b", None, "a"] * 2000 + ["c"])
    codes, levels = coded(words.cast(pl.Enum(categories)))
    assert (codes.tolist(), levels.to_list()) == ([1, 3, 0] * 2000 + [2], ["a", "b", "c"])


@pytest.mark.parametrize("last", [3, -0.0, 2.5, np.nan, 1e300, -np.inf])
def test_whole_numbers_get_the_codes_that_sorting_gives(last):
    values = np.append(np.random.default_rng(0).integers(-20, 20, 3000) * 3.0, last)
    codes, size = Number("x", values).distinct()
    levels, expected = np.unique(values, return_inverse=True)
    assert (codes.tolist(), size) == (expected.tolist(), len(levels))


@pytest.mark.parametrize("odd", ["1,b", "1", '1,"b\n2,c"', '1,b"', ""])
def test_a_block_that_is_checked_in_pieces_is_read_as_it_is_whole(odd, monkeypatch):
    for place in range(12):
        block = "\n".join(odd if line == place else f'{line},"é, {line}"' for line in range(12)) + "\n"
        whole = fields.split_regular(block, ",", [pl.String()] * 2)
        with monkeypatch.context() as patch:
            patch.setattr(fields, "_PIECE_BYTES", 1)
            pieces = fields.split_regular(block, ",", [pl.String()] * 2)
        assert (whole is not None) == (odd == "1,b")
        assert pieces is None if whole is None else pieces.equals(whole)


def test_the_ways_of_a_long_table_give_the_same_audit(monkeypatch):
    table = customers(1500).with_columns(plan=pl.when(pl.col("calls") < 5).then("plan"))
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), LogisticRegression())
    options = {"model": ["logistic", own], "jobs": 3, **COSTS}
    short = audit(table, **options)
    for limit in (*LIMITS, "data.encoding._LARGE_CELLS"):
        monkeypatch.setattr(f"trueup.{limit}", 0)
    monkeypatch.setattr("trueup.data.encoding._CELLS_A_RUN", 1000)
    long = audit(table, **options)
    assert long.data == short.data
    assert [each.message for each in long.findings] == [each.message for each in short.findings]
    assert long.models.candidates[0].roc_auc == short.models.candidates[0].roc_auc
    assert long.metrics.brier.holdout == pytest.approx(short.metrics.brier.holdout, abs=1e-5)
    assert trueup.score(long, table).mean_probability == pytest.approx(
        trueup.score(short, table).mean_probability, abs=1e-4
    )


@pytest.mark.parametrize(
    "options",
    [
        {"by": ["plan", "city"], "protected": "sex", "expect": "plan:basic=up", **COSTS},
        {"group": "household", "group_pattern": r"(H\d+)", "treated": "called", "test": "test.csv"},
        {"time": "quarter", "group": "customer_id", "data_only": True},
    ],
)
def test_a_long_file_gives_the_same_report_whatever_role_its_categories_have(options, tmp_path, monkeypatch):
    row = pl.int_range(pl.len())
    table = customers(900).with_columns(
        plan=pl.when(row % 7 == 0).then(pl.col("plan").str.to_uppercase()).when(row % 50 > 0).then("plan"),
        city=pl.when(row == 11).then(pl.lit("Hamlet")).otherwise(pl.format("Town {}", row % 2)),
        sex=pl.format("S{}", row % 3 // 2),
        household=pl.format("H{}-{}", row // 6, row % 2),
        quarter=pl.format("2024-Q{}", 1 + row // 225),
        called=row % 11 == 0,
    )
    monkeypatch.chdir(tmp_path)
    table.head(700).write_csv("table.csv")
    table.tail(240).write_csv("test.csv")
    short = audit("table.csv", **options)
    for limit in LIMITS:
        monkeypatch.setattr(f"trueup.{limit}", 0)
    assert audit("table.csv", **options).to_dict() == short.to_dict()


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("labels", [("No", "Yes"), ("FALSE", "TRUE")])
def test_a_file_that_is_read_as_codes_gives_the_same_report_policy_and_list(
    is_long, labels, tmp_path, monkeypatch
):
    row, path = pl.int_range(pl.len()), tmp_path / "table.csv"
    table = customers(700)
    table.with_columns(
        churn=pl.when(row % 90 == 1)
        .then(pl.lit("?"))
        .otherwise(table["churn"].rank("dense").replace_strict([1, 2], labels)),
        city=pl.when(row == 11).then(pl.lit("Hamlet")).when(row % 9 > 0).then(pl.format("Town {}", row % 3)),
        sex=pl.format("S{}", row % 3 // 2),
        called=row % 11 == 0,
    ).write_csv(path)
    options = {"by": "city", "protected": "sex", "treated": "called", "model": "logistic", **COSTS}

    def results():
        report = audit(path, **options)
        listed = trueup.score(report, path, eligible="called")
        return report.to_dict(), report._files, listed.to_dict(), listed.tables()["contacts"].rows()

    if is_long:
        monkeypatch.setattr("trueup.commands.audit.inputs._LONG", 0)
    as_text = results()
    monkeypatch.setattr("trueup.data.reading.delimited._BLOCK", 3000)
    monkeypatch.setattr("trueup.data.reading.blocks._ROWS_TO_LEARN", 1)
    assert results() == as_text


@pytest.mark.parametrize("form", ["{}.0", " K{} "])
def test_monitor_recognises_a_long_table_in_another_order(form, tmp_path, monkeypatch):
    monkeypatch.setattr("trueup.commands.audit.inputs._LONG", 0)
    table = customers(600).with_columns(customer_id=pl.format(form, pl.int_range(1000, 1600)))
    table.write_csv(tmp_path / "table.csv")
    table.reverse().write_csv(tmp_path / "reversed.csv")
    report = trueup.monitor(audit(tmp_path / "table.csv"), tmp_path / "reversed.csv")
    assert "This is the table that was audited" in report.verdict


def test_lightgbm_learns_the_same_from_rows_in_its_own_order(monkeypatch):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(4000, 9)), rng.integers(0, 5, 4000), np.ones(4000)])
    y = (x[:, 0] + (x[:, 9] == 2) > rng.normal(size=4000)).astype(np.int8)
    matrix = Matrix(np.asfortranarray(x), tuple("abcdefghijk"), (9,))
    rows = Rows.of(matrix, y, rng.uniform(0.1, 5, 4000))
    as_given = fit_lightgbm(rows, 0, quick=True).probability(matrix)
    monkeypatch.setattr("trueup.models.boosting._ROWS_TO_SORT", 0)
    assert fit_lightgbm(rows, 0, quick=True).probability(matrix) == pytest.approx(as_given, abs=1e-6)
