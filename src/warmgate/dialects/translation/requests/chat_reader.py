"""Reads a Chat Completions request."""

from typing import Any, Literal

from msgspec import Raw, Struct, structs

from warmgate.core.config.profiles import Effort
from warmgate.dialects.translation.blocks import Block, Reasoning, Refusal, Text, ToolCall, ToolResult
from warmgate.dialects.translation.requests.media import file_of, image_at
from warmgate.dialects.translation.requests.model import Content, Thinking
from warmgate.dialects.translation.requests.openai_shapes import take_format, take_tools, thinking_at
from warmgate.dialects.translation.requests.reading import (
    ABSENT,
    Reading,
    Stops,
    Tokens,
    given,
    present,
)
from warmgate.dialects.translation.sealing import Opaque, unseal


class _ImageUrl(Struct):
    url: str
    detail: str | None = None


class _File(Struct):
    file_data: str | None = None
    filename: str | None = None


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: _ImageUrl | str | None = None
    file: _File | None = None
    cache_control: Raw = ABSENT
    prompt_cache_breakpoint: Raw = ABSENT


class _Invocation(Struct):
    name: str
    arguments: str | None = None
    input: str | None = None


class _Call(Struct):
    id: str | None = None
    function: _Invocation | None = None
    custom: _Invocation | None = None
    extra_content: dict[str, Any] | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    name: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    prefix: bool | None = None
    partial: bool | None = None
    function_call: Raw = ABSENT
    audio: Raw = ABSENT
    cache_control: Raw = ABSENT


class _StreamOptions(Struct):
    include_usage: bool | None = None


def read_chat(reading: Reading) -> None:
    request = reading.request
    messages: list[_Message] = reading.require_some("messages", list[_Message])
    reading.count(len(messages))
    for at, message in enumerate(messages):
        _read_message(reading, message, f"messages[{at}]")
    if messages[-1].role == "assistant":
        request.is_prefilled = bool(messages[-1].prefix or messages[-1].partial)
    reading.take_common()
    take_tools(reading)
    take_format(reading, "response_format")
    older_limit = reading.take("max_tokens", Tokens)
    request.max_tokens = reading.take("max_completion_tokens", Tokens) or older_limit
    stop = reading.take("stop", Stops | str) or ()
    request.stop = (stop,) if isinstance(stop, str) else tuple(stop)
    request.verbosity = reading.take("verbosity", str)
    options = reading.take("stream_options", _StreamOptions)
    request.include_usage = bool(options and options.include_usage)
    request.thinking = _take_thinking(reading)


def _take_thinking(reading: Reading) -> Thinking:
    """Besides OpenAI's field, there are OpenRouter's `reasoning` and the `thinking` of several others."""
    reading.open("reasoning")
    reading.open("thinking")
    efforts = reading.take("reasoning_effort", Effort), reading.take("reasoning.effort", Effort)
    budgets = reading.take("reasoning.max_tokens", Tokens), reading.take("thinking.budget_tokens", Tokens)
    enabled = reading.take("reasoning.enabled", bool)
    kind = reading.take("thinking.type", Literal["enabled", "adaptive", "disabled"])
    thinking, budget = thinking_at(efforts[0] or efforts[1]), budgets[0] or budgets[1]
    if enabled is False or kind == "disabled":
        return Thinking(on=False)
    return structs.replace(thinking, on=True, budget=budget) if enabled or kind or budget else thinking


def _read_message(reading: Reading, message: _Message, where: str) -> None:
    if message.role == "function" or given(message.function_call):
        reading.need("functions", where)
        return
    if given(message.audio):
        reading.need("content.audio", where)
    content = _content(reading, message.content, where)
    mark = reading.breakpoint(message.cache_control)
    if mark and content and not message.tool_calls:
        content[-1].cache_control = mark
    if message.role == "tool":
        reading.add("user", [ToolResult(present(message.tool_call_id, where, "tool_call_id"), content)])
        return
    if message.name:
        reading.hint("messages.name")
    if message.role != "assistant":
        reading.add(message.role, content)
        return
    blocks: list[Block] = [*_reasoning(reading, message), *content]
    if message.refusal:
        blocks.append(Refusal(message.refusal))
    calls = message.tool_calls or ()
    reading.count(len(calls))
    for call in calls:
        invocation = present(call.function or call.custom, where, "tool_calls.function")
        if call.extra_content:
            signed = {"extra_content": call.extra_content, "call_id": call.id}
            blocks.append(Reasoning("", Opaque("", "chat", signed)))
        arguments = invocation.arguments or invocation.input or ""
        blocks.append(ToolCall(call.id or "", invocation.name, arguments, is_custom=call.function is None))
    if mark and blocks and isinstance(blocks[-1], ToolCall):
        blocks[-1].cache_control = mark
    reading.add("assistant", blocks)


def _reasoning(reading: Reading, message: _Message) -> list[Reasoning]:
    text = message.reasoning_content or message.reasoning or ""
    details = message.reasoning_details or ()
    reading.count(len(details))
    opaques, unwrapped = [], []
    for detail in details:
        if isinstance(data := detail.get("data"), str) and (opaque := unseal(data)):
            opaques.append(opaque)
        else:
            unwrapped.append(detail)
    if unwrapped:
        opaques.append(Opaque("", "chat", {"reasoning_details": unwrapped}))
    if not opaques:
        return [Reasoning(text)] if text else []
    return [Reasoning("" if at else text, opaque) for at, opaque in enumerate(opaques)]


def _content(reading: Reading, content: str | list[_Part] | None, where: str) -> list[Content]:
    if not isinstance(content, list):
        return [Text(content)] if content else []
    reading.count(len(content))
    blocks = []
    for at, part in enumerate(content):
        if block := _part(reading, part, f"{where}.content[{at}]"):
            block.cache_control = reading.breakpoint(part.cache_control)
            blocks.append(block)
    return blocks


def _part(reading: Reading, part: _Part, where: str) -> Content | None:
    if given(part.prompt_cache_breakpoint):
        reading.hint("prompt_cache_breakpoint")
    match part.type:
        case "text":
            return Text(present(part.text, where, "text"))
        case "refusal":
            return Text(present(part.refusal, where, "refusal"))
        case "image_url":
            image = present(part.image_url, where, "image_url")
            image = _ImageUrl(image) if isinstance(image, str) else image
            return image_at(image.url, image.detail, where)
        case "file":
            file = present(part.file, where, "file")
            if file.file_data:
                return file_of(file.file_data, file.filename, where)
            reading.need("content.file_id", where)
        case "thinking" | "redacted_thinking" | "reasoning":
            reading.hint("reasoning_history")
        case _:
            reading.need(f"content.{part.type}", where)
    return None
