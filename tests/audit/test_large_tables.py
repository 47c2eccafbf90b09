"""A table past the budget of memory: exact counts, a weighted sample of whole customers, and the whole holdout."""

import errno
import os
import signal
import tempfile
from dataclasses import replace
from datetime import date

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import trueup
from tests.support import full_run_only, local_cluster
from trueup.checks.whole_table import Key
from trueup.commands.audit.large import holdout, opening, sample_input, sampling
from trueup.commands.audit.large.keys import hashed_key
from trueup.commands.audit.large.sampling import chances
from trueup.data import budget
from trueup.data.preview import read_preview
from trueup.data.reading import read_table
from trueup.data.reading.source import open_source
from trueup.data.stored import StoredTable, store_table
from trueup.errors import InputError
from trueup.options.audit import AuditOptions
from trueup.options.memory import as_bytes
from trueup.options.shared import ReadOptions
from trueup.parallel.executor import Executor
from trueup.validation.comparison import compare_models
from trueup.validation.folds import OutOfFold, Scored
from trueup.validation.splitters import Forward, Shuffled
from trueup.warehouse.engine import Engine

HISTORY = {"group": "customer_id", "time": "month", "horizon": "2m", "treated": "called"}
# With the program's own memory set to nothing, this holds a few thousand rows.
MEMORY = "3MB"


@pytest.fixture(autouse=True)
def spill(monkeypatch, tmp_path):
    """Make a small table large, and require that no temporary file outlives a test."""
    monkeypatch.setattr(budget, "USE", replace(budget.USE, program=0, streaming=0, fewest_rows=1000))
    monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 300_000)
    monkeypatch.setattr("trueup.data.preview._PREVIEW_ROWS", 2000)
    (folder := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not [each for each in folder.iterdir() if not each.name.startswith("dask-")]


@pytest.fixture(scope="module")
def history():
    """Twelve months of 2,000 customers. A few have rows after their churn, a blank label, or a contact."""
    rng = np.random.default_rng(0)
    size = 24_000
    usage = np.repeat(rng.normal(size=2000), 12) + rng.normal(size=size)
    risk = expit(-4 - 0.8 * usage)
    table = pl.DataFrame(
        {
            "customer_id": np.repeat([f"C{each:05d}" for each in range(2000)], 12),
            "usage": pl.Series(usage).set(pl.Series(rng.random(size) < 0.03), None),
            "fee": rng.lognormal(3, 0.5, size).round(2),
            "risk": risk,
            "called": rng.random(size) < 0.05,
            "churn": (rng.random(size) < risk).astype(int),
            "month": [date(2024, each, 1) for each in range(1, 13)] * 2000,
        }
    )
    stays = (pl.col("churn").cum_sum().over("customer_id") == pl.col("churn")) | (pl.col("fee") > 70)
    return table.filter(stays).with_columns(churn=pl.when(pl.col("fee") > 6).then("churn")).sort("month")


@pytest.fixture(scope="module")
def folder(history, tmp_path_factory):
    path = tmp_path_factory.mktemp("history")
    history.write_parquet(path, partition_by="month")
    return path


@pytest.fixture(scope="module")
def customers():
    """10,000 customers, a leak, codes, and a copy of 1,000 of them under new identifiers."""
    rng = np.random.default_rng(1)
    usage = rng.normal(size=10_000)
    churn = rng.random(10_000) < expit(-1 - usage)
    table = pl.DataFrame(
        {
            "usage": usage,
            "area code": rng.choice([408, 415, 510], 10_000),
            "plan": rng.choice(["Basic", "Premium"], 10_000),
            "reason": np.where(churn, "price", ""),
            "churn": np.where(churn, "Yes", "No"),
        }
    )
    table = pl.concat([table, table.head(1000)]).sample(fraction=1, shuffle=True, seed=0)
    return table.with_columns(id=pl.format("K{}", pl.int_range(pl.len())))


def found(report):
    return {(each.check, each.severity, each.columns) for each in report.findings}


def evidence(report, check):
    return next(each.evidence for each in report.findings if each.check == check)


def opened(source, **options):
    options = AuditOptions(target="churn", memory=MEMORY, **options)
    return opening.open_within_budget(source, options, None, True, False, Executor(1))


def test_the_counts_and_the_holdout_are_those_of_the_audit_in_memory(folder, history, monkeypatch):
    options = HISTORY | {
        "predictions": "risk",
        "value": "12 * fee",
        "offer_cost": 5,
        "capacity": 100,
        "jobs": 1,
    }
    whole = trueup.audit(folder, "churn", **options)
    monkeypatch.setattr(sample_input, "_FEWEST_HOLDOUT_ROWS", 0)
    report = trueup.audit(folder, "churn", memory=MEMORY, **options)
    assert whole.protocol.sample is None and report.protocol.sample.rows < report.data.rows / 4
    for name in ("rows", "positives", "rows_read", "left_out", "columns", "notes"):
        assert getattr(report.data, name) == getattr(whole.data, name)
    for ours, theirs in zip(report.data.periods, whole.data.periods, strict=True):
        assert (ours.start, ours.rows, ours.positives) == (theirs.start, theirs.rows, theirs.positives)
        assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high))
    for name in ("development_rows", "sealed_rows", "gap_rows"):
        assert getattr(report.protocol, name) == getattr(whole.protocol, name) > 0
    for check in ("rows-after-churn", "treated-rows", "class-imbalance"):
        assert evidence(report, check) == evidence(whole, check)

    held = history.filter(pl.col("month").dt.month().is_in([9, 10]), ~pl.col("called")).drop_nulls("churn")
    assert report.protocol.sealed_rows == len(held)
    assert "with nearly equal rows merged" in " ".join(report.protocol.notes)
    assert report.metrics.roc_auc.holdout == pytest.approx(
        roc_auc_score(held["churn"], held["risk"]), abs=1e-3
    )
    assert f"a sample of {report.protocol.sample.rows:,} rows.</p>" in report.to_html()
    lost = 1000 * (12 * held["fee"] * held["churn"]).mean()
    assert report.decision.policies["nobody"].cost_per_1000.holdout == pytest.approx(lost)


