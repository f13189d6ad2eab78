"""What a caller asks for, and what the gateway marks the result with."""

from dataclasses import dataclass

import msgspec

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import UNREADABLE

SHAPING_FIELDS = frozenset({"chunk_type", "max_chunk_size", "blocks"})
DEFAULT_CHUNK_SIZE = 400
LEAST_CHUNK_SIZE = 16
MOST_CHUNK_SIZE = 8192
_MOST_VALUE_BYTES = 64


@dataclass(frozen=True, slots=True)
class Options:
    max_chunk_size: int | None = None  # in characters; None leaves the chunks as they come
    blocks: bool = False


@dataclass(frozen=True, slots=True)
class Stamp:
    tenant: str
    trace_id: str
    stream_id: str
    allowed_blocks: frozenset[str] | None = None  # None allows all; text is always allowed


def take_options(envelope: Envelope, api: Api, stream: bool) -> Options | None:
    """Removes the shaping fields from a request. None if they ask for nothing. Raises ApiError."""
    if SHAPING_FIELDS.isdisjoint(envelope.fields):
        return None
    chunk_type, size, blocks = (_take(envelope, name) for name in ("chunk_type", "max_chunk_size", "blocks"))
    if chunk_type not in (None, "dynamic"):
        raise _refusal("chunk_type", 'must be "dynamic"')
    if not (size is None or (isinstance(size, int) and LEAST_CHUNK_SIZE <= size <= MOST_CHUNK_SIZE)):
        limits = f"from {LEAST_CHUNK_SIZE} to {MOST_CHUNK_SIZE}"
        raise _refusal("max_chunk_size", f"must be a whole number of characters {limits}")
    if not (blocks is None or isinstance(blocks, bool)):
        raise _refusal("blocks", "must be true or false")
    if size and not chunk_type:
        raise _refusal("max_chunk_size", 'needs `chunk_type: "dynamic"`')
    if chunk_type and api != "chat":
        raise _refusal("chunk_type", "works only in Chat Completions")
    if chunk_type and not stream:
        raise _refusal("chunk_type", "needs `stream: true`")
    if blocks and api == "embeddings":
        raise _refusal("blocks", "works only in Chat Completions, Responses and Messages")
    if chunk_type:
        return Options(size or DEFAULT_CHUNK_SIZE, bool(blocks))
    return Options(blocks=True) if blocks else None


def _take(envelope: Envelope, name: str) -> object:
    """A value that cannot be read stays raw, and so passes no check."""
    if name not in envelope.fields:
        return None
    raw = envelope.pop(name)
    try:
        return msgspec.json.decode(raw) if len(raw) <= _MOST_VALUE_BYTES else raw
    except UNREADABLE:
        return raw


def _refusal(name: str, complaint: str) -> ApiError:
    return ApiError(400, "invalid_shaping", f"`{name}` {complaint}.", param=name)
