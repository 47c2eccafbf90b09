"""What `uplift` recommends where the effects are known, and what it hands over."""

import json

import numpy as np
import polars as pl
import pytest

import trueup
from tests.uplift.campaigns import by_plan, campaign, no_effect, risk_of, uplift
from trueup.data.features import Features
from trueup.data.reading import read_table
from trueup.decision.uplift_policy import offer_prices, parse_uplift_policy, predict_effects
from trueup.options.shared import ReadOptions

COSTS = {"value": "10 * fee", "offer_cost": 6}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uplift")
    uplift(campaign(12_000), **COSTS, currency="€", out=folder)
    return folder


@pytest.fixture(scope="module")
def report(saved):
    return trueup.Report.load(saved)


def test_uplift_is_recommended_where_one_plan_is_saved_and_another_harmed(report):
    found = report.to_dict()["uplift"]
    gains = {name: each["gain_per_1000"]["value"] for name, each in found["rules"].items()}
    assert list(gains) == ["nobody", "everyone", "value-only", "risk", "uplift"]
    assert found["recommended"] == "uplift"
    assert found["advantage"]["value"] == pytest.approx(gains.pop("uplift") - max(gains.values()))
    assert found["advantage"]["low"] > 0
    assert report.verdict.startswith("Target by uplift.")
    assert "€" in report.verdict


def test_the_harmed_plan_is_named_with_its_effect(report):
    (harmed,) = report.uplift.harmed
    assert harmed.description == "`plan` = `plus`"
    assert harmed.effect.low < -0.08 < harmed.effect.high < 0
    assert "harms customers with `plan` = `plus`" in report.verdict
    assert "`plan` = `basic`" in report.uplift.helped[0].description


def test_the_saved_policy_gains_nearly_what_the_best_list_does_and_what_was_stated(saved, report):
    policy = parse_uplift_policy((saved / "policy.json").read_text(encoding="utf-8"), "policy.json")
    new = campaign(20_000, seed=1)
    table = read_table(new, ReadOptions())
    value, cost = offer_prices(policy.value, policy.offers, table)
    effect = predict_effects(policy, Features.of(table, [each.name for each in policy.columns])).effect
    true = by_plan(new, risk_of(new)) * 10 * new["fee"].to_numpy() - 6
    gained = 1000 * np.mean(true * (effect[:, 0] * value > cost[:, 0]))
    assert gained > 0.9 * 1000 * np.maximum(true, 0).mean()
    for rule, truth in (("uplift", gained), ("everyone", 1000 * true.mean())):
        stated = report.uplift.rules[rule].gain_per_1000
        assert stated.low < truth < stated.high


def test_the_lists_reasons_are_the_planted_causes(saved, tmp_path):
    new = campaign(1000, seed=1).drop("arm", "churn")
    listed = trueup.score(saved, new, capacity=100, jobs=1).tables()["contacts"].filter("contact")
    both = listed.select(pl.concat_str("reason_1", "reason_2", separator=", ")).to_series().fill_null("")
    assert (both.str.contains("plan is basic") & both.str.contains(r"tenure is \S+ \(low\)")).mean() > 0.8
    policy = json.loads((saved / "policy.json").read_text(encoding="utf-8"))
    (tmp_path / "policy.json").write_text(json.dumps(policy | {"rule": "risk"}), encoding="utf-8")
    riskiest = trueup.score(tmp_path, new, jobs=1).tables()["contacts"].top_k(100, by="probability")
    assert riskiest["reason_1"].str.starts_with("tenure is").fill_null(False).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda policy: policy["models"]["effects"][0].update(constant=0.5), "changed after it was saved"),
        (lambda policy: policy["offers"][0].update(arm="letter"), "not those of its models"),
        (lambda policy: policy.update(budget=-1), "budget"),
        (lambda policy: policy.update(format=3), "newer trueup"),
    ],
)
def test_a_damaged_policy_is_refused(saved, change, message):
    policy = json.loads((saved / "policy.json").read_text(encoding="utf-8"))
    change(policy)
    with pytest.raises(trueup.InputError, match=message):
        parse_uplift_policy(json.dumps(policy), "policy.json")


def test_no_file_names_a_customer_and_a_loaded_report_keeps_its_policy(saved, report, tmp_path):
    report.save(tmp_path)
    for name in ("policy.json", "report.html", "report.json"):
        assert "C00" not in (saved / name).read_text(encoding="utf-8")
        assert (tmp_path / name).read_bytes() == (saved / name).read_bytes()


