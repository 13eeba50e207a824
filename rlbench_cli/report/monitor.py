"""Stable-Baselines3's `monitor.csv` logs.

A folder of them is one run, with a file for each of its environments. They name neither algorithm nor seed, so those
come from the path, as the RL Zoo lays it out: `ALGO/ENV_SEED/0.monitor.csv`.
"""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rlbench_cli.errors import UsageError
from rlbench_cli.report.result import WINDOW, Episodes, Result
from rlbench_cli.report.score_file import read_text

ENV_ID = re.compile(r"[A-Za-z]\w*-v\d+")
SAME_BUDGET = 0.9  # a log omits its episodes in flight, so runs of one budget end at slightly different steps


def read_monitors(files: Sequence[Path]) -> list[Result]:
    runs = defaultdict(list)
    for file in sorted({file.resolve() for file in files}):
        stem = file.name.removesuffix("monitor.csv").rstrip(".")
        runs[file.parent if not stem or stem.isdecimal() else file.parent / stem].append(file)

    results = [_result(run, logs) for run, logs in runs.items()]
    longest: dict[tuple[str, str], int] = {}
    for result in sorted(results, key=lambda result: -(result.steps or 0)):
        experiment, steps = (result.env, result.label), result.steps or 0
        if experiment not in longest or 0 < steps < SAME_BUDGET * longest[experiment]:
            longest[experiment] = steps
        result.steps = int(float(f"{longest[experiment]:.2g}")) or None
    return results


def _result(run: Path, files: list[Path]) -> Result:
    env, episodes = _read(files)
    numbered = re.fullmatch(r"(?:(.*?)[-_ .]+)?(?:seed[-_=]?|s|run[-_]?)?(\d+)", run.name, re.IGNORECASE)
    own = re.sub(r"(?i)[-_ .]*(seed|run)$", "", numbered[1] or "") if numbered else run.name
    names = (ENV_ID.sub("", name).strip("-_ .") for name in (own.replace(env, ""), *reversed(run.parent.parts)))
    algo = next((name for name in names if name), "")
    seed: int | str = int(numbered[2]) if numbered else run.name
    label = algo if algo.lower().startswith("sb3") else f"sb3 {algo}"
    if not episodes:
        return Result(env, algo.lower(), label, seed, None, fault="unfinished", origin="SB3 log")
    scores: dict[str, float | None] = {"train": float(episodes.returns[-WINDOW:].mean())}
    steps, reread = int(episodes.steps[-1]), partial(_episodes, files)
    return Result(env, algo.lower(), label, seed, steps, scores, origin="SB3 log", episodes=reread)


def _episodes(files: list[Path]) -> Episodes | None:
    return _read(files)[1]


def _read(files: list[Path]) -> tuple[str, Episodes | None]:
    rows, starts, envs = [], [], set()
    for file in files:
        try:
            first, *lines = read_text(file).splitlines()
            header = json.loads(first.removeprefix("#"))
            starts.append(float(header["t_start"]))
            rows += [(starts[-1] + float(row["t"]), float(row["r"]), float(row["l"])) for row in csv.DictReader(lines)]
        except (ValueError, KeyError, TypeError, csv.Error) as error:
            raise UsageError(f"{file} is not a whole monitor log ({error!r}).") from None
        named = header.get("env_id") not in (None, "None")
        envs.add(str(header["env_id"]) if named else _env_in(file))
    if len(envs) > 1:
        raise UsageError(f"{files[0].parent} mixes logs of {' and '.join(sorted(envs))}. Give each run its own folder.")
    env = envs.pop()
    if not rows:
        return env, None
    times, returns, lengths = np.array(sorted(rows, key=lambda row: row[0])).T
    lengths /= 4 if "NoFrameskip" in env else 1  # the monitor sits under the frame skip
    return env, Episodes(lengths.cumsum(), returns, lengths, times - min(starts))


def _env_in(file: Path) -> str:
    if not (found := ENV_ID.findall(str(file))):
        raise UsageError(f"{file} does not name its environment. Put it in a folder such as ppo/Hopper-v4_0.")
    return found[-1].rpartition("_")[2]
