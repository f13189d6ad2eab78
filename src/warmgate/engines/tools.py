"""Reading a request's `tools`, `tool_choice` and `parallel_tool_calls`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from warmgate.engines.fields import Fields, invalid, unsupported
from warmgate.engines.limits import MOST_CALLS, MOST_TOOLS

# A call is read up to the first space for its name.
ToolName = Annotated[str, Meta(pattern=r"\A[\w.:/-]{1,128}\Z")]


class Function(msgspec.Struct):
    name: ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Declaration(msgspec.Struct):
    type: str
    function: Function | None = None


class AllowedTools(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: list[Declaration]


class Choice(Declaration):
    allowed_tools: AllowedTools | None = None


@dataclass(frozen=True)
class Tool:
    path: str
    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool


@dataclass(frozen=True)
class Toolbox:
    """The tools that this answer may call: at least one."""

    tools: tuple[Tool, ...]
    required: bool
    most_calls: int


def read_toolbox(fields: Fields) -> Toolbox | None:
    tools = _tools(fields.take("tools", Annotated[list[Declaration], Meta(max_length=MOST_TOOLS)], []))
    choice = fields.take("tool_choice", Literal["auto", "none", "required"] | Choice, "auto")
    most_calls = MOST_CALLS if fields.take("parallel_tool_calls", bool, True) else 1
    if isinstance(choice, Choice):
        if choice.allowed_tools is None:
            return Toolbox(_chosen([choice], tools), required=True, most_calls=1)
        tools = _chosen(choice.allowed_tools.tools, tools)
        choice = choice.allowed_tools.mode
    if choice == "required" and not tools:
        raise invalid("tool_choice", "a call is required, but there is no tool to call")
    return Toolbox(tools, choice == "required", most_calls) if tools and choice != "none" else None


def _tools(declarations: list[Declaration]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for index, declaration in enumerate(declarations):
        tool = _tool(declaration, f"tools[{index}]")
        if tools.setdefault(tool.name, tool) is not tool:
            raise invalid(f"{tool.path}.function.name", f"two tools are named {tool.name!r}")
    return tuple(tools.values())


def _tool(declaration: Declaration, path: str) -> Tool:
    function = _function(declaration, path)
    parameters = function.parameters or {"type": "object", "properties": {}}
    if parameters.get("type", "object") != "object":
        raise invalid(f"{path}.function.parameters", "expected a schema of type 'object'")
    return Tool(path, function.name, function.description or "", parameters, bool(function.strict))


def _function(declaration: Declaration, path: str) -> Function:
    if declaration.type != "function":
        raise unsupported(path, f"tools of type {declaration.type!r}")
    if declaration.function is None:
        raise invalid(path, "`function` is missing")
    return declaration.function


def _chosen(declarations: list[Declaration], tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
    names = {_function(declaration, "tool_choice").name for declaration in declarations}
    if unknown := names - {tool.name for tool in tools}:
        raise invalid("tool_choice", f"`tools` has no function named {min(unknown)!r}")
    return tuple(tool for tool in tools if tool.name in names)
