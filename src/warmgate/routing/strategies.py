"""What each member would cost a call. The lowest is chosen."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from warmgate.core.config.routing import Strategy
from warmgate.routing.affinity import Holdings, penalties
from warmgate.routing.pool import Member, Pool
from warmgate.routing.speeds import Speeds

_TOKENS_PER_CALL_IN_FLIGHT = 512
# However little a prompt's size seems to matter, load still does.
_MOST_OVERHEAD = 4096.0
# Members whose speeds are this close share light traffic, by how much each has had to read lately.
_LIGHT_BALANCE = 0.5
# Once that is enough to fill a cache, room counts for more than a difference in speed.
_HEAVY_BALANCE, _HEAVY_TOKENS = 1.0, 200_000

Costs = Callable[[Pool, Sequence[Member], float, Holdings, Speeds, float], list[float]]


def _soonest(
    pool: Pool, members: Sequence[Member], tokens: float, holdings: Holdings, speeds: Speeds, now: float
) -> list[float]:
    """The expected time to the first token, in tokens that the fastest member would read meanwhile."""
    own_work = min(speeds.overhead, _MOST_OVERHEAD) + max(tokens - max(holdings.tokens), 0)
    heaviest = max([member.config.weight for member in members]) or 1
    sizes = [member.config.weight / heaviest or 1 for member in members]
    recent = [member.replica.recent_tokens / size for member, size in zip(members, sizes, strict=True)]
    most = max(recent)
    per_recent_token, slowness = (
        _LIGHT_BALANCE / (most + 1) + _HEAVY_BALANCE / (most + _HEAVY_TOKENS),
        speeds.slowness,
    )
    costs = penalties(pool, members, holdings, speeds.lag)
    for at, member in enumerate(members):
        replica = member.replica
        load = (replica.queued_tokens + _TOKENS_PER_CALL_IN_FLIGHT * replica.in_flight) / sizes[at]
        wait = (own_work + load) * slowness.get(member, 1.0) * (1 + recent[at] * per_recent_token)
        costs[at] += wait / (member.success_rate() ** 2 * member.ramp(now))
    return costs


def _in_rotation(pool: Pool, members: Sequence[Member], *_: object) -> list[float]:
    return [member.turn for member in members]


def _least_busy(
    pool: Pool, members: Sequence[Member], tokens: float, holdings: Holdings, speeds: Speeds, now: float
) -> list[float]:
    return [(member.replica.in_flight + 1) / member.weight(now) for member in members]


# `priority` and `cheapest` narrow the choice by `Member.rank`, and equals are then chosen as by `auto`.
COSTS: Mapping[Strategy, Costs] = MappingProxyType(
    {
        "auto": _soonest,
        "weighted": _in_rotation,
        "least_busy": _least_busy,
        "priority": _soonest,
        "cheapest": _soonest,
    }
)


def of_best_rank(pool: Pool, members: list[Member], now: float) -> list[Member]:
    """One that is ramping up takes its share of the calls, and leaves the rest to the next rank."""
    if pool.settings.strategy not in ("priority", "cheapest"):
        return members
    members = [member for member in members if pool.chance() < member.ramp(now)] or members
    best = min(member.rank for member in members)
    return [member for member in members if member.rank == best]
