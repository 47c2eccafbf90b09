"""Statistics of the test rows' labels that still reach a repaired model, and that the tracer cannot follow."""

import numpy as np

from trueup.repair import syntax
from trueup.repair.faults import VALIDATING
from trueup.repair.proof import Trial
from trueup.repair.source import Source, Statement
from trueup.repair.syntax import CannotRepair
from trueup.tracing.events import Place
from trueup.tracing.judge.causes import SHARED_ROWS, JudgedEvaluation
from trueup.tracing.lineage.graph import TableNode

_IMPORTANCES = ("coef_", "feature_importances_")


def unrecognised(trial: Trial) -> list[Place]:
    """The lines that rank columns or group the label on a split's test rows, and whose result the code passes on.

    The tracer reports such a line only if it can tell how a column was made from it. So this reads the code instead.
    """
    source, history = trial.source.as_run(), trial.history
    reported = {cause.place for case in trial.cases for cause in case.causes}
    rankings = [(each.learnt.place, each.learnt.x) for each in history.rankings if each.learnt.y is not None]
    groupings = [(each.place, each.table) for each in history.tables.variables.groupings]
    found = []
    for place, table in (*rankings, *groupings):
        try:
            statement = source.at(place)
        except CannotRepair:
            continue
        cases = [case for case in trial.cases if place not in reported and _saw_test_rows(table, case)]
        # A grouping or a table of all correlations may be used for other columns than the label.
        if (place, table) in groupings or syntax.calls(statement.node, ("corr",)):
            cases = [case for case in cases if case.label and _names(statement, case.label.root.name)]
        # A model ranks its columns only where the program reads that ranking.
        fits_a_model = any(each.fitted.place == place for each in history.models.values())
        later = (each for each in (statement, *source.dependents(statement)) if _names(each, *_IMPORTANCES))
        if cases and any(_reaches_a_model(source, each) for each in (later if fits_a_model else [statement])):
            found.append(place)
    return list(dict.fromkeys(found))


def _saw_test_rows(table: TableNode, case: JudgedEvaluation) -> bool:
    """Whether a table from before a holdout's model, and from before any split, has that model's test rows."""
    model = case.evaluation.model
    if model is None or case.evaluation.validation or case.on_training_rows:
        return False
    share = np.mean(table.locate(case.evaluation.table.origins) >= 0)
    return table.number <= model.x.number and table.side is None and bool(share >= SHARED_ROWS.least_share)


def _names(statement: Statement, *names: object) -> bool:
    """Whether a statement has one of these names as a text or as an attribute."""
    written = (
        getattr(each, part, None) for each in syntax.own_nodes(statement.node) for part in ("value", "attr")
    )
    return any(isinstance(each, str) and each in names for each in written)


def _reaches_a_model(source: Source, statement: Statement) -> bool:
    takers = ("fit", "fit_transform", "fit_resample", "train_test_split", *VALIDATING)
    return any(syntax.calls(each.node, takers) for each in source.dependents(statement))
