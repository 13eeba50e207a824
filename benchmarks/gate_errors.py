"""How often `make regress` errs on an unchanged program, by resampling measured runs against the committed baseline.

python benchmarks/gate_errors.py          from results/gate_pool.csv
python benchmarks/gate_errors.py RUNS     first rewrites that file from: rlb sweep suite=regress 'seed=range(20,50)'
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from rlbench_cli.cli.check import FIRST_SEEDS, MOST_SEEDS
from rlbench_cli.report.cells import gather
from rlbench_cli.report.gate import Finding, Gate, Margin, Verdict, looks, samples
from rlbench_cli.report.sources import read_paths

RESULTS = Path(__file__).parents[1] / "results"
POOL = RESULTS / "gate_pool.csv"
CHECKS = 5000


def write_pool(runs: Path) -> None:
    frames = [
        pd.DataFrame({"algo": cell.label, "env": cell.env, "seed": [run.seed for run in cell.results], **samples(cell)})
        for cell in gather(read_paths([runs]), "eval")
    ]
    pd.concat(frames).to_csv(POOL, index=False, float_format="%.6g")


def main() -> None:
    baseline, counts = gather(read_paths([RESULTS / "baselines"]), "eval"), looks(FIRST_SEEDS, MOST_SEEDS)
    gate, rng, groups = (
        Gate(baseline, "eval", Margin(), len(counts)),
        np.random.default_rng(0),
        pd.read_csv(POOL).groupby(["algo", "env"]),
    )
    pools = [groups.get_group((cell.label, cell.env))[["score", "area"]].to_numpy() for cell in baseline]
    verdicts, trouble = Counter[Verdict](), Counter[str]()
    for _ in range(CHECKS):
        fresh = [rng.choice(pool, MOST_SEEDS) for pool in pools]

        def test(cells: list[int], seeds: int, fresh: list[np.ndarray] = fresh) -> list[Finding]:
            return [gate.measure(i, {"score": fresh[i][:seeds, 0], "area": fresh[i][:seeds, 1]}) for i in cells]

        findings = gate.sequentially(counts, test)
        verdicts[max(finding.verdict for finding in findings)] += 1
        trouble.update(f"{one.row} on {one.env}: {one.verdict!s}" for one in findings if one.verdict != Verdict.PASS)
    print(f"{len(baseline)} cells, {min(map(len, pools))} measured runs each, {CHECKS:,} simulated checks")
    print(*(f"{verdict!s}: {verdicts[verdict] / CHECKS:.2%}" for verdict in Verdict), sep="\n")
    print(*(f"  {name} {count / CHECKS:.2%}" for name, count in trouble.most_common()), sep="\n")


if __name__ == "__main__":
    if sys.argv[1:]:
        write_pool(Path(sys.argv[1]))
    main()
