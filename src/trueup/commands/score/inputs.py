"""Opens the customers to score. Columns are matched by name and typed as in the audit."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

from trueup.commands.score.batches import CustomerBatches
from trueup.commands.score.identity import customer_keys_in
from trueup.commands.score.memory import room_for
from trueup.data.arrays import as_frame
from trueup.data.expression import parse_expression
from trueup.data.reading.source import open_source
from trueup.data.table import Table
from trueup.decision.policy_rows import require_columns
from trueup.decision.prices import cost_columns
from trueup.errors import InputError
from trueup.options.score import ScoreOptions
from trueup.parallel.executor import Executor
from trueup.results.common import ColumnType
from trueup.results.policy import Policy, ScoreColumn


@contextmanager
def open_customers(
    source: object, policy: Policy, options: ScoreOptions, executor: Executor, *, holds_list: bool = False
) -> Iterator[CustomerBatches]:
    """Open `source` for scoring. Raises InputError if it lacks a column that the policy needs.

    A table that does not fit in memory is kept on disk until the block ends, unless the caller `holds_list`.
    """
    executor.progress("Reading the table")
    types: dict[str, ColumnType] = {column.name: column.type for column in policy.columns}
    if (scores := score_column(policy, options)) is not None:
        types[scores] = "number"
    opened = open_source(as_frame(source), options, list(types), executor.reading_anywhere)
    on_cluster = options.scheduler is not None
    # A frame is in memory already, and its caller expects the list there too.
    holds_list |= options.memory is None and not isinstance(source, str | PathLike)
    with room_for(
        opened.size(), options.memory, executor, on_cluster=on_cluster, holds_list=holds_list
    ) as room:
        batches = CustomerBatches(opened, policy, options, types, room, executor, on_cluster)
        require_columns(types, batches.head.types)
        yield batches


@dataclass(frozen=True)
class HeldColumns:
    """The columns that are kept for every row. The `untyped` among them only name a customer."""

    names: set[str]
    untyped: set[str]

    @classmethod
    def of(
        cls,
        head: Table,
        policy: Policy,
        options: ScoreOptions,
        also: Collection[str] = (),
        amounts: Collection[tuple[str, str]] = (),
    ) -> "HeldColumns":
        """Those that identify, price or exclude a customer, any outcome or score, and `also` these where they exist.

        `amounts` are further expressions, each with its flag, whose columns are needed.
        """
        treated = None if policy.audited.reference is None else policy.audited.reference.treated
        optional = (policy.time, policy.target, policy.audited.weight, treated, score_column(policy, options))
        typed = {own for name in (*optional, *also) if (own := head.find_optional(name))}
        if options.eligible is not None:
            typed.add(head.find(options.eligible, "--eligible"))
        typed |= {name for text, flag in amounts for name in parse_expression(text, head, flag).columns}
        typed |= cost_columns(options, head, policy.costs).keys()
        keys = {
            own
            for name in (*customer_keys_in(head, policy), policy.customer)
            if (own := head.find_optional(name))
        }
        return cls(typed | keys, keys - typed)


def score_column(policy: Policy, options: ScoreOptions) -> str | None:
    """The name of the column that holds the scores, or None if the policy has a model of its own."""
    if not isinstance(policy.model, ScoreColumn):
        if options.predictions is not None:
            raise InputError(
                f"--predictions: this policy scores with its own {policy.model_name} model, and takes no scores."
            )
        return None
    if (column := options.predictions or policy.model.column) is None:
        why = "" if policy.unsaved is None else f", because {policy.unsaved}"
        raise InputError(
            f"This policy holds the calibrator and the rule for {policy.model_name}, but not the model{why}. Add that "
            "model's probabilities to the table and pass `--predictions COL`, or run the audit again."
        )
    return column
