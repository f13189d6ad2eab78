"""OpenAI's Responses, and the objects that it leaves at the provider."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect, Reading, Tracker, Verdict, named_by, openai_error, required
from warmgate.dialects.sse import write_event

_PREAMBLE = frozenset(
    {"keepalive", "response.created", "response.queued", "response.in_progress"}
    | {"response.output_item.added", "response.content_part.added"}
)
_RESPONSE_ID = re.compile(rb'"id"\s*:\s*"(resp_[\w-]+)"')
_ABSENT = Raw(b"null")


class _OutputItem(Struct, gc=False):
    id: str | None = None
    container_id: str | None = None


class _Tool(Struct, gc=False):
    container: Any = None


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


class _Event(Struct, gc=False):
    type: str = ""
    sequence_number: int | None = None
    error: Any = None
    response: _Response | None = None


class _InputItem(Struct, gc=False):
    id: str | None = None
    type: str | None = None
    content: Raw = _ABSENT
    encrypted_content: Raw = _ABSENT

    def is_reference(self) -> bool:
        """Whether the provider fills this item in from what it has stored under the id."""
        if self.type == "reasoning":
            return len(self.encrypted_content) <= len(_ABSENT) and len(self.content) <= len(_ABSENT)
        return self.type == "item_reference" or (self.type is None and len(self.content) <= len(_ABSENT))


_decode_event = msgspec.json.Decoder(_Event).decode
_decode_response = msgspec.json.Decoder(_Response).decode


def _issued(response: _Response) -> Iterator[ProviderId]:
    if response.id and response.object in (None, "response", "conversation"):
        yield ProviderId("conversation" if response.object == "conversation" else "response", response.id)
    for item in response.output or ():
        if item.id and response.store is not False:
            yield ProviderId("item", item.id)
        if item.container_id:
            yield ProviderId("container", item.container_id)


def _verdict(response: _Response) -> Verdict:
    if response.error or response.status == "failed":
        return Verdict.FAILED
    if response.status == "completed" and response.output:
        return Verdict.GOOD
    details = response.incomplete_details
    out_of_tokens = response.status == "incomplete" and details and details.reason == "max_output_tokens"
    return Verdict.GOOD if out_of_tokens else Verdict.UNSURE


class ResponsesTracker(Tracker):
    def __init__(self) -> None:
        super().__init__()
        self._next_number = 0
        self._whole = False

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
        self.issued += _issued(response)
        # A background job exists from its first event on, and its caller needs the id to follow it.
        self.has_content |= bool(response.background)
        if event_type in ("response.completed", "response.incomplete"):
            self.ended = True
            self._whole = _verdict(response) is Verdict.GOOD

    def _is_whole(self) -> bool:
        return self._whole


class Responses(Dialect):
    api = "responses"
    stateful_fields = frozenset({"previous_response_id", "conversation", "background", "prompt"})
    caller_tools = ("function", "custom", "namespace", "local_shell", "apply_patch", "computer")

    def __init__(self, path: bytes = b"/responses") -> None:
        super().__init__()
        self.path = path
        self.notable_fields |= {"model"}  # every call leaves a response behind

    def leaves_objects(self, envelope: Envelope) -> bool:
        return True

    def references(self, envelope: Envelope) -> Sequence[ProviderId]:
        found = [
            *named_by(envelope, "previous_response_id", "response"),
            *named_by(envelope, "conversation", "conversation"),
        ]
        for field in ("input", "items"):
            if envelope.has(field) and memoryview(envelope.fields[field])[0] == ord("["):
                items = required(envelope, field, list[_InputItem])
                found += (ProviderId("item", item.id) for item in items if item.id and item.is_reference())
        if envelope.has("tools"):
            tools = required(envelope, "tools", list[_Tool])
            found += (
                ProviderId("container", tool.container) for tool in tools if isinstance(tool.container, str)
            )
        return found

    def ids_at_start(self, start: bytes) -> Sequence[ProviderId]:
        match = _RESPONSE_ID.search(start, 0, 4096)
        return [ProviderId("response", match[1].decode())] if match else []

    def tracker(self) -> Tracker:
        return ResponsesTracker()

    def _judge(self, body: bytes) -> Reading:
        response = _decode_response(body)
        return Reading(_verdict(response), list(_issued(response)))
