"""The conditional method."""

from dataclasses import replace

from lito_icl.backend import Job
from lito_icl.sampling.drafter import NOT_AUTHENTICATED, Drafts
from lito_icl.sampling.strategies.base import Strategy


class Conditional(Strategy):
    """LITO-C: give the label, generate every cell."""

    @staticmethod
    def needs(job: Job) -> Job:
        return replace(job, imputes=False, ranks=False, screens=False)

    def draft(self, n: int) -> Drafts:
        rows = self.drafter.generate(n)
        results = self.drafter.authenticate(rows)
        self.drafter.reject(NOT_AUTHENTICATED, rows.loc[results.index[~results.passed]])
        provenance = results.loc[results.passed, ["confidence"]]
        provenance = provenance.assign(source=-1, cells_imputed=rows.shape[1], rounds=1)
        return Drafts(rows.loc[provenance.index], provenance)
