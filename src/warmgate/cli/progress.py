"""A progress bar on standard error, drawn only on a terminal."""

import shutil
import sys
import time

_WIDTH = 24
_CLEAR = "\r\x1b[K"


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit, self._started = total, unit, time.monotonic()
        self._is_shown = sys.stderr.isatty()

    def draw(self, done: int) -> None:
        if self._is_shown:
            bar = "#" * (_WIDTH * done // max(self._total, 1))
            seconds = time.monotonic() - self._started
            line = f"[{bar:-<{_WIDTH}}] {done}/{self._total} {self._unit}, {seconds:.0f} s"
            # A line that wraps cannot be drawn over.
            print(
                _CLEAR + line[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True
            )

    def clear(self) -> None:
        if self._is_shown:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
