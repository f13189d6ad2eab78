import gzip
import json
import select
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.cache_tools import stored
from tests.cluster.limits_support import ANSWER, begin, call, cluster_of, counted, price, spent
from tests.support.calling import HIT, bearer, eventually, request_bytes
from tests.support.samples import answer, ask
from warmgate.core.units import DAY


@pytest.fixture(autouse=True)
def _priced(settings, upstream):
    price(settings, upstream)


@pytest.fixture
def three(new_node):
    return lambda **sections: [new_node(**sections) for _ in range(3)]


def answered(replies):
    return [each for each in replies if select.select([each.connection.sock], [], [], 0)[0]]


@pytest.mark.parametrize("order", ["012012012012", "012222222222", "000001111122"])
def test_a_small_rate_is_exact_wherever_requests_land(three, order):
    nodes = three(keys=[{"key": "a", "rpm": 10}])
    replies = [call(nodes[int(at)]) for at in order]
    assert [each.status for each in replies] == [200] * 10 + [429] * 2
    headers = replies[-1].headers
    assert 1 <= int(headers["retry-after"]) <= 6
    assert (headers["x-ratelimit-limit-requests"], headers["x-ratelimit-remaining-requests"]) == ("10", "0")


def test_a_tenants_keys_share_its_rate_and_a_refusal_uses_none(three):
    keys = [{"key": "a", "tenant": "t", "rpm": 1}, {"key": "b", "tenant": "t", "rpm": 3}, {"key": "c"}]
    nodes = three(keys=keys, tenants={"t": {"rpm": 3}})
    statuses = [call(nodes[at % 3], key=key).status for at, key in enumerate("aaabbbbbc")]
    assert statuses == [200, 429, 429, 200, 200, 429, 429, 429, 200]
    assert call(nodes[0], key="b").message == "The tenant `t` may make 3 requests a minute."
    assert nodes[1].get("/v1/models", bearer("b")).status == 429


def test_most_requests_need_no_round_trip(three, monkeypatch):
    from warmgate.stores.valkey.limits import LimitStore

    claims, exchange = [], LimitStore.exchange
    monkeypatch.setattr(LimitStore, "exchange", lambda *given: claims.extend(given[4]) or exchange(*given))
    nodes = three(keys=[{"key": "a", "rpm": 100_000, "tpm": 10**8, "concurrency": 20, "budget": 1000}])
    assert {call(nodes[at % 3], str(at % 150)).status for at in range(600)} == {200}
    assert 3 <= len(claims) < 150
    eventually(lambda: [spent(node) for node in nodes] == [pytest.approx(15)] * 3)


def test_a_leased_rate_is_used_up_and_hardly_overshot(three):
    nodes, began = three(keys=[{"key": "a", "rpm": 300, "concurrency": 50}]), time.monotonic()
    with ThreadPoolExecutor(9) as pool:
        # The first two nodes fall idle with leases in hand.
        statuses = list(pool.map(lambda at: call(nodes[at % 3 if at < 240 else 2]).status, range(450)))
    refilled = (time.monotonic() - began) * 5
    assert 300 <= statuses.count(200) <= (300 + refilled) * 1.05
    assert set(statuses[:290]) == {200}


def test_identical_calls_on_three_nodes_are_paid_for_once(three, upstream):
    nodes = three(keys=[{"key": "a", "budget": 100, "tpm": 10**6}])
    upstream.hold()
    replies = [begin(nodes[at % 3]) for at in range(60)]
    upstream.next_turn().reply(ANSWER)
    assert ([each.status for each in replies], upstream.calls) == ([200] * 60, 1)
    eventually(lambda: [spent(node) for node in nodes] == [0.1] * 3)


def test_concurrency_is_exact_though_other_nodes_have_leased(three, upstream):
    nodes = three(keys=[{"key": "a", "concurrency": 2}])
    assert {call(nodes[at % 3]).status for at in range(12)} == {200}
    upstream.hold()
    replies = [begin(nodes[0], text) for text in "12"]
    turns = [upstream.next_turn() for _ in replies]
    refusals = [call(node) for node in nodes]
    assert [(each.status, each.headers["retry-after"]) for each in refusals] == [(429, "1")] * 3
    for turn in turns:
        turn.reply(ANSWER)
    assert [each.status for each in replies] == [200] * 2
    assert call(nodes[1]).status == 200


