"""Run the searches of a table. Counts cover all rows, but a search that picks anything sees only training data."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from trueup.checks.facts import AuditInput, TableFacts
from trueup.commands.audit.effect_rows import ablation_runners
from trueup.commands.audit.holdout import HoldoutPlan
from trueup.data.names import named_as_key
from trueup.data.roles import left_out_columns
from trueup.errors import InputError
from trueup.options.shared import ROW_ORDER
from trueup.parallel.executor import Executor
from trueup.results.audit import DependenceStep
from trueup.search import split_inflation
from trueup.search.ablation import AblationRunner
from trueup.search.dependence import Dependence
from trueup.search.groups import Grouping, find_groupings, joined
from trueup.search.leaks import find_leaks
from trueup.search.order import find_orderings
from trueup.search.relations import MAX_REPORTED, find_relations
from trueup.search.sampling import sample_rows
from trueup.search.similarity import Similarity
from trueup.search.snapshots import Snapshots, describe_snapshots, find_snapshot_date
from trueup.search.split_inflation import SplitInflation
from trueup.stats.arrays import Index
from trueup.stats.effects import PRACTICAL_AUC
from trueup.validation.folds import OutOfFold
from trueup.validation.splitters import Forward, Shuffled

_COUNTING_ROWS = 200_000


def survey(inputs: AuditInput, plan: HoldoutPlan, executor: Executor) -> TableFacts:
    """Search for leaks, formulas, groups and time order."""
    seed, training = inputs.options.seed, plan.split.train
    # Beyond this many rows, a sample settles any question but a count.
    sample = sample_rows(training, _COUNTING_ROWS, seed, inputs.groups)
    executor.progress("Checking the columns")
    unusable = left_out_columns(inputs.features, training)
    left_out = {name: why for name, why in unusable.items() if name not in inputs.kept}
    runner, brief = ablation_runners(inputs, plan, executor) if inputs.trains else (None, None)
    leaks = find_leaks(
        inputs.features,
        inputs.y,
        sample,
        seed,
        unusable,
        runner,
        groups=inputs.groups,
        clock=inputs.time,
    )
    leaks = replace(
        leaks,
        left_out=frozenset(left_out),
        kept=inputs.kept,
        outside_model=bool(inputs.score_columns) and not inputs.trains,
    )
    columns = inputs.features.without({*left_out, *leaks.removed}).names
    # A suspected leak would hide what a split or a column is worth, so effects are measured without any.
    suspects = leaks.columns - inputs.kept
    unsuspected = tuple(name for name in columns if name not in suspects)

    executor.progress("Searching for formulas")
    redundancy = find_relations(inputs.features.only(columns)[sample], seed)
    identifiers = [name for name, why in left_out.items() if why.role == "identifier"]
    groupings = []
    if inputs.groups is None:
        distinct = (
            sample
            if plan.copies.together is None
            else sample[np.unique(plan.copies.together[sample], return_index=True)[1]]
        )
        groupings = find_groupings(
            inputs.features.only([*unsuspected, *identifiers]), inputs.y, np.sort(distinct), identifiers
        )
    related = joined(groupings[0].groups if groupings else inputs.groups, plan.copies.together)
    stretch = training if len(training) <= _COUNTING_ROWS else _stretches(training)
    orderings = find_orderings(inputs.features.only(identifiers), inputs.y, stretch, related)
    return TableFacts(
        inputs=inputs,
        training=training,
        sample=sample,
        columns=columns,
        unsuspected=unsuspected,
        left_out=left_out,
        unusable=frozenset(unusable),
        runner=runner,
        brief_runner=brief,
        copies=plan.copies,
        leaks=leaks,
        redundancy=redundancy,
        groupings=tuple(groupings),
        orderings=tuple(orderings),
        snapshots=_snapshots(inputs, groupings, suspects),
    )


def for_outside_scores(facts: TableFacts) -> TableFacts:
    """The facts once a column of scores has beaten the trained models. Its model may have used any column."""
    return replace(facts, leaks=replace(facts.leaks, outside_model=True), dependence=())


def with_effects(facts: TableFacts, plan: HoldoutPlan) -> TableFacts:
    """The facts with what the score relies on, what a random split would add, and what derived columns are worth.

    No choice depends on these, so this can run beside other work. It therefore shows no progress.
    """
    if facts.runner is None:
        return facts
    inflations = tuple(_split_inflations(facts, plan, facts.runner))
    return replace(
        facts,
        split_inflations=inflations,
        dependence=_dependence(facts),
        without_derived=_without_derived(facts),
    )


def _without_derived(facts: TableFacts) -> dict[str | None, OutOfFold]:
    """Cross-validate without each derived column that is reported by itself, and under None with all of them."""
    columns, relations = set(facts.unsuspected), facts.redundancy.relations[:MAX_REPORTED]
    # Without its sources, which may be suspected leaks, a derived column would seem to be worth much.
    derived = [each.column for each in relations if {each.column, *each.sources} <= columns]
    if facts.brief_runner is None or not derived:
        return {}
    dropped = [None, *derived]
    return dict(zip(dropped, facts.brief_runner.run([columns - {name} for name in dropped]), strict=True))


def _dependence(facts: TableFacts) -> tuple[DependenceStep, ...]:
    """The unconfirmed columns that the score relies on, and the AUC as they are removed from the model's columns.

    They are chosen as if nothing had been confirmed. So a rerun that confirms all of them asks about no others.
    """
    inputs, leaks, runner = facts.inputs, facts.leaks, facts.brief_runner
    if runner is None or leaks.outside_model:
        return ()
    similarity = Similarity(inputs.features, inputs.y, facts.sample, leaks.screening.auc, inputs.options.seed)
    first_run = inputs.features.without({*facts.unusable, *leaks.certain}).names
    removals = Dependence(runner, similarity, first_run, stage="").to_confirm(leaks.columns)
    return tuple(Dependence(runner, similarity, facts.columns, stage="").measure(removals, inputs.kept))


def _snapshots(inputs: AuditInput, groupings: Sequence[Grouping], suspects: Collection[str]) -> Snapshots:
    """The table as snapshots. A customer column or a date that the flags do not name is searched for."""
    customer, groups, clock = inputs.column("group"), inputs.groups, inputs.clock
    if groups is None and (keys := [each for each in groupings if named_as_key(each.column)]):
        customer, groups = keys[0].column, keys[0].groups
    if clock is None and groups is not None:
        # A date that is suspected of leaking follows the outcome, and so cannot be the row's time.
        clock = find_snapshot_date(
            inputs.features.without(suspects), inputs.y, groups, inputs.groups is not None
        )
    return describe_snapshots(inputs.y, inputs.weight, customer, groups, clock, inputs.label_final_at)


def _stretches(rows: Index, pieces: int = 100) -> Index:
    """A sample made of runs of consecutive rows, from all parts of the file, so that neighbours can be compared."""
    return np.concatenate([piece[: _COUNTING_ROWS // pieces] for piece in np.array_split(rows, pieces)])


def _split_inflations(
    facts: TableFacts, plan: HoldoutPlan, runner: AblationRunner
) -> Iterator[SplitInflation]:
    """Measure the AUC of a random split against one that respects time, copies, or each grouping that was found."""
    inputs, columns, copies_kept = facts.inputs, facts.unsuspected, Shuffled(plan.copies.together)
    if isinstance(plan.splitter, Forward):
        gap = split_inflation.compare_splits(runner, columns, random=copies_kept, honest=None)
        real = split_inflation.time_matters(runner, columns, plan.splitter, gap, PRACTICAL_AUC)
        yield SplitInflation("time", inputs.column("time") or ROW_ORDER, True, gap, real)
        return
    explained = inputs.groups is not None
    if plan.copies.are_copies:
        gap = split_inflation.compare_splits(runner, columns, random=Shuffled(inputs.groups), honest=None)
        yield SplitInflation("copies", None, True, gap, split_inflation.matters(gap))
        explained |= split_inflation.matters(gap)
    if inputs.groups is not None:
        gap = split_inflation.compare_splits(runner, columns, random=copies_kept, honest=None)
        yield SplitInflation("group", inputs.column("group"), True, gap, split_inflation.matters(gap))
    for grouping in facts.groupings:
        try:
            honest = Shuffled(joined(grouping.groups, plan.copies.together))
            gap = split_inflation.compare_splits(runner, columns, random=None, honest=honest)
        except InputError:
            continue
        yield SplitInflation(
            "group", grouping.column, False, gap, split_inflation.matters(gap), grouping.pattern
        )
        explained |= split_inflation.matters(gap)
    in_blocks = any(each.column is None and each.kind == "sorted" for each in facts.orderings)
    # The order of the rows is only a guess at time, and not worth a fit where it is explained or nothing is learnt.
    by_row = facts.leaks.screening.any_signal and not (explained or in_blocks)
    yield from split_inflation.unasked_time(runner, inputs.features.only(columns), by_row)
