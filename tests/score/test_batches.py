"""A table that is scored a batch at a time gives the list that it gives when read whole."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import trueup
from tests.tables import COSTS, audit, customers
from trueup.data.reading.source import open_source
from trueup.data.workspace import falling_order
from trueup.options.shared import ReadOptions

ROWS = 900
JOINED = pl.Series([date(2020, 1, 1) + timedelta(days=day) for day in range(1200)]).shuffle(0)
NEW = customers(ROWS, seed=5).with_columns(
    joined=JOINED.head(ROWS),
    plan=pl.when(pl.int_range(ROWS) % 100 == 99).then(pl.lit("gold")).otherwise("plan"),
    usage=pl.when(pl.int_range(ROWS) % 70 == 3).then(None).otherwise("usage"),
    allowed=pl.int_range(ROWS) % 3 > 0,
    margin=pl.col("fee") * 5,
)


@pytest.fixture(scope="module")
def policy():
    return audit(customers().with_columns(joined=JOINED), **COSTS)


@pytest.fixture
def in_batches(monkeypatch):
    def switch_on():
        monkeypatch.setattr("trueup.data.reading.delimited._BLOCK", 2000)
        monkeypatch.setattr("trueup.data.reading.frames._CELLS_A_BATCH", 1300)

    return switch_on


def both_ways(policy, path, in_batches, **options):
    whole = trueup.score(policy, path, **options)
    in_batches()
    assert next(open_source(path, ReadOptions(), ()).batches(1)).height < ROWS / 5
    batched = trueup.score(policy, path, **options)
    assert batched.tables()["contacts"].equals(whole.tables()["contacts"])
    return batched, whole


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options",
    [{}, {"reasons": "contacted", "capacity": 50, "control": 20, "eligible": "allowed", "value": "margin"}],
)
def test_the_list_and_the_report_are_the_same(policy, tmp_path, in_batches, suffix, options):
    path = tmp_path / f"new.{suffix}"
    getattr(NEW, f"write_{suffix}")(path)
    batched, whole = both_ways(policy, path, in_batches, **options)
    assert batched == whole
    assert [finding.evidence["count"] for finding in batched.findings] == [9, 13]


def test_a_title_empty_rows_and_a_total_are_left_out_wherever_they_fall(policy, tmp_path, in_batches):
    table = NEW.drop("allowed", "margin")
    header, *rows = table.write_csv().splitlines()
    empty = "," * (table.width - 1)
    total = f"Total,{table['tenure'].sum()},,,,,,"
    path = tmp_path / "new.csv"
    path.write_text("\n".join(["Export", header, *rows[:400], *[empty] * 3000, *rows[400:], total]))
    batched, _ = both_ways(policy, path, in_batches)
    assert (batched.rows, batched.left_out) == (ROWS, {"empty row": 3000, "row of totals": 1})


def test_a_customer_repeated_in_a_distant_batch_is_refused(policy, tmp_path, in_batches):
    pl.concat([NEW, NEW.head(1)]).write_csv(tmp_path / "new.csv")
    in_batches()
    with pytest.raises(trueup.InputError, match="1 customer is repeated"):
        trueup.score(policy, tmp_path / "new.csv")


def test_later_dates_in_doubt_follow_the_earlier_ones_and_may_not_contradict_them(
    policy, tmp_path, in_batches
):
    path = tmp_path / "new.csv"
    doubt_last = NEW.sort(pl.col("joined").dt.day(), descending=True)
    doubt_last.write_csv(path, date_format="%d/%m/%Y")
    both_ways(policy, path, in_batches)
    day_first = path.read_text().splitlines()[:500]
    month_first = (
        doubt_last.tail(400).with_columns(joined=date(2020, 1, 25)).write_csv(date_format="%m/%d/%Y")
    )
    path.write_text("\n".join([*day_first, *month_first.splitlines()[1:]]))
    with pytest.raises(trueup.InputError, match="date_order="):
        trueup.score(policy, path)


@pytest.mark.parametrize("rows", [0, 1, 3000])
def test_the_quick_sort_tells_apart_gains_that_differ_in_their_last_bit(rows):
    rng = np.random.default_rng(0)
    values = np.array([-np.inf, -1e300, -2.5, -5e-324, -0.0, 0.0, 5e-324, 1.0, 2.5, np.inf])
    gain, raw = rng.choice([*values, *np.nextafter(values, 1)], rows), rng.choice([0.1, 0.2], rows)
    assert falling_order([gain, raw]).tolist() == sorted(range(rows), key=lambda row: (-gain[row], -raw[row]))


def test_the_quick_sort_puts_a_missing_value_last_whatever_its_sign():
    assert falling_order([np.array([1.0, np.nan, -np.nan, 2.0, -np.inf])]).tolist() == [3, 0, 4, 1, 2]
