"""Runs, gathered into one row for each experiment."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlbench_cli.errors import RlbError, UsageError
from rlbench_cli.records.folder import Record, RunFolder, find_runs
from rlbench_cli.report.statistics import Estimate, estimate

log = logging.getLogger(__name__)

METRICS = {
    "eval": "mean return of the final policy on unseen episodes",
    "train": "mean return of the last 100 training episodes",
}


class Heading(NamedTuple):
    env: str
    label: str
    steps: int


class Making(NamedTuple):
    """Runs under one heading share a row only if these agree too."""

    config: str
    code: str
    evaluation: str


@dataclass
class Row:
    env: str
    label: str
    steps: int
    seeds: int
    estimate: Estimate
    missing: Counter[str]  # the seeds without a score, by cause


def runs_under(paths: Sequence[Path]) -> list[RunFolder]:
    found = [find_runs(path.expanduser()) for path in paths]
    for path, runs in zip(paths, found, strict=True):
        if not runs:
            raise UsageError(f"There are no runs in {path}. Make some with rlb train or rlb sweep.")
    return [run for runs in found for run in runs]


def tabulate(folders: Iterable[RunFolder], metric: str) -> list[Row]:
    groups: dict[Heading, dict[Making, dict[int, Record]]] = defaultdict(lambda: defaultdict(dict))
    unreadable: Counter[str] = Counter()  # by the config hash in the folder's name
    for folder in folders:
        try:
            record = folder.read()
        except RlbError as error:
            log.warning("%s", error)
            unreadable[folder.path.parent.name.rpartition("-")[2]] += 1
            continue
        if record and not record.tuning:
            by_seed = groups[Heading(record.env, record.label, record.budget)][_making(record, metric)]
            if record.seed not in by_seed or by_seed[record.seed].status != "finished":
                by_seed[record.seed] = record

    rows = []
    for (env, label, steps), namesakes in sorted(groups.items()):
        differing = [name for name in Making._fields if len({getattr(making, name) for making in namesakes}) > 1]
        for making, by_seed in sorted(namesakes.items()):
            scores, missing = _scores(by_seed.values(), metric)
            missing += Counter(unreadable=unreadable[making.config])
            note = "; ".join(f"{name} {getattr(making, name)}" for name in differing)
            rows.append(Row(env, f"{label} ({note})" if note else label, steps, len(scores), estimate(scores), missing))
    return rows


def _making(record: Record, metric: str) -> Making:
    cap = f", at most {record.eval['max_steps']} steps" if record.eval["max_steps"] else ""
    evaluation = ("greedy" if record.eval["deterministic"] else "sampled") + cap
    return Making(record.config_hash, record.code, evaluation if metric == "eval" else "")


def _scores(records: Iterable[Record], metric: str) -> tuple[list[float], Counter[str]]:
    scores, missing = [], Counter[str]()
    for record in records:
        if record.status != "finished":
            missing["failed" if record.status == "failed" else "unfinished"] += 1
        elif (score := getattr(record, f"{metric}_score")) is None:
            missing["without an episode"] += 1
        else:
            scores.append(score)
    return scores, missing
