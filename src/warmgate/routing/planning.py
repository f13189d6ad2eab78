"""From all the targets behind a name to the plan for one route of one API."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from warmgate.core.config.schema import Api, Config
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.endpoints import CONVERSING_APIS
from warmgate.routing.canary import Arm
from warmgate.routing.plans import Passage, Plan, Shadow, Stage, Target

PREFIX_BLIND = ("weighted", "least_busy")


class Reach(NamedTuple):
    """Every target that a name leads to, whatever its API."""

    name: str
    stages: tuple[Stage, ...]
    roomier: tuple[Stage, ...]
    arm: Arm | None
    shadow: tuple[Shadow, Target] | None

    def targets(self) -> Iterator[Target]:
        return (target for stage in self.stages for target in stage.targets.values())


def served_apis(spoken: Collection[Api]) -> list[Api]:
    """The APIs that callers can use toward upstreams that speak these."""
    translated = () if set(CONVERSING_APIS).isdisjoint(spoken) else CONVERSING_APIS
    return list(dict.fromkeys([*spoken, *translated]))


class Planner:
    def __init__(self, config: Config) -> None:
        self._first_byte = config.timeouts.first_byte
        self._responses_ttl = config.responses.ttl
        spoken = [each.apis or () for each in config.upstreams.values()]
        self._has_rival_issuers = sum("responses" in apis for apis in spoken) > 1
        # Only callers of these can hold reasoning that the gateway has sealed.
        self._translated_apis = {api for apis in spoken for api in served_apis(apis) if api not in apis}

    def plan(self, reach: Reach, dialect: Dialect) -> Plan | None:
        """None if no target can serve the route."""
        stages, roomier = self._fitted(reach.stages, dialect), self._fitted(reach.roomier, dialect)
        if dialect.counts_tokens:  # another model would count differently
            stages, roomier = tuple(each for each in stages[:1] if not each.is_fallback()), ()
        if not stages:
            return None
        arm, shadow = (reach.arm, self._shadow(reach, dialect)) if dialect.is_conversation else (None, None)
        targets = [target for stage in (*stages, *roomier) for target in stage.targets.values()]
        responses_ttl = self._responses_ttl if dialect.api == "responses" else 0.0
        has_rivals = dialect.api == "responses" and self._has_rival_issuers
        if len(targets) == 1 and not (arm or shadow or _has_limits(stages[0])):
            (member,) = stages[0].targets
            return Plan(only=targets[0], member=member, may_be_bound=has_rivals, responses_ttl=responses_ttl)
        patience = max(each.upstream.config.timeouts.first_byte or self._first_byte for each in targets)
        has_prefixes = dialect.generates and any(map(_goes_by_prefix, (*stages, *roomier)))
        may_hold_reasoning = dialect.api == "responses" or dialect.api in self._translated_apis
        return Plan(
            stages=stages,
            roomier=roomier,
            deadline=stages[0].pool.settings.deadline or 2 * patience,
            owner=reach.name.encode() if has_prefixes else b"",
            may_be_bound=has_rivals or (may_hold_reasoning and len({each.upstream for each in targets}) > 1),
            responses_ttl=responses_ttl,
            arm=arm,
            shadow=shadow,
            has_peers=any(each.pool.hints or each.pool.places for each in (*stages, *roomier)),
        )

    def _fitted(self, stages: tuple[Stage, ...], dialect: Dialect) -> tuple[Stage, ...]:
        fitted = []
        for stage in stages:
            targets = {member: self._fit(target, dialect) for member, target in stage.targets.items()}
            if able := {member: target for member, target in targets.items() if target is not None}:
                fitted.append(replace(stage, targets=able))
        return tuple(fitted)

    def _shadow(self, reach: Reach, dialect: Dialect) -> tuple[Shadow, Target] | None:
        if reach.shadow is None or (target := self._fit(reach.shadow[1], dialect)) is None:
            return None
        return reach.shadow[0], target

    def _fit(self, target: Target, dialect: Dialect) -> Target | None:
        api, spoken = dialect.api, target.upstream.apis
        if api not in spoken:
            is_reachable = dialect.is_conversation and api in served_apis(spoken)
            return replace(target, passage=Passage.TRANSLATED) if is_reachable else None
        if dialect.counts_tokens:
            return replace(target, passage=Passage.COUNTED)
        if api == "chat" and target.profile.lifts_within_chat:
            return replace(target, passage=Passage.LIFTED)
        if api in self._translated_apis or (api == "messages" and target.profile.cache_breakpoints):
            return replace(target, passage=Passage.RETOUCHED)
        return target


def _is_limited(stage: Stage) -> bool:
    return any(member.replica.is_limited for member in stage.targets)


def _has_limits(stage: Stage) -> bool:
    return stage.pool.settings.deadline is not None or _is_limited(stage)


def _goes_by_prefix(stage: Stage) -> bool:
    return _is_limited(stage) or (len(stage.targets) > 1 and stage.pool.settings.strategy not in PREFIX_BLIND)
