"""The check `blank-costs`, in a campaign's table."""

import numpy as np

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.table import blank_costs
from trueup.checks.uplift.facts import UpliftFacts
from trueup.data.expression import parse_expression
from trueup.text import as_code, percent

# As in an audit.
_MANY = 0.1


def _test(facts: UpliftFacts) -> Outcome:
    table, found = facts.inputs.table, []
    if not facts.inputs.amounts():
        return NotApplicable("No costs were given.")
    for flag, text in facts.inputs.amounts():
        expression = parse_expression(text, table, flag)
        blank = np.isnan(expression.evaluate(table))
        if (share := float(blank.mean())) >= _MANY:
            found.append(
                CHECK.finding(
                    "warning",
                    columns=expression.columns,
                    message=f"The cost {as_code(text)} is blank in {percent(share)} of the rows. They are priced at "
                    "the median of the others, which is wrong if a blank means 0 or marks another kind of customer.",
                    fix="Fill the blanks in the table with what those customers are worth, or cost.",
                    evidence=blank_costs.BlankShare(flag, int(blank.sum()), share),
                )
            )
    return found or Passed(f"Every cost is known in more than {percent(1 - _MANY)} of the rows.")


CHECK = blank_costs.CHECK.for_stage(_test, (blank_costs.BlankShare,), 80)
