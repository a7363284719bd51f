"""The contract that all five samplers keep."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from lito_icl.multilabel import MLSMOTE, MLSOL, MLTL, MLeNN, PerLabelSMOTE, label_counts

pytestmark = pytest.mark.filterwarnings(r"ignore:.*removed \d+ of:UserWarning")
OVERSAMPLERS = [PerLabelSMOTE, MLSMOTE, MLSOL]


@pytest.fixture(params=[*OVERSAMPLERS, MLeNN, MLTL])
def sampler(request):
    return request.param()


def make_data(n=120):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 4)), (rng.random((n, 4)) < [0.6, 0.4, 0.3, 0.08]).astype(np.int8)


def test_frames_keep_names_dtypes_and_real_rows(sampler):
    X, Y = make_data()
    X = pd.DataFrame(
        {
            "single": X[:, 0].astype("float32"),
            "count": pd.array((10 * X[:, 1]).astype(int), dtype="Int64"),
            "flag": X[:, 2] > 0,
            "huge": 2**53 + 1,
        }
    ).set_axis(np.arange(120)[::-1])
    Y = pd.DataFrame(Y, columns=list("abcd")).astype({"a": bool, "b": "boolean", "c": float})
    results = sampler.fit_resample(X, Y)
    real = sampler.provenance_.query("not synthetic").source
    assert len(sampler.provenance_) != len(X)
    for before, after in zip((X, Y), results, strict=True):
        assert after.index.equals(sampler.provenance_.index)
        pd.testing.assert_frame_equal(after[: len(real)], before.iloc[real].reset_index(drop=True))
    assert sampler.summary_["rows"].to_dict() == {"before": 120, "after": len(results[0])}


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_sparse_input_gives_the_dense_result(sampler, container):
    X, Y = make_data()
    if hasattr(sampler, "step"):
        sampler.step = "row"
    results = sampler.fit_resample(container(X), container(Y))
    for result, dense in zip(results, sampler.fit_resample(X, Y), strict=True):
        assert (type(result), result.dtype) == (container, dense.dtype)
        assert np.allclose(result.toarray(), dense)


@pytest.mark.parametrize("kind", OVERSAMPLERS)
def test_sparse_features_take_a_step_each(kind):
    X, Y = make_data()
    X, sampler = X.clip(min=0), kind()
    result = sampler.fit_resample(sparse.csr_array(X), Y)[0].toarray()
    new, steps = sampler.provenance_.query("synthetic"), sampler.steps_.toarray()
    assert np.allclose(result[120:], X[new.source] + steps * (X[new.partner] - X[new.source]))
    assert len(np.unique(steps)) > len(steps)


@pytest.mark.parametrize("kind", OVERSAMPLERS)
def test_whole_numbers_are_rounded(kind):
    X, Y = make_data()
    X = (128 + 30 * X).astype(np.uint8)
    result = kind().fit_resample(X, Y)[0]
    assert result.dtype == np.uint8
    assert np.array_equal(result, kind().fit_resample(X.astype(float), Y)[0].round())


@pytest.mark.parametrize("kind", OVERSAMPLERS)
def test_the_seed_decides(kind):
    first, again, other = (kind(random_state=s).fit_resample(*make_data())[0] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_large_offset_changes_no_neighbour(sampler):
    X, Y = make_data()
    X = np.tile(X, 5)
    assert clone(sampler).fit(X + 1e9, Y).provenance_.equals(sampler.fit(X, Y).provenance_)


def test_in_a_pipeline(sampler):
    X, Y = make_data()
    pipeline = clone(make_pipeline(StandardScaler(), sampler, KNeighborsClassifier())).fit(X, Y)
    assert pipeline[-1].n_samples_fit_ == len(pipeline[1].provenance_) != len(X)
    assert pickle.loads(pickle.dumps(pipeline)).predict(X).shape == Y.shape


@pytest.mark.filterwarnings("ignore:.*found no row")
def test_unlabelled_rows_and_labels_with_one_row_or_none(sampler):
    X, Y = make_data()
    Y = np.column_stack([Y, np.arange(120) == 50, np.zeros(120)])
    Y[:10] = 0
    assert sampler.fit_resample(X, Y)[1].any(axis=0).tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("as_given", [np.array, pd.DataFrame, sparse.csr_array])
def test_nothing_to_do_warns_and_returns_a_copy(sampler, as_given):
    X, Y = as_given([[0.0], [1.0]]), as_given([[1, 1], [1, 1]])
    with pytest.warns(UserWarning, match="unchanged"):
        results = sampler.fit_resample(X, Y)
    for before, after in zip((X, Y), results, strict=True):
        assert after is not before
        assert (after != before).sum().sum() == 0


@pytest.mark.parametrize("remover", [MLeNN(k_neighbors=1), MLTL(mode="cleaning")])
def test_no_label_loses_its_last_rows(remover):
    """Labels 0 and 1 alternate, so every one of their rows is marked, and neither is minority."""
    X, Y = np.arange(12.0)[:, None], np.eye(3)[[0, 1] * 4 + [2] * 4]
    assert remover.fit_resample(X, Y)[1].sum(axis=0).tolist() == [4, 4, 3]


def test_the_published_mltl_says_what_harm_it_did():
    X, Y = np.arange(12.0)[:, None], np.eye(3)[[0, 1] * 4 + [2] * 4]
    published = MLTL(mode="cleaning", spare_minority=False)
    with pytest.warns(UserWarning) as caught:
        published.fit_resample(X, Y)
    assert "label column(s) [0, 1]" in str(caught[0].message)
    assert "9 of 12 rows" in str(caught[1].message)
    with pytest.raises(ValueError, match="every labelled row"):
        published.fit_resample(X[:8], Y[:8])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}), r"missing .* \['b'\]"),
        (pd.DataFrame({"a": pd.array([1, None])}), r"missing .* \['a'\]"),
        ([[1, None], [1, 2]], r"missing .* \[1\]"),
        (sparse.csr_array([[0, np.inf], [1, 0]]), r"infinite .* \[1\]"),
        (pd.DataFrame({"a": [1, 2], "town": ["x", "y"]}), r"numeric .* \['town'\]"),
        (["late", "broken"], "holds texts.*MultiViewClassifier"),
        (pd.Series(["late", "broken"], index=[5, 6]), "holds texts"),
        (np.ones((3, 2)), "X has 3 rows but Y has 2"),
    ],
)
def test_bad_features_name_the_cause(sampler, X, cause):
    with pytest.raises(ValueError, match=cause):
        sampler.fit_resample(X, np.eye(2))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (MLSMOTE, "labels", "vote"),
        (MLSMOTE, "k_neighbors", 0),
        (PerLabelSMOTE, "step", "rows"),
        (MLSOL, "ratio", 1e9),
        (MLeNN, "threshold", 75),
        (MLTL, "threshold", "automatic"),
        (MLTL, "mode", "clean"),
    ],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        kind(**{name: value}).fit_resample(*make_data())


def test_no_full_distance_matrix_is_built_even_when_all_distances_tie():
    Y = make_data(6000)[1]
    tracemalloc.start()
    MLeNN().fit_resample(np.zeros((len(Y), 20)), Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(Y) ** 2 * 8 / 3


def test_works_without_torch_and_matplotlib():
    script = """
