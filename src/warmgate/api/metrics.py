"""`/metrics`: the sums of calls, and the state of the cache and of routing as it is when asked."""

from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from warmgate.cache.tiers import Tiers
from warmgate.routing.fleet import Fleet
from warmgate.routing.reports import state_of
from warmgate.telemetry.metrics.exposition import CONTENT_TYPE, counter, gauge

if TYPE_CHECKING:
    from warmgate.stores.cluster import Cluster


def metrics_route(text: Callable[[], Awaitable[str]]) -> Route:
    async def scrape(request: Request) -> Response:
        return Response(await text(), media_type=CONTENT_TYPE)

    return Route("/metrics", scrape)


def cluster_lines(cluster: "Cluster") -> Iterator[str]:
    yield from gauge("valkey_up", "1 if Valkey answers.").value(int(cluster.valkey.is_up))
    if cluster.postgres is not None:
        yield from gauge("postgres_up", "1 if PostgreSQL answers.").value(int(cluster.postgres.is_up))
    yield from gauge("cluster_nodes", "The cluster's live processes, as last counted.").value(cluster.nodes)


def cache_lines(tiers: Tiers) -> Iterator[str]:
    memory = tiers.memory.stats()
    parts = {"arena": memory.arena_bytes, "index": memory.index_bytes}
    yield from gauge("memory_bytes", "Memory that the cache uses.", "part").lines(
        ((part,), size) for part, size in parts.items()
    )
    yield from gauge("memory_limit_bytes", "The most that it may use.").value(memory.max_bytes)
    yield from gauge("memory_waste_bytes", "The arena's bytes that hold no entry.").value(memory.waste_bytes)
    yield from gauge("memory_entries", "Entries in memory.").value(memory.entries)
    yield from counter("memory_evictions", "Entries that left to make room.").value(memory.evictions)
    yield from counter("memory_expirations", "Entries that left at their expiry.").value(memory.expirations)
    if (shared := tiers.shared_stats()) is not None:
        yield from counter("shared_hits", "Entries read from Valkey.").value(cast(int, shared["hits"]))
    if tiers.disk is not None:
        disk = tiers.disk.stats()
        yield from gauge("disk_bytes", "The size of the cache on disk.").value(disk.bytes)
        yield from gauge("disk_limit_bytes", "Its budget.").value(disk.budget)
        yield from gauge("disk_entries", "Entries on disk.").value(disk.entries)
        yield from counter("disk_hits", "Entries read back from disk.").value(tiers.disk_hits)
        yield from counter("disk_dropped_writes", "Entries that were not written.").value(disk.dropped_writes)


def routing_lines(fleet: Fleet, now: float) -> Iterator[str]:
    pools = [pool for each in fleet.served.values() for pool in (each.pool, each.canary) if pool is not None]
    yield from gauge("queue_length", "Calls that wait for a target.", "model").lines(
        ((pool.name,), len(pool.line)) for pool in pools
    )
    yield from counter("queue_refusals", "Calls that a queue had no room or time for.", "model").lines(
        ((pool.name,), pool.refused) for pool in pools
    )
    yield from counter("retries", "Attempts made after a failure.", "model").lines(
        ((pool.name,), pool.retries) for pool in pools
    )
    yield from counter("hedges", "Attempts made to race a slow one.", "model").lines(
        ((pool.name,), pool.hedged) for pool in pools
    )
    members = [((pool.name, each.config.upstream), each) for pool in pools for each in pool.members]
    yield from gauge("targets", "Targets in each state.", "model", "upstream", "state").lines(
        ((*labels, state_of(member, now)), 1) for labels, member in members
    )
    yield from gauge("breakers_open", "Breakers that are not closed.", "model", "upstream").lines(
        (labels, int(not member.breaker.is_closed)) for labels, member in members
    )
    yield from gauge("canary_rolled_back", "1 if the model's canary was stopped.", "model").lines(
        ((name,), int(each.trial.rolled_back is not None))
        for name, each in fleet.served.items()
        if each.trial
    )
