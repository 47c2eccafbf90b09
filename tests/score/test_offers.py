"""`score` under a budget, with several offers, with exploration, and with a policy of `uplift`."""

import json

import msgspec
import numpy as np
import polars as pl
import pytest

import trueup
from tests.tables import COSTS, audit, customers, found
from trueup import InputError
from trueup.decision.uplift_policy import finish_uplift_policy, uplift_policy_json
from trueup.results.common import Doubt
from trueup.results.policy import Amount, Audited, Encoding, NumberCoding, PolicyColumn
from trueup.results.uplift_policy import FORMAT, EffectModel, Margin, Offer, UpliftModels, UpliftPolicy

NEW = customers(2000, seed=3).drop("churn")


@pytest.fixture(scope="module")
def audited():
    return audit(customers(800), **COSTS, save_rate=0.3)


def uplift_policy(folder, call_average=0.0, **changes):
    """Everyone's risk is a half. A call lowers it by `usage` / 20, and a letter by 0.02."""
    even = Margin(0.0, (0.0,))
    effects = tuple(
        EffectModel(
            arm=arm,
            average=average,
            save_rate=0.0,
            constant=mean,
            slope=0.0,
            differences=Margin(0.0, (slope, 0.0)),
        )
        for arm, average, mean, slope in (("call", call_average, 0.0, 0.1), ("letter", 0.02, 0.02, 0.0))
    )
    policy = UpliftPolicy(
        format=FORMAT,
        kind="uplift",
        version="1",
        target="churn",
        positive="1",
        identifiers=("customer_id",),
        customer="customer_id",
        arm="arm",
        control="control",
        offers=(Offer("call", Amount("10", 10.0)), Offer("letter", Amount("calls * 5", 10.0))),
        value=Amount("10 * fee", 650.0),
        capacity=None,
        budget=None,
        rule="uplift",
        offer_for_everyone="letter",
        audited=Audited(rows=5000, base_rate=0.5, roc_auc=None, has_lift=True, conclusion="passed"),
        columns=(PolicyColumn("usage", "number", 0.0, (0.0,), (0.5, 0.5, 0.0)),),
        encoding=Encoding("dense", (NumberCoding("usage", 0.0, False, 0.0, 1.0),)),
        models=UpliftModels(even, even, effects),
    )
    path = folder / "policy.json"
    path.write_text(uplift_policy_json(finish_uplift_policy(msgspec.structs.replace(policy, **changes))))
    return path


def score(policy, table=NEW, **options):
    report = trueup.score(policy, table, reasons="none", jobs=1, **options)
    by_hand = table.with_columns(
        call=pl.col("usage") / 2 * pl.col("fee") - 10, letter=0.2 * pl.col("fee") - 5 * pl.col("calls")
    )
    return report, report.tables()["contacts"].join(by_hand, "customer_id")


def test_with_one_cost_a_budget_is_a_capacity(audited):
    for control in (None, 100):
        by_budget, listed = score(audited, budget=50 * 120 + 49, control=control)
        by_capacity, same = score(audited, capacity=120, control=control)
        assert listed.equals(same)
        assert by_budget.money.budget == 6000
        assert by_budget.money.saving == pytest.approx(by_capacity.money.saving)
        for own, other in zip(by_budget.money.scenarios, by_capacity.money.scenarios, strict=True):
            assert own.saving_if_chosen_again == pytest.approx(other.saving_if_chosen_again)


def test_a_budget_goes_to_the_best_gain_for_the_cost_and_a_large_one_changes_nothing(audited):
    costs = {"offer_cost": "5 + 20 * calls"}
    report, listed = score(audited, budget=3000, **costs)
    cost = 5 + 20 * pl.col("calls")
    assert 2950 < listed.filter("contact").select(cost.sum()).item() == report.money.budget <= 3000
    top_of_list = listed.sort("rank").filter(cost.cum_sum() <= 3000)
    assert report.money.gain > 1.5 * top_of_list["expected_gain"].sum()
    assert score(audited, budget=1e9, **costs)[1].equals(score(audited, **costs)[1])


