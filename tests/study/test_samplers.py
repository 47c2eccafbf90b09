import numpy as np
import pytest
from imblearn import combine, over_sampling, under_sampling

from trueup.data.encoding import Matrix
from trueup.data.rows import SYNTHETIC, Rows
from trueup.models.imbalance import SAMPLERS

THEIRS = {
    "smote": over_sampling.SMOTE,
    "adasyn": over_sampling.ADASYN,
    "borderline-smote": over_sampling.BorderlineSMOTE,
    "smote-enn": combine.SMOTEENN,
    "smote-tomek": combine.SMOTETomek,
    "random-over": over_sampling.RandomOverSampler,
    "random-under": under_sampling.RandomUnderSampler,
}


@pytest.fixture(scope="module")
def whole():
    rng = np.random.default_rng(1)
    y = rng.random(300) < 0.25
    x = np.column_stack([rng.normal(y, 1), rng.normal(size=300), rng.integers(0, 2, 300)])
    x[250:], y[250:] = x[200:250], y[200:250]
    return Rows.of(Matrix(x, ("a", "b", "c")), y)


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler_gives_the_very_rows_that_the_library_does(name, whole):
    x, y = THEIRS[name](random_state=3).fit_resample(whole.x.values, whole.y)
    _, ours = SAMPLERS[name].fit(whole, 3)
    assert np.array_equal(ours.x.values, x) and np.array_equal(ours.y, y)


@pytest.mark.parametrize("name", [name for name in SAMPLERS if name != "random-under"])
def test_a_made_row_lies_between_its_parents_in_the_input(name, whole):
    _, rows = SAMPLERS[name].fit(whole.take(np.arange(299, 50, -1)), 3)
    made = rows.position == SYNTHETIC
    assert made.sum() > 30 and whole.y[rows.parents[made]].all()
    assert np.array_equal(rows.x.values[~made], whole.x.values[rows.position[~made]])
    first, second = (whole.x.values[rows.parents[made, side]] for side in (0, 1))
    by_way_of = np.linalg.norm(rows.x.values[made] - first, axis=1) + np.linalg.norm(
        second - rows.x.values[made], axis=1
    )
    assert by_way_of == pytest.approx(np.linalg.norm(second - first, axis=1))


def test_smote_adds_nothing_to_even_classes():
    rows = Rows.of(Matrix(np.arange(40.0).reshape(20, 2), ("a", "b")), np.arange(20) % 2)
    assert len(SAMPLERS["smote"].fit(rows, 0)[1]) == 20
