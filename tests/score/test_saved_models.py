"""Models of format 2: XGBoost and CatBoost in the policy, and estimators in a model file beside it."""

import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import trueup
from tests.score.own_steps import Tidy
from tests.support import full_run_only
from tests.tables import confirmed_audit as audit
from tests.tables import customers
from trueup import InputError
from trueup.decision.policy import checksum, parse_policy
from trueup.models.contents import customer_data_in, without_fitted_samplers

skops = pytest.importorskip("skops.io")
xgboost = pytest.importorskip("xgboost")

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures" / "format_2"
TIDY = "tests.score.own_steps.Tidy"
NUMBERS = ["tenure", "calls", "usage"]
_rng = np.random.default_rng(0)
PLAIN = pd.DataFrame(customers(400).to_dict(as_series=False))
PLAIN.loc[:2, "plan"] = "Zebedee Quill"
MESSY = PLAIN.astype({"tenure": "int16", "usage": "float32"}).assign(
    plan=" " + PLAIN["plan"],
    total=[f"${each:.2f}" if each > 10 else " " for each in _rng.uniform(0, 300, 400)],
    joined=(pd.Timestamp("2020-01-01") + pd.to_timedelta(_rng.integers(0, 900, 400), "D")).strftime(
        "%d/%m/%Y"
    ),
    auto=_rng.random(400) < 0.5,
    band=pd.Categorical(_rng.choice(["low", "mid", "high"], 400), ["low", "mid", "high"], ordered=True),
)


def prepared(unknown="ignore"):
    levels = OneHotEncoder(handle_unknown=unknown, sparse_output=False)
    return make_column_transformer((StandardScaler(), NUMBERS), (levels, ["plan"]))


CASES = {
    "xgboost": (PLAIN, "xgboost"),
    "tree": (PLAIN, "tree"),
    "boosted": (
        PLAIN,
        sampling_pipeline(prepared(), SMOTE(), xgboost.XGBClassifier(n_estimators=5, n_jobs=1)),
    ),
    "own": (MESSY, make_pipeline(Tidy(), LogisticRegression())),
}


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Each case's report and folder. The folder also has the holdout as a CSV file."""
    done = {}
    for name, (frame, model) in CASES.items():
        folder = tmp_path_factory.mktemp(name)
        report = audit(frame, model=model, out=folder)
        frame.iloc[report.predictions().filter(part="holdout")["row"]].to_csv(
            folder / "holdout.csv", index=False
        )
        done[name] = report, folder
    return done


@pytest.fixture
def copy_of(audits, tmp_path):
    return lambda name: Path(shutil.copytree(audits[name][1], tmp_path / name))


def notes(report):
    return " ".join(report.protocol.notes)


def reseal(folder, change):
    content = json.loads((folder / "policy.json").read_text())
    change(content)
    content["checksum"] = checksum(json.dumps(content))
    (folder / "policy.json").write_text(json.dumps(content))


@full_run_only
def test_a_fresh_process_gives_the_holdout_the_scores_that_the_audit_reported(audits):
    program = (
        "import sys, trueup\nfor folder in sys.argv[1:]:\n"
        f"    trueup.score(folder, folder + '/holdout.csv', out=folder + '/list.parquet', trust='{TIDY}', "
        "reasons='none', jobs=1)"
    )
    subprocess.run(
        [sys.executable, "-c", program, *(each[1] for each in audits.values())], cwd=ROOT, check=True
    )
    for name, (report, folder) in audits.items():
        listed = pl.read_csv(folder / "holdout.csv").join(
            pl.read_parquet(folder / "list.parquet"), on="customer_id", maintain_order="left"
        )
        expected = report.predictions().filter(part="holdout")["probability"]
        assert listed["probability"].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-15), name
        brier = brier_score_loss(listed["churn"], listed["probability"])
        assert brier == pytest.approx(report.metrics.brier.holdout, abs=1e-15), name
        assert "own encoding" not in notes(report)
        assert json.loads((folder / "policy.json").read_text())["format"] == 2


def test_xgboost_reads_the_model_in_the_policy_by_itself(audits):
    folder = audits["xgboost"][1]
    text = json.loads((folder / "policy.json").read_text())["model"]["text"]
    assert xgboost.Booster(model_file=bytearray(text.encode())).num_boosted_rounds() == 150
    assert not (folder / "model.skops").exists()


