"""The default model's tool calls, through the official SDK."""

import json

import pytest

from tests.engines.harness import ask, json_format, object_of, refusal, runnable_snapshot, serving, tool
from warmgate.engines.limits import LONGEST_SCHEMA, MOST_TOOLS

pytestmark = pytest.mark.asyncio(loop_scope="module")

CITY = object_of(city={"type": "string"})
WEATHER = tool("get_weather", CITY, description="Get the current weather for a city.")
QUESTION = [{"role": "user", "content": "What's the weather in Paris?"}]
HELLO = [{"role": "user", "content": "Say hello"}]
IN_PARIS = ("get_weather", {"city": "Paris"})
CALL = {"id": "a", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
WITH_RESULT = [
    *QUESTION,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "18 C, sunny"},
]
NEVER_END = {"0": -100, "2": -100}


async def choice_for(client, messages, **fields):
    return (
        await ask(client, **{"messages": messages, "tools": [WEATHER], "max_tokens": 50} | fields)
    ).choices[0]


def calls_in(choice):
    assert choice.finish_reason == "tool_calls"
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]


async def test_a_question_is_answered_with_a_streamed_call(client):
    options = {"temperature": 0, "stop": ["}"], "stream_options": {"include_usage": True}}
    async with client.chat.completions.stream(
        model="m", messages=QUESTION, tools=[WEATHER], **options
    ) as stream:
        reply = await stream.get_final_completion()
    assert calls_in(reply.choices[0]) == [IN_PARIS]
    assert not reply.choices[0].message.content
    assert reply.usage.prompt_tokens > reply.usage.completion_tokens > 0


@pytest.mark.parametrize(("messages", "word"), [(WITH_RESULT, "sunny"), (HELLO, "Hello")])
async def test_a_result_and_a_greeting_are_answered_in_text(client, messages, word):
    choice = await choice_for(client, messages)
    assert (choice.finish_reason, choice.message.tool_calls) == ("stop", None)
    assert word in choice.message.content


async def test_a_response_format_waits_for_the_tools_result(client):
    schema = object_of(degrees={"type": "integer"}) | {"additionalProperties": False}
    assert calls_in(await choice_for(client, QUESTION, response_format=json_format(schema))) == [IN_PARIS]
    choice = await choice_for(client, WITH_RESULT, response_format=json_format(schema))
    assert (choice.finish_reason, json.loads(choice.message.content)) == ("stop", {"degrees": 18})


async def test_a_named_call_fits_its_schema_whatever_was_asked(client):
    schema = object_of(mode={"$ref": "#/$defs/mode"}) | {"$defs": {"mode": {"const": "暗"}}}
    tools = [WEATHER, tool("set.theme", schema, strict=True)]
    choice = await choice_for(client, HELLO, tools=tools, tool_choice=tool("set.theme"))
    assert (choice.message.content, calls_in(choice)) == (None, [("set.theme", {"mode": "暗"})])


async def test_a_model_that_will_not_stop_makes_several_calls_only_if_it_may(client):
    fields = {"tools": [tool("ping")], "tool_choice": "required", "logit_bias": NEVER_END, "max_tokens": 19}
    assert calls_in(await choice_for(client, HELLO, parallel_tool_calls=False, **fields)) == [("ping", {})]
    choice = await choice_for(client, HELLO, **fields)
    assert [call.function.name for call in choice.message.tool_calls] == ["ping", "ping"]


async def test_a_call_cut_by_the_token_limit_ends_with_length(client):
    choice = await choice_for(client, QUESTION, max_tokens=11)
    arguments = choice.message.tool_calls[0].function.arguments
    assert choice.finish_reason == "length"
    assert CALL["function"]["arguments"][:-1].startswith(arguments)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"type": "string", "pattern": "(?!a)"}, "look-around"),
        ({"type": "array", "maxItems": 10**400}, "add up to"),
        ({"const": "a" * LONGEST_SCHEMA}, "longer than"),
        (False, "Unsatisfiable"),
    ],
)
async def test_a_strict_schema_that_cannot_be_enforced_is_named(client, schema, cause):
    error = await refusal(client, tools=[WEATHER, tool("b", object_of(a=schema), strict=True)], stream=True)
    assert error.param == "tools[1].function.parameters"
    assert cause in error.message


async def test_other_schemas_are_loosened_no_further_than_needed(client):
    kept = tool("a", object_of(a={"const": [7], "uniqueItems": True}))
    tools = [tool("b", {"required": 1}), kept, tool("c", object_of(c=False))]
    question = [{"role": "user", "content": "Use the tool a."}]
    choice = await choice_for(client, question, tools=tools, tool_choice="required", max_tokens=1)
    assert choice.finish_reason == "length"
    assert calls_in(await choice_for(client, question, tools=tools, tool_choice=kept)) == [("a", {"a": [7]})]


async def test_a_reference_opens_no_url_or_file(client, silent_server, tmp_path):
    path = tmp_path / "schema.json"
    path.write_text(json.dumps(CITY))
    for address in (silent_server.url, path.as_uri()):
        error = await refusal(client, tools=[tool("a", {"$ref": address}, strict=True)])
        assert error.param == "tools[0].function.parameters"
    assert not silent_server.was_called()


async def test_a_long_chain_of_references_does_not_overflow_the_stack(client):
    chain = [{"items": {"$ref": f"#/d/{number + 1}"}} for number in range(2000)]
    reply = await ask(client, max_tokens=1, response_format=json_format({"$ref": "#/d/0", "d": [*chain, {}]}))
    assert reply.usage.completion_tokens == 1


async def test_the_most_tools_compile_together(client):
    tools = [tool(f"t{number}", CITY, strict=True) for number in range(MOST_TOOLS)]
    # The context is checked after the schemas.
    assert (await refusal(client, tools=tools)).code == "context_length_exceeded"


async def test_arguments_are_an_object_even_behind_a_reference(client):
    schema = {"$ref": "#/$defs/text", "$defs": {"text": {"type": "string"}}}
    error = await refusal(client, tools=[tool("a", schema, strict=True)])
    assert error.param == "tools[0].function.parameters"


async def test_tools_count_toward_the_context(client):
    error = await refusal(client, tools=[tool("a", description="word " * 9000)])
    assert error.code == "context_length_exceeded"


async def test_a_template_that_takes_only_users_and_assistants_in_turn(tmp_path):
    for file in runnable_snapshot().iterdir():
        (tmp_path / file.name).symlink_to(file)
    path = tmp_path / "tokenizer_config.json"
    settings = json.loads(path.read_text())
    check = (
        "{% for each in messages %}{% if each.role != ['user', 'assistant'][loop.index0 % 2] %}"
        "{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}"
    )
    path.unlink()
    path.write_text(json.dumps(settings | {"chat_template": check + settings["chat_template"]}))
    async with serving(tmp_path) as client:
        messages = [{"role": "system", "content": "Be brief."}, *WITH_RESULT, *HELLO]
        assert (await choice_for(client, messages, max_tokens=1)).finish_reason == "length"
