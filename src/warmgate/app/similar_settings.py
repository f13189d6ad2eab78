"""What a configuration asks of similar questions as a whole, and whether that can be done."""

from importlib.util import find_spec

from msgspec.structs import replace

from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.routing import TargetConfig
from warmgate.core.config.schema import CacheConfig, Config, ModelConfig, UpstreamConfig
from warmgate.core.config.section import overridden
from warmgate.core.config.similar import MATCHES, EmbedderConfig, Match, SimilarConfig
from warmgate.dialects.endpoints import CONVERSING_APIS
from warmgate.dialects.providers import LOCAL, PROVIDERS
from warmgate.engines.source import is_hub_id
from warmgate.routing.models import entry_for, own_targets

# The model and the upstream that stand for a hub model or a folder.
EMBEDDER = "embedder"
MAX_SYNONYMS = 10_000


def widest_match(config: Config) -> Match:
    return max((each.match for each in _cache_settings(config).values()), key=MATCHES.index, default="exact")


def similar_settings_of(config: Config, model: str) -> SimilarConfig | None:
    entry = entry_for(model, config.models)
    return None if entry is None else overridden(config.cache, config.models[entry].cache).similar


def has_semantic_extra() -> bool:
    return bool(find_spec("usearch") and find_spec("numpy"))


def with_embedder(config: Config) -> Config:
    """After this, `embedder` is set if anything needs it, and names one of `models`. Raises BadValueError."""
    has_examples = any(rule.examples for model in config.models.values() for rule in model.rules)
    if config.embedder is None and not has_examples and widest_match(config) != "semantic":
        return config
    embedder = config.embedder or EmbedderConfig()
    if not has_semantic_extra():
        problem = "needs the `semantic` extra. Install it with: pip install 'warmgate[semantic]'"
        raise BadValueError("embedder" if config.embedder else "`match: semantic` or `examples`", problem)
    if (entry := _entry_meant(embedder.model or EMBEDDER, config)) is not None:
        _check_embeds(entry, config)
        return replace(config, embedder=replace(embedder, model=embedder.model or EMBEDDER))
    if EMBEDDER in config.models or EMBEDDER in config.upstreams:
        raise BadValueError("embedder.model", f"is served as `{EMBEDDER}`, and that name is taken")
    upstream = UpstreamConfig(
        provider=LOCAL, url=PROVIDERS[LOCAL].url, apis=("embeddings",), model=embedder.model
    )
    return replace(
        config,
        embedder=replace(embedder, model=EMBEDDER),
        upstreams={**config.upstreams, EMBEDDER: upstream},
        models={**config.models, EMBEDDER: ModelConfig(targets=(TargetConfig(upstream=EMBEDDER),))},
    )


def check_similar(config: Config) -> None:
    """Raises BadValueError."""
    cache = config.cache
    if sum(map(len, cache.similar.synonyms)) > MAX_SYNONYMS:
        raise BadValueError("cache.similar.synonyms", f"holds over {MAX_SYNONYMS:,} words and phrases")
    for at, group in enumerate(cache.similar.synonyms):
        if len(group) < 2:
            problem = "must list two or more that mean the same, as in `synonyms: [[laptop, notebook]]`"
            raise BadValueError(f"cache.similar.synonyms[{at}]", problem)
    for name, own in _cache_settings(config).items():
        if own.match != "exact" and own.similar.max_wrong_hits is not None:
            where = "" if own.similar.max_wrong_hits == cache.similar.max_wrong_hits else f"models.{name}."
            _check_can_be_held(f"{where}cache.similar.max_wrong_hits", own)
    if cache.similar.shadow and widest_match(config) == "exact":
        raise BadValueError(
            "cache.similar.shadow", "has nothing to try; set `cache.match` to the tier to try"
        )
    if cache.judge is not None:
        if cache.judge.catches == 0:
            raise BadValueError("cache.judge.catches", "must be above zero")
        entry = entry_for(cache.judge.model, config.models)
        if entry is None or not _apis_of(entry, config).intersection(CONVERSING_APIS):
            problem = (
                f"`{cache.judge.model}` is no chat model here; {suggest(cache.judge.model, config.models)}"
            )
            raise BadValueError("cache.judge.model", problem)


def _cache_settings(config: Config) -> dict[str, CacheConfig]:
    return {
        name: overridden(config.cache, model.cache)
        for name, model in config.models.items()
        if model.targets and _apis_of(name, config).intersection(CONVERSING_APIS)
    }


def _apis_of(entry: str, config: Config) -> set[str]:
    targets = own_targets(config.models[entry], config.models)
    return {api for target in targets for api in config.upstreams[target.upstream].apis or ()}


def _check_can_be_held(where: str, settings: CacheConfig) -> None:
    if settings.judge is None:
        raise BadValueError(where, "needs `cache.judge`, whose audits measure the wrong hits")
    if settings.similar.audit == 0:
        raise BadValueError(where, "needs `audit` above zero")
    if settings.similar.max_wrong_hits == 0:
        raise BadValueError(where, "must be above zero; no number of audits can show that there are none")


def _entry_meant(name: str, config: Config) -> str | None:
    """None for a hub id or a folder. A bare `*` fits those too, so it takes only what looks like neither."""
    entry = entry_for(name, config.models)
    is_local = name == EMBEDDER or is_hub_id(name) or name.startswith(("/", ".", "~"))
    return None if entry == "*" and is_local else entry


def _check_embeds(entry: str, config: Config) -> None:
    model = config.models[entry]
    if model.rules or model.fallbacks or model.context_fallbacks or model.canary:
        problem = f"`{entry}` has rules, fallbacks or a canary, and vectors of two models cannot be compared"
        raise BadValueError("embedder.model", problem)
    if "embeddings" not in _apis_of(entry, config):
        raise BadValueError("embedder.model", f"no upstream of `{entry}` has the embeddings API")
