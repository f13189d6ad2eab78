"""A stored answer in the other shape of its own API: a plain reply as a stream, or a stream as a plain reply.

- Only an answer that ended well is reshaped.
- The result is None if anything would be lost or invented, if the input is odd, or if it is over a limit.
- Values travel as `Raw`, so they keep their key order and the form of their numbers.
"""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

import msgspec

from warmgate.core.config.schema import Api
from warmgate.core.units import MB
from warmgate.dialects.dialect import UNREADABLE, Dialect, Verdict
from warmgate.dialects.endpoints import CHAT, MESSAGES, RESPONSES
from warmgate.dialects.reshaping import chat, messages, responses
from warmgate.dialects.reshaping.fields import LossError, read_object, require
from warmgate.dialects.sse import event_data

# These admit a stream of about 8,000 events, as reasoning models give, which takes some 50 ms. Objects and
# values are counted by their braces and commas, those in text included, since that needs no parsing.
MAX_BYTES = 4 * MB
MAX_OBJECTS = 25_000
MAX_VALUES = 100_000
MAX_EVENTS_WRITTEN = 1_000
MAX_BYTES_WRITTEN = 8 * MB

_DIALECTS: Mapping[Api, Dialect] = MappingProxyType(
    {dialect.api: dialect for dialect in (CHAT, MESSAGES, RESPONSES)}
)
_ASSEMBLERS = MappingProxyType(
    {"chat": chat.assemble, "messages": messages.assemble, "responses": responses.assemble}
)


def as_stream(api: Api, body: bytes, include_usage: bool) -> bytes | None:
    """The events that the provider would have sent. Only chat streams have a choice about usage."""
    if api not in _DIALECTS or not _is_small(body) or _DIALECTS[api].judge(body).verdict is not Verdict.GOOD:
        return None
    try:
        # An event's data has to fit on one line. Decoding checks the UTF-8, which `Raw` does not.
        reply = read_object(msgspec.json.format(body.decode(), indent=-1))
        if api == "chat":
            return _written(chat.stream(reply, include_usage))
        return _written(messages.stream(reply) if api == "messages" else responses.stream(reply))
    except (LossError, *UNREADABLE):
        return None


def as_plain(api: Api, events: bytes) -> bytes | None:
    """The body that the provider would have sent."""
    if api not in _DIALECTS or not _is_small(events):
        return None
    tracker = _DIALECTS[api].tracker()
    tracker.read(events)
    if tracker.verdict(closed_cleanly=True, closing_event_optional=True) is not Verdict.GOOD:
        return None
    data = event_data(events)
    if data[-1].startswith(b"[DONE]"):
        del data[-1]
    try:
        body = msgspec.json.encode(_ASSEMBLERS[api](data))
        body.decode()
    except (LossError, *UNREADABLE):
        return None
    return body if _DIALECTS[api].judge(body).verdict is Verdict.GOOD else None


def _is_small(answer: bytes) -> bool:
    return len(answer) <= MAX_BYTES and answer.count(b"{") <= MAX_OBJECTS and answer.count(b",") <= MAX_VALUES


def _written(events: Iterable[bytes]) -> bytes:
    """Events repeat parts of the reply, so a small reply does not prove that its stream is small."""
    kept, size = [], 0
    for event in events:
        kept.append(event)
        size += len(event)
        require(len(kept) <= MAX_EVENTS_WRITTEN and size <= MAX_BYTES_WRITTEN)
    return b"".join(kept)
