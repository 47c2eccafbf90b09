"""Leaks that reach a score indirectly, as through a saved file or a rounded number."""

import pytest

from tests.trace.programs import PRELUDE

pytestmark = pytest.mark.usefixtures("no_corrected_code")

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"


def checks(report):
    return {each.check for each in report.findings}


SAVING = {
    "joblib": "from joblib import dump as save, load\n",
    "pickle": """\
import pathlib, pickle
save = lambda thing, name: pathlib.Path(name).write_bytes(pickle.dumps(thing))
load = lambda name: pickle.loads(pathlib.Path(name).read_bytes())
""",
}
SAVED_AND_LOADED = """\
def train():
    scaler = StandardScaler().fit({rows})
    save(scaler, "scaler.pkl")
    save({model}.fit(scaler.transform(X_train), y_train), "model.pkl")
train()
print(load("model.pkl").score(load("scaler.pkl").transform(X_test), y_test))
"""


@pytest.mark.parametrize(("rows", "found"), [("X", {"preprocess-before-split"}), ("X_train", set())])
@pytest.mark.parametrize(
    ("library", "model"),
    [
        ("joblib", "RandomForestClassifier(5, random_state=0)"),
        ("pickle", "make_pipeline(LogisticRegression())"),
    ],
)
def test_loaded_estimators_keep_their_rows_after_the_originals_are_gone(run, library, model, rows, found):
    report = run.body(SAVING[library] + SPLIT + SAVED_AND_LOADED.format(rows=rows, model=model))
    assert (checks(report), report.conclusion) == (found, "passed")


CUT = """\
model = LogisticRegression().fit(X_train, y_train)
risk = model.predict_proba(X_test)[:, 1]
roc_curve(y_test, risk)
{choice}
print(f1_score(y_test, risk >= cut))
"""
BY_ROC = """\
alarms, hits, cuts = roc_curve(y_{rows}, model.predict_proba(X_{rows})[:, 1])
cut = round(max(0.05, min(0.65, float(cuts[np.argmax(hits - alarms)]))), 3)
"""
BY_F1 = """\
precision, recall, cuts = precision_recall_curve(y_{rows}, model.predict_proba(X_{rows})[:, 1])
best = cuts[np.argmax(precision * recall / (precision + recall + 1e-12))]
cut = round(best, 2)
"""


@pytest.mark.parametrize(("rows", "found"), [("test", {"tuned-on-test"}), ("train", set())])
@pytest.mark.parametrize("choice", [BY_ROC, BY_F1], ids=["roc", "precision-recall"])
def test_a_rounded_threshold_is_traced_to_its_curve(run, choice, rows, found):
    assert checks(run.body(SPLIT + CUT.format(choice=choice.format(rows=rows)))) == found


def test_a_typed_threshold_that_is_near_the_best_by_chance_is_not_tuning(run):
    best = run.alone(PRELUDE + SPLIT + CUT.format(choice=BY_F1.format(rows="test")))["cut"]
    assert checks(run.body(SPLIT + CUT.format(choice=f"cut = {best}"))) == set()


FILLED = """\
df["change"] = df.income / 100
train, test = train_test_split(df, random_state=1)
value = {value}
fill = lambda part: part[["fee", "{column}"]].assign({column}=part.{column}.replace({gap}, value))
print(LogisticRegression().fit(fill(train), train.churn).score(fill(test), test.churn))
"""


@pytest.mark.parametrize(("rows", "found"), [("df", {"preprocess-before-split"}), ("train", set())])
@pytest.mark.parametrize(
    ("column", "gap", "value"),
    [
        ("income", "np.nan", "int({}.income.mean())"),
        ("income", "np.nan", "round({}.income.median())"),
        ("calls", "0", "round({}.calls.mean(), 1)"),
    ],
)
def test_a_fill_with_a_rounded_statistic_is_preprocessing(run, column, gap, value, rows, found):
    assert checks(run.body(FILLED.format(column=column, gap=gap, value=value.format(rows)))) == found


def test_a_typed_zero_is_not_taken_for_a_truncated_mean(run):
    body = FILLED.format(column="change", gap="np.nan", value="0; print(df.change.mean())")
    assert checks(run.body(body)) == set()


@pytest.mark.parametrize(("seed", "found"), [(1, []), (2, ["target-encode-before-split"])])
def test_rows_that_are_chosen_by_splitting_their_numbers_are_followed(run, seed, found):
    report = run.body(
        f"rows, _ = train_test_split(range(len(df)), random_state={seed})\n"
        "rates = df.iloc[rows].groupby('town')['churn'].mean()\n"
        "df['rate'] = df['town'].map(rates).fillna(0.2)\n"
        "train, test = train_test_split(df, random_state=1)\n"
        "print(forest.fit(train[['fee', 'rate']], train.churn).score(test[['fee', 'rate']], test.churn))\n",
        replay_seconds=0,
    )
    assert [each.check for each in report.findings] == found


def test_a_loaded_pipeline_is_followed_inside_another_kind_of_pipeline(run):
    report = run.body(
        "import pickle, sklearn.pipeline\n"
        "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
        "whole = make_pipeline(StandardScaler(), SMOTE(random_state=0), forest).fit(X_train, y_train)\n"
        "first, _, last = pickle.loads(pickle.dumps(whole)).steps\n"
        "print(f1_score(y_test, sklearn.pipeline.Pipeline([first, last]).predict(X_test)))\n"
    )
    assert report.conclusion == "passed"


@pytest.mark.parametrize(
    ("after", "conclusion"), [("", "doubtful"), ("print(search.score(X_test, y_test))", "passed")]
)
def test_a_searchs_best_score_is_in_doubt_if_no_other_rows_are_scored(run, after, conclusion):
    report = run.body(
        "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
        "search = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': range(1, 9)}, cv=2).fit(X_train, y_train)\n"
        f"print(search.best_score_)\n{after}\n"
    )
    assert report.conclusion == conclusion
