"""The request path of a model call: from the cache if that is right, and otherwise to an upstream."""

from collections.abc import Sequence

from warmgate.access.callers import Caller
from warmgate.access.owners import Owners
from warmgate.cache.chains import request_chain
from warmgate.cache.controls import NO_CONTROLS, Controls, from_headers, with_body_field
from warmgate.cache.eligibility import mentions_stored_file, sampling_reason
from warmgate.cache.entries import unpack_entry
from warmgate.cache.keys import MAX_SHORTCUT_BODY, Shortcuts, cache_key, raw_digest, request_scope
from warmgate.cache.store import Store
from warmgate.core.clock import Clock
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.labels import Label
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.pipeline.call import Call
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.responder import MISS, Responder, bypassed
from warmgate.routing.models import ModelTable, Route

_HIT = b"%bcache-status: warmgate; hit; detail=exact\r\nage: %d\r\n%bserver-timing: warmgate;dur=%.3f\r\n"
_NOT_CACHED = b"cache-status: warmgate; fwd=miss; detail=only-if-cached\r\nx-should-retry: false\r\n"


class ModelCalls:
    def __init__(
        self,
        models: ModelTable,
        store: Store,
        forwarder: Forwarder,
        owners: Owners,
        header_rules: HeaderRules,
        responder: Responder,
        clock: Clock,
    ) -> None:
        self._models = models
        self._store = store
        self._forwarder = forwarder
        self._owners = owners
        self._header_rules = header_rules
        self._responder = responder
        self._monotonic, self._wall = clock
        self._shortcuts = Shortcuts()

    def serve(self, exchange: Exchange, dialect: Dialect, caller: Caller, hops: bytes) -> None:
        """Raises ApiError."""
        arrived = self._monotonic()
        headers, body = exchange.headers, exchange.body
        passed = self._header_rules.to_upstream(headers)
        scope = request_scope(caller.tenant_bytes, exchange.path, exchange.query, passed)
        controls, digest = NO_CONTROLS, None
        if b"cache-control" in headers or b"x-warmgate-ttl" in headers:
            controls = from_headers(headers)
        elif len(body) <= MAX_SHORTCUT_BODY:
            digest = raw_digest(scope, body)
            if (known := self._shortcuts.get(digest)) and self._replay(exchange, known, None, arrived):
                return

        exchange.body = b""  # the exchange may outlive its need of the body by minutes
        envelope = Envelope(body)
        if "cache" in envelope.fields:
            controls, digest = with_body_field(controls, envelope.pop("cache")), None
        route = self._models.resolve(envelope.fields.get("model"))
        if (targets := route.targets.get(dialect.api)) is None:
            raise route.unsupported(dialect.api)
        stream = "stream" in envelope.fields and dialect.generates and bool(envelope.read("stream", bool))
        call = Call(dialect, caller.tenant, targets, exchange.query, passed + hops, envelope, stream)

        references = dialect.references(envelope)
        reason = "stateful" if references else _bypass_reason(dialect, envelope, route, controls)
        if reason is None and mentions_stored_file(
            canonical := envelope.canonical(route.cache.ignore_fields)
        ):
            reason = "stateful"
        if reason is not None:
            self._bypass(exchange, call, reason, controls, references, arrived)
            return

        key = cache_key(scope, route.fingerprint, controls.namespace, canonical)
        if not controls.no_cache and self._replay(exchange, key, controls.max_age, arrived):
            if digest is not None:
                self._shortcuts.learn(digest, key)
        elif controls.only_if_cached:
            raise _not_cached()
        elif controls.no_cache or not self._forwarder.join(exchange, key, arrived):
            status = bypassed("no-cache") if controls.no_cache else MISS
            ttl = route.cache.ttl if controls.ttl is None else controls.ttl
            label = Label(caller.tenant, route.name, request_chain(envelope))
            self._forwarder.fill(exchange, call, status, arrived, key, ttl, label)

    def _replay(self, exchange: Exchange, key: bytes, max_age: float | None, arrived: float) -> bool:
        entry = self._store.get(key)
        if entry is None:
            return False
        stored_at, headers, body = unpack_entry(entry)
        age = self._wall() - stored_at
        if max_age is not None and age >= max_age:
            return False
        took = (self._monotonic() - arrived) * 1000
        exchange.respond(
            200, _HIT % (headers, age if age > 0 else 0, self._responder.request_id(), took), body
        )
        return True

    def _bypass(
        self,
        exchange: Exchange,
        call: Call,
        reason: str,
        controls: Controls,
        references: Sequence[ProviderId],
        arrived: float,
    ) -> None:
        if controls.only_if_cached:
            raise _not_cached()
        if references:
            self._responder.defer(exchange, self._forward_to_issuer(exchange, call, references, arrived))
        else:
            self._forwarder.forward(exchange, call, bypassed(reason), arrived)

    async def _forward_to_issuer(
        self, exchange: Exchange, call: Call, references: Sequence[ProviderId], arrived: float
    ) -> None:
        ownership = await self._owners.find(references, call.tenant)
        if ownership is not None:
            call.targets = tuple(each for each in call.targets if each.upstream.name == ownership.upstream)
            if not call.targets:
                message = (
                    f"The request continues from the upstream `{ownership.upstream}`, which lacks this model."
                )
                raise ApiError(400, "wrong_upstream", message, param="model")
        call.conversations = [each for each in references if each.kind == "conversation"]
        if not exchange.done:
            self._forwarder.forward(exchange, call, bypassed("stateful"), arrived)


def _bypass_reason(dialect: Dialect, envelope: Envelope, route: Route, controls: Controls) -> str | None:
    when = route.cache.when
    if when == "never":
        return "disabled"
    if controls.no_store:
        return "no-store"
    if not dialect.generates:
        return dialect.bypass_reason(envelope)
    return (
        "live-tools" if route.searches else dialect.bypass_reason(envelope) or sampling_reason(envelope, when)
    )


def _not_cached() -> ApiError:
    return ApiError(
        504, "not_cached", "No cached answer fits, and `only-if-cached` was asked.", headers=_NOT_CACHED
    )
