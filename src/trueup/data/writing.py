"""Writing a contact list or another table to a file. The write is atomic, and no text can run as a formula."""

import codecs
import io
from collections.abc import Callable, Collection
from contextlib import suppress
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any

import polars as pl

from trueup.data.reading.folders import is_part_of
from trueup.errors import InputError
from trueup.files import prepare_folder, replacing
from trueup.text import listed

CONTACT_SHEET, CONTROL_SHEET = "contacts", "control"
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_MONEY_COLUMNS = ("expected_gain", "value", "offer_cost", "incentive")
_SHEET_ROWS = 1_048_575
_SHEET_DIGITS = 15
# Text that a spreadsheet would run as a formula, also behind apostrophes, so that the guard can always be undone.
_FORMULA = r"^'*(?:[\t\r]|\s*[=+@-])"
_NEGATIVE_NUMBER = r"^-\d+(\.\d+)?$"


def check_destination(
    path: Path, source: object = None, suffixes: Collection[str] = (*TABLE_SUFFIXES, ".xlsx")
) -> None:
    """Raise InputError if `path` has an unknown extension, cannot be written, or is the input file `source`."""
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"--out: {path} must end in {listed(suffixes, last='or')}, to say which format to write."
        )
    if path.is_dir():
        raise InputError(f"--out: {path} is a folder, and a file is needed.")
    with suppress(OSError):
        if isinstance(source, str | PathLike) and path.samefile(source):
            raise InputError(f"--out: {path} is the table itself, which would be lost. Choose another name.")
        if isinstance(source, str | PathLike) and is_part_of(path, fsdecode(source)):
            raise InputError(
                f"--out: {path} would be one of the files of the table, and be read as customers. "
                "Choose another folder."
            )
    prepare_folder(path.parent)


def require_room_in_file(path: Path, rows: int) -> None:
    """Raise InputError if the path's format cannot hold a list of so many rows."""
    if path.suffix.lower() == ".xlsx" and rows > _SHEET_ROWS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows, and this list has {rows:,}. Write .csv or .parquet."
        )


