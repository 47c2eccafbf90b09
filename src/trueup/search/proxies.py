"""Finds the features that stand in for a protected column, by how well they tell its groups apart."""

from collections.abc import Mapping

import numpy as np

from trueup.data.features import Features
from trueup.data.rows import Rows
from trueup.results.segments import Proxy
from trueup.search.ablation import quick_recipe
from trueup.stats.arrays import Index, Mask
from trueup.stats.intervals import z_for
from trueup.stats.ranking import auc_noise, roc_auc
from trueup.stats.variance import FEW_CASES
from trueup.validation.loop import Split, fit_recipe

# Below this AUC, a column says little about any one customer's group.
LEAST_AUC = 0.6
_MOST_PROXIES = 10


def find_proxies(
    features: Features, cells: Mapping[str, Index], groups: Mapping[str, Mask], customer: Index, seed: int
) -> tuple[tuple[Proxy, ...], float | None]:
    """The strongest proxies, and the highest AUC with which all the features together recognise one of the `groups`.

    `cells` has each feature's cell for each row. Everything is learnt on half of the customers and scored on the rest.
    """
    which = np.unique(customer, return_inverse=True)[1]
    learning = (np.random.default_rng([seed, 8]).random(which.max() + 1) < 0.5)[which]
    split = Split(np.flatnonzero(learning), np.flatnonzero(~learning))
    best: dict[str, Proxy] = {}
    joint: list[float] = []
    for value, member in groups.items():
        sizes = [
            len(np.unique(which[side & half])) for half in (~learning, learning) for side in (member, ~member)
        ]
        if min(sizes) < FEW_CASES or not cells:
            continue
        y = member.astype(np.int8)
        least = max(LEAST_AUC, 0.5 + z_for(len(cells) * len(groups)) * auc_noise(*sizes[:2]))
        for name, own in cells.items():
            counts, members = (
                np.bincount(own[learning], each, own.max() + 1) for each in (None, y[learning])
            )
            rate = (members + y[learning].mean()) / (counts + 1)
            auc = roc_auc(y[split.test], rate[own[split.test]]) or 0.5
            if auc >= least and (name not in best or auc > best[name].roc_auc):
                best[name] = Proxy(name, value, auc)
        fit = fit_recipe(quick_recipe(features.names), Rows.of(features, y, None), split, seed)
        joint.append(roc_auc(y[split.test], fit.predictions.probability) or 0.5)
    strongest = sorted(best.values(), key=lambda each: -each.roc_auc)[:_MOST_PROXIES]
    # All the features together hold at least what one of them does, whatever a small model makes of them.
    return tuple(strongest), max([*joint, *(each.roc_auc for each in strongest)], default=None)
