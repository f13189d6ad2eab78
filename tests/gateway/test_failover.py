"""What a pool does when its targets fail."""

from email.utils import formatdate

import pytest

from tests.support.calling import HIT, MISS, eventually
from tests.support.pools import OVERFLOW, failing, failing_inside, pool, served_by
from tests.support.samples import DONE, ROLE, STOP, answer, ask, chat_stream, word

both_ways = pytest.mark.parametrize("stream", [False, True])
BAD_REQUEST = {"message": "No such tool.", "type": "invalid_request_error"}


def cut_short(turn):
    turn.start()
    turn.send(ROLE)
    turn.close()


@both_ways
@pytest.mark.parametrize(
    "script",
    [*map(failing, (302, 401, 402, 408, 500, 503)), failing_inside(), cut_short, lambda turn: turn.close()],
)
def test_a_failure_before_any_content_goes_to_the_next_target(route, a, script, stream):
    gateway, a.script = route(pool("ab")), script
    reply = gateway.post(ask(stream=stream))
    assert (reply.status, reply.upstream, reply.body.count(b'"assistant"')) == (200, "b", 1)
    assert (gateway.targets("errors"), gateway.targets("in_flight")) == ([1, 0], [0, 0])


def test_a_dead_target_is_passed_over(route, settings, dead_url):
    settings["upstreams"]["a"]["url"] = dead_url
    gateway = route(pool("ab"))
    assert served_by(gateway, 20) == "b" * 20
    assert (gateway.targets("state"), gateway.targets("calls")) == (["open", "ready"], [5, 20])


def test_a_stream_that_breaks_midway_is_an_error_event_and_a_failure(route, a, b):
    gateway = route(pool("ab"), when="always")
    a.script = lambda turn: (turn.start(), turn.send(word("Half")), turn.close())
    for _ in range(5):
        reply = gateway.post(ask(stream=True))
        assert reply.cache == MISS
        assert reply.body.startswith(word("Half") + b'data: {"error"')
    assert (gateway.targets("state"), b.calls) == (["open", "ready"], 0)


# Whose fault it is


@both_ways
@pytest.mark.parametrize("script", [failing(400, error=BAD_REQUEST), failing_inside(BAD_REQUEST)])
def test_twenty_bad_requests_open_no_breaker(route, a, b, script, stream):
    gateway, a.script = route(pool("ab")), script
    assert all(b"No such tool" in gateway.post(ask(stream=stream)).body for _ in range(20))
    assert (gateway.targets("errors"), a.calls, b.calls) == ([0, 0], 20, 0)


@pytest.mark.parametrize("moment", ["plain", "before content", "midway"])
def test_six_callers_who_leave_open_no_breaker_and_free_their_places(route, a, moment):
    gateway = route(pool("ab", {"concurrency": 1}))
    a.hold()
    for _ in range(6):
        reply, turn = gateway.begin(ask(stream=moment != "plain")), a.next_turn()
        if moment == "midway":
            turn.start()
            turn.send(word("a"))
            reply.read(word("a"))
        reply.close()
        assert turn.was_hung_up_on()
    assert (gateway.targets("errors"), gateway.targets("in_flight")) == ([0, 0], [0, 0])


def test_one_callers_slow_requests_time_out_together_and_open_no_breaker(route, a, b):
    gateway = route(pool("ab"))
    served_by(gateway, 40)
    a.hold(is_alive=True)
    b.hold(is_alive=True)
    replies = [gateway.begin(ask(str(number))) for number in range(6)]
    for _ in range(8):
        gateway.advance(2.5)
    for reply in replies:
        reply.close()
    eventually(lambda: gateway.targets("in_flight") == [0, 0])
    assert gateway.targets("errors") == [0, 0]


@pytest.mark.parametrize("status", [403, 404])
def test_a_denial_counts_only_if_another_target_serves_the_request(route, a, b, c, status):
    gateway = route(pool("ab", fallbacks=["spare"]), {"spare": pool("c")})
    a.script = b.script = failing(status)
    assert {gateway.post(ask()).status for _ in range(10)} == {status}
    assert (gateway.targets("errors"), c.calls) == ([0, 0], 0)
    b.script = answer
    assert served_by(gateway, 6) == "bbbbbb"
    assert gateway.targets("state") == ["open", "ready"]


# The breaker


