import numpy as np
import polars as pl
import pytest

from trueup.data.features import Features
from trueup.data.reading import read_table
from trueup.search.relations import find_relations

RNG = np.random.default_rng(0)
ROWS = 600
BASE = pl.DataFrame(
    {
        "a": RNG.uniform(1, 50, ROWS).round(2),
        "b": RNG.uniform(5, 90, ROWS).round(2),
        "c": RNG.integers(1, 40, ROWS),
        "d": RNG.normal(size=ROWS).round(3),
        "plan": RNG.choice(["s", "m", "l"], ROWS),
        "tv": RNG.choice(["yes", "no"], ROWS),
    }
)
a, b, c, plan = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("plan")


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(1).bit_generator.state


def relations(frame):
    table = read_table(frame)
    return find_relations(Features.of(table, table.types), 0).relations


@pytest.mark.parametrize("first", [False, True], ids=["appended", "leading"])
@pytest.mark.parametrize(
    ("derived", "formula"),
    [
        ((a + b + c).round(2), "a + b + c"),
        ((a - b).round(2), "a - b"),
        ((a * c).round(2), "a * c"),
        ((b / c).round(2), "b / c"),
        (a * b * c, "a * b * c"),
        ((0.17 * c).round(2), "0.17 * c"),
        (
            plan.replace_strict({"s": 0, "m": 15, "l": 40}) + 7 * (pl.col("tv") == "yes"),
            "40 * [plan = l] + 15 * [plan = m] + 7 * [tv = yes]",
        ),
        (
            b * plan.replace_strict({"s": 1.5, "m": 2.0, "l": 4.0}),
            "4 * b * [plan = l] + 2 * b * [plan = m] + 1.5 * b * [plan = s]",
        ),
    ],
)
def test_one_relation_is_found_once_with_its_formula(derived, formula, first):
    frame = BASE.select(derived.alias("x"), pl.all()) if first else BASE.with_columns(x=derived)
    (found,) = relations(frame)
    assert (found.column, found.text) == ("x", formula)
    assert found.r2 > 0.999


def test_independent_columns_and_a_loose_relation_are_not_flagged():
    loose = a * c * pl.Series(RNG.lognormal(0, 0.35, ROWS))
    assert relations(BASE.with_columns(x=loose)) == ()


def test_a_product_is_found_among_hundreds_of_columns_with_blanks_and_signs():
    noise = pl.DataFrame(RNG.normal(size=(ROWS, 300)))
    product = pl.when(pl.int_range(ROWS) % 10 > 0).then(pl.col("column_7") * pl.col("column_250"))
    (found,) = relations(noise.with_columns(x=product))
    assert (found.column, found.text) == ("x", "column_7 * column_250")


def test_shared_outliers_make_no_relation():
    extreme = pl.int_range(ROWS) % 150 == 0
    frame = BASE.with_columns(
        a=pl.when(extreme).then(1e6).otherwise(a), b=pl.when(extreme).then(1e6).otherwise(b)
    )
    assert relations(frame) == ()


def test_a_relabelled_category_is_flagged_and_a_hierarchy_is_not():
    frame = BASE.with_columns(
        size=plan.replace_strict({"s": "small", "m": "medium", "l": "large"}),
        big=(plan == "l").cast(pl.String),
    )
    assert [(each.column, each.sources) for each in relations(frame)] == [("size", ("plan",))]


def test_columns_that_are_never_filled_together_do_not_hide_an_identical_pair():
    half = pl.int_range(20) < 10
    frame = BASE.head(20).select(
        mobile_plan=pl.when(half).then(a),
        fibre_plan=pl.when(~half).then(b),
        first=pl.col("d"),
        second=pl.col("d"),
    )
    assert [(each.column, each.sources) for each in relations(frame)] == [("second", ("first",))]
