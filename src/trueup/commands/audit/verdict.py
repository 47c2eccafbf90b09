"""The audit's answer: its conclusion, a headline, and a few sentences on the score and on the money."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trueup.checks.catalogue import checks_of
from trueup.checks.verdict import conclusion, doubts
from trueup.commands.audit.holdout_verdict import holdout_sentences
from trueup.options.audit import asked_to_compare
from trueup.results import comparison, savings
from trueup.results.audit import AuditReport, Metrics
from trueup.results.decision import Decision
from trueup.results.phrases import span
from trueup.results.standing import (
    kept_suspects,
    leaks_of,
    money_standing,
    score_doubts,
    score_standing,
    standing_of_test_file,
    unjudged_suspects,
)
from trueup.text import capitalised, count, figure, first_sentence, listed, named

_MOST_NAMED = 5
# With a smaller fall in AUC, the columns that the model uses most are not needed for its score.
_LEAST_FALL = 0.01
_STORED = (
    "An earlier release wrote this verdict, and did not measure what a score relies on. So no score or saving in "
    "this report is confirmed: run the audit again."
)


def with_verdict(report: AuditReport) -> AuditReport:
    """The report with its doubts, conclusion, headline and verdict filled in from its findings."""
    report = _concluded(report, confirmed=not report.leans_on)
    return replace(report, verdict=" ".join(filter(None, _sentences(report))))


def with_headline(stored: AuditReport) -> AuditReport:
    """A report of the first release, with what its page needs. A remark is added to its verdict.

    That release did not measure what a score relies on, so its reports never count as `passed`.
    """
    has_lift = None if stored.metrics is None else all(each.check != "no-lift" for each in stored.findings)
    verdict = stored.verdict if stored.metrics is None else f"{stored.verdict} {_STORED}"
    return _concluded(replace(stored, has_lift=has_lift, verdict=verdict), confirmed=False)


def _concluded(report: AuditReport, confirmed: bool) -> AuditReport:
    reasons = doubts(report.findings, (*checks_of("table"), *checks_of("model")))
    found = conclusion(report.findings, reasons, complete=report.models is not None, confirmed=confirmed)
    report = replace(report, doubts=reasons, conclusion=found)
    return replace(report, headline=_headline(report))


def _score_reasons(report: AuditReport) -> str:
    return ", and ".join(each.reason for each in score_doubts(report))


def _money_reasons(report: AuditReport) -> str:
    """Without costs there is no money to doubt."""
    if report.decision is None or report.decision.assumptions is None:
        return ""
    return ", and ".join(each.reason for each in report.doubts if each.about == "money")


def _them(names: Sequence[str]) -> str:
    return "it" if len(names) == 1 else "them"


def _headline(report: AuditReport) -> str:
    if leaks := leaks_of(report):
        return capitalised(count(len(leaks), "column leaks", "columns leak")) + " the label"
    state = "not real" if report.conclusion == "invalid" else "in doubt"
    on_test_file = standing_of_test_file(report)
    if on_test_file == "not real" or (on_test_file and not score_doubts(report)):
        return f"The score on your test set is {on_test_file}"
    if report.metrics is None:
        return {"invalid": "The table has an error", "doubtful": "The table is in doubt"}.get(
            report.conclusion or "", "No model was fitted"
        )
    if not report.has_lift and report.conclusion != "invalid":
        return "The model is no better than chance"
    if report.conclusion in ("invalid", "doubtful"):
        return f"The {'score' if score_doubts(report) else 'money'} is {state}"
    if report.conclusion == "incomplete":
        but = "the money is in doubt" if _money_reasons(report) else "their model was not checked"
        return f"The scores beat chance, but {but}"
    found = "A kept column looks like a leak" if kept_suspects(report) else "No leak was found"
    if _money_reasons(report):
        return f"{found}, but the money is in doubt"
    if report.conclusion == "passed":
        return "The score is confirmed" + ", if the kept columns are known in time" * bool(
            kept_suspects(report)
        )
    return f"{found}, and one question is left"


def _sentences(report: AuditReport) -> Iterator[str]:
    if leaks := leaks_of(report):
        verb = "leaks" if len(leaks) == 1 else "leak"
        names = listed((_with_partners(report, name) for name in leaks), _MOST_NAMED)
        yield f"{names} {verb} the label, so any score that uses {_them(leaks)} is not real."
    if report.metrics is None or report.decision is None:
        yield from holdout_sentences(report)
        yield from _other_suspects(report)
        yield from _without_a_model(report)
        return
    if asked_to_compare(report):
        yield comparison.outcome(report.comparison, report.business)
        yield from (comparison.caution(report), comparison.choice(report))
    test_file_leads = standing_of_test_file(report) is not None
    if test_file_leads:
        yield from holdout_sentences(report)
    unused = {each.name for each in report.comparison if not each.chosen}
    yield from (
        first_sentence(each.message)
        for each in report.findings
        if each.check == "reversed-scores" and unused.isdisjoint(each.columns)
    )
    # An all-clear comes after what qualifies it. Any other score comes first.
    is_clear = report.conclusion in ("unconfirmed", "passed")
    yield from _other_suspects(report) if is_clear else ()
    yield from _score(report, report.metrics)
    yield from () if is_clear else _other_suspects(report)
    if not test_file_leads:
        yield from holdout_sentences(report)
    yield from _question(report)
    yield from _worth(report, report.decision)


def _with_partners(report: AuditReport, leak: str) -> str:
    """A leak's name, with the columns that it is compared with if it gives the label only together with them."""
    partners = [
        name
        for each in report.findings
        if each.evidence.get("sign") == "pair" and each.columns[:1] == (leak,)
        for name in each.columns[1:]
    ]
    return f"`{leak}` (compared with {named(partners)})" if partners else f"`{leak}`"


