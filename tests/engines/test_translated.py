"""What Messages and Responses requests become under the `local` profile is what the engine reads."""

import json

import pytest

from tests.engines.harness import object_of
from warmgate.core.config.profiles import ProfileConfig
from warmgate.core.envelope import Envelope
from warmgate.dialects.profiles import profile_for
from warmgate.dialects.providers import LOCAL
from warmgate.dialects.translation.requests import Destination, UnsupportedError, read_request, write_request
from warmgate.engines.chat_request import read_chat_request
from warmgate.engines.prompt import prompt_for

CITY = object_of(city={"type": "string"}) | {"additionalProperties": False}
ASKED = {"role": "user", "content": "Weather in Paris?"}
BASES = {
    "messages": {
        "max_tokens": 32_000,
        "messages": [ASKED],
        "tools": [{"name": "weather", "input_schema": CITY}, {"name": "时间", "input_schema": {}}],
    },
    "responses": {
        "input": [ASKED],
        "tools": [
            {"type": "function", "name": "weather", "parameters": CITY, "strict": True},
            {"type": "custom", "name": "patch"},
        ],
    },
}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
HISTORIES = {
    "messages": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            ASKED,
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"},
                    {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Paris"}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "Sunny"}]},
        ],
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            ASKED,
            {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Look."}]},
            {"type": "function_call", "call_id": "a", "name": "weather", "arguments": '{"city": "Paris"}'},
            {"type": "function_call_output", "call_id": "a", "output": "Sunny"},
        ],
    },
}


def written(api, fields):
    body = json.dumps({"model": "local"} | BASES[api] | fields).encode()
    destination = Destination("chat", "local", "local", profile_for(LOCAL, "local", ProfileConfig()))
    return write_request(read_request(api, Envelope(body)), destination)


def read(api, fields):
    return read_chat_request(written(api, fields).body)


@pytest.mark.parametrize("api", BASES)
def test_instructions_calls_and_results_reach_the_prompt(api):
    prompt = prompt_for(read(api, HISTORIES[api]).messages, None, system_role=True)
    assert [message["content"] for message in prompt] == [
        "Be brief.",
        "Weather in Paris?",
        'CALL_TOOL weather {"city": "Paris"}',
        "Result of weather: Sunny",
    ]


@pytest.mark.parametrize(
    ("api", "choice", "expected"),
    [
        ("messages", {"type": "auto"}, (2, False, 16)),
        ("messages", {"type": "any", "disable_parallel_tool_use": True}, (2, True, 1)),
        ("messages", {"type": "tool", "name": "时间"}, (1, True, 1)),
        ("messages", {"type": "none"}, None),
        ("responses", "auto", (2, False, 16)),
        ("responses", "required", (2, True, 16)),
        ("responses", {"type": "function", "name": "weather"}, (1, True, 1)),
        ("responses", {"type": "custom", "name": "patch"}, (1, True, 1)),
        (
            "responses",
            {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "weather"}]},
            (1, False, 16),
        ),
        ("responses", "none", None),
    ],
)
def test_each_tool_choice(api, choice, expected):
    toolbox = read(api, {"tool_choice": choice}).toolbox
    assert (toolbox and (len(toolbox.tools), toolbox.required, toolbox.most_calls)) == expected


@pytest.mark.parametrize(
    ("api", "fields", "expected"),
    [
        (
            "messages",
            {"output_config": {"format": {"type": "json_schema", "schema": CITY}}},
            {"schema": CITY},
        ),
        ("messages", {"stop_sequences": ["\n\nHuman:"]}, {"stop": ["\n\nHuman:"], "max_tokens": 32_000}),
        ("messages", {"temperature": 1, "top_p": 0.5}, {"temperature": 1, "top_p": 0.5}),
        ("messages", {"stream": True, "metadata": {"user_id": "a"}}, {"stream": True, "include_usage": True}),
        (
            "responses",
            {"text": {"format": {"type": "json_schema", "name": "a", "schema": CITY}}},
            {"schema": CITY},
        ),
        ("responses", {"text": {"format": {"type": "json_object"}}}, {"schema": {"type": "object"}}),
        ("responses", {"max_output_tokens": 16, "text": {"verbosity": "low"}}, {"max_tokens": 16}),
        (
            "responses",
            {
                "stream": True,
                "store": False,
                "prompt_cache_key": "a",
                "include": ["reasoning.encrypted_content"],
            },
            {"stream": True, "include_usage": True},
        ),
    ],
)
def test_settings_arrive(api, fields, expected):
    request = read(api, fields)
    assert {name: getattr(request, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("api", "fields", "name"),
    [
        ("messages", {"thinking": {"type": "enabled", "budget_tokens": 2048}}, "thinking"),
        ("messages", {"thinking": {"type": "adaptive"}}, "thinking"),
        ("messages", {"output_config": {"effort": "high"}}, "output_config.effort"),
        ("responses", {"reasoning": {"effort": "high", "summary": "auto"}}, "reasoning.effort"),
    ],
)
def test_thinking_is_left_out_and_listed(api, fields, name):
    assert read(api, fields) == read(api, {})
    assert name in written(api, fields).dropped


@pytest.mark.parametrize(
    ("api", "fields", "cause"),
    [
        ("messages", {"messages": [{"role": "user", "content": [IMAGE]}]}, "cannot read this image"),
        ("messages", {"messages": [ASKED, {"role": "assistant", "content": "It is"}]}, "cannot continue"),
        ("responses", {"top_logprobs": 2}, "top_logprobs"),
    ],
)
def test_the_profile_refuses_what_the_engine_lacks(api, fields, cause):
    with pytest.raises(UnsupportedError, match=cause):
        written(api, fields)
