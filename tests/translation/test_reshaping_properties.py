"""Seeded random answers, reshaped: round trips, typed events, cuts, damage and limits."""

import json
import random

import pytest
from anthropic.types import RawMessageStreamEvent
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from tests.translation.reply_random import random_stream, stream_in
from tests.translation.reply_readers import gist
from tests.translation.reply_support import (
    APIS,
    DONE,
    ODD_VALUES,
    chunk,
    completion,
    damaged,
    parsed,
    streamed,
    whole_events,
)
from warmgate.dialects import reshaping
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.reshaping import as_plain, as_stream
from warmgate.dialects.translation.replies.apis import APIS as SPOKEN

USAGE = {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}
EVENT_TYPES = {
    "chat": ChatCompletionChunk,
    "responses": ResponseStreamEvent,
    "messages": RawMessageStreamEvent,
}


def spoken_in(api, stream):
    return stream if api == "chat" else streamed([stream], "chat", api)[0]


def framed(events):
    return b"".join(b"data: %b\n\n" % json.dumps(each).encode() for each in events)


def strings(value):
    """Every string in a value."""
    if isinstance(value, dict | list):
        return {
            text for each in (value.values() if isinstance(value, dict) else value) for text in strings(each)
        }
    return {value} if isinstance(value, str) else set()


@pytest.mark.parametrize("api", APIS)
def test_an_answer_means_the_same_in_either_shape(sdks, api):
    for seed in range(20):
        stream, meant = random_stream(random.Random(seed))
        if meant.calls:
            stream = stream.replace(b'"stop"', b'"tool_calls"')
        body = as_plain(api, spoken_in(api, stream))
        assert gist(api, sdks.body(api, body)) == meant
        assert gist(api, sdks.stream(api, as_stream(api, body, True))) == meant


@pytest.mark.parametrize("api", APIS)
def test_a_round_trip_changes_nothing_whatever_the_framing(api):
    for seed in range(100):
        stream = stream_in(api, random.Random(seed))
        body = as_plain(api, stream)
        assert as_plain(api, stream.replace(b"\n", b"\r\n")) == body
        assert as_plain(api, b": comment\n\n".join(whole_events(stream))) == body
        indented = json.dumps(json.loads(body), indent=2, ensure_ascii=seed % 2).encode()
        assert json.loads(as_plain(api, as_stream(api, indented, True))) == json.loads(body)


@pytest.mark.parametrize("api", APIS)
def test_events_have_the_sdks_types_and_end_well(api):
    validate = TypeAdapter(EVENT_TYPES[api]).validate_python
    for seed in range(20):
        other = "messages" if api == "chat" else "chat"
        stream = streamed([stream_in(other, random.Random(seed))], other, api)[0]
        stream = as_stream(api, as_plain(api, stream), True)
        events = list(map(validate, parsed(stream)))
        if api == "responses":
            assert [each.sequence_number for each in events] == list(range(len(events)))
        tracker = SPOKEN[api].dialect.tracker()
        tracker.read(stream)
        assert tracker.verdict(True, False) is Verdict.GOOD


@pytest.mark.parametrize("api", APIS)
def test_an_answer_cut_anywhere_is_declined(api):
    rng = random.Random(1)
    for _ in range(100):
        stream = stream_in(api, rng)
        body, stream = as_plain(api, stream), stream.removesuffix(DONE).rstrip()
        assert as_plain(api, stream[: rng.randrange(len(stream))]) is None
        assert as_stream(api, body[: rng.randrange(len(body))], True) is None


@pytest.mark.parametrize("api", APIS)
def test_a_damaged_stream_gives_nothing_or_a_sound_reply(api):
    rng, kept = random.Random(2), 0
    streams = [stream_in(api, rng) for _ in range(8)]
    for _ in range(1500):
        events = parsed(rng.choice(streams))
        index = rng.randrange(len(events))
        events[index] = damaged(events[index], rng)
        if rng.random() < 0.2:
            events.insert(rng.randrange(len(events)), rng.choice(events))
        if body := as_plain(api, framed(events)):
            kept += 1
            assert SPOKEN[api].dialect.judge(body).verdict is Verdict.GOOD
            assert json.loads(body)
    assert 50 < kept < 1400


@pytest.mark.parametrize("api", APIS)
def test_a_damaged_reply_gives_nothing_or_a_stream_that_holds_it_all(api):
    rng, kept = random.Random(3), 0
    bodies = [as_plain(api, stream_in(api, rng)) for _ in range(8)]
    for _ in range(1500):
        reply = damaged(json.loads(rng.choice(bodies)), rng)
        if stream := as_stream(api, json.dumps(reply).encode(), True):
            kept += 1
            # Only a reply's `object` is ours to replace, and only a tool's input changes its form.
            reply.pop("object", None)
            inputs = [each.pop("input", None) for each in reply["content"]] if api == "messages" else []
            assert strings(reply) - {""} <= strings(parsed(stream))
            texts = [each.get("delta", {}).get("partial_json") for each in parsed(stream)] if inputs else []
            assert [json.loads(each) for each in texts if each] == [each for each in inputs if each]
    assert 50 < kept < 1400


@pytest.mark.parametrize("api", [*APIS, "embeddings"])
def test_what_is_no_answer_is_declined(api):
    values = [json.dumps(each).encode() for each in ODD_VALUES]
    for odd in [b"", b"\xff", b"[DONE]", b"[" * 20_000, *values]:
        assert as_stream(api, odd, False) is None
        assert as_plain(api, odd) is None
        assert as_plain(api, b"data: %b\n\n" % odd) is None


@pytest.mark.parametrize("api", APIS)
def test_broken_characters_are_declined(api):
    stream = spoken_in(api, chunk(content="word") + chunk("stop", USAGE) + DONE)
    body = as_plain(api, stream)
    for broken in (b"\xff", rb"\ud83d"):
        assert as_plain(api, stream.replace(b"word", broken)) is None
        assert as_stream(api, body.replace(b"word", broken), True) is None


@pytest.mark.parametrize("api", APIS)
def test_no_depth_of_nesting_gives_a_traceback(api):
    stream = spoken_in(api, chunk(content="word") + chunk("stop", USAGE) + DONE)
    body, outcomes = as_plain(api, stream), set()
    for depth in [1, *range(850, 1020, 3), 20_000]:
        deep = b'"extra":%b%b,"model"' % (b"[" * depth, b"]" * depth)
        outcomes.add(bool(as_plain(api, stream.replace(b'"model"', deep))))
        outcomes.add(bool(as_stream(api, body.replace(b'"model"', deep), True)))
    assert outcomes == {True, False}


@pytest.mark.parametrize("api", APIS)
def test_a_long_answer_is_reshaped_and_an_endless_one_is_not(api):
    def stream(events):
        return spoken_in(
            api, chunk(reasoning_content="想,") * events + chunk("stop", USAGE, content="a") + DONE
        )

    assert ("想," * 8000).encode() in as_stream(api, as_plain(api, stream(8000)), True)
    assert as_plain(api, stream(reshaping.MAX_OBJECTS)) is None


def test_a_small_reply_cannot_make_a_huge_stream():
    calls = [{"id": "c", "function": {"name": "f", "arguments": ""}}] * 900
    assert as_stream("chat", json.dumps(completion(tool_calls=calls)).encode(), False)
    for reply in (completion(tool_calls=calls * 2), completion(top={"id": "x" * 20_000}, tool_calls=calls)):
        assert as_stream("chat", json.dumps(reply).encode(), False) is None
