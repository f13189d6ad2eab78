"""Reads a Chat reply. A plain one is read as a stream of one chunk."""

from types import MappingProxyType
from typing import Any

import msgspec

from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.translation.blocks import Citation
from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.chat_calls import ChatCalls, holds_signature
from warmgate.dialects.translation.replies.chat_shapes import (
    Call,
    Choice,
    Completion,
    Message,
    decode_completion,
    decode_ordinary,
)
from warmgate.dialects.translation.replies.reader import (
    Reader,
    ReportedError,
    at,
    count_at,
    text_at,
    unreadable,
    url_citation,
)
from warmgate.dialects.translation.replies.reply import Stop, Usage
from warmgate.dialects.translation.replies.sequence import PIECE_BYTES

# Any other reason is an ordinary end here, and the judge knows which of them are good.
_STOPS = MappingProxyType(
    {"length": Stop.LENGTH, "model_length": Stop.LENGTH, "content_filter": Stop.FILTERED}
)
# The server gave up. No other API has such a reason, and half an answer must not pass for a whole one.
_INTERRUPTIONS = ("error", "abort", "insufficient_system_resource", "network_error")
_DETAIL_TEXTS = MappingProxyType({"reasoning.text": "text", "reasoning.summary": "summary"})
_UNCARRIED = ("audio", "images", "executed_tools")
_CONTENT, _REASONING = "content", "reasoning"


class ChatReader(Reader):
    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self._calls = ChatCalls(answer)
        self._route: str | int | None = None  # where the last text came from: a field, or a call's index
        self._details: list[dict[str, Any]] = []
        self._citations = self._search_results = b""

    def read_body(self, body: bytes) -> None:
        completion = self._checked(body)
        if not any(choice.message for choice in completion.choices or ()):
            raise unreadable("it holds no message")
        self._read(completion, is_whole=True)
        self.end()

    def read_event(self, data: bytes) -> None:
        if data[:6] == b"[DONE]":
            self.end()
            return
        chunk = self._checked(data)
        self._read(chunk, is_whole=False)
        if chunk.object == "chat.completion.done":  # Perplexity's closing event
            self.end()

    def ordinary_text(self, data: bytes) -> str | None:
        delta, route = decode_ordinary(data).choices[0].delta, self._route
        reasoning, calls = delta.reasoning_content or delta.reasoning, delta.tool_calls
        if route is _CONTENT:
            return None if reasoning or calls else delta.content
        if route is _REASONING:
            return None if delta.content or calls else reasoning
        if reasoning or delta.content or not calls or len(calls) > 1 or calls[0].index != route:
            return None
        return calls[0].function.arguments

    def end(self) -> None:
        self._calls.end()
        self._cite_sources()
        self._sign_details()
        super().end()

    def _checked(self, data: bytes) -> Completion:
        completion = self._decoded(decode_completion, data)
        if completion.error:
            raise ReportedError({"error": completion.error})
        if completion.object == "error":
            raise ReportedError(self._decoded(msgspec.json.decode, data))
        for choice in completion.choices or ():
            if choice.error or choice.finish_reason in _INTERRUPTIONS:
                cause = f"The upstream's answer was interrupted: {choice.finish_reason}."
                raise ReportedError({"error": choice.error or cause})
        return completion

    def _read(self, completion: Completion, is_whole: bool) -> None:
        usage = completion.usage or at(completion.x_groq, "usage")
        if len(completion.citations) > len(b"null"):
            self._citations = bytes(completion.citations)
        if len(completion.search_results) > len(b"null"):
            self._search_results = bytes(completion.search_results)
        for position, choice in enumerate(completion.choices or ()):
            if position if is_whole else choice.index:
                self._answer.drop("choices")
                continue
            self._answer.start(completion.model, completion.created)
            if message := choice.message if is_whole else choice.delta:
                self._read_message(message, is_whole)
            if choice.finish_reason:
                self._read_stop(choice, choice.finish_reason)
            usage = usage or choice.usage
        if usage:
            self._answer.reply.usage = _usage(usage)

    def _read_message(self, message: Message, is_whole: bool) -> None:
        answer = self._answer
        calls = message.tool_calls or (
            [Call(0, function=message.function_call)] if message.function_call else []
        )
        detailed = "".join(map(self._keep_detail, message.reasoning_details or ()))
        self._reason(message.reasoning_content or message.reasoning or detailed)
        if holds_signature(message.extra_content):
            if calls and not calls[0].extra_content:
                calls[0].extra_content = message.extra_content
            else:
                self._calls.sign(message.extra_content)
        self._read_content(message.content)
        if message.refusal:
            self._route = None
            answer.refusal(message.refusal)
        for annotation in message.annotations or ():
            answer.cite(url_citation(at(annotation, "url_citation") or annotation))
        for call in calls:
            self._sign_details()
            self._route = call.index
            self._calls.read(call, is_whole)
        for name in _UNCARRIED:
            if getattr(message, name):
                answer.drop(name)

    def _read_content(self, content: str | list[Any] | None) -> None:
        for part in content if isinstance(content, list) else (content or "",):
            kind = text_at(part, "type")
            if isinstance(part, str):
                self._say(part)
            elif kind in ("text", "output_text"):
                self._say(text_at(part, "text"))
            elif kind == "thinking":  # Mistral's
                thoughts = part.get("thinking")
                for thought in thoughts if isinstance(thoughts, list) else (thoughts,):
                    self._reason(text_at(thought) or text_at(thought, "text"))
            elif kind == "refusal":
                self._route = None
                self._answer.refusal(text_at(part, "refusal") or "")
            else:
                self._answer.drop(kind)

    def _say(self, text: str | None) -> None:
        if text:
            self._calls.move_on()
            self._sign_details()
            self._route = _CONTENT
            self._answer.text(text)

    def _reason(self, text: str | None) -> None:
        if text:
            self._calls.move_on()
            self._route = _REASONING
            self._answer.reasoning(text)

    def _read_stop(self, choice: Choice, reason: str) -> None:
        reply = self._answer.reply
        reply.stop = _STOPS.get(reason, Stop.END)
        sequences = self._answer.terms.stop_sequences
        matched = choice.stop_reason or choice.matched_stop
        if reason == "stop_sequence" and len(sequences) == 1:
            matched = sequences[0]
        if reply.stop is Stop.END and matched in sequences:
            reply.stop, reply.stop_sequence = Stop.SEQUENCE, matched

    def _keep_detail(self, detail: dict[str, Any]) -> str:
        self._answer.sequence.charge(len(msgspec.json.encode(detail)) + 4 * PIECE_BYTES)
        self._details.append(detail)
        field = _DETAIL_TEXTS.get(text_at(detail, "type") or "")
        return (field and text_at(detail, field)) or ""

    def _sign_details(self) -> None:
        if self._details:
            self._answer.sign({"reasoning_details": _joined(self._details)})
            self._details = []

    def _cite_sources(self) -> None:
        """The text refers to them by number, so their order is kept."""
        results = _listed(self._search_results)
        by_url = {text_at(result, "url"): result for result in results}
        for source in _listed(self._citations) or results:
            url = text_at(source) or text_at(source, "url")
            result = by_url.get(url, source)
            self._answer.cite(Citation(url, text_at(result, "title"), text_at(result, "snippet")))


