"""Child processes: pinned to a core, given a bare environment, and always ended."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import client
from .errors import InvalidRunError, UnavailableError

PROJECT_ROOT = Path(__file__).resolve().parents[2]
_START_LIMIT_SECONDS = 90
_STOP_LIMIT_SECONDS = 3


@dataclass(frozen=True)
class Command:
    arguments: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    log: Path

    def last_words(self) -> str:
        return " / ".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])[-400:]


def child_environment(home: Path, extra: dict[str, str]) -> dict[str, str]:
    """Built from nothing, so that no provider key, proxy or personal setting reaches a child."""
    return {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "LANG": "C.UTF-8", **extra}


@contextmanager
def spawned(command: Command, core: int, folder: Path, log_name: str = "output.log") -> Iterator[Child]:
    log = folder / log_name
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["taskset", "--cpu-list", str(core), *command.arguments],
            cwd=folder,
            env=child_environment(folder, command.environment),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield Child(process, log)
    finally:
        _end_group(process)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_LIMIT_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until_ready(child: Child, port: int, path: str) -> None:
    deadline = time.monotonic() + _START_LIMIT_SECONDS
    while child.process.poll() is None and time.monotonic() < deadline:
        try:
            client.get(port, path)
        except InvalidRunError:
            time.sleep(0.003)
        else:
            return
    raise UnavailableError(f"did not become ready: {child.last_words()}")
