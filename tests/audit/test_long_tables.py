"""What is done for speed and memory on a long table changes no result."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import trueup
from tests.tables import COSTS, audit, customers
from trueup.data.category_codes import coded


@pytest.mark.parametrize("levels", [3, 150, 900, 20_000])
@pytest.mark.parametrize("form", ["é{}", "é{:012d}", "é{0}-{0}-{0}"])
@pytest.mark.parametrize("once", ["seen once", "é", "ê"])
def test_words_are_coded_by_their_sorted_levels_however_rare(levels, form, once, monkeypatch):
    monkeypatch.setattr("trueup.data.category_codes._LONG", 0)
    rng = np.random.default_rng(levels)
    words = [None if number % 7 == 0 else form.format(number) for number in rng.integers(0, levels, 30_000)]
    words[12_345] = once
    codes, found = coded(pl.Series(words))
    assert found.to_list() == sorted(set(words) - {None})
    spelt = [*found, None]
    assert [spelt[code] for code in codes] == words


def test_the_ways_of_a_long_table_give_the_same_audit(monkeypatch):
    table = customers(1500).with_columns(plan=pl.when(pl.col("calls") < 5).then("plan"))
    own = make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"])), LogisticRegression())
    options = {"model": ["logistic", own], "jobs": 3, **COSTS}
    short = audit(table, **options)
    for limit in ("data.category_codes._LONG", "commands.audit.inputs._LONG", "data.encoding._LARGE_CELLS"):
        monkeypatch.setattr(f"trueup.{limit}", 0)
    monkeypatch.setattr("trueup.data.encoding._CELLS_A_RUN", 1000)
    long = audit(table, **options)
    assert long.data == short.data
    assert [each.message for each in long.findings] == [each.message for each in short.findings]
    assert long.models.candidates[0].roc_auc == short.models.candidates[0].roc_auc
    assert long.metrics.brier.holdout == pytest.approx(short.metrics.brier.holdout, abs=1e-5)
    assert trueup.score(long, table).mean_probability == pytest.approx(
        trueup.score(short, table).mean_probability, abs=1e-4
    )
