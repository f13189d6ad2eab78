"""Anthropic's Messages."""

from collections.abc import Callable, Sequence, Sized
from types import MappingProxyType
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect, Named, Reading, Tracker, Verdict, named_by
from warmgate.dialects.sse import write_event
from warmgate.dialects.token_counts import reported
from warmgate.dialects.usage import NO_USAGE, tokens_in

# `pause_turn` is left out: that answer waits to be continued.
_GOOD_ENDINGS = frozenset(
    {"end_turn", "max_tokens", "stop_sequence", "tool_use", "refusal", "model_context_window_exceeded"}
)
_ERROR_TYPES = MappingProxyType(
    {
        401: "authentication_error",
        402: "billing_error",
        403: "permission_error",
        404: "not_found_error",
        409: "conflict_error",
        413: "request_too_large",
        429: "rate_limit_error",
        504: "timeout_error",
        529: "overloaded_error",
    }
)


class _Thread(Struct, gc=False):
    previous_message_id: str | None = None


class _Block(Struct, gc=False):
    type: str | None = None
    text: Raw = Raw(b'""')

    def says_something(self) -> bool:
        return self.type not in ("text", "text_delta") or len(self.text) > len(b'""')


class _Message(Struct, gc=False):
    id: str | None = None
    container: Named | None = None
    error: Any = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    input_tokens: int | None = None
    usage: Raw = NO_USAGE

    def issued(self) -> list[ProviderId]:
        ids = [ProviderId("message", self.id)] if self.id else []
        if self.container and self.container.id:
            ids.append(ProviderId("container", self.container.id))
        return ids


class _StreamEvent(Struct, gc=False):
    type: str = ""
    error: Any = None
    message: _Message | None = None
    content_block: _Block | None = None
    delta: Raw = Raw(b"{}")
    usage: Raw = NO_USAGE


class _OrdinaryEvent(Struct, gc=False):
    type: Literal["content_block_delta", "content_block_start", "content_block_stop", "ping"]
    error: None = None


_decode_ordinary = msgspec.json.Decoder(list[_OrdinaryEvent]).decode
_decode_event = msgspec.json.Decoder(_StreamEvent).decode
_decode_block = msgspec.json.Decoder(_Block).decode
_decode_message = msgspec.json.Decoder(_Message).decode


def _error_body(error: ApiError) -> bytes:
    kind = _ERROR_TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    return msgspec.json.encode({"type": "error", "error": {"type": kind, "message": error.message}})


def _ended_well(stop_reason: str | None, has_content: bool) -> bool:
    # An empty turn is a known hiccup, which asking again cures.
    return stop_reason in _GOOD_ENDINGS and (has_content or stop_reason != "end_turn")


class MessagesTracker(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self._started = self._said_something = False
        self._stop_reason: str | None = None

    def keep_alive(self) -> bytes:
        return write_event(b'{"type": "ping"}', b"ping")

    def error_event(self, error: ApiError) -> bytes:
        return write_event(_error_body(error), b"error")

    def _read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":  # OpenRouter adds it
            return
        event = _decode_event(data)
        if event.error or event.type == "error":
            self.failed = True
        elif event.type == "content_block_delta":
            self.has_content = True
            self._said_something = self._said_something or _decode_block(event.delta).says_something()
        elif event.content_block is not None:
            self._said_something |= event.content_block.says_something()
        elif event.type == "message_start":
            self.doubtful |= self._started
            self._started = True
            if event.message is not None:
                self.issued += event.message.issued()
                self.tokens, self.usage = tokens_in(event.message.usage), reported(event.message.usage)
        elif event.type == "message_delta":
            change = _decode_message(event.delta)
            self._stop_reason = change.stop_reason or self._stop_reason
            self.issued += change.issued()
            # Newer servers repeat the input's count here, and older ones give only the output's.
            final, self.usage = tokens_in(event.usage), reported(event.usage, self.usage)
            self.tokens = final if final > self.tokens else self.tokens + final
        elif event.type == "message_stop":
            self.ended = True

    def _ordinary_events(self) -> Callable[[bytes], Sized] | None:
        return _decode_ordinary if self._said_something and self.has_content else None

    def _is_whole(self) -> bool:
        return self._started and _ended_well(self._stop_reason, self._said_something)


class Messages(Dialect):
    api = "messages"
    path = b"/messages"
    is_conversation = True
    stateful_fields = frozenset({"container", "thread", "resumption"})
    live_fields = frozenset({"mcp_servers"})
    caller_tools = ("custom", "bash_", "text_editor_", "computer_", "memory_", "wait_")

    def leaves_objects(self, envelope: Envelope) -> bool:
        return self.bypass_reason(envelope) is not None

    def references(self, envelope: Envelope) -> Sequence[ProviderId]:
        found = named_by(envelope, "container", "container")
        if envelope.has("thread") and (previous := envelope.require("thread", _Thread).previous_message_id):
            found.append(ProviderId("message", previous))
        return found

    def error_body(self, error: ApiError) -> bytes:
        return _error_body(error)

    def tracker(self) -> Tracker:
        return MessagesTracker()

    def _judge(self, body: bytes) -> Reading:
        message = _decode_message(body)
        if message.error:
            return Reading(Verdict.FAILED)
        return Reading(
            Verdict.GOOD if self._is_whole(message) else Verdict.UNSURE,
            message.issued(),
            tokens_in(message.usage),
        )

    def _is_whole(self, message: _Message) -> bool:
        return message.content is not None and _ended_well(
            message.stop_reason, any(block.says_something() for block in message.content)
        )


class CountTokens(Messages):
    path = b"/messages/count_tokens"
    generates = is_conversation = False
    counts_tokens = True

    def _has_live_tool(self, envelope: Envelope) -> bool:
        return False  # tools are counted here, not run

    def _is_whole(self, message: _Message) -> bool:
        return message.input_tokens is not None
