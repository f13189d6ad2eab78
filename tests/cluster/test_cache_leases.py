import time
from collections import Counter

import pytest

from tests.cluster.cache_tools import NO_CACHE, names, stored, until, waiting
from tests.support import samples
from tests.support.calling import COLLAPSED, HIT, MISS, eventually
from tests.support.samples import EMBEDDINGS, ask, completion
from warmgate.stores.valkey.answer_scripts import LEASE_SECONDS


def text_of(reply):
    return reply.json["choices"][0]["message"]["content"]


def lead_and_follow(upstream, leader, *followers, body=None, path=samples.CHAT):
    """The leader's turn upstream, and each node's reply, once the followers wait."""
    upstream.hold()
    replies = [leader.begin(body or ask(), path)]
    turn = upstream.next_turn()
    for node in followers:
        replies.append(node.begin(body or ask(), path))
        eventually(lambda node=node: waiting(node))
    return turn, replies


@pytest.mark.parametrize("stream", [False, True])
def test_300_identical_requests_over_three_nodes_make_one_call(new_node, upstream, stream):
    nodes = [new_node() for _ in range(3)]
    upstream.hold()
    replies = [node.begin(ask(stream=stream)) for _ in range(100) for node in nodes]
    samples.answer(upstream.next_turn())
    statuses = Counter(reply.cache for reply in replies)
    assert (len({reply.body for reply in replies}), upstream.calls, statuses[MISS]) == (1, 1, 1)
    assert statuses[COLLAPSED] + statuses[HIT] == 299


def test_a_batch_too_large_to_keep_whole_is_still_asked_once(new_node, upstream):
    body = {"model": "m", "input": [f"text {n}" for n in range(40)]}
    turn, replies = lead_and_follow(upstream, new_node(), new_node(), body=body, path=EMBEDDINGS)
    data = [{"object": "embedding", "index": n, "embedding": [0.125] * 1000} for n in range(40)]
    turn.reply(samples.embeddings(body) | {"data": data})
    assert ([reply.json["data"] for reply in replies], upstream.calls) == ([data, data], 1)


def test_a_lease_is_renewed_while_its_call_runs(new_node, upstream):
    turn, replies = lead_and_follow(upstream, new_node(), new_node())
    time.sleep(LEASE_SECONDS + 0.5)
    samples.answer(turn)
    assert ([reply.cache for reply in replies], upstream.calls) == ([MISS, COLLAPSED], 1)


def test_one_node_takes_over_from_a_lost_holder_whose_answer_is_fenced_out(
    new_node, new_cable, upstream, valkey, cluster
):
    cable = new_cable(valkey)
    lost, b, c = new_node(cluster | {"valkey": cable.url}), new_node(), new_node()
    late, (own, *others) = lead_and_follow(upstream, lost, b, c)
    cable.cut()
    upstream.next_turn().reply(completion("second"))
    assert ([text_of(reply) for reply in others], upstream.calls) == (["second"] * 2, 2)
    cable.mend()
    until(lost, "ok")
    late.reply(completion("first"))
    assert text_of(own) == "first"
    lost.admin("list")  # a round trip behind its store
    assert text_of(new_node().post(ask())) == "second"


def test_one_node_takes_over_when_the_holders_caller_leaves(new_node, upstream):
    _, (own, *others) = lead_and_follow(upstream, new_node(), new_node(), new_node())
    own.close()
    samples.answer(upstream.next_turn())
    assert (sorted(reply.cache for reply in others), upstream.calls) == ([MISS, COLLAPSED], 2)


@pytest.mark.parametrize(
    ("body", "status"),
    [({"error": {"message": "no"}}, 400), (completion(finish=None), 200)],
    ids=["400", "unsure"],
)
def test_after_a_call_that_leaves_no_answer_the_others_go_at_once(new_node, upstream, body, status):
    turn, (own, *others) = lead_and_follow(upstream, new_node(), new_node(), new_node())
    turn.reply(body, status)
    for each in [upstream.next_turn(), upstream.next_turn()]:
        samples.answer(each)
    assert (own.status, [reply.cache for reply in others]) == (status, [MISS, MISS])


def test_a_waiter_who_leaves_costs_nothing(new_node, upstream, valkey, cluster):
    b = new_node()
    _, replies = lead_and_follow(upstream, new_node(), b)
    replies[1].close()
    eventually(lambda: not waiting(b))
    replies[0].close()
    eventually(lambda: not names(valkey, cluster, "lease"))
    assert upstream.calls == 1


def test_a_stream_waits_no_longer_than_it_may_be_silent(new_node, upstream):
    b = new_node()
    _, (_, reply) = lead_and_follow(upstream, new_node(), b, body=ask(stream=True))
    b.advance(16)
    samples.answer(upstream.next_turn())
    assert (reply.cache, reply.body.endswith(samples.DONE)) == (MISS, True)


def test_no_cache_waits_for_nobody_and_an_older_call_cannot_undo_it(new_node, upstream, valkey, cluster):
    a, b = new_node(), new_node()
    older, (first,) = lead_and_follow(upstream, a)
    update = b.begin(ask(), headers=NO_CACHE)
    upstream.next_turn().reply(completion("new"))
    assert text_of(update) == "new"
    stored(valkey, cluster)
    older.reply(completion("old"))
    assert text_of(first) == "old"
    eventually(lambda: text_of(a.post(ask())) == "new")
    assert text_of(new_node().post(ask())) == "new"


def test_a_waiter_can_take_over_after_a_reload(new_node, new_upstream, upstream):
    b = new_node()
    _, (own, other) = lead_and_follow(upstream, new_node(), b)
    assert b.reload(upstreams={"main": {"url": new_upstream().url}}).status == 200
    b.advance(6)
    own.close()
    turn = upstream.next_turn()
    b.advance(6)
    samples.answer(turn)
    assert (other.status, other.cache) == (200, MISS)
