"""The advice of `monitor` on businesses whose changes are known."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import trueup
from tests.monitor.business import keeping_churners, monitor, month, probabilities, risk_of, unlabelled
from tests.tables import audit, found, status, true_risk
from trueup.demo import synthetic

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"


def statuses(report):
    return [each.status for each in report.monitor.periods]


def gain(frame, risk):
    return 0.3 * 24 * frame["fee"].to_numpy() * risk - 150


def test_an_unchanged_business_is_kept_and_each_period_has_its_own_figures(audited):
    months = [month(4), month(5)]
    report = monitor(audited, *reversed(months))
    assert (report.monitor.advice, report.findings, status(report, "model-decay")) == ("keep", (), "passed")
    assert [each.period for each in report.monitor.periods] == ["2025-05-01", "2025-06-01"]
    for period, frame in zip(report.monitor.periods, months, strict=True):
        p, y = probabilities(audited, frame), frame["churn"].to_numpy()
        assert (period.rows, period.roc_auc, period.predicted, period.observed) == pytest.approx(
            (4000, roc_auc_score(y, p), p.mean(), y.mean())
        )
        backtest = trueup.score(audited, frame, reasons="none", jobs=1).backtest
        assert period.saving_per_1000 == pytest.approx(backtest.saving / 4)


@pytest.mark.parametrize("shift", [0.6, -0.6])
def test_a_moved_level_gives_a_policy_with_the_true_risks(audited, shift):
    months = month(4), month(5, shift=shift), month(6, shift=shift)
    report = monitor(audited, *months)
    assert report.monitor.advice == "recalibrate"
    assert report.monitor.recalibration.periods == ("2025-06-01", "2025-07-01")
    assert report.monitor.recalibration.gain_per_1000 > 0
    assert ("--treated" in report.monitor.next_step) == (shift < 0)
    later = month(7, shift=shift)
    assert probabilities(report, later).mean() == pytest.approx(risk_of(later, shift).mean(), abs=0.015)
    # The month before the change must not count against the new level.
    assert monitor(report, *months, later).monitor.advice == "keep"
    assert monitor(report, month(7)).monitor.advice == "recalibrate"


def test_a_fall_in_auc_gets_retrain_with_what_the_true_risks_would_add(audited):
    later = month(5, 6000, decayed=True)
    report = monitor(audited, month(4), later)
    assert (report.monitor.advice, statuses(report)) == ("retrain", ["in-band", "auc-fell"])
    with pytest.raises(trueup.InputError, match="holds no policy"):
        trueup.score(report, later)
    true_gain = gain(later, risk_of(later, decayed=True))
    present = gain(later, probabilities(audited, later)) > 0
    possible = 1000 * np.mean(true_gain * (true_gain > 0) - true_gain * present)
    added = report.monitor.refit.gain_per_1000
    assert 0 < added.low < possible < added.high
    assert f"would add {added.value:,.0f} per 1,000 customers" in report.verdict


def test_a_column_that_went_blank_is_a_decay_that_a_refit_cannot_mend(audited):
    report = monitor(audited, month(4).with_columns(tenure=pl.lit(None, pl.Int64)))
    assert report.monitor.advice == "retrain"
    assert report.monitor.periods[0].drifted == ("tenure",)
    assert "lost its values" in report.monitor.reason
    assert "ranks no better" in report.monitor.next_step


def test_a_decay_that_has_passed_is_named_but_does_not_decide(audited):
    report = monitor(audited, month(4, decayed=True), month(5))
    assert (report.monitor.advice, statuses(report)) == ("keep", ["auc-fell", "in-band"])
    assert "outside the band in the period 2025-05-01" in report.monitor.reason


def test_other_customers_with_the_same_causes_drift_and_are_kept(audited):
    report = monitor(audited, month(4), month(5, usage=-1.0))
    assert report.monitor.advice == "keep"
    assert [each.drifted for each in report.monitor.periods] == [(), ("usage",)]
    assert found(report, "population-drift")[0].columns == ("usage",)


@pytest.mark.parametrize(("rows", "cause"), [(40, "few-events"), (150, "noise")])
def test_too_few_events_cannot_tell(audited, rows, cause):
    report = monitor(audited, month(4, rows))
    assert report.monitor.advice == "cannot-tell"
    assert "too few events" in report.verdict
    assert found(report, "insufficient-outcomes")[0].evidence["cause"] == cause
    assert status(report, "model-decay") == "not-applicable"


def test_small_periods_are_pooled_but_a_tiny_latest_one_is_not_passed(audited):
    assert monitor(audited, *(month(number, 150) for number in range(4, 12))).monitor.advice == "keep"
    assert monitor(audited, month(4), month(5, 30)).monitor.advice == "cannot-tell"
    assert monitor(audited, month(4, decayed=True), month(5, 30)).monitor.advice == "retrain"


def test_earlier_periods_do_not_pass_a_latest_one_that_is_small_and_looks_decayed(audited):
    assert "alone has too few events" in monitor(audited, month(4), month(5, 250)).monitor.reason
    report = monitor(audited, month(4), month(5, 250, decayed=True))
    assert report.monitor.advice != "keep"


def test_a_column_that_saw_the_outcome_does_not_pass_but_more_varied_customers_do(audited):
    leaked = month(4).with_columns(pl.col("usage") - 1.5 * pl.col("churn") + 0.45)
    report = monitor(audited, leaked)
    assert (report.monitor.advice, statuses(report)) == ("cannot-tell", ["cannot-tell"])
    assert found(report, "insufficient-outcomes")[0].evidence["cause"] == "too-good"
    frame = month(4, 8000)
    risk = true_risk(frame)
    varied = monitor(audited, frame.filter((risk < 0.1) | (risk > 0.5))).monitor
    assert (varied.advice, varied.ranking.observed > varied.ranking.expected + 0.08) == ("keep", True)


def test_reversed_outcomes_are_named_as_the_likely_cause(audited):
    report = monitor(audited, month(4, 500).with_columns(churn=1 - pl.col("churn")))
    assert "coded the other way round" in report.monitor.reason


def test_a_period_that_lost_its_dates_is_not_passed_over(audited):
    undated = month(5, decayed=True).with_columns(month=pl.lit(None, pl.Date))
    assert (
        "`month` is blank or unreadable in 4,000 rows" in monitor(audited, month(4), undated).monitor.reason
    )
    assert monitor(audited, month(4), undated.head(100)).monitor.advice == "keep"


def test_a_period_that_should_be_final_and_has_no_events_does_not_pass(audited):
    months = month(4), keeping_churners(month(5), 0)
    assert monitor(audited, *months, horizon="1m").monitor.advice == "keep"
    assert monitor(audited, *months, horizon="1m", as_of="2026-01-01").monitor.advice == "cannot-tell"


def test_without_labels_the_implied_figures_are_true_but_blind_to_new_causes(audited):
    frame = month(4, 10_000, usage=1.0)
    report = monitor(audited, frame.drop("churn"))
    (period,) = report.monitor.periods
    assert (report.monitor.advice, period.roc_auc, period.observed) == ("cannot-tell", None, None)
    assert period.drifted == ("usage",)
    assert period.implied.roc_auc == pytest.approx(roc_auc_score(frame["churn"], true_risk(frame)), abs=0.025)
    assert "no column `churn`" in report.verdict
    assert "cannot see a change in what causes churn" in report.verdict


def test_earlier_outcomes_do_not_pass_a_later_export_that_is_broken(audited):
    later = unlabelled(month(5))
    assert monitor(audited, month(4), later).monitor.advice == "keep"
    broken = later.with_columns(tenure=pl.lit(None, pl.Int64))
    assert monitor(audited, month(4), broken).monitor.advice == "cannot-tell"


def with_campaign(frame, audited, control_share):
    """The riskiest quarter is listed, and a contact saves 70% of those who would leave."""
    p, rng = probabilities(audited, frame), np.random.default_rng(5)
    listed, held = p > np.quantile(p, 0.75), rng.random(len(p)) < control_share
    arm = np.where(listed, np.where(held, "control", "contact"), "")
    saved = (arm == "contact") & (rng.random(len(p)) < 0.7)
    return frame.with_columns(pl.col("churn") * pl.Series(~saved).cast(pl.Int8), arm=pl.Series(arm))


def test_a_campaign_that_works_looks_like_decay_until_the_contacted_are_named(audited):
    frame = with_campaign(month(4, 6000), audited, 0)
    assert monitor(audited, frame).monitor.advice == "retrain"
    report = monitor(audited, frame, treated="arm")
    (period,) = report.monitor.periods
    assert (report.monitor.advice, period.rows, period.tested) == ("keep", 6000, 4500)
    assert period.saving_per_1000 is None
    assert found(report, "contacted-outcomes")[0].severity == "warning"
    decayed = with_campaign(month(4, 6000, decayed=True), audited, 0)
    assert monitor(audited, decayed, treated="arm").monitor.advice == "retrain"


def test_an_audit_of_the_uncontacted_is_not_lowered_a_second_time():
    def scored(number):
        frame = month(number, 6000).drop("month")
        return frame.with_columns(vendor=true_risk(frame), called=true_risk(frame) > 0.4)

    report = audit(scored(0).select("vendor", "called", "churn"), predictions="vendor", treated="called")
    ranking = monitor(report, scored(4)).monitor.ranking
    assert ranking.expected == pytest.approx(report.metrics.roc_auc.value, abs=0.02)


def test_a_control_group_gives_the_saving_of_the_untouched_month(audited):
    untouched = month(4, 20_000)
    report = monitor(audited, with_campaign(untouched, audited, 0.4), treated="arm")
    expected = monitor(audited, untouched).monitor.periods[0].saving_per_1000
    assert report.monitor.periods[0].saving_per_1000 == pytest.approx(expected, rel=0.1)
    assert found(report, "contacted-outcomes")[0].severity == "note"


@pytest.mark.parametrize(
    ("options", "advice", "severity"),
    [
        ({"horizon": "3m", "as_of": "2025-10-01"}, "keep", "note"),
        ({"horizon": "2m"}, "keep", "warning"),
        ({}, "cannot-tell", "warning"),
    ],
)
def test_labels_that_are_not_final_are_not_taken_for_a_new_level(audited, options, advice, severity):
    report = monitor(
        audited, month(6), keeping_churners(month(7), 2 / 3), keeping_churners(month(8), 1 / 3), **options
    )
    assert (report.monitor.advice, statuses(report)) == (advice, ["in-band", "not-final", "not-final"])
    assert found(report, "immature-labels")[0].severity == severity


def test_labels_that_are_not_final_do_not_hide_a_real_fall_in_auc(audited):
    assert (
        monitor(audited, keeping_churners(month(4, decayed=True), 2 / 3), horizon="2m").monitor.advice
        == "retrain"
    )


def test_a_low_rate_inside_the_horizon_is_a_new_level_only_once_it_is_declared_final(audited):
    low = month(4, shift=-0.6)
    assert monitor(audited, low, horizon="1m").monitor.advice == "cannot-tell"
    assert monitor(audited, low, horizon="1m", as_of="2025-06-01").monitor.advice == "recalibrate"


@pytest.mark.parametrize("stayers_labelled", [0.0, 0.3])
def test_a_month_in_which_mostly_churners_are_labelled_is_not_final(audited, stayers_labelled):
    frame = month(5)
    known = (pl.col("churn") == 1) | pl.Series(np.random.default_rng(0).random(len(frame)) < stayers_labelled)
    report = monitor(audited, month(4), frame.with_columns(pl.when(known).then(pl.col("churn"))))
    assert (report.monitor.advice, statuses(report)) == ("keep", ["in-band", "not-final"])


def test_a_few_blank_labels_cannot_explain_a_much_higher_rate(audited):
    frame = month(4, shift=0.8).with_columns(
        pl.when(pl.int_range(pl.len()) % 8 > 0).then(pl.col("churn")).alias("churn")
    )
    assert monitor(audited, frame).monitor.advice == "recalibrate"


def test_the_same_customers_every_month_count_once(audited):
    frame = month(4, 150)
    again = (frame.with_columns(month=month(number, 1)["month"][0]) for number in range(4, 12))
    report = monitor(audited, *again)
    assert (report.monitor.advice, report.rows) == ("cannot-tell", 1200)


@pytest.fixture(scope="module")
def vendor():
    frame = month(0).drop("month")
    return frame, audit(frame.with_columns(vendor=true_risk(frame)), predictions="vendor")


def test_an_outside_score_is_monitored_without_its_columns(vendor):
    def advice(frame, scores):
        table = frame.select("churn", renamed=scores)
        return monitor(vendor[1], table, predictions="renamed")

    same, decayed = month(4), month(4, decayed=True)
    assert advice(same, true_risk(same)).monitor.advice == "keep"
    report = advice(decayed, true_risk(decayed))
    assert (report.monitor.advice, report.monitor.refit) == ("retrain", None)
    rescaled = advice(same, expit(2 * logit(true_risk(same)))).monitor.recalibration
    assert rescaled.slope == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("changed", [lambda own: own.drop("customer_id"), lambda own: own.sort("fee")])
def test_the_audited_table_is_recognised_without_dates_by_its_order_or_its_customers(vendor, changed):
    frame, report = vendor
    again = monitor(report, changed(frame.with_columns(vendor=true_risk(frame))))
    assert again.monitor.advice == "cannot-tell"
    assert "the table that was audited" in again.verdict


def edited(policy, tmp_path, **audited):
    content = json.loads((policy / "policy.json").read_text())
    content["audited"] |= audited
    (tmp_path / "policy.json").write_text(json.dumps(content))
    return tmp_path


def test_a_model_that_never_worked_is_not_kept(policy, tmp_path):
    assert monitor(edited(policy, tmp_path, has_lift=False), month(4)).monitor.advice == "cannot-tell"


def test_the_audits_doubt_reaches_the_advice_and_the_page(policy, tmp_path):
    doubt = {"check": "target-leak", "severity": "warning", "about": "score", "reason": "`calls` may leak"}
    report = monitor(edited(policy, tmp_path, doubts=[doubt]), month(4))
    assert "in doubt: `calls` may leak" in report.verdict
    assert "<code>calls</code> may leak" in report.to_html().partition("<main>")[0]


def test_a_sample_with_the_audits_weights_is_not_a_new_level(policy, tmp_path):
    frame = month(4, 8000).filter((pl.col("churn") == 1) | (pl.int_range(pl.len()) % 4 == 0))
    weighted = edited(policy, tmp_path, weight="w")
    assert monitor(weighted, frame.with_columns(w=4 - 3 * pl.col("churn"))).monitor.advice == "keep"
    assert monitor(weighted, frame).monitor.advice == "recalibrate"


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_a_policy_of_format_1_is_monitored_and_recalibrated(model, tmp_path):
    rng, old = np.random.default_rng(0), FORMAT_1 / f"policy_{model}.json"
    people = synthetic.with_total_billed(synthetic.subscribers(8000, rng), rng).with_columns(churn=0)
    risk = probabilities(old, people)

    def outcomes(chance):
        return people.with_columns(churned=np.where(rng.random(len(risk)) < chance, "Yes", "No"))

    # The first release's audits were small, and their own AUC is all that they recorded.
    sharper = expit(1.5 * (logit(risk) - logit(risk).mean()) + logit(risk).mean() + 0.9)
    report = monitor(old, outcomes(sharper), out=tmp_path)
    assert report.monitor.advice == "recalibrate"
    assert any("does not record the noise" in each for each in report.notes)
    assert probabilities(tmp_path, people).mean() == pytest.approx(sharper.mean(), abs=0.02)
    assert monitor(old, outcomes(0.2)[:2000]).monitor.advice == "retrain"
