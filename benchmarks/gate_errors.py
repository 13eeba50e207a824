"""How often the gate errs, by resampling measured runs of an unchanged program against a baseline.

python benchmarks/gate_errors.py                  `make regress`, from results/gate_pool.csv
python benchmarks/gate_errors.py RUNS             first rewrites that from: rlb sweep suite=regress 'seed=range(20,50)'
python benchmarks/gate_errors.py BASELINE RUNS    any baseline, and further seeds of its cells
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from rlbench_cli.cli.check import FIRST_SEEDS, MOST_SEEDS
from rlbench_cli.report.cells import Cell, gather
from rlbench_cli.report.gate import FALSE_PASS, Finding, Gate, Margin, Verdict, looks, samples
from rlbench_cli.report.sources import read_paths

RESULTS = Path(__file__).parents[1] / "results"
POOL = RESULTS / "gate_pool.csv"
CHECKS, CHECKS_OF_A_DROP = 5000, 1000


def read_cells(path: Path) -> list[Cell]:
    return gather(read_paths([path]), "eval")


def pool_of(runs: Path) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame({"algo": cell.label, "env": cell.env, "seed": [run.seed for run in cell.results], **samples(cell)})
        for cell in read_cells(runs)
    )


def main(baseline: list[Cell], pool: pd.DataFrame) -> None:
    counts, rng, groups = looks(FIRST_SEEDS, MOST_SEEDS), np.random.default_rng(0), pool.groupby(["algo", "env"])
    gate = Gate(baseline, "eval", Margin(), len(counts))
    pools = [groups.get_group((cell.label, cell.env))[["score", "area"]].to_numpy() for cell in baseline]

    def check(index: int, drop: float = 0) -> Finding:
        scores, areas = rng.choice(pools[index], MOST_SEEDS).T
        findings = (gate.measure(index, {"score": scores[:seeds] - drop, "area": areas[:seeds]}) for seeds in counts)
        return next(one for one in findings if not one.wants_more_seeds or one.seeds[1] == counts[-1])

    verdicts, trouble = Counter[Verdict](), Counter[str]()
    for _ in range(CHECKS):
        findings = [check(index) for index in range(len(baseline))]
        verdicts[max(finding.verdict for finding in findings)] += 1
        trouble.update(f"{one.row} on {one.env}: {one.verdict!s}" for one in findings if one.verdict != Verdict.PASS)
    print(f"{len(baseline)} cells, {min(map(len, pools))} measured runs each\nunchanged: {shares(verdicts)}")
    print(*(f"  {name} {count / CHECKS:.2%}" for name, count in trouble.most_common()), sep="\n")

    for times in (1.01, 2):  # a drop of exactly the margin is allowed
        by_cell = {}
        for index, (cell, runs) in enumerate(zip(baseline, pools, strict=True)):
            score = check(index).measures[0]
            drop = runs[:, 0].mean() - (score.baseline - times * score.margin)
            by_cell[cell] = Counter(check(index, drop).verdict for _ in range(CHECKS_OF_A_DROP))
        print(f"a cell's score {times} margins below its baseline: {shares(sum(by_cell.values(), Counter()))}")
        for cell, found in by_cell.items():
            if found[Verdict.PASS] > FALSE_PASS * CHECKS_OF_A_DROP:
                print(f"  {cell.row} on {cell.task}: {shares(found)}")


def shares(verdicts: Counter[Verdict]) -> str:
    return ", ".join(f"{verdict!s} {verdicts[verdict] / verdicts.total():.2%}" for verdict in Verdict)


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[1:]]
    if len(paths) == 2:
        main(read_cells(paths[0]), pool_of(paths[1]))
    else:
        if paths:
            pool_of(paths[0]).to_csv(POOL, index=False, float_format="%.6g")
        main(read_cells(RESULTS / "baselines"), pd.read_csv(POOL))
