"""From a request to the messages that the chat template is given."""

import json

import pytest

from tests.engines.harness import CAPITAL, object_of, tool
from warmgate.core.errors import ApiError
from warmgate.engines.chat_request import read_chat_request
from warmgate.engines.limits import DEEPEST_VALUE, MOST_CALLS, MOST_TOOLS
from warmgate.engines.prompt import prompt_for

TOOLS = [tool("add", object_of(a={"type": "number"}), description="加法"), tool("ping")]


def read(**fields):
    return read_chat_request(json.dumps({"model": "m", "messages": CAPITAL} | fields).encode())


def prompt(**fields):
    request = read(**fields)
    messages = prompt_for(request.messages, request.toolbox, system_role=True)
    return [(message["role"], message["content"]) for message in messages]


def call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_a_history_becomes_one_system_message_and_alternating_text():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        {"role": "user", "content": "Go."},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [call("1", "add", '{"a": 1}'), call("2", "ping", "")],
        },
        {"role": "tool", "tool_call_id": "2", "content": [{"type": "text", "text": "pong"}]},
        {"role": "tool", "tool_call_id": "1", "content": "1"},
        {"role": "system", "content": "Hurry."},
    ]
    assert prompt(messages=messages, tools=TOOLS, tool_choice="none") == [
        ("system", "Be brief.\n\nBe kind."),
        ("user", "Go."),
        ("assistant", 'CALL_TOOL add {"a": 1}\nCALL_TOOL ping {}'),
        ("user", "Result of ping: pong\n\nResult of add: 1\n\nHurry."),
    ]


def test_tools_are_described_after_the_callers_instructions():
    (role, system), *_, last = prompt(
        messages=[{"role": "system", "content": "Be brief."}, *CAPITAL], tools=TOOLS
    )
    assert (role, last) == ("system", ("user", CAPITAL[0]["content"]))
    assert system.startswith("Be brief.")
    assert 'add: 加法 Arguments: {"type":"object","properties":{"a":{"type":"number"}}' in system


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, (["add", "ping"], False, MOST_CALLS)),
        ({"tool_choice": "required", "parallel_tool_calls": False}, (["add", "ping"], True, 1)),
        ({"tool_choice": tool("ping")}, (["ping"], True, 1)),
        (
            {
                "tool_choice": {
                    "type": "allowed_tools",
                    "allowed_tools": {"mode": "auto", "tools": [tool("add")]},
                }
            },
            (["add"], False, MOST_CALLS),
        ),
    ],
)
def test_what_may_be_called(fields, expected):
    toolbox = read(tools=TOOLS, **fields).toolbox
    assert ([each.name for each in toolbox.tools], toolbox.required, toolbox.most_calls) == expected


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"tools": [{"type": "custom", "custom": {"name": "a"}}]}, "tools[0]"),
        ({"tools": [{"type": "function"}]}, "tools[0]"),
        ({"tools": [None]}, "tools"),
        ({"tools": [tool("a b")]}, "tools"),
        ({"tools": [tool("a\n")]}, "tools"),
        ({"tools": [tool(f"t{number}") for number in range(MOST_TOOLS + 1)]}, "tools"),
        ({"tools": [tool("a"), tool("a")]}, "tools[1].function.name"),
        ({"tools": [tool("a", {"type": "string"})]}, "tools[0].function.parameters"),
        ({"tools": [tool("a", {"enum": json.loads("[" * DEEPEST_VALUE + "]" * DEEPEST_VALUE)})]}, None),
        ({"tools": [tool("a", description="\ud800")]}, None),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": "any"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": tool("other")}, "tool_choice"),
        ({"messages": [{"role": "tool", "tool_call_id": "1", "content": ""}]}, "messages[0].tool_call_id"),
        ({"messages": [{"role": "user", "tool_calls": [call("1", "a", "")]}]}, "messages[0].tool_calls"),
    ],
)
def test_a_bad_request_is_refused_by_name(fields, param):
    with pytest.raises(ApiError) as caught:
        read(**fields)
    assert (caught.value.status, caught.value.param) == (400, param)
