"""Writes a reply for a Responses caller.

Texts and refusals that follow each other are the parts of one message, which therefore stays open until
another kind of block begins. Reasoning is written as a summary, which clients show and send back.
"""

from itertools import groupby
from types import MappingProxyType
from typing import Any

from msgspec import Raw
from msgspec.json import encode

from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import openai_error
from warmgate.dialects.sse import write_event
from warmgate.dialects.translation.blocks import Reasoning, Refusal, Text, ToolCall
from warmgate.dialects.translation.replies.chat_writer import cited_url
from warmgate.dialects.translation.replies.reply import ReplyBlock, Stop, Usage, Writer
from warmgate.dialects.translation.terms import ReplyTerms

_INCOMPLETE_REASONS = MappingProxyType({Stop.LENGTH: "max_output_tokens", Stop.FILTERED: "content_filter"})
# What the SDKs require of a response, unless the request said otherwise.
_DEFAULTS = MappingProxyType({"parallel_tool_calls": True, "tool_choice": "auto", "tools": ()})

_Fields = dict[str, Any]


class ResponsesWriter(Writer):
    def __init__(self, terms: ReplyTerms) -> None:
        super().__init__(terms)
        self.response_id = f"resp_wg_{terms.unique}"
        self._number = -1
        self._items: list[_Fields] = []  # those that are finished
        self._parts: list[_Fields] | None = None  # of the open message
        self._place: _Fields = {}  # where the open block's events belong
        self._template = b""

    def body(self) -> bytes:
        for is_part, run in groupby(self.reply.blocks, lambda block: isinstance(block, Text | Refusal)):
            blocks = list(run)
            if is_part:
                parts = [_part(block) for block in blocks if isinstance(block, Text | Refusal)]
                is_last = blocks[-1] is self.reply.blocks[-1]
                self._items.append(self._message(parts, self._status() if is_last else "completed"))
            for block in blocks:
                if isinstance(block, Reasoning | ToolCall):
                    self._items.append(self._item(block))
        return encode(self._final_response())

    def start(self) -> bytes:
        response = Raw(encode(self._response("in_progress")))
        return self._event("created", response=response) + self._event("in_progress", response=response)

    def open(self, block: ReplyBlock) -> bytes:
        if isinstance(block, Text | Refusal):
            return self._open_part(block)
        events = self._close_message("completed")
        item = self._item(block)
        if isinstance(block, ToolCall):
            kind, field = _call_words(block)
            events += self._add_item(item | {field: "", "status": "in_progress"})
            self._prepare(kind, {})
            return events
        del item["encrypted_content"]
        events += self._add_item(item | {"summary": []})
        if block.text or not block.opaque:
            self._place["summary_index"] = 0
            events += self._event("reasoning_summary_part.added", **self._place, part=_summary(""))
            self._prepare("reasoning_summary_text", {})
        return events

    def delta(self, text: str) -> bytes:
        number = self._number = self._number + 1
        return self._template % (encode(text), number)

    def close(self, block: ReplyBlock) -> bytes:
        if isinstance(block, Text | Refusal):
            return self._close_part(block)
        events = b""
        if isinstance(block, ToolCall):
            kind, field = _call_words(block)
            events = self._event(f"{kind}.done", **self._place, name=block.name, **{field: block.arguments})
        elif block.text:
            events = self._event("reasoning_summary_text.done", **self._place, text=block.text)
            events += self._event("reasoning_summary_part.done", **self._place, part=_summary(block.text))
        return events + self._finish_item(self._item(block))

    def end(self) -> bytes:
        status = self._status()
        return self._close_message(status) + self._event(status, response=self._final_response())

    def fail(self, error: ApiError) -> bytes:
        """The SDKs raise for the first of these events, and Codex reads only the second."""
        self._number += 1
        fields = openai_error(error)
        event = {**fields, "type": "error", "sequence_number": self._number, "error": fields}
        response = self._response("failed") | {"error": {"code": error.code, "message": error.message}}
        return write_event(encode(event), b"error") + self._event("failed", response=response)

    def _open_part(self, block: Text | Refusal) -> bytes:
        events = b""
        if self._parts is None:
            self._parts = []
            events = self._add_item(self._message([], "in_progress"))
        self._place["content_index"] = len(self._parts)
        if isinstance(block, Text):
            self._prepare("output_text", {"logprobs": []})
        else:
            self._prepare("refusal", {})
        return events + self._event("content_part.added", **self._place, part=_part(type(block)("")))

    def _close_part(self, block: Text | Refusal) -> bytes:
        part, place = _part(block), self._place
        self._parts = self._parts or []
        self._parts.append(part)
        events = [
            self._event(
                "output_text.annotation.added", **place, annotation_index=index, annotation=annotation
            )
            for index, annotation in enumerate(part.get("annotations", ()))
        ]
        if isinstance(block, Text):
            events.append(self._event("output_text.done", **place, text=block.text, logprobs=[]))
        else:
            events.append(self._event("refusal.done", **place, refusal=block.text))
        return b"".join([*events, self._event("content_part.done", **place, part=part)])

    def _close_message(self, status: str) -> bytes:
        parts, self._parts = self._parts, None
        return b"" if parts is None else self._finish_item(self._message(parts, status))

    def _add_item(self, item: _Fields) -> bytes:
        self._place = {"item_id": item["id"], "output_index": len(self._items)}
        return self._event("output_item.added", output_index=len(self._items), item=item)

    def _finish_item(self, item: _Fields) -> bytes:
        self._items.append(item)
        return self._event("output_item.done", output_index=len(self._items) - 1, item=item)

    def _prepare(self, kind: str, fields: _Fields) -> None:
        name = f"response.{kind}.delta"
        start = encode({"type": name, **self._place, **fields})[:-1].replace(b"%", b"%%")
        self._template = write_event(start + b',"delta":%b,"sequence_number":%d}', name.encode())

    def _event(self, kind: str, /, **fields: Any) -> bytes:
        self._number += 1
        name = f"response.{kind}"
        return write_event(encode({"type": name, "sequence_number": self._number, **fields}), name.encode())

    def _next_id(self, prefix: str) -> str:
        return f"{prefix}_wg_{self.terms.unique}_{len(self._items)}"

    def _message(self, parts: list[_Fields], status: str) -> _Fields:
        name = self._next_id("msg")
        return {"id": name, "type": "message", "role": "assistant", "status": status, "content": parts}

    def _item(self, block: Reasoning | ToolCall) -> _Fields:
        if isinstance(block, Reasoning):
            return {
                "id": self._next_id("rs"),
                "type": "reasoning",
                "summary": [_summary(block.text)] if block.text else [],
                "encrypted_content": self._sealed(block.opaque),
            }
        item = {
            "id": self._next_id("ctc" if block.is_custom else "fc"),
            "type": "custom_tool_call" if block.is_custom else "function_call",
            "status": "completed",
            "call_id": block.id,
            "name": block.name,
            _call_words(block)[1]: block.arguments,
        }
        return item | {"namespace": block.namespace} if block.namespace else item

    def _status(self) -> str:
        return "incomplete" if self.reply.stop in _INCOMPLETE_REASONS else "completed"

    def _response(self, status: str) -> _Fields:
        own = {
            "id": self.response_id,
            "object": "response",
            "created_at": self.reply.created,
            "status": status,
            "model": self.reply.model,
            "output": self._items,
            "error": None,
            "incomplete_details": None,
            "usage": None,
        }
        # The id comes first, where the gateway looks for it in a large reply.
        return {**own, **_DEFAULTS, **self.terms.echo, **own}

    def _final_response(self) -> _Fields:
        self.output = encode(self._items)
        reason = _INCOMPLETE_REASONS.get(self.reply.stop)
        return self._response(self._status()) | {
            "output": Raw(self.output),
            "incomplete_details": {"reason": reason} if reason else None,
            "usage": _usage(self.reply.usage),
        }


def _call_words(call: ToolCall) -> tuple[str, str]:
    """What its events are called, and the field that holds its arguments."""
    return ("custom_tool_call_input", "input") if call.is_custom else ("function_call_arguments", "arguments")


def _summary(text: str) -> _Fields:
    return {"type": "summary_text", "text": text}


def _part(block: Text | Refusal) -> _Fields:
    if isinstance(block, Refusal):
        return {"type": "refusal", "refusal": block.text}
    annotations = [{"type": "url_citation"} | cited_url(citation) for citation in block.citations]
    return {"type": "output_text", "text": block.text, "annotations": annotations, "logprobs": []}


def _usage(usage: Usage) -> _Fields:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written},
        "output_tokens": usage.whole_output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.total or usage.input + usage.output,
    }
