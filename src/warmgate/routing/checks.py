"""Checks what an entry under `models` refers to."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import asdict

from warmgate.core.config.conversion import BadValueError, suggest
from warmgate.core.config.routing import OwnRoutingConfig, RoutingConfig, ShadowConfig, TargetConfig
from warmgate.core.config.schema import ModelConfig
from warmgate.core.config.section import overridden
from warmgate.routing.intent import check_rules

MAX_TARGETS = 256


def upstreams_of(model: ModelConfig) -> Iterator[str]:
    yield from (target.upstream for target in model.targets)
    yield from (target.upstream for target in (model.canary.targets if model.canary else ()))
    if model.shadow is not None:
        yield model.shadow.upstream


def check_model(
    name: str, models: Mapping[str, ModelConfig], upstreams: Collection[str], general: RoutingConfig
) -> None:
    """Raises BadValueError."""
    where, model = f"models.{name}", models[name]
    if "*" in name[:-1]:
        raise BadValueError(where, "`*` may stand only at the end of a name")
    if model.rules:
        _check_has_only_rules(where, model)
        check_rules(f"{where}.rules", model.rules, models)
        return
    settings = overridden(general, model.routing)
    _check_targets(f"{where}.targets", name, model.targets, upstreams, settings)
    if (canary := model.canary) is not None:
        if not canary.targets and canary.routing == OwnRoutingConfig():
            raise BadValueError(f"{where}.canary", "needs `targets` or `routing` to try out")
        place = f"{where}.canary.targets" if canary.targets else f"{where}.targets"
        targets = canary.targets or model.targets
        _check_targets(place, name, targets, upstreams, overridden(settings, canary.routing))
    if model.shadow is not None:
        _check_target(f"{where}.shadow", name, model.shadow, upstreams)
    others = [other for other in models if other != name and not other.endswith("*")]
    for key, fallbacks in (("fallbacks", model.fallbacks), ("context_fallbacks", model.context_fallbacks)):
        for fallback in fallbacks:
            if fallback not in others:
                problem = f"`{fallback}` is no other model; {suggest(fallback, others)}"
                raise BadValueError(f"{where}.{key}", problem)
            if models[fallback].rules:
                raise BadValueError(
                    f"{where}.{key}", f"`{fallback}` has `rules`; name a model with `targets`"
                )


def _check_has_only_rules(where: str, model: ModelConfig) -> None:
    defaults = asdict(ModelConfig(rules=model.rules))
    for key, value in asdict(model).items():
        if value != defaults[key]:
            raise BadValueError(
                f"{where}.{key}", "cannot go with `rules`; set it on the models that they choose"
            )


def _check_targets(
    where: str,
    name: str,
    targets: Sequence[TargetConfig],
    upstreams: Collection[str],
    settings: RoutingConfig,
) -> None:
    if not targets:
        raise BadValueError(where, "is empty")
    if len(targets) > MAX_TARGETS:
        raise BadValueError(where, f"has over {MAX_TARGETS} targets")
    for at, target in enumerate(targets):
        _check_target(f"{where}[{at}]", name, target, upstreams)
        if settings.strategy == "cheapest" and target.price is None and len(targets) > 1:
            raise BadValueError(f"{where}[{at}]", "needs a `price`, since the strategy is `cheapest`")


def _check_target(
    where: str, name: str, target: TargetConfig | ShadowConfig, upstreams: Collection[str]
) -> None:
    if target.upstream not in upstreams:
        problem = f"unknown upstream `{target.upstream}`; {suggest(target.upstream, upstreams)}"
        raise BadValueError(f"{where}.upstream", problem)
    if "*" in (target.model or "") and not name.endswith("*"):
        raise BadValueError(f"{where}.model", "`*` needs a model name that ends in `*`")
