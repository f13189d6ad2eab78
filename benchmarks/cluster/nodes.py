"""Valkey, and Warmgate as a node of a cluster."""

import secrets
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..overhead.contenders.base import Site
from ..overhead.contenders.warmgate import Warmgate
from ..overhead.errors import UnavailableError
from ..overhead.processes import Command, free_port, spawned, valkey_server
from ..overhead.testbed import Bench, Server

ADMIN_KEY = "benchmark-admin"


@dataclass(frozen=True)
class Valkey:
    pid: int
    port: int


@contextmanager
def running_valkey(bench: Bench) -> Iterator[Valkey]:
    port, folder = free_port(), Path(tempfile.mkdtemp(dir=bench.folder))
    command = valkey_server(port)
    with spawned(command, bench.load_core, folder) as child:
        while not _is_listening(port):
            if child.process.poll() is not None:
                raise UnavailableError(f"Valkey did not start: {child.last_words()}")
            time.sleep(0.01)
        yield Valkey(child.process.pid, port)


class Node(Warmgate):
    """Starts of one `Node` belong to one cluster. `like` lends its settings."""

    write_behind_seconds = 0.2

    def __init__(
        self, valkey: Valkey, workers: int = 1, like: Warmgate | None = None, **sections: object
    ) -> None:
        self.name = f"workers-{workers}"
        cluster = {"valkey": f"redis://127.0.0.1:{valkey.port}", "name": f"run_{secrets.token_hex(4)}"}
        self._workers = workers
        self._sections = (
            (like or Warmgate())._general() | {"cluster": cluster, "admin_key": ADMIN_KEY} | sections
        )

    def command(self, site: Site) -> Command:
        alone = super().command(site)
        return Command([*alone.arguments, "--workers", str(self._workers)], alone.environment)

    def _general(self) -> dict[str, object]:
        return self._sections


@contextmanager
def three_nodes(bench: Bench, valkey: Valkey, **sections: object) -> Iterator[list[Server]]:
    node = Node(valkey, **sections)
    with ExitStack() as running:
        yield [running.enter_context(bench.started(node)) for _ in range(3)]


def _is_listening(port: int) -> bool:
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0
