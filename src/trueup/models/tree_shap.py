"""LightGBM's SHAP values for many rows at once. They equal those of its `pred_contrib`, within rounding.

A leaf's share of a row's values depends only on a pattern: for which of the columns on the way to the leaf the row
would have turned elsewhere (Yang, 2021, "Fast TreeSHAP"). Few patterns occur, so the values of each are computed once,
and one sparse product for each tree adds them up for all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from trueup.stats.arrays import Floats, Index, Mask

# A pattern is the bits of an integer. No tree with so few leaves has more columns on one path.
_MOST_LEAVES = 32
# Up to so many possible patterns for each row, those that occur are found without sorting.
_PATTERNS_A_ROW = 64
# The arrays of a larger block do not fit in the processor's cache.
_ROWS_A_BLOCK = 12_000
# LightGBM reads a smaller number as 0.
_ZERO = 1e-35
_gauss_points = cache(np.polynomial.legendre.leggauss)


@dataclass(frozen=True)
class _Split:
    """A test of one matrix column. Rows go left up to `threshold`, or if `levels` is true at their category's code.

    `bit` is the column's place among those on the path, and `children` are further splits or the numbers of leaves.
    """

    column: int
    threshold: float
    levels: Mask | None
    bit: int
    children: "tuple[_Split | int, ...]"

    def goes_left(self, values: Floats) -> Mask:
        if self.levels is None:
            return values <= self.threshold
        return self.levels.take(values.astype(np.intp) + 1, mode="clip")


@dataclass(frozen=True)
class Tree:
    """A tree, with a row for each leaf in the arrays.

    `columns` are the matrix columns that it tests. For the first `depth` places of a leaf, `path` has the columns on
    the way to it, as positions in `columns`, and `cover` the share of the training rows that passed their tests.
    """

    root: _Split
    columns: Index
    value: Floats
    depth: Index
    path: Index
    cover: Floats


def trees_of(model: dict[str, Any]) -> list[Tree] | None:
    """The trees in a booster's `dump_model()`, or None if they are not of the kind that trueup fits."""
    if model["num_tree_per_iteration"] != 1 or model["average_output"]:
        return None
    roots = [each["tree_structure"] for each in model["tree_info"] if each["num_leaves"] > 1]
    if any(each["num_leaves"] > _MOST_LEAVES for each in model["tree_info"]) or any(
        node.get("missing_type") == "Zero" or "leaf_coeff" in node for root in roots for node in _nodes(root)
    ):
        return None
    return [_tree(root) for root in roots]


