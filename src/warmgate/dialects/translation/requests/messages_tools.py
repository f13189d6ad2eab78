"""Reads the tools of a Messages request, and the changes that its system messages make to them."""

import re
from typing import Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder

from warmgate.dialects.translation.requests.model import Tool, ToolChoice, ToolKey
from warmgate.dialects.translation.requests.reading import (
    ABSENT,
    Reading,
    decode,
    given,
    json_object,
    present,
)

_VERSION = re.compile(r"_[0-9]{8}\Z")


class _Tool(Struct):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Raw = ABSENT
    strict: bool | None = None
    defer_loading: bool | None = None
    input_examples: Raw = ABSENT
    allowed_callers: list[str] | None = None
    cache_control: Raw = ABSENT


class _Choice(Struct):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class _Change(Struct):
    type: str
    name: str | None = None
    definition: _Tool | None = None


_CHANGE = Decoder(_Change)


def take_tools(reading: Reading) -> None:
    tools: list[_Tool] = reading.take("tools", list[_Tool]) or []
    reading.count(len(tools))
    for at, tool in enumerate(tools):
        _read_tool(reading, tool, f"tools[{at}]")
    choice: _Choice | None = reading.take("tool_choice", _Choice)
    if choice is None:
        return
    if choice.disable_parallel_tool_use:
        reading.request.parallel_calls = False
    if choice.type == "tool":
        reading.request.choice = ToolChoice(
            "required", (ToolKey(None, present(choice.name, "tool_choice", "name")),)
        )
    else:
        reading.request.choice = ToolChoice("required" if choice.type == "any" else choice.type)


def _read_tool(reading: Reading, tool: _Tool, where: str) -> None:
    if tool.type and tool.type.startswith("tool_search_tool"):
        reading.hint("tools.tool_search")  # every deferred tool is offered at once instead
        return
    if tool.type and tool.type != "custom":
        reading.need(f"tools.{_VERSION.sub('', tool.type)}", where)
        return
    if tool.allowed_callers and "direct" not in tool.allowed_callers:
        reading.need("tools.allowed_callers", where)
    if tool.defer_loading:
        reading.hint("tools.defer_loading")
    if given(tool.input_examples):
        reading.hint("tools.input_examples")
    schema = json_object(tool.input_schema, f"{where}.input_schema")
    mark = reading.breakpoint(tool.cache_control)
    reading.add_tool(
        Tool(tool.name, tool.description or "", schema, bool(tool.strict), cache_control=mark), where
    )


def change_tools(reading: Reading, changes: list[tuple[str, Raw, str]]) -> None:
    """Takes each block's type, `tool` and place. The target is offered what the last change leaves."""
    is_withdrawn: dict[str, bool] = {}
    for kind, raw, where in changes:
        change = decode(_CHANGE, raw, where)
        if change.type == "tool_reference":
            is_withdrawn[present(change.name, where, "name")] = kind == "tool_removal"
        elif change.definition and kind == "tool_addition":
            _read_tool(reading, change.definition, f"{where}.definition")
            is_withdrawn[change.definition.name] = False
        else:
            reading.need(f"content.{kind}", where)
    reading.request.tools = [tool for tool in reading.request.tools if not is_withdrawn.get(tool.name)]
