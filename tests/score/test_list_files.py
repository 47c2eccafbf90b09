"""The contact list as a file: fit for a call centre, read back without loss, and never left lying around."""

import codecs
import os
import signal
import subprocess
import sys
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import trueup
from tests.support import full_run_only
from tests.tables import COSTS, audit, customers

NEW = customers(60, seed=1).drop("churn")
FORMATS = (".csv", ".tsv", ".parquet", ".xlsx")


@pytest.fixture(scope="module")
def policy():
    return audit(customers(400), **COSTS, save_rate=0.3)


def score(policy, frame, out, **options):
    return trueup.score(policy, frame, out=out, jobs=1, **options).tables()["contacts"]


def test_a_workbook_has_the_contacts_first_and_the_control_group_on_its_own_sheet(policy, tmp_path):
    frame = NEW.with_columns(allowed=pl.int_range(60) % 4 > 0)
    listed = score(policy, frame, tmp_path / "list.xlsx", capacity=12, control=8, eligible="allowed")
    sheets = pl.read_excel(tmp_path / "list.xlsx", sheet_id=0)
    assert list(sheets) == ["contacts", "control"]
    assert sheets["contacts"]["contact"].to_list() == [True] * 12 + [False] * 40
    assert sheets["contacts"]["customer_id"][:12].equals(listed.filter("contact")["customer_id"])
    assert sheets["control"]["customer_id"].equals(listed.filter(arm="control")["customer_id"])


@pytest.mark.parametrize(("unit", "decimals"), [(1, 2), (1e-6, 7)])
def test_money_has_sensible_digits_and_the_columns_stay(policy, tmp_path, unit, decimals):
    costs = {"value": f"{24 * unit:f} * fee", "offer_cost": 50 * unit}
    exact = score(policy, NEW, tmp_path / "list.csv", **costs)
    written = pl.read_csv(tmp_path / "list.csv")
    assert written.columns == exact.columns
    assert written["expected_gain"].to_list() == pytest.approx(
        [round(gain, decimals) for gain in exact["expected_gain"]], abs=1e-12
    )
    assert written["probability"].equals(exact["probability"])


@pytest.mark.parametrize(("prefix", "marked"), [("Zoë ", True), ("Zoe ", False)])
def test_a_list_with_accents_starts_with_the_mark_that_excel_needs(policy, tmp_path, prefix, marked):
    score(policy, NEW.with_columns(customer_id=prefix + pl.col("customer_id")), tmp_path / "list.csv")
    content = (tmp_path / "list.csv").read_bytes()
    assert content.startswith(codecs.BOM_UTF8 * marked + b"customer_id,rank,")
    assert content.decode("utf-8-sig").count(prefix) == 60


def test_long_decimal_identifiers_are_text_in_a_workbook(policy, tmp_path):
    keys = [10**30 + number for number in range(60)]
    frame = NEW.with_columns(customer_id=pl.Series(map(Decimal, keys), dtype=pl.Decimal(38, 0)))
    score(policy, frame, tmp_path / "list.xlsx")
    assert sorted(pl.read_excel(tmp_path / "list.xlsx")["customer_id"]) == list(map(str, keys))


SIZE = 12
AWKWARD = [
    "\t",
    " ",
    "'",
    '"',
    ",",
    ";",
    "\n",
    "\r",
    "=",
    "+",
    "-",
    "@",
    "0",
    "7",
    ".",
    "e",
    "E",
    "é",
    "名",
    "_x0041_",
]
WORDS = [
    "NA",
    "null",
    "-",
    "true",
    "TRUE",
    "1.0",
    "1.50",
    "1.5",
    "007",
    "7",
    "1e5",
    "2024-01-02",
    "#N/A",
    "Total",
]
texts = st.one_of(
    st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=4).map("".join),
    st.sampled_from(WORDS),
    st.text(st.characters(exclude_categories=("Cs", "Cn"), exclude_characters="\0"), min_size=1, max_size=6),
).filter(str.strip)


def columns_of(cells, dtype, unique_by=lambda cell: cell):
    lists = st.lists(cells, min_size=SIZE, max_size=SIZE, unique_by=unique_by)
    return lists.map(lambda each: pl.Series("customer_id", each, dtype))


identifiers = st.one_of(
    columns_of(texts, pl.String, str.strip),
    columns_of(texts, pl.String, str.strip),
    columns_of(st.from_regex(r"[0-9]{1,24}", fullmatch=True), pl.String),
    columns_of(st.integers(-(2**63), 2**63 - 1), pl.Int64),
    columns_of(st.integers(0, 10**38 - 1).map(Decimal), pl.Decimal(38, 0)),
    columns_of(st.integers(0, 10**9).map(lambda cents: Decimal(cents).scaleb(-2)), pl.Decimal(20, 2)),
    columns_of(st.floats(1, 1e22), pl.Float64),
    columns_of(st.uuids().map(lambda each: each.bytes), pl.Binary),
)


