from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueup.data.expression import parse_expression
from trueup.data.reading import read_table
from trueup.errors import InputError

NAN = float("nan")
COLUMNS = {
    "fee": [10, 20, None],
    "net": [1, 0, 3],
    "fee-net": [7, 7, 7],
    "Monthly  Charges": [1.5, 2, 3],
    "Margin (%)": [10, 20, 30],
    "30d calls": [1, 2, 3],
    "max": [4, 5, 6],
    "8": [100, 200, 300],
    "plan": ["a", "b", "a"],
}
TABLE = read_table(pl.DataFrame(COLUMNS))
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def parse(text):
    return parse_expression(text, TABLE, "--value")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e2", [100] * 3),
        ("2 + 3 * 4 - 6 / 2 / 3", [13] * 3),
        ("-(1 - 3) * +.5", [1] * 3),
        ("24 * Monthly Charges", [36, 48, 72]),
        ("24×`monthly charges`", [36, 48, 72]),
        ("'fee' - \"net\"", [9, 20, NAN]),
        ("fee - net", [9, 20, NAN]),
        ("fee-net", [7, 7, 7]),
        ("(Margin (%)/10)", [1, 2, 3]),
        ("30*30d calls", [30, 60, 90]),
        ("8 + `8`", [108, 208, 308]),
        ("max(max, 5, net)", [5, 5, 6]),
        ("min(fee, 15)", [10, 15, NAN]),
        ("fee / net", [10, NAN, NAN]),
        ("1 / (1 / net)", [1, NAN, 3]),
        ("-net", [-1, 0, -3]),
        ("+".join(["1"] * 2000), [2000] * 3),
    ],
    ids=lambda value: str(value)[:30],
)
def test_values(text, expected):
    np.testing.assert_array_equal(parse(text).evaluate(TABLE), np.array(expected, float), strict=True)


def test_columns_are_named_once_and_found_by_name_in_another_table():
    expression = parse(" FEE * net + fee ")
    assert (expression.text, expression.columns) == ("FEE * net + fee", ("fee", "net"))
    assert expression.evaluate(read_table(pl.DataFrame({"Net": [2], "Fee": [5]}))).tolist() == [15]
    with pytest.raises(InputError, match="--value: there is no column `net`"):
        expression.evaluate(read_table(pl.DataFrame({"fee": [5]})))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "is empty"),
        ("-5", "negative"),
        ("1 / 0", "not a finite"),
        ("1e999", "not a finite"),
        ("nan", "neither a number nor a column"),
        ("24 * MonthlyCharge", "Did you mean `Monthly  Charges`"),
        ("plan", "`plan` is not a number column: it holds `a`"),
        ("1,200", "no thousands separator"),
        ("fee ** 2", "a number or a column is needed before `\\*`"),
        ("(fee", "`\\)` is needed at the end"),
        ("fee.real", "neither"),
        ("abs(fee)", "`abs` is neither"),
        ("(" * 51 + "1" + ")" * 51, "nested more than 50"),
        ("1+" * 3000 + "1", "limit is 5,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^--value.*{message}"):
        parse(text)


@SEEDED
@given(
    st.lists(
        st.sampled_from([*COLUMNS, *"+-*/(),`'\" .019e", "min("]) | st.text("a٣²İß\n\x00×$", max_size=2),
        max_size=10,
    )
)
def test_any_text_gives_finite_values_or_one_message(pieces):
    with suppress(InputError):
        values = parse("".join(pieces)).evaluate(TABLE)
        assert values.shape == (3,)
        assert not np.isinf(values).any()


def combine(parts):
    (left, a), sign, (right, b) = parts
    return f"({left} {sign} {right})", {"+": a + b, "-": a - b, "*": a * b}[sign]


LEAVES = st.integers(0, 9).map(lambda n: (str(n), n)) | st.just(("Monthly Charges", 1.5))


@SEEDED
@given(st.recursive(LEAVES, lambda t: st.tuples(t, st.sampled_from("+-*"), t).map(combine), max_leaves=8))
def test_arithmetic_agrees_with_python(tree):
    text, expected = tree
    assert parse(f"net * {text}").evaluate(TABLE)[0] == expected
