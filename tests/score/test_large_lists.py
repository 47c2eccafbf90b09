"""A table that is scored in parts, on disk or on a cluster gives the list and the report of one that is read whole."""

import errno
import re
import tempfile
import threading
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import trueup
from tests.monitor.business import PRICES, month
from tests.score.test_offers import uplift_policy
from tests.support import local_cluster
from tests.tables import audit, customers
from trueup import InputError
from trueup.commands.score import batches, memory, on_disk
from trueup.decision import allocation, budget
from trueup.decision.population import Customers, Population

ROWS = 1500
_ROW = pl.int_range(ROWS)
# Rounded inputs give many ties. Some rows lack a key, a fee or an outcome, and some fees are in cents.
NEW = customers(ROWS, seed=5).with_columns(
    pl.col("usage").round(0),
    pl.col("tenure") // 24 * 24,
    customer_id=pl.when(_ROW % 400 != 333).then("customer_id"),
    fee=pl.when(_ROW % 90 != 7).then(
        (pl.col("fee") / 30).round() * 30 * pl.when(_ROW == 900).then(100).otherwise(1)
    ),
    churn=pl.when(_ROW % 11 > 0).then("churn"),
    allowed=_ROW % 3 > 0,
)
HISTORY = pl.concat(
    month(number, 700 - 50 * number).with_columns(customer_id=pl.format("K{}", pl.int_range(pl.len())))
    for number in range(7)
)
BEFORE = pl.col("month") < date(2025, 4, 1)


@pytest.fixture(scope="module")
def policy():
    return audit(customers(800), **PRICES)


@pytest.fixture(scope="module")
def unpriced():
    return audit(customers(400).drop("customer_id"))


@pytest.fixture(scope="module")
def monthly_policy():
    return audit(HISTORY.filter(BEFORE), time="month", group="customer_id", **PRICES)


@pytest.fixture(autouse=True)
def quick_knapsack(monkeypatch):
    """Few contacts under a budget get a long search, which tests/score/test_budget.py covers."""
    monkeypatch.setattr(budget, "_CORE", 6)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which must be empty after every run."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def large(monkeypatch, scratch):
    """Makes any table too large for the memory, and cuts it into several batches and parts."""

    def switch_on():
        monkeypatch.setattr(memory, "USE", replace(memory.USE, row=10**9))
        monkeypatch.setattr("trueup.data.split_table._ROWS_A_PART", 512)
        monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 20_000)

    return switch_on


def files_of(table, folder, count=3):
    (folder := folder / "table").mkdir()
    for number, rows in enumerate(table.iter_slices(-(-len(table) // count))):
        rows.write_parquet(folder / f"part-{number}.parquet")
    return folder


def flat(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: each for key, item in items for name, each in flat(item, f"{path}.{key}").items()}
    return {} if path.startswith(".run") else {path: value}


def assert_same_report(one, other):
    expected = flat(other.to_dict())
    close = {
        name: pytest.approx(each, 1e-9, 1e-7) for name, each in expected.items() if isinstance(each, float)
    }
    assert flat(one.to_dict()) == expected | close


def both_ways(policy, table, folder, large, **options):
    whole = trueup.score(policy, table, **options)
    large()
    spilled = trueup.score(policy, table, out=folder / "list.parquet", memory="2GB", **options)
    assert "contacts" not in spilled.tables()
    listed, expected = pl.read_parquet(folder / "list.parquet"), whole.tables()["contacts"]
    assert listed.schema == expected.schema and listed.equals(expected)
    assert_same_report(spilled, whole)
    return spilled


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"capacity": 0.1, "control": 60, "explore": 40, "eligible": "allowed", "reasons": "contacted"},
        {"budget": 9000, "incentive": "fee", "uptake": 0.2, "control": 30, "value": "30 * fee"},
        {"capacity": 100, "control": 50, "offer": {"call": 12, "letter": "fee / 10"}, "reasons": "none"},
    ],
)
def test_the_list_and_the_report_are_those_of_the_whole_table(policy, tmp_path, large, options):
    report = both_ways(policy, files_of(NEW, tmp_path), tmp_path, large, **options)
    assert {"out-of-range", "missing-identifier", "unseen-values"} <= {each.check for each in report.findings}
    assert report.backtest.rows == NEW["churn"].count()


