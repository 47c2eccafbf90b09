"""`--test`: the user's own test set is the holdout, and is checked against the training table."""

import hashlib
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import trueup
from tests.tables import COSTS, audit, customers, found, status, true_risk

CHECKS = [f"holdout-{name}" for name in ("copies", "overlap", "order", "shift", "size")]


def with_extras(frame):
    return frame.with_columns(area_code=400 + pl.col("tenure") % 3, paper=pl.col("calls") % 2 == 0)


TRAIN, TEST = with_extras(customers(700)), with_extras(customers(500, seed=1))


def severities(report, check):
    return [each.severity for each in found(report, check)]


def scored(train, test, **options):
    """An audit of the true risk, which fits no model."""
    train, test = (each.with_columns(risk=true_risk(each)) for each in (train, test))
    return audit(train, test=test, predictions="risk", **options)


@pytest.fixture(scope="module")
def sound():
    return audit(TRAIN, test=TEST, **COSTS)


def test_a_sound_test_set_is_the_holdout_and_is_scored_by_the_saved_model(sound, tmp_path):
    assert [status(sound, each) for each in CHECKS] == [
        "passed",
        "passed",
        "not-applicable",
        "passed",
        "passed",
    ]
    assert (sound.data.rows, sound.protocol.development_rows, sound.protocol.sealed_rows) == (700, 700, 500)
    trueup.score(sound, TEST.drop("churn"), out=tmp_path / "list.csv")
    listed = pl.read_csv(tmp_path / "list.csv").join(TEST, on="customer_id")
    auc = sound.protocol.test_file.roc_auc
    assert (
        auc.value
        == sound.metrics.roc_auc.holdout
        == pytest.approx(roc_auc_score(listed["churn"], listed["probability"]), abs=1e-4)
    )
    assert 0.03 < auc.value - auc.low < 0.06
    assert f"{auc.value:.3f}" in sound.verdict


def test_the_checks_do_not_apply_without_a_test_set():
    report = audit(TRAIN, data_only=True)
    assert {status(report, each) for each in CHECKS} == {"not-applicable"}
    assert report.protocol.test_file is None


def test_a_file_that_is_written_differently_gives_the_same_result(sound, tmp_path, run_cli):
    TRAIN.write_csv(tmp_path / "train.csv")
    other = TEST.with_columns(
        pl.col("plan").str.to_uppercase(),
        churn=pl.col("churn").replace_strict({0: "No", 1: "Yes"}),
        paper=pl.col("paper").cast(pl.Int8),
        note=pl.lit("x"),
    )
    other = other.drop("customer_id").rename({"fee": "Fee "})
    other.select(other.columns[::-1]).write_csv(tmp_path / "test.csv", separator=";")
    files = (tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "out")
    costs = ("--value", "24 * fee", "--offer-cost", 50, "--decimal", "point")
    assert run_cli("audit", *files, *costs, "--target", "churn", "--model", "logistic", "--jobs", 1)[0] == 0
    report = trueup.Report.load(tmp_path / "out")
    assert (report.metrics, report.decision) == (sound.metrics, sound.decision)
    recorded = report.protocol.test_file
    assert (recorded.name, recorded.sha256) == ("test.csv", hashlib.sha256(files[2].read_bytes()).hexdigest())
    assert status(report, "holdout-overlap") == "not-applicable"
    assert all(name in " ".join(report.protocol.notes) for name in ("`customer_id`", "`note`"))


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (TRAIN, {}, "same contents as the training table"),
        (TEST.drop("churn"), {}, "`churn` is missing.*`trueup score`"),
        (TEST.with_columns(churn=pl.lit(None, pl.Int8)), {}, "`churn` is blank in every row"),
        (TEST.with_columns(pl.col("churn") + 1), {}, "has `2`, where the training table has `1` and `0`"),
        (TEST.with_columns(churn=pl.lit("gone")), {}, "has `gone`"),
        (TEST.drop("fee"), COSTS, "`fee` is missing, and `value` needs it"),
        (TEST.drop("customer_id"), {"group": "customer_id"}, "`group` needs it"),
        (
            TEST.rename({"usage": "usages"}),
            {},
            "`usage` is missing, and the model uses it. Did you mean `usages`",
        ),
        (TEST.with_columns(tenure=pl.lit("long")), {}, "`tenure` does not hold numbers"),
        (TEST.with_columns(usage=None), {}, "`usage` is blank in every row, and the model uses it"),
        (TEST.clear(), {}, "no (data )?rows"),
        ("absent.csv", {}, "absent.csv"),
    ],
)
def test_a_test_set_that_cannot_serve_gets_one_message(test, options, message):
    with pytest.raises(trueup.InputError, match=f"^`test`: .*{message}"):
        audit(TRAIN, test=test, **options)


@pytest.mark.parametrize("options", [{}, {"base_rate": 0.05, "capacity": 0.1}])
@pytest.mark.parametrize("test", [TEST[:1], TEST[:12], TEST.filter(churn=1)], ids=["one", "few", "one class"])
def test_a_tiny_or_one_class_test_set_is_doubted(test, options):
    report = scored(TRAIN, test, **COSTS, **options)
    assert (severities(report, "holdout-size"), report.conclusion) == (["warning"], "doubtful")
    auc = report.protocol.test_file.roc_auc
    assert auc.value is None if test["churn"].n_unique() == 1 else auc.high - auc.low > 0.3
    assert "your test set" in report.to_html()


