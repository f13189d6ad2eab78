"""Embeddings cached by input, so that a batch sends only what is new.

- A vector's key covers all that its request's key does, but for the other inputs and the coding.
- A batch with nothing cached goes upstream, and comes back, unchanged.
- If a partial answer cannot be trusted to fit the cached vectors, the whole batch is asked instead.
"""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from warmgate.cache.chains import text_chain
from warmgate.cache.entries import Entry, unpack_entry
from warmgate.cache.keys import cache_key
from warmgate.cache.tiers import Tiers
from warmgate.core.clock import Clock
from warmgate.core.envelope import Envelope
from warmgate.core.exchange import Exchange, header_pairs
from warmgate.core.labels import Label
from warmgate.core.records import Tokens
from warmgate.core.units import KB
from warmgate.dialects.vectors import Batch, Vector, read_batch, read_vectors, write_item, write_reply
from warmgate.pipeline.accounts.savings import author_of
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.collector import Collector
from warmgate.pipeline.forwarder import Forwarder
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.relay_context import Answer
from warmgate.pipeline.responder import HIT, JSON, MISS, REPLAYED, Responder, bypassed, not_cached

_VECTORS_PER_SLICE = 8
# A small reply is also kept whole, so that a repeat is the same to the byte.
_MAX_KEPT_WHOLE = 128 * KB
_PARTIAL = b"cache-status: warmgate; fwd=partial; detail=cached-%d-of-%d\r\n"

Input = str | list[int]


