"""What the gateway has to know about an API in order to relay it and to judge its replies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from enum import Enum

import msgspec

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import Kind, ProviderId
from warmgate.core.records import NO_TOKENS
from warmgate.dialects.sse import event_data, names_an_error

# What msgspec raises for bytes that are not the JSON expected.
UNREADABLE = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
# A stream's ending is among these, so they are always read one by one.
_LAST_EVENTS = 6
_ACTING_FIELDS = ("conversation", "thread", "container", "background", "mcp_servers")


class Verdict(Enum):
    GOOD = "ended well, and may be stored"
    UNSURE = "is passed on, but nothing shows that it ended well"
    FAILED = "holds the upstream's own error"
    CUT = "stopped short without saying so"


class Reading(msgspec.Struct, frozen=True):
    verdict: Verdict
    issued: Sequence[ProviderId] = ()
    tokens: int = 0


class Tracker(ABC):
    """Watches one stream from the side."""

    def __init__(self) -> None:
        self.has_content = False
        self.ended = False  # the API's closing event has come
        self.failed = False
        self.doubtful = self.is_skimmed = False
        self.tokens = 0
        self.usage = NO_TOKENS
        self.issued: list[ProviderId] = []
        self.complaint = b""  # the events among which it failed

    def read(self, events: bytes) -> None:
        if names_an_error(events):
            self.failed = True
        unread = event_data(events)
        if len(unread) > _LAST_EVENTS and self._are_ordinary(unread[:-_LAST_EVENTS]):
            del unread[:-_LAST_EVENTS]
        for data in unread:
            try:
                self._read_event(data)
            except UNREADABLE:
                # An unknown shape is the caller's to judge, so it must not be held back.
                self.doubtful = True
                self.has_content |= not self.failed
        if self.failed and not self.complaint:
            self.complaint = events

    def skim(self, events: bytes) -> None:
        """Read only enough to tell how the stream ends. Its answer can then not be vouched for."""
        self.is_skimmed = True
        start = len(events)
        for _ in range(_LAST_EVENTS):
            start = max(events.rfind(b"\n\n", 0, start), 0)
        self.read(events[start:])

    def verdict(self, closed_cleanly: bool, closing_event_optional: bool) -> Verdict:
        if self.failed:
            return Verdict.FAILED
        if not self.ended and not (closed_cleanly and self._may_end_here()):
            return Verdict.CUT
        proven = closed_cleanly and (self.ended or closing_event_optional) and self._is_whole()
        return Verdict.GOOD if proven and not (self.doubtful or self.is_skimmed) else Verdict.UNSURE

    def keep_alive(self) -> bytes:
        """What to send during silence, given the events that have been read."""
        return b": keep-alive\n\n"

    @abstractmethod
    def error_event(self, error: ApiError) -> bytes: ...

    @abstractmethod
    def _read_event(self, data: bytes) -> None: ...

    @abstractmethod
    def _is_whole(self) -> bool:
        """Whether the events so far make a complete answer."""

    @abstractmethod
    def _ordinary_events(self) -> Callable[[bytes], Sized] | None:
        """A decoder of a list of events that accepts only those which would change nothing here by now."""

    def _are_ordinary(self, events: list[bytes]) -> bool:
        """Checking many events in one call costs a fraction of reading each."""
        decode = self._ordinary_events()
        try:
            return decode is not None and len(decode(b"[%b]" % b",".join(events))) == len(events)
        except UNREADABLE:
            return False

    def _may_end_here(self) -> bool:
        return False


class _Tool(msgspec.Struct):
    type: str | None = None


class Dialect(ABC):
    api: Api
    path: bytes  # below /v1
    generates = True  # False where the answer is a function of the request, and is never streamed
    is_conversation = False  # it asks a model for its next turn, as it could in another API
    counts_tokens = False
    # Fields that tie the answer to state at the provider, or to the world outside it.
    stateful_fields: frozenset[str] = frozenset()
    live_fields: frozenset[str] = frozenset()
    # How the type of a tool that the caller runs itself begins. The provider runs any other tool.
    caller_tools: tuple[str, ...] = ("function", "custom")

    def __init__(self) -> None:
        # A request with none of these needs no closer look.
        self.notable_fields = self.stateful_fields | self.live_fields | {"tools"}

    def bypass_reason(self, envelope: Envelope) -> str | None:
        """Why the same request may rightly get another answer later, if it may."""
        if any(map(envelope.has, self.stateful_fields)):
            return "stateful"
        if any(map(envelope.has, self.live_fields)) or (
            envelope.has("tools") and self._has_live_tool(envelope)
        ):
            return "live-tools"
        return None

    def has_side_effects(self, envelope: Envelope) -> bool:
        """Whether asking again would repeat what the provider has done, or add to what it keeps."""
        return any(map(envelope.has, _ACTING_FIELDS)) or (
            envelope.has("tools") and self._has_live_tool(envelope)
        )

    def leaves_objects(self, envelope: Envelope) -> bool:
        """Whether the reply may name objects that the provider keeps."""
        return False

    def references(self, envelope: Envelope) -> Sequence[ProviderId]:
        """The provider-side objects that a request reads."""
        return ()

    def error_body(self, error: ApiError) -> bytes:
        return msgspec.json.encode({"error": openai_error(error)})

    def judge(self, body: bytes) -> Reading:
        try:
            return self._judge(body)
        except UNREADABLE:
            return Reading(Verdict.UNSURE)

    def ids_at_start(self, start: bytes) -> Sequence[ProviderId]:
        """The ids at the start of a reply that is too large to be held and judged."""
        return ()

    @abstractmethod
    def tracker(self) -> Tracker: ...

    @abstractmethod
    def _judge(self, body: bytes) -> Reading: ...

    def _has_live_tool(self, envelope: Envelope) -> bool:
        tools = envelope.require("tools", list[_Tool])
        return any(tool.type and not tool.type.startswith(self.caller_tools) for tool in tools)


class Named(msgspec.Struct, gc=False):
    id: str | None = None


def named_by(envelope: Envelope, field: str, kind: Kind) -> list[ProviderId]:
    """The id in a field that holds either an id or an object, which has none if it is yet to be made."""
    if not envelope.has(field):
        return []
    if (name := envelope.read(field, str)) is None:
        name = envelope.require(field, Named).id
    return [ProviderId(kind, name)] if name else []


def openai_error(error: ApiError) -> dict[str, str | None]:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    kind = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}.get(
        error.status, kind
    )
    return {"message": error.message, "type": kind, "param": error.param, "code": error.code}


def upstream_error(status: int, body: bytes) -> ApiError:
    """An upstream's reply restated as an error, for a stream whose 200 has already been sent."""
    if status < 400:
        return ApiError(502, "upstream_failed", "The upstream did not answer with a stream.")
    try:
        error = msgspec.json.decode(body)["error"]
        return ApiError(status, str(error.get("code") or "upstream_error"), str(error["message"]))
    except (*UNREADABLE, LookupError, TypeError, AttributeError):
        return ApiError(status, "upstream_error", body[:1000].decode(errors="replace") or f"Status {status}.")
