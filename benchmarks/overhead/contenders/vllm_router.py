"""vllm-router, written in Rust, with its cheapest policy."""

from ..environments import installed_program, pinned_version
from ..processes import Command, free_port
from .base import Contender, Site


class VllmRouter(Contender):
    name = "vllm-router"
    ready_path = "/health"

    def command(self, site: Site) -> Command:
        options = {
            "host": "127.0.0.1",
            "port": site.port,
            "prometheus-host": "127.0.0.1",
            "prometheus-port": free_port(),
            "worker-urls": site.upstream_url,
            "policy": "round_robin",
            "log-level": "error",
            "worker-startup-check-interval": 1,
            # The default of 32,768 a second would be the limit on a fast core.
            "rate-limit-tokens-per-second": 1_000_000,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        return Command([installed_program("vllm-router", site.peers), *flags])

    def version(self) -> str:
        return pinned_version("vllm-router")
