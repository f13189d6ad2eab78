"""The request path of a model call: from the cache if that is right, and otherwise to an upstream."""

import asyncio
from binascii import hexlify
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct

from warmgate.access.callers import Caller
from warmgate.cache.controls import NO_CONTROLS, Controls, from_headers, with_body_field
from warmgate.cache.eligibility import mentions_stored_file, sampling_reason
from warmgate.cache.keys import MAX_SHORTCUT_BODY, Shortcuts, cache_key, request_scope
from warmgate.cache.shapes import PLAIN, shape_of
from warmgate.core.clock import Sweeper
from warmgate.core.config.structured import ShapingConfig
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange, Head
from warmgate.core.provider_ids import ProviderId
from warmgate.core.records import MAX_RECORDED_NAME, StageName
from warmgate.dialects.conversation import Conversation
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.issued_reasoning import latest_encrypted_in
from warmgate.pipeline.accounts.repeats import Repeat
from warmgate.pipeline.accounts.tab import Tab, lapping
from warmgate.pipeline.admission import rank_of
from warmgate.pipeline.bindings import Bindings, history_in, prefer_sealer
from warmgate.pipeline.cached_calls import CachedCalls
from warmgate.pipeline.call import Call, KeyedCall, Ticket
from warmgate.pipeline.counting import ESTIMATED, estimate
from warmgate.pipeline.documents.grounder import Grounded, Grounder
from warmgate.pipeline.edited_exchange import EditedExchange, edited
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.headers import HeaderRules
from warmgate.pipeline.long_requests import SHORT_BYTES, is_laborious, work_ahead
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.responder import REQUEST_ID, Responder, bypassed, not_cached
from warmgate.pipeline.structured.shaping import Shaping
from warmgate.pipeline.structured.terms import Terms
from warmgate.routing.choices import Choice
from warmgate.routing.conditions import Liken, Likeness
from warmgate.routing.models import ModelTable
from warmgate.routing.plans import Plan
from warmgate.routing.prompts import session_in, session_of
from warmgate.routing.routes import Route
from warmgate.structured.contracts import Contract
from warmgate.structured.demands import DEMANDING_FIELDS
from warmgate.structured.shaping import SHAPING_FIELDS, take_options
from warmgate.structured.wishes import NO_WISHES, wishes_in

# For a count that no upstream can make.
_ESTIMATE = Plan()
_OWN_FIELDS = SHAPING_FIELDS | {"cache"}

T = TypeVar("T")


class _Arrival(Struct):
    """A request that has been read, on its way to being keyed or sent."""

    exchange: Exchange
    call: Call
    envelope: Envelope  # as it came; the call's own may be filled in or restated
    controls: Controls
    body: bytes
    only_to_store: bool
    reason: str | None = None  # to bypass the cache


