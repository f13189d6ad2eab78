"""What each provider and model family can be sent in a translated request. See docs/profiles.md."""

from types import MappingProxyType

from msgspec import Struct, structs

from warmgate.core.config.profiles import (
    CallIdStyle,
    Effort,
    MaxTokensField,
    Prefill,
    ProfileConfig,
    ReasoningField,
    ReasoningHistory,
    Sampling,
    ThinkingSwitch,
    ToolChoiceKind,
)
from warmgate.core.config.schema import Api
from warmgate.core.labels import name_matches
from warmgate.dialects.model_families import (
    ALL_SAMPLING,
    BASIC_SAMPLING,
    FAMILIES,
    THREE_EFFORTS,
    WITH_PENALTIES,
    WITH_SEED,
)
from warmgate.dialects.providers import ALIASES, GENERIC, LOCAL, PROVIDERS


class Profile(Struct, frozen=True, kw_only=True):
    """The defaults suit a compatible server of which nothing is known."""

    drop_fields: tuple[str, ...] = ()
    pass_fields: tuple[str, ...] = ()

    images: bool = True
    image_urls: bool = True
    files: bool = False
    late_system: bool = False
    strict_turns: bool = False
    prefill: Prefill = "none"

    tools: bool = True
    tool_choices: tuple[ToolChoiceKind, ...] = ("none", "required", "named")
    strict_tools: bool = False
    custom_tools: bool = False
    call_ids: CallIdStyle = "short"
    json_schema: bool = True
    json_schema_in_messages: bool = True
    json_object: bool = True

    sampling: tuple[Sampling, ...] = WITH_SEED
    max_temperature: float = 2.0
    max_stops: int | None = None
    max_tokens_field: MaxTokensField = "max_tokens"
    max_output_tokens: int | None = None
    default_max_tokens: int = 16_384
    verbosity: bool = False

    efforts: tuple[Effort, ...] = ()
    thinking_switch: ThinkingSwitch = "none"
    thinks_when_forced: bool = True
    thinks_with_chat_tools: bool = True
    reasoning_history: ReasoningHistory = "never"
    reasoning_field: ReasoningField = "reasoning_content"
    encrypted_reasoning: bool = False
    unsigned_call_signature: str | None = None
    lifts_think_tags: bool = False

    stream_usage: bool = True
    closing_event_optional: bool = False
    cache_breakpoints: bool = False
    counts_tokens: bool = False
    betas: tuple[str, ...] = ()

    # Only the user's own `lifts_think_tags` changes answers that are not translated.
    lifts_within_chat: bool = False
    # Keys that no preset, family or user has settled, and which follow the API that the model is called in.
    open_keys: frozenset[str] = frozenset()

    def holds_to_format(self, api: Api, has_schema: bool) -> bool:
        """Whether its decoding is constrained by the API's own field for that."""
        if api == "messages":
            return has_schema and self.json_schema and self.json_schema_in_messages
        return self.json_schema if has_schema else self.json_object

    def toward(self, api: Api) -> "Profile":
        if not self.open_keys:
            return self
        usual = _USUAL_IN[api]
        return structs.replace(self, **{key: getattr(usual, key) for key in self.open_keys})


_REASONING_KEYS = frozenset({"efforts", "thinking_switch", "thinks_when_forced"})
_SAMPLING_KEYS = frozenset({"sampling", "max_temperature"})
_USUAL_IN = MappingProxyType(
    {
        "chat": Profile(efforts=THREE_EFFORTS),
        "responses": Profile(files=True, efforts=THREE_EFFORTS),
        "messages": Profile(
            files=True,
            sampling=(*BASIC_SAMPLING, "top_k"),
            thinking_switch="budget",
            thinks_when_forced=False,
        ),
    }
)

_OPENAI = Profile(
    pass_fields=("user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"),
    files=True,
    late_system=True,
    strict_tools=True,
    max_stops=4,
    max_tokens_field="max_completion_tokens",
)
_SELF_HOSTED = Profile(
    sampling=ALL_SAMPLING,
    call_ids="any",
    thinking_switch="template",
    reasoning_history="given",
    lifts_think_tags=True,
)

