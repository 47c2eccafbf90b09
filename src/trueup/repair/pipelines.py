"""Repairs that move steps into a pipeline with the model, above all those before a cross-validation or a search."""

import ast
from dataclasses import dataclass, field, replace

from trueup.repair import syntax
from trueup.repair.draft import Draft, without_unused
from trueup.repair.faults import PREDICTING, VALIDATING, Fault, require_unsaved, split_events
from trueup.repair.fitted_steps import SCALING_FUNCTIONS, made_variables
from trueup.repair.learning_statements import FITTING
from trueup.repair.resampling import (
    SAMPLING,
    SamplerCall,
    keep_for_other_models,
    random_sampler,
    resample_after_the_split,
    sampler_or_none,
    undo_by_hand,
)
from trueup.repair.source import Source, Statement, parameters
from trueup.repair.syntax import CannotRepair, DoesNotApply, literal
from trueup.repair.values import given_to, require_unconditional, usable_at
from trueup.tracing.by_hand import ColumnRule, Fill, GroupCounts, GroupMean, ManualScaling
from trueup.tracing.events import Validated
from trueup.tracing.lineage.graph import FittedStep, Resampling, upstream

_WHY = "In a pipeline, each fold fits these steps on its own training rows."
_MOVED = "The step that was here is now in the pipeline, which each fold fits anew."
_KEPT = "Keep the rows as they are here, because each fold must fit the next step itself."
_MODEL = "model"


@dataclass(frozen=True)
class Step:
    """A step of the pipeline. `statement` is where the program did it, if that statement can be left out.

    If it is `several`, its code unpacks any number of steps with their names.
    """

    code: str
    samples: bool = False
    statement: Statement | None = None
    several: bool = False


@dataclass
class Site:
    """One call that cross-validates or fits a search, and the steps that must move into it.

    `models` has the model, or that of each of the `searches` that the call fits. `user` is the statement that they are
    in, and so the one that will make the pipeline. If the call fits other models too, `only_if` is code that is true
    for these searches.
    """

    statement: Statement
    user: Statement
    models: list[ast.expr]
    x: ast.expr
    y: ast.expr
    searches: list[ast.Call] = field(default_factory=list)
    fit: ast.Call | None = None
    steps: list[Step] = field(default_factory=list)
    only_if: str | None = None

    @property
    def transforms(self) -> bool:
        """Whether a step changes the columns, and so acts at prediction time too."""
        return not all(each.samples and not each.several for each in self.steps if each.code)


def move_into_a_pipeline(source: Source, fault: Fault) -> Source:
    """Follow each cross-validation's table back through the steps that made it, and give it their input."""
    draft = Draft(source)
    inputs: dict[Statement, tuple[ast.expr, ast.expr, str]] = {}
    sites = _sites(source, fault)
    for site, own in sites:
        inputs[site.statement] = _unwind(draft, site, own)
        _require_only_library_steps(own)
        for each in site.steps:
            require_unconditional(each.statement or site.statement, site.statement)
    steps = {step.statement for site, _ in sites for step in site.steps if step.statement}
    users = {*steps, *inputs}
    unused = all(
        each in users or (name in syntax.reads(step.node) and syntax.only_shows(each.node))
        for step in steps
        for name in syntax.changes(step.node) | syntax.fitted(step.node)
        for each in source.readers(name, step)
    )
    copies: dict[tuple[Statement, str], str] = {}
    for site, _ in sites:
        x, y, columns = inputs[site.statement]
        start = min(
            (step.statement for step in site.steps if step.statement), key=lambda s: s.order, default=None
        )
        for given, earlier, suffix in ((site.x, x, columns), (site.y, y, "")):
            text = source.text(earlier)
            passed = [start, *source.between(start, site.statement)] if start and earlier is not given else []
            changing = [each for each in passed if syntax.changes(each.node) & syntax.reads(earlier)]
            if start and any(not unused or each not in steps for each in changing):
                if (start, text) not in copies:
                    copies[start, text] = name = draft.fresh(
                        f"{(syntax.root(earlier) or 'rows').removeprefix('self.')}_original"
                    )
                    draft.insert_before(start, _KEPT, f"{name} = {source.operand(earlier)}.copy()")
                text = copies[start, text]
            draft.replace(given, text + suffix)
        wrap(draft, site, done_outside=not unused)
    for step in steps if unused else ():
        draft.remove(step, _MOVED)
    return without_unused(source, draft.apply())


