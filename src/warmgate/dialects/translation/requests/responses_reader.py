"""Reads a Responses request."""

from typing import Annotated

from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from warmgate.core.config.profiles import Effort
from warmgate.dialects.translation.blocks import File, Reasoning, Text, ToolCall, ToolResult
from warmgate.dialects.translation.requests.losses import UnsupportedError
from warmgate.dialects.translation.requests.media import file_of, image_at
from warmgate.dialects.translation.requests.model import Content, Role, Thinking
from warmgate.dialects.translation.requests.openai_shapes import (
    FormatShape,
    ToolShape,
    output_of,
    read_tools,
    take_format,
    take_tools,
    thinking_at,
)
from warmgate.dialects.translation.requests.reading import ABSENT, Reading, Tokens, decode, given, present

_STORED_STATE = ("previous_response_id", "conversation", "background", "prompt")
_ECHOED = (
    *("instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning", "store"),
    *("temperature", "text", "tool_choice", "tools", "top_p", "truncation", "user"),
)
# Records of work that the provider did in earlier turns. What came of it is in the text that follows them.
_PAST_WORK = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "tool_search_call", "mcp_list_tools"}
)
_FERNET_PREFIX = "gAAAAA"


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    detail: str | None = None
    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None
    encrypted_content: str | None = None
    annotations: Raw = ABSENT
    prompt_cache_breakpoint: Raw = ABSENT


class _ReasoningUpdate(Struct):
    effort: Effort | None = None
    experimental: Raw = ABSENT


class _TextUpdate(Struct):
    format: FormatShape


class _Item(Struct):
    """Members are Raw where their type depends on the item's."""

    type: str | None = None
    id: str | None = None
    role: Role | None = None
    content: Raw = ABSENT
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Raw = ABSENT
    input: Raw = ABSENT
    output: Raw = ABSENT
    summary: Raw = ABSENT
    encrypted_content: str | None = None
    tools: Raw = ABSENT
    phase: str | None = None
    reasoning: Raw = ABSENT
    text: Raw = ABSENT
    current_time: str | None = None


_CONTENT: Decoder[str | list[_Part] | None] = Decoder(str | list[_Part] | None)
_PARTS: Decoder[list[_Part] | None] = Decoder(list[_Part] | None)
_TEXT: Decoder[str | None] = Decoder(str | None)
_TOOLS = Decoder(list[ToolShape])
_REASONING_UPDATE: Decoder[_ReasoningUpdate | None] = Decoder(_ReasoningUpdate | None)
_TEXT_UPDATE: Decoder[_TextUpdate | None] = Decoder(_TextUpdate | None)


def read_responses(reading: Reading) -> None:
    request, envelope = reading.request, reading.envelope
    for name in _STORED_STATE:
        if envelope.has(name):
            raise _stored_state(name)
    request.echo = {name: envelope.fields[name] for name in _ECHOED if name in envelope.fields}
    take_tools(reading)
    reading.take_common()
    reading.open("text")
    take_format(reading, "text.format")
    request.verbosity = reading.take("text.verbosity", str)
    request.max_tokens = reading.take("max_output_tokens", Tokens)
    reading.open("reasoning")
    request.thinking = thinking_at(reading.take("reasoning.effort", Effort))
    # Whatever reasoning a target shows is returned, in whichever length it comes.
    if reading.take("reasoning.summary", str) not in (None, "none") and request.thinking.on is None:
        request.thinking = Thinking(on=True)
    reading.take("store", bool)
    for included in reading.take("include", Annotated[list[str], Meta(max_length=64)]) or ():
        if included.endswith("logprobs"):
            reading.need("logprobs", "include")
        elif included != "reasoning.encrypted_content":
            reading.hint("include")
    _take_input(reading)  # last, since its items may change the settings


def _take_input(reading: Reading) -> None:
    if instructions := reading.take("instructions", str):
        reading.add("system", [Text(instructions)])
    items = (reading.take if instructions else reading.require_some)("input", str | list[_Item])
    if isinstance(items, str):
        reading.add("user", [Text(items)])
    elif items:
        reading.count(len(items))
        for at, item in enumerate(items):
            _read_item(reading, item, f"input[{at}]")


