"""Which tools a target is offered and must call, and how it is held to an output format."""

from typing import Literal

import msgspec
from msgspec import Raw, structs

from warmgate.core.config.schema import Api
from warmgate.core.errors import ApiError
from warmgate.dialects.profiles import Profile
from warmgate.dialects.translation.requests import schemas
from warmgate.dialects.translation.requests.format_prompt import format_prompt
from warmgate.dialects.translation.requests.losses import Losses
from warmgate.dialects.translation.requests.model import FIELD_NAMES, OutputFormat, Request, Tool
from warmgate.dialects.translation.requests.naming import ToolNames, fitted_name

_MOST_STRICT_TOOLS = 20  # Anthropic's limit
_ANSWER_TOOL = "final_answer"
_ANSWER_DESCRIPTION = "Give your final answer by calling this tool. Its arguments are the answer."
_RAW_INPUT = Raw(
    b'{"type":"object","properties":{"input":{"type":"string","description":"The raw input of the tool."}},'
    b'"required":["input"],"additionalProperties":false}'
)


class Toolbox:
    """`tools` and `forced` bear the names that the target is given."""

    def __init__(
        self, request: Request, api: Api, profile: Profile, losses: Losses, is_checked: bool
    ) -> None:
        self._is_checked = is_checked
        self._request, self._api, self._profile, self._losses = request, api, profile, losses
        self.names = ToolNames(request.tools)
        self.has_custom_tools = api == "responses" and profile.custom_tools
        self.mode: Literal["auto", "none", "required"] = request.choice.mode
        self.forced: str | None = None
        self.output: OutputFormat | None = None
        self.schema_tool: str | None = None
        self.prompt: str | None = None  # which asks for the format in words
        self.tools = list({tool.name: tool for tool in map(self._offered, request.tools)}.values())
        if self.tools and (not profile.tools or losses.is_withheld("tools")):
            losses.refuse("tools", problem="its model cannot call tools", key="tools")
            self.tools, self.mode = [], "auto"
        else:
            self._narrow()
        if request.output is not None:
            self._hold_to(request.output)
        self._fit_choice()
        self._fit_strictness()

    @property
    def way(self) -> str:
        return "tool" if self.schema_tool else "prompt" if self.prompt else "native"

    def _offered(self, tool: Tool) -> Tool:
        name = self.names.of(tool.namespace, tool.name)
        if not tool.is_custom:
            return self._with_plain_root(structs.replace(tool, name=name))
        if self.has_custom_tools:
            return structs.replace(tool, name=name)
        description = tool.description
        if grammar := tool.grammar:
            self._losses.drop("tools.format")  # the model is told the grammar, but not held to it
            description += f"\n\n`input` must match this {grammar.syntax} grammar:\n{grammar.definition}"
        return Tool(name, description, _RAW_INPUT, cache_control=tool.cache_control)

    def _with_plain_root(self, tool: Tool) -> Tool:
        if self._api == "messages" and tool.parameters and (parts := schemas.split_root(tool.parameters)):
            self._losses.drop("tools.parameters")  # the model is told the rule, but not held to it
            tool.parameters, rule = parts
            tool.description += f"\n\nThe input must also match this JSON Schema: {rule}"
            tool.strict = False
        tool.parameters = schemas.as_parameters(tool.parameters)
        return tool

    def _narrow(self) -> None:
        among = {self.names.of(*key) for key in self._request.choice.among}
        if not among <= self.names.callers.keys() or (self.mode == "required" and not self.tools):
            message = "`tool_choice` asks for a tool that is not among those that this model can be given."
            raise ApiError(400, "unsupported_parameter", message, param="tool_choice")
        if len(among) == 1 and self.mode == "required":
            (self.forced,) = among
        elif among:
            self.tools = [tool for tool in self.tools if tool.name in among]

    def _hold_to(self, output: OutputFormat) -> None:
        profile, name = self._profile, FIELD_NAMES[self._request.api].output
        schema, is_messages = output.schema, self._api == "messages"
        is_native = profile.holds_to_format(self._api, schema is not None)
        is_sure = is_native and not (schema and is_messages and not schemas.is_enforceable(schema, self._api))
        can_force = profile.tools and bool({"required", "named"}.intersection(profile.tool_choices))
        if not is_sure and can_force and schemas.describes_object(schema or schemas.ANY_OBJECT):
            self._add_answer_tool(output)
        elif is_native:
            if schema is not None and not is_sure:
                schema = schemas.closed(schema)
            strict = output.strict and schema is not None and self._stays_strict(schema)
            self.output = OutputFormat(
                schema, fitted_name(output.name or "answer"), output.description, strict
            )
            if output.strict and not strict:
                self._losses.drop(f"{name}.strict")
        elif self._is_checked:
            self.prompt = format_prompt(schema)
            if profile.holds_to_format(self._api, False) and schemas.describes_object(
                schema or schemas.ANY_OBJECT
            ):
                self.output = OutputFormat()
        else:
            key = "json_schema" if schema is not None else "tool_choices" if is_messages else "json_object"
            self._losses.refuse(name, problem="its model cannot be held to this format", key=key)

    def _add_answer_tool(self, output: OutputFormat) -> None:
        if self.mode == "required":
            return  # the answer is a call, so there is no text to shape
        self.schema_tool = self.names.unused(_ANSWER_TOOL)
        if self.mode == "none" or not self.tools:
            self.forced = self.schema_tool
        self.mode = "required"
        description = f"{_ANSWER_DESCRIPTION} {output.description or ''}".rstrip()
        schema = schemas.ANY_OBJECT if output.schema is None else schemas.as_parameters(output.schema)
        self.tools.append(Tool(self.schema_tool, description, schema, output.strict))

    def _fit_choice(self) -> None:
        known = self._profile.tool_choices
        if self.forced and "named" not in known:
            self.tools, self.forced = [tool for tool in self.tools if tool.name == self.forced], None
        if self.mode == "none" and "none" not in known:
            self.tools = []
        elif self.mode == "required" and not self.forced and "required" not in known:
            if len(self.tools) == 1 and "named" in known:
                self.forced = self.tools[0].name
            else:
                self._losses.refuse(
                    "tool_choice", problem="its model cannot be made to call a tool", key="tool_choices"
                )
                self.mode = "auto"

    def _fit_strictness(self) -> None:
        strict = [tool for tool in self.tools if tool.strict]
        is_known = self._profile.strict_tools and (
            self._api != "messages" or len(strict) <= _MOST_STRICT_TOOLS
        )
        for tool in strict:
            if not (is_known and tool.parameters and self._stays_strict(tool.parameters)):
                tool.strict = False
                owner = FIELD_NAMES[self._request.api].output if tool.name == self.schema_tool else "tools"
                self._losses.drop(f"{owner}.strict")

    def _stays_strict(self, schema: Raw) -> bool:
        is_same_vendor = (self._api == "messages") == (self._request.api == "messages")
        return is_same_vendor or schemas.is_enforceable(schema, self._api)

    def arguments(self, text: str, *, is_custom: bool) -> str:
        """A past call's arguments, as the target would have written them."""
        if is_custom:
            return text if self.has_custom_tools else msgspec.json.encode({"input": text}).decode()
        return "{}" if len(text) < 16 and text.strip() in ("", "null") else text
