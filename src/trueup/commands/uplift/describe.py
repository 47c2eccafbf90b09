"""The parts of the report of `uplift` that describe the table, the arms and the models, and decide nothing."""

from collections.abc import Sequence

import numpy as np

from trueup.checks.uplift.facts import UpliftFacts
from trueup.commands.uplift.rules import Terms
from trueup.commands.uplift.sequence import Fold, SequentialFit
from trueup.decision.effects import Predicted
from trueup.decision.prices import amounts_of
from trueup.results.audit import Column, Data, Role
from trueup.results.common import Estimate
from trueup.results.decision import AmountSummary
from trueup.results.policy import Amount
from trueup.results.uplift import ArmSummary, EffectBand, GainCurve, Group
from trueup.results.uplift_policy import RULES, UpliftModels, UpliftRule
from trueup.search.effect_groups import EffectGroup
from trueup.stats.arrays import Floats, Index
from trueup.stats.uplift import CONTROL, Measured, Trial, average_effect, detectable_effect, mean_of

_SHARES = np.arange(21) / 20
_BANDS = 5
# A rule relies on the columns that bring this share of the change in its effects when each is shuffled.
_RELIED_SHARE, _MOST_RELIED, _SHUFFLED_ROWS = 0.05, 6, 1000


def estimate(measured: Measured) -> Estimate:
    return Estimate(measured.value, None, measured.low, measured.high)


def data(facts: UpliftFacts) -> Data:
    inputs = facts.inputs
    table, label = inputs.table, inputs.label
    roles: dict[str, Role] = {name: why.role for name, why in facts.left_out.items()}
    roles |= dict.fromkeys([*facts.leaks.removed, *(each.imbalance.column for each in facts.changed)], "leak")
    roles |= inputs.roles
    notes = [*table.origin.notes, *([label.note] if label.note else [])]
    if inputs.arm_probability is not None:
        roles[inputs.arm_probability] = "weight"
        notes.append(f"`{inputs.arm_probability}` gives each customer's chance of the arm that they got.")
    if inputs.value is not None and not inputs.options.offer_cost:
        notes.append("No `--offer-cost` was given, so every contact is taken to be free.")
    return Data(
        rows=len(table),
        positives=int(inputs.y.sum()),
        target=inputs.target,
        positive=label.positive,
        negative=label.negative,
        base_rate=float(inputs.y.mean()),
        columns=tuple(
            Column(name, kind, roles.get(name, "feature"), table.frame[name].null_count())
            for name, kind in table.types.items()
        ),
        rows_read=table.origin.rows_read,
        left_out=dict(table.origin.left_out),
        notes=tuple(notes),
    )


def amount(facts: UpliftFacts, given: Amount | None, flag: str) -> AmountSummary | None:
    return (
        None if given is None else amounts_of(given, facts.inputs.table, flag, np.arange(len(facts.trial)))[1]
    )


def arm_summary(facts: UpliftFacts, arm: int) -> ArmSummary:
    trial = facts.trial
    effect, offers = average_effect(trial, arm), trial.arms - 1
    return ArmSummary(
        name=facts.inputs.arms[arm],
        customers=int(np.count_nonzero(trial.arm == arm)),
        events=int(trial.y[trial.arm == arm].sum()),
        rate=trial.rate(arm),
        detectable_effect=None if arm == CONTROL else detectable_effect(trial, arm),
        shown="helps" if effect.shown_above(offers) else "harms" if effect.shown_below(offers) else None,
        cost=None if arm == CONTROL else amount(facts, facts.inputs.offers[arm - 1].cost, "--offer-cost"),
    )


def group(found: EffectGroup, arm: str, given: Floats) -> Group:
    """`given` says whether the recommended rule gives each row this arm, and is NaN for rows that were not scored."""
    effect = found.control_rate - found.rate
    return Group(
        arm=arm,
        description=found.description,
        columns=found.columns,
        customers=int(found.members.sum()),
        control_rate=found.control_rate,
        rate=found.rate,
        effect=Estimate(effect, None, effect - found.reach, effect + found.reach),
        contacted=float(np.nan_to_num(np.nanmean(given[found.members]))),
    )