def write_list(contacts: pl.LazyFrame, path: Path) -> None:
    """Write a contact list in the format that the path's extension names. Only a workbook must fit in memory."""
    _write(_with_rounded_money(contacts) if path.suffix.lower() in (".csv", ".tsv") else contacts, path)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write any other table, with its numbers as they are, in one of the formats of TABLE_SUFFIXES."""
    _write(table.lazy(), path)


def _write(table: pl.LazyFrame, path: Path) -> None:
    check_destination(path)
    with replacing(path) as scratch:
        try:
            _WRITERS[path.suffix.lower()](table, scratch)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot write {path}: {error}") from None


def guarded(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NEGATIVE_NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text)


def guarded_columns(schema: pl.Schema) -> list[pl.Expr]:
    """Every column of a table, with its name and its text guarded."""
    header = pl.DataFrame({"name": schema.names()}).select(guarded(pl.col("name"))).to_series()
    return [
        (guarded(pl.nth(place)) if kind == pl.String else pl.nth(place)).alias(name)
        for place, (kind, name) in enumerate(zip(schema.dtypes(), header, strict=True))
    ]


def unguarded(text: pl.Expr) -> pl.Expr:
    """Undo `guarded`."""
    return pl.when(text.str.contains(_FORMULA)).then(text.str.strip_prefix("'")).otherwise(text)


def _money_decimals(contacts: pl.LazyFrame) -> dict[str, int]:
    """The decimals of each money column: two, or as many as give its median amount three significant digits."""
    decimals, names = {}, contacts.collect_schema().names()
    for name in _MONEY_COLUMNS:
        if name in names[names.index("rank") :]:
            # Counting the amounts of each power of ten needs no copy of the column.
            powers = (
                contacts.filter(pl.col(name) != 0).group_by(power=pl.col(name).abs().log10().floor()).len()
            )
            upper = powers.sort("power").filter(pl.col("len").cum_sum() > pl.col("len").sum() / 2)
            usual = upper.collect(engine="streaming")["power"]
            decimals[name] = max(2, 2 - int(usual[0])) if len(usual) else 2
    return decimals


def _with_rounded_money(contacts: pl.LazyFrame) -> pl.LazyFrame:
    rounded = {name: pl.col(name).round(digits) for name, digits in _money_decimals(contacts).items()}
    # A loss that rounds to nothing would be written as -0.0.
    return contacts.with_columns(
        pl.when(amount == 0).then(0.0).otherwise(amount).alias(name) for name, amount in rounded.items()
    )


def _write_delimited(table: pl.LazyFrame, path: Path) -> None:
    schema, text = table.collect_schema(), pl.col(pl.String)
    accents = table.select((text.str.len_bytes() != text.str.len_chars()).any()).collect(engine="streaming")
    with path.open("wb") as file:
        # Excel reads UTF-8 only after this mark. A list that is all ASCII needs none, and some scripts fail on it.
        if any(each.item() for each in accents) or not "".join(schema.names()).isascii():
            file.write(codecs.BOM_UTF8)
            file.flush()
        table.select(guarded_columns(schema)).sink_csv(
            file, separator="\t" if path.suffix.lower() == ".tsv" else ","
        )


def _write_parquet(table: pl.LazyFrame, path: Path) -> None:
    with path.open("wb") as file:
        table.sink_parquet(file)


def _write_workbook(table: pl.LazyFrame, path: Path) -> None:
    """Write the contacts and then the other customers on one sheet, and the control group on a second."""
    import xlsxwriter

    require_room_in_file(path, table.select(pl.len()).collect().item())
    contacts = table.collect()
    identifiers = contacts.columns[: contacts.columns.index("rank")]
    ordered = (
        _with_rounded_money(table)
        .collect()
        .with_columns(contacts[name].cast(pl.String) for name in identifiers if _loses_digits(contacts[name]))
        .sort("contact", descending=True, maintain_order=True)
    )
    sheets = {CONTACT_SHEET: ordered}
    if "arm" in ordered.columns[len(identifiers) :]:
        held_back = ordered["arm"].eq_missing("control")
        sheets = {CONTACT_SHEET: ordered.filter(~held_back), CONTROL_SHEET: ordered.filter(held_back)}
    settings = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "constant_memory": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
        # The library keeps the rows in temporary files, which must be as private as the list and go with it.
        "tmpdir": str(path.parent),
    }
    # A zip file that meets a full disk cannot close cleanly, so it is packed in memory.
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, settings)
    shown = {name: "#,##0." + "0" * digits for name, digits in _money_decimals(table).items()}
    shown |= {name: "0" for name in identifiers if ordered[name].dtype.is_integer()} | {"probability": "0.0%"}
    for name, rows in sheets.items():
        _write_sheet(book, name, rows, shown)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _loses_digits(identifier: pl.Series) -> bool:
    """Whether an identifier could change as a number in a sheet, which keeps 15 digits and no trailing zeros."""
    if identifier.dtype.is_integer():
        return bool((identifier.cast(pl.Float64).abs() >= 10**_SHEET_DIGITS).any())
    if identifier.dtype.is_float():
        return bool(((identifier.abs() >= 10**_SHEET_DIGITS) | (identifier != identifier.round())).any())
    return identifier.dtype.is_decimal()


def _write_sheet(book: Any, name: str, rows: pl.DataFrame, number_formats: dict[str, str]) -> None:
    sheet = book.add_worksheet(name)
    # Even with formulas switched off, the library would take `{=...}` for an array formula.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(rows), rows.width - 1)
    for place, column in enumerate(rows):
        longest = None if column.dtype.is_float() else column.head(200).cast(pl.String).str.len_chars().max()
        width = min(max(len(column.name), longest if isinstance(longest, int) else 8) + 4, 50)
        shown = number_formats.get(column.name)
        sheet.set_column(place, place, width, shown and book.add_format({"num_format": shown}))
    sheet.write_row(0, 0, rows.columns, book.add_format({"bold": True}))
    for row, cells in enumerate(rows.iter_rows(), 1):
        sheet.write_row(row, 0, cells)


_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