def replace_with_library_steps(source: Source, fault: Fault) -> Source:
    """For steps on the program's main table: take them out there, and put the library's equals in the pipeline."""
    draft, sites = Draft(source), _sites(source, fault)
    for site, own in sites:
        for subject in sorted(own.subjects, key=lambda each: each.moment):
            alone = only(own, subject)
            require_unconditional(source.at(subject.place), site.statement)
            if isinstance(subject, Resampling) and subject.sampler is None:
                undo_by_hand(draft, source.at(subject.place), _MOVED)
                site.steps.append(Step(random_sampler(draft, alone, subject, site.user), samples=True))
            elif isinstance(subject, Resampling):
                sampler = SamplerCall.of(source.at(subject.place))
                sampler.undo(draft, _MOVED)
                site.steps.append(Step(usable_at(draft, syntax.receiver(sampler.call), site.user), True))
            else:
                site.steps.append(Step(_column_step(draft, alone, subject, site.user)))
        site.steps = list(dict.fromkeys(site.steps))
        if site.fit and site.transforms and any(map(split_events, own.cases)):
            raise CannotRepair("the test rows would go through the step twice")
        wrap(draft, site, done_outside=False)
    for subject in fault.subjects:
        if isinstance(subject, Resampling):
            keep_for_other_models(draft, only(fault, subject))
    return without_unused(source, draft.apply())


def join_the_model(source: Source, fault: Fault) -> Source:
    """Put a transformer in one pipeline with each model. That suits any kind of split, such as a loop over folds."""
    statement, draft = source.at(fault.cause.place), Draft(source)
    targets, value = syntax.assigned(statement.node), getattr(statement.node, "value", None)
    call = syntax.unconverted(value) if value else None
    if (
        len(targets) != 1
        or not isinstance(targets[0], ast.Name)
        or not isinstance(call, ast.Call)
        or not call.args
    ):
        raise CannotRepair("the step's result is not assigned to one variable")
    if any(source.readers(name, statement) for name in syntax.fitted(statement.node)):
        raise CannotRepair("other code uses the fitted step too")
    require_unsaved(source, statement)
    for place in fault.fit_places():
        model = source.definition(syntax.receiver(source.call_at(place, "fit")))
        user = source.owner(model)
        require_unconditional(statement, user)
        step = _transformer(draft, call, user)
        if step is None or not isinstance(model, ast.Call):
            raise CannotRepair("the call that makes the model was not found")
        if syntax.called(model) == "make_pipeline":
            draft.replace(model.args[0], f"{step}, {source.text(model.args[0])}")
        else:
            maker = draft.imported(user, "sklearn.pipeline", "make_pipeline", or_from="imblearn.pipeline")
            draft.replace(model, f"{maker}({step}, {source.text(model)})")
        draft.explain(user, "In a pipeline, the step is fitted with the model, on its training rows alone.")
    step_input = fault.subjects[0]
    as_array = value is call and isinstance(step_input, FittedStep) and step_input.x.form.kind == "frame"
    rows = f"{source.operand(call.args[0])}.to_numpy()" if as_array else source.text(call.args[0])
    why = "The step that was here is now in a pipeline with the model."
    if rows == targets[0].id:
        draft.remove(statement, why)
    elif value is not None:
        draft.replace(value, rows)
        draft.explain(statement, why)
    return draft.apply()


def resample_after_the_split_and_in_folds(source: Source, fault: Fault) -> Source:
    """For a program that cross-validates its test part too, which gets no resampled rows once the sampler has moved."""
    draft = Draft(source)
    on_test = [
        site_of(source, each.validation, each.searched)
        for each in (case.evaluation for case in fault.cases)
        if each.validation and each.side and each.side.test
    ]
    if not on_test:
        raise DoesNotApply
    for site in {each.statement: each for each in on_test}.values():
        site.steps.append(Step(sampler_or_none(draft, fault, site.user), samples=True))
        wrap(draft, site, done_outside=False)
    return resample_after_the_split(draft.apply(), fault)


