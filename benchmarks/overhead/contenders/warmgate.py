"""Warmgate from this environment, with a key, renamed models, and its default cache."""

import sys
from importlib.metadata import version

import yaml

from ..calls import CALLER_KEY, PUBLIC_MODEL
from ..cases import Api, Caching, Case
from ..processes import Command
from ..replies import TARGET_MESSAGES_MODEL, TARGET_MODEL
from .base import UPSTREAM_KEY, Contender, Site


class Warmgate(Contender):
    name = "warmgate"
    ready_path = "/readyz"
    caches = persists = True
    write_behind_seconds = 1.2
    proof_header = "cache-status"

    def command(self, site: Site) -> Command:
        configuration = site.write(
            "warmgate.yaml", yaml.safe_dump(_configuration(site) | {"cache": {"persist": self.persists}})
        )
        options = [
            "--config",
            str(configuration),
            "--port",
            str(site.port),
            "--data-dir",
            f"{site.folder}/state",
        ]
        return Command([sys.executable, "-m", "warmgate", "serve", *options])

    def version(self) -> str:
        return version("warmgate")


class WarmgateInMemory(Warmgate):
    """Without the disk tier, to show what persistence costs."""

    name = "warmgate-memory"
    persists = False
    write_behind_seconds = 0.0

    def enters(self, case: Case) -> bool:
        return case.caching is Caching.STORE


def _configuration(site: Site) -> dict[str, object]:
    upstream = {"url": f"{site.upstream_url}/v1", "api_key": UPSTREAM_KEY, "apis": ["chat", "messages"]}
    return {
        "upstreams": {"provider": upstream},
        "models": {
            PUBLIC_MODEL[Api.CHAT]: {"targets": [{"upstream": "provider", "model": TARGET_MODEL}]},
            PUBLIC_MODEL[Api.MESSAGES]: {
                "targets": [{"upstream": "provider", "model": TARGET_MESSAGES_MODEL}]
            },
        },
        "keys": [{"key": CALLER_KEY, "tenant": "benchmark"}],
    }
