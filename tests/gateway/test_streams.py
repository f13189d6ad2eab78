import json

import anthropic
import openai
import pytest

from tests.support.calling import HIT, MISS
from tests.support.samples import (
    CHAT,
    DONE,
    MESSAGES,
    RESPONSES,
    ROLE,
    STOP,
    STREAMS,
    ask,
    chat_stream,
    chunk,
    event,
    word,
)

STREAMED = ask(stream=True)
ERROR = event({"error": {"message": "Overloaded"}})


def test_text_split_at_every_byte_arrives_whole(gateway, upstream):
    whole = b"".join(chat_stream("你好🙂"))
    upstream.hold()
    reply = gateway.begin(STREAMED)
    turn = upstream.next_turn()
    turn.start()
    for at in range(len(whole)):
        turn.send(whole[at : at + 1])
        gateway.on_loop(lambda: None)
    turn.end()
    assert reply.body == whole == gateway.post(STREAMED).body


@pytest.mark.parametrize(
    "whole",
    [
        b"".join(chat_stream("a", "b")).replace(b"\n", b"\r\n"),
        b"".join(chat_stream("a", "b")).replace(b"\n", b"\r"),
        b": hello\n\n".join(chat_stream("a", "b")),
        b"".join(chat_stream("x" * 1_000_000)),
        b"".join(chat_stream("a"))
        .replace(b"data: ", b"id: 1\ndata:")
        .replace(b', "choices"', b',\ndata: "choices"'),
        b"".join(chat_stream("a")).rstrip(),
        b"".join(chat_stream('{"error": 1}', "data: [DONE]")),
    ],
    ids=["crlf", "cr", "comments", "1MB event", "several lines", "no last blank line", "look-alike text"],
)
def test_every_framing_passes_and_is_stored(gateway, upstream, whole):
    upstream.script = lambda turn: turn.stream(whole[:101], whole[101:])
    replies = [gateway.post(STREAMED) for _ in range(2)]
    assert [(reply.cache, reply.body) for reply in replies] == [(MISS, whole), (HIT, whole)]


def test_events_reach_the_caller_as_they_come(gateway, upstream):
    upstream.hold()
    reply = gateway.begin(STREAMED)
    turn = upstream.next_turn()
    turn.start()
    turn.send(ROLE, word("one"))
    reply.read(ROLE + word("one"))
    turn.send(word("two"))
    reply.read(word("two"))


def test_reasoning_and_usage_are_the_same_on_a_hit(gateway, upstream):
    usage = {"prompt_tokens": 1, "completion_tokens": 9, "total_tokens": 10}
    usage["completion_tokens_details"] = {"reasoning_tokens": 7}
    thought = chunk({"reasoning_content": "Hmm."})
    upstream.script = lambda turn: turn.stream(
        ROLE, thought, word("4"), STOP, chunk(choices=[], usage=usage), DONE
    )
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as client:
        first, second = (
            list(client.chat.completions.create(**STREAMED, stream_options={"include_usage": True}))
            for _ in "12"
        )
    assert first == second
    assert [each.usage.completion_tokens_details.reasoning_tokens for each in second if not each.choices] == [
        7
    ]
    assert upstream.calls == 1


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("ending", ["close", "end"])
def test_a_stream_that_stops_short_ends_in_an_error_event(gateway, upstream, path, ending):
    events = STREAMS[path](*(f"w{n} " for n in range(60)))

    def script(turn):
        turn.start()
        turn.send(*events[:40], events[40][:30])
        getattr(turn, ending)()

    upstream.script = script
    for _ in range(2):
        reply = gateway.post(STREAMED, path)
        last = reply.body.removeprefix(b"".join(events[:40]))
        assert reply.cache == MISS
        assert "`main`" in json.loads(last.partition(b"data: ")[2])["error"]["message"]

    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as gpt,
        anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude,
    ):
        create = {
            CHAT: lambda: gpt.chat.completions.create(**STREAMED),
            RESPONSES: lambda: gpt.responses.create(model="m", input="Hello", stream=True),
            MESSAGES: lambda: claude.messages.create(**STREAMED, max_tokens=99),
        }[path]
        with pytest.raises((openai.APIError, anthropic.APIError), match="upstream `main`"):
            list(create())


@pytest.mark.parametrize(
    "events",
    [
        [word("a"), ERROR],
        [word("a"), ERROR, STOP, DONE],
        [word("a"), STOP, ERROR],
        [word("a"), STOP, ERROR, DONE],
        [word("a"), STOP, DONE, ERROR],
        [word("a"), b"event: error\ndata: plain words\n\n", STOP, DONE],
        [word("a"), chunk(finish="error"), DONE],
        [ROLE, ERROR],
        [word("a"), DONE],
        [word("a"), STOP],
        [word("a"), chunk({"content": "b"}, index=1), STOP, DONE],
        [word("a"), b"data: {broken\n\n", STOP, DONE],
        [ROLE, STOP, DONE],
    ],
)
def test_a_stream_that_did_not_end_well_passes_unchanged_and_is_not_stored(gateway, upstream, events):
    upstream.script = lambda turn: turn.stream(*events)
    for _ in range(2):
        reply = gateway.post(STREAMED)
        assert (reply.status, reply.body, reply.cache) == (200, b"".join(events), MISS)


