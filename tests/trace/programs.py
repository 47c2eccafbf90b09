"""The corpus: small programs, each written once as a diff between a leaky version and its corrected twin.

In corpus/*.diff, `=== name` starts a program. A line that starts with `-` is in the leaky version only, and one
with `+` in the twin only. `# leak: CHECK SEVERITY` marks the line that must be named; `declined` after it says
that no honest score can be had. A program with no `-` line is sound as it stands. The last score of a leaky
program is the one that is compared with the last score of its twin.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PRELUDE = """\
import numpy as np
import pandas as pd
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import *
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, learning_curve, train_test_split
from sklearn.model_selection import cross_val_predict, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import resample, shuffle

df = pd.read_csv("customers.csv")
NUMBERS = ["months", "fee", "calls", "usage"]
X, y = df[NUMBERS], df["churn"]
forest = RandomForestClassifier(7, random_state=0)
"""
_MARK = re.compile(r"# leak: (\S+) (\S+)( declined)?")


@dataclass(frozen=True)
class Program:
    name: str
    leaky: str | None
    sound: str

    @property
    def leaks(self):
        """The check, severity and line of each finding that the leaky version must get."""
        lines = enumerate(self.leaky.splitlines(), 1)
        return {(mark[1], mark[2], number) for number, line in lines for mark in _MARK.finditer(line)}

    @property
    def declined(self):
        return any(mark[3] for mark in _MARK.finditer(self.leaky))


def corpus():
    programs = []
    for file in sorted((Path(__file__).parent / "corpus").glob("*.diff")):
        for block in re.split(r"(?m)^=== ", file.read_text(encoding="utf-8"))[1:]:
            name, *lines = block.splitlines()
            leaky, sound = (_version(lines, without) for without in "+-")
            programs.append(Program(name, leaky if "# leak:" in leaky else None, _MARK.sub("", sound)))
    return programs


def _version(lines, without):
    return PRELUDE + "".join(line[1:] + "\n" for line in lines if not line.startswith(without))


def write_customers(folder, size=1200):
    """Synthetic customers: a fifth leave, `usage` has a long tail, `income` has blanks and `town` is noise."""
    import pandas as pd

    rng = np.random.default_rng(0)
    plan = rng.choice(["monthly", "yearly", "biennial"], size, p=[0.5, 0.3, 0.2])
    months, fee, calls = rng.integers(1, 72, size), rng.normal(65, 25, size).round(2), rng.poisson(1.5, size)
    churn = rng.logistic(0.03 * fee - 0.04 * months + 0.3 * calls + (plan == "monthly") - 3.3) > 0
    table = pd.DataFrame(
        {
            "customer": [f"C{number:05}" for number in rng.permutation(size)],
            "months": months,
            "fee": fee,
            "calls": calls,
            "usage": rng.lognormal(3, 0.8, size).round(1),
            "income": np.where(rng.random(size) < 0.1, np.nan, rng.normal(50, 12, size).round(1)),
            "plan": plan,
            "region": rng.choice(list("NESW"), size),
            "town": [f"T{number}" for number in rng.integers(0, size // 3, size)],
            "churn": churn.astype(int),
            "left": np.where(churn, "Yes", "No"),
        }
    )
    table.to_csv(Path(folder) / "customers.csv", index=False)
    table.iloc[rng.integers(0, size // 3, size)].to_csv(Path(folder) / "copies.csv", index=False)
