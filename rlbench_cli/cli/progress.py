"""Progress on stderr: a bar on a terminal, else a plain line every few seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress(total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes the steps so far and a note."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = BarColumn(24), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("starting", total=total)
            yield lambda steps, note: bar.update(task, completed=steps, description=f"{steps:,} steps{note}")
        return

    printed = time.monotonic()

    def line(steps: int, note: str) -> None:
        nonlocal printed
        if time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            print(f"{steps / total:4.0%}  {steps:,} of {total:,} steps{note}", file=sys.stderr)
            printed = time.monotonic()

    yield line
