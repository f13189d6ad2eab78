"""Targets that say nothing: health checks, freezes, thinking and hedging."""

import pytest

from tests.support.calling import eventually
from tests.support.pools import OVERFLOW, failing, pool, served_by, taking
from tests.support.samples import DONE, RESPONSES, ROLE, answer, ask, chat_stream

both_ways = pytest.mark.parametrize("stream", [False, True])


def tick(gateway, seconds, until):
    eventually(lambda: gateway.advance(seconds) or until())


@pytest.mark.parametrize(("path", "bad", "good"), [(None, 503, 404), ("/health", 404, 200)])
def test_two_failed_checks_take_a_target_out_and_one_good_one_brings_it_back(
    route, settings, a, b, path, bad, good
):
    settings["upstreams"]["a"]["health_check"] = {"every": 1, "timeout": 1000} | (
        {"path": path} if path else {}
    )
    a.script = failing(bad)
    gateway = route(pool("ab"))
    tick(gateway, 1, lambda: gateway.targets("state") == ["unhealthy", "ready"])
    assert (served_by(gateway), a.posts, b.calls) == ("b", [], 1)
    assert a.calls >= 2
    assert {turn.target for turn in a.turns} == {path or "/v1/models"}
    a.script = lambda turn: turn.reply({}, good) if turn.method == "GET" else answer(turn)
    tick(gateway, 1, lambda: gateway.targets("state") == ["ready", "ready"])
    assert served_by(gateway) == "a"


def freeze(gateway):
    tick(gateway, 1, lambda: gateway.targets("state")[0] == "frozen")


@both_ways
@pytest.mark.parametrize("check", [None, {"every": 1, "timeout": 60}])
def test_a_frozen_target_loses_its_calls_until_it_thaws(route, settings, a, check, stream):
    settings["upstreams"]["a"] |= {"health_check": check} if check else {}
    a.hold()
    gateway = route(pool("ab"))
    reply = gateway.begin(ask(stream=stream))
    freeze(gateway)
    assert gateway.now < 10
    assert (reply.upstream, served_by(gateway)) == ("b", "b")
    assert a.posts[0].was_hung_up_on()
    a.script = answer
    tick(gateway, 1, lambda: gateway.targets("state")[0] == "ready")
    assert served_by(gateway) == "a"


def test_a_model_that_is_thinking_keeps_its_call(route, a, b):
    gateway = route(pool("ab"))
    served_by(gateway, 40, stream=True)
    a.hold(is_alive=True)
    reply, turn = gateway.begin(ask(stream=True)), a.next_turn()
    for _ in range(35):
        gateway.advance(2)
    turn.stream(*chat_stream("Hi"))
    assert reply.body.startswith(b":")
    assert reply.body.endswith(b"".join(chat_stream("Hi")))
    assert (b.calls, gateway.targets("errors")) == (0, [0, 0])
    assert 1 <= a.calls - len(a.posts) <= 6


def test_an_engine_that_hangs_behind_a_live_server_loses_its_calls(route, a):
    gateway = route(pool("ab"))
    served_by(gateway, 40)
    a.hold(is_alive=True)
    replies = [gateway.begin(ask(str(number))) for number in range(5)]
    tick(gateway, 1, lambda: gateway.targets("in_flight") == [0, 0])
    assert [reply.upstream for reply in replies] == ["b"] * 5
    assert gateway.targets("state")[0] == "open"


def test_one_silent_call_is_raced_only_when_the_next_is_silent_too(route, a, b):
    gateway = route(pool("ab"), routing={"strategy": "least_busy"})
    served_by(gateway, 12)
    a.hold(is_alive=True)
    first, calls = gateway.begin(ask("First")), b.calls
    a.next_turn()
    for _ in range(10):
        gateway.advance(1)
    assert b.calls == calls
    second = gateway.begin(ask("Second"))
    a.next_turn()  # though it is the busier
    tick(gateway, 1, lambda: gateway.targets("in_flight") == [0, 0])
    assert (first.upstream, second.upstream) == ("b", "b")


def test_a_prompt_that_is_too_long_does_not_wait_for_a_frozen_target(route, a, b):
    gateway, b.script = route(pool("ab")), failing(400, error=OVERFLOW)
    a.hold()
    reply = gateway.begin(ask())
    freeze(gateway)
    assert reply.json == {"error": OVERFLOW}


def test_a_keep_alive_does_not_tie_a_call_to_a_frozen_target(route, a, b):
    gateway = route(pool("ab", {"concurrency": 1}))
    a.hold()
    b.hold(is_alive=True)
    reply, frozen = gateway.begin(ask(stream=True)), a.next_turn()
    frozen.start()
    frozen.send(ROLE)
    _, busy = gateway.begin(ask()), b.next_turn()
    tick(gateway, 1, lambda: gateway.now > 16)
    assert gateway.targets("state") == ["frozen", "full"]
    b.script = answer
    answer(busy)
    assert reply.body.endswith(DONE)


# Hedging


@both_ways
@pytest.mark.parametrize("winner", [0, 1])
def test_a_slow_call_is_hedged_and_the_loser_is_cancelled(route, a, b, stream, winner):
    gateway = route(pool("ab"), routing={"hedge": True})
    a.script = taking(gateway, 0.5)
    served_by(gateway, 39, stream=stream)
    a.hold()
    b.hold()
    hedges = gateway.routing()["hedges"]
    reply, first = gateway.begin(ask(stream=stream)), a.next_turn()
    gateway.advance(0.4)
    assert gateway.routing()["hedges"] == hedges
    gateway.advance(0.2)
    turns = first, b.next_turn()
    answer(turns[winner])
    assert (reply.upstream, reply.body.count(b'"assistant"')) == ("ab"[winner], 1)
    assert turns[1 - winner].was_hung_up_on()
    assert (gateway.targets("errors"), gateway.targets("in_flight")) == ([0, 0], [0, 0])


def test_hedges_are_at_most_a_twentieth_of_the_calls(route, a, b):
    gateway = route(pool("ab"), routing={"hedge": True})
    served_by(gateway, 40)
    a.hold()
    b.hold()
    for number in range(30):
        gateway.begin(ask(str(number)))
        a.next_turn()
    gateway.advance(1)
    assert gateway.routing()["hedges"] == 3
    eventually(lambda: b.calls == 3)


def test_a_bound_call_is_neither_hedged_nor_moved(route, settings, a, b):
    for name in "ab":
        settings["upstreams"][name]["apis"] = ["responses"]
    own = pool("ab")
    own["targets"].append({"upstream": "a", "model": "twin"})
    gateway = route(own, routing={"hedge": True})
    ids = [gateway.post({"model": "m", "input": "Hi"}, RESPONSES).json["id"] for _ in range(40)]
    a.hold()
    reply = gateway.begin({"model": "m", "input": "And?", "previous_response_id": ids[0]}, RESPONSES)
    turn = a.next_turn()
    gateway.advance(1)
    assert gateway.routing()["hedges"] == 0
    a.script = failing(503)
    a.script(turn)
    assert (reply.status, b.calls) == (503, 0)
