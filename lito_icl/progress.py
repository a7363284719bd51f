"""Progress bars on standard error, for terminals and notebooks."""

import sys
import warnings

from tqdm import TqdmWarning

with warnings.catch_warnings():
    # Without ipywidgets tqdm warns, then draws a text bar, which serves as well.
    warnings.simplefilter("ignore", TqdmWarning)
    from tqdm.auto import tqdm


def progress_bar(description: str, total: int, unit: str, shown: bool) -> tqdm:
    """A bar with the time left, which appears only once the work has taken a second."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not shown,
        delay=1,
        mininterval=0.1 if watched else 30,  # a log file keeps every frame
        leave=False,
    )
