import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

import trueup
from tests.tables import COSTS, audit, customers, true_risk
from trueup import InputError
from trueup.decision.policy import checksum

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format_1"
TABLE = customers(1500).with_columns(
    total=pl.when(pl.col("tenure") > 0).then((pl.col("tenure") * pl.col("fee")).round(2)),
    agent=pl.when(pl.int_range(1500) < 3).then(pl.lit("Zebedee Quill")).otherwise(pl.lit("web")),
)


@pytest.fixture(scope="module", params=["logistic", "lightgbm"])
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    report = audit(TABLE, model=request.param, imbalance="weights", time="@row", **COSTS)
    (folder / "policy.json").write_text(report._files["policy.json"])
    return report, folder / "policy.json"


def probabilities(policy, frame):
    listed = trueup.score(policy, frame).tables()["contacts"]
    return (
        frame.select("customer_id")
        .join(listed, on="customer_id", maintain_order="left")["probability"]
        .to_numpy()
    )


def test_the_reloaded_policy_gives_the_holdout_the_reported_scores(saved):
    report, policy = saved
    holdout = TABLE.tail(300)
    scored = trueup.score(policy, holdout)
    assert scored.backtest.roc_auc == report.metrics.roc_auc.holdout
    assert scored.backtest.brier == report.metrics.brier.holdout
    assert brier_score_loss(holdout["churn"], probabilities(policy, holdout)) == pytest.approx(
        report.metrics.brier.holdout, abs=1e-15
    )
    assert scored.backtest.saving * 1000 / 300 == pytest.approx(report.decision.saving_per_1000.holdout)


def test_column_order_spelling_and_company_change_no_probability(saved, tmp_path):
    _, policy = saved
    new = TABLE.head(40)
    expected = probabilities(policy, new)
    respelt = (
        new.select(reversed(new.columns))
        .with_columns(pl.col("plan").str.to_uppercase())
        .rename({"fee": " FEE "})
    )
    assert list(probabilities(policy, respelt)) == list(expected)
    for row in (0, 17):
        new[row].write_csv(tmp_path / "one.csv")
        assert (
            trueup.score(policy, tmp_path / "one.csv").tables()["contacts"]["probability"].item()
            == expected[row]
        )


def test_a_policy_holds_no_row_and_no_rare_name(saved):
    text = saved[1].read_text()
    assert "Zebedee" not in text
    assert not any(key in text for key in TABLE["customer_id"])
    assert all(probe["cells"][1] not in set(TABLE["fee"]) for probe in json.loads(text)["probes"])


def rewritten(policy, tmp_path, change, reseal=False):
    content = json.loads(policy.read_text())
    change(content)
    if reseal:
        content["checksum"] = checksum(json.dumps(content))
    (tmp_path / "changed.json").write_text(json.dumps(content, sort_keys=True))
    return tmp_path / "changed.json"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda policy: policy.update(format=3), "newer trueup"),
        (lambda policy: policy.pop("format"), "no format version"),
        (lambda policy: policy.pop("calibrator"), "damaged.*calibrator"),
        (lambda policy: policy["encoding"]["columns"].pop(), "changed after it was saved"),
        (lambda policy: policy["costs"].update(save_rate=7), "damaged.*from 0 to 1"),
        (lambda policy: policy["rule"].update(name="half"), "damaged.*threshold"),
        (
            lambda policy: policy["rule"].update(name="half", threshold=50),
            "damaged.*threshold is not a share",
        ),
        (lambda policy: policy["rule"].update(base_rate=1e308), "damaged.*base rate"),
        (lambda policy: policy["audited"].update(base_rate=-1), "damaged.*base rate"),
        (lambda policy: policy["costs"]["value"].update(fill=-1), "damaged.*fill"),
    ],
)
def test_a_damaged_or_newer_policy_is_refused_with_the_reason(saved, tmp_path, change, reason):
    with pytest.raises(InputError, match=reason):
        trueup.score(rewritten(saved[1], tmp_path, change), TABLE)


def test_a_policy_that_scores_its_check_rows_differently_is_refused(saved, tmp_path):
    def nudge(policy):
        policy["probes"][0]["raw"] += 1e-6

    with pytest.raises(InputError, match="check rows are off by 1e-06"):
        trueup.score(rewritten(saved[1], tmp_path, nudge, reseal=True), TABLE)


def test_a_cut_file_and_a_report_are_not_policies(saved, tmp_path):
    (tmp_path / "cut.json").write_text(saved[1].read_text()[:900])
    with pytest.raises(InputError, match="damaged"):
        trueup.score(tmp_path / "cut.json", TABLE)
    with pytest.raises(InputError, match="It is a report"):
        trueup.score(saved[0].save(tmp_path / "report.json")[0], TABLE)


def test_a_reformatted_policy_with_edited_costs_still_opens(saved, tmp_path):
    edited = rewritten(saved[1], tmp_path, lambda policy: policy.update(capacity=10))
    assert trueup.score(edited, TABLE).contacted == 10


def test_an_estimators_policy_also_calibrates_a_column_of_its_scores():
    report = audit(TABLE, model="tree", **COSTS)
    scored = trueup.score(report, TABLE.select("fee", p=pl.Series(true_risk(TABLE))), predictions="p")
    assert 0 < scored.contacted <= 1500
    assert scored.tables()["contacts"].columns[0] == "row"


def test_a_policy_for_margins_applies_the_same_scale_later():
    risk = true_risk(TABLE)
    frame = TABLE.with_columns(margin=pl.Series(100 * np.log(risk / (1 - risk))))
    report = audit(frame, predictions="margin", **COSTS)
    assert probabilities(report, frame.head(200)) == pytest.approx(risk[:200], abs=0.09)


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_a_policy_of_format_1_gives_the_list_that_it_gave_when_it_was_saved(model):
    listed = trueup.score(FIXTURES / f"policy_{model}.json", FIXTURES / "customers.csv").tables()["contacts"]
    expected = pl.read_csv(FIXTURES / f"contacts_{model}.csv")
    assert (
        listed.select("customer_id", "rank", "contact").rows()
        == expected.select("customer_id", "rank", "contact").rows()
    )
    assert listed["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy(), abs=1e-9)


def holds(newer, older):
    """Whether everything in the older JSON is in the newer, which may have more."""
    if isinstance(older, dict):
        return all(key in newer and holds(newer[key], value) for key, value in older.items())
    if isinstance(older, list):
        return len(newer) == len(older) and all(map(holds, newer, older))
    return newer == older


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("report_*.json")), ids=lambda path: path.stem)
def test_a_report_of_schema_1_opens_whole(path):
    report, stored = trueup.Report.load(path), json.loads(path.read_text(encoding="utf-8"))
    assert holds(report.to_dict(), stored)
    assert stored["verdict"].split()[0] in repr(report)


def test_a_newer_report_is_refused(tmp_path):
    (tmp_path / "report.json").write_text('{"schema": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        trueup.Report.load(tmp_path)
