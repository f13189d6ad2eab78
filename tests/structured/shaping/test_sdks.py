"""The official SDKs read shaped replies, and their users reach the new fields."""

import json
import random

import anthropic
import openai
import pytest

from tests.structured.shaping.wire import (
    ANSWER,
    BLOCKS,
    BOTH,
    CODE,
    REPLIES,
    STAMP,
    cut,
    shaped,
    whole_blocks,
)
from tests.support import samples
from tests.support.needs import data_folder
from warmgate.structured.shaping import shaped_reply

ASK = samples.ask()
WORDS = cut(ANSWER, random.Random(9))


@pytest.fixture
def gpt(upstream):
    with openai.OpenAI(base_url=upstream.url, api_key="k", max_retries=0) as client:
        yield client


@pytest.fixture
def claude(upstream):
    with anthropic.Anthropic(base_url=upstream.url.removesuffix("/v1"), api_key="k", max_retries=0) as client:
        yield client


def blocks_in(events):
    return [block for event in events for block in getattr(event, "blocks", ())]


def test_whole_replies(upstream, gpt, claude):
    calls = {
        "chat": lambda: gpt.chat.completions.create(**ASK),
        "responses": lambda: gpt.responses.create(model="m", input="Hi"),
        "messages": lambda: claude.messages.create(**ASK, max_tokens=9),
    }
    for api, call in calls.items():
        body = shaped_reply(api, json.dumps(REPLIES[api](ANSWER)).encode(), BLOCKS, STAMP)
        upstream.script = lambda turn, body=body: turn.reply(body)
        assert call().blocks == whole_blocks(ANSWER)


@pytest.mark.parametrize("options", [BLOCKS, BOTH])
def test_chat(upstream, gpt, options):
    def token(text):
        logprobs = {"content": [{"token": text, "logprob": -1.0, "bytes": None, "top_logprobs": []}]}
        return samples.event(
            {
                **usage,
                "usage": None,
                "choices": [{"index": 0, "delta": {"content": text}, "logprobs": logprobs}],
            }
        )

    usage = {"id": "c1", "object": "chat.completion.chunk", "choices": [], "usage": {"total_tokens": 7}}
    stream = [samples.ROLE, *map(token, WORDS), samples.STOP, samples.event(usage), samples.DONE]
    upstream.script = lambda turn: turn.stream(shaped(stream, options=options))
    assert blocks_in(gpt.chat.completions.create(**ASK, stream=True)) == whole_blocks(ANSWER)
    with gpt.chat.completions.stream(**ASK) as helper:
        chunks = [event.chunk for event in helper if event.type == "chunk" and event.chunk.choices]
        final = helper.get_final_completion()
    assert blocks_in(chunks) == whole_blocks(ANSWER)
    assert final.choices[0].message.content == ANSWER
    assert [each.token for each in final.choices[0].logprobs.content] == WORDS
    assert final.usage.total_tokens == 7
    assert final.choices[0].message.model_extra == {}
    if options.max_chunk_size:
        assert any(CODE in (chunk.choices[0].delta.content or "") for chunk in chunks)
        assert (chunks[-1].stream_id, chunks[-1].chunk_id, chunks[-1].is_final) == (
            "stream-1",
            len(chunks) - 1,
            True,
        )


def test_responses(upstream, gpt):
    upstream.script = lambda turn: turn.stream(shaped(samples.responses_stream(*WORDS), "responses", BLOCKS))
    assert blocks_in(gpt.responses.create(model="m", input="Hi", stream=True)) == whole_blocks(ANSWER)
    with gpt.responses.stream(model="m", input="Hi") as helper:
        assert blocks_in(helper) == whole_blocks(ANSWER)
        final = helper.get_final_response()
    assert (final.output_text, final.blocks) == (ANSWER, whole_blocks(ANSWER))


def test_messages(upstream, claude):
    upstream.script = lambda turn: turn.stream(shaped(samples.messages_stream(*WORDS), "messages", BLOCKS))
    assert blocks_in(claude.messages.create(**ASK, max_tokens=9, stream=True)) == whole_blocks(ANSWER)
    with claude.messages.stream(**ASK, max_tokens=9) as helper:
        assert blocks_in(helper) == whole_blocks(ANSWER)
        assert helper.get_final_text() == ANSWER


def test_a_failure_is_raised_after_the_last_block(upstream, claude):
    error = samples.event({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}, True)
    stream = shaped([*samples.messages_stream("Half")[:3], error], "messages", BLOCKS)
    upstream.script = lambda turn: turn.stream(stream)
    seen = []
    with (
        claude.messages.stream(**ASK, max_tokens=9) as helper,
        pytest.raises(anthropic.APIError, match="Busy"),
    ):
        seen.extend(helper)
    assert blocks_in(seen) == whole_blocks("Half")


@pytest.mark.parametrize(
    "name",
    [
        "anthropic-messages-stream-cite-server",
        "anthropic-messages-stream-sig-tool",
        "openai-responses-stream-enc-reason",
    ],
)
def test_the_helpers_add_recorded_streams_up_to_the_same(upstream, gpt, claude, name):
    api, recorded = (
        name.split("-")[1],
        json.loads((data_folder("recordings") / f"{name}.json").read_text())["body"].encode(),
    )

    def read(stream):
        upstream.script = lambda turn: turn.stream(stream)
        if api == "messages":
            with claude.messages.stream(**ASK, max_tokens=9) as helper:
                return blocks_in(helper), helper.get_final_message().content
        with gpt.responses.stream(model="m", input="Hi") as helper:
            return blocks_in(helper), helper.get_final_response().output

    blocks, answer = read(shaped([recorded], api, BLOCKS))
    assert blocks
    assert answer == read(recorded)[1]
