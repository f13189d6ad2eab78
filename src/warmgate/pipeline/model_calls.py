"""The request path of a model call: from the cache if that is right, and otherwise to an upstream."""

from collections.abc import Sequence

from warmgate.access.callers import Caller
from warmgate.access.owners import Owners
from warmgate.cache.chains import request_chain
from warmgate.cache.controls import NO_CONTROLS, Controls, from_headers, with_body_field
from warmgate.cache.eligibility import mentions_stored_file, sampling_reason
from warmgate.cache.entries import ENTRY_HEADER
from warmgate.cache.keys import MAX_SHORTCUT_BODY, Shortcuts, cache_key, request_scope
from warmgate.cache.store import Store
from warmgate.core.clock import Clock
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head
from warmgate.core.labels import Label
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.pipeline.call import Call, Ticket
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.responder import MISS, REQUEST_ID, Responder, bypassed
from warmgate.routing.models import ModelTable, Route

_HIT = (
    b"%bcache-status: warmgate; hit; detail=exact\r\nage: %d\r\nserver-timing: warmgate;dur=%.3f\r\n"
    + REQUEST_ID
)
_NOT_CACHED = b"cache-status: warmgate; fwd=miss; detail=only-if-cached\r\nx-should-retry: false\r\n"
_unpack_entry, _ENTRY_START = ENTRY_HEADER.unpack_from, ENTRY_HEADER.size


class ModelCalls:
    def __init__(
        self,
        models: ModelTable,
        store: Store,
        shortcuts: Shortcuts,
        forwarder: Forwarder,
        owners: Owners,
        header_rules: HeaderRules,
        responder: Responder,
        clock: Clock,
    ) -> None:
        self._models = models
        self._store = store
        self._shortcuts = shortcuts
        self._forwarder = forwarder
        self._owners = owners
        self._header_rules = header_rules
        self._responder = responder
        self._new_id = responder.new_id
        self._monotonic, self._wall = clock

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

    def serve(self, exchange: Exchange, ticket: Ticket) -> None:
        """Raises ApiError."""
        arrived, body = self._monotonic(), exchange.body
        if ticket.controls is None and len(body) <= MAX_SHORTCUT_BODY:
            key = self._shortcuts.get((ticket.scope, body))
            if key is not None and self._replay(exchange, key, None, arrived):
                return
        self._read_and_serve(exchange, ticket, arrived)

    def _read_and_serve(self, exchange: Exchange, ticket: Ticket, arrived: float) -> None:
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

        references: Sequence[ProviderId]
        reason, references = None, ()
        if not dialect.notable_fields.isdisjoint(fields):
            references, call.leaves_objects = dialect.references(envelope), dialect.leaves_objects(envelope)
            reason = "stateful" if references else dialect.bypass_reason(envelope)
        reason = reason or _bypass_reason(dialect, envelope, route, controls)
        if reason is None and mentions_stored_file(
            canonical := envelope.canonical(route.cache.ignore_fields)
        ):
            reason = "stateful"
        if reason is not None:
            self._bypass(exchange, call, reason, controls, references)
            return

        key = cache_key(ticket.scope, route.fingerprint, controls.namespace, canonical)
        if not controls.no_cache and self._replay(exchange, key, controls.max_age, arrived):
            if controls is NO_CONTROLS and len(body) <= MAX_SHORTCUT_BODY:
                self._shortcuts.learn(ticket.scope, body, key)
        elif controls.only_if_cached:
            raise _not_cached()
        elif controls.no_cache or not self._forwarder.join(exchange, key, arrived):
            ttl = route.cache.ttl if controls.ttl is None else controls.ttl
            label = Label(ticket.tenant, route.name, request_chain(fields))
            self._forwarder.fill(
                exchange, call, bypassed("no-cache") if controls.no_cache else MISS, key, ttl, label
            )

    def _replay(self, exchange: Exchange, key: bytes, max_age: float | None, arrived: float) -> bool:
        entry = self._store.get(key)
        if entry is None:
            return False
        stored_at, body_start = _unpack_entry(entry)
        age = self._wall() - stored_at
        if max_age is not None and age >= max_age:
            return False
        took = (self._monotonic() - arrived) * 1000
        headers = _HIT % (entry[_ENTRY_START:body_start], age if age > 0 else 0, took, self._new_id())
        exchange.respond(200, headers, entry[body_start:])
        return True

    def _bypass(
        self,
        exchange: Exchange,
        call: Call,
        reason: str,
        controls: Controls,
        references: Sequence[ProviderId],
    ) -> None:
        if controls.only_if_cached:
            raise _not_cached()
        if references:
            self._responder.defer(exchange, self._forward_to_issuer(exchange, call, references))
        else:
            self._forwarder.forward(exchange, call, bypassed(reason))

    async def _forward_to_issuer(
        self, exchange: Exchange, call: Call, references: Sequence[ProviderId]
    ) -> None:
        ownership = await self._owners.find(references, call.ticket.tenant)
        if ownership is not None:
            call.targets = tuple(each for each in call.targets if each.upstream.name == ownership.upstream)
            if not call.targets:
                message = (
                    f"The request continues from the upstream `{ownership.upstream}`, which lacks this model."
                )
                raise ApiError(400, "wrong_upstream", message, param="model")
        call.conversations = [each for each in references if each.kind == "conversation"]
        if not exchange.done:
            self._forwarder.forward(exchange, call, bypassed("stateful"))


def _bypass_reason(dialect: Dialect, envelope: Envelope, route: Route, controls: Controls) -> str | None:
    when = route.cache.when
    if when == "never":
        return "disabled"
    if controls.no_store:
        return "no-store"
    if not dialect.generates:
        return None
    return "live-tools" if route.searches else sampling_reason(envelope, when)


def _not_cached() -> ApiError:
    return ApiError(
        504, "not_cached", "No cached answer fits, and `only-if-cached` was asked.", headers=_NOT_CACHED
    )
