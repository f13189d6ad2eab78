"""One run of the steps through a real cache of one size, matching up to one tier."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from warmgate.app.caching import MemoryShares
from warmgate.app.replay.steps import Step
from warmgate.cache import Cache
from warmgate.cache.entries import ENTRY_HEADER, pack_entry
from warmgate.cache.shapes import SHAPES
from warmgate.core.config.schema import CacheConfig
from warmgate.core.config.similar import MATCHES, Match
from warmgate.core.labels import Label
from warmgate.pipeline.similar.search import threshold_of
from warmgate.similar.neighbours import partition_of
from warmgate.similar.questions import Found, Held, Questions
from warmgate.similar.text import Question
from warmgate.similar.text.rules import Rules

if TYPE_CHECKING:
    from warmgate.similar.vectors import VectorIndex

_NEIGHBOURS = 8


class Prediction(Struct):
    match: Match
    memory: int
    hits: dict[str, int]  # by the tier that found them
    saved_tokens: float = 0.0
    saved_cost: float = 0.0
    evictions: int = 0


class Trial:
    def __init__(
        self,
        config: CacheConfig,
        match: Match,
        memory: int,
        rules: Rules | None,
        vectors: Mapping[str, bytes],
    ) -> None:
        """`vectors` are by each question's plain text."""
        self._config = replace(config, memory=memory, persist=False)
        self._found = Prediction(match, memory, dict.fromkeys(MATCHES[: MATCHES.index(match) + 1], 0))
        self._shelf = None
        if rules is not None and match != "exact":
            self._shelf = _Shelf(rules, match, config.similar.max_questions, vectors)
        self._random = random.Random(0).random
        self._now = 0.0

    def run(self, steps: Sequence[Step]) -> Prediction:
        """`steps` are in order of time."""
        config, self._now = self._config, steps[0].time
        room = MemoryShares.of(config).entries
        # The answers are not known, so neither is how well they compress.
        cache = Cache(room, None, config.policy, growth=config.slab_growth, compress=False, clock=self._clock)
        try:
            for step in steps:
                self._now = step.time
                if step.keys:
                    self._take(cache, step)
            self._found.evictions = cache.stats().evictions
        finally:
            cache.close()
        return self._found

    def _clock(self) -> float:
        return self._now

    def _take(self, cache: Cache, step: Step) -> None:
        missing = [key for key in step.keys if not self._is_held(cache, key, step)]
        if not missing:
            self._found.hits["exact"] += 1
        elif self._shelf is not None and step.question is not None and not step.controls.no_cache:
            for found in self._shelf.matches(step, step.question):
                if found.score >= step.controls.threshold and self._is_held(cache, found.held.stem, step):
                    self._shelf.touch(found.held)
                    self._found.hits[found.tier] += 1
                    missing = []
                    break
        share = 1 - len(missing) / len(step.keys)
        self._found.saved_tokens += step.worth.tokens * share
        self._found.saved_cost += (step.worth.cost or 0.0) * share
        for key in missing:
            self._store(cache, key, step)

    def _is_held(self, cache: Cache, key: bytes, step: Step) -> bool:
        if step.controls.no_cache:
            return False
        entries, max_age = (
            filter(None, (cache.get(key + shape) for shape in step.shapes)),
            step.controls.max_age,
        )
        return any(
            max_age is None or self._now - ENTRY_HEADER.unpack_from(each)[0] <= max_age for each in entries
        )

    def _store(self, cache: Cache, key: bytes, step: Step) -> None:
        settings, asked, now = step.settings, step.controls.ttl, self._now
        ttl = (settings.ttl if asked is None else asked) * (1 - settings.ttl_jitter * self._random())
        if ttl > 0 and step.worth.size <= settings.max_entry:
            entry = pack_entry(now, now + ttl, settings.ttl, 200, b"", bytes(step.worth.size))
            cache.set(key + step.shapes[0], entry, ttl, cost=max(step.worth.tokens / len(step.keys), 1))
            if self._shelf is not None and step.question is not None:
                self._shelf.put(Held(key, step.context, step.question, Label(), now + ttl, 0, 0.0), cache)


class _Shelf:
    """The gateway's shelf waits for threads and an embedder. This one has its vectors beforehand."""

    def __init__(self, rules: Rules, match: Match, most: int, vectors: Mapping[str, bytes]) -> None:
        self._rules, self._most, self._vectors = rules, most, vectors
        self._questions = Questions(rules, allows_typos=match != "normalized")
        self._held = self._questions.by_stem
        self._unswept: list[bytes] = []
        self._index: VectorIndex | None = None
        if match == "semantic":
            from warmgate.similar import vectors as vector_search

            self._index = vector_search.VectorIndex()

    def matches(self, step: Step, asked: Question) -> Iterator[Found]:
        reach = MATCHES.index(step.controls.match)
        for look in (self._questions.alike, self._questions.mistyped)[:reach]:
            yield from look(step.context, asked)
        if self._index is None or step.controls.match != "semantic" or asked.plain not in self._vectors:
            return
        threshold, partition = (
            threshold_of(step.settings.similar.threshold),
            partition_of(step.context, asked, b""),
        )
        for stem, cosine in self._index.nearest(partition, self._vectors[asked.plain], _NEIGHBOURS):
            held, score = self._held[stem], min(cosine, 1.0)
            if score >= threshold and self._rules.objection(held.question, asked, score) is None:
                yield Found(held, "semantic", score)

    def touch(self, held: Held) -> None:
        self._held.move_to_end(held.stem)

    def put(self, held: Held, cache: Cache) -> None:
        self._sweep(cache)
        if (earlier := self._held.get(held.stem)) is not None:
            self._remove(earlier)
        elif len(self._held) >= self._most:
            self._remove(next(iter(self._held.values())))
        self._questions.add(held)
        if self._index is not None and (vector := self._vectors.get(held.question.plain)) is not None:
            held.partition = partition_of(held.context, held.question, b"")
            self._index.add(held.partition, held.stem, vector)

    def _sweep(self, cache: Cache) -> None:
        """Two for each one added, so questions whose answers have gone do not crowd the neighbours."""
        self._unswept = self._unswept or list(self._held)
        for stem in self._unswept[-2:]:
            if stem in self._held and not any(stem + shape in cache for shape in SHAPES):
                self._remove(self._held[stem])
        del self._unswept[-2:]

    def _remove(self, held: Held) -> None:
        self._questions.remove(held)
        if self._index is not None and held.partition is not None:
            self._index.remove(held.partition, held.stem)


def predict(
    steps: Sequence[Step],
    config: CacheConfig,
    match: Match,
    sizes: Sequence[int],
    rules: Rules | None,
    vectors: Mapping[str, bytes],
) -> Iterator[Prediction]:
    """Smallest first. Once a size has evicted nothing, more memory changes nothing."""
    last: Prediction | None = None
    for memory in sorted(set(sizes)):
        if last is None or last.evictions:
            last = Trial(config, match, memory, rules, vectors).run(steps)
        yield replace(last, memory=memory)
