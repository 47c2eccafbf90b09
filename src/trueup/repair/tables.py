"""Repairs of the table that is split: copies of rows, rows of one group, and columns that leak the label."""

import ast
from collections.abc import Callable

from trueup.repair import syntax
from trueup.repair.draft import Draft
from trueup.repair.faults import VALIDATING, Fault, Split, rows_of, split_events, split_of
from trueup.repair.source import Source, Statement
from trueup.repair.syntax import CannotRepair, literal
from trueup.repair.training_rows import training_rows_statement
from trueup.tracing.events import Validated
from trueup.tracing.judge.causes import JudgedEvaluation
from trueup.tracing.lineage.graph import TableNode

_UNKNOWN = "The dropped column is not known at prediction time."


def keep_copies_apart(source: Source, fault: Fault) -> Source:
    """Leave the copies of test rows out of training, or keep equal rows in one fold."""
    draft, case = Draft(source), fault.cases[0]
    if (validation := case.evaluation.validation) is not None:
        call, x = _validating_call(source, validation)
        pandas = draft.imported(source.owner(call), "pandas")
        rows = f"{pandas}.util.hash_pandas_object({pandas}.DataFrame({source.text(x)}), index=False)"
        _fold_by_group(
            draft,
            call,
            validation,
            rows,
            "Equal rows stay in one fold, so that no scored row was trained on.",
        )
        return draft.apply()
    split, model = _split(source, fault, case), case.evaluation.model
    pandas, part = draft.imported(split.statement, "pandas"), split.features
    fed = list(model.x.form.names or ()) if model else []
    if model and fed and model.compared:
        fed = [name for position, name in enumerate(fed) if position in model.compared]
    whole = list(part.form.names or ())
    columns = f"[{literal(fed)}]" if fed and set(fed) < set(whole) else ""
    train, test = (
        f"{side}{columns}" if part.form.kind == "frame" else f"{pandas}.DataFrame({side})"
        for side in (part.train, part.test)
    )
    trained = [each.train for each in split.parts]
    copies, rows = draft.fresh("copies"), f"{pandas}.MultiIndex.from_frame"
    draft.insert_after(
        split.statement,
        "Leave the copies of test rows out of training, so that the test rows stay unseen.",
        f"{copies} = {rows}({train}).isin({rows}({test}))",
        f"{', '.join(trained)} = {', '.join(f'{each}[~{copies}]' for each in trained)}",
    )
    return draft.apply()


def keep_groups_together(source: Source, fault: Fault) -> Source:
    draft, case, column = Draft(source), fault.cases[0], fault.cause.name
    why = f"All rows with one `{column}` stay on one side, so that the scored ones are new to the model."
    why = " ".join(why.splitlines())
    if (validation := case.evaluation.validation) is not None:
        call, x = _validating_call(source, validation)
        _fold_by_group(draft, call, validation, _groups(draft, fault, case.evaluation.table)(x), why)
        return draft.apply()
    split = _split(source, fault, case)
    groups = _groups(draft, fault, split.table)
    options = {each.arg: source.text(each.value) for each in split.call.keywords}
    if "train_size" not in options:
        options.setdefault("test_size", "0.25")
    kept = "".join(
        f", {name}={options[name]}" for name in ("test_size", "train_size", "random_state") if name in options
    )
    # A step that learns from this split's training rows must get those of the new split.
    early = training_rows_statement(source, split)
    train, whole = draft.fresh("train_rows"), split.features.whole
    if early is not None:
        train = ast.unparse(syntax.assigned(early.node)[0])
        whole = syntax.calls(early.node, ("len",))[0].args[0]
        draft.remove(early)
    sides = train, draft.fresh("test_rows")
    splitter = draft.imported(early or split.statement, "sklearn.model_selection", "GroupShuffleSplit")
    positions = f"next({splitter}(1{kept}).split({source.text(whole)}, groups={groups(whole)}))"
    draft.insert_before(early or split.statement, why, f"{', '.join(sides)} = {positions}")
    parts = (rows_of(source.operand(part.whole), part.form, rows) for part in split.parts for rows in sides)
    draft.replace(split.call, ", ".join(parts))
    return draft.apply()


def drop_from_the_features(source: Source, fault: Fault) -> Source:
    """Drop a column from the table that is split or cross-validated."""
    draft, column = Draft(source), fault.cause.name
    for case in fault.cases:
        if (events := split_events(case)) or case.evaluation.validation is None:
            part = (
                split_of(source, events[0], fault.history).features
                if events
                else _split(source, fault, case).features
            )
            table, form = part.whole, part.form
        else:
            table, form = _validating_call(source, case.evaluation.validation)[1], case.evaluation.table.form
        if column not in (form.names or ()) or not isinstance(table, ast.Name):
            raise CannotRepair("the table that is split does not have the column under its name")
        defined = source.last_change(table.id, source.owner(table))
        if defined is None:
            raise CannotRepair("the table that is split is a parameter")
        _drop_after(draft, defined.outermost(source.owner(table)), table.id, column)
    return draft.apply()


