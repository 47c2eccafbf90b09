"""Models and columns of scores, compared in money."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import trueup
from tests.tables import audit, confirmed_audit, customers, found, marked, true_risk

COSTS = {"value": "12 * fee", "offer_cost": 50, "save_rate": 0.2}


@pytest.fixture(scope="module")
def table():
    """`vendor` knows `usage`, which the table lacks. `rough` and `rough_too` are equally noisy, and `dice` is noise."""
    frame, rng = customers(4000), np.random.default_rng(4)
    z = logit(true_risk(frame))
    noisy = {name: expit(z + 2.5 * rng.normal(size=len(z))) for name in ("rough", "rough_too")}
    return frame.drop("usage").with_columns(vendor=expit(z), dice=rng.random(len(z)), **noisy)


def only(table, *scores):
    return table.drop({"vendor", "rough", "rough_too", "dice"} - set(scores))


@pytest.fixture(scope="module")
def vendor_wins(table):
    return audit(only(table, "vendor", "dice"), predictions=["dice", "vendor"], model="logistic", **COSTS)


def test_the_best_candidate_comes_first_and_opens_the_verdict(vendor_wins):
    best, second, last = vendor_wins.comparison
    assert [each.name for each in (best, second, last)] == ["vendor", "logistic", "dice"]
    assert [each.standing for each in (best, second, last)] == ["best", "behind", "behind"]
    assert vendor_wins.verdict.startswith("`vendor` is best in money")
    assert (best.difference.value, last.saving_per_1000.value) == (0, 0)
    assert second.difference.value == pytest.approx(second.saving_per_1000.value - best.saving_per_1000.value)


def test_an_outside_winner_is_not_vouched_for(vendor_wins, tmp_path):
    assert vendor_wins.conclusion == "incomplete"
    assert "may have been trained on these rows" in vendor_wins.verdict
    vendor_wins.save(tmp_path)
    assert json.loads((tmp_path / "policy.json").read_text())["model"]["column"] == "vendor"
    assert trueup.Report.load(tmp_path) == vendor_wins


def test_a_model_has_the_same_figures_as_when_it_is_audited_alone(table, vendor_wins):
    """It would score higher if it had been given the columns of scores."""
    alone, compared = confirmed_audit(only(table), **COSTS), vendor_wins.comparison[1]
    assert compared.roc_auc.value == pytest.approx(alone.metrics.roc_auc.value)
    assert compared.saving_per_1000.value == pytest.approx(alone.decision.saving_per_1000.value)
    assert alone.comparison == ()


def test_a_trained_winner_is_deployed(table):
    report = confirmed_audit(only(table, "rough"), predictions="rough", model="logistic", **COSTS)
    assert (report.models.chosen, report.comparison[0].chosen) == ("logistic", True)
    assert report.run.options["predictions"] == "rough"
    assert trueup.score(report, only(table), jobs=1).contacted > 0


@pytest.mark.parametrize("costs", [COSTS, {}])
def test_equally_good_scores_tie(table, costs):
    report = audit(only(table, "rough", "rough_too"), predictions=["rough", "rough_too"], **costs)
    assert report.comparison[1].standing == "tie"
    assert f"tie in {'money' if costs else 'AUC'}" in report.verdict
    assert next(each.name for each in report.comparison if each.chosen) == "rough"


def test_the_better_ranking_is_used_where_nothing_saves_money(table):
    report = audit(only(table, "rough", "vendor"), predictions=["rough", "vendor"], value=1, offer_cost=50)
    assert "none of them saves anything" in report.verdict
    assert next(each.name for each in report.comparison if each.chosen) == "vendor"


def test_trained_until_settles_whether_the_rows_were_seen(table):
    dated = only(table, "rough", "vendor").with_columns(day=pl.date(2024, pl.int_range(pl.len()) % 12 + 1, 1))
    report = audit(dated, predictions=["rough", "vendor"], time="day", trained_until="2024-02-01", **COSTS)
    assert report.verdict.startswith("`vendor` is best") and "may have been trained" not in report.verdict


def test_a_dict_names_the_estimators(table):
    models = {"ours": LogisticRegression(), "nothing": DummyClassifier(), "built in": "logistic"}
    report = confirmed_audit(only(table).head(1000), model=models, **COSTS)
    assert {each.name for each in report.comparison} == set(models)
    assert (report.comparison[-1].name, report.comparison[-1].standing) == ("nothing", "behind")


def test_a_leak_is_kept_from_the_models_but_not_assumed_absent_from_a_winning_score(table):
    leaky = only(table, "vendor").with_columns(closed=marked(table, 1, 0))
    report = audit(leaky, predictions="vendor", model="logistic", **COSTS)
    assert report.comparison[1].roc_auc.value < 0.85
    assert report.conclusion == "doubtful" and "Without `closed`" not in report.verdict
    assert "doubts of this audit apply to the comparison" in report.verdict


def test_every_column_of_scores_is_checked(table):
    frame = only(table, "vendor").with_columns(health=-pl.col("vendor"), seen=pl.col("churn") * 0.9)
    report = audit(frame, predictions=["vendor", "health", "seen"])
    assert [(each.columns, each.severity) for each in found(report, "reversed-scores")] == [
        (("health",), "note")
    ]
    assert ("seen",) in [each.columns for each in found(report, "target-leak")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictions": ["vendor", "empty"]}, "`empty`"),
        ({"model": ["logistic", {"logistic": LogisticRegression()}]}, "Two models are called `logistic`"),
        ({"model": {1: LogisticRegression()}}, "name must be text"),
        ({"predictions": "vendor", "imbalance": "smote"}, "nothing is trained"),
    ],
)
def test_bad_candidates_are_refused(table, options, message):
    with pytest.raises(trueup.InputError, match=message):
        audit(table.with_columns(empty=None), **options)


def test_the_flag_repeats(table, run_cli, tmp_path):
    only(table, "vendor", "rough").write_csv(path := tmp_path / "table.csv")
    flags = "--target churn --predictions rough --predictions vendor --value 24*fee --offer-cost 50 --jobs 1"
    status, output, _ = run_cli("audit", path, *flags.split(), "--out", tmp_path / "out")
    assert status == 0 and "vendor (used)" in output
    assert "--predictions rough --predictions vendor" in (tmp_path / "out" / "report.html").read_text()


def test_identical_scores_are_said_to_be_the_same(table):
    frame = only(table, "vendor").head(600).with_columns(copy=pl.col("vendor"))
    report = audit(frame, predictions=["vendor", "copy"], **COSTS)
    assert report.verdict.startswith("`vendor` and `copy` tie in money: they give the same result.")


def test_a_column_is_told_from_a_model_of_the_same_name(table):
    frame = only(table, "dice").head(600).rename({"dice": "logistic"})
    report = audit(frame, predictions="logistic", model="logistic")
    assert report.verdict.startswith("`logistic` is best in AUC: it ranks better than `logistic (column)`")
    assert {(each.name, each.kind) for each in report.comparison} == {
        ("logistic", "model"),
        ("logistic", "scores"),
    }


def test_of_two_that_tie_the_one_that_beats_chance_is_used():
    rng = np.random.default_rng(2)
    y = np.arange(100) % 4 == 0
    first, second = (expit(shift * y + rng.normal(size=100)) for shift in (0.4, 0.9))
    frame = pl.DataFrame({"first": first, "second": second, "x": rng.normal(size=100), "churn": y})
    report = audit(frame, predictions=["first", "second"])
    best, other = report.comparison
    assert other.standing == "tie" and other.roc_auc.low < 0.5 < best.roc_auc.low
    assert (best.name, best.chosen) == ("second", True)
