"""Limits on a target, and the queue in front of them."""

import pytest

from tests.support.calling import bearer, eventually
from tests.support.pools import failing, pool, served_by
from tests.support.samples import DONE, STOP, answer, ask, word

ONE = {"concurrency": 1}
KEYS = [{"key": name, "tenant": name} for name in ("x", "y", "z")] + [
    {"key": name, "tenant": "x", "priority": name} for name in ("high", "low")
]


class Line:
    """A gateway whose only place at the upstream `a` is taken."""

    def __init__(self, gateway, upstream):
        self.gateway, self._upstream = gateway, upstream
        upstream.hold(is_alive=True)
        self.send("first")
        self.turn = upstream.next_turn()

    def send(self, text, key="x", headers=None, **fields):
        return self.gateway.begin(ask(text, **fields), headers=bearer(key) | (headers or {}))

    def join(self, *arguments, **fields):
        waiting = self.gateway.routing()["waiting"]
        reply = self.send(*arguments, **fields)
        eventually(lambda: self.gateway.routing()["waiting"] == waiting + 1)
        return reply

    def serve(self, count):
        """The first words of the calls that get the place next."""
        served = []
        for _ in range(count):
            answer(self.turn)
            self.turn = self._upstream.next_turn()
            served.append(self.turn.json["messages"][0]["content"].split()[0])
        return served


@pytest.fixture
def new_line(route, a):
    def start(queue=None, **model):
        routing = {"queue": queue or {}, "stall_after": 0}
        return Line(route(pool("a", ONE, **model), {"spare": pool("b")}, routing, keys=KEYS), a)

    return start


def test_of_fifty_calls_at_once_with_room_for_one_one_is_admitted(route, a):
    gateway = route(pool("a", ONE), routing={"queue": {"wait": 0}})
    a.hold()
    replies = [gateway.begin(ask(str(number))) for number in range(50)]
    eventually(lambda: gateway.routing()["refused"] == 49)
    answer(a.next_turn())
    assert sorted(reply.status for reply in replies) == [200] + [503] * 49
    assert a.calls == 1


def test_a_full_target_overflows_to_the_next_before_anyone_waits(route, a):
    gateway = route(pool("ab", ONE))
    Line(gateway, a)
    assert (served_by(gateway, 2), gateway.targets("state")) == ("bb", ["full", "ready"])


def test_the_limit_holds_for_every_name_that_leads_to_the_target(route, a):
    line = Line(route(pool("a", ONE), {"alias": pool("a", {"model": "m"})}), a)
    line.send("second", model="alias")
    eventually(lambda: line.gateway.routing("alias")["waiting"])
    assert (a.calls, line.serve(1)) == (1, ["second"])


def test_a_stream_keeps_its_place_to_its_end(new_line):
    line = new_line()
    reply = line.join("stream", stream=True)
    line.join("last")
    line.serve(1)
    line.turn.start()
    line.turn.send(word("a"))
    reply.read(word("a"))
    assert line.gateway.routing()["waiting"] == 1
    line.turn.send(STOP, DONE)
    line.turn.end()
    eventually(lambda: line.gateway.routing()["waiting"] == 0)


def test_classes_go_in_their_order_and_a_caller_can_only_lower_its_own(new_line):
    line = new_line()
    line.join("low", "low")
    line.join("pretender", "low", {"x-warmgate-priority": "high"})
    line.join("modest", "high", {"x-warmgate-priority": "low"})
    line.join("normal")
    line.join("high", "high")
    assert line.serve(5) == ["high", "normal", "low", "pretender", "modest"]
    assert "high, normal or low" in line.send("?", "x", {"x-warmgate-priority": "urgent"}).message


def test_short_prompts_do_not_wait_behind_a_long_one(new_line):
    line = new_line({"long_prompt": 1000})
    for text in ("long " * 1000, "short", "brief"):
        line.join(text)
    assert line.serve(3) == ["short", "brief", "long"]


