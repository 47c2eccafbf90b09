import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import trueup
from tests.support import full_run_only
from tests.tables import customers
from trueup.checks.catalogue import checks_of

QUICK = ("--target", "churn", "--model", "logistic")


@pytest.fixture
def table(tmp_path):
    customers(400).write_csv(tmp_path / "customers.csv")
    return tmp_path / "customers.csv"


def test_json_is_alone_on_standard_output_and_is_the_saved_report(run_cli, table, tmp_path):
    status, out, err = run_cli("audit", table, *QUICK, "--json", "--out", tmp_path / "out")
    report = json.loads(out, parse_constant=pytest.fail)
    assert (status, report["schema"], report["run"]["options"]) == (
        0,
        1,
        {"target": "churn", "model": ["logistic"]},
    )
    assert [each["check"] for each in report["checks"]] == [
        check.name for check in checks_of("table") + checks_of("model")
    ]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "report.json",
        "report.html",
        "checklist.md",
        "policy.json",
    }
    assert trueup.Report.load(tmp_path / "out").to_dict() == report
    assert "policy.json" in err


@pytest.mark.parametrize(
    ("leak", "fail_on", "expected"), [(0, "error", 0), (0, "warning", 1), (1, "error", 1), (1, "never", 0)]
)
def test_the_exit_status_follows_fail_on(run_cli, tmp_path, leak, fail_on, expected):
    customers(120).with_columns(x=pl.col("churn") * leak).write_csv(tmp_path / "t.csv")
    assert (
        run_cli("audit", tmp_path / "t.csv", "--target", "churn", "--data-only", "--fail-on", fail_on)[0]
        == expected
    )