PRESETS = MappingProxyType(
    {
        "openai": _OPENAI,
        "azure": _OPENAI,
        "anthropic": Profile(
            pass_fields=("cache_control",),
            files=True,
            strict_tools=True,
            sampling=(),
            max_temperature=1,
            counts_tokens=True,
        ),
        "deepseek": Profile(
            images=False,
            json_schema=False,
            sampling=WITH_PENALTIES,
            max_stops=16,
            efforts=("low", "high", "max"),
            thinking_switch="type",
            thinks_when_forced=False,
            reasoning_history="required",
        ),
        "moonshot": Profile(
            image_urls=False,
            prefill="partial",
            tool_choices=("none", "required"),
            call_ids="any",
            sampling=WITH_PENALTIES,
            max_temperature=1,
            max_stops=5,
            max_tokens_field="max_completion_tokens",
        ),
        "perplexity-agent": Profile(
            pass_fields=("preset", "max_steps"),
            drop_fields=("parallel_tool_calls",),
            json_schema=False,
            json_object=False,
            efforts=THREE_EFFORTS,
        ),
        "perplexity": Profile(
            tools=False,
            strict_turns=True,
            json_object=False,
            sampling=(*WITH_PENALTIES, "top_k"),
            max_stops=0,
            lifts_think_tags=True,
        ),
        "gemini": Profile(
            drop_fields=("parallel_tool_calls",),
            image_urls=False,
            sampling=BASIC_SAMPLING,
            max_stops=5,
            max_output_tokens=65_536,
        ),
        "groq": Profile(
            late_system=True,
            prefill="plain",
            sampling=(*BASIC_SAMPLING, "seed"),
            max_stops=4,
            max_tokens_field="max_completion_tokens",
            max_output_tokens=8192,
            lifts_think_tags=True,
        ),
        "mistral": Profile(
            strict_turns=True,
            strict_tools=True,
            call_ids="nine",
            sampling=WITH_PENALTIES,
            max_temperature=1.5,
            stream_usage=False,
        ),
        "openrouter": Profile(
            files=True,
            strict_tools=True,
            call_ids="plain",
            sampling=ALL_SAMPLING,
            max_stops=4,
            efforts=("minimal", *THREE_EFFORTS, "xhigh"),
            reasoning_history="given",
            reasoning_field="reasoning",
        ),
        "xai": Profile(
            late_system=True,
            sampling=(*BASIC_SAMPLING, "seed"),
            max_stops=0,
            max_tokens_field="max_completion_tokens",
        ),
        "qwen": Profile(
            prefill="partial",
            json_schema=False,
            sampling=(*BASIC_SAMPLING, "top_k", "seed", "presence_penalty"),
            max_output_tokens=32_768,
        ),
        "ollama": Profile(
            drop_fields=("parallel_tool_calls",),
            image_urls=False,
            prefill="plain",
            tool_choices=(),
            json_schema_in_messages=False,
            reasoning_history="given",
            reasoning_field="reasoning",
        ),
        "vllm": structs.replace(_SELF_HOSTED, prefill="continue", reasoning_field="reasoning"),
        "sglang": structs.replace(_SELF_HOSTED, prefill="continue", strict_tools=True),
        "llama.cpp": structs.replace(
            _SELF_HOSTED, prefill="plain", tool_choices=("none", "required"), counts_tokens=True
        ),
        LOCAL: Profile(
            images=False,
            late_system=True,
            call_ids="any",
            strict_tools=True,
            sampling=ALL_SAMPLING,
            max_stops=16,
        ),
    }
)


def profile_for(provider: str | None, model: str, overrides: ProfileConfig) -> Profile:
    """The provider's preset, changed by the model's family, and then by the user."""
    provider = provider and ALIASES.get(provider, provider)
    profile = PRESETS.get(provider or "", Profile())
    if PROVIDERS.get(provider or "", GENERIC).closing_event_optional:
        profile = structs.replace(profile, closing_event_optional=True)
    name = model.rpartition("/")[2][:256].lower()
    if provider in (None, "anthropic"):
        profile = structs.replace(profile, open_keys=_open_keys(provider, name))
    for family in FAMILIES:
        if provider in family.providers and family.models.match(name):
            profile = _changed(profile, family.changes)
    if overrides.lifts_think_tags:
        profile = structs.replace(profile, lifts_within_chat=True)
    return _changed(profile, overrides)


def _open_keys(provider: str | None, model: str) -> frozenset[str]:
    """Any model but Claude is a compatible server's, even under Anthropic's preset."""
    keys = _REASONING_KEYS if "claude" in model else _REASONING_KEYS | _SAMPLING_KEYS
    return keys | {"files"} if provider is None else keys


def _changed(profile: Profile, config: ProfileConfig) -> Profile:
    """The two lists of fields grow, and a name added to one leaves the other. All else is replaced."""
    changes = {name: value for name, value in structs.asdict(config).items() if value is not None}
    settled = set(changes)
    if settled & {"efforts", "thinking_switch"}:
        settled |= _REASONING_KEYS
    changes["open_keys"] = profile.open_keys - settled
    dropped, passed = config.drop_fields or (), config.pass_fields or ()
    changes["drop_fields"] = (*_unmatched(profile.drop_fields, passed), *dropped)
    changes["pass_fields"] = (*_unmatched(profile.pass_fields, dropped), *passed)
    return structs.replace(profile, **changes)


def _unmatched(names: tuple[str, ...], patterns: tuple[str, ...]) -> list[str]:
    return [name for name in names if not any(name_matches(pattern, name) for pattern in patterns)]
