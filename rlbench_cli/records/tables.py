"""A run's CSV files, which only grow. A checkpoint notes their sizes, and resuming cuts them back to those."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rlbench_cli.errors import RunError
from rlbench_cli.records.files import write_text, writing

HEADERS = {
    "episodes": "step,return,length,seconds\n",
    "evals": "step,episode,return,length,final\n",
    "metrics": "step,seconds",  # the agent's first diagnostics finish this line
}


class Tables:
    def __init__(self, folder: Path) -> None:
        self.paths = {name: folder / f"{name}.csv" for name in HEADERS}
        self.sizes = dict.fromkeys(HEADERS, 0)
        self._unwritten = {name: [header] for name, header in HEADERS.items()}
        self._metric_names: list[str] = []

    def add_episodes(self, episodes: np.ndarray) -> None:
        """[count, 4], in the order of the header."""
        steps, returns, lengths, seconds = episodes.T
        columns = (
            steps.astype(int).tolist(),
            _texts(returns),
            _texts(lengths.astype(int)),
            _texts(seconds.round(3)),
        )
        self._unwritten["episodes"] += [f"{s},{r},{n},{t}\n" for s, r, n, t in zip(*columns, strict=True)]

    def add_evaluation(self, step: int, returns: list[float], lengths: list[int]) -> None:
        self._unwritten["evals"].append(_evaluation_rows(step, returns, lengths, final=False))

    def add_metrics(self, row: Mapping[str, float]) -> None:
        if not self._metric_names:
            self._metric_names = list(row)
            self._unwritten["metrics"].append(",".join(row).removeprefix(HEADERS["metrics"]) + "\n")
        values = (row.get(name, "") for name in self._metric_names)
        texts = (f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)
        self._unwritten["metrics"].append(",".join(texts) + "\n")

    def flush(self, durably: bool = False) -> None:
        for name, path in self.paths.items():
            data = "".join(self._unwritten[name]).encode()
            with writing(path):
                try:
                    with path.open("ab") as file:
                        file.write(data)
                        file.flush()
                        if durably:
                            os.fsync(file.fileno())
                except OSError:
                    os.truncate(path, self.sizes[name])  # leave no half row
                    raise
            self.sizes[name] += len(data)
            self._unwritten[name] = []

    def close(self) -> None:
        """For a subclass that holds something open."""

    def rewind(self, step: int) -> None:
        """Drop the rows written after the restored checkpoint's step, or all of them if there was none."""
        for name, path in self.paths.items():
            with writing(path), path.open("ab") as file:
                file.truncate(self.sizes[name])

    def set_final_evaluation(self, step: int, returns: list[float], lengths: list[int]) -> None:
        """It follows the last checkpoint's rows, and replaces any earlier final evaluation."""
        earlier = self.paths["evals"].read_bytes()[: self.sizes["evals"]].decode()
        write_text(self.paths["evals"], earlier + _evaluation_rows(step, returns, lengths, final=True))

    def save(self) -> dict[str, np.ndarray]:
        self.flush(durably=True)
        return {name: np.array(size) for name, size in self.sizes.items()}

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        for name, path in self.paths.items():
            self.sizes[name], self._unwritten[name] = int(saved[name]), []
            if not path.exists() or path.stat().st_size < self.sizes[name]:
                raise RunError(
                    f"{path} has lost rows since the checkpoint was saved. Restore it, or pass --again to "
                    "move this run aside and train it afresh."
                )
        with self.paths["metrics"].open() as file:
            self._metric_names = (
                file.readline().strip().split(",") if self.sizes["metrics"] > len(HEADERS["metrics"]) else []
            )


def _texts(column: np.ndarray) -> list[str]:
    # Formatting each distinct value once matters when a tabular run ends a million episodes a second.
    values, positions = np.unique(column, return_inverse=True)
    return np.array([repr(value) for value in values.tolist()], object)[positions].tolist()


def _evaluation_rows(step: int, returns: list[float], lengths: list[int], final: bool) -> str:
    episodes = enumerate(zip(returns, lengths, strict=True))
    return "".join(f"{step},{number},{total!r},{length},{final}\n" for number, (total, length) in episodes)
