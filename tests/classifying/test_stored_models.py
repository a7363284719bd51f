"""Our part of a file that `LITOClassifier.save` wrote: its header, and the arrays that it names.

scikit-learn's objects load only in the version that wrote them, so they are made anew here.
"""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lito_icl import LITOClassifier

STORED = Path(__file__).with_name("stored_models")
ROWS = pd.DataFrame(
    {
        "age": [30, 55, 41],
        "price": ["$1,200.50", "$80.00", "$640.25"],
        "seen": pd.to_datetime(["2024-03-05", "2024-01-20", "2024-02-11"]),
        "paid": ["25/03/2024", "02/01/2024", "14/02/2024"],
        "day": [20240320, 20240105, 20240229],
        "wait": pd.to_timedelta([2, 30, 11], "h"),
        "ward": ["north", "south", "north"],
    }
)


def assembled(name, path):
    arrays = json.loads((STORED / name / "arrays.json").read_text())
    dates = dict.fromkeys(["seen", "paid", "day"], (1.704e9, 1.711e9))
    cells = pd.DataFrame(
        {"age": (20, 60), "price": (0, 1e3), "wait": (0, 1e5), "ward": (0, 1)} | dates
    )
    matrix = make_column_transformer((StandardScaler(), list(cells))).fit(cells)
    model = LogisticRegression().fit(matrix.transform(cells), [0, 1])
    model.coef_, model.intercept_ = np.array([[0.1, 0.2, 0.3, 0.4, 0.5, -0.6, 0.7]]), np.zeros(1)
    arrays = {key: np.array(values) for key, values in arrays.items()}
    skops.io.dump({"matrix": matrix, "models": [model, model], "arrays": arrays}, path)
    with ZipFile(path, "a") as file:
        file.write(STORED / name / "lito.json", "lito.json")
    return path


def test_format_1_loads_whole_and_predicts_as_it_did(tmp_path):
    loaded = LITOClassifier.load(assembled("format-1", tmp_path / "model"))
    np.testing.assert_allclose(
        loaded.predict_proba(ROWS)[:, 0], [0.29803, 0.22168, 0.30785], atol=1e-5
    )
    assert loaded.predict(ROWS).tolist() == ["ill", "ill", "ill"] and loaded.costs == {"ill": 4}
    assert loaded.feature_names_in_.tolist() == [*ROWS]
