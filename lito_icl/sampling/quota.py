"""Drafting in bounded batches until a class has its new rows, or it is plain that it will not."""

import math
from collections.abc import Iterator

from lito_icl.sampling.drafter import Drafts
from lito_icl.sampling.strategies.base import Strategy

BATCH_CELLS = 500_000  # asked of a strategy at once, which may draft more to choose from
HEAD_START = 10  # accepted rows' worth of patience before the first is accepted
STALLED = 0.02  # share of drafts that are new rows, below which rows may have to repeat


def fill_quota(strategy: Strategy, wanted: int) -> Iterator[Drafts]:
    """Yield accepted rows, `wanted` in all unless the model's patience runs out."""
    drafter, schema = strategy.drafter, strategy.drafter.table.schema
    patience, largest = strategy.patience, BATCH_CELLS // max(1, len(schema.columns))
    accepted = tried = 0
    # A few cells beside a text are bound to repeat, and the text still makes the row a new one.
    rate, repeats = 1.0, bool(schema.texts) and drafter.validator.has_few_distinct_rows(wanted)
    while accepted < wanted and (allowance := patience * (accepted + HEAD_START) - tried) > 0:
        short = wanted - accepted
        # A small surplus saves a tail of tiny batches.
        n = min(math.ceil((short + math.sqrt(short)) / rate), largest, allowance)
        drafts = strategy.draft(n)
        admitted, copies = drafter.admit(drafts, short, repeats)
        kept = len(admitted.cells)
        accepted, tried, rate = accepted + kept, tried + n, (kept + 1) / (n + 1)
        yield admitted
        stalled = copies > kept and ((n >= 100 and kept < STALLED * n) or n == allowance)
        if stalled and not repeats and drafter.validator.has_few_distinct_rows(short):
            repeats, tried, rate = True, 0, len(drafts.cells) / n
