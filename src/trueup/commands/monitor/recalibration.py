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
from trueup.stats.level_shift import fit_shift, shifted
from trueup.validation.decay import Audit
from trueup.validation.folds import Scored
from trueup.validation.outcomes import Outcomes, Period


def recalibrate(
    policy: Policy, audit: Audit, periods: Sequence[Period], campaign: Campaign | None
) -> tuple[Policy, Recalibration]:
    """The policy whose mean probability equals the observed rate of these `periods`, and what that changes."""
    outcomes = Outcomes.pool([each.outcomes for each in periods])
    tested = outcomes.scored
    shift = fit_shift(tested.y, tested.probability, tested.weight)
    calibrator = shifted(policy.calibrator, shift)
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
        gains = [
            campaign.real_gain(
                each, after.contacts(each.scored.mapped(mapping)) - campaign.contacts(each.scored)
            )
            for each in periods
        ]
        if known := [each for each in gains if each is not None]:
            gain = float(np.mean(known))
    return finish(new), Recalibration(shift, outcomes.names, outcomes.rows, gain)
