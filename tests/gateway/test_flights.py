"""Callers who share an upstream call, and callers who read slowly."""

import http.client
import threading

import pytest

from tests.support.calling import COLLAPSED, HIT, MISS, bearer, eventually
from tests.support.samples import DONE, STOP, ask, completion, word

STREAMED = ask(stream=True)
BIG_EVENT = word("x" * 100_000)


def test_identical_calls_share_one_upstream_call(gateway, upstream):
    upstream.hold()
    first, turn = gateway.begin(ask()), upstream.next_turn()
    others = [gateway.begin(ask()) for _ in range(30)]
    gateway.get("/healthz")
    turn.reply(completion("once"))
    assert [reply.json for reply in (first, *others)] == [completion("once")] * 31
    assert (first.cache, {reply.cache for reply in others}) == (MISS, {COLLAPSED})
    assert upstream.calls == 1


def test_a_latecomer_gets_the_whole_stream_though_the_first_caller_left(gateway, upstream):
    upstream.hold()
    first, turn = gateway.begin(STREAMED), upstream.next_turn()
    turn.start()
    turn.send(word("a"))
    first.read(word("a"))
    late = gateway.begin(STREAMED)
    late.read(word("a"))
    first.close()
    gateway.settle()
    turn.send(word("b"), STOP, DONE)
    turn.end()
    assert (late.cache, late.body) == (COLLAPSED, word("b") + STOP + DONE)
    assert gateway.post(STREAMED).cache == HIT


def test_the_upstream_is_closed_when_the_last_sharer_leaves(gateway, upstream):
    upstream.hold()
    first, turn = gateway.begin(ask()), upstream.next_turn()
    second = gateway.begin(ask())
    gateway.get("/healthz")
    first.close()
    gateway.settle()
    assert not turn.was_hung_up_on(patience=0)
    second.close()
    assert turn.was_hung_up_on()


def test_a_shared_failure_reaches_everyone_and_is_not_kept(gateway, upstream):
    upstream.hold()
    replies = [gateway.begin(ask()) for _ in range(3)]
    turn = upstream.next_turn()
    gateway.get("/healthz")
    turn.reply({"error": "busy"}, 503)
    assert [(reply.status, reply.json) for reply in replies] == [(503, {"error": "busy"})] * 3
    gateway.begin(ask())
    assert upstream.next_turn().json == ask()


def test_other_tenants_and_sampled_calls_do_not_share(start, upstream):
    gateway = start(keys=[{"key": "a"}, {"key": "b"}])
    upstream.hold()
    for key, body in (("a", ask()), ("b", ask()), ("a", ask(temperature=1)), ("a", ask(temperature=1))):
        gateway.begin(body, headers=bearer(key))
        assert upstream.next_turn().json == body


def test_an_older_call_does_not_overwrite_a_refresh(gateway, upstream):
    upstream.hold()
    old, old_turn = gateway.begin(ask()), upstream.next_turn()
    new, new_turn = gateway.begin(ask(), headers={"cache-control": "no-cache"}), upstream.next_turn()
    new_turn.reply(completion("new"))
    assert new.json == completion("new")
    old_turn.reply(completion("old"))
    assert old.json == completion("old")
    assert gateway.post(ask()).json == completion("new")


class Firehose:
    """Sends `count` large events, as fast as the gateway takes them."""

    def __init__(self, turn, count):
        self.sent = 0
        self.whole = BIG_EVENT * count + STOP + DONE
        self._thread = threading.Thread(target=self._run, args=(turn, count), daemon=True)
        self._thread.start()

    def _run(self, turn, count):
        try:
            for _ in range(count):
                turn.send(BIG_EVENT)
                self.sent += 1
            turn.send(STOP, DONE)
            turn.end()
        except OSError:
            self.sent = -1

    def wait_until_blocked(self, gateway):
        def blocked():
            before = self.sent
            for _ in range(10):
                gateway.settle()
            return self.sent == before

        eventually(blocked)


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/json"])
def test_a_stalled_reader_holds_the_upstream_back_and_loses_nothing(gateway, upstream, content_type):
    upstream.hold()
    reply, turn = gateway.begin(STREAMED), upstream.next_turn()
    turn.start(headers={"content-type": content_type})
    hose = Firehose(turn, 1000)
    hose.wait_until_blocked(gateway)
    assert 0 < hose.sent < 700
    assert gateway.get("/healthz").status == 200
    assert reply.body == hose.whole


def test_a_stalled_sharer_is_cut_off_and_delays_nobody(gateway, upstream):
    upstream.hold()
    stalled, turn = gateway.begin(STREAMED), upstream.next_turn()
    reading = gateway.begin(STREAMED)
    gateway.get("/healthz")
    turn.start()
    hose = Firehose(turn, 500)
    assert reading.body == hose.whole
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        _ = stalled.body


def test_a_reader_that_never_returns_is_dropped_with_its_upstream(gateway, upstream):
    upstream.hold()
    gateway.begin(STREAMED)
    turn = upstream.next_turn()
    turn.start()
    hose = Firehose(turn, 1000)
    hose.wait_until_blocked(gateway)
    gateway.advance(1)
    gateway.advance(121)
    assert eventually(lambda: hose.sent == -1)
