"""The fields of a Chat completion or chunk that are read, in every provider's spelling."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.translation.replies.reader import Time

_ABSENT = Raw()


class Function(Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None
    input: str | None = None  # of a custom tool


class Call(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    custom: Function | None = None
    extra_content: Any = None


class Message(Struct, gc=False):
    content: str | list[Any] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: Any = None
    tool_calls: list[Call] | None = None
    function_call: Function | None = None
    annotations: list[Any] | None = None
    audio: Any = None
    images: Any = None
    executed_tools: Any = None


class Choice(Struct, gc=False):
    index: int | None = 0
    delta: Message | None = None
    message: Message | None = None
    finish_reason: str | None = None
    stop_reason: Any = None  # vLLM and SGLang name the stop sequence
    matched_stop: Any = None
    usage: Any = None
    error: Any = None


class Completion(Struct, gc=False):
    object: str | None = None
    model: str | None = None
    created: Time | None = None
    choices: list[Choice] | None = None
    usage: Any = None
    x_groq: Any = None
    error: Any = None
    # Perplexity repeats these in every chunk, so only the last are decoded.
    citations: Raw = _ABSENT
    search_results: Raw = _ABSENT


# The same fields again, for a chunk that holds nothing but one piece of text.


class _OrdinaryFunction(Struct, gc=False):
    arguments: str
    name: Literal[""] | None = None


class _OrdinaryCall(Struct, gc=False):
    index: int
    function: _OrdinaryFunction
    id: Literal[""] | None = None
    extra_content: None = None


class _OrdinaryDelta(Struct, gc=False):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: tuple[_OrdinaryCall, ...] | None = None
    refusal: Literal[""] | None = None
    reasoning_details: tuple[()] | None = None
    annotations: tuple[()] | None = None
    extra_content: None = None
    function_call: None = None
    audio: None = None
    images: None = None
    executed_tools: None = None


class _OrdinaryChoice(Struct, gc=False):
    delta: _OrdinaryDelta
    index: Literal[0] = 0
    finish_reason: Literal[""] | None = None
    usage: None = None
    error: None = None


class _OrdinaryChunk(Struct, gc=False):
    choices: tuple[_OrdinaryChoice]
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    usage: None = None
    x_groq: None = None
    error: None = None
    citations: None = None
    search_results: None = None


decode_completion = msgspec.json.Decoder(Completion).decode
decode_ordinary = msgspec.json.Decoder(_OrdinaryChunk).decode
