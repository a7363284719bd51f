"""The conditional method."""

from lito_icl.sampling.strategies.base import NOT_AUTHENTICATED, Drafts, Strategy


class Conditional(Strategy):
    """LITO-C: give the label, generate every cell."""

    def draft(self, n: int) -> list[Drafts]:
        answer = self._ask(self.model.generate, self.label, n)
        drafted = max(n, len(answer.rows) + answer.lost.total())
        self.report.drafted += drafted
        self._count_lost(answer.lost, drafted - len(answer.rows))
        rows = self._validate(answer.rows.reindex(columns=self.table.schema.names))
        verdicts = self._authenticate(rows)
        self._refuse(NOT_AUTHENTICATED, rows.loc[verdicts.index[~verdicts.passed]])
        provenance = verdicts.loc[verdicts.passed, ["confidence"]]
        provenance = provenance.assign(source=-1, cells_imputed=rows.shape[1], rounds=1)
        return [Drafts(rows.loc[provenance.index], provenance)]
