"""From a file, a database or a frame to a typed Table.

Each kind of input gives `Raw` cells. `layout` parts the table from what surrounds it, and `typed` types its
columns, so that the same table gives the same result whatever it came in.
"""

import os
from collections.abc import Mapping, Sequence
from typing import get_args

from trueup.data.reading.content import Content, find_file, unpack
from trueup.data.reading.database import is_url, read_query
from trueup.data.reading.decoding import decode
from trueup.data.reading.delimited import read_delimited
from trueup.data.reading.frames import digest, read_columnar, read_frame
from trueup.data.reading.json_lines import is_json, read_json
from trueup.data.reading.layout import lay_out
from trueup.data.reading.raw import Raw
from trueup.data.reading.typed import type_table
from trueup.data.reading.workbook import read_workbook
from trueup.data.table import Origin, Table, match_names
from trueup.errors import InputError
from trueup.results.common import ColumnType
from trueup.results.reading import DateOrder, DecimalMark, ReadOptions

__all__ = ["read_table"]

_DEFAULTS = ReadOptions()


def read_table(
    source: object,
    options: ReadOptions = _DEFAULTS,
    *,
    types: Mapping[str, ColumnType] | None = None,
    wanted: Sequence[str] = (),
) -> Table:
    """Read and type a path, a database URL, or a polars or pandas frame.

    `types` forces the type of the columns that it names, where the table has them. `wanted` are names that
    the caller will ask for, which help to find the sheet and the header.
    """
    _check(options)
    types = types or {}
    wanted = [*wanted, *types]
    name, sha256, raw = _read(source, options, wanted)
    layout = lay_out(raw, name, wanted)
    forced = {column: types[asked] for asked, column in match_names(types, layout.cells.columns).items()}
    typed = type_table(layout.cells, forced, options, raw.semicolons)
    notes = tuple(dict.fromkeys(layout.notes + typed.notes))
    origin = Origin(
        name,
        sha256,
        raw.height,
        layout.left_out,
        notes,
        typed.unreadable,
        date_order=typed.conventions.date_order,
        decimal=typed.conventions.decimal,
    )
    return Table(typed.frame, layout.cells, typed.types, layout.position, origin)


def _check(options: ReadOptions) -> None:
    if options.date_order not in (None, *get_args(DateOrder)):
        raise InputError(f"--date-order is dmy or mdy, not `{options.date_order}`.")
    if options.decimal not in (None, *get_args(DecimalMark)):
        raise InputError(f"--decimal is point or comma, not `{options.decimal}`.")


def _read(source: object, options: ReadOptions, wanted: Sequence[str]) -> tuple[str, str, Raw]:
    """The input's name, its SHA-256 and its cells."""
    if not isinstance(source, str | os.PathLike):
        name, raw = "DataFrame", read_frame(source)
    elif is_url(address := os.fsdecode(source)) or options.query is not None:
        name, raw = read_query(address, options.query)
    else:
        try:
            content = find_file(address)
            return content.name, content.sha256(), _read_file(unpack(content), options, wanted)
        except OSError as error:
            raise InputError(f"Cannot read {address}: {error.strerror or error}.") from None
    return name, digest(raw), raw


def _read_file(content: Content, options: ReadOptions, wanted: Sequence[str]) -> Raw:
    kind = content.format()
    if kind == "workbook":
        return read_workbook(content, options, wanted)
    if kind == "sqlite":
        raise InputError(
            f'{content.name} is an SQLite database. Pass a query, as in `--query "SELECT * FROM t"`.'
        )
    if kind != "text":
        return read_columnar(content, parquet=kind == "parquet")
    text = decode(content, options.encoding)
    return read_json(text) if is_json(text) else read_delimited(text, options, wanted)
