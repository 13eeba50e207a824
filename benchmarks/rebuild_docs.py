"""Rebuilds the docs' tables of scores, and their figures, from the records in results/.

python benchmarks/rebuild_docs.py [--check]    --check writes nothing, and fails if a table is out of date

A page marks each with `<!-- KIND ARGUMENTS -->` before it and `<!-- end -->` after. The kinds are below.
"""

import math
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import matrix
import pandas as pd
from typer.testing import CliRunner

from rlbench_cli import load_results
from rlbench_cli.cli.app import app
from rlbench_cli.report.cells import short
from rlbench_cli.report.grid import decimals, with_interval
from rlbench_cli.report.reference import Published
from rlbench_cli.report.sources import read_paths
from rlbench_cli.report.summary import Request, summarize

ROOT = Path(__file__).parents[1]
RECORDS, ZOO, FIGURES = ROOT / "results" / "benchmarks", ROOT / "results" / "zoo", ROOT / "docs" / "figures"
PAGES = ROOT / "README.md", ROOT / "docs" / "results.md"


def report(arguments: Sequence[str], draw: bool, records: Path = RECORDS) -> str:
    """What `rlb report` makes of the arguments, without captions. A first one of NAME.png is for its curves."""
    figure, arguments = (arguments[0], arguments[1:]) if arguments[0].endswith(".png") else (None, arguments)
    with tempfile.TemporaryDirectory() as plots:
        options = ["--format", "md", "--pool", "code", *(["--plots", plots] if figure and draw else [])]
        done = CliRunner().invoke(app, ["report", str(records), *arguments, *options], catch_exceptions=False)
        if done.exit_code:
            sys.exit(done.output)
        if figure and draw:
            shutil.copyfile(Path(plots) / "curves-steps.png", FIGURES / figure)
    tables = [part for part in done.stdout.split("\n\n") if part.startswith("|") and "normalised IQM" not in part]
    return "\n\n".join(tables)


def features(arguments: Sequence[str], draw: bool) -> str:
    return report(arguments, draw, ROOT / "results" / "features")


def timed(arguments: Sequence[str], draw: bool) -> str:
    """Runs that were trained one after another on one core, so that their seconds compare."""
    return report(arguments, draw, ROOT / "results" / "timed")


def race(arguments: Sequence[str], draw: bool) -> str:
    """The same of what `sb3_zoo.py` writes, with the time taken to reach Stable-Baselines3's final scores."""
    finals = load_results(ZOO / "sb3-zoo").groupby("env")["train_score"].mean()
    return report([*arguments, *(f"--reach={env}={math.floor(score)}" for env, score in finals.items())], draw, ZOO)


def means(arguments: Sequence[str], draw: bool) -> str:
    """Over the seeds in one of the files that `exact_scores.py` writes."""
    frame = pd.read_csv(RECORDS / arguments[0]).drop(columns="seed").groupby(["env", "algo"], as_index=False).mean()
    rows = [frame.columns, ["---", "---", *["---:"] * (frame.shape[1] - 2)]]
    rows += [
        [env, algo, *(f"{x:,.0f}" if x > 1000 else f"{x:z.4f}" for x in rest)] for env, algo, *rest in frame.values
    ]
    return table(rows)


def published(arguments: Sequence[str], draw: bool) -> str:
    """A row's training scores on some tasks, beside the highest that is published at its budget and at any."""

    def highest(figures: Sequence[Published], with_budget: bool) -> str:
        if not (best := max(figures, key=lambda figure: figure.mean, default=None)):
            return "none"
        budget = f", {short(best.steps)} steps" if best.steps else ", budget unknown"
        return f"{best.mean:,.{decimals(best.mean)}f} ({best.library.rpartition(' ')[0]}{budget * with_budget})"

    label, envs = arguments
    request = Request("train", {"label": [label], "env": [envs]}, ["code"], published=True)
    summary = summarize(read_paths([RECORDS]), request)
    rows = [["task", "steps", "seeds", "rlb", "best published at that budget", "best published at any"]]
    rows.append(["---", *["---:"] * 3, "---", "---"])
    for cell in summary.cells:
        others = [figure for figure in summary.published if figure.env == cell.task]
        alike = [figure for figure in others if "budget" not in figure.unlike]
        ours = short(cell.steps), str(len(cell.scores)), with_interval(cell.estimate, decimals(cell.estimate.mean))
        rows.append([cell.task, *ours, highest(alike, False), highest(others, True)])
    return table(rows)


def whole_matrix(arguments: Sequence[str], draw: bool) -> str:
    if draw:
        matrix.draw(FIGURES / arguments[0])
    return table(matrix.beside_zoo())


def table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


KINDS = {make.__name__: make for make in (report, features, timed, race, means, published)} | {"matrix": whole_matrix}
BLOCK = re.compile(rf"(<!-- ({'|'.join(KINDS)}) (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def main(check: bool) -> None:
    def fill(block: re.Match[str]) -> str:
        start, kind, arguments, end = block.groups()
        return f"{start}\n{KINDS[kind](shlex.split(arguments), not check)}\n\n{end}"

    for page in PAGES:
        text = BLOCK.sub(fill, before := page.read_text(encoding="utf-8"))
        if not check:
            page.write_text(text, encoding="utf-8")
        elif text != before:
            sys.exit(f"{page.name} does not agree with the records. Run make results.")


if __name__ == "__main__":
    main(check="--check" in sys.argv)
