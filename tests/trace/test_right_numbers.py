"""Each reported figure is the one that the program printed, and each effect is that of its own cause alone."""

import numpy as np
import pytest
from sklearn import metrics

from tests.trace.programs import PRELUDE
from trueup.stats.bias_correction import METRICS, BiasCorrection, weighted_score
from trueup.tracing.replay.schedule import out_of_time

pytestmark = pytest.mark.usefixtures("no_corrected_code")

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
LINEAR = "LogisticRegression(max_iter=500)"


def test_reported_figures_are_those_that_the_program_printed(run):
    report = run.body(f"""\
from imblearn.metrics import geometric_mean_score
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import TunedThresholdClassifierCV
{SPLIT}predicted = {LINEAR}.fit(X_train, y_train).predict(X_test)
print(*precision_recall_fscore_support(y_test, predicted, average="weighted")[:3])
print(geometric_mean_score(y_test, predicted))
tuned = TunedThresholdClassifierCV({LINEAR}, scoring="f1", cv=2, thresholds=5)
print(tuned.fit(X_train, y_train).score(X_test, y_test))
print(LogisticRegressionCV(Cs=2, cv=2, scoring="roc_auc").fit(X_train, y_train).score(X_test, y_test))
""")
    names = ["precision_weighted", "recall_weighted", "f1_weighted", "geometric_mean", "accuracy", "roc_auc"]
    assert [(each.metric, each.reported) for each in report.scores] == list(
        zip(names, map(float, run.printed.split()), strict=True)
    )
    assert report.conclusion == "passed"


@pytest.mark.parametrize("metric", METRICS)
def test_a_weighted_score_is_scikit_learns(metric):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(0, 2, 60), rng.integers(0, 3, 60).astype(float)
    scores = (0.2 * truth + rng.uniform(0.1, 0.7, 60)).round(1)
    name, _, average = metric.rpartition("_") if metric.endswith(("macro", "weighted")) else (metric, "", "")
    function = next(
        getattr(metrics, name + end) for end in ("_score", "_score_loss", "") if hasattr(metrics, name + end)
    )
    labels = name in ("accuracy", "balanced_accuracy", "zero_one_loss", "precision", "recall", "f1")
    predicted = (scores > 0.5).astype(int) if labels else scores
    expected = function(truth, predicted, sample_weight=weights, **({"average": average} if average else {}))
    assert weighted_score(metric, truth, predicted, weights[None]) == pytest.approx([expected])


def test_bias_correction_finds_the_true_accuracy_of_equal_tries():
    rng, best, corrected = np.random.default_rng(0), [], []
    for seed in range(30):
        truth = rng.integers(0, 2, 100)
        tries = [np.where(rng.random(100) < 0.7, truth, 1 - truth) for _ in range(30)]
        best.append(max(np.mean(each == truth) for each in tries))
        corrected.append(BiasCorrection(truth, tries, "accuracy", False, seed).score("accuracy", tries))
    assert np.mean(best) > 0.78
    assert np.mean(corrected) == pytest.approx(0.7, abs=0.015)


@pytest.mark.parametrize("refit", ["", "print(tree(max(scores, key=scores.get)).score(X_test, y_test))"])
def test_a_search_on_the_test_rows_is_one_score_without_its_luck(run, refit):
    report = run.body(f"""\
rng = np.random.default_rng(0)
X, y = rng.normal(size=(400, 8)), rng.integers(0, 2, 400)
{SPLIT}tree = lambda seed: DecisionTreeClassifier(splitter="random", random_state=seed).fit(X_train, y_train)
scores = {{seed: tree(seed).score(X_test, y_test) for seed in range(30)}}
print(max(scores.values()))
{refit}""")
    (score,), (finding,) = report.scores, report.findings
    assert (score.reported, score.tries, score.method) == (float(run.printed.split()[-1]), 30, "bootstrap")
    assert score.honest == pytest.approx(0.5, abs=0.1)  # Two standard errors of 100 labels of noise.
    assert score.reported > score.honest + 0.05
    assert finding.evidence["effect"] == pytest.approx(score.reported - score.honest)


def test_a_refit_of_the_best_settings_without_a_seed_is_the_searchs_one_score(run):
    report = run.body(f"""\
np.random.seed(0)
{SPLIT}tree = lambda leaf: DecisionTreeClassifier(splitter="random", min_samples_leaf=leaf).fit(X_train, y_train)
best = max(range(1, 20), key=lambda leaf: accuracy_score(y_test, tree(leaf).predict(X_test)))
print(tree(best).score(X_test, y_test))""")
    (score,) = report.scores
    assert (score.reported, score.method) == (float(run.printed), "bootstrap")


