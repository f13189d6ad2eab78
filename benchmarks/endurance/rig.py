"""The processes of a run: the gateway, its upstream, and Valkey."""

import asyncio
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..overhead import proctree
from ..overhead.processes import (
    Child,
    Command,
    free_port,
    python_module,
    spawned,
    valkey_server,
    wait_until_ready,
)

ADMIN = {"authorization": "Bearer endurance-admin"}
MB = 2**20
_PROBE = Path(__file__).parent / "probe"


@dataclass(frozen=True)
class Sample:
    """Of the gateway and all its children."""

    megabytes: float
    descriptors: int
    threads: int
    tasks: int
    objects: int


@dataclass(frozen=True)
class Gateway:
    child: Child
    port: int
    folder: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def pid(self) -> int:
        return self.child.process.pid

    def megabytes(self) -> float:
        return round(proctree.resident_bytes(self.pid) / MB, 1)

    async def settled(self, descriptors: int) -> Sample:
        """Once it has no more descriptors than that, or has had time enough."""
        for _ in range(15):
            await asyncio.sleep(1)
            if (sample := self.sample()).descriptors <= descriptors:
                break
        return sample

    def sample(self) -> Sample:
        descriptors = threads = tasks = objects = 0
        for pid in proctree.members(self.pid):
            with suppress(FileNotFoundError, ProcessLookupError, ValueError):  # it is ending, or starting
                descriptors += len(os.listdir(f"/proc/{pid}/fd"))
                threads += len(os.listdir(f"/proc/{pid}/task"))
                its_tasks, its_objects = map(int, (self.folder / "probes" / str(pid)).read_text().split())
                tasks, objects = tasks + its_tasks, objects + its_objects
        return Sample(self.megabytes(), descriptors, threads, tasks, objects)

    def faults(self) -> list[str]:
        log = self.child.log.read_text(errors="replace")
        signs = (
            "Traceback (most recent call last)",
            "never retrieved",
            "never awaited",
            "Task was destroyed",
        )
        found = [f"the log has {log.count(sign)} of '{sign}'" for sign in signs if sign in log]
        return found + ["the gateway has ended"] * (self.child.process.poll() is not None)


def cores() -> tuple[int, int]:
    """The gateway's, and that of everything else."""
    allowed = sorted(os.sched_getaffinity(0))
    return allowed[0], allowed[-1]


def plain_settings(upstream: int, key: str, targets: dict[str, dict[str, object]]) -> dict[str, object]:
    """A model for each of `quick_upstream`'s manners, named after it."""
    return {
        "upstreams": {f"at-{name}": {"url": f"http://127.0.0.1:{upstream}/{name}/v1"} for name in targets},
        "models": {name: {"targets": [{"upstream": f"at-{name}", **more}]} for name, more in targets.items()},
        "keys": [{"key": key, "tenant": "north"}],
    }


def write_settings(folder: Path, settings: dict[str, object]) -> None:
    draft = folder / "draft"
    draft.write_text(json.dumps({"admin_key": ADMIN["authorization"].split()[1], **settings}))
    draft.replace(folder / "warmgate.yaml")


@contextmanager
def running_gateway(
    folder: Path, settings: dict[str, object], workers: int = 1, descriptors: int | None = None
) -> Iterator[Gateway]:
    port = free_port()
    write_settings(folder, settings)
    (folder / "probes").mkdir()
    flags = {
        "config": folder / "warmgate.yaml",
        "data-dir": folder / "data",
        "port": port,
        "workers": workers,
    }
    serve = python_module("warmgate", "serve", *(f"--{name}={value}" for name, value in flags.items()))
    environment = {
        "PYTHONPATH": f"{_PROBE}{os.pathsep}{serve.environment['PYTHONPATH']}",
        "ENDURANCE_PROBES": str(folder / "probes"),
    }
    confined = ["prlimit", f"--nofile={descriptors}"] if descriptors else []
    with spawned(
        Command([*confined, *serve.arguments], environment), cores()[0], folder, "gateway.log"
    ) as child:
        wait_until_ready(child, port, "/readyz")
        yield Gateway(child, port, folder)


@contextmanager
def running_upstream(folder: Path, module: str) -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    command = python_module(f"{__package__}.{module}", str(port))
    with spawned(command, cores()[1], folder, "upstream.log") as child:
        wait_until_ready(child, port, "/ready")
        yield port


@contextmanager
def running_valkey(folder: Path) -> Iterator[str]:
    """Gives its URL. A gateway may start before it does."""
    port = free_port()
    command = valkey_server(port)
    with spawned(command, cores()[1], folder, "valkey.log"):
        yield f"redis://127.0.0.1:{port}"
