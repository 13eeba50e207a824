"""Rows as a terminal table or as CSV."""

import csv
import io
import math
from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from rlbench_cli.report.scores import METRICS, Row


def decimals(*scores: float | None) -> int:
    """Enough for four significant digits of the largest."""
    largest = max((abs(score) for score in scores if score), default=1)
    return min(max(3 - math.floor(math.log10(largest)), 0), 6)


def terminal(rows: Sequence[Row], metric: str) -> Table:
    names = [Column(name, overflow="fold") for name in ("env", "algo")]
    numbers = [Column(name, justify="right", no_wrap=True) for name in ("steps", metric, "95% interval")]
    caption = f"{metric}: {METRICS[metric]}; mean and t interval over seeds."
    table = Table(*names, *numbers, Column("seeds", justify="right"), box=box.SIMPLE_HEAD, pad_edge=False)
    table.caption, table.caption_justify, table.collapse_padding = caption, "left", True
    for row in rows:
        mean, _, low, high = row.estimate
        digits = decimals(mean, low, high)
        table.add_row(
            Text(row.env),
            Text(row.label),
            f"{row.steps:,}",
            "–" if mean is None else f"{mean:,.{digits}f}",
            "–" if low is None else f"{low:,.{digits}f} to {high:,.{digits}f}",
            f"{row.seeds} ({_missing(row)})" if row.missing else str(row.seeds),
        )
    return table


def as_csv(rows: Sequence[Row], metric: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["env", "algo", "seeds", "steps", "mean", "std", "ci_low", "ci_high", "metric", "missing"])
    for row in rows:
        writer.writerow(
            [_inert(row.env), _inert(row.label), row.seeds, row.steps, *row.estimate, metric, _missing(row)]
        )
    return text.getvalue()


def _missing(row: Row) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in sorted(row.missing.items()))


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
