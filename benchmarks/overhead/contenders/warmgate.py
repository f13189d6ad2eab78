"""Warmgate from this source tree, with a key, renamed models, and its default cache."""

from importlib.metadata import version

import yaml

from ..calls import CALLER_KEY, PUBLIC_MODEL, TRANSLATED_MODEL, UNCHECKED_MODEL
from ..cases import Api, Caching, Case
from ..processes import Command, python_module
from ..replies import TARGET_MESSAGES_MODEL, TARGET_MODEL
from .base import UPSTREAM_KEY, Contender, Site

_KEY = {"key": CALLER_KEY, "tenant": "benchmark"}
TEAM_CASES = ("hit-1k", "forward-1k", "forward-200k", "miss-1k", "stream")


class Warmgate(Contender):
    name = "warmgate"
    ready_path = "/readyz"
    caches = persists = True
    write_behind_seconds = 1.2
    proof_header = "cache-status"

    def command(self, site: Site) -> Command:
        configuration = site.write("warmgate.yaml", yaml.safe_dump(self._models(site) | self._general()))
        options = [
            "--config",
            str(configuration),
            "--port",
            str(site.port),
            "--data-dir",
            f"{site.folder}/state",
        ]
        return python_module("warmgate", "serve", *options)

    def version(self) -> str:
        return version("warmgate")

    def enters(self, case: Case) -> bool:
        return True

    def _general(self) -> dict[str, object]:
        return {"keys": [_KEY], "cache": {"persist": self.persists}}

    def _models(self, site: Site) -> dict[str, object]:
        return {
            "upstreams": {
                "provider": _upstream(site.upstream_url, "chat", "messages"),
                "chat-only": _upstream(site.upstream_url, "chat"),
            },
            "models": {
                PUBLIC_MODEL[Api.CHAT]: _model(TARGET_MODEL, "provider"),
                PUBLIC_MODEL[Api.MESSAGES]: _model(TARGET_MESSAGES_MODEL, "provider"),
                TRANSLATED_MODEL: _model(TARGET_MODEL, "chat-only"),
                UNCHECKED_MODEL: _model(TARGET_MODEL, "provider") | {"structured": {"check": False}},
            },
        }


class WarmgateInMemory(Warmgate):
    """Without the disk tier, to show what persistence costs."""

    name = "warmgate-memory"
    persists = False
    write_behind_seconds = 0.0

    def enters(self, case: Case) -> bool:
        return case.caching is Caching.STORE


class WarmgateBare(Warmgate):
    """With nothing that reads the records of calls, as the measure of what `WarmgateForATeam` adds."""

    name = "warmgate-bare"

    def enters(self, case: Case) -> bool:
        return case.name in TEAM_CASES

    def _general(self) -> dict[str, object]:
        off = {"metrics": {"enabled": False}, "dashboard": {"enabled": False}, "audit": {"usage": False}}
        return super()._general() | off


class WarmgateForATeam(Warmgate):
    """With the defaults, and every kind of limit on both its key and its tenant. None is reached."""

    name = "warmgate-team"

    def enters(self, case: Case) -> bool:
        return case.name in TEAM_CASES

    def _general(self) -> dict[str, object]:
        def quota() -> dict[str, object]:  # anew, or YAML would write an alias
            limits = {"rpm": 10**8, "tpm": 10**10, "concurrency": 10_000, "budget": 10**6}
            return limits | {"models": [PUBLIC_MODEL[Api.CHAT]], "expires": "2999-01-01"}

        return super()._general() | {
            "keys": [_KEY | quota()],
            "tenants": {_KEY["tenant"]: quota()},
            "prices": {"*": {"input": 2.5, "output": 10}},
        }


class WarmgatePool(Warmgate):
    """One model with every upstream as a target, and the defaults apart from `routing`."""

    def __init__(self, name: str = "warmgate-pool", model: str = TARGET_MODEL, **routing: object) -> None:
        self.name, self._model, self._routing = name, model, routing

    def enters(self, case: Case) -> bool:
        return case.conversations

    def _models(self, site: Site) -> dict[str, object]:
        upstreams = {f"replica-{n}": _upstream(url, "chat") for n, url in enumerate(site.upstream_urls)}
        return {
            "upstreams": upstreams,
            "models": {PUBLIC_MODEL[Api.CHAT]: _model(self._model, *upstreams)},
            "routing": self._routing,
        }


class WarmgateTeamPool(WarmgatePool, WarmgateForATeam):
    """A pool behind all of a team's limits."""

    def __init__(self) -> None:
        super().__init__("warmgate-team-pool")


def _upstream(url: str, *apis: str) -> dict[str, object]:
    return {"url": f"{url}/v1", "api_key": UPSTREAM_KEY, "apis": list(apis)}


def _model(target: str, *upstreams: str) -> dict[str, object]:
    return {"targets": [{"upstream": upstream, "model": target} for upstream in upstreams]}
