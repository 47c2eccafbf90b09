"""Repairs of code that the tracer's corpus does not have, and the proof's refusal of edits that are wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.repair.repairing import Repairs, repair_here
from tests.support import FULL_RUN
from tests.trace.programs import PRELUDE
from trueup.repair import plan, resampling
from trueup.repair.source import Source
from trueup.tracing.judge.kinds import RESAMPLED

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
SCORE = "print(f1_score(y_test, forest.fit(X_train, y_train).predict(X_test)))\n"
SMOTED = "X, y = SMOTE(random_state=0).fit_resample(X, y)\n"
FOLDS = "print(cross_val_score(forest, X, y, cv=3, scoring='roc_auc').mean())\n"
NOISE = "X, y = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 200))).add_prefix('g'), y[:150]\n"
UPSAMPLED = (
    "more = resample(df[df.churn == 1], n_samples=(df.churn == 0).sum(), random_state=0)\n"
    "both = pd.concat([df[df.churn == 0], more])\n"
)
SCALED = "df[NUMBERS] = StandardScaler().fit_transform(df[NUMBERS])\n"
BALANCE = (
    "def balance(X, y, seed=0):\n    smote = SMOTE(random_state=seed)\n"
    "    X_more, y_more = smote.fit_resample(X, y)\n    return X_more, y_more\n"
)
TABLES = (
    "X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)\nfor X, y in [(X, y), (X_more, y_more)]:\n    "
)
VISITS = "df = pd.read_csv('visits.csv')\nX, y = df[['a', 'b']], df['sick']\n"

SHAPES = {
    # `TargetEncoder` draws its own folds from the global stream.
    "label means, then folds": (
        "np.random.seed(0)\ndf['rate'] = df.groupby('town')['churn'].transform('mean')\nX = df[[*NUMBERS, 'rate']]\n"
        + FOLDS,
        "TargetEncoder()",
    ),
    "label means by transform, then a split": (
        "df['rate'] = df.groupby('town')['churn'].transform('mean')\nX = df[[*NUMBERS, 'rate']]\n"
        + SPLIT
        + SCORE,
        "df['town'].map(df.iloc[train_rows].groupby('town')['churn'].agg('mean'))",
    ),
    "a fill by hand, then folds": (
        "df['income'] = df['income'].fillna(df['income'].median())\nX = df[[*NUMBERS, 'income']]\n" + FOLDS,
        'SimpleImputer(strategy="median")',
    ),
    "upsampling by hand, then folds": (
        UPSAMPLED + "X, y = both[NUMBERS], both['churn']\n" + FOLDS,
        "make_pipeline(RandomOverSampler(random_state=0), forest)",
    ),
    "columns by correlation, then folds": (
        NOISE + "top = X.corrwith(y).abs().nlargest(10).index\n"
        "print(cross_val_score(LogisticRegression(), X[top], y, scoring='roc_auc').mean())\n",
        "make_pipeline(SelectKBest(k=10), LogisticRegression()), X, y",
    ),
    "selection, then a loop over folds": (
        NOISE + "X = SelectKBest(k=10).fit_transform(X, y)\nmodel = LogisticRegression()\n"
        "for a, b in StratifiedKFold().split(X, y):\n    print(model.fit(X[a], y[a]).score(X[b], y[b]))\n",
        "model = make_pipeline(SelectKBest(k=10), LogisticRegression())",
    ),
    "a search whose results are used": (
        SPLIT + "X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)\n"
        "grid = {'max_depth': [2, 9]}\n"
        "search = GridSearchCV(forest, grid, cv=2, scoring='f1').fit(X_train, y_train)\n"
        "print(search.best_score_, search.best_params_['max_depth'], search.best_estimator_.feature_importances_)\n"
        "forest.set_params(**search.best_params_)\n" + SCORE,
        "grid = {'model__max_depth': [2, 9]}",
    ),
    "a scaler, then a search that predicts": (
        SPLIT + "scaler = StandardScaler()\nX_train = scaler.fit_transform(X_train)\n"
        "X_test = scaler.transform(X_test)\n"
        "search = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [5, 15]}, cv=2).fit(X_train, y_train)\n"
        "print(search.best_score_, accuracy_score(y_test, search.predict(X_test)))\n",
        "search.best_estimator_ = search.best_estimator_[-1].fit(X_train, y_train)",
    ),
    "a sampler, a split, a scaler and a search": (
        SMOTED + SPLIT + "scaler = StandardScaler()\nX_train = scaler.fit_transform(X_train)\n"
        "search = GridSearchCV(forest, {'max_depth': [2, 9]}, cv=2).fit(X_train, y_train)\n"
        "print(search.best_score_, search.cv_results_['param_max_depth'])\n"
        "print(search.best_estimator_.score(scaler.transform(X_test), y_test))\n",
        '[("sampler", SMOTE(random_state=0)), ("prepare", scaler), ("model", forest)]',
    ),
    "a scaler, then a search of a model that keeps its training": (
        "X = StandardScaler().fit_transform(X)\nforest.set_params(warm_start=True)\n"
        "search = GridSearchCV(forest, {'max_depth': [2, 9]}, cv=2).fit(X, y)\n"
        "print(search.best_score_, search.predict(X[:3]))\n",
        "search.best_estimator_ = clone(search.best_estimator_[-1]).fit(X, y)",
    ),
    "a dictionary of searches, made before the sampler": (
        "searches = {'tree': GridSearchCV(DecisionTreeClassifier(random_state=0), {'max_depth': [9]}, cv=2)}\n"
        "sampler = SMOTE(random_state=0)\nX, y = sampler.fit_resample(X, y)\n"
        "for name, search in searches.items():\n    print(search.fit(X, y).best_score_)\n",
        "{'model__max_depth': [9]}",
    ),
    "a sampler, a split and folds of the test part": (
        SMOTED + SPLIT + SCORE + FOLDS.replace("forest, X, y", "LogisticRegression(), X_test, y_test"),
        "make_pipeline(SMOTE(random_state=0), LogisticRegression()), X_test, y_test",
    ),
    "a function that fits a plain model and a search": (
        SMOTED + SPLIT + "def judge(model):\n    model.fit(X_train, y_train)\n"
        "    print(f1_score(y_test, model.predict(X_test)))\n    return model\njudge(forest)\n"
        "search = judge(GridSearchCV(forest, {'max_depth': [2, 9]}, cv=2))\n"
        "print(search.best_score_, search.best_params_['max_depth'])\n",
        "    if collected:\n        model.best_estimator_ = ",
    ),
    "a function that chooses a threshold": (
        "def best_cut(labels, risk):\n    fpr, tpr, cuts = roc_curve(labels, risk)\n"
        "    return cuts[np.argmax(tpr - fpr)]\n"
        + SPLIT
        + "model = LogisticRegression().fit(X_train, y_train)\n"
        "risk = model.predict_proba(X_test)[:, 1]\ncut = best_cut(y_test, risk)\n"
        "print(f1_score(y_test, risk >= cut))\n",
        "cut = best_cut(y_valid, risk_valid)",
    ),
    "a split into attributes": (
        "class Parts:\n    def __init__(self, X, y):\n        "
        + SMOTED
        + "        self.a, self.b, self.c, self.d = train_test_split(X, y, random_state=1)\n"
        "parts = Parts(X, y)\nprint(forest.fit(parts.a, parts.c).score(parts.b, parts.d))\n",
        "self.a, self.c = SMOTE(random_state=0).fit_resample(self.a, self.c)",
    ),
    "a selector that another model needs": (
        NOISE + "selector = SelectKBest(k=10)\nchosen = selector.fit_transform(X, y)\n"
        "final = LogisticRegression().fit(chosen, y)\n"
        + SPLIT.replace("(X,", "(chosen,")
        + SCORE
        + "final.predict(selector.transform(X))\n",
        "chosen = selector.fit(X.iloc[train_rows], y.iloc[train_rows]).transform(X)",
    ),
    "a split whose seed is a generator": (
        "X = (X - X.mean()) / X.std()\n" + SPLIT.replace("=1", "=np.random.RandomState(1)") + SCORE,
        "train_test_split(X, y, random_state=0)",
    ),
    "scaling by hand, then patients across a split": (
        VISITS + "X = (X - X.mean()) / X.std()\n" + SPLIT + SCORE,
        "train_rows, test_rows = next(GroupShuffleSplit",
    ),
    "upsampling by hand, then folds and a model for export": (
        UPSAMPLED + "y = both.pop('churn')\nX = both[NUMBERS]\n" + FOLDS + "forest.fit(X, y)\ndf['churn']\n",
        "forest.fit(*RandomOverSampler(random_state=0).fit_resample(X, y))",
    ),
    "a function that splits, for real and resampled rows": (
        "def evaluate(X, y):\n    " + SPLIT + "    " + SCORE + "evaluate(X, y)\n"
        "X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)\nevaluate(X_more, y_more)\n",
        "evaluate(X_more, y_more, sampler=SMOTE(random_state=0))",
    ),
    "a function that fills": (
        "def filled(table):\n    return table.fillna(table['income'].median())\n"
        "X = filled(df[[*NUMBERS, 'income']])\n" + SPLIT + SCORE,
        "def filled(table, train_rows=slice(None)):",
    ),
    "rows dropped between a fill and the split": (
        "df['income'] = df['income'].fillna(df['income'].mean())\ndf = df[df.fee > 30]\n"
        "X, y = df[[*NUMBERS, 'income']], df['churn']\n" + SPLIT + SCORE,
        "X_test['income'] = X_test['income'].fillna(X_train['income'].mean())",
    ),
    "two statistics and a split without a seed": (
        "centre = X.mean()\nspread = X.std()\nX = (X - centre) / spread\n"
        "X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y)\n"
        "print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))\n",
        "centre = X.iloc[train_rows].mean()\nspread = X.iloc[train_rows].std()",
    ),
    "a model for export": (
        SMOTED + SPLIT + SCORE + "final = LogisticRegression().fit(X, y)\n",
        "LogisticRegression().fit(*SMOTE(random_state=0).fit_resample(X, y))",
    ),
    "only the training part is scored": (
        SPLIT
        + "predicted = forest.fit(X_train, y_train).predict(X_train)\nprint(f1_score(y_train, predicted))\n",
        "forest.fit(X_train, y_train).predict(X_test)",
    ),
    "copies, then folds": (
        "df = pd.read_csv('copies.csv')\nX, y = df[NUMBERS], df['churn']\n" + FOLDS,
        "cv=StratifiedGroupKFold(3)",
    ),
    "patients, then a split": (
        VISITS + SPLIT + SCORE,
        "GroupShuffleSplit(1, test_size=0.25, random_state=1)",
    ),
    "patients, then folds": (VISITS + FOLDS, "groups=groups"),
    "a sampler under a condition": (
        "EVEN = True\nif EVEN:\n    " + SMOTED + SPLIT + SCORE,
        "if EVEN:\n    X_train, y_train = SMOTE(",
    ),
    "a function that resamples": (
        BALANCE + "X, y = balance(X, y)\n" + SPLIT + SCORE,
        "balance(X_train, y_train)",
    ),
    "steps in the methods of a class": (
        "class Job:\n    def scale(self):\n        self.df = df\n"
        "        self.X = StandardScaler().fit_transform(self.df[NUMBERS])\n"
        "    def split(self, seed):\n        self.y = self.df['churn']\n"
        "        self.a, self.b, self.c, self.d = train_test_split("
        "self.X, self.y, stratify=self.y, random_state=seed)\n"
        "job = Job()\njob.scale()\njob.split(4)\nprint(forest.fit(job.a, job.c).score(job.b, job.d))\n",
        'train_test_split(range(len(self.df)), stratify=self.df["churn"], random_state=4)',
    ),
    "a sampler and folds in different functions, one of which also gets real rows": (
        BALANCE
        + "def judge(X, y, **options):\n    "
        + FOLDS
        + "judge(X, y)\nX, y = balance(X, y)\njudge(X, y)\n",
        "judge(X, y)\n# This collects",
    ),
    "a scaler, then folds and a model for export": (
        SCALED + "X = df[NUMBERS]\n" + FOLDS + "forest.fit(X, y)\n",
        'in_folds["steps"]["prepare"] = StandardScaler()\n' + SCALED,
    ),
    "a sampler in a function, then predictions out of fold": (
        BALANCE
        + "X, y = balance(X, y)\nguess = cross_val_predict(forest, X, y, cv=3)\nprint(f1_score(y, guess))\n",
        'f1_score(in_folds.get("y", y), guess)',
    ),
    "a split in a loop over tables": (
        TABLES + SPLIT + "    " + SCORE,
        "(X_more, y_more, SMOTE(random_state=0))",
    ),
    "folds in a loop over tables": (TABLES + FOLDS, "make_pipeline(table_sampler, forest)"),
    "label means in a chain with assign": (
        "X = pd.read_csv('customers.csv').assign(rate=lambda d: d.groupby('plan')['churn'].transform('mean'))\n"
        "X = X[[*NUMBERS, 'rate']]\n" + SPLIT + SCORE,
        "d.iloc[train_rows].groupby('plan')",
    ),
}


# Each edit would remove the leak, and also change something that no score shows.
SIDE_EFFECTS = {
    "a prediction for all rows": (
        SCALED
        + "df = df[df.region != 'N']\nX, y = df[NUMBERS], df['churn']\n"
        + SPLIT
        + SCORE
        + "forest.predict(X)\n",
        "no longer go through the step",
    ),
    "a model for export": (
        SCALED + "X = df[[*NUMBERS, 'income']]\n" + FOLDS + "forest.fit(X, y)\n",
        "no longer go through the step",
    ),
    "a saved table": (
        SMOTED + "X.assign(churn=y).to_csv('even.csv')\n" + SPLIT + SCORE,
        "would change that file",
    ),
    "a sound score on the same line": (
        "for X, y in zip([X, X_more], [y, y_more]):\n    ".join(
            ["X_more, y_more = SMOTE().fit_resample(X, y)\n", FOLDS]
        ),
        "a table that did not have this step",
    ),
    "a filter in scaled units": (
        SCALED + "df = df[df.calls < 2]\nX, y = df[NUMBERS], df['churn']\n" + SPLIT + SCORE,
        "rows in place of",
    ),
    "a column that is made from a scaled one": (
        SCALED + "X = df[NUMBERS].assign(high=(df.fee > 1).astype(int))\n" + FOLDS,
        "other values in the column `high`",
    ),
    "a class weight from the resampled labels": (
        SMOTED + "forest.set_params(class_weight={0: 1, 1: (y == 0).sum() / y.sum()})\n" + SPLIT + SCORE,
        "another `class_weight`",
    ),
    "a function that changes the scaled table in place": (
        "X = MinMaxScaler().fit_transform(X)\ndef bend(rows):\n    rows **= 2\nbend(X)\n" + FOLDS,
        "changed by hand",
    ),
    "a caption": (
        SPLIT + "print('Training accuracy:', forest.fit(X_train, y_train).score(X_train, y_train))\n",
        "prints it as a training score",
    ),
}


@pytest.fixture
def visits(run):
    """Eight similar visits of each of 80 patients, whose labels are independent of the features."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(80), 8))
    a, b = (rng.normal(size=80)[patient] + rng.normal(0, 0.02, 640) for _ in range(2))
    table = pd.DataFrame({"patient_id": patient, "a": a, "b": b, "sick": rng.integers(0, 2, 80)[patient]})
    table.to_csv("visits.csv", index=False)


