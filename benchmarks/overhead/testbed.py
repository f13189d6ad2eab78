"""The two cores, the upstream, and contenders started in front of it."""

import os
import resource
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
from .processes import Child, free_port, free_ports, python_module, spawned, wait_until_ready

POOL_SIZE = 8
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
    upstream_ports: tuple[int, ...]
    folder: Path
    peers: Path

    @property
    def upstream_port(self) -> int:
        return self.upstream_ports[0]

    @contextmanager
    def started(self, contender: Contender) -> Iterator[Server]:
        folder = Path(tempfile.mkdtemp(prefix=f"{contender.name}-", dir=self.folder))
        site = Site(free_port(), self.upstream_ports, folder, self.peers)
        command = contender.command(site)
        began = time.monotonic()
        with spawned(command, self.contender_core, folder) as child:
            wait_until_ready(child, site.port, contender.ready_path)
            contender.wait_for_upstreams(site)
            server = Server(contender, child, site.port, time.monotonic() - began)
            check_confined(server.pid, self.contender_core)
            yield server

    def load(
        self, call: Call, *, port: int, tag: str, seconds: float, connections: int, after: int = 0
    ) -> wrk.Load:
        core, folder = self.load_core, self.folder
        return wrk.run(
            call,
            port=port,
            tag=tag,
            seconds=seconds,
            connections=connections,
            core=core,
            folder=folder,
            after=after,
        )

    def set_mode(self, mode: upstream.Mode) -> None:
        client.get(self.upstream_port, f"/mode/{mode.value}")

    def upstream_counts(self) -> upstream.Counts:
        return msgspec.json.decode(client.get(self.upstream_port, "/counts"), type=upstream.Counts)


@contextmanager
def empty_bench(peers: Path, upstreams: int) -> Iterator[Bench]:
    """With ports set aside for upstreams that have yet to be started."""
    load_core, contender_core = two_cores()
    os.sched_setaffinity(0, {load_core})
    _allow_many_sockets()
    with tempfile.TemporaryDirectory(prefix="warmgate-benchmark-") as folder:
        yield Bench(contender_core, load_core, free_ports(upstreams), Path(folder), peers)


@contextmanager
def open_bench(peers: Path) -> Iterator[Bench]:
    with empty_bench(peers, POOL_SIZE) as bench:
        command = python_module(upstream.__name__, *map(str, bench.upstream_ports))
        with spawned(command, bench.load_core, bench.folder) as child:
            wait_until_ready(child, bench.upstream_ports[-1], "/health")
            yield bench


def _allow_many_sockets() -> None:
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 16384), ceiling))
