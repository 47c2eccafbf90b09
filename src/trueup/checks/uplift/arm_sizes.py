"""The check `arm-sizes`."""

from collections.abc import Sequence

import numpy as np

from trueup.checks.base import Check, Evidence, Outcome, Passed
from trueup.checks.uplift.facts import UpliftFacts
from trueup.results.common import Doubt, Finding
from trueup.search.balance import LEVEL
from trueup.stats.intervals import z_for
from trueup.text import count, listed

# With fewer of either outcome in an arm, even its average effect is known only to within a fifth of the rate.
_FEW_EVENTS = 100


class ArmSizes(Evidence, frozen=True):
    """Each arm's customers and events, and the size of the table that its rows imply at their probabilities."""

    customers: dict[str, int]
    events: dict[str, int]
    implied: dict[str, int]


def _test(facts: UpliftFacts) -> Outcome:
    trial, names = facts.trial, facts.inputs.arms
    sizes, events = np.bincount(trial.arm), np.bincount(trial.arm, trial.y).astype(np.intp)
    implied = np.bincount(trial.arm, 1 / trial.probability)
    evidence = ArmSizes(
        *(dict(zip(names, map(round, each.tolist()), strict=True)) for each in (sizes, events, implied))
    )
    found = []
    variance = np.bincount(trial.arm, (1 - trial.probability) / trial.probability**2)
    # An arm that is short of rows understates its own variance, which its size alone bounds from below.
    least = len(trial) * np.maximum(len(trial) / sizes - 1, 0) * (implied < len(trial))
    z = np.abs(implied - len(trial)) / np.sqrt(np.maximum(variance, least))
    if z.max() > z_for(2 * len(names), LEVEL):
        name = names[z.argmax()]
        found.append(
            CHECK.finding(
                "warning",
                columns=(str(facts.inputs.arm_probability),),
                message=f"The arms' sizes do not agree with `{facts.inputs.arm_probability}`. At those probabilities, "
                f"the rows of `{name}` would come from {evidence.implied[name]:,} customers, and the table has "
                f"{len(trial):,}.",
                fix="Give each customer's probability of the arm that they got, also in the control. Keep every "
                "customer who was randomised, and leave out those who had no chance of some arm.",
                evidence=evidence,
            )
        )
    rarer = np.minimum(events, sizes - events)
    if rarer.min() < _FEW_EVENTS:
        at = int(rarer.argmin())
        found.append(
            CHECK.finding(
                "note",
                columns=(facts.inputs.arm,),
                message=f"The arm `{names[at]}` has {count(int(events[at]), 'event')} among "
                f"{count(int(sizes[at]), 'customer')}, which is too little to show any but large differences.",
                fix="Put more customers in that arm next time, or use fewer arms.",
                evidence=evidence,
            )
        )
    return found or Passed(f"The arms have {listed((f'{each:,}' for each in sizes), len(sizes))} customers.")


def _doubts(findings: Sequence[Finding]) -> list[Doubt]:
    return [CHECK.doubt(findings[0], "the arms' sizes do not agree with their stated probabilities")]


CHECK: Check[UpliftFacts] = Check(
    name="arm-sizes",
    casts_doubt_on="score",
    evidence=(ArmSizes,),
    rank=30,
    summary="An arm with few events, or with a size that its stated probabilities cannot explain.",
    why="The smallest arm limits what a campaign can show. An arm of the wrong size has lost customers, or has the "
    "wrong probabilities, and either biases every effect.",
    how=f"It is a note if an arm has fewer than {_FEW_EVENTS} of either outcome. With `--arm-probability`, the inverse "
    "probabilities in each arm must add up to the number of customers, within chance, or it is a warning.",
    fix="Check the probabilities, and that no customer was removed after the assignment.",
    test=_test,
    doubts=_doubts,
)
