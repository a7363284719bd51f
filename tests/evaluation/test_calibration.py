"""The recipes of docs/evaluation.md."""

import pytest
from imblearn.pipeline import make_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import train_test_split

from lito_icl import LITO
from tests.backends import QuickBackend
from tests.evaluation.cases import clouds


def in_folds(model, X, y):
    return CalibratedClassifierCV(model, method="sigmoid", cv=3).fit(X, y)


def on_held_back_rows(model, X, y):
    X_train, X_held, y_train, y_held = train_test_split(X, y, stratify=y, random_state=0)
    frozen = FrozenEstimator(model.fit(X_train, y_train))
    return CalibratedClassifierCV(frozen, method="sigmoid").fit(X_held, y_held)


@pytest.mark.parametrize("calibrate", [in_folds, on_held_back_rows])
def test_calibration_restores_the_probabilities(calibrate):
    training, (X, y) = clouds(rare=100, common=1900), clouds(rare=500, common=9500, seed=1)
    model = make_pipeline(LITO(QuickBackend()), LogisticRegression())
    plain = LogisticRegression().fit(*training).predict_proba(X)[:, 1]
    distorted = model.fit(*training).predict_proba(X)[:, 1]
    restored = calibrate(model, *training).predict_proba(X)[:, 1]
    assert distorted.mean() > 0.15
    assert abs(restored.mean() - 0.05) < 0.01
    assert brier_score_loss(y, restored) < 1.03 * brier_score_loss(y, plain)
