"""The searches fit fewer models where a table has rows to spare, and still give the same answers."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.tables import audit, customers, found, status, true_risk
from trueup.data.features import Features, Number
from trueup.data.rows import Rows
from trueup.parallel.executor import Executor
from trueup.search.ablation import AblationRunner, SingleFitRunner, mean_auc
from trueup.search.split_inflation import unasked_time
from trueup.validation import loop
from trueup.validation.splitters import Shuffled

ROWS = 24_000


@pytest.fixture
def fits(monkeypatch):
    """The number of training rows of each model that is fitted."""
    sizes, fit_model = [], loop.fit_model

    def counted(model, prepared, seed):
        sizes.append(len(prepared.train))
        return fit_model(model, prepared, seed)

    monkeypatch.setattr(loop, "fit_model", counted)
    return sizes


def rows_of(margin, rows=ROWS):
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, rows))
    y = (rng.random(rows) < expit(margin(x, other))).astype(np.int8)
    return Rows.of(Features({"x": Number("x", x), "other": Number("other", other)}, rows), y)


def runner_of(rows):
    return AblationRunner(rows, np.arange(len(rows)), Shuffled(), 0, Executor(1))


@pytest.mark.parametrize(("strength", "reached", "fitted"), [(1, False, 2), (5, False, 5), (100, True, 5)])
def test_folds_are_skipped_only_if_they_could_not_lift_the_auc(strength, reached, fitted, fits):
    runner = runner_of(rows_of(lambda x, _: strength * x, 2_000))
    assert (runner.reaches(["x"], 0.98, ""), len(fits)) == (reached, fitted)
    assert (mean_auc(runner.run([["x"]])[0]) >= 0.98, len(fits)) == (reached, 5)


@pytest.mark.parametrize(("turn", "drifts"), [(0, False), (2.2, True)])
def test_the_first_random_folds_clear_a_stable_order_and_not_a_drifting_one(turn, drifts, fits):
    angle = np.linspace(0, turn, ROWS)
    rows = rows_of(lambda x, other: 2 * (np.cos(angle) * x + np.sin(angle) * other))
    (gap,) = unasked_time(runner_of(rows), rows.x, True)
    assert gap.matters == drifts
    assert sum(abs(each - 0.8 * ROWS) < 5 for each in fits) == (5 if drifts else 2)


def test_a_single_fit_is_scored_on_other_customers(fits):
    rows, groups = rows_of(lambda x, _: x, 3_000), np.arange(3_000) // 6
    runner = SingleFitRunner(rows, np.arange(3_000), Shuffled(groups), 0, Executor(1))
    (run,), shares = runner.run([["x", "other"]]), runner.gain_shares(["x", "other"])
    scored = run.pooled()
    assert sorted([*scored.position, *runner.sample]) == list(range(3_000))
    assert not set(groups[scored.position]) & set(groups[runner.sample])
    assert all((fold.y == rows.y[fold.position]).all() for fold in run.folds)
    assert fits == [pytest.approx(1_200, abs=30)]
    assert shares["x"] > 0.7


def test_what_the_score_relies_on_is_measured_by_single_fits(monkeypatch, fits):
    monkeypatch.setattr("trueup.commands.audit.effect_rows._BRIEF_ROWS", 3_000)
    monkeypatch.setattr("trueup.commands.audit.effect_rows._BRIEF_CASES", 500)
    table = customers(8_000).with_columns(total=pl.col("tenure") * pl.col("fee"))
    report = audit(table, jobs=2)
    assert {"tenure", "usage"} <= set(report.leans_on)
    assert report.dependence_start == pytest.approx(roc_auc_score(table["churn"], true_risk(table)), abs=0.03)
    assert report.dependence[-1].roc_auc < report.dependence_start - 0.1
    assert abs(found(report, "redundant-column")[0].evidence["drop_effect"]) < 0.01
    assert status(report, "time-drift") == "passed"
    assert sum(abs(each - 2_400) < 5 for each in fits) in range(len(report.dependence) + 1, 10)


@pytest.mark.parametrize("uneven", ["groups", "weights"])
def test_first_folds_that_are_unlike_the_others_do_not_stand_for_them(uneven):
    angle, groups = np.linspace(0, 1.5, ROWS), np.arange(ROWS) % 10
    splitter = Shuffled(groups if uneven == "groups" else None)
    rows = rows_of(lambda x, other: 2 * (np.cos(angle) * x + np.sin(angle) * other))
    y, weight = rows.y.copy(), np.ones(ROWS)
    first = np.concatenate([each.test for each in splitter.split(np.arange(ROWS), y, 0)[:2]])
    # Some rows of the first folds are hard to rank: those of one store, or a few that weigh much.
    hard = np.flatnonzero(groups == groups[first[0]]) if uneven == "groups" else first[::800]
    weight[hard] = 1 if uneven == "groups" else 150
    columns = {each.name: each.values.copy() for each in rows.x.numbers}
    for values in columns.values():
        values[hard] *= -0.01 if uneven == "groups" else -1
    features = Features({name: Number(name, values) for name, values in columns.items()}, ROWS)
    runner = AblationRunner(Rows.of(features, y, weight), np.arange(ROWS), splitter, 0, Executor(1))
    (gap,) = unasked_time(runner, features, True)
    assert gap.effect.first == mean_auc(runner.run([features.names])[0])
