"""Moves a policy's probabilities to the level of the latest periods. The model and its ranking stay as they are."""

from collections.abc import Sequence
from dataclasses import replace as changed
from functools import partial

import numpy as np
from msgspec.structs import replace

from trueup.commands.monitor.money import Campaign
from trueup.decision.policy import finish
from trueup.results.monitor import Recalibration
from trueup.results.monitor_phrases import WHOLE_TABLE
from trueup.results.policy import Policy
from trueup.stats.calibrators import calibrate
from trueup.stats.recalibration import corrected, fit_correction
from trueup.validation.decay import Audit
from trueup.validation.folds import Scored
from trueup.validation.outcomes import Outcomes, Period


def recalibrate(
    policy: Policy, audit: Audit, periods: Sequence[Period], campaign: Campaign | None
) -> tuple[Policy, Recalibration]:
    """The policy whose mean probability equals the observed rate of these `periods`, and what that changes."""
    outcomes = Outcomes.pool([each.outcomes for each in periods])
    tested = outcomes.scored
    correction = fit_correction(tested.y, tested.probability, tested.weight)
    calibrator = corrected(policy.calibrator, correction)
    mapping = partial(calibrate, calibrator)
    everyone = Scored.pool([each.scored for each in periods]).mapped(mapping)
    rate = float(np.average(everyone.probability, weights=everyone.weight))
    reference = replace(
        audit.reference,
        level=0.0,
        level_error=float(np.linalg.norm(np.bincount(outcomes.customer, outcomes.level.terms))),
        recalibrated_from=None if periods[0].name == WHOLE_TABLE else periods[0].name,
    )
    new = replace(
        policy,
        calibrator=calibrator,
        rule=None if policy.rule is None else replace(policy.rule, base_rate=rate),
        audited=replace(policy.audited, base_rate=rate, reference=reference),
    )
    gain = None
    if campaign is not None:
        after = changed(campaign, rule=replace(campaign.rule, base_rate=rate))
        gain = float(
            np.mean([_gain(campaign, after, each.scored, each.scored.mapped(mapping)) for each in periods])
        )
    return finish(new), Recalibration(
        correction.slope, correction.intercept, outcomes.names, outcomes.rows, gain
    )


def _gain(before: Campaign, after: Campaign, old: Scored, new: Scored) -> float:
    """What a period's new list is expected to gain over its old one, per 1,000 customers."""
    expected = before.prices[new.position].gain(new.probability)
    return 1000 * float(
        np.average((after.contacts(new) - before.contacts(old)) * expected, weights=new.weight)
    )
