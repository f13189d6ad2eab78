"""A request is refused with a 400, or becomes a request of the other API that has all its words.

The first byte chooses the caller's API.
"""

import json

from fuzz.inputs import chance_of, strict_json
from fuzz.json_changes import Changer
from tests.translation import request_support as make
from tests.translation.reply_support import APIS
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.blocks import Text, ToolResult
from warmgate.dialects.translation.requests import (
    estimate_tokens,
    read_request,
    write_request,
)

_MODELS = {
    "chat": (
        "openai/gpt-4.1",
        "deepseek/deepseek-chat",
        "mistral/mistral-large",
        "gemini/gemini-2.5-pro",
        "own",
    ),
    "responses": ("openai/gpt-5.2", "own"),
    "messages": ("anthropic/claude-haiku-4-5", "anthropic/claude-opus-4-6", "own"),
}
_DESTINATIONS = [
    make.destination(api, model, drop_fields=dropped)
    for api, models in _MODELS.items()
    for model in models
    for dropped in ((), ("*",))
]
_FIELDS = {
    "chat": {
        "max_tokens": 99,
        "stop": ["x"],
        "reasoning_effort": "low",
        "stream_options": {"include_usage": True},
    },
    "responses": {"instructions": "Be brief", "reasoning": {"effort": "high"}, "max_output_tokens": 2000},
    "messages": {
        "system": [make.text("Be brief", cache_control=make.MARK)],
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "max_tokens": 2000,
    },
}
_THOUGHTS = {
    "chat": {"role": "assistant", "content": "So", "reasoning_content": "Hm", "refusal": None},
    "responses": {
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": "Hm"}],
        "encrypted_content": "e",
    },
    "messages": make.assistant({"type": "thinking", "thinking": "Hm", "signature": "s"}, make.text("So")),
}
_CUSTOM_TOOLS = [
    {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "a"}},
    {"type": "namespace", "name": "files", "description": "", "tools": [make.tool("responses", "open")]},
]
_NESTED = {
    "$defs": {"a": make.SCHEMA},
    "anyOf": [{"$ref": "#/$defs/a"}, {"items": {"enum": [1], "minimum": 0}}],
}


def requests_in(api):
    calls = make.calls(api, ("c1", "weather", '{"city":"Oslo"}'), ("c2", "weather", "{}"))
    turns = [make.user("Hi"), _THOUGHTS[api], *calls, *make.results(api, ("c1", "Rain"), ("c2", ""))]
    yield make.ask(api, *turns, tools=[make.tool(api, strict=True)], tool_choice=make.forcing(api, "weather"))
    yield make.ask(api, make.user(make.image(api), make.pdf(api)), temperature=0.5, top_p=1, stream=True)
    yield make.ask(api, make.user("Hi"), make.assistant("Yes"), make.user("More"), **_FIELDS[api])
    yield make.ask(api, tools=[make.tool(api, "a.b", _NESTED)], **make.formatted(api, _NESTED))
    if api == "responses":
        call = {"type": "custom_tool_call", "call_id": "p", "name": "patch", "input": "a"}
        output = {"type": "custom_tool_call_output", "call_id": "p", "output": [make.image(api)]}
        yield make.ask(api, make.said("developer", "Go"), call, output, tools=_CUSTOM_TOOLS)


_CHANGER = Changer(each for api in APIS for each in requests_in(api))


def seeds():
    return [
        bytes([at]) + json.dumps(each).encode() for at, api in enumerate(APIS) for each in requests_in(api)
    ]


def mutate(data, rng):
    return data[:1] + _CHANGER.changed(data[1:], rng)


def check(data):
    api = APIS[sum(data[:1]) % 3]
    if (envelope := unless_refused(Envelope, data[1:])) is None:
        return
    if (request := unless_refused(read_request, api, envelope)) is None:
        return
    assert estimate_tokens(request) >= 0
    for destination in chance_of(data).sample([each for each in _DESTINATIONS if each.api != api], 3):
        if (written := unless_refused(write_request, request, destination)) is not None:
            assert strict_json(written.body)["model"] == destination.model
            again = read_request(destination.api, Envelope(written.body))
            if not destination.profile.drop_fields:
                said = " ".join(words_of(again))
                assert all(word in said for word in words_of(request))


def words_of(request):
    blocks = [block for turn in request.turns for block in turn.blocks]
    blocks += [part for block in blocks if isinstance(block, ToolResult) for part in block.content]
    return [word for block in blocks if isinstance(block, Text) for word in block.text.split()]


def unless_refused(step, *arguments):
    try:
        return step(*arguments)
    except ApiError as error:
        refusal = error
    assert refusal.status == 400
    assert refusal.message.encode()
    return None