def test_a_long_prompt_that_the_target_holds_counts_as_short(new_line):
    line = new_line({"long_prompt": 1000})
    line.join("long " * 1000)
    line.serve(1)
    line.join("long " * 1010)
    line.join("short")
    assert line.serve(2) == ["long", "short"]


def test_tenants_take_turns(new_line):
    line = new_line()
    for name in ("x1", "x2", "x3", "y1", "y2", "z1"):
        line.join(name, name[0])
    assert line.serve(6) == ["x1", "y1", "z1", "x2", "y2", "x3"]


def test_the_lowest_class_is_served_though_the_highest_never_lets_up(new_line):
    line, served = new_line({"long_prompt": 1000}), []
    line.join("long " * 1000, "low")
    line.join("high", "high")
    for _ in range(29):
        line.join("high", "high")
        served += line.serve(1)
    assert served.index("long") > 20


def test_a_full_queue_is_a_503_and_a_429_for_whoever_crowds_it(new_line):
    line = new_line({"size": 3})
    *_, newest = [line.join(name) for name in ("x1", "x2", "x3")]
    refusals = [line.send("x4")]
    assert "`routing.queue`" in refusals[0].message
    line.send("y1", "y")
    assert "more than your share" in newest.message
    refusals += [newest, line.send("x5")]
    assert [(each.status, each.headers["retry-after"]) for each in refusals] == [
        (503, "1"),
        (429, "1"),
        (429, "1"),
    ]
    assert line.serve(3) == ["x1", "y1", "x2"]


def test_an_urgent_call_pushes_out_its_own_tenants_least_urgent(new_line):
    line = new_line({"size": 1})
    low = line.join("low", "low")
    line.send("high", "high")
    assert (low.status, line.serve(1)) == (503, ["high"])


def test_a_wait_ends_in_a_503_or_after_keep_alives_in_an_error_event(new_line):
    line = new_line()
    plain, stream = line.join("plain"), line.join("stream", stream=True)
    for _ in range(2):
        line.gateway.advance(15)
    assert (plain.status, plain.headers["retry-after"]) == (503, "1")
    assert "within 30 s (`routing.queue.wait`)" in plain.message
    assert (stream.status, stream.body.count(b"routing.queue.wait")) == (200, 1)
    assert line.gateway.targets("errors") == [0]


def test_a_caller_who_leaves_the_queue_costs_no_call(new_line):
    line = new_line()
    gone = line.join("gone")
    line.join("patient")
    gone.close()
    eventually(lambda: line.gateway.routing()["waiting"] == 1)
    assert line.serve(1) == ["patient"]


def test_calls_spill_to_a_fallback_when_the_queue_is_full_or_the_wait_is_over(new_line):
    line = new_line({"size": 1, "wait": 2}, fallbacks=["spare"])
    waiting = line.join("waiting")
    assert line.send("extra").headers["x-warmgate-fallback"] == "spare"
    line.gateway.advance(2)
    assert waiting.headers["x-warmgate-fallback"] == "spare"


def test_those_who_wait_for_a_target_that_fails_go_to_the_fallback(new_line):
    line = new_line(fallbacks=["spare"])
    waiting = [line.join(str(number)) for number in range(3)]
    failing(429, {"retry-after": 60})(line.turn)
    assert [reply.upstream for reply in waiting] == ["b"] * 3


def test_a_retry_waits_for_a_place_too(route, a, b):
    line, b.script = Line(route(pool("ab", ONE)), a), failing(500)
    reply = line.join("retried")
    assert (b.calls, line.serve(1)) == (1, ["retried"])
    answer(line.turn)
    assert (reply.status, reply.upstream) == (200, "a")


def test_a_reload_that_raises_the_limit_lets_the_waiting_in(new_line, a):
    line = new_line()
    line.join("second")
    assert line.gateway.reload(models={"m": pool("a", {"concurrency": 2})}).status == 200
    assert a.next_turn().json == ask("second")
    assert line.gateway.targets("in_flight") == [2]