@pytest.mark.parametrize(("budget", "admitted"), [(0.1, 1), (0.15, 1), (2.05, 20)])
def test_calls_at_once_cannot_overspend(three, upstream, budget, admitted):
    nodes = three(keys=[{"key": "a", "budget": budget}])
    upstream.hold()
    replies = [begin(nodes[at % 3], str(at)) for at in range(50)]
    eventually(lambda: len(answered(replies)) + upstream.calls == 50)
    assert upstream.calls == admitted
    assert {each.json["error"]["code"] for each in answered(replies)} == {"budget_reserved"}
    for _ in range(admitted):
        upstream.next_turn().reply(ANSWER)
    assert sorted(each.status for each in replies) == [200] * admitted + [429] * (50 - admitted)
    eventually(lambda: [spent(node) for node in nodes] == [pytest.approx(admitted / 10)] * 3)


def test_identical_calls_share_the_one_that_the_budget_allows(new_node, upstream):
    node = new_node(keys=[{"key": "a", "budget": 0.1}])
    upstream.hold()
    replies = [begin(node) for _ in range(20)]
    upstream.next_turn().reply(ANSWER)
    assert ([each.status for each in replies], upstream.calls) == ([200] * 20, 1)


def test_a_spent_budget_serves_hits_and_is_renewed(three):
    nodes = three(keys=[{"key": "a", "tenant": "t"}], tenants={"t": {"budget": 0.5, "budget_per": "day"}})
    assert [call(nodes[at % 3], str(at)).status for at in range(7)] == [200] * 5 + [429] * 2
    eventually(lambda: call(nodes[2], "more").json["error"]["code"] == "budget_exceeded")
    assert call(nodes[0], "0").cache == HIT
    nodes[1].advance(DAY)
    assert (call(nodes[1], "more").status, spent(nodes[1], "tenants")) == (200, 0.1)


def test_tokens_count_what_was_used_on_any_node(three):
    nodes = three(keys=[{"key": "a", "tpm": 240}])
    assert [call(node, str(at)).status for at, node in enumerate(nodes[:2])] == [200, 200]
    refused = call(nodes[2], "third")
    assert (refused.status, refused.headers["x-ratelimit-limit-tokens"]) == (429, "240")


def test_overdrawn_tokens_stop_hits_on_every_node(three, upstream):
    nodes = three(keys=[{"key": "a", "tpm": 1000}])
    assert {call(node).status for node in nodes} == {200}
    upstream.script = lambda turn: turn.reply(
        ANSWER | {"usage": {"prompt_tokens": 9000, "completion_tokens": 1}}
    )
    assert call(nodes[0], "long").status == 200
    eventually(lambda: {call(node).status for node in nodes} == {429})


def test_a_reload_changes_the_limits_and_keeps_what_was_used(three):
    nodes = three(keys=[{"key": "a", "rpm": 2}])
    assert [call(node).status for node in nodes] == [200, 200, 429]
    for node in nodes:
        assert node.reload(keys=[{"key": "a", "rpm": 4}]).status == 200
    assert [call(node).status for node in nodes] == [200, 200, 429]


@pytest.mark.parametrize("limit", [{"concurrency": 1, "rpm": 1}, {"budget": 0.1}], ids=["entry", "budget"])
def test_a_caller_who_leaves_while_waiting_holds_nothing(
    new_node, cluster, valkey, new_cable, upstream, limit
):
    cable = new_cable(valkey)
    node = new_node(cluster | {"valkey": cable.url}, keys=[{"key": "a", **limit}])
    cable.freeze()
    wire = node.wire().send(request_bytes(ask(max_tokens=100), extra="Authorization: Bearer a\r\n"))
    node.settle()
    wire.close()
    node.settle()
    cable.mend()
    eventually(lambda: call(node, "next").status == 200)
    assert upstream.calls == 1


