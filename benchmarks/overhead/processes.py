"""Child processes: pinned to a core, given a bare environment, and always ended."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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


def python_module(name: str, *arguments: str) -> Command:
    """Run a module of this source tree, whichever Warmgate is installed."""
    search_path = os.pathsep.join(map(str, (PROJECT_ROOT / "src", PROJECT_ROOT)))
    return Command([sys.executable, "-m", name, *arguments], {"PYTHONPATH": search_path})


def valkey_server(port: int) -> Command:
    if (program := shutil.which("valkey-server") or shutil.which("redis-server")) is None:
        raise UnavailableError("valkey-server is not installed")
    return Command([program, "--port", str(port), "--bind", "127.0.0.1", "--save", ""])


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
    return free_ports(1)[0]


def free_ports(count: int) -> tuple[int, ...]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return tuple(listener.getsockname()[1] for listener in listeners)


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


def run_and_exit(main: Callable[[], int]) -> None:
    # Children have sessions of their own, so these signals must unwind the stack that ends them.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(main())
    except (UnavailableError, InvalidRunError) as error:
        sys.exit(f"The benchmark cannot go on: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
