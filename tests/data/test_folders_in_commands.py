"""Every command gives the same result for a folder of mixed files as for one file with the same rows."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import trueup

COSTS = {"value": 300, "offer_cost": 10}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """One file, and a folder with a partition of Parquet and one of CSV whose columns are in another order."""
    rng, home = np.random.default_rng(0), tmp_path_factory.mktemp("tables")
    usage = rng.normal(size=600).round(3)
    table = pl.DataFrame(
        {
            "customer_id": [f"C{each:04d}" for each in range(600)],
            "usage": usage,
            "called": rng.integers(0, 2, 600),
            "churn": (rng.random(600) < expit(-1 - 2 * usage)).astype(int),
            "region": ["north"] * 300 + ["south"] * 300,
        }
    )
    table.write_csv(home / "table.csv")
    for region in ("north", "south"):
        (home / "table" / f"region={region}").mkdir(parents=True)
    table.drop("region")[:300].write_parquet(home / "table/region=north/part-0.parquet")
    table.select(reversed(table.columns[:-1]))[300:].write_csv(home / "table/region=south/part-0.csv")
    return home / "table.csv", home / "table"


@pytest.fixture(scope="module")
def audits(tables):
    return [trueup.audit(each, "churn", model="logistic", drop="called", jobs=1, **COSTS) for each in tables]


def test_audit(audits):
    assert audits[0].metrics == audits[1].metrics


def test_score_and_readout(audits, tables, tmp_path):
    lists = [tmp_path / "one.csv", tmp_path / "many.csv"]
    for table, out in zip(tables, lists, strict=True):
        trueup.score(audits[0], table, control=50, seed=1, out=out)
    assert pl.read_csv(lists[0]).equals(pl.read_csv(lists[1]))
    one, many = (trueup.readout(lists[0], each, target="churn") for each in tables)
    assert one.verdict == many.verdict


def test_monitor(audits, tables):
    one, many = (trueup.monitor(audits[0], each) for each in (tables[0], f"{tables[1]}/*/part-*"))
    assert (one.verdict, one.findings) == (many.verdict, many.findings)


def test_uplift(tables):
    one, many = (trueup.uplift(each, "churn", arm="called", control="0", jobs=1) for each in tables)
    assert one.verdict == many.verdict


def test_study(tables):
    one, many = (
        trueup.study(each, "churn", parts="leakage", models="logistic", seeds=1, jobs=1) for each in tables
    )
    assert one.cells == many.cells
