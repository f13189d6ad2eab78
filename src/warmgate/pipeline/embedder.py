"""Vectors for the gateway's own use, from the model that `embedder` names: batched, cached and bounded."""

import asyncio
import logging
from collections import OrderedDict
from itertools import islice

import msgspec
from blake3 import blake3

from warmgate.core.config.similar import EmbedderConfig
from warmgate.core.errors import ApiError
from warmgate.core.tasks import Tasks
from warmgate.dialects.endpoints import EMBEDDINGS
from warmgate.dialects.vectors import as_float32, read_vectors
from warmgate.pipeline.errands import Errands
from warmgate.similar.lengths import fitting_start

logger = logging.getLogger("warmgate")

MAX_WAITING = 1024
MAX_CACHED = 4096
_BATCH_TEXTS = 32
_BATCHES_AT_ONCE = 4
_PATIENCE_SECONDS = 30.0
# Its calls mix the texts of several tenants, and are no tenant's own.
_TENANT = ""

_Answer = asyncio.Future[bytes | None]


class Embedder:
    """A vector is quantized. None stands for one that could not be had."""

    def __init__(self, config: EmbedderConfig, space: bytes, errands: Errands, tasks: Tasks) -> None:
        """`space` names the model's targets. Vectors of different spaces must not be compared."""
        self.config = config
        self.space = space
        self.late = self.failed = 0
        self._errands = errands
        self._tasks = tasks
        self._cached: OrderedDict[bytes, bytes] = OrderedDict()
        self._unanswered: dict[bytes, _Answer] = {}
        self._waiting: dict[bytes, str] = {}
        self._sent_at: dict[object, float] = {}  # for each batch under way
        self._runners = 0
        self._is_failing = False

    @property
    def waiting(self) -> int:
        return len(self._unanswered)

    def fits(self, text: str) -> bool:
        return len(fitting_start(text, self.config.max_tokens)) == len(text)

    async def vector_in_time(self, tenant: str, text: str) -> bytes | None:
        """One that misses the deadline is still cached when it comes."""
        answer, now = self._ask(tenant, text), asyncio.get_running_loop().time()
        # If every batch under way is late already, so will this one be.
        if not answer.done() and now - max(self._sent_at.values(), default=now) < self.config.deadline:
            await asyncio.wait([answer], timeout=self.config.deadline)
        self.late += not answer.done()
        return answer.result() if answer.done() else None

    async def vectors(self, tenant: str, texts: list[str]) -> list[bytes | None]:
        """With no deadline."""
        vectors = []
        for start in range(0, len(texts), _BATCH_TEXTS):
            for answer in [self._ask(tenant, text) for text in texts[start : start + _BATCH_TEXTS]]:
                vectors.append(await asyncio.shield(answer))
        return vectors

    def forget(self) -> None:
        self._cached.clear()

    def _ask(self, tenant: str, text: str) -> _Answer:
        # How soon a vector comes must not tell one tenant what another has asked.
        key = blake3(f"{len(tenant)}:{tenant}{text}".encode()).digest(16)
        if (answer := self._unanswered.get(key)) is not None:
            return answer
        answer = asyncio.get_running_loop().create_future()
        if key in self._cached:
            self._cached.move_to_end(key)
            answer.set_result(self._cached[key])
        elif len(self._waiting) >= MAX_WAITING:
            self.failed += 1
            answer.set_result(None)
        else:
            self._unanswered[key], self._waiting[key] = answer, text
            if self._runners == len(self._sent_at) < _BATCHES_AT_ONCE:
                self._runners += 1
                self._tasks.spawn(self._run())
        return answer

    async def _run(self) -> None:
        runner, loop = object(), asyncio.get_running_loop()
        try:
            while batch := {key: self._waiting.pop(key) for key in list(islice(self._waiting, _BATCH_TEXTS))}:
                self._sent_at[runner] = loop.time()
                for key, vector in zip(batch, await self._embed(list(batch.values())), strict=True):
                    self._answer(key, vector)
        finally:
            self._runners -= 1
            self._sent_at.pop(runner, None)

    def _answer(self, key: bytes, vector: bytes | None) -> None:
        self._unanswered.pop(key).set_result(vector)
        if vector is None:
            self.failed += 1
            return
        self._cached[key] = vector
        if len(self._cached) > MAX_CACHED:
            self._cached.popitem(last=False)

    async def _embed(self, texts: list[str]) -> list[bytes | None]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                vectors = await self._call(texts)
        except ApiError as error:
            if error.status in (400, 413, 422) and len(texts) > 1:  # one text must not fail the others
                half = len(texts) // 2
                return await self._embed(texts[:half]) + await self._embed(texts[half:])
            self._complain(f"it answered with status {error.status} ({error.code[:100]!r})")
        except TimeoutError:
            self._complain(f"it gave no answer in {_PATIENCE_SECONDS:g} s")
        except ValueError:
            self._complain("its reply does not hold a usable vector for each text")
        else:
            self._is_failing = False
            return list(vectors)
        return [None] * len(texts)

    async def _call(self, texts: list[str]) -> list[bytes]:
        from warmgate.similar.vectors import quantized

        ticket = self._errands.ticket_for(EMBEDDINGS, _TENANT, "embedder")
        body = msgspec.json.encode({"model": self.config.model, "input": texts})
        if (vectors := read_vectors(await self._errands.run(ticket, body, "high"), texts)) is None:
            raise ValueError
        return [quantized(as_float32(vector)) for vector in vectors]

    def _complain(self, problem: str) -> None:
        if not self._is_failing:
            logger.warning("The embedder `%s` failed: %s.", self.config.model, problem)
        self._is_failing = True
