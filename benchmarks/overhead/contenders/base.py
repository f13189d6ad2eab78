"""What the harness needs to know about a contender."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from ..cases import Case
from ..processes import Command

UPSTREAM_KEY = "sk-benchmark-upstream"


@dataclass(frozen=True)
class Site:
    """Where one start of a contender happens."""

    port: int
    upstream_ports: tuple[int, ...]  # a contender without a pool uses the first
    folder: Path  # empty, and removed afterwards
    peers: Path  # holds the peers' virtual environments

    @property
    def upstream_urls(self) -> list[str]:
        return [f"http://127.0.0.1:{port}" for port in self.upstream_ports]

    @property
    def upstream_url(self) -> str:
        return self.upstream_urls[0]

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path


class Contender(ABC):
    name: str
    ready_path: str
    caches = False
    # For a peer so slow that waiting for its replies would take up most of the run.
    most_rounds: float = math.inf
    # How long after storing a reply it may still be writing it out. That work counts as its CPU.
    write_behind_seconds = 0.0
    # A reply header which shows that the intended code path served the request.
    proof_header: str | None = None

    @abstractmethod
    def command(self, site: Site) -> Command:
        """Install and configure it, or raise UnavailableError. Every listener must bind loopback."""

    @abstractmethod
    def version(self) -> str: ...

    def wait_for_upstreams(self, site: Site) -> None:  # noqa: B027
        """For one that says it is ready before it has found them all."""

    def enters(self, case: Case) -> bool:
        return not (case.translated or case.schema)
