"""Weak segments, `--by` and `--protected`."""

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import trueup
from tests.tables import confirmed_audit as audit
from tests.tables import found, status
from trueup.data.names import named_as_personal_trait

COSTS = {"value": "12 * fee", "offer_cost": 50, "save_rate": 0.3}
X, REGION, YEARS = pl.col("x"), pl.col("region"), pl.col("years")
ISLANDS = REGION == "islands"


def population(log_odds, rows=15_000, seed=0):
    rng = np.random.default_rng(seed)
    female = rng.random(rows) < 0.4
    frame = pl.DataFrame(
        {
            "x": rng.normal(size=rows),
            "years": rng.uniform(0, 20, rows),
            "region": rng.choice(["north", "south", "west", "islands"], rows, p=[0.3, 0.3, 0.25, 0.15]),
            "fee": rng.uniform(30, 90, rows).round(2),
            "sex": np.where(female, "female", "male"),
            "height": 180 - 12 * female + 7 * rng.normal(size=rows),
        }
    )
    return frame.with_columns(
        churn=(rng.random(rows) < expit(frame.select(log_odds).to_series().to_numpy())).astype(int)
    )


def weak_where(condition):
    return -1.5 + X * pl.when(condition).then(0.25).otherwise(1.1)


@pytest.fixture(scope="module")
def islands():
    return population(weak_where(ISLANDS))


@pytest.fixture(scope="module")
def report(islands):
    return audit(islands, by=["region", "years"], protected="sex", **COSTS)


@pytest.mark.parametrize("model", ["logistic", "lightgbm"])
def test_a_weak_region_is_found_unasked(islands, model):
    """LightGBM learns that `x` does little there, so its own probabilities do not reveal the weakness."""
    report = audit(islands, model=model, **COSTS)
    (finding,) = found(report, "weak-segment")
    assert (finding.columns, finding.evidence["values"]) == (("region",), ["islands"])
    assert "ranking" in finding.evidence["weaknesses"]
    assert report.conclusion == "passed"


def test_a_group_of_two_columns_is_found():
    frame = population(weak_where((REGION == "north") & (YEARS > 10)))
    finding, *_ = found(audit(frame), "weak-segment")
    assert set(finding.columns) == {"region", "years"}


def test_slices_of_a_strong_column_are_no_fault():
    report = audit(population(-1.5 + 2 * X), by="x", **COSTS)
    assert min(each.roc_auc.value for each in report.segments) < report.metrics.roc_auc.value - 0.2
    assert status(report, "weak-segment") == "passed"


def test_a_group_whose_risk_the_scores_overstate_loses_money():
    frame = population(-1.2 + X - 2.5 * ISLANDS).with_columns(score=1 / (1 + (1.2 - X).exp()))
    (finding,) = found(audit(frame, predictions="score", **COSTS), "weak-segment")
    assert (finding.columns, finding.severity) == (("region",), "warning")
    assert finding.evidence["weaknesses"] == ["calibration", "money"]


def test_copies_of_a_customer_add_no_certainty():
    once = population(-1 + X, 600).with_row_index("customer_id").with_columns(score=X)
    reports = [
        audit(frame, predictions="score", group="customer_id", by="region")
        for frame in (once, pl.concat([once] * 20))
    ]
    widths = [np.mean([each.observed.high - each.observed.low for each in own.segments]) for own in reports]
    assert widths[1] == pytest.approx(widths[0], rel=0.01)
    assert not found(reports[1], "weak-segment")


def test_noise_is_not_searched():
    report = audit(population(-1 + 0 * X, 2000), by="region")
    assert (status(report, "weak-segment"), len(report.segments)) == ("not-applicable", 4)


def test_the_groups_of_a_column_hold_every_out_of_fold_row_once(report):
    for column in ("region", "years"):
        groups = [each for each in report.segments if each.columns == (column,)]
        assert sum(each.rows for each in groups) == report.protocol.development_rows
        whole = sum(each.share * each.saving_per_1000.value for each in groups)
        assert whole == pytest.approx(report.decision.saving_per_1000.value, rel=1e-3)
    assert len(found(report, "weak-segment")) == 1


def test_group_figures_equal_fairlearns(islands, report):
    rows = report.predictions().filter(pl.col("part") != "holdout")
    y, table = rows["event"].to_numpy(), islands[rows["row"]]
    for column, groups in (("sex", report.protected[0].groups), ("region", report.segments[:4])):
        by = {"y_true": y, "sensitive_features": table[column].to_numpy()}
        rates = {"contacted": selection_rate, "caught": true_positive_rate}
        listed = MetricFrame(metrics=rates, y_pred=rows["contacted"].to_numpy().astype(int), **by).by_group
        ranked = MetricFrame(metrics=roc_auc_score, y_pred=rows["score"].to_numpy(), **by).by_group
        assert {each.values[0] for each in groups} == set(ranked.index)
        for each in groups:
            expected = (*listed.loc[each.values[0]], ranked[each.values[0]])
            assert (each.contacted.value, each.caught.value, each.roc_auc.value) == pytest.approx(expected)


