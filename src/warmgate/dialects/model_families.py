"""How models differ from the others of their provider."""

import re
from typing import NamedTuple

from warmgate.core.config.profiles import Effort, ProfileConfig, Sampling

BASIC_SAMPLING: tuple[Sampling, ...] = ("temperature", "top_p")
WITH_PENALTIES: tuple[Sampling, ...] = (*BASIC_SAMPLING, "frequency_penalty", "presence_penalty")
WITH_SEED: tuple[Sampling, ...] = (*WITH_PENALTIES, "seed")
ALL_SAMPLING: tuple[Sampling, ...] = (*WITH_SEED, "top_k")
THREE_EFFORTS: tuple[Effort, ...] = ("low", "medium", "high")
_FIVE_EFFORTS: tuple[Effort, ...] = (*THREE_EFFORTS, "xhigh", "max")
_ONLY_REASONS = re.compile(r"deepseek-(reasoner|r1)|qwq|-thinking", re.IGNORECASE)


def only_reasons(model: str) -> bool:
    """Whether choosing this model is itself a request for thinking."""
    return _ONLY_REASONS.search(model) is not None


class _Family(NamedTuple):
    providers: tuple[str | None, ...]  # None stands for an upstream without a preset
    models: re.Pattern[str]
    changes: ProfileConfig


def _families(providers: tuple[str | None, ...], *rows: tuple[str, ProfileConfig]) -> tuple[_Family, ...]:
    return tuple(_Family(providers, re.compile(pattern), changes) for pattern, changes in rows)


_OPENAI_REASONER = ProfileConfig(
    sampling=(),
    max_stops=0,
    max_tokens_field="max_completion_tokens",
    max_output_tokens=100_000,
    efforts=THREE_EFFORTS,
    encrypted_reasoning=True,
)
_CLAUDE_ON_A_BUDGET = ProfileConfig(
    prefill="plain",
    tool_choices=("none", "required", "named"),
    sampling=(*BASIC_SAMPLING, "top_k"),
    max_output_tokens=64_000,
    efforts=(),
    thinking_switch="budget",
    thinks_when_forced=False,
)

