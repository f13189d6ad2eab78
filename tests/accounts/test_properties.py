"""Whatever upstreams and callers do, each call has one record, and a budget is charged what they say."""

import random

import pytest

from tests.support import samples
from tests.support.calling import bearer, eventually
from tests.support.samples import CHAT, MESSAGES, RESPONSES, ask, word

KEY = bearer("metered-secret")
JSON_MODE = {"response_format": {"type": "json_object"}}
CALLS = 60


@pytest.mark.parametrize("seed", range(3))
def test_every_call_is_recorded_and_settled_once(start, new_upstream, watching, seed):
    chance, upstreams = random.Random(seed), [new_upstream(), new_upstream()]

    def cut(turn):
        turn.start()
        turn.send(word("a"))
        turn.close()

    scripts = [*[samples.answer] * 4, cut, lambda turn: turn.reply({}, 500)]
    for each in upstreams:
        each.script = lambda turn: (chance.choice(scripts) if turn.body else samples.answer)(turn)
    gateway = start(
        upstreams={f"u{at}": {"url": each.url, "apis": ["chat"]} for at, each in enumerate(upstreams)},
        models={"m": {"targets": [{"upstream": f"u{at}", "concurrency": 2} for at in range(2)]}},
        routing={"breaker": {"failures": 1000}},
        keys=[{"key": "metered-secret", "budget": 10**6}],
    )
    watch, callers = watching(gateway), random.Random(seed)
    for _ in range(CALLS // 6):
        replies = []
        for _ in range(6):
            path, more = callers.choice([(CHAT, {}), (CHAT, JSON_MODE), (MESSAGES, {"max_tokens": 9})])
            body = ask(str(callers.randrange(8)), stream=callers.random() < 0.5, **more)
            replies.append(gateway.begin(body, path if callers.random() < 0.9 else RESPONSES, KEY))
        gateway.settle()
        for reply in replies:
            _ = reply.close() if callers.random() < 0.3 else reply.body
    records = watch.take(CALLS)
    assert len({each.request_id for each in records}) == CALLS
    assert not any(each.cost for each in records if each.outcome in ("hit", "collapsed"))
    assert sum(stage.name == "attempt" for each in records for stage in each.stages) >= sum(
        len(each.posts) for each in upstreams
    )
    (meter,) = gateway.serving.gateway.edition.wiring.gate.bearer_of(
        {b"authorization": KEY["authorization"].encode()}
    ).allowance._metered
    eventually(lambda: meter.reservations == 0)
    assert meter.spent == pytest.approx(sum(each.cost for each in records))
