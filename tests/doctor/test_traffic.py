"""Each finding about calls, caused on a real gateway."""

import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support import samples
from tests.support.calling import ADMIN, eventually
from tests.support.pools import failing, pool, taking
from tests.support.samples import ask
from warmgate.cli.main import main


def send(gateway, count=50, headers=None, **fields):
    return [gateway.post(ask(f"Question {number}", **fields), headers=headers) for number in range(count)]


@pytest.fixture
def pair(settings, new_upstream):
    first, second = new_upstream(), new_upstream()
    settings["upstreams"] = {"a": {"url": first.url}, "b": {"url": second.url}}
    return first, second


def test_too_little_traffic_is_not_judged(gateway, doctor, findings):
    assert doctor(gateway).startswith("0 calls since the start: too little traffic")
    send(gateway, 49, temperature=1)
    send(gateway, 5, model="unknown")
    assert doctor(gateway).startswith("49 calls since the start: too little traffic")
    assert findings(gateway) == {}


def test_a_healthy_gateway_is_told_where_its_time_goes(gateway, upstream, doctor, findings):
    upstream.script = taking(gateway, 2)
    send(gateway, 25)
    send(gateway, 25)
    said = " ".join(doctor(gateway).split())
    assert "50 calls since the start, of 1.0 s on average. 50% were hits, which saved 50.0 s." in said
    assert "100.0% 1.0 s a call waiting for upstreams" in said
    assert findings(gateway) == {}


@pytest.mark.parametrize(
    ("reason", "request_", "cure"),
    [
        ("sampled", {"temperature": 1}, "`cache.when: always`"),
        ("stateful", {"store": True}, "`store: true`"),
        ("live-tools", {"web_search_options": {}}, "Leave the tool out"),
        ("no-cache", {"headers": {"cache-control": "no-cache"}}, "max-age"),
        ("no-store", {"headers": {"cache-control": "no-store"}}, "leave it out"),
    ],
)
def test_the_reason_for_bypasses_is_named(gateway, findings, reason, request_, cure):
    send(gateway, **request_)
    ((name, text),) = findings(gateway).items()
    assert name == f"bypass-{reason}"
    assert "hit rate of 0%: 100% of its calls bypass" in text
    assert cure in text


def test_a_model_of_any_name_is_judged_by_itself(start, findings):
    name, targets = '通义 "a\\b"}', [{"upstream": "main"}]
    gateway = start(
        models={name: {"targets": targets, "cache": {"when": "never"}}, "m": {"targets": targets}}
    )
    send(gateway, model=name)
    for _ in range(3):
        send(gateway, 20)
    ((found, text),) = findings(gateway).items()
    assert found == "bypass-disabled"
    assert text.startswith(f"`{name}` has a hit rate of 0%")


def test_requests_that_never_repeat(gateway, findings):
    send(gateway)
    assert "`cache.match`" in findings(gateway)["new-requests"]


def test_a_cache_that_is_too_small(start, upstream, findings):
    gateway = start(cache={"memory": "1MB", "max_entry": "64KB", "persist": False, "compress": False})
    upstream.script = lambda turn: turn.reply(samples.completion("x" * 40_000))
    send(gateway, 60)
    assert "raise `cache.memory`" in findings(gateway)["evictions"]


def test_answers_that_expire_too_soon(start, findings):
    gateway = start(cache={"ttl": "10s"})
    send(gateway, 25)
    gateway.advance(60)
    send(gateway, 25)
    assert "raise `cache.ttl` from 10" in findings(gateway)["expirations"]


def test_matches_that_are_held_back(start, findings):
    gateway = start(cache={"match": "normalized", "similar": {"shadow": True}})
    for number in range(25):
        gateway.post(ask(f"What is the capital of country {number}?"))
        gateway.settle()
        gateway.post(ask(f"what is the capital of country {number}"))
    assert "`cache.similar.shadow: false`" in findings(gateway)["held-back"]


@pytest.mark.parametrize(("status", "cure"), [(500, "own log"), (429, "`concurrency`"), (401, "`api_key`")])
def test_a_failing_upstream_gets_the_cure_for_its_status(gateway, upstream, findings, status, cure):
    upstream.script = failing(status)
    send(gateway)
    found = findings(gateway)
    assert f"`main` failed 50 of 50 attempts, most often with status {status}" in found["upstream-failing"]
    assert cure in found["upstream-failing"]
    assert "new-requests" not in found


def test_callers_mistakes_and_departures_are_not_blamed_on_an_upstream(gateway, upstream, findings):
    upstream.script = failing(400)
    send(gateway, 10)
    upstream.hold()
    for _ in range(6):
        reply, turn = gateway.begin(ask()), upstream.next_turn()
        reply.close()
        assert turn.was_hung_up_on()
    assert findings(gateway) == {}


