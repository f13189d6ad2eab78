"""Reads a Responses reply.

A finished item supplies whatever its deltas did not, and the closing event any item that was not finished.
So a plain reply is read as a stream of that one event.
"""

from types import MappingProxyType
from typing import Any

import msgspec
from msgspec import Struct

from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.reader import (
    Reader,
    ReportedError,
    Time,
    at,
    count_at,
    text_at,
    unreadable,
    url_citation,
)
from warmgate.dialects.translation.replies.reply import Stop, Usage
from warmgate.dialects.translation.replies.sequence import ENTRY_BYTES, Part

_CALLS = ("function_call", "custom_tool_call")
_DELTAS = MappingProxyType(
    {
        "response.output_text.delta": "text",
        "response.refusal.delta": "refusal",
        "response.reasoning_summary_text.delta": "reasoning",
        "response.reasoning_text.delta": "reasoning",
        "response.reasoning.delta": "reasoning",
        "response.function_call_arguments.delta": "arguments",
        "response.custom_tool_call_input.delta": "arguments",
    }
)
_ENDINGS = ("response.completed", "response.incomplete")
_BETWEEN_SUMMARIES = "\n\n"


class _Item(Struct, gc=False):
    """The server's own tools use some of these names for other shapes."""

    type: str | None = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    content: Any = None
    summary: Any = None
    encrypted_content: str | None = None


class _Response(Struct, gc=False):
    model: str | None = None
    created_at: Time | None = None
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: Any = None
    usage: Any = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    output_index: int | None = None
    item_id: str | None = None
    summary_index: int | None = None
    delta: Any = None
    item: _Item | None = None
    response: _Response | None = None
    error: Any = None


class _OrdinaryEvent(Struct, gc=False):
    type: str
    delta: str
    output_index: int | None = None
    item_id: str | None = None
    summary_index: int | None = None
    response: None = None
    error: None = None


_decode_response = msgspec.json.Decoder(_Response).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_ordinary = msgspec.json.Decoder(_OrdinaryEvent).decode


class _Progress:
    """What has been told of an item."""

    __slots__ = ("call", "is_announced", "is_done", "section", "streamed")

    def __init__(self) -> None:
        self.call: Part | None = None
        self.is_announced = self.is_done = False
        self.streamed: set[str] = set()
        self.section: tuple[str, int | None] | None = None


