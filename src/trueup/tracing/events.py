"""The events that the recorder writes. They hold plain values and arrays, so that any environment can read them.

An estimator or a splitter is kept as a `Blob`, a pickle that is opened only in the program's own environment.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

Blob = bytes
Role = Literal["model", "sampler", "select", "target-encode", "preprocess", "harmless"]
Choice = Literal["early-stopping", "checkpoint", "learning-rate", "comparison"]
STAGE = "stage of training"


BlindSpotCode = Literal[
    "program-failed",
    "follow-on-failure",
    "program-exited",
    "program-stopped",
    "process-ended",
    "shell-skipped",
    "unknown-library",
    "module-not-watched",
    "call-limit",
    "call-not-recorded",
    "call-not-followed",
    "other-workers",
    "rows-lost",
    "unknown-model",
    "unknown-predictions",
    "score-not-seen",
    "column-mostly-blank",
    "replay-error",
]


class SourceRange(NamedTuple):
    """The text of one call. Lines count from 1 and columns count UTF-8 bytes from 0. The end column is excluded."""

    start_line: int
    start_column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Place:
    """A line of the user's code. Two places are equal if their file, cell and line are.

    `caller` is the line that called the function that this line is in, and has its own caller in turn. `range` is
    the call that was running, and None where it is unknown.
    """

    file: str
    cell: int | None = None
    line: int | None = None
    caller: Place | None = field(default=None, compare=False)
    range: SourceRange | None = field(default=None, compare=False)


@dataclass(frozen=True)
class SourceText:
    """The text of a file or a cell, as it ran."""

    file: str
    cell: int | None
    text: str


@dataclass(eq=False)
class Stored:
    """The values of one column, written once under a `key` made from its content.

    Text is stored as codes into `levels`, with -1 for a blank. A sparse matrix that is too wide to store by columns
    counts as one column: `values` holds a digest of each row, and `block` the matrix's CSR parts and width.
    """

    key: bytes
    values: Array
    levels: list[Any] | None = None
    block: tuple[Array, Array, Array, int] | None = None


@dataclass(frozen=True)
class Form:
    """The kind of table that a library was given, with its column names and types."""

    kind: Literal["frame", "polars", "records", "series", "vector", "array", "sparse"]
    names: tuple[Any, ...] | None
    dtypes: tuple[str, ...]


@dataclass(frozen=True)
class TableSnapshot:
    """A table as it was at one call: the keys of its `Stored` columns, and of its row labels if it had any."""

    form: Form
    length: int
    columns: tuple[bytes, ...]
    index: bytes | None = None


@dataclass(eq=False)
class Event:
    """Something that happened at a line of the user's code."""

    place: Place


@dataclass(eq=False)
class Read(Event):
    """A table was read from a file. `labels` holds the columns that the reader turned into row labels."""

    table: TableSnapshot
    labels: TableSnapshot | None = None


@dataclass(eq=False)
class Redirected(Event):
    """A path that did not exist, and the `--data` file that was read in its place."""

    asked: str
    given: str


@dataclass(eq=False)
class Restored(Event):
    """The program used `name`, which its library has removed, and got `replacement`, which means the same."""

    name: str
    replacement: str


@dataclass(eq=False)
class Shrunk(Event):
    """`--quick` reduced `what`, such as "RandomForestClassifier.n_estimators", from `before` to `after`."""

    what: str
    before: int
    after: int


@dataclass(eq=False)
class Drawn(Event):
    """`sample`, `resample` or `shuffle` took the rows at `positions` from each table of `sources`."""

    name: str
    sources: list[TableSnapshot]
    positions: Array


@dataclass(eq=False)
class Stacked(Event):
    """`concat` put the tables `parts` one under another, which gave `table`."""

    parts: list[TableSnapshot]
    table: TableSnapshot


@dataclass(eq=False)
class Summarised(Event):
    """The program took a statistic of each column, such as the `median`."""

    name: str
    table: TableSnapshot
    quantiles: tuple[float, ...] = ()


@dataclass(eq=False)
class Grouped(Event):
    """A `groupby` or a cross table. The first `keys` columns of the table define the groups."""

    table: TableSnapshot
    keys: int


@dataclass(eq=False)
class Ranked(Event):
    """Each column got a score, by which the program may later choose columns. `ranker` can compute it again."""

    name: str
    x: TableSnapshot
    y: TableSnapshot | None
    scores: Array | None
    ranker: Blob | None = None


@dataclass(eq=False)
class TrainTestSplit(Event):
    """A call of `train_test_split`, with the positions of each side and its numeric arguments."""

    tables: list[TableSnapshot]
    train: Array
    test: Array
    options: dict[str, Any]


@dataclass(eq=False)
class RecordedSplitter:
    """A cross-validation splitter. A `structured` one splits by group or time, and cannot be applied to other rows."""

    name: str
    blob: Blob | None
    structured: bool


@dataclass(eq=False)
class Folded(Event):
    """A splitter gave one fold of `length` rows to the program's own loop. The folds of one loop share `loop`."""

    loop: int
    splitter: RecordedSplitter
    length: int
    train: Array
    test: Array


@dataclass(eq=False)
class Search:
    """A hyperparameter search: its number of `candidates`, and the settings that it has `chosen`.

    `best` is the unfitted estimator with those settings, and `settings` is the list of all the candidates.
    """

    candidates: int
    chosen: dict[str, str]
    best: Blob | None
    settings: Blob | None