import sys
sys.modules.update(transformers=None, matplotlib=None)
from lito_icl.multilabel import MLSMOTE, MultiViewClassifier
MLSMOTE().fit_resample([[0], [1], [2]], [[1, 1], [1, 1], [1, 0]])
try:
    MultiViewClassifier().fit(["a"], [[1]])
except ImportError as error:
    print(error)
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "'local' extra" in result.stdout


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("sampler", [MLSMOTE(), MLTL()])
def test_polars_and_pyarrow_tables_come_back_as_they_came(library, sampler):
    module = pytest.importorskip(library)
    convert = module.from_pandas if library == "polars" else module.table
    X, Y = make_multilabel_classification(n_samples=80, n_features=3, random_state=0)
    X = pd.DataFrame(X, columns=list("abc")).astype({"a": "uint8", "b": "float32"})
    X["large"] = 2**53 + np.arange(80)
    Y = pd.DataFrame(Y, columns=list("vwxyz"), dtype=bool)
    expected = sampler.fit_resample(X, Y)
    for found, frame in zip(sampler.fit_resample(convert(X), convert(Y)), expected, strict=True):
        assert found.equals(convert(frame)) and found.schema == convert(frame).schema
    assert label_counts(convert(Y)).index.tolist() == list("vwxyz")


@pytest.mark.parametrize("kind", OVERSAMPLERS)
def test_a_pickle_does_not_tell_which_words_real_rows_have(kind):
    Y = make_data()[1]
    words = sparse.random(len(Y), 5000, density=0.002, format="csr", rng=0)
    fitted = kind().fit(words, Y)
    first = fitted.provenance_[["source", "partner"]].iloc[len(Y)].tolist()
    assert set(fitted.steps_[0].indices) == set(words[first].indices)
    assert fitted.steps_[0].indices.tobytes() not in pickle.dumps(fitted)
    assert pickle.loads(pickle.dumps(fitted)).summary_.equals(fitted.summary_)


@pytest.mark.parametrize("oversampler", OVERSAMPLERS)
@pytest.mark.parametrize("step", ["feature", "row"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_one_hot_group_comes_whole_from_one_parent(oversampler, step, container):
    rng = np.random.default_rng(0)
    groups = [np.eye(k)[rng.integers(0, k, 200)] for k in (3, 8)]
    X = np.hstack([rng.normal(0, 9, (200, 2)), *groups])
    sampler = oversampler(step=step)
    rows = sampler.fit_resample(container(X), rng.random((200, 3)) < [0.1, 0.5, 0.6])[0]
    new, parents = sparse.csr_array(rows).toarray()[200:], sampler.provenance_[200:]
    for group in (slice(2, 5), slice(5, None)):
        ours, theirs = ((new == X[parents[p]])[:, group].all(axis=1) for p in ("source", "partner"))
        assert (ours | theirs).all() and not ours.all() and not theirs.all()
    assert not np.isin(new[:, :2], X).any()