@pytest.mark.parametrize("name", list(SHAPES)[:: 1 if FULL_RUN else 3])
def test_the_repair_is_the_expected_one_and_leaves_no_finding(run, visits, name):
    body, expected = SHAPES[name]
    repairs = Repairs()
    repair, text = repairs.of(PRELUDE + body)
    assert (repair.status, repair.left) == ("verified", ()), repair.reason
    assert expected in text
    assert repairs.runs[text].report().findings == ()


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (SPLIT + SCORE, "other resampling"),
        (SPLIT + SMOTED.replace("X, y", "X_train, y_train") + "\n", "no longer gives the F1"),
        (SPLIT + SMOTED.replace("X, y", "X_train, y_train") + "1 / 0\n", "ZeroDivisionError"),
        ("X = X[['fee']]\n" + SPLIT + SMOTED.replace("X, y", "X_train, y_train") + SCORE, "other features"),
        (SMOTED + "pass\n" + SPLIT + SCORE, "still there"),
        (
            SPLIT + SMOTED.replace("X, y", "X_train, y_train") + "X_test = X_test * 0\n" + SCORE,
            "honest score is",
        ),
    ],
)
def test_a_wrong_edit_is_declined(run, monkeypatch, wrong, said):
    def edit(source, fault):
        unit, text = ("program.py", None), PRELUDE + wrong
        first, last = (len(each.splitlines()) for each in (source.texts[unit], text))
        moves = {**source.since_start, (unit, first): (unit, last)}
        return Source({unit: text}, moves, moves)

    monkeypatch.setitem(plan._REPAIRS, RESAMPLED, (edit,))
    repair, text = repair_here(PRELUDE + SMOTED + SPLIT + SCORE)
    assert (repair.status, text) == ("declined", None)
    assert said in repair.reason


