"""What each member would cost a call. The lowest is chosen."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from warmgate.core.config.routing import Strategy
from warmgate.routing.affinity import (
    LEAST_PENALTY,
    SLOW,
    Holdings,
    Placement,
    holdings_of,
    penalties,
    sole_holder,
)
from warmgate.routing.pool import Member, Pool
from warmgate.routing.prompts import Prompt
from warmgate.routing.speeds import Speeds

_LEAST_TOKENS_PER_CALL = 512
_CALLS_THAT_DOUBLE_A_WAIT = 4
# However little a prompt's size seems to matter, load still does.
_MOST_OVERHEAD = 4096.0
# Members whose speeds are this close share light traffic, by how much each has had to read lately.
_LIGHT_BALANCE = 0.25
# Once that is enough to fill a cache, room counts for more than a difference in speed.
_HEAVY_BALANCE, _HEAVY_TOKENS = 2.0, 200_000
_MOST_PER_CALL = _MOST_OVERHEAD / _CALLS_THAT_DOUBLE_A_WAIT
_SURELY_CHEAPEST = LEAST_PENALTY / (1 + _LIGHT_BALANCE + _HEAVY_BALANCE)

Costs = Callable[[Pool, Sequence[Member], float, Holdings, Speeds, float], list[float]]


def _soonest(
    pool: Pool, members: Sequence[Member], tokens: float, holdings: Holdings, speeds: Speeds, now: float
) -> list[float]:
    """The expected time to the first token, in tokens that the fastest member would read meanwhile."""
    overhead = min(speeds.overhead, _MOST_OVERHEAD)
    own_work, per_call = overhead + max(tokens - max(holdings.tokens), 0), _tokens_per_call(overhead)
    most = max([member.replica.recent_tokens / member.size for member in members])
    balance, slowness = _LIGHT_BALANCE / (most + 1) + _HEAVY_BALANCE / (most + _HEAVY_TOKENS), speeds.slowness
    costs = penalties(pool, members, holdings, speeds.lag)
    for at, member in enumerate(members):
        replica, size = member.replica, member.size
        load = (replica.queued_tokens + per_call * replica.in_flight) / size
        wait = (own_work + load) * slowness.get(member, 1.0) * (1 + balance * replica.recent_tokens / size)
        costs[at] += wait if pool.is_calm else wait / (member.success_rate() ** 2 * member.ramp(now))
    return costs


def _tokens_per_call(overhead: float) -> float:
    """What a call in flight counts for."""
    return max(_LEAST_TOKENS_PER_CALL, overhead / _CALLS_THAT_DOUBLE_A_WAIT)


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


def cheapest(pool: Pool, members: Sequence[Member], prompt: Prompt, speeds: Speeds, now: float) -> Placement:
    holdings, at = holdings_of(pool, members, prompt), 0
    if len(members) > 1:
        at = lowest(
            members, COSTS[pool.settings.strategy](pool, members, prompt.tokens, holdings, speeds, now)
        )
    return Placement(members[at], holdings.depths[at], holdings.node)


def obvious(pool: Pool, prompt: Prompt, speeds: Speeds) -> Placement | None:
    """What `cheapest` would say in a calm pool, where that shows without a look at the other members."""
    if pool.settings.strategy != "auto" or (placement := sole_holder(pool, prompt)) is None:
        return None
    member = placement.member
    load = (member.replica.queued_tokens + _MOST_PER_CALL * member.replica.in_flight) / member.size
    work = _MOST_OVERHEAD + prompt.tokens - prompt.tokens_at(placement.depth) + load
    is_quick = work * speeds.slowness.get(member, 1.0) < _SURELY_CHEAPEST
    return placement if is_quick and speeds.lag.get(member, 1.0) <= SLOW else None


def lowest(members: Sequence[Member], costs: list[float]) -> int:
    """The place of the lowest cost. Equals take turns."""
    least = min(costs)
    if costs.count(least) == 1:
        return costs.index(least)
    return min(range(len(costs)), key=lambda at: (costs[at], members[at].turn))


def of_best_rank(pool: Pool, members: list[Member], now: float) -> list[Member]:
    """One that is ramping up takes its share of the calls, and leaves the rest to the next rank."""
    if pool.settings.strategy not in ("priority", "cheapest"):
        return members
    members = [member for member in members if pool.chance() < member.ramp(now)] or members
    best = min(member.rank for member in members)
    return [member for member in members if member.rank == best]
