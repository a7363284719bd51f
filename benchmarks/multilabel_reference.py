"""Check the measures and the samplers' counts on Mulan's emotions and yeast data.

python benchmarks/multilabel_reference.py FOLDER

FOLDER holds emotions.csv and yeast.csv, whose label columns start with "label_",
each with Mulan's training rows before its test rows.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd

from lito_icl.multilabel import MLSMOTE, MLSOL, MLTL, MLeNN, imbalance_summary, minority_labels

# Worked out independently of this library, from the algorithms' rules.
EXPECTED = pd.DataFrame.from_dict(
    {
        "cardinality": (1.868465, 4.237071),
        "MeanIR": (1.478068, 7.196811),
        "CVIR": (0.179571, 1.883751),
        "SCUMBLE": (0.010952, 0.104359),
        "MLSMOTE adds": (655, 212),
        "MLeNN considers": (117, 2206),
        "MLeNN removes": (43, 259),
        "MLTL threshold": (0.5, 0.3),
        "MLTL removes": (55, 1601),
        "published MLTL removes": (221, 1794),
        "published MLTL cleans": (304, 1794),
        "MLSOL rows with weight": (535, 2014),
        "MLSOL total weight": (6, 13),
        "MLSOL largest weight": (0.029104, 0.038739),
        "MLSOL heaviest row": (27, 377),  # 1294 with yeast's 917 test rows first
    },
    orient="index",
    columns=["emotions", "yeast"],
)


def measure(path: Path) -> pd.Series:
    table = pd.read_csv(path)
    Y = table.filter(like="label_")
    X = table.drop(columns=Y.columns)

    def added(sampler: MLSMOTE | MLeNN | MLTL) -> int:
        return len(sampler.fit_resample(X, Y)[1]) - len(Y)

    weights = MLSOL().fit(X, Y).weights_
    published = MLTL(spare_minority=False)
    found = {
        **imbalance_summary(Y).loc["before"],
        "MLSMOTE adds": added(MLSMOTE()),
        "MLeNN considers": (~Y.loc[:, minority_labels(Y)].any(axis=1)).sum(),
        "MLeNN removes": -added(MLeNN()),
        "MLTL removes": -added(MLTL()),
        "published MLTL removes": -added(published),
        "published MLTL cleans": -added(MLTL(spare_minority=False, mode="cleaning")),
        "MLTL threshold": published.threshold_,
        "MeanIR after published MLTL": published.summary_.loc["after", "MeanIR"],
        "MeanIR after MLTL": MLTL().fit(X, Y).summary_.loc["after", "MeanIR"],
        "MLSOL rows with weight": (weights > 0).sum(),
        "MLSOL total weight": weights.sum(),
        "MLSOL largest weight": weights.max(),
        "MLSOL heaviest row": weights.argmax(),
    }
    return pd.Series(found).round(6)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "MLTL removed")
    found = pd.DataFrame({name: measure(Path(sys.argv[1], f"{name}.csv")) for name in EXPECTED})
    print(found.to_string(float_format="{:.7g}".format))
    pd.testing.assert_frame_equal(found.loc[EXPECTED.index], EXPECTED, rtol=0, atol=1e-9)
    print(f"All {EXPECTED.size} reference figures match.")
