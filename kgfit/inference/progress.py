"""A progress bar with the time left, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    total: int, shown: bool, title: str = "Scoring"
) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes how many more of the `total` are done. In a log it is slow."""
    if not shown:
        yield lambda done: None
        return
    from tqdm import tqdm

    wait = 0.2 if sys.stderr.isatty() else 10
    layout = "{desc} {percentage:3.0f}% |{bar:24}| {remaining} left"
    options = {"mininterval": wait, "delay": wait, "bar_format": layout, "leave": False}
    with tqdm(total=total, desc=title.capitalize(), **options) as bar:
        yield lambda done: bar.update(min(done, total - bar.n))


@contextlib.contextmanager
def progress_bars(shown: bool) -> Iterator[Callable[[str, int, int], None]]:
    """One bar for each step of some work. Gives a function of step, done and total."""
    with contextlib.ExitStack() as bars:
        current, advance, reached = "", None, 0

        def report(step: str, done: int, total: int) -> None:
            nonlocal current, advance, reached
            if step != current or advance is None:
                bars.close()
                current, advance, reached = (
                    step,
                    bars.enter_context(progress_bar(total, shown, step)),
                    0,
                )
            advance(done - reached)
            reached = done

        yield report
