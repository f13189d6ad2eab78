"""Writes a reply for a Chat caller."""

from types import MappingProxyType
from typing import Any, TypeGuard

from msgspec.json import encode

from warmgate.core.errors import ApiError
from warmgate.dialects.endpoints import CHAT
from warmgate.dialects.sse import write_event
from warmgate.dialects.translation.blocks import Citation, Reasoning, Refusal, Text, ToolCall
from warmgate.dialects.translation.replies.reply import ReplyBlock, Stop, Usage, Writer
from warmgate.dialects.translation.terms import ReplyTerms

_FINISH_REASONS = MappingProxyType(
    {
        Stop.END: "stop",
        Stop.SEQUENCE: "stop",
        Stop.LENGTH: "length",
        Stop.TOOLS: "tool_calls",
        Stop.FILTERED: "content_filter",
    }
)
_FIELDS = MappingProxyType({Text: b"content", Reasoning: b"reasoning_content", Refusal: b"refusal"})
_CHOICE = b',"choices":[{"index":0,"delta":'
_UNFINISHED = b',"finish_reason":null}]}\n\n'


class ChatWriter(Writer):
    def __init__(self, terms: ReplyTerms) -> None:
        super().__init__(terms)
        self._head = self._before = self._after = b""
        self._calls = self._details = 0

    def body(self) -> bytes:
        blocks = self.reply.blocks
        message: dict[str, Any] = {
            "role": "assistant",
            "content": self._all(Text),
            "refusal": self._all(Refusal),
        }
        optional = {
            "reasoning_content": self._all(Reasoning),
            "reasoning_details": [self._detail(each) for each in blocks if _is_signed(each)],
            "tool_calls": [_call(each, each.arguments) for each in blocks if isinstance(each, ToolCall)],
            "annotations": self._annotations(),
        }
        message |= {name: value for name, value in optional.items() if value}
        if not (message["content"] or message["refusal"] or optional["tool_calls"]):
            message["content"] = ""
        reason = _FINISH_REASONS[self.reply.stop]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
        usage = _usage(self.reply.usage)
        return encode(self._identity("chat.completion") | {"choices": [choice], "usage": usage})

    def start(self) -> bytes:
        self._head = b"data: " + encode(self._identity("chat.completion.chunk"))[:-1]
        return self._chunk({"role": "assistant"})

    def open(self, block: ReplyBlock) -> bytes:
        if not isinstance(block, ToolCall):
            self._prepare(b'{"%b":' % _FIELDS[type(block)], b"}")
            return b""
        index, self._calls = self._calls, self._calls + 1
        field = b'"custom":{"input":' if block.is_custom else b'"function":{"arguments":'
        self._prepare(b'{"tool_calls":[{"index":%d,%b' % (index, field), b"}}]}")
        return self._chunk({"tool_calls": [{"index": index} | _call(block, "")]})

    def delta(self, text: str) -> bytes:
        return b"".join((self._before, encode(text), self._after))

    def close(self, block: ReplyBlock) -> bytes:
        if not _is_signed(block):
            return b""
        # The SDK's helper merges the entries of a list by their index.
        index, self._details = self._details, self._details + 1
        return self._chunk({"reasoning_details": [self._detail(block) | {"index": index}]})

    def end(self) -> bytes:
        # Annotations have no index, so that helper can take only one list of them.
        annotations = self._annotations()
        events = [self._chunk({"annotations": annotations})] if annotations else []
        reason = encode(_FINISH_REASONS[self.reply.stop])
        events.append(b'%b%b{},"finish_reason":%b}]}\n\n' % (self._head, _CHOICE, reason))
        if self.terms.include_usage:
            events.append(b'%b,"choices":[],"usage":%b}\n\n' % (self._head, encode(_usage(self.reply.usage))))
        return b"".join([*events, write_event(b"[DONE]")])

    def fail(self, error: ApiError) -> bytes:
        return CHAT.tracker().error_event(error)

    def _identity(self, kind: str) -> dict[str, Any]:
        reply = self.reply
        name = f"chatcmpl-wg-{self.terms.unique}"
        return {"id": name, "object": kind, "created": reply.created, "model": reply.model}

    def _prepare(self, before: bytes, after: bytes) -> None:
        self._before, self._after = self._head + _CHOICE + before, after + _UNFINISHED

    def _chunk(self, delta: dict[str, Any]) -> bytes:
        return b"".join((self._head, _CHOICE, encode(delta), _UNFINISHED))

    def _all(self, kind: type[Text] | type[Reasoning] | type[Refusal]) -> str | None:
        return "".join(block.text for block in self.reply.blocks if isinstance(block, kind)) or None

    def _detail(self, block: Reasoning) -> dict[str, Any]:
        return {"type": "reasoning.encrypted", "data": self._sealed(block.opaque)}

    def _annotations(self) -> list[dict[str, Any]]:
        annotations, offset = [], 0
        for block in self.reply.blocks:
            if isinstance(block, Text):
                for citation in block.citations:
                    annotations.append({"type": "url_citation", "url_citation": cited_url(citation, offset)})
                offset += len(block.text)
        return annotations


def cited_url(citation: Citation, offset: int = 0) -> dict[str, Any]:
    """OpenAI's fields for a citation, which are the same in both of its APIs."""
    start, end = offset + (citation.start or 0), offset + (citation.end or 0)
    return {"url": citation.url, "title": citation.title or "", "start_index": start, "end_index": end}


def _is_signed(block: ReplyBlock) -> TypeGuard[Reasoning]:
    return isinstance(block, Reasoning) and block.opaque is not None


def _call(call: ToolCall, arguments: str) -> dict[str, Any]:
    if call.is_custom:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": arguments}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.total or usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
