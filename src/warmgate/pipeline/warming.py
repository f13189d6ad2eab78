"""Makes a call on a tenant's behalf, so that its answer is in the cache before anyone asks."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from warmgate.access.callers import Caller
from warmgate.cache.controls import NO_CONTROLS, Controls
from warmgate.core.errors import ApiError, unknown_tenant
from warmgate.core.exchange import Head, Headers
from warmgate.dialects.dialect import upstream_error
from warmgate.dialects.endpoints import MODEL_ROUTES, unknown_url
from warmgate.pipeline.call import Ticket
from warmgate.pipeline.collector import Collector
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.responder import bypassed


class Warmed(NamedTuple):
    status: int
    cache_status: str
    error: str | None = None


class Warmer:
    def __init__(self, model_calls: ModelCalls, tenants: Collection[str], hops: bytes) -> None:
        self._model_calls = model_calls
        self._tenants = tenants
        self._hops = hops

    async def warm(self, tenant: str | None, url: str, headers: Headers, body: bytes) -> Warmed:
        head = Head(b"POST", url.encode(), headers, True)
        dialect = MODEL_ROUTES.get(head.path)
        if dialect is None or not (url.isascii() and url.isprintable()) or " " in url:
            raise unknown_url()
        if dialect.api == "messages" and b"anthropic-version" not in headers:
            message = (
                "Give the header anthropic-version as your client sends it, since it is part of the key."
            )
            raise ApiError(400, "invalid_request", message)
        ticket = self._model_calls.ticket_for(head, dialect, Caller(self._tenant(tenant)), self._hops)
        controls = (ticket.controls or NO_CONTROLS)._replace(match="exact")
        ticket = replace(ticket, controls=controls, errand="warm")
        reply, answer = await self._call(head, ticket, body)
        error = None if reply.status == 200 else upstream_error(reply.status, answer).message
        if error is None and not await self._is_cached(head, ticket, body):
            error = "The answer was not stored: it did not end well, is too large, or came from a fallback."
        return Warmed(reply.status, (reply.header(b"cache-status") or b"").decode(), error)

    async def _call(self, head: Head, ticket: Ticket, body: bytes) -> tuple[Collector, bytes]:
        reply = Collector(head, body)
        try:
            # An answer that would not be stored is not worth paying for.
            self._model_calls.serve(reply, ticket, only_to_store=True)
        except ApiError as error:
            reply.respond(error.status, error.headers or bypassed("refused"), error.message.encode())
            if error.code != "not_cached":
                raise
        return reply, await reply.collect()

    async def _is_cached(self, head: Head, ticket: Ticket, body: bytes) -> bool:
        reply, _ = await self._call(
            head, replace(ticket, controls=Controls(only_if_cached=True, match="exact")), body
        )
        return reply.status == 200

    def _tenant(self, name: str | None) -> str:
        if name is None and len(self._tenants) == 1:
            (name,) = self._tenants
        if name is None or name not in self._tenants:
            raise unknown_tenant(self._tenants)
        return name
