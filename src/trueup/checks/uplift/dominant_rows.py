"""The check `dominant-rows`, in a campaign's table."""

from dataclasses import replace

import numpy as np

from trueup.checks.base import NotApplicable, Outcome, Passed
from trueup.checks.table import dominant_rows
from trueup.checks.uplift.facts import UpliftFacts
from trueup.data.expression import parse_expression
from trueup.stats.dominance import limit_dominant
from trueup.text import as_code, count, percent


def _test(facts: UpliftFacts) -> Outcome:
    table, found = facts.inputs.table, []
    if not facts.inputs.amounts():
        return NotApplicable("No costs were given.")
    for flag, text in facts.inputs.amounts():
        expression = parse_expression(text, table, flag)
        amounts = np.fmax(expression.evaluate(table), 0)
        if (huge := limit_dominant(amounts, np.arange(len(table))) < amounts).any():
            rows, share = int(huge.sum()), float(amounts[huge].sum() / amounts.sum())
            found.append(
                CHECK.finding(
                    "warning",
                    columns=expression.columns,
                    message=f"{count(rows, 'row holds', 'rows hold')} {percent(share)} of the total of "
                    f"{as_code(text)}. Such rows count as the 95th percentile, so the figures describe the ordinary "
                    "customers.",
                    fix="Correct the largest values. If they are real, decide about those customers one by one.",
                    evidence=dominant_rows.DominantRows(flag, rows, share, in_holdout=False),
                )
            )
    return found or Passed("No row holds a large part of the total of a cost.")


CHECK = replace(
    dominant_rows.CHECK.for_stage(_test, (dominant_rows.DominantRows,), 65), casts_doubt_on="money"
)
