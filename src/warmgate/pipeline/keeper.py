"""Decides for how long an answer is kept, and stores it."""

import math
import random
from collections.abc import Callable

from warmgate.cache.entries import pack_entry
from warmgate.cache.tiers import Tiers
from warmgate.core.labels import Label
from warmgate.core.units import BYTES_PER_TOKEN
from warmgate.dialects.embeddings import count_vectors
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.relay_context import Answer
from warmgate.stores.disk_cache import Record


class Keeper:
    # For so long, an answer that is not worth keeping is still kept for the other nodes that wait for it.
    handover_seconds = 0.0

    def __init__(self, tiers: Tiers, wall: Callable[[], float]) -> None:
        self._tiers = tiers
        self._wall = wall
        self._random = random.Random().random

    def keep(self, keyed: KeyedCall, label: Label, answer: Answer, longest: float = math.inf) -> float | None:
        """When it expires, if it is an answer and was stored."""
        if answer.status != 200:
            self._keep_refusal(keyed, label, answer)
            return None
        if keyed.vectors and count_vectors(answer.body) != keyed.vectors:
            return None
        cost = answer.tokens or estimate_tokens(keyed, answer.body)
        # A hit hands out a Response's id, which must not outlive the gateway's record of it.
        longest = (keyed.call.leaves_turn and keyed.call.plan.responses_ttl) or longest
        headers = answer.headers + keyed.key_header
        return self.store(keyed, keyed.key, label, headers, answer.body, cost, longest)

    def store(
        self,
        keyed: KeyedCall,
        key: bytes,
        label: Label,
        headers: bytes,
        body: bytes,
        cost: int,
        longest: float = math.inf,
    ) -> float | None:
        settings, asked = keyed.route.cache, keyed.controls.ttl
        # Jitter keeps entries that were stored together from expiring together. It only ever shortens.
        ttl = (settings.ttl if asked is None else asked) * (1 - settings.ttl_jitter * self._random())
        if ttl > 0 and len(body) <= settings.max_entry:
            now, life = self._wall(), ttl + keyed.route.grace
            if life > longest:
                ttl, life = min(ttl, longest), longest
            entry = pack_entry(now, now + ttl, settings.ttl, 200, headers, body)
            if (trial := keyed.route.trial) is None:
                self._tiers.put(Record(key, entry, now + life, float(cost), label))
            elif trial.adopt(key):  # in memory only, from where a rollback removes it at once
                self._tiers.memory.set(key, entry, life, cost=cost, label=label)
            return now + life
        return None

    def _keep_refusal(self, keyed: KeyedCall, label: Label, answer: Answer) -> None:
        """In memory only, and never in place of an answer."""
        settings, memory, now = keyed.route.cache, self._tiers.memory, self._wall()
        if (ttl := settings.negative_ttl) > 0 and keyed.key not in memory:
            entry = pack_entry(now, now + ttl, settings.ttl, answer.status, answer.headers, answer.body)
            memory.set(keyed.key, entry, ttl, label=label)


def estimate_tokens(keyed: KeyedCall, body: bytes) -> int:
    """A chat stream without `include_usage` does not say what it cost. It has about a token an event."""
    written = body.count(b"\ndata:") if keyed.call.stream else len(body) // BYTES_PER_TOKEN
    return keyed.request_bytes // BYTES_PER_TOKEN + written
