"""Searches a campaign's table for identifiers, copies, leaks, and columns in which the arms differ."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from trueup.checks.uplift.facts import Changed, UpliftFacts, UpliftInput
from trueup.commands.uplift.learning import fit_outcome
from trueup.data.encoding import encode, learn_encoding
from trueup.data.features import Category, Feature, Features
from trueup.data.privacy import Gate
from trueup.data.roles import LeftOut, left_out_columns
from trueup.data.rows import Rows
from trueup.data.yes_no import truth_of
from trueup.decision.effects import margin_of
from trueup.parallel.executor import Executor
from trueup.results.policy import Encoding
from trueup.search.ablation import MOST_ROWS, AblationRunner
from trueup.search.balance import (
    LEVEL,
    ArmPrediction,
    Imbalance,
    imbalances,
    share_an_arm,
    standard_errors_apart,
)
from trueup.search.duplicates import find_duplicates
from trueup.search.groups import joined
from trueup.search.leaks import Leaks, find_leaks
from trueup.search.sampling import sample_rows
from trueup.search.subgroups import subgroups_of
from trueup.stats.arrays import Index
from trueup.stats.intervals import z_for
from trueup.stats.ranking import roc_auc
from trueup.stats.uplift import CONTROL, Trial
from trueup.validation.splitters import Shuffled

# Beyond this many rows, a sample settles any question but a count.
COUNTING_ROWS = 200_000
_PREDICTING_ROWS = 60_000


def survey(inputs: UpliftInput, executor: Executor) -> UpliftFacts:
    """Decide which columns the models get, and which rows count as one customer."""
    seed = inputs.options.seed
    executor.progress("Checking the columns")
    unusable = left_out_columns(inputs.features)
    left_out = {name: why for name, why in unusable.items() if name not in inputs.kept}
    copies = find_duplicates(inputs.features, inputs.y, left_out, seed, executor, near=False)
    units = joined(inputs.trial.units, copies.together if copies.are_copies else None)
    trial = replace(inputs.trial, units=units)
    sample = sample_rows(trial.independent_rows(), COUNTING_ROWS, seed)
    leaks = _leaks(inputs, sample, unusable, executor)

    executor.progress("Checking the assignment")
    compared = Features.of(inputs.table, (name for name in inputs.priced if name in inputs.roles))
    compared = Features(inputs.features.without(left_out).columns | compared.columns, len(trial))
    uneven = imbalances(subgroups_of(compared, encoding_of(compared, inputs, trial), sample), trial, sample)
    changed = [
        found
        for each in uneven
        if each.column not in inputs.kept and (found := _changed(each, compared, trial, leaks))
    ]
    later = {each.imbalance.column for each in changed}
    used = inputs.features.without({*left_out, *leaks.removed, *later})
    return UpliftFacts(
        inputs=inputs,
        trial=trial,
        columns=used.names,
        left_out=left_out,
        copies=copies,
        leaks=leaks,
        changed=tuple(changed),
        imbalances=tuple(each for each in uneven if each.column not in later),
        prediction=_predict_arm(used, trial, sample, seed) if used.names else None,
        assigned_by=tuple(
            name
            for name, why in left_out.items()
            if why.role == "identifier" and _assigned_together(inputs.features.columns[name], trial, sample)
        ),
    )


def gate_of(inputs: UpliftInput, trial: Trial) -> Gate:
    return Gate(inputs.table, () if trial.units is None else (trial.units,))


def encoding_of(features: Features, inputs: UpliftInput, trial: Trial) -> Encoding:
    """An encoding that names no value of only a few customers. It uses neither the outcome nor the arm."""
    gate = gate_of(inputs, trial)
    withheld = {
        (column.name, level) for column in features.categories for level in gate.withheld_levels(column)
    }
    rows = sample_rows(np.arange(len(trial)), COUNTING_ROWS, inputs.options.seed)
    return learn_encoding(features[rows], "dense", withheld=withheld)


def _leaks(inputs: UpliftInput, sample: Index, unusable: Mapping[str, LeftOut], executor: Executor) -> Leaks:
    """Screen the features and the columns of the costs. Models are fitted only to confirm uncertain suspects."""
    seed, y = inputs.options.seed, inputs.y
    features = Features(inputs.features.columns | Features.of(inputs.table, inputs.priced).columns, len(y))
    leaks = find_leaks(features, y, sample, seed, unusable, None)
    if any(not each.certain and each.column not in inputs.kept for each in leaks.screening.suspects):
        rows = sample_rows(sample, MOST_ROWS, seed)
        runner = AblationRunner(Rows.of(features, y, None), rows, Shuffled(), seed, executor)
        leaks = find_leaks(features, y, sample, seed, unusable, runner)
    return replace(leaks, kept=inputs.kept)


def _changed(found: Imbalance, features: Features, trial: Trial, leaks: Leaks) -> Changed | None:
    """The sign, if there is one, that a column in which the arms differ was recorded after the contact.

    Predicting the outcome well is no such sign, since a risk score that chose the arms does that too.
    """
    for suspect in leaks.screening.suspects:
        if suspect.column == found.column and (suspect.certain or suspect.sign not in ("strong", "pair")):
            return Changed(found, suspect.seen, suspect.certain)
    column = features.columns[found.column]
    in_control, in_arm = (column.take(np.flatnonzero(trial.arm == arm)) for arm in (CONTROL, found.arm))
    if _says_nothing(in_control) and in_arm.distinct()[1] > 1:
        return Changed(found, "is blank, 0 or no throughout the control", certain=False)
    return None


def _assigned_together(column: Feature, trial: Trial, sample: Index) -> bool:
    rows = sample[~column.blank[sample]]
    return len(rows) > 1 and share_an_arm(column.take(rows).distinct()[0], trial[rows])


def _says_nothing(column: Feature) -> bool:
    if isinstance(column, Category):
        levels: Sequence[str] = column.levels.gather(np.flatnonzero(column.counts()[:-1])).to_list()
        return all(truth_of(level) is False or level.casefold() in ("none", "n/a") for level in levels)
    return not np.nan_to_num(column.values).any()


def _predict_arm(features: Features, trial: Trial, sample: Index, seed: int) -> ArmPrediction:
    """Fit a model of each arm against the control on half of the rows, and test it on the other half."""
    rows = np.random.default_rng([seed, 19]).permutation(sample)[:_PREDICTING_ROWS]
    own, trial = features[rows], trial[rows]
    x = encode(learn_encoding(own, "dense"), own).values
    first, second = np.array_split(np.arange(len(rows)), 2)
    found = []
    for arm in range(1, trial.arms):
        compared, is_arm = np.isin(trial.arm, (CONTROL, arm)), (trial.arm == arm).astype(np.int8)
        # With these weights the arms keep their sizes, and known differences in their probabilities are undone.
        weight = np.bincount(trial.arm, minlength=trial.arms)[trial.arm] / trial.probability
        training, tested = first[compared[first]], compared[second]
        scores = margin_of(fit_outcome(x[training], is_arm[training], weight[training], seed)[0], x[second])
        z = standard_errors_apart(scores, trial[second], arm)
        auc = roc_auc(is_arm[second][tested], scores[tested], weight[second][tested])
        found.append(ArmPrediction(arm, 0.5 if auc is None else auc, z, z > z_for(trial.arms - 1, LEVEL)))
    return max(found, key=lambda each: each.z)
