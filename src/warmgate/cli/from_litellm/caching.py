"""LiteLLM's cache settings."""

from typing import Any

from warmgate.app.similar_settings import has_semantic_extra
from warmgate.cli.from_litellm.pools import Pools
from warmgate.cli.from_litellm.source import Part
from warmgate.core.config.values import Seconds

_OFF = "LiteLLM did not cache, so `cache.when` is `never`. Remove that line to cache."
_CHAT_CALLS = frozenset(
    {"completion", "acompletion", "responses", "aresponses", "anthropic_messages", "aanthropic_messages"}
)
_TTLS = ("ttl", "default_in_redis_ttl", "default_in_memory_ttl")


def cache_of(settings: Part, router: Part, pools: Pools) -> dict[str, Any]:
    findings = settings.findings
    if not any([settings.is_on("cache"), router.is_on("cache_responses")]):
        settings.leave_out("cache_params", "LiteLLM's cache is off.")
        findings.note(settings.place_of("cache"), _OFF)
        return {"when": "never"}
    params = settings.part("cache_params")
    cache: dict[str, Any] = {"when": "always"}
    if params.take_known("mode") == "default_off":
        reason = "Callers cannot opt in, so `cache.when` is `never`. With `auto` they can opt out."
        findings.leave_out(params.place_of("mode"), reason)
        cache["when"] = "never"
    elif "supported_call_types" in params:
        types = [each for _, each in params.items("supported_call_types") if isinstance(each, str)]
        caches_embeddings = any("embedding" in each for each in types)
        caches_chat = not _CHAT_CALLS.isdisjoint(types)
        cache["when"] = "always" if caches_chat else "never"
        for name in pools.embedders if caches_embeddings != caches_chat else ():
            pools.models[name]["cache"] = {"when": "always" if caches_embeddings else "never"}
    for key in _TTLS:
        if "ttl" in cache:
            params.leave_out(key, "There is one `cache.ttl`, for memory and disk.")
        elif ttl := params.take(key, Seconds):
            cache["ttl"] = ttl
    kind = params.take_known("type") or "redis"
    if kind == "local":
        cache["persist"] = "false"
    elif kind.endswith("semantic") and has_semantic_extra():
        cache["match"] = "semantic"
    elif kind.endswith("semantic"):
        reason = "Install warmgate[semantic], and set `cache.match: semantic`."
        findings.leave_out(params.place_of("type"), reason)
    elif kind != "disk":
        findings.note(params.place_of("type"), "The cache is in memory and on disk, and is not shared.")
    for key in params:
        if key == "similarity_threshold" or key.endswith("embedding_model"):
            params.leave_out(
                key, "The default `embedder` has its own threshold; see `warmgate cache evaluate`."
            )
    return cache
