import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from scipy.spatial.distance import cdist

from lito_icl.evaluation.interpolation import smote
from lito_icl.evaluation.quality import coverage
from tests.evaluation.cases import Oracle, clouds, patients, run


def test_coverage_follows_its_definition():
    rng = np.random.default_rng(0)
    real, new = rng.normal(size=(80, 3)), rng.normal(1, size=(40, 3))
    fifth_neighbour = np.sort(cdist(real, real))[:, 5]
    expected = (cdist(real, new).min(axis=1) <= fifth_neighbour).mean()
    assert 0 < expected < 1
    assert coverage(real, new) == pytest.approx(expected)


def test_quality_tells_true_rows_from_copies_and_from_wrong_rows():
    samplers = {"true": Oracle(3), "wrong": Oracle(0)}
    quality = run(*clouds(rare=150, width=3, shift=3), samplers).quality
    true, wrong, repeated = (quality.loc[name] for name in ("true", "wrong", "repeated rows"))
    assert true.coverage > 90 and true.spillage < 10 and true.copies == 0
    assert 0.8 < true.distance < 1.25 and 40 < true.detection < 60
    assert wrong.coverage < 30 and wrong.spillage > 80
    assert wrong.distance > 2 and wrong.detection > 95
    assert repeated.copies == 100 and repeated.distance == pytest.approx(0, abs=1e-6)


def test_authentication_is_shown_to_remove_the_hard_cases():
    X, y = clouds(rare=100, width=1, shift=1.5)
    X = X.set_axis(["signal"], axis="columns").assign(noise=np.random.default_rng(1).random(len(X)))
    hard, strongest, _ = run(X, y).removed.itertuples()
    assert hard.trait == "nearest real row is of another class"
    assert hard.rejected > hard.accepted + 20
    assert strongest.trait.startswith("signal is at most")


def test_smote_on_numbers_is_imbalanced_learns():
    X, y = clouds(rare=20)
    X = (X - X.mean()) / X.std()
    expected, _ = SMOTE(random_state=0).fit_resample(X, y)
    np.testing.assert_allclose(smote(X, y.to_numpy(), [], seed=0)[0], expected[len(X) :])


def test_smote_keeps_categories_and_gaps():
    X, y = patients()
    X = X.drop(columns="seen").assign(marker=X.marker.mask((y == "ill") & (X.weight > 75)))
    new, labels = smote(X, y.to_numpy(), ["ward"], seed=0)
    assert pd.Series(labels).value_counts().to_dict() == {"ill": 200}
    assert set(new.ward.dropna()) <= set(X.ward)
    assert 0.3 < new.marker.isna().mean() < 1