def test_an_open_breaker_lets_one_probe_through_and_waits_longer_if_it_fails(route, a):
    gateway, a.script = route(pool("ab")), failing(500)
    assert (served_by(gateway, 8), a.calls) == ("b" * 8, 5)
    gateway.advance(5)
    assert gateway.targets("state") == ["half-open", "ready"]
    assert (served_by(gateway, 3), a.calls) == ("bbb", 6)
    assert 8 <= gateway.targets("back_in")[0] <= 10

    gateway.advance(10)
    a.hold()
    left, turn = gateway.begin(ask()), a.next_turn()
    left.close()
    assert turn.was_hung_up_on()
    probe, turn = gateway.begin(ask()), a.next_turn()
    assert served_by(gateway, 3) == "bbb"
    a.script = answer
    answer(turn)
    assert (probe.upstream, served_by(gateway, 3)) == ("a", "aaa")


def test_a_target_that_is_back_ramps_up(route, a):
    gateway = route(pool("ab"), routing={"strategy": "weighted", "breaker": {"failures": 1}})
    a.script = failing(500)
    served_by(gateway, 2)
    a.script = answer
    gateway.advance(5)
    assert 1 <= served_by(gateway, 22).count("a") <= 4
    gateway.advance(30)
    assert served_by(gateway, 40).count("a") >= 15


def test_when_all_are_open_the_one_due_back_first_is_tried(route, a, b):
    gateway = route(pool("ab"), routing={"breaker": {"failures": 1}})
    a.script, b.script = failing(503, {"retry-after": 60}), failing(503, {"retry-after": 30})
    reply = gateway.post(ask())
    assert (reply.status, reply.message, reply.headers["retry-after"]) == (503, "The engine died.", "30")
    assert gateway.targets("state") == ["open", "open"]
    b.script = answer
    assert (served_by(gateway), a.calls) == ("b", 1)


# Cool-downs, the budget and the deadline


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "120"}, 120),
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "9", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": formatdate(1_800_000_090, usegmt=True)}, 90),
        ({"retry-after": "99999999"}, 3600),
        ({"retry-after": "soon"}, 1),
        ({"retry-after": "nan"}, 1),
        ({}, 1),
    ],
)
def test_a_429_cools_its_target_and_the_backup_answers_at_once(route, a, headers, seconds):
    gateway, a.script = route(pool("ab")), failing(429, headers)
    assert (served_by(gateway, 3), a.calls) == ("bbb", 1)
    assert (gateway.targets("back_in"), gateway.targets("errors")) == ([seconds, 0], [0, 0])
    a.script = answer
    gateway.advance(seconds)
    assert served_by(gateway) == "a"


def test_only_a_longer_cool_down_replaces_the_first(route, a):
    gateway = route(pool("ab"))
    a.hold()
    calls = [(gateway.begin(ask()), a.next_turn()) for _ in range(3)]
    for (reply, turn), asked, left in zip(calls, (10, 60, 5), (10, 60, 60), strict=True):
        failing(429, {"retry-after": asked})(turn)
        assert (reply.upstream, gateway.targets("back_in")[0]) == ("b", left)


def test_retries_are_held_to_a_fifth_of_the_calls(route, a, b, c):
    gateway = route(pool("abc"), routing={"breaker": {"failures": 1000}})
    a.script = b.script = c.script = failing(500)
    assert {gateway.post(ask()).status for _ in range(50)} == {500}
    assert gateway.routing()["retries"] == 10 + 1  # only the first call found a healthy target to move to
    assert a.calls + b.calls + c.calls == 61


def test_a_first_move_to_a_healthy_target_needs_no_budget(route, a):
    gateway = route(pool("ab"), routing={"retry_budget": 0, "breaker": {"failures": 1000}})
    a.script = failing(500)
    assert (served_by(gateway, 30), a.calls) == ("b" * 30, 30)


def test_the_move_to_a_healthy_fallback_needs_no_budget_either(route, a, b):
    routing = {"retry_budget": 0, "breaker": {"failures": 1000}}
    gateway = route(pool("ab", fallbacks=["spare"]), {"spare": pool("c")}, routing=routing)
    a.script = b.script = failing(500)
    assert served_by(gateway, 30) == "c" * 30


