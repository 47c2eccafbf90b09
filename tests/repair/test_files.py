"""`--fix` and `--diff` through the real child process: what is written, and what is left untouched."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import trueup
from tests.trace.launching import write

OPENING = """\
import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
df = pd.read_csv("customers.csv")
X, y = df[["months", "fee"]], df["churn"]
"""
SMOTED = "X, y = SMOTE(random_state=0).fit_resample(X, y)"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=1)"
SCORE = (
    "print(DecisionTreeClassifier(max_depth=9, random_state=0).fit(X_train, y_train).score(X_test, y_test))"
)
MOVED = "X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)"


def test_a_script_keeps_its_bytes_outside_the_edits_and_the_page_has_the_diff(run, run_cli, visit):
    lines = ["# -*- coding: cp1252 -*-", *OPENING.splitlines(), f"é = '</script>'; {SPLIT}", "if True:"]
    lines += [f"\t{SMOTED}  # équilibre", f"\t{SPLIT}", f"\t{SCORE}"]
    original = "\r\n".join(lines).encode("cp1252")
    Path("leaky.py").write_bytes(original)
    status, out, err = run_cli("trace", "leaky.py", "--fix", "new/fixed.py", "--diff", "--out", "out")
    assert (status, Path("leaky.py").read_bytes()) == (1, original)
    assert "will now run again" in err
    assert f"+   {MOVED}" in out.splitlines()

    fixed = Path("new/fixed.py").read_bytes().decode("cp1252").split("\r\n")
    assert [line for line in fixed if line in lines] == [line for line in lines if SMOTED not in line]
    assert {"\t# équilibre", f"\t{MOVED}"} <= set(fixed)
    repair = json.loads(Path("out/report.json").read_bytes())["repair"]
    assert repair["status"] == "verified"
    assert [(each["check"], each["where"]["line"]) for each in repair["edits"]] == [
        ("resample-before-split", 10)
    ]
    printed = subprocess.run([sys.executable, "new/fixed.py"], capture_output=True, check=True).stdout
    assert float(printed) == repair["scores"][0]["after"] < repair["scores"][0]["before"]

    page = visit(Path("out/report.html").resolve(), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy the diff").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == repair["diff"].splitlines()


def test_a_notebook_keeps_all_but_the_edits_and_the_stale_outputs(run):
    def cell(source):
        return new_code_cell(source, outputs=[new_output("stream", text="old")], execution_count=7)

    sources = [
        OPENING + "df.head()",
        f"%%time\n{SMOTED}",
        "df.shape",
        f"  !echo hi\n  {SPLIT}",
        f"%time {SCORE}",
    ]
    original = new_notebook(
        cells=[new_markdown_cell("Größe"), *map(cell, sources)], metadata={"author": "me"}
    )
    nbformat.write(original, "leaky.ipynb")
    assert trueup.trace("leaky.ipynb", fix="fixed.ipynb").repair.status == "verified"
    fixed = nbformat.read("fixed.ipynb", 4)
    nbformat.validate(fixed)
    assert (fixed.metadata, [each.id for each in fixed.cells]) == (
        original.metadata,
        [each.id for each in original.cells],
    )
    assert [new == old for new, old in zip(fixed.cells, original.cells, strict=True)] == [1, 1, 0, 1, 0, 0]
    assert [len(each.outputs) for each in fixed.cells[1:]] == [1, 0, 1, 0, 0]
    assert fixed.cells[4].source.endswith(f"\n  {MOVED}")
    assert "Größe" in Path("fixed.ipynb").read_text(encoding="utf-8")

    again = trueup.trace("fixed.ipynb", fix="again.ipynb")
    assert (again.conclusion, again.repair.status, Path("again.ipynb").exists()) == (
        "passed",
        "not-needed",
        False,
    )


def test_a_leak_in_another_file_gives_a_patch_that_git_applies(run):
    helper = OPENING + f"def load(X=X, y=y):\n    X = X.abs()\n    {SMOTED}\n    return X, y\n"
    write("lib/prepare.py", helper)
    parts = f"def parts(load):\n    X, y = load()\n    {SPLIT}\n    return X_train, X_test, y_train, y_test\n"
    write("lib/split.py", "from sklearn.model_selection import train_test_split\n" + parts)
    imports = "from lib.prepare import *\nfrom lib.split import parts\n"
    draws = "import random, numpy\nprint(random.random(), numpy.random.rand(), file=open('draws', 'a'))\n"
    write("main.py", f"{draws}{imports}X_train, X_test, y_train, y_test = parts(load)\n{SCORE}\n")
    repair = trueup.trace("main.py", fix="fixed.py").repair
    assert (repair.status, repair.files) == ("verified", ("fixed.py", "fixed.py.patch"))
    assert (Path("lib/prepare.py").read_text(), Path("fixed.py").read_text()) == (
        helper,
        Path("main.py").read_text(),
    )
    original, repaired = Path("draws").read_text().splitlines()
    assert original == repaired, "The runs of one repair share their unseeded draws."
    subprocess.run(["git", "apply", "fixed.py.patch"], check=True)
    assert f"\n    {MOVED}\n" in Path("lib/split.py").read_text()
    assert "fit_resample" not in Path("lib/prepare.py").read_text()
