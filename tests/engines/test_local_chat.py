"""The default model's answers, through the official SDK."""

import json

import openai
import pytest

from tests.engines.harness import CAPITAL, PARIS, ask, json_format, refusal
from warmgate.engines.limits import RUNNING_CALLS

pytestmark = pytest.mark.asyncio(loop_scope="module")

STORY = [{"role": "user", "content": "Tell me a story."}]
END_OF_TURN = "2"


def text_of(reply):
    return reply.choices[0].message.content


async def test_a_plain_answer(client):
    reply = await ask(client, user="someone", tools=[], logprobs=False, stop=None)
    openai.types.chat.ChatCompletion.model_validate(reply.to_dict())
    assert (text_of(reply), reply.choices[0].finish_reason, reply.model) == (PARIS, "stop", "mine")
    assert reply.id.startswith("chatcmpl-")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (37, 8, 45)


@pytest.mark.parametrize("include_usage", [True, False])
async def test_the_shape_of_a_stream(client, include_usage):
    async with client.chat.completions.with_streaming_response.create(
        model="mine",
        messages=CAPITAL,
        max_completion_tokens=2,
        stream=True,
        stream_options={"include_usage": include_usage},
    ) as response:
        *events, done = [line async for line in response.iter_lines() if line]
    chunks = [json.loads(event.removeprefix("data: ")) for event in events]
    assert done == "data: [DONE]"
    assert len({chunk["id"] for chunk in chunks}) == 1
    if include_usage:
        last = chunks.pop()
        assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 2)
    assert not any(chunk.get("usage") for chunk in chunks)
    assert chunks[0]["choices"][0]["delta"]["role"] == "assistant"
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None, None, None, "length"]


async def test_the_stream_helper_gathers_several_choices(client):
    async with client.chat.completions.stream(
        model="mine", messages=CAPITAL, temperature=0, n=2, stop=" of", stream_options={"include_usage": True}
    ) as stream:
        reply = await stream.get_final_completion()
    assert [choice.message.content for choice in reply.choices] == ["The capital", "The capital"]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (37, 6)


async def test_developer_messages_and_text_parts_are_system_messages_and_text(client):
    parts = [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, *CAPITAL]
    plain = [{"role": "system", "content": "Be brief."}, *CAPITAL]
    replies = [await ask(client, messages=messages, max_tokens=2) for messages in (parts, plain)]
    assert (text_of(replies[0]), replies[0].usage) == (text_of(replies[1]), replies[1].usage)


@pytest.mark.parametrize(("stop", "text"), [(["capital"], "The "), (["zebra", "tal of"], "The capi")])
async def test_a_stop_sequence_cuts_inside_and_across_tokens(client, stop, text):
    reply = await ask(client, stop=stop)
    assert (text_of(reply), reply.choices[0].finish_reason, reply.usage.prompt_tokens) == (text, "stop", 37)
    assert reply.choices[0].stop_reason == stop[-1]


async def test_a_seed_repeats_its_answer_and_another_seed_differs(client):
    first, again, other = [
        text_of(await ask(client, messages=STORY, temperature=1, seed=seed, max_tokens=3))
        for seed in (1, 1, 2)
    ]
    assert first == again != other


async def test_a_top_p_of_zero_takes_the_likeliest_tokens(client):
    assert text_of(await ask(client, temperature=2, top_p=0, max_tokens=3)) == "The capital of"


async def test_top_k_keeps_sampling_among_the_likeliest_tokens(client):
    reply = await ask(client, messages=STORY, max_tokens=1, n=6, temperature=2, extra_body={"top_k": 2})
    assert len({choice.message.content for choice in reply.choices}) <= 2


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
async def test_a_penalty_changes_the_answer(client, penalty):
    messages = [{"role": "user", "content": "Name a colour, then another, then another."}]
    texts = [
        text_of(await ask(client, messages=messages, max_tokens=16, **{penalty: size})) for size in (-2, 2)
    ]
    assert texts[0] != texts[1]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"temperature": 1, "seed": 1, "extra_body": {"top_k": 5}}, "top_k"),
        ({"logprobs": True}, "logprobs"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"extra_body": {"enable_shell": True}}, "enable_shell"),
        ({"temperature": 3}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"temperature": 1, "seed": 1, "top_p": 0.5}, "top_p"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "function", "content": "4", "name": "a"}]}, "messages[0].role"),
        ({"response_format": json_format({"type": "nonsense"}), "stream": True}, "response_format"),
    ],
)
async def test_what_it_cannot_do_is_refused_by_name(client, fields, param):
    error = await refusal(client, **fields)
    assert (error.param, error.type) == (param, "invalid_request_error")


async def test_a_callers_url_is_never_fetched(client, silent_server):
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": silent_server.url}}]}]
    assert (await refusal(client, messages=image)).param == "messages[0].content[0]"
    remote_schema = json_format({"$ref": f"{silent_server.url}/schema.json"})
    assert (await refusal(client, response_format=remote_schema)).param == "response_format"
    assert not silent_server.was_called()


@pytest.mark.parametrize(("words", "stream"), [(9_000, False), (9_000, True), (500_000, False)])
async def test_too_long_a_prompt(client, words, stream):
    error = await refusal(client, messages=[{"role": "user", "content": "word " * words}], stream=stream)
    assert error.code == "context_length_exceeded"


async def test_callers_who_leave_give_up_their_places(client):
    endless = {"max_tokens": 8000, "logit_bias": {END_OF_TURN: -100}, "stream": True}
    for _ in range(RUNNING_CALLS):
        await (await ask(client, **endless)).close()
    assert text_of(await ask(client, max_tokens=1)) == "The"
