"""Presets, model families, and the operator's overrides."""

import re
from pathlib import Path

import pytest
from msgspec import structs

from tests.translation.request_support import ask, calls, formatted, results, sent, tool, user
from warmgate.core.config.conversion import Converter
from warmgate.core.config.profiles import ProfileConfig
from warmgate.dialects.model_families import FAMILIES
from warmgate.dialects.profiles import PRESETS, Profile, profile_for
from warmgate.dialects.providers import ALIASES, PROVIDERS

THREE = ("low", "medium", "high")
ANY_CHOICE = ("none", "required", "named")
MODELS = {
    "openai/gpt-3.5-turbo": {"max_output_tokens": 4096},
    "openai/gpt-4o-mini": {"max_output_tokens": 16_384, "efforts": (), "max_stops": 4},
    "openai/gpt-4.1": {"max_output_tokens": 32_768},
    "openai/o3-mini": {"efforts": THREE, "sampling": (), "max_stops": 0, "custom_tools": False},
    "openai/gpt-5-nano": {"efforts": ("minimal", *THREE), "custom_tools": True, "verbosity": True},
    "openai/gpt-5-pro": {"efforts": ("high",)},
    "openai/gpt-5.1": {"efforts": ("none", *THREE), "thinks_with_chat_tools": True},
    "openai/gpt-5.1-codex": {"efforts": THREE, "verbosity": False},
    "openai/gpt-5.2-pro": {"efforts": ("medium", "high", "xhigh")},
    "openai/gpt-5.3-chat-latest": {"efforts": (), "encrypted_reasoning": False},
    "openai/gpt-5.5": {"efforts": ("none", *THREE, "xhigh"), "thinks_with_chat_tools": False},
    "openai/gpt-5.6-terra": {"efforts": ("none", *THREE, "xhigh", "max")},
    "openai/gpt-6-sol": {"efforts": ("none", *THREE, "xhigh", "max"), "thinks_with_chat_tools": False},
    "openai/gpt-6.2-sol": {"efforts": (*THREE, "xhigh", "max")},
    "openai/gpt-daybreak-red-latest": {"sampling": (), "max_output_tokens": 128_000},
    "azure/gpt-5": {"max_tokens_field": "max_completion_tokens", "encrypted_reasoning": True},
    "azure/claude-haiku-4-5": {"thinking_switch": "budget", "max_temperature": 1},
    "anthropic/claude-3-haiku-20240307": {"thinking_switch": "none", "max_output_tokens": 4096},
    "anthropic/claude-3-5-haiku-latest": {"max_output_tokens": 8192},
    "anthropic/claude-3-7-sonnet-latest": {"thinking_switch": "budget", "json_schema": False},
    "anthropic/claude-sonnet-4-20250514": {"json_schema": False, "max_output_tokens": 64_000},
    "anthropic/claude-opus-4-1": {"json_schema": True, "max_output_tokens": 32_000},
    "anthropic/claude-haiku-4-5-20251001": {"thinking_switch": "budget", "prefill": "plain"},
    "anthropic/claude-sonnet-4-6": {"efforts": ("none", *THREE, "max"), "prefill": "none"},
    "anthropic/claude-opus-4-7": {"thinking_switch": "adaptive", "sampling": ()},
    "anthropic/claude-opus-5": {"tool_choices": ANY_CHOICE, "efforts": ("none", *THREE, "xhigh", "max")},
    "anthropic/claude-opus-5-5": {"tool_choices": ("none",), "efforts": (*THREE, "xhigh", "max")},
    "deepseek/deepseek-v4-pro": {"images": False, "reasoning_history": "required"},
    "deepseek/deepseek-flash": {"images": True, "reasoning_history": "required"},
    "perplexity-agent/perplexity/sonar": {"tools": True, "json_schema": False},
    "moonshot/moonshot-v1-8k": {"max_temperature": 1, "reasoning_history": "never", "images": False},
    "moonshot/moonshot-v1-8k-vision-preview": {"images": True, "tool_choices": ("none",)},
    "moonshot/kimi-k2.6": {"thinking_switch": "type", "sampling": (), "tool_choices": ANY_CHOICE},
    "moonshot/kimi-k2.7-code": {"tool_choices": ("none",)},
    "moonshot/kimi-k3": {"efforts": ("low", "high", "max"), "reasoning_history": "required"},
    "perplexity/sonar": {"tools": False, "closing_event_optional": True},
    "gemini/gemini-2.0-flash": {"efforts": ()},
    "gemini/gemini-2.5-flash": {"efforts": ("none", *THREE), "unsigned_call_signature": None},
    "gemini/gemini-3.1-flash-lite": {"efforts": ("minimal", *THREE)},
    "gemini/gemini-3.8-flash": {"efforts": THREE},
    "gemini/gemini-4-hydrogen": {"efforts": (*THREE, "xhigh")},
    "gemini/models/gemini-flash-latest": {"unsigned_call_signature": "skip_thought_signature_validator"},
    "groq/openai/gpt-oss-120b": {"efforts": THREE, "max_output_tokens": 65_536},
    "groq/llama-3.3-70b-versatile": {"images": False, "json_schema": False},
    "mistral/mistral-small-latest": {"efforts": ("none", "high"), "call_ids": "nine"},
    "mistral/mistral-small-2506": {"efforts": ()},
    "mistral/mistral-small-2603": {"efforts": ("none", "high")},
    "mistral/mistral-medium-latest": {"efforts": ("none", "high")},
    "mistral/mistral-large-latest": {"efforts": ()},
    "mistral/mistral-large-4": {"efforts": ("none", "high")},
    "openrouter/anthropic/claude-opus-5-5": {"tool_choices": ANY_CHOICE, "reasoning_field": "reasoning"},
    "xai/grok-3": {"sampling": ("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed")},
    "xai/grok-3-mini": {"efforts": ("low", "high"), "max_stops": 0},
    "xai/grok-4.20-non-reasoning": {
        "efforts": (),
        "max_stops": 4,
        "sampling": ("temperature", "top_p", "seed"),
    },
    "xai/grok-4.20-multi-agent": {"efforts": (*THREE, "xhigh")},
    "xai/grok-4.3": {"efforts": ("none", *THREE)},
    "xai/grok-4.5": {"efforts": THREE},
    "xai/grok-4.6": {"efforts": (*THREE, "xhigh")},
    "qwen/qwen-plus": {"thinking_switch": "enable_thinking"},
    "qwen/qwen3-coder-plus": {"thinking_switch": "none"},
    "qwen/qwen-max": {"max_output_tokens": 8192},
    "ollama/qwen3:0.6b": {"efforts": ("none", *THREE), "tool_choices": ()},
    "ollama/qwen3-coder:30b": {"efforts": ()},
    "vllm/mistralai/Devstral-Small": {"strict_turns": True, "call_ids": "nine", "thinking_switch": "none"},
    "sglang/Qwen/Qwen3-32B": {"thinking_switch": "template", "lifts_think_tags": True},
    "llama.cpp/gpt-oss-20b": {"efforts": THREE, "tool_choices": ("none", "required")},
    "local/any": {"images": False},
    "/deepseek-ai/DeepSeek-V4": {"reasoning_history": "required"},
    "/gpt-5": {"max_tokens_field": "max_completion_tokens"},
}


