"""Tables, scores, weights and costs that are not what an audit usually gets."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import trueup
from tests.tables import COSTS, audit, customers, found, role, status, true_risk

TABLE = customers(800)
TABLE = TABLE.with_columns(risk=true_risk(TABLE))
ROW = pl.int_range(800)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": pl.col("tenure")},
        {"x": pl.col("tenure"), "years": pl.col("tenure") / 12},
        {"x": pl.format("band {}", pl.col("tenure") // 6)},
    ],
    ids=["number", "in two units", "category"],
)
def test_a_lone_feature_is_no_identifier(columns):
    report = audit(TABLE.select("churn", **columns))
    assert role(report, "x") == "feature"
    assert report.metrics.roc_auc.value > 0.65


@pytest.mark.parametrize("others", [[], ["fee", "usage"]])
def test_serial_numbers_are_still_an_identifier(others):
    table = TABLE.select("churn", *others, x=ROW + 5000)
    assert role(audit(pl.concat([table] * (3 if others else 1)), data_only=True), "x") == "identifier"


@pytest.mark.parametrize(
    "safety", [1 - pl.col("risk"), 900 - 600 * pl.col("risk")], ids=["probability", "points"]
)
def test_scores_that_rank_the_other_way_are_reversed_in_the_figures_and_the_list(safety, tmp_path):
    table = TABLE.with_columns(risk=safety)
    report, straight = (audit(each, predictions="risk", **COSTS) for each in (table, TABLE))
    assert report.metrics.roc_auc.value == pytest.approx(
        roc_auc_score(TABLE["churn"], TABLE["risk"]), abs=0.02
    )
    assert report.metrics.roc_auc.folds == pytest.approx(straight.metrics.roc_auc.folds)
    assert (status(report, "reversed-scores"), status(straight, "reversed-scores")) == ("flagged", "passed")
    assert [each.about for each in report.doubts if each.check == "reversed-scores"] == ["money"]
    trueup.score(report, table.drop("churn"), out=tmp_path / "list.csv")
    listed = pl.read_csv(tmp_path / "list.csv").join(TABLE, on="customer_id")
    assert np.corrcoef(listed["probability"], listed["risk"])[0, 1] > 0.95


def test_reversed_scores_are_a_note_once_the_event_is_named_and_noise_is_not_reversed():
    (finding,) = found(
        audit(TABLE.with_columns(-pl.col("risk")), predictions="risk", positive=1), "reversed-scores"
    )
    assert finding.severity == "note"
    assert (
        status(audit(TABLE.with_columns(pl.col("risk").shuffle(0)), predictions="risk"), "reversed-scores")
        == "passed"
    )


def priced(known, **options):
    table = TABLE.with_columns(worth=pl.when(known > ROW).then(20 * pl.col("fee")))
    return audit(table, value="worth", offer_cost=40, **options)


def test_a_value_that_is_mostly_blank_is_refused():
    with pytest.raises(trueup.InputError, match="`worth` is blank or undefined in 9"):
        priced(30)


@pytest.mark.parametrize(("known", "expected"), [(560, "flagged"), (780, "passed")])
def test_a_value_with_many_blanks_is_doubted(known, expected):
    assert status(priced(known, data_only=True), "blank-costs") == expected


@pytest.mark.parametrize(
    ("options", "about"), [({"weight": "size"}, "score"), ({"value": "size", "offer_cost": 40}, "money")]
)
def test_one_huge_weight_or_value_is_named_in_the_verdict(options, about):
    usual = TABLE.with_columns(size=np.random.default_rng(0).lognormal(6, 1, 800))
    options = {"predictions": "risk", "time": "@row", **options}
    assert status(audit(usual, **options), "dominant-rows") == "passed"

    def with_huge(row):
        return audit(
            usual.with_columns(size=pl.when(row == ROW).then(999_999_999).otherwise("size")), **options
        )

    report = with_huge(300)
    assert [each.about for each in report.doubts if each.check == "dominant-rows"] == [about]
    assert "1 row holds" in report.verdict
    clean = audit(usual, **options)
    assert report.metrics.roc_auc.value == pytest.approx(clean.metrics.roc_auc.value, abs=0.01)
    if about == "money":
        saving = clean.decision.saving_per_1000.value
        assert report.decision.saving_per_1000.value == pytest.approx(saving, rel=0.1)
    assert "doubt" in report.headline
    assert [(each.severity, each.columns) for each in found(with_huge(799), "dominant-rows")] == [
        ("note", ("size",))
    ]


@pytest.mark.parametrize(
    ("labels", "advice"),
    [
        (["Stayed", "Churned", "Joined"], 'pass `positive="Churned"`'),
        (["not churned", "voluntary churn", "new"], 'pass `positive="voluntary churn"`'),
        (["active", "cancelled", "lapsed"], "To count `cancelled` and `lapsed` together"),
        (["gold", "silver", "bronze"], r"name it with `positive`\.$"),
    ],
)
def test_three_labels_are_listed_and_only_an_event_word_is_suggested(labels, advice):
    table = TABLE[:60].with_columns(churn=np.repeat(labels, [30, 20, 10]))
    with pytest.raises(trueup.InputError, match=advice) as raised:
        audit(table)
    assert all(f"`{each}`" in str(raised.value) for each in labels)


@pytest.mark.parametrize("days", [1, 2, 90])
def test_a_cancellation_date_as_the_target_says_how_to_derive_a_label(days):
    dates = [date(2024, 1, 1) + timedelta(row % days) if row % 3 else None for row in range(800)]
    with pytest.raises(trueup.InputError, match=r"holds dates.*label that is 1 if `churn` falls") as raised:
        audit(TABLE.with_columns(churn=pl.Series(dates)))
    assert "2024" not in str(raised.value)


@pytest.mark.parametrize(
    "flags", [[], ["--time", "day"], ["--group", "id"], ["--value", "fee", "--offer-cost", "1"]]
)
@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_table_of_a_few_rows_can_be_checked(rows, flags, tmp_path, run_cli):
    lines = [f"c{row},{row + 0.5},2024-01-0{row + 1},{row % 2}" for row in range(rows)]
    (tmp_path / "few.csv").write_text("\n".join(["id,fee,day,churn", *lines]))
    status, out, _ = run_cli(
        "audit", tmp_path / "few.csv", "--target", "churn", "--data-only", "--out", tmp_path, *flags
    )
    assert (status, "small-sample" in out) == (0, True)


def test_a_table_of_two_rows_is_checked_and_called_too_small():
    report = audit(pl.DataFrame({"fee": [1, 2], "churn": [0, 1]}), data_only=True)
    assert [each.severity for each in found(report, "small-sample")] == ["warning"]
