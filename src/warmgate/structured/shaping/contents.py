"""Where each API keeps an answer's text and reasoning. A value of another shape reads as empty."""

from typing import Any

import msgspec

from warmgate.dialects.dialect import UNREADABLE
from warmgate.structured.shaping.blocks import Block, Blocks
from warmgate.structured.shaping.options import Stamp

Json = dict[str, Any]


def decoded(data: bytes) -> Json | None:
    try:
        value = msgspec.json.decode(data)
    except UNREADABLE:
        return None
    return value if isinstance(value, dict) else None


def text_at(holder: Json, name: str) -> str:
    return value if isinstance(value := holder.get(name), str) else ""


def object_at(holder: Json, name: str) -> Json:
    return value if isinstance(value := holder.get(name), dict) else {}


def objects_at(holder: Json, name: str) -> list[Json]:
    values = holder.get(name)
    return [each for each in values if isinstance(each, dict)] if isinstance(values, list) else []


def choice_index(choice: Json, default: int = 0) -> int:
    return index if isinstance(index := choice.get("index"), int) else default


def is_text_part(part: Json) -> bool:
    return part.get("type") in ("text", "output_text")


def content_text(holder: Json, name: str = "content") -> str:
    """Text that is given either as a string or as typed parts."""
    parts = objects_at(holder, name)
    return text_at(holder, name) or "".join(text_at(part, "text") for part in parts if is_text_part(part))


def read_chat_message(message: Json, blocks: Blocks) -> None:
    """A whole message, or a delta."""
    details = objects_at(message, "reasoning_details")
    blocks.reason(
        text_at(message, "reasoning_content")
        or text_at(message, "reasoning")
        or "".join(text_at(each, "text") or text_at(each, "summary") for each in details)
    )
    for part in objects_at(message, "content"):
        blocks.reason(content_text(part, "thinking"))  # Mistral's
    blocks.say(content_text(message))
    if message.get("tool_calls"):
        blocks.end_reasoning()


def read_content_block(content: Json, blocks: Blocks) -> None:
    """In Messages. Citations cut a text into several content blocks, so neighbours are read as one."""
    if is_text_part(content):
        blocks.end_reasoning()
        blocks.say(text_at(content, "text"))
    else:
        blocks.end()
        blocks.reason(text_at(content, "thinking"))


def read_output_item(item: Json, blocks: Blocks) -> None:
    """In Responses."""
    if item.get("type") == "message":
        blocks.say(content_text(item))
        blocks.end()
    elif item.get("type") == "reasoning":
        for part in objects_at(item, "content") + objects_at(item, "summary"):
            blocks.reason(text_at(part, "text"))
            blocks.end()


def completion_blocks(completion: Json, stamp: Stamp) -> list[Block]:
    found = []
    for position, choice in enumerate(objects_at(completion, "choices")):
        blocks = Blocks(stamp, choice_index(choice, position))
        read_chat_message(object_at(choice, "message"), blocks)
        blocks.end()
        found += blocks.take()
    return found


def message_blocks(message: Json, stamp: Stamp) -> list[Block]:
    blocks = Blocks(stamp)
    for content in objects_at(message, "content"):
        read_content_block(content, blocks)
    blocks.end()
    return blocks.take()


def response_blocks(response: Json, stamp: Stamp) -> list[Block]:
    blocks = Blocks(stamp)
    for item in objects_at(response, "output"):
        read_output_item(item, blocks)
    return blocks.take()