def test_a_dead_target_comes_before_advice(start, pair, settings, dead_url, findings):
    settings["upstreams"]["a"]["url"] = dead_url
    gateway = start(models={"m": pool("ab", routing={"strategy": "priority"})})
    send(gateway, temperature=1)
    found = findings(gateway)
    assert "1 of 2 targets out of service: `a`" in found["targets-out"]
    assert list(found)[-1] == "bypass-sampled"


def test_advice_is_ordered_by_the_time_that_it_bears_on(gateway, upstream, findings):
    upstream.script = taking(gateway, 1)
    send(gateway, 40, temperature=1)
    upstream.script = taking(gateway, 9)
    send(gateway, 20)
    assert list(findings(gateway)) == ["new-requests", "bypass-sampled"]


@pytest.mark.parametrize(("slow", "is_found"), [(0.5, True), (0.12, False)])
def test_a_strategy_that_ignores_a_slow_target(start, pair, findings, slow, is_found):
    gateway = start(models={"m": pool("ab", routing={"strategy": "weighted"})})
    pair[0].script, pair[1].script = taking(gateway, 0.1), taking(gateway, slow)
    send(gateway)
    assert ("25 calls to `b`, which takes 500 ms" in findings(gateway).get("slow-target", "")) == is_found


def test_time_in_the_queue(start, pair, findings):
    gateway = start(models={"m": pool("a", {"concurrency": 1}, routing={"queue": {"wait": "10m"}})})
    pair[0].hold(is_alive=True)
    replies = [gateway.begin(ask(f"Question {number}")) for number in range(50)]
    eventually(lambda: gateway.routing()["waiting"] == 49)
    for _ in replies:
        taking(gateway, 0.1)(pair[0].next_turn())
    assert all(reply.body for reply in replies)
    assert "spent 96% of their time waiting" in findings(gateway)["queueing"]


def test_calls_that_find_no_place(start, pair, findings):
    gateway = start(models={"m": pool("a", {"concurrency": 1}, routing={"queue": {"wait": 0}})})
    pair[0].hold(is_alive=True)
    gateway.begin(ask())
    turn = pair[0].next_turn()
    assert {reply.status for reply in send(gateway, 3)} == {503}
    samples.answer(turn)
    assert "3 calls to `m` found every target full" in findings(gateway)["queue-full"]


def test_a_canary_that_was_rolled_back(start, pair, findings):
    gateway = start(models={"m": pool("a", canary={"targets": [{"upstream": "b"}], "share": "10%"})})
    gateway.post({"model": "m", "action": "rollback"}, "/admin/routing/canary", ADMIN)
    assert "an operator asked for it" in findings(gateway)["canary-rolled-back"]


def test_a_loop_that_is_held_up(gateway, doctor):
    for _ in range(6):
        gateway.on_loop(lambda: time.sleep(0.16))
        gateway.settle()
    assert "The event loop ran over 50 ms late" in doctor(gateway)


def test_a_dead_collector(start, dead_url, findings):
    pytest.importorskip("opentelemetry.proto")
    gateway = start(tracing={"endpoint": dead_url})
    send(gateway, 1)
    assert "refused" in eventually(lambda: findings(gateway))["traces-failing"]


def test_a_collector_that_falls_behind(start, new_upstream, findings):
    pytest.importorskip("opentelemetry.proto")
    (collector := new_upstream()).hold()
    gateway = start(tracing={"endpoint": collector.url, "max_queued": 1})
    send(gateway, 4)
    assert gateway.get("/admin/tracing", ADMIN).json["dropped"] == 3
    collector.next_turn().reply(b"")
    assert "3 were dropped" in eventually(lambda: findings(gateway))["traces-dropped"]


def test_a_disk_that_cannot_be_used(start, settings, findings):
    start().stop()
    with closing(sqlite3.connect(settings["data_dir"] / "cache.db")) as database:
        database.execute("PRAGMA user_version = 99")
    gateway = start()
    assert "format 99" in eventually(lambda: findings(gateway))["disk"]


def test_over_judges_only_the_calls_that_come_meanwhile(gateway, findings, monkeypatch):
    send(gateway, temperature=1)
    monkeypatch.setattr("warmgate.cli.doctor.time", SimpleNamespace(sleep=lambda _: send(gateway)))
    assert list(findings(gateway, "--over", "1m")) == ["new-requests"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "`metrics.enabled: true`"),
        (("--over", "soon"), "--over"),
        (("--over", "2h"), "at most 1h"),
        (("--admin-key", "wrong"), "401"),
    ],
)
def test_what_stops_the_doctor_is_named(start, home, capsys, flags, said):
    gateway = start(metrics={"enabled": False})
    assert main(["doctor", "--url", gateway.url, "--admin-key", "admin-secret", *flags]) == 1
    assert said in capsys.readouterr().err
