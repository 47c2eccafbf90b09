"""Rows that lack a score."""

import numpy as np
import polars as pl
import pytest

import trueup
from tests.tables import COSTS, audit, customers, found, status, true_risk

TABLE = customers(1000)
LEFT, LOT = TABLE["churn"].to_numpy() == 1, np.random.default_rng(5).random(1000) < 0.5


def without_scores(rows):
    return TABLE.with_columns(vendor=pl.Series(np.where(rows, np.nan, true_risk(TABLE)), nan_to_null=True))


def test_scores_that_were_erased_for_churners_put_the_money_in_doubt():
    report = audit(without_scores(LEFT & LOT), predictions="vendor", **COSTS)
    (finding,) = found(report, "blank-scores")
    assert (finding.evidence["rows"], finding.evidence["rate"]) == ((LEFT & LOT).sum(), 1)
    assert "the customers who have a score are not typical" in report.verdict


def test_scores_that_are_blank_at_random_are_no_fault():
    assert status(audit(without_scores(LOT), predictions="vendor"), "blank-scores") == "passed"


def test_a_column_with_no_scores_is_called_blank():
    with pytest.raises(trueup.InputError, match="`vendor` is blank in every row"):
        audit(without_scores(LOT | ~LOT), predictions="vendor")
