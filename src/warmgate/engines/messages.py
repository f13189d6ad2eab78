"""Reading a request's `messages`."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

import msgspec

from warmgate.engines.fields import invalid, unsupported

ROLES = MappingProxyType(
    {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
)


class Part(msgspec.Struct):
    type: str
    text: str | None = None


class Call(msgspec.Struct, frozen=True):
    name: str
    arguments: str | None = None


class ToolCall(msgspec.Struct):
    id: str
    function: Call
    type: Literal["function"] = "function"


class Message(msgspec.Struct):
    role: str
    content: str | list[Part] | None = None
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    function_call: Any = None
    audio: Any = None


@dataclass(frozen=True)
class Turn:
    role: str
    # Always a string: the engine would fetch any URL in a list of parts.
    text: str
    calls: tuple[Call, ...] = ()
    result_of: str | None = None


def read_messages(messages: list[Message]) -> list[Turn]:
    turns = []
    names_by_id: dict[str, str] = {}
    for index, message in enumerate(messages):
        turns.append(_turn(message, f"messages[{index}]", names_by_id))
        names_by_id.update((call.id, call.function.name) for call in message.tool_calls or ())
    return turns


def _turn(message: Message, path: str, names_by_id: dict[str, str]) -> Turn:
    _refuse_what_is_lacking(message, path)
    calls = tuple(call.function for call in message.tool_calls or ())
    text = "" if calls and message.content is None else _text(message.content, f"{path}.content")
    if message.role != "tool":
        return Turn(ROLES[message.role], f"{message.name}: {text}" if message.name and text else text, calls)
    if message.tool_call_id not in names_by_id:
        raise invalid(f"{path}.tool_call_id", "no earlier message has a tool call with this id")
    return Turn("tool", text, result_of=names_by_id[message.tool_call_id])


def _refuse_what_is_lacking(message: Message, path: str) -> None:
    if message.role not in ROLES:
        raise unsupported(f"{path}.role", f"the role {message.role!r}")
    if message.tool_calls and message.role != "assistant":
        raise invalid(f"{path}.tool_calls", "only the assistant calls tools")
    for name in ("function_call", "audio"):
        if getattr(message, name):
            raise unsupported(f"{path}.{name}", "this parameter")


def _text(content: str | list[Part] | None, path: str) -> str:
    if content is None:
        raise invalid(path, "expected a string or a list of text parts")
    if isinstance(content, str):
        return content
    return "\n".join(_part_text(part, f"{path}[{index}]") for index, part in enumerate(content))


def _part_text(part: Part, path: str) -> str:
    if part.type != "text":
        raise unsupported(path, f"content of type {part.type!r}")
    if part.text is None:
        raise invalid(f"{path}.text", "expected a string")
    return part.text
