"""Builds, from a policy's columns, the frame that a user's pipeline was fitted on: its names, types and spellings.

So a pipeline gets the same cells from a CSV file as it got from the user's frame.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from trueup.data.arrays import ArrayTable
from trueup.data.features import MICROSECONDS_A_DAY, Category, Feature, Features, feature_of
from trueup.data.reading.cells import as_text
from trueup.data.reading.frames import read_frame
from trueup.errors import InputError
from trueup.models.custom import OwnColumns
from trueup.stats.arrays import Index

Kind = Literal["integer", "float", "boolean", "datetime", "duration", "text"]

_DATE_FORMATS = (
    "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%-d/%-m/%Y",
    "%-m/%-d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y",
)  # fmt: skip
_FORMAT_ROWS = 200
_NEUTRAL: dict[Kind, str] = {"boolean": "false", "datetime": "2000-01-01"}


def written_name(name: str) -> str:
    """The name among the Features of a column's cells as they were written. No table has a column of this name."""
    return f"{name}\nas written"


@dataclass(frozen=True)
class Column:
    """One column of the user's frame.

    Attributes:
        name, label: The column's name in trueup, and in the frame.
        kind, dtype, zone: What its cells are, the library's name for their type, and their time zone.
        categories, category_texts, ordered: The values of a categorical type, and each of them as text.
        blank_is_none: Whether a blank in a pandas column of objects is None, and not NaN.
        spellings, blank, date_format: How the frame writes a level, a blank and a date, where trueup's text differs.
        as_written: Whether these do not give the frame's cells back, so that new cells are passed on unchanged.
        live, constant: The model may not use a column that is not live, and gets the constant in every row.
    """

    name: str
    label: Any
    kind: Kind
    dtype: str
    zone: str | None = None
    categories: list[Any] | None = None
    category_texts: list[str] = field(default_factory=list)
    ordered: bool = False
    blank_is_none: bool = False
    spellings: dict[str, str] = field(default_factory=dict)
    blank: str | None = None
    date_format: str | None = None
    as_written: bool = False
    live: bool = True
    constant: str | None = None

    def cells(self, features: Features) -> pl.Series:
        """The column's values for these rows, in the polars type of its `kind`."""
        if not self.live:
            return self._parsed(pl.repeat(self.constant, len(features), dtype=pl.String, eager=True))
        if (written := features.columns.get(written_name(self.name))) is not None:
            return self._parsed(_typed(written))
        typed = _typed(features.columns[self.name])
        if typed.dtype == pl.Float64 and self.kind in ("integer", "float"):
            return self._narrowed(typed)
        if typed.dtype == pl.Datetime and self.kind == "datetime":
            return typed
        text = typed.dt.to_string(self.date_format) if self.date_format else as_text(typed)
        text = text.replace(self.spellings) if self.spellings else text
        return self._parsed(text if self.blank is None else text.fill_null(self.blank))

    def _parsed(self, text: pl.Series) -> pl.Series:
        if self.kind == "text":
            return text
        if self.kind == "boolean":
            truths = {"true": True, "1": True, "false": False, "0": False}
            return text.str.to_lowercase().replace_strict(truths, default=None, return_dtype=pl.Boolean)
        if self.kind == "datetime":
            whole = text.str.replace(r"^(.{10})$", "$1 00:00:00")
            return whole.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        numbers = text.cast(pl.Float64, strict=False)
        if self.kind == "duration":
            return (numbers * 10**6).round().cast(pl.Int64).cast(pl.Duration("us"))
        exact = text.cast(pl.Int64, strict=False)
        return (
            exact if self.kind == "integer" and exact.count() == numbers.count() else self._narrowed(numbers)
        )

    def _narrowed(self, numbers: pl.Series) -> pl.Series:
        """Whole numbers as integers, if the column held integers. A fraction in new data is not cut off."""
        if self.kind != "integer":
            return numbers
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(numbers) else numbers

    def _codes(self, cells: pl.Series) -> pl.Series:
        """Each cell's place among the categories. A new level is a blank, as it is after a cast to the type."""
        places = range(len(self.category_texts))
        return as_text(cells).replace_strict(self.category_texts, places, default=None, return_dtype=pl.Int64)

    def in_polars(self, cells: pl.Series) -> pl.Series:
        if self.categories is not None:
            return cells.cast(pl.Enum(self.categories), strict=False)
        if self.zone is not None:
            return cells.dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        if self.dtype in ("Datetime", "Duration", "Decimal") or (
            self.kind == "integer" and cells.dtype != pl.Int64
        ):
            return cells
        narrow = cells.cast(getattr(pl, self.dtype), strict=False)
        return narrow if narrow.null_count() == cells.null_count() else cells

    def in_pandas(self, cells: pl.Series) -> Any:
        import pandas

        if self.categories is not None:
            codes = self._codes(cells).fill_null(-1).to_numpy()
            return pandas.Series(pandas.Categorical.from_codes(codes, self.categories, self.ordered))
        if self.dtype == "object" or self.kind in ("text", "boolean"):
            column = pandas.Series(cells.to_list(), dtype=object)
            column[cells.is_null().to_numpy()] = None if self.blank_is_none else np.nan
        else:
            column = pandas.Series(cells.to_numpy())
        if self.zone is not None:
            return column.dt.tz_localize("UTC").dt.tz_convert(self.zone).astype(self.dtype)
        dtype = pandas.api.types.pandas_dtype(self.dtype)
        if self.kind in ("integer", "boolean") and self.dtype != "object":
            # As in pandas itself, a value that the type cannot hold widens the type.
            if cells.dtype == pl.Float64 or (cells.has_nulls() and isinstance(dtype, np.dtype)):
                return column.astype(np.float64)
            if (
                self.kind == "integer"
                and isinstance(dtype, np.dtype)
                and (column.astype(dtype) != column).any()
            ):
                return column
        return column.astype(dtype)


