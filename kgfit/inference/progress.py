"""A progress bar with the time left, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    total: int, shown: bool, unit: str = "queries"
) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes how many more of the `total` are done. In a log it is slow."""
    if not shown:
        yield lambda done: None
        return
    from tqdm import tqdm

    wait = 0.2 if sys.stderr.isatty() else 10
    layout = "{percentage:3.0f}% |{bar:24}| of {total:,} {unit}, {remaining} left"
    options = {"mininterval": wait, "delay": wait, "bar_format": layout, "leave": False}
    with tqdm(total=total, unit=unit, **options) as bar:
        yield lambda done: bar.update(min(done, total - bar.n))
