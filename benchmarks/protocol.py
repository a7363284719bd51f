"""The evaluation protocol of the LITO paper (Yang et al., ICLR 2024, section 4.1, appendix A.2).

    split = make_split("diabetes", ratio=20, seed=10, folder="data")
    X, y = LITO().fit_resample(split.X, split.y)  # or baseline("smote", split)
    score(X, y, split).mean(), average_precision(X, y, split)

The paper gives neither its preprocessing nor its F1 average. Here numbers are standardised and
categories one-hot encoded, both by the real training rows, and F1 is the macro average.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.over_sampling import BorderlineSMOTE, RandomOverSampler
from sklearn import datasets, metrics
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from lito_icl.evaluation.classifiers import paper_classifiers
from lito_icl.evaluation.interpolation import NEIGHBOURS, Reversible, smote
from lito_icl.sampling.estimators import seeded

PAPER_TABLES = ("default", "shoppers", "sick", "diabetes", "obesity", "satimage")
OTHER_TABLES = ("digits", "wine", "ordered")  # need no data folder
SMALL_TABLES = ("sick", "diabetes", "wine")  # tested on 30% of their rows, the others on 20%
BASELINES = ("none", "random", "smote", "borderline-smote")
MILD_RATIO = 10


@dataclass(frozen=True)
class Split:
    """Long-tailed training rows, test rows, and the training rows as they were before the cut."""

    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series
    X_uncut: pd.DataFrame
    y_uncut: pd.Series
    seed: int

    @property
    def categories(self):
        return list(self.X.select_dtypes(exclude="number").columns)

    @property
    def classes(self):
        """From the largest to the smallest."""
        return self.y.value_counts().index

    def features(self, rows):
        """Rows as a matrix, encoded by what the real training rows hold."""
        real = self.X.drop(columns=self.categories).astype(float)
        scaler = StandardScaler().fit(real.fillna(real.median()))
        blocks = [scaler.transform(rows[real.columns].astype(float).fillna(real.median()))]
        for name in self.categories:
            levels = np.unique(self.X[name].to_numpy(dtype=str))
            blocks.append(rows[name].to_numpy(dtype=str)[:, None] == levels)
        return np.hstack(blocks).astype(np.float32)


def extreme_ratio(name):
    """Diabetes and Wine are too small for 100."""
    return 20 if name in ("diabetes", "wine") else 100


def load(name, folder=None):
    """A table with its label in the last column. The paper's are read from `folder`/NAME.csv."""
    if name == "ordered":
        return ordered_classes()
    if name in OTHER_TABLES:
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    table = pd.read_csv(Path(folder) / f"{name}.csv")
    # The paper drops Sick's incomplete rows, which would be all of them but for the empty column.
    return table.drop(columns="TBG", errors="ignore").dropna() if name == "sick" else table


def ordered_classes(n_rows=5000):
    """Seven grades cut from a score that eleven correlated measurements explain about half of."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, 11)) / 2
    traits += rng.normal(scale=0.7, size=traits.shape)
    signal = traits[:, :6] @ rng.normal(size=6) + 0.5 * traits[:, 0] * traits[:, 7]
    merit = signal / signal.std() + rng.normal(size=n_rows)
    traits[:, ::2] = np.exp(traits[:, ::2] / 2)  # skewed, as concentrations are
    table = pd.DataFrame(traits.round(3)).add_prefix("measure_")
    return table.assign(grade=pd.qcut(merit, [0, 0.02, 0.08, 0.35, 0.75, 0.93, 0.98, 1], False))


def make_split(name, ratio, seed, folder=None):
    """A stratified split whose training classes shrink geometrically, by `ratio` in all."""
    table = load(name, folder)
    X, X_test, y, y_test = train_test_split(
        table.iloc[:, :-1],
        table.iloc[:, -1],
        test_size=0.3 if name in SMALL_TABLES else 0.2,
        stratify=table.iloc[:, -1],
        random_state=seed,
    )
    classes, sizes = np.unique(y, return_counts=True)
    kept = []
    for rank, label in enumerate(classes[np.argsort(-sizes, kind="stable")]):
        quota = max(2, int(sizes.max() * ratio ** (-rank / (len(classes) - 1))))
        kept.extend(np.flatnonzero(y == label)[:quota])
    kept = np.random.RandomState(seed).permutation(kept)
    X_cut, y_cut = (part.iloc[kept].reset_index(drop=True) for part in (X, y))
    return Split(X_cut, y_cut, X_test, y_test, X, y, seed)


def baseline(name, split):
    """The real training rows, followed by those that one of `BASELINES` adds."""
    if name == "none":
        return split.X, split.y
    if name == "random":
        return RandomOverSampler(random_state=split.seed).fit_resample(split.X, split.y)
    interpolate = {"smote": smote, "borderline-smote": _borderline_smote}[name]
    rows, labels = interpolate(split.X, split.y.to_numpy(), split.categories, split.seed)
    return with_real_rows(rows, pd.Series(labels, dtype=split.y.dtype), split)


def with_real_rows(X_new, y_new, split):
    X = pd.concat([split.X, X_new], ignore_index=True)
    return X, pd.concat([split.y, y_new.rename(split.y.name)], ignore_index=True)


def score(X, y, split):
    """Macro F1 and balanced accuracy in percent ("f1", "bacc"), a row for each classifier."""
    classifiers = paper_classifiers(len(split.classes))
    if classifiers.pop("boosted", None) is not None:
        classifiers["xgboost"] = _xgboost(trees=100, depth=5, rate=1.0)
    train, test, truth = _matrices(X, y, split)
    scores = pd.DataFrame(index=list(classifiers), columns=["f1", "bacc"], dtype=float)
    for name, classifier in classifiers.items():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            guesses = seeded(classifier, split.seed).fit(*train).predict(test)
        scores.loc[name, "f1"] = metrics.f1_score(truth, guesses, average="macro")
        scores.loc[name, "bacc"] = metrics.balanced_accuracy_score(truth, guesses)
    return 100 * scores


def average_precision(X, y, split):
    """XGBoost's average precision in percent, averaged over all classes but the largest."""
    train, test, truth = _matrices(X, y, split)
    probabilities = _xgboost(trees=150, depth=4, rate=0.1).fit(*train).predict_proba(test)
    is_class = np.eye(len(split.classes))[truth]
    return 100 * float(metrics.average_precision_score(is_class[:, 1:], probabilities[:, 1:]))


def _matrices(X, y, split):
    train = split.features(X), split.classes.get_indexer(y)
    return train, split.features(split.X_test), split.classes.get_indexer(split.y_test)


def _xgboost(trees, depth, rate):
    return XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=rate, n_jobs=1)


def _borderline_smote(rows, labels, categories, seed):
    """A class with no row "in danger" gets no new rows, as in imbalanced-learn."""
    space, counts = Reversible(rows, categories), pd.Series(labels).value_counts()
    matrix, new_rows, new_labels = space.matrix, [], []
    for label, count in counts[counts < counts.max()].items():
        all_rows, all_labels = BorderlineSMOTE(
            sampling_strategy={label: counts.max()},
            k_neighbors=min(NEIGHBOURS, count - 1),
            random_state=seed,
        ).fit_resample(matrix, labels)
        new_rows.append(all_rows[len(rows) :])
        new_labels.append(all_labels[len(rows) :])
    return space.rows(space.coded(np.concatenate(new_rows))), np.concatenate(new_labels)
