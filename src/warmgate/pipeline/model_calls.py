"""The request path of a model call: from the cache if that is right, and otherwise to an upstream."""

from binascii import hexlify
from collections.abc import Callable, Sequence
from functools import partial

from warmgate.access.callers import Caller
from warmgate.access.owners import Owners
from warmgate.cache.controls import NO_CONTROLS, Controls, from_headers, with_body_field
from warmgate.cache.eligibility import mentions_stored_file, sampling_reason
from warmgate.cache.keys import MAX_SHORTCUT_BODY, Shortcuts, cache_key, request_scope
from warmgate.core.clock import Clock
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.call import Call, KeyedCall, Ticket
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.responder import Responder, bypassed, not_cached
from warmgate.routing.models import ModelTable, Route


class ModelCalls:
    def __init__(
        self,
        models: ModelTable,
        shortcuts: Shortcuts,
        cached_calls: CachedCalls,
        prewarmer: Prewarmer | None,
        forwarder: Forwarder,
        owners: Owners,
        header_rules: HeaderRules,
        responder: Responder,
        clock: Clock,
    ) -> None:
        self._models = models
        self._shortcuts = shortcuts
        self._cached_calls = cached_calls
        self._prewarmer = prewarmer
        self._forwarder = forwarder
        self._owners = owners
        self._header_rules = header_rules
        self._responder = responder
        self._monotonic = clock.monotonic

    def ticket_for(self, head: Head, dialect: Dialect, caller: Caller, hops: bytes) -> Ticket:
        passed = self._header_rules.to_upstream(head.headers)
        scope = request_scope(caller.tenant, head.path, head.query, passed)
        controls = from_headers(head.headers)
        return Ticket(
            dialect,
            caller.tenant,
            b"POST",
            dialect.path,
            head.query,
            passed + hops,
            scope,
            controls,
            caller.allowance,
        )

    def serve(self, exchange: Exchange, ticket: Ticket, only_to_store: bool = False) -> None:
        """Raises ApiError."""
        arrived, body = self._monotonic(), exchange.body
        if ticket.controls is None and len(body) <= MAX_SHORTCUT_BODY:
            key = self._shortcuts.keys.get((ticket.scope, body))
            if key is not None and self._cached_calls.replay(exchange, key, arrived):
                return
        self._read_and_serve(exchange, ticket, arrived, only_to_store)

    def _read_and_serve(
        self, exchange: Exchange, ticket: Ticket, arrived: float, only_to_store: bool
    ) -> None:
        body, exchange.body = exchange.body, b""  # the exchange may outlive its need of the body by minutes
        envelope, dialect, controls = Envelope(body), ticket.dialect, ticket.controls or NO_CONTROLS
        fields = envelope.fields
        if "cache" in fields:
            controls = with_body_field(controls, envelope.pop("cache"))
        route = self._models.resolve(fields.get("model"))
        if (targets := route.targets.get(dialect.api)) is None:
            raise route.unsupported(dialect.api)
        stream = "stream" in fields and dialect.generates and bool(envelope.read("stream", bool))
        call = Call(ticket, targets, envelope, stream, arrived)

        reason = None
        if not dialect.notable_fields.isdisjoint(fields):
            ids, call.leaves_objects = dialect.references(envelope), dialect.leaves_objects(envelope)
            reason = "stateful" if any(each.is_read for each in ids) else dialect.bypass_reason(envelope)
            if ids and (reason == "stateful" or self._owners.several_tenants):
                go_on = partial(self._route, exchange, call, route, controls, reason, body, only_to_store)
                self._responder.defer(exchange, self._check_owner(exchange, call, ids, go_on))
                return
        self._route(exchange, call, route, controls, reason, body, only_to_store)

    def _route(
        self,
        exchange: Exchange,
        call: Call,
        route: Route,
        controls: Controls,
        reason: str | None,
        body: bytes,
        only_to_store: bool,
    ) -> None:
        """To the cache, unless there is a reason to bypass it."""
        ticket, envelope = call.ticket, call.envelope
        assert envelope is not None
        reason = reason or _bypass_reason(ticket.dialect, envelope, route, controls)
        if reason is None and mentions_stored_file(
            canonical := envelope.canonical(route.cache.ignore_fields)
        ):
            reason = "stateful"
        if reason is None:
            key = cache_key(ticket.scope, route.fingerprint, controls.namespace, canonical)
            # Purging one key would leave a batch's vectors behind, so embeddings do not name theirs.
            named = (
                b"" if ticket.dialect.api == "embeddings" else b"x-warmgate-cache-key: %b\r\n" % hexlify(key)
            )
            self._serve_keyed(exchange, KeyedCall(call, key, named, route, controls, len(body)), body)
        elif only_to_store:
            raise ApiError(400, "not_cacheable", f"This request bypasses the cache ({reason}).")
        elif controls.only_if_cached:
            raise not_cached()
        else:
            self._forwarder.forward(exchange, call, bypassed(reason))

    def _serve_keyed(self, exchange: Exchange, keyed: KeyedCall, body: bytes) -> None:
        if self._prewarmer is not None:
            # It has to see every request, so no shortcut is learned.
            self._prewarmer.observe(keyed)
            self._cached_calls.serve(exchange, keyed)
        elif self._cached_calls.serve(exchange, keyed) and len(body) <= MAX_SHORTCUT_BODY:
            self._shortcuts.learn(keyed.call.ticket.scope, body, keyed.key)

    async def _check_owner(
        self, exchange: Exchange, call: Call, ids: Sequence[ProviderId], go_on: Callable[[], None]
    ) -> None:
        """Refuse another tenant's ids, and keep the call with the upstream that holds the caller's own."""
        ownership = await self._owners.find(ids, call.ticket.tenant)
        if ownership is not None:
            call.targets = tuple(each for each in call.targets if each.upstream.name == ownership.upstream)
            if not call.targets:
                message = (
                    f"The request continues from the upstream `{ownership.upstream}`, which lacks this model."
                )
                raise ApiError(400, "wrong_upstream", message, param="model")
        call.conversations = [each for each in ids if each.kind == "conversation"]
        if not exchange.done:
            go_on()


def _bypass_reason(dialect: Dialect, envelope: Envelope, route: Route, controls: Controls) -> str | None:
    when = route.cache.when
    if when == "never":
        return "disabled"
    if controls.no_store:
        return "no-store"
    if not dialect.generates:
        return None
    return "live-tools" if route.searches else sampling_reason(envelope, when)
