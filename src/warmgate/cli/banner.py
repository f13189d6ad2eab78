"""What `serve` and `check` tell the user about a configuration."""

import json
import shlex
from collections.abc import Collection
from types import MappingProxyType

from warmgate.access.tenants import needs_keys, stored_keys_of
from warmgate.core.config.cluster import ClusterConfig
from warmgate.core.config.schema import Api, Config
from warmgate.core.units import format_duration, format_size
from warmgate.dialects.providers import LOCAL
from warmgate.engines.kinds import DEFAULT_MODEL, local_choice
from warmgate.routing.completion import provider_of
from warmgate.routing.models import own_targets
from warmgate.stores.data_folder import ADMIN_KEY_FILE, DataFolder
from warmgate.stores.key_store import StoredKey

_MAX_SHOWN = 30
_CACHED = MappingProxyType(
    {
        "auto": "{} (unless temperature > 0 without a seed, or n > 1)",
        "always": "all {}",
        "deterministic": "{} with temperature 0 or a seed",
    }
)
_QUESTION = "What is the capital of France?"


def banner(config: Config, url: str, folder: DataFolder) -> str:
    stored = stored_keys_of(config)
    return "\n".join(
        (
            f"Warmgate is ready at {url}",
            f"  Base URL  {url}/v1 for OpenAI clients, {url} for Anthropic clients",
            summary(config, folder, stored),
            *([_dashboard_line(config, url, folder)] if config.dashboard.enabled else []),
            "",
            "Try it:",
            f"  {_example_call(config, url, needs_keys(config, stored))}",
            "",
        )
    )


def summary(config: Config, folder: DataFolder, stored: Collection[StoredKey]) -> str:
    return "\n".join(
        (
            "  Models    " + "\n            ".join(_model_lines(config)),
            f"  Cache     {_cache_line(config)}",
            f"  Access    {_access_line(config, stored)}",
            f"  Data      {folder.path}",
            *(() if config.cluster is None else (f"  Cluster   {_cluster_line(config.cluster)}",)),
        )
    )


def _dashboard_line(config: Config, url: str, folder: DataFolder) -> str:
    where = "the admin key" if config.admin_key else f"the key in {folder.path / ADMIN_KEY_FILE}"
    return f"  Dashboard {url}/ui, with {where}"


def _model_lines(config: Config) -> list[str]:
    names_by_source: dict[str, list[str]] = {}
    for name, model in list(config.models.items())[:_MAX_SHOWN]:
        sources = dict.fromkeys(
            _source(config, target.upstream) for target in own_targets(model, config.models)
        )
        names_by_source.setdefault(", ".join(sources), []).append(name)
    lines = [f"{', '.join(names)}  ({source})" for source, names in names_by_source.items()]
    if len(config.models) > _MAX_SHOWN:
        lines.append(f"and {len(config.models) - _MAX_SHOWN} more; see /v1/models")
    if any(_source(config, name) == DEFAULT_MODEL for name in config.upstreams):
        lines.append("This small model is for trying things out, and is often wrong. For real work, set a")
        lines.append("provider's key such as OPENAI_API_KEY, or run `warmgate init`.")
    return lines


def _source(config: Config, name: str) -> str:
    upstream = config.upstreams[name]
    return local_choice(upstream)[0] if upstream.provider == LOCAL else name


def _cache_line(config: Config) -> str:
    cache = config.cache
    differs = any(each.cache.when or each.cache.match or each.cache.ttl for each in config.models.values())
    exceptions = " (some models have their own settings)" if differs else ""
    if cache.when == "never":
        return f"off{exceptions}"
    behind = f" and on disk ({format_size(cache.disk)})" if cache.persist else ""
    if config.cluster is not None:
        behind = " and in Valkey"
    what = "exact repeats"
    if cache.match != "exact" and not cache.similar.shadow:
        what += f" and similar questions up to `{cache.match}`"
    cached = _CACHED[cache.when].format(what)
    return (
        f"{cached}, for {format_duration(cache.ttl)}, in memory ({format_size(cache.memory)})"
        f"{behind}{exceptions}; for a fresh answer send `Cache-Control: no-cache`"
    )


def _cluster_line(cluster: ClusterConfig) -> str:
    """Without the URLs, which may hold passwords."""
    if cluster.postgres is None:
        return f"`{cluster.name}` on Valkey; keys and other records stay in this host's data folder"
    return f"`{cluster.name}` on Valkey and PostgreSQL"


def _access_line(config: Config, stored: Collection[StoredKey]) -> str:
    if needs_keys(config, stored):
        count = len(config.keys) + sum(key.revoked is None for key in stored)
        tokens = f" and tokens from {config.jwt.issuer}" if config.jwt else ""
        return f"{count} key{'s' * (count != 1)}{tokens}, listening on {config.listen.host}"
    if config.allow_open:
        return f"OPEN to anyone who can reach {config.listen.host}, with no key"
    return "programs on this machine, with no key"


def _example_call(config: Config, url: str, needs_key: bool) -> str:
    model, apis = _example_model(config)
    conversation = {"messages": [{"role": "user", "content": _QUESTION}]}
    shapes: dict[Api, tuple[str, dict[str, object]]] = {
        "chat": ("chat/completions", {**conversation}),
        "messages": ("messages", {"max_tokens": 256, **conversation}),
        "responses": ("responses", {"input": _QUESTION}),
        "embeddings": ("embeddings", {"input": _QUESTION}),
    }
    path, fields = next(shape for api, shape in shapes.items() if api in apis)
    key = ' -H "Authorization: Bearer $WARMGATE_KEY"' if needs_key else ""
    body = shlex.quote(json.dumps({"model": model, **fields}, ensure_ascii=False))
    return f"curl -i {shlex.quote(f'{url}/v1/{path}')} -H 'Content-Type: application/json'{key} -d {body}"


def _example_model(config: Config) -> tuple[str, tuple[Api, ...]]:
    candidates = []
    for name, model in config.models.items():
        target = own_targets(model, config.models)[0]
        upstream = config.upstreams[target.upstream]
        example = provider_of(upstream).example or "MODEL"
        if name.endswith("*"):
            name = example if target.model is None and example.startswith(name[:-1]) else name[:-1] + example
        candidates.append((name, upstream.apis or ()))
    return min(candidates, key=lambda candidate: candidate[0].endswith("MODEL"))
