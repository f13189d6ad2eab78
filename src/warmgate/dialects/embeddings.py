"""OpenAI's Embeddings."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.dialects.chat import ChatTracker
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict
from warmgate.dialects.usage import NO_USAGE, tokens_in
from warmgate.dialects.vectors import MAX_INPUT_BYTES


class _Vector(Struct):
    embedding: Raw


class _Vectors(Struct):
    data: list[_Vector] | None = None
    error: Any = None
    usage: Raw = NO_USAGE


_decode = msgspec.json.Decoder(_Vectors).decode


def count_inputs(envelope: Envelope) -> int:
    """How many vectors the reply must hold, or 0 if that is not known."""
    given = envelope.fields.get("input")
    if given is None or len(given) > MAX_INPUT_BYTES:
        return 0
    if memoryview(given)[0] != ord("["):
        return 1
    inputs = msgspec.json.decode(given, type=list[Raw])
    return len(inputs) if inputs and memoryview(inputs[0])[0] in b'"[{' else 1  # one text, as tokens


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
