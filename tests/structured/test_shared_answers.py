"""Checked and shaped answers among several callers: collapsed, cached, and left."""

from contextlib import suppress

import pytest

from tests.structured.scripts import say
from tests.structured.test_checked_calls import BAD, GOOD, HELD, PATHS, answers, events_in, request, text_of
from tests.support import samples
from tests.support.calling import COLLAPSED, HIT, MISS

FORMATS = ("response_format", "text", "output_config")
TEXT = "Dr. Li paid $3.50. 他走了。\n\n```py\nx = 1. \n```\n" * 150


def blocks_in(reply, stream):
    return (
        [b for each in events_in(reply) for b in each.get("blocks", [])] if stream else reply.json["blocks"]
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_callers_share_their_retries_though_the_first_leaves(gateway, upstream, path, stream):
    upstream.hold()
    first = gateway.begin(request(path, stream=stream), path, HELD)
    turn = upstream.next_turn()
    second = gateway.begin(request(path, stream=stream), path, HELD)
    gateway.settle()
    first.close()
    gateway.settle()
    with suppress(OSError):  # a stream is hung up on
        say(turn, BAD)
    say(upstream.next_turn(), f"```json\n{GOOD}\n```")
    assert (text_of(second), second.cache) == (GOOD, COLLAPSED)
    other_shape = gateway.post(request(path, stream=not stream), path, HELD)
    assert (text_of(other_shape), other_shape.cache, upstream.calls) == (GOOD, HIT, 2)


@pytest.mark.parametrize("stream", [False, True])
def test_a_retry_ends_when_its_last_caller_leaves(gateway, upstream, stream):
    upstream.hold()
    reply = gateway.begin(request(stream=stream), headers=HELD)
    say(upstream.next_turn(), "No.")
    retry = upstream.next_turn()
    reply.close()
    assert retry.was_hung_up_on()
    assert upstream.calls == 2


def test_a_latecomer_to_a_live_stream_gets_its_text_and_its_violation(gateway, upstream):
    upstream.hold()
    first = gateway.begin(request(stream=True))
    (turn := upstream.next_turn()).start()
    turn.send(samples.ROLE, samples.word('```json\n{"age": '))
    assert first.status == 200
    second = gateway.begin(request(stream=True, chunk_type="dynamic"))
    assert second.cache == COLLAPSED
    turn.send(samples.word("true"))
    for reply in (first, second):
        assert (text_of(reply), events_in(reply)[-1]["error"]["code"]) == ('{"age": ', "invalid_output")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
def test_blocks_are_the_same_from_the_upstream_and_the_cache(start, upstream, path, stream):
    gateway = start(upstreams={"main": {"url": upstream.url, "apis": ["chat"]}})
    upstream.script = lambda turn: say(turn, TEXT)
    body = {key: value for key, value in request(path).items() if key not in FORMATS} | {"blocks": True}
    traces = set()
    for is_stream, cache in [(stream, MISS), (stream, HIT), (stream, HIT), (not stream, HIT)]:
        reply = gateway.post(body | {"stream": is_stream}, path)
        blocks = blocks_in(reply, is_stream)
        assert (reply.cache, "".join(each["raw"] for each in blocks)) == (cache, TEXT)
        assert [each["type"] for each in blocks] == ["text", "code"] * 150
        traces |= {each["trace_id"] for each in blocks}
    assert len(traces) == 4
    assert b"blocks" not in upstream.turns[0].body


def test_sentences_join_to_the_text_from_the_upstream_and_the_cache(gateway, upstream):
    answers(upstream, TEXT)
    for cache in (MISS, HIT):
        reply = gateway.post(samples.ask(stream=True, temperature=0, chunk_type="dynamic"))
        chunks = events_in(reply)
        assert (reply.cache, text_of(reply)) == (cache, TEXT)
        assert [each["chunk_id"] for each in chunks] == list(range(len(chunks)))
        assert chunks[1]["choices"][0]["delta"]["content"] == "Dr. Li paid $3.50. "


def test_text_is_held_no_longer_than_the_cap(gateway, upstream):
    upstream.hold()
    reply = gateway.begin(samples.ask(stream=True, chunk_type="dynamic"))
    (turn := upstream.next_turn()).start()
    turn.send(samples.ROLE, samples.word("Half a "))
    assert reply.status == 200
    gateway.advance(1.1)
    assert b"Half a " in [reply.raw.readline() for _ in range(3)][2]
