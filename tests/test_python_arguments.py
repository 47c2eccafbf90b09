"""`config=` means what `--config` means, and errors in Python name parameters."""

import polars as pl
import pytest
import typer

from trueup import InputError
from trueup.arguments import as_options, command_function, naming_flags
from trueup.cli.app import app
from trueup.cli.config import keys_of
from trueup.options.audit import AuditOptions
from trueup.options.commands import config_keys, function_records


@command_function
def audit(table, target, *, drop=(), header=None, value=None, offer_cost=None, seed=0, out=None, config=None):
    if isinstance(table, tuple):
        raise InputError(table[0].message)
    return as_options(AuditOptions, locals(), besides=("table",))


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "trueup.toml").write_text(text)
        return tmp_path / "trueup.toml"

    return write


def test_python_knows_every_key_of_every_command():
    known = config_keys()
    for name, command in typer.main.get_command(app).commands.items():
        assert keys_of(command).keys() <= known[name].keys(), name
        if name in function_records():
            assert keys_of(command).items() <= known[name].items(), name


def test_a_config_file_gives_the_options_that_the_command_line_reads_from_it(config, tmp_path):
    path = config(
        'target = "left"\ndrop = "id"\nno-header = true\nfail-on = "warning"\ncontrol = 50\nseed = 1\nout = "a"\n'
        '[audit]\nseed = "7"\nvalue = 100\noffer_cost = "2 * fee"\n[score]\nseed = 9\n'
    )
    options = audit("t.csv", config=path)
    assert options.given() == {
        "target": "left", "drop": ["id"], "header": False, "value": "100", "offer_cost": "2 * fee", "seed": 7,
    }  # fmt: skip
    assert str(options.out) == "a"


def test_an_argument_wins_over_the_file_even_if_it_is_the_default(config):
    path = config('target = "left"\nseed = 7\ndrop = ["a", "b"]\n')
    assert audit("t.csv", "churn", seed=0, drop=(), config=path).given() == {"target": "churn"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "`sead` is not a flag of `trueup audit`. Did you mean `seed`"),
        ("seed = 1.5", "`seed` cannot be `1.5`"),
        ("seed = -1", "^`seed` must be a whole number"),
        ("[audt]\nseed = 1", "Did you mean `audit`"),
        ("seed =", "^`config`: .* is not valid TOML"),
    ],
)
def test_a_bad_config_file_is_named(config, text, message):
    with pytest.raises(InputError, match=message):
        audit("t.csv", "y", config=config(text))


def said(message, *own):
    with pytest.raises(InputError) as raised:
        audit((type("Failure", (), {"message": message}), *own), own[0] if own else "y")
    return str(raised.value)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--as-of needs `--horizon` too.", "`as_of` needs `horizon` too."),
        ("Pass `--date-order dmy` or `--time COL`.", 'Pass `date_order="dmy"` or `time`.'),
        (
            "Try `--jobs 1`, `--no-header` or `--data-only`.",
            "Try `jobs=1`, `header=False` or `data_only=True`.",
        ),
        ('Pass `--drop "last --time"`.', 'Pass `drop="last --time"`.'),
        ("--drop: there is no column `--x`.", "`drop`: there is no column `--x`."),
        ("Lower `--control`.", "Lower `control`."),
        ("`trueup audit --out DIR` writes one.", "`trueup audit --out DIR` writes one."),
        ("Cannot read a/--time or --time.csv.", "Cannot read a/--time or --time.csv."),
    ],
)
def test_an_error_names_parameters_in_python_and_flags_on_the_command_line(message, expected):
    assert said(message) == expected
    with naming_flags():
        assert said(message) == message


def test_a_column_that_is_named_like_a_flag_stays_as_it_is(tmp_path):
    frame = pl.DataFrame({"--time": [1], "y": [0]})
    frame.write_csv(tmp_path / "t.csv")
    for own in ("--time", frame, tmp_path / "t.csv"):
        assert said("--time: `--time` has one value.", own) == "`time`: `--time` has one value."
