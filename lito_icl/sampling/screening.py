"""What the authenticator makes of the real rows."""

import numpy as np

from lito_icl.backend import Authenticator, Usage
from lito_icl.table import Table

BATCH_ROWS = 20_000


class Screening:
    """For each real row, the class that the authenticator names, or else -1."""

    def __init__(self, table: Table, rows: np.ndarray, authenticator: Authenticator, seed: int):
        self.labels, self.usage = np.full(len(table.cells), -1), Usage()
        for start in range(0, len(rows), BATCH_ROWS):
            batch = table.cells.iloc[rows[start : start + BATCH_ROWS]]
            answer = authenticator.predict_proba(batch, seed)
            self.usage += answer.usage
            probabilities = answer.to(batch).dropna()
            self.labels[probabilities.index] = probabilities.idxmax(axis="columns")
