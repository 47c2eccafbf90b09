import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trueup
from tests.support import full_run_only
from tests.tables import COSTS, audit, customers, found
from trueup import InputError
from trueup.decision.campaign import measure_campaign
from trueup.decision.prices import Prices
from trueup.demo.simulation import run_campaign


def arms(contact=(1000, 140), control=(500, 100)):
    """A list and its outcomes, from each arm's size and churners. A hundred more are in no arm."""
    sizes = (contact, control, (100, 100))
    arm = [
        name for name, (size, _) in zip(("contact", "control", None), sizes, strict=True) for _ in range(size)
    ]
    keys = [f"{number:05d}" for number in range(len(arm))]
    listed = pl.DataFrame(
        {"id": keys, "rank": range(len(arm)), "arm": arm, "value": 1000.0, "offer_cost": 20.0}
    )
    left = [place < churned for size, churned in sizes for place in range(size)]
    return listed, pl.DataFrame({"id": keys, "left": left}).sample(fraction=1, shuffle=True, seed=0)


def test_the_save_rate_and_the_net_gain_by_hand():
    report = trueup.readout(*arms(), "left")
    campaign = report.campaign
    assert campaign.save_rate.value == pytest.approx(1 - 0.14 / 0.20)
    assert campaign.net_gain.value == pytest.approx(1000 * (0.06 * 1000 - 20))
    assert (campaign.result, campaign.no_outcome) == ("worked", 0)
    assert "--save-rate 0.3`" in " ".join(repr(report).split())


def test_an_incentive_is_charged_for_the_saved_and_the_uptake():
    gain = trueup.readout(*arms(), "left", incentive=50, uptake=0.1).campaign.net_gain
    assert gain.value == pytest.approx(1000 * (0.06 * (1000 - 50) - 0.8 * 0.1 * 50 - 20))


@pytest.mark.parametrize(
    ("contact", "control", "result"),
    [
        ((100, 16), (50, 10), "cannot tell"),
        ((100, 3), (50, 0), "cannot tell"),
        ((1000, 300), (500, 100), "harmed"),
    ],
)
def test_it_says_when_it_cannot_tell(contact, control, result):
    report = trueup.readout(*arms(contact, control), "left")
    assert report.campaign.result == result
    assert ("cannot tell" in report.verdict) == (result == "cannot tell")


def test_customers_with_no_outcome_are_reported_and_never_counted_as_staying():
    listed, outcomes = arms()
    stayers = pl.col("id").is_between(pl.lit("00800"), pl.lit("00899"))
    blanked = outcomes.filter(pl.col("id") < "01400").with_columns(pl.when(~stayers).then("left"))
    report = trueup.readout(listed, blanked, "left")
    assert (report.campaign.contact.no_outcome, report.campaign.control.no_outcome) == (100, 100)
    assert report.campaign.control.churn_rate == 100 / 400
    assert found(report, "missing-outcomes")[0].severity == "warning"
    assert "in doubt" in report.verdict


def test_outcomes_that_list_only_churners_are_refused():
    listed, outcomes = arms()
    with pytest.raises(InputError, match="list those who stayed too"):
        trueup.readout(listed, outcomes.filter("left"), "left", positive=True)


def test_keys_match_after_a_spreadsheet_has_dropped_their_zeros():
    listed, outcomes = arms()
    renamed = outcomes.select("left", account=pl.col("id").cast(pl.Float64))
    assert (
        trueup.readout(listed, renamed, "left", key="account").campaign
        == trueup.readout(listed, outcomes, "left").campaign
    )


@pytest.mark.parametrize(
    ("change_list", "change_outcomes", "cause"),
    [
        (lambda f: f.drop("arm"), lambda f: f, "no `arm` column"),
        (
            lambda f: f,
            lambda f: f.with_columns("x" + pl.col("id")).rename({"literal": "key"}).drop("id"),
            "none of the list's identifiers",
        ),
        (lambda f: f, lambda f: f.with_columns(pl.col("id") + "x"), "match no customer"),
        (lambda f: f, lambda f: pl.concat([f, f.with_columns(~pl.col("left"))]), "both outcomes"),
        (lambda f: f.filter(pl.col("arm") == "contact"), lambda f: f, "control arm has 0 customers"),
        (
            lambda f: f,
            lambda f: f.with_columns(pl.col("left").replace_strict({True: "p", False: "q"})),
            "with `positive`",
        ),
    ],
)
def test_what_cannot_be_read_out_is_refused_with_the_cause(change_list, change_outcomes, cause):
    listed, outcomes = arms()
    with pytest.raises(InputError, match=cause):
        trueup.readout(change_list(listed), change_outcomes(outcomes), "left")


