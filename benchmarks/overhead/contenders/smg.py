"""SMG, written in Rust, with its prefix-aware policy over the whole pool, and otherwise its defaults."""

import time

import msgspec

from .. import client
from ..cases import Case
from ..environments import installed_program, pinned_version
from ..errors import UnavailableError
from ..processes import Command, free_port
from .base import Contender, Site

_DISCOVERY_LIMIT_SECONDS = 60


class Smg(Contender):
    name = "smg"
    ready_path = "/readiness"

    def command(self, site: Site) -> Command:
        options = {
            "host": "127.0.0.1",
            "port": site.port,
            "prometheus-host": "127.0.0.1",
            "prometheus-port": free_port(),
            "policy": "cache_aware",
            "log-level": "error",  # by default it logs every request, which Warmgate does not
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        program = installed_program("smg", site.peers)
        # Its model's name is not one that it should look up on a hub.
        offline = "--disable-tokenizer-autoload"
        return Command([program, "launch", *flags, offline, "--worker-urls", *site.upstream_urls])

    def version(self) -> str:
        return pinned_version("smg")

    def wait_for_upstreams(self, site: Site) -> None:
        deadline = time.monotonic() + _DISCOVERY_LIMIT_SECONDS
        while _healthy_workers(site.port) < len(site.upstream_ports):
            if time.monotonic() > deadline:
                raise UnavailableError("did not find all its workers")
            time.sleep(0.05)

    def enters(self, case: Case) -> bool:
        return case.conversations


def _healthy_workers(port: int) -> int:
    return sum(
        worker["is_healthy"] for worker in msgspec.json.decode(client.get(port, "/workers"))["workers"]
    )
