"""The conditional method."""

from dataclasses import replace

import pandas as pd

from lito_icl.backend import Job
from lito_icl.sampling.drafter import Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy


class Conditional(Strategy):
    """LITO-C: give the label, generate every cell."""

    def __init__(self, drafter: Drafter) -> None:
        self.drafter = drafter
        # A model may write more than it was asked to, and authenticating may cost money.
        self._stock = drafter.table.cells.head(0)

    @staticmethod
    def needs(job: Job) -> Job:
        return replace(job, imputes=False, ranks=False, screens=False)

    def draft(self, n: int) -> Drafts:
        if (short := n - len(self._stock)) > 0:
            new = self.drafter.generate(short)
            self._stock = pd.concat([self._stock, new], ignore_index=True)
        rows, self._stock = self._stock.iloc[:n], self._stock.iloc[n:]
        return self.drafter.passing(rows)
