"""Reads a contact list back, and finds each of its customers in the outcomes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from trueup.data.label import Label
from trueup.data.names import named_as_customer, named_as_id, named_as_key
from trueup.data.reading import read_table
from trueup.data.table import Table
from trueup.data.writing import CONTACT_SHEET, CONTROL_SHEET, unguarded
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.stats.arrays import Index, Mask
from trueup.text import count, named

_ROW = "row"
Spelling = Callable[[pl.Expr], pl.Expr]


@dataclass(frozen=True)
class Joined:
    """A table, its `key` columns, and the position in it of each assigned customer, or -1 if they have no row."""

    table: Table
    key: tuple[str, ...]
    rows: Index

    def cells(self, name: str, as_read: bool = False) -> pl.Series:
        """One cell of this column for each assigned customer."""
        column = (self.table.original if as_read else self.table.frame)[name]
        return column.gather(pl.Series(self.rows).replace(-1, None))


@dataclass(frozen=True)
class _Wording:
    """What messages call the table that is joined, and what they say if a customer's rows in it disagree."""

    name: str
    conflict: str
    remedy: str


_OUTCOMES = _Wording(
    "outcomes",
    "both outcomes",
    "Give one row for each customer, saying whether they left within the campaign's window.",
)
_CUSTOMERS = _Wording(
    "rows of `--customers`",
    "several rows in `--customers`",
    "Keep only the row that was scored for this list.",
)


def read_list(contacts: object) -> Table:
    """Read a contact list as `score` made it: both sheets of a workbook, and text without the guard for formulas."""
    suffix = Path(contacts).suffix.lower() if isinstance(contacts, str | PathLike) else None
    if suffix == ".xlsx" and {CONTACT_SHEET, CONTROL_SHEET} <= set(_sheet_names(contacts)):
        first, second = (
            read_table(contacts, ReadOptions(sheet=name, header=True))
            for name in (CONTACT_SHEET, CONTROL_SHEET)
        )
        both = read_table(pl.concat([first.original, second.original], how="diagonal_relaxed"))
        return replace(both, origin=first.origin)
    listed = read_table(contacts, wanted=["arm"])
    if suffix not in (".csv", ".tsv"):
        return listed
    return replace(listed, original=listed.original.with_columns(unguarded(pl.col(pl.String))))


def _sheet_names(path: object) -> list[str]:
    """The workbook's sheets, or none if it cannot be opened. Reading it then gives the cause."""
    with suppress(fastexcel.FastExcelError, OSError):
        return list(fastexcel.read_excel(str(path)).sheet_names)
    return []


def find_key(
    listed: Table, assigned: Mask, happened: Table, asked: str | None, name: str = _OUTCOMES.name
) -> dict[str, str]:
    """The columns to join on, as a map from each name in the list to its name in the outcomes."""
    names = list(listed.types)
    identifiers = names[: names.index("rank")] if "rank" in names else names[:1]
    if asked is not None:
        return {listed.find_optional(asked) or (identifiers or names)[0]: happened.find(asked, "--key")}
    shared = {
        name: own for name in identifiers if (own := happened.find_optional(name.removesuffix(" (input)")))
    }
    if not shared:
        how = (
            "Add a column `row` with each customer's place in the scored table."
            if identifiers == [_ROW]
            else "Name their identifier with `--key COL`."
        )
        raise InputError(f"The {name} have none of the list's identifiers ({named(identifiers)}). {how}")
    unique = [name for name in shared if listed.original[name].filter(assigned).is_unique().all()]
    best = max(
        unique,
        key=lambda name: (named_as_customer(name), named_as_id(name), named_as_key(name)),
        default=None,
    )
    return shared if best is None else {best: shared[best]}


def _as_written(text: pl.Expr) -> pl.Expr:
    return text


def _trimmed(text: pl.Expr) -> pl.Expr:
    """Without spaces at the ends, and with one kind of line break, since a text file cannot keep them apart."""
    return text.str.strip_chars().str.replace_all(r"\r\n?", "\n")


def _after_a_spreadsheet(text: pl.Expr) -> pl.Expr:
    """Without what a spreadsheet adds or removes: an apostrophe, spaces, leading zeros and trailing decimal zeros."""
    bare = _trimmed(text).str.strip_chars_start("'").str.strip_chars()
    return bare.str.replace(r"^0*(\d+)(?:\.0*|(\.\d*[1-9])0*)?$", "${1}${2}")


