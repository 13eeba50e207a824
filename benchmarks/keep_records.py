"""Copies finished runs into results/benchmarks, without weights and diagnostics, and with episodes gzipped.

python benchmarks/keep_records.py RUNS
"""

import gzip
import shutil
import sys
from pathlib import Path

from rlbench_cli.records.folder import find_runs

KEPT = Path(__file__).parents[1] / "results" / "benchmarks"
MOST_EPISODES = 10_000  # a tabular run plays far more, in less time than it takes to download them


def main(runs: Path) -> None:
    for run in find_runs(runs):
        if (record := run.read()) and record.status == "finished":
            target = KEPT / run.path.relative_to(runs)
            target.mkdir(parents=True, exist_ok=True)
            for name in ("run.json", "config.yaml", "evals.csv"):
                shutil.copyfile(run.path / name, target / name)
            if record.episodes <= MOST_EPISODES:
                episodes = gzip.compress((run.path / "episodes.csv").read_bytes(), mtime=0)
                (target / "episodes.csv.gz").write_bytes(episodes)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
