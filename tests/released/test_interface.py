"""trueup still offers everything that its first release did.

`interface_1.json` was recorded from that release. Never edit or regenerate it: users rely on what it lists.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

from tests.released import inputs, interface
from tests.released.command_line import root_command, run
from tests.released.comparison import differences

RELEASED = json.loads((Path(__file__).parent / "interface_1.json").read_text(encoding="utf-8"))
STATUS = RELEASED["exit_statuses"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def added(kind, released, today):
    return [each for name, each in today[kind].items() if name not in released[kind]]


def test_every_command_and_flag_remains():
    today = json.loads(json.dumps(interface.commands()))
    # What was required may become optional, as `trace`'s program is beside `-m`, and a flag may become repeatable.
    widened = ("required: saved True, now False", "repeats: saved False, now True")
    changed = differences(RELEASED["commands"], today)
    assert [each for each in changed if not each.endswith(widened)] == []
    for name, released in RELEASED["commands"].items():
        new = added("flags", released, today[name]) + added("arguments", released, today[name])
        assert not any(each["required"] for each in new), f"`{name}` requires something new"


@pytest.mark.parametrize("name", RELEASED["commands"])
@pytest.mark.parametrize("flag", RELEASED["help_flags"])
def test_every_command_has_help(name, flag):
    status, output, _ = run(flag if name == "trueup" else f"{name} {flag}")
    assert (status, "Usage" in output) == (0, True)


@pytest.mark.parametrize("name", RELEASED["config_keys"])
@pytest.mark.parametrize("separator", ["-", "_"])
def test_every_config_key_still_sets_its_parameter(name, separator):
    root = root_command()
    command = root.commands[name]
    keys = RELEASED["config_keys"][name]
    required = {key: value for key, value in keys.items() if key in RELEASED["required_config_keys"][name]}

    def parsed(settings):
        lines = [f"{key.replace('-', separator)} = {json.dumps(value)}" for key, value in settings.items()]
        Path("trueup.toml").write_text("\n".join([f"[{name}]", *lines]), encoding="utf-8")
        parent = root.context_class(root, info_name="trueup")
        return command.make_context(name, ["--config", "trueup.toml"], parent=parent).params

    before = parsed(required)
    for key, value in keys.items():
        other = "other" if key in required else value
        assert parsed(required | {key: other}) != before, f"`{key}` changes nothing"


def test_every_python_name_and_parameter_remains():
    released, today = RELEASED["python"], interface.python()
    assert list(differences(released, today)) == []
    for name in released["functions"]:
        new = added(name, released["functions"], today["functions"])
        assert all(each["default"] != "<required>" for each in new), f"`{name}` requires something new"


def test_the_extension_still_adds_its_magics():
    program = (
        "import json; from IPython import InteractiveShell; shell = InteractiveShell.instance();"
        "shell.run_line_magic('load_ext', 'trueup');"
        "print(json.dumps({kind: list(names) for kind, names in shell.magics_manager.magics.items()}))"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(Path.cwd()))
        magics = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert [name for name in RELEASED["cell_magics"] if name not in magics["cell"]] == []


def test_every_check_is_still_listed_and_explained():
    assert set(RELEASED["checks"]) - set(interface.checks()) == set()
    assert [name for name in RELEASED["checks"] if run(f"explain {name}")[0] != 0] == []


@pytest.mark.parametrize("name", RELEASED["fields"])
def test_every_json_field_remains(name):
    assert sorted(set(RELEASED["fields"][name]) - set(interface.fields(name))) == []


def test_the_exit_statuses_keep_their_meanings():
    inputs.write("table.csv", inputs.faulty_customers())
    Path("broken.py").write_text("raise ValueError\n", encoding="utf-8")
    lines = {
        "done": "audit table.csv --target churn --data-only --jobs 1 --fail-on never",
        "finding": "audit table.csv --target churn --data-only --jobs 1",
        "bad usage": "audit table.csv",
        "bad input": "audit absent.csv --target churn",
        "program failed before a score": "trace broken.py",
    }
    assert {case: run(line)[0] for case, line in lines.items()} == {case: STATUS[case] for case in lines}


def test_an_interrupted_command_keeps_its_exit_status(monkeypatch):
    inputs.write("table.csv", inputs.customers())
    # Ctrl-C arrives while the first model is being fitted.
    monkeypatch.setattr(LogisticRegression, "fit", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    assert run("audit table.csv --target churn --model logistic --jobs 1")[0] == STATUS["interrupted"]