@pytest.mark.parametrize("name", SIDE_EFFECTS)
def test_an_edit_that_would_change_something_else_is_declined(run, name):
    body, said = SIDE_EFFECTS[name]
    repair, text = repair_here(PRELUDE + body)
    assert (repair.status, text) == ("declined", None)
    assert said in repair.reason


def test_a_rejected_edit_does_not_leave_its_saved_files(run):
    body = (
        SIDE_EFFECTS["a model for export"][0]
        + "np.save('risk.npy', forest.fit(X, y).predict_proba([[0] * 5]))\n"
    )
    run.alone(PRELUDE + body)
    saved = Path("risk.npy").read_bytes()
    repair, _ = repair_here(PRELUDE + body)
    assert (repair.status, repair.runs, Path("risk.npy").read_bytes()) == ("declined", 2, saved)


def test_a_column_is_dropped_only_on_the_users_word_and_the_rest_is_repaired(run):
    table = pd.read_csv("customers.csv")
    Path("refunds.csv").write_text(table.assign(refund=table.churn * table.fee.abs()).to_csv(index=False))
    program = PRELUDE + "X = pd.read_csv('refunds.csv')[[*NUMBERS, 'refund']]\n" + SMOTED + SPLIT + SCORE
    repair, text = repair_here(program)
    assert (repair.status, [each.check for each in repair.edits]) == ("partial", [RESAMPLED])
    assert "`--drop refund`" in repair.reason
    assert "drop(" not in text
    assert repair_here(program, ["refund"])[0].status == "verified"


