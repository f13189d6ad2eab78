"""Everything that routing has learned. It outlives a configuration."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from warmgate.core.config.routing import RoutingConfig, TargetConfig
from warmgate.core.config.schema import Config, ModelConfig
from warmgate.core.config.section import overridden
from warmgate.routing.canary import Trial
from warmgate.routing.decisions import Decisions
from warmgate.routing.earlier_routes import EarlierRoutes
from warmgate.routing.plans import Shadow
from warmgate.routing.pool import Pool
from warmgate.routing.pulse import Pulse
from warmgate.routing.replica import Replica
from warmgate.routing.trial_names import trial_names
from warmgate.routing.upstream import Upstream
from warmgate.stores.decisions import about_trial, about_weight

logger = logging.getLogger("warmgate")

_WORK_HALF_LIFE = 120.0


class Served(NamedTuple):
    """The state of one entry under `models`."""

    pool: Pool
    canary: Pool | None
    trial: Trial | None
    shadow: Shadow | None

    def pools(self) -> tuple[Pool, ...]:
        return (self.pool,) if self.canary is None else (self.pool, self.canary)

    def upstreams(self) -> list[str]:
        return list(dict.fromkeys(each.config.upstream for pool in self.pools() for each in pool.members))


class Fleet:
    def __init__(
        self,
        chance: Callable[[], float],
        discard: Callable[[bytes], object],
        decisions: Decisions,
    ) -> None:
        """`discard` removes a cached answer."""
        self.served: dict[str, Served] = {}
        self.earlier_routes = EarlierRoutes()
        self.decisions = decisions
        self.on_configured: Callable[[], None] = lambda: None
        self._chance = chance
        self._discard = discard
        self._pulses: dict[tuple[str, str | None], Pulse] = {}
        self.replicas: dict[tuple[Pulse, str], Replica] = {}
        self._swept_at = math.inf
        decisions.watchers.append(self._follow_decisions)

    def configure(self, config: Config, upstreams: Mapping[str, Upstream]) -> None:
        pulses = self._adopt_upstreams(upstreams.values())
        known, self.replicas = self.replicas, {}

        def replica_of(name: str, target: TargetConfig) -> Replica:
            key = pulses[target.upstream], target.model if target.model not in (None, "*") else name
            if (replica := self.replicas.get(key)) is None:
                replica = self.replicas[key] = known.get(key) or Replica(key[0])
                replica.cap = math.inf
            replica.cap = min(replica.cap, target.concurrency or math.inf)
            replica.limit = replica.cap if replica.share is None else min(replica.limit, replica.cap)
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
        self.decisions.forget_all_but(set(self._subjects()))
        self._follow_decisions()
        self.on_configured()

    def check_deadlines(self, now: float) -> None:
        fading = 0.5 ** (max(now - self._swept_at, 0) / _WORK_HALF_LIFE)
        self._swept_at = now
        for pulse in self._pulses.values():
            pulse.check_deadlines(now)
        for replica in self.replicas.values():
            replica.recent_tokens *= fading
        for served in self.served.values():
            for pool in served.pools():
                _tend(pool, now)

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
            trial_name, *former_names = trial_names(name, model.canary, [replica for _, replica in targets])
            if old and old.canary and old.trial and old.trial.name == trial_name:
                canary, trial = old.canary, old.trial
            else:
                canary = Pool(f"{name} (canary)", settings, self._chance)
                subject = about_trial(trial_name)
                self.decisions.inherit(subject, map(about_trial, former_names))
                trial = Trial(name, trial_name, self._discard, partial(self.decisions.make, subject))
                trial.follow(self.decisions.known.get(subject))
            canary.configure(overridden(settings, model.canary.routing), targets)
            trial.share = model.canary.share
        if model.shadow is not None:
            is_same = old and old.shadow and old.shadow.config == model.shadow
            shadow = old.shadow if old and is_same else Shadow(model.shadow)
        return Served(pool, canary, trial, shadow)

    def _subjects(self) -> Iterable[str]:
        for name, served in self.served.items():
            yield from (about_weight(name, upstream) for upstream in served.upstreams())
            if served.trial is not None:
                yield about_trial(served.trial.name)

    def _follow_decisions(self) -> None:
        for name, served in self.served.items():
            for pool in served.pools():
                pool.reweigh(partial(self._weight_of, name))
            if (trial := served.trial) is not None:
                was_running = trial.rolled_back is None
                trial.follow(self.decisions.known.get(about_trial(trial.name)))
                if was_running and trial.rolled_back is not None:
                    logger.warning("The canary of `%s` is rolled back: %s.", name, trial.rolled_back)
                elif not was_running and trial.rolled_back is None:
                    logger.info("The canary of `%s` is resumed.", name)

    def _weight_of(self, model: str, upstream: str) -> float | None:
        decision = self.decisions.known.get(about_weight(model, upstream))
        return None if decision is None else decision.weight


def _tend(pool: Pool, now: float) -> None:
    pool.calls.slide(now)
    for member in pool.members:
        member.outcomes.slide(now)
    # A prefix or a session that has not been used for one to two of these periods is taken to be gone.
    pool.aged_at = min(now, pool.aged_at)
    if now - pool.aged_at >= pool.settings.remember_for:
        pool.aged_at = now
        pool.prefixes.age()
        pool.sessions.age()
        pool.openings.age()
        pool.sharing.age()
    pool.take_stock(now)
    pool.line.serve()  # a member may have become ready
