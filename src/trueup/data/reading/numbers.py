"""Parsing numbers with either decimal mark, thousands separators, signs, currencies and units."""

import re

import polars as pl

from trueup.data.names import named_as_key
from trueup.data.reading.cells import Parsed, distinct, tidy_text, unparsed_cells
from trueup.data.reading.raw import EXACT_INTEGERS

# 1.234 and 1,234 are numbers under both decimal marks, and different ones.
EITHER_MARK = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_MONEY = (
    r"[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|RUB|TRY"
    r"|Rs\.?|kr\.?|zł|Kč"
)
_FORMATTED_NUMBER = (
    rf"^(?<open>\()? ?(?<sign>[-+])? ?(?<before>{_MONEY}|%)? ?(?<inner>[-(])? ?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?<exponent>[eE][-+]?[0-9]{1,3})?(?<trailing>-)?"
    rf"(?: ?(?<after>{_MONEY}|%)| (?<unit>[\p{{L}}°][\p{{L}}/]{{0,11}}))?(?<close>\))?$"
)
_WHOLE = r"[0-9]*|[1-9][0-9]{0,2}(?:[G' ][0-9]{3})+|[1-9][0-9]?(?:G[0-9]{2})+G[0-9]{3}"
_GRAMMAR = {
    "point": rf"^(?:{_WHOLE.replace('G', ',')})(?:\.[0-9]*)?$",
    "comma": rf"^(?:{_WHOLE.replace('G', '.')})(?:,[0-9]+)?$",
}
_CODE = r"^\s*(?:0[0-9]+|\+[0-9]{9,})\s*$"
_SIGN = _MONEY.replace(r"\p{Sc}", r"[^\w\s-]")
_MAY_BE_NUMBER = re.compile(
    rf"(?:[-\s]|{_SIGN}){{0,6}}\d[\d\s.,'\u2019]*(?:[eE][-+]?\d+)?(?:(?:[-\s]|{_SIGN}){{0,4}}|(?<=\s)\D{{1,13}})"
)
_PROOF = r"^[-+]?(?:0?M[0-9]|[0-9]{4,}M[0-9]|[0-9]+M(?:[0-9]{1,2}$|[0-9]{4}))"
_PROVES_POINT, _PROVES_COMMA = (re.compile(_PROOF.replace("M", mark)) for mark in (r"\.", ","))
_SAMPLE = 20
_NEARLY_ALL = 0.95


def may_be_number(cell: str) -> bool:
    """A fast filter that is true for every number and for few other cells."""
    return len(cell) < 400 and _MAY_BE_NUMBER.fullmatch(cell) is not None


