"""A conversation's opening as a chain of short digests, one per message, for listing and purging by prefix.

Key order, whitespace and escapes in a message do not count. A chain never decides a hit, so a fast hash
will do: a collision would only make a purge take more.
"""

from collections.abc import Sequence
from itertools import accumulate

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_digest

from warmgate.core.units import KB, MB, format_size

CHAINED_MESSAGES = 8
# The chain of a whole batch of embeddings, which a purge of any one input has to take along.
BATCH_CHAIN = b"\0batches"
# The chain of a request that was given documents. It is purged when a file is deleted, and with any prefix.
QUOTING_CHAIN = b"\0quoting"
MAX_PREFIX_BYTES = 128 * KB
# Even written all in escapes, what a prefix may hold is smaller than this.
_MAX_DECODED = 1 * MB
_FIRST_WINDOW = 16 * KB

_canonical = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder().decode
_Opening = msgspec.defstruct(
    "_Opening", [(f"message_{at}", Raw, Raw()) for at in range(CHAINED_MESSAGES)], array_like=True
)
_decode_opening = msgspec.json.Decoder(_Opening).decode


def prefix_chain(messages: Sequence[object]) -> bytes:
    """The chain that selects conversations which open with these messages. Raises ValueError."""
    written = [_canonical(message) for message in messages[:CHAINED_MESSAGES]]
    if sum(map(len, written)) > MAX_PREFIX_BYTES:
        raise ValueError(f"its messages may take up to {format_size(MAX_PREFIX_BYTES)}")
    return b"".join(map(xxh3_64_digest, written))


def text_chain(text: object) -> bytes:
    """The chain of a request whose `input` is this alone."""
    return xxh3_64_digest(_canonical({"role": "user", "content": text}))


def request_chain(fields: dict[str, Raw]) -> bytes:
    """A system prompt that has a field of its own counts as the first message."""
    try:
        turns = fields.get("messages") or fields.get("input") or Raw(b"[]")
        messages = _decode(turns) if len(turns) <= _FIRST_WINDOW else _opening_of(turns)
        if type(messages) is not list:
            messages = [{"role": "user", "content": messages}]
        if system := fields.get("system") or fields.get("instructions"):
            content = _decode_if_small(system)
            messages = [{"role": "system", "content": content}, *messages] if content else messages
        return b"".join(map(xxh3_64_digest, map(_canonical, messages[:CHAINED_MESSAGES])))
    except (msgspec.ValidationError, RecursionError):
        return b""


def _opening_of(turns: Raw) -> object:
    """Reads no more of a long list than it must. A cut that leaves valid JSON was between two messages."""
    view, window = memoryview(turns), _FIRST_WINDOW
    if view[0] != ord("["):
        return _decode_if_small(turns)
    while window * 2 < len(view):
        start = bytes(view[:window])
        try:
            opening = _messages_in(start[: start.rfind(b"},") + 1] + b"]")
        except msgspec.DecodeError:
            opening = []
        if len(opening) == CHAINED_MESSAGES:
            return _decode_within_limit(opening)
        window *= 4
    return _decode_within_limit(_messages_in(turns))


def _messages_in(array: bytes | Raw) -> list[Raw]:
    return [message for message in msgspec.structs.astuple(_decode_opening(array)) if len(message)]


def _decode_within_limit(messages: list[Raw]) -> list[object]:
    totals = accumulate(map(len, messages))
    return [
        _decode(message) for message, total in zip(messages, totals, strict=True) if total <= _MAX_DECODED
    ]


def _decode_if_small(raw: Raw) -> object:
    return _decode(raw) if len(raw) <= _MAX_DECODED else "too large"
