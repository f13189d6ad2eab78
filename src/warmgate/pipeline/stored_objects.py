"""Calls on the responses, conversations and files that a provider keeps. Each goes to its holder."""

import re
from collections.abc import Callable
from types import MappingProxyType
from typing import NamedTuple

from warmgate.access.owners import Owners
from warmgate.core.clock import Clock
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head, Notes
from warmgate.core.labels import Selector
from warmgate.core.provider_ids import Kind, Ownership, ProviderId
from warmgate.dialects.endpoints import MESSAGES, RESPONSES, spoken_by
from warmgate.documents.library import is_own_id
from warmgate.documents.library.refusals import not_found
from warmgate.pipeline.call import Call, Ticket
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.histories import Histories, is_own
from warmgate.pipeline.purging import Purger
from warmgate.pipeline.responder import JSON, REQUEST_ID, Responder, bypassed
from warmgate.routing.models import ModelTable
from warmgate.routing.plans import Plan, Target, upstream_mark
from warmgate.routing.upstream import Upstream

# No dot segments, slashes or escapes: the id that is checked must be the one that the upstream reads.
_ID = rb"[\w-][\w.=:+-]*"
_ROUTES = tuple(
    (re.compile(pattern.replace(b"ID", _ID)), methods)
    for pattern, methods in (
        (rb"/v1/responses/(?P<response>ID)", (b"GET", b"DELETE")),
        (rb"/v1/responses/(?P<response>ID)/cancel", (b"POST",)),
        (rb"/v1/responses/(?P<response>ID)/input_items", (b"GET",)),
        (rb"/v1/conversations", (b"POST",)),
        (rb"/v1/conversations/(?P<conversation>ID)", (b"GET", b"POST", b"DELETE")),
        (rb"/v1/conversations/(?P<conversation>ID)/items", (b"GET", b"POST")),
        (rb"/v1/conversations/(?P<conversation>ID)/items/ID", (b"GET", b"DELETE")),
        (rb"/v1/files/(?P<file>ID)", (b"GET", b"DELETE")),
        (rb"/v1/files/(?P<file>ID)/content", (b"GET",)),
        (rb"/v1/vector_stores/(?P<store>ID)", (b"GET", b"POST", b"DELETE")),
        (rb"/v1/vector_stores/(?P<store>ID)/search", (b"POST",)),
        (rb"/v1/vector_stores/(?P<store>ID)/files", (b"GET", b"POST")),
        (rb"/v1/vector_stores/(?P<store>ID)/files/ID", (b"GET", b"POST", b"DELETE")),
        (rb"/v1/vector_stores/(?P<store>ID)/files/ID/content", (b"GET",)),
        (rb"/v1/vector_stores/(?P<store>ID)/file_batches", (b"POST",)),
        (rb"/v1/vector_stores/(?P<store>ID)/file_batches/ID", (b"GET",)),
        (rb"/v1/vector_stores/(?P<store>ID)/file_batches/ID/cancel", (b"POST",)),
        (rb"/v1/vector_stores/(?P<store>ID)/file_batches/ID/files", (b"GET",)),
    )
)
_KINDS: MappingProxyType[str, Kind] = MappingProxyType(
    {"response": "response", "conversation": "conversation", "file": "file", "store": "vector store"}
)


class ObjectRoute(NamedTuple):
    methods: tuple[bytes, ...]
    subject: list[ProviderId]
    pattern: bytes

    def path_without_ids(self) -> str:
        return re.sub(rb"\(\?P<\w+>ID\)|ID", b"{id}", self.pattern.replace(_ID, b"ID")).decode()


def match_object_route(path: bytes) -> ObjectRoute | None:
    for pattern, methods in _ROUTES:
        if match := pattern.fullmatch(path):
            ids = [ProviderId(_KINDS[group], id_.decode()) for group, id_ in match.groupdict().items()]
            is_ours = any(_is_document(each) and is_own_id(each.id) for each in ids)
            return None if is_ours else ObjectRoute(methods, ids, pattern.pattern)
    return None


