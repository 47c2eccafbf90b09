from datetime import date

import numpy as np
import polars as pl
import pytest

import trueup
from tests.tables import COSTS, audit, customers, found, role, status, true_risk
from trueup import InputError
from trueup.data.periods import Clock
from trueup.data.reading import read_table
from trueup.demo import simulation

SNAPSHOTS = {"target": "churned", "group": "customer_id", "time": "snapshot"}
AS_OF = simulation.month(14)
HISTORY = simulation.simulate(1500, 14, 3, np.random.default_rng(0))
EXTRACT = simulation.as_extracted(HISTORY, AS_OF)


@pytest.fixture(scope="module")
def monthly():
    return audit(
        EXTRACT, **SNAPSHOTS, horizon="3m", as_of=AS_OF, value="12 * monthly_fee", offer_cost=2, capacity=60
    )


def test_open_outcomes_are_left_out_churners_too_and_a_gap_is_kept(monthly):
    final = EXTRACT.filter(pl.col("snapshot") <= simulation.month(11))
    assert (monthly.data.rows, monthly.data.positives) == (len(final), (final["churned"] == "Yes").sum())
    assert monthly.data.left_out == {"outcome still open on 2025-03-01": 3000}
    assert (monthly.protocol.sealed_rows, monthly.protocol.gap_rows) == (3000, 3000)
    rates = final.group_by("snapshot", maintain_order=True).agg((pl.col("churned") == "Yes").mean())[
        "churned"
    ]
    assert [period.rate for period in monthly.data.periods] == pytest.approx(rates.to_list())


def test_a_sound_forward_test_raises_no_alarm(monthly):
    for check in ("group-overlap", "duplicate-rows", "rows-after-churn", "immature-labels", "target-leak"):
        assert status(monthly, check) == "passed", check


def test_the_capacity_is_for_each_period(monthly):
    decision = monthly.decision
    assert decision.policies["expected-value"].contacted == pytest.approx(60 / 1500)
    assert decision.top.precision.low < decision.top.precision.value < decision.top.precision.high
    assert decision.top.value_caught.value > 60 / 1500
    assert decision.sweep.threshold[0] == 0.0025


def test_score_keeps_each_customers_latest_row(monthly):
    recent = EXTRACT.filter(pl.col("snapshot") >= simulation.month(12)).drop("churned")
    report = trueup.score(monthly, recent.sample(fraction=1, shuffle=True, seed=0))
    latest = recent.unique("customer_id", keep="last")
    assert (report.rows, report.contacted) == (len(latest), 60)
    expected = trueup.score(monthly, latest).tables()["contacts"]
    assert (
        report.tables()["contacts"]
        .select("customer_id", "probability")
        .equals(expected.select("customer_id", "probability"))
    )
    with pytest.raises(InputError, match="add the column `snapshot`"):
        trueup.score(monthly, recent.drop("snapshot"))


def test_score_warns_of_customers_who_are_missing_from_the_latest_snapshot(monthly):
    history = EXTRACT.drop("churned")
    (finding,) = found(trueup.score(monthly, history, reasons="none"), "stale-rows")
    assert (finding.severity, finding.evidence["count"]) == (
        "warning",
        history["customer_id"].n_unique() - 1500,
    )
    today = history.filter(pl.col("snapshot") == simulation.month(13))
    assert status(trueup.score(monthly, today, reasons="none"), "stale-rows") == "passed"


def test_a_date_that_stops_at_the_outcome_is_found_against_the_time_column():
    history = simulation.as_extracted(simulation.simulate(600, 12, 1, np.random.default_rng(0)), AS_OF)
    frame = history.with_columns(last_seen=pl.col("snapshot").max().over("customer_id"))
    report = audit(frame, **SNAPSHOTS)
    assert [each.columns for each in found(report, "target-leak")] == [("last_seen", "snapshot")]
    assert report.conclusion == "invalid"


@pytest.mark.parametrize("flags", [SNAPSHOTS, {"target": "churned"}], ids=["named", "unasked"])
def test_a_falling_tail_is_flagged(flags):
    (finding,) = found(audit(EXTRACT, **flags, data_only=True), "immature-labels")
    assert finding.evidence["rate_last"] < finding.evidence["rate_before"] / 2
    assert finding.evidence["periods"] <= 2


def test_an_unchanged_customer_in_a_later_month_is_not_a_copy():
    frame = pl.concat(
        customers(200).with_columns(month=n, churn=pl.col("churn") * (n == 5)) for n in range(6)
    )
    assert (
        status(audit(frame, group="customer_id", time="month", data_only=True), "duplicate-rows") == "passed"
    )