def test_a_pipeline_scores_from_its_report_with_reasons_that_do_not_depend_on_the_other_rows(audits):
    report = audits["own"][0]
    new = MESSY.head(30).copy()
    new.loc[0, ["tenure", "usage", "plan"]] = [70, -6, " plus"]
    new.loc[1, ["tenure", "usage", "plan"]] = [0, 2, " plus"]
    among, alone = (
        trueup.score(report, rows, jobs=1).tables("pandas")["contacts"] for rows in (new, new[:2])
    )
    among, alone = (each.set_index("customer_id").filter(like="reason") for each in (among, alone))
    assert list(among.loc[new["customer_id"][:2], "reason_1"]) == ["usage is -6 (low)", "tenure is 0 (low)"]
    assert among.loc[alone.index].fillna("").values.tolist() == alone.fillna("").values.tolist()
    assert not among.stack().str.match("fee|calls").any()


def test_a_users_own_type_is_refused_until_it_is_named(audits, run_cli, tmp_path):
    report, folder = audits["own"]
    assert TIDY in notes(report)
    words = [
        "score",
        str(folder),
        str(folder / "holdout.csv"),
        "--out",
        str(tmp_path / "list.csv"),
        "--reasons=none",
    ]
    status, _, said = run_cli(*words)
    assert (status, f"`--trust {TIDY}`" in said, (tmp_path / "list.csv").exists()) == (2, True, False)
    assert run_cli(*words, "--trust", TIDY)[0] == 0
    loaded = trueup.Report.load(folder)
    with pytest.raises(InputError, match=f'`trust="{TIDY}"`'):
        loaded.estimator()
    assert (
        loaded.estimator(trust=TIDY).predict_proba(MESSY) == report.estimator().predict_proba(MESSY)
    ).all()


def test_the_types_to_trust_come_from_the_file_and_not_from_the_policy(copy_of):
    folder = copy_of("own")
    reseal(folder, lambda policy: policy["model"].update(needs_trust=[]))
    with pytest.raises(InputError, match="which trueup does not know"):
        trueup.score(folder, MESSY)


def test_a_model_file_that_fails_its_probes_names_the_likely_cause(copy_of, monkeypatch):
    folder = copy_of("own")
    monkeypatch.setattr(Tidy, "scale", 1.1)
    with pytest.raises(InputError, match=f"check rows are off by.*The code of `{TIDY}` may have changed"):
        trueup.score(folder, MESSY, trust=TIDY)
    monkeypatch.setattr(Tidy, "scale", None)
    reseal(folder, lambda policy: policy["model"]["libraries"].update({"scikit-learn": "0.9"}))
    with pytest.raises(InputError, match=r"fails on its check rows \(TypeError.*scikit-learn 0\.9 \(here 1"):
        trueup.score(folder, MESSY, trust=TIDY)


def test_a_booster_that_cannot_be_read_gets_one_message(copy_of):
    folder = copy_of("xgboost")
    reseal(folder, lambda policy: policy["model"].update(text="{}"))
    with pytest.raises(InputError, match="its model cannot be read"):
        trueup.score(folder, PLAIN)


def test_a_model_file_that_is_another_or_absent_is_refused_and_given_scores_need_none(audits, copy_of):
    folder = copy_of("tree")
    shutil.copy(audits["boosted"][1] / "model.skops", folder)
    with pytest.raises(InputError, match="not the model file that was saved with the policy"):
        trueup.score(folder, PLAIN)
    (folder / "model.skops").unlink()
    for policy in (folder, trueup.Report.load(folder)):
        with pytest.raises(InputError, match=r"model\.skops, which is not beside it"):
            trueup.score(policy, PLAIN)
    assert trueup.score(folder, pl.DataFrame({"p": [0.1, 0.6]}), predictions="p").rows == 2


def test_a_tree_that_points_outside_itself_is_not_run(copy_of):
    folder = copy_of("tree")
    content = skops.load(folder / "model.skops", trusted=["sklearn.tree._tree.Tree"])
    content["estimator"].tree_.children_left[0] = 10**6
    skops.dump(content, folder / "model.skops")
    digest = hashlib.sha256((folder / "model.skops").read_bytes()).hexdigest()
    reseal(folder, lambda policy: policy["model"].update(sha256=digest))
    with pytest.raises(InputError, match="a tree in it points outside itself"):
        trueup.score(folder, PLAIN)


