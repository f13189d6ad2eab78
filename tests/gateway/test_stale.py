"""Answers served past their TTL, and refusals that are remembered."""

import pytest

from tests.support import samples
from tests.support.calling import COLLAPSED, HIT, MISS, bypass, eventually
from tests.support.samples import ROLE, ask, completion, event

ONLY = {"cache-control": "only-if-cached"}


def timed(start, **cache):
    return start(cache={"ttl": 100, "ttl_jitter": 0, **cache})


def test_nothing_stale_is_served_unless_it_is_turned_on(start, upstream):
    gateway = timed(start)
    gateway.post(ask())
    gateway.advance(101)
    upstream.script = lambda turn: turn.reply({}, 503)
    assert gateway.post(ask()).status == 503


def test_a_stale_answer_is_served_while_one_call_renews_it(start, upstream):
    gateway = timed(start, stale_while_revalidate=50)
    old, *_ = (gateway.post(ask()) for _ in range(3))
    gateway.advance(110)
    upstream.hold()
    for _ in range(3):
        stale = gateway.post(ask())
        assert (stale.body, stale.headers["age"]) == (old.body, "110")
        assert stale.cache == "warmgate; hit; ttl=-10; detail=stale-while-revalidate"
    turn = upstream.next_turn()
    waiting = gateway.begin(ask(), headers={"cache-control": "max-age=500"})
    leaving = gateway.begin(ask(), headers={"cache-control": "max-age=500"})
    gateway.get("/healthz")
    leaving.close()
    turn.reply(completion("new"))
    assert (waiting.cache, waiting.json) == (COLLAPSED, completion("new"))
    assert (gateway.post(ask()).cache, upstream.calls) == (HIT, 2)


def test_a_renewal_outlives_its_callers_and_the_window_ends(start, upstream):
    gateway = timed(start, stale_while_revalidate=50)
    old = gateway.post(ask(stream=True))
    gateway.advance(149)
    assert gateway.post(ask(stream=True)).body == old.body
    assert eventually(lambda: gateway.post(ask(stream=True), headers=ONLY).cache == HIT)
    gateway.advance(151)
    assert gateway.post(ask(stream=True)).cache == MISS


@pytest.mark.parametrize(
    ("stream", "script", "status"),
    [
        (False, lambda turn: turn.reply({}, 503), 503),
        (True, lambda turn: turn.reply({}, 429), 429),
        (False, lambda turn: turn.close(), 502),
        (False, lambda turn: turn.reply({"error": {"message": "no"}}), 200),
        (True, lambda turn: turn.stream(ROLE, event({"error": {"message": "no"}})), 200),
    ],
)
def test_a_stale_answer_stands_in_for_an_outage(start, upstream, stream, script, status):
    gateway = timed(start, stale_if_error=50)
    old = gateway.post(ask(stream=stream))
    gateway.advance(110)
    upstream.script = script
    stale = gateway.post(ask(stream=stream))
    assert (stale.status, stale.body) == (200, old.body)
    assert stale.cache == f"warmgate; fwd=stale; fwd-status={status}; ttl=-10; detail=stale-if-error"
    assert gateway.post(ask(stream=stream), headers={"cache-control": "max-age=500"}).cache == MISS
    assert gateway.post(ask(stream=stream), headers={"cache-control": "no-cache"}).cache == bypass("no-cache")
    upstream.script = samples.answer
    assert gateway.post(ask(stream=stream)).body != old.body


def test_a_stale_answer_hides_neither_the_callers_error_nor_a_purge(start, upstream):
    gateway = timed(start, stale_if_error=50)
    gateway.post(ask())
    gateway.advance(110)
    upstream.script = lambda turn: turn.reply({}, 401)
    assert gateway.post(ask()).status == 401
    upstream.hold()
    reply, turn = gateway.begin(ask()), upstream.next_turn()
    gateway.admin("purge")
    turn.reply({}, 503)
    assert reply.status == 503


@pytest.mark.parametrize(("status", "body"), [(404, b"No such model"), (400, b'{"code": "model_not_found"}')])
def test_an_unknown_model_is_remembered_for_a_few_seconds(start, upstream, status, body):
    gateway = timed(start, stale_while_revalidate=50)
    upstream.script = lambda turn: turn.reply(body, status)
    replies = [gateway.post(ask()) for _ in range(3)]
    assert [(reply.status, reply.body) for reply in replies] == [(status, body)] * 3
    assert [reply.cache for reply in replies] == [MISS] + ["warmgate; hit; detail=negative"] * 2
    gateway.advance(6)
    assert gateway.post(ask()).cache == MISS


@pytest.mark.parametrize("status", [400, 401, 403, 408, 429, 500, 503])
def test_other_errors_are_never_remembered(gateway, upstream, status):
    body = b"Your credit balance is too low" if status == 400 else b"model_not_found"
    upstream.script = lambda turn: turn.reply(body, status)
    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, MISS]


def test_a_later_targets_refusal_is_not_remembered(start, upstream):
    gateway, statuses = start(models={"m": {"targets": [{"upstream": "main"}] * 2}}), iter([503, 404])
    upstream.script = lambda turn: turn.reply({}, next(statuses))
    assert gateway.post(ask()).status == 404
    upstream.script = samples.answer
    assert gateway.post(ask()).status == 200


def test_a_refusal_does_not_replace_an_answer(gateway, upstream):
    good = gateway.post(ask())
    upstream.script = lambda turn: turn.reply({}, 404)
    gateway.post(ask(), headers={"cache-control": "no-cache"})
    assert gateway.post(ask()).body == good.body


def test_jitter_spreads_expiry_and_only_shortens(start):
    gateway = start(cache={"ttl": 1000, "ttl_jitter": "20%"})
    for number in range(40):
        gateway.post(ask(str(number)))
    left = {entry["expires_in"] for entry in gateway.admin("list")["entries"]}
    assert 800 <= min(left) <= max(left) <= 1000
    assert len(left) > 10


def test_expired_entries_are_reclaimed_without_being_read(gateway):
    gateway.post(ask())
    gateway.advance(3700)
    assert eventually(lambda: gateway.admin("stats")["memory"]["entries"] == 0)
