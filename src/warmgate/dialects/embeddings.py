"""OpenAI's Embeddings."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.chat import ChatTracker
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict
from warmgate.dialects.usage import NO_USAGE, tokens_in


class _Vector(Struct):
    embedding: Raw


class _Vectors(Struct):
    data: list[_Vector] | None = None
    error: Any = None
    usage: Raw = NO_USAGE


_decode = msgspec.json.Decoder(_Vectors).decode


def count_vectors(good_reply: bytes) -> int:
    return len(_decode(good_reply).data or ())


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
        return Reading(Verdict.GOOD if whole else Verdict.UNSURE, (), tokens_in(reply.usage))