def test_a_policy_of_uplift_gives_the_same_offers(tmp_path, large):
    options = {"budget": 2000, "capacity": 300, "control": 20, "explore": 30}
    report = both_ways(uplift_policy(tmp_path), files_of(NEW, tmp_path), tmp_path, large, **options)
    assert all(each.contacted for each in report.offers)


def test_a_history_is_listed_by_its_latest_rows_and_tested_in_each_period(monthly_policy, tmp_path, large):
    report = both_ways(
        monthly_policy, files_of(HISTORY.filter(~BEFORE), tmp_path), tmp_path, large, capacity=40
    )
    assert (report.rows, [each.rows for each in report.backtest.periods]) == (550, [550, 500, 450, 400])


def test_a_customer_with_rows_in_several_parts_is_contacted_once_or_refused(
    policy, unpriced, tmp_path, large
):
    table = files_of(pl.concat([NEW, NEW.head(200)]), tmp_path)
    report = both_ways(unpriced, table, tmp_path, large, capacity=300)
    assert [each.evidence["count"] for each in report.findings if each.check == "repeated-customers"] == [200]
    with pytest.raises(InputError, match=f"200 customers are repeated .* such as `{NEW['customer_id'][0]}`"):
        trueup.score(policy, table, out=tmp_path / "list.csv", memory="2GB")


@pytest.mark.parametrize("dropped", [["churn"], ["churn", "customer_id"]])
def test_a_table_with_no_column_to_type_beside_the_models_is_ranked(unpriced, tmp_path, large, dropped):
    assert both_ways(unpriced, NEW.drop(dropped), tmp_path, large).contacted is None