def test_a_fitted_audit_has_the_same_findings_and_says_what_saw_only_the_sample(customers, tmp_path):
    customers.write_csv(path := tmp_path / "customers.csv")
    whole = trueup.audit(path, "churn", model="logistic", jobs=1)
    report = trueup.audit(path, "churn", model="logistic", jobs=1, memory=MEMORY)
    assert found(report) == found(whole) >= {("target-leak", "error", ("reason",))}
    repeats = evidence(report, "duplicate-rows")
    assert (repeats["exact"], repeats["distinct"], repeats["copies"]) == (1000, 10_000, True)
    assert report.protocol.sealed_rows == whole.protocol.sealed_rows
    assert report.metrics.roc_auc.holdout == pytest.approx(whole.metrics.roc_auc.holdout, abs=0.002)
    reasons = {each.check: each.reason for each in report.checks}
    assert reasons["extreme-values"].endswith(f"from the sample of {report.protocol.sample.rows:,} rows.")
    assert (
        reasons["small-sample"] == f"The rarer class has {(customers['churn'] == 'Yes').sum():,} positives."
    )
    assert len(report.predictions()) == report.protocol.sample.training_rows
    assert trueup.Report.load(report.save(tmp_path / "out")[0].parent).protocol == report.protocol


@pytest.mark.parametrize("options", [{"group": "customer_id", "time": "month"}, {}])
@pytest.mark.parametrize("fewest", [0, 2000])
def test_no_weight_depends_on_the_label_of_another_row_where_customers_recur(
    history, options, fewest, monkeypatch
):
    monkeypatch.setattr(sampling, "THRESHOLDS", replace(sampling.THRESHOLDS, fewest_rare_rows=fewest))
    with opened(history, **options) as inputs:
        assert [len(set(inputs.weight[inputs.y == side])) for side in (0, 1)] == [1, 1]
        assert inputs.weight.sum() == pytest.approx(len(history), rel=0.15)
        drawn = inputs.table.frame["customer_id"]
        theirs = history.drop_nulls("churn").filter(pl.col("customer_id").is_in(drawn.implode()))
        assert (len(drawn) == len(theirs)) == (fewest == 0)
        assert (inputs.y.mean() > 2 * history["churn"].mean()) == (fewest > 0)


