"""Writes that either happen whole or leave the old file as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rlbench_cli.errors import RunError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror or error}. What was saved before is intact; "
            "once that is fixed, the same command goes on from there."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{path.name}.draft")  # one name is enough: the run's lock admits one writer
    with writing(path):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
