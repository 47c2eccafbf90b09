"""Each fault in the raw tables gets its finding, a sound warehouse gets none, and bad input gets one message."""

import tomllib
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trueup
from tests.snapshots.support import START, build, found, moments, random_tables, write_spec
from trueup.demo.warehouse import simulate_business

CHURN = {"table": "subscriptions", "start": "start", "end": "end"}
ROLES = {"usage": {"time": "day"}}
DAY = pl.col("day")


def sound_tables(size=300):
    """A third of the customers leave, and all use the service only during their contracts."""
    rng = np.random.default_rng(0)
    end = np.where(rng.random(size) < 0.35, rng.integers(30, 180, size), np.nan)
    owner = rng.integers(0, size, 20 * size)
    day = rng.random(len(owner)) * 181
    inside = ~(day > end[owner])
    return {
        "subscriptions": pl.DataFrame({"id": range(size), "start": [START] * size, "end": moments(end)}),
        "usage": pl.DataFrame({"id": owner[inside], "day": moments(day[inside])}),
        "customers": pl.DataFrame(
            {"id": range(size), "region": rng.choice(["N", "S"], size), "gone": ~np.isnan(end)}
        ),
    }


def tenth(changed, otherwise):
    return pl.when(pl.int_range(pl.len()) % 10 == 0).then(changed).otherwise(otherwise)


