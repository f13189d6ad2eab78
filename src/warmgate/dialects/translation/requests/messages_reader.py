"""Reads a Messages request."""

from typing import Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder

from warmgate.core.config.profiles import Effort
from warmgate.dialects.translation.blocks import Block, File, Image, Reasoning, Text, ToolCall, ToolResult
from warmgate.dialects.translation.requests.media import PDF
from warmgate.dialects.translation.requests.messages_tools import change_tools, take_tools
from warmgate.dialects.translation.requests.model import Content, OutputFormat, Thinking
from warmgate.dialects.translation.requests.reading import (
    ABSENT,
    Reading,
    Stops,
    Tokens,
    decode,
    given,
    invalid,
    json_object,
    present,
)

# Claude Code's first system line changes with each request, which would defeat a prefix cache.
_BILLING_LINE = "x-anthropic-billing-header:"
_TOOL_CHANGES = ("tool_addition", "tool_removal")
# Records of work that the provider did in earlier turns. What came of it is in the text that follows them.
_PAST_WORK = frozenset(
    {"server_tool_use", "web_search_tool_result", "web_fetch_tool_result", "tool_search_tool_result"}
    | {"code_execution_tool_result", "bash_code_execution_tool_result", "advisor_tool_result"}
    | {"text_editor_code_execution_tool_result", "fallback"}
)


class _Block(Struct):
    """Members are Raw where their type depends on the block's."""

    type: str
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None
    tool_name: str | None = None
    content: Raw = ABSENT
    is_error: bool | None = None
    status: str | None = None
    tool: Raw = ABSENT
    transformations: Raw = ABSENT
    source: Raw = ABSENT
    title: str | None = None
    context: str | None = None
    citations: Raw = ABSENT
    cache_control: Raw = ABSENT


class _Source(Struct):
    type: Literal["base64", "url", "text", "content", "file"]
    media_type: str | None = None
    data: str | None = None
    url: str | None = None
    content: str | list[_Block] | None = None


class _TurnConfig(Struct):
    effort: Effort | None = None


class _Message(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[_Block] | None = None
    clear_at: str | None = None
    output_config: _TurnConfig | None = None


class _Format(Struct):
    type: Literal["json_schema"]
    schema: Raw


class _Citations(Struct):
    enabled: bool | None = None


_CONTENT: Decoder[str | list[_Block] | None] = Decoder(str | list[_Block] | None)
_CITATIONS: Decoder[_Citations | None] = Decoder(_Citations | None)
_SOURCE = Decoder(_Source)
_TEXT = Decoder(str)


def read_messages(reading: Reading) -> None:
    request = reading.request
    take_tools(reading)
    _take_system(reading)
    messages: list[_Message] = reading.require_some("messages", list[_Message])
    _read_turns(reading, messages)
    reading.take_common()
    request.max_tokens = reading.take("max_tokens", Tokens)
    request.stop = tuple(reading.take("stop_sequences", Stops) or ())
    reading.open("output_config")
    for name in ("output_format", "output_config.format"):
        if form := reading.take(name, _Format):
            schema = present(json_object(form.schema, f"{name}.schema"), name, "schema")
            request.output = OutputFormat(schema, strict=True)
    _take_thinking(reading, _latest_effort(messages))


def _take_system(reading: Reading) -> None:
    blocks = _content(reading, reading.take("system", str | list[_Block]), "system")
    if blocks and isinstance(first := blocks[0], Text) and first.text.startswith(_BILLING_LINE):
        first.text = first.text.partition("\n")[2]
        reading.hint("system.billing_header")
    if blocks:
        reading.add("system", blocks)


def _read_turns(reading: Reading, messages: list[_Message]) -> None:
    reading.count(len(messages))
    last_user = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)
    changes = []
    for at, message in enumerate(messages):
        if message.role == "system" and message.clear_at == "next_user_message" and at < last_user:
            continue
        where = f"messages[{at}].content"
        if isinstance(message.content, list):
            reading.count(len(message.content))
            blocks: list[Block] = []
            for place, block in enumerate(message.content):
                if message.role == "system" and block.type in _TOOL_CHANGES:
                    changes.append((block.type, block.tool, f"{where}[{place}].tool"))
                else:
                    blocks += _blocks(reading, block, message.role, f"{where}[{place}]")
            reading.add(message.role, blocks)
        else:
            reading.add(message.role, _content(reading, message.content, where))
    change_tools(reading, changes)
    reading.request.is_prefilled = messages[-1].role == "assistant" and bool(messages[-1].content)


def _latest_effort(messages: list[_Message]) -> Effort | None:
    configs = (message.output_config for message in reversed(messages))
    return next((config.effort for config in configs if config and config.effort), None)