def test_a_setting_that_was_typed_in_after_a_sweep_is_not_called_repaired(run):
    sweep = "for k in range(1, 9):\n    print(KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test))\n"
    final = "print(KNeighborsClassifier(8).fit(X_train, y_train).score(X_test, y_test))\n"
    repair, text = repair_here(PRELUDE + SPLIT + sweep + final)
    assert (repair.status, text) == ("declined", None)
    assert "typed in" in repair.reason


def test_a_program_that_was_not_checked_is_not_said_to_need_no_repair(run):
    assert repair_here(PRELUDE + SPLIT + SCORE + "1 / 0\n")[0].status == "declined"
    assert repair_here(PRELUDE + SPLIT + SCORE)[0].status == "not-needed"


def test_an_accepted_finding_is_not_repaired(run):
    accepted = SMOTED.replace("\n", "  # trueup: accept resample-before-split, as in the paper\n")
    repair, text = repair_here(PRELUDE + accepted + SPLIT + SCORE)
    assert (text, "accept" in repair.reason) == (None, True)


@pytest.mark.parametrize(
    ("parts", "size"),
    [("stay, leave.sample(len(stay), replace=True)", "max"), ("stay.sample(len(leave)), leave", "min")],
)
def test_a_program_without_imbalanced_learn_does_not_come_to_need_it(run, parts, size):
    opening = "".join(line for line in PRELUDE.splitlines(keepends=True) if "imblearn" not in line)
    balanced = (
        "np.random.seed(0)\nstay, leave = df[df.churn == 0], df[df.churn == 1]\n"
        f"both = pd.concat([{parts}])\nX, y = both[NUMBERS], both['churn']\n"
    )
    repair, text = repair_here(opening + balanced + SPLIT + SCORE)
    assert (repair.status, "imblearn" in text, f"class_size = {size}(" in text) == ("verified", False, True)
    assert run.alone(text)["y_train"].mean() == 0.5


