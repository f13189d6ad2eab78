"""Whatever happens to calls, each caller gets one reply and nothing is left behind."""

import gc
import random
from contextlib import suppress
from http.client import parse_headers

import pytest

from tests.support.calling import eventually, request_bytes
from tests.support.pools import OVERFLOW, failing, failing_inside, pool, served_by
from tests.support.samples import DONE, ROLE, STOP, answer, ask, word
from warmgate.http.transfer import BaseTransfer
from warmgate.pipeline.admission import Place
from warmgate.pipeline.attempt import Attempt
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay import Relay
from warmgate.routing.breaker import Breaker
from warmgate.routing.lease import Lease
from warmgate.routing.plans import Shadow
from warmgate.routing.replica import Replica
from warmgate.routing.waiting import WaitingLine

FAILURES = [
    *map(failing, (400, 401, 404, 500, 503)),
    failing(429, {"retry-after": 2}),
    failing(400, error=OVERFLOW),
    failing_inside(),
    failing_inside(OVERFLOW),
    lambda turn: turn.close(),
]


def random_models(chance):
    def some(least=1, **model):
        limit = chance.choice([{}, {"concurrency": 1}, {"concurrency": 3}])
        return pool(chance.sample("abc", chance.randint(least, 3)), limit, **model)

    extras = {
        "fallbacks": ["spare", "roomy"],
        "context_fallbacks": ["roomy"],
        "canary": chance.choice([some(share=0.5), {"share": 0.5, "routing": {"strategy": "weighted"}}]),
        "shadow": {"upstream": "c", "concurrency": 2},
    }
    routing = {
        "strategy": chance.choice(["auto", "priority", "least_busy"]),
        "hedge": True,
        "deadline": chance.choice([8, 60]),
        "breaker": {"failures": 2, "open_for": 2},
        "queue": {"size": chance.choice([2, 20]), "wait": chance.choice([3, 30])},
    }
    own = some(2, routing=routing, **{key: value for key, value in extras.items() if chance.random() < 0.6})
    return {"m": own, "spare": some(), "roomy": pool("bc", {"model": "large", "concurrency": 2})}


class Play:
    def __init__(self, chance, gateway, upstreams):
        self.chance, self.gateway, self.upstreams = chance, gateway, upstreams
        self.callers, self.streams = [], []

    def call(self):
        pick = self.chance.choice
        body = ask(
            f"Topic {self.chance.randrange(30)}. " * 30,
            pick(["m", "m", "m", "spare"]),
            stream=pick([False, True]),
        )
        extra = f"Authorization: Bearer {pick('xy')}\r\nx-warmgate-priority: {pick(['normal', 'low'])}\r\n"
        self.callers.append(
            self.gateway.wire().send(request_bytes(body, extra=f"{extra}Connection: close\r\n"))
        )

    def leave(self):
        if self.callers:
            self.callers.pop(self.chance.randrange(len(self.callers))).close()

    def answer(self):
        upstream = self.chance.choice(self.upstreams)
        for turn in upstream.waiting_turns(self.chance.randint(1, 2)):
            roll = self.chance.random()
            with suppress(OSError):  # the gateway may have hung up
                if turn.method == "GET" or roll < 0.35:
                    answer(turn)
                elif turn.json["stream"] and roll < 0.65:
                    turn.start()
                    turn.send(self.chance.choice([ROLE, word("a")]))
                    self.streams.append(turn)
                else:
                    self.chance.choice(FAILURES)(turn)

    def end_a_stream(self):
        if self.streams:
            turn = self.streams.pop(self.chance.randrange(len(self.streams)))
            with suppress(OSError):
                if self.chance.random() < 0.6:
                    turn.send(word("b"), STOP, DONE)
                    turn.end()
            turn.close()

    def wait(self):
        self.gateway.now += self.chance.choice([0.1, 1, 4])
        self.gateway.on_loop(self.gateway.serving.gateway.sweeper.sweep)

    def reload(self):
        timeouts = {"keep_alive_every": self.chance.choice([2, 15])}
        assert self.gateway.reload(models=random_models(self.chance), timeouts=timeouts).status == 200

    def step(self):
        moves = self.call, self.answer, self.end_a_stream, self.leave, self.wait, self.reload
        self.chance.choices(moves, (10, 12, 2, 2, 3, 0.5))[0]()
        self.gateway.on_loop(lambda: None)


def check_one_whole_reply(wire):
    status = int(wire.reader.readline().split()[1])
    headers, rest = parse_headers(wire.reader), wire.reader.read()
    assert status in (200, 400, 401, 404, 429, 500, 502, 503, 504)
    if "content-length" in headers:
        assert len(rest) == int(headers["content-length"])
    else:
        assert rest.endswith(b"\r\n0\r\n\r\n")
        assert rest.count(DONE) + rest.count(b'data: {"error"') == 1, rest
        assert rest.count(ROLE) <= 1


def alive(*kinds):
    return [each for each in gc.get_objects() if issubclass(type(each), kinds)]


@pytest.fixture
def no_collector():
    """So that a finished call that is part of a cycle stays to be seen, as do replicas that were removed."""
    gc.collect()
    gc.freeze()
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


@pytest.mark.parametrize("seed", range(6))
def test_every_caller_gets_one_reply_and_nothing_is_left(route, a, b, c, seed, no_collector):
    chance = random.Random(seed)
    gateway = route(
        pool("abc", routing={"hedge": True, "strategy": "weighted"}), when=("never", "always")[seed % 2]
    )
    for stream in (False, True):  # hedging needs known speeds, and a budget
        served_by(gateway, 100, stream=stream)
    gateway.reload(keys=[{"key": name, "concurrency": 1000} for name in "xy"])
    play = Play(chance, gateway, (a, b, c))
    for upstream in play.upstreams:
        upstream.hold()
    play.reload()
    for _ in range(400):
        play.step()

    def is_idle():
        return not any(
            isinstance(each, Relay | BaseTransfer) for each in gateway.serving.gateway.sweeper.watched
        )

    for upstream in play.upstreams:
        upstream.script = answer
    eventually(lambda: gateway.advance(100) or gateway.on_loop(is_idle))
    for wire in play.callers:
        check_one_whole_reply(wire)
    gateway.hang_up()
    gateway.advance(1)

    assert gateway.serving.gateway.forwarder.flights == {}
    assert alive(Relay, Attempt, Flight, Lease, Place) == []
    assert {(each.in_flight, each.unanswered, each.queued_tokens) for each in alive(Replica)} == {(0, 0, 0)}
    assert not any(each.is_probing for each in alive(Breaker))
    assert not any(alive(WaitingLine))
    assert not any(each.in_flight for each in alive(Shadow))
