"""Sequential folds: the rows are put in a random order, and each fold is scored by rules learnt from those before it.

No row then helps to choose a rule that scores an earlier row. So the folds' errors are uncorrelated and ordinary
intervals hold, which they do not when the folds of k-fold cross-validation are pooled.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trueup.commands.uplift.learning import learn
from trueup.commands.uplift.rules import Terms, contacts
from trueup.decision.effects import Predicted
from trueup.progress import Progress, silent
from trueup.results.uplift_policy import RULES, UpliftModels, UpliftRule
from trueup.stats.arrays import Floats, Index
from trueup.stats.uplift import Trial, doubly_robust_scores

# The shares of the rows at which the models are fitted again. Scoring starts at the second, and the rows between the
# first two only test the learners.
_REFITS = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
# In a longer table the models are fitted on this many rows, and all the others are scored by those final models.
MOST_TRAINING_ROWS = 250_000
_LONG_REFITS = (0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Fold:
    """Some rows, and what models that were fitted on earlier rows say about them.

    `scores` are the doubly robust effects, from the chances in `expected`, with a column for each offer. `effects` and
    `contacts` have each rule's predicted effects and its choice, in the same shape. `learning` is what each rule would
    gain on these rows by using the final models instead, if the final effects are right. `revision` is the same for
    each row by its score, of which only the noise can be used, because the final models have seen these rows.
    """

    rows: Index
    expected: Floats
    scores: Floats
    risk: Floats
    effects: dict[UpliftRule, Floats]
    contacts: dict[UpliftRule, Floats]
    learning: dict[UpliftRule, float]
    revision: dict[UpliftRule, Floats]


@dataclass(frozen=True)
class SequentialFit:
    """The scored folds, and the final models with the rows that they were fitted on."""

    folds: tuple[Fold, ...]
    models: UpliftModels
    training: Index

    @property
    def rows(self) -> Index:
        """The scored rows, in the order of the folds."""
        return np.concatenate([fold.rows for fold in self.folds])


def fit_in_sequence(
    x: Floats, trial: Trial, terms: Terms, seed: int, progress: Progress = silent
) -> SequentialFit:
    """Fit the models on growing parts of the encoded rows `x`, and score the rules on each next part."""
    order, ends = _order(trial, seed)
    unseen = np.zeros((trial.arms - 1, ends[-1], 2))
    scored: list[tuple[Index, Predicted]] = []
    for step, (end, next_end) in enumerate(pairwise([*ends, len(trial)])):
        progress("Fitting the models", step, len(ends))
        training, rows = order[:end], order[end:next_end]
        learnt = learn(x[training], trial[training], list(unseen[:, :end]), seed)
        predicted = Predicted(learnt.models, np.asfortranarray(x[rows]))
        if next_end <= ends[-1] and len(rows):
            unseen[:, end:next_end] = learnt.parts(predicted)
        if step and len(rows):
            scored.append((rows, predicted))
    progress("Scoring the rules")
    folds = (_fold(rows, predicted, learnt.models, trial, terms) for rows, predicted in scored)
    return SequentialFit(tuple(folds), learnt.models, np.sort(training))


def _order(trial: Trial, seed: int) -> tuple[Index, list[int]]:
    """The rows in a random order that keeps each unit together, and the number of rows in each fit."""
    units = np.arange(len(trial)) if trial.units is None else trial.units
    place = np.random.default_rng([seed, 18]).permutation(units.max() + 1)[units]
    order = np.argsort(place, kind="stable")
    long = len(trial) > 2 * MOST_TRAINING_ROWS
    sizes = np.multiply(_LONG_REFITS, MOST_TRAINING_ROWS) if long else np.multiply(_REFITS, len(trial))
    last = place[order][sizes.astype(np.intp) - 1]
    return order, np.searchsorted(place[order], last, side="right").tolist()


def _fold(rows: Index, predicted: Predicted, final: UpliftModels, trial: Trial, whole: Terms) -> Fold:
    terms = whole[rows]
    # The baseline is the mean over the arms, so the control lies above it by the arms' mean effect.
    effects = np.column_stack([np.zeros(len(rows)), predicted.uplift])
    control = predicted.baseline + effects @ np.bincount(trial.arm) / len(trial)
    expected = np.clip(control[:, None] - effects, 0, 1)
    chosen = {rule: contacts(rule, predicted, terms, whole) for rule in RULES}
    later = predicted if predicted.models is final else Predicted(final, predicted.x)
    last = chosen if later is predicted else {rule: contacts(rule, later, terms, whole) for rule in RULES}
    scores, gain = doubly_robust_scores(trial[rows], expected), terms.gain(later.uplift)
    return Fold(
        rows=rows,
        expected=expected,
        scores=scores,
        risk=predicted.risk,
        effects={rule: predicted.effects(rule) for rule in RULES},
        contacts=chosen,
        learning={rule: float(np.sum((last[rule] - chosen[rule]) * gain)) for rule in RULES},
        revision={rule: np.sum((last[rule] - chosen[rule]) * terms.gain(scores), axis=1) for rule in RULES},
    )