def only(fault: Fault, subject: FittedStep | Resampling) -> Fault:
    """A fault with just one of its steps."""
    touched = [(case, cause) for case, cause in fault.touched if subject in cause.subjects]
    return replace(fault, touched=[(case, replace(cause, subjects=[subject])) for case, cause in touched])


def _sites(source: Source, fault: Fault) -> list[tuple[Site, Fault]]:
    """Each cross-validation or search of a fault, with its own share of the causes."""
    found: dict[Statement, tuple[Site, Fault]] = {}
    tables = [case.evaluation.table for case in fault.cases]
    for case, cause in fault.touched:
        assert case.evaluation.validation is not None
        site = _site(source, case.evaluation.validation, case.evaluation.searched)
        site, own = found.get(site.statement, (site, Fault([], fault.history)))
        found[site.statement] = site, Fault([*own.touched, (case, cause)], fault.history)
        for other in fault.history.scores:
            if (
                isinstance(other, Validated)
                and fault.history.models[other.fit].x not in tables
                and other.place == case.evaluation.validation.place
                and _site(source, other, case.evaluation.searched).statement is site.statement
            ):
                raise CannotRepair("the same line also cross-validates a table that did not have this step")
    return list(found.values())


def _require_only_library_steps(fault: Fault) -> None:
    """Raise CannotRepair if a column was changed by other code after the first step, such as by a function in place."""
    first = min(fault.subjects, key=lambda each: each.moment)
    given = set((first.result if isinstance(first, Resampling) else first.x).variables)
    for case in fault.cases:
        columns = case.evaluation.table.variables
        for each in set(upstream(columns)) - set(upstream(given)):
            if not (each.made_by and each.made_by.learnt):
                raise CannotRepair("the table is changed by hand between the step and the cross-validation")


def site_of(source: Source, validation: Validated, searched: bool, passed_in: bool = False) -> Site:
    """The call that made a cross-validation or fitted a search. With `passed_in`, the search may be a parameter."""
    place = validation.place
    if searched:
        fit = source.call_at(place, "fit")
        search, function = syntax.receiver(fit), source.owner(fit).scope
        name = syntax.name_of(search)
        if (
            passed_in
            and function
            and name in parameters(function)
            and not source.last_change(name, source.owner(fit))
        ):
            outer = source.call_at(place.caller, getattr(function.node, "name", ""))
            search = given_to(function, outer, name or "") or search
        searches = _searches(source, search)
        models = [model for each in searches if (model := syntax.argument(each, 0, "estimator"))]
        if not searches or len(models) < len(searches):
            raise CannotRepair("the call that makes the search was not found")
        user = min(map(source.owner, searches), key=lambda each: each.order)
        return Site(source.owner(fit), user, models, *syntax.features_and_labels(fit), searches, fit)
    call = source.call_at(place, *VALIDATING)
    return _plain_site(
        source.owner(call), syntax.argument(call, 0, "estimator"), *syntax.features_and_labels(call, 1)
    )


def _site(source: Source, validation: Validated, searched: bool) -> Site:
    """A cross-validation's own call, or else the call of a function that only passes its parameters on to it."""
    site, caller = site_of(source, validation, searched), validation.place.caller
    function, given = site.statement.scope, [syntax.name_of(each) for each in (*site.models, site.x, site.y)]
    if searched or caller is None or function is None or not set(given) <= set(parameters(function)):
        return site
    outer = source.call_at(caller, getattr(function.node, "name", ""))
    return _plain_site(source.owner(outer), *(given_to(function, outer, name or "") for name in given))


def _plain_site(statement: Statement, *arguments: ast.expr | None) -> Site:
    estimator, x, y = arguments
    if estimator is None or x is None or y is None:
        raise CannotRepair("the cross-validation's model and table are not plain arguments")
    return Site(statement, statement, [estimator], x, y)