@dataclass(eq=False)
class FitFinished(Event):
    """An estimator was fitted on `x` and `y`.

    `blob` is an unfitted copy or, if its role is harmless, the fitted estimator. `random_state` is NumPy's global state
    before the fit, and `seeded` says whether a refit must give the same model. `in_one_call` marks `fit_transform`.
    `support` is a selector's mask of columns, and `options` holds further arguments of `fit`. `stopped_by` holds the
    rows for early stopping. `obstacle` says why the estimator cannot be refitted, if so.

    `earlier` holds the ids of the fits whose training this one keeps, such as that of a frozen model inside it. `used`
    holds the positions of the columns that reach the model, or None for all. `config` is scikit-learn's configuration.

    A network is trained in stages, each of which is one fit. They share `run`, and the setting `STAGE` counts them.
    `stopped_how` names the choice that the rows of `stopped_by` made. `shuffled` says that `x` was put together from
    batches, and so is in an order of its own.
    """

    id: int
    name: str
    role: Role
    x: TableSnapshot
    y: TableSnapshot | None
    blob: Blob | None
    settings: dict[str, str]
    random_state: Any
    seeded: bool = True
    seconds: float = 0.0
    in_one_call: bool = False
    support: Array | None = None
    options: Blob | None = None
    weights: TableSnapshot | None = None
    stopped_by: list[TableSnapshot] = field(default_factory=list)
    search: Search | None = None
    obstacle: str | None = None
    earlier: tuple[int, ...] = ()
    used: tuple[int, ...] | None = None
    config: dict[str, Any] = field(default_factory=dict)
    run: int | None = None
    stopped_how: Choice = "early-stopping"
    shuffled: bool = False


@dataclass(eq=False)
class FitStarted(Event):
    """A model's fit is about to start, so that its rows can be judged even if the fit never ends.

    `id` is that of its `FitFinished`. `cross_validates` says that the call divides these rows into folds itself.
    `network` marks a neural network, whose scores programs often compute by hand.
    """

    x: TableSnapshot
    y: TableSnapshot
    id: int
    name: str
    cross_validates: bool = False
    network: bool = False


@dataclass(eq=False)
class Transformed(Event):
    """The transformer whose fit has the id `fit` turned `x` into `result`."""

    fit: int
    x: TableSnapshot
    result: TableSnapshot


@dataclass(eq=False)
class Resampled(Event):
    """A sampler's output.

    `origin` is each row's position in the input, or -1 for a synthetic row. `parents` holds the two input positions
    that each synthetic row was made from. Each is None where unknown.
    """

    fit: int
    x: TableSnapshot
    y: TableSnapshot
    origin: Array | None
    parents: Array | None


@dataclass(eq=False)
class Predicted(Event):
    """A model predicted for `x`. `fit` is the id of its fit, or None if the fit was not seen."""

    id: int
    fit: int | None
    method: str
    x: TableSnapshot
    result: TableSnapshot | None


@dataclass(eq=False)
class Held(Event):
    """The program put a table into a data set. Its rows are linked now, while they are in their first order."""

    table: TableSnapshot


@dataclass(eq=False)
class BatchPredicted(Event):
    """A network gave `outputs` for the rows `x`, which may be one batch of a longer table.

    `loop` counts the loops over data loaders that have begun, and `batch_size` is that of the latest one. With
    `replaces`, these outputs come from a later layer, and stand in place of those of the batch before.
    """

    fit: int | None
    loop: int
    batch_size: int | None
    x: Array
    outputs: Array
    replaces: bool = False


@dataclass(eq=False)
class BatchCompared(Event):
    """The program tested the classes of the latest batch for equality with `labels`, to count an accuracy."""

    labels: Array
    classes: Array


@dataclass(eq=False)
class TrialStarted(Event):
    """A search library is about to call the program's objective function."""


@dataclass(eq=False)
class TrialFinished(Event):
    """The objective function gave `value` for these `settings`. It is None if the trial gave no single number."""

    study: int
    value: float | None
    maximised: bool
    settings: dict[str, str]


@dataclass(frozen=True)
class Measure:
    """How scores are computed: by a function of `sklearn.metrics`, or by a scorer if `function` is None."""

    function: str | None
    options: Blob | None


@dataclass(eq=False)
class MetricComputed(Event):
    """A metric was computed, and gave `values`.

    `arguments` are the metric's two arguments, or only the labels for an estimator's `score`, whose own prediction has
    the id `predicted`. `outputs` has, for each argument, the id of the prediction that returned that same object.
    `cutoffs` maps each float that the program held in a variable to the earlier curves that contain it, if any.
    An `incidental` score is one that a library computed in passing, and that the program may never read.
    """

    id: int
    measure: Measure
    values: dict[str, float]
    arguments: list[TableSnapshot]
    outputs: list[int | None]
    predicted: int | None = None
    cutoffs: dict[float, list[int]] = field(default_factory=dict)
    incidental: bool = False


@dataclass(eq=False)
class Validated(Event):
    """A whole cross-validation or search. `cross_val_predict` has a `result` in place of `values`."""

    name: str
    fit: int
    folds: list[tuple[Array, Array]]
    splitter: RecordedSplitter
    measure: Measure
    values: dict[str, float]
    method: str = "predict"
    result: TableSnapshot | None = None


@dataclass(eq=False)
class Unseen(Event):
    """A blind spot: something that could not be followed. `reason` is for people, and `code` for programs.

    `advice` says in whole sentences what the user can do about it.
    """

    code: BlindSpotCode
    reason: str
    advice: str | None = None

    @property
    def failure(self) -> bool:
        """Whether it says that the program, or a cell of it, did not run to its end."""
        return self.code in ("program-failed", "program-exited", "program-stopped", "process-ended")


@dataclass(eq=False)
class Environment:
    """The versions of the libraries that the program loaded."""

    libraries: dict[str, str]
