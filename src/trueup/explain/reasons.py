"""Up to three reasons for each customer's risk, in words. They are associations, not causes."""

import numpy as np
import polars as pl

from trueup.data.encoding import level_places
from trueup.data.features import MICROSECONDS_A_DAY, Category, Feature, Features
from trueup.results.policy import CategoryCoding, Encoding, NumberCoding
from trueup.stats.arrays import Floats

REASONS = ("reason_1", "reason_2", "reason_3")
# A smaller contribution to the log-odds changes the odds by under about 5%, and is not given as a reason.
_MIN_CONTRIBUTION = 0.05


def reasons(contributions: Floats, encoding: Encoding, features: Features) -> pl.DataFrame:
    """For each row, phrases for the three columns that raise its risk most.

    `contributions` are in log-odds, with a column for each of the encoding's. A column that is derived from others
    is never given as a reason.
    """
    derived = {formula.column for formula in encoding.fills}
    contributions[:, [coding.column in derived for coding in encoding.columns]] = 0.0
    strongest = np.argsort(-contributions, axis=1, kind="stable")[:, : len(REASONS)]
    strongest[np.take_along_axis(contributions, strongest, axis=1) < _MIN_CONTRIBUTION] = -1
    texts = pl.repeat(None, len(features) * len(REASONS), dtype=pl.String, eager=True)
    for place in np.unique(strongest[strongest >= 0]):
        rows, ranks = np.nonzero(strongest == place)
        coding = encoding.columns[place]
        texts = texts.scatter(
            rows * len(REASONS) + ranks, _phrases(coding, features.columns[coding.column].take(rows))
        )
    return pl.DataFrame({name: texts.gather_every(len(REASONS), rank) for rank, name in enumerate(REASONS)})


def _phrases(coding: NumberCoding | CategoryCoding, column: Feature) -> pl.Series:
    """A phrase for each value of the column, such as `plan is basic` or `calls is 7 (high)`."""
    if isinstance(column, Category):
        assert isinstance(coding, CategoryCoding)
        levels = [*("blank" if level is None else level for level in coding.levels), "an uncommon value"]
        phrases = pl.Series([f"{column.name} is {level}" for level in [*levels, "blank"]])
        return phrases.gather(np.where(column.blank, len(levels), level_places(coding, column)))
    assert isinstance(coding, NumberCoding)
    value = pl.col("value")
    if column.is_date:
        shown = (value * MICROSECONDS_A_DAY).cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%d")
        below, above = " (early)", " (late)"
    else:
        rounded = pl.when(value.abs() >= 1).then(value.round(2)).otherwise(value.round_sig_figs(3))
        shown, below, above = rounded.cast(pl.String).str.strip_suffix(".0"), " (low)", " (high)"
    side = pl.when(value < coding.mean).then(pl.lit(below)).otherwise(pl.lit(above))
    text = pl.lit(f"{column.name} is ") + (shown + side).fill_null("blank")
    return pl.Series("value", column.values, nan_to_null=True).to_frame().select(text).to_series()