def _searches(source: Source, search: ast.expr) -> list[ast.Call]:
    """The calls that make a search. There are several if its variable loops over a list or a dictionary of them."""
    made = source.definition(search)
    loop = source.last_change(syntax.name_of(search), source.owner(search))
    if loop is not None and isinstance(loop.node, ast.For):
        over = loop.node.iter
        if isinstance(over, ast.Call) and syntax.called(over) in ("items", "values"):
            over = syntax.receiver(over)
        written = source.definition(over)
        entries = written.values if isinstance(written, ast.Dict) else getattr(written, "elts", [])
        found = [
            source.definition(each.elts[-1] if isinstance(each, ast.Tuple) else each) for each in entries
        ]
    else:
        found = [made]
    return [each for each in found if isinstance(each, ast.Call)]


def _unwind(draft: Draft, site: Site, fault: Fault) -> tuple[ast.expr, ast.expr, str]:
    """Fill `site.steps`. Returns the features and labels before those steps, and code to put after the features."""
    source, x, y, columns = draft.source, site.x, site.y, ""
    blamed = [source.at(cause.place) for _, cause in fault.touched]
    if not all(each.beside(site.statement) for each in blamed):
        raise CannotRepair("the step and the cross-validation are in different functions")
    first, at = min(each.order for each in blamed), site.statement
    while True:
        value, statement = syntax.unconverted(x), None
        if name := syntax.name_of(value):
            statement = source.last_change(name, at)
            if statement is None or statement.order < first:
                break
            if syntax.calls(statement.node, SAMPLING):
                sampler = SamplerCall.of(statement)
                code = usable_at(draft, syntax.receiver(sampler.call), site.user)
                site.steps.insert(0, Step(code, True, statement))
                x, y, at = sampler.x, sampler.y, statement
                continue
            if (assigned := syntax.value_of(statement.node, name)) is None:
                raise CannotRepair("the table is changed in place between the step and the cross-validation")
            value, at = syntax.unconverted(assigned), statement
        if syntax.name_of(value):
            x = value
            site.steps[:0] = [Step("", statement=statement)]
        elif isinstance(value, ast.Subscript) and (chosen := _selector(draft, fault, site, value)):
            x, columns = value.value, chosen[1]
            site.steps.insert(0, Step(chosen[0], statement=statement))
        elif (
            isinstance(value, ast.Call)
            and value.args
            and (transformer := _transformer(draft, value, site.user))
        ):
            x = value.args[0]
            site.steps.insert(0, Step(transformer, statement=statement))
        elif statement is None and site.steps:
            break
        else:
            raise CannotRepair("the table is changed by hand between the step and the cross-validation")
    if not any(step.code for step in site.steps):
        raise CannotRepair("the step does not lie on the way to the cross-validation's table")
    return x, y, columns


def _transformer(draft: Draft, call: ast.Call, user: Statement) -> str | None:
    """Code for the estimator behind a call that transforms a table, or None if it is another kind of call."""
    name = syntax.called(call) or ""
    if name in SCALING_FUNCTIONS and not call.keywords:
        return f"{draft.imported(user, 'sklearn.preprocessing', SCALING_FUNCTIONS[name])}()"
    if name not in ("fit_transform", "transform"):
        return None
    estimator = syntax.receiver(call)
    if isinstance(estimator, ast.Call) and syntax.called(estimator) == "fit":
        estimator = syntax.receiver(estimator)
    return usable_at(draft, estimator, user)


def _selector(draft: Draft, fault: Fault, site: Site, picked: ast.Subscript) -> tuple[str, str] | None:
    """For columns that were picked by a ranking: code for a selector, and code that leaves the label's column out."""
    chosen = [
        each for case in fault.cases for each in case.selections if each.ranking.learnt in fault.subjects
    ]
    if not chosen:
        return None
    source, ranking = draft.source, chosen[0].ranking
    ranked = [each.name for each in chosen[0].candidates]
    columns = "" if len(ranked) == len(ranking.learnt.x.columns) else f"[{literal(ranked)}]"
    fits = syntax.calls(source.at(ranking.learnt.place).node, FITTING)
    if fits and ranking.support is not None:
        return usable_at(draft, syntax.receiver(fits[0]), site.user), columns
    if ranking.learnt.name not in ("corr", "corrwith"):
        return None
    # For two classes, the F test ranks columns as their absolute correlation with the label does.
    best = draft.imported(site.user, "sklearn.feature_selection", "SelectKBest")
    if columns and len(ranked) + 1 == len(ranking.learnt.x.columns):
        columns = f'.select_dtypes(["number", "bool"]).drop(columns={literal(fault.label)})'
    return f"{best}(k={len(chosen[0].chosen)})", columns