class ResponsesReader(Reader):
    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self._items: dict[int | str | None, _Progress] = {}
        self._last = _Event()

    def read_body(self, body: bytes) -> None:
        response = self._decoded(_decode_response, body)
        _check(response)
        if response.output is None:
            raise unreadable("it holds no output")
        self._read_ending(response, response.status == "incomplete")

    def read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":
            return
        event = self._last = self._decoded(_decode_event, data)
        if event.error or event.type == "error":
            raise ReportedError(self._decoded(msgspec.json.decode, data))
        if event.type in _DELTAS:
            self._read_delta(event, _DELTAS[event.type])
        elif event.type == "response.output_item.added" and event.item:
            self._announce(self._progress(event.output_index, event.item.id), event.item)
        elif event.type == "response.output_item.done" and event.item:
            self._finish_item(self._progress(event.output_index, event.item.id), event.item)
        elif event.type == "response.audio.delta":
            self._answer.drop("audio")
        elif event.response or event.type == "response.failed":
            response = event.response or _Response()
            _check(response, event.type == "response.failed")
            self._answer.start(response.model, response.created_at)
            if event.type in _ENDINGS:
                self._read_ending(response, "incomplete" in (response.status, event.type.partition(".")[2]))

    def ordinary_text(self, data: bytes) -> str | None:
        event, last = _decode_ordinary(data), self._last
        if (
            event.type == last.type
            and event.output_index == last.output_index
            and event.summary_index == last.summary_index
            and (event.output_index is not None or event.item_id == last.item_id)
        ):
            return event.delta
        return None

    def _progress(self, index: int | None, item_id: str | None) -> _Progress:
        """Some servers give no index, and others change an item's id from event to event."""
        key = item_id if index is None else index
        if (progress := self._items.get(key)) is None:
            self._answer.sequence.charge(ENTRY_BYTES + len(item_id or ""))
            progress = self._items[key] = _Progress()
            if item_id:
                self._items[item_id] = progress
        return progress

    def _read_delta(self, event: _Event, kind: str) -> None:
        if not isinstance(text := event.delta, str):
            raise unreadable(f"the delta of {event.type} is not text")
        answer, progress = self._answer, self._progress(event.output_index, event.item_id)
        if not text or (kind == "arguments" and progress.call is None):
            return
        self.lead = b"event: %b\ndata: " % event.type.encode()
        progress.streamed.add(kind)
        if kind == "text":
            answer.text(text)
        elif kind == "refusal":
            answer.refusal(text)
        elif kind == "reasoning":
            section, last = (event.type, event.summary_index), progress.section
            progress.section = section
            answer.reasoning(text if last in (None, section) else _BETWEEN_SUMMARIES + text)
        elif progress.call:
            answer.arguments(progress.call, text)

    def _announce(self, progress: _Progress, item: _Item) -> None:
        if item.type in _CALLS and item.name and not progress.is_announced:
            progress.is_announced = True
            is_custom = item.type == "custom_tool_call"
            progress.call = self._answer.call(item.call_id or item.id, item.name, is_custom, item.namespace)
        elif item.type not in ("message", "reasoning", *_CALLS):
            self._answer.drop(item.type)

    def _finish_item(self, progress: _Progress, item: _Item) -> None:
        if progress.is_done:
            return
        progress.is_done = True
        self._announce(progress, item)
        if item.type == "message":
            self._finish_message(item, progress.streamed)
        elif item.type == "reasoning":
            self._finish_reasoning(item, progress.streamed)
        elif progress.call:
            if "arguments" not in progress.streamed:
                given = item.arguments or item.input or ""
                text = given if isinstance(given, str) else msgspec.json.encode(given).decode()
                self._answer.arguments(progress.call, text)
            self._answer.close(progress.call)
        elif item.type in _CALLS and not progress.is_announced:
            raise unreadable("a tool call has no name")

    def _finish_message(self, item: _Item, streamed: set[str]) -> None:
        """Its parts make one text, so the offsets of later parts' citations are moved along."""
        answer, offset = self._answer, 0
        for part in _parts(item.content):
            kind = text_at(part, "type")
            if kind == "refusal":
                if "refusal" not in streamed:
                    answer.refusal(text_at(part, "refusal") or "")
            elif kind in ("output_text", "text"):
                text = text_at(part, "text") or ""
                if "text" not in streamed:
                    answer.text(text)
                for annotation in _parts(part.get("annotations")):
                    answer.cite(url_citation(annotation, offset))
                offset += len(text)
            else:
                answer.drop(kind)
        answer.end_prose()

    def _finish_reasoning(self, item: _Item, streamed: set[str]) -> None:
        answer = self._answer
        if "reasoning" not in streamed:
            texts = (text_at(part, "text") for part in _parts(item.content) + _parts(item.summary))
            answer.reasoning(_BETWEEN_SUMMARIES.join(filter(None, texts)))
        if item.encrypted_content:
            answer.sequence.charge(len(item.encrypted_content) + len(item.id or ""))
            answer.sign({"encrypted_content": item.encrypted_content} | ({"id": item.id} if item.id else {}))
        else:
            answer.end_prose()

    def _read_ending(self, response: _Response, is_incomplete: bool) -> None:
        reply = self._answer.reply
        self._answer.start(response.model, response.created_at)
        for index, item in enumerate(response.output or ()):
            known = self._items.get(item.id or index) or self._items.get(index)
            self._finish_item(known or _Progress(), item)
        if is_incomplete:
            is_filtered = at(response.incomplete_details, "reason") == "content_filter"
            reply.stop = Stop.FILTERED if is_filtered else Stop.LENGTH
        reply.usage = _usage(response.usage)
        self.end()


def _check(response: _Response, has_failed: bool = False) -> None:
    if has_failed or response.error or response.status == "failed":
        raise ReportedError({"error": response.error or "The upstream's response failed."})
    if response.status == "cancelled":
        raise ReportedError({"error": "The upstream's response was cancelled."})


def _parts(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [{"type": "output_text", "text": value}]
    return value if isinstance(value, list) else []


def _usage(usage: Any) -> Usage:
    return Usage(
        input=count_at(usage, "input_tokens"),
        cached=count_at(usage, "input_tokens_details", "cached_tokens"),
        cache_written=count_at(usage, "input_tokens_details", "cache_write_tokens"),
        output=count_at(usage, "output_tokens"),
        reasoning=count_at(usage, "output_tokens_details", "reasoning_tokens"),
        total=count_at(usage, "total_tokens"),
    )
