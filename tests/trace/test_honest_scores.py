import numpy as np
import pandas as pd
import pytest

from tests.support import full_run_only
from tests.trace.programs import PRELUDE, corpus

PROGRAMS = {program.name: program for program in corpus()}
SMOTE_FIRST = """\
X, y = {sampler}(random_state=0).fit_resample(X, y)
{change}
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)
predicted = {model}.fit(X_train, y_train).predict(X_test)
f1_score(y_test, predicted)
"""
LINES = PRELUDE.count("\n")


def smote_first(sampler="SMOTE", change="", model="forest"):
    return SMOTE_FIRST.format(sampler=sampler, change=change, model=model)


def test_each_score_has_a_verdict_of_its_own(run):
    holdout, folds = run.traced(PROGRAMS["sound-holdout-and-leaked-cross-validation"].leaky).scores
    assert (holdout.verdict, holdout.honest, holdout.checks) == ("no-leak-seen", None, ())
    assert (folds.verdict, folds.kind, folds.checks) == (
        "leaked",
        "cross-validation",
        ("resample-before-split",),
    )


def test_a_report_gives_a_score_for_each_metric_and_a_fold_loop_gives_its_mean(run):
    report = run.traced(PROGRAMS["smote-then-split"].leaky, replay_seconds=0)
    assert [score.metric for score in report.scores] == ["accuracy", "precision", "recall", "f1"]
    positive = next(line.split() for line in run.printed.splitlines() if line.split()[:1] == ["1"])
    assert [f"{score.reported:.2f}" for score in report.scores[1:]] == positive[1:4]

    (score,) = run.traced(PROGRAMS["own-fold-loop"].leaky, replay_seconds=0).scores
    assert score.reported == pytest.approx(np.mean([float(line) for line in run.printed.split()]))


def test_the_inflation_is_split_at_the_score_on_real_test_rows(run):
    from sklearn.metrics import f1_score

    variables = run.alone(PRELUDE + smote_first())
    real = variables["y_test"].index < 1200
    on_real_rows = f1_score(variables["y_test"][real], variables["predicted"][real])
    report = run.body(smote_first())
    (score,) = report.scores
    assert score.inflation.test_rows == pytest.approx(score.reported - on_real_rows)
    assert score.inflation.training == pytest.approx(on_real_rows - score.honest)
    assert report.findings[0].evidence["synthetic_test_share"] == pytest.approx(1 - real.mean())


def test_what_cannot_be_replayed_is_rescored_only_after_a_sampler_that_purely_synthesises(run):
    change = "X = X.assign(odd=np.sin(X.fee * X.usage))"
    (score,) = run.body(smote_first(change=change)).scores
    assert score.method == "real-rows"
    assert score.honest < score.reported - 0.1
    assert "partial" in score.reason
    assert f"`odd` was changed by hand after `SMOTE` (line {LINES + 3})" in score.reason

    (score,) = run.body(smote_first("SMOTEENN", change)).scores
    assert (score.honest, score.method) == (None, None)
    assert f"`odd` was changed by hand after `SMOTEENN` (line {LINES + 3})" in score.reason


def test_a_replay_that_misses_the_reported_score_gives_no_honest_one(run):
    tampered = smote_first("SMOTEENN", model="LogisticRegression()").replace(
        "predicted = LogisticRegression().fit(X_train, y_train)",
        "model = LogisticRegression().fit(X_train, y_train)\nmodel.intercept_ -= 2\npredicted = model",
    )
    (score,) = run.body(tampered).scores
    assert score.honest is None
    assert "not the reported score" in score.reason


def test_a_scaler_is_not_blamed_for_the_encoding_before_it(run):
    report = run.body(
        "X = StandardScaler().fit_transform(X.assign(rate=df.groupby('town')['churn'].transform('mean')))\n"
        "cross_val_score(LogisticRegression(), X, y, cv=3, scoring='roc_auc')\n"
    )
    encoding, scaler = report.findings
    assert (encoding.severity, scaler.severity) == ("error", "note")
    assert encoding.evidence["effect"] > 0.1 > 0.005 > abs(scaler.evidence["effect"])


def test_replay_keeps_to_its_time(run):
    (score,) = run.body(smote_first("SMOTEENN"), replay_seconds=1e-6).scores
    assert score.honest is None
    assert "--replay-seconds" in score.reason


def test_a_model_out_of_sight_is_a_blind_spot_and_its_test_rows_are_still_judged(run):
    hidden = smote_first().replace("forest.fit(X_train, y_train).predict(X_test)", "X_test.fee > 70")
    report = run.body(hidden)
    assert [finding.check for finding in report.findings] == ["resample-before-split"]
    assert report.scores[0].method == "real-rows"
    assert [each.where.line for each in report.blind_spots] == [LINES + 5]


def test_a_search_whose_score_is_never_read_is_only_a_warning_beside_a_sound_holdout(run):
    report = run.body(
        "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
        "X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)\n"
        "search = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}, cv=2).fit(X_train, y_train)\n"
        "search.score(X_test, y_test)\n",
        replay_seconds=0,
    )
    assert [finding.severity for finding in report.findings] == ["warning"]
    assert [score.verdict for score in report.scores] == ["suspect", "no-leak-seen"]


