"""Saves a replay's frames a stretch at a time, so that a checkpoint writes only those that are new."""

from pathlib import Path

import numpy as np

from rlbench_cli.records import checkpoint
from rlbench_cli.records.files import writing


class Journal:
    """`frames` is [rings, slots, size], and `written` counts the slots that each ring has ever been given."""

    def __init__(self, folder: Path, frames: np.ndarray, written: np.ndarray) -> None:
        self.folder, self.frames, self.written = folder, frames, written
        self.marks = [np.zeros_like(written)]  # `written` at each save; a file lies between two marks

    def save(self) -> dict[str, np.ndarray]:
        if (self.written > self.marks[-1]).any():
            with writing(self.folder):
                self.folder.mkdir(exist_ok=True)
            checkpoint.save(self._path(self.written), self._stretch(self.marks[-1], self.written))
            self.marks.append(self.written.copy())
        while len(self.marks) > 1 and (self.marks[1] <= self.written - self.frames.shape[1]).all():
            del self.marks[0]  # every frame of that file has been overwritten
        return {"marks": np.array(self.marks)}

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        self.marks = list(saved["marks"])
        for start, end in zip(self.marks, self.marks[1:], strict=False):
            checkpoint.load(self._path(end), self._stretch(start, end))

    def prune(self, everything: bool) -> None:
        """Call only once the checkpoint that no longer needs them is safe."""
        needed = set() if everything else set(map(self._path, self.marks[1:]))
        for path in set(self.folder.glob("*")) - needed:
            path.unlink()
        if everything and self.folder.exists():
            self.folder.rmdir()

    def _path(self, end: np.ndarray) -> Path:
        return self.folder / f"frames-{end.sum()}.npz"

    def _stretch(self, start: np.ndarray, end: np.ndarray) -> dict[str, np.ndarray]:
        """Views of the slots written in between, each ring's in two parts in case it wraps."""
        length, views = self.frames.shape[1], {}
        for ring, frames in enumerate(self.frames):
            count = min(end[ring] - start[ring], length)
            first = (end[ring] - count) % length
            views[f"{ring}"], views[f"{ring} wrapped"] = (
                frames[first : first + count],
                frames[: max(first + count - length, 0)],
            )
        return views
