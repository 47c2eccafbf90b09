"""Reading a source whole as a Table, or in batches of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from trueup.data.reading.columns import Conventions, type_table, unreadable_notes
from trueup.data.reading.layout import Layout, lay_out
from trueup.data.reading.raw import Raw
from trueup.data.reading.source import Source, open_source
from trueup.data.table import Origin, Table, match_names
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.results.common import ColumnType

_UNKNOWN = Conventions()


def layouts_of(source: Source, wanted: Collection[str], scale: float | None) -> Iterator[tuple[Raw, Layout]]:
    """Yield each batch with its layout, whose positions are those in the whole source."""
    start = 0
    for raw in source.batches(scale):
        layout = lay_out(raw, source.name, wanted, at_start=source.at_start and not start)
        yield raw, replace(layout, position=layout.position + start)
        start += raw.height


def read_whole(
    source: object,
    options: ReadOptions,
    types: Mapping[str, ColumnType],
    wanted: Sequence[str] = (),
    usual: Conventions = _UNKNOWN,
) -> Table:
    """Read every row. `types` forces the type of the columns that it names.

    The `usual` conventions apply to dates and numbers that are ambiguous in this table.
    """
    opened = open_source(source, options, [*wanted, *types])
    with closing(opened.batches(None)) as batches:
        raw = next(batches)
    return first_table(opened, raw, options, types, wanted, usual)


def first_table(
    source: Source,
    raw: Raw,
    options: ReadOptions,
    types: Mapping[str, ColumnType],
    wanted: Sequence[str],
    usual: Conventions,
) -> Table:
    """Lay out and type the source's first batch, as `read_whole` does."""
    layout = lay_out(raw, source.name, [*wanted, *types], source.at_start)
    forced = {own: types[name] for name, own in match_names(types, layout.cells.columns).items()}
    typed = type_table(layout.cells, forced, options, raw.semicolons, usual)
    origin = Origin(
        source.name,
        source.sha256,
        len(layout.position) + sum(layout.left_out.values()),
        layout.left_out,
        tuple(dict.fromkeys(layout.notes + typed.notes + unreadable_notes(typed.unreadable))),
        typed.unreadable,
        date_order=typed.conventions.date_order,
        decimal=typed.conventions.decimal,
    )
    return Table(typed.frame, layout.cells, typed.types, layout.position, origin)


def require_same_conventions(name: str, settled: Conventions, found: Conventions) -> None:
    """Raise InputError if a batch has another date order or decimal mark than was `settled` before it."""
    for flag, before, now in (
        ("--date-order", settled.date_order, found.date_order),
        ("--decimal", settled.decimal, found.decimal),
    ):
        if before not in (None, now):
            raise InputError(
                f"{name} was read with `{flag} {before}` at first, but later rows are written as `{flag} {now}`. "
                "Pass the one that is right."
            )