@pytest.mark.parametrize("seed", range(4))
def test_the_limits_hold_whatever_is_drawn(audited, seed):
    offers = {"call": "5 + 20 * calls", "letter": 2}
    report, listed = score(
        audited, budget=9000, capacity=400, control=200, explore=90, offer=offers, incentive=20, seed=seed
    )
    contacts = listed.filter("contact")
    spend = contacts["offer_cost"] + 20 * (1 - 0.7 * contacts["probability"])
    assert 8200 < spend.sum() == pytest.approx(report.money.budget)
    assert report.money.budget <= 9000 and len(contacts) <= 400
    assert (contacts.filter(offer="letter")["offer_cost"] == 2).all()
    assert listed.filter(~pl.col("explore"), arm="control").height == 200


def test_several_offers_share_the_contacts_and_leave_the_control_group_as_it_was(audited):
    report, listed = score(audited, capacity=300, control=150, offer=["call", "letter"])
    assert listed.drop("offer").equals(score(audited, capacity=300, control=150)[1])
    assert [(each.name, each.contacted) for each in report.offers] == [("call", 150), ("letter", 150)]
    assert listed["offer"].is_not_null().equals(listed["contact"], check_names=False)
    ranks = listed.group_by("offer").agg(pl.col("rank").mean()).drop_nulls()["rank"]
    assert abs(ranks[0] - ranks[1]) < 45


def test_those_who_explore_are_drawn_from_all_who_are_eligible(audited):
    table = NEW.with_columns(ok=pl.col("plan") != "max")
    report, listed = score(audited, table, capacity=300, explore=400, eligible="ok")
    drawn = listed.filter("explore")
    assert drawn["ok"].all() and drawn["contact"].sum() == (drawn["arm"] == "control").sum() == 200
    assert drawn["probability"].mean() == pytest.approx(listed.filter("ok")["probability"].mean(), abs=0.03)
    assert report.contacted == 300 and listed.filter(~pl.col("explore"))["arm"].is_null().all()
    without = score(audited, table, capacity=300, eligible="ok")[0]
    assert report.explore.forgone == pytest.approx(without.money.gain - report.money.gain)


def test_a_list_that_is_worse_at_another_save_rate_says_why(audited):
    text = " ".join(repr(score(audited, save_rate=1, value="6 * fee", offer_cost=10)[0]).split())
    assert "worse than contacting by value alone with a list chosen for that rate" in text
    assert "This list was chosen for a save rate of 100%" in text


def test_each_customer_gets_their_best_offer_and_nobody_one_that_loses(tmp_path):
    report, listed = score(uplift_policy(tmp_path))
    best = np.maximum(listed["call"], listed["letter"]).to_numpy()
    assert listed["expected_gain"].to_numpy() == pytest.approx(best)
    clear = listed.filter(np.abs(best) > 1e-9)
    assert clear["contact"].equals(clear["expected_gain"] > 0, check_names=False)
    contacts = listed.filter("contact")
    assert ((contacts["offer"] == "call") == (contacts["call"] > contacts["letter"])).all()
    assert 0 < len(contacts) < len(listed) and listed.filter(~pl.col("contact"))["offer"].is_null().all()
    assert report.money.gain == pytest.approx(best[best > 0].sum())
    by_value = listed["letter"].clip(0).sum()
    assert (report.money.baseline, report.money.saving) == (
        "value-only",
        pytest.approx(report.money.gain - by_value),
    )


def test_the_reasons_are_for_the_effect_of_the_customers_own_offer(tmp_path):
    listed = trueup.score(uplift_policy(tmp_path), NEW, jobs=1).tables()["contacts"]
    called = listed.join(NEW, "customer_id").filter(pl.col("usage") > 0.5, offer="call")["reason_1"]
    assert len(called) and called.str.contains(r"^usage is .* \(high\)$").fill_null(False).all()
    assert listed.filter(pl.col("offer").ne_missing("call"))["reason_1"].is_null().all()


def test_a_control_group_adds_nobody_whose_gain_is_negative(tmp_path):
    table = NEW.with_columns(ok=pl.col("plan") == "basic")
    report, listed = score(uplift_policy(tmp_path), table, capacity=600, control=200, eligible="ok")
    pool = listed.drop_nulls("arm")
    assert (pool["expected_gain"] > 0).all() and pool["ok"].all()
    assert report.contacted == listed.filter("ok", pl.col("expected_gain") > 0).height - 200
    assert pool["planned_offer"].null_count() == 0