def test_perplexity_ends_well_without_done(start, upstream):
    gateway = start(upstreams={"main": {"provider": "perplexity", "url": upstream.url}})
    upstream.script = lambda turn: turn.stream(word("a"), STOP)
    assert [gateway.post(STREAMED).cache for _ in range(2)] == [MISS, HIT]


def test_a_stream_with_no_content_at_all_is_a_502(gateway, upstream):
    upstream.script = lambda turn: turn.stream(ROLE)
    assert gateway.post(STREAMED).status == 502


def test_a_stream_that_ends_by_closing_is_stored(gateway, upstream):
    def script(turn):
        turn.raw(turn.head(200, {"content-type": "text/event-stream"}) + b"".join(chat_stream("a")))
        turn.close()

    upstream.script = script
    assert [gateway.post(STREAMED).cache for _ in range(2)] == [MISS, HIT]


def test_a_caller_who_hangs_up_at_done_still_fills_the_cache(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(STREAMED), upstream.next_turn()
    turn.start()
    turn.send(*chat_stream("a"))
    reply.read(b"".join(chat_stream("a")))
    reply.close()
    gateway.settle()
    turn.end()
    gateway.settle()
    assert gateway.post(STREAMED).cache == HIT


@pytest.mark.parametrize("moment", ["before the first token", "mid-stream", "plain"])
def test_a_caller_who_leaves_closes_the_upstream_and_frees_its_slot(start, upstream, moment):
    gateway, key = start(keys=[{"key": "k", "concurrency": 1}]), {"x-api-key": "k"}
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=moment != "plain"), headers=key), upstream.next_turn()
    if moment == "mid-stream":
        turn.start()
        turn.send(word("a"))
        reply.read(word("a"))
    assert gateway.get("/v1/models", key).status == 429
    reply.close()
    assert turn.was_hung_up_on()
    assert gateway.get("/v1/models", key).status == 200


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("headers_first", [True, False])
def test_seventy_seconds_of_thinking_get_keep_alives_that_are_not_stored(
    gateway, upstream, path, headers_first
):
    keep_alive = b'event: ping\ndata: {"type": "ping"}\n\n' if path == MESSAGES else b": keep-alive\n\n"
    events = STREAMS[path]("42")
    early = events[:1] if headers_first else []
    if early and path == RESPONSES:
        keep_alive = b'event: keepalive\ndata: {"type":"keepalive"}\n\n'
    upstream.hold()
    reply, turn = gateway.begin(STREAMED, path), upstream.next_turn()
    if early:
        turn.start()
        turn.send(*early)
    for _ in range(14):
        gateway.advance(5)
    reply.read(b"".join(early) + keep_alive * 4)
    if not early:
        turn.start()
    turn.send(*events[len(early) :])
    turn.end()
    assert b"".join(early) + reply.body == b"".join(events) == gateway.post(STREAMED, path).body


@pytest.mark.parametrize("headers_first", [True, False])
def test_the_responses_stream_helper_reads_past_keep_alives(gateway, upstream, headers_first):
    def script(turn):
        events = STREAMS[RESPONSES]("42")
        if not headers_first:
            gateway.advance(16)
        turn.start()
        turn.send(events[0])
        gateway.advance(16)
        turn.send(*events[1:])
        turn.end()

    upstream.script = script
    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as client,
        client.responses.stream(model="m", input="Hello") as stream,
    ):
        assert stream.get_final_response().output_text == "42"


@pytest.mark.parametrize("path", [MESSAGES, RESPONSES])
def test_an_empty_streamed_answer_is_not_stored(gateway, upstream, path):
    upstream.script = lambda turn: turn.stream(*STREAMS[path](""))
    assert [gateway.post(STREAMED, path).cache for _ in range(2)] == [MISS, MISS]


def test_a_keep_alive_never_lands_inside_an_event(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(STREAMED), upstream.next_turn()
    turn.start()
    turn.send(word("a") + word("b")[:20])
    gateway.advance(16)
    turn.send(word("b")[20:])
    reply.read(word("a") + b": keep-alive\n\n" + word("b"))


def test_an_error_status_after_keep_alives_becomes_an_error_event(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(STREAMED, MESSAGES), upstream.next_turn()
    gateway.advance(16)
    turn.reply({"error": {"message": "Slow down"}}, 429)
    error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}
    assert json.loads(reply.body.rpartition(b"event: error\ndata: ")[2]) == error


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("intruder", [None, ERROR, b"data: {broken\n\n"])
def test_one_bad_event_deep_in_a_long_stream_is_noticed(gateway, upstream, path, intruder):
    events = STREAMS[path](*map(str, range(1000)))
    events[500:500] = [intruder] if intruder else []
    upstream.script = lambda turn: turn.stream(*events)
    replies = [gateway.post(STREAMED, path) for _ in range(2)]
    assert [reply.body for reply in replies] == [b"".join(events)] * 2
    assert replies[1].cache == (MISS if intruder else HIT)


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("is_whole", [True, False])
def test_the_end_of_a_long_uncached_stream_is_still_checked(gateway, upstream, path, is_whole):
    events = STREAMS[path](*["word " * 20] * 1000)[: None if is_whole else 900]
    upstream.script = lambda turn: turn.stream(*events)
    added = gateway.post(ask(stream=True, temperature=1), path).body.removeprefix(b"".join(events))
    assert added == b"" if is_whole else b"before the answer was complete" in added
