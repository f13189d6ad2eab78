"""What a whole reply says, in any API's shape. Their field names do not clash, so one reader serves all."""

import msgspec
from msgspec import Raw, Struct

from warmgate.core.config.schema import Api
from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.reshaping import MAX_BYTES, as_plain
from warmgate.dialects.sse import event_data

_TEXT_TYPES = ("text", "output_text")


class _Node(Struct):
    """A reply, or a choice, message, item, block or tool call in it."""

    type: str | None = None
    text: Raw = Raw()
    refusal: str | None = None
    name: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    content: "str | list[_Node] | None" = None
    choices: "list[_Node] | None" = None
    output: "list[_Node] | None" = None
    tool_calls: "list[_Node] | None" = None
    message: "_Node | None" = None
    function: "_Node | None" = None


class _Function(Struct):
    name: str | None = None
    arguments: str | None = None


class _Piece(Struct):
    """A chat stream's chunk, or a choice, delta or tool call in it."""

    index: int = 0
    choices: "list[_Piece] | None" = None
    delta: "_Piece | None" = None
    content: str | list[_Node] | None = None
    refusal: str | None = None
    tool_calls: "list[_Piece] | None" = None
    function: _Function | None = None


def streamed_text(api: Api, events: bytes) -> str:
    """The same for a stream. A chat stream seldom gives its usage, and has no plain shape without it."""
    if api != "chat" or len(events) > MAX_BYTES:
        return answer_text(as_plain(api, events) or b"")
    try:
        data = (each for each in event_data(events) if not each.startswith(b"[DONE]"))
        chunks = (msgspec.json.decode(each, type=_Piece) for each in data)
        choices = (choice for chunk in chunks for choice in chunk.choices or () if choice.index == 0)
        return "".join(text for choice in choices if choice.delta for text in _added_by(choice.delta))
    except UNREADABLE:
        return ""


def _added_by(delta: _Piece) -> list[str]:
    said = _said_in(_Node(content=delta.content, refusal=delta.refusal))
    for function in filter(None, (call.function for call in delta.tool_calls or ())):
        said += [f"\n{function.name} " if function.name else "", function.arguments or ""]
    return said


def answer_text(body: bytes) -> str:
    """Its text, refusals and tool calls, without its reasoning. Empty if it cannot be read."""
    try:
        return "\n".join(filter(None, _said_in(msgspec.json.decode(body, type=_Node))))
    except UNREADABLE:
        return ""


def _said_in(node: _Node) -> list[str]:
    said = [node.refusal or ""]
    if node.type in _TEXT_TYPES and node.text:
        said.append(msgspec.json.decode(node.text, type=str))
    if node.name and (given := node.arguments or node.input):
        said.append(f"{node.name}({bytes(given).decode()})")
    if isinstance(node.content, str):
        said.append(node.content)
    inner = [] if isinstance(node.content, str) or node.type == "reasoning" else node.content or []
    children = (*inner, *(node.choices or ())[:1], *(node.output or ()), *(node.tool_calls or ()))
    for child in filter(None, (*children, node.message, node.function)):
        said += _said_in(child)
    return said