def _column_step(draft: Draft, fault: Fault, step: FittedStep, user: Statement) -> str:
    """Take out a step that changes some columns of a table, and return code for its equal in a pipeline."""
    source, made, model = draft.source, made_variables(fault), fault.cases[0].evaluation.model
    names = [each.name for each in made]
    if not made or model is None or not set(names) <= set(model.x.form.names or ()):
        raise CannotRepair("the step's columns are renamed or dropped before the cross-validation")
    first, application = source.at(step.place), made[0].made_by
    assert application is not None
    if step.fitted is not None:
        code = usable_at(draft, syntax.receiver(source.call_at(step.place, *FITTING)), user)
    else:
        code = _library_equal(draft, application.rule, user)
    _undo_column_step(draft, first, names, application.inputs[0].name if step.fitted is None else names[0])
    columns = draft.imported(user, "sklearn.compose", "make_column_transformer")
    options = 'remainder="passthrough", verbose_feature_names_out=False'
    return f'{columns}(({code}, {literal(names)}), {options}).set_output(transform="pandas")'


def _undo_column_step(draft: Draft, first: Statement, names: list[object], earlier: object) -> None:
    """Edit the step that starts at `first` so that its columns keep the values of the column that it was given."""
    source = draft.source
    for statement in (first, *source.dependents(first)):
        for call in syntax.calls(statement.node, ("assign",)):
            if column := next((each for each in call.keywords if [each.arg] == names), None):
                require_unsaved(source, statement)
                draft.replace(column.value, f"lambda rows: rows[{literal(earlier)}]")
                draft.explain(statement, _MOVED)
                return
    writing = next(
        (
            each
            for each in (first, *source.dependents(first))
            if syntax.changes(each.node) - syntax.binds(each.node)
        ),
        None,
    )
    if writing is None or writing.parent is not first.parent:
        raise CannotRepair("the statement that writes the step's columns was not found")
    require_unsaved(source, writing)
    targets = syntax.assigned(writing.node)
    if earlier != names[0] and targets and isinstance(writing.node, ast.Assign):
        draft.replace(writing.node.value, f"{syntax.root(targets[0])}[{literal(earlier)}]")
        draft.explain(writing, _MOVED)
    else:
        draft.remove(writing, _MOVED)


def _library_equal(draft: Draft, rule: ColumnRule | None, user: Statement) -> str:
    """Code for the scikit-learn step that does what a step by hand did."""
    if isinstance(rule, Fill) and not rule.zeros:
        strategy = "most_frequent" if rule.statistic == "mode" else rule.statistic
        return f'{draft.imported(user, "sklearn.impute", "SimpleImputer")}(strategy="{strategy}")'
    scalers = {"mean": "StandardScaler", "min": "MinMaxScaler", "median": "RobustScaler"}
    if isinstance(rule, ManualScaling) and rule.centre in scalers:
        return f"{draft.imported(user, 'sklearn.preprocessing', scalers[rule.centre])}()"
    if isinstance(rule, GroupMean | GroupCounts):
        return f"{draft.imported(user, 'sklearn.preprocessing', 'TargetEncoder')}()"
    raise CannotRepair("scikit-learn has no step that does the same")


def wrap(draft: Draft, site: Site, done_outside: bool) -> None:
    """Put the site's steps and its models in pipelines. With `done_outside`, the program still does them itself too."""
    source, steps = draft.source, [each for each in site.steps if each.code]
    module = "imblearn.pipeline" if any(each.samples for each in steps) else "sklearn.pipeline"
    named = site.fit is not None or any(each.several for each in steps)
    maker = draft.imported(
        site.user, module, "Pipeline" if named else "make_pipeline", or_from="imblearn.pipeline"
    )
    names = ["sampler" if each.samples else "prepare" for each in steps]
    names = [name if names.count(name) == 1 else f"{name}_{number}" for number, name in enumerate(names, 1)]
    for model in site.models:
        codes = [*(each.code for each in steps), source.text(model)]
        pairs = [f'("{name}", {code})' for name, code in zip([*names, _MODEL], codes, strict=True)]
        pairs[:-1] = [each.code if each.several else pair for each, pair in zip(steps, pairs, strict=False)]
        draft.replace(model, f"{maker}([{', '.join(pairs)}])" if named else f"{maker}({', '.join(codes)})")
        draft.explain(source.owner(model), _WHY)
    for search in site.searches:
        _prefix_settings(draft, search)
    if site.fit is not None:
        _unwrap_results(draft, site, site.fit, done_outside)


