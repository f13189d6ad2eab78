"""Vectors of questions as typed, cut to the default model's limit, as a plain semantic cache makes them."""

import asyncio
from collections.abc import Iterable

import numpy as np

from warmgate.engines.embedder import Encoder
from warmgate.engines.kinds import EMBEDDINGS
from warmgate.engines.snapshot import find_snapshot

_AT_ONCE = 64


class PlainVectors:
    def __init__(self) -> None:
        self._encoder = Encoder(find_snapshot(EMBEDDINGS.default, EMBEDDINGS))

    async def of(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        distinct, vectors = list(dict.fromkeys(texts)), []
        for start in range(0, len(distinct), _AT_ONCE):
            some = distinct[start : start + _AT_ONCE]
            vectors.extend(await asyncio.to_thread(self._encoder.encode, some, truncate=True))
        return dict(zip(distinct, vectors, strict=True))