class EmbeddingBatches:
    def __init__(
        self, tiers: Tiers, forwarder: Forwarder, keeper: Keeper, responder: Responder, clock: Clock
    ) -> None:
        self._tiers = tiers
        self._forwarder = forwarder
        self._keeper = keeper
        self._responder = responder
        self._clock = clock

    def take(self, exchange: Exchange, keyed: KeyedCall) -> bool:
        call = keyed.call
        if call.ticket.dialect.api != "embeddings" or call.envelope is None:
            return False
        if (batch := read_batch(call.envelope)) is not None:
            self._responder.defer(exchange, self._serve(exchange, keyed, call.envelope, batch))
        return batch is not None

    async def _serve(self, exchange: Exchange, keyed: KeyedCall, envelope: Envelope, batch: Batch) -> None:
        shared = envelope.canonical({"input", "encoding_format", *keyed.route.cache.ignore_fields})
        base = cache_key(keyed.call.ticket.scope, keyed.route.fingerprint, keyed.controls.namespace, shared)
        keys = [cache_key(base, b"", b"", msgspec.json.encode(each)) for each in batch.inputs]
        cached = {} if keyed.controls.no_cache else await self._look_up(keyed, list(dict.fromkeys(keys)))
        missing = {key: each for key, each in zip(keys, batch.inputs, strict=True) if key not in cached}
        if not (
            cached and await self._serve_in_part(exchange, keyed, envelope, batch, keys, cached, missing)
        ):
            status = bypassed("no-cache") if keyed.controls.no_cache else MISS
            reply, body, _ = await self._ask(exchange, keyed, status, keys, batch.inputs)
            exchange.respond(reply.status, reply.headers, body)

    async def _look_up(self, keyed: KeyedCall, keys: list[bytes]) -> dict[bytes, Entry]:
        values, now = await self._tiers.load(keys), self._clock.wall()
        max_age, ttl = keyed.controls.max_age, keyed.route.cache.ttl
        entries = ((key, unpack_entry(value)) for key, value in zip(keys, values, strict=True) if value)
        return {
            key: entry
            for key, entry in entries
            if entry.seconds_left(now, ttl) > 0 and (max_age is None or now - entry.stored_at < max_age)
        }

    async def _serve_in_part(
        self,
        exchange: Exchange,
        keyed: KeyedCall,
        envelope: Envelope,
        batch: Batch,
        keys: list[bytes],
        cached: dict[bytes, Entry],
        missing: dict[bytes, Input],
    ) -> bool:
        vectors = {key: _vector_in(entry) for key, entry in cached.items()}
        if missing:
            inputs, status = (
                list(missing.values()),
                _PARTIAL % (sum(key in cached for key in keys), len(keys)),
            )
            reply, body, fresh = await self._ask(
                exchange, _narrowed(keyed, envelope, inputs), status, list(missing), inputs
            )
            if reply.status not in (200, 400):
                exchange.respond(reply.status, reply.headers, body)
                return True
            if fresh is None:  # a 400 may name an input by its place, which must be that in the whole batch
                return False
            vectors.update(zip(missing, fresh, strict=True))
            headers = reply.headers
        else:
            headers = self._hit_headers(keyed, list(cached.values()))
        whole = await _assemble([vectors[key] for key in keys], batch.as_base64)
        if whole is not None:
            if (tab := keyed.call.tab) is not None:
                tab.saved = Tokens(sum(vectors[key].tokens for key in keys if key in cached))
                tab.target = author_of(keyed.route, headers)
            exchange.respond(200, headers, whole)
        return whole is not None

    async def _ask(
        self, exchange: Exchange, keyed: KeyedCall, status: bytes, keys: list[bytes], inputs: Sequence[Input]
    ) -> tuple[Collector, bytes, list[Vector] | None]:
        """The upstream's reply, and its vectors, now stored, if they are this model's and all there."""
        if keyed.controls.only_if_cached or exchange.done:
            raise not_cached()
        reply, purges = Collector(exchange.head, b""), self._tiers.purges
        self._forwarder.share(reply, keyed, status, self._keep_whole)
        body = await reply.collect(on_behalf_of=exchange)
        is_own = reply.status == 200 and reply.header(b"x-warmgate-fallback") is None
        vectors = read_vectors(body, inputs) if is_own else None
        upstream = reply.header(b"x-warmgate-upstream") or b""
        is_stored = (
            bool(self._keeper.handover_seconds) and reply.header(b"age") is not None
        )  # by the node that made the call
        for at, vector in enumerate(() if is_stored else vectors or ()):
            if at % _VECTORS_PER_SLICE == _VECTORS_PER_SLICE - 1:
                await asyncio.sleep(0)
            label = Label(keyed.call.ticket.tenant, keyed.route.name, text_chain(inputs[at]))
            if self._tiers.was_purged(keys[at], label, purges):
                continue
            details = b"upstream: %b\r\ntokens: %d\r\nmodel: %b\r\n" % (upstream, vector.tokens, vector.model)
            self._keeper.store(keyed, keys[at], label, details, vector.embedding, vector.tokens or 1)
        return reply, body, vectors

    def _keep_whole(self, keyed: KeyedCall, label: Label, answer: Answer) -> None:
        if keyed.request_bytes and len(answer.body) <= _MAX_KEPT_WHOLE:
            self._keeper.keep(keyed, label, answer)
        elif (seconds := self._keeper.handover_seconds) and answer.status == 200:
            self._keeper.keep(keyed, label, answer, seconds)

    def _hit_headers(self, keyed: KeyedCall, entries: list[Entry]) -> bytes:
        oldest = min(entries, key=lambda entry: entry.stored_at)
        age = max(self._clock.wall() - oldest.stored_at, 0)
        took = (self._clock.monotonic() - keyed.call.arrived) * 1000
        upstream = b"x-warmgate-upstream: %b\r\n" % dict(header_pairs(oldest.headers))[b"upstream"]
        return JSON + upstream + HIT + REPLAYED % (age, took, self._responder.new_id())


def _vector_in(entry: Entry) -> Vector:
    details = dict(header_pairs(entry.headers))
    return Vector(entry.body, int(details[b"tokens"]), details[b"model"])


def _narrowed(keyed: KeyedCall, envelope: Envelope, inputs: list[Input]) -> KeyedCall:
    """The same call for some of its inputs. Identical ones share a flight, but it is not stored whole."""
    body = msgspec.json.encode({**envelope.fields, "input": inputs})
    key = cache_key(
        keyed.call.ticket.scope, keyed.route.fingerprint, b"part:" + keyed.controls.namespace, body
    )
    return replace(keyed, call=replace(keyed.call, envelope=Envelope(body)), key=key, request_bytes=0)


async def _assemble(vectors: list[Vector], as_base64: bool) -> bytes | None:
    items, kind = [], vectors[0].kind()
    for at, vector in enumerate(vectors):
        if at % _VECTORS_PER_SLICE == _VECTORS_PER_SLICE - 1:
            await asyncio.sleep(0)
        if vector.kind() != kind:
            return None
        try:
            items.append(write_item(at, vector, as_base64))
        except ValueError:
            return None
    return write_reply(items, vectors)