def test_settings_and_columns_that_were_typed_in_are_not_called_repaired_although_names_recur(run):
    def sweep(setting):
        return (
            f"for value in range(1, 9):\n    tree = DecisionTreeClassifier({setting}=value, random_state=0)\n"
            "    tree.fit(X_train, y_train)\n    print(tree.score(X_test, y_test))\n"
        )

    final = "if True:\n    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X_train, y_train)\n"
    final += "print(tree.score(X_test, y_test))\n"
    repair = repair_here(PRELUDE + SPLIT + sweep("max_depth") + sweep("min_samples_leaf") + final)[0]
    assert (repair.status, "typed in" in repair.reason) == ("declined", True)

    ranking = "ranked = X.corrwith(y).abs().nlargest(10)\nprint(ranked)\n"
    names = list(run.alone(PRELUDE + NOISE + ranking)["ranked"].index)
    repair = repair_here(PRELUDE + NOISE + ranking + f"X = X[{names}]\n" + SPLIT + SCORE)[0]
    assert (repair.status, "typed in" in repair.reason) == ("declined", True)


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("print(X['refund'].sum())\n", 'train_test_split(X.drop(columns="refund"), y'),
        ("pd.Series(forest.feature_importances_, X.columns)\n", 'X = X.drop(columns="refund")\nX_train'),
    ],
)
def test_a_dropped_column_that_the_program_still_prints_is_dropped_at_the_split(run, later, expected):
    made = "X = X.assign(refund=y * df['fee'].abs())\nprint(X['refund'].sum())\n"
    repair, text = repair_here(PRELUDE + made + SPLIT + SCORE + later, ["refund"])
    assert (repair.status, expected in text) == ("verified", True)


