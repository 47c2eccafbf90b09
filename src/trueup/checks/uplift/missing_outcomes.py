"""The check `missing-outcomes`, in the table of a campaign with any number of arms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trueup.checks.base import Evidence, Outcome, Passed
from trueup.checks.readout import missing_outcomes
from trueup.checks.uplift.facts import UpliftFacts
from trueup.results.common import Doubt, Finding
from trueup.text import count, listed, percent


class MissingByArm(Evidence, frozen=True):
    """The number of customers with no outcome, in all and in each arm."""

    count: int
    arms: dict[str, int]


def _test(facts: UpliftFacts) -> Outcome:
    names, missing = facts.inputs.arms, np.array(facts.inputs.no_outcome)
    if not missing.any():
        return Passed("Every customer in every arm has an outcome.")
    assigned, limits = missing + np.bincount(facts.trial.arm), missing_outcomes.THRESHOLDS
    shares, share = missing / assigned, missing.sum() / assigned.sum()
    error = np.sqrt(share * (1 - share) * (1 / assigned + 1 / assigned[0]))
    uneven = bool((np.abs(shares - shares[0]) > limits.max_standard_errors * error).any())
    by_arm = listed(f"{percent(own)} of `{name}`" for name, own in zip(names, shares.tolist(), strict=True))
    return [
        CHECK.finding(
            "warning" if uneven or share > limits.max_missing_share else "note",
            columns=(facts.inputs.target,),
            message=f"{count(int(missing.sum()), 'customer has', 'customers have')} no outcome: {by_arm}. They are "
            "left out." + " The arms differ in this by more than chance, which can bias the result." * uneven,
            fix="Find their outcomes. Customers who left are often the very ones that an export drops.",
            evidence=MissingByArm(int(missing.sum()), dict(zip(names, missing.tolist(), strict=True))),
        )
    ]


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    reason = "so many outcomes are missing that the arms may no longer be alike"
    return [Doubt(CHECK.name, findings[0].severity, "score", reason)]


CHECK = replace(missing_outcomes.CHECK.for_stage(_test, (MissingByArm,), 40), doubts=_doubts)
