"""Faults in a campaign's table, each beside a similar table that is sound."""

import numpy as np
import polars as pl
import pytest

import trueup
from tests.uplift.campaigns import campaign, flagged, no_effect, risk_of, uplift
from trueup.text import first_sentence

ROWS = 2000
TABLE = campaign(ROWS)
# Without features no model is fitted, which saves time where a test needs none.
BARE = TABLE.select("arm", "churn")
COSTS = {"value": "10 * fee", "offer_cost": 5}
CALLED = (TABLE["arm"] == "call").to_numpy()
NOISE = np.random.default_rng(5).random(ROWS)


@pytest.fixture(scope="module")
def sound():
    return uplift(TABLE, **COSTS)


def by_risk(table):
    return np.where(risk_of(table) > 0.25, 0.8, 0.2)


def test_a_randomised_table_raises_no_doubt(sound):
    assert [each.check for each in sound.findings] == ["identifier-column"]
    assert {
        each.status for each in sound.checks if each.check not in ("identifier-column", "contacts-harmed")
    } == {"passed"}


def test_assignment_by_risk_is_doubtful_from_the_first_sentence_unless_its_chances_are_given():
    table = campaign(6000, {"call": no_effect}, assign=by_risk)
    report = uplift(table)
    assert flagged(report, "not-randomised")[0].columns == ("tenure",)
    assert report.conclusion == "doubtful"
    assert "doubtful" in first_sentence(report.verdict)
    assert report.uplift.effects["call"].high < 0

    own = np.where(table["arm"] == "call", by_risk(table), 1 - by_risk(table))
    weighted = uplift(table.with_columns(arm_probability=own))
    assert not weighted.doubts
    assert weighted.uplift.effects["call"].low < 0 < weighted.uplift.effects["call"].high


def test_assignment_that_many_columns_predict_only_together_is_found():
    x = np.random.default_rng(0).normal(size=(4000, 60))
    table = campaign(4000, assign=lambda _: 0.5 + 0.016 * x.sum(axis=1)).hstack(pl.DataFrame(x))
    assert flagged(uplift(table), "not-randomised")[0].evidence["roc_auc"] > 0.55


def test_arms_that_were_given_to_whole_stores_are_doubtful():
    store = (NOISE * 200).astype(int)
    table = BARE.with_columns(store_id=store + 1000)
    assert not uplift(table).doubts
    report = uplift(table.with_columns(arm=np.where(store % 2, "call", "control")))
    assert flagged(report, "not-randomised")[0].columns == ("store_id",)


@pytest.mark.parametrize(("target", "doubtful"), [("PURCHASE", True), ("order_cancelled", False)])
def test_an_outcome_that_a_campaign_would_want_is_not_silently_prevented(target, doubtful):
    table = BARE.rename({"churn": target})
    report = trueup.uplift(table, target, arm="arm", control="control", jobs=1)
    assert (report.conclusion == "doubtful") == doubtful
    assert f"`{target}` = 1" in (first_sentence(report.verdict) if doubtful else report.verdict)


def test_probabilities_that_cannot_give_these_arms_are_doubtful():
    report = uplift(BARE.with_columns(p=0.8), arm_probability="p")
    assert flagged(report, "arm-sizes")[0].severity == "warning"
    assert report.conclusion == "doubtful"


def test_a_column_that_only_the_contacted_have_is_left_out_until_it_is_dropped():
    table = TABLE.with_columns(answered=CALLED & (NOISE < 0.5))
    report = uplift(table)
    assert flagged(report, "changed-by-treatment")[0].columns == ("answered",)
    assert not flagged(report, "not-randomised")
    assert {each.name: each.role for each in report.data.columns}["answered"] == "leak"
    assert report.conclusion == "doubtful"
    assert not uplift(table, drop="answered").doubts


def test_a_column_that_the_contact_shifted_is_named():
    report = uplift(TABLE.with_columns(logins=NOISE + 0.3 * CALLED))
    (found,) = flagged(report, "not-randomised")
    assert found.columns == ("logins",)
    assert "`--drop logins`" in found.fix


def test_a_cost_that_only_the_contacted_have_puts_the_money_in_doubt():
    report = uplift(BARE.with_columns(paid=CALLED * NOISE), value=100, offer_cost="paid", drop="paid")
    assert "money" in {each.about for each in report.doubts}


def test_a_copy_of_the_outcome_is_left_out_and_changes_nothing(sound):
    report = uplift(TABLE.with_columns(closed=pl.col("churn") * 3), **COSTS)
    assert flagged(report, "target-leak")[0].columns == ("closed",)
    assert report.uplift.rules == sound.uplift.rules


@pytest.mark.parametrize("without", [(), ("customer_id",)])
def test_copies_count_as_one_customer(sound, without):
    report = uplift(pl.concat([TABLE.drop(without)] * 3))
    assert flagged(report, "duplicate-rows")[0].evidence == {"repeats": 2 * ROWS, "customers": ROWS}
    assert report.uplift.effects["call"].low == pytest.approx(sound.uplift.effects["call"].low)


@pytest.mark.parametrize(("blank", "severity"), [(CALLED & (NOISE < 0.1), "warning"), (NOISE < 0.03, "note")])
def test_missing_outcomes_are_a_warning_if_one_arm_has_more(blank, severity):
    report = uplift(BARE.with_columns(TABLE["churn"].set(pl.Series(blank), None)))
    (found,) = flagged(report, "missing-outcomes")
    assert (found.severity, found.evidence["count"]) == (severity, blank.sum())


def test_faults_in_the_costs_the_event_and_the_columns_are_reported():
    worth = np.where(NOISE < 0.2, np.nan, 100.0)
    worth[NOISE.argmax()] = 1e9
    table = BARE.with_columns(worth=worth, country=pl.lit("NL"), churn=1 - pl.col("churn"))
    found = {each.check for each in uplift(table, value="worth", offer_cost=1).findings}
    assert found >= {"blank-costs", "dominant-rows", "reversed-event", "constant-column"}


def test_a_table_with_no_feature_gives_the_effect_and_no_pass():
    report = uplift(BARE)
    rates = dict(TABLE.group_by("arm").agg(pl.col("churn").mean()).rows())
    assert report.uplift.effects["call"].value == pytest.approx(rates["control"] - rates["call"])
    assert report.conclusion == "incomplete"
    assert "no column" in repr(report) and "no column" in report.to_html()


def test_a_simple_rule_that_contacts_a_harmed_group_is_a_warning_in_every_list():
    def effect(table, risk):
        return np.where(table["usage"] > 1.28, -0.25, 0.7 * risk)

    # The harmed customers are worth so little that avoiding them adds almost nothing.
    table = campaign(4000, {"call": effect}).with_columns(
        worth=pl.when(pl.col("usage") > 1.28).then(1).otherwise(100)
    )
    report = uplift(table, value="worth", drop="worth")
    assert report.uplift.recommended == "everyone"
    assert flagged(report, "contacts-harmed")[0].evidence["contacted"] == 1
    assert "leave them off the list" in report.verdict
    assert not report.doubts
    assert (
        "harms customers with `usage` above"
        in trueup.score(report, table[:200].drop("churn"), jobs=1).verdict
    )