def test_a_statistic_of_all_labels_that_the_tracer_cannot_follow_keeps_a_repair_from_being_verified(run):
    chosen = "p = f_classif(X, y)[1]\nX = SelectKBest(k=int((p < 0.05).sum())).fit_transform(X, y)\n"
    repair, _ = repair_here(PRELUDE + NOISE + chosen + SPLIT + SCORE)
    line = (PRELUDE + NOISE).count("\n") + 1
    assert (repair.status, f"line {line} still uses the labels" in repair.reason) == ("partial", True)


def test_the_test_score_may_change_if_the_repaired_search_chooses_other_settings(run):
    search = (
        "X_more, y_more = RandomOverSampler(random_state=0).fit_resample(X_train, y_train)\n"
        "grid = GridSearchCV(DecisionTreeClassifier(random_state=0), {'max_depth': [2, 30]}, cv=2, scoring='f1')\n"
        "grid.fit(X_more, y_more)\nprint(grid.best_score_)\n"
    )
    final = "tree = DecisionTreeClassifier(random_state=0, **grid.best_params_).fit(X_more, y_more)\n"
    repair, _ = repair_here(
        PRELUDE + SPLIT + search + final + "print(recall_score(y_test, tree.predict(X_test)))\n"
    )
    assert (repair.status, "chose other settings" in repair.reason) == ("verified", True)


@pytest.mark.parametrize(
    ("weights", "status"),
    [("scores", "partial"), ("np.array(scores)", "partial"), ("[0.6, 0.4]", "verified")],
)
def test_a_vote_that_is_weighted_by_test_scores_is_not_called_repaired(run, weights, status):
    vote = (
        "from sklearn.ensemble import VotingClassifier\n"
        "models = [('forest', forest), ('tree', DecisionTreeClassifier(max_depth=3, random_state=0))]\n"
        "scores = [model.fit(X_train, y_train).score(X_test, y_test) for _, model in models]\n"
        f"vote = VotingClassifier(models, voting='soft', weights={weights}).fit(X_train, y_train)\n"
        "print(vote.score(X_test, y_test))\n"
    )
    repair, _ = repair_here(PRELUDE + SMOTED + SPLIT + vote)
    left = [each.check for each in repair.left]
    assert (repair.status, left) == (status, ["tuned-on-test"] if status == "partial" else []), repair.reason


def test_a_score_that_keeps_its_leak_is_not_said_to_agree_with_the_honest_one(run):
    saved = "X, y = df[NUMBERS], df.churn\n" + SMOTED + "X.to_csv('even.csv')\n"
    repair, _ = repair_here(PRELUDE + SMOTED + SPLIT + SCORE + saved + SPLIT + SCORE)
    assert (repair.status, [each.honest is None for each in repair.scores]) == ("partial", [False, True])
    assert "Of 2 changed scores, 1 could be compared" in repair.reason


def test_an_edit_that_spoils_a_sound_regression_is_declined(run, monkeypatch):
    def edit(source, fault):
        edited = resampling.resample_after_the_split(source, fault)
        return replace(
            edited, texts={unit: text.replace("* 1", "* 0") for unit, text in edited.texts.items()}
        )

    monkeypatch.setitem(plan._REPAIRS, RESAMPLED, (edit,))
    regression = (
        "from sklearn.linear_model import Ridge\n"
        "a, b, c, d = train_test_split(df[NUMBERS], df.fee + df.usage + df.income.fillna(50), random_state=0)\n"
        "print(Ridge().fit(a, c).score(b.assign(usage=b.usage * 1), d))\n"
    )
    repair, _ = repair_here(PRELUDE + regression + SMOTED + SPLIT + SCORE)
    assert (repair.status, "score before the edit" in repair.reason) == ("declined", True), repair.reason
