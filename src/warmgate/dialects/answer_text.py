"""What a whole reply says, in any API's shape. Their field names do not clash, so one reader serves all."""

import msgspec
from msgspec import Raw, Struct

from warmgate.dialects.dialect import UNREADABLE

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