def _prefix_settings(draft: Draft, search: ast.Call) -> None:
    """Address a search's settings to the model within its pipeline."""
    source = draft.source
    grid = syntax.argument(search, 1, "param_grid", "param_distributions", "search_spaces")
    if grid is None:
        raise CannotRepair("the search's settings are not a plain argument")
    written = source.definition(grid)
    shared = written is not grid and len(source.readers(ast.unparse(grid), source.owner(written))) > 1
    tables = written.elts if isinstance(written, ast.List) else [written]
    keys = [key for each in tables if isinstance(each, ast.Dict) for key in each.keys]
    if shared or not keys or not all(isinstance(key, ast.Constant) for key in keys):
        one = "grid" if isinstance(written, ast.List) else source.operand(grid)
        prefixed = f'{{"{_MODEL}__" + name: values for name, values in {one}.items()}}'
        draft.replace(
            grid,
            f"[{prefixed} for grid in {source.text(grid)}]"
            if one == "grid" and tables != [written]
            else prefixed,
        )
        return
    for key in filter(None, keys):
        text = source.text(key)
        draft.replace(key, f"{text[0]}{_MODEL}__{text[1:]}")


def _unwrap_results(draft: Draft, site: Site, fit: ast.Call, done_outside: bool) -> None:
    """Take the pipeline out of a fitted search's results, so that all later code can use the search as before."""
    source, statement = draft.source, site.statement
    attributes = [
        node
        for each in source.statements
        for node in syntax.own_nodes(each.node)
        if isinstance(node, ast.Attribute)
    ]
    used = {each.attr for each in attributes}
    refits = all(getattr(syntax.argument(each, None, "refit"), "value", True) for each in site.searches)
    model = ""
    if site.transforms and done_outside:
        # Later rows go through the program's own steps, so the model must be fitted on the result of those.
        model = f"[-1].fit({source.text(site.x)}, {source.text(site.y)})"
    elif "best_estimator_" in used and not (site.transforms and used & {*PREDICTING, "score"}):
        model = "[-1]"
    # A model with `warm_start` would keep what it learnt in the pipeline, so a copy of it is fitted.
    warm = ".fit(" in model and any("warm_start" in text for text in source.texts.values())
    if getattr(statement.node, "value", None) is not fit or isinstance(statement.node, ast.Return):
        taken = next((each for each in attributes if each.value is fit), None)
        if taken is not None and taken.attr == "best_estimator_" and not (site.only_if or warm):
            draft.append(taken, model)
        elif site.only_if or (site.transforms and getattr(taken, "attr", None) != "best_score_"):
            raise CannotRepair("the fitted search is used in the same statement that fits it")
        return
    search = source.text([*syntax.assigned(statement.node), syntax.receiver(fit)][0])
    best = f"{search}.best_estimator_{model}"
    if warm and refits:
        clone = draft.imported(statement, "sklearn.base", "clone")
        best = f"{clone}({search}.best_estimator_[-1]){model.removeprefix('[-1]')}"
    lines = [f"{search}.best_estimator_ = {best}"] if model and refits else []
    for name in sorted(used & {"best_params_", "cv_results_"}):
        renamed = f'{{key.replace("{_MODEL}__", "", 1): value for key, value in {search}.{name}.items()}}'
        lines.append(f"{search}.{name} = {renamed}")
    if lines and site.only_if:
        lines = [f"if {site.only_if}:", *(f"    {line}" for line in lines)]
    if lines:
        why = "Keep only the model in the search's results, so that later code can use them as before."
        draft.insert_after(statement, why, *lines)
