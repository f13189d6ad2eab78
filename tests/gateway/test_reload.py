"""A new configuration for a running gateway. The signal and the file are in tests/cli."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calling import ADMIN, HIT, MISS, bearer, eventually, request_bytes
from tests.support.pools import failing, pool, served_by
from tests.support.samples import DONE, STOP, answer, ask, word


def is_closed(upstream):
    return all(connection.fileno() < 0 for connection in upstream.connections)


def test_a_reload_needs_the_admin_key_and_changes_where_calls_go(route):
    gateway = route(pool("a"))
    gateway.settings["models"] = {"m": pool("b"), "new": pool("c")}
    assert (gateway.post({}, "/admin/reload").status, served_by(gateway)) == (401, "a")
    assert gateway.reload().json == {"reloaded": True, "needs_restart": []}
    assert (served_by(gateway), served_by(gateway, model="new")) == ("b", "c")
    assert [each["id"] for each in gateway.get("/v1/models").json["data"]] == ["m", "new"]


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        (pool("z"), "models.m.targets[0].upstream: unknown upstream `z`"),
        (pool(""), "models.m.targets: is empty"),
        (pool("a", {"concurrency": 0}), "models.m.targets[0].concurrency"),
        (pool("a", {"weight": -1}), "models.m.targets[0].weight"),
        (pool("a", fallbacks=["m"]), "`m` is no other model"),
        (pool("a", context_fallbacks=["spar"]), "did you mean `spare`"),
        (pool("a", fallbacks=["ruled"]), "`ruled` has `rules`"),
        (pool("ab", routing={"strategy": "cheapest"}), "needs a `price`"),
        (pool("a", routing={"strategy": "fastest"}), "models.m.routing.strategy"),
        (pool("a", canary={"share": 0.1}), "needs `targets` or `routing`"),
        (pool("a", canary=pool("b", share=10)), "models.m.canary.share"),
        (pool("a", canary=pool("z", share=0.1)), "models.m.canary.targets[0].upstream"),
        (pool("a", shadow={"upstream": "z"}), "models.m.shadow.upstream"),
        (pool("a", rules=[{"model": "spare"}]), "cannot go with `rules`"),
        ({"rules": [{"model": "spare", "tools": True}]}, "has no default"),
    ],
)
def test_a_bad_configuration_is_named_and_the_old_one_stays(route, model, problem):
    gateway = route(pool("c"))
    reply = gateway.reload(models={"m": model, "spare": pool("b"), "ruled": {"rules": [{"model": "spare"}]}})
    assert reply.status == 400
    assert problem in reply.message
    assert served_by(gateway) == "c"


def test_what_needs_a_restart_is_listed_and_the_rest_is_applied(route):
    gateway = route(pool("a"))
    cache = gateway.settings["cache"] | {"memory": "32MB", "when": "always"}
    for _ in range(2):
        reply = gateway.reload(listen="127.0.0.1:1", limits={"body": "1KB"}, cache=cache)
        assert reply.json["needs_restart"] == ["listen", "limits.body", "cache.memory"]
    assert [gateway.post(ask("x" * 2000)).cache for _ in range(2)] == [MISS, HIT]


def test_a_stream_goes_on_and_its_upstream_is_closed_after_it(route, a, c):
    gateway = route(pool("a"), {"kept": pool("c")})
    served_by(gateway, model="kept")
    a.hold()
    reply, turn = gateway.begin(ask(stream=True)), a.next_turn()
    turn.extra_headers = {}
    turn.start()
    turn.send(word("a"))
    reply.read(word("a"))
    gateway.reload(models={"m": pool("b"), "kept": pool("c")})
    gateway.advance(6)
    turn.send(STOP, DONE)
    turn.end()
    assert (reply.body, served_by(gateway)) == (STOP + DONE, "b")
    gateway.advance(1)
    assert turn.was_hung_up_on()
    assert (served_by(gateway, model="kept"), len(c.connections)) == ("c", 1)


def test_a_removed_upstream_is_checked_no_more(route, settings, a):
    settings["upstreams"]["a"]["health_check"] = {"every": 1}
    gateway = route(pool("ab"))
    eventually(lambda: a.calls)
    gateway.reload(models={"m": pool("b")})
    gateway.advance(6)
    eventually(lambda: is_closed(a))
    assert a.calls == 1


def test_the_cache_survives_unless_the_targets_change(route, settings):
    gateway = route(pool("a"), when="always")
    assert [gateway.post(ask()).cache for _ in range(3)] == [MISS, HIT, HIT]
    settings["upstreams"]["a"]["api_key"] = "rotated"
    gateway.reload(models={"m": pool("a", {"concurrency": 4}, fallbacks=["spare"]), "spare": pool("b")})
    assert gateway.post(ask()).cache == HIT
    gateway.reload(models={"m": pool("b")})
    assert gateway.post(ask()).cache == MISS


def test_health_and_calls_in_flight_survive_until_an_address_changes(route, settings, a, b, c):
    gateway = route(pool("abc"), routing={"breaker": {"failures": 1}})
    a.script, b.script = failing(500), failing(429, {"retry-after": 60})
    c.hold()
    reply, turn = gateway.begin(ask()), c.next_turn()
    gateway.reload(models={"m": pool("cba", {"concurrency": 1})}, timeouts={"idle": 9})
    assert gateway.targets("state") == ["full", "cooling", "open"]
    answer(turn)
    assert reply.status == 200
    settings["upstreams"]["a"]["url"] = c.url
    gateway.reload()
    assert gateway.targets("state") == ["ready", "cooling", "ready"]


def test_a_key_keeps_what_it_has_used(route):
    gateway = route(pool("a"), keys=[{"key": "k", "rpm": 2}])
    statuses = []
    for _ in range(3):
        statuses.append(gateway.post(ask(), headers=bearer("k")).status)
        gateway.reload()
    assert statuses == [200, 200, 429]


def test_a_revoked_key_fails_on_a_connection_that_it_has_kept(route):
    gateway = route(pool("a"), when="always", keys=[{"key": "old"}])
    wire, request = gateway.wire(), request_bytes(ask(), extra="Authorization: Bearer old\r\n")
    assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
    assert "has no `keys`" in gateway.reload(keys=[]).message
    gateway.reload(keys=[{"key": "new"}], admin_key="other")
    assert wire.send(request).reply()[0] == 401
    assert gateway.get("/admin/routing", ADMIN).status == 401


def test_200_reloads_under_load_fail_no_request(route, settings):
    gateway, is_over = route(pool("ab"), when="always"), threading.Event()
    editions = [
        pool("a"),
        pool("bc", {"concurrency": 1}),
        pool("c", canary=pool("a", share=0.5), shadow={"upstream": "b"}),
        pool("abc", routing={"strategy": "auto", "hedge": True}),
    ]

    def call(caller):
        wire, count = gateway.wire(), 0
        while not is_over.is_set():
            count += 1
            status, _, body = wire.send(request_bytes(ask(f"{caller} {count // 2}"))).reply()
            assert (status, json.loads(body)["object"]) == (200, "chat.completion")
            assert gateway.post(ask(str(count), stream=True)).body.endswith(DONE)
        return count

    with ThreadPoolExecutor(4) as threads:
        callers = [threads.submit(call, number) for number in range(4)]
        try:
            for number in range(200):
                gateway.now += 0.1
                timeouts = {"idle": 100 + number // 8}  # which replaces every upstream's connections
                assert gateway.reload(models={"m": editions[number % 4]}, timeouts=timeouts).status == 200
        finally:
            is_over.set()
    assert min(each.result() for each in callers) >= 10
