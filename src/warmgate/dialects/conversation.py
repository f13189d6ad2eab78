"""What routing needs to know of a request, in any API's shape.

Nothing is read until it is asked for, and text stays raw until then. The APIs' field names do not
clash, so one reader serves them all. A value of the wrong shape reads as empty: refusing it is the
upstream's job.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from string import ascii_letters
from typing import TypeVar

import msgspec
from blake3 import blake3
from msgspec import Raw

from warmgate.core.envelope import MAX_OBJECTS, Envelope
from warmgate.core.units import BYTES_PER_TOKEN
from warmgate.dialects.dialect import UNREADABLE

T = TypeVar("T")

MAX_TEXT = 8192
_LONGEST_WORD = 32
# A message, a tool's result, a document in that, its source, and the source's parts.
_DEPTH = 5
_ABSENT = Raw(b"")
_PREAMBLE_FIELDS = ("system", "instructions", "tools", "functions")
_INSTRUCTING_ROLES = ("system", "developer")
_TEXT_TYPES = ("text", "input_text")
_IMAGE_TYPES = frozenset({"image", "image_url", "input_image", "computer_screenshot"})
# Coding agents put notes of their own in the user's turn.
_NOTE_START, _NOTE_END = "<system-reminder>", "</system-reminder>"
# `\/` is an escape just as `\"` is, so after this any JSON is the inside of one valid string.
_AS_ONE_STRING = bytes.maketrans(b'"\n\r\t', b"/   ")


class _Node(msgspec.Struct, gc=False):
    """A message, an item of the Responses API, or a part of either."""

    type: str | None = None
    role: str | None = None
    content: Raw = _ABSENT
    output: Raw = _ABSENT
    source: Raw = _ABSENT
    text: Raw = _ABSENT
    thinking: Raw = _ABSENT
    tool_calls: Raw = _ABSENT
    arguments: Raw = _ABSENT
    input: Raw = _ABSENT
    data: Raw = _ABSENT
    image_url: Raw = _ABSENT
    input_audio: Raw = _ABSENT
    file: Raw = _ABSENT
    file_id: Raw = _ABSENT
    file_data: Raw = _ABSENT


class _Stored(msgspec.Struct):
    id: str


_decode_nodes: Callable[[Raw], list[_Node] | _Node] = msgspec.json.Decoder(list[_Node] | _Node).decode
_decode_stored: Callable[[Raw], str | _Stored] = msgspec.json.Decoder(str | _Stored).decode
_decode_string = msgspec.json.Decoder(str).decode
_decode_strings = msgspec.json.Decoder(list[str]).decode


class Conversation:
    def __init__(self, envelope: Envelope, session: bytes | None) -> None:
        self._envelope = envelope
        self._given_session = session
        self._history = envelope.fields.get("messages") or envelope.fields.get("input", _ABSENT)

    @cached_property
    def last_user_text(self) -> str:
        """The last words that a person wrote. Past MAX_TEXT characters, their start and their end."""
        return _cut(next(filter(None, map(_written, reversed(self._turns))), ""))

    @property
    def has_tools(self) -> bool:
        return self._envelope.has("tools") or self._envelope.has("functions")

    @cached_property
    def has_images(self) -> bool:
        """In any turn, since the model is sent them all."""
        return any(node.type in _IMAGE_TYPES for node in self._nodes)

    @cached_property
    def tokens(self) -> int:
        """An estimate for the prompt's text. Images, files and signatures count for nothing."""
        pieces = [self._envelope.fields.get(name, _ABSENT) for name in _PREAMBLE_FIELDS]
        pieces += [piece for node in self._nodes for piece in _prompt_text(node) if piece]
        return _unescaped_size(b"".join(pieces)) // BYTES_PER_TOKEN + self._token_ids()

    @property
    def may_have_earlier_turn(self) -> bool:
        return bool(self._session) or self._opening.stop < len(self._turns)

    def identity(self) -> bytes:
        """16 bytes that are the same in every turn of a conversation."""
        return self._identity

    @cached_property
    def branch(self) -> bytes:
        """Like `identity`, but from the user's second text on it tells apart those that opened alike."""
        later = () if self._session else self._turns[self._opening.stop :]
        second = next(filter(None, map(_written, later)), None)
        return self._identity if second is None else _digest([b"branch", self._identity, second.encode()])

    @cached_property
    def _identity(self) -> bytes:
        if self._session:
            return _digest([b"session", self._session])
        opening = [turn for turn in self._turns[self._opening] if turn.role == "user"]
        if not opening:
            return _digest([b"unread", self._history])
        return _digest([b"opening", *(piece for turn in opening for piece in _substance(turn))])

    @cached_property
    def _session(self) -> bytes | None:
        """The caller's session id, or else that of a conversation which the provider stores."""
        if self._given_session or not self._envelope.has("conversation"):
            return self._given_session
        stored = _read(_decode_stored, self._envelope.fields["conversation"]) or ""
        return (stored if isinstance(stored, str) else stored.id).encode()

    @cached_property
    def _opening(self) -> slice:
        """From the user's first message up to the first reply to it."""
        turns, end = self._turns, len(self._turns)
        start = next((at for at, turn in enumerate(turns) if turn.role == "user"), end)
        replies = (at for at in range(start, end) if turns[at].role not in ("user", *_INSTRUCTING_ROLES))
        return slice(start, next(replies, end))

    @cached_property
    def _turns(self) -> list[_Node]:
        history = self._history
        if _is_string(history):
            return [_Node(role="user", content=history)]
        if not _holds_too_many(history, b"{") and (turns := _nodes_in(history)):
            return turns
        # A batch of texts to embed reads as one message.
        texts = None if _holds_too_many(history, b",") else _read(_decode_strings, history)
        return [_Node(role="user", content=Raw(msgspec.json.encode("\n".join(texts))))] if texts else []

    @cached_property
    def _nodes(self) -> list[_Node]:
        level, nodes = self._turns, list(self._turns)
        for _ in range(_DEPTH - 1):
            holders = [raw for node in level for raw in (node.content, node.output, node.source) if raw]
            level = [child for raw in holders for child in _nodes_in(raw)]
            nodes += level
        return nodes

    def _token_ids(self) -> int:
        """An input to embed may be tokens already. Any other that was not read is judged by its size."""
        if self._turns:
            return 0
        history = bytes(self._history)
        if b'"' in history:
            return len(history) // BYTES_PER_TOKEN
        return history.count(b",") + bool(history.strip(b"[]"))


