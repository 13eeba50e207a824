from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rlbench_cli.cli.options import Metric, MetricOption

if TYPE_CHECKING:
    from rlbench_cli.records.folder import RunFolder


class Format(StrEnum):
    terminal = "terminal"
    csv = "csv"


def report(
    paths: Annotated[list[Path] | None, typer.Argument(help="Folders of runs.", show_default="results/runs")] = None,
    metric: MetricOption = Metric.eval,
    format: Format = Format.terminal,
) -> None:
    """Print each experiment's mean score and its 95% interval."""
    from rlbench_cli.report.scores import runs_under

    print_table(runs_under(paths or [Path("results/runs")]), metric, format)


def print_table(folders: list["RunFolder"], metric: Metric, format: Format = Format.terminal) -> None:
    from rich.console import Console

    from rlbench_cli.report import scores, tables

    rows = scores.tabulate(folders, metric.value)
    if format == Format.csv:
        print(tables.as_csv(rows, metric.value), end="")
    else:
        Console().print(tables.terminal(rows, metric.value))
