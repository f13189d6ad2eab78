"""Reads a Messages reply. A plain one is read as blocks that stop as soon as they start."""

from types import MappingProxyType
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.translation.blocks import Citation
from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.reader import (
    Reader,
    ReportedError,
    at,
    count_at,
    text_at,
    unreadable,
)
from warmgate.dialects.translation.replies.reply import Stop, Usage
from warmgate.dialects.translation.replies.sequence import ENTRY_BYTES, PIECE_BYTES, Part

_STOPS = MappingProxyType(
    {
        "stop_sequence": Stop.SEQUENCE,
        "max_tokens": Stop.LENGTH,
        "model_context_window_exceeded": Stop.LENGTH,
        "refusal": Stop.FILTERED,
    }
)
# No other API has these, and the tool calls of such an answer must not be run.
_INTERRUPTIONS = ("schema_enforcement_failed", "server_timeout")


class _Block(Struct, gc=False):
    type: str | None = None
    text: str | None = None
    citations: Any = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")


class _Delta(_Block, gc=False):
    """Of a block, or of the message."""

    partial_json: str | None = None
    citation: Any = None
    stop_reason: str | None = None
    stop_sequence: str | None = None
    stop_details: Any = None


class _Message(_Delta, gc=False):
    model: str | None = None
    content: list[_Block] | None = None
    usage: Any = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str | None = None
    index: int = 0
    message: _Message | str | None = None
    content_block: _Block | None = None
    delta: _Delta | None = None
    usage: Any = None
    error: Any = None


class _OrdinaryDelta(Struct, gc=False):
    type: Literal["text_delta", "thinking_delta", "input_json_delta"]
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _OrdinaryEvent(Struct, gc=False):
    type: Literal["content_block_delta"]
    index: int
    delta: _OrdinaryDelta
    error: None = None


_decode_message = msgspec.json.Decoder(_Message).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_ordinary = msgspec.json.Decoder(_OrdinaryEvent).decode


class _Open(Struct):
    input: bytes  # the arguments, unless deltas bring them
    signature: list[str]
    call: Part | None = None
    has_arguments: bool = False


class MessagesReader(Reader):
    lead = b"event: content_block_delta\ndata: "

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self._open: dict[int, _Open] = {}
        self._index = 0
        self._delta_type: str | None = None
        self._fresh_input = 0

    def read_body(self, body: bytes) -> None:
        message = self._decoded(_decode_message, body)
        if message.error:
            raise ReportedError({"error": message.error})
        if message.content is None:
            raise unreadable("it holds no content")
        self._read_message(message)
        self.end()

    def read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":  # OpenRouter adds it
            return
        event = self._decoded(_decode_event, data)
        self._delta_type = None
        if event.error or event.type == "error":
            raise ReportedError(self._decoded(msgspec.json.decode, data))
        if event.type == "content_block_delta" and event.delta:
            self._read_delta(event.index, event.delta)
        elif event.type == "content_block_start" and event.content_block:
            self._start(event.index, event.content_block)
        elif event.type == "content_block_stop":
            self._stop(event.index)
        elif event.type == "message_start" and isinstance(event.message, _Message):
            self._read_message(event.message)
        elif event.type == "message_delta":
            self._read_ending(event.delta or _Delta(), event.usage)
        elif event.type == "message_stop":
            self.end()

    def ordinary_text(self, data: bytes) -> str | None:
        event = _decode_ordinary(data)
        delta = event.delta
        if event.index != self._index or delta.type != self._delta_type:
            return None
        return delta.text or delta.thinking or delta.partial_json

    def end(self) -> None:
        self._stop_all()
        super().end()

    def _read_message(self, message: _Message) -> None:
        self._count(message.usage)
        self._answer.start(message.model)
        for index, block in enumerate(message.content or ()):
            self._start(index, block)
            self._stop(index)
        self._read_ending(message, None)

    def _start(self, index: int, block: _Block) -> None:
        answer = self._answer
        self._stop(index)
        answer.sequence.charge(ENTRY_BYTES + len(block.input) + len(block.signature or ""))
        opened = _Open(bytes(block.input), [block.signature or ""])
        if block.type == "text":
            for citation in block.citations if isinstance(block.citations, list) else ():
                answer.cite(_citation(citation))
            answer.text(block.text or "")
        elif block.type == "thinking":
            answer.reasoning(block.thinking or "")
        elif block.type == "redacted_thinking" and isinstance(block.data, str):
            answer.sequence.charge(len(block.data))
            answer.end_prose()
            answer.sign({"data": block.data})
        elif block.type == "tool_use":
            if not block.name:
                raise unreadable("a tool call has no name")
            opened.call = answer.call(block.id, block.name, is_custom=False)
        else:
            answer.drop(block.type)
        self._open[index] = opened

    def _read_delta(self, index: int, delta: _Delta) -> None:
        answer, opened = self._answer, self._open.get(index)
        self._index, self._delta_type = index, delta.type
        if delta.type == "text_delta":
            answer.text(delta.text or "")
        elif delta.type == "thinking_delta":
            answer.reasoning(delta.thinking or "")
        elif delta.type == "citations_delta":
            answer.cite(_citation(delta.citation))
        elif opened is None or delta.type not in ("signature_delta", "input_json_delta"):
            answer.drop(delta.type)
        elif delta.signature:
            answer.sequence.charge(len(delta.signature) + PIECE_BYTES)
            opened.signature.append(delta.signature)
        elif delta.partial_json and opened.call:
            opened.has_arguments = True
            answer.arguments(opened.call, delta.partial_json)

    def _stop(self, index: int) -> None:
        answer = self._answer
        if (opened := self._open.pop(index, None)) is None:
            return
        if opened.call:
            if not opened.has_arguments:
                answer.arguments(opened.call, self._decoded(bytes.decode, opened.input))
            answer.close(opened.call)
        elif signature := "".join(opened.signature):
            answer.sign({"signature": signature})
        else:
            answer.end_prose()

    def _stop_all(self) -> None:
        for index in list(self._open):
            self._stop(index)

    def _read_ending(self, ending: _Delta, usage: Any) -> None:
        self._count(usage)
        if ending.stop_reason in _INTERRUPTIONS:
            raise ReportedError({"error": f"The upstream's answer was interrupted: {ending.stop_reason}."})
        if ending.stop_reason:
            reply = self._answer.reply
            reply.stop, reply.stop_sequence = _STOPS.get(ending.stop_reason, Stop.END), ending.stop_sequence
            if reply.stop is Stop.FILTERED:
                self._stop_all()
                self._answer.refusal(text_at(ending.stop_details, "explanation") or "")

    def _count(self, usage: Any) -> None:
        """Counts are running totals, and one that is left out stands."""
        reply = self._answer.reply
        last = reply.usage
        if at(usage, "input_tokens") is not None:
            has_cached = count_at(usage, "cache_read_input_tokens") > 0
            self._fresh_input = count_at(usage, "input_tokens") or (0 if has_cached else self._fresh_input)
        cached = count_at(usage, "cache_read_input_tokens") or last.cached
        written = count_at(usage, "cache_creation_input_tokens") or last.cache_written
        reply.usage = Usage(
            input=self._fresh_input + cached + written,
            cached=cached,
            cache_written=written,
            output=last.output if at(usage, "output_tokens") is None else count_at(usage, "output_tokens"),
            reasoning=count_at(usage, "output_tokens_details", "thinking_tokens") or last.reasoning,
        )


def _citation(fields: Any) -> Citation:
    url = text_at(fields, "url") or text_at(fields, "source")
    return Citation(url, text_at(fields, "title"), text_at(fields, "cited_text"))
