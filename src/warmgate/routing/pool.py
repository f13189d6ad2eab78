"""A model's targets, and what has been learned about them."""

import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import TYPE_CHECKING

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from warmgate.core.config.routing import RoutingConfig, TargetConfig
from warmgate.routing.breaker import Breaker
from warmgate.routing.prefixes import Prefixes
from warmgate.routing.recent import Recent
from warmgate.routing.replica import Replica
from warmgate.routing.speeds import Speeds
from warmgate.routing.tally import HedgeBudget, Tally
from warmgate.routing.waiting import WaitingLine

if TYPE_CHECKING:
    from warmgate.routing.hints import Hints
    from warmgate.routing.places import Places

_SESSIONS_PER_GENERATION = 20_000
_FIRST_SHARE = 0.1


class Member:
    """One target of one pool."""

    __slots__ = (
        "bit",
        "breaker",
        "calls",
        "config",
        "configured_weight",
        "errors",
        "identity",
        "number",
        "outcomes",
        "rank",
        "replica",
        "size",
        "tag",
        "turn",
        "unleased",
    )

    def __init__(self, number: int, replica: Replica, config: TargetConfig, breaker: Breaker) -> None:
        self.number = number
        self.replica = replica
        self.identity: Hashable = replica  # a call tries each once, whichever pool it stands in
        self.config = config  # with an operator's weight, if there is one
        self.configured_weight = config.weight
        self.tag = 0  # its name among the nodes of a cluster
        self.breaker = breaker
        self.bit = 0  # in the pool's prefixes
        self.size = 1.0  # its weight, over the heaviest
        self.rank = (0.0, 0)  # only the lowest that is ready is used
        self.outcomes = Tally()  # with a mark for each failure
        self.turn = 0.0  # its place in a rotation by weight
        self.calls = self.errors = 0
        self.unleased = 0  # calls under way that had no other target to choose

    def is_ready(self, now: float) -> bool:
        replica = self.replica
        return (
            self.breaker.admits(now)
            and replica.pulse.is_up
            and now >= replica.cool_until
            and self.config.weight > 0
        )

    def needs_a_probe(self) -> bool:
        """It is half-open, or silent on its one call. It would not win the next on merit."""
        return not self.breaker.is_closed or len(self.replica.overdue) == 1 == self.replica.unanswered

    def is_healthy(self) -> bool:
        return not self.breaker.failures

    def due_at(self) -> tuple[bool, bool, float]:
        """For choosing among members that are not ready: lowest first."""
        replica = self.replica
        return not replica.pulse.is_up, not self.config.weight, max(self.breaker.due_at, replica.cool_until)

    def success_rate(self) -> float:
        return 1 - self.outcomes.marked / (self.outcomes.count + 1)

    def ramp(self, now: float) -> float:
        """The share of its usual traffic that it is ready for."""
        breaker = self.breaker
        since = now - max(breaker.closed_at, self.replica.pulse.back_at)
        return 1.0 if since >= breaker.settings.ramp else max(since / breaker.settings.ramp, _FIRST_SHARE)

    def weight(self, now: float) -> float:
        return (self.config.weight or 1) * self.ramp(now)


class Pool:
    def __init__(self, name: str, settings: RoutingConfig, chance: Callable[[], float]) -> None:
        self.name = name
        self.settings = settings
        self.chance = chance
        self.members: list[Member] = []
        self.speeds: dict[str, Speeds] = {}  # by the kind of call
        self.prefixes = Prefixes()
        self.by_bit: dict[int, Member] = {}
        self.every_bit = 0
        self.by_tag: dict[int, Member] = {}
        self.hints: Hints | None = None
        self.places: Places | None = None
        # Whether every member is in full health. It may lag by a sweep, but for a failure in this pool.
        self.is_calm = False
        self.sessions = Recent(_SESSIONS_PER_GENERATION)  # to a member's number
        self.openings = Recent(_SESSIONS_PER_GENERATION)  # the same, for conversations that have just begun
        self.sharing = Recent(_SESSIONS_PER_GENERATION)  # see `affinity`
        self.aged_at = math.inf  # when these tables and the prefixes last grew older
        self.line = WaitingLine()
        self.calls = Tally()  # with a mark for each retry
        self.hedges = HedgeBudget()
        self.turn = 0.0
        self.retries = self.hedged = self.refused = 0
        self._numbers = count(1)

    def configure(self, settings: RoutingConfig, targets: list[tuple[TargetConfig, Replica]]) -> None:
        """Members that stay keep what is known of them."""
        known = {member.identity: member for member in self.members}
        self.settings, self.members = settings, []
        for position, (config, replica) in enumerate(targets):
            member = known.pop(replica, None) or Member(
                next(self._numbers), replica, config, Breaker(settings.breaker)
            )
            member.config, member.breaker.settings = config, settings.breaker
            member.configured_weight = config.weight
            member.tag = xxh3_64_intdigest(f"{config.upstream}\0{config.model or ''}".encode())
            member.rank = _rank(settings, config, position)
            is_repeat = any(each.replica is replica for each in self.members)
            member.identity = member if is_repeat else replica  # a target listed twice is tried twice
            self.members.append(member)
        for member in known.values():
            self.forget_speed(member)
            self.prefixes.retire(member.bit)
            member.bit = 0  # calls that are under way may still use it
        for member in self.members:
            member.bit = member.bit or self.prefixes.new_bit()
        self.prefixes.size_for(len(self.members))
        self.by_tag = {member.tag: member for member in self.members}
        self._index_bits()
        self._size_members()

    def reweigh(self, weight_of: Callable[[str], float | None]) -> None:
        """`weight_of` an upstream is None where the configured weight holds."""
        for member in self.members:
            given = weight_of(member.config.upstream)
            weight = member.configured_weight if given is None else given
            if weight != member.config.weight:
                member.config = replace(member.config, weight=weight)
                member.turn = min(member.turn, self.turn + 1 / (weight or 1))
        self._size_members()

    def take_stock(self, now: float) -> None:
        self.is_calm = all(
            each.is_ready(now)
            and not each.needs_a_probe()
            and not each.outcomes.marked
            and each.ramp(now) == 1
            for each in self.members
        )

    def forget_prefixes(self, member: Member) -> None:
        if member.bit:
            self.prefixes.retire(member.bit)
            member.bit = self.prefixes.new_bit()
            self._index_bits()

    def speeds_of(self, kind: str) -> Speeds:
        if (speeds := self.speeds.get(kind)) is None:
            speeds = self.speeds[kind] = Speeds()
        return speeds

    def forget_speed(self, member: Member) -> None:
        for speeds in self.speeds.values():
            speeds.forget(member)

    def _size_members(self) -> None:
        heaviest = max(member.config.weight for member in self.members)
        for member in self.members:
            member.size = member.config.weight / heaviest if member.config.weight else 1.0
        self.is_calm = False

    def _index_bits(self) -> None:
        self.by_bit = {member.bit: member for member in self.members}
        self.every_bit = sum(self.by_bit)


def _rank(settings: RoutingConfig, target: TargetConfig, position: int) -> tuple[float, int]:
    if settings.strategy == "priority":
        return (math.inf, position) if target.priority is None else (target.priority, 0)
    return (target.price or 0, 0) if settings.strategy == "cheapest" else (0, 0)
