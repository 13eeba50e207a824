"""Failures that the command line reports as one message, with no traceback."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class RlbError(Exception):
    exit_code = 1


class UsageError(RlbError):
    """The command or its config is wrong."""

    exit_code = 2


class RunError(RlbError):
    """A run could not go on."""


class NotFiniteError(RunError):
    """A NaN or an infinity; the run adds the step where the source does not know it."""

    def __init__(self, source: str, step: int | None = None) -> None:
        super().__init__(source, step)
        self.source, self.step = source, step

    def __str__(self) -> str:
        return f"{self.source} was NaN or infinite{f' at step {self.step:,}' if self.step else ''}."


class InterruptedRunError(RlbError):
    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.exit_code = 128 + signal


def require(extra: str, *modules: str, purpose: str) -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(f"{purpose} needs the {extra} extra. In rlb's source folder: pip install '.[{extra}]'")


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence naming the closest known word, or all of them if none is close and they are few."""
    by_lower_case = {word.lower(): word for word in sorted(known)}
    if close := difflib.get_close_matches(typed.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]}?"
    return f"Choose from: {', '.join(by_lower_case.values())}." if 0 < len(by_lower_case) <= 40 else ""