def test_the_luckiest_split_is_corrected_to_the_mean_of_all(run):
    report = run.body(f"""\
def score(seed):
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
    return roc_auc_score(y_test, {LINEAR}.fit(X_train, y_train).decision_function(X_test))
scores = [score(seed) for seed in range(10)]
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=np.argmax(scores))
roc_auc_score(y_test, {LINEAR}.fit(X_train, y_train).decision_function(X_test))
print(np.mean(scores))
""")
    assert report.scores[-1].honest == pytest.approx(float(run.printed))


@pytest.mark.parametrize("first", ['make_column_transformer(("passthrough", NUMBERS))', '"passthrough"'])
def test_copies_are_judged_on_the_models_columns_but_an_identifier_and_measured_on_the_same_rows(run, first):
    run.alone(
        PRELUDE
        + "pd.concat([df, df[:500]]).assign(key=range(1700))[['key', *NUMBERS, 'churn']].to_csv('c.csv')"
    )
    body = """\
train, test = train_test_split(pd.read_csv("c.csv", index_col=0).reset_index(drop=True), random_state=1)
{drop}
model = make_pipeline({first}, DecisionTreeClassifier(random_state=0))
print(model.fit(train[["key", *NUMBERS]], train.churn).score(test[["key", *NUMBERS]], test.churn))
"""
    report = run.body(body.format(first=first, drop=""))
    run.alone(
        PRELUDE + body.format(first=first, drop="train = train[~(train.key % 1200).isin(test.key % 1200)]")
    )
    assert [(each.check, each.severity) for each in report.findings] == [("duplicates-across-split", "error")]
    assert report.scores[0].honest == pytest.approx(float(run.printed))


def test_a_scaler_is_not_blamed_for_two_encodings_before_it(run):
    report = run.body(f"""\
df["street"] = np.random.default_rng(0).integers(0, 400, len(df))
df["town_rate"] = df.town.map(df.groupby("town").churn.mean())
df["street_rate"] = df.street.map(df.groupby("street").churn.mean())
X = StandardScaler().fit_transform(df[[*NUMBERS, "town_rate", "street_rate"]])
{SPLIT}roc_auc_score(y_test, {LINEAR}.fit(X_train, y_train).predict_proba(X_test)[:, 1])
""")
    scaler = report.findings[-1]
    assert (scaler.check, scaler.severity) == ("preprocess-before-split", "note")
    assert abs(scaler.evidence["effect"]) < 0.01


def test_a_redrawn_split_gives_the_mean_over_splits(run):
    resample = "X{0}, y{0} = SMOTE(random_state=0).fit_resample(X{0}, y{0})\n"
    fit = f"score = {LINEAR}.fit(X_train, y_train).score(X_test, y_test)\n"
    (score,) = run.body(resample.format("") + SPLIT + fit).scores
    twins = (SPLIT.replace("=1", f"={seed}") + resample.format("_train") + fit for seed in range(1, 6))
    assert score.honest == pytest.approx(np.mean([run.alone(PRELUDE + twin)["score"] for twin in twins]))


def test_a_few_rows_that_were_left_out_by_accident_do_not_give_the_honest_score(run):
    report = run.body("""\
train = df.sample(frac=0.8, random_state=0).reset_index(drop=True)
test = df.drop(train.index)
forest.fit(train[NUMBERS], train.churn).score(test[NUMBERS], test.churn)
""")
    folds = (
        "score = cross_val_score(forest, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean()"
    )
    assert report.scores[0].honest == pytest.approx(run.alone(PRELUDE + folds)["score"], abs=0.03)
    assert report.scores[0].honest_sd < 0.04


@pytest.mark.parametrize(
    "resampled",
    [
        "X, y = shuffle(*SMOTE(random_state=0).fit_resample(X.values, y.values), random_state=0)",
        "df = pd.concat([df, df[y == 1].sample(700, replace=True, random_state=0)]).sample(frac=1, random_state=0)\n"
        "X, y = df[NUMBERS].values, df.churn.values",
        "X, y = RandomOverSampler(random_state=0).fit_resample(X.values, y.values)\n"
        "order = np.random.default_rng(0).permutation(len(y))\nX, y = X[order], y[order]",
    ],
    ids=["sampler", "by hand", "permutation"],
)
def test_a_slice_beyond_the_real_tables_length_is_replayed(run, resampled):
    (score,) = run.body(f"{resampled}\nforest.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:])").scores
    assert (score.verdict, score.method) == ("leaked", "replay"), score.reason


def test_a_step_that_the_test_rows_skipped_is_named(run):
    report = run.body(
        "X, y = RandomOverSampler(random_state=0).fit_resample(X, y)\n"
        f"{SPLIT}{LINEAR}.fit(StandardScaler().fit_transform(X_train), y_train).score(X_test.values, y_test)"
    )
    assert "the test rows skipped `StandardScaler`" in report.scores[0].reason


def test_the_reason_for_no_replay_names_the_time_that_was_given():
    assert all("the 40 seconds" in out_of_time(40, minor) for minor in (False, True))
