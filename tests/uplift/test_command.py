"""The command line of `uplift`, the ways in which arms are written, and bad input."""

import json

import polars as pl
import pytest

from tests.uplift.campaigns import by_plan, campaign, no_effect, uplift

TABLE = campaign(600, {"call": by_plan, "gift": no_effect})
FLAGS = ("--target", "churn", "--arm", "arm", "--jobs", "1")
CONTROL = ("--control", "control")
IN_GIFT = pl.col("arm") == "gift"


@pytest.fixture
def run(run_cli, tmp_path):
    def run_on(table, *flags):
        table.write_csv(tmp_path / "campaign.csv")
        return run_cli("uplift", tmp_path / "campaign.csv", *FLAGS, *flags)

    return run_on


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (TABLE.filter(IN_GIFT), CONTROL, "`arm` has one arm, `gift`"),
        (TABLE.filter(pl.col("arm") == "control"), CONTROL, "`arm` has one arm, `control`"),
        (
            TABLE,
            ("--control", "contrl"),
            "no arm `contrl`. Did you mean `control`? It holds `call`, `control` and",
        ),
        (
            pl.concat([TABLE, TABLE.filter(IN_GIFT)[:2].with_columns(arm=pl.lit("call"))]),
            CONTROL,
            "2 customers are in",
        ),
        (TABLE.with_columns(churn=pl.col("churn") * ~IN_GIFT), CONTROL, "Too few events in the arm `gift`"),
        (TABLE, (*CONTROL, "--value", "9", "--offer-cost", "gfit=2"), "no arm `gfit`. Did you mean `gift`?"),
        (TABLE, (*CONTROL, "--value", "9", "--offer-cost", "gift=2"), "`call` has no cost"),
        (TABLE, (*CONTROL, "--value", "9", "--offer-cost", "control=2"), "`control` is the control"),
        (TABLE, (*CONTROL, "--value", "9", "--offer-cost", "1", "--offer-cost", "2"), "two different costs"),
        (TABLE, (*CONTROL, "--value", "9 * churn"), "cannot depend on `churn`"),
        (TABLE, (*CONTROL, "--offer-cost", "2"), "needs `--value`"),
        (TABLE, (*CONTROL, "--budget", "200"), "--budget needs"),
        (TABLE, (*CONTROL, "--capacity", "1.5"), "--capacity must be"),
        (TABLE, (*CONTROL, "--arm-probability", "fee"), "not between 0 and 1 in 600 rows"),
        (TABLE.with_columns(arm=pl.col("fee")), CONTROL, "up to 20 arms"),
    ],
)
def test_bad_input_gets_one_clear_message(run, table, flags, message):
    status, out, error = run(table, *flags)
    assert (status, out) == (2, "")
    assert message in error
    assert "C00" not in error


@pytest.mark.parametrize(
    ("labels", "control", "offers"),
    [
        (["0", "1.0", "2"], "0.0", ["1", "2"]),
        (["None", "a=b", "<i>"], "none", ["<i>", "a=b"]),
        (["NA", "1", "2"], "NA", ["1", "2"]),
        ([None, "call", "gift"], "", ["call", "gift"]),
        (["False", "True", "True"], "0", ["true"]),
    ],
)
def test_arms_are_read_as_people_write_them(run, labels, control, offers):
    table = TABLE.select("churn", pl.col("arm").replace_strict(["control", "call", "gift"], labels))
    costs = [word for arm in offers for word in ("--offer-cost", f"{arm}=1")]
    found = json.loads(run(table, "--control", control, "--value", "9", *costs, "--json")[1])["uplift"]
    assert list(found["effects"]) == offers
    assert found["control"]["customers"] == (TABLE["arm"] == "control").sum()


def test_the_summary_the_files_and_the_exit_status(run, tmp_path):
    table = TABLE.with_columns(
        opened=IN_GIFT & (pl.col("usage") > 0), arm=pl.col("arm").replace("call", "<b>[red]")
    )
    status, out, _ = run(table, *CONTROL, "--fail-on", "warning", "--out", tmp_path / "out")
    assert status == 1
    assert out.startswith("The result is doubtful")
    assert "<b>[red]" in out and "(recommended)" in out
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "The result is doubtful" in page and "<b>[red]" not in page
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.json",
        "report.html",
        "policy.json",
    }


def test_a_config_file_gives_what_the_arguments_give(run, tmp_path):
    config = tmp_path / "trueup.toml"
    config.write_text('[uplift]\ncontrol = "control"\nvalue = 90\noffer-cost = ["call=1", "gift=2"]\n')
    expected = uplift(TABLE, value=90, offer_cost={"call": 1, "gift": 2}).to_dict()["uplift"]
    assert json.loads(run(TABLE, "--config", config, "--json")[1])["uplift"] == expected
    assert uplift(TABLE, config=config).to_dict()["uplift"] == expected