def _read_item(reading: Reading, item: _Item, where: str) -> None:
    match item.type or ("item_reference" if item.id and not item.role else "message"):
        case "message":
            if item.phase:
                reading.hint("input.phase")
            reading.add(
                present(item.role, where, "role"), _content(reading, item.content, f"{where}.content")
            )
        case "agent_message":
            reading.add("user", _content(reading, item.content, f"{where}.content"))
        case "function_call" | "custom_tool_call":
            reading.add("assistant", [_call(item, where)])
        case "function_call_output" | "custom_tool_call_output":
            output = _content(reading, item.output, f"{where}.output")
            reading.add("user", [ToolResult(item.call_id or item.name or "", output)])
        case "reasoning":
            reading.add("assistant", [_reasoning(reading, item, where)])
        case "additional_tools" | "tool_search_output":
            read_tools(reading, decode(_TOOLS, item.tools, f"{where}.tools"), f"{where}.tools")
        case "configuration_update":
            _update(reading, item, where)
        case "current_time_reminder":
            reading.add(
                "developer", [Text(f"The time is {present(item.current_time, where, 'current_time')}.")]
            )
        case "item_reference":
            raise _stored_state(where)
        case kind if kind in _PAST_WORK:
            reading.hint(f"input.{kind}")
        case kind:
            reading.need(f"input.{kind}", where)


def _update(reading: Reading, item: _Item, where: str) -> None:
    if reasoning := decode(_REASONING_UPDATE, item.reasoning, f"{where}.reasoning"):
        if reasoning.effort:
            reading.request.thinking = thinking_at(reasoning.effort)
        if given(reasoning.experimental):
            reading.need("reasoning.experimental", where)
    if text := decode(_TEXT_UPDATE, item.text, f"{where}.text"):
        reading.request.output = output_of(text.format, f"{where}.text.format")
    if given(item.tools):
        reading.need("input.configuration_update.tools", where)


def _call(item: _Item, where: str) -> ToolCall:
    is_custom = item.type == "custom_tool_call"
    raw, name = (item.input, "input") if is_custom else (item.arguments, "arguments")
    return ToolCall(
        present(item.call_id, where, "call_id"),
        present(item.name, where, "name"),
        decode(_TEXT, raw, f"{where}.{name}") or "",
        is_custom,
        item.namespace or None,
    )


def _reasoning(reading: Reading, item: _Item, where: str) -> Reasoning:
    parts = (
        decode(_PARTS, item.content, f"{where}.content")
        or decode(_PARTS, item.summary, f"{where}.summary")
        or []
    )
    reading.count(len(parts))
    text = "\n\n".join(part.text for part in parts if part.text)
    return Reasoning(text, reading.opaque(item.encrypted_content, "encrypted_content"))


def _content(reading: Reading, raw: Raw, where: str) -> list[Content]:
    content = decode(_CONTENT, raw, where)
    if not isinstance(content, list):
        return [Text(content)] if content else []
    reading.count(len(content))
    return [block for at, part in enumerate(content) if (block := _part(reading, part, f"{where}[{at}]"))]


def _part(reading: Reading, part: _Part, where: str) -> Content | None:
    if len(part.annotations) > len(b"null"):
        reading.hint("citations")
    if given(part.prompt_cache_breakpoint):
        reading.hint("prompt_cache_breakpoint")
    if part.type == "input_file" and part.detail not in (None, "auto"):
        reading.hint("file.detail")
    match part.type:
        case "input_text" | "output_text" | "text":
            return Text(present(part.text, where, "text"))
        case "refusal":
            return Text(present(part.refusal, where, "refusal"))
        case "input_image" | "input_file" if part.file_id:
            reading.need("content.file_id", where)
        case "input_image":
            return image_at(present(part.image_url, where, "image_url"), part.detail, where)
        case "input_file" if part.file_url:
            return File(url=part.file_url, name=part.filename)
        case "input_file":
            return file_of(present(part.file_data, where, "file_data"), part.filename, where)
        # Codex's agents talk through this slot, in plain text unless the model was one of OpenAI's.
        case "encrypted_content" if (text := part.encrypted_content) and not text.startswith(_FERNET_PREFIX):
            return Text(text)
        case _:
            reading.need(f"content.{part.type}", where)
    return None


def _stored_state(param: str) -> UnsupportedError:
    message = f"`{param}` relies on what a Responses upstream stores, and this model has no such upstream."
    return UnsupportedError(param, message)
