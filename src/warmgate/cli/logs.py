"""Log lines go to standard error from a thread, so that a full pipe cannot stall the gateway."""

import json
import logging
import os
import queue
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from warmgate.core.errors import SetupError
from warmgate.core.units import format_duration

_MAX_WAITING_LINES = 1000
_STDERR = 2


def wants_json_logs(flag: str | None, environ: Mapping[str, str]) -> bool:
    chosen = flag or environ.get("WARMGATE_LOG_FORMAT", "").strip().lower() or "text"
    if chosen not in ("text", "json"):
        raise SetupError(f"WARMGATE_LOG_FORMAT is {chosen[:40]!r}; it must be text or json.")
    return chosen == "json"


def note_stopping(patience: float) -> None:
    logging.getLogger("warmgate").info(
        "Stopping. Replies under way get %s to finish; signal again to end them.", format_duration(patience)
    )


class _JsonLines(logging.Formatter):
    def __init__(self, worker: int | None) -> None:
        super().__init__()
        self._source = {} if worker is None else {"worker": worker}

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            **self._source,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, ensure_ascii=False)


class _QueuedLines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        note = ""
        if self._dropped:
            message = f"{self._dropped} log lines were dropped."
            note = (
                self.format(logging.LogRecord("warmgate", logging.WARNING, "", 0, message, (), None)) + "\n"
            )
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
def logging_to_stderr(as_json: bool = False, worker: int | None = None) -> Iterator[None]:
    handler = _QueuedLines()
    source = "" if worker is None else f"[worker {worker}] "
    as_text = logging.Formatter(f"%(asctime)s %(levelname)s {source}%(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonLines(worker) if as_json else as_text)
    logging.captureWarnings(as_json)
    logging.getLogger().addHandler(handler)
    logging.getLogger("warmgate").setLevel(logging.INFO)
    writer = threading.Thread(target=handler.write_out, name="warmgate-log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logging.getLogger().removeHandler(handler)
        with suppress(queue.Full):
            handler.lines.put_nowait(None)
        writer.join(1)
