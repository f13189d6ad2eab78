"""LiteLLM's proxy, offline, in three set-ups.

Its cache also answers sampled requests, so it cannot both cache and bypass in one process:
one row takes the uncached cases and another takes the rest.
"""

import yaml

from ..calls import CALLER_KEY, PUBLIC_MODEL, TRANSLATED_MODEL
from ..cases import Api, Caching, Case
from ..environments import installed_program, pinned_version
from ..processes import Command
from ..replies import TARGET_MESSAGES_MODEL, TARGET_MODEL
from .base import UPSTREAM_KEY, Contender, Site

_OFFLINE_AND_QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_TELEMETRY_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_MODE": "PRODUCTION",  # reads no .env file
    "LITELLM_LOG": "ERROR",  # also turns off the access log
}
# By default it stores no conversation of more than four messages.
_CACHE_IN_MEMORY = {"cache": True, "cache_params": {"type": "local", "max_messages": None}}


class LiteLlm(Contender):
    name = "litellm"
    ready_path = "/health/readiness"
    most_rounds = 3
    rust = False

    def command(self, site: Site) -> Command:
        configuration = site.write("litellm.yaml", yaml.safe_dump(self._configuration(site)))
        program = installed_program("litellm", site.peers)
        return Command(
            [program, "--config", configuration, "--host", "127.0.0.1", "--port", str(site.port)],
            {**_OFFLINE_AND_QUIET, "LITELLM_RUST": str(self.rust).lower()},
        )

    def version(self) -> str:
        return pinned_version("litellm")

    def enters(self, case: Case) -> bool:
        return case.caching is Caching.BYPASS and not (case.conversations or case.schema)

    def _configuration(self, site: Site) -> dict[str, object]:
        return {
            "model_list": [
                _model(PUBLIC_MODEL[Api.CHAT], f"openai/{TARGET_MODEL}", f"{site.upstream_url}/v1"),
                _model(PUBLIC_MODEL[Api.MESSAGES], f"anthropic/{TARGET_MESSAGES_MODEL}", site.upstream_url),
                # Under openai/, it would translate Messages to the Responses API.
                _model(TRANSLATED_MODEL, f"hosted_vllm/{TARGET_MODEL}", f"{site.upstream_url}/v1"),
            ],
            "general_settings": {"master_key": CALLER_KEY},
            "litellm_settings": _CACHE_IN_MEMORY if self.caches else {},
        }


class LiteLlmCache(LiteLlm):
    name = "litellm-cache"
    caches = True

    def enters(self, case: Case) -> bool:
        # With its cache on it falls so far behind a paced stream that events bunch up, which voids the run.
        return case.caching is not Caching.BYPASS and not case.stream


class LiteLlmRust(LiteLlm):
    """litellm/rust_bridge/catalog.py keeps Chat Completions in Python and lets Messages opt in to Rust."""

    name = "litellm-rust"
    rust = True
    proof_header = "x-litellm-rust"

    def enters(self, case: Case) -> bool:
        return case.api is Api.MESSAGES and case.caching is Caching.BYPASS and not case.translated


def _model(name: str, target: str, url: str) -> dict[str, object]:
    parameters = {"model": target, "api_base": url, "api_key": UPSTREAM_KEY}
    return {"model_name": name, "litellm_params": parameters}
