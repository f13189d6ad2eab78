"""Runs the `warmgate` command, and adds the length of each collection to `pauses.txt`."""

import gc
import sys
import time
from typing import TextIO

from warmgate.cli.main import main

PAUSES = "pauses.txt"


def watch_collector(log: TextIO) -> None:
    began = 0.0

    def note(phase: str, _: object) -> None:
        nonlocal began
        if phase == "start":
            began = time.perf_counter()
        elif not log.closed:
            print(time.perf_counter() - began, file=log)

    gc.callbacks.append(note)


if __name__ == "__main__":
    with open(PAUSES, "w", buffering=1) as pauses:
        watch_collector(pauses)
        sys.exit(main())
