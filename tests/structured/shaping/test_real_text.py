"""Providers' recorded replies, and the project's own pages."""

import json
import random

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from tests.structured.shaping.wire import (
    BLOCKS,
    BOTH,
    STAMP,
    cut,
    events,
    shaped,
    streamed_blocks,
    texts,
    whole_blocks,
)
from tests.support.needs import PROJECT_ROOT, data_folder
from tests.support.samples import chat_stream, event
from warmgate.dialects.reshaping import as_plain, as_stream
from warmgate.structured.shaping import shaped_reply


def recordings(pattern):
    files = sorted(data_folder("recordings").glob(f"{pattern}*.json"))
    assert files
    return [(file.stem, json.loads(file.read_text())["body"].encode()) for file in files]


def accumulated(stream):
    state = ChatCompletionStreamState()
    for each in events(stream):
        state.handle_chunk(ChatCompletionChunk.construct(**each))
    snapshot = state.current_completion_snapshot
    return snapshot.usage, [choice.to_dict() for choice in snapshot.choices]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_recorded_streams_agree_with_their_whole_form(api, subtests):
    for name, stream in recordings(f"*-{api}-stream"):
        with subtests.test(name):
            result = shaped([stream], api, BOTH if api == "chat" else BLOCKS)
            assert shaped(cut(stream, random.Random(1), 50), api, BOTH if api == "chat" else BLOCKS) == result
            if whole := as_plain(api, stream):
                blocks = sorted(streamed_blocks(result), key=lambda block: block["choice"])
                assert blocks == json.loads(shaped_reply(api, whole, BLOCKS, STAMP))["blocks"]
                assert api != "chat" or json.loads(as_plain(api, unstamped(result))) == json.loads(whole)


def unstamped(stream):
    ours = {"stream_id", "chunk_id", "token_estimate", "is_final", "blocks"}
    return b"".join(event({name: each[name] for name in each.keys() - ours}) for each in events(stream))


def test_the_sdk_adds_a_regrouped_stream_up_to_the_same(subtests):
    for name, stream in recordings("openai-chat-stream") + recordings("deepseek-chat-stream"):
        with subtests.test(name):
            result = shaped([stream], options=BOTH)
            usage, choices = accumulated(stream)
            assert accumulated(result) == (usage, choices)
            assert sum(each.get("is_final", 0) for each in events(result)) == len(choices)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_recorded_replies_keep_their_fields(api, subtests):
    for name, body in recordings(f"*-{api}-plain"):
        with subtests.test(name):
            reply = json.loads(shaped_reply(api, body, BLOCKS, STAMP))
            blocks = reply.pop("blocks")
            assert reply == json.loads(body)
            if stream := as_stream(api, body, True):
                assert streamed_blocks(shaped([stream], api, BLOCKS)) == blocks


@pytest.mark.parametrize("page", ["README.md", "docs/caching.md", "docs/architecture.md"])
def test_code_and_rows_of_a_real_page_stay_whole(page):
    text = (PROJECT_ROOT / page).read_text()
    stream = shaped(chat_stream(*cut(text, random.Random(2))), options=BOTH)
    chunks, blocks = texts(stream), streamed_blocks(stream)
    assert "".join(chunks) == text
    assert blocks == whole_blocks(text)
    wholes = [block["raw"] for block in blocks if block["type"] == "code"]
    wholes += [row for block in blocks if block["type"] == "table" for row in block["raw"].splitlines()]
    assert wholes
    assert all(any(whole.strip() in chunk for chunk in chunks) for whole in wholes)
