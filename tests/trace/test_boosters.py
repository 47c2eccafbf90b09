"""XGBoost, CatBoost and LightGBM programs, through the scikit-learn wrapper and each library's own interface."""

from dataclasses import dataclass
from importlib.util import find_spec

import pytest

from tests.support import unavailable
from tests.trace.programs import PRELUDE

pytestmark = pytest.mark.usefixtures("no_corrected_code")

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=1)\n"
RESAMPLE_ALL = "X, y = SMOTE(random_state=0).fit_resample(X, y)\n"
RESAMPLE_TRAINING = "X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)\n"
WATCH_TEST = "X_check, y_check = X_test, y_test\n"
WATCH_VALIDATION = "X_train, X_check, y_train, y_check = train_test_split(X_train, y_train, random_state=1)\n"
SCORE = "auc = roc_auc_score(y_test, risk)\n"

XGBOOST = "settings = dict(objective='binary:logistic', max_depth=4, nthread=1, seed=0)\n"
CATBOOST = (
    "settings = dict(iterations=20, depth=4, learning_rate=0.5, loss_function='Logloss', random_seed=0,"
    " thread_count=1, verbose=False, allow_writing_files=False)\n"
)
LIGHTGBM = "settings = dict(objective='binary', num_leaves=8, num_threads=1, seed=0, verbose=-1)\n"


@dataclass(frozen=True)
class Booster:
    """Lines that fit a model and leave its test predictions in `risk`.

    `stopping` goes in place of `{stopping}` to stop early by the rows in `X_check`. Only a scikit-learn
    estimator is `refittable`, which replay needs.
    """

    library: str
    lines: str
    stopping: str
    refittable: bool

    def program(self, before, stops=False):
        fitting = self.lines.format(stopping=self.stopping if stops else "")
        return f"{PRELUDE}import {self.library}\n{before}{fitting}{SCORE}"


BOOSTERS = {
    "xgboost-wrapper": Booster(
        "xgboost",
        "model = xgboost.XGBClassifier(n_estimators=20, max_depth=4, n_jobs=1, random_state=0)\n"
        "options = dict({stopping})\n"
        "model.set_params(early_stopping_rounds=3 if options else None).fit(X_train, y_train, **options)\n"
        "risk = model.predict_proba(X_test)[:, 1]\n",
        "eval_set=[(X_check, y_check)]",
        refittable=True,
    ),
    "xgboost-train": Booster(
        "xgboost",
        XGBOOST + "model = xgboost.train(settings, xgboost.DMatrix(X_train, y_train), 20{stopping})\n"
        "risk = model.predict(xgboost.DMatrix(X_test))\n",
        ", evals=[(xgboost.DMatrix(X_check, y_check), 'check')], early_stopping_rounds=3",
        refittable=False,
    ),
    "catboost-wrapper": Booster(
        "catboost",
        CATBOOST + "model = catboost.CatBoostClassifier(**settings).fit(X_train, y_train{stopping})\n"
        "risk = model.predict_proba(X_test)[:, 1]\n",
        ", eval_set=(X_check, y_check), early_stopping_rounds=3",
        refittable=True,
    ),
    # CatBoost keeps the round that is best on `eval_set` without being asked to stop early.
    "catboost-pool": Booster(
        "catboost",
        CATBOOST + "model = catboost.CatBoostClassifier(**settings)\n"
        "model.fit(catboost.Pool(X_train, y_train){stopping})\n"
        "risk = model.predict_proba(catboost.Pool(X_test))[:, 1]\n",
        ", eval_set=catboost.Pool(X_check, y_check)",
        refittable=True,
    ),
    "lightgbm-train": Booster(
        "lightgbm",
        LIGHTGBM + "model = lightgbm.train(settings, lightgbm.Dataset(X_train, y_train), 20{stopping})\n"
        "risk = model.predict(X_test)\n",
        ", valid_sets=[lightgbm.Dataset(X_check, y_check)], callbacks=[lightgbm.early_stopping(3)]",
        refittable=False,
    ),
}


@pytest.fixture(params=BOOSTERS)
def booster(request):
    chosen = BOOSTERS[request.param]
    if find_spec(chosen.library) is None:
        unavailable(f"{chosen.library} is not installed")
    return chosen


def line_of(text, line):
    return text.splitlines(keepends=True).index(line) + 1


def found(report):
    return [(each.check, each.severity, each.where.line) for each in report.findings]


def assert_sound(run, text):
    """The program is followed to its end, raises no alarm and scores what it scores untraced."""
    untraced = run.alone(text)["auc"]
    report = run.traced(text)
    assert found(report) == []
    assert report.blind_spots == ()
    assert [(score.verdict, score.reported) for score in report.scores] == [
        ("no-leak-seen", pytest.approx(untraced))
    ]


def test_resampling_before_the_split_is_named_and_corrected(run, booster):
    text = booster.program(RESAMPLE_ALL + SPLIT)
    report = run.traced(text)
    assert found(report) == [("resample-before-split", "error", line_of(text, RESAMPLE_ALL))]
    (score,) = report.scores
    assert score.verdict == "leaked"
    assert score.reported == pytest.approx(run.alone(text)["auc"])
    if booster.refittable:
        twin = run.alone(booster.program(SPLIT + RESAMPLE_TRAINING))
        assert (score.method, score.honest_first_split) == ("replay", pytest.approx(twin["auc"]))
    else:
        # Without a refit, the correction is the program's own predictions on the test rows that SMOTE did not make.
        own = run.alone(text)
        real = own["X_test"].index < len(own["df"])
        partial = own["roc_auc_score"](own["y_test"][real], own["risk"][real])
        assert (score.method, score.honest) == ("real-rows", pytest.approx(partial))


def test_resampling_the_training_part_raises_no_alarm(run, booster):
    assert_sound(run, booster.program(SPLIT + RESAMPLE_TRAINING))


def test_early_stopping_on_the_test_rows_is_named(run, booster):
    text = booster.program(SPLIT + WATCH_TEST, stops=True)
    report = run.traced(text)
    assert found(report) == [("tuned-on-test", "warning", line_of(text, SCORE))]
    assert [(score.verdict, score.honest) for score in report.scores] == [("suspect", None)]


def test_early_stopping_on_validation_rows_raises_no_alarm(run, booster):
    assert_sound(run, booster.program(SPLIT + WATCH_VALIDATION, stops=True))
