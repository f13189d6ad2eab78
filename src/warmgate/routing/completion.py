"""Fills in the upstreams and models that a configuration leaves out, and checks their references."""

from collections.abc import Mapping

from msgspec.structs import replace

from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.routing import TargetConfig
from warmgate.core.config.schema import Config, ModelConfig, UpstreamConfig
from warmgate.dialects.providers import ALIASES, GENERIC, LOCAL, PROVIDERS, Provider
from warmgate.routing.checks import check_model, upstreams_of
from warmgate.routing.discovery import discover, key_in, url_in

# The gateway writes these itself, or they would hand the caller's credentials to an upstream.
_RESERVED = frozenset({"host", "content-length", "transfer-encoding", "connection", "content-encoding"})
_RESERVED |= {"accept-encoding", "content-type", "expect", "upgrade", "te"}
_CREDENTIALS = frozenset({"authorization", "x-api-key", "api-key", "cookie", "proxy-authorization"})


def provider_of(upstream: UpstreamConfig) -> Provider:
    return PROVIDERS.get(upstream.provider or "", GENERIC)


def complete(config: Config, environ: Mapping[str, str]) -> Config:
    """Raises BadValueError."""
    given = config.upstreams or discover(environ, config.listen)
    upstreams = {name: _with_preset(each, environ, f"upstreams.{name}") for name, each in given.items()}
    models = config.models or _default_models(upstreams)
    for name in models:
        check_model(name, models, upstreams, config.routing)
    if refused := (_RESERVED | _CREDENTIALS).intersection(config.forward_headers):
        raise BadValueError("forward_headers", f"`{min(refused)}` is never forwarded")
    used = {name for model in models.values() for name in upstreams_of(model)}
    return replace(
        config, upstreams={name: upstreams[name] for name in upstreams if name in used}, models=models
    )


def _with_preset(upstream: UpstreamConfig, environ: Mapping[str, str], where: str) -> UpstreamConfig:
    name = upstream.provider and ALIASES.get(upstream.provider.lower(), upstream.provider.lower())
    if name is not None and name not in PROVIDERS:
        raise BadValueError(f"{where}.provider", f"unknown provider; {suggest(name, PROVIDERS)}")
    provider = PROVIDERS.get(name or "", GENERIC)
    if upstream.model is not None and name != LOCAL:
        raise BadValueError(f"{where}.model", "is for `provider: local`; name other models under `models`")
    if name == LOCAL and upstream.url:
        raise BadValueError(where, "`provider: local` takes no `url`")
    if name == LOCAL and upstream.apis and upstream.apis not in (("chat",), ("embeddings",)):
        raise BadValueError(f"{where}.apis", "is `[chat]` or `[embeddings]` for `provider: local`")
    if refused := _RESERVED.intersection(upstream.headers):
        raise BadValueError(f"{where}.headers", f"`{min(refused)}` is set by the gateway")
    if upstream.apis == ():
        raise BadValueError(f"{where}.apis", "is empty")
    url, key = upstream.url, upstream.api_key
    if url is None:
        # A key from the environment goes to its own provider only, never to a `url` given here.
        url, key = (
            (name == "ollama" and url_in(environ, provider)) or provider.url,
            key or key_in(environ, provider),
        )
        if url is None:
            raise BadValueError(where, "needs a `url` or a `provider`")
        if key is None and provider.key_variables:
            raise BadValueError(
                where, f"needs an `api_key`, or {provider.key_variables[0]} in the environment"
            )
    elif name == "ollama":
        url = url.rstrip("/").removesuffix("/v1") + "/v1"
    return replace(upstream, provider=name, url=url, api_key=key, apis=upstream.apis or provider.apis)


def _default_models(upstreams: Mapping[str, UpstreamConfig]) -> dict[str, ModelConfig]:
    models: dict[str, ModelConfig] = {}
    for name, upstream in upstreams.items():
        as_sent = ModelConfig(targets=(TargetConfig(upstream=name),))
        if upstream.provider == LOCAL:
            models[name] = as_sent
            continue
        aliases = [alias for alias, real in ALIASES.items() if real == name and alias not in upstreams]
        for prefix in (name, *aliases):
            models[f"{prefix}/*"] = ModelConfig(targets=(TargetConfig(upstream=name, model="*"),))
        for pattern in provider_of(upstream).bare_names:
            models.setdefault(pattern, as_sent)
    return models