def test_a_protected_column_is_kept_out_and_its_proxy_is_named(report):
    assert "sex" not in [each.column for each in report.attribution]
    assert status(report, "sensitive-column") == "passed"
    (protected,) = report.protected
    # Means that are 12 apart, with a standard deviation of 7, give an AUC of 0.887.
    assert [each.column for each in protected.proxies] == ["height"]
    assert protected.proxies[0].roc_auc == pytest.approx(0.887, abs=0.02)
    (difference,) = protected.differences
    assert (protected.reference, difference.value) == ("male", "female")
    female, male = (each.contacted.value for each in protected.groups)
    error = np.sqrt(
        sum(each.contacted.value * (1 - each.contacted.value) / each.rows for each in protected.groups)
    )
    assert difference.contacted.value == pytest.approx(female - male)
    assert difference.contacted.high - difference.contacted.low == pytest.approx(2 * 1.96 * error, rel=0.01)


def test_a_feature_that_looks_like_sex_gets_a_note(islands):
    (finding,) = found(audit(islands.head(500).rename({"sex": "s"})), "sensitive-column")
    assert (finding.severity, finding.columns) == ("note", ("s",))


def test_the_age_of_a_thing_is_no_trait():
    names = ["Customer_Age", "AgeGroup", "SeniorCitizen", "account_age", "age_of_device", "usage", "Essex"]
    assert list(map(named_as_personal_trait, names)) == ["age"] * 3 + [None] * 4


def test_small_groups_are_pooled_and_never_named(islands):
    rare = pl.when(pl.int_range(pl.len()) < 60).then(pl.format("hamlet {}", pl.int_range(pl.len()) // 4))
    frame = islands.head(2000).with_columns(
        region=rare.otherwise(REGION), rank=(pl.int_range(pl.len()) == 7) * 9137
    )
    report = audit(frame, by=["region", "rank"], drop="rank")
    assert ("other values",) in [each.values for each in report.segments]
    assert min(each.rows for each in report.segments) >= 20
    assert not any("hamlet" in each.name or "9137" in each.name for each in report.segments)


def test_dates_and_blanks_form_groups(islands):
    joined = pl.when(X > -1).then(pl.date(2020, 1, 1) + pl.duration(days=(YEARS * 50).cast(int)))
    report = audit(islands.head(2000).with_columns(joined=joined), by="joined", drop="joined")
    values = [each.values[0] for each in report.segments if each.source == "by"]
    assert values[0].startswith("up to 2020-0") and values[-1] == "blank"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "email"}, "3,000 different values"),
        ({"protected": "customer_id"}, "3,000 different values"),
        ({"by": "churn"}, "is the outcome"),
        ({"by": "regoin"}, "region"),
        ({"by": "region", "data_only": True}, "leaves scores out"),
        ({"protected": "sex", "keep": "sex"}, "cannot be a feature"),
    ],
)
def test_a_column_that_cannot_form_groups_is_refused(islands, options, message):
    frame = (
        islands.head(3000).with_row_index("customer_id").with_columns(email=pl.format("{}@x", "customer_id"))
    )
    with pytest.raises(trueup.InputError, match=message):
        audit(frame, **options)


def test_the_sections_fit_a_phone(report, visit, tmp_path):
    report.save(tmp_path)
    page = visit(tmp_path / "report.html", viewport={"width": 390, "height": 800})
    assert "islands (weak: ranking" in page.inner_text("#segments")
    assert "no legal judgement" in page.inner_text("#protected")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_weakness_that_is_spread_over_several_levels_is_found_in_each():
    town = pl.int_range(pl.len()) % 20
    frame = population(weak_where(town < 3) - X * 0.25 * (town < 3))
    frame = frame.select("churn", "x", town=pl.format("town {}", town), score=X)
    findings = found(audit(frame, predictions="score"), "weak-segment")
    assert {(*each.evidence["values"], each.severity) for each in findings} == {
        (f"town {place}", "warning") for place in range(3)
    }


def test_protecting_a_column_hides_neither_its_weak_group_nor_its_part_in_the_costs(islands):
    frame = islands.select("churn", "x", "region", "fee", score=X)
    report = audit(frame, predictions="score", protected=["region", "fee"], **COSTS)
    finding, *_ = found(report, "weak-segment")
    assert finding.evidence["values"] == ["islands"] and finding.fix.startswith("This is a protected group")
    assert [each.in_costs for each in report.protected] == [False, True]
    assert " ".join(repr(report).split()).count("The costs use it") == 1
