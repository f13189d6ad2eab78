"""The chains in a log's folder: a single process's in the folder itself, and each worker's in one below.

Once there are workers, a file lists the chains, so that one cannot vanish without a trace.
"""

import fcntl
import os
import re
from collections.abc import Callable
from pathlib import Path

from warmgate.telemetry.audit.chain import files_in
from warmgate.telemetry.audit.head import HEAD_NAME
from warmgate.telemetry.audit.log import Log
from warmgate.telemetry.audit.log_files import LogFiles

LIST_NAME = "chains"
MAIN = "main"
_WORKER = re.compile(r"worker-\d{1,9}")


class LogFolder:
    def __init__(self, path: Path, worker: int | None = None) -> None:
        self._path = path
        self._chain = MAIN if worker is None else f"worker-{worker}"

    def __str__(self) -> str:
        return str(self._path)

    def open(self, wall: Callable[[], float]) -> Log:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_listed = self._chain in listed_chains(self._path)
        log = LogFiles(folder_of(self._path, self._chain), wall, must_exist=is_listed)
        try:
            if self._chain != MAIN or (self._path / LIST_NAME).exists():
                self._list_chains()
        except OSError:
            log.close()
            raise
        return log

    def _list_chains(self) -> None:
        with open(os.open(self._path / LIST_NAME, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            text = file.read()
            names = [name for name in chains_in(self._path) if name.encode() not in text.split()]
            if text and not text.endswith(b"\n"):
                file.write(b"\n")
            file.write("".join(f"{name}\n" for name in names).encode())
            file.flush()
            os.fsync(file)


def folder_of(path: Path, chain: str) -> Path:
    return path if chain == MAIN else path / chain


def chains_in(path: Path) -> list[str]:
    """Raises OSError."""
    if not path.exists():
        return []
    workers = [each.name for each in path.iterdir() if _WORKER.fullmatch(each.name) and each.is_dir()]
    names = [MAIN, *sorted(workers, key=lambda name: (len(name), name))]
    return [name for name in names if _holds_a_chain(folder_of(path, name))]


def listed_chains(path: Path) -> list[str]:
    """Raises OSError."""
    try:
        words = (path / LIST_NAME).read_text("latin-1").split()
    except FileNotFoundError:
        return []
    return [word for word in words if word == MAIN or _WORKER.fullmatch(word)]


def _holds_a_chain(folder: Path) -> bool:
    return (folder / HEAD_NAME).exists() or bool(files_in(folder))
