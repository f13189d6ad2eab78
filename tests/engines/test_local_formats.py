"""The default model under a `response_format`, through the official SDK."""

import json
from typing import Literal

import openai
import pydantic
import pytest

from tests.engines.harness import ask, json_format, object_of, refusal
from warmgate.engines.limits import LONGEST_SCHEMA, MOST_COUNTED_ITEMS

pytestmark = pytest.mark.asyncio(loop_scope="module")

TEXT = {"type": "string"}
JSON_OBJECT = {"type": "json_object"}
END_OF_TURN = "2"
both_ways = pytest.mark.parametrize("stream", [False, True])


class Capital(pydantic.BaseModel):
    city: Literal["Paris", "Rome"]


class Answer(pydantic.BaseModel):
    capital: Capital


async def written(client, response_format, stream=False, **fields):
    """The text, and why it ended."""
    reply = await ask(client, response_format=response_format, stream=stream, **{"max_tokens": 30} | fields)
    if not stream:
        return reply.choices[0].message.content, reply.choices[0].finish_reason
    choices = [chunk.choices[0] async for chunk in reply]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason


async def test_nested_objects_get_only_the_properties_that_they_list(client):
    text, reason = await written(client, json_format(object_of(capital=object_of(city=TEXT))))
    assert (json.loads(text), reason) == ({"capital": {"city": "Paris"}}, "stop")


async def test_the_sdk_parses_a_stream_into_a_model_with_references_and_enums(client):
    messages = [{"role": "user", "content": "What is the capital of Italy?"}]
    async with client.chat.completions.stream(
        model="m", messages=messages, temperature=0, max_tokens=30, response_format=Answer
    ) as stream:
        reply = await stream.get_final_completion()
    assert reply.choices[0].message.parsed == Answer(capital=Capital(city="Rome"))


@both_ways
async def test_chinese_names_and_values_arrive_whole(client, stream):
    schema = object_of(市={"$ref": "#/$defs/市"}) | {"$defs": {"市": {"enum": ["北京🌍", "上海🌍"]}}}
    text, reason = await written(client, json_format(schema), stream)
    assert (text, reason) in [('{"市": "北京🌍"}', "stop"), ('{"市": "上海🌍"}', "stop")]


@both_ways
async def test_json_mode_gives_an_object_though_the_prompt_asks_for_none(client, stream):
    text, reason = await written(client, JSON_OBJECT, stream)
    assert (type(json.loads(text)), reason) == (dict, "stop")


async def test_a_complete_value_ends_the_answer_though_the_model_would_go_on(client):
    answer = await written(client, json_format({"const": 7}), logit_bias={END_OF_TURN: -100})
    assert answer == ("7", "stop")


@both_ways
@pytest.mark.parametrize(
    ("response_format", "max_tokens", "start"),
    [(json_format(object_of(city=TEXT)), 3, '{"city":'), (JSON_OBJECT, 1, "{")],
)
async def test_the_token_limit_is_reported_as_length(client, stream, response_format, max_tokens, start):
    assert await written(client, response_format, stream, max_tokens=max_tokens) == (start, "length")


@both_ways
async def test_the_token_limit_leaves_no_half_character(client, stream):
    assert await written(client, json_format({"const": "🌍"}), stream, max_tokens=2) == ('"', "length")


@both_ways
@pytest.mark.parametrize(
    ("response_format", "cause"),
    [
        (json_format({"type": "array", "uniqueItems": True}), "uniqueItems"),
        (json_format({"not": TEXT}), '"not"'),
        (json_format({"oneOf": [TEXT, {"minLength": 1}]}), "use `anyOf`"),
        (json_format(TEXT | {"format": "uri"}), "Unknown format: uri"),
        (json_format(TEXT | {"pattern": "(?!a)"}), "look-around"),
        (json_format({"$ref": "#/$defs/absent"}), "not found"),
        (json_format({"enum": []}), "Unsatisfiable"),
        (json_format({"description": "长" * LONGEST_SCHEMA}), "longer than 65,536"),
        (json_format(object_of(a={"maxItems": MOST_COUNTED_ITEMS}, b={"minItems": 1})), "more than 10,000"),
        (json_format(True), "Expected `object`"),
        ({"type": "json_schema"}, "`json_schema` is missing"),
        ({"type": "yaml"}, "yaml"),
    ],
)
async def test_a_format_that_cannot_be_enforced_is_refused_with_its_cause(
    client, stream, response_format, cause
):
    error = await refusal(client, response_format=response_format, stream=stream)
    assert error.param == "response_format"
    assert cause in error.body["message"]


@both_ways
async def test_a_schema_that_fails_partway_is_the_callers_fault(client, stream):
    schema = object_of(a={"$ref": "#/d"}) | {"d": {"$ref": "#/d"}}
    with pytest.raises(openai.APIError, match="no text can complete it") as caught:
        await written(client, json_format(schema), stream)
    assert (caught.value.param, caught.value.type) == ("response_format", "invalid_request_error")
