"""Calls that the gateway makes for its own ends. They are routed like any other, and never cached."""

from collections.abc import Callable

from msgspec.structs import replace

from warmgate.cache.controls import Controls
from warmgate.core.config.routing import Priority
from warmgate.core.exchange import Exchange, Head
from warmgate.dialects.dialect import Dialect, upstream_error
from warmgate.pipeline.admission import rank_of
from warmgate.pipeline.call import Ticket
from warmgate.pipeline.collector import Collector

_UNCACHED = Controls(no_store=True)


class Errands:
    def __init__(self, serve: Callable[[Exchange, Ticket], None], hops: bytes) -> None:
        self._serve = serve
        self._hops = hops

    def ticket_for(self, dialect: Dialect, tenant: str) -> Ticket:
        return Ticket(dialect, tenant, b"POST", dialect.path, b"", self._hops)

    async def run(self, ticket: Ticket, body: bytes, priority: Priority = "low") -> bytes:
        """The body of a 200. Raises ApiError for anything else."""
        reply = Collector(Head(b"POST", b"/v1" + ticket.path, {}, True), body)
        self._serve(reply, replace(ticket, controls=_UNCACHED, allowance=None, rank=rank_of(priority, {})))
        answer = await reply.collect()
        if reply.status != 200:
            raise upstream_error(reply.status, answer)
        return answer
