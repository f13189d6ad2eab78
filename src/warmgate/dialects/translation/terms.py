"""What the translation of a request leaves for the translation of its reply."""

from collections.abc import Mapping

from msgspec import Raw, Struct, field

from warmgate.core.config.schema import Api


class CallersTool(Struct, frozen=True):
    name: str
    namespace: str | None = None
    # Toward an upstream without custom tools, it is a function whose one argument is the string `input`.
    is_custom: bool = False


class ReplyTerms(Struct, frozen=True, kw_only=True):
    caller_api: Api
    upstream_api: Api
    issuer: str  # the upstream's name
    model: str  # for a reply that names none
    unique: str  # random hex digits, for the ids of this reply and its items
    created: int  # Unix time, for a reply that gives none
    tools: Mapping[str, CallersTool] = field(default_factory=dict)  # by the name that the upstream was given
    schema_tool: str | None = None  # a forced tool whose arguments are the answer's text
    include_usage: bool = False  # a Chat caller asked for a stream's usage
    shows_reasoning: bool = True  # False for a Messages caller who turned thinking off
    stop_sequences: tuple[str, ...] = ()
    echo: Mapping[str, Raw] = field(default_factory=dict)  # the request's fields that a Response repeats
    lifts_think_tags: bool = False
    closing_event_optional: bool = False
