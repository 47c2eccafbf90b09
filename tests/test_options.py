"""The command line, the Python functions and the records of options agree, and each rule has one message."""

import inspect
from dataclasses import MISSING, fields
from typing import Literal, get_args, get_origin, get_overloads, get_type_hints

import numpy as np
import pytest

import trueup
from tests.released.interface import commands
from trueup.arguments import as_options
from trueup.commands.study.published import SPECS
from trueup.models.bank import BANK
from trueup.models.imbalance import SAMPLERS
from trueup.options.audit import AuditOptions
from trueup.options.monitor import MonitorOptions
from trueup.options.score import ReadoutOptions, ScoreOptions
from trueup.options.shared import MODEL_NAMES, SplitOptions
from trueup.options.snapshots import SnapshotsOptions
from trueup.options.study import SAMPLER_NAMES, StudyOptions
from trueup.options.trace import TraceOptions
from trueup.options.uplift import UpliftOptions

RECORDS = {
    "audit": AuditOptions,
    "score": ScoreOptions,
    "readout": ReadoutOptions,
    "monitor": MonitorOptions,
    "uplift": UpliftOptions,
    "trace": TraceOptions,
    "study": StudyOptions,
    "snapshots": SnapshotsOptions,
}
# None of these files exists, so a rule that is applied only after reading would give another message.
INPUTS = {
    "audit": {"table": "absent.csv"},
    "score": {"policy": "absent.json", "table": "absent.csv"},
    "monitor": {"policy": "absent.json", "table": "absent.csv"},
    "readout": {"contacts": "absent.csv", "outcomes": "absent.csv"},
    "uplift": {"table": "absent.csv"},
    "trace": {"program": "absent.py"},
    "study": {"table": "absent.csv"},
    "snapshots": {"spec": "absent.toml"},
}
REQUIRED = {
    "audit": {"target": "y"},
    "score": {"out": "list.csv"},
    "readout": {"target": "y"},
    "monitor": {},
    "uplift": {"target": "y", "arm": "arm", "control": "none"},
    "trace": {},
    "snapshots": {},
    "study": {"target": "y"},
}
PYTHON_ONLY = {"progress", "cache", "config"}
COMMAND_LINE_ONLY = {
    "--json",
    "--verbose",
    "-v",
    "--fail-on",
    "--format",
    "--config",
    "--no-header",
    "--ask",
    "-m",
}
FLAGS = {name: command["flags"] for name, command in commands().items()}

every_command = pytest.mark.parametrize("command", RECORDS)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flag(name):
    return "--" + name.replace("_", "-")


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def python_error(command, given):
    with pytest.raises(trueup.InputError) as raised:
        getattr(trueup, command)(**INPUTS[command], **REQUIRED[command], **given)
    return str(raised.value)


def as_words(command, given):
    flags = [f"{flag(name)}={value}" for name, value in (REQUIRED[command] | given).items()]
    return [command, *INPUTS[command].values(), *flags]


def test_every_command_that_makes_a_report_is_covered():
    assert FLAGS.keys() - {"trueup", "demo", "explain"} == RECORDS.keys()


@every_command
def test_the_function_has_the_records_names_defaults_and_choices(command):
    function, record = getattr(trueup, command), RECORDS[command]
    parameters = inspect.signature(function).parameters
    assert parameters.keys() - INPUTS[command].keys() - PYTHON_ONLY == {each.name for each in fields(record)}
    declared = get_type_hints(record)
    for each in fields(record):
        parameter = parameters[each.name]
        # These two were released with a default of None, where the record has an empty list.
        default = None if each.name in ("model", "predictions") else each.default
        assert parameter.default == (parameter.empty if default is MISSING else default), each.name
        annotation = parameter.annotation
        if isinstance(annotation, str):
            annotation = eval(annotation, inspect.unwrap(function).__globals__)
        assert choices(annotation) == choices(declared[each.name]), each.name


@every_command
def test_the_command_line_has_the_records_names_defaults_and_choices(command):
    flags, declared = FLAGS[command], get_type_hints(RECORDS[command])
    own = [each for each in fields(RECORDS[command]) if each.name != "args"]
    assert flags.keys() - COMMAND_LINE_ONLY == {flag(each.name) for each in own}
    for each in own:
        parsed = flags[flag(each.name)]
        assert parsed["required"] == (each.name in REQUIRED[command]), each.name
        assert parsed["repeats"] == (each.default == ()), each.name
        assert parsed["default"] == (None if each.default in (MISSING, ()) else each.default), each.name
        assert list(parsed["choices"]) == choices(declared[each.name]), each.name


