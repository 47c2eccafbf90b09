"""`trueup monitor` as a command: its input, its files and its page, and the same finding in `score`."""

import json

import polars as pl
import pytest

import trueup
from tests.monitor.business import monitor, month, unlabelled
from tests.tables import found, status


def test_the_command_writes_the_report_and_a_policy_that_scores(policy, run_cli, tmp_path):
    table, out = tmp_path / "later.csv", tmp_path / "out"
    month(4, shift=0.6).write_csv(table)
    code, printed, _ = run_cli("monitor", policy, table, "--out", out, "--json", "--jobs", 1)
    stored = json.loads(printed)["monitor"]
    assert (code, stored["advice"]) == (0, "recalibrate")
    assert {"period", "rows", "roc_auc", "predicted", "observed", "saving_per_1000"} <= stored["periods"][
        0
    ].keys()
    assert trueup.Report.load(out).monitor.advice == "recalibrate"
    assert status(trueup.score(out, table, reasons="none", jobs=1), "model-decay") == "passed"

    # A policy from an earlier run must not pass for the result of this one.
    month(5).write_csv(table)
    code, printed, _ = run_cli("monitor", policy, table, "--out", out, "--fail-on", "warning")
    assert (code, printed.split(".")[0]) == (0, "Keep the model")
    assert sorted(each.name for each in out.iterdir()) == ["policy.json.old", "report.html", "report.json"]


@pytest.mark.parametrize("frame", [month(4, shift=0.6), month(4, 30)], ids=["changed", "unknown"])
def test_only_keep_passes_a_gate_on_warnings(policy, run_cli, tmp_path, frame):
    frame.write_csv(tmp_path / "later.csv")
    (tmp_path / "gate.toml").write_text('[monitor]\nfail-on = "warning"\n')
    assert run_cli("monitor", policy, tmp_path / "later.csv", "--config", tmp_path / "gate.toml")[0] == 1


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (month(3, 200), [], "from before the audit ended: its `month` runs to 2025-04-01"),
        (
            month(3, 200).with_columns(month=45748),
            [],
            "holds numbers, which cannot be compared with the audit's",
        ),
        (month(4, 200), ["--time", "mont"], "--time: there is no column `mont`. Did you mean `month`?"),
        (month(4, 200), ["--time", "plan"], "is not a date"),
        (month(4, 200), ["--treated", "called"], "--treated: there is no column `called`"),
        (month(4, 200), ["--treated", "plan"], "must say yes or no"),
        (month(4, 200), ["--as-of", "2025-09-01"], "--as-of needs `--horizon`"),
        (month(4, 200).drop("month"), ["--horizon", "3m"], "--horizon needs `--time COL`"),
        (month(4, 200).drop("calls"), [], "lacks 1 column that the policy needs: `calls`"),
        (month(4, 200).with_columns(churn=pl.col("plan")), [], "`churn` is not coded as in the audit"),
    ],
)
def test_bad_input_gets_one_message(policy, run_cli, tmp_path, frame, flags, message):
    frame.write_csv(tmp_path / "later.csv")
    code, printed, errors = run_cli("monitor", policy, tmp_path / "later.csv", *flags)
    assert (code, printed, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_a_policy_of_uplift_is_refused(tmp_path):
    (tmp_path / "policy.json").write_text('{"format": 1, "kind": "uplift"}')
    with pytest.raises(trueup.InputError, match="comes from `trueup uplift`"):
        monitor(tmp_path, month(4, 200))


def test_the_monitored_policy_is_never_replaced(policy, run_cli):
    before = (policy / "policy.json").read_bytes()
    with pytest.raises(trueup.InputError, match="holds the policy that is monitored"):
        monitor(policy / "policy.json", month(4, shift=0.6), out=policy)
    assert run_cli("monitor", policy, "later.csv", "--out", policy)[0] == 2
    assert (policy / "policy.json").read_bytes() == before


def test_rows_that_the_audit_covered_are_left_out_and_counted(audited):
    report = monitor(audited, month(3, 500), month(4))
    assert ([each.period for each in report.monitor.periods], report.rows) == (["2025-05-01"], 4000)
    assert list(report.left_out.values()) == [500]


def test_without_the_time_column_the_table_is_one_period_and_says_so(audited):
    report = monitor(audited, month(4).drop("month"))
    assert [each.period for each in report.monitor.periods] == ["all"]
    assert "lacks the audit's time column `month`" in report.notes[0]


def test_days_are_grouped_into_months_and_many_numbers_into_spans(audited):
    frame = month(4, 610).with_columns(day=pl.int_range(pl.len()))
    frame = frame.with_columns(pl.col("month") + pl.duration(days=pl.col("day") // 10))
    assert [each.rows for each in monitor(audited, frame).monitor.periods] == [310, 300]
    spans = monitor(audited, frame, time="day").monitor.periods
    assert (len(spans), sum(each.rows for each in spans)) == (12, 610)


def test_one_customers_date_is_not_shown_as_a_period(audited):
    report = monitor(audited, month(4, 300), month(9, 1))
    assert [each.rows for each in report.monitor.periods] == [301]
    assert "2025-10" not in report.to_json()


def test_a_cost_that_is_given_replaces_the_policys(audited):
    report = monitor(audited, month(4), offer_cost=10_000)
    assert (report.monitor.periods[0].saving_per_1000, report.monitor.audited_saving_per_1000) == (0, None)


@pytest.fixture(scope="module")
def eventful(audited):
    return monitor(audited, month(4), month(5, decayed=True), unlabelled(month(6, usage=1.0)))


def test_the_terminal_shows_measured_and_implied_figures_apart(eventful):
    measured, _, implied = repr(eventful).partition("Periods without final outcomes")
    assert "2025-06-01  AUC fell" in measured
    assert "2025-07-01  no outcomes" in implied
    assert "`usage`  2025-07-01" in implied
    assert eventful.tables()["periods"]["status"].to_list() == ["in-band", "auc-fell", "unlabelled"]


def test_the_page_fits_a_phone_and_shows_the_advice_the_band_and_the_drift(eventful, visit, tmp_path):
    eventful.save(tmp_path)
    page = visit(tmp_path / "report.html", viewport={"width": 390, "height": 800})
    assert page.inner_text("h1") == "Retrain the model"
    assert "below the audited band in 1 of 2 tested periods" in page.inner_text("#figure-auc")
    assert "usage drifted in the period 2025-07-01" in page.inner_text("#figure-drift")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(("change", "about"), [({"decayed": True}, "score"), ({"shift": -0.6}, "money")])
def test_score_raises_the_same_finding_and_doubts_its_saving(audited, change, about):
    frame = month(4, **change)
    report = trueup.score(audited, frame, reasons="none", jobs=1)
    assert found(report, "model-decay") == found(monitor(audited, frame), "model-decay") != []
    assert [each.about for each in report.doubts] == [about]
    assert "That saving is in doubt" in report.verdict


def test_score_tests_every_period_of_a_history_and_not_only_the_latest_rows(audited):
    first = month(4, decayed=True)
    latest = unlabelled(month(5)).with_columns(first["customer_id"])
    assert found(trueup.score(audited, pl.concat([first, latest]), reasons="none", jobs=1), "model-decay")


@pytest.mark.parametrize(
    ("frame", "expected"),
    [(month(4), "passed"), (month(4, 100), "not-applicable"), (month(3, decayed=True), "not-applicable")],
    ids=["unchanged", "small", "before the audit"],
)
def test_score_passes_only_a_table_that_could_have_failed(audited, frame, expected):
    assert status(trueup.score(audited, frame, reasons="none", jobs=1), "model-decay") == expected
