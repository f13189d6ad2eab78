"""Shares one encoder among calls, a slice at a time.

Each round serves all the small calls that are waiting, together, and then one slice of one large call.
So a small call waits for at most one such slice, and a large call is never starved.
"""

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from warmgate.core.errors import ApiError
from warmgate.engines.embedder import Encoder, Tokens
from warmgate.engines.embedding.weights import Floats
from warmgate.engines.limits import EMBEDDING_CALLS, SMALL_CALL_TOKENS, WAITING_INPUTS


class _Call:
    def __init__(self, tokens: Sequence[Tokens], dimensions: int) -> None:
        self.tokens = tokens
        # Cancelled when the caller leaves.
        self.answer: asyncio.Future[Floats] = asyncio.get_running_loop().create_future()
        self._vectors = np.empty((len(tokens), dimensions), np.float32)
        self._lacking = len(tokens)

    def fill(self, row: int, vector: Floats) -> None:
        self._vectors[row] = vector
        self._lacking -= 1
        if not self._lacking:
            self.answer.set_result(self._vectors)


_Slice = list[tuple[_Call, int]]


class Scheduler:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._thread = ThreadPoolExecutor(1)
        self._small: list[_Call] = []
        self._large: deque[tuple[_Call, Iterator[_Slice]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._free_calls = EMBEDDING_CALLS
        self._free_inputs = WAITING_INPUTS

    @contextmanager
    def place(self, inputs: int) -> Iterator[None]:
        """Hold room in the queue. A lone input is not counted, so that bulk work cannot shut queries out."""
        counted = inputs if inputs > 1 else 0
        if not self._free_calls or counted > self._free_inputs:
            raise ApiError(503, "overloaded", "The local model's queue is full. Try again shortly.")
        self._free_calls -= 1
        self._free_inputs -= counted
        try:
            yield
        finally:
            self._free_calls += 1
            self._free_inputs += counted

    async def embed(self, tokens: Sequence[Tokens]) -> Floats:
        call = _Call(tokens, self._encoder.dimensions)
        if sum(map(len, tokens)) <= SMALL_CALL_TOKENS:
            self._small.append(call)
        else:
            self._large.append((call, self._slices([call])))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await call.answer

    async def _work(self) -> None:
        while self._small or self._large:
            small, self._small = self._small, []
            for each in self._slices(small):
                await self._run(each)
            self._large = deque(turn for turn in self._large if not turn[0].answer.done())
            if self._large:
                await self._run(next(self._large[0][1]))
                self._large.rotate(-1)

    def _slices(self, calls: Sequence[_Call]) -> Iterator[_Slice]:
        inputs = [(call, row) for call in calls for row in range(len(call.tokens))]
        for batch in self._encoder.batches([call.tokens[row] for call, row in inputs]):
            yield [inputs[at] for at in batch]

    async def _run(self, inputs: _Slice) -> None:
        wanted = [(call, row) for call, row in inputs if not call.answer.done()]
        if not wanted:
            return
        tokens = [call.tokens[row] for call, row in wanted]
        job = asyncio.get_running_loop().run_in_executor(self._thread, self._encoder.embed, tokens)
        await asyncio.wait([job])
        failure = job.exception()
        for at, (call, row) in enumerate(wanted):
            if call.answer.done():
                continue
            if failure is None:
                call.fill(row, job.result()[at])
            else:
                call.answer.set_exception(ApiError(500, "model_failed", f"The local model failed: {failure}"))
