"""Reading a source as Tables: whole, a few columns at a time, or in batches of rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from trueup.data.reading.columns import Conventions, type_table, unreadable_notes
from trueup.data.reading.layout import Layout, lay_out
from trueup.data.reading.raw import Raw
from trueup.data.reading.source import Source, open_source
from trueup.data.reading.stacking import stack_frames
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


class Batches:
    """A table that is read one batch of rows at a time.

    `head` is the first batch, with every column. For most inputs it is the only batch. `types` forces the type of
    the columns that it names. The `usual` conventions apply to dates and numbers that are ambiguous in this table.
    """

    def __init__(
        self,
        source: object,
        options: ReadOptions,
        types: Mapping[str, ColumnType],
        wanted: Sequence[str] = (),
        *,
        whole: bool = False,
        usual: Conventions = _UNKNOWN,
    ) -> None:
        self._options, self._wanted, self._usual = options, [*wanted, *types], usual
        self._settled = _UNKNOWN
        self._source = open_source(source, options, self._wanted)
        self._scale = None if whole else 1.0
        with closing(self._source.batches(self._scale)) as batches:
            raw = next(batches)
        self._only_batch, self._semicolons = raw.at_end, raw.semicolons
        layout = lay_out(raw, self._source.name, self._wanted, self._source.at_start)
        self._forced = {own: types[name] for name, own in match_names(types, layout.cells.columns).items()}
        self.head = self._table(layout)

    def columns(self, names: Collection[str]) -> Table:
        """Return a Table with every row and at least the named columns."""
        if self._only_batch:
            return self.head
        layouts = list(self._layouts(names or self.head.frame.columns[:1]))
        return self._table(
            Layout(
                stack_frames([each.cells for each in layouts]),
                np.concatenate([each.position for each in layouts]),
                dict(sum((Counter(each.left_out) for each in layouts), Counter())),
                [note for each in layouts for note in each.notes],
            )
        )

    def __iter__(self) -> Iterator[Table]:
        """Yield each batch, with at least the columns whose types are forced.

        Its `origin` covers only its own rows.
        """
        if self._only_batch:
            yield self.head
            return
        for layout in self._layouts(self._forced):
            if len(layout.position):
                yield self._table(layout, note_unreadable=False)

    def _layouts(self, names: Collection[str]) -> Iterator[Layout]:
        for _, layout in layouts_of(self._source, [*self._wanted, *names], self._scale):
            yield replace(layout, cells=pl.DataFrame([each for each in layout.cells if each.name in names]))

    def _table(self, layout: Layout, note_unreadable: bool = True) -> Table:
        typed = type_table(layout.cells, self._forced, self._options, self._semicolons, self._usual)
        self._fix_conventions(typed.conventions)
        notes = layout.notes + typed.notes + unreadable_notes(typed.unreadable) * note_unreadable
        origin = Origin(
            self._source.name,
            self._source.sha256,
            len(layout.position) + sum(layout.left_out.values()),
            layout.left_out,
            tuple(dict.fromkeys(notes)),
            typed.unreadable,
            date_order=typed.conventions.date_order,
            decimal=typed.conventions.decimal,
        )
        return Table(typed.frame, layout.cells, typed.types, layout.position, origin)

    def _fix_conventions(self, found: Conventions) -> None:
        """Record a batch's date order and decimal mark, and raise InputError if they differ from earlier batches."""
        require_same_conventions(self._source.name, self._settled, found)
        self._settled = self._usual = found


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
