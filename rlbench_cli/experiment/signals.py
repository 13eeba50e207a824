"""Ctrl-C and SIGTERM ask for a stop at the next update, where a checkpoint is whole."""

import signal
import time
from collections.abc import Callable

SECONDS_BETWEEN_PRESSES = 1.0  # `timeout` and some shells deliver one Ctrl-C twice


class Stop:
    """A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.signal = 0
        self._first_asked = 0.0

    def listen(self, then: Callable[[], None] = lambda: None) -> "Stop":
        def handle(number: int, frame: object) -> None:
            if not self.signal:
                self.signal, self._first_asked = number, time.monotonic()
                then()
            elif number == signal.SIGINT and time.monotonic() - self._first_asked > SECONDS_BETWEEN_PRESSES:
                raise KeyboardInterrupt

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handle)
        return self
