"""Steps whose own result no recorded call sees, because the program goes on to change it."""

import pytest

pytestmark = pytest.mark.usefixtures("no_corrected_code")

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)\n"
SCORE = "print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))\n"


def found(report):
    return {(each.check, each.severity) for each in report.findings}


WITH_BLANKS = """\
df.assign(plan=df["plan"].mask(df.index % 9 == 0)).to_csv("blanks.csv", index=False)
df = pd.read_csv("blanks.csv")
train, test = train_test_split(df.index, random_state=1)
"""
FILLS = {
    "dummies": 'made = pd.get_dummies(df["plan"].fillna(df.loc[{rows}, "plan"].mode()[0]), dtype=int)\n',
    "codes": """\
made = df["plan"].fillna(df.loc[{rows}, "plan"].mode()[0]).map(dict(monthly=1, yearly=12, biennial=24))
""",
    "logarithm": 'made = np.log(df["income"].fillna(df.loc[{rows}, "income"].median()))\n',
}
JOINED = "X = pd.concat([df[NUMBERS], made], axis=1)\n" + SPLIT + SCORE


@pytest.mark.parametrize("fill", FILLS)
def test_a_fill_is_found_through_the_recoding_that_follows_it(run, fill):
    leaky = run.body(WITH_BLANKS + FILLS[fill].format(rows=":") + JOINED)
    sound = run.body(WITH_BLANKS + FILLS[fill].format(rows="train") + JOINED)
    assert (found(leaky), found(sound)) == ({("preprocess-before-split", "note")}, set())
    assert leaky.scores[0].honest == pytest.approx(sound.scores[0].reported)


def test_dummies_of_a_column_that_keeps_its_blanks_are_no_fill(run):
    made = 'print(df["plan"].mode())\nmade = pd.get_dummies(df["plan"], dtype=int)\n'
    assert not found(run.body(WITH_BLANKS + made + JOINED))


WIDE = """\
noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(df), {width}))).add_prefix("n")
X = pd.concat([X, noise], axis=1)
"""
RETYPED = """\
scores = pd.Series(f_classif(X{rows}, y{rows})[0], X.columns).sort_values(ascending=False)
X_train, X_test = X_train[list(scores.index[:6])], X_test[list(scores.index[:6])]
"""


@pytest.mark.parametrize(("rows", "checks"), [("", {"select-before-split"}), ("_train", set())])
def test_a_few_columns_picked_by_a_score_function_are_a_selection(run, rows, checks):
    report = run.body(WIDE.format(width=5) + SPLIT + RETYPED.format(rows=rows) + SCORE)
    assert {each.check for each in report.findings} == checks


IN_STAGES = """\
ranked = list(X{rows}.corrwith(y{rows}).abs().sort_values(ascending=False).index)
kept = ranked[:3] + ranked[5:10]
X_train, X_test = X_train[kept], X_test[kept]
"""


def test_columns_from_near_the_top_of_a_ranking_are_a_selection_without_an_honest_score(run):
    leaky = run.body(WIDE.format(width=30) + SPLIT + IN_STAGES.format(rows="") + SCORE)
    sound = run.body(WIDE.format(width=30) + SPLIT + IN_STAGES.format(rows="_train") + SCORE)
    assert (found(leaky), found(sound)) == ({("select-before-split", "warning")}, set())
    assert (leaky.conclusion, leaky.scores[0].honest) == ("doubtful", None)


def test_columns_from_all_over_a_ranking_are_no_selection(run):
    anywhere = IN_STAGES.format(rows="").replace("ranked[:3] + ranked[5:10]", "ranked[::4]")
    assert not found(run.body(WIDE.format(width=30) + SPLIT + anywhere + SCORE))


ON_A_SCALED_COPY = """\
X = pd.concat([X, pd.get_dummies(df[["plan", "region"]], dtype=int)], axis=1)
{split}\
kept = X.columns[SelectKBest(k=5).fit(StandardScaler().fit_transform(X{rows}), y{rows}).get_support()]
X_train, X_test = X_train[kept], X_test[kept]
"""


@pytest.mark.parametrize(("rows", "selected"), [("", True), ("_train", False)])
def test_a_selector_on_a_scaled_copy_with_dummies_is_followed(run, rows, selected):
    report = run.body(ON_A_SCALED_COPY.format(split=SPLIT, rows=rows) + SCORE)
    assert ("select-before-split" in {each.check for each in report.findings}) == selected


def test_dropping_constant_columns_after_a_correlation_plot_is_no_selection(run):
    plotted = "X.assign(a=1, b=80, c=0, churn=y).corr()\n"
    assert not found(run.body(WIDE.format(width=20) + plotted + SPLIT + SCORE))


SWEEP = """\
model = LogisticRegression().fit(X_train, y_train)
risk, fitted = model.predict_proba(X_test)[:, 1], model.predict_proba(X_train)[:, 1]
for cut in {cuts}:
    f1_score(y_test, risk >= cut)
"""


@pytest.mark.parametrize(
    ("cuts", "conclusion"), [("np.linspace(0.1, 0.99, 9)", "doubtful"), ("[0.99]", "passed")]
)
def test_a_threshold_that_leaves_one_class_is_followed_after_other_rows_were_predicted(run, cuts, conclusion):
    report = run.body(SPLIT + SWEEP.format(cuts=cuts))
    assert (report.conclusion, len(report.scores), list(report.blind_spots)) == (conclusion, 1, [])
