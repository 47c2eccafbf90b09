"""`readout` with several offers and with groups, and the table that it writes for `uplift`."""

import polars as pl
import pytest

import trueup
from tests.tables import found, status
from trueup import InputError


def campaign(*cells):
    """A list, its outcomes and its customers, from cells of (columns, customers, churners)."""
    rows = [
        {"plan": "plus", "offer": None, "explore": False, "planned_offer": None}
        | columns
        | {"left": place < churners}
        for columns, size, churners in cells
        for place in range(size)
    ]
    frame = pl.DataFrame(rows, infer_schema_length=None).with_columns(
        id=pl.int_range(pl.len()).cast(pl.String).str.zfill(6),
        rank=pl.int_range(pl.len()),
        fee=pl.int_range(pl.len()) * 37 % 100 + 0.125,
        value=1000.0,
        offer_cost=20.0,
    )
    listed = frame.select("id", "rank", "arm", "offer", "explore", "planned_offer", "value", "offer_cost")
    return listed, frame.select("id", "left").reverse(), frame.select("id", "plan", "fee")


CONTACT, CONTROL = {"arm": "contact"}, {"arm": "control"}
CALL, MAIL = CONTACT | {"offer": "call"}, CONTACT | {"offer": "mail"}
BASIC, EXPLORE = {"plan": "basic"}, {"explore": True}


def story(basic_churners=150):
    return campaign(
        (CONTACT, 3000, 360),
        (CONTROL, 3000, 600),
        (CONTACT | BASIC, 1000, basic_churners),
        (CONTROL | BASIC, 1000, 90),
    )


def test_a_campaign_that_drives_one_plan_from_9_to_15_percent_is_not_said_to_have_worked():
    listed, outcomes, customers = story()
    report = trueup.readout(listed, outcomes, "left", by="Plan", customers=customers)
    assert report.verdict.startswith("The campaign made more customers leave where `plan` is `basic`: 15%")
    assert "worked" not in report.verdict and "use `--save-rate" not in " ".join(repr(report).split())
    assert [each.evidence["group"] for each in found(report, "campaign-harm")] == ["basic"]
    assert [each.campaign.save_rate.value for each in report.groups] == pytest.approx([1 - 15 / 9, 0.4])
    assert trueup.readout(listed, outcomes.join(customers, "id"), "left", by="plan").groups == report.groups
    average = trueup.readout(listed, outcomes, "left")
    assert average.campaign == report.campaign and status(average, "campaign-harm") == "not-applicable"
    assert "worked on average" in average.verdict and "Only the average is known" in average.verdict


def test_the_harmed_plan_is_found_without_by_and_named_once_with_it():
    listed, outcomes, customers = story()
    for report, caveat in (
        (trueup.readout(listed, outcomes, "left", customers=customers), False),
        (trueup.readout(listed, outcomes.join(customers, "id"), "left"), True),
        (trueup.readout(listed, outcomes, "left", customers=customers, by="fee"), False),
    ):
        assert report.verdict.startswith(
            "The campaign made more customers leave among customers with `plan` = `basic`: 15%"
        )
        assert report.searched == ("plan", "fee")
        assert ("known before the campaign" in found(report, "campaign-harm")[0].message) == caveat
        assert "use `--save-rate" not in " ".join(repr(report).split())
    assert not trueup.readout(listed, outcomes, "left", customers=customers, by="plan").harmed


def test_a_group_that_only_one_offer_harms_is_found():
    listed, outcomes, customers = campaign(
        *((arm, 1000, left) for arm, left in ((CALL, 140), (MAIL, 200), (CONTROL, 200))),
        *((arm | BASIC, 500, left) for arm, left in ((CALL, 130), (MAIL, 20), (CONTROL, 70))),
    )
    (harmed,) = trueup.readout(listed, outcomes, "left", customers=customers).harmed
    assert (harmed.description, harmed.offer) == ("`plan` = `basic`", "call")
    assert harmed.campaign.save_rate.value == pytest.approx(1 - 130 / 70)


