"""Each sentence, from scores whose intervals are known."""

import numpy as np
import pandas as pd
import pytest

from lito_icl.evaluation.measures import MEASURES
from lito_icl.evaluation.verdict import Evidence

# Ten splits that test a fifth of the rows: the 95% interval of this noise is its mean ± 1.
NOISE = np.tile([1, -1], 5) / (2.2622 * np.sqrt((1 / 10 + 1 / 4) * 10 / 9))


def verdict(decisions=0, precision=0, reach=1, threshold=0, smote=0, chance=50, others=0):
    """LITO leads no resampling by `decisions` and `precision`, each give or take `reach`."""
    noise = reach * NOISE
    gains = {
        "no resampling": (0, 0),
        "tuned threshold": (threshold, 0),
        "SMOTE": (0, smote),
        "LITO": (decisions + noise, precision + noise),
    } | {f"other {i}": (0, -20) for i in range(others)}
    frames = {
        method: pd.DataFrame(dict(zip(MEASURES, (d, d, p, 0), strict=True)), index=range(10))
        for method, (d, p) in gains.items()
    }
    scores = 60 + pd.concat(frames, names=["method", "split"])
    return Evidence(scores, [chance] * 10, 1 / 4, pd.Series([900, 100]), list(gains)[3:]).verdict()


@pytest.mark.parametrize(
    ("scores", "outcome", "words"),
    [
        ({"precision": 3}, "helped", "+3.0 points (95% interval +2.0 to +4.0), which no threshold"),
        ({"precision": 3, "smote": 2.5}, "helped", "though it is not clearly ahead of SMOTE"),
        ({"decisions": 9, "threshold": 7}, "helped", "beat a tuned threshold"),
        ({"decisions": 9, "threshold": 9}, "threshold", "a tuned threshold does as well"),
        ({"decisions": 9, "threshold": 9, "reach": 4}, "threshold", "not clearly ahead of a tuned"),
        ({"decisions": 9, "precision": -2}, "harmed", "train on the real rows alone"),
        ({"precision": 0.9}, "no gain", "no clear gain"),
        ({"precision": 3, "reach": 4}, "too few", "100 minority rows in 10 splits are too few"),
        ({"precision": -7, "reach": 8}, "no gain", "no clear gain"),
        ({"decisions": 9, "chance": 69}, "no gain", "no clear gain"),
        ({"precision": 1.1}, "helped", "95% interval"),
        ({"precision": 1.1, "others": 1}, "no gain", "97.5% interval"),
    ],
)
def test_the_sentence_says_what_the_intervals_allow(scores, outcome, words):
    found = verdict(**scores)
    assert (found.outcome, found.method) == (outcome, "LITO")
    assert words in found.sentence
