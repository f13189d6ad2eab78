"""A prompt as a path in a trie of blocks, taken from its raw bytes.

A node is named by a hash of all the bytes up to its end, so a set of such names is a trie. Blocks grow with
their offset: a match is short by a fixed share at most, and a path's length is the logarithm of its prompt's.
A collision could only send a call to a slower replica, so a fast hash will do.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec import Raw, Struct
from xxhash import xxh3_64_intdigest

from warmgate.core.envelope import Envelope
from warmgate.core.exchange import Headers
from warmgate.core.units import BYTES_PER_TOKEN, KB, MB

MAX_HASHED_BYTES = 4 * MB
SESSION_HEADERS = (
    b"x-warmgate-session",
    b"x-session-id",
    b"x-session-affinity",
    b"x-claude-code-session-id",
    b"session-id",
    b"session_id",
)
_SMALLEST_BLOCK = 128
_OFFSET_PER_BLOCK = 32
# In the order in which servers lay them out.
_PROMPT_FIELDS = ("tools", "system", "instructions", "messages", "input")
# Claude Code opens its system prompt with a line that changes on every turn.
_BILLING_MARK = b"billing-header:"
_BILLING_LINE = re.compile(rb'billing-header:[^"\\]*')
_BILLING_WINDOW = 256
_MODELS_TURN = b'"assistant"'
_OPENING_BYTES = 256
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]{128}")
_SAMPLED_BYTES = 32 * KB
_SAMPLES = 16
_TOKENS_PER_BASE64_BYTE = 0.004


def _block_ends() -> Iterator[int]:
    end = _SMALLEST_BLOCK
    while end <= MAX_HASHED_BYTES:
        yield end
        end += max(_SMALLEST_BLOCK, end // _OFFSET_PER_BLOCK)


_OFFSETS = (0, *_block_ends())
_BLOCKS = tuple(map(slice, _OFFSETS, _OFFSETS[1:]))


class Prompt(Struct, frozen=True, gc=False):
    path: Sequence[int]
    size: int
    tokens: float
    session: int = 0
    opening: bytes = b""  # the end of what comes before the model's first turn
    opening_size: int = 0
    root: int = 0

    @property
    def is_first_turn(self) -> bool:
        return self.size - self.opening_size < len(_MODELS_TURN)

    def opening_key(self) -> int:
        return xxh3_64_intdigest(self.opening, self.root ^ self.opening_size)

    def is_past_opening(self, depth: int) -> bool:
        return _OFFSETS[depth] > self.opening_size and not self.is_first_turn

    def tokens_at(self, depth: int) -> float:
        """The tokens in the first `depth` blocks."""
        return depth and self.tokens * _OFFSETS[depth] / self.size


def depth_within(size: int) -> int:
    """How many whole blocks this many bytes have."""
    return bisect_right(_OFFSETS, size) - 1


def session_in(headers: Headers) -> bytes | None:
    return next(filter(None, map(headers.get, SESSION_HEADERS)), None)


def session_of(envelope: Envelope, from_header: bytes | None) -> bytes | None:
    if "prompt_cache_key" in envelope.fields and (key := envelope.read("prompt_cache_key", str)):
        return key.encode()
    return from_header


def prompt_for(envelope: Envelope, model: bytes, tenant: str, session_header: bytes | None) -> Prompt:
    """`model` is empty where prefixes would change no decision.

    No two tenants share a node, so where a call goes tells its sender nothing of another's prompts.
    """
    if not model:
        return _without_prefix(envelope)
    fields = envelope.fields
    parts = [fields[name] for name in _PROMPT_FIELDS if name in fields]
    text = b"".join(parts)
    if _may_have_billing_line(text, parts):
        text = b"".join(map(_without_billing_line, parts))
    size = len(text)
    view = text if size < _SAMPLED_BYTES else memoryview(text)  # a short slice is cheaper copied
    node = root = xxh3_64_intdigest(tenant.encode(), xxh3_64_intdigest(model))
    blocks = _BLOCKS[: bisect_right(_OFFSETS, size) - 1]
    path = [node := xxh3_64_intdigest(view[block], node) for block in blocks]
    tokens = size / BYTES_PER_TOKEN if size < _SAMPLED_BYTES else _tokens_among_images(text)
    session = session_of(envelope, session_header) if "prompt_cache_key" in fields else session_header
    # A guess at where a message ends, which can only be wrong about a short conversation's home.
    turn = text.find(_MODELS_TURN)
    end = size - 1 if turn < 0 else text.rfind(b"},", 0, turn) + 1
    opening = text[end - _OPENING_BYTES : end] if end > _OPENING_BYTES else text[:end]
    return Prompt(path, size, tokens, xxh3_64_intdigest(session, root) if session else 0, opening, end, root)


def _without_prefix(envelope: Envelope) -> Prompt:
    """For a call that neither uses nor fills a replica's cache, such as one for embeddings."""
    size = sum(map(len, envelope.fields.values()))
    return Prompt((), size, size / BYTES_PER_TOKEN)


def _may_have_billing_line(text: bytes, parts: Sequence[Raw]) -> bool:
    start = 0
    for part in parts:
        if text.find(_BILLING_MARK, start, start + _BILLING_WINDOW) >= 0:
            return True
        start += len(part)
    return False


def _without_billing_line(part: Raw) -> memoryview:
    view = memoryview(part)
    at = bytes(view[:_BILLING_WINDOW]).find(_BILLING_MARK)
    if at < 0 or (line := _BILLING_LINE.match(view, at)) is None:
        return view
    return view[line.end() :]


def _tokens_among_images(text: bytes) -> float:
    """An image is many bytes and few tokens. Samples tell how much of the text is base64."""
    places = range(0, len(text), len(text) // _SAMPLES + 1)
    share = sum([_BASE64_RUN.match(text, place) is not None for place in places]) / _SAMPLES
    if share and text.find(b"base64") < 0:
        share = 0
    return len(text) * ((1 - share) / BYTES_PER_TOKEN + share * _TOKENS_PER_BASE64_BYTE)