def test_copies_under_new_identifiers_make_the_score_unreal():
    copies = TRAIN[:300].with_columns(pl.col("customer_id") + "n")
    report = audit(TRAIN, test=pl.concat([TEST[:300], copies]), model="lightgbm")
    (finding,) = found(report, "holdout-copies")
    assert (finding.severity, finding.evidence["rows"], report.conclusion) == ("error", 300, "invalid")
    assert finding.evidence["auc_with"] - finding.evidence["auc_without"] > 0.05
    recorded = report.protocol.test_file
    assert recorded.roc_auc_unshared < recorded.roc_auc.value - 0.05
    assert "is not real" in report.verdict


@pytest.mark.parametrize(("copied", "expected"), [(0, []), (400, ["warning"])])
def test_rows_that_are_equal_by_chance_are_no_copies(copied, expected):
    train, test = (each.select("tenure", "calls", "plan", "churn") for each in (TRAIN, TEST))
    report = audit(train, test=pl.concat([test[copied:], train[:copied]]), data_only=True)
    assert severities(report, "holdout-copies") == expected


def test_a_single_copy_is_a_note():
    report = audit(TRAIN, test=pl.concat([TEST, TRAIN[:1]]), data_only=True)
    assert (severities(report, "holdout-copies"), severities(report, "holdout-overlap")) == (["note"], [])


def monthly():
    """Four months of 300 customers, whose label never changes."""
    rng = np.random.default_rng(0)
    months = [
        customers(300).with_columns(month=date(2024, month, 1), calls=rng.poisson(2, 300))
        for month in (1, 2, 3, 4)
    ]
    return pl.concat(months).with_columns(usage=pl.col("usage") + rng.normal(0, 0.01, 1200))


@pytest.mark.parametrize(("group", "expected"), [("customer_id", "error"), (None, "warning")])
def test_shared_customers_are_measured(group, expected):
    table = monthly().drop("month")
    (finding,) = found(audit(table[:900], test=table[900:], group=group), "holdout-overlap")
    assert (finding.severity, finding.columns, finding.evidence["share"]) == (expected, ("customer_id",), 1)
    assert finding.evidence["auc_with"] - finding.evidence["auc_without"] > 0.1


def test_the_same_customers_in_a_later_month_are_no_fault():
    table = monthly()
    report = audit(table[:900], test=table[900:], group="customer_id", time="month", data_only=True)
    assert [status(report, each) for each in CHECKS[:3]] == ["passed"] * 3


def test_two_files_that_each_number_their_own_rows_share_no_customer():
    train, test = (each.with_columns(customer_id=pl.int_range(pl.len())) for each in (TRAIN, TEST))
    assert status(audit(train, test=test, data_only=True), "holdout-overlap") == "passed"


@pytest.mark.parametrize(("horizon", "expected"), [("1m", []), ("2m", ["warning"])])
def test_training_outcomes_must_be_final_when_the_test_set_begins(horizon, expected):
    table = monthly()
    report = audit(
        table[:900], test=table[900:], time="month", horizon=horizon, as_of="2025-01-01", data_only=True
    )
    assert severities(report, "holdout-order") == expected
    assert [each.evidence["share"] for each in found(report, "holdout-order")] == [
        pytest.approx(1 / 3)
    ] * len(expected)


def dated(drifts):
    """Daily rows. If it `drifts`, the effect of `usage` changes its sign every 60 days."""
    rng, table = np.random.default_rng(0), customers(1500)
    day = rng.integers(0, 360, 1500)
    margin = 3 * table["usage"].to_numpy() * ((-1) ** (day // 60) if drifts else 1)
    return table.with_columns(
        day=pl.Series([date(2024, 1, 1) + timedelta(int(each)) for each in day]),
        plan=pl.Series([f"wave {each // 60}" for each in day]),
        churn=pl.Series(margin + rng.logistic(size=1500) > 0),
    )


@pytest.mark.parametrize(
    ("drifts", "time", "expected"), [(True, "day", "error"), (True, None, "warning"), (False, None, "note")]
)
def test_a_random_split_of_dated_rows_is_judged_by_its_effect(drifts, time, expected):
    table = dated(drifts)
    assert severities(audit(table[:1000], test=table[1000:], time=time), "holdout-order") == [expected]


@pytest.mark.parametrize(("column", "expected"), [("usage", "warning"), ("fee", "note")])
def test_a_shifted_column_is_a_warning_if_the_score_moves(column, expected):
    (finding,) = found(scored(TRAIN, TEST.with_columns(pl.col(column).abs() * 100)), "holdout-shift")[:1]
    assert (finding.columns, finding.severity) == ((column,), expected)


def test_a_balanced_test_set_casts_doubt_on_the_money():
    balanced = with_extras(customers(1500, seed=1)).group_by("churn", maintain_order=True).head(250)
    report = scored(TRAIN, balanced, **COSTS)
    (finding,) = found(report, "holdout-shift")
    assert (finding.evidence["rate_test"], finding.evidence["rate_training"]) == (
        0.5,
        pytest.approx(TRAIN["churn"].mean()),
    )
    assert [each.about for each in report.doubts if each.check == "holdout-shift"] == ["money"]


def test_a_pipeline_gets_the_raw_columns_of_both_frames():
    pandas = pytest.importorskip("pandas")
    train, test = (pandas.DataFrame(each.to_dict(as_series=False)) for each in (TRAIN, TEST))
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["usage", "paper"]))
    pipeline = make_pipeline(columns, LogisticRegression())
    report = audit(train, test=test[test.columns[::-1]], model=pipeline)
    expected = roc_auc_score(test["churn"], pipeline.fit(train, train["churn"]).predict_proba(test)[:, 1])
    assert report.protocol.test_file.roc_auc.value == pytest.approx(expected)
