"""The check `duplicate-rows`, in a campaign's table."""

from trueup.checks.base import Evidence, NotApplicable, Outcome, Passed
from trueup.checks.table import duplicate_rows
from trueup.checks.uplift.facts import UpliftFacts
from trueup.text import count


class RepeatedCustomers(Evidence, frozen=True):
    """How many rows repeat an earlier customer, and how many different customers there are."""

    repeats: int
    customers: int


def _test(facts: UpliftFacts) -> Outcome:
    customers = len(facts.trial.independent_rows())
    repeats, key = len(facts.trial) - customers, facts.inputs.customer
    if not repeats:
        if key is None and facts.copies.repeats is None:
            return NotApplicable("There is no identifier, and no feature to compare.")
        return Passed("No customer was found in two rows.")
    by_key = facts.inputs.trial.units is not None
    return [
        CHECK.finding(
            "warning" if repeats > duplicate_rows.THRESHOLDS.many * len(facts.trial) else "note",
            columns=(key,) if by_key and key else (),
            message=f"{count(repeats, 'row repeats', 'rows repeat')} an earlier customer, going by "
            f"{f'`{key}`' if by_key else 'their features'}. A customer's rows stay in one fold, and count together in "
            "every interval.",
            fix="Give the table one row for each customer.",
            evidence=RepeatedCustomers(repeats, customers),
        )
    ]


CHECK = duplicate_rows.CHECK.for_stage(_test, (RepeatedCustomers,), 110)