class ModelCalls:
    def __init__(
        self,
        generation: int,
        models: ModelTable,
        shortcuts: Shortcuts[Repeat],
        cached_calls: CachedCalls,
        prewarmer: Prewarmer | None,
        forwarder: Forwarder,
        bindings: Bindings,
        grounder: Grounder,
        terms: Terms,
        shaping: ShapingConfig,
        header_rules: HeaderRules,
        responder: Responder,
        sweeper: Sweeper,
    ) -> None:
        self.generation = generation
        self.liken: Liken | None = None  # set where rules have examples
        self._models = models
        self._shortcuts = shortcuts
        self._cached_calls = cached_calls
        self._prewarmer = prewarmer
        self._forwarder = forwarder
        self.books = forwarder.books
        self._bindings = bindings
        self._grounder = grounder
        self._terms = terms
        self._shaping = shaping
        self._header_rules = header_rules
        self._responder = responder
        self._sweeper = sweeper
        self._then, self._guard = sweeper.turn.then, responder.guard
        self._monotonic = sweeper.clock.monotonic

    def ticket_for(self, head: Head, dialect: Dialect, caller: Caller, hops: bytes) -> Ticket:
        passed, wishes = self._header_rules.to_upstream(head.headers), wishes_in(head.headers)
        # Callers who wish differently must not share a flight.
        keyed = passed if wishes is NO_WISHES else passed + repr(wishes).encode()
        tracestate = head.headers.get(b"tracestate")
        return Ticket(
            dialect,
            caller.tenant,
            b"POST",
            dialect.path,
            head.query,
            passed + hops,
            request_scope(caller.tenant, head.path, head.query, keyed),
            from_headers(head.headers),
            caller.allowance,
            session_in(head.headers),
            rank_of(caller.priority, head.headers),
            self.generation,
            wishes,
            caller.key_id,
            head.headers.get(b"traceparent", b""),
            b"tracestate: %b\r\n" % tracestate if tracestate else b"",
        )

    def serve(self, exchange: Exchange, ticket: Ticket, only_to_store: bool = False) -> None:
        """Raises ApiError."""
        arrived, body = self._monotonic(), exchange.body
        if ticket.controls is None and len(body) <= MAX_SHORTCUT_BODY:
            repeat, allowance = self._shortcuts.keys.get((ticket.scope, body)), ticket.allowance
            if (
                repeat is not None
                and (allowance is None or allowance is repeat.cleared or repeat.is_allowed_to(allowance))
                and self._cached_calls.replay(exchange, ticket, repeat, arrived)
            ):
                return
        self.read_and_serve(exchange, self.books.open(exchange, ticket, arrived), only_to_store)

    def read_and_serve(self, exchange: Exchange, tab: Tab, only_to_store: bool = False) -> None:
        """The whole path, with no shortcut. Raises ApiError."""
        ticket = tab.ticket
        body, exchange.body = exchange.body, b""  # the exchange may outlive its need of the body by minutes
        envelope, controls, dialect = Envelope(body), ticket.controls or NO_CONTROLS, ticket.dialect
        fields = envelope.fields
        stream = "stream" in fields and dialect.generates and bool(envelope.read("stream", bool))
        tab.is_stream = stream
        named = self._resolve(envelope, tab)
        if not _OWN_FIELDS.isdisjoint(fields):
            if "cache" in fields:
                controls = with_body_field(controls, envelope.pop("cache"))
            if dialect.is_conversation and (options := take_options(envelope, dialect.api, stream)):
                shaping = Shaping(self._shaping, dialect.api, ticket.tenant, options, exchange.head.headers)
                exchange = edited(exchange, shaping, self._sweeper, self._responder)
        call = Call(ticket, _ESTIMATE, envelope, stream, tab.arrived, tab)
        arrival = _Arrival(exchange, call, envelope, controls, body, only_to_store)
        if isinstance(named, Choice):
            self._choose(arrival, named)
        else:
            self._plan(arrival, named, named)

    def _resolve(self, envelope: Envelope, tab: Tab) -> Route | Choice:
        allowance = tab.ticket.allowance
        try:
            named = self._models.resolve(envelope.fields.get("model"))
        except ApiError:
            name = envelope.read("model", str) or ""
            tab.model = name[:MAX_RECORDED_NAME]
            if name and allowance is not None:
                allowance.check_model(name)  # or the refusal would list models that this key may not use
            raise
        route = named.arms[0].usual if isinstance(named, Choice) else named
        tab.model, tab.entry = route.name[:MAX_RECORDED_NAME], route.entry
        if allowance is not None and allowance.restricts_models:
            allowance.check_model(route.name)
            if envelope.has("models"):  # OpenRouter's own fallbacks, which would go round the list
                message = "This key is limited to some models, so it may not send `models`."
                raise ApiError(403, "model_not_allowed", message, param="models")
        return named

    def _choose(self, arrival: _Arrival, choice: Choice) -> None:
        ticket, envelope, now = arrival.call.ticket, arrival.envelope, arrival.call.arrived
        conversation = Conversation(envelope, session_of(envelope, ticket.session))
        if choice.rules is not None and choice.rules.needs_peers(conversation):
            asking = partial(choice.rules.ask_peers, conversation, ticket.tenant, now)
            self._after(arrival, asking, lambda _: self._choose_for(arrival, choice, conversation))
        else:
            self._choose_for(arrival, choice, conversation)

    def _choose_for(self, arrival: _Arrival, choice: Choice, conversation: Conversation) -> None:
        ticket, now = arrival.call.ticket, arrival.call.arrived

        def go_on(likeness: Likeness | None) -> None:
            self._plan(
                arrival, choice, choice.choose(ticket.dialect, conversation, ticket.tenant, now, likeness)
            )

        if self.liken is not None and choice.needs_likeness(conversation, ticket.tenant, now):
            self._after(
                arrival, partial(self.liken, ticket.tenant, conversation.last_user_text), go_on, "similar"
            )
        else:
            go_on(None)

    def _plan(self, arrival: _Arrival, named: Route | Choice, route: Route) -> None:
        call, envelope = arrival.call, arrival.envelope
        dialect, fields = call.ticket.dialect, envelope.fields
        if (plan := route.plans.get(dialect)) is not None:
            call.plan = plan
        elif not dialect.counts_tokens:
            raise route.unsupported(dialect)
        ids: Sequence[ProviderId] = ()
        if not dialect.notable_fields.isdisjoint(fields):
            ids, call.leaves_objects = dialect.references(envelope), dialect.leaves_objects(envelope)
            arrival.reason = (
                "stateful" if any(each.is_read for each in ids) else dialect.bypass_reason(envelope)
            )
            call.may_be_copied = arrival.reason is None
        go_on = self._route if DEMANDING_FIELDS.isdisjoint(fields) else self._agree_terms
        if dialect.is_conversation and (ids or self._grounder.may_be_needed(call, route, arrival.body)):
            go_on = self._ground
        if ((call.plan.may_be_bound or named is not route) and _holds_encrypted(call, envelope)) or (
            ids and self._bindings.needs_a_look(ids)
        ):
            routes = [route, *named.routes()] if isinstance(named, Choice) else [route]
            self._after(arrival, partial(self._bindings.bind, call, ids, routes), partial(go_on, arrival))
        else:
            go_on(arrival, route)

    def _ground(self, arrival: _Arrival, route: Route) -> None:
        call = arrival.call

        def go_on(grounded: Grounded | None) -> None:
            if grounded is not None and call.envelope is not None:
                arrival.exchange = edited(arrival.exchange, grounded.citing, self._sweeper, self._responder)
                namespace = b"%b\0%b" % (arrival.controls.namespace, grounded.revision)
                arrival.controls = arrival.controls._replace(namespace=namespace)
                if arrival.reason == "live-tools":  # `file_search` may have been the only one
                    arrival.reason = call.ticket.dialect.bypass_reason(call.envelope)
                    call.may_be_copied = arrival.reason is None and not call.is_bound
            self._agree_terms(arrival, route)

        assert call.envelope is not None
        # A history that has been filled in may hold files of its own.
        body = arrival.body if call.envelope is arrival.envelope else call.envelope.body()
        if self._grounder.may_be_needed(call, route, body):
            self._after(arrival, partial(self._grounder.ground, call, route), go_on, "documents")
        else:
            go_on(None)

    def _agree_terms(self, arrival: _Arrival, route: Route) -> None:
        call = arrival.call

        def go_on(contract: Contract | None) -> None:
            if contract is not None:
                self._terms.apply(call, contract, route)
            self._route(arrival, route)

        is_checked = route.structured.check and call.ticket.dialect.is_conversation
        found = self._terms.contract_for(call) if is_checked else None
        if isinstance(found, asyncio.Future):
            self._after(arrival, partial(asyncio.shield, found), go_on, "schema")
        else:
            go_on(found)

    def _after(
        self,
        arrival: _Arrival,
        wait: Callable[[], Awaitable[T]],
        go_on: Callable[[T], None],
        stage: StageName = "cache",
    ) -> None:
        async def work() -> None:
            with lapping(arrival.call.tab, stage):
                result = await wait()
            if not arrival.exchange.done:
                go_on(result)

        self._responder.defer(arrival.exchange, work())

    def _route(self, arrival: _Arrival, route: Route) -> None:
        """To the cache, unless there is a reason to bypass it."""
        exchange, call, controls, body = arrival.exchange, arrival.call, arrival.controls, arrival.body
        ticket, envelope, reason = call.ticket, call.envelope, arrival.reason
        assert envelope is not None
        if call.plan is _ESTIMATE:
            reason = "estimated"
        elif call.plan.may_be_bound and call.plan.stages and not call.is_bound:
            prefer_sealer(call, history_in(envelope))
        reason = reason or _bypass_reason(ticket.dialect, envelope, route, controls)
        if reason is None:
            shape, ignored = PLAIN, route.cache.ignore_fields
            if "stream" in envelope.fields and ticket.dialect.is_conversation:
                shape, ignored = shape_of(envelope, ignored)
            if not mentions_stored_file(canonical := envelope.canonical(ignored)):
                key = cache_key(ticket.scope, route.fingerprint, controls.namespace, canonical, shape)
                # Purging one key would leave a batch's vectors behind, so embeddings do not name theirs.
                is_named = ticket.dialect.api != "embeddings"
                named = b"x-warmgate-cache-key: %b\r\n" % hexlify(key) if is_named else b""
                keyed = KeyedCall(call, key, named, route, controls, len(body))
                self._then(self._guard, exchange, self._serve_keyed, exchange, keyed, body)
                return
            reason = "stateful"
        if arrival.only_to_store:
            raise ApiError(400, "not_cacheable", f"This request bypasses the cache ({reason}).")
        if controls.only_if_cached:
            raise not_cached()
        if (len(body) > SHORT_BYTES or call.turn is not None) and is_laborious(call):
            go_on = partial(self._pass_on, exchange, call, reason)
            self._responder.defer(exchange, work_ahead(exchange, call, go_on))
        else:
            self._then(self._guard, exchange, self._pass_on, exchange, call, reason)

    def _pass_on(self, exchange: Exchange, call: Call, reason: str) -> None:
        if call.plan is _ESTIMATE:
            marks = bypassed(reason) + REQUEST_ID % self._responder.new_id()
            exchange.respond(200, ESTIMATED + marks, estimate(call.ticket.dialect.api, call.wordings()))
        else:
            self._forwarder.forward(exchange, call, bypassed(reason))

    def _serve_keyed(self, exchange: Exchange, keyed: KeyedCall, body: bytes) -> None:
        if self._prewarmer is not None:
            # It has to see every request, so no shortcut is learned.
            self._prewarmer.observe(keyed)
            self._cached_calls.serve(exchange, keyed)
        elif (
            self._cached_calls.serve(exchange, keyed)
            and len(body) <= MAX_SHORTCUT_BODY
            and not (keyed.route.is_chosen or isinstance(exchange, EditedExchange))
            and (tab := keyed.call.tab) is not None
        ):
            self._shortcuts.learn(
                keyed.call.ticket.scope, body, self.books.repeat_of(tab, keyed.route.name, keyed.key)
            )


def _holds_encrypted(call: Call, envelope: Envelope) -> bool:
    return call.ticket.dialect.api == "responses" and any(latest_encrypted_in(history_in(envelope)))


def _bypass_reason(dialect: Dialect, envelope: Envelope, route: Route, controls: Controls) -> str | None:
    when = route.cache.when
    if when == "never":
        return "disabled"
    if controls.no_store:
        return "no-store"
    if not dialect.generates:
        return None
    return "live-tools" if route.searches else sampling_reason(envelope, when)