def _read(decode: Callable[[Raw], T], raw: Raw) -> T | None:
    try:
        return decode(raw)
    except UNREADABLE:
        return None


def _is_string(raw: Raw) -> bool:
    return memoryview(raw)[:1].tobytes() == b'"'


def _holds_too_many(raw: Raw, mark: bytes) -> bool:
    return len(raw) > 2 * MAX_OBJECTS and bytes(raw).count(mark) > MAX_OBJECTS


def _nodes_in(raw: Raw) -> list[_Node]:
    found = None if not raw or _is_string(raw) else _read(_decode_nodes, raw)
    return [found] if isinstance(found, _Node) else found or []


def _written(turn: _Node) -> str:
    """What a person wrote in a turn, if anything."""
    if turn.role != "user":
        return ""
    if _is_string(turn.content):
        raws = [turn.content]
    else:
        raws = [part.text for part in _nodes_in(turn.content) if part.type in _TEXT_TYPES]
    texts = ((_read(_decode_string, raw) or "").strip() for raw in raws)
    return "\n".join(filter(None, map(_after_agent_note, texts)))


def _after_agent_note(text: str) -> str:
    return text.rpartition(_NOTE_END)[2].lstrip() if text.startswith(_NOTE_START) else text


def _substance(turn: _Node) -> Iterator[bytes | Raw]:
    """A turn's words and attachments, without the form that they came in."""
    yield _written(turn).encode()
    for part in _nodes_in(turn.content):
        attached = part.source, part.image_url, part.input_audio, part.file, part.file_id, part.file_data
        yield from filter(None, attached)


def _prompt_text(node: _Node) -> Iterator[Raw]:
    yield from (node.text, node.thinking, node.tool_calls, node.arguments, node.input)
    for raw in (node.content, node.output):
        if raw and _is_string(raw):
            yield raw
    if node.type == "text":  # a document's source; any other `data` is base64
        yield node.data


def _unescaped_size(json: bytes) -> int:
    text = _read(_decode_string, Raw(b'"%b"' % json.translate(_AS_ONE_STRING)))
    return len(json if text is None else text.encode())


def _cut(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    kept = MAX_TEXT // 2 - _LONGEST_WORD - 1
    # The stump of a word could pass for a keyword.
    start = text[:kept] + text[kept : kept + _LONGEST_WORD].rstrip(ascii_letters)
    end = text[-kept - _LONGEST_WORD : -kept].lstrip(ascii_letters) + text[-kept:]
    return f"{start}\n{end}"


def _digest(pieces: Iterable[bytes | Raw]) -> bytes:
    hasher = blake3()
    for piece in pieces:
        hasher.update(len(piece).to_bytes(8)).update(bytes(piece))
    return hasher.digest(16)