def _other_suspects(report: AuditReport) -> Iterator[str]:
    """The columns that look like leaks but are no doubt: those that the user kept, and those that nothing measured."""
    if kept := kept_suspects(report):
        looks, stays = ("looks like a leak", "is") if len(kept) == 1 else ("look like leaks", "are")
        yield f"{named(kept, _MOST_NAMED)} {looks}, and {stays} trusted only because `--keep` names {_them(kept)}."
    if unjudged := unjudged_suspects(report):
        yield f"{named(unjudged, _MOST_NAMED)} may leak the label, which cannot be decided without fitting a model."


def _no_leak(report: AuditReport) -> str:
    """The all-clear, which must not deny a suspect that the user kept or that the model does not use."""
    unused = any(
        each.severity == "warning" and each.evidence.get("in_model") is False
        for each in report.findings
        if each.check == "target-leak"
    )
    other = " other" if kept_suspects(report) else ""
    return f"No{other} leak was found{' in the columns that the model uses' if unused else ''}{_in_sample(report)}"


def _in_sample(report: AuditReport) -> str:
    """What limits an all-clear if the table did not fit in memory."""
    sample = report.protocol.sample
    return "" if sample is None else f" in a sample of {count(sample.rows, 'row')}"


def _without_a_model(report: AuditReport) -> Iterator[str]:
    if reasons := _score_reasons(report):
        yield f"Any score on this table is in doubt: {reasons}."
    errors, warnings = (
        sum(each.severity == level for each in report.findings) for level in ("error", "warning")
    )
    if errors or warnings:
        yield f"The table has {count(errors, 'error')} and {count(warnings, 'warning')}."
    elif not unjudged_suspects(report):
        other = " other" if kept_suspects(report) else ""
        yield f"The checks that need no model found no{other} fault{_in_sample(report)}."
    yield "No model was fitted, so there is no score and the audit is not complete."


def _score(report: AuditReport, metrics: Metrics) -> Iterator[str]:
    auc = f"{figure(metrics.roc_auc.value)} ({span(metrics.roc_auc)})"
    leaks = leaks_of(report)
    name = "AUC" if report.protocol.test_file is None else "cross-validated AUC on the training data"
    subject = (
        f"Without {named(leaks) if len(leaks) == 1 else 'those columns'}, the {name}"
        if leaks and report.models is not None
        else f"The {name}"
    )
    money = ", but the money is in doubt" if _money_reasons(report) else ""
    if not report.has_lift:
        yield f"{subject} is {auc}, which is no better than chance."
    elif reasons := _score_reasons(report):
        yield f"{subject} is {auc}, but that score is {score_standing(report)}: {reasons}."
        if without := report.without_suspects:
            several = f"those {len(without.columns)} columns"
            names = named(without.columns) if len(without.columns) == 1 else several
            yield f"Without {names}{' too' if leaks else ''}, the AUC is {figure(without.roc_auc.value)}."
    elif report.conclusion in ("invalid", "doubtful"):
        yield f"{subject} is {auc}, but that score is not confirmed."
    elif report.models is None:
        yield f"The scores reach an AUC of {auc}{money}."
        yield (
            "That score is real only if their model never saw these rows and has no leak, which cannot be checked "
            "from here."
        )
    elif report.conclusion == "passed":
        yield f"{_no_leak(report)}{money}."
        yield f"The columns that the score relies on are confirmed, and the honest {name} is {auc}."
    else:
        yield f"{_no_leak(report)}{money}."
        yield f"{subject} is {auc}, where chance is 0.5."


def _question(report: AuditReport) -> Iterator[str]:
    """Name the unconfirmed columns, other than the suspects, with the score that is left without all of them."""
    suspects = () if report.without_suspects is None else report.without_suspects.columns
    names = [name for step in report.dependence for name in step.columns if name not in suspects]
    if not names or not report.has_lift:
        return
    # Both figures are the small model's own, because the audit's model may score higher or lower than it does.
    earlier = [step.roc_auc for step in report.dependence if set(step.columns) <= set(suspects)]
    before, after = [report.dependence_start or 0.0, *earlier][-1], report.dependence[-1].roc_auc
    columns, them = named(names, _MOST_NAMED), _them(names)
    if before - after < _LEAST_FALL:
        yield (
            f"The model {'also ' if suspects else ''}relies on {columns}, but other columns can replace {them}: a "
            f"small boosted model scores {figure(before, 2)} with {them} and {figure(after, 2)} without."
        )
    else:
        yield (
            f"The score {'also ' if suspects else ''}relies on {columns}: without {them}, a small boosted model falls "
            f"from {figure(before, 2)} to {figure(after, 2)}."
        )
    question = f"{'is that column' if len(names) == 1 else 'are those columns'} known at prediction time?"
    yield f"One question is left: {question}" if report.conclusion == "unconfirmed" else capitalised(question)


def _worth(report: AuditReport, decision: Decision) -> Iterator[str]:
    if decision.chosen is None or decision.baseline is None:
        yield "To learn what acting on the model is worth, pass `--value` and `--offer-cost`."
        return
    state, reasons = money_standing(report), _money_reasons(report)
    # A model that is no better than chance is never chosen, so there is no saving to doubt.
    is_doubted = report.doubts and report.has_lift
    but = f", but that is {state}{'' if reasons else ' for the same reason'}" if is_doubted else ""
    yield savings.saves(decision, report.business, but)
    if reasons:
        yield f"The money is {state}: {reasons}."
    elif state and not report.doubts:
        yield f"Like the score, the saving is {state}{' yet' if report.conclusion == 'unconfirmed' else ''}."
    yield savings.without_suspects(report)