def test_arms_that_differ_are_a_doubt_unless_the_campaign_may_have_changed_the_column():
    # Nobody is saved, but the safe plan got most of the contacts.
    listed, outcomes, customers = campaign(
        (CONTACT, 200, 60), (CONTROL, 600, 180), (CONTACT | BASIC, 600, 30), (CONTROL | BASIC, 200, 10)
    )
    report = trueup.readout(listed, outcomes, "left", customers=customers)
    assert report.verdict.startswith("The result is in doubt: the arm can be predicted from `plan`")
    later = trueup.readout(listed, outcomes.join(customers, "id"), "left")
    assert [each.severity for each in found(later, "not-randomised")] == ["note"]
    assert later.searched == ("fee",)


def test_harm_that_only_a_single_test_would_show_is_not_a_finding():
    # 11.8% against 9% gives z = 2.05, and two groups need 2.24.
    listed, outcomes, customers = story(118)
    report = trueup.readout(listed, outcomes, "left", by="plan", customers=customers)
    assert status(report, "campaign-harm") == "passed" and report.verdict.startswith("The campaign worked:")
    assert status(report, "not-randomised") == "passed"
    alone = listed.join(customers.filter(plan="basic"), "id", "semi")
    assert trueup.readout(alone, outcomes, "left").campaign.result == "harmed"


def test_a_few_events_in_a_small_arm_are_not_taken_for_harm():
    # The score test gives z = 2.4, but the exact chance of 3 or more of these 6 events in the contact arm is 5%.
    listed, outcomes, customers = campaign(
        (CONTACT, 100, 10), (CONTROL, 100, 10), (CONTACT | BASIC, 60, 3), (CONTROL | BASIC, 330, 3)
    )
    assert (
        status(trueup.readout(listed, outcomes, "left", by="plan", customers=customers), "campaign-harm")
        == "passed"
    )


def test_numbers_are_cut_into_quarters_and_rare_values_are_never_named():
    listed, outcomes, customers = story()
    groups = trueup.readout(listed, outcomes, "left", by="fee", customers=customers).groups
    assert [each.group for each in groups][::3] == ["up to 25.1", "over 75.1"]
    assert [each.campaign.contact.assigned for each in groups] == [1000] * 4
    rare = customers.with_columns(plan=pl.when(pl.col("fee") < 1).then("x" + pl.col("id")).otherwise("plan"))
    report = trueup.readout(listed, outcomes, "left", by="plan", customers=rare)
    assert [each.group for each in report.groups] == ["basic", "plus", "(other)"]
    assert "x00" not in report.to_json()


@pytest.mark.parametrize(
    ("cost", "opening"), [(200, "lost money"), (70, "may have lost money"), (20, "worked on average")]
)
def test_a_campaign_that_kept_customers_but_lost_money_opens_with_the_money(cost, opening):
    listed, outcomes, _ = campaign((CONTACT, 1000, 140), (CONTROL, 1000, 200))
    assert trueup.readout(listed, outcomes, "left", offer_cost=cost).verdict.startswith(
        f"The campaign {opening}:"
    )


def test_each_offer_is_measured_and_priced_against_the_control_group():
    listed, outcomes, _ = campaign((CALL, 1000, 100), (MAIL, 1000, 270), (CONTROL, 1000, 200))
    report = trueup.readout(listed, outcomes, "left", offer={"mail": 1})
    assert [each.campaign.net_gain.value for each in report.offers] == pytest.approx([80_000, -71_000])
    assert report.verdict.startswith("The offer `mail` made more customers leave.")
    in_arm = listed.with_columns(arm=pl.coalesce("offer", "arm")).drop("offer")
    assert trueup.readout(in_arm, outcomes, "left", offer={"mail": 1}).offers == report.offers


def planned(explore):
    """The policy plans calls for the risky and mail for the safe. Neither has any effect."""
    calls, mails = {"planned_offer": "call"}, {"planned_offer": "mail"}
    drawn = [(arm | EXPLORE, 100, 10) for arm in (CALL, MAIL, CONTROL)]
    return campaign(
        (CALL | calls, 600, 240),
        (CONTROL | calls, 200, 80),
        (MAIL | mails, 600, 30),
        (CONTROL | mails, 200, 10),
        *drawn[: 3 * explore],
    )


