"""A run's events, with each table resolved to its numbered rows and its variables."""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, singledispatchmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from trueup.tracing import events, log
from trueup.tracing.events import FitFinished, Place, Unseen
from trueup.tracing.lineage import align, batches
from trueup.tracing.lineage.column import ColumnValues, row_hashes
from trueup.tracing.lineage.graph import Draw, FittedStep, Resampling, Side, TableNode
from trueup.tracing.lineage.tables import Tables
from trueup.tracing.lineage.transforms import Transforms
from trueup.tracing.sources import Sources

if TYPE_CHECKING:
    from trueup.tracing.events import Array

_RECENT_PREDICTIONS = 12


@dataclass(eq=False)
class RecordedModel:
    """A model's fit with its tables. `stopped_by` holds the rows for early stopping.

    `earlier` holds the tables of the earlier fits whose training it keeps, and `frozen_steps` the transformers inside
    it that were fitted before.
    """

    fitted: FitFinished
    x: TableNode
    y: TableNode | None
    weights: TableNode | None
    stopped_by: list[TableNode]
    earlier: list[TableNode] = field(default_factory=list)
    frozen_steps: list[FittedStep] = field(default_factory=list)

    @property
    def tables(self) -> list[TableNode]:
        """All the tables that it was trained on."""
        return [self.x, *self.earlier]

    @cached_property
    def earlier_rows(self) -> Array:
        """The numbers of the rows that earlier fits were trained on."""
        return np.unique(np.concatenate([self.x.ids[:0], *(table.ids for table in self.earlier)]))

    def trained_on(self, rows: Array) -> Array:
        """The numbers of all its training rows, if its own fit had `rows`."""
        return np.concatenate([rows, np.setdiff1d(self.earlier_rows, rows)]) if self.earlier else rows

    @property
    def compared(self) -> tuple[int, ...] | None:
        """The positions of the columns in which copies of a row are equal, or None for all.

        They are those that the model's pipeline keeps, without identifiers, which differ even between copies.
        """
        used, columns = self.fitted.used, self.x.columns
        received = used if used and columns[max(used) :] else range(len(columns))
        others = tuple(each for each in received if not columns[each].is_identifier)
        return others if 1 < len(others) < len(received) else used

    def compared_columns(self, table: TableNode) -> list[ColumnValues]:
        """The `compared` columns of a table like its own."""
        used = self.compared
        return (
            [table.columns[each] for each in used] if used and table.columns[max(used) :] else table.columns
        )


@dataclass(eq=False)
class Prediction:
    """A model's output `columns` for the table `x`. It has a `validation` if it came from `cross_val_predict`."""

    id: int
    place: Place
    model: RecordedModel | None
    method: str
    x: TableNode
    columns: list[ColumnValues]
    validation: events.Validated | None = None


@dataclass(eq=False)
class ColumnRanking:
    """A selector's mask of columns, or scores by which the program may have chosen columns.

    `after` is the id of the last fit before it. `applied` says that the selector's `transform` was called.
    """

    learnt: FittedStep
    after: int
    support: Array | None = None
    scores: Array | None = None
    ranker: events.Blob | None = None
    applied: bool = False


@dataclass(eq=False)
class RecordedMetric:
    """A metric call with its arguments' columns.

    `known` has each argument's table if it was seen before, and `predictions` counts the predictions made until then.
    """

    event: events.MetricComputed
    arguments: list[list[ColumnValues]]
    known: list[TableNode | None]
    predictions: int


@dataclass(eq=False)
class RecordedTrial:
    """One trial of a search library, with the positions of its scores among those of the run."""

    event: events.TrialFinished
    scores: range


