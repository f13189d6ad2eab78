"""A Chat stream reports its usage only when asked. For a metered key we ask, and take the answer out again.

That happens before the attempt sees an event, so callers and the cache get the stream that was requested.
"""

import math
import re
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.sse import Framer
from warmgate.dialects.token_counts import reported

if TYPE_CHECKING:
    from warmgate.pipeline.attempt import Attempt

_EVENT = re.compile(rb"^data: ?(\{[^\r\n]*)(\r?\n\r?\n)", re.MULTILINE)
_members = msgspec.json.Decoder(dict[str, Raw]).decode


def asking_for_usage(envelope: Envelope, model: Raw | None) -> bytes | None:
    """The body to send. None if the caller has asked already, or its options cannot be read."""
    try:
        options = _members(envelope.fields["stream_options"]) if envelope.has("stream_options") else {}
    except UNREADABLE:
        return None
    if bytes(options.get("include_usage", b"null")) not in (b"null", b"false"):
        return None
    fields = envelope.fields if model is None else {**envelope.fields, "model": model}
    return msgspec.json.encode({**fields, "stream_options": {**options, "include_usage": True}})


class UsageTaker:
    """Stands between a transport and an attempt."""

    __slots__ = ("_attempt", "_framer", "_partial")

    def __init__(self, attempt: "Attempt") -> None:
        self._attempt = attempt
        self._framer = Framer()
        self._partial = self._framer.partial

    def on_head(self, status: int, headers: Headers) -> None:
        self._attempt.on_head(status, headers)

    def on_data(self, chunk: bytes) -> None:
        attempt = self._attempt
        if attempt.watch is not None:
            if self._partial or chunk[-2:] != b"\n\n":
                try:
                    chunk = self._framer.feed(chunk)
                except ApiError as error:
                    attempt.transfer.cancel()
                    attempt.on_failure(error)
                    return
            if chunk.rfind(b'"usage"') >= 0:
                chunk = chunk.replace(b',"usage":null', b"")
                if chunk.rfind(b'"usage"') >= 0:
                    chunk = _EVENT.sub(self._without_usage, chunk)
        if chunk:
            attempt.on_data(chunk)

    def on_end(self) -> None:
        if self._partial:
            self._attempt.on_data(bytes(self._partial))
        if self._attempt.ended == math.inf:
            self._attempt.on_end()

    def on_failure(self, error: ApiError) -> None:
        self._attempt.on_failure(error)

    def _without_usage(self, event: re.Match[bytes]) -> bytes:
        try:
            fields = _members(event[1])
        except UNREADABLE:
            return event[0]
        if (usage := fields.pop("usage", None)) is None:
            return event[0]
        self._attempt.usage = reported(usage, self._attempt.usage)
        has_choices = b"{" in bytes(fields.get("choices", b""))
        if has_choices or bytes(usage) == b"null" or "error" in fields:
            return b"data: %b%b" % (msgspec.json.encode(fields), event[2])
        return b""
