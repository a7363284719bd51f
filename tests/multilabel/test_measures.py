import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lito_icl.multilabel import (
    cvir,
    imbalance_summary,
    irlbl,
    label_counts,
    mean_ir,
    minority_labels,
    scumble,
)

BY_HAND = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]])


@pytest.mark.parametrize(
    "container",
    [np.ndarray.tolist, sparse.csr_array, pd.DataFrame, lambda Y: pd.DataFrame(Y, dtype="boolean")],
)
def test_worked_example(container):
    Y = container(BY_HAND)
    assert irlbl(Y).tolist() == [1, 2, 4]
    assert imbalance_summary(Y).loc["before"].to_dict() == pytest.approx(
        {"rows": 4, "cardinality": 1.75, "MeanIR": 7 / 3, "CVIR": 0.654654, "SCUMBLE": 0.050012},
        abs=1e-6,
    )


def test_the_label_counts_of_the_emotions_data_give_its_published_figures():
    Y = np.arange(593)[:, None] < [173, 166, 264, 148, 168, 189]
    assert (mean_ir(Y), cvir(Y)) == pytest.approx((1.478068, 0.179571), abs=1e-6)


def test_an_absent_label_is_left_out():
    Y = np.column_stack([BY_HAND, np.zeros(4)])
    assert np.isnan(irlbl(Y)[3])
    assert minority_labels(Y).tolist() == [False, False, True, False]
    pd.testing.assert_frame_equal(imbalance_summary(Y), imbalance_summary(BY_HAND))


def test_unlabelled_rows_count_towards_scumble():
    assert scumble(np.vstack([BY_HAND, 0 * BY_HAND])) == pytest.approx(scumble(BY_HAND) / 2)


def test_one_label_has_no_spread():
    assert (cvir([[1], [0]]), scumble([[1], [0]])) == (0, 0)


def test_a_label_at_the_mean_is_no_minority():
    Y = np.arange(14)[:, None] < [12, 6, 4]
    assert minority_labels(Y).tolist() == [False, False, True]


def test_counts_keep_the_label_names():
    counts = label_counts(pd.DataFrame(BY_HAND, columns=list("abc")), BY_HAND[2:])
    assert counts.loc["a"].to_dict() == {"before": 4, "after": 2}
    with pytest.raises(ValueError, match="Y_resampled has 2 labels instead of 3"):
        label_counts(BY_HAND, BY_HAND[:, :2])
    with pytest.raises(ValueError, match=r"\['c', 'b', 'a'\] instead of \['a', 'b', 'c'\]"):
        label_counts(*(pd.DataFrame(BY_HAND, columns=list(names)) for names in ("abc", "cba")))


@pytest.mark.parametrize(
    ("Y", "cause"),
    [
        ([[0, 0], [0, 0]], "all zeros"),
        ([[1, 0], [0, 2]], "label 1 holds 2 in row 1"),
        ([[1, -1]], "holds -1"),
        ([[1, np.nan]], "holds nan"),
        ([["yes", "no"]], "holds 'yes'"),
        (pd.DataFrame({"a": [1, 0], "b": pd.array([1, None])}), "label 'b' holds .* in row 1"),
        ([["a"], ["a", "b"]], "MultiLabelBinarizer"),
        ([0, 1, 1], r"shape is \(3,\)"),
    ],
)
def test_bad_labels_name_the_cause(Y, cause):
    with pytest.raises(ValueError, match=cause):
        mean_ir(Y)


def test_tags_split_at_the_wrong_separator_are_refused():
    with pytest.raises(ValueError, match="a label twice"):
        mean_ir(pd.Series(["late, lost", "lost"]).str.get_dummies(","))
