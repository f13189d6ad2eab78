"""Seeded random replies: round trips, the order of events, splits, and damage."""

import json
import random
from contextlib import suppress

import pytest
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from tests.translation.reply_random import random_stream, stream_in, words
from tests.translation.reply_readers import gist
from tests.translation.reply_support import (
    APIS,
    DIRECTIONS,
    DONE,
    calling,
    chunk,
    damaged,
    parsed,
    plain,
    split,
    streamed,
    terms,
    whole_events,
)
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.replies import translate_error, translate_reply
from warmgate.dialects.translation.terms import CallersTool


@pytest.mark.parametrize("seed", range(15))
def test_a_reply_survives_any_chain_of_apis(sdks, seed):
    rng = random.Random(seed)
    (stream, meant), api = random_stream(rng), "chat"
    for _ in range(3):
        caller = rng.choice([each for each in APIS if each != api])
        stream, translator = streamed(whole_events(stream), api, caller)
        api, final = caller, sdks.stream(caller, stream)
        assert translator.is_faithful
        assert gist(api, final) == meant
    body = final.to_dict(warnings=False)
    for _ in range(3):
        caller = rng.choice([each for each in APIS if each != api])
        (body, translated), api = plain(body, api, caller), caller
        assert translated.is_faithful
        assert gist(api, sdks.body(api, body)) == meant


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_splits_framing_and_the_short_path_change_nothing(upstream, caller):
    for seed in range(25):
        rng = random.Random(seed)
        options = {"lifts_think_tags": seed % 2 == 0, "shows_reasoning": seed % 3 > 0}
        stream = stream_in(upstream, rng)
        events = whole_events(stream)
        variants = (
            [stream],
            split(stream, rng, 300),
            split(stream.replace(b"\n", b"\r\n"), rng, 50),
            [b": comment\n\n" + each.replace(b"data: ", b"data:", 1) for each in events],
            # An `error` that is not null sends every event down the long path.
            [each.replace(b"data: {", b'data: {"error":0,', 1) for each in events],
        )
        expected, _ = streamed(events, upstream, caller, **options)
        for variant in variants:
            assert streamed(variant, upstream, caller, **options)[0] == expected


@pytest.mark.parametrize("upstream", ["chat", "responses"])
def test_messages_blocks_open_and_close_in_turn(upstream):
    for seed in range(40):
        sent, _ = streamed([stream_in(upstream, random.Random(seed))], upstream, "messages")
        first, *middle, ending, last = parsed(sent)
        assert [each["type"] for each in (first, ending, last)] == [
            "message_start",
            "message_delta",
            "message_stop",
        ]
        index, is_open = 0, False
        for each in middle:
            assert each["index"] == index
            assert is_open == (each["type"] != "content_block_start")
            is_open = each["type"] != "content_block_stop"
            index += not is_open
        assert not is_open


@pytest.mark.parametrize("upstream", ["chat", "messages"])
def test_responses_events_are_numbered_typed_and_add_up_to_their_items(upstream):
    validate = TypeAdapter(ResponseStreamEvent).validate_python
    for seed in range(30):
        sent, translator = streamed([stream_in(upstream, random.Random(seed))], upstream, "responses")
        events, done, item, said = parsed(sent), [], None, ""
        assert [validate(each).sequence_number for each in events] == list(range(len(events)))
        for each in events[2:-1]:
            assert each["output_index"] == len(done)
            if each["type"] == "response.output_item.added":
                assert item is None
                item, said = each["item"], ""
            elif each["type"] == "response.output_item.done":
                item, whole = None, each["item"]
                parts = whole.get("content") or whole.get("summary", ())
                assert said == whole.get("arguments", "".join(part["text"] for part in parts))
                done.append(whole)
            else:
                assert each["item_id"] == item["id"]
                said += each.get("delta", "")
        assert events[-1]["response"]["output"] == json.loads(translator.output) == done
        assert events[-1]["response"]["id"] == translator.response_id == "resp_wg_ab12"


@pytest.mark.parametrize("upstream", ["responses", "messages"])
def test_chat_chunks_are_typed_and_finish_once(upstream):
    for seed in range(30):
        sent, _ = streamed([stream_in(upstream, random.Random(seed))], upstream, "chat")
        *chunks, last = map(ChatCompletionChunk.model_validate, parsed(sent))
        assert [bool(each.choices[0].finish_reason) for each in chunks] == [False] * (len(chunks) - 1) + [
            True
        ]
        assert last.choices == []
        assert sent.endswith(DONE)


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_a_stream_cut_anywhere_is_never_faithful(upstream, caller):
    rng = random.Random(1)
    for _ in range(60):
        stream = stream_in(upstream, rng).rstrip()
        assert not streamed([stream[: rng.randrange(1, len(stream))]], upstream, caller)[1].is_faithful


def test_a_custom_tools_input_is_unwrapped_whatever_the_splits():
    tools = {"patch": CallersTool("patch", is_custom=True)}
    for seed in range(300):
        rng = random.Random(seed)
        given = words(rng)
        arguments = json.dumps({"input": given}, ensure_ascii=seed % 2, indent=rng.choice((None, 1)))
        events = [calling(0, "c", "patch"), *(calling(arguments=each) for each in split(arguments, rng, 20))]
        sent, translator = streamed([*events, chunk("stop"), DONE], "chat", "responses", tools=tools)
        assert "".join(each.get("delta", "") for each in parsed(sent)) == given
        assert json.loads(translator.output)[0]["input"] == given


@pytest.mark.parametrize(("upstream", "caller"), DIRECTIONS)
def test_damaged_replies_give_json_or_a_clear_error(sdks, upstream, caller):
    rng, readable = random.Random(2), 0
    streams = [stream_in(upstream, rng) for _ in range(4)]
    bodies = [sdks.stream(upstream, each).to_json(warnings=False) for each in streams]
    for _ in range(300):
        events = parsed(rng.choice(streams))
        for index in rng.sample(range(len(events)), 2):
            events[index] = damaged(events[index], rng)
        events.insert(rng.randrange(len(events)), rng.choice(events))
        events.pop(rng.randrange(len(events)))
        chunks = [b"data: %b\n\n" % json.dumps(each).encode() for each in events]
        body = json.dumps(damaged(json.loads(rng.choice(bodies)), rng)).encode()
        assert json.loads(translate_error(500, body, terms(upstream, caller))[1])["error"]["message"]
        with suppress(ApiError):
            readable += bool(parsed(streamed([*chunks, DONE], upstream, caller)[0]))
        with suppress(ApiError):
            readable += bool(json.loads(translate_reply(body, terms(upstream, caller)).body))
    assert readable > 100
