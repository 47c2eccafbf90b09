"""The verdict of `trueup score`."""

from collections.abc import Iterator

from msgspec.structs import replace

from trueup.checks.scoring.audit_doubt import CHECK as AUDIT_DOUBT
from trueup.results.common import Business
from trueup.results.phrases import RULES
from trueup.results.policy import Audited
from trueup.results.score import ScoreReport
from trueup.results.units import basis, in_currency, rounded_total
from trueup.text import count, figure, named

_MOST_NAMED = 5


def verdict(report: ScoreReport, audited: Audited, repeated_rows: int) -> str:
    """Say how many customers to contact, the budget and the expected saving, and every doubt about them."""
    customers = count(report.rows - repeated_rows, "customer")
    business, worth = replace(audited.business, currency=report.currency), report.money
    advice, exploring = [], 0 if report.explore is None else report.explore.contacted
    if report.contacted is None:
        answer = f"Ranked {customers} by risk."
        advice = ["To choose whom to contact, pass `--capacity`, or `--value` and `--offer-cost`."]
    elif report.expected_customers_saved is not None and report.contacted == exploring:
        why = (
            "The campaign behind this policy showed no rule that gains"
            if report.rule == "nobody"
            else ("No offer is expected to gain within these costs and limits")
        )
        whom = f"{exploring:,} of {customers}, only to explore" if exploring else f"none of the {customers}"
        cost = f", for a budget of {in_currency(worth.budget, business)}" if worth and exploring else ""
        answer = f"Contact {whom}{cost}. {why}."
    elif worth is None and report.expected_customers_saved is not None:
        answer = (
            f"Contact {report.contacted:,} of {customers}. That is expected to keep "
            f"{figure(report.expected_customers_saved, 0)} who would otherwise leave."
        )
        advice = ["To price the list, pass `--value` and `--offer-cost`."]
    elif worth is None:
        answer = f"Contact {report.contacted:,} of {customers}, those at most risk."
        advice = ["To price the list, pass `--value` and `--offer-cost`."]
    else:
        answer = (
            f"Contact {report.contacted:,} of {customers}, for a budget of {in_currency(worth.budget, business)}. "
            f"The expected saving is {in_currency(worth.saving, business)} over {RULES[worth.baseline]}"
            f"{', if every contacted churner stays' if worth.upper_bound else ''}."
        )
    if exploring and (exploring != report.contacted or report.expected_customers_saved is None):
        answer += f" Of the contacts, {exploring:,} were drawn at random, to explore."
    return " ".join([answer, *_doubts(report, audited, business), *advice])


def _doubts(report: ScoreReport, audited: Audited, business: Business) -> Iterator[str]:
    subject = "This ranking" if report.money is None else "That saving"
    inherited = [each.reason for each in report.doubts if each.check == AUDIT_DOUBT.name]
    own = [each.reason for each in report.doubts if each.check != AUDIT_DOUBT.name]
    by_uplift = report.expected_customers_saved is not None
    source = "the report of `uplift`" if by_uplift else "the audit"
    if not audited.has_lift and not by_uplift:
        yield "The audit found this model no better than chance, so do not rely on its ranking."
    elif inherited:
        yield f"{subject} is in doubt, as it was in {source}: {', and '.join(inherited)}."
        if audited.saving_without_suspects is not None:
            yield (
                f"In the audit the saving was {rounded_total(audited.saving_per_1000, business)} {basis(business)}, "
                f"and {rounded_total(audited.saving_without_suspects, business)} without the suspect columns."
            )
    if (report.gain_by_uplift or 0) < 0:
        own.append(
            f"the rule `{report.rule}` does not ask whom a contact helps, and the policy's model of that expects this "
            "list to do worse than contacting nobody"
        )
    if own:
        yield f"{subject} is {'also ' if inherited else ''}in doubt: {', and '.join(own)}."
    if (audited.has_lift or by_uplift) and not inherited:
        if audited.conclusion == "incomplete":
            yield "The audit could not check the model behind these scores."
        elif audited.unconfirmed:
            verb = "is" if len(audited.unconfirmed) == 1 else "are"
            yield (
                f"The list assumes that {named(audited.unconfirmed, _MOST_NAMED)} {verb} known before a customer "
                f"leaves, which was not confirmed in {source}."
            )
