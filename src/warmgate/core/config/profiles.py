"""The keys that say what a model can be sent in a translated request. Each overrides the preset's value."""

from typing import Annotated, Literal

from warmgate.core.config.section import Section
from warmgate.core.config.values import Count, HeaderName, Name, Switch, Weight

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Sampling = Literal["temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty"]
ToolChoiceKind = Literal["none", "required", "named"]
CallIdStyle = Literal["any", "short", "plain", "nine"]
MaxTokensField = Literal["max_tokens", "max_completion_tokens"]
Prefill = Literal["none", "plain", "partial", "continue"]
ThinkingSwitch = Literal["none", "type", "enable_thinking", "template", "budget", "adaptive"]
ReasoningHistory = Literal["never", "given", "required"]
ReasoningField = Literal["reasoning_content", "reasoning"]


def _count_or_zero(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(text)


class ProfileConfig(Section, frozen=True, kw_only=True):
    drop_fields: tuple[Name, ...] | None = None
    pass_fields: tuple[Name, ...] | None = None

    images: Switch | None = None
    image_urls: Switch | None = None
    files: Switch | None = None
    late_system: Switch | None = None
    strict_turns: Switch | None = None
    prefill: Prefill | None = None

    tools: Switch | None = None
    tool_choices: tuple[ToolChoiceKind, ...] | None = None
    strict_tools: Switch | None = None
    custom_tools: Switch | None = None
    call_ids: CallIdStyle | None = None
    json_schema: Switch | None = None
    json_schema_in_messages: Switch | None = None
    json_object: Switch | None = None

    sampling: tuple[Sampling, ...] | None = None
    max_temperature: Weight | None = None
    max_stops: Annotated[int, _count_or_zero] | None = None
    max_tokens_field: MaxTokensField | None = None
    max_output_tokens: Count | None = None
    default_max_tokens: Count | None = None
    verbosity: Switch | None = None

    efforts: tuple[Effort, ...] | None = None
    thinking_switch: ThinkingSwitch | None = None
    thinks_when_forced: Switch | None = None
    thinks_with_chat_tools: Switch | None = None
    reasoning_history: ReasoningHistory | None = None
    reasoning_field: ReasoningField | None = None
    encrypted_reasoning: Switch | None = None
    unsigned_call_signature: Name | None = None
    lifts_think_tags: Switch | None = None

    stream_usage: Switch | None = None
    closing_event_optional: Switch | None = None
    cache_breakpoints: Switch | None = None
    counts_tokens: Switch | None = None
    betas: tuple[HeaderName, ...] | None = None
