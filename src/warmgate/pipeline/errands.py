"""Calls that the gateway makes for its own ends. They are routed like any other, and never cached."""

from collections.abc import Callable

from msgspec.structs import replace

from warmgate.cache.controls import Controls
from warmgate.core.config.routing import Priority
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head
from warmgate.dialects.dialect import Dialect, upstream_error
from warmgate.pipeline.admission import rank_of
from warmgate.pipeline.call import Ticket
from warmgate.pipeline.collector import Collector
from warmgate.pipeline.responder import bypassed

_UNCACHED = Controls(no_store=True)


class Errands:
    def __init__(self, serve: Callable[[Exchange, Ticket], None], hops: bytes) -> None:
        self._serve = serve
        self._hops = hops

    def ticket_for(self, dialect: Dialect, tenant: str, errand: str = "documents") -> Ticket:
        return Ticket(dialect, tenant, b"POST", dialect.path, b"", self._hops, errand=errand)

    async def run(self, ticket: Ticket, body: bytes, priority: Priority = "low") -> bytes:
        """The body of a 200. Raises ApiError for anything else."""
        reply = Collector(Head(b"POST", b"/v1" + ticket.path, {}, True), body)
        # A caller's own ticket comes back here when a similar hit is checked against a fresh answer.
        errand, rank = ticket.errand or "review", rank_of(priority, {})
        own = replace(ticket, controls=_UNCACHED, allowance=None, rank=rank, key_id="", errand=errand)
        try:
            self._serve(reply, own)
        except ApiError as error:
            reply.respond(error.status, bypassed("refused"), b"")
            raise
        answer = await reply.collect()
        if reply.status != 200:
            raise upstream_error(reply.status, answer)
        return answer
