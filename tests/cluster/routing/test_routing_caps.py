"""A target's `concurrency` holds for all nodes together."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calling import eventually
from tests.support.pools import failing, pool
from tests.support.samples import answer, ask
from warmgate.stores.valkey import target_places


def capped(cap, names="a", wait="30s", **model):
    return pool(
        names, {"concurrency": cap}, routing={"strategy": "priority", "queue": {"wait": wait}}, **model
    )


def places_in(valkey, cluster):
    return valkey.client.keys(f"{cluster['name']}:places*")


def counted(*nodes):
    eventually(lambda: all(node.serving.gateway._lasting.cluster.nodes == len(nodes) for node in nodes))


class Gauge:
    """A script that notes the most calls that it had at once."""

    def __init__(self):
        self.now = self.most = 0
        self._lock = threading.Lock()

    def __call__(self, turn):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(random.Random(turn.body).random() / 100)
        with self._lock:
            self.now -= 1
        answer(turn)


@pytest.mark.parametrize("cap", [1, 4, 24])
def test_three_busy_nodes_keep_to_one_cap(new_router, replicas, valkey, cluster, cap):
    nodes = [new_router(capped(cap)) for _ in range(3)]
    replicas["a"].script = gauge = Gauge()
    with ThreadPoolExecutor(36) as threads:
        statuses = threads.map(lambda at: nodes[at % 3].post(ask(str(at))).status, range(30 + 10 * cap))
        assert set(statuses) == {200}
    assert 0 < gauge.most <= cap
    eventually(lambda: not places_in(valkey, cluster))


def test_one_node_may_take_every_place_and_then_the_others_get_none(new_router, replicas, valkey, cluster):
    nodes = [new_router(capped(4, wait=0)) for _ in range(3)]
    replicas["a"].hold()
    replies = [nodes[0].begin(ask(str(at))) for at in range(4)]
    turns = [replicas["a"].next_turn() for _ in replies]
    assert [node.post(ask()).status for node in nodes] == [503] * 3
    for turn in turns:
        answer(turn)
    assert {reply.status for reply in replies} == {200}
    eventually(lambda: not places_in(valkey, cluster))
    replicas["a"].script = answer
    assert [node.post(ask()).status for node in nodes] == [200] * 3


def test_a_node_with_a_long_queue_does_not_starve_another(new_router, replicas, valkey, cluster):
    greedy, modest = (new_router(capped(1)) for _ in range(2))
    replicas["a"].hold()
    for at in range(8):
        greedy.begin(ask(f"greedy {at}"))
    turn = replicas["a"].next_turn()
    modest.begin(ask("modest"))
    (replica,) = greedy.serving.gateway._lasting.fleet.replicas.values()
    eventually(lambda: replica.limit == 0)
    answer(turn)
    assert b"modest" in replicas["a"].next_turn().body


@pytest.mark.parametrize("status", [500, 404])
def test_a_retry_finds_a_place_without_a_queue(new_router, replicas, status):
    replicas["a"].script = failing(status)
    assert new_router(capped(1, "ab", wait=0)).post(ask()).upstream == "b"


def test_a_target_with_a_cap_is_not_passed_over_for_one_without(new_router):
    targets = [{"upstream": "a", "concurrency": 1}, {"upstream": "b"}]
    node = new_router({"targets": targets, "routing": {"strategy": "priority"}})
    assert {node.post(ask(str(at))).upstream for at in range(5)} == {"a"}


def test_a_call_on_a_frozen_target_is_raced_on_one_with_a_cap(new_router, replicas):
    node = new_router(capped(1, "ab"))
    replicas["a"].hold()
    reply = node.begin(ask())
    replicas["a"].next_turn()
    eventually(lambda: node.advance(2) or replicas["b"].calls)
    assert reply.upstream == "b"


def test_the_places_of_a_silent_node_are_freed(new_router, new_cable, replicas, valkey, cluster, monkeypatch):
    monkeypatch.setattr(target_places, "LEASE_MILLISECONDS", 600)
    cable = new_cable(valkey)
    silent, other = new_router(capped(1), cluster | {"valkey": cable.url}), new_router(capped(1))
    replicas["a"].hold()
    silent.begin(ask())
    replicas["a"].next_turn()
    cable.cut()
    replicas["a"].script = answer
    assert other.post(ask()).status == 200


def test_without_valkey_each_node_keeps_to_an_equal_part(new_router, new_valkey, replicas, cluster):
    server = new_valkey()
    nodes = [new_router(capped(4, wait=0), cluster | {"valkey": server.url}) for _ in range(2)]
    counted(*nodes)
    server.kill()
    replicas["a"].hold()
    for node in nodes:
        for at in range(2):
            node.begin(ask(str(at)))
            replicas["a"].next_turn()
        assert node.post(ask()).status == 503
    server.restart()
    eventually(lambda: [server.client.hlen(key) for key in places_in(server, cluster)] == [2])


def test_a_reload_can_set_a_cap_and_lift_it(new_router, replicas, valkey, cluster):
    first, second = new_router(pool("ab", routing={"strategy": "priority"})), new_router(capped(1, wait=0))
    replicas["a"].hold()
    first.begin(ask())
    replicas["a"].next_turn()
    first.reload(models={"m": capped(1)})
    eventually(lambda: places_in(valkey, cluster))
    assert second.post(ask()).status == 503
    first.begin(ask("Queued"))
    eventually(lambda: first.routing()["waiting"] == 1)
    first.reload(models={"m": pool("a")})
    assert b"Queued" in replicas["a"].next_turn().body
    eventually(lambda: not places_in(valkey, cluster))


def test_a_shadows_concurrency_is_divided_among_the_nodes(new_router, replicas):
    nodes = [new_router(pool("a", shadow={"upstream": "b", "concurrency": 4})) for _ in range(2)]
    counted(*nodes)
    nodes[0].advance(0)
    replicas["b"].hold()
    for at in range(5):
        nodes[0].post(ask(str(at)))
    shadow = nodes[0].routing()["shadow"]
    assert (shadow["in_flight"], shadow["skipped"]) == (2, 3)
