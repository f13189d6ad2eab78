"""From the name that a caller sends to the targets that serve it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw

from warmgate.core.config.retrieval import OwnRetrievalConfig
from warmgate.core.config.routing import TargetConfig
from warmgate.core.config.schema import Api, Config, ModelConfig
from warmgate.core.config.section import overridden
from warmgate.core.config.values import MAX_NAME
from warmgate.core.errors import ApiError
from warmgate.dialects.profiles import profile_for
from warmgate.routing.choices import Arms, Choice
from warmgate.routing.fleet import Fleet
from warmgate.routing.intent import Rules
from warmgate.routing.planning import Planner, Reach, served_apis
from warmgate.routing.plans import Stage, Target, upstream_mark
from warmgate.routing.pool import Pool
from warmgate.routing.routes import Route, Settings
from warmgate.routing.upstream import Upstream, header_text

_MAX_REMEMBERED = 1024
_MAX_LISTED = 100
_NO_RETRIEVAL = OwnRetrievalConfig()
_CANARY = b"x-warmgate-canary: true\r\n"


class _Naming(NamedTuple):
    """How a model was reached."""

    sent: str  # by the caller
    own: str  # what a target that names no model is sent
    starred: str = ""
    marks: bytes = b""
    is_fallback: bool = False


class ModelTable:
    """`fleet` has been configured with the same `config`."""

    def __init__(self, config: Config, upstreams: Mapping[str, Upstream], fleet: Fleet) -> None:
        self.models = config.models
        self.upstreams = upstreams
        self._served = fleet.served
        self._planner = Planner(config)
        self._general = Settings(config.cache, config.structured, config.retrieval)
        self._rules = {
            name: Rules(name, model.rules, fleet.earlier_routes)
            for name, model in config.models.items()
            if model.rules
        }
        self._routes: dict[bytes, Route | Choice] = {}

    def resolve(self, field: Raw | None) -> Route | Choice:
        """For a body's `model` field."""
        written = b"null" if field is None else bytes(field)
        route = self._routes.get(written)
        if route is None:
            route = self._build(name := _read_name(written))
            for each in route.routes() if isinstance(route, Choice) else [route]:
                each.entry = self._require(name)
            if len(self._routes) >= _MAX_REMEMBERED:
                self._routes.clear()
            self._routes[written] = route
        return route

    def apis_of(self, name: str) -> list[Api]:
        targets = own_targets(self.models[self._require(name)], self.models)
        return served_apis([api for target in targets for api in self.upstreams[target.upstream].apis])

    def entry_for(self, name: str) -> str | None:
        return entry_for(name, self.models)

    def _require(self, name: str) -> str:
        entry = self.entry_for(name)
        if entry is None:
            known = ", ".join(list(self.models)[:_MAX_LISTED])
            message = f"The model `{name[:MAX_NAME]}` is not served here. Known models: {known}."
            raise ApiError(404, "model_not_found", message, param="model")
        return entry

    def _build(self, name: str) -> Route | Choice:
        entry = self._require(name)
        if (rules := self._rules.get(entry)) is None:
            arms = self._arms(entry, _Naming(name, name, name.removeprefix(entry[:-1])))
            return arms.usual if arms.canary is None else Choice([arms])
        arms_by_rule: list[Arms] = []
        shared: dict[str, Arms] = {}
        for rule in self.models[entry].rules:
            naming = _Naming(name, rule.model, marks=b"x-warmgate-route: %b\r\n" % header_text(rule.model))
            if rule.retrieval != _NO_RETRIEVAL:
                arms_by_rule.append(self._arms(rule.model, naming, rule.retrieval))
            else:
                shared[rule.model] = shared.get(rule.model) or self._arms(rule.model, naming)
                arms_by_rule.append(shared[rule.model])
        return Choice(arms_by_rule, rules)

    def _arms(self, entry: str, naming: _Naming, retrieval: OwnRetrievalConfig = _NO_RETRIEVAL) -> Arms:
        model, (pool, canary, trial, shadow) = self.models[entry], self._served[entry]
        own, fallbacks = self._stage(pool, naming), tuple(self._fallbacks(model.fallbacks, naming))
        copied = None
        if shadow is not None:
            config = TargetConfig(upstream=shadow.config.upstream, model=shadow.config.model)
            copied = shadow, self._target(self.upstreams[config.upstream], config, naming)
        roomier = tuple(self._fallbacks(model.context_fallbacks, naming))
        reach = Reach(naming.own, (own, *fallbacks), roomier, trial.baseline if trial else None, copied)
        settings = Settings(
            overridden(self._general.cache, model.cache),
            overridden(self._general.structured, model.structured),
            overridden(overridden(self._general.retrieval, model.retrieval), retrieval),
        )
        usual = Route(naming.sent, reach, self._planner, settings, is_chosen=bool(naming.marks or trial))
        if canary is None or trial is None or model.canary is None:
            return Arms(usual)
        first = self._stage(canary, naming._replace(marks=naming.marks + _CANARY), bool(model.canary.targets))
        reach = reach._replace(stages=(first, *reach.stages), arm=trial.canary)
        return Arms(usual, Route(naming.sent, reach, self._planner, settings, is_chosen=True, trial=trial))

    def _fallbacks(self, names: Sequence[str], naming: _Naming) -> Iterator[Stage]:
        for name in names:
            marks = naming.marks + b"x-warmgate-fallback: %b\r\n" % header_text(name)
            yield self._stage(self._served[name].pool, _Naming(naming.sent, name, "", marks, True))

    def _stage(self, pool: Pool, naming: _Naming, is_on_trial: bool = False) -> Stage:
        targets = {
            each: self._target(each.replica.pulse.upstream, each.config, naming) for each in pool.members
        }
        return Stage(pool, targets, is_on_trial)

    def _target(self, upstream: Upstream, config: TargetConfig, naming: _Naming) -> Target:
        name = config.model.replace("*", naming.starred) if config.model else naming.own
        return Target(
            upstream,
            upstream_mark(upstream) + naming.marks,
            name,
            None if name == naming.sent else Raw(msgspec.json.encode(name)),
            profile_for(upstream.config.provider, name, overridden(upstream.config.profile, config.profile)),
            is_fallback=naming.is_fallback,
        )


def entry_for(name: str, models: Mapping[str, ModelConfig]) -> str | None:
    """The key under `models` that serves a name: itself, or the longest pattern that fits."""
    if name in models:
        return name
    patterns = (each for each in models if each.endswith("*") and name.startswith(each[:-1]))
    return max(patterns, key=len, default=None)


def own_targets(model: ModelConfig, models: Mapping[str, ModelConfig]) -> list[TargetConfig]:
    """Its targets, or those of the models that its rules choose."""
    return [*model.targets, *(target for rule in model.rules for target in models[rule.model].targets)]


def _read_name(written: bytes) -> str:
    name = msgspec.json.decode(written) if written.startswith(b'"') else None
    if not name or len(name) > MAX_NAME:
        raise ApiError(
            400, "invalid_model", f"`model` must be a name of 1 to {MAX_NAME} characters.", param="model"
        )
    return str(name)