def shap_values(trees: Sequence[Tree], x: Floats) -> Floats:
    """One value in log-odds for each cell of `x`, which has no NaN."""
    return np.vstack([_of_block(trees, block) for block in np.array_split(x, 1 + len(x) // _ROWS_A_BLOCK)])


def _of_block(trees: Sequence[Tree], x: Floats) -> Floats:
    columns = np.where(np.abs(x.T) > _ZERO, x.T, 0.0).copy(order="C")
    total, ones = np.zeros_like(columns), np.ones(len(x) * _MOST_LEAVES)
    for tree in trees:
        first = np.cumsum(np.append(0, 1 << tree.depth))
        patterns, which = _distinct(_patterns(tree, columns, first), int(first[-1]))
        starts = np.arange(0, which.size + 1, len(which), dtype=np.int32)
        has_pattern = scipy.sparse.csr_array(
            (ones[: which.size], which.T.ravel(), starts), (len(x), len(patterns))
        )
        found = has_pattern @ _values(tree, patterns, first)[:, :-1]
        for place, column in enumerate(tree.columns):
            total[column] += found[:, place]
    return total.T


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    if "split_feature" in node:
        yield from _nodes(node["left_child"])
        yield from _nodes(node["right_child"])


def _tree(root: dict[str, Any]) -> Tree:
    leaves: list[tuple[float, dict[int, float]]] = []

    def rows(node: dict[str, Any]) -> int:
        return int(node["internal_count" if "split_feature" in node else "leaf_count"])

    def read(node: dict[str, Any], covers: dict[int, float]) -> _Split | int:
        if "split_feature" not in node:
            leaves.append((node["leaf_value"], covers))
            return len(leaves) - 1
        column, threshold, levels = node["split_feature"], node["threshold"], None
        if node["decision_type"] == "==":
            codes = [int(code) for code in str(threshold).split("||")]
            threshold, levels = np.nan, np.isin(np.arange(-1, max(codes) + 2), codes)
        children = tuple(
            read(child, covers | {column: covers.get(column, 1.0) * rows(child) / rows(node)})
            for child in (node["left_child"], node["right_child"])
        )
        return _Split(column, threshold, levels, [*covers, column].index(column), children)

    first = read(root, {})
    assert isinstance(first, _Split)
    depth = np.array([len(covers) for _, covers in leaves])
    columns = np.unique([column for _, covers in leaves for column in covers])
    # An unused place is a test that every row passes, which changes no value.
    path, cover = np.full((len(leaves), depth.max()), len(columns)), np.ones((len(leaves), depth.max()))
    for leaf, (_, covers) in enumerate(leaves):
        path[leaf, : len(covers)] = np.searchsorted(columns, list(covers))
        cover[leaf, : len(covers)] = list(covers.values())
    return Tree(first, columns, np.array([value for value, _ in leaves]), depth, path, cover)


def _patterns(tree: Tree, columns: Floats, first: Index) -> Index:
    """Each row's pattern at each leaf, with a bit for every column that it fails, plus the leaf's `first` number."""
    found = np.empty((len(tree.value), columns.shape[1]), np.intp)
    bits = np.min_scalar_type((1 << int(tree.depth.max())) - 1).type

    waiting: list[tuple[_Split | int, NDArray[Any]]] = [(tree.root, np.zeros(columns.shape[1], bits))]
    while waiting:
        node, failed = waiting.pop()
        if isinstance(node, int):
            np.add(failed, first[node], out=found[node])
        else:
            left, bit = node.goes_left(columns[node.column]), bits(1 << node.bit)
            waiting += zip(node.children, (failed | ~left * bit, failed | left * bit), strict=True)
    return found


def _distinct(patterns: Index, possible: int) -> tuple[Index, NDArray[np.int32]]:
    """The patterns that occur, in order, and each one's position among them."""
    if possible > _PATTERNS_A_ROW * patterns.shape[1]:
        found, which = np.unique(patterns, return_inverse=True)
        return found, which.astype(np.int32)
    occurs, place = np.zeros(possible, dtype=bool), np.empty(possible, np.int32)
    occurs[patterns] = True
    found = np.flatnonzero(occurs)
    place[found] = np.arange(len(found))
    return found, place.take(patterns, mode="clip")


def _values(tree: Tree, patterns: Index, first: Index) -> Floats:
    """The Shapley values of each pattern at its leaf, with a column for each of the tree's and a spare one.

    A column passes the share z of the rows when it is unknown, and o (0 or 1) when it is known. Column i gets the
    leaf's value times (o_i - z_i) times the integral from 0 to 1 of the product of z + t (o - z) over the other columns
    (Owen, 1972). That is a polynomial in t, so Gauss-Legendre quadrature is exact.
    """
    leaf, depth = np.searchsorted(first, patterns, side="right") - 1, tree.path.shape[1]
    cover = tree.cover.T.take(leaf, axis=1)
    step = 1 - ((patterns - first[leaf]) >> np.arange(depth)[:, None] & 1) - cover
    integral = np.zeros_like(cover)
    for point, weight in zip(*_gauss_points((depth + 1) // 2), strict=True):
        factors = cover + step * ((point + 1) / 2)
        integral += weight / 2 * factors.prod(axis=0) / factors
    values = np.zeros((len(patterns), len(tree.columns) + 1))
    values[np.arange(len(patterns)), tree.path[leaf].T] = integral * step * tree.value[leaf]
    return values
