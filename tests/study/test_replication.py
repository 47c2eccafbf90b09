import importlib
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

import trueup

STUDIES = Path(__file__).parents[2] / "studies"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(STUDIES)
    return importlib.import_module


def test_every_published_figure_has_a_measurement(script):
    files = [tomllib.loads(path.read_text(encoding="utf-8")) for path in STUDIES.glob("*.toml")]
    kinds = {key.partition(":")[0] for settings in files for key in settings["published"]}
    assert kinds == set(script("comparison").FIGURES)


def test_a_figure_outside_its_tolerance_is_marked(script, report):
    f1 = report.tables()["cells"].filter(pipeline="leak", imbalance="smote")["f1"].mean()

    def row(**given):
        benchmark = SimpleNamespace(report=report, settings={"published": {"leak-smote-f1": given}})
        return script("comparison").published_table(script("comparison").compare(benchmark)).splitlines()[-1]

    assert row(value=f1 + 0.009, within=0.01).endswith(f"| {f1:.4f} | ±0.01 | yes |")
    assert row(value=f1 + 0.011, within=0.01).endswith("| **no** |")


def test_another_file_than_the_benchmark_is_refused(script, tmp_path):
    (tmp_path / "telco.csv").write_text("Churn\nYes\n")
    with pytest.raises(trueup.InputError, match="another checksum"):
        script("replicate").read_settings("telco", tmp_path)
