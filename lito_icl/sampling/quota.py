"""Drafting in bounded batches until a class has its new rows, or it is plain that it will not."""

import math
from collections.abc import Iterator

from lito_icl.sampling.strategies import Drafts, Strategy

BATCH_CELLS = 500_000  # asked of a strategy at once, which may draft more to choose from
HEAD_START = 10  # accepted rows' worth of patience before the first is accepted
STALLED = (
    0.02  # share of drafts that are new rows, below which a table of few distinct rows may repeat
)


def fill_quota(strategy: Strategy, wanted: int) -> Iterator[Drafts]:
    """Yield accepted rows, `wanted` in all unless the model's patience runs out."""
    validator, report, patience = strategy.validator, strategy.report, strategy.model.patience
    largest = BATCH_CELLS // len(strategy.table.schema.columns)
    accepted = tried = 0
    rate, repeats = 1.0, False
    while accepted < wanted and (allowance := patience * (accepted + HEAD_START) - tried) > 0:
        short = wanted - accepted
        # A small surplus saves a tail of tiny batches.
        n = min(math.ceil((short + math.sqrt(short)) / rate), largest, allowance)
        cells, provenance = Drafts.joined(strategy.draft(n))
        # In the order drafted, so that cutting the surplus does not favour early rounds.
        cells, provenance = cells.sort_index(), provenance.sort_index()
        kept, copies = validator.admit(cells, short, repeats)
        if repeats:
            report.repeats += copies.total()
        else:
            report.rejected += copies
        report.accepted += len(kept)
        accepted, tried = accepted + len(kept), tried + n
        rate = (len(kept) + 1) / (n + 1)
        yield Drafts(cells.iloc[kept], provenance.iloc[kept])
        stalled = (n >= 100 and len(kept) < STALLED * n) or n == allowance
        if (
            copies.total() > len(kept)
            and stalled
            and not repeats
            and validator.has_few_distinct_rows(short)
        ):
            repeats, tried, rate = True, 0, len(cells) / n