def test_flags_override_the_costs_the_offers_and_the_budget_of_uplift(tmp_path):
    policy = uplift_policy(tmp_path, budget=500.0)
    assert 490 < score(policy)[0].money.budget <= 500
    report, listed = score(policy, offer=["Call=20"], budget=2000)
    assert (report.contacted, report.money.budget) == (100, 2000)
    assert report.money.gain == pytest.approx((listed["call"] - 10).top_k(100).sum())


def test_without_costs_the_gain_is_customers_saved(tmp_path):
    policy = uplift_policy(tmp_path, value=None, offers=(Offer("call", None), Offer("letter", None)))
    report, listed = score(policy, capacity=50)
    assert report.money is None
    assert report.expected_customers_saved == pytest.approx(listed["usage"].top_k(50).sum() / 20)


def test_the_checks_and_the_doubts_of_an_uplift_policy_reach_the_verdict(tmp_path):
    doubt = Doubt("not-randomised", "warning", "score", "the features predict the arm")
    audited = Audited(
        rows=5000, base_rate=0.5, roc_auc=None, has_lift=True, conclusion="doubtful", doubts=(doubt,)
    )
    report, _ = score(uplift_policy(tmp_path, audited=audited), NEW.with_columns(pl.col("usage") + 3))
    assert "the features predict the arm" in report.verdict
    assert found(report, "population-drift")
    assert score(uplift_policy(tmp_path, rule="nobody"))[0].verdict.startswith("Contact none")
    assert "only to explore" in score(uplift_policy(tmp_path, rule="nobody"), explore=90)[0].verdict


def test_a_simple_rule_that_picks_the_customers_whom_a_contact_harms_is_doubted(tmp_path):
    policy = uplift_policy(tmp_path, rule="value-only", call_average=0.05)
    for sign in (1, -1):
        table = NEW.with_columns(usage=sign * (pl.col("fee") - 65) / 30)
        report, listed = score(policy, table, capacity=100)
        assert report.gain_by_uplift == pytest.approx(listed.filter("contact")["call"].sum())
        assert ("worse than contacting nobody" in report.verdict) == (sign < 0)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_list_of_offers_is_read_out_from_every_format(run_cli, tmp_path, suffix):
    NEW.write_csv(tmp_path / "new.csv")
    listed = tmp_path / f"list{suffix}"
    flags = ("--control", 300, "--explore", 150, "--budget", 6000, "--json")
    status, out, _ = run_cli("score", uplift_policy(tmp_path), tmp_path / "new.csv", "--out", listed, *flags)
    report = trueup.readout(listed, customers(2000, seed=3), "churn")
    assert status == 0 and (report.campaign.control.assigned, report.explore.control.assigned) == (300, 50)
    issued = {each["name"]: each["contacted"] - 50 for each in json.loads(out)["offers"]}
    assert {each.name: each.campaign.contact.assigned for each in report.offers} == issued
    assert sum(each.campaign.control.assigned for each in report.offers) == 300


@pytest.mark.parametrize(
    ("by_uplift", "options", "cause"),
    [
        (False, {"budget": 0}, "above 0"),
        (False, {"offer": ["a", "b"]}, "at random"),
        (False, {"offer": ["a", "A"], "control": 5}, "twice"),
        (False, {"offer": ["control"]}, "gets no offer"),
        (False, {"offer": ["a=nothing"]}, "nothing"),
        (False, {"explore": 5000}, "2,000 eligible"),
        (False, {"explore": 100, "capacity": 20}, "capacity is 20"),
        (False, {"explore": 100, "budget": 100}, "costs 2,500"),
        (False, {"budget": 10, "control": 5}, "nobody is worth"),
        (True, {"offer": ["visit=3"]}, "no offer `visit`"),
        (True, {"offer_cost": "call=3"}, "one cost for every offer"),
        (True, {"save_rate": 0.3}, "does not apply"),
        (True, {"control": 1999}, "leaves nobody"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_the_cause(audited, tmp_path, by_uplift, options, cause):
    with pytest.raises(InputError, match=cause):
        score(uplift_policy(tmp_path) if by_uplift else audited, **options)
