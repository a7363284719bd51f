"""Samplers run under joblib on a Dask cluster, and give what they give at home."""

import threading
import time

import joblib
import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from lito_icl import LITO, LocalBackend
from tests.backends import QuickModel
from tests.tables import mixed_table

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    """Another process, so that everything is pickled, and two threads in it, as Dask likes."""
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_folds_run_on_a_cluster(cluster, backend):
    X, y = mixed_table(common=60, rare=16)
    numbers = make_column_transformer(("passthrough", ["age", "bill"]))
    model = make_pipeline(LITO(backend, progress=False), numbers, LogisticRegression())
    settings = {"cv": 2, "return_estimator": True, "error_score": "raise"}
    with joblib.parallel_config("dask"), distributed.get_task_stream(cluster) as stream:
        away = cross_validate(model, X, y, n_jobs=2, **settings)
    home = cross_validate(model, X, y, **settings)
    assert stream.data
    for theirs, ours in zip(away["estimator"], home["estimator"], strict=True):
        np.testing.assert_allclose(theirs[-1].coef_, ours[-1].coef_)
        assert theirs[0].report_.rejected == ours[0].report_.rejected


def test_threads_build_one_local_model_at_a_time(monkeypatch):
    """Two at once would share torch's generator, and transformers would lose tied weights."""
    busy = threading.Lock()

    def fit(backend, table, job):
        assert busy.acquire(blocking=False)
        time.sleep(0.2)
        busy.release()
        return QuickModel(table)

    monkeypatch.setattr("local_backend.cell.CellModel.fit", fit)
    resample = [LITO(LocalBackend(), progress=False).fit_resample for _ in range(3)]
    joblib.Parallel(3, "threading")(joblib.delayed(one)(*mixed_table()) for one in resample)
