"""Train on only ten malignant cases, with and without new rows, and score on held-out real rows.

The table is the Wisconsin diagnostic breast cancer data that comes with scikit-learn.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from lito_icl import LITO

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = 1 - y  # 1 is malignant
X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
surplus = y.index[y == 1][10:]
X, y = X.drop(surplus), y.drop(surplus)

X_res, y_res = LITO().fit_resample(X, y)

before = RandomForestClassifier(random_state=0).fit(X, y)
after = RandomForestClassifier(random_state=0).fit(X_res, y_res)

print(f"{f'Tested on {len(y_test)} real rows':<24}{'before':>8}{'after':>8}")
print(f"{'malignant training rows':<24}{y.sum():>8}{y_res.sum():>8}")
for name in ("f1_macro", "balanced_accuracy", "average_precision"):
    old, new = (get_scorer(name)(model, X_test, y_test) for model in (before, after))
    print(f"{name:<24}{old:>8.3f}{new:>8.3f}")
print("\nOne split proves little, and moving the threshold may do as well: evaluate(X, y) checks.")
