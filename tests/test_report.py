import io
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console

from rlbench_cli.records.folder import RunFolder
from rlbench_cli.report import scores, tables
from rlbench_cli.report.statistics import estimate

from helpers import train


@pytest.fixture
def store():
    """Writes a run's summary with some fields changed."""
    record = train("algo=random env=CartPole-v1 steps=50 out=template").read()

    def write(seed, score, out="runs", **changes):
        changed = replace(record, seed=seed, eval_score=score, **changes)
        folder = RunFolder.locate(out, changed.env, changed.algo, changed.config_hash, seed)
        folder.path.mkdir(parents=True)
        folder.write(changed)
        return folder

    return write


def rows(*paths):
    return scores.tabulate(scores.runs_under([Path(path) for path in paths or ["runs"]]), "eval")


def test_the_interval_is_students_t_over_runs():
    assert estimate([0, 0, 0, 100, 100]) == pytest.approx((40, 54.77, -28.0, 108.0), abs=0.01)
    assert estimate([7]) == (7, None, None, None)


def test_seeds_without_a_score_are_counted_beside_the_mean(store):
    store(0, 10)
    store(1, 20)
    store(2, None, status="failed")
    store(3, None, status="running")
    (store(4, 99).path / "run.json").write_text("{")
    store(5, 99, tuning=True)
    (row,) = rows()
    assert (row.seeds, row.estimate.mean) == (2, 15)
    assert row.missing == {"failed": 1, "unfinished": 1, "unreadable": 1}


def test_a_seed_found_twice_counts_once(store):
    store(0, 10)
    shutil.copytree("runs", "copy")
    assert [row.seeds for row in rows("runs", "copy", "runs")] == [1]


@pytest.mark.parametrize(
    "change", [{"code": "other"}, {"config_hash": "other"}, {"eval": {"deterministic": True, "max_steps": 5}}]
)
def test_runs_made_differently_are_not_pooled(store, change):
    store(0, 10)
    store(1, 20, **change)
    assert len({row.label for row in rows()}) == 2


def test_csv_has_the_promised_columns_and_labels_stay_text(store):
    label = '=1+1, "[bold]x[/]"'
    store(0, 10, label=label)
    store(1, 20, label=label)
    frame = pd.read_csv(io.StringIO(tables.as_csv(rows(), "eval")))
    assert list(frame)[:8] == ["env", "algo", "seeds", "steps", "mean", "std", "ci_low", "ci_high"]
    assert frame.iloc[0, :5].tolist() == ["CartPole-v1", f"'{label}", 2, 50, 15]
    Console(file=(screen := io.StringIO()), width=80).print(tables.terminal(rows(), "eval"))
    assert label in screen.getvalue()