def _listed(raw: bytes) -> list[Any]:
    try:
        return msgspec.json.decode(raw or b"[]", type=list[Any])
    except UNREADABLE:
        return [None]  # cited as nothing, and so listed as dropped


def _joined(fragments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """OpenRouter streams a detail in fragments, its signature last, and wants it back whole."""
    details: list[tuple[dict[str, Any], str | None, list[str]]] = []
    for fragment in fragments:
        field = _DETAIL_TEXTS.get(text_at(fragment, "type") or "")
        last = details[-1][0] if details else {}
        is_same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
        if field and is_same and not last.get("signature"):
            last.update({name: value for name, value in fragment.items() if value})
        else:
            details.append((fragment.copy(), field, []))
        if field:
            details[-1][2].append(text_at(fragment, field) or "")
    return [detail | {field: "".join(texts)} if field else detail for detail, field, texts in details]


def _usage(usage: Any) -> Usage:
    details = at(usage, "prompt_tokens_details")
    return Usage(
        input=count_at(usage, "prompt_tokens"),
        cached=count_at(details, "cached_tokens")
        or count_at(usage, "prompt_cache_hit_tokens")
        or count_at(usage, "cached_tokens"),
        cache_written=count_at(details, "cache_write_tokens")
        or count_at(details, "cache_creation_input_tokens"),
        output=count_at(usage, "completion_tokens"),
        reasoning=count_at(usage, "completion_tokens_details", "reasoning_tokens")
        or count_at(usage, "reasoning_tokens"),
        total=count_at(usage, "total_tokens"),
    )