def test_rows_after_a_customers_churn_are_counted():
    gone = HISTORY.filter(pl.col("left_by") <= simulation.month(5)).unique(
        "customer_id", keep="last", maintain_order=True
    )
    ghosts = simulation.as_extracted(gone.head(25).with_columns(snapshot=simulation.month(8)), AS_OF)
    report = audit(pl.concat([EXTRACT, ghosts]), **SNAPSHOTS, horizon="3m", as_of=AS_OF, data_only=True)
    assert found(report, "rows-after-churn")[0].evidence == {"count": 25, "positives": 25, "customers": 25}
    report = audit(
        pl.concat([EXTRACT, ghosts]), **SNAPSHOTS, horizon="3m", as_of=AS_OF, data_only=True, returning=True
    )
    assert not found(report, "rows-after-churn")


def test_rows_that_an_outside_model_may_have_seen_are_left_out():
    frame = EXTRACT.with_columns(p=HISTORY["monthly_risk"])
    report = audit(frame, **SNAPSHOTS, predictions="p", trained_until="2024-06-01")
    assert (report.data.rows, report.data.periods[0].start) == (8 * 1500, "2024-07-01")


@pytest.mark.parametrize(
    ("cells", "horizon", "closes"),
    [
        ([date(2024, 1, 31)], "1m", "2024-02-29"),
        (["2024-Q4"], "90d", "2024-12-30"),
        (["2024-03"], "2 weeks", "2024-03-15"),
        ([202412], "1y", "2025-12-01"),
        ([7], "3", "10"),
    ],
)
def test_horizons_follow_the_calendar(cells, horizon, closes):
    clock = Clock.of(read_table(pl.DataFrame({"when": cells, "x": [1]})), "when")
    assert clock.spell(clock.after(horizon)[0]) == closes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"base_rate": 1.5}, "between 0 and 1"),
        ({"base_rate": 0.1, "weight": "age"}, "Pass one of them"),
        ({"weight": "late_payments"}, "0 or negative"),
        ({"horizon": "3y"}, "leaves no period to test on"),
        ({"horizon": "6m"}, "leaves no period to test on"),
        ({"horizon": "soon"}, "not a span"),
        ({"horizon": "3m", "as_of": "03/04/2025"}, "not a date"),
        ({"horizon": "3m", "time": None}, "needs `time`"),
        ({"trained_until": "2024-05-01"}, "is for `predictions`"),
        ({"incentive": 5}, "needs `value`"),
        ({"value": 9, "offer_cost": 1, "uptake": 0.5}, "needs `incentive`"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        audit(EXTRACT, **{**SNAPSHOTS, **options})


def test_an_extract_with_its_base_rate_gives_the_populations_probabilities_and_cost():
    full = customers(40_000, intercept=-4.6)
    extract = full.filter((pl.col("churn") == 1) | (pl.int_range(40_000) % 10 == 0))
    report = audit(extract, base_rate=full["churn"].mean(), **COSTS, capacity=400)
    assert extract["churn"].mean() > 6 * full["churn"].mean()
    assert report.data.base_rate == pytest.approx(full["churn"].mean())
    assert report.decision.capacity == pytest.approx(0.01)
    nobody = report.decision.policies["nobody"].cost_per_1000
    assert nobody.low < 1000 * (24 * full["fee"] * full["churn"]).mean() < nobody.high
    later = customers(3000, seed=9, intercept=-4.6)
    scored = trueup.score(report, later)
    assert scored.mean_probability == pytest.approx(true_risk(later, -4.6).mean(), rel=0.1)
    assert status(scored, "population-drift") == "passed"

    ratio = (full["churn"] == 0).sum() / (extract["churn"] == 0).sum()
    weighted = audit(
        extract.with_columns(w=pl.when(pl.col("churn") == 1).then(1).otherwise(ratio)),
        weight="w",
        **COSTS,
        capacity=400,
    )
    assert weighted.metrics.brier.value == pytest.approx(report.metrics.brier.value)
    assert role(weighted, "w") == "weight"


def test_contacted_customers_are_left_out_with_a_warning():
    frame = customers(900).with_columns(arm=pl.Series(["contact", "control", None] * 300))
    report = audit(frame, treated="arm")
    assert (report.data.rows, report.data.left_out, role(report, "arm")) == (
        600,
        {"contacted": 300},
        "treated",
    )
    assert "may not be typical" in found(report, "treated-rows")[0].message
    assert status(audit(frame.with_columns(arm=0), treated="arm", data_only=True), "treated-rows") == "passed"


def test_an_incentive_is_paid_to_the_saved_and_to_the_uptake_of_stayers():
    frame = customers(1000)
    report = audit(frame, time="@row", value=1000, offer_cost=2, incentive=40, uptake=0.25, save_rate=0.3)
    rate = frame.tail(200)["churn"].mean()
    by_hand = 2 + rate * (0.7 * 1000 + 0.3 * 40) + (1 - rate) * 0.25 * 40
    assert report.decision.policies["everyone"].cost_per_1000.holdout == pytest.approx(1000 * by_hand)
