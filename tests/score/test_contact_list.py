import json
import zipfile

import numpy as np
import polars as pl
import pytest

import trueup
from tests.tables import COSTS, audit, customers, found, status
from trueup import InputError

NEW = customers(500, seed=1).drop("churn")
COLUMNS = [
    "customer_id",
    "rank",
    "probability",
    "expected_gain",
    "contact",
    "reason_1",
    "reason_2",
    "reason_3",
]


@pytest.fixture(scope="module")
def audited():
    return audit(customers(2000), **COSTS, save_rate=0.3)


def listed(policy, frame=NEW, **options):
    return trueup.score(policy, frame, **options).tables()["contacts"]


def test_the_list_has_every_row_by_expected_gain_and_its_money_adds_up(audited):
    report = trueup.score(audited, NEW)
    contacts = report.tables()["contacts"]
    assert contacts.columns == COLUMNS
    assert contacts["rank"].to_list() == list(range(1, 501))
    assert contacts["expected_gain"].is_sorted(descending=True)
    both = contacts.join(NEW, on="customer_id")
    assert both["expected_gain"].to_numpy() == pytest.approx(
        (both["probability"] * 0.3 * 24 * both["fee"] - 50).to_numpy()
    )
    assert (both["contact"] == (both["expected_gain"] > 0)).all()
    assert report.money.budget == 50 * report.contacted
    assert report.money.gain == pytest.approx(contacts.filter("contact")["expected_gain"].sum())
    by_value = both.filter(report.audited_base_rate * 0.3 * 24 * pl.col("fee") > 50)["expected_gain"].sum()
    assert report.money.saving == pytest.approx(
        report.money.gain - max(by_value, both["expected_gain"].sum())
    )
    assert (report.backtest, report.findings) == (None, ())


def test_flags_override_the_policys_costs(audited):
    assert listed(audited, capacity=0.1)["contact"].to_list() == [True] * 50 + [False] * 450
    assert listed(audited, capacity=7)["contact"].sum() == 7
    assert listed(audited, offer_cost=5000)["contact"].sum() == 0
    assert listed(audited, save_rate=0.9)["contact"].sum() > listed(audited)["contact"].sum()


def test_with_no_costs_the_order_is_by_risk_and_contact_needs_a_capacity():
    unpriced = audit(customers(600))
    plain = listed(unpriced)
    assert plain["probability"].is_sorted(descending=True)
    assert plain["contact"].null_count() == plain["expected_gain"].null_count() == 500
    assert listed(unpriced, capacity=20)["contact"].to_list() == [True] * 20 + [False] * 480
    assert listed(unpriced, **COSTS)["expected_gain"].null_count() == 0


def test_reasons_name_what_raises_the_risk_in_the_users_words(audited):
    person = NEW.head(2).with_columns(
        tenure=pl.Series([1, 71]),
        calls=pl.Series([2, 0]),
        usage=pl.Series([0.0, 2.0]),
        plan=pl.Series(["basic", "max"]),
        fee=65.0,
    )
    risky, safe = listed(audited, person).select(COLUMNS[-3:]).rows()
    assert (risky, safe) == (("tenure is 1 (low)", "plan is basic", None), (None, None, None))
    only = listed(audited, capacity=5, reasons="contacted")
    assert only["reason_1"].is_not_null().to_list() == only["contact"].to_list()


def test_unseen_categories_and_blanks_are_scored_counted_and_reported(audited):
    first = pl.int_range(500)
    frame = NEW.with_columns(
        plan=pl.when(first < 4).then(pl.lit("brand new")).otherwise("plan"),
        usage=pl.when(first >= 60).then("usage"),
    )
    report = trueup.score(audited, frame)
    seen = [(each.severity, each.evidence["counts"]) for each in found(report, "unseen-values")]
    assert seen == [("warning", {"usage": 60}), ("note", {"plan": 4})]
    assert report.tables()["contacts"]["probability"].is_between(0, 1).sum() == 500


def test_different_customers_are_a_warning_and_a_small_sample_is_not(audited):
    (drift,) = found(trueup.score(audited, NEW.with_columns(pl.col("tenure") * 30)), "population-drift")
    assert drift.columns == ("tenure",)
    assert {status(trueup.score(audited, NEW.slice(40 * n, 40)), "population-drift") for n in range(8)} == {
        "passed"
    }


