import json
import random

import pytest

from tests.structured.shaping.wire import (
    ANSWER,
    BLOCKS,
    BOTH,
    CHUNKS,
    STAMP,
    STREAMS,
    cut,
    events,
    random_text,
    shaped,
    streamed_blocks,
    texts,
    whole_blocks,
)
from tests.support.samples import DONE, ROLE, STOP, chat_stream, chunk, event, word
from warmgate.structured.shaping import StreamShaper

CALL = {
    "tool_calls": [{"index": 0, "id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}]
}


@pytest.fixture
def shaper():
    shaper = StreamShaper("chat", CHUNKS, STAMP, 1.0)
    shaper.feed(ROLE, 0.0)
    return shaper


def deltas(stream):
    return [each["choices"][0]["delta"] for each in events(stream)]


def test_chunks_are_numbered_and_the_last_is_final():
    found = events(shaped(chat_stream("Hello th", "ere. How", " are you?")))
    assert [(each["chunk_id"], each["token_estimate"], each["is_final"]) for each in found] == [
        (0, 0, False),
        (1, 3, False),
        (2, 3, True),
    ]
    assert {(each["stream_id"], each["id"], each["model"]) for each in found} == {("stream-1", "c1", "m")}
    assert found[2]["choices"] == [
        {"index": 0, "delta": {"content": "How are you?"}, "finish_reason": "stop"}
    ]


def test_a_sentence_goes_out_as_soon_as_it_is_whole(shaper):
    assert shaper.feed(word("Hello there."), 0.0) == b""
    assert texts(shaper.feed(word(" How"), 0.0)) == ["Hello there. "]


def test_text_is_held_no_longer_than_the_cap(shaper):
    assert shaper.due is None
    assert shaper.feed(word("One two"), 0.1) + shaper.feed(word(" thr"), 0.5) + shaper.tick(1.0) == b""
    assert texts(shaper.tick(shaper.due)) == ["One two "]
    assert shaper.due == 1.5
    assert texts(shaper.tick(1.5)) == ["thr"]
    assert shaper.due is None


def test_code_outlasts_the_cap_and_the_connection_is_kept_alive(shaper):
    assert shaper.feed(word("```\nx = 1\n"), 0.0) + shaper.tick(9.0) == b""
    assert shaper.tick(shaper.due) == b": keep-alive\n\n"
    assert shaper.due == 20.0
    assert texts(shaper.feed(word("```\n"), 11.0)) == ["```\nx = 1\n```\n"]


@pytest.mark.parametrize(
    "ending",
    [b"", DONE, b'data: {"cut', event({"error": {"message": "No"}}), b"event: error\ndata: No\n\n"],
)
def test_held_text_goes_out_before_any_ending(ending):
    stream = shaped([ROLE, word("Half"), ending])
    assert stream.endswith(ending)
    last = events(stream.removesuffix(ending))[-1]
    assert (last["is_final"], last["choices"][0]["delta"]) == (True, {"content": "Half"})


def test_one_event_with_everything_keeps_its_order():
    whole = {"role": "assistant", "reasoning_content": "Hm", "content": "One. Two", **CALL}
    stream = shaped([chunk(whole, "tool_calls", usage={"total_tokens": 3})])
    lead = {"role": "assistant", "reasoning_content": "Hm", "content": ""}
    assert deltas(stream) == [lead, {"content": "One. "}, {"content": "Two", **CALL}]
    assert ["usage" in each for each in events(stream)] == [False, False, True]


def test_held_text_goes_out_with_a_tool_call(shaper):
    assert deltas(shaper.feed(word("Let me see") + chunk(CALL), 0.0)) == [{"content": "Let me see", **CALL}]


def test_unknown_fields_survive_and_padding_makes_no_chunks():
    stream = [ROLE, chunk({"content": "A", "mood": "calm"}), chunk({"content": "b"}, sources=["s"])]
    stream += [chunk({"content": "c"}, sources=["s"], obfuscation=pad) for pad in "xyz"]
    _, mood, sources, last = events(shaped([*stream, STOP]))
    assert (mood["choices"][0]["delta"]["mood"], sources["sources"]) == ("calm", ["s"])
    assert last["choices"][0]["delta"] == {"content": "Abccc"}


@pytest.mark.parametrize(
    "other", [b": ping\r\n\r\n", b"data: not json\n\n", event({"choices": [], "usage": {"total_tokens": 1}})]
)
def test_other_events_keep_their_bytes(shaper, other):
    assert shaper.feed(other, 0.0) == other


def test_choices_are_shaped_apart():
    chance = random.Random(6)
    for _ in range(60):
        answers = [random_text(chance) for _ in range(3)]
        queues = [
            [({"content": each}, None) for each in cut(text, chance)] + [({}, "stop")] for text in answers
        ]
        stream = []
        while waiting := [index for index, queue in enumerate(queues) if queue]:
            picked = [
                (at, *queues[at].pop(0)) for at in chance.sample(waiting, chance.randint(1, len(waiting)))
            ]
            choices = [{"index": at, "delta": delta, "finish_reason": end} for at, delta, end in picked]
            stream.append(event({"id": "c1", "choices": choices}))
        result = shaped([*stream, DONE], options=BOTH)
        for index, text in enumerate(answers):
            own = [each for each in events(result) if each["choices"][0]["index"] == index]
            assert "".join(texts(result, index)) == text
            assert [each["chunk_id"] for each in own] == list(range(len(own)))
            assert [each["is_final"] for each in own] == [False] * (len(own) - 1) + [True]
            blocks = [block for block in streamed_blocks(result) if block["choice"] == index]
            assert blocks == [{**block, "choice": index} for block in whole_blocks(text)]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("api", STREAMS)
def test_any_split_of_the_bytes_gives_the_same_stream(api, line_end):
    chance, options = random.Random(7), BOTH if api == "chat" else BLOCKS
    stream = b": hello\n\n\n".join(STREAMS[api](*cut(ANSWER, chance))).replace(b"\n", line_end)
    whole = shaped([stream], api, options)
    assert streamed_blocks(whole) == whole_blocks(ANSWER)
    assert whole.count(b": hello") == stream.count(b": hello")
    for mean in (1, 7, 300):
        assert shaped(cut(stream, chance, mean), api, options) == whole


@pytest.mark.parametrize("api", STREAMS)
def test_values_of_the_wrong_shape_break_nothing(api):
    chance = random.Random(8)

    def spoiled(value):
        if chance.random() < 0.1:
            return chance.choice((None, 1, True, "x", [], [1], [{}], {}, {"a": []}))
        if isinstance(value, dict):
            return {name: spoiled(each) for name, each in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    good = events(b"".join(STREAMS[api]("One. ", "Two\n\n", "x")))
    for _ in range(400):
        stream = [f"data: {json.dumps(spoiled(each))}\n\n".encode() for each in good]
        assert shaped([*stream, DONE], api, BOTH if api == "chat" else BLOCKS).endswith(DONE)