def test_one_deadline_covers_every_try(route, a, b, c):
    gateway = route(pool("abc"), routing={"deadline": 10, "stall_after": 0})
    a.hold()
    b.hold()
    reply, first = gateway.begin(ask()), a.next_turn()
    gateway.advance(9)
    failing(500)(first)
    second = b.next_turn()
    gateway.advance(1)
    assert (reply.status, reply.message) == (504, "No target answered within 10 s (`routing.deadline`).")
    assert second.was_hung_up_on()
    assert (gateway.targets("errors"), c.calls) == ([1, 0, 0], 0)


def test_the_deadline_ends_at_the_first_content(route, a):
    gateway = route(pool("a"), routing={"deadline": 10})
    a.hold()
    reply, turn = gateway.begin(ask(stream=True)), a.next_turn()
    turn.start()
    turn.send(word("a"))
    reply.read(word("a"))
    gateway.advance(12)
    turn.send(STOP, DONE)
    turn.end()
    assert reply.body == STOP + DONE


# Fallbacks


@both_ways
@pytest.mark.parametrize(
    ("script", "model"),
    [
        (failing(503), "spare"),
        (failing_inside(), "spare"),
        (failing(400, error=OVERFLOW), "roomy"),
        (failing(500, error=OVERFLOW), "roomy"),
        (failing_inside(OVERFLOW), "roomy"),
    ],
)
def test_a_fallbacks_answer_is_marked_and_not_cached(route, a, b, script, model, stream):
    own = pool("a", fallbacks=["spare"], context_fallbacks=["roomy"])
    gateway, a.script = route(own, {"spare": pool("b"), "roomy": pool("b")}, when="always"), script
    reply = gateway.post(ask(stream=stream))
    assert (reply.status, reply.headers["x-warmgate-fallback"], b.turns[0].json["model"]) == (
        200,
        model,
        model,
    )
    assert gateway.targets("errors") == [model == "spare"]
    a.script = answer
    again = [gateway.post(ask(stream=stream)) for _ in range(2)]
    assert [(each.upstream, each.cache) for each in again] == [("a", MISS), ("a", HIT)]


def test_a_prompt_that_fits_nowhere_is_tried_once_a_model(route, a, b, c):
    gateway = route(pool("ab", context_fallbacks=["x", "y"]), {"x": pool("bc"), "y": pool("c")})
    a.script = b.script = c.script = failing(400, error=OVERFLOW)
    assert gateway.post(ask()).json == {"error": OVERFLOW}
    assert [[turn.json["model"] for turn in each.turns] for each in (a, b, c)] == [["m"], ["x"], ["y"]]


@pytest.mark.parametrize("script", [failing(500), failing(404), failing(400, error=OVERFLOW)])
def test_a_fallback_that_cannot_help_leaves_the_call_to_the_next(route, a, b, script):
    gateway = route(pool("a", fallbacks=["x", "y"]), {"x": pool("b"), "y": pool("c")})
    a.script, b.script = failing(503), script
    assert served_by(gateway, 2) == "cc"


@pytest.mark.parametrize("script", [failing(503), failing(400, error=OVERFLOW), failing_inside()])
def test_a_fallback_takes_over_after_keep_alives_have_begun(route, a, b, script):
    own = pool("a", fallbacks=["spare"], context_fallbacks=["spare"])
    gateway = route(own, {"spare": pool("b")}, {"stall_after": 0})
    a.hold()
    b.script = lambda turn: turn.stream(*chat_stream("Hi"))
    reply, turn = gateway.begin(ask(stream=True)), a.next_turn()
    gateway.advance(15)
    assert reply.status == 200
    script(turn)
    assert reply.body.endswith(b": x-warmgate-fallback: spare\n\n" + b"".join(chat_stream("Hi")))


def test_a_last_failure_after_keep_alives_is_an_error_event(route, a, b):
    gateway, b.script = route(pool("ab"), routing={"stall_after": 0}), failing(503)
    a.hold()
    reply, turn = gateway.begin(ask(stream=True)), a.next_turn()
    gateway.advance(15)
    failing(503)(turn)
    assert (reply.status, reply.body.count(b'data: {"error"')) == (200, 1)


def test_the_calls_to_an_only_target_are_counted(gateway, upstream):
    gateway.post(ask("good"))
    upstream.hold()
    reply = gateway.begin(ask("bad"))
    turn = upstream.next_turn()
    assert gateway.targets("in_flight") == [1]
    turn.reply({}, 503)
    assert reply.status == 503
    assert [gateway.targets(field) for field in ("calls", "errors", "in_flight")] == [[2], [1], [0]]