@dataclass(eq=False)
class History:
    """All that is known about a run.

    `read` has each table from a file, with the columns that became its row labels. `fed` has the features and labels of
    each model, and `last` is the place of the latest event. `started` has every fit that began,
    `test_sides` the test table of each split, and `transformed` the transformer that made a table from its parent.
    """

    tables: Tables = field(default_factory=Tables)
    sources: Sources = field(default_factory=Sources)
    texts: dict[tuple[str, int | None], events.SourceText] = field(default_factory=dict)
    read: list[tuple[TableNode, dict[str, ColumnValues]]] = field(default_factory=list)
    fed: list[tuple[TableNode, TableNode]] = field(default_factory=list)
    models: dict[int, RecordedModel] = field(default_factory=dict)
    started: list[tuple[events.FitStarted, RecordedModel]] = field(default_factory=list)
    test_sides: dict[events.TrainTestSplit, TableNode] = field(default_factory=dict)
    transformed: dict[TableNode, FittedStep] = field(default_factory=dict)
    predictions: list[Prediction] = field(default_factory=list)
    scores: list[RecordedMetric | events.Validated] = field(default_factory=list)
    rankings: list[ColumnRanking] = field(default_factory=list)
    trials: list[RecordedTrial] = field(default_factory=list)
    unseen: list[Unseen] = field(default_factory=list)
    redirected: list[events.Redirected] = field(default_factory=list)
    restored: list[events.Restored] = field(default_factory=list)
    shrunk: list[events.Shrunk] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)
    last: Place | None = None
    _learnt: dict[int, FittedStep] = field(default_factory=dict)
    _transforms: Transforms = field(default_factory=Transforms)
    _latest: int = -1
    _scores_before_trial: int = 0

    def extend(self, records: Iterable[Any]) -> None:
        """Add records in the order in which they were written."""
        for record in batches.joined(records):
            try:
                with np.errstate(all="ignore"):
                    self._add(record)
            except Exception as fault:  # One call that cannot be followed must not cost the whole report.
                if not isinstance(record, events.Event):
                    raise
                self.unseen.append(
                    Unseen(record.place, "call-not-followed", f"The rows were lost here ({fault!r}).")
                )
            if isinstance(record, events.Event) and not isinstance(record, Unseen):
                self.last = record.place

    @singledispatchmethod
    def _add(self, columns: list[events.Stored]) -> None:
        for stored in columns:
            self.tables.store(stored)

    @_add.register
    def _source(self, source: events.SourceText) -> None:
        self.sources.add(source)
        self.texts[source.file, source.cell] = source

    @_add.register
    def _environment(self, environment: events.Environment) -> None:
        self.libraries = environment.libraries

    @_add.register
    def _unseen(self, event: Unseen) -> None:
        self.unseen.append(event)

    @_add.register
    def _redirected(self, event: events.Redirected) -> None:
        self.redirected.append(event)

    @_add.register
    def _restored(self, event: events.Restored) -> None:
        self.restored.append(event)

    @_add.register
    def _shrunk(self, event: events.Shrunk) -> None:
        self.shrunk.append(event)

    @_add.register
    def _read(self, event: events.Read) -> None:
        node, labels = self.tables.read(event.table, event.place), event.labels
        node.from_file = True
        named = dict(zip(labels.form.names or (), self.tables.open(labels).columns)) if labels else {}
        self.read.append((node, named))

    @_add.register
    def _held(self, event: events.Held) -> None:
        self.tables.link(event.table, event.place)

    @_add.register
    def _trial_started(self, event: events.TrialStarted) -> None:
        self._scores_before_trial = len(self.scores)

    @_add.register
    def _trial_finished(self, event: events.TrialFinished) -> None:
        self.trials.append(RecordedTrial(event, range(self._scores_before_trial, len(self.scores))))

    @_add.register
    def _folded(self, event: events.Folded) -> None:
        self.tables.folds.append(event)

    @_add.register
    def _drawn(self, event: events.Drawn) -> None:
        self._take(
            self._together(event.sources, event.place), event, event.positions, Draw(event.place, event.name)
        )

    @_add.register
    def _train_test_split(self, event: events.TrainTestSplit) -> None:
        sources = self._together(event.tables, event.place)
        for positions, test in ((event.train, False), (event.test, True)):
            side = self._take(sources, event, positions, Side(event, test, sources[0].ids[event.train]))
        self.test_sides[event] = side

    @_add.register
    def _stacked(self, event: events.Stacked) -> None:
        parts = [self.tables.link(part, event.place) for part in event.parts]
        self.tables.stacked(self.tables.open(event.table), event.place, parts)

    @_add.register
    def _summarised(self, event: events.Summarised) -> None:
        if event.name == "mean" and event.table.form.dtypes == ("bool",) and self._scored_by_hand(event):
            return
        table = self.tables.link(event.table, event.place)
        self.tables.variables.summarised(event.place, table, event.name, event.quantiles)

    @_add.register
    def _grouped(self, event: events.Grouped) -> None:
        self.tables.variables.grouped(event.place, self.tables.link(event.table, event.place), event.keys)

    @_add.register
    def _ranked(self, event: events.Ranked) -> None:
        x, y = self._pair(event.x, event.y, event.place)
        learnt = FittedStep(event.place, event.name, "select", x, y, inputs=tuple(x.variables))
        self.rankings.append(ColumnRanking(learnt, self._latest, scores=event.scores, ranker=event.ranker))

    @_add.register
    def _fit_started(self, event: events.FitStarted) -> None:
        x = self.tables.link(event.x, event.place, event.y)
        y = self.tables.beside(event.y, x, event.place)
        self.fed.append((x, y))
        fit = FitFinished(event.place, event.id, event.name, "model", event.x, event.y, None, {}, None)
        self.started.append((event, RecordedModel(fit, x, y, None, [])))

    @_add.register
    def _fitted(self, event: FitFinished) -> None:
        x, y = self._pair(event.x, event.y, event.place)
        if event.role == "model":
            weights = self.tables.beside(event.weights, x, event.place) if event.weights else None
            watched = [self.tables.link(table, event.place) for table in event.stopped_by]
            kept = (table for id in event.earlier if id in self.models for table in self.models[id].tables)
            earlier = list(dict.fromkeys(kept))
            steps = [self._learnt[id] for id in event.earlier if id in self._learnt]
            self.models[event.id] = RecordedModel(event, x, y, weights, watched, earlier, steps)
        else:
            learnt = FittedStep(event.place, event.name, event.role, x, y, event, tuple(x.variables))
            self._learnt[event.id] = learnt
            if _selects(learnt):
                self.rankings.append(ColumnRanking(learnt, self._latest, support=event.support))
        self._latest = event.id

    @_add.register
    def _transformed(self, event: events.Transformed) -> None:
        learnt, x = self._learnt[event.fit], self.tables.link(event.x, event.place)
        result = self.tables.open(event.result)
        if len(result) != len(x):
            return
        ranking = next((each for each in self.rankings if each.learnt is learnt), None)
        if ranking is not None and ranking.support is not None:
            ranking.applied = True
            outputs = [variable for variable, chosen in zip(x.variables, ranking.support) if chosen]
        else:
            outputs = self._transforms.outputs(event.place, learnt, x, result)
        self.transformed[self.tables.add(result, event.place, x.ids, [x], outputs)] = learnt

    @_add.register
    def _resampled(self, event: events.Resampled) -> None:
        sampler, registry = self._learnt[event.fit], self.tables.registry
        source, x, y = sampler.x, self.tables.open(event.x), self.tables.open(event.y)
        origin = event.origin
        if origin is None:
            origin = align.join(row_hashes(x.columns), row_hashes(source.columns))[0]
        ids = np.where(origin >= 0, source.ids[origin], -1)
        ids[origin < 0] = registry.new(int((origin < 0).sum()), synthetic=True)
        same_width = len(x.columns) == len(source.columns)
        node = self.tables.add(
            x, event.place, registry.distinct(ids), [source], source.variables if same_width else None
        )
        labels = self.tables.add(y, event.place, node.ids, [node], sampler.y.variables if sampler.y else None)
        parents = None if event.parents is None else source.origins[event.parents]
        node.how = Resampling(
            sampler.place, sampler.name, node, registry.real(source.ids), sampler, labels, parents
        )

    @_add.register
    def _predicted(self, event: events.Predicted) -> None:
        x = self.tables.link(event.x, event.place)
        model = None if event.fit is None else self.models.get(event.fit)
        if model and model.fitted.shuffled and x.parents and not (model.x.parents or model.x.from_file):
            model.x.lost = True  # The scored rows have a source, so the training rows must have had one too.
        columns = [] if event.result is None else self.tables.open(event.result).columns
        self.predictions.append(Prediction(event.id, event.place, model, event.method, x, columns))

    @_add.register
    def _validated(self, event: events.Validated) -> None:
        model = self.models[event.fit]
        if event.result is None:
            self.scores.append(event)
        else:
            columns = self.tables.open(event.result).columns
            self.predictions.append(Prediction(-1, event.place, model, event.method, model.x, columns, event))

    @_add.register
    def _scored(self, event: events.MetricComputed) -> None:
        arguments = [self.tables.open(table).columns for table in event.arguments]
        known = [self.tables.find(table) for table in event.arguments]
        self.scores.append(RecordedMetric(event, arguments, known, len(self.predictions)))

    def _scored_by_hand(self, event: events.Summarised) -> bool:
        """Record `(y == predicted).mean()` as an accuracy, or with `!=` as an error rate. False for any other mean."""
        flags = self.tables.open(event.table).columns[0]
        for made in self.predictions[::-1][:_RECENT_PREDICTIONS] if flags.distinctive else ():
            if made.model and made.model.y and made.method == "predict" and len(made.x) == event.table.length:
                truth, known = made.model.y.variables[0].values(made.x.origins)
                right = known.all() and bool(made.columns) and truth == made.columns[0].values
                for function, wanted in (("accuracy_score", flags.raw), ("zero_one_loss", ~flags.raw)):
                    if np.array_equal(right, wanted):
                        values = {function.replace("_score", ""): float(flags.raw.mean())}
                        measure = events.Measure(function, pickle.dumps({}, log.PROTOCOL))
                        scored = events.MetricComputed(
                            event.place, -1, measure, values, [event.table], [None], made.id
                        )
                        self.scores.append(
                            RecordedMetric(scored, [[ColumnValues(truth)]], [None], len(self.predictions))
                        )
                        return True
        return False

    def _pair(
        self, x: events.TableSnapshot, y: events.TableSnapshot | None, place: Place
    ) -> tuple[TableNode, TableNode | None]:
        node = self.tables.link(x, place, y)
        return node, self.tables.beside(y, node, place) if y else None

    def _together(self, tables: list[events.TableSnapshot], place: Place) -> list[TableNode]:
        """Link tables that have the same rows, and return them with the widest first."""
        widest, *rest = sorted(tables, key=lambda table: -len(table.columns))
        first = self.tables.link(widest, place, rest[0] if rest else None)
        return [first, *(self.tables.beside(table, first, place) for table in rest)]

    def _take(
        self, sources: list[TableNode], event: events.Event, positions: Array, how: Side | Draw
    ) -> TableNode:
        """Add the tables that result from taking the same positions of each source, and return the first."""
        ids = self.tables.registry.distinct(sources[0].ids[positions])
        first = self.tables.taken(sources[0], positions, event.place, ids, sources[0])
        first.how = how
        for source in sources[1:]:
            self.tables.taken(source, positions, event.place, ids, first)
        return first


def _selects(learnt: FittedStep) -> bool:
    support = learnt.fitted.support if learnt.fitted else None
    return support is not None and len(support) == len(learnt.inputs)
