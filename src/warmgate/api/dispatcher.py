"""Hands each request to the code that answers it, once its sender has been let in."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from warmgate.access.callers import Allowance, Caller
from warmgate.access.gate import Gate
from warmgate.api.openapi.encoded import encoded_document
from warmgate.api.request_bodies import decompress
from warmgate.core.body_budget import BodyBudget
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.pipeline.accounts.funding import fundable
from warmgate.pipeline.accounts.tab import Tab
from warmgate.pipeline.call import Ticket
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.responder import JSON, Responder
from warmgate.pipeline.stored_objects import StoredObjects, match_object_route

_OPEN_PATHS = frozenset({b"/healthz", b"/readyz", b"/ui"})


class Wiring(NamedTuple):
    """What one configuration makes."""

    gate: Gate
    model_calls: ModelCalls
    stored_objects: StoredObjects
    other_routes: Callable[[Exchange, str | None], Awaitable[None]]  # with the tenant, if the route has one
    opens_metrics: bool
    on_wrong_admin_key: Callable[[Head], None] | None


class Dispatcher:
    def __init__(
        self, wiring: Wiring, header_rules: HeaderRules, responder: Responder, bodies: BodyBudget
    ) -> None:
        self.rewire(wiring)
        self._header_rules = header_rules
        self._responder = responder
        self.bodies = bodies

    def rewire(self, wiring: Wiring) -> None:
        self._gate, self._model_calls = wiring.gate, wiring.model_calls
        self._stored_objects, self._other_routes = wiring.stored_objects, wiring.other_routes
        self._opens_metrics, self._on_wrong_admin_key = wiring.opens_metrics, wiring.on_wrong_admin_key
        self._generation = wiring.model_calls.generation

    def screen(self, head: Head) -> None:
        self._header_rules.hops(head.headers)
        self._identify(head)

    def handle(self, exchange: Exchange) -> None:
        ticket: Ticket | None = exchange.head.ticket
        try:
            if ticket is None or ticket.generation != self._generation:
                self._handle_new(exchange)
            elif (allowance := ticket.allowance) is None:
                self._model_calls.serve(exchange, ticket)
            elif allowance.leased is None:
                allowance.take(exchange)
                self._model_calls.serve(exchange, ticket)
            elif _takes_at_once(allowance, exchange):
                self._serve_leased(exchange, ticket)
            else:
                self._after_lease(exchange, allowance, partial(self._serve_leased, exchange, ticket))
        except ApiError as error:
            self._refuse(exchange, error, ticket)

    def refuse(self, exchange: Exchange, error: ApiError) -> None:
        self._refuse(exchange, error, None)

    def _refuse(self, exchange: Exchange, error: ApiError, ticket: Ticket | None) -> None:
        head = exchange.head
        if exchange.tab is None and not exchange.done and head.path in MODEL_ROUTES:
            if ticket is None or ticket.generation != self._generation:
                ticket = self._ticket_of_the_refused(head, error)
            self._open_tab(exchange, ticket)
        elif error.code == "invalid_admin_key" and self._on_wrong_admin_key is not None:
            self._on_wrong_admin_key(head)
        self._responder.refuse(exchange, error)

    def _ticket_of_the_refused(self, head: Head, error: ApiError) -> Ticket:
        """It says only who was calling, if that is known."""
        caller = Caller("")
        if error.status != 401:
            with suppress(ApiError):
                caller = self._gate.identify(head)
        dialect, trace = MODEL_ROUTES[head.path], head.headers.get(b"traceparent", b"")
        return Ticket(dialect, caller.tenant, b"", b"", b"", b"", key_id=caller.key_id, traceparent=trace)

    def _open_tab(self, exchange: Exchange, ticket: Ticket) -> Tab:
        books = self._model_calls.books
        return books.open(exchange, ticket, books.now())

    def _handle_new(self, exchange: Exchange) -> None:
        head = exchange.head
        hops, caller = self._header_rules.hops(head.headers), self._identify(head)
        if caller is not None and (allowance := caller.allowance) is not None:
            if allowance.leased is None:
                allowance.take(exchange)
            elif not _takes_at_once(allowance, exchange):
                self._after_lease(exchange, allowance, partial(self._route, exchange, caller, hops))
                return
        self._route(exchange, caller, hops)

    def _after_lease(self, exchange: Exchange, allowance: Allowance, go_on: Callable[[], None]) -> None:
        async def work() -> None:
            assert allowance.leased is not None
            try:
                if await allowance.leased.take(exchange):
                    go_on()
            except ApiError as error:
                self._refuse(exchange, error, None)

        self._responder.defer(exchange, work())

    def _route(self, exchange: Exchange, caller: Caller | None, hops: bytes) -> None:
        head = exchange.head
        if caller is None or (dialect := MODEL_ROUTES.get(head.path)) is None:
            self._responder.defer(exchange, self._serve_other(exchange, caller, hops))
            return
        _check_method(head, (b"POST",))
        ticket = self._model_calls.ticket_for(head, dialect, caller, hops)
        if b"content-encoding" in head.headers:
            self._responder.defer(
                exchange, self._serve_compressed(exchange, self._open_tab(exchange, ticket))
            )
        else:
            head.ticket, allowance = ticket, caller.allowance
            if allowance is None or allowance.leased is None:
                self._model_calls.serve(exchange, ticket)
            else:
                self._serve_leased(exchange, ticket)

    def _serve_leased(self, exchange: Exchange, ticket: Ticket) -> None:
        exchange = self._fundable(exchange, ticket)
        try:
            self._model_calls.serve(exchange, ticket)
        except ApiError as error:
            self._refuse(exchange, error, ticket)

    def _fundable(self, exchange: Exchange, ticket: Ticket) -> Exchange:
        allowance = ticket.allowance
        if allowance is None or allowance.leased is None or not allowance.is_metered:
            return exchange
        return fundable(exchange, self._model_calls.read_and_serve, self._responder)

    async def _serve_compressed(self, exchange: Exchange, tab: Tab) -> None:
        keeps_prompt, tab.request = tab.request is not None, None
        await decompress(exchange, self.bodies)
        if not exchange.done:
            tab.request = exchange.body if keeps_prompt else None
            exchange = self._fundable(exchange, tab.ticket)
            try:
                self._model_calls.read_and_serve(exchange, tab)
            except ApiError as error:
                self._responder.refuse(exchange, error)

    async def _serve_other(self, exchange: Exchange, caller: Caller | None, hops: bytes) -> None:
        head = exchange.head
        if not (_is_open(head.path) or head.path == b"/metrics"):
            await decompress(exchange, self.bodies)
        if caller is not None and (route := match_object_route(head.path)) is not None:
            _check_method(head, route.methods)
            headers = self._header_rules.to_upstream(head.headers) + hops
            await self._stored_objects.serve(exchange, route, caller.tenant, headers)
        elif head.path == b"/admin/openapi.json":
            _check_method(head, (b"GET",))
            exchange.respond(200, JSON, await asyncio.to_thread(encoded_document))
        else:
            await self._other_routes(exchange, None if caller is None else caller.tenant)

    def _identify(self, head: Head) -> Caller | None:
        """None on the routes that belong to no tenant."""
        if head.path in MODEL_ROUTES:
            return self._gate.identify(head)
        if _is_open(head.path) or (self._opens_metrics and head.path == b"/metrics"):
            return None
        # The routes behind this check see the path with its escapes undone.
        if unquote_to_bytes(head.path).startswith((b"/admin", b"/metrics")):
            self._gate.require_admin(head)
            return None
        return self._gate.identify(head)


def _takes_at_once(allowance: Allowance, exchange: Exchange) -> bool:
    assert allowance.leased is not None
    allowance.check_valid()
    return allowance.leased.take_at_once(exchange)


def _is_open(path: bytes) -> bool:
    return path in _OPEN_PATHS or path.startswith(b"/ui/")


def _check_method(head: Head, allowed: tuple[bytes, ...]) -> None:
    if b"sec-websocket-key" in head.headers:  # on this status Codex turns to plain HTTP at once
        raise ApiError(426, "websocket_not_served", "WebSockets are not served; use HTTP.")
    if head.method not in allowed:
        names = b", ".join(allowed)
        raise ApiError(
            405, "method_not_allowed", f"This route takes {names.decode()}.", headers=b"allow: %b\r\n" % names
        )
