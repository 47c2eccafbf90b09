import numpy as np
import polars as pl
import pytest

import trueup


@pytest.fixture(scope="session")
def customers():
    """600 customers with an identifier, free text, blanks, a product column and a name that needs escaping."""
    rng, rows = np.random.default_rng(0), 600
    months, fee = rng.integers(1, 70, rows).astype(float), rng.uniform(20, 110, rows).round(2)
    plan = rng.choice(["basic", "monthly", "yearly"], rows)
    risk = -0.3 - 0.05 * months + 0.008 * fee + 1.3 * (plan == "monthly") - 0.8 * (plan == "yearly")
    return pl.DataFrame(
        {
            "id": [f"C{row:05}" for row in range(rows)],
            "comment": [f"called about the bill for order {row}" for row in range(rows)],
            "months": months,
            "fee": fee,
            "paid": (months * fee).round(2),
            "<b>a|ge_%": pl.Series(
                np.where(rng.random(rows) < 0.1, np.nan, rng.normal(45, 12, rows))
            ).fill_nan(None),
            "plan": plan,
            "churn": np.where(rng.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def table(customers, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "customers.csv"
    customers.write_csv(path)
    return path


@pytest.fixture(scope="session")
def every_part():
    return {
        "probe": "paid",
        "seeds": 2,
        "models": "logistic,tree",
        "value": "24 * fee",
        "offer_cost": 50,
        "expect": ["months=down", "plan:yearly=up"],
        "jobs": 1,
    }


@pytest.fixture(scope="session")
def out(table):
    return table.parent / "out"


@pytest.fixture(scope="session")
def report(table, every_part, out):
    """A small study with all seven parts."""
    return trueup.study(table, "churn", **every_part, out=out)
