"""Log lines go to standard error from a thread, so that a full pipe cannot stall the gateway."""

import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MAX_WAITING_LINES = 1000
_STDERR = 2


class _QueuedLines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        note = f"({self._dropped} log lines were dropped)\n" if self._dropped else ""
        try:
            self.lines.put_nowait(f"{note}{self.format(record)}\n")
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def write_out(self) -> None:
        while (line := self.lines.get()) is not None:
            with suppress(OSError):  # there is nowhere left to report it
                os.write(_STDERR, line.encode(errors="replace"))


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = _QueuedLines()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("warmgate").setLevel(logging.INFO)
    writer = threading.Thread(target=handler.write_out, name="warmgate-log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        with suppress(queue.Full):
            handler.lines.put_nowait(None)
        writer.join(1)
