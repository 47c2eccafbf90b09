"""Who is in a snapshot, what their label is, and that no feature sees the future."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import trueup
from tests.data.test_reading_database import PASSWORD, postgres, url  # noqa: F401
from tests.snapshots.support import DATES, ROLES, build, random_tables, write_spec
from tests.support import full_run_only
from trueup.demo.warehouse import simulate_business

INACTIVE = {"table": "usage", "inactive": "5d"}


def slow_label(contracts, t, until, gap):
    """None for a customer who is not in the snapshot. Otherwise whether they churn, by following each contract."""

    def leaves(each):
        return each["notice"] or each["end"] or datetime.max

    current = [each for each in contracts if each["start"] < t <= leaves(each)]
    if not current:
        return None
    last = max(current, key=leaves)
    while leaves(last) < until:
        ends = max(each["end"] for each in contracts if leaves(each) == leaves(last))
        following = [
            each for each in contracts if each["start"] <= ends + gap and leaves(each) > leaves(last)
        ]
        if not following:
            return 1
        last = max(following, key=leaves)
    return 0


@pytest.mark.parametrize("seed", range(4))
def test_labels_equal_a_slow_reference_on_random_contracts(seed):
    contracts = random_tables(seed, 200)["subscriptions"]
    table = build(write_spec({"subscriptions": contracts}))[1]
    expected = {
        (key, day): label
        for (key,), own in contracts.group_by("id")
        for day in DATES
        if (
            label := slow_label(
                own.to_dicts(), datetime(2025, day.month, 1), datetime(2025, day.month + 1, 1), timedelta(7)
            )
        )
        is not None
    }
    assert {row[:2]: row[2] for row in table.select("id", "snapshot", "churned").rows()} == expected
    assert 0.1 < table["churned"].mean() < 0.9


def another_future(tables, other, day):
    """The tables with everything from `day` on replaced: later rows come from `other`, and later dates are moved."""
    t, changed = datetime(day.year, day.month, day.day), dict(tables)
    for name, times in {"subscriptions": ["start"], "usage": ["day", "loaded"], "plans": ["since"]}.items():
        later = pl.any_horizontal(pl.col(times) >= t)
        changed[name] = pl.concat([other[name].filter(later), tables[name].filter(~later)])
    for name, columns in {
        "subscriptions": ["end", "notice"],
        "usage": ["closed"],
        "plans": ["until"],
        "customers": ["born"],
    }.items():
        moved = (
            pl.when(pl.col(each) >= t).then(pl.col(each) + timedelta(40)).otherwise(each).alias(each)
            for each in columns
        )
        changed[name] = changed[name].with_columns(moved)
    return changed


@pytest.mark.parametrize(("seed", "churn"), [(0, {}), (1, {}), (2, {}), (3, {"churn": INACTIVE})])
def test_another_future_changes_no_feature_and_at_gives_the_training_rows(seed, churn):
    tables, day = random_tables(seed), DATES[seed % 3]
    roles = ROLES | ({"subscriptions": {"time": "start"}} if churn else {})
    first = build(write_spec(tables, roles=roles, **churn))[1]
    rows = first.filter(pl.col("snapshot") == day).drop("churned")
    assert_frame_equal(build(at=day)[1], rows, check_exact=True)
    second = build(write_spec(another_future(tables, random_tables(seed + 50), day), roles=roles, **churn))[1]
    assert_frame_equal(second.filter(pl.col("snapshot") == day).drop("churned"), rows, check_exact=True)
    assert not first.equals(second)
    assert rows.width > 25


def test_features_equal_a_calculation_by_hand():
    def rows(columns, *values):
        return pl.DataFrame([each.split(",") for each in values], schema=columns.split(","), orient="row")

    tables = {
        "subscriptions": rows(
            "id,start,end,notice,fee", "007,2024-12-01,2025-01-01,,5", "007,2025-02-01,2025-03-10,,9"
        ),
        "usage": rows(
            "id,day,loaded,minutes",
            "007,2024-12-20,2024-12-20,50",
            "007,2025-02-19,2025-02-19,10",
            "007,2025-02-27,2025-03-02,100",
            "007,2025-03-01,2025-03-01,1000",
        ),
        "plans": rows("id,since,until,plan", "007,2024-12-01,2025-03-01,small", "007,2025-03-01,,large"),
    }
    roles = ROLES | {"usage": {"time": "day", "known": "loaded"}}
    (row,) = build(write_spec(tables, roles=roles, ending="csv", to=DATES[0]))[1].to_dicts()
    expected = {
        "id": "007",
        "churned": 1,
        "tenure_days": 90,
        "earlier_subscriptions": 1,
        "fee": 9,
        "days_since_last_usage": 10,
        "usage_count_last_7_days": 0,
        "usage_count_so_far": 2,
        "usage_minutes_last_30_days": 10,
        "usage_minutes_average_last_90_days": 30,
        "usage_minutes_trend": 0.5,
        "latest_usage_minutes": 10,
        "plan": "small",
    }
    assert {name: row[name] for name in expected} == expected


def test_files_folders_sqlite_and_postgresql_give_one_table(postgres):  # noqa: F811
    import psycopg

    tables = random_tables(0)
    expected = build(write_spec(tables))[1]
    assert_frame_equal(build(write_spec(tables, ending="csv"))[1], expected)
    for number, part in enumerate(tables["usage"].iter_slices(700)):
        part.write_parquet(f"parts/n={number}/data.parquet", mkdir=True)
    assert_frame_equal(
        build(write_spec(tables, roles=ROLES | {"usage": ROLES["usage"] | {"path": "parts"}}))[1], expected
    )

    kinds = {pl.Int64: "bigint", pl.Float64: "double precision", pl.String: "text", pl.Datetime: "timestamp"}
    for address, connection, mark in (
        ("sqlite:///crm.db", sqlite3.connect("crm.db"), "?"),
        (url(postgres), psycopg.connect(url(postgres)), "%s"),
    ):
        with closing(connection):
            for name, table in tables.items():
                columns = ", ".join(f'"{each.name}" {kinds[each.dtype.base_type()]}' for each in table)
                connection.execute(f"CREATE TABLE raw_{name} ({columns})")
                values = table.with_columns(pl.col(pl.Datetime).cast(pl.String)).rows()
                connection.cursor().executemany(
                    f"INSERT INTO raw_{name} VALUES ({', '.join([mark] * table.width)})", values
                )
            connection.commit()
        text = Path(write_spec(tables)).read_text()
        for name in tables:
            text = text.replace(
                f'path = "{name}.parquet"', f'url = "{address}"\nquery = "SELECT * FROM raw_{name}"'
            )
        Path("spec.toml").write_text(text)
        assert_frame_equal(build(report="report")[1], expected)
    written = "".join(
        each.read_text(encoding="utf-8") for each in [*Path("report").iterdir(), Path("built.audit.toml")]
    )
    assert PASSWORD[:6] not in written


@full_run_only
def test_the_built_in_features_come_close_to_those_that_cause_the_risk():
    business = simulate_business(6000, np.random.default_rng(0))
    report, table = build(business.save(Path()))
    known = table.select("customer_id", "snapshot", "churned").join(
        business.causes.drop("monthly_risk"), ["customer_id", "snapshot"]
    )
    assert (
        len(known) == len(table) == len(business.causes.filter(pl.col("snapshot") <= table["snapshot"].max()))
    )

    def auc(rows):
        x = (
            rows.drop("customer_id", "snapshot", "churned")
            .with_columns(pl.col(pl.String).rank("dense"))
            .to_numpy()
        )
        y, train, test = (
            each.to_numpy()
            for each in (
                rows["churned"],
                rows["snapshot"] < date(2024, 7, 1),
                rows["snapshot"] >= date(2024, 8, 1),
            )
        )
        model = LGBMClassifier(num_leaves=4, n_jobs=1, verbose=-1).fit(x[train], y[train])
        return roc_auc_score(y[test], model.predict_proba(x[test])[:, 1])

    assert auc(table) > auc(known) - 0.02 > 0.7
    assert [(each.check, each.columns) for each in report.findings if each.severity != "note"] == [
        ("overwritten-column", ("status",))
    ]


@full_run_only
def test_online_retail_gives_the_published_rows_and_three_commands_give_a_list(shared, run_cli):
    assert (
        run_cli("snapshots", "--init", shared.parent / "raw" / "online_retail.parquet", "--out", "spec.toml")[
            0
        ]
        == 0
    )
    assert run_cli("snapshots", "spec.toml", "--out", "retail.parquet", "--today", "today.csv")[0] == 0
    counts = (
        pl.read_parquet("retail.parquet")
        .group_by("snapshot", maintain_order=True)
        .agg(pl.len(), pl.sum("churned"))
    )
    assert counts["len"].to_list() == [1749, 1812, 1925, 1993, 2001, 2060, 1958]
    assert counts["churned"].to_list() == [744, 735, 763, 841, 793, 732, 617]
    costs = ["--value", 300, "--offer-cost", 20, "--model", "logistic", "--jobs", 1]
    assert (
        run_cli("audit", "retail.parquet", "--config", "retail.audit.toml", "--out", "audit", *costs)[0] == 0
    )
    audited = trueup.Report.load("audit")
    assert (audited.conclusion, audited.metrics.roc_auc.value > 0.74) == ("passed", True)
    assert run_cli("score", "audit/policy.json", "today.csv", "--out", "list.csv")[0] == 0
    assert set(pl.read_csv("list.csv")["CustomerID"]) == set(pl.read_csv("today.csv")["CustomerID"])
