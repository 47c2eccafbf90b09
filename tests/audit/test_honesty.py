"""The auditor must not leak."""

import json

import numpy as np
import polars as pl
import pytest

import trueup
from tests.support import full_run_only
from tests.tables import COSTS, audit, customers, found, marked, role, status
from trueup.results.questions import open_questions
from trueup.validation.splitters import Shuffled

TABLE = customers(1500).with_columns(
    total=pl.when(pl.col("tenure") > 0).then(pl.col("tenure") * pl.col("fee")),
    usage=pl.when(pl.col("calls") != 4).then("usage"),
)
LEAKY = TABLE.with_columns(refund=pl.col("churn") * pl.col("fee"), survey=marked(TABLE, 0.9, 0.04))


def choices(report, folder):
    """Everything in a report and its policy, less what is measured on the holdout or counted over all rows."""

    def without_holdout(part):
        if isinstance(part, dict):
            return {
                key: without_holdout(value)
                for key, value in part.items()
                if key not in ("holdout", "assumptions")
            }
        return [without_holdout(each) for each in part] if isinstance(part, list) else part

    report.save(folder)
    parts = ("models", "metrics", "calibration", "decision", "attribution")
    parts += ("leans_on", "dependence_start", "dependence", "without_suspects")
    policy = json.loads((folder / "policy.json").read_text())
    # The holdout may add a doubt, and so lower the conclusion. That chooses nothing.
    del policy["audited"]["conclusion"], policy["audited"]["doubts"]
    # Nor does the checksum by which `monitor` recognises the audited table.
    del policy["audited"]["reference"]["labels_checksum"]
    del policy["audited"]["reference"]["events_checksum"]
    return (
        without_holdout({part: report.to_dict()[part] for part in parts}),
        [(each.severity, each.columns, each.evidence) for each in found(report, "target-leak")],
        [(each.name, each.type, each.role) for each in report.data.columns],
        open_questions(report),
        policy,
    )


def spoiled(table, rows):
    """The table with other labels, amounts and levels in these rows, a new leak there, and the old leaks gone."""
    return table.with_columns(
        churn=pl.when(rows).then(1 - pl.col("churn")).otherwise("churn"),
        fee=pl.when(rows).then(pl.col("fee") * 40).otherwise("fee"),
        plan=pl.when(rows).then(pl.lit("all new")).otherwise("plan"),
        usage=pl.when(rows).then(pl.col("churn") * 9.0).otherwise("usage"),
        refund=pl.when(rows).then(0).otherwise("refund"),
    )


@pytest.mark.parametrize("forward", [True, False], ids=["time", "stratified"])
def test_the_holdout_influences_no_choice(forward, tmp_path, monkeypatch):
    split = Shuffled().holdout(TABLE["churn"].to_numpy(), 0)
    monkeypatch.setattr(Shuffled, "holdout", lambda *_: split)
    holdout = pl.int_range(1500) >= 1200 if forward else pl.int_range(1500).is_in(split.test.tolist())
    options = {
        **COSTS,
        "model": ["logistic", "lightgbm"],
        "imbalance": "weights",
        "time": "@row" if forward else None,
    }
    before, after = audit(LEAKY, **options), audit(spoiled(LEAKY, holdout), **options)
    assert (before.without_suspects.columns, role(before, "refund")) == (("survey",), "leak")
    assert len(before.dependence) > 1
    assert choices(before, tmp_path / "before") == choices(after, tmp_path / "after")
    assert abs(before.metrics.roc_auc.holdout - after.metrics.roc_auc.holdout) > 0.1


def test_a_test_file_influences_no_choice(tmp_path):
    """The second test set has other values and labels, another size, and copies of training rows."""
    table = LEAKY.with_columns(area_code=400 + pl.col("tenure") % 3)
    train, test = table[:800], table[800:]
    other = pl.concat(
        [spoiled(test, pl.lit(True)).with_columns(area_code=pl.int_range(700))[:400], train[:200]],
        how="vertical_relaxed",
    )
    options = {**COSTS, "model": ["logistic", "lightgbm"], "base_rate": 0.1, "capacity": 100}
    before, after = audit(train, test=test, **options), audit(train, test=other, **options)
    assert choices(before, tmp_path / "before") == choices(after, tmp_path / "after")
    assert abs(before.metrics.roc_auc.holdout - after.metrics.roc_auc.holdout) > 0.1


@pytest.mark.parametrize(
    "costs",
    [{"offer_cost": 50}, {"offer_cost": 400}, {"offer_cost": 50, "capacity": 0.2}],
    ids=["50", "400", "capacity"],
)
def test_shuffled_labels_give_chance_and_no_saving(costs):
    report = audit(TABLE.with_columns(pl.col("churn").shuffle(3)), value="24 * fee", **costs)
    assert report.metrics.roc_auc.low < 0.5 < report.metrics.roc_auc.high
    assert found(report, "no-lift")
    assert report.decision.chosen == report.decision.baseline
    assert report.decision.saving_per_1000.value == 0
    assert [each.saving_per_1000.value for each in report.decision.scenarios] == [0, 0]


def test_a_file_sorted_by_outcome_gives_ties_no_advantage():
    report = audit(TABLE.sort("churn", descending=True), value=1000, offer_cost=10, capacity=0.2)
    assert report.decision.policies["value-only"].caught == pytest.approx(0.2)


@full_run_only
def test_thousands_of_noise_columns_give_chance_no_formula_and_no_leak():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(486, 2000))).with_columns(churn=pl.Series(rng.random(486) < 0.27))
    report = audit(frame)
    assert report.metrics.roc_auc.low < 0.5 < report.metrics.roc_auc.high
    assert (status(report, "redundant-column"), status(report, "target-leak")) == ("passed", "passed")


def test_one_seed_gives_one_report_whatever_the_workers():
    one, two = (trueup.audit(TABLE, "churn", **COSTS, seed=4, jobs=jobs) for jobs in (1, 2))
    assert one.to_json() == two.to_json()
    assert audit(TABLE, seed=5).metrics.roc_auc.holdout != audit(TABLE, seed=4).metrics.roc_auc.holdout


def test_the_spelling_of_the_label_changes_no_number():
    small = customers(400)
    spellings = [
        ({0: "No", 1: "Yes"}, None),
        ({0: 1, 1: 2}, 2),
        ({0: False, 1: True}, None),
        ({0: 1, 1: 0}, 0),
    ]
    expected = audit(small, **COSTS)
    for mapping, positive in spellings:
        report = audit(
            small.with_columns(pl.col("churn").cast(pl.Int64).replace_strict(mapping)),
            positive=positive,
            **COSTS,
        )
        assert (report.metrics, report.decision) == (expected.metrics, expected.decision)
        assert report.data.positive.lower() == str(mapping[1]).lower()


def test_a_blank_label_is_left_out_and_counted():
    frame = customers(400).with_columns(pl.when(pl.int_range(400) >= 25).then("churn"))
    data = audit(frame, data_only=True).data
    assert (data.rows_read, data.rows, data.left_out) == (400, 375, {"blank `churn`": 25})
    assert data.positives == frame["churn"].sum()