def _take_thinking(reading: Reading, later_effort: Effort | None) -> None:
    reading.open("thinking")
    kind = reading.take("thinking.type", Literal["enabled", "adaptive", "between_tools", "disabled"])
    budget = reading.take("thinking.budget_tokens", int)
    effort = reading.take("output_config.effort", Effort)
    if reading.take("thinking.display", str) not in (None, "summarized"):
        reading.hint("thinking.display")
    on = None if kind is None else kind != "disabled"
    reading.request.thinking = Thinking(on, later_effort or effort, budget if budget and budget > 0 else None)
    reading.request.shows_reasoning = on is not False


def _blocks(reading: Reading, block: _Block, role: str, where: str) -> list[Block]:
    match role, block.type:
        case "assistant", "tool_use":
            arguments = json_object(block.input, f"{where}.input")
            call = ToolCall(
                present(block.id, where, "id"),
                present(block.name, where, "name"),
                bytes(arguments).decode() if arguments else "{}",
                cache_control=reading.breakpoint(block.cache_control),
            )
            return [call]
        case "user", "tool_result":
            content = _content(
                reading, decode(_CONTENT, block.content, f"{where}.content"), f"{where}.content"
            )
            call_id = present(block.tool_use_id, where, "tool_use_id")
            if block.status == "running":
                reading.need("content.status", where)
            has_failed = block.is_error or block.status == "failed"
            return [ToolResult(call_id, content, has_failed, reading.breakpoint(block.cache_control))]
        case "assistant", "thinking":
            return [Reasoning(block.thinking or "", reading.opaque(block.signature, "signature"))]
        case "assistant", "redacted_thinking":
            return [Reasoning("", reading.opaque(block.data, "data"))]
    return [*_marked(reading, block, where)]


def _content(reading: Reading, content: str | list[_Block] | None, where: str) -> list[Content]:
    if not isinstance(content, list):
        return [Text(content)] if content else []
    reading.count(len(content))
    return [part for at, block in enumerate(content) for part in _marked(reading, block, f"{where}[{at}]")]


def _marked(reading: Reading, block: _Block, where: str) -> list[Content]:
    parts = _parts(reading, block, where)
    if parts:
        parts[-1].cache_control = reading.breakpoint(block.cache_control)
    return parts


def _parts(reading: Reading, block: _Block, where: str) -> list[Content]:
    match block.type:
        case "text":
            if len(block.citations) > len(b"null"):
                reading.hint("citations")
            return [Text(present(block.text, where, "text"))]
        case "image" | "document" | "search_result":
            return _attachment(reading, block, where)
        case "tool_reference":
            return [Text(f"The tool {present(block.tool_name, where, 'tool_name')} is available.")]
        case kind if kind in _PAST_WORK:
            reading.hint(f"content.{kind}")
        case kind:
            reading.need(f"content.{kind}", where)
    return []


def _attachment(reading: Reading, block: _Block, where: str) -> list[Content]:
    if (citations := decode(_CITATIONS, block.citations, f"{where}.citations")) and citations.enabled:
        reading.need("citations", f"{where}.citations")
    if given(block.transformations):
        reading.hint("image.transformations")
    if block.type == "search_result":
        heading = f"{block.title or ''} ({decode(_TEXT, block.source, f'{where}.source')})"
        return [Text(heading), *_texts(reading, decode(_CONTENT, block.content, where), f"{where}.content")]
    source, where = decode(_SOURCE, block.source, f"{where}.source"), f"{where}.source"
    context: list[Content] = [Text(block.context)] if block.context else []
    match block.type, source.type:
        case _, "file":
            reading.need("content.file_id", where)
            return []
        case "image", "url":
            return [Image(url=present(source.url, where, "url"))]
        case "image", _:
            return [
                Image(
                    data=present(source.data, where, "data"),
                    media_type=present(source.media_type, where, "media_type"),
                )
            ]
        case _, "url":
            return [*context, File(url=present(source.url, where, "url"), name=block.title)]
        case _, "base64":
            return [
                *context,
                File(
                    data=present(source.data, where, "data"),
                    media_type=source.media_type or PDF,
                    name=block.title,
                ),
            ]
        case _, "text":
            return [*context, File(text=present(source.data, where, "data"), name=block.title)]
    title: list[Content] = [Text(block.title)] if block.title else []
    return [*title, *context, *_texts(reading, source.content, f"{where}.content")]


def _texts(reading: Reading, content: str | list[_Block] | None, where: str) -> list[Content]:
    """The inside of a document. Each level of nesting would scan its bytes again, so there is only one."""
    if isinstance(content, list) and any(block.type in ("document", "search_result") for block in content):
        raise invalid(where, "a document cannot hold another")
    return _content(reading, content, where)
