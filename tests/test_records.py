"""The committed records, and what the docs say of them."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from rlbench_cli.report.sources import read_paths
from rlbench_cli.sweep.grid import plan_grid

ROOT = Path(__file__).parents[1]
RECORDS = [ROOT / "results" / "benchmarks", ROOT / "results" / "matrix"]
SUITES = ["ladder", "mujoco", "rainbow-ablation", "ppo-family", "ppo-departures", "ppo-table"]
SUITES += ["matrix", "matrix-held-out"]


@pytest.mark.parametrize("suite", SUITES)
def test_a_suites_records_were_made_with_todays_presets(suite):
    stored = {(result.identity.hash, result.seed) for result in read_paths(RECORDS)}
    plans = plan_grid([f"suite={suite}"], {}, None)
    assert [str(plan) for plan in plans if (plan.config.hash, plan.config.seed) not in stored] == []


def test_the_docs_tables_agree_with_the_records():
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks/rebuild_docs.py", "--check"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_each_planted_fault_still_has_its_place_in_the_code():
    faults = runpy.run_path(str(ROOT / "benchmarks/planted_faults.py"))["FAULTS"]
    assert [(ROOT / "rlbench_cli" / file).read_text().count(old) for _, file, old, _ in faults.values()] == [1] * 3