@settings(
    max_examples=10,
    deadline=None,
    derandomize=True,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(keys=identifiers, seed=st.integers(0, 99))
@example(keys=pl.Series("customer_id", [f"\tC{number}" for number in range(SIZE)]), seed=0)
@example(
    keys=pl.Series(
        "customer_id", ["=a", "'=a", "''=a", "'a", "a", "A", "007", "7", "7.0", "-7", "'-7", "NA"]
    ),
    seed=0,
)
@full_run_only
def test_identifiers_of_any_form_come_back_through_readout_with_their_own_outcomes(
    policy, tmp_path, keys, seed
):
    options = {"capacity": 6, "control": 6, "offer_cost": 0, "reasons": "none", "seed": seed}
    plain = NEW.head(SIZE)
    arms = plain.join(score(policy, plain, None, **options), on="customer_id", maintain_order="left")["arm"]
    # Every control leaves and every contact stays, so a customer who is lost or confused changes a count.
    outcomes = pl.DataFrame([keys, (arms == "control").alias("churn")]).reverse()
    for suffix in FORMATS:
        path = tmp_path / f"list{suffix}"
        score(policy, plain.with_columns(keys), path, **options)
        campaign = trueup.readout(path, outcomes, "churn").campaign
        counts = [(arm.customers, arm.churned) for arm in (campaign.contact, campaign.control)]
        assert counts == [(6, 0), (6, 6)], suffix


def test_a_customer_without_an_outcome_does_not_get_that_of_a_similar_key():
    listed = pl.DataFrame(
        {
            "id": ["007", "a", "b", "c", "d", "7"],
            "rank": range(6),
            "arm": [*["contact"] * 3, *["control"] * 2, None],
        }
    )
    outcomes = pl.DataFrame({"id": ["7", "a", "b", "c", "d"], "churn": [1, 0, 0, 1, 0]})
    contact = trueup.readout(listed, outcomes, "churn").campaign.contact
    assert (contact.no_outcome, contact.churned) == (1, 0)


# Runs `score`, and waits for a signal once the workbook's rows are in a temporary file.
PAUSED_SCORE = """
import sys, time, xlsxwriter

def pause(book):
    print("paused", flush=True)
    time.sleep(60)

xlsxwriter.Workbook.close = pause
if sys.argv[1] == "python":
    import trueup
    trueup.score("policy.json", "new.csv", out="out/list.xlsx", reasons="none", jobs=1)
else:
    from trueup.cli.app import main
    main(["score", "policy.json", "new.csv", "--out", "out/list.xlsx", "--reasons", "none", "--jobs", "1"])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "caller"),
    [("SIGINT", "shell"), ("SIGTERM", "python"), ("SIGHUP", "shell"), ("SIGKILL", "python")],
)
def test_a_signal_while_a_workbook_is_written_leaves_no_file_with_rows(policy, tmp_path, name, caller):
    (tmp_path / "policy.json").write_text(policy._files["policy.json"])
    customers(500, seed=1).write_csv(tmp_path / "new.csv")
    (tmp_path / "temp").mkdir()

    def with_rows():
        files = (
            path for folder in ("out", "temp") for path in (tmp_path / folder).rglob("*") if path.is_file()
        )
        return [path for path in files if b"C1x0" in path.read_bytes()]

    environment = os.environ | {"TMPDIR": str(tmp_path / "temp")}
    command = [sys.executable, "-c", PAUSED_SCORE, caller]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"paused\n"
            (scratch,) = with_rows()
            assert scratch.stat().st_mode & 0o077 == 0
            score(policy, NEW, tmp_path / "out" / "other.parquet")
            assert scratch.exists(), "another run must leave a live run's files alone"
            process.send_signal(getattr(signal, name))
            assert process.wait(30) != 0
        finally:
            process.kill()
    if name == "SIGKILL":
        score(policy, NEW, tmp_path / "out" / "other.parquet")
    (tmp_path / "out" / "other.parquet").unlink()
    assert (with_rows(), list((tmp_path / "out").iterdir())) == ([], [])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_list_keeps_the_permissions_of_the_one_that_it_replaces(policy, tmp_path):
    (tmp_path / "list.csv").touch(0o600)
    score(policy, NEW, tmp_path / "list.csv")
    assert (tmp_path / "list.csv").stat().st_mode & 0o777 == 0o600