@pytest.mark.parametrize(
    ("name", "columns", "tolerance"),
    [
        ("scaler-and-smote-both-early", [], 1e-9),
        ("sound-holdout-and-leaked-cross-validation", None, 1e-9),
        ("imputer-and-pca-then-cross-validation", ["income"], 1e-9),
        ("median-fill-by-hand", ["income", "plan"], 1e-9),
        ("rows-repeated-by-index", [], 0.12),
    ],
)
def test_the_corrected_code_runs_and_gives_the_honest_score(run, name, columns, tolerance):
    """Steps by hand become the nearest library step, which gives a score within split noise."""
    from sklearn.model_selection import train_test_split

    report = run.traced(PROGRAMS[name].leaky)
    score = next(score for score in report.scores if score.honest is not None)
    table = pd.read_csv("customers.csv")
    if columns is None:
        table = train_test_split(table, random_state=1)[0]
    given = {"X": table[["months", "fee", "calls", "usage", *(columns or [])]], "y": table["churn"]}
    printed = []
    exec(report.paths[score.path].code, {**given, "print": printed.append})
    assert printed == [pytest.approx(score.honest, abs=tolerance)]


def test_the_corrected_code_drops_copies(run):
    run.alone(PRELUDE + "pd.concat([df[[*NUMBERS, 'churn']]] * 3).to_csv('thrice.csv')")
    report = run.body(
        "table = pd.read_csv('thrice.csv')\n"
        "X_train, X_test, y_train, y_test = train_test_split(table[NUMBERS], table['churn'], random_state=1)\n"
        "forest.fit(X_train, y_train).score(X_test, y_test)\n"
    )
    table, printed = pd.read_csv("thrice.csv", index_col=0), []
    exec(report.paths[0].code, {"y": table.pop("churn"), "X": table, "print": printed.append})
    assert printed == [pytest.approx(report.scores[0].honest, abs=0.005)]
    assert printed[0] < report.scores[0].reported - 0.1


def test_group_means_by_hand_become_a_target_encoder_that_does_not_leak(run):
    report = run.traced(PROGRAMS["group-means-mapped-back"].leaky)
    table, printed = pd.read_csv("customers.csv"), []
    given = {"X": table[["months", "fee", "calls", "usage", "town"]], "y": table["churn"]}
    exec(report.paths[0].code, {**given, "print": printed.append})
    assert "TargetEncoder" in report.paths[0].code
    assert printed == [pytest.approx(report.scores[0].honest, abs=0.02)]
    assert printed[0] < report.scores[0].reported - 0.1


@pytest.mark.parametrize(
    ("sampler", "metric", "reported", "honest"),
    [("SMOTE", "f1", 0.85, 0.59), ("SMOTEENN", "accuracy", 0.96, 0.77)],
)
@pytest.mark.usefixtures("no_corrected_code")
@full_run_only
def test_telco(run, shared, sampler, metric, reported, honest):
    table = (
        f"df = pd.read_csv({str(shared / 'telco.csv')!r}).drop(columns='customerID')\n"
        "df['TotalCharges'] = pd.to_numeric(df['TotalCharges'], errors='coerce').fillna(0)\n"
        "y = df.pop('Churn') == 'Yes'\n"
        "X = pd.get_dummies(df, drop_first=True)\n"
    )
    resample = f"X, y = {sampler}(random_state=0).fit_resample(X, y)\n"
    split = "X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)\n"
    fit = (
        f"score = {metric}_score(y_test, RandomForestClassifier(random_state=0).fit(X, y).predict(X_test))\n"
    )
    report = run.body(table + resample + split + fit, replay_seconds=40)
    (score,) = report.scores
    assert [finding.check for finding in report.findings] == ["resample-before-split"]
    assert score.honest_first_split == pytest.approx(
        run.alone(PRELUDE + table + split + resample + fit)["score"]
    )
    assert score.reported == pytest.approx(reported, abs=0.02)
    assert score.honest == pytest.approx(honest, abs=0.03)
    if sampler == "SMOTE":
        assert report.findings[0].evidence["parent_in_test_share"] == pytest.approx(0.366, abs=0.03)


def test_a_sampler_is_found_behind_sorted_labels_and_a_wider_array(run):
    sort = "order = np.argsort(y.to_numpy(), kind='stable')\nX, y = X.iloc[order], y.iloc[order]\n"
    widen = "X = np.c_[np.ones(len(X)), np.tanh(X.to_numpy() / 500)]"
    report = run.body(sort + smote_first(change=widen))
    assert [each.check for each in report.findings] == ["resample-before-split"]


def test_a_score_whose_rows_were_lost_is_unchecked(run):
    scramble = "order = np.random.default_rng(0).permutation(len(y))\n"
    scramble += "X, y = np.sin(X.to_numpy())[order], y.to_numpy()[order]"
    report = run.body(smote_first(change=scramble))
    assert ([each.verdict for each in report.scores], len(report.blind_spots)) == (["unchecked"], 1)