def test_streams_and_compressed_bodies_wait_for_their_reservation(new_node, upstream):
    upstream.script = answer
    node = new_node(keys=[{"key": "a", "budget": 0.1}])
    assert call(node, stream=True).body.endswith(b"data: [DONE]\n\n")
    before, headers = spent(node), bearer("a") | {"content-encoding": "gzip"}
    assert node.post(gzip.compress(json.dumps(ask("Packed")).encode()), headers=headers).status == 200
    assert spent(node) > before > 0


def test_a_caller_who_leaves_a_stream_frees_its_slot_and_its_reservation(new_node, upstream):
    nodes = [new_node(keys=[{"key": "a", "concurrency": 1, "budget": 0.15}]) for _ in range(2)]
    upstream.hold()
    reply, turn = begin(nodes[0], stream=True), upstream.next_turn()
    reply.close()
    assert turn.was_hung_up_on()
    upstream.script = lambda turn: turn.reply(ANSWER)
    eventually(lambda: call(nodes[1], "next").status == 200)


def test_a_stale_answer_is_renewed_on_credit_at_its_keys_expense(new_node, valkey, cluster):
    keys = [{"key": "a", "tenant": "t", "budget": 100}, {"key": "b", "tenant": "t"}]
    node = new_node(keys=keys, cache={"ttl": "10s", "stale_while_revalidate": "1h"})
    first = call(node, key="b")  # so the other key has leased nothing
    valkey.client.delete(*stored(valkey, cluster))  # that copy ages in real time
    node.advance(15)
    stale = call(node)
    assert (stale.body, stale.cache.rpartition("=")[2]) == (first.body, "stale-while-revalidate")
    eventually(lambda: spent(node) == 0.1)


def test_what_a_silent_node_holds_expires(new_node, cluster, valkey, new_cable, upstream):
    cable, keys = new_cable(valkey), [{"key": "a", "concurrency": 1, "budget": 0.1}]
    silent, other = new_node(cluster | {"valkey": cable.url}, keys=keys), new_node(keys=keys)
    upstream.hold()
    begin(silent), upstream.next_turn()
    assert call(other, "2").status == 429
    cable.cut()
    upstream.script = lambda turn: turn.reply(ANSWER)
    eventually(lambda: call(other, "2").status == 200)


def test_a_node_that_is_cut_off_keeps_to_its_share_and_reports_it(new_node, cluster, valkey, new_cable):
    cable, keys = new_cable(valkey), [{"key": "a", "budget": 0.6}, {"key": "b", "rpm": 6}, {"key": "c"}]
    alone, other = counted([new_node(cluster | {"valkey": cable.url}, keys=keys), new_node(keys=keys)])
    assert [call(alone, text).status for text in "12"] == [200] * 2
    cable.cut()
    eventually(lambda: not cluster_of(alone).valkey.is_up)
    assert [call(alone, text).status for text in "345"] == [200, 200, 429]
    replies = [call(alone, key="b") for _ in range(4)]
    assert [each.status for each in replies] == [200] * 3 + [429]
    assert replies[-1].headers["retry-after"] == "20"
    cable.mend()
    eventually(lambda: spent(other) == pytest.approx(0.4))
    assert [call(other, text).status for text in "678"] == [200, 200, 429]
    assert [call(other, key="b").status for _ in range(4)] == [200] * 3 + [429]


def test_refusing_touches_only_callers_with_limits(new_node, cluster, new_valkey):
    server, keys = new_valkey(), [{"key": "a", "rpm": 10}, {"key": "b", "budget": 1}, {"key": "c"}]
    section = cluster | {"valkey": server.url, "deadline": "500ms", "limits_when_cut_off": "refuse"}
    node = new_node(section, keys=keys)
    server.freeze()
    replies = [call(node, key=key) for key in "abc"]
    assert [each.status for each in replies] == [503, 503, 200]
    assert (replies[0].headers["retry-after"], replies[0].json["error"]["code"]) == (
        "1",
        "limits_unavailable",
    )
    server.thaw()
    eventually(lambda: [call(node, key=key).status for key in "ab"] == [200, 200])
