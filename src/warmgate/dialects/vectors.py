"""An embeddings request taken apart by input, and its reply put together again."""

import base64
import struct
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.units import MB
from warmgate.dialects.dialect import UNREADABLE

# These cover OpenAI's own limits. A larger batch is cached only as a whole.
MAX_INPUTS = 2048
MAX_INPUT_BYTES = 4 * MB
# With any other field, such as Jina's `late_chunking`, a vector may depend on the rest of its batch.
_KNOWN_FIELDS = frozenset(
    {"model", "input", "encoding_format", "dimensions", "user", "input_type", "truncate"}
)

_encode = msgspec.json.Encoder().encode


class Batch(NamedTuple):
    inputs: list[str | list[int]]
    as_base64: bool


class Vector(NamedTuple):
    embedding: bytes  # as JSON: a list of floats, or a string of base64
    tokens: int
    model: bytes  # as JSON

    def kind(self) -> tuple[bytes, int]:
        """Its model and its length. Vectors of different kinds must not be compared."""
        text = self.embedding
        return self.model, len(text.strip(b'"=')) * 3 // 16 if text.startswith(b'"') else text.count(b",") + 1


class _Item(Struct, forbid_unknown_fields=True, gc=False):
    embedding: Raw
    index: int = 0
    object: str = "embedding"


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    total_tokens: int | None = None


class _Reply(Struct):
    data: list[_Item]
    model: str | None = None
    usage: _Usage | None = None
    error: None = None


def read_batch(envelope: Envelope) -> Batch | None:
    """None unless the request can safely be split."""
    fields = envelope.fields
    if not 0 < len(fields.get("input", b"")) <= MAX_INPUT_BYTES or not _KNOWN_FIELDS.issuperset(fields):
        return None
    try:
        coding = msgspec.json.decode(fields.get("encoding_format") or b"null", type=str | None)
        given = msgspec.json.decode(fields["input"], type=str | list[str | int | list[int]])
    except msgspec.ValidationError:
        return None
    if not given or coding not in (None, "float", "base64"):
        return None
    if isinstance(given, str):
        return Batch([given], coding == "base64")
    inputs = [each for each in given[: MAX_INPUTS + 1] if not isinstance(each, int)]
    if not inputs:  # one text, as tokens
        return Batch([[each for each in given if isinstance(each, int)]], coding == "base64")
    return Batch(inputs, coding == "base64") if len(inputs) == len(given) <= MAX_INPUTS else None


def read_vectors(body: bytes, inputs: Sequence[str | list[int]]) -> list[Vector] | None:
    """The vectors in the order of their inputs, or None unless there is exactly one for each."""
    try:
        reply = msgspec.json.decode(body, type=_Reply)
    except UNREADABLE:
        return None
    items = sorted(reply.data, key=lambda item: item.index)
    if [item.index for item in items] != list(range(len(inputs))) or any(
        len(each.embedding) < 3 for each in items
    ):
        return None
    if any(memoryview(item.embedding)[0] not in b'["' for item in items):
        return None
    usage, model = reply.usage or _Usage(), _encode(reply.model)
    shares = _apportion(
        max(usage.prompt_tokens or usage.total_tokens or 0, 0), [len(each) + 1 for each in inputs]
    )
    return [Vector(bytes(item.embedding), tokens, model) for item, tokens in zip(items, shares, strict=True)]


def write_item(index: int, vector: Vector, as_base64: bool) -> bytes:
    """Raises ValueError if the vector cannot be put in the coding asked for."""
    embedding = vector.embedding
    if embedding.startswith(b'"') != as_base64:
        try:
            embedding = _to_base64(embedding) if as_base64 else _to_floats(embedding)
        except (struct.error, OverflowError, msgspec.DecodeError) as error:
            raise ValueError("not a vector of 32-bit floats") from error
    return b'{"object":"embedding","index":%d,"embedding":%b}' % (index, embedding)


def as_float32(vector: Vector) -> bytes:
    """Little-endian. Raises ValueError."""
    try:
        if vector.embedding.startswith(b'"'):
            return msgspec.json.decode(vector.embedding, type=bytes)
        return _packed(vector.embedding)
    except (struct.error, OverflowError, msgspec.DecodeError) as error:
        raise ValueError("not a vector of 32-bit floats") from error


def write_reply(items: Sequence[bytes], vectors: Sequence[Vector]) -> bytes:
    tokens = sum(vector.tokens for vector in vectors)
    usage = b'{"prompt_tokens":%d,"total_tokens":%d}' % (tokens, tokens)
    return b'{"object":"list","data":[%b],"model":%b,"usage":%b}' % (
        b",".join(items),
        vectors[0].model,
        usage,
    )


def _apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Providers count a batch's tokens together. The shares go by length, and add up to the total."""
    whole, reached, given, shares = sum(weights), 0, 0, []
    for weight in weights:
        reached += weight
        shares.append(total * reached // whole - given)
        given += shares[-1]
    return shares


def _to_base64(floats: bytes) -> bytes:
    return b'"%b"' % base64.b64encode(_packed(floats))


def _packed(floats: bytes) -> bytes:
    values = msgspec.json.decode(floats, type=list[float])
    return struct.pack(f"<{len(values)}f", *values)


def _to_floats(text: bytes) -> bytes:
    packed = msgspec.json.decode(text, type=bytes)
    return _encode(struct.unpack(f"<{len(packed) // 4}f", packed))