def test_both_forms_of_trace_are_typed_with_their_options():
    block, program = (inspect.signature(each).parameters.keys() for each in get_overloads(trueup.trace))
    assert program == inspect.signature(trueup.trace).parameters.keys()
    assert {each.name for each in fields(SplitOptions)} <= block


@every_command
def test_an_unknown_option_is_an_error(command, run_cli):
    with pytest.raises(trueup.InputError, match="no option `colour`"):
        as_options(RECORDS[command], REQUIRED[command] | {"colour": "red"})
    with pytest.raises(TypeError, match="colour"):
        getattr(trueup, command)(**INPUTS[command], **REQUIRED[command], colour="red")
    status, _, errors = run_cli(*as_words(command, {"colour": "red"}))
    assert (status, "No such option" in errors) == (2, True)


@pytest.mark.parametrize(
    ("given", "sharing", "message"),
    [
        (
            {"seed": -1},
            "audit score trace study",
            "--seed must be a whole number from 0 to 2147483647, not -1.",
        ),
        ({"seed": 2**31}, "audit score trace study", "from 0 to 2147483647, not 2147483648."),
        ({"jobs": 0}, "audit score trace study", "--jobs must be 1 or more, not 0."),
        ({"base_rate": 1}, "audit trace", "--base-rate must be a share between 0 and 1"),
        ({"base_rate": float("nan")}, "audit trace", "--base-rate must be a share between 0 and 1"),
        ({"group_pattern": "a"}, "audit trace", "--group-pattern needs `--group COL`"),
        ({"group": "id", "group_pattern": "("}, "audit trace", "is not a regular expression"),
        ({"horizon": "90d"}, "audit trace", "--horizon needs `--time COL`"),
        ({"horizon": "90d", "time": "@row"}, "audit trace", "--horizon needs `--time COL`"),
        ({"save_rate": 1.5}, "audit score study", "--save-rate must be a share from 0 to 1"),
        ({"capacity": 2.5}, "audit score study", "--capacity must be a share between 0 and 1 or a whole"),
        ({"uptake": 2}, "audit score readout", "--uptake must be a share from 0 to 1"),
        ({"value": 100}, "audit study", "--value needs `--offer-cost`"),
        ({"offer_cost": 5}, "audit study", "--offer-cost needs `--value`"),
        ({"save_rate": 0.3}, "audit study", "--save-rate needs `--value` and `--offer-cost`"),
        ({"seed": 2**31 - 1, "seeds": 2}, "study", "past the largest seed"),
        ({"parts": "leakage,Cost"}, "study", "The cost part needs `--value`"),
        ({"pipelines": "drop"}, "study", "`drop` needs `--probe COL`"),
        ({"control": 0}, "score", "--control must be 1 or more, not 0."),
    ],
)
def test_a_rule_gives_one_message_everywhere_before_anything_is_read(given, sharing, message, run_cli):
    (in_python,) = {python_error(command, given) for command in sharing.split()}
    assert "--" not in in_python
    ((status, _, said),) = {run_cli(*as_words(command, given)) for command in sharing.split()}
    assert status == 2
    assert message in said


def test_the_values_at_the_limits_are_accepted():
    last = StudyOptions(target="y", seed=2**31 - 1, seeds=1, jobs=-1)
    assert (last.seed, last.workers) == (2**31 - 1, None)


def test_a_report_records_only_what_can_change_its_result():
    given = {"target": "y", "drop": "a", "seed": np.int64(3), "jobs": 2, "out": "here", "imbalance": "none"}
    assert as_options(AuditOptions, given).given() == {"target": "y", "drop": ["a"], "seed": 3}


def test_a_stopped_trace_can_drop_its_replay_despite_a_base_rate():
    assert TraceOptions(base_rate=0.02, seed=4).without_replay() == TraceOptions(replay_seconds=0, seed=4)


@pytest.mark.parametrize(
    ("in_help", "registry"),
    [
        (MODEL_NAMES, BANK),
        (MODEL_NAMES, SPECS),
        (SAMPLER_NAMES, SAMPLERS),
    ],
)
def test_the_help_names_exactly_what_exists(in_help, registry):
    assert sorted(in_help) == sorted(registry)
