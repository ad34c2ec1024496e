"""A progress bar, where standard error is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of the stage's name, how much of it is done, and its total."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.console import Console  # Slow to import, and scripts never need it.
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task, shown = bar.add_task("Starting", total=None), ("", 0)

        def show(stage: str, done: int, total: int) -> None:
            nonlocal shown
            if stage != shown[0]:
                bar.reset(task, description=stage.capitalize(), total=total)
            if (stage, done) != shown:
                bar.update(task, completed=done)
            shown = stage, done

        yield show
