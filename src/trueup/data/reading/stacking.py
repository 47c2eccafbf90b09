"""Joining the pieces of a column that were stored with different types, as in several files or batches."""

from collections.abc import Sequence

import polars as pl

from trueup.data.reading.cells import as_text
from trueup.data.reading.dates import dates_from_numbers
from trueup.data.reading.raw import EXACT_INTEGERS

_WIDE = (pl.UInt64, pl.Int128, pl.UInt128)


def stack(pieces: Sequence[pl.Series]) -> pl.Series:
    """Return the pieces as one column, in a type that loses nothing.

    That is text unless all are numbers, or all are dates. A piece that is blank throughout has no say in the type.
    """
    if any(piece.dtype in (pl.Date, pl.Datetime) for piece in pieces):
        pieces = [_numbers_as_dates(piece) for piece in pieces]
    filled = [piece for piece in pieces if piece.count()] or pieces[:1]
    kinds = {piece.dtype for piece in filled}
    if len(kinds) == 1:
        convert = _unchanged
    elif all(kind in (pl.Date, pl.Datetime) for kind in kinds):
        convert = _as_moments
    elif all(kind == pl.Duration for kind in kinds):
        convert = _as_durations
    elif all((kind.is_integer() and kind not in _WIDE) or kind == pl.Boolean for kind in kinds):
        convert = _as_integers
    elif all(_fits_a_float(piece) for piece in filled):
        convert = _as_floats
    else:
        convert = as_text
    kind = convert(filled[0].clear()).dtype
    return pl.concat(
        [convert(piece) if piece.count() else pl.Series(dtype=kind).clear(len(piece)) for piece in pieces],
        rechunk=False,
    ).alias(pieces[0].name)


def stack_frames(pieces: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Stack the columns of the first frame. They are blank in the rows of a frame that lacks them."""
    return pl.DataFrame(
        [
            stack([each[name] if name in each else pieces[0][name].clear(len(each)) for each in pieces])
            for name in pieces[0].columns
        ]
    )


def _numbers_as_dates(piece: pl.Series) -> pl.Series:
    """The piece as dates, if it holds only numbers that spell dates, such as a spreadsheet's serial numbers."""
    if not piece.count() or not (piece.dtype.is_numeric() or piece.dtype == pl.String):
        return piece
    numbers = piece.cast(pl.Float64, strict=False)
    found = dates_from_numbers(numbers, certain=True) if numbers.count() == piece.count() else None
    return found.values if found and found.values.count() == piece.count() else piece


def _fits_a_float(piece: pl.Series) -> bool:
    if piece.dtype.is_float() or piece.dtype == pl.Boolean:
        return True
    return piece.dtype.is_numeric() and bool((piece.cast(pl.Float64).abs() < EXACT_INTEGERS).all())


def _unchanged(cells: pl.Series) -> pl.Series:
    return cells


def _as_moments(cells: pl.Series) -> pl.Series:
    if getattr(cells.dtype, "time_zone", None):
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return cells.cast(pl.Datetime("us"), strict=False)


def _as_durations(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Duration("us"), strict=False)


def _as_integers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Int64)


def _as_floats(cells: pl.Series) -> pl.Series:
    """Converting through text keeps a 32-bit 0.1 as 0.1."""
    rounded = cells.dtype == pl.Float32 or cells.dtype.is_decimal()
    return (cells.cast(pl.String) if rounded else cells).cast(pl.Float64)