def test_an_outcome_column_gives_a_backtest_with_its_caveat(audited):
    frame = customers(500, seed=1).with_columns(pl.when(pl.int_range(500) >= 50).then("churn"))
    report = trueup.score(audited, frame)
    assert (report.backtest.rows, report.backtest.positives) == (450, frame["churn"].sum())
    assert "only if nobody in the table was contacted" in " ".join(repr(report).split())


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_identifiers_come_out_as_they_went_in(audited, tmp_path, suffix):
    keys = ["00123", "9007199254740993", "1e5", " x ", "1.50"]
    NEW.head(5).with_columns(customer_id=pl.Series(keys)).write_csv(tmp_path / "new.csv")
    out = tmp_path / f"list{suffix}"
    trueup.score(audited, tmp_path / "new.csv", out=out)
    read = {
        ".csv": lambda path: pl.read_csv(path, infer_schema=False),
        ".parquet": pl.read_parquet,
        ".xlsx": pl.read_excel,
    }
    assert sorted(read[suffix](out)["customer_id"]) == sorted(keys)


def test_text_that_starts_like_a_formula_stays_text(tmp_path):
    names = {"tenure": "=tenure", "customer_id": "@id"}
    keys = ["=1+1", "+44", "-2+3", "@SUM(A1)", "{=A1}", "-7"]
    frame = NEW.head(6).with_columns(customer_id=pl.Series(keys), tenure=1).rename(names)
    policy = audit(customers(600).rename(names))
    trueup.score(policy, frame, out=tmp_path / "list.csv")
    written = pl.read_csv(tmp_path / "list.csv", infer_schema=False)
    assert sorted(written["'@id"]) == sorted(["'=1+1", "'+44", "'-2+3", "'@SUM(A1)", "{=A1}", "-7"])
    assert "'=tenure is 1 (low)" in written["reason_1"]
    trueup.score(policy, frame, out=tmp_path / "list.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "list.xlsx").read("xl/worksheets/sheet1.xml")
    assert sorted(pl.read_excel(tmp_path / "list.xlsx")["@id"]) == sorted(keys)


def test_the_command_prints_the_count_the_budget_and_the_saving(audited, run_cli, tmp_path):
    audited.save(tmp_path)
    NEW.write_csv(tmp_path / "new.csv")
    arguments = (
        "score",
        tmp_path / "policy.json",
        tmp_path / "new.csv",
        "--out",
        tmp_path / "list.csv",
        "--capacity",
        40,
    )
    status, out, _ = run_cli(*arguments)
    assert status == 0
    assert "Contact 40 of 500 customers, for a budget of 2,000. The expected saving" in " ".join(out.split())
    assert json.loads(run_cli(*arguments, "--json")[1])["contacted"] == 40


@pytest.mark.parametrize(
    ("frame", "out", "cause"),
    [
        (NEW.drop("usage", "plan"), "list.csv", "lacks 2 columns that the policy needs: `usage` and `plan`"),
        (pl.concat([NEW, NEW.head(2)]), "list.csv", "2 customers are repeated in `customer_id`"),
        (NEW, "list.txt", "must end in"),
        (NEW, "new.csv", "is the table itself"),
    ],
)
def test_a_failed_run_names_the_cause_and_leaves_earlier_files_whole(audited, tmp_path, frame, out, cause):
    frame.write_csv(tmp_path / "new.csv")
    (tmp_path / "list.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        trueup.score(audited, tmp_path / "new.csv", out=tmp_path / out)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_eligibility_applies_before_the_capacity(audited):
    frame = NEW.with_columns(ok=pl.Series(np.tile(["yes", "no", None, "Yes"], 125).tolist()))
    contacts = listed(audited, frame, eligible="ok", capacity=30).join(
        frame, on="customer_id", maintain_order="left"
    )
    allowed = contacts.filter(pl.col("ok").str.to_lowercase() == "yes")
    assert (len(contacts), contacts["contact"].sum()) == (500, 30)
    assert allowed["contact"].to_list() == [True] * 30 + [False] * 220
    with pytest.raises(InputError, match="must say yes or no"):
        listed(audited, frame, eligible="plan")


def test_the_rule_without_a_model_gives_up_a_control_group_too(audited):
    whole, halved = (
        trueup.score(audited, NEW, reasons="none", **sizes).money
        for sizes in ({"capacity": 100}, {"capacity": 50, "control": 50})
    )
    assert halved.gain - halved.saving == pytest.approx((whole.gain - whole.saving) / 2)


def test_a_control_group_is_drawn_by_lot_from_the_best(audited):
    report = trueup.score(audited, NEW, capacity=100, control=50, seed=1)
    contacts = report.tables()["contacts"]
    assert contacts["arm"].is_not_null().to_list() == [True] * 150 + [False] * 350
    assert (contacts["contact"] == (contacts["arm"] == "contact").fill_null(False)).all()
    assert contacts["contact"].sum() == 100
    assert 55 < contacts.filter(pl.col("arm") == "control")["rank"].mean() < 95
    assert 0.2 < report.control.detectable_save_rate < 0.7
    assert listed(audited, capacity=100, control=50, seed=1).equals(contacts)
    assert not listed(audited, capacity=100, control=50, seed=2).equals(contacts)
    with pytest.raises(InputError, match="larger than the list"):
        listed(audited, capacity=100, control=450)