def test_the_curves_and_the_groups_of_the_page_follow_the_planted_effects(report):
    found, tables = report.uplift, report.tables()
    assert set(report.figures()) == {"gain_by_share", "effect_by_group_1"}
    assert tables["rules"]["rule"].to_list() == list(found.rules)
    for curve in found.curves.values():
        assert curve.gain_per_1000[-1].value == pytest.approx(found.rules["everyone"].gain_per_1000.value)
    assert found.curves["uplift"].gain_per_1000[6].low > found.curves["risk"].gain_per_1000[6].high
    lowest, *_, highest = found.bands["call"]
    assert lowest.measured.high < 0 < 0.1 < highest.measured.low


def test_the_page_fits_a_phone(saved, visit):
    page = visit(saved / "report.html", viewport={"width": 390, "height": 800})
    assert page.inner_text("h1") == "Target by uplift"
    assert page.locator("figure svg").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_one_save_rate_for_all_gives_risk_and_free_contacts_give_everyone():
    table = campaign(10_000, {"call": lambda table, risk: 0.4 * risk})
    found = uplift(table, value=100, offer_cost=10).uplift
    assert found.recommended == "risk"
    assert not found.harmed
    assert uplift(table[:3000]).uplift.recommended == "everyone"


def test_no_effect_gives_nobody_and_says_what_would_settle_it():
    report = uplift(campaign(3000, {"call": no_effect}), capacity=0.5)
    assert report.uplift.recommended == "nobody"
    assert report.uplift.needed.customers > 3000
    assert "does not show" in report.verdict
    assert f"about {report.uplift.needed.customers:,} customers" in report.verdict
    assert not report.uplift.harmed
    assert uplift(campaign(400), value=10, offer_cost=11).uplift.needed is None


def test_of_many_useless_offers_the_luckiest_is_not_said_to_help_or_to_harm():
    # Against 20% in the control, 150 and 250 of 1,000 give z = 2.9 and -2.7. Eighteen offers need 2.99.
    churners = {"control": 200, "lucky": 150, "unlucky": 250} | {f"offer {n}": 200 for n in range(16)}
    table = pl.DataFrame(
        {
            "arm": np.repeat(list(churners), 1000),
            "churn": np.concatenate([np.arange(1000) < each for each in churners.values()]),
        }
    )
    many, two = uplift(table), uplift(table.head(3000))
    assert many.uplift.recommended == "nobody" and "does harm" not in many.verdict
    assert two.verdict.startswith("Give everyone `lucky`") and "`unlucky` does harm" in two.verdict


def test_each_plan_gets_its_own_offer_within_the_budget_and_the_capacity():
    offers = {"call": by_plan, "gift": lambda table, risk: 0.7 * risk * (table["plan"] == "plus").to_numpy()}
    table = campaign(12_000, offers)
    report = uplift(table, value=200, offer_cost=["gift=8", "4"], budget=24_000, capacity=4800)
    found = report.uplift
    assert "of them with `call`" in report.verdict
    assert found.recommended == "uplift"
    assert not found.rules["everyone"].fits
    assert min(found.rules["uplift"].offers.values()) > 0.1
    for name in ("value-only", "risk", "uplift"):
        rule = found.rules[name]
        assert rule.contacted <= 0.4 + 1e-9
        assert rule.spend_per_1000 == pytest.approx(
            1000 * (4 * rule.offers["call"] + 8 * rule.offers["gift"])
        )
        assert rule.spend_per_1000 <= 2000 + 1e-6


def test_confirming_the_columns_earns_a_pass_and_workers_change_nothing(report):
    assert report.conclusion == "unconfirmed"
    assert "plan" in report.uplift.relies_on
    again = uplift(campaign(12_000), **COSTS, keep=report.uplift.relies_on, jobs=2)
    assert again.conclusion == "passed"
    assert again.to_dict()["uplift"] == report.to_dict()["uplift"]


def test_hillstroms_effects_are_the_published_ones(shared):
    path, later = shared.parent / "raw" / "hillstrom.csv", ["conversion", "spend"]
    report = trueup.uplift(path, "visit", arm="segment", control="No E-Mail", positive=0, drop=later, jobs=1)
    found = {
        name: (1000 * each.value, 1000 * (each.high - each.value))
        for name, each in report.uplift.effects.items()
    }
    assert found["Womens E-Mail"] == pytest.approx((45.2, 6.3), abs=0.06)
    assert found["Mens E-Mail"] == pytest.approx((76.6, 6.6), abs=0.06)
    assert not report.doubts


def test_uplift_beats_risk_on_the_information_campaign(shared):
    path = shared.parent / "raw" / "information.parquet"
    found = trueup.uplift(
        path, "PURCHASE", arm="TREATMENT", control=0, positive=0, capacity=0.3, jobs=1
    ).uplift
    assert found.recommended == "uplift"
    assert found.rules["uplift"].gain_per_1000.low > found.rules["risk"].gain_per_1000.high