def _keys(table: Table, columns: list[str], spelling: Spelling) -> pl.Series:
    parts = (spelling(pl.col(name).cast(pl.String)) for name in columns)
    return table.original.select(pl.concat_str(parts, separator="\x1f").alias("key")).to_series()


def join_outcomes(
    listed: Table, assigned: Mask, happened: Table, key: dict[str, str], label: Label
) -> Joined:
    """Find each `assigned` customer of the list among the rows of `happened` that have an outcome."""
    return _join(listed, assigned, happened, key, pl.Series(label.y), label.known, _OUTCOMES)


def join_customers(listed: Table, assigned: Mask, customers: Table, asked: str | None) -> Joined:
    """Find each `assigned` customer in the table that was scored. `asked` is the value of `--key`."""
    if next(iter(listed.types)) == _ROW and _ROW not in customers.types:
        numbers = pl.Series(_ROW, customers.position + 1)
        customers = replace(
            customers,
            frame=customers.frame.hstack([numbers.cast(pl.Float64)]),
            original=customers.original.hstack([numbers]),
            types={**customers.types, _ROW: "number"},
        )
    key = find_key(listed, assigned, customers, customers.find_optional(asked), _CUSTOMERS.name)
    everyone = np.ones(len(customers), dtype=bool)
    return _join(listed, assigned, customers, key, customers.frame.hash_rows(), everyone, _CUSTOMERS)


def _join(
    listed: Table,
    assigned: Mask,
    happened: Table,
    key: dict[str, str],
    content: pl.Series,
    usable: Mask,
    wording: _Wording,
) -> Joined:
    """Find each `assigned` customer among the `usable` rows. Those of one customer must have the same `content`.

    Keys that are written alike are matched first. The rest are matched more loosely, but only where that leaves one
    possible customer, so `007` and `7` stay two customers if the list has both.
    """
    written = _keys(listed, list(key), _as_written)
    in_arms = written.filter(assigned).drop_nulls()
    if len(repeated := in_arms.filter(in_arms.is_duplicated())):
        raise InputError(f"The list repeats a customer in {named(key)}: `{repeated[0]}`.")
    rows = np.full(len(listed), -1, dtype=np.intp)
    # A customer's other rows in the list are in no arm, and must not make the key look ambiguous.
    others = written.is_first_distinct() & ~written.is_in(in_arms.implode())
    waiting = assigned | others.fill_null(False).to_numpy()
    unused = np.ones(len(happened), dtype=bool)
    for spelling in (_as_written, _trimmed, _after_a_spreadsheet):
        wanted = pl.DataFrame({"key": _keys(listed, list(key), spelling), "row": np.arange(len(listed))})
        offered = pl.DataFrame(
            {"key": _keys(happened, list(key.values()), spelling), "place": np.arange(len(happened))}
        )
        pairs = (
            wanted.filter(waiting)
            .filter(pl.col("key").is_unique())
            .join(offered.filter(unused), on="key", maintain_order="left_right")
        )
        row, place = pairs["row"].to_numpy(), pairs["place"].to_numpy()
        waiting[row] = unused[place] = False
        found = (
            pairs.with_columns(y=content.gather(place))
            .filter(assigned[row] & usable[place])
            .group_by("row", maintain_order=True)
            .agg(pl.col("key", "place").first(), labels=pl.col("y").n_unique())
        )
        if len(conflicting := found.filter(pl.col("labels") > 1)):
            raise InputError(
                f"{count(len(conflicting), 'customer has', 'customers have')} {wording.conflict}, such as "
                f"`{conflicting['key'][0]}`. {wording.remedy}"
            )
        rows[found["row"].to_numpy()] = found["place"].to_numpy()
        if not waiting[assigned].any():
            break
    if (rows < 0).all():
        raise InputError(
            f"The {wording.name} match no customer of the list. In {named(key)} the list has values such as "
            f"`{written[0]}`, and the {wording.name} `{_keys(happened, list(key.values()), _as_written)[0]}`."
        )
    return Joined(happened, tuple(key.values()), rows[assigned])
