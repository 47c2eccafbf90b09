"""Reads the customers' table a batch at a time, and applies work to the model's columns in threads or on a cluster."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from trueup.commands.score.memory import Room
from trueup.data.features import Features
from trueup.data.reading.batches import first_table, layouts_of, require_same_conventions
from trueup.data.reading.columns import Conventions, TypedColumns, type_table
from trueup.data.reading.layout import Layout
from trueup.data.reading.raw import Raw
from trueup.data.reading.source import Source
from trueup.data.split_table import Cells, SplitTable
from trueup.data.table import Origin, Table, match_names, with_text
from trueup.decision.policy_rows import policy_features
from trueup.errors import InputError
from trueup.options.shared import ReadOptions
from trueup.parallel.executor import Executor
from trueup.parallel.ordered import in_threads_in_order
from trueup.results.common import ColumnType
from trueup.results.policy import Policy
from trueup.stats.arrays import Index, Mask

Result = TypeVar("Result")


@dataclass(frozen=True)
class Work(Generic[Result]):
    """A pure function of the model's columns, which is given up to `cells` cells at a time. It may be pickled."""

    apply: Callable[[Features], Result]
    cells: int
    stage: str = ""

    def pieces(self, features: Features, fewest: int = 1) -> list[slice]:
        rows = len(features)
        pieces = min(max(1 + rows * len(features.names) // self.cells, fewest), rows)
        return [slice(rows * each // pieces, rows * (each + 1) // pieces) for each in range(pieces)]


@dataclass(frozen=True)
class _Typing:
    """How each batch is typed. `forced` are the types that the policy gives, and `usual` the first batch's habits."""

    options: ReadOptions
    forced: Mapping[str, ColumnType]
    semicolons: bool
    usual: Conventions

    def of(self, cells: pl.DataFrame, types: Mapping[str, ColumnType]) -> TypedColumns:
        return type_table(cells, {**types, **self.forced}, self.options, self.semicolons, self.usual)


@dataclass(frozen=True)
class _Job:
    """One pass over the table. It returns the `held` columns as they were read, and does the `work` if there is any."""

    policy: Policy
    typing: _Typing
    origin: Origin
    scale: float
    held: Collection[str]
    work: Work[Any] | None
    keeps_features: bool

    @property
    def names(self) -> list[str]:
        return [*self.typing.forced, *self.held]


@dataclass(frozen=True)
class _Batch:
    """What a job made of one batch. `rows` are the positions of the rows that the `results` are for."""

    layout: Layout
    rows_read: int
    file_notes: Mapping[str, Sequence[str]]
    rows: Index
    typed: TypedColumns | None = None
    results: Sequence[tuple[Any, int]] = ()
    features: Features | None = None

    def shifted(self, start: int) -> "_Batch":
        layout = replace(self.layout, position=self.layout.position + start)
        return replace(self, layout=layout, rows=self.rows + start)

    def placed_results(self) -> Iterator[tuple[Any, Index]]:
        start = 0
        for result, rows in self.results:
            yield result, self.rows[start : (start := start + rows)]


def _on_batch(job: _Job, task: tuple[Raw, Layout, Mask | None]) -> _Batch:
    """Do the job for one batch. The mask, if there is one, has the wanted rows by their position."""
    raw, layout, wanted = task
    cells, position = layout.cells, layout.position
    if wanted is not None and len(position) and position[-1] >= len(wanted):
        raise _changed(job.origin.name)
    own = np.ones(len(position), dtype=bool) if wanted is None else wanted[position]
    held = pl.DataFrame([cells[name] if name in cells else _blank(name, position) for name in job.held])
    batch = _Batch(
        replace(layout, cells=with_text(held, job.held)), raw.height, raw.file_notes, position[own]
    )
    if job.work is None or not own.any():
        return batch
    # The whole batch is typed, so that a cell is read in the same way whichever rows are wanted.
    cells = pl.DataFrame(
        [cells[name] if name in cells else _blank(name, position) for name in job.typing.forced]
    )
    typed = job.typing.of(cells, {})
    table = Table(typed.frame, cells, typed.types, position, job.origin).keep(own, "not wanted")
    features = replace(policy_features(job.policy, table), rows=len(batch.rows))
    pieces = (features[each] for each in job.work.pieces(features))
    results = [(job.work.apply(each), len(each)) for each in pieces]
    return replace(
        batch,
        typed=replace(typed, frame=pl.DataFrame()),
        results=results,
        features=features if job.keeps_features else None,
    )


def _on_share(job: _Job, task: tuple[Source, Mask | None]) -> list[_Batch]:
    """Do the job on a worker of a cluster. Positions count from the start of its share."""
    return [_on_batch(job, (*each, task[1])) for each in layouts_of(task[0], job.names, job.scale)]


def _on_piece(work: Work[Result], task: tuple[Features, Index]) -> Result:
    return work.apply(task[0][task[1]])


def _blank(name: str, position: Index) -> pl.Series:
    """A column without a name is left out of a batch in which it is blank."""
    return pl.Series(name, dtype=pl.String).clear(len(position))


def _changed(name: str) -> InputError:
    return InputError(f"{name} changed while it was being read. Run again once it is complete.")


class CustomerBatches:
    """The table to score. `head` is its first batch with every column, and for most tables `is_whole`.

    `hold` must come first. After the first work, `notes` and `unreadable` tell how the model's columns were read.
    """

    def __init__(
        self,
        source: Source,
        policy: Policy,
        options: ReadOptions,
        types: Mapping[str, ColumnType],
        room: Room,
        executor: Executor,
        on_cluster: bool,
    ) -> None:
        self._source, self._executor, self._expected_rows = source.coded(), executor, room.rows
        self.workspace, self.on_disk = room.workspace, room.on_disk
        with closing(self._source.batches(room.scale)) as batches:
            raw = next(batches)
        # If a small file leaves its date order or decimal mark ambiguous, those of the audited table are used.
        usual = Conventions(policy.audited.decimal, policy.audited.date_order)
        head = first_table(source, raw, options, types, (), usual)
        self.head, self.is_whole = head.with_text(head.types), raw.at_end
        origin = self.head.origin
        self._settled = Conventions(origin.decimal, origin.date_order)
        forced = {own: types[name] for name, own in match_names(types, self.head.types).items()}
        typing = _Typing(options, forced, raw.semicolons, self._settled)
        self._job = _Job(policy, typing, origin, room.scale, (), None, False)
        self._run = executor.reading(source.files) if on_cluster and source.files else None
        self._shares: list[tuple[Source, slice]] = []
        self._kept: list[tuple[Features, Index]] = []
        self._kept_rows: Mask | None = None
        self._worked = False
        self.notes = dict[str, None]()
        self.unreadable = Counter(origin.unreadable if self.is_whole else {})

    def hold(
        self,
        names: Collection[str],
        untyped: Collection[str],
        work: Work[Result] | None = None,
        receive: Callable[[Result, Index], None] = lambda *_: None,
    ) -> SplitTable:
        """Read every row of the named columns, of which the `untyped` are needed only as they are written.

        Unless the table `is_whole`, the same pass does any `work` on every row, and calls `receive` with each result.
        """
        if self.is_whole:
            return SplitTable.of(self.head)
        held = [name for name in self.head.types if name in names] or self.head.frame.columns[:1]
        rows_read, left_out, notes = 0, Counter[str](), dict[str, None]()
        file_notes = defaultdict[str, list[str]](list)

        def cells() -> Iterator[tuple[pl.DataFrame, Index]]:
            nonlocal rows_read
            for batch in self._pass(held, work, None):
                rows_read += batch.rows_read
                left_out.update(batch.layout.left_out)
                notes.update(dict.fromkeys(batch.layout.notes))
                for note, files in batch.file_notes.items():
                    file_notes[note] += files
                for each in batch.placed_results():
                    receive(*each)
                yield batch.layout.cells, batch.layout.position

        found = Cells(cells(), self.workspace)
        notes |= dict.fromkeys(self._source.notes(file_notes) if self._run else ())
        origin = Origin(self._source.name, self._source.sha256, rows_read, dict(left_out), tuple(notes))
        table = found.typed(self._typed, untyped if names else held, origin)
        self._kept_rows = table.among_rows_read() if self._kept else None
        return table

    def apply(self, work: Work[Result], wanted: Mask) -> Iterator[tuple[Result, Index]]:
        """Yield the results for the rows that are `wanted` among those read, in order, with their positions."""
        if self.is_whole:
            own = self.head.keep(wanted[self.head.position], "not wanted")
            yield from self._in_memory(work, [(policy_features(self._job.policy, own), own.position)], wanted)
        elif self._kept_rows is not None and not (wanted & ~self._kept_rows).any():
            yield from self._in_memory(work, self._kept, wanted)
        else:
            is_first, rows = not self._worked, 0
            for batch in self._pass((), work, wanted):
                rows += len(batch.rows)
                yield from batch.placed_results()
            if rows != np.count_nonzero(wanted):
                raise _changed(self._source.name)
            self._kept_rows = wanted if is_first and self._kept else self._kept_rows

    def forget(self) -> None:
        """Free the model's columns, if they were kept in memory."""
        self._kept, self._kept_rows = [], None

    def _in_memory(
        self, work: Work[Result], batches: list[tuple[Features, Index]], wanted: Mask
    ) -> Iterator[tuple[Result, Index]]:
        tasks, positions, done = [], [], 0
        for features, position in batches:
            rows = np.flatnonzero(wanted[position])
            fewest = self._executor.cores if len(batches) == 1 else 1
            for piece in work.pieces(replace(features, rows=len(rows)), fewest) if len(rows) else ():
                tasks.append((features, rows[piece]))
                positions.append(position[rows[piece]])
        total = sum(map(len, positions))
        results = self._executor.reading(())(_on_piece, work, tasks)
        for result, position in zip(results, positions, strict=True):
            self._executor.progress(work.stage, done := done + len(position), total)
            yield result, position

    def _pass(self, held: Collection[str], work: Work[Any] | None, wanted: Mask | None) -> Iterator[_Batch]:
        """Yield the batches in order. In memory, the first work keeps the model's columns for later work."""
        is_first = work is not None and not self._worked
        self._worked |= is_first
        keeps = is_first and not self.on_disk and self._run is None
        job = replace(self._job, held=held, work=work, keeps_features=keeps)
        stage, read = "Reading the table" if work is None else work.stage, 0
        expected = self._expected_rows if wanted is None else len(wanted)
        for batch in self._here(job, wanted) if self._run is None else self._on_cluster(job, wanted):
            self._executor.progress(stage, read := read + batch.rows_read, max(expected, read))
            if batch.typed is not None and is_first:
                self._settle(batch.typed)
                self.notes.update(dict.fromkeys(batch.typed.notes))
                self.unreadable.update(batch.typed.unreadable)
            if batch.features is not None:
                self._kept.append((batch.features, batch.rows))
            yield batch

    def _here(self, job: _Job, wanted: Mask | None) -> Iterator[_Batch]:
        """This thread reads the next batch while others work."""
        tasks = ((raw, layout, wanted) for raw, layout in layouts_of(self._source, job.names, job.scale))
        if self._executor.cores == 1:
            return map(partial(_on_batch, job), tasks)
        return in_threads_in_order(_on_batch, job, tasks, self._executor.cores)

    def _on_cluster(self, job: _Job, wanted: Mask | None) -> Iterator[_Batch]:
        assert self._run is not None
        if wanted is not None:
            shares = [(share, rows) for share, rows in self._shares if wanted[rows].any()]
            results = self._run(_on_share, job, [(share, wanted[rows]) for share, rows in shares])
            for (_, rows), batches in zip(shares, results, strict=True):
                yield from (each.shifted(rows.start) for each in batches)
            return
        sources, start = self._source.shares(job.scale), 0
        for share, batches in zip(
            sources, self._run(_on_share, job, [(each, None) for each in sources]), strict=True
        ):
            yield from (each.shifted(start) for each in batches)
            self._shares.append(
                (share, slice(start, start := start + sum(each.rows_read for each in batches)))
            )

    def _typed(self, cells: pl.DataFrame, types: Mapping[str, ColumnType]) -> TypedColumns:
        self._settle(typed := replace(self._job.typing, usual=self._settled).of(cells, types))
        return typed

    def _settle(self, typed: TypedColumns) -> None:
        """Record a batch's date order and decimal mark, and raise InputError if they differ from earlier batches'."""
        before, own = self._settled, typed.conventions
        decimal = own.decimal or ("point" if typed.assumes_point else before.decimal)
        self._settled = Conventions(decimal, own.date_order or before.date_order)
        require_same_conventions(self._source.name, before, self._settled)
