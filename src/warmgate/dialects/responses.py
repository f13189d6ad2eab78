"""OpenAI's Responses, and the objects that it leaves at the provider."""

import re
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict, openai_error
from warmgate.dialects.issued_reasoning import encrypted_in
from warmgate.dialects.responses_ids import Environment, request_ids
from warmgate.dialects.sse import write_event
from warmgate.dialects.token_counts import reported
from warmgate.dialects.usage import NO_USAGE, tokens_in

_PREAMBLE = frozenset(
    {"keepalive", "response.created", "response.queued", "response.in_progress"}
    | {"response.output_item.added", "response.content_part.added"}
)
_RESPONSE_ID = re.compile(rb'"id"\s*:\s*"(resp_[\w-]+)"')


class _Part(Struct, gc=False):
    type: str | None = None
    text: Raw = Raw(b'""')


class _OutputItem(Struct, gc=False):
    id: str | None = None
    type: str | None = None
    container_id: str | None = None
    environment: Environment | None = None
    content: list[_Part] | str | None = None

    def says_something(self) -> bool:
        if self.type == "message" and isinstance(self.content, list):
            return any(part.type != "output_text" or len(part.text) > len(b'""') for part in self.content)
        return self.type != "reasoning"


class _Details(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    id: str | None = None
    object: str | None = None
    status: str | None = None
    error: Any = None
    store: bool | None = True
    background: bool | None = False
    incomplete_details: _Details | None = None
    output: list[_OutputItem] | None = None
    data: list[_OutputItem] | None = None  # in a list of items
    usage: Raw = NO_USAGE


class _Event(Struct, gc=False):
    type: str = ""
    sequence_number: int | None = None
    error: Any = None
    response: _Response | None = None


class _OrdinaryEvent(Struct, gc=False):
    type: Annotated[str, Meta(pattern=r"\.(delta|added|done)\Z")]
    error: None = None
    response: None = None


_decode_ordinary = msgspec.json.Decoder(list[_OrdinaryEvent]).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_response = msgspec.json.Decoder(_Response).decode


def _issued(response: _Response) -> Iterator[ProviderId]:
    if response.id and response.object in (None, "response", "conversation"):
        yield ProviderId("conversation" if response.object == "conversation" else "response", response.id)
    for item in (response.output or []) + (response.data or []):
        if item.id and response.store is not False:
            yield ProviderId("item", item.id)
        if container := item.container_id or (item.environment and item.environment.container_id):
            yield ProviderId("container", container)


def _verdict(response: _Response) -> Verdict:
    if response.error or response.status == "failed":
        return Verdict.FAILED
    if response.status == "completed" and any(item.says_something() for item in response.output or ()):
        return Verdict.GOOD
    details = response.incomplete_details
    out_of_tokens = response.status == "incomplete" and details and details.reason == "max_output_tokens"
    return Verdict.GOOD if out_of_tokens else Verdict.UNSURE


class ResponsesTracker(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self._next_number = 0
        self._created = self._whole = False

    def read(self, events: bytes) -> None:
        super().read(events)
        self.issued += encrypted_in(events)

    def skim(self, events: bytes) -> None:
        super().skim(events)
        self.issued += encrypted_in(events)

    def keep_alive(self) -> bytes:
        # Codex's idle timer counts only events, but the SDKs' helpers refuse any before `response.created`.
        return write_event(b'{"type":"keepalive"}', b"keepalive") if self._created else super().keep_alive()

    def error_event(self, error: ApiError) -> bytes:
        # The reference puts the fields at the top; the live API nests them, and the SDKs raise only for that.
        nested = openai_error(error)
        event = {**nested, "type": "error", "sequence_number": self._next_number, "error": nested}
        return write_event(msgspec.json.encode(event), b"error")

    def _read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":
            return
        event = _decode_event(data)
        if event.sequence_number is not None:
            self._next_number = event.sequence_number + 1
        if event.error or event.type in ("error", "response.failed"):
            self.failed = True
        elif event.type not in _PREAMBLE:
            self.has_content = True
        if event.response is not None:
            self._read_response(event.type, event.response)

    def _read_response(self, event_type: str, response: _Response) -> None:
        self._created = True
        self.issued += _issued(response)
        # A background job exists from its first event on, and its caller needs the id to follow it.
        self.has_content |= bool(response.background)
        if event_type in ("response.completed", "response.incomplete"):
            self.ended = True
            self.tokens, self.usage = tokens_in(response.usage), reported(response.usage)
            self._whole = _verdict(response) is Verdict.GOOD

    def _ordinary_events(self) -> Callable[[bytes], Sized] | None:
        return _decode_ordinary if self.has_content else None

    def _is_whole(self) -> bool:
        return self._whole


class Responses(Dialect):
    api = "responses"
    stateful_fields = frozenset({"previous_response_id", "conversation", "background", "prompt"})
    caller_tools = ("function", "custom", "namespace", "local_shell", "apply_patch", "computer")

    def __init__(self, path: bytes = b"/responses") -> None:
        super().__init__()
        self.path = path
        self.is_conversation = path == b"/responses"
        self.counts_tokens = path == b"/responses/input_tokens"
        self.notable_fields |= {"model"}  # every call leaves a response behind

    def leaves_objects(self, envelope: Envelope) -> bool:
        return True

    def references(self, envelope: Envelope) -> Sequence[ProviderId]:
        return request_ids(envelope)

    def ids_at_start(self, start: bytes) -> Sequence[ProviderId]:
        match = _RESPONSE_ID.search(start, 0, 4096)
        return [ProviderId("response", match[1].decode())] if match else []

    def tracker(self) -> Tracker:
        return ResponsesTracker()

    def _judge(self, body: bytes) -> Reading:
        response = _decode_response(body)
        return Reading(
            _verdict(response), [*_issued(response), *encrypted_in(body)], tokens_in(response.usage)
        )
