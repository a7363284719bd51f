"""Generated tables for tests."""

import numpy as np
import pandas as pd


def mixed_table(common=200, rare=15, seed=0):
    """Customers, of whom the few that churn are younger, pay more and favour one plan."""
    rng = np.random.default_rng(seed)
    churns = rng.permutation(np.arange(common + rare) < rare)
    n = len(churns)
    X = pd.DataFrame(
        {
            "age": rng.normal(50 - 15 * churns, 9).round().astype(int),
            "bill": rng.normal(160 + 40 * churns, 15).round(2),
            "plan": np.where(rng.random(n) < 0.2 + 0.6 * churns, "flex", rng.choice(["a", "b"], n)),
            "paperless": rng.random(n) < 0.5,
            "rating": np.where(rng.random(n) < 0.2, np.nan, rng.integers(1, 6, n)),
        }
    )
    return X, pd.Series(np.where(churns, "churn", "stay"), name="outcome")


TOPICS = {
    "late": "parcel waiting weeks courier tracking delayed arrived slow shipping lost",
    "billing": "invoice charged twice refund card payment receipt price fee bank",
    "unsafe": "fire smoke shock burning sparks melted hot wire smell danger",
}


def tickets(counts=(40, 30, 8), seed=0):
    """A text, two cells and a topic, whose words the text is made of."""
    rng = np.random.default_rng(seed)
    y = pd.Series(np.repeat(list(TOPICS), counts), name="topic")
    notes = [" ".join(rng.choice(TOPICS[topic].split(), rng.integers(4, 8))) for topic in y]
    cells = {"age": rng.integers(18, 9000, len(y)), "shop": rng.choice(["web", "store"], len(y))}
    return pd.DataFrame({"note": notes} | cells), y