def gain_curves(fit: SequentialFit, trial: Trial, terms: Terms) -> dict[UpliftRule, GainCurve]:
    """For each rule that contacts anyone, the gain against the share contacted. `everyone` is in a random order."""
    units, curves = trial[fit.rows].units, {}
    for rule in RULES[1:]:
        ranked = [_ranked(rule, fold, terms[fold.rows]) for fold in fit.folds]
        gain, before, through = map(np.concatenate, zip(*ranked, strict=True))
        contacted = (np.clip((share - before) / (through - before), 0, 1) for share in _SHARES)
        curves[rule] = GainCurve(
            tuple(_SHARES.tolist()), tuple(estimate(mean_of(1000 * each * gain, units)) for each in contacted)
        )
    return curves


def _ranked(rule: UpliftRule, fold: Fold, terms: Terms) -> tuple[Floats, Floats, Floats]:
    """Each row's measured gain from the rule's offer for it, and the shares ranked before it and with it."""
    effects, rows = fold.effects[rule], np.arange(len(fold.rows))
    offer = (fold.contacts[rule] if rule == "everyone" else terms.gain(effects)).argmax(axis=1)
    # Where an offer seemed to harm on average, the simple rules still begin with the highest value or risk.
    priority = terms.gain(effects if rule == "uplift" else np.abs(effects))[rows, offer] * (
        rule != "everyone"
    )
    return terms.gain(fold.scores)[rows, offer], *_shares_above(priority)


def _shares_above(priority: Floats) -> tuple[Floats, Floats]:
    """For each row, the share of rows with a higher priority, and the share with one at least as high."""
    _, place, sizes = np.unique(-priority, return_inverse=True, return_counts=True)
    through = np.cumsum(sizes)
    return ((through - sizes) / len(priority))[place], (through / len(priority))[place]


def effect_bands(fit: SequentialFit, trial: Trial, offer: int) -> tuple[EffectBand, ...]:
    """The scored rows in fifths of their fold by this offer's predicted effect, from the lowest."""
    predicted = [fold.effects["uplift"][:, offer] for fold in fit.folds]
    band = np.concatenate([(1 - np.mean(_shares_above(each), axis=0)) * _BANDS // 1 for each in predicted])
    effect, scores = np.concatenate(predicted), np.concatenate([fold.scores[:, offer] for fold in fit.folds])
    scored = trial[fit.rows]
    members = (np.flatnonzero(band == each) for each in range(_BANDS))
    return tuple(
        EffectBand(len(rows), float(effect[rows].mean()), estimate(mean_of(scores[rows], scored[rows].units)))
        for rows in members
        if len(rows) > 1
    )


def relied_on(
    models: UpliftModels, rule: UpliftRule, x: Floats, source: Sequence[str], seed: int
) -> tuple[str, ...]:
    """The columns whose shuffling most changes the rule's effects. `source` names the column behind each of `x`."""
    if rule not in ("risk", "uplift"):
        return ()
    rng = np.random.default_rng([seed, 20])
    rows: Index = rng.permutation(len(x))[:_SHUFFLED_ROWS]
    x = np.asfortranarray(x[rows])
    effects, change = Predicted(models, x).effects(rule), {}
    for name in dict.fromkeys(source):
        own, shuffled = np.equal(source, name), x.copy(order="F")
        shuffled[:, own] = np.roll(x[:, own], 1, axis=0)
        change[name] = float(np.sum((Predicted(models, shuffled).effects(rule) - effects) ** 2))
    ranked = sorted(change, key=change.__getitem__, reverse=True)[:_MOST_RELIED]
    return tuple(name for name in ranked if change[name] > _RELIED_SHARE * sum(change.values()))
