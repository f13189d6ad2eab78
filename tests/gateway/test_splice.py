"""A stream is the same to its callers, the cache and the clock, whichever events take the short cut."""

import random

import pytest

from tests.support.calling import COLLAPSED, HIT, bearer
from tests.support.samples import DONE, ROLE, STOP, ask, event, word
from warmgate.core.splice import Splice


@pytest.fixture
def spliced(monkeypatch):
    reads, takes = [], Splice.takes

    def noting(splice, data):
        if is_taken := takes(splice, data):
            reads.append(data)
        return is_taken

    monkeypatch.setattr(Splice, "takes", noting)
    return reads


def begin(gateway, upstream, headers=None):
    upstream.hold()
    reply, turn = gateway.begin(ask(stream=True), headers=headers), upstream.next_turn()
    turn.start()
    turn.send(ROLE + word("a"))
    reply.read(ROLE + word("a"))
    return reply, turn


def drip(turn, reply, events):
    for each in events:
        turn.send(each)
        reply.read(each)


def finish(turn):
    turn.send(STOP, DONE)
    turn.end()


@pytest.mark.parametrize("seed", range(4))
def test_any_framing_gives_the_same_stream_and_the_same_entry(gateway, upstream, spliced, seed):
    chance, (reply, turn), sent = random.Random(seed), begin(gateway, upstream), ROLE + word("a")
    for _ in range(200):
        text = word("你\n" * chance.choice([1, 1, 1, 20, 600]))
        framed, cut = b"%x\r\n%b\r\n" % (len(text), text), chance.randrange(1, len(text))
        for write in chance.choice(
            [[framed]] * 30
            + [
                [framed[:cut], framed[cut:]],
                [b"%X;note\r\n%b\r\n" % (len(text), text)],
                [b"%x\r\n%b\r\n" % (len(part), part) for part in (text[:cut], text[cut:])],
            ]
        ):
            turn.raw(write)
            gateway.on_loop(lambda: None)
        reply.read(text)
        sent += text
    finish(turn)
    assert reply.body == STOP + DONE
    again = gateway.post(ask(stream=True))
    assert (again.cache, again.body) == (HIT, sent + STOP + DONE)
    assert len(spliced) > 50


def test_text_that_looks_like_a_chunk_stays_text(gateway, upstream, spliced):
    reply, turn = begin(gateway, upstream)
    drip(turn, reply, [word("b")] * 3)
    lookalike = b"5\r\n: x\n\n\r\n"
    turn.raw(b"%x\r\n: y\n\n" % (5 + len(lookalike)))
    reply.read(b": y\n\n")
    turn.raw(lookalike)
    gateway.settle()
    turn.raw(b"\r\n")
    finish(turn)
    assert reply.body == lookalike + STOP + DONE
    assert len(spliced) >= 2


@pytest.mark.parametrize("max_entry", ["1KB", "8MB"])
def test_a_latecomer_gets_what_took_the_short_cut(start, upstream, spliced, max_entry):
    gateway, events = start(cache={"max_entry": max_entry}), [word(f"{number}") for number in range(12)]
    gateway.on_loop(gateway.serving.gateway.sweeper.stop)  # which would hand the events over
    first, turn = begin(gateway, upstream)
    drip(turn, first, events)
    late = gateway.begin(ask(stream=True))
    assert late.cache == COLLAPSED
    assert len(spliced) >= 11
    drip(turn, first, events)
    finish(turn)
    assert late.body == ROLE + word("a") + b"".join(events * 2) + STOP + DONE


def test_it_counts_as_a_sign_of_life_on_both_sides(start, upstream, spliced):
    gateway = start(timeouts={"idle": "20s", "keep_alive_every": "15s"})
    reply, turn = begin(gateway, upstream)
    for _ in range(6):
        drip(turn, reply, [word("b")])
        gateway.advance(10)
    gateway.advance(6)
    reply.read(b": keep-alive\n\n")
    gateway.advance(6)
    assert b"upstream_timeout" in reply.body
    assert len(spliced) >= 5


def test_an_error_among_them_is_not_stored(gateway, upstream, spliced):
    reply, turn = begin(gateway, upstream)
    drip(turn, reply, [word("b"), event({"error": {"message": "no"}}), word("c")])
    finish(turn)
    assert reply.body == STOP + DONE
    assert len(spliced) >= 2
    assert gateway.post(ask(stream=True), headers={"cache-control": "only-if-cached"}).status == 504


def test_usage_that_the_gateway_asked_for_does_not_slip_through(start, upstream, spliced):
    gateway = start(keys=[{"key": "metered", "tpm": 100_000}])
    reply, turn = begin(gateway, upstream, bearer("metered"))
    drip(turn, reply, [word("b"), word("c"), STOP])
    turn.send(event({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 3}}))
    gateway.settle()
    drip(turn, reply, [DONE])
    turn.end()
    assert reply.body == b""
    assert len(spliced) >= 2
