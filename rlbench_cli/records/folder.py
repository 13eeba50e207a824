"""A run's folder: where it is, who may write it, and its summary, `run.json`."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from rlbench_cli.errors import RunError, UsageError
from rlbench_cli.records.files import write_text, writing

FORMAT = 1
REPLACED = "replaced"  # beside the seeds' folders: the runs that --again moved aside


class BusyError(RunError):
    """Another process holds the run's lock."""


@dataclass(kw_only=True)
class Record:
    format: int = FORMAT
    status: Literal["running", "interrupted", "failed", "finished"] = "running"
    error: str | None = None
    env: str
    algo: str
    label: str
    overrides: list[str]
    tuning: bool = False
    config_hash: str
    seed: int
    budget: int
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    seconds: float = 0.0
    compile_seconds: float = 0.0
    train_score: float | None = None
    eval_score: float | None = None
    eval: dict[str, Any]
    device: str
    threads: int
    compiled: bool = False
    hardware: dict[str, Any]
    versions: dict[str, str]
    code: str
    resumes: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def locate(cls, out: str, env: str, algo: str, config_hash: str, seed: int) -> "RunFolder":
        env, algo = (re.sub(r"^\.|[^\w.-]", "_", name) for name in (env, algo))
        return cls(Path(out).expanduser() / env / f"{algo}-{config_hash}" / f"seed-{seed}")

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.npz"

    @property
    def policies(self) -> Path:
        return self.path / "policies"

    @property
    def replay(self) -> Path:
        return self.path / "replay"

    def read(self) -> Record | None:
        path = self.path / "run.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UsageError(f"{path} has format {stored['format']}, and needs a newer rlb than this one.")
            return Record(**{key.name: stored[key.name] for key in fields(Record)})
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError, OSError) as error:
            raise RunError(f"{path} is damaged ({error!r}). Restore it, or train with --again.") from None

    def write(self, record: Record) -> None:
        write_text(self.path / "run.json", json.dumps(asdict(record), indent=2, ensure_ascii=False) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, so kill -9 leaves none behind."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), blocking=False)
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise BusyError(f"Another process is training {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def move_aside(self) -> Path:
        names = (self.path.parent / REPLACED / f"{self.path.name}.{number}" for number in itertools.count(1))
        target = next(name for name in names if not name.exists())
        with writing(target):
            target.parent.mkdir(exist_ok=True)
            return self.path.rename(target)


def find_runs(root: Path) -> list[RunFolder]:
    """Every run at or below `root`, except those that were moved aside."""
    folders = (path.parent for path in sorted(root.rglob("run.json")))
    return [RunFolder(path) for path in folders if path == root or not _moved_aside(path)]


def _moved_aside(path: Path) -> bool:
    return path.parent.name == REPLACED and re.fullmatch(r"seed-\d+\.\d+", path.name) is not None
