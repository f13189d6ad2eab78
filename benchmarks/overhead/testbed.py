"""The two cores, the upstream, and contenders started in front of it."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from . import client, proctree, upstream, wrk
from .calls import Call
from .checks import check_confined, require
from .contenders.base import Contender, Site
from .machine import two_cores
from .processes import PROJECT_ROOT, Child, Command, free_port, spawned, wait_until_ready

_QUIET_WINDOW_SECONDS = 0.05
_QUIET_SHARE = 0.02
_SETTLE_LIMIT_SECONDS = 10


@dataclass(frozen=True)
class Server:
    """A contender that is running."""

    contender: Contender
    child: Child
    port: int
    start_seconds: float

    @property
    def pid(self) -> int:
        return self.child.process.pid

    def settled_cpu_seconds(self) -> float:
        """Its CPU time so far, once work that it put off has been done."""
        deadline = time.monotonic() + _SETTLE_LIMIT_SECONDS
        earlier = proctree.cpu_seconds(self.pid)
        while True:
            time.sleep(_QUIET_WINDOW_SECONDS)
            require(self.child.process.poll() is None, "it exited")
            later = proctree.cpu_seconds(self.pid)
            if later - earlier < _QUIET_WINDOW_SECONDS * _QUIET_SHARE:
                return later
            require(time.monotonic() < deadline, "it stays busy without requests")
            earlier = later


@dataclass(frozen=True)
class Bench:
    contender_core: int
    load_core: int
    upstream_port: int
    folder: Path
    peers: Path

    @contextmanager
    def started(self, contender: Contender) -> Iterator[Server]:
        folder = Path(tempfile.mkdtemp(prefix=f"{contender.name}-", dir=self.folder))
        site = Site(free_port(), self.upstream_port, folder, self.peers)
        command = contender.command(site)
        began = time.monotonic()
        with spawned(command, self.contender_core, folder) as child:
            wait_until_ready(child, site.port, contender.ready_path)
            server = Server(contender, child, site.port, time.monotonic() - began)
            check_confined(server.pid, self.contender_core)
            yield server

    def load(self, call: Call, *, port: int, tag: str, seconds: float, connections: int) -> wrk.Load:
        core, folder = self.load_core, self.folder
        return wrk.run(
            call, port=port, tag=tag, seconds=seconds, connections=connections, core=core, folder=folder
        )

    def set_mode(self, mode: upstream.Mode) -> None:
        client.get(self.upstream_port, f"/mode/{mode.value}")

    def upstream_counts(self) -> upstream.Counts:
        return msgspec.json.decode(client.get(self.upstream_port, "/counts"), type=upstream.Counts)


@contextmanager
def open_bench(peers: Path) -> Iterator[Bench]:
    load_core, contender_core = two_cores()
    os.sched_setaffinity(0, {load_core})
    _allow_many_sockets()
    port = free_port()
    command = Command([sys.executable, "-m", upstream.__name__, str(port)], {"PYTHONPATH": str(PROJECT_ROOT)})
    with (
        tempfile.TemporaryDirectory(prefix="warmgate-overhead-") as folder,
        spawned(command, load_core, Path(folder)) as child,
    ):
        wait_until_ready(child, port, "/health")
        yield Bench(contender_core, load_core, port, Path(folder), peers)


def _allow_many_sockets() -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 16384), ceiling))