def _is_document(named: ProviderId) -> bool:
    return named.kind in ("file", "vector store")


class StoredObjects:
    def __init__(
        self,
        models: ModelTable,
        forwarder: Forwarder,
        purger: Purger,
        owners: Owners,
        histories: Histories,
        responder: Responder,
        clock: Clock,
        notes_for: Callable[[Head, ObjectRoute, str], Notes] | None,
    ) -> None:
        self._upstreams = {name: each for name, each in models.upstreams.items() if "responses" in each.apis}
        self._all_upstreams = models.upstreams
        self._forwarder = forwarder
        self._purger = purger
        self._owners = owners
        self._histories = histories
        self._new_id = responder.new_id
        self._clock = clock
        self._notes_for = notes_for

    async def serve(self, exchange: Exchange, route: ObjectRoute, tenant: str, headers: bytes) -> None:
        if self._notes_for is not None and not exchange.done:
            exchange.tab = self._notes_for(exchange.head, route, tenant)
        if any(map(_is_document, route.subject)):
            self._serve_document(exchange, route.subject[0], tenant, headers)
            return
        arrived, head = self._clock.monotonic(), exchange.head
        envelope = Envelope(exchange.body) if exchange.body else None
        references = [*route.subject, *(RESPONSES.references(envelope) if envelope else ())]
        ownership = await self._owners.find(references, tenant)
        if (own := next((each.id for each in route.subject if is_own(each)), None)) is not None:
            await self._purge_if_deleted(head.method, ownership)
            action = head.path.partition(own.encode())[2]
            body = await self._histories.answer(tenant, own, head.method, action, head.query)
            exchange.respond(200, JSON + bypassed("stateful") + REQUEST_ID % self._new_id(), body)
            return
        holder = self._holder(ownership)
        await self._purge_if_deleted(head.method, ownership)
        stream = b"stream=true" in head.query.lower().split(b"&")
        ticket = Ticket(RESPONSES, tenant, head.method, head.path.removeprefix(b"/v1"), head.query, headers)
        call = Call(
            ticket,
            Plan(only=Target(holder, upstream_mark(holder))),
            envelope,
            stream,
            arrived,
            leaves_objects=True,
        )
        call.conversations = [each for each in references if each.kind == "conversation"]
        if not exchange.done:
            self._forwarder.forward(exchange, call, bypassed("stateful"))

    def _serve_document(self, exchange: Exchange, named: ProviderId, tenant: str, headers: bytes) -> None:
        """Nothing says whose a provider's file is, so with several tenants it is nobody's."""
        arrived, head = self._clock.monotonic(), exchange.head
        dialect, upstreams = (
            MESSAGES if spoken_by(head) is MESSAGES else RESPONSES,
            self._all_upstreams.values(),
        )
        holder = next((each for each in upstreams if each.provider.keeps_files_for == dialect.api), None)
        if holder is None or self._owners.several_tenants:
            raise not_found(named.kind, named.id)
        ticket = Ticket(dialect, tenant, head.method, head.path.removeprefix(b"/v1"), head.query, headers)
        plan, envelope = (
            Plan(only=Target(holder, upstream_mark(holder))),
            Envelope(exchange.body) if exchange.body else None,
        )
        if not exchange.done:
            self._forwarder.forward(
                exchange, Call(ticket, plan, envelope, False, arrived), bypassed("stateful")
            )

    async def _purge_if_deleted(self, method: bytes, ownership: Ownership | None) -> None:
        if method == b"DELETE" and ownership is not None and ownership.cache_key is not None:
            await self._purger.purge(Selector(key=ownership.cache_key))

    def _holder(self, ownership: Ownership | None) -> Upstream:
        name = next(iter(self._upstreams), None) if ownership is None else ownership.upstream
        if name not in self._upstreams:
            message = (
                "This needs an upstream that speaks the responses API and keeps the object. There is none."
            )
            raise ApiError(404, "not_found", message)
        return self._upstreams[name]