# A pattern matches the start of a model's name after its last `/`. Every row that matches applies, in order,
# so the first row of a vendor describes its newest models, and later rows the exceptions.
FAMILIES = (
    *_families(
        ("openai", "azure", None),
        (r"o[1-9]|gpt-([5-9]|daybreak)", _OPENAI_REASONER),
        (
            r"gpt-([5-9]|daybreak)",
            ProfileConfig(
                custom_tools=True, verbosity=True, max_output_tokens=128_000, efforts=_FIVE_EFFORTS
            ),
        ),
        (r"gpt-5(-|$)", ProfileConfig(efforts=("minimal", *THREE_EFFORTS))),
        (r"gpt-5\.1", ProfileConfig(efforts=("none", *THREE_EFFORTS))),
        (r"gpt-5\.[2-5]", ProfileConfig(efforts=("none", *THREE_EFFORTS, "xhigh"))),
        (r"gpt-(5\.[6-9]|6-(luna|sol)|6\.1-terra)", ProfileConfig(efforts=("none", *_FIVE_EFFORTS))),
        (r"gpt-(5\.[4-9]|6-(luna|sol)|6\.1-terra)", ProfileConfig(thinks_with_chat_tools=False)),
        (r"gpt-5.*-codex", ProfileConfig(efforts=THREE_EFFORTS, verbosity=False)),
        (r"gpt-5\..*-pro", ProfileConfig(efforts=("medium", "high", "xhigh"))),
        (r"gpt-5-pro", ProfileConfig(efforts=("high",))),
        (
            r"gpt-5.*-chat",
            ProfileConfig(efforts=(), verbosity=False, encrypted_reasoning=False, max_output_tokens=16_384),
        ),
        (r"gpt-4|gpt-3", ProfileConfig(efforts=(), max_output_tokens=4096)),
        (r"(chat)?gpt-4o", ProfileConfig(efforts=(), max_output_tokens=16_384)),
        (r"gpt-4\.1", ProfileConfig(max_output_tokens=32_768)),
    ),
    *_families(
        ("anthropic", "azure", None),
        (
            r"claude-",
            ProfileConfig(
                files=True,
                tool_choices=("none",),
                sampling=(),
                max_temperature=1,
                max_output_tokens=128_000,
                efforts=_FIVE_EFFORTS,
                thinking_switch="adaptive",
            ),
        ),
        (
            r"claude-([a-z]+-(4|5(?![-.]\d\b))|haiku-5[-.]5)",
            ProfileConfig(tool_choices=("none", "required", "named")),
        ),
        (
            r"claude-((opus|sonnet)-(4|5(?![-.]\d\b))|haiku-5[-.]5)",
            ProfileConfig(efforts=("none", *_FIVE_EFFORTS)),
        ),
        (
            r"claude-[a-z]+-4[-.]6",
            ProfileConfig(sampling=(*BASIC_SAMPLING, "top_k"), efforts=("none", *THREE_EFFORTS, "max")),
        ),
        (r"claude-(3|[a-z]+-4(?![-.][6-9]\b))", _CLAUDE_ON_A_BUDGET),
        (r"claude-(3|[a-z]+-4(?![-.][1-9]\b))", ProfileConfig(json_schema=False, strict_tools=False)),
        (r"claude-opus-4(?![-.][5-9]\b)", ProfileConfig(max_output_tokens=32_000)),
        (r"claude-3(?![-.]7)", ProfileConfig(thinking_switch="none", max_output_tokens=4096)),
        (r"claude-3[-.]5", ProfileConfig(max_output_tokens=8192)),
    ),
    *_families(("deepseek",), (r"deepseek-(v4-)?flash", ProfileConfig(images=True))),
    *_families(
        ("moonshot",),
        (r"moonshot-v1", ProfileConfig(tool_choices=("none",))),
        (r"moonshot-v1(?!.*vision)", ProfileConfig(images=False)),
        (r"kimi-", ProfileConfig(sampling=(), reasoning_history="required")),
        (
            r"kimi-k2\.[56]",
            ProfileConfig(
                tool_choices=("none", "required", "named"), thinking_switch="type", thinks_when_forced=False
            ),
        ),
        (r"kimi-k2(\.7|-thinking)", ProfileConfig(tool_choices=("none",))),
        (r"kimi-k[3-9]", ProfileConfig(efforts=("low", "high", "max"))),
    ),
    *_families(
        ("gemini",),
        (r"gemini-(?!1|2\.0)", ProfileConfig(efforts=THREE_EFFORTS)),
        (r"gemini-2\.5-flash", ProfileConfig(efforts=("none", *THREE_EFFORTS))),
        (r"gemini-3(-flash|\.1-flash-lite)", ProfileConfig(efforts=("minimal", *THREE_EFFORTS))),
        (r"gemini-4-(neon|hydrogen)", ProfileConfig(efforts=(*THREE_EFFORTS, "xhigh"))),
        (r"gemini-(?![12])", ProfileConfig(unsigned_call_signature="skip_thought_signature_validator")),
    ),
    *_families(
        ("groq", "ollama", "vllm", "sglang", "llama.cpp"),
        (r"gpt-oss", ProfileConfig(efforts=THREE_EFFORTS, thinking_switch="none", max_output_tokens=65_536)),
    ),
    *_families(
        ("groq",), (r"llama-3", ProfileConfig(images=False, json_schema=False, max_output_tokens=32_768))
    ),
    *_families(
        ("mistral",),
        (
            r"mistral-(small-(latest|2[6-9])|medium($|-latest|-3|-2[6-9])|large-4|vibe)",
            ProfileConfig(efforts=("none", "high")),
        ),
    ),
    *_families(
        ("xai",),
        (r"grok-3-mini", ProfileConfig(efforts=("low", "high"))),
        (r"grok-4\.3\b", ProfileConfig(efforts=("none", *THREE_EFFORTS))),
        (r"grok-4\.5\b", ProfileConfig(efforts=THREE_EFFORTS)),
        (r"grok-4\.([6-9]\b|20-multi-agent)", ProfileConfig(efforts=(*THREE_EFFORTS, "xhigh"))),
        (r"grok-3(?!-mini)|.*non-reasoning", ProfileConfig(max_stops=4)),
        (r"grok-3(?!-mini)", ProfileConfig(sampling=WITH_SEED)),
    ),
    *_families(
        ("qwen",),
        (
            r"qwen(3|-plus|-flash|-turbo)(?!.*(thinking|instruct|coder))",
            ProfileConfig(thinking_switch="enable_thinking", thinks_when_forced=False),
        ),
        (r"qwen(-max|2)", ProfileConfig(max_output_tokens=8192)),
    ),
    *_families(
        ("ollama",), (r"qwen3(?!-coder)|deepseek-r1", ProfileConfig(efforts=("none", *THREE_EFFORTS)))
    ),
    *_families(
        ("vllm", "sglang", "llama.cpp", None),
        (
            r"(mis|mix|minis|devs|codes|magis)tral",
            ProfileConfig(strict_turns=True, call_ids="nine", thinking_switch="none"),
        ),
    ),
    *_families((None,), (r"deepseek-|kimi-", ProfileConfig(reasoning_history="required", call_ids="any"))),
)