def are_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether the cells must stay text, because numbers would lose a leading zero or the last digits."""
    # Only a whole number that sorts before "1" can begin with a zero or a plus; few cells need the pattern.
    numbers = values.to_numpy()
    suspects = cells.filter(pl.Series((numbers >= 0) & (numbers == numbers.round())))
    suspects = suspects.filter(suspects < "1")
    if (suspects != "0").any() and suspects.str.contains(_CODE).any():
        return True
    if not are_long_keys(cells, values):
        return False
    return cells.filter(values.abs() >= EXACT_INTEGERS).str.contains(r"^\s*-?[0-9]+\s*$").any()


def are_long_keys(cells: pl.Series, values: pl.Series) -> bool:
    """Whether numbers too large for a float to hold exactly are keys, and not a few wrong values of a measurement.

    `values` are the `cells` as floats. They are keys if at least half are that large. Whole numbers are keys too if
    the column's name says so, if nearly all differ, or if floats would make two of them equal.
    """
    if not any(isinstance(end, float) and abs(end) >= EXACT_INTEGERS for end in (values.min(), values.max())):
        return False
    large = values.abs() >= EXACT_INTEGERS
    if 2 * large.sum() >= values.count():
        return True
    return (values % 1 == 0).all() and (
        named_as_key(cells.name)
        or values.drop_nulls().n_unique() >= _NEARLY_ALL * values.count()
        or values.filter(large).n_unique() < cells.filter(large).n_unique()
    )


def finite(values: pl.Series) -> pl.Series:
    """Replace infinities and NaN with null."""
    usable = values.is_finite()
    return values if usable.all() else values.set(~usable.fill_null(True), None)


def parse_numbers(cells: pl.Series, mark: str | None) -> Parsed:
    """Parse text as numbers. `mark` is the decimal mark to use if the column itself is ambiguous."""
    return _parse_plain(cells) or _parse_distinct(cells, mark)


def _parse_plain(cells: pl.Series) -> Parsed | None:
    """Parse a column of plain digits with an unambiguous decimal mark quickly. Return None for any other column."""
    first = [cell for cell in cells.head(_SAMPLE).to_list() if cell]
    if comma := next(filter(_PROVES_COMMA.match, first), None):
        values = cells.str.replace_many([",", "."], [".", ","]).cast(pl.Float64, strict=False)
        return None if len(unparsed_cells(cells, values)) else Parsed(finite(values), {"comma": comma})
    if all(map(str.isdecimal, first)):
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            return Parsed(whole.cast(pl.Float64))
    values = cells.cast(pl.Float64, strict=False)
    if len(unparsed_cells(cells, values)):
        return None
    if point := next(filter(_PROVES_POINT.match, first), None):
        return Parsed(finite(values), {"point": point})
    if not cells.str.contains(".", literal=True).any():
        return Parsed(finite(values))
    proofs = cells.filter(cells.str.contains(_PROVES_POINT.pattern))
    return Parsed(finite(values), {"point": proofs[0]}) if len(proofs) else None


def _parse_distinct(cells: pl.Series, mark: str | None) -> Parsed:
    """Parse each distinct cell under both decimal marks, and choose the mark that the column proves."""
    levels = distinct(cells)
    parts = _split_parts(levels)
    proven = {
        name: proofs[0]
        for name, other in (("point", "comma"), ("comma", "point"))
        if len(proofs := levels.filter(parts[name].is_not_null() & parts[other].is_null()))
    }
    either = levels.filter(parts["point"] != parts["comma"])
    chosen = next(iter(proven)) if len(proven) == 1 else mark
    first, second = ("comma", "point") if chosen == "comma" else ("point", "comma")
    numbers = finite(parts[first].fill_null(parts[second]))
    values = cells.replace_strict(levels, numbers, default=None, return_dtype=pl.Float64)
    ambiguous_cell = either[0] if len(either) and chosen is None else None
    remarks = _remarks(parts.filter(numbers.is_not_null()))
    grouping = "point" if first == "comma" else "comma"
    if len(either) and len(proven) != 1 and {"point": ".", "comma": ","}[grouping] in either[0]:
        remarks.append(
            f"In {{}}, a {grouping} separates thousands. If it marks decimals, pass `--decimal {grouping}`."
        )
    return Parsed(values, proven, ambiguous_cell, tuple(remarks))


def _split_parts(cells: pl.Series) -> pl.DataFrame:
    """Return each cell's value with a decimal `point` and with a decimal `comma`, and its `symbol` and `unit`."""
    text = tidy_text(cells)
    if text.str.contains("[^ -~]").any():
        text = text.str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace_all("\u2019", "'")
    parts = text.str.extract_groups(_FORMATTED_NUMBER).struct.unnest()
    inner, symbol = pl.col("inner"), pl.coalesce("before", "after")
    bracketed = pl.col("open").is_not_null() | inner.eq_missing("(")
    minuses = pl.sum_horizontal(bracketed, pl.col("sign", "inner", "trailing").eq_missing("-"))
    # A word after a number is a unit only if it is the same one throughout, and most cells have it.
    units = parts["unit"].drop_nulls().str.strip_suffix("s")
    has_unit = units.n_unique() == 1 and 2 * len(units) >= parts["digits"].count()
    sound = (
        (bracketed == pl.col("close").is_not_null()) & (minuses <= 1) & (pl.col("unit").is_null() | has_unit)
    )
    percent = symbol.eq_missing("%")
    # The point is moved in the text, because 7.1 / 100 is not the float nearest to 0.071.
    power = pl.col("exponent").str.slice(1).cast(pl.Int32).fill_null(0) - 2 * percent.cast(pl.Int32)

    def value(mark: str, grouping: str) -> pl.Expr:
        digits = pl.col("digits").str.replace_all(f"[{grouping}' ]", "").str.replace(",", ".", literal=True)
        size = pl.concat_str(digits, pl.lit("e"), power).cast(pl.Float64, strict=False)
        signed = pl.when(minuses == 1).then(-size).otherwise(size)
        return pl.when(sound & pl.col("digits").str.contains(_GRAMMAR[mark])).then(signed).alias(mark)

    return parts.select(value("point", ","), value("comma", "."), "unit", symbol=symbol)


def _remarks(parts: pl.DataFrame) -> list[str]:
    symbols = set(parts["symbol"].unique())
    remarks = []
    if "%" in symbols:
        remarks.append("Percentages in {} are read as shares: 25% is 0.25.")
    if {"%", None} <= symbols:
        remarks.append("In {}, some numbers have a percent sign. Those without one are read as they stand.")
    if len(symbols - {"%", None}) > 1:
        remarks.append("Amounts in {} are in more than one currency, and are not converted.")
    if parts["unit"].count():
        remarks.append("The unit after each number in {} is left off.")
    return remarks
