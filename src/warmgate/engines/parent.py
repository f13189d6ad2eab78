"""A child process's link to the gateway. `child.py` is the other end."""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

LONGEST_CAUSE = 2000


class Parent:
    """Ends this process when the gateway ends, however that happens, after calling `tidy`."""

    def __init__(self, tidy: Callable[[], None] = lambda: None) -> None:
        self._tidy = tidy
        # Libraries print to standard output, so the report gets the pipe to itself.
        self._reports = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        threading.Thread(target=self._exit_when_orphaned, daemon=True).start()

    def succeed(self, result: str) -> None:
        self._send({"result": result})

    def fail(self, cause: str) -> NoReturn:
        self._send({"error": " ".join(cause.split())[:LONGEST_CAUSE]})
        os._exit(1)

    def _send(self, report: dict[str, str]) -> None:
        # A broken pipe means that the gateway is gone, which the watching thread deals with.
        with suppress(BrokenPipeError):
            os.write(self._reports, json.dumps(report).encode() + b"\n")

    def _exit_when_orphaned(self) -> None:
        try:
            os.read(sys.stdin.fileno(), 1)
            self._tidy()
        finally:
            os._exit(0)
