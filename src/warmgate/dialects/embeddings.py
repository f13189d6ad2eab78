"""OpenAI's Embeddings."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.chat import ChatTracker
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict


class _Vector(Struct):
    embedding: Raw


class _Vectors(Struct):
    data: list[_Vector] | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Vectors).decode


class Embeddings(Dialect):
    api = "embeddings"
    path = b"/embeddings"
    generates = False

    def tracker(self) -> Tracker:
        return ChatTracker()

    def _judge(self, body: bytes) -> Reading:
        reply = _decode(body)
        if reply.error:
            return Reading(Verdict.FAILED)
        # `null`, `[]` and `""` are all this short.
        whole = reply.data and all(len(vector.embedding) > len(b"null") for vector in reply.data)
        return Reading(Verdict.GOOD if whole else Verdict.UNSURE)
