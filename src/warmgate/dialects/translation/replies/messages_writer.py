"""Writes a reply for a Messages caller."""

from types import MappingProxyType
from typing import Any

from msgspec import Raw
from msgspec.json import encode

from warmgate.core.errors import ApiError
from warmgate.dialects.endpoints import MESSAGES
from warmgate.dialects.sse import write_event
from warmgate.dialects.translation.blocks import Citation, Reasoning, Refusal, Text, ToolCall
from warmgate.dialects.translation.replies.arguments import is_json_object
from warmgate.dialects.translation.replies.reply import ReplyBlock, Stop, Usage, Writer
from warmgate.dialects.translation.terms import ReplyTerms

_STOP_REASONS = MappingProxyType(
    {
        Stop.END: "end_turn",
        Stop.SEQUENCE: "stop_sequence",
        Stop.LENGTH: "max_tokens",
        Stop.TOOLS: "tool_use",
        Stop.FILTERED: "refusal",
    }
)
_DELTAS = MappingProxyType(
    {
        Text: b'"text_delta","text":',
        Refusal: b'"text_delta","text":',
        Reasoning: b'"thinking_delta","thinking":',
        ToolCall: b'"input_json_delta","partial_json":',
    }
)
_BEFORE_DELTA = (
    b'event: content_block_delta\ndata: {"type":"content_block_delta","index":%d,"delta":{"type":%b'
)


class MessagesWriter(Writer):
    has_custom_tools = False

    def __init__(self, terms: ReplyTerms) -> None:
        super().__init__(terms)
        self._index = -1
        self._template = b""

    def body(self) -> bytes:
        return encode(self._message([self._block(each) for each in self.reply.blocks]) | self._ending())

    def start(self) -> bytes:
        return _event("message_start", message=self._message([]))

    def open(self, block: ReplyBlock) -> bytes:
        self._index += 1
        self._template = _BEFORE_DELTA % (self._index, _DELTAS[type(block)]) + b"%b}}\n\n"
        start: dict[str, Any] = {"type": "text", "text": ""}
        if isinstance(block, ToolCall):
            start = {"type": "tool_use", "id": block.id, "name": block.name, "input": {}}
        elif isinstance(block, Reasoning):
            is_redacted = block.opaque and not block.text
            start = (
                self._block(block) if is_redacted else {"type": "thinking", "thinking": "", "signature": ""}
            )
        return _event("content_block_start", index=self._index, content_block=start)

    def delta(self, text: str) -> bytes:
        return self._template % encode(text)

    def close(self, block: ReplyBlock) -> bytes:
        deltas: list[dict[str, Any]] = []
        if isinstance(block, Text):
            deltas = [
                {"type": "citations_delta", "citation": self._citation(each)} for each in block.citations
            ]
        elif isinstance(block, Reasoning) and block.text:
            deltas = [{"type": "signature_delta", "signature": self._sealed(block.opaque)}]
        events = [_event("content_block_delta", index=self._index, delta=delta) for delta in deltas]
        return b"".join([*events, _event("content_block_stop", index=self._index)])

    def end(self) -> bytes:
        return _event("message_delta", delta=self._ending(), usage=_usage(self.reply.usage)) + _event(
            "message_stop"
        )

    def fail(self, error: ApiError) -> bytes:
        return MESSAGES.tracker().error_event(error)

    def _message(self, content: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "id": f"msg_wg_{self.terms.unique}",
            "type": "message",
            "role": "assistant",
            "model": self.reply.model,
            "content": content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _usage(self.reply.usage),
        }

    def _ending(self) -> dict[str, Any]:
        reply = self.reply
        has_refused = reply.stop is Stop.END and any(isinstance(block, Refusal) for block in reply.blocks)
        reason = "refusal" if has_refused else _STOP_REASONS[reply.stop]
        return {"stop_reason": reason, "stop_sequence": reply.stop_sequence}

    def _block(self, block: ReplyBlock) -> dict[str, Any]:
        if isinstance(block, ToolCall):
            # The input must be an object, and an empty one might pass for a sound call.
            given = (
                Raw(block.arguments) if is_json_object(block.arguments) else {"INVALID_JSON": block.arguments}
            )
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": given}
        if isinstance(block, Reasoning):
            if not block.text:
                return {"type": "redacted_thinking", "data": self._sealed(block.opaque)}
            return {"type": "thinking", "thinking": block.text, "signature": self._sealed(block.opaque)}
        if isinstance(block, Text) and block.citations:
            return {
                "type": "text",
                "text": block.text,
                "citations": list(map(self._citation, block.citations)),
            }
        return {"type": "text", "text": block.text}

    def _citation(self, citation: Citation) -> dict[str, Any]:
        return {
            "type": "web_search_result_location",
            "url": citation.url,
            "title": citation.title,
            "cited_text": citation.quoted or "",
            "encrypted_index": self._sealed(None),
        }


def _event(kind: str, **fields: Any) -> bytes:
    return write_event(encode({"type": kind, **fields}), kind.encode())


def _usage(usage: Usage) -> dict[str, Any]:
    # Some providers claim more cached tokens than the prompt had.
    cached = min(usage.cached, usage.input)
    written = min(usage.cache_written, usage.input - cached)
    counts: dict[str, Any] = {
        "input_tokens": usage.input - cached - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": cached,
        "output_tokens": usage.whole_output,
    }
    if usage.reasoning:
        counts["output_tokens_details"] = {"thinking_tokens": usage.reasoning}
    return counts