def test_a_config_file_gives_defaults_and_a_flag_wins(run_cli, table, tmp_path):
    config = tmp_path / "trueup.toml"
    config.write_text(
        'control = 5\ntarget = "churn"\ndrop = ["usage"]\nvalue = 900\noffer-cost = 50\n[audit]\ndata-only = true\n'
    )
    options = json.loads(run_cli("audit", table, "--config", config, "--offer-cost", "7", "--json")[1])[
        "run"
    ]["options"]
    assert options == {
        "target": "churn",
        "drop": ["usage"],
        "value": "900",
        "offer_cost": "7",
        "data_only": True,
    }
    config.write_text('targte = "churn"')
    status, _, err = run_cli("audit", table, "--config", config)
    assert (status, "Did you mean `target`" in err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--target", "Chrun"], "Did you mean `churn`"),
        (["--drop", "nothing"], "--drop: there is no column `nothing`"),
        (["--value", "100", "--offer-cost", "-5"], "negative"),
        (["--value", "-fee", "--offer-cost", "5"], "negative"),
        (["--value", "__import__('os')", "--offer-cost", "5"], "--value"),
        (["--value", "plan", "--offer-cost", "5"], "`plan`"),
        (["--value", "100 * churn", "--offer-cost", "5"], "cannot depend on the outcome"),
        (["--value", "100"], "--offer-cost"),
        (["--value", "100", "--offer-cost", "5", "--save-rate", "30"], "from 0 to 1"),
        (["--capacity", "0"], "--capacity"),
        (["--capacity", "nan"], "--capacity"),
        (["--expect", "plan=up"], "name one of its levels"),
        (["--expect", "tenure=sideways"], "COL=up"),
        (["--time", "plan"], "not a date"),
        (["--group", "plan"], "3 groups"),
        (["--group", "churn"], "both --target and --group"),
        (["--group", "customer_id", "--group-pattern", "("], "not a regular expression"),
        (["--predictions", "plan"], "must hold numbers"),
        (["--model", "balanced-forest", "--imbalance", "weights"], "twice"),
        (["--jobs", "0"], "--jobs"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_bad_usage_gets_one_message_that_names_the_cause(run_cli, table, arguments, cause):
    status, out, err = run_cli("audit", table, "--target", "churn", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(("churners", "cause"), [(0, "one value"), (6, "in 6 rows, and a holdout")])
def test_too_few_positives_are_counted(run_cli, tmp_path, churners, cause):
    customers(100).with_columns(churn=pl.int_range(100) < churners).write_csv(tmp_path / "t.csv")
    status, _, err = run_cli("audit", tmp_path / "t.csv", *QUICK)
    assert (status, cause in err) == (2, True)


def test_a_missing_file_and_an_unwritable_folder_are_noticed_first(run_cli, table, tmp_path):
    assert "absent.csv" in run_cli("audit", tmp_path / "absent.csv", *QUICK, "--out", tmp_path / "a" / "b")[2]
    assert not (tmp_path / "a").exists()
    assert "Cannot write" in run_cli("audit", tmp_path / "absent.csv", *QUICK, "--out", table / "below")[2]


@pytest.mark.parametrize("words", [("study", "absent.csv", "--target", "churn"), ("trace", "absent.py")])
def test_a_failed_study_or_trace_leaves_no_empty_folder(run_cli, words, tmp_path):
    status, _, message = run_cli(*words, "--out", tmp_path / "a" / "b")
    assert (status, "absent" in message) == (2, True)
    assert not (tmp_path / "a").exists()


def test_out_is_a_folder_even_if_it_is_named_like_a_report(run_cli, table, tmp_path):
    run_cli("audit", table, "--target", "churn", "--data-only", "--out", tmp_path / "run.json")
    assert (tmp_path / "run.json" / "report.json").is_file()


def test_a_full_disk_leaves_the_earlier_files_whole(run_cli, table, tmp_path, monkeypatch):
    out = tmp_path / "out"
    run_cli("audit", table, "--target", "churn", "--data-only", "--out", out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    write = type(out).write_bytes

    def fill_up(path, content):
        if path.name.endswith("checklist.md"):
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(type(out), "write_bytes", fill_up)
    status, _, err = run_cli(
        "audit", table, "--target", "churn", "--data-only", "--drop", "fee", "--out", out
    )
    assert (status, "No space left" in err) == (2, True)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_disk_behind_standard_output_gets_a_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "trueup", "--version"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (
        2,
        "trueup: Cannot write the output: No space left on device.\n",
    )


def test_an_interruption_gets_a_message(run_cli, table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("trueup.commands.audit.protocol.survey", interrupt)
    status, _, err = run_cli("audit", table, *QUICK)
    assert (status, "Interrupted" in err) == (130, True)


def test_users_names_stay_text_in_the_terminal_and_the_checklist(run_cli, tmp_path):
    names = {"tenure": "[bold]a b[/bold]", "calls": "a_b", "usage": "x\x1b[2J", "fee": "fee, net"}
    frame = customers(400).with_columns((pl.col("tenure") / 12).alias("<b>y</b> [30d]")).rename(names)
    frame.write_csv(tmp_path / "_t_.csv")
    status, out, _ = run_cli("audit", tmp_path / "_t_.csv", "--target", "churn", "-v", "--out", tmp_path)
    assert status == 0
    assert "[bold]a b[/bold]" in out
    assert "\x1b" not in out
    checklist = (tmp_path / "checklist.md").read_text(encoding="utf-8")
    assert "`<b>y</b> [30d]`" in checklist
    assert r"\_t\_.csv" in checklist


def test_an_unknown_check_suggests_the_nearest(run_cli):
    assert "`target-leak`" in run_cli("explain", "target-leek")[2]


def test_help_loads_no_numeric_library():
    program = (
        "import sys, contextlib; from trueup.cli.app import main\n"
        "with contextlib.suppress(SystemExit): main(['audit', '--help'])\n"
        "assert not {'numpy', 'polars', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"target" in done.stdout


@full_run_only
def test_the_demo_finds_its_planted_faults_and_ends_with_the_page_and_a_list(run_cli, tmp_path):
    status, out, _ = run_cli("demo", "--out", tmp_path)
    report = trueup.Report.load(tmp_path)
    seen = {(each.check, each.columns[:1]) for each in report.findings}
    assert status == 0
    assert seen >= {
        ("blank-numbers", ("total_billed",)),
        ("redundant-column", ("total_billed",)),
        ("duplicate-rows", ()),
        ("target-leak", ("exit_reason",)),
    }
    assert "synthetic" in out
    assert "resample-before-split" in out
    assert [line.split()[-1] for line in out.splitlines()[-2:]] == [
        str(tmp_path / "report.html"),
        str(tmp_path / "contacts.csv"),
    ]
    assert pl.read_csv(tmp_path / "contacts.csv")["contact"].sum() == 200
