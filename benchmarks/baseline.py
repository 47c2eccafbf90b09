"""The plain script that the audit is timed against: python benchmarks/baseline.py TABLE.csv TARGET

It reads the file with pandas, cross-validates logistic regression and LightGBM over five folds, and scores a
holdout. It checks nothing, calibrates nothing and prices nothing.
"""

import sys

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

frame = pd.read_csv(sys.argv[1], na_values=[" "]).iloc[:, 1:]
y = frame.pop(sys.argv[2]) == "Yes"
x = pd.get_dummies(frame, drop_first=True).fillna(0).astype(float)
x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
models = [make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), LGBMClassifier(verbose=-1)]
scores = [cross_val_score(model, x_train, y_train, cv=5, scoring="roc_auc").mean() for model in models]
best = models[scores.index(max(scores))].fit(x_train, y_train)
print(scores, roc_auc_score(y_test, best.predict_proba(x_test)[:, 1]))