def profile_of(name, **overrides):
    provider, _, model = name.partition("/")
    return profile_for(provider or None, model, ProfileConfig(**overrides))


@pytest.mark.parametrize(("name", "expected"), MODELS.items())
def test_what_is_known_of_a_model(name, expected):
    profile = profile_of(name)
    assert {key: getattr(profile, key) for key in expected} == expected


def test_every_preset_and_family_is_among_the_examples():
    examples = [(name.partition("/")[0] or None, name.rpartition("/")[2].lower()) for name in MODELS]
    assert {provider for provider, _ in examples} == {None, *PRESETS} == {None, *PROVIDERS}
    for family in FAMILIES:
        assert any(each in family.providers and family.models.match(model) for each, model in examples), (
            family
        )


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_sent_only_what_its_profile_allows(name):
    profile, provider = profile_of(name), name.partition("/")[0]
    past = [*calls("responses", ("fc:1", "weather", "{}")), *results("responses", ("fc:1", "cold"))]
    settings = {"temperature": 0.5, "top_k": 5, "max_output_tokens": 10**6, "reasoning": {"effort": "max"}}
    request = ask(
        "responses", user("Hi"), *past, tools=[tool("responses")], **settings, **formatted("responses")
    )
    model = f"{provider}/{name.rpartition('/')[2]}"
    body = sent("responses", request, "chat", model, drop_fields=("*",))
    assert body[profile.max_tokens_field] == (profile.max_output_tokens or 10**6)
    assert {"temperature", "top_k"} & body.keys() == {"temperature", "top_k"} & set(profile.sampling)
    assert body.get("reasoning_effort") in (None, *profile.toward("chat").efforts)
    assert ("tools" in body) == profile.tools
    assert ("response_format" in body) == profile.json_schema
    call_id = body["messages"][2]["tool_call_id"]
    assert re.fullmatch({"nine": r"[0-9a-f]{9}", "plain": r"call_\w+"}.get(profile.call_ids, "fc:1"), call_id)


def test_an_unknown_model_without_a_preset_has_the_defaults():
    assert structs.replace(profile_of("/mine"), open_keys=frozenset()) == Profile()


@pytest.mark.parametrize(("alias", "provider"), ALIASES.items())
def test_an_alias_has_its_provider_s_profile(alias, provider):
    model = PROVIDERS[provider].example
    assert profile_of(f"{alias}/{model}") == profile_of(f"{provider}/{model}")


def test_an_override_wins_even_when_it_is_empty_or_false():
    profile = profile_of("openai/gpt-5", efforts=(), verbosity=False, max_stops=2)
    assert (profile.efforts, profile.verbosity, profile.max_stops) == ((), False, 2)
    assert profile.custom_tools


def test_overrides_are_read_as_a_configuration_file_gives_them():
    given = {"max_stops": "0", "efforts": [], "prefill": "none", "drop_fields": "*", "images": "false"}
    assert Converter({}, Path()).convert(given, ProfileConfig) == ProfileConfig(
        max_stops=0, efforts=(), prefill="none", drop_fields=("*",), images=False
    )


def test_the_two_lists_of_fields_grow_and_give_way_to_each_other():
    profile = profile_of("openai/gpt-5", drop_fields=("prompt_cache_*",), pass_fields=("metadata",))
    assert profile.pass_fields == ("user", "safety_identifier", "metadata")
    assert profile_of("ollama/any", pass_fields=("parallel_tool_calls",)).drop_fields == ()


def test_every_key_can_be_set_and_every_key_and_preset_is_documented():
    keys = [
        field.name
        for field in structs.fields(Profile)
        if field.name not in ("open_keys", "lifts_within_chat")
    ]
    assert keys == [field.name for field in structs.fields(ProfileConfig)]
    page = (Path(__file__).parents[2] / "docs" / "profiles.md").read_text()
    assert [name for name in (*keys, *PRESETS) if f"`{name}`" not in page] == []
