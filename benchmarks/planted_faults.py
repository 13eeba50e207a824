"""Breaks a copy of the package in three known ways, and runs the gate on the baseline's cells that each touches.

python benchmarks/planted_faults.py
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The algorithm to check, a file, the text in it, and what that becomes.
FAULTS = {
    "the advantage's sign flipped": (
        "ppo",
        "agents/ppo.py",
        '"advantages": returns - values',
        '"advantages": values - returns',
    ),
    "a learning rate 30 times too small": (
        "ppo",
        "agents/ppo.py",
        "settings.lr * rollout.decay",
        "settings.lr / 30 * rollout.decay",
    ),
    "a target network never updated": ("dqn", "agents/dqn.py", "self.learner.copy_to_targets()", "pass"),
}


def main(scratch: Path) -> None:
    package = shutil.copytree(ROOT / "rlbench_cli", scratch / "rlbench_cli")
    shutil.copytree(ROOT / "configs", package / "configs")
    missed = []
    for number, (name, (algo, file, old, new)) in enumerate(FAULTS.items()):
        baseline, source = scratch / f"baseline-{number}", (package / file).read_text()
        for cell in (ROOT / "results" / "baselines").glob(f"*/{algo}-*"):
            shutil.copytree(cell, baseline / cell.parent.name / cell.name)
        if source.count(old) != 1:
            sys.exit(f"{file} no longer has {old!r} exactly once.")
        (package / file).write_text(source.replace(old, new))
        print(f"\nWith {name}:", flush=True)
        command = [sys.executable, "-m", "rlbench_cli", "check", baseline]  # -m finds the copy in the current folder
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        print(done.stdout or done.stderr)
        missed += [name] * ("REGRESSION" not in done.stdout or "failed" in done.stdout)
        (package / file).write_text(source)
    if missed:
        sys.exit(f"Not caught by their scores: {', '.join(missed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
