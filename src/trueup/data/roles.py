"""Finding the columns that a model should not use as they are: identifiers, constants, free text and codes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from trueup.data.encoding import MOST_LEVELS, fewest_rows
from trueup.data.equality import distinct_rows
from trueup.data.features import Category, Feature, Features, Number
from trueup.data.names import named_as_code, named_as_key, named_as_nominal, named_as_number, named_as_time
from trueup.data.running import each_part
from trueup.data.table import Table
from trueup.results.common import ColumnType
from trueup.stats.arrays import Floats, Index
from trueup.text import count

_CATEGORY: ColumnType = "category"
_SAMPLE = 200_000


@dataclass(frozen=True)
class RoleThresholds:
    """The numbers that decide whether a column is an identifier, a code or free text."""

    # In fewer rows than this, an ordinary feature often has a different value in each by chance.
    min_rows: int = 10
    # A model can learn from this many levels, so a column with no more is kept whatever its name.
    max_ordinary_levels: int = 20
    # If the levels that the encoder keeps cover less than this share of the rows, most rows get no information.
    min_kept_share: float = 0.5
    # A level with this share of the rows is a segment worth learning from, even in a column named like a key.
    segment_share: float = 0.1
    # Values with this many spaces on average are sentences. Names and codes have fewer.
    free_text_spaces: int = 4
    # Real tables repeat a few keys by mistake, so this share of repeated values still counts as unique.
    max_repeat_share: float = 0.02
    # Measured whole numbers rarely reach nine digits. Account numbers and seconds since 1970 do.
    long_number: float = 1e8
    # `week_number` and `call_no` start near 1. An `account_number` starts at this value or above.
    min_key_number: int = 1_000
    # If chance would give this many repeats, seeing none has a probability of exp(-8), about 1 in 3,000.
    min_expected_repeats: float = 8
    # Serial numbers have at most this share of the repeats that chance would give.
    max_share_of_expected_repeats: float = 0.1
    # A numeric code becomes a category if it has at least 3 values (2 already act as one) and at most 1,000,
    # with 5 rows a value on average. With more values, or fewer rows, its levels could not be learnt.
    min_codes: int = 3
    max_codes: int = 1_000
    min_rows_per_code: int = 5


THRESHOLDS = RoleThresholds()


@dataclass(frozen=True)
class LeftOut:
    """Why a column is not a feature. `reason` continues a sentence that starts with its name."""

    role: Literal["identifier", "constant", "text"]
    reason: str


def left_out_columns(features: Features, rows: Index | None = None) -> dict[str, LeftOut]:
    """Return the columns that are not features, with the reason for each, judged on `rows` (by default all).

    Duplicate rows are removed first, because they would make an identifier look as if it repeats.
    """
    rows = np.arange(len(features)) if rows is None else rows
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE)).astype(np.intp)]
    constant = {
        column.name: why
        for column in features
        if _constant(column.take(sample)) and (why := _constant(column.take(rows)))
    }
    features = features.without(constant)[sample]
    first = distinct_rows(features)
    distinct = features if len(first) == len(features) else features[first]
    judged = dict(zip(distinct.names, each_part(_identifier_or_text, distinct, len(distinct)), strict=True))
    if len(distinct) < len(features):
        for name in [name for name, why in judged.items() if why and not _others_show_copies(distinct, name)]:
            judged[name] = _identifier_or_text(features.columns[name])
    return constant | {name: why for name, why in judged.items() if why}


def _others_show_copies(distinct: Features, name: str) -> bool:
    """Whether the other columns tell most of the `distinct` rows apart, so that equal rows are copies of one row.

    If they do not, removing equal rows leaves each value of `name` once, whatever it is. One other column cannot show
    it, because it may be the same quantity in other units.
    """
    others = distinct.without([name])
    return len(others.names) > 1 and 2 * len(distinct_rows(others)) > len(distinct)


def _identifier_or_text(column: Feature) -> LeftOut | None:
    return _numeric_identifier(column) if isinstance(column, Number) else _too_many_levels(column)


def codes_as_categories(table: Table, names: Iterable[str]) -> Table:
    """Retype as categories those of the named number columns that are codes, such as `area code`."""
    codes = []
    most = min(THRESHOLDS.max_codes, len(table) / THRESHOLDS.min_rows_per_code)
    for name in names:
        if table.types[name] == "number" and named_as_nominal(name):
            values = table.frame[name].drop_nulls().unique()
            if THRESHOLDS.min_codes <= len(values) <= most and (values == values.round()).all():
                codes.append(table.frame[name].cast(pl.Int64, strict=False).cast(pl.String))
    types = {**table.types, **dict.fromkeys((column.name for column in codes), _CATEGORY)}
    return replace(table, frame=table.frame.with_columns(codes), types=types)


def _constant(column: Feature) -> LeftOut | None:
    blank = column.blank
    if blank.all():
        return LeftOut("constant", "is blank in every row")
    values = column.values if isinstance(column, Number) else column.codes
    if not blank.any() and values.min() == values.max():
        return LeftOut("constant", "has one value in every row")
    return None


def _too_many_levels(column: Category) -> LeftOut | None:
    """Return why a category has too many levels to be a feature, or None if it is a feature."""
    counts = column.counts()[:-1]
    filled, levels = int(counts.sum()), int((counts > 0).sum())
    kept = np.sort(counts[counts >= fewest_rows(len(column.codes))])[-MOST_LEVELS["codes"] :]
    if levels == filled >= THRESHOLDS.min_rows:
        why = "has a different value in every row" + (
            " where it is filled" if filled < len(column.codes) else ""
        )
    elif levels <= THRESHOLDS.max_ordinary_levels:
        return None
    elif kept.sum() < THRESHOLDS.min_kept_share * filled:
        why = f"has {count(len(column.levels), 'different value')}, most of them too rare to learn from"
    elif named_as_key(column.name) and counts.max() / filled < THRESHOLDS.segment_share:
        why = f"is named like a key and has {count(len(column.levels), 'different value')}"
    else:
        return None
    spaces = column.levels.gather(np.flatnonzero(counts)[:1000]).str.count_matches(" ").to_numpy()
    is_prose = spaces.mean() >= THRESHOLDS.free_text_spaces
    return LeftOut("text", "is free text") if is_prose else LeftOut("identifier", why)


def _numeric_identifier(column: Number) -> LeftOut | None:
    """Return why a column of whole numbers is an identifier, or None if it is a quantity."""
    values = column.values[~column.blank]
    if column.is_date or len(values) < THRESHOLDS.min_rows or (values != np.rint(values)).any():
        return None
    distinct = np.unique(values)
    repeats = len(values) - len(distinct)
    name = column.name
    # Only the name tells seconds since 1970 from long account numbers.
    if named_as_time(name) and distinct[0] >= THRESHOLDS.long_number:
        return None
    if repeats <= THRESHOLDS.max_repeat_share * len(values):
        if named_as_code(name) or named_as_key(name) or _looks_like_serial_numbers(distinct, repeats):
            return LeftOut(
                "identifier",
                f"has a different whole number in {'nearly ' * bool(repeats)}every row"
                + " where it is filled" * bool(column.blank.any()),
            )
        return None
    is_code = named_as_code(name) or (
        named_as_key(name) and (not named_as_number(name) or distinct[0] >= THRESHOLDS.min_key_number)
    )
    if is_code and len(distinct) > THRESHOLDS.max_ordinary_levels:
        return LeftOut("identifier", "is a code with many values, not a quantity")
    return None


def _looks_like_serial_numbers(distinct: Floats, repeats: int, window: int = 10) -> bool:
    """Whether the sorted `distinct` numbers were assigned as identifiers, and not measured.

    Measurements that lie close together repeat by chance: `window` values spread over a span s give about window^2
    / (2 s) repeats. Serial numbers have far fewer `repeats` than that, or are all long and of equal length.
    """
    spans = np.diff(distinct[::window])
    expected = float((window**2 / (2 * spans)).sum())
    is_long = distinct[0] >= THRESHOLDS.long_number
    same_long_width = is_long and int(np.log10(distinct[0])) == int(np.log10(distinct[-1]))
    too_few_repeats = repeats <= THRESHOLDS.max_share_of_expected_repeats * expected
    return bool(same_long_width or (expected >= THRESHOLDS.min_expected_repeats and too_few_repeats))
