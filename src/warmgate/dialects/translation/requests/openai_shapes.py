"""Tools, tool choices and output formats, which Chat nests one level deeper than Responses does."""

from typing import Literal

from msgspec import Raw, Struct, field

from warmgate.core.config.profiles import Effort
from warmgate.dialects.translation.requests.model import (
    Grammar,
    OutputFormat,
    Thinking,
    Tool,
    ToolChoice,
    ToolKey,
)
from warmgate.dialects.translation.requests.reading import ABSENT, Reading, given, json_object, present

# Codex's name for the tools that are in no namespace.
PLAIN_NAMESPACE = "functions"
# The upstream would load deferred tools on demand. A translation offers all that it knows of at once.
_SEARCH = "tool_search"


class _InputFormat(Struct):
    syntax: str = ""
    definition: str | None = None
    grammar: Grammar | None = None


class ToolShape(Struct):
    type: str = "function"
    name: str = ""
    description: str | None = None
    parameters: Raw = ABSENT
    strict: bool | None = None
    format: _InputFormat | None = None
    function: "ToolShape | None" = None
    custom: "ToolShape | None" = None
    tools: "list[ToolShape] | None" = None
    allowed_callers: list[str] | None = None
    defer_loading: bool | None = None
    is_async: bool | None = field(default=None, name="async")
    output_schema: Raw = ABSENT
    external_web_access: bool | None = None
    cache_control: Raw = ABSENT


class _Choice(Struct):
    type: str = "function"
    name: str | None = None
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    function: "_Choice | None" = None
    custom: "_Choice | None" = None
    allowed_tools: "_Choice | None" = None
    tools: "list[_Choice]" = []


class _Schema(Struct):
    schema: Raw = ABSENT
    name: str | None = None
    description: str | None = None
    strict: bool | None = None


class FormatShape(_Schema, kw_only=True):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


def read_tools(reading: Reading, shapes: list[ToolShape], where: str, group: ToolShape | None = None) -> None:
    reading.count(len(shapes))
    for at, shape in enumerate(shapes):
        place = f"{where}[{at}]"
        if shape.type in ("function", "custom"):
            reading.add_tool(_tool(reading, shape, group, place), place)
        elif shape.type == "namespace" and group is None:
            read_tools(reading, shape.tools or [], f"{place}.tools", shape)
        elif shape.type == _SEARCH or (_is_standing_offer(shape) and len(shapes) > 1):
            reading.hint(f"tools.{shape.type}")
        else:
            reading.need(f"tools.{shape.type}", place)


def _is_standing_offer(shape: ToolShape) -> bool:
    """Codex offers this form of search with every request, whatever the task."""
    return shape.type == "web_search" and shape.external_web_access is not None


def _tool(reading: Reading, shape: ToolShape, group: ToolShape | None, where: str) -> Tool:
    if shape.allowed_callers and "direct" not in shape.allowed_callers:
        reading.need("tools.allowed_callers", where)
    inner = shape.function or shape.custom or shape
    for name, is_set in (
        ("namespace.description", group and group.description),
        ("defer_loading", shape.defer_loading),
        ("async", shape.is_async),
        ("output_schema", given(shape.output_schema)),
    ):
        if is_set:
            reading.hint(f"tools.{name}")
    return Tool(
        inner.name,
        inner.description or "",
        json_object(inner.parameters, f"{where}.parameters"),
        strict=bool(inner.strict),
        is_custom=shape.type == "custom",
        grammar=_grammar(inner.format),
        namespace=group.name if group else None,
        cache_control=reading.breakpoint(shape.cache_control),
    )


def _grammar(form: _InputFormat | None) -> Grammar | None:
    if form is None:
        return None
    return form.grammar if form.definition is None else Grammar(form.syntax, form.definition)


def take_tools(reading: Reading) -> None:
    request = reading.request
    read_tools(reading, reading.take("tools", list[ToolShape]) or [], "tools")
    request.parallel_calls = reading.take("parallel_tool_calls", bool)
    choice = reading.take("tool_choice", Literal["auto", "none", "required", "any"] | _Choice)
    if isinstance(choice, str):
        request.choice = ToolChoice(
            "auto" if choice == "auto" else "none" if choice == "none" else "required"
        )
    elif choice is not None and choice.type == "allowed_tools":
        allowed = choice.allowed_tools or choice
        reading.count(len(allowed.tools))
        among = _keys(reading, allowed.tools)
        request.choice = ToolChoice(allowed.mode, among) if among else ToolChoice("none")
    elif choice is not None and (among := _keys(reading, [choice])):
        request.choice = ToolChoice("required", among)


def _keys(reading: Reading, choices: list[_Choice]) -> tuple[ToolKey, ...]:
    keys = []
    for choice in choices:
        if choice.type in ("function", "custom"):
            named = choice.function or choice.custom or choice
            keys.append(ToolKey(named.namespace, present(named.name, "tool_choice", "name")))
        else:
            reading.need(f"tool_choice.{choice.type}", "tool_choice")
    return tuple(keys)


def take_format(reading: Reading, name: str) -> None:
    if form := reading.take(name, FormatShape):
        reading.request.output = output_of(form, name)


def output_of(form: FormatShape, name: str) -> OutputFormat | None:
    if form.type != "json_schema":
        return None if form.type == "text" else OutputFormat()
    inner = form.json_schema or form
    schema = present(json_object(inner.schema, f"{name}.schema"), name, "schema")
    return OutputFormat(schema, inner.name, inner.description, bool(inner.strict))


def thinking_at(effort: Effort | None) -> Thinking:
    if effort is None:
        return Thinking()
    return Thinking(on=False) if effort == "none" else Thinking(on=True, effort=effort)