def drop_above_the_split(source: Source, fault: Fault) -> Source:
    """Drop a column on the line above the split, for a program that draws or prints it before."""
    draft = Draft(source)
    for split in _splits_with_the_column(source, fault):
        if (table := syntax.name_of(split.features.whole)) is None:
            raise CannotRepair("the table that is split is not a variable")
        line = f"{table} = {table}.drop(columns={literal(fault.cause.name)})"
        draft.insert_before(split.statement, _UNKNOWN, line)
    return draft.apply()


def drop_at_the_split(source: Source, fault: Fault) -> Source:
    """Drop a column only in the call that splits, for a program that still draws or prints it afterwards."""
    draft = Draft(source)
    for split in _splits_with_the_column(source, fault):
        draft.append(split.features.whole, f".drop(columns={literal(fault.cause.name)})")
        draft.explain(split.statement, _UNKNOWN)
    return draft.apply()


def drop_from_the_file(source: Source, fault: Fault) -> Source:
    """Drop a column as soon as its file is read."""
    draft = Draft(source)
    statement, table, _ = _read(source, fault)
    _drop_after(draft, statement, table, fault.cause.name)
    return draft.apply()


def _splits_with_the_column(source: Source, fault: Fault) -> list[Split]:
    first = {events[0].place: events[0] for case in fault.cases if (events := split_events(case))}
    splits = [split_of(source, event, fault.history) for event in first.values()]
    if any(fault.cause.name not in (each.features.form.names or ()) for each in splits):
        raise CannotRepair("the table that is split does not have the column under its name")
    return splits


def _drop_after(draft: Draft, statement: Statement, table: str, column: str) -> None:
    draft.insert_after(statement, _UNKNOWN, f"{table} = {table}.drop(columns={literal(column)})")


def _split(source: Source, fault: Fault, case: JudgedEvaluation) -> Split:
    events = [each for each in split_events(case) if each.place == case.evaluation.split_place]
    if not events:
        raise CannotRepair("the rows are not split by `train_test_split`")
    return split_of(source, events[0], fault.history)


def _read(source: Source, fault: Fault) -> tuple[Statement, str, TableNode]:
    """The statement that reads the file with the fault's column, its variable and its table."""
    for table, _ in fault.history.read:
        if fault.cause.name in (table.form.names or ()) and table in fault.cases[0].evaluation.table.ancestry:
            statement = source.at(table.place)
            targets = syntax.assigned(statement.node)
            if len(targets) == 1 and (name := syntax.name_of(targets[0])):
                return statement, name, table
    raise CannotRepair(f"the statement that reads `{fault.cause.name}` was not found")


def _groups(draft: Draft, fault: Fault, table: TableNode) -> Callable[[ast.expr], str]:
    """Keep the group's column when its file is read. Returns what gives code for its values at the rows of `table`."""
    statement, name, read = _read(draft.source, fault)
    kept, pattern = draft.fresh("groups"), fault.cause.facts.get("pattern")
    key = (
        f".astype(str).str.extract({literal(f'({pattern})')}).iloc[:, {int('(' in pattern.replace('(?', ''))}]"
        if pattern
        else ""
    )
    why = "Keep each row's group for the split below."
    draft.insert_after(statement, why, f"{kept} = {name}[{literal(fault.cause.name)}]{key}")
    if table.origins.tolist() == read.origins.tolist():
        return lambda _: kept
    if table.form.kind != "frame":
        raise CannotRepair("rows are removed or reordered before the split, and the table has lost its index")
    return lambda rows: f"{kept}.loc[{draft.source.operand(rows)}.index]"


def _validating_call(source: Source, validation: Validated) -> tuple[ast.Call, ast.expr]:
    """The call of a cross-validation or of a search's `fit`, and its features."""
    call = source.call_at(validation.place, *VALIDATING, "fit")
    return call, syntax.features_and_labels(call, int(syntax.called(call) != "fit"))[0]


def _fold_by_group(draft: Draft, call: ast.Call, validation: Validated, groups: str, why: str) -> None:
    source = draft.source
    with_folds = source.definition(syntax.receiver(call)) if syntax.called(call) == "fit" else call
    if not isinstance(with_folds, ast.Call):
        raise CannotRepair("the call that makes the search was not found")
    splitter = draft.imported(source.owner(with_folds), "sklearn.model_selection", "StratifiedGroupKFold")
    draft.set_keyword(with_folds, "cv", f"{splitter}({min(len(validation.folds), 10)})")
    draft.set_keyword(call, "groups", groups)
    draft.explain(source.owner(with_folds), why)
