"""A user's own transformer, in a module that another process can import."""

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


class Tidy(TransformerMixin, BaseEstimator):
    """Fails, or gives other numbers, unless each column has the type and the spelling of the user's frame."""

    scale = 1.0

    def fit(self, x, y=None):
        return self

    def transform(self, x):
        joined = pd.to_datetime(x["joined"], format="%d/%m/%Y")
        return self.scale * pd.DataFrame(
            {
                "tenure": (x["tenure"] & 127) / 30,
                "usage": x["usage"],
                "basic": x["plan"].eq(" basic"),
                "total": pd.to_numeric(x["total"].str.lstrip("$"), errors="coerce").fillna(-50) / 100,
                "days": (joined - pd.Timestamp("2021-01-01")).dt.days / 500,
                "manual": ~x["auto"],
                "band": x["band"].cat.codes,
            }
        ).astype(float)
