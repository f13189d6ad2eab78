"""Hands each request to the code that answers it, once its sender has been let in."""

from collections.abc import Awaitable, Callable
from urllib.parse import unquote_to_bytes

from warmgate.access.callers import Caller
from warmgate.access.gate import Gate
from warmgate.api.request_bodies import decompress
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.pipeline.headers import HOPS, HeaderRules
from warmgate.pipeline.model_calls import ModelCalls
from warmgate.pipeline.responder import Responder
from warmgate.pipeline.stored_objects import StoredObjects, match_object_route

_OPEN_PATHS = frozenset({b"/healthz", b"/readyz"})


class Dispatcher:
    def __init__(
        self,
        gate: Gate,
        model_calls: ModelCalls,
        stored_objects: StoredObjects,
        other_routes: Callable[[Exchange], Awaitable[None]],
        header_rules: HeaderRules,
        responder: Responder,
        max_body: int,
    ) -> None:
        self._gate = gate
        self._model_calls = model_calls
        self._stored_objects = stored_objects
        self._other_routes = other_routes
        self._header_rules = header_rules
        self._responder = responder
        self._max_body = max_body

    def screen(self, exchange: Exchange) -> None:
        self._hops(exchange)
        self._identify(exchange)

    def handle(self, exchange: Exchange) -> None:
        dialect, headers = MODEL_ROUTES.get(exchange.path), exchange.headers
        if dialect is None or exchange.method != b"POST" or b"content-encoding" in headers or HOPS in headers:
            self._responder.defer(exchange, self._handle_any(exchange))
            return
        # The common case of `_handle_any`, without the cost of a task.
        try:
            caller = self._gate.identify(exchange)
            if caller.allowance is not None:
                caller.allowance.take(exchange)
            self._model_calls.serve(exchange, dialect, caller, self._header_rules.first_hop)
        except ApiError as error:
            self._responder.refuse(exchange, error)

    def refuse(self, exchange: Exchange, error: ApiError) -> None:
        self._responder.refuse(exchange, error)

    async def _handle_any(self, exchange: Exchange) -> None:
        hops, caller = self._hops(exchange), self._identify(exchange)
        if exchange.done:
            return
        if caller is not None and caller.allowance is not None:
            caller.allowance.take(exchange)
        if caller is not None or exchange.path not in _OPEN_PATHS:
            await decompress(exchange, self._max_body)
        if exchange.done:
            return
        if caller is not None and (dialect := MODEL_ROUTES.get(exchange.path)) is not None:
            _check_method(exchange, (b"POST",))
            self._model_calls.serve(exchange, dialect, caller, hops)
        elif caller is not None and (route := match_object_route(exchange.path)) is not None:
            _check_method(exchange, route.methods)
            headers = self._header_rules.to_upstream(exchange.headers) + hops
            await self._stored_objects.serve(exchange, route, caller.tenant, headers)
        else:
            await self._other_routes(exchange)

    def _hops(self, exchange: Exchange) -> bytes:
        hops = exchange.headers.get(HOPS)
        return self._header_rules.first_hop if hops is None else self._header_rules.next_hop(hops)

    def _identify(self, exchange: Exchange) -> Caller | None:
        """None on the routes that belong to no tenant."""
        if exchange.path in _OPEN_PATHS:
            return None
        if _is_admin_path(exchange.path):
            self._gate.require_admin(exchange)
            return None
        return self._gate.identify(exchange)


def _is_admin_path(path: bytes) -> bool:
    """The routes behind this one see the path with its escapes undone, so the check must too."""
    return unquote_to_bytes(path).startswith(b"/admin")


def _check_method(exchange: Exchange, allowed: tuple[bytes, ...]) -> None:
    if exchange.method not in allowed:
        names = b", ".join(allowed)
        raise ApiError(
            405, "method_not_allowed", f"This route takes {names.decode()}.", headers=b"allow: %b\r\n" % names
        )
