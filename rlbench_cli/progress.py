"""One run's progress on stderr: a bar on a terminal, else a plain line every few seconds."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from rlbench_cli.records.folder import Record

SECONDS_BETWEEN_LINES = 5


def score_text(score: float | None) -> str:
    return "none" if score is None else f"{score:,.1f}" if abs(score) >= 100 else f"{score:.4g}"


def rate_text(record: Record) -> str:
    return f"{record.steps / max(record.seconds, 1e-3):,.0f} steps/s"


def _note(record: Record) -> str:
    return f", {rate_text(record)}, return {score_text(record.train_score)}" if record.episodes else ""


@contextmanager
def training_progress(total: int, shown: bool = True) -> Iterator[Callable[[Record], None]]:
    console = Console(stderr=True)
    if shown and console.is_terminal and not console.is_jupyter:
        columns = BarColumn(24), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("starting", total=total)
            yield lambda now: bar.update(task, completed=now.steps, description=f"{now.steps:,} steps{_note(now)}")
        return

    printed = time.monotonic()

    def line(now: Record) -> None:
        nonlocal printed
        if shown and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            print(f"{now.steps / total:4.0%}  {now.steps:,} of {total:,} steps{_note(now)}", file=sys.stderr)
            printed = time.monotonic()

    yield line
