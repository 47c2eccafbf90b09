"""A pass is earned: whatever was not checked is said first, and every view gives the same conclusion."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trueup
from tests.trace.programs import PRELUDE

LINES = PRELUDE.count("\n")
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
SOUND = SPLIT + "LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n"
SMOTE = "X, y = SMOTE(random_state=0).fit_resample(X, y)\n"


def failing(run, body):
    with pytest.raises((KeyError, ValueError)), trueup.trace() as trace:
        run.alone(PRELUDE + body)
    return trace.report


def found(report):
    return [(each.check, each.severity, each.where.line - LINES) for each in report.findings]


def test_a_failed_run_opens_with_its_failure_and_every_view_says_incomplete(run):
    report = failing(run, SOUND + "df['absent']\n")
    assert report.verdict.startswith(f"The program failed. At program.py, line {LINES + 3}:")
    assert "KeyError" in report.verdict
    assert report.checklist[0].status == "open"
    report.save("out")
    assert json.loads(Path("out/report.json").read_text(encoding="utf-8"))["conclusion"] == "incomplete"
    for view in (
        repr(report),
        *(Path("out", name).read_text("utf-8") for name in ("report.html", "checklist.md")),
    ):
        assert "incomplete" in view.partition("Conclusion")[2][:120]


@pytest.mark.parametrize(
    ("more", "conclusion"),
    [
        ("", "passed"),
        ("accuracy_score(y_test, X_test.fee > 90)", "incomplete"),
        ("import joblib; joblib.Parallel(n_jobs=2)", "incomplete"),
        ("import joblib; joblib.Parallel(n_jobs=1)", "passed"),
    ],
)
def test_one_sound_score_does_not_clear_what_was_out_of_sight(run, more, conclusion):
    report = run.body(SOUND + more)
    assert report.conclusion == conclusion
    assert report.verdict.startswith("No leak was found") == (conclusion == "passed")
    assert (report.checklist[0].status == "met") == (conclusion == "passed")


def test_constant_predictions_are_listed(run):
    report = run.body(SPLIT + "accuracy_score(y_test, X_test.fee > 1000)")
    (score,) = report.scores
    assert score.reason.startswith("Every prediction is the same class.")
    assert report.conclusion == "incomplete"


BROKEN_FIT = "LogisticRegression(C=-1).fit(X_train, y_train)\n"


@pytest.mark.parametrize(
    ("body", "findings"),
    [
        (SMOTE + SPLIT + BROKEN_FIT, [("resample-before-split", "error", 1)]),
        (SMOTE + "cross_val_score(LogisticRegression(C=-1), X, y)", [("resample-before-split", "error", 1)]),
        (
            "X = SelectKBest(k=2).fit_transform(X, y)\n" + SPLIT + BROKEN_FIT,
            [("select-before-split", "error", 1)],
        ),
        (
            "X = X.assign(rate=df.groupby('town').churn.transform('mean'))\n" + SPLIT + BROKEN_FIT,
            [("target-encode-before-split", "error", 1)],
        ),
        (SPLIT + "X_train, y_train = SMOTE().fit_resample(X_train, y_train)\n" + BROKEN_FIT, []),
        (SMOTE + "LogisticRegression(C=-1).fit(X, y)", []),
    ],
    ids=["resampling", "cross-validation", "selection", "encoding", "split first", "no split"],
)
def test_a_leak_is_found_before_any_score(run, body, findings):
    report = failing(run, body)
    assert (found(report), report.scores) == (findings, ())
    assert report.conclusion == ("invalid" if findings else "incomplete")
    assert report.verdict.startswith("The program failed before any score")


def test_turning_replay_off_does_not_lower_a_severity(run):
    encoded = "X = X.assign(rate=df.groupby('town').churn.transform('mean'))\n"
    assert found(run.body(encoded + SOUND, replay_seconds=0)) == [("target-encode-before-split", "error", 1)]


def test_a_strong_column_is_a_question_and_no_doubt(run):
    run.alone(
        PRELUDE
        + "df.assign(churn=np.random.default_rng(0).logistic(df.months, 7) > 36).to_csv('customers.csv')"
    )
    report = run.body(SOUND)
    assert (report.conclusion, report.scores[0].verdict) == ("unconfirmed", "no-leak-seen")
    assert "relies on `months`" in report.verdict


def test_many_strong_columns_are_one_note_that_keeps_each_columns_evidence(run):
    cancer = "from sklearn.datasets import load_breast_cancer as load\nX, y = load(return_X_y=True, as_frame=True)\n"
    (note,) = (each for each in run.body(cancer + SOUND).findings if each.severity == "note")
    assert (note.check, note.severity, len(note.columns) > 10) == ("target-leak", "note", True)
    assert "by itself" in note.evidence["messages"]["mean radius"]


def test_scores_from_several_files_name_their_file(run):
    Path("helper.py").write_text(
        "def score(model, *rows):\n    return model.score(*rows)\n", encoding="utf-8"
    )
    call = "import runpy; runpy.run_path('helper.py')['score'](forest.fit(X_train, y_train), X_test, y_test)"
    assert "helper.py line 2" in repr(run.body(SOUND + call))


def test_a_failure_that_quotes_a_cell_does_not_put_it_in_the_report(run):
    report = failing(run, "{}[df.customer[0]]")
    assert "KeyError" in report.verdict
    assert pd.read_csv("customers.csv").customer[0] not in repr(report)


@pytest.mark.parametrize(("noise", "conclusion"), [(0, "unconfirmed"), (4, "passed")])
def test_columns_that_are_strong_only_together_are_a_question_and_no_doubt(run, noise, conclusion):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 10))).add_prefix("c")
    total = table.c0 + table.c1 + table.c2 + rng.normal(0, noise, len(table))
    table.assign(churn=(total > 0).astype(int)).to_csv("parts.csv", index=False)
    report = run.body("X = pd.read_csv('parts.csv'); y = X.pop('churn')\n" + SOUND)
    assert (report.conclusion, report.scores[0].verdict) == (conclusion, "no-leak-seen")
    assert ("predict the label almost exactly" in " ".join(repr(report).split())) == (
        conclusion == "unconfirmed"
    )