def test_groups_are_drawn_whole_and_weighted_back(history):
    with opened(history, group="customer_id") as inputs:
        drawn = inputs.table.frame["customer_id"]
        assert len(drawn) == len(
            history.drop_nulls("churn").filter(pl.col("customer_id").is_in(drawn.implode()))
        )
        assert inputs.weight.sum() == pytest.approx(len(history), rel=0.12)
        assert inputs.weight @ inputs.y == pytest.approx(history["churn"].sum(), rel=0.15)
        assert inputs.y.mean() > 1.5 * history["churn"].mean()


def test_every_row_of_a_very_rare_class_is_kept(customers):
    table = customers.unique("usage", maintain_order=True).with_columns(
        churn=pl.int_range(pl.len()) % 800 == 799
    )
    with opened(table) as inputs:
        assert inputs.weight[inputs.y == 1].tolist() == [1] * 12
        assert inputs.weight.sum() == pytest.approx(10_000, rel=0.05)


def test_a_column_that_is_nearly_always_blank_keeps_its_type(customers, tmp_path):
    refund = pl.when(pl.int_range(pl.len()) % 4000 == 3999).then(pl.col("usage"))
    customers.with_columns(refund=refund).write_csv(path := tmp_path / "customers.csv", null_value="NA")
    with opened(path) as inputs:
        assert (inputs.table.types["refund"], inputs.whole.missing["refund"]) == ("number", 10_998)


@pytest.mark.parametrize("options", [{"weight": "fee"}, {"value": "12 * fee", "offer_cost": 5}])
def test_a_row_that_dominates_an_amount_is_always_drawn(history, options):
    fee = pl.when(pl.int_range(pl.len()) == 777).then(1e9).otherwise("fee")
    table = history.drop_nulls("churn").with_columns(fee=fee)
    report = trueup.audit(table, "churn", data_only=True, memory="1MB", time="month", jobs=1, **options)
    assert ("dominant-rows", "warning", ("fee",)) in found(report)
    assert report.data.base_rate == pytest.approx(table["churn"].mean(), rel=0.15)


def test_the_folds_of_a_sample_have_the_periods_of_the_whole_table():
    times, y = np.repeat(np.arange(24.0), 40), np.tile([0, 1], 480)
    sample = np.flatnonzero((times < 8) | (np.arange(960) % 8 < 2))
    whole = Forward(times, times + 2)
    sampled = replace(whole, stands_for=np.where(times < 8, 1.0, 4.0))
    periods = [
        [set(times[fold.test]) for fold in splitter.split(rows, y, 0)]
        for splitter, rows in ((whole, np.arange(960)), (sampled, sample), (whole, sample))
    ]
    assert periods[0] == periods[1] != periods[2]


def test_weights_and_a_base_rate_apply_on_top_of_the_sample(history):
    known = history.drop_nulls("churn")
    with opened(history, weight="fee") as inputs:
        assert inputs.whole.base_rate == pytest.approx(np.average(known["churn"], weights=known["fee"]))
        assert inputs.weight.sum() == pytest.approx(known["fee"].sum(), rel=0.12)
    with opened(history, base_rate=0.01) as inputs:
        assert inputs.whole.base_rate == pytest.approx(0.01)
        assert np.average(inputs.y, weights=inputs.weight) == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize(
    ("table", "group", "key"), [("history", "customer_id", None), ("customers", None, "usage")]
)
def test_the_holdout_shares_no_customer_and_no_copy_with_the_training_rows(
    table, group, key, request, monkeypatch
):
    table, seen, original = request.getfixturevalue(table), {}, holdout.Sides.of

    def spy(facts, held):
        sides = original(facts, held)
        batches = map(sides.marked, sides.usable.stored.numbers)
        seen["held"] = np.concatenate([keys["position"].filter(inside) for keys, inside, _ in batches])
        seen["trained"] = facts.inputs.table.position[facts.training]
        return sides

    monkeypatch.setattr(holdout.Sides, "of", spy)
    trueup.audit(table, "churn", group=group, data_only=True, memory="1MB", jobs=1)
    column = table[group or key]
    assert len(seen["held"]) == pytest.approx(len(table) / 5, rel=0.15)
    assert not set(column[seen["held"]]) & set(column[seen["trained"]])