def test_identifiers_of_any_type_come_back_from_the_database_unchanged(scratch):
    frame = pl.DataFrame(
        {
            "Key": pl.Series([2**64 - 1, None, 3], dtype=pl.UInt64),
            "key": [Decimal("1.50"), Decimal("2.25"), None],
            "day": [date(2025, 1, 1), None, date(1900, 2, 3)],
            "moment": pl.Series([datetime(2025, 1, 1, 3)] * 3).dt.replace_time_zone("Asia/Tokyo"),
            "span": [timedelta(1), timedelta(2), None],
            "small": pl.Series([0.1, 1e-30, None], dtype=pl.Float32),
            '"; --': ["", None, "é\n"],
            "gain": [-0.0, 0.0, 1.0],
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        workspace = on_disk.DiskWorkspace(scratch / folder, 10**9, 0, 1, int)
        found = workspace.sorted(frame.iter_slices(2), ["gain"]).collect()
    assert found.schema == frame.schema and found.equals(frame[[2, 0, 1]])


def test_files_that_store_a_column_differently_give_one_text_file(policy, tmp_path, large):
    table = NEW.with_columns(customer_id=_ROW)
    folder = files_of(table.head(1400), tmp_path)
    table.tail(100).with_columns(customer_id=pl.format("=é{}", "customer_id")).write_csv(folder / "rest.csv")
    trueup.score(policy, folder, out=tmp_path / "whole.csv")
    large()
    trueup.score(policy, folder, out=tmp_path / "spilled.csv", memory="2GB")
    assert (tmp_path / "spilled.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.parametrize("offers", [1, 2])
@pytest.mark.parametrize("costs", ["equal", "varied", "a few huge"])
@pytest.mark.parametrize(("money", "places"), [(300, None), (9000, 900), (None, 500), (1e9, None)])
def test_a_population_too_large_to_decide_together_gains_as_much(monkeypatch, offers, costs, money, places):
    rng, shape = np.random.default_rng(1), (6000, offers)
    cost = {
        "equal": np.full(shape, 7.0),
        "varied": rng.uniform(1, 20, shape),
        "a few huge": rng.pareto(1, shape),
    }[costs]
    gain = rng.lognormal(2, 1, shape) - cost / 2 - 3
    parts = [Customers(np.zeros(1000), np.zeros(1000), None, first=first) for first in range(0, 6000, 1000)]
    monkeypatch.setattr(allocation, "_TOGETHER", 400)
    population = Population(lambda: parts, np.ones(6000, dtype=bool), places=places, budget=money)
    found = allocation.allocated(population, lambda part: (gain[part.rows], cost[part.rows]))
    shares, best = population.column(found.chances()), budget.allocate(gain, cost, money, places)
    assert (shares == (found.offer[:, None] == np.arange(offers))).all()
    assert (shares * cost).sum() <= (money or np.inf) and shares.sum() <= (places or np.inf)
    assert (shares * gain).sum() == pytest.approx(gain[best >= 0, best[best >= 0]].sum(), rel=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {"treated": "arm", "capacity": 50},
        {"capacity": 0.1, "value": "30 * fee", "offer_cost": 5, "horizon": "1m", "as_of": "2025-07-15"},
    ],
)
def test_monitor_gives_the_same_report_on_disk_and_exact_totals_beside_a_sample(
    monthly_policy, tmp_path, large, monkeypatch, options
):
    arms = pl.Series([None] * 8 + ["contact", "control"]).gather(np.arange(len(HISTORY)) % 10)
    small_period = HISTORY.tail(6).with_columns(month=date(2025, 8, 1))
    table = files_of(pl.concat([HISTORY.with_columns(arm=arms), small_period], how="diagonal"), tmp_path)
    whole = trueup.monitor(monthly_policy, table, **options)
    large()
    monkeypatch.setattr("trueup.commands.monitor.totals._ROWS_AT_A_TIME", 70)
    assert_same_report(trueup.monitor(monthly_policy, table, memory="2GB", **options), whole)
    monkeypatch.setattr("trueup.commands.monitor.inputs.USE", replace(memory.USE, compared_row=2_400_000))
    sampled = trueup.monitor(monthly_policy, table, memory="2GB", **options)
    assert (sampled.rows, sampled.left_out) == (1906, whole.left_out)
    assert re.search(
        r"from all its rows.* random sample of \d\d\d of the 1,906 rows", " ".join(sampled.notes)
    )
    ours, exact = (flat(each.to_dict()["monitor"]["periods"]) for each in (sampled, whole))
    of_the_test = re.compile("roc_auc|band|status")
    assert {name: each for name, each in ours.items() if not of_the_test.search(name)} == pytest.approx(
        {name: each for name, each in exact.items() if not of_the_test.search(name)}
    )
    assert ours[".0.roc_auc"] != exact[".0.roc_auc"] and exact[".0.saving_per_1000"]


def test_a_sample_of_the_audited_table_does_not_pass_for_later_rows(policy, large, tmp_path, monkeypatch):
    large()
    monkeypatch.setattr("trueup.commands.monitor.inputs.USE", replace(memory.USE, compared_row=2_100_000))
    report = trueup.monitor(policy, customers(800), memory="2GB")
    assert "random sample" in " ".join(report.notes)
    assert report.monitor.reason == trueup.monitor(policy, customers(800), memory="1000TB").monitor.reason
    listed = trueup.score(policy, customers(800), memory="2GB", out=tmp_path / "list.csv")
    assert next(each.status for each in listed.checks if each.check == "model-decay") != "passed"


@pytest.mark.parametrize("command", [trueup.score, trueup.monitor])
def test_a_budget_too_small_is_refused_with_one_that_works(policy, scratch, command):
    with pytest.raises(InputError, match="of 50MB is too small to work in") as refusal:
        command(policy, NEW, memory="50MB")
    assert command(policy, NEW, memory=re.search(r"at least (\d+MB)", str(refusal.value))[1]).rows == ROWS


def test_a_list_that_does_not_fit_needs_a_file(policy, large):
    large()
    with pytest.raises(InputError, match=r"does not fit in .* Pass `out`"):
        trueup.score(policy, NEW, memory="2GB")


@pytest.mark.parametrize("fault", ["full while reading", "full while sorting", "damaged", "budget"])
def test_a_fault_gets_one_message_and_leaves_nothing(policy, tmp_path, large, monkeypatch, fault):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    table, message = files_of(NEW, tmp_path), "the disk is full"
    (out := tmp_path / "out").mkdir()
    (out / "list.csv").write_text("earlier")
    large()
    if fault == "full while reading":
        monkeypatch.setattr(on_disk._Packer, "reducer_override", full)
    elif fault == "full while sorting":
        monkeypatch.setattr(pl.DataFrame, "write_parquet", full)
    elif fault == "damaged":
        (table / "part-2.parquet").write_bytes((table / "part-2.parquet").read_bytes()[:-200])
        message = r"Cannot read part-2\.parquet"
    else:
        monkeypatch.setattr(allocation, "_BYTES_A_CUSTOMER", 10**7)
        message = "too small to share out the budget"
    with pytest.raises(InputError, match=message):
        trueup.score(policy, table, out=out / "list.csv", memory="2GB", budget=900)
    assert [(each.name, each.read_text()) for each in out.iterdir()] == [("list.csv", "earlier")]


def test_workers_read_and_score_their_own_files(policy, monthly_policy, tmp_path, monkeypatch):
    distributed, on_batch, threads = pytest.importorskip("distributed"), batches._on_batch, set()

    def watched(job, task):
        threads.add(threading.current_thread().name)
        return on_batch(job, task)

    (tmp_path / "later").mkdir()
    table, history = files_of(NEW, tmp_path), files_of(HISTORY.filter(~BEFORE), tmp_path / "later")
    options = {"capacity": 100, "control": 20, "reasons": "contacted"}
    here = [trueup.score(*each, **options) for each in ((policy, table), (monthly_policy, history))]
    monitored = trueup.monitor(monthly_policy, history)
    monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 8_000)
    monkeypatch.setattr(batches, "_on_batch", watched)
    with local_cluster(distributed, 2, processes=False) as cluster:
        options["scheduler"] = address = cluster.scheduler_address
        for expected, each in zip(here, ((policy, table), (monthly_policy, history)), strict=True):
            there = trueup.score(*each, **options)
            assert there.tables()["contacts"].equals(expected.tables()["contacts"])
            assert_same_report(there, expected)
        assert_same_report(trueup.monitor(monthly_policy, history, scheduler=address), monitored)
    assert threads and all("Dask" in name for name in threads)


@pytest.mark.parametrize("decayed", [False, True])
def test_one_period_with_cases_to_spare_is_tested_for_decay_on_a_sample(
    policy, monthly_policy, decayed, monkeypatch
):
    monkeypatch.setattr("trueup.commands.monitor.for_score._ENOUGH_CASES", 500)
    table = customers(6000, seed=8)
    table = table.with_columns(-pl.col("usage")) if decayed else table
    report = trueup.score(policy, table, reasons="none")
    drawn = int(re.search(r"sample of ([\d,]+) of the 6,000", " ".join(report.notes))[1].replace(",", ""))
    assert drawn * table["churn"].mean() == pytest.approx(500, rel=0.2)
    assert report.backtest.rows == 6000
    assert any(each.check == "model-decay" for each in report.findings) == decayed
    assert "sample" not in " ".join(trueup.score(monthly_policy, month(5, 6000), reasons="none").notes)


def test_the_rows_of_few_customers_are_all_tested_for_decay(policy, monkeypatch):
    monkeypatch.setattr("trueup.commands.monitor.for_score._ENOUGH_CASES", 100)
    # Repeats are refused under the audit's own name for the key.
    table = pl.concat([customers(300, seed=8)] * 5).rename({"customer_id": "client_id"})
    report = trueup.score(policy, table, reasons="none")
    assert report.backtest.rows == 1500
    assert "sample" not in " ".join(report.notes)
