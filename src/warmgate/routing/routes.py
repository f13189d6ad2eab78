"""A model name, resolved: its targets, and what keeps its cached answers apart."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from blake3 import blake3

from warmgate.core.config.profiles import ProfileConfig
from warmgate.core.config.retrieval import RetrievalConfig
from warmgate.core.config.schema import CacheConfig
from warmgate.core.config.structured import StructuredConfig
from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.routing.canary import Trial
from warmgate.routing.planning import Planner, Reach, served_apis
from warmgate.routing.plans import Plan, Stage

# Variants of a model that search the web on every call.
SEARCHING_MODEL = re.compile(r":online\b|-search-(preview|api)|deep-research|groq/compound|^compound-")


class Settings(NamedTuple):
    """The general ones, with a model's own in their place."""

    cache: CacheConfig
    structured: StructuredConfig
    retrieval: RetrievalConfig


class Route:
    __slots__ = (
        "cache",
        "entry",
        "fingerprint",
        "grace",
        "is_chosen",
        "name",
        "plans",
        "reach",
        "retrieval",
        "searches",
        "structured",
        "trial",
    )

    def __init__(
        self,
        name: str,
        reach: Reach,
        planner: Planner,
        settings: Settings,
        *,
        is_chosen: bool,
        trial: Trial | None = None,
    ) -> None:
        """`name` is the caller's. A route `is_chosen` if the same request may take another later."""
        self.name = name
        self.entry = name  # the key under `models` that serves it
        self.reach = reach
        self.cache, self.structured, self.retrieval = cache, structured, _ = settings
        self.is_chosen = is_chosen
        self.trial = trial  # whose answers go when it does
        self.grace = max(cache.stale_while_revalidate, cache.stale_if_error)
        plans = ((dialect, planner.plan(reach, dialect)) for dialect in MODEL_ROUTES.values())
        self.plans: dict[Dialect, Plan] = {dialect: plan for dialect, plan in plans if plan is not None}
        own = sorted(_describe(reach.stages[0]))
        self.searches = any(SEARCHING_MODEL.search(model) for model, *_ in own)
        described = msgspec.json.encode(
            [name, reach.name, own, sorted(cache.ignore_fields), structured.check, structured.formats]
        )
        self.fingerprint = blake3(described + (trial.salt if trial else b"")).digest()

    def unsupported(self, dialect: Dialect) -> ApiError:
        spoken = dict.fromkeys(api for target in self.reach.targets() for api in target.upstream.apis)
        message = (
            f"The model `{self.name}` is not served at /v1{dialect.path.decode()}, which needs an upstream"
            f" with the {dialect.api} API; see `apis` in the upstream's configuration."
            f" It is served through: {', '.join(served_apis(spoken))}."
        )
        return ApiError(400, "unsupported_api", message, param="model")


def _describe(stage: Stage) -> Iterable[tuple[str, str, str, list[tuple[str, str]], str]]:
    """Everything about each target that can change its answers. Its key cannot."""
    for member, target in stage.targets.items():
        config = target.upstream.config
        settings = _given(config.profile) + _given(member.config.profile)
        yield (
            target.name,
            config.url or "",
            config.model or "",
            sorted(config.headers.items()),
            repr(settings),
        )


def _given(profile: ProfileConfig) -> list[tuple[str, object]]:
    return sorted(each for each in msgspec.structs.asdict(profile).items() if each[1] is not None)
