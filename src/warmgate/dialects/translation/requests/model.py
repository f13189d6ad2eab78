"""A request in no API's words."""

from types import MappingProxyType
from typing import Literal, NamedTuple

from msgspec import Raw, Struct

from warmgate.core.config.profiles import Effort
from warmgate.core.config.schema import Api
from warmgate.dialects.translation.blocks import Block, File, Image, Text

Role = Literal["system", "developer", "user", "assistant"]
Content = Text | Image | File


class Turn(Struct):
    role: Role
    blocks: list[Block]


class Grammar(Struct, frozen=True):
    syntax: str
    definition: str


class Tool(Struct):
    name: str
    description: str = ""
    parameters: Raw | None = None
    strict: bool = False
    is_custom: bool = False
    grammar: Grammar | None = None
    namespace: str | None = None
    cache_control: Raw | None = None


class ToolKey(NamedTuple):
    namespace: str | None
    name: str


class ToolChoice(Struct, frozen=True):
    """`among` narrows the tools. `required` among one tool forces that tool."""

    mode: Literal["auto", "none", "required"] = "auto"
    among: tuple[ToolKey, ...] = ()


class Thinking(Struct, frozen=True):
    on: bool | None = None  # None leaves it to the model
    effort: Effort | None = None
    budget: int | None = None


class OutputFormat(Struct, frozen=True):
    schema: Raw | None = None  # None asks for any JSON object
    name: str | None = None
    description: str | None = None
    strict: bool = False


class Request(Struct, kw_only=True):
    api: Api
    turns: list[Turn] = []
    is_prefilled: bool = False  # the answer must continue the last turn
    tools: list[Tool] = []
    choice: ToolChoice = ToolChoice()
    parallel_calls: bool | None = None
    max_tokens: int | None = None
    sampling: dict[str, float] = {}
    stop: tuple[str, ...] = ()
    thinking: Thinking = Thinking()
    shows_reasoning: bool = True
    output: OutputFormat | None = None
    verbosity: str | None = None
    stream: bool = False
    include_usage: bool = False
    has_breakpoints: bool = False
    echo: dict[str, Raw] = {}
    # What has no neutral form:
    extras: dict[str, Raw] = {}  # fields; one inside another has a dotted name
    hints: dict[str, None] = {}  # the names of parts that the answer can do without
    needs: dict[str, str] = {}  # the names of parts that it cannot, and where each first stands


class FieldNames(NamedTuple):
    """What a caller knows each setting as."""

    turns: str
    max_tokens: str
    stop: str
    thinking: str
    effort: str
    output: str
    verbosity: str


FIELD_NAMES: MappingProxyType[Api, FieldNames] = MappingProxyType(
    {
        "chat": FieldNames(
            "messages",
            "max_tokens",
            "stop",
            "reasoning_effort",
            "reasoning_effort",
            "response_format",
            "verbosity",
        ),
        "responses": FieldNames(
            "input",
            "max_output_tokens",
            "stop",
            "reasoning",
            "reasoning.effort",
            "text.format",
            "text.verbosity",
        ),
        "messages": FieldNames(
            "messages",
            "max_tokens",
            "stop_sequences",
            "thinking",
            "output_config.effort",
            "output_config.format",
            "verbosity",
        ),
    }
)
