"""Finding runs of neighbouring columns with one 1 in a row, as one-hot encoders write them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from lito_icl.table.logic.evidence import EVIDENCE, all_within, threshold
from lito_icl.table.logic.relations import OneHot


def learn_one_hots(cells: Any) -> Iterator[OneHot]:
    """`cells` is an array, or a sparse matrix by columns."""
    n, width = cells.shape
    flags = [_ones(cells, i) for i in range(width)]
    start = 0
    while start < width:
        owners, counts, evidence = np.zeros(n, int), list[int](), 0.0  # owners count from one
        while (end := start + len(counts)) < width:
            if (ones := flags[end]) is None or owners[ones].any():
                break
            evidence += all_within(len(ones), n - sum(counts), n)
            counts.append(len(ones))
            owners[ones] = len(counts)
        if evidence >= threshold(width):
            yield from _group(start, np.array(counts), n)
            start = end
        else:  # a run that still has the column that clashed would end there too
            start = end + 1 if end == width or ones is None else start + int(owners[ones].max())


def _ones(cells: Any, i: int) -> np.ndarray | None:
    """The rows with a 1, if all others have 0."""
    if sparse.issparse(cells):
        part = slice(*cells.indptr[i : i + 2])
        rows, values = cells.indices[part], cells.data[part]
        rows, values = rows[values != 0], values[values != 0]
    else:
        rows = np.flatnonzero(cells[:, i])
        values = cells[rows, i]
    return rows if len(rows) < cells.shape[0] and (values == 1).all() else None


def _group(start: int, counts: np.ndarray, n: int) -> Iterator[OneHot]:
    """A rare flag beside an incomplete group misses the others' ones by chance, and is left out."""
    complete = bool(counts.sum() == n)
    evidence = all_within(counts, n - counts.sum() + counts, n)
    if len(sure := np.flatnonzero(complete & (counts > 0) | (evidence >= EVIDENCE / 2))) > 1:
        members = np.arange(sure[0], sure[-1] + 1)
        positions, shares = (start + members).tolist(), (counts[members] / n).tolist()
        yield OneHot(tuple(positions), tuple(shares), complete)
