"""Runs, gathered into one row for each experiment."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlbench_cli.errors import RlbError, UsageError
from rlbench_cli.records.folder import Record, RunFolder, find_runs
from rlbench_cli.report.statistics import Estimate, estimate

log = logging.getLogger(__name__)

METRICS = {
    "eval": "mean return of the final policy on unseen episodes",
    "train": "mean return of the last 100 training episodes",
}


@dataclass
class Row:
    env: str
    label: str
    seeds: int
    steps: int
    estimate: Estimate
    missing: Counter[str]  # the seeds without a score, by cause


def runs_under(paths: Sequence[Path]) -> list[RunFolder]:
    found = [find_runs(path.expanduser()) for path in paths]
    for path, runs in zip(paths, found, strict=True):
        if not runs:
            raise UsageError(f"There are no runs in {path}. Make some with rlb train or rlb sweep.")
    return [run for runs in found for run in runs]


def tabulate(folders: Iterable[RunFolder], metric: str) -> list[Row]:
    """Runs share a row only if their config, label, code and (for `eval`) way of evaluating all agree."""
    groups: dict[tuple[str, ...], dict[int, Record]] = defaultdict(dict)
    homes: dict[tuple[str, ...], Path] = {}
    unreadable: Counter[Path] = Counter()
    for folder in folders:
        try:
            record = folder.read()
        except RlbError as error:
            log.warning("%s", error)
            unreadable[folder.path.parent] += 1
            continue
        if record and not record.tuning:
            how = [record.eval["deterministic"], record.eval["max_steps"]] if metric == "eval" else None
            key = (
                record.env,
                record.label,
                f"{record.budget:020}",
                record.config_hash,
                record.code,
                json.dumps(how),
            )
            homes[key] = folder.path.parent
            if record.seed not in groups[key] or groups[key][record.seed].status != "finished":
                groups[key][record.seed] = record

    rows = []
    for key, by_seed in sorted(groups.items()):
        records = list(by_seed.values())
        scores, missing = [], Counter({"unreadable": unreadable[homes[key]]})
        for record in records:
            score = getattr(record, f"{metric}_score")
            if record.status == "finished" and score is not None:
                scores.append(score)
            else:
                missing[{"failed": "failed", "finished": "without an episode"}.get(record.status, "unfinished")] += 1
        label = records[0].label + _distinction(key, [other for other in groups if other[:3] == key[:3]])
        rows.append(Row(records[0].env, label, len(scores), records[0].budget, estimate(scores), +missing))
    return rows


def _distinction(key: tuple[str, ...], namesakes: list[tuple[str, ...]]) -> str:
    """What tells a row from others with its environment, label and budget."""
    parts = {
        3: f"config {key[3][:6]}",
        4: f"code {key[4][:6]}",
        5: f"deterministic, max_steps = {key[5][1:-1]}",
    }
    differing = [text for index, text in parts.items() if any(other[index] != key[index] for other in namesakes)]
    return f" ({'; '.join(differing)})" if differing else ""