def test_a_rare_name_in_an_encoder_is_declared_and_stays_out_of_the_shared_files(audits):
    report, folder = audits["boosted"]
    assert "model.skops holds values of `plan` that only a few customers have. Protect" in notes(report)
    assert b"Zebedee" in zipfile.ZipFile(folder / "model.skops").read("schema.json")
    assert not any("Zebedee" in (folder / name).read_text("utf-8") for name in ("policy.json", "report.json"))
    assert "holds" not in notes(audits["tree"][0])
    # The file has the frame's spelling of each level, which here starts with a space.
    assert "holds values of `plan` that" in notes(audits["own"][0])


def test_rare_numbers_that_a_long_frame_stores_as_text_are_declared_too(monkeypatch):
    monkeypatch.setattr("trueup.commands.audit.inputs._LONG", 0)
    table = customers(400).with_columns(pl.col("fee").cast(pl.String))
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["fee", "plan"]))
    assert "holds values of `fee` that" in notes(
        audit(table, model=make_pipeline(encoder, LogisticRegression()))
    )


def test_rows_in_a_model_are_found_and_those_of_a_sampler_are_removed():
    x, y = PLAIN[NUMBERS].to_numpy(), PLAIN["churn"]
    sampled = sampling_pipeline(SMOTE(), LogisticRegression()).fit(x, y)
    for model in (SVC().fit(x, y), KNeighborsClassifier().fit(x, y), sampled, {"copy": x}):
        assert customer_data_in(model, 400, {}) == ["rows of the training data"]
    stripped = without_fitted_samplers(sampled)
    assert customer_data_in(stripped, 400, {}) == []
    assert (stripped.predict_proba(x) == sampled.predict_proba(x)).all()


def test_a_pipeline_that_cannot_be_saved_says_why_and_loses_nothing_else(copy_of):
    folder = copy_of("tree")
    model = make_pipeline(prepared("error"), FunctionTransformer(lambda x: 2 * x), LogisticRegression())
    frame = PLAIN[3:]
    report = audit(frame, model=model, out=folder)
    assert "<lambda>` cannot be imported by name" in notes(report)
    assert sorted(path.name for path in folder.glob("model.*")) == ["model.skops.old"]
    assert trueup.score(report, frame, reasons="none").backtest.roc_auc > 0.75
    assert json.loads((folder / "policy.json").read_text())["format"] == 1
    with pytest.raises(InputError, match=r"but not the model, because.*lambda.*`predictions`"):
        trueup.score(folder, frame)
    assert trueup.score(folder, pl.DataFrame({"p": [0.1, 0.6]}), predictions="p").rows == 2
    with pytest.raises(InputError, match=r"could not score.*blanks in `usage`.*new or rare values in `plan`"):
        trueup.score(report, PLAIN.assign(usage=PLAIN["usage"].shift()))


def test_a_model_whose_scores_change_between_calls_is_not_deployed():
    calls = iter(range(10**6))
    drifting = FunctionTransformer(lambda x: x + next(calls) / 100)
    report = audit(PLAIN, model=make_pipeline(prepared(), drifting, LogisticRegression()))
    with pytest.raises(InputError, match="gave the same rows other scores the second time"):
        trueup.score(report, PLAIN)


def test_without_skops_the_extra_is_named(audits, monkeypatch):
    monkeypatch.setattr("trueup.models.model_file.find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs the `skops` extra"):
        trueup.score(audits["tree"][1], PLAIN)
    report = audit(PLAIN, model="tree")
    assert "saving it needs the `skops` extra" in notes(report)
    assert trueup.score(report, PLAIN, reasons="none").rows == 400


def test_a_policy_of_uplift_is_not_taken_for_an_audits():
    with pytest.raises(InputError, match="comes from `trueup uplift`"):
        parse_policy('{"format": 2, "kind": "uplift"}', "policy.json")


@pytest.mark.parametrize("name", ["xgboost", "catboost", "pipeline", "tree"])
def test_a_policy_of_format_2_gives_the_list_that_it_gave_when_it_was_saved(name):
    if name in ("xgboost", "catboost"):
        # XGBoost reads no model that a later release wrote.
        pytest.importorskip(name, minversion="3.1" if name == "xgboost" else None)
    listed = trueup.score(FIXTURES / name, FIXTURES / "customers.csv", jobs=1).tables()["contacts"]
    expected = pl.read_csv(FIXTURES / name / "contacts.csv")
    same = ("customer_id", "rank", "contact", "reason_1")
    assert listed.select(same).rows() == expected.select(same).rows()
    assert listed["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy(), abs=1e-6)