FAULTS = {
    "nothing": (None, None, None),
    "unmatched-keys": (
        "usage",
        lambda t: t.with_columns(id=tenth(pl.col("id") + 1000, "id")),
        "is not in `subscriptions`",
    ),
    "event-outside-contract": (
        "usage",
        lambda t: pl.concat([t, t.head(500).with_columns(DAY - timedelta(181))]),
        "before the customer's first contract",
    ),
    "end-before-start": (
        "subscriptions",
        lambda t: t.with_columns(end=tenth(START - timedelta(1), "end")),
        "In 30 rows",
    ),
    "repeated-rows": ("usage", lambda t: pl.concat([t, t.head(800)]), "equal another row"),
    "join-multiplies": (
        "customers",
        lambda t: pl.concat([t, t.head(9).with_columns(region=pl.lit("W"))]),
        "9 customers have",
    ),
    "missing-days: hole": ("usage", lambda t: t.filter(DAY.dt.month() != 3), "the 31 days from 2025-03-01"),
    "missing-days: end": ("usage", lambda t: t.filter(DAY.dt.month() < 6), "stops early"),
    "missing-days: start": ("usage", lambda t: t.filter(DAY.dt.month() > 3), "starts late"),
    "last-period-short": (
        "usage",
        lambda t: t.filter((DAY.dt.month() < 6) | (pl.col("id") % 3 == 0)),
        "may not have arrived",
    ),
    "mixed-time-zones": (
        "usage",
        lambda t: t.with_columns(day=DAY.dt.to_string("%FT%T") + tenth(pl.lit("+02:00"), pl.lit(""))),
        "read as UTC",
    ),
    "overwritten-column": (
        "customers",
        lambda t: t.with_columns(fee=pl.when("gone").then(0).otherwise(pl.col("id") + 1)),
        "`fee` in",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gets_its_warning_and_no_other(fault):
    tables, (name, change, said) = sound_tables(), FAULTS[fault]
    tables |= {name: change(tables[name])} if name else {}
    report = build(
        write_spec({**tables, "customers": tables["customers"].drop("gone")}, CHURN, ROLES, "csv")
    )[0]
    warnings = [each for each in report.findings if each.severity != "note"]
    # The events of a contract that is left out belong to nobody.
    expected = {fault.partition(":")[0], *(["unmatched-keys"] if fault == "end-before-start" else [])} - {
        "nothing"
    }
    assert {each.check for each in warnings} == expected
    assert not name or any(said in each.message for each in warnings)
    assert [each.rows + sum(each.left_out.values()) for each in report.sources] == [
        len(each) for each in tables.values()
    ]


def test_a_churn_table_that_stops_early_is_an_error_and_monthly_rows_have_no_holes():
    usage = sound_tables()["usage"]
    tables = {
        "usage": usage.filter(datetime(2025, 5, 10) > DAY),
        "bills": usage.with_columns(DAY.dt.truncate("1mo")).unique(),
    }
    report = build(
        write_spec(tables, {"table": "usage", "inactive": "30d"}, {"bills": ROLES["usage"], **ROLES})
    )[0]
    assert [(each.severity, each.evidence["table"]) for each in found(report, "missing-days")] == [
        ("error", "usage")
    ]
    assert report.verdict.startswith("The table cannot be trusted")


def test_open_windows_are_left_out_and_a_planned_end_does_not_pass_for_the_as_of_date():
    tables = sound_tables()
    report = build(write_spec(tables, CHURN, ROLES, as_of=date(2025, 5, 20)))[0]
    assert (report.dates_left_out, len(report.snapshots)) == (("2025-05-01",), 2)
    assert (
        report.rows_left_out
        == tables["subscriptions"]["end"].fill_null(datetime.max).ge(datetime(2025, 5, 1)).sum()
    )
    tables["subscriptions"][0, "end"] = datetime(2026, 1, 1)
    assert build(write_spec(tables, CHURN, ROLES, as_of=None, to=None))[0].as_of == "2025-06-30"
    del tables["usage"]
    report = build(write_spec(tables, CHURN, ROLES, as_of=None, to=None))[0]
    assert any("only end dates" in each.message for each in found(report, "last-period-short"))


def test_a_value_that_may_be_written_at_a_later_date_is_not_confirmed_and_lists_are_skipped():
    tables = sound_tables()
    tables["usage"] = tables["usage"].with_columns(
        paid=DAY + timedelta(9), due=1.5, refund=2.5, days=pl.concat_list(DAY), shares=pl.concat_list(0.5)
    )
    report = build(write_spec(tables, CHURN, {"usage": {"time": "day", "fixed": ["due"]}}))[0]
    assert set(report.features) - set(report.confirmed) == {
        each for each in report.features if "refund" in each
    }
    assert "latest_usage_refund" in report.features


def test_only_fixed_columns_are_features_and_the_config_keeps_the_users_keys():
    write_spec(sound_tables(), CHURN, ROLES)
    Path("built.audit.toml").write_text('value = "300"  # mine\nkeep = ["old"]\n')
    report, table = build()
    assert [each.column for each in report.not_assessed] == ["region", "gone"]
    assert {"region", "gone"}.isdisjoint(table.columns)
    report = build(write_spec(sound_tables(), CHURN, ROLES | {"customers": {"fixed": ["region", "gone"]}}))[0]
    config = tomllib.loads(Path("built.audit.toml").read_text())
    assert (config["value"], config["group"], config["horizon"]) == ("300", "id", "1m")
    assert set(report.features) - set(config["keep"]) == {"gone"}


def test_the_config_does_not_keep_a_column_that_the_user_leaves_out():
    write_spec(sound_tables(), CHURN, ROLES)
    Path("built.audit.toml").write_text('drop = ["Usage_count_so_far"]\n[audit]\nprotected = "tenure_days"\n')
    report, _ = build()
    config = tomllib.loads(Path("built.audit.toml").read_text())
    assert set(report.features) - set(config["keep"]) == {"usage_count_so_far", "tenure_days"}


def test_a_level_of_few_customers_names_no_feature():
    tables = sound_tables()
    tables["usage"] = tables["usage"].with_columns(
        host=pl.when(pl.col("id") < 9).then(pl.lit("secret")).otherwise(pl.lit("public"))
    )
    report = build(write_spec(tables, CHURN, ROLES))[0]
    assert "latest_usage_host" in report.features
    assert "secret" not in report.to_json() + report.to_html() + Path("built.audit.toml").read_text()


def test_a_drafted_spec_marks_its_guesses_and_builds_the_same_labels(run_cli):
    spec = simulate_business(300, np.random.default_rng(0)).save(Path("raw"))
    status, draft, _ = run_cli("snapshots", "--init", "raw")
    Path("draft.toml").write_text(draft.replace('horizon = "1m"', 'horizon = "2m"'))
    assert (status, 'notice = "cancel_requested"  # guess' in draft) == (0, True)
    assert build("draft.toml")[0].snapshots[:10] == build(spec)[0].snapshots[:10]
    assert run_cli("snapshots", "--init", "raw", "--out", spec)[0] == 2


def test_a_folder_of_unreadable_tables_is_refused_with_the_first_cause():
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("id,street\n1,High Street\n2,Low Street\n3,Low Street, 67\n4,Mill Lane\n")
    with pytest.raises(trueup.InputError, match=r"a\.csv, line 4: too many fields"):
        trueup.snapshots(init=".")


def test_a_draft_keeps_names_finds_a_history_and_says_what_it_left_out():
    for name, table in random_tables(0).items():
        key = "Customer ID" if name == "customers" else "customer_id"
        table.rename({"id": key}).write_parquet(f"{name.replace('usage', 'Aktivität')}.parquet")
    Path("crm.sqlite").touch()
    draft = trueup.snapshots(init=".").draft
    spec = tomllib.loads(draft)
    assert (spec["key"], spec["tables"]["aktivität"]["time"]) == ("customer_id", "day")
    assert (spec["tables"]["plans"]["valid-from"], "crm.sqlite" in draft) == ("since", True)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("horizon", "horizen", "no key `horizen`. Did you mean `horizon`?"),
        ("known =", "knwon =", "no key `knwon` in [tables.usage]"),
        ('key = "id"', "", "the key `key` is missing"),
        ('key = "id"', 'key = "id', "not valid TOML"),
        ('table = "subscriptions"', 'table = "subs"', "no such table"),
        ("usage.parquet", "use.parquet", "[tables.usage]: there is no file"),
        ('"day"', '"dey"', "[tables.usage]: there is no column `dey`"),
        ('"day"', '"device"', "cannot be read as a date"),
        ("from = 2025-03-01", 'from = "March"', "a date must be written as 2025-06-30"),
        ("2025-07-01", "2025-03-20", "No snapshot has a closed window"),
        ('"1m"', '"soon"', "`horizon` must be a span"),
        (
            'path = "usage.parquet"',
            'url = "postgresql://ann:hunter2@x@y/db"\nquery = "SELECT 1"',
            "write @ as %40",
        ),
        ("usage.parquet", "built.parquet", "would replace an input"),
    ],
)
def test_bad_input_is_one_message_and_changes_no_file(run_cli, old, new, said):
    spec = Path(write_spec(random_tables(0)))
    spec.write_text(spec.read_text().replace(old, new))
    Path("built.parquet").write_text("earlier")
    status, out, error = run_cli("snapshots", spec, "--out", "built.parquet")
    assert (status, out, len(error.splitlines()), Path("built.parquet").read_text()) == (2, "", 1, "earlier")
    assert said in error
    assert "hunter2" not in error


def test_dates_of_six_digits_are_read_where_a_date_is_asked_for():
    usage = sound_tables()["usage"].with_columns(DAY.dt.date())
    churn = {"table": "usage", "inactive": "30d"}
    expected = build(write_spec({"usage": usage}, churn, ROLES))[1]
    short = usage.with_columns(DAY.dt.to_string("%y%m%d").cast(pl.Int64))
    assert build(write_spec({"usage": short}, churn, ROLES))[1].equals(expected)
