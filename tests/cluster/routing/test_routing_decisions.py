"""Weights, rollbacks and resumes reach every node."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

from tests.cluster.routing.orders import act, weigh
from tests.support.calling import HIT, eventually
from tests.support.pools import failing, pool, served_by
from tests.support.samples import ask
from warmgate.stores import decisions
from warmgate.stores.decisions import Decision, decode, encode, merged

ASKED = "an operator asked for it"


def with_canary(share=1):
    return pool("a", canary=pool("b", share=share))


def rolled_back(node):
    return node.routing()["canary"]["rolled_back"]


def all_say(nodes, reason):
    eventually(lambda: all(rolled_back(node) == reason for node in nodes))


def stored(server, cluster):
    return server.client.get(f"{cluster['name']}:routing:decisions") or b""


def test_a_weight_reaches_every_node_and_one_that_starts_later(new_router):
    model = pool("ab", routing={"strategy": "weighted"})
    nodes = [new_router(model) for _ in range(2)]
    changed = weigh(nodes[0], "b", 3)
    assert (changed["shared"], changed["warning"]) == (True, None)
    nodes.append(new_router(model))
    assert nodes[2].targets("weight") == [1, 3]
    eventually(lambda: nodes[1].targets("weight") == [1, 3])
    assert all(28 <= served_by(node, 40).count("b") <= 32 for node in nodes)
    weigh(nodes[2], "b", None)
    eventually(lambda: all(node.targets("weight") == [1, 1] for node in nodes))


def test_all_nodes_give_a_canary_the_same_conversations(new_router):
    (sides,) = {served_by(new_router(with_canary(0.5)), 30) for _ in range(3)}
    assert set(sides) == {"a", "b"}


def test_a_rollback_removes_the_canarys_answers_on_every_node(new_router):
    nodes = [new_router(with_canary(), when="always") for _ in range(3)]
    assert {node.post(ask()).upstream for node in nodes} == {"b"}
    assert {node.post(ask()).cache for node in nodes} == {HIT}
    act(nodes[0], "rollback")
    all_say(nodes, ASKED)
    assert {node.post(ask()).upstream for node in nodes} == {"a"}
    act(nodes[1], "resume")
    all_say(nodes, None)
    again = [node.post(ask()) for node in nodes]
    assert [(each.upstream, each.cache == HIT) for each in again] == [("b", False)] * 3


def test_one_nodes_evidence_stops_the_canary_on_all(new_router, replicas):
    nodes = [new_router(with_canary(0.5)) for _ in range(3)]
    replicas["b"].script = failing(500)
    served_by(nodes[0], 80)
    reason = rolled_back(nodes[0])
    assert "calls failed" in reason
    all_say(nodes, reason)
    calls = replicas["b"].calls
    assert (served_by(nodes[1], 20), replicas["b"].calls) == ("a" * 20, calls)


def test_a_node_that_is_cut_off_says_so_and_both_sides_catch_up(new_router, new_cable, valkey, cluster):
    cable = new_cable(valkey)
    near, far = new_router(with_canary()), new_router(with_canary(), cluster | {"valkey": cable.url})
    cable.cut()
    changed = weigh(far, "a", 5)
    assert (changed["shared"], changed["targets"][0]["weight"]) == (False, 5)
    assert "Valkey cannot be reached" in changed["warning"]
    act(near, "rollback")
    assert (rolled_back(far), near.targets("weight")) == (None, [1])
    cable.mend()
    eventually(lambda: (rolled_back(far), near.targets("weight")) == (ASKED, [5]))


def test_a_node_that_missed_a_rollback_and_its_resume_drops_the_answers(
    new_router, new_cable, valkey, cluster
):
    cable = new_cable(valkey)
    near = new_router(with_canary())
    far = new_router(with_canary(), cluster | {"valkey": cable.url}, when="always")
    far.post(ask())
    assert far.post(ask()).cache == HIT
    cable.cut()
    act(near, "rollback")
    act(near, "resume")
    weigh(near, "a", 2)
    cable.mend()
    eventually(lambda: far.targets("weight") == [2])
    assert far.post(ask()).cache != HIT


def test_changes_made_at_once_end_the_same_everywhere(new_router):
    nodes = [new_router(with_canary()) for _ in range(3)]

    def meddle(at):
        chance = random.Random(at)
        for _ in range(8):
            weigh(nodes[at], "a", chance.randrange(100))
            act(nodes[at], chance.choice(["rollback", "resume"]))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(meddle, range(3)))
    eventually(lambda: len({(rolled_back(node), *node.targets("weight")) for node in nodes}) == 1)


def test_a_later_order_wins_over_one_from_a_clock_that_is_ahead(new_router, valkey, cluster):
    node = new_router(pool("ab"))
    unheard = {decisions.about_weight("m", "a"): Decision(2**50, weight=9)}
    valkey.client.set(f"{cluster['name']}:routing:decisions", encode(unheard))
    assert weigh(node, "a", 2)["targets"][0]["weight"] == 2
    assert new_router(pool("ab")).targets("weight") == [2, 1]


@pytest.mark.parametrize("loss", ["restart", "eviction", "damage"])
def test_the_nodes_put_back_what_valkey_has_lost(new_router, new_valkey, cluster, loss):
    server = new_valkey()
    cluster["valkey"] = server.url
    act(new_router(with_canary()), "rollback")
    if loss == "damage":
        server.client.set(f"{cluster['name']}:routing:decisions", b"\xff{")
    else:
        server.restart() if loss == "restart" else server.client.flushall()
    eventually(lambda: ASKED.encode() in stored(server, cluster))
    assert rolled_back(new_router(with_canary())) == ASKED


def test_a_newer_format_in_valkey_is_left_alone(new_router, valkey, cluster, caplog):
    valkey.client.set(f"{cluster['name']}:routing:decisions", newer := b'{"format": 2}')
    node = new_router(with_canary())
    assert act(node, "rollback")["shared"] is False
    assert (rolled_back(node), stored(valkey, cluster)) == (ASKED, newer)
    assert caplog.text.count("has format 2") == 1


def test_postgres_keeps_a_rollback_when_valkey_and_all_nodes_are_gone(
    new_router, new_valkey, postgres, cluster
):
    server = new_valkey()
    cluster |= {"valkey": server.url, "postgres": postgres.url}
    nodes = [new_router(with_canary()) for _ in range(2)]
    server.kill()
    assert act(nodes[0], "rollback")["shared"] is True
    all_say(nodes, ASKED)
    for node in nodes:
        node.stop()
    assert served_by(new_router(with_canary())) == "a"


@pytest.mark.parametrize("is_dated", [True, False])
def test_an_old_file_does_not_undo_a_later_resume(new_router, tmp_path, is_dated):
    stays, leaves = new_router(with_canary()), new_router(with_canary(), data_dir=tmp_path / "old")
    act(leaves, "rollback")
    leaves.stop()
    file = tmp_path / "old" / "rollbacks.json"
    if not is_dated:
        file.write_text(json.dumps({"format": 1, "trials": json.loads(file.read_text())["trials"]}))
    act(stays, "resume")
    back = new_router(with_canary(), data_dir=tmp_path / "old")
    assert (served_by(back), served_by(stays)) == ("b", "b")
    eventually(lambda: json.loads(file.read_text())["trials"] == {})


def test_a_node_with_another_configuration_does_not_forget_a_rollback(new_router):
    node = new_router(with_canary())
    act(node, "rollback")
    node.reload(models={"m": pool("a")})
    assert rolled_back(new_router(with_canary())) == ASKED


def test_workers_share_one_file_even_without_valkey(new_router, new_valkey, cluster, tmp_path):
    server, folder = new_valkey(), tmp_path / "host"
    cluster["valkey"] = server.url
    workers = [new_router(pool("abc"), data_dir=folder, worker=number) for number in range(3)]
    server.kill()
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(weigh, workers, "abc", (2, 3, 4)))
    assert len(decode((folder / "rollbacks.json").read_bytes())) == 3
    eventually(lambda: all(each.targets("weight") == [2, 3, 4] for each in workers))


@pytest.mark.parametrize("seed", range(20))
def test_copies_agree_in_whatever_order_they_meet(seed, monkeypatch):
    monkeypatch.setattr(decisions, "MOST_OF_A_KIND", 4)
    chance = random.Random(seed)
    values = {
        "trial": [(None, None), ("slow", None), ("bad", None)],
        "weight": [(None, None), (None, 0), (None, 2)],
    }

    def decided():
        kind = chance.choice(list(values))
        return f"{kind}:{chance.randrange(7)}", Decision(chance.randrange(4), *chance.choice(values[kind]))

    copies = [dict(decided() for _ in range(4)) for _ in range(6)]
    first, second = (reduce(merged, chance.sample(copies * 2, 12)) for _ in range(2))
    assert first == second == decode(encode(first))
    assert len(first) <= 8