@pytest.mark.parametrize("group", [None, "household"])
def test_the_holdout_has_the_rows_that_an_audit_in_memory_holds_out(customers, group, monkeypatch):
    """The copies differ in a leak, which is not compared."""
    row = pl.int_range(pl.len())
    table = customers.drop("reason").with_columns(refund=(pl.col("churn") == "Yes") * (1 + row / 1000))
    table = table.with_columns(household=pl.when(row % 9 > 0).then(row // 2)) if group else table
    held, original = [], Shuffled.holdout

    def spy(splitter, y, seed):
        split = original(splitter, y, seed)
        held.extend([split.test.tolist()] * (len(y) == len(table)))
        return split

    monkeypatch.setattr(Shuffled, "holdout", spy)
    options = {"group": group, "model": "logistic", "jobs": 1}
    whole, report = (trueup.audit(table, "churn", memory=size, **options) for size in (None, "4MB"))
    assert held[0] == held[1] and report.protocol.sealed_rows == len(held[0])
    assert report.protocol.sample and not {*report.predictions()["row"]} & {*held[0]}
    assert report.metrics.roc_auc.holdout == pytest.approx(whole.metrics.roc_auc.holdout, abs=0.002)


@pytest.mark.parametrize(
    "options", [{"time": "month"}, {"group": "customer_id"}, {}, {"group": "customer_id", "time": "@row"}]
)
def test_a_few_rows_after_churn_are_counted_whatever_names_the_customer_and_the_time(history, options):
    table = history.drop_nulls("churn").drop("risk", "called")
    late = pl.col("churn").cum_sum().over("customer_id") > pl.col("churn")
    table = table.filter(~late | (late.cum_sum() <= 3))
    if options.get("time") == "@row":
        stayed = table.filter(pl.col("churn") == 1).head(900)
        table = pl.concat([table.filter(~late), stayed]).drop("month")
    report = trueup.audit(table, "churn", data_only=True, memory="800kB", jobs=1, **options)
    assert report.protocol.sample.rows < len(table) / 3
    assert evidence(report, "rows-after-churn")["count"] == table.select(late.sum()).item()


@pytest.mark.parametrize("name", ["who", "visit_id"])
@pytest.mark.parametrize("rate", [0.3, 0.03])
def test_groups_without_a_customers_name_are_drawn_whole_or_warned_of(name, rate):
    rng, who = np.random.default_rng(3), np.repeat(np.arange(10_000), 2)
    table = pl.DataFrame(
        {
            name: who if name == "who" else [f"P{each}-{row % 2}" for row, each in enumerate(who)],
            "usage": rng.normal(size=20_000),
            "fee": rng.normal(size=20_000),
            "churn": (rng.random(10_000) < rate)[who],
        }
    ).sample(fraction=1, shuffle=True, seed=0)
    report = trueup.audit(table, "churn", data_only=True, memory="160kB", jobs=1)
    assert report.protocol.sample.rows < 1700 and ("group-overlap", "warning", (name,)) in found(report)
    assert report.protocol.sample.customer == (name if rate == 0.3 else None)


@pytest.mark.parametrize("copied", [1000, 0])
def test_near_copies_are_found_although_the_sample_has_few_pairs(copied, monkeypatch):
    monkeypatch.setattr("trueup.commands.audit.large.near_copies._REGION_ROWS", 2000)
    rng = np.random.default_rng(4)
    table = pl.DataFrame(rng.normal(size=(12_000, 4))).with_columns(churn=rng.random(12_000) < 0.3)
    table = pl.concat([table, table.head(copied).with_columns(pl.nth(0) + 0.001)])
    report = trueup.audit(table, "churn", model="logistic", memory="1MB", jobs=1)
    assert (("duplicate-rows", "warning", ()) in found(report)) == bool(copied)


def test_the_policy_of_a_sample_recognises_its_whole_table(customers):
    row = pl.int_range(pl.len())
    table = customers.unique("usage", maintain_order=True).select("usage", "churn", customer_id=row + 1000)
    report = trueup.audit(table, "churn", model="logistic", memory="2MB", jobs=1)
    assert report.protocol.sample
    for same in (table.drop("customer_id"), table.reverse()):
        assert "This is the table that was audited" in trueup.monitor(report, same).verdict
    timed = trueup.audit(table.with_columns(t=row), "churn", time="t", model="logistic", memory="2MB", jobs=1)
    with pytest.raises(InputError, match="the audit covered the rows up to 9999"):
        trueup.monitor(timed, table.with_columns(t=row))


def test_a_sample_has_a_rare_blank_and_the_few_rows_in_which_a_column_varies(customers):
    row = pl.int_range(pl.len())
    table = customers.drop("reason").with_columns(pl.when(row != 7777).then("usage"), vip=row == 8888)
    report = trueup.audit(table, "churn", data_only=True, memory="300kB", jobs=1)
    assert ("blank-numbers", "note", ("usage",)) in found(report)
    assert "constant-column" not in {each.check for each in report.findings}


@pytest.mark.parametrize(
    ("rare_rows", "their_rows", "expected"),
    [
        (2000, 2000, (0.1, 0.1)),
        (50, 50, (1, 950 / 9950)),
        (200, 2500, (0.2, 500 / 7500)),
        (200, 6000, (0.1, 0.1)),
    ],
)
def test_the_chances_give_the_size_of_the_sample(rare_rows, their_rows, expected):
    assert chances(1000, 10_000, rare_rows, their_rows) == pytest.approx(expected)


def test_sizes():
    sizes = ["4GB", "1.5 gib", "800m", "1000", "GB", "-1GB", "4 gigs"]
    assert list(map(as_bytes, sizes)) == [4 * 10**9, 3 * 2**29, 8 * 10**8, 1000, None, None, None]


def test_a_budget_that_is_too_small_names_one_that_works(folder):
    with pytest.raises(InputError, match=r"too small to work in.* at least 10MB"):
        trueup.audit(folder, "churn", memory="100kB")


def test_a_test_set_is_not_compared_with_a_mere_sample(customers):
    with pytest.raises(InputError, match="needs the whole table in memory"):
        trueup.audit(customers, "churn", test=customers.head(500), memory=MEMORY)


@pytest.mark.parametrize(
    ("owner", "method", "error"),
    [
        (pl.DataFrame, "write_parquet", OSError(errno.ENOSPC, "No space left on device")),
        (duckdb, "connect", duckdb.IOException('Could not write file "x.duckdb": No space left on device')),
        (Engine, "row", duckdb.IOException('Could not write file "x.tmp": No space left on device')),
    ],
)
def test_a_full_disk_gets_one_message(customers, monkeypatch, owner, method, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(owner, method, fail)
    with pytest.raises(InputError, match=r"cannot be kept in .*spill: the disk is full\. .*TMPDIR"):
        trueup.audit(customers, "churn", memory=MEMORY)


@full_run_only
def test_a_cluster_that_loses_a_worker_gives_the_local_report(distributed, folder, monkeypatch):
    options = HISTORY | {"model": "logistic", "value": "12 * fee", "offer_cost": 5, "memory": MEMORY}
    here = trueup.audit(folder, "churn", **options, jobs=2)
    with local_cluster(distributed, 2, processes=True) as cluster:

        def progress(stage, done=0, total=None):
            if (stage, done) == ("Typing the table", 1):
                cluster.workers[0].status = distributed.Status.closing_gracefully
                os.kill(cluster.workers[0].pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        # The client can read no row, and the workers have another current folder.
        monkeypatch.delattr(pl, "scan_parquet")
        monkeypatch.delattr(StoredTable, "batch")
        monkeypatch.chdir(folder.parent)
        address = cluster.scheduler_address
        there = trueup.audit(folder.name, "churn", **options, scheduler=address, progress=progress)
        assert len(cluster.scheduler.workers) == 1
    assert there == here and there.protocol.sample is not None


def test_a_worker_without_the_paths_is_named_unless_the_table_fits(
    distributed, folder, tmp_path, monkeypatch
):
    with local_cluster(distributed, 1, processes=False) as cluster:
        options = {"data_only": True, "scheduler": cluster.scheduler_address}
        with (
            Executor(scheduler=cluster.scheduler_address) as executor,
            pytest.raises(InputError, match=r"worker at tcp.* cannot write in .*absent.*TMPDIR"),
        ):
            executor.reading([*folder.rglob("*.parquet")], tmp_path / "absent")
        for sizes, words in (
            ({tmp_path / "a.csv": 1}, r"cannot read .*a\.csv"),
            ({next(folder.rglob("*.parquet")): 1}, r"bytes in .*parquet, and this machine has 1\."),
        ):
            monkeypatch.setattr("trueup.parallel.cluster.sizes_of", lambda files, sizes=sizes: sizes)
            with pytest.raises(InputError, match=rf"worker at tcp.* {words}.* same path on every machine"):
                trueup.audit(folder, "churn", memory=MEMORY, **options)
        assert trueup.audit(folder, "churn", **options).protocol.sample is None


def test_one_extreme_value_is_drawn_and_a_long_tail_is_not_made_one(customers):
    rng = np.random.default_rng(2)
    usage = pl.when(pl.int_range(pl.len()) == 7777).then(999_999_999).otherwise("usage")
    table = customers.drop("reason").with_columns(usage=usage, tail=rng.pareto(1.5, len(customers)))
    report = trueup.audit(table, "churn", data_only=True, memory="500kB", jobs=1)
    assert report.protocol.sample.rows < len(table) / 4
    assert evidence(report, "extreme-values")["counts"] == {"usage": 1}


def test_rows_without_a_score_are_counted_in_the_whole_table(history):
    table = history.with_columns(risk=pl.when((pl.col("churn") == 0) | (pl.col("fee") > 20)).then("risk"))
    options = {"predictions": "risk", "treated": "called", "jobs": 1}
    report = trueup.audit(table, "churn", memory=MEMORY, **options)
    unscored = table.filter(pl.col("risk").is_null(), pl.col("churn") == 1, ~pl.col("called"))
    assert report.protocol.sample and evidence(report, "blank-scores")["rows"] == len(unscored)


def test_an_all_clear_names_the_sample_and_the_groups_that_it_broke_up(customers):
    row = pl.int_range(pl.len())
    table = customers.unique("usage", maintain_order=True).select("usage", "plan", "churn")
    report = trueup.audit(table, "churn", data_only=True, memory="300kB", jobs=1)
    assert f"found no fault in a sample of {report.protocol.sample.rows:,} rows." in report.verdict
    table = table.with_columns(customer_id=row // 2, household_id=row % 5000)
    report = trueup.audit(table, "churn", data_only=True, memory="300kB", jobs=1)
    assert report.protocol.sample.customer == "customer_id"
    assert "Values of `household_id` repeat in the table" in " ".join(report.protocol.notes)


def test_copies_are_drawn_together_but_not_the_many_equal_rows_of_a_coarse_table(customers):
    with opened(customers.with_columns(churn=pl.col("usage") > 2).drop("reason")) as inputs:
        drawn = inputs.table.frame["usage"]
        assert inputs.y.mean() > 0.06 and len(drawn) == customers["usage"].is_in(drawn.implode()).sum()
    with opened(customers.select("churn", code=pl.int_range(pl.len()) % 1000 / 2)) as inputs:
        assert len(inputs.y) < 4000 and inputs.table.frame["code"].n_unique() > 900


@pytest.mark.parametrize("form", ["one file", "files", "mixed"])
def test_the_shares_of_a_table_are_the_table(history, form, tmp_path):
    (path := tmp_path / "table").mkdir()
    if form == "one file":
        history.write_parquet(path := path / "all.parquet", row_group_size=5000)
    for number, part in enumerate([] if form == "one file" else history.iter_slices(4500)):
        if form == "files" or number % 2:
            part.write_parquet(path / f"{number}.parquet")
        else:
            text = part.drop("risk").reverse().write_csv().replace("C0", "É0") + "\n,,,,,\n"
            (path / f"{number}.csv").write_bytes(text.encode("cp1252"))
    whole, source = read_table(path), open_source(path, ReadOptions(), [])
    run = Executor(2).reading(source.files)
    preview = read_preview(source, ReadOptions(), "churn", 0.05, 0, run)
    stored = store_table(preview, ReadOptions(), tmp_path, run)
    assert len(preview.shares) > 4 and stored.preview.origin == whole.origin
    assert stored.take(whole.position, run).frame.equals(whole.frame)


def test_a_file_that_grows_during_the_audit_is_refused(customers, tmp_path):
    customers.write_csv(path := tmp_path / "customers.csv")

    def progress(stage, done=0, total=None):
        if (stage, done) == ("Typing the table", 0):
            pl.concat([customers, customers.head(1)]).write_csv(path)

    with pytest.raises(InputError, match=r"customers\.csv changed while it was being read"):
        trueup.audit(path, "churn", memory=MEMORY, progress=progress)


@pytest.mark.parametrize(("better_folds", "in_a_sample"), [(3, "elaborate"), (2, "simple")])
def test_a_lead_that_a_sample_cannot_prove_still_decides(better_folds, in_a_sample):
    y, errors = np.arange(200, dtype=np.int16) % 2, np.random.default_rng(3).normal(size=200)

    def folds(is_better):
        raws = (expit(y * (1.2 if is_better(fold) else 1) + errors) for fold in range(5))
        scored = (Scored(np.arange(200) + 200 * fold, y, raw, raw) for fold, raw in enumerate(raws))
        return OutOfFold(tuple(scored), 0.25)

    tried = {
        "simple": folds(lambda fold: fold >= better_folds),
        "elaborate": folds(lambda fold: fold < better_folds),
    }
    whole = compare_models(tried)
    assert (whole.chosen, {each.standing for each in whole.candidates}) == ("simple", {"leads", "tie"})
    assert compare_models(tried, is_sample=True).chosen == in_a_sample


@pytest.mark.parametrize("key", [pl.col("customer_id"), pl.col("customer_id").str.tail(5).cast(pl.Int64)])
def test_effects_are_measured_on_the_same_customers_at_any_budget(history, key, monkeypatch, tmp_path):
    monkeypatch.setattr("trueup.commands.audit.effect_rows.MOST_ROWS", 1500)
    monkeypatch.setattr("trueup.commands.audit.effect_rows.MANY_GROUPS", 100)
    monkeypatch.setattr(sampling, "THRESHOLDS", replace(sampling.THRESHOLDS, fewest_rare_rows=0))
    # An extreme value is drawn in any case, whether its customer is or not.
    fee = pl.when(pl.int_range(pl.len()) % 1000 == 0).then(1e6).otherwise("fee")
    history.with_columns(key, fee=fee).drop("risk").write_parquet(path := tmp_path / "history.parquet")
    reports = [
        trueup.audit(path, "churn", model="logistic", jobs=1, memory=memory, **HISTORY)
        for memory in (None, MEMORY, "4MB")
    ]
    sizes = [each.protocol.sample and each.protocol.sample.rows for each in reports]
    assert sizes[0] is None and sizes[1] < sizes[2]
    assert reports[0].dependence
    for each in reports[1:]:
        assert each.dependence_start == pytest.approx(reports[0].dependence_start, abs=1e-9)
        assert [step.columns for step in each.dependence] == [step.columns for step in reports[0].dependence]


def test_a_large_group_with_a_low_hash_does_not_fill_the_rows_for_effects(monkeypatch):
    monkeypatch.setattr("trueup.commands.audit.effect_rows.MOST_ROWS", 1500)
    monkeypatch.setattr("trueup.commands.audit.effect_rows.MANY_GROUPS", 100)
    rng, keys = np.random.default_rng(0), pl.DataFrame({"customer": [f"C{each}" for each in range(5000)]})
    guest = keys["customer"][hashed_key(keys, Key("customer"), 0).arg_min()]
    table = pl.concat([keys, pl.DataFrame({"customer": [guest] * 2000})])
    churn = (rng.random(7000) < 0.3) & (table["customer"] != guest).to_numpy()
    table = table.with_columns(late=rng.normal(size=7000) + 3 * churn, x=rng.normal(size=7000), churn=churn)
    report = trueup.audit(table, "churn", group="customer", model="logistic", jobs=1)
    assert ("target-leak", "warning", ("late",)) in found(report)
