"""The recipe of docs/evaluation.md."""

from imblearn.pipeline import make_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

from lito_icl import LITO
from tests.backends import QuickBackend
from tests.evaluation.cases import clouds


def test_calibration_restores_the_probabilities():
    training, (X, y) = clouds(rare=50, common=950), clouds(rare=500, common=9500, seed=1)
    model = make_pipeline(LITO(QuickBackend()), LogisticRegression())
    calibrated = CalibratedClassifierCV(model, method="sigmoid", cv=3)
    plain, distorted, restored = (
        m.fit(*training).predict_proba(X)[:, 1] for m in (LogisticRegression(), model, calibrated)
    )
    assert distorted.mean() > 0.15
    assert abs(restored.mean() - 0.05) < 0.01
    assert brier_score_loss(y, restored) < 1.03 * brier_score_loss(y, plain)
