"""From the name that a caller sends to the targets that serve it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from blake3 import blake3
from msgspec import Raw

from warmgate.core.config.schema import Api, CacheConfig, Config, ModelConfig
from warmgate.core.config.values import MAX_NAME
from warmgate.core.errors import ApiError
from warmgate.routing.upstream import Upstream, header_text

_MAX_REMEMBERED = 4096
_MAX_LISTED = 100
# Variants of a model that search the web on every call.
_SEARCHING_MODEL = re.compile(r":online\b|-search-(preview|api)|deep-research|groq/compound|^compound-")


class Target(NamedTuple):
    upstream: Upstream
    model: Raw | None  # None where the caller's own name is sent
    marks: bytes  # reply headers that name it
    is_fallback: bool = False

    @classmethod
    def of(cls, upstream: Upstream, model: Raw | None = None, fallback: str | None = None) -> "Target":
        marks = b"x-warmgate-upstream: %b\r\n" % header_text(upstream.name)
        if fallback is not None:
            marks += b"x-warmgate-fallback: %b\r\n" % header_text(fallback)
        return cls(upstream, model, marks, fallback is not None)


class Route:
    """One model name, resolved."""

    __slots__ = ("cache", "fingerprint", "grace", "name", "searches", "targets")

    def __init__(self, name: str, targets: list[Target], cache: CacheConfig) -> None:
        self.name = name
        self.cache = cache
        self.grace = max(cache.stale_while_revalidate, cache.stale_if_error)
        apis = dict.fromkeys(api for target in targets for api in target.upstream.apis)
        self.targets = {api: tuple(each for each in targets if api in each.upstream.apis) for api in apis}
        own = [_describe(target, name) for target in targets if not target.is_fallback]
        self.searches = any(_SEARCHING_MODEL.search(model) for model, *_ in own)
        self.fingerprint = blake3(
            msgspec.json.encode([name, sorted(own), sorted(cache.ignore_fields)])
        ).digest()

    def unsupported(self, api: Api) -> ApiError:
        message = (
            f"The model `{self.name}` is not served through the {api} API,"
            f" only through: {', '.join(self.targets)}."
            " Warmgate does not translate between APIs; see `apis` in the upstream's configuration."
        )
        return ApiError(400, "unsupported_api", message, param="model")


def _describe(target: Target, name: str) -> tuple[str, str, str, list[tuple[str, str]]]:
    """Everything about a target that can change its answers. Its key cannot."""
    config = target.upstream.config
    model = name if target.model is None else msgspec.json.decode(target.model)
    return model, config.url or "", config.model or "", sorted(config.headers.items())


class ModelTable:
    def __init__(self, config: Config, upstreams: Mapping[str, Upstream]) -> None:
        self.models = config.models
        self.upstreams = upstreams
        self._cache = config.cache
        self._patterns = sorted((name for name in config.models if name.endswith("*")), key=len, reverse=True)
        self._routes: dict[bytes, Route] = {}

    def resolve(self, field: Raw | None) -> Route:
        """The route for a body's `model` field."""
        written = b"null" if field is None else bytes(field)
        route = self._routes.get(written)
        if route is None:
            route = self._build(_read_name(written))
            if len(self._routes) >= _MAX_REMEMBERED:
                self._routes.clear()
            self._routes[written] = route
        return route

    def apis_of(self, name: str) -> list[Api]:
        targets = self.models[self._require(name)].targets
        return list(dict.fromkeys(api for target in targets for api in self.upstreams[target.upstream].apis))

    def _require(self, name: str) -> str:
        entry = self.entry_for(name)
        if entry is None:
            known = ", ".join(list(self.models)[:_MAX_LISTED])
            message = f"The model `{name[:MAX_NAME]}` is not served here. Known models: {known}."
            raise ApiError(404, "model_not_found", message, param="model")
        return entry

    def _build(self, name: str) -> Route:
        entry = self._require(name)
        model = self.models[entry]
        targets = list(self._targets(model, name, name.removeprefix(entry[:-1]), None))
        for fallback in model.fallbacks:
            targets += self._targets(self.models[fallback], name, "", fallback)
        overrides = {
            key: value for key, value in msgspec.structs.asdict(model.cache).items() if value is not None
        }
        return Route(name, targets, msgspec.structs.replace(self._cache, **overrides))

    def entry_for(self, name: str) -> str | None:
        """The key under `models` that serves a name: itself, or the longest pattern that fits."""
        if name in self.models:
            return name
        return next((pattern for pattern in self._patterns if name.startswith(pattern[:-1])), None)

    def _targets(self, model: ModelConfig, name: str, starred: str, fallback: str | None) -> Iterator[Target]:
        for target in model.targets:
            sent = target.model.replace("*", starred) if target.model else fallback or name
            field = None if sent == name else Raw(msgspec.json.encode(sent))
            yield Target.of(self.upstreams[target.upstream], field, fallback)


def _read_name(written: bytes) -> str:
    name = msgspec.json.decode(written) if written.startswith(b'"') else None
    if not name or len(name) > MAX_NAME:
        raise ApiError(
            400, "invalid_model", f"`model` must be a name of 1 to {MAX_NAME} characters.", param="model"
        )
    return str(name)
