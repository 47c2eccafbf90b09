"""Each customer's risk, and each arm's effect as each contact rule estimates it, from the models of `uplift`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from trueup.models.boosting import LightGBM
from trueup.results.uplift_policy import Margin, UpliftModels, UpliftRule
from trueup.stats.arrays import Floats


def linear_part(margin: Margin, x: Floats) -> Floats:
    """The intercept plus the coefficients times the columns of `x`."""
    # Summed column by column: a matrix product rounds a row differently according to its neighbours.
    total = np.full(len(x), margin.intercept)
    for column, coefficient in zip(x.T, margin.coefficients, strict=True):
        total += coefficient * column
    return total


def tree_part(margin: Margin, x: Floats) -> Floats:
    """The raw output of the trees, before their weight. It is 0 where there are none."""
    if margin.trees is None or not len(x):
        return np.zeros(len(x))
    return np.asarray(LightGBM.load(margin.trees).booster.predict(x, raw_score=True, num_threads=1))


def margin_of(margin: Margin, x: Floats) -> Floats:
    return linear_part(margin, x) + margin.tree_weight * tree_part(margin, x)


def with_baseline(x: Floats, baseline: Floats) -> Floats:
    """The matrix that an effect model takes: the encoded columns, and then the baseline chance."""
    wider = np.empty((len(x), x.shape[1] + 1), order="F")
    wider[:, :-1], wider[:, -1] = x, baseline
    return wider


def spread(chance: Floats) -> Floats:
    """The standard deviation of an event with this chance."""
    return np.asarray(np.sqrt(chance * (1 - chance)))


@dataclass(frozen=True)
class Predicted:
    """What the models say about the rows of the encoded matrix `x`. Each figure is computed when it is first used."""

    models: UpliftModels
    x: Floats

    @cached_property
    def risk(self) -> Floats:
        """The chance of the event without a contact."""
        return np.asarray(expit(margin_of(self.models.risk, self.x)))

    @cached_property
    def baseline(self) -> Floats:
        """The chance of the event over all arms together."""
        return np.asarray(expit(margin_of(self.models.baseline, self.x)))

    @cached_property
    def uplift(self) -> Floats:
        """Each customer's own effect, with a column for each arm."""
        baseline, x = self.baseline, with_baseline(self.x, self.baseline)
        effects = [
            each.constant + each.slope * baseline + spread(baseline) * margin_of(each.differences, x)
            for each in self.models.effects
        ]
        return np.asarray(np.clip(np.column_stack(effects), -1, 1))

    def effects(self, rule: UpliftRule) -> Floats:
        """The fall in each customer's chance of the event that `rule` expects, with a column for each arm."""
        if rule == "uplift":
            return self.uplift
        if rule == "risk":
            relative = np.outer(self.risk, [each.save_rate for each in self.models.effects])
            return np.asarray(np.maximum(relative, self.risk[:, None] - 1))
        averages = [0.0 if rule == "nobody" else each.average for each in self.models.effects]
        return np.tile(averages, (len(self.x), 1))
