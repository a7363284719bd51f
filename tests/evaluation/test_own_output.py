"""New rows of an earlier run are never scored."""

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO
from lito_icl.table.signature import signed_rows
from tests.backends import QuickBackend
from tests.evaluation.cases import Spy, clouds, patients, run


def sampler(**settings):
    return LITO(QuickBackend(), authenticate=False, **settings)


@pytest.mark.parametrize("ratio", ["auto", 0.3])
def test_noise_scores_as_it_did_before_oversampling(shown, ratio):
    X, y = clouds(rare=40, common=260, shift=0)  # sorted by class, so the shape tells nothing
    X.columns = ["weight", "age"]
    X_res, y_res = sampler(sampling_strategy=ratio).fit_resample(X, y)
    result = run(X_res, y_res, Spy())
    assert result.scores.equals(run(X, y, Spy()).scores)
    assert f"({len(y_res) - 300} synthetic ones left out)" in str(result)


def test_every_class_and_every_run_is_found():
    X, _ = patients()
    y = pd.Series(np.repeat(["b", "a", "d", "c"], [50, 110, 107, 33]))
    X, y = sampler().fit_resample(X, y)
    X, y = sampler(sampling_strategy={"c": 140}).fit_resample(X, y)
    assert np.flatnonzero(signed_rows(X, y)).tolist() == list(range(300, 470))


def test_a_table_of_categories_is_recognised():
    X, y = patients()
    X = pd.DataFrame(np.random.default_rng(0).choice(["x", "None", " y", "z"], (300, 8)))
    X_res, y_res = sampler().fit_resample(X, y)
    found = signed_rows(X_res.replace("None", None), y_res)
    assert np.flatnonzero(found).tolist() == list(range(300, 500))


def test_real_rows_in_any_order_are_not_taken_for_new_ones():
    X, y = patients()
    table = X.assign(state=y, constant=1)
    for by in ("state", ["state", "weight"], ["state", "ward"]):
        for ascending in (True, False):
            rows = table.sort_values(by, ascending=ascending)
            assert not signed_rows(rows.drop(columns="state"), rows["state"]).any()


def test_shuffled_output_is_refused_unless_the_new_rows_are_named(shown):
    X, y = sampler().fit_resample(*patients())
    order = np.random.default_rng(0).permutation(len(y))
    with pytest.raises(ValueError, match=r"Every class has 250 rows.*as it was before"):
        run(X.iloc[order], y.iloc[order], Spy())
    assert run(X.iloc[order], y.iloc[order], Spy(), synthetic=order >= 300).counts.sum() == 300
