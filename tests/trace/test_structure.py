"""Customers who recur, time and a base rate, on tables whose true scores can be had from fresh rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, precision_score
from sklearn.neighbors import KNeighborsClassifier

import trueup
from tests.trace.programs import PRELUDE

FEATURES = ["a", "b", "c"]
READ = """\
df = pd.read_csv("visits.csv"{reading})
X, y = df[["a", "b", "c"]].values, df["churn"].values
"""
AT_RANDOM = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)
print(KNeighborsClassifier(3).fit(X_train, y_train).score(X_test, y_test))
"""
BY_MASK = "print(KNeighborsClassifier(3).fit(X[~held], y[~held]).score(X[held], y[held]))\n"
SPLIT_LINE = PRELUDE.count("\n") + 3


def visits(customers, seed=0, alike=True):
    """Six months of each customer. Their label is their own, so only the weak effect of `a` carries over."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(customers), 6)
    source = who if alike else np.arange(len(who))
    traits, luck = rng.normal(size=(len(who), 3))[source], rng.normal(size=len(who))[source]
    table = pd.DataFrame(traits + rng.normal(0, 0.02, traits.shape), columns=FEATURES).assign(
        customer_id=[f"C{number:05}" for number in who],
        month=np.tile([f"2024-{month:02}" for month in range(1, 7)], customers),
        plan=rng.choice(["basic", "plus", "max"], len(who)),
        churn=(0.5 * traits[:, 0] + luck > 0).astype(int),
    )
    return table.sample(frac=1, random_state=seed)


def traced(run, table, body, reading="", **options):
    table.to_csv("visits.csv", index=False)
    return run.body(READ.format(reading=reading) + body, **options)


@pytest.fixture(scope="module")
def on_new_customers():
    known, new = visits(300), visits(2000, seed=1)
    return KNeighborsClassifier(3).fit(known[FEATURES], known.churn).score(new[FEATURES], new.churn)


@pytest.mark.parametrize(
    ("options", "severity"), [({}, "warning"), ({"group": "customer_id"}, "error")], ids=["unasked", "asked"]
)
def test_a_dropped_identifier_is_noticed_and_the_honest_score_is_that_on_new_customers(
    run, on_new_customers, options, severity
):
    report = traced(run, visits(300), AT_RANDOM, **options)
    (finding,), (score,) = report.findings, report.scores
    assert (finding.check, finding.severity) == ("group-overlap", severity)
    assert (finding.columns, finding.where.line) == (("customer_id",), SPLIT_LINE)
    assert score.reported > 0.95
    assert score.honest == pytest.approx(on_new_customers, abs=0.06)
    assert finding.evidence["effect"] == pytest.approx(score.reported - on_new_customers, abs=0.07)

    code = report.paths[score.path].code
    run.alone(PRELUDE + READ.format(reading="") + "groups = df['customer_id']\n" + code)
    assert float(run.printed) == pytest.approx(on_new_customers, abs=0.06)


def test_a_key_is_found_in_the_row_labels_in_a_number_and_at_the_start_of_a_name(run):
    table, folds = visits(100), "print(cross_val_score(KNeighborsClassifier(3), X, y).mean())\n"
    numbered = table.assign(who=table.pop("customer_id").str[1:].astype(int) * 7)
    named = table.assign(name="S" + numbered.who.astype(str) + "_" + table.month.str[-1])
    for each, reading, column in ((numbered, "", "who"), (named, ", index_col='name'", "name")):
        report = traced(run, each, folds, reading)
        assert [(found.severity, found.columns) for found in report.findings] == [("warning", (column,))]
        assert report.scores[0].honest < 0.7
    assert "--group-pattern" in report.findings[0].fix


def test_an_identifier_that_repeats_to_no_effect_is_a_note(run):
    (finding,) = traced(run, visits(300, alike=False), AT_RANDOM).findings
    assert (finding.check, finding.severity) == ("group-overlap", "note")


@pytest.mark.parametrize(
    ("held", "options"),
    [
        ('df["customer_id"] > "C00070"', {}),
        ('df["customer_id"] > "C00070"', {"group": "customer_id"}),
        ('df["month"] > "2024-04"', {}),
        ('df["month"] > "2024-04"', {"group": "customer_id", "time": "month"}),
        ('df["month"] > np.where(df["customer_id"] > "C00050", "2024-04", "2024-05")', {}),
    ],
    ids=["grouped", "grouped and asked", "forward", "forward and asked", "forward for each customer"],
)
def test_a_grouped_or_forward_split_raises_no_alarm(run, held, options):
    table = visits(100)
    table[FEATURES] = table.groupby("customer_id")[FEATURES].transform("first")  # Unchanged, and no copies.
    report = traced(run, table, f"held = ({held}).values\nX = df[['a', 'b', 'c']]\n" + BY_MASK, **options)
    assert report.findings == ()
    assert [score.verdict for score in report.scores] == ["no-leak-seen"]


def test_ordinary_columns_are_no_keys_however_much_they_say(run):
    table = visits(300, alike=False).drop(columns="customer_id")
    town = np.random.default_rng(0).integers(0, 30, len(table))
    table = table.assign(town=town, county=[f"K{each // 3}" for each in town], a=town % 3 + table.a)
    table["churn"] = (np.random.default_rng(1).random(len(table)) < 0.1 + 0.4 * (town % 3)).astype(int)
    report = traced(run, table, "X = df[['a', 'b', 'town']]\n" + AT_RANDOM)
    assert "group-overlap" not in [finding.check for finding in report.findings]


def test_with_time_the_honest_score_is_that_on_the_latest_months(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1600, 3)), columns=FEATURES).assign(month=rng.integers(1, 9, 1600))
    table = table.assign(c=table.month, churn=((table.a > 0) ^ (table.month > 6)).astype(int))
    early, late = table[table.month <= 6], table[table.month > 6]
    truth = KNeighborsClassifier(3).fit(early[FEATURES], early.churn).score(late[FEATURES], late.churn)

    report = traced(
        run, table.assign(month=[f"15/{m:02}/2024" for m in table.month]), AT_RANDOM, time="month"
    )
    finding, (score,) = report.findings[0], report.scores
    assert (finding.check, finding.severity, finding.where.line) == ("time-drift", "error", SPLIT_LINE)
    assert score.honest == pytest.approx(truth)

    code = report.paths[score.path].code
    run.alone(PRELUDE + READ.format(reading="") + "times = df['c'].values\n" + code)
    assert float(run.printed) == pytest.approx(truth, abs=0.1)


def slow_outcomes():
    """Ten months in which a customer's outcome takes three months, so their last rows all share one label.

    Each customer has rows in three months running, and features that identify them and say nothing else.
    """
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(1200), 3)
    month = rng.integers(-1, 11, 1200)[who] + np.tile([0, 1, 2], 1200)
    table = pd.DataFrame(rng.normal(size=(1200, 3))[who] + rng.normal(0, 0.01, (3600, 3)), columns=FEATURES)
    table = table.assign(month=month, churn=rng.integers(0, 2, 1200)[who])
    return table[table.month.between(1, 10)]


FORWARD = """\
train, test = df[month <= {last}], df[month >= 9]
model = KNeighborsClassifier(1).fit(train[["a", "b", "c"]], train["churn"])
print(model.score(test[["a", "b", "c"]], test["churn"]))
"""


@pytest.mark.parametrize(
    ("spell", "reading", "horizon"),
    [
        (str, "", "3"),
        ("2024-{:02}".format, "", "3m"),
        ("2024{:02}".format, "", "3m"),
        ("2024-{:02}-01".format, ", parse_dates=['month']", "3m"),
    ],
    ids=["number", "period", "year and month", "date"],
)
def test_training_inside_the_horizon_is_an_error_and_a_gap_is_not(run, spell, reading, horizon):
    table = slow_outcomes()
    spelt = table.assign(month=table.month.map(spell))
    month = "month = df['month'].rank(method='dense')\n"
    options = {"time": "month", "horizon": horizon}
    leaky = traced(run, spelt, month + FORWARD.format(last=8), reading, **options)
    sound = traced(run, spelt, month + FORWARD.format(last=6), reading, **options)
    (finding,), (score,) = leaky.findings, leaky.scores
    assert (finding.check, finding.severity) == ("time-drift", "error")
    assert (finding.evidence["share"], finding.evidence["in_time_order"]) == (1, True)
    assert sound.findings == ()
    assert score.reported > 0.65
    assert score.honest == pytest.approx(sound.scores[0].reported)

    given = "times = df['month'].rank(method='dense').values\nfinal_at = times + 3\n"
    run.alone(PRELUDE + READ.format(reading=reading) + given + leaky.paths[score.path].code)
    assert float(run.printed) == pytest.approx(score.honest)


def test_without_a_horizon_a_split_with_no_gap_is_in_time_order(run):
    report = traced(run, slow_outcomes(), "month = df['month']\n" + FORWARD.format(last=8), time="month")
    assert report.findings == ()


def test_a_resampling_leak_and_a_key_are_corrected_together(run, on_new_customers):
    report = traced(run, visits(300), "X, y = SMOTE(random_state=0).fit_resample(X, y)\n" + AT_RANDOM)
    assert [each.check for each in report.findings] == ["resample-before-split", "group-overlap"]
    assert report.scores[0].honest == pytest.approx(on_new_customers, abs=0.06)


def test_with_a_base_rate_an_extract_gives_the_scores_of_its_population(run):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(200_000, 3)), columns=FEATURES)
    people["churn"] = (rng.logistic(1.1 * people[FEATURES].sum(axis=1) - 5.2) > 0).astype(int)
    extract = people[(people.churn == 1) | (rng.random(len(people)) < 0.1)].head(12_000)
    predicted = LogisticRegression().fit(extract[FEATURES], extract.churn).predict(people[FEATURES])
    metrics = {"accuracy": accuracy_score, "precision": precision_score, "f1": f1_score}
    body = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=1)
print(classification_report(y_test, LogisticRegression().fit(X_train, y_train).predict(X_test)))
print(cross_val_score(LogisticRegression(), X, y, scoring="precision", cv=3).mean())
"""
    report = traced(run, extract, body, base_rate=people.churn.mean())
    assert report.findings == ()
    assert "At a base rate of" in report.verdict
    for score in (each for each in report.scores if each.metric in metrics):
        assert score.honest == pytest.approx(metrics[score.metric](people.churn, predicted), abs=0.025)
    assert report.scores[-1].reported > report.scores[-1].honest + 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "customerid"}, "no table that the program read has a column `customerid`. Did you mean"),
        ({"group": "plan"}, "`plan` makes 3 groups"),
        ({"group_pattern": "x"}, "needs `group`"),
        ({"group": "customer_id", "group_pattern": "("}, "not a regular expression"),
        ({"time": "plan"}, "which is not a date"),
        ({"time": "year"}, "has one value"),
        ({"time": "month", "horizon": "soon"}, "not a span"),
        ({"base_rate": 2}, "between 0 and 1"),
        ({"base_rate": 0.1, "replay_seconds": 0}, "turns off"),
    ],
)
def test_bad_flags_get_a_message(run, options, message):
    with pytest.raises(trueup.InputError, match=message):
        traced(run, visits(30).assign(year=2024), AT_RANDOM, **options)
