"""The largest inputs that trueup takes, each well above what real tables need."""

from trueup.errors import InputError

COLUMNS = 100_000
CELL_LENGTH = 1_000_000
# Parquet and workbooks can describe far more cells than they store.
CELLS = 2_000_000_000
CELLS_IN_BATCHES = 50_000_000_000
SHEET_CELLS = 200_000_000
# A packed file may unpack to this many bytes, or to UNPACKED_RATIO times its own size if that is more.
UNPACKED_BYTES = 2**30
UNPACKED_RATIO = 200
# Objects nested deeper than this in JSON are kept as text.
JSON_DEPTH = 8
EXPRESSION_LENGTH = 5_000
EXPRESSION_DEPTH = 50
AMOUNT = 1e18


def check_width(columns: int, name: str) -> None:
    """Refuse a table with more columns than the limit."""
    if columns > COLUMNS:
        raise InputError(f"{name} has {columns:,} columns, and the limit is {COLUMNS:,}.")