@pytest.mark.parametrize("save_rate", [0.0, 0.3])
def test_the_intervals_cover_the_truth_and_no_effect_is_rarely_a_success(save_rate):
    rng = np.random.default_rng(0)
    contacted, known = np.arange(1200) < 800, np.ones(1200, bool)
    risk, value = rng.beta(2, 14, 1200), rng.lognormal(6, 0.5, 1200)
    prices = Prices(value, np.full(1200, 10.0), 1.0)
    true_gain = 800 * (save_rate * np.mean(risk * value) - 10)
    rates, gains, successes = [], [], []
    for _ in range(800):
        arm = rng.permutation(contacted)
        y = (rng.random(1200) < risk * (1 - save_rate * arm)).astype(np.int8)
        campaign = measure_campaign(arm, y, known, None, prices)
        rates.append(campaign.save_rate.low <= save_rate <= campaign.save_rate.high)
        gains.append(campaign.net_gain.low <= true_gain <= campaign.net_gain.high)
        successes.append(campaign.result == "worked")
    assert 0.93 <= np.mean(rates) <= 0.975
    assert 0.93 <= np.mean(gains) <= 0.975
    assert np.mean(successes) < 0.04 if save_rate == 0 else np.mean(successes) > 0.4


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_list_written_by_score_is_read_out_from_the_command_line(run_cli, tmp_path, suffix):
    later = customers(1500, seed=2).with_columns(customer_id="=" + pl.col("customer_id"))
    trueup.score(
        audit(customers(800), **COSTS),
        later.drop("churn"),
        capacity=500,
        control=300,
        out=tmp_path / f"list{suffix}",
    )
    later.write_csv(tmp_path / "outcomes.csv")
    status, out, _ = run_cli(
        "readout", tmp_path / f"list{suffix}", tmp_path / "outcomes.csv", "--target", "churn", "--json"
    )
    campaign = json.loads(out)["campaign"]
    assert (status, campaign["contact"]["customers"], campaign["control"]["customers"]) == (0, 500, 300)
    assert campaign["save_rate"]["low"] < 0 < campaign["save_rate"]["high"]
    assert campaign["net_gain"]["low"] < -500 * 50 < campaign["net_gain"]["high"]


def test_a_simulated_contact_saves_and_harms_at_each_customers_own_rate():
    row = pl.int_range(40_000, eager=True)
    before = pl.DataFrame(
        {"customer_id": row, "harmed": row % 2 == 0, "churned": np.where(row % 8 < 2, "Yes", "No")}
    )
    harmed, rng = pl.col("harmed"), np.random.default_rng(0)
    after = run_campaign(before, row.head(20_000), 0.4 * ~harmed, rng, 0.2 * harmed)
    left = (after["churned"] == "Yes").to_numpy()
    assert left[:20_000].reshape(-1, 2).mean(axis=0) == pytest.approx(
        [0.25 + 0.75 * 0.2, 0.25 * 0.6], abs=0.01
    )
    assert after["churned"].tail(20_000).equals(before["churned"].tail(20_000))


@full_run_only
def test_the_programme_demo_finds_the_harmed_plan_and_ends_with_a_policy_of_uplift(
    run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    status, out, _ = run_cli("demo", "--programme", "--out", ".")
    assert status == 0
    commands = [line for line in out.splitlines() if line.startswith("$ trueup")]
    assert [each.split()[2] for each in commands] == ["snapshots", "audit", "score", "readout", "uplift"]
    # The simulated outcomes fit only the demo's own list, so the guide must give the same commands.
    guide = (Path(__file__).parents[2] / "docs" / "programme.md").read_text(encoding="utf-8")
    assert set(commands) <= set(guide.splitlines())
    assert "warning  population-drift" not in out
    today = tmp_path / "synthetic_today.csv"
    report = trueup.readout(
        tmp_path / "contacts.csv", tmp_path / "synthetic_outcomes.csv", "churned", by="plan", customers=today
    )
    basic, premium, standard = (each.campaign for each in report.groups)
    assert premium.result == "harmed"
    assert all(each.save_rate.low < 0.4 < each.save_rate.high for each in (basic, standard))
    listed = trueup.score(tmp_path / "uplift", today, capacity=4000, jobs=1).tables()["contacts"]
    contacts = listed.filter("contact").join(
        pl.read_csv(today, columns=["customer_id", "plan"]), "customer_id"
    )
    assert len(contacts) == 4000 and (contacts["plan"] == "Premium").mean() < 0.05
