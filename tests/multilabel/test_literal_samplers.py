"""Each sampler against a slow, literal reading of its rules, on seeded random inputs."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from lito_icl.multilabel import MLSMOTE, MLSOL, MLTL, MLeNN, PerLabelSMOTE, scumble

pytestmark = pytest.mark.filterwarnings("ignore:.*(found no row|removed):UserWarning")


@pytest.fixture(params=range(16))
def case(request):
    """Odd seeds lie on a small grid, so they are full of duplicates and tied distances."""
    rng = np.random.default_rng(request.param)
    n, width, k = rng.integers(20, 70), rng.choice([2, 3, 20]), int(rng.integers(1, 8))
    X = rng.integers(3, size=(n, width)) if request.param % 2 else rng.normal(size=(n, width))
    Y = rng.random((n, 6)) < [0.7, 0.4, 0.3, 0.15, 0.08, 0.04]
    return X.astype(float), Y.astype(int), k


def label_sets(Y):
    return [set(np.flatnonzero(row)) for row in Y]


def nearest(X, row, among, k):
    others = [i for i in among if i != row]
    return sorted(others, key=lambda i: (((X[i] - X[row]) ** 2).sum(), i))[:k]


def imbalance(Y):
    """MeanIR, and the minority and majority labels, in exact arithmetic."""
    counts = Y.sum(axis=0).tolist()
    ratios = {label: Fraction(max(counts), c) for label, c in enumerate(counts) if c}
    mean = sum(ratios.values()) / len(ratios)
    minority = {label for label, ratio in ratios.items() if ratio > mean}
    return mean, minority, {label for label, ratio in ratios.items() if ratio < mean}


def bags(Y):
    members = [list(np.flatnonzero(Y[:, label])) for label in sorted(imbalance(Y)[1])]
    return [bag for bag in members if len(bag) > 1]


def synthetic_rows(sampler, X, Y):
    """Anchor, partner, features and labels of each new row, whose position is checked here."""
    X_new, Y_new = sampler.fit_resample(X, Y)
    parents = sampler.provenance_[["source", "partner"]].to_numpy()
    rows = []
    for i, t in enumerate(sampler.steps_, start=len(X)):
        anchor, partner = parents[i]
        assert ((t >= 0) & (t < 1)).all()
        assert len(t) == (1 if sampler.step == "row" else X.shape[1])
        assert np.allclose(X_new[i], X[anchor] + t * (X[partner] - X[anchor]))
        rows.append((anchor, partner, X_new[i], Y_new[i].tolist()))
    assert len(X_new) == len(X) + len(rows)
    return rows


def test_per_label_smote(case):
    X, Y, k = case
    rows = synthetic_rows(PerLabelSMOTE(k_neighbors=k), X, Y)
    average = math.ceil(np.mean([count for count in Y.sum(axis=0) if count]))
    for bag in bags(Y):
        own, rows = rows[: average - len(bag)], rows[average - len(bag) :]
        assert len(bag) + len(own) == average
        uses = Counter(anchor for anchor, *_ in own)
        assert set(uses) <= set(bag)
        assert np.ptp([uses[member] for member in bag]) <= 1
        for anchor, partner, _, labels in own:
            assert partner in nearest(X, anchor, bag, k)
            assert labels == Y[anchor].tolist()
    assert not rows


@pytest.mark.parametrize("rule", ["ranking", "union", "intersection"])
def test_mlsmote(case, rule):
    X, Y, k = case
    vote = {"ranking": lambda v: sum(v) > len(v) / 2, "union": any, "intersection": all}[rule]
    expected = [(anchor, nearest(X, anchor, bag, k)) for bag in bags(Y) for anchor in bag]
    rows = synthetic_rows(MLSMOTE(k_neighbors=k, labels=rule), X, Y)
    for (anchor, partner, _, labels), (member, neighbours) in zip(rows, expected, strict=True):
        assert anchor == member
        assert partner in neighbours
        assert labels == [vote(votes) for votes in Y[[anchor, *neighbours]].T]


def literal_mlsol(X, Y, k):
    n = len(Y)
    neighbours = [nearest(X, i, range(n), k) for i in range(n)]
    weights, kinds = np.zeros(n), {}
    for label, column in enumerate(Y.T):
        value = 0 if column.sum() > n / 2 else 1
        holders = [i for i in range(n) if column[i] == value]
        C = {i: sum(column[j] != value for j in neighbours[i]) / k for i in holders}
        total = sum(c for c in C.values() if c < 1)
        for i, c in C.items():
            weights[i] += c / total if total and c < 1 else 0
            kinds[i, label] = (
                "safe" if c < 0.3 else "borderline" if c < 0.7 else "rare" if c < 1 else "outlier"
            )
    while promoted := [
        (i, label)
        for (i, label), kind in kinds.items()
        if kind == "rare"
        and any(kinds.get((j, label)) in ("safe", "borderline") for j in neighbours[i])
    ]:
        kinds.update(dict.fromkeys(promoted, "borderline"))
    return neighbours, weights, kinds


@pytest.mark.parametrize("step", ["feature", "row"])
def test_mlsol(case, step):
    X, Y, k = case
    sampler = MLSOL(k_neighbors=k, ratio=4.5, step=step)
    rows = synthetic_rows(sampler, X, Y)
    neighbours, weights, kinds = literal_mlsol(X, Y, k)
    assert np.allclose(sampler.weights_, weights)
    assert len(rows) == (math.floor(4.5 * len(X)) if weights.any() else 0)
    for anchor, partner, new, labels in rows:
        assert weights[anchor] > 0
        assert partner in neighbours[anchor]
        for label, value in enumerate(labels):
            m, other = (anchor, partner) if (anchor, label) in kinds else (partner, anchor)
            if Y[m, label] == Y[other, label]:
                assert value == Y[m, label]
                continue
            near, far = math.dist(new, X[m]), math.dist(new, X[other])
            cd = near / (near + far) if near + far else 0.5
            wins = {"safe": cd <= 0.5, "borderline": cd <= 0.75, "rare": True, "outlier": False}
            assert value == Y[m if wins[kinds[m, label]] else other, label]


def test_mlsol_draws_anchors_by_weight_and_partners_evenly():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(80, 2)), rng.random((80, 3)) < [0.4, 0.3, 0.1]
    sampler = MLSOL(ratio=100).fit(X, Y)
    new = sampler.provenance_.query("synthetic")
    neighbours, weights, _ = literal_mlsol(X, Y, 5)
    shares = np.bincount(new.source, minlength=80) / len(new)
    assert np.allclose(shares, weights / weights.sum(), atol=0.01)
    ranks = [neighbours[a].index(p) for a, p in zip(new.source, new.partner, strict=True)]
    assert np.allclose(np.bincount(ranks) / len(ranks), 0.2, atol=0.02)


def assert_removes(sampler, X, Y, marked, spare):
    sets = label_sets(Y)
    if spare:
        marked = {i for i in marked if not sets[i] & imbalance(Y)[1]}
        surviving = set().union(*(labels for i, labels in enumerate(sets) if i not in marked))
        marked = {i for i in marked if sets[i] <= surviving}
    kept = [i for i in range(len(X)) if i not in marked]
    X_new, Y_new = sampler.fit_resample(X, Y)
    assert sampler.provenance_.source.tolist() == kept
    assert np.array_equal(X_new, X[kept])
    assert np.array_equal(Y_new, Y[kept])


def test_mlenn(case):
    X, Y, k = case
    sets, marked = label_sets(Y), set()
    for i, a in enumerate(sets):
        others = [sets[j] for j in nearest(X, i, range(len(X)), k)]
        if sum(len(a ^ b) / (len(a) + len(b)) > 0.75 for b in others if a or b) >= k / 2:
            marked.add(i)
    assert_removes(MLeNN(k_neighbors=k), X, Y, marked, spare=True)


@pytest.mark.parametrize("mode", ["undersampling", "cleaning"])
@pytest.mark.parametrize("spare", [True, False])
def test_mltl(case, mode, spare):
    X, Y, _ = case
    mean, _, majority = imbalance(Y)
    level = 1 / math.sqrt(mean)
    threshold = 0.5 if level > 0.5 or scumble(Y) > 0.3 else 0.3 if level > 0.3 else 0.15
    sets, marked = label_sets(Y), set()
    for i, a in enumerate(sets):
        b = sets[nearest(X, i, range(len(X)), 1)[0]]
        if (mode == "cleaning" or a & majority) and a | b and len(a ^ b) / len(a | b) > threshold:
            marked.add(i)
    sampler = MLTL(mode=mode, spare_minority=spare)
    assert_removes(sampler, X, Y, marked, spare)
    assert sampler.threshold_ == threshold
