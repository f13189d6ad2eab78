"""Deployments that share a name become one model's targets."""

import json
from collections import Counter
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

from warmgate.cli.from_litellm.deployments import Deployment
from warmgate.cli.from_litellm.source import Part, is_reference
from warmgate.core.config.values import Count, Weight
from warmgate.routing.checks import MAX_TARGETS

_MAX_WEIGHT = 1_000_000
_STRATEGIES = MappingProxyType(
    {
        "simple-shuffle": "weighted",
        "usage-based-routing": "weighted",
        "usage-based-routing-v2": "weighted",
        "least-busy": "least_busy",
        "latency-based-routing": "auto",
        "cost-based-routing": "cheapest",
    }
)

Section = dict[str, Any]


class Pools:
    def __init__(self, deployments: Sequence[Deployment], router: Part, concurrency: str | None) -> None:
        self.upstreams: dict[str, Section] = {}
        self.prices: dict[str, dict[str, str]] = {}
        self._names: dict[str, str] = {}
        self._uses: Counter[str] = Counter()
        self._findings, self._concurrency = router.findings, concurrency
        self._strategy = _strategy(router)
        groups: dict[str, list[Deployment]] = {}
        for each in deployments:
            if len(group := groups.setdefault(each.name, [])) < MAX_TARGETS:
                group.append(each)
            else:
                each.params.leave_out_whole(f"A model has at most {MAX_TARGETS} targets.")
        self.models = {name: self._model(name, group) for name, group in groups.items()}
        self.embedders = {name for name, group in groups.items() if group[0].embeds}

    def _model(self, name: str, group: Sequence[Deployment]) -> Section:
        targets = [self._target(each) for each in group]
        if len(group) == 1:
            for key in ("weight", "order"):
                group[0].params.leave_out(key, "The model has only one target.")
            return {"targets": targets}
        if len({each.model.rpartition("/")[2] for each in group}) > 1:
            note = "Its targets name different models, yet share a cache; make the lesser ones `fallbacks`."
            self._findings.note(name, note)
        strategy = self._strategy
        if any("order" in each.params for each in group):
            strategy = "priority"
            _set_priorities(group, targets)
        elif strategy == "cheapest" and all(each.price for each in group):
            for each, target in zip(group, targets, strict=True):
                target["price"] = _number(min(float(each.price["input"]) + float(each.price["output"]), 1e6))
        elif strategy == "cheapest":
            strategy = "auto"
            self._findings.note(name, "`cheapest` needs a `price` on each target, so it is routed by `auto`.")
        elif strategy == "weighted":
            self._findings.note(
                name, "It takes turns, as before. `strategy: auto` would favour warm prompts."
            )
        self._set_weights(group, targets, ("weight", "rpm", "tpm") if strategy == "weighted" else ("weight",))
        return {"targets": targets, "routing": {"strategy": strategy}}

    def _target(self, deployment: Deployment) -> Section:
        identity = json.dumps(deployment.upstream, sort_keys=True)
        if (upstream := self._names.get(identity)) is None:
            is_generic = deployment.provider == "openai" and "provider" not in deployment.upstream
            stem = "server" if is_generic else deployment.upstream.get("provider", deployment.provider)
            self._uses[stem] += 1
            upstream = self._names[identity] = stem if self._uses[stem] == 1 else f"{stem}-{self._uses[stem]}"
            self.upstreams[upstream] = dict(deployment.upstream)
        if deployment.price:
            key = f"{upstream}/{deployment.model}"
            if "*" in key[:-1] or self.prices.setdefault(key, deployment.price) != deployment.price:
                reason = "Its price is left out: a model has one price on an upstream."
                self._findings.leave_out(deployment.params.place, reason)
        target = {"upstream": upstream, "model": deployment.model}
        # LiteLLM's default is not for a deployment that has a rate.
        has_rate = "rpm" in deployment.params or "tpm" in deployment.params
        concurrency = deployment.concurrency or (None if has_rate else self._concurrency)
        return target | ({"concurrency": concurrency} if concurrency else {})

    def _set_weights(
        self, group: Sequence[Deployment], targets: Sequence[Section], keys: Sequence[str]
    ) -> None:
        """As in LiteLLM, the first of `keys` above 0 on any target decides, and one without it weighs 0."""
        key = next((key for key in keys if any(_weighs(each.params, key) for each in group)), None)
        if key is None:
            return
        for each in group:
            if key not in each.params:
                note = f"It has no `{key}` though others have, so it gets calls only when they fail."
                self._findings.note(each.params.place, note)
            elif key != "weight":
                reason = "It became the target's `weight`, but the rate is not limited."
                self._findings.leave_out(each.params.place_of(key), reason)
        weights = [each.params.take(key, Weight if key == "weight" else Count) or "0" for each in group]
        if not any(map(is_reference, weights)) and (most := max(map(float, weights))) > _MAX_WEIGHT:
            weights = [_number(float(each) / most * _MAX_WEIGHT) for each in weights]
        for target, weight in zip(targets, weights, strict=True):
            target["weight"] = weight if is_reference(weight) else _number(float(weight))


def _weighs(params: Part, key: str) -> bool:
    return key in params and params.peek(key) not in ("0", "0.0")


def _number(value: float) -> str:
    return f"{value:f}".rstrip("0").rstrip(".")


def _strategy(router: Part) -> str:
    theirs, place = (
        router.take_known("routing_strategy") or "simple-shuffle",
        router.place_of("routing_strategy"),
    )
    if theirs not in _STRATEGIES:
        router.findings.leave_out(place, "No strategy is like it, so pools are routed by `auto`.")
    elif theirs.startswith("usage"):
        router.findings.note(place, "Usage is not tracked; calls are shared by each target's rpm or tpm.")
    return _STRATEGIES.get(theirs, "auto")


def _set_priorities(group: Sequence[Deployment], targets: Sequence[Section]) -> None:
    orders = [each.params.take_known("order", Weight) for each in group]
    ranks = [*sorted({each for each in orders if each is not None}), None]
    for target, order in zip(targets, orders, strict=True):
        target["priority"] = str(ranks.index(order) + 1)
