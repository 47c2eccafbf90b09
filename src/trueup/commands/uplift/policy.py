"""The policy that `uplift` saves: the final models, the costs and the recommended rule."""

import numpy as np
from msgspec.structs import replace

from trueup.checks.uplift.contacts_harmed import doubts_about_lists
from trueup.checks.uplift.facts import UpliftFacts
from trueup.commands.audit.policy import blurred_amount, without_extremes
from trueup.commands.uplift.sequence import SequentialFit
from trueup.data.distribution import audited_column
from trueup.data.features import Features
from trueup.data.ranges import audited_range
from trueup.decision.uplift_policy import finish_uplift_policy
from trueup.results.policy import Audited, Encoding
from trueup.results.uplift import UpliftReport
from trueup.results.uplift_policy import FORMAT, Margin, Offer, UpliftModels, UpliftPolicy
from trueup.search.ablation import MOST_ROWS
from trueup.search.sampling import sample_rows
from trueup.stats.ranking import roc_auc
from trueup.stats.uplift import CONTROL
from trueup.version import __version__


def build_policy(
    report: UpliftReport, facts: UpliftFacts, encoding: Encoding, fit: SequentialFit
) -> UpliftPolicy:
    inputs, found = facts.inputs, report.uplift
    sample = sample_rows(fit.training, MOST_ROWS, inputs.options.seed)
    numbers = Features.of(inputs.table, inputs.priced).columns | inputs.features.only(facts.columns).columns
    policy = UpliftPolicy(
        format=FORMAT,
        kind="uplift",
        version=__version__,
        target=inputs.target,
        positive=inputs.label.positive,
        identifiers=inputs.identifiers,
        customer=inputs.customer,
        arm=inputs.arm,
        control=inputs.arms[CONTROL],
        offers=tuple(Offer(each.arm, each.cost and blurred_amount(each.cost)) for each in inputs.offers),
        value=inputs.value and blurred_amount(inputs.value),
        capacity=inputs.options.capacity,
        budget=inputs.options.budget,
        rule=found.recommended,
        offer_for_everyone=found.offer_for_everyone,
        audited=_audited(report, facts, fit),
        columns=tuple(
            audited_column(
                inputs.features.columns[coding.column].take(sample),
                inputs.table.types[coding.column],
                coding,
                None,
            )
            for coding in encoding.columns
        ),
        encoding=encoding,
        models=_saved(fit.models, inputs.arms[1:]),
        ranges=tuple(
            own
            for column in Features(numbers, len(facts.trial)).numbers
            if (own := audited_range(column.take(fit.training)))
        ),
    )
    return finish_uplift_policy(policy)


def _audited(report: UpliftReport, facts: UpliftFacts, fit: SequentialFit) -> Audited:
    found, scored = report.uplift, facts.trial[fit.rows]
    risk, control = np.concatenate([fold.risk for fold in fit.folds]), scored.arm == CONTROL
    return Audited(
        rows=len(fit.training),
        base_rate=found.control.rate,
        roc_auc=roc_auc(scored.y[control], risk[control], 1 / scored.probability[control]),
        has_lift=found.recommended in ("risk", "uplift"),
        date_order=facts.inputs.table.origin.date_order,
        decimal=facts.inputs.table.origin.decimal,
        conclusion=report.conclusion,
        doubts=(*report.doubts, *doubts_about_lists(report.findings)),
        leaks=tuple(each.name for each in report.data.columns if each.role == "leak"),
        unconfirmed=tuple(name for name in found.relies_on if name not in facts.inputs.kept),
        saving_per_1000=found.rules[found.recommended].gain_per_1000.value,
        business=report.business,
    )


def _saved(models: UpliftModels, offers: tuple[str, ...]) -> UpliftModels:
    """The models with the arms' names, and without the extreme values that LightGBM's text holds."""

    def cleared(margin: Margin) -> Margin:
        return replace(margin, trees=margin.trees and without_extremes(margin.trees))

    effects = zip(offers, models.effects, strict=True)
    return UpliftModels(
        cleared(models.risk),
        cleared(models.baseline),
        tuple(replace(each, arm=name, differences=cleared(each.differences)) for name, each in effects),
    )
