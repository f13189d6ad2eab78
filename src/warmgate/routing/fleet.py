"""Everything that routing has learned. It outlives a configuration."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import NamedTuple

import msgspec
from blake3 import blake3
from msgspec.structs import replace

from warmgate.core.config.routing import RoutingConfig, TargetConfig
from warmgate.core.config.schema import Config, ModelConfig
from warmgate.core.config.section import overridden
from warmgate.routing.canary import Trial
from warmgate.routing.earlier_routes import EarlierRoutes
from warmgate.routing.plans import Shadow
from warmgate.routing.pool import Pool
from warmgate.routing.pulse import Pulse
from warmgate.routing.replica import Replica
from warmgate.routing.upstream import Upstream

logger = logging.getLogger("warmgate")

_WORK_HALF_LIFE = 120.0
# A prefix or a session that has not been used for one to two of these is taken to be gone.
_GENERATION_SECONDS = 1800.0


class Served(NamedTuple):
    """The state of one entry under `models`."""

    pool: Pool
    canary: Pool | None
    trial: Trial | None
    shadow: Shadow | None


class Fleet:
    def __init__(
        self,
        chance: Callable[[], float],
        discard: Callable[[bytes], object],
        rollbacks: MutableMapping[str, str],
    ) -> None:
        """`discard` removes a cached answer. `rollbacks` has the reason for each trial that was stopped."""
        self.served: dict[str, Served] = {}
        self.earlier_routes = EarlierRoutes()
        self._chance = chance
        self._discard = discard
        self._rollbacks = rollbacks
        self._pulses: dict[tuple[str, str | None], Pulse] = {}
        self._replicas: dict[tuple[Pulse, str], Replica] = {}
        self._swept_at = self._aged_at = math.inf

    def configure(self, config: Config, upstreams: Mapping[str, Upstream]) -> None:
        pulses = self._adopt_upstreams(upstreams.values())
        known, self._replicas = self._replicas, {}

        def replica_of(name: str, target: TargetConfig) -> Replica:
            key = pulses[target.upstream], target.model if target.model not in (None, "*") else name
            if (replica := self._replicas.get(key)) is None:
                replica = self._replicas[key] = known.get(key) or Replica(key[0])
                replica.limit = math.inf
            replica.limit = min(replica.limit, target.concurrency or math.inf)
            return replica

        earlier, self.served = self.served, {}
        for name, model in config.models.items():
            if model.targets:
                self.served[name] = self._serve(name, model, config.routing, earlier.get(name), replica_of)
        for name, old in earlier.items():
            if old.trial is not None and (
                name not in self.served or self.served[name].trial is not old.trial
            ):
                old.trial.end()
        for name in self._rollbacks.keys() - {each.trial.name for each in self.served.values() if each.trial}:
            del self._rollbacks[name]

    def check_deadlines(self, now: float) -> None:
        fading = 0.5 ** (max(now - self._swept_at, 0) / _WORK_HALF_LIFE)
        ages = now - self._aged_at >= _GENERATION_SECONDS
        self._swept_at, self._aged_at = now, now if ages else min(now, self._aged_at)
        for pulse in self._pulses.values():
            pulse.check_deadlines(now)
        for replica in self._replicas.values():
            replica.recent_tokens *= fading
        for served in self.served.values():
            for pool in (served.pool, served.canary):
                if pool is not None:
                    _tend(pool, now, ages)

    def close(self) -> None:
        self._adopt_upstreams(())

    def _adopt_upstreams(self, upstreams: Iterable[Upstream]) -> dict[str, Pulse]:
        """An upstream is the same server for as long as its name and its address stay."""
        known, self._pulses = self._pulses, {}
        for upstream in upstreams:
            key = upstream.name, upstream.config.model or upstream.config.url
            pulse = self._pulses[key] = known.pop(key) if key in known else Pulse(upstream)
            pulse.upstream = upstream
        for pulse in known.values():
            pulse.close()
        return {name: pulse for (name, _), pulse in self._pulses.items()}

    def _serve(
        self,
        name: str,
        model: ModelConfig,
        general: RoutingConfig,
        old: Served | None,
        replica_of: Callable[[str, TargetConfig], Replica],
    ) -> Served:
        settings = overridden(general, model.routing)
        pool = old.pool if old else Pool(name, settings, self._chance)
        pool.configure(settings, [(target, replica_of(name, target)) for target in model.targets])
        canary = trial = shadow = None
        if model.canary is not None:
            targets = [(each, replica_of(name, each)) for each in model.canary.targets or model.targets]
            trial_name = _trial_name(name, model, [replica for _, replica in targets])
            if old and old.canary and old.trial and old.trial.name == trial_name:
                canary, trial = old.canary, old.trial
            else:
                canary = Pool(f"{name} (canary)", settings, self._chance)
                trial = Trial(name, trial_name, self._discard, self._note_change)
                trial.rolled_back = self._rollbacks.get(trial_name)
            canary.configure(overridden(settings, model.canary.routing), targets)
            trial.share = model.canary.share
        if model.shadow is not None:
            is_same = old and old.shadow and old.shadow.config == model.shadow
            shadow = old.shadow if old and is_same else Shadow(model.shadow)
        return Served(pool, canary, trial, shadow)

    def _note_change(self, trial: Trial) -> None:
        if trial.rolled_back is None:
            self._rollbacks.pop(trial.name, None)
            logger.info("The canary of `%s` is resumed.", trial.model)
        else:
            self._rollbacks[trial.name] = trial.rolled_back
            logger.warning("The canary of `%s` is rolled back: %s.", trial.model, trial.rolled_back)


def _trial_name(name: str, model: ModelConfig, replicas: list[Replica]) -> str:
    """A change to anything but the share starts a new trial."""
    assert model.canary is not None
    servers = [(each.pulse.upstream.config.url, each.pulse.upstream.config.model) for each in replicas]
    described = name, replace(model.canary, share=0), servers if model.canary.targets else None
    return blake3(msgspec.json.encode(described)).hexdigest(16)


def _tend(pool: Pool, now: float, ages: bool) -> None:
    pool.calls.slide(now)
    for member in pool.members:
        member.outcomes.slide(now)
    if ages:
        pool.prefixes.age()
        pool.sessions.age()
        pool.openings.age()
        pool.sharing.age()
    pool.take_stock(now)
    pool.line.serve()  # a member may have become ready