def test_an_offer_that_the_policy_chose_is_compared_with_those_who_would_have_got_it():
    listed, outcomes, customers = planned(explore=True)
    report = trueup.readout(listed, outcomes, "left", customers=customers)
    assert [each.campaign.save_rate.value for each in report.offers] == [0, 0]
    assert (report.campaign.contact.assigned, report.explore.contact.assigned) == (1200, 200)
    table = report.tables()["campaign"]
    assert table.columns == ["id", "plan", "fee", "arm", "left"]
    assert table["id"].to_list() == listed.filter("explore")["id"].to_list()
    listed, outcomes, customers = planned(explore=False)
    table = trueup.readout(listed, outcomes, "left", customers=customers).tables()["campaign"]
    assert (len(table), set(table["arm"])) == (1600, {"contact", "control"})


@pytest.mark.parametrize(
    "change",
    [
        lambda listed: listed.select(reversed(listed.columns)),
        lambda listed: listed.select("explore", "offer", pl.exclude("explore", "offer")),
        lambda listed: listed.rename(lambda name: name.replace("_", " ").title()),
    ],
)
def test_a_list_whose_columns_were_moved_or_respelt_gives_the_same_result(change):
    listed, outcomes, _ = planned(explore=True)
    expected, report = (trueup.readout(each, outcomes, "left") for each in (listed, change(listed)))
    assert (report.campaign, report.offers, report.explore) == (
        expected.campaign,
        expected.offers,
        expected.explore,
    )


def test_the_table_for_uplift_has_the_randomised_rows_and_their_chances(run_cli, tmp_path):
    tables = campaign(
        (CONTACT, 300, 60),
        (CONTROL, 100, 20),
        (CONTACT | EXPLORE, 50, 2),
        (CONTROL | EXPLORE, 50, 2),
        ({"arm": None}, 70, 7),
    )
    listed, outcomes, customers, out = (tmp_path / f"{name}.csv" for name in "abcd")
    for table, path in zip(tables, (listed, outcomes, customers), strict=True):
        table.write_csv(path)
    command = ("readout", listed, outcomes, "--target", "left", "--customers", customers, "--out")
    assert run_cli(*command, out)[0] == 0
    table = pl.read_csv(out, schema_overrides={"id": pl.String})
    assert table.select("id", "plan", "fee").equals(tables[2].head(500)) and table["left"].sum() == 84
    assert table["arm_probability"].to_list() == [0.75] * 300 + [0.25] * 100 + [0.5] * 100
    assert "would be lost" in run_cli(*command, customers)[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda _: {"by": "plan"}, "neither the list nor the outcomes"),
        (lambda _: {"by": "left"}, "outcome cannot define"),
        (
            lambda table: {"by": "id", "customers": table.with_columns("x" + pl.col("id")).drop("id")},
            "identifiers",
        ),
        (
            lambda table: {"by": "name", "customers": table.with_columns(name="x" + pl.col("id"))},
            "few large groups",
        ),
        (lambda table: {"customers": table.tail(-3)}, "lacks 3 customers"),
        (lambda table: {"customers": pl.concat([table, table.with_columns(fee=1.0)])}, "several rows"),
        (lambda _: {"offer": {"visit": 3}}, "no offer `visit`"),
        (lambda _: {"out": "table.csv"}, "known about each customer"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_cause(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listed, outcomes, customers = campaign((CONTACT, 100, 14), (CONTROL, 100, 20))
    with pytest.raises(InputError, match=cause):
        trueup.readout(listed, outcomes, "left", **options(customers))


def test_an_audits_customers_and_folder_at_the_top_of_a_config_file_do_not_reach_readout(tmp_path):
    (tmp_path / "shared.toml").write_text('customers = 70000\nout = "audit"\n', encoding="utf-8")
    listed, outcomes, _ = campaign((CONTACT, 100, 14), (CONTROL, 100, 20))
    assert trueup.readout(listed, outcomes, "left", config=tmp_path / "shared.toml").uplift_table is None