@dataclass(frozen=True)
class Handover:
    """The library of the user's frame, and the columns that the pipeline takes, in their order."""

    library: Literal["pandas", "polars", "numpy"]
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "Handover":
        """The reverse of `dataclasses.asdict`."""
        return cls(content["library"], tuple(Column(**each) for each in content["columns"]))

    def frame(self, features: Features) -> Any:
        if self.library == "pandas":
            try:
                import pandas
            except ImportError:
                raise InputError("This model was fitted on a pandas frame. Run: pip install pandas") from None
            return pandas.DataFrame(
                {each.label: each.in_pandas(each.cells(features)) for each in self.columns}
            )
        frame = pl.DataFrame({each.label: each.in_polars(each.cells(features)) for each in self.columns})
        return frame.to_numpy() if self.library == "numpy" else frame

    def with_neutral_constants(self) -> "Handover":
        """The same, but without the one customer's values that fill the columns which the model may not use."""

        def neutral(column: Column) -> Column:
            constant = _NEUTRAL.get(column.kind, "0")
            if column.categories is None:
                return replace(column, constant=constant)
            return replace(column, kind="text", constant="0", categories=["0"], category_texts=["0"])

        return replace(self, columns=tuple(each if each.live else neutral(each) for each in self.columns))


def learn_handover(own: OwnColumns, features: Features, position: Index, live: Collection[str]) -> Handover:
    """Describe the frame that `own` gives a model. `position` is the row in that frame of each row of `features`."""
    columns = []
    for name, label in own.handed.items():
        taken = own.take({label: position if name in live else np.array([own.filler])})
        cells = read_frame(taken).columns[0]
        column = _described(name, label, taken[label], cells)
        if name in live:
            columns.append(_with_spellings(column, cells, features.only([name])))
        else:
            columns.append(replace(column, live=False, constant=_text(cells)[0]))
    if isinstance(own.frame, pl.DataFrame):
        return Handover("numpy" if isinstance(own.frame, ArrayTable) else "polars", tuple(columns))
    return Handover("pandas", tuple(columns))


def _described(name: str, label: Any, own: Any, cells: pl.Series) -> Column:
    """The type of `own`, which is a pandas or polars Series. `cells` are the same values as the reader gives them."""
    kind, dtype = _kind(cells.dtype), own.dtype
    if isinstance(own, pl.Series):
        categories = dtype.categories.to_list() if isinstance(dtype, pl.Enum) else None
        return Column(
            name, label, kind, dtype.base_type().__name__, getattr(dtype, "time_zone", None), categories
        )
    zone = getattr(dtype, "tz", None)
    column = Column(name, label, kind, str(dtype), None if zone is None else str(zone))
    if column.dtype == "category":
        texts = as_text(read_frame(dtype.categories.to_frame(index=False)).columns[0]).to_list()
        return replace(
            column, categories=dtype.categories.tolist(), category_texts=texts, ordered=bool(dtype.ordered)
        )
    return replace(column, blank_is_none=any(cell is None for cell in own[own.isna()][:1]))


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    if dtype in (pl.Date, pl.Datetime):
        return "datetime"
    return "boolean" if dtype == pl.Boolean else "duration" if dtype == pl.Duration else "text"


def _with_spellings(column: Column, cells: pl.Series, features: Features) -> Column:
    """The column with what it takes to write trueup's values as the frame's `cells`."""
    typed = _typed(features.columns[column.name])
    if _same(column.cells(features), cells) or column.kind == "datetime":
        return column
    text = _text(cells)
    blanks = text.filter(typed.is_null())
    column = replace(column, blank=blanks[0] if blanks.n_unique() == 1 else None)
    if typed.dtype == pl.String:
        pairs = pl.DataFrame({"level": typed, "cell": text}).drop_nulls()
        counted = pairs.group_by("level", "cell").len().sort("len", "cell")
        usual = {level: cell for level, cell, _ in counted.iter_rows()}
        column = replace(column, spellings={level: cell for level, cell in usual.items() if cell != level})
    elif typed.dtype == pl.Datetime:
        dates, written = typed.head(_FORMAT_ROWS), text.head(_FORMAT_ROWS)
        fitting = {each: (dates.dt.to_string(each) == written).sum() for each in _DATE_FORMATS}
        column = replace(column, date_format=max(fitting, key=fitting.__getitem__))
    elif typed.drop_nulls().is_in([0.0, 1.0]).all() and column.kind == "text":
        column = replace(
            column,
            spellings=dict(zip(as_text(typed).drop_nulls(), text.filter(typed.is_not_null()), strict=True)),
        )
    return replace(column, as_written=not _same(column.cells(features), cells))


def _same(built: pl.Series, cells: pl.Series) -> bool:
    return built.cast(cells.dtype, strict=False).equals(cells)


def _text(cells: pl.Series) -> pl.Series:
    return as_text(cells.dt.total_microseconds() / 10**6 if cells.dtype == pl.Duration else cells)


def written_feature(name: str, cells: pl.Series) -> Feature:
    """A column's cells as they were read, for `Column.cells`."""
    return feature_of(_text(cells).alias(written_name(name)), "text")


def _typed(feature: Feature) -> pl.Series:
    """The reverse of `feature_of`."""
    if isinstance(feature, Category):
        return pl.concat([feature.levels, feature.levels.clear(1)]).gather(feature.codes).cast(pl.String)
    numbers = pl.Series(feature.values, nan_to_null=True)
    if feature.is_date:
        return (numbers * MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return numbers
