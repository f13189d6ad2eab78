"""The vector index on a thread of its own, which takes its work in order."""

import asyncio
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from blake3 import blake3

from warmgate.similar.text import Question

_MOST_UNDONE = 4096


def partition_of(context: bytes, question: Question, space: bytes) -> bytes:
    """Only questions that agree in all three can match, so no others crowd the neighbours."""
    return blake3(context + space + question.anchor.encode()).digest(16)


class Neighbours:
    def __init__(self) -> None:
        from warmgate.similar.vectors import VectorIndex

        self._index = VectorIndex()
        self._thread = ThreadPoolExecutor(1, "warmgate-vectors")
        self._undone: deque[Future[None]] = deque()
        self._partitions: dict[bytes, tuple[int, int]] = {}  # how many vectors, and of what length

    @property
    def count(self) -> int:
        return len(self._index)

    def __contains__(self, partition: bytes) -> bool:
        return partition in self._partitions

    def add(self, partition: bytes, stem: bytes, vector: bytes) -> bool:
        while self._undone and self._undone[0].done():
            self._undone.popleft().result()
        count, length = self._partitions.get(partition, (0, len(vector)))
        if length != len(vector) or len(self._undone) >= _MOST_UNDONE:
            return False
        self._partitions[partition] = count + 1, length
        self._undone.append(self._thread.submit(self._index.add, partition, stem, vector))
        return True

    def remove(self, partition: bytes, stem: bytes) -> None:
        count, length = self._partitions.pop(partition)
        if count > 1:
            self._partitions[partition] = count - 1, length
        self._thread.submit(self._index.remove, partition, stem)

    async def nearest(self, partition: bytes, vector: bytes, count: int) -> list[tuple[bytes, float]]:
        if self._partitions.get(partition, (0, 0))[1] != len(vector):
            return []
        return await asyncio.wrap_future(self._thread.submit(self._index.nearest, partition, vector, count))

    async def catch_up(self) -> None:
        await asyncio.wrap_future(self._thread.submit(len, self._index))

    def close(self) -> None:
        self._partitions.clear()
        self._thread.shutdown(wait=False)
