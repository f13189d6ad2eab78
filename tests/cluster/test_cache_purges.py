import pytest

from tests.cluster.cache_tools import NO_CACHE, ONLY_IF_CACHED, in_memory, names, stored, until
from tests.support import samples
from tests.support.calling import ADMIN, HIT, MISS, eventually
from tests.support.samples import EMBEDDINGS, ask
from warmgate.app.similar import Similar
from warmgate.core.labels import Selector

MODELS = {name: {"targets": [{"upstream": "main"}]} for name in ("m", "other")}


@pytest.fixture
def cable(new_cable, valkey):
    return new_cable(valkey)


@pytest.fixture
def new_far_node(new_node, cluster, cable):
    return lambda **sections: new_node(cluster | {"valkey": cable.url}, **sections)


@pytest.fixture
def purged_questions(monkeypatch):
    selectors, purge = [], Similar.purge

    async def note(self, selector, is_late):
        selectors.append(selector)
        await purge(self, selector, is_late)

    monkeypatch.setattr(Similar, "purge", note)
    return selectors


def cut_off(node, cable):
    cable.cut()
    until(node, "cut off")


def rejoin(node, cable):
    cable.mend()
    until(node, "ok")


def is_cached(node, body=None):
    return node.post(body or ask(), headers=ONLY_IF_CACHED).status == 200


@pytest.mark.parametrize("by", ["model", "prefix", "key"])
def test_a_purge_reaches_every_node_and_valkey(new_node, valkey, cluster, by):
    nodes = [new_node(models=MODELS) for _ in range(3)]
    kept, key = ask("Kept", "other"), nodes[0].post(ask()).headers["x-warmgate-cache-key"]
    nodes[0].post(kept)
    stored(valkey, cluster, 2)
    for node in nodes[:2]:
        assert [node.post(body).cache for body in (ask(), ask(), ask(), kept)] == [HIT] * 4
    selection = {"model": "m", "prefix": ask()["messages"], "key": key}
    assert nodes[2].admin("purge", {by: selection[by]}) == {"purged": 1}
    assert len(names(valkey, cluster)) == 1
    for node in nodes:
        eventually(lambda node=node: not is_cached(node))
        assert is_cached(node, kept)
    again = nodes[0].post(ask())
    assert (again.cache, nodes[1].post(ask()).body) == (MISS, again.body)


def test_a_long_model_name_does_not_escape_a_purge(new_node, valkey, cluster):
    node = new_node(models={"*": {"targets": [{"upstream": "main"}]}})
    for name in ("长" * 200, "短" * 200):
        assert node.post(ask(model=name)).status == 200
    stored(valkey, cluster, 2)
    assert node.admin("purge", {"model": "长*"}) == {"purged": 1}
    assert len(names(valkey, cluster)) == 1


@pytest.mark.parametrize("path", [samples.CHAT, EMBEDDINGS])
def test_a_call_that_began_before_a_purge_stores_nothing(new_node, upstream, valkey, cluster, path):
    a, b = new_node(), new_node()
    upstream.hold()
    reply, turn = a.begin(ask(input=["x", "y"]), path), upstream.next_turn()
    b.admin("purge")
    eventually(lambda: not names(valkey, cluster, "lease"))
    samples.answer(turn)
    assert reply.status == 200
    assert (a.admin("list")["entries"], names(valkey, cluster)) == ([], [])


def test_what_is_stored_by_a_node_that_has_not_heard_yet_never_comes_back(new_node, valkey, cluster):
    a, b = new_node(), new_node()
    a.post(ask())
    (name,) = stored(valkey, cluster)
    late = valkey.client.get(name)
    b.admin("purge")
    valkey.client.set(name, late, ex=600)
    assert not is_cached(b)
    assert b.admin("list")["entries"] == []
    eventually(lambda: not names(valkey, cluster))  # its writer looks again
    valkey.client.set(name, late, ex=600)
    assert not is_cached(new_node())


def test_a_new_node_uses_what_was_stored_before_the_purges_of_others(new_node, purged_questions):
    a = new_node(models=MODELS)
    a.admin("purge")
    a.post(ask())
    a.admin("purge", {"model": "other"})
    assert new_node(models=MODELS).post(ask()).cache == HIT
    assert purged_questions == [Selector(), Selector(model="other")]


def test_a_node_that_was_cut_off_catches_up(new_node, new_far_node, cable, purged_questions):
    near, far, kept = new_node(models=MODELS), new_far_node(models=MODELS), ask(model="other")
    far.post(kept)
    cut_off(far, cable)
    far.post(ask())
    near.admin("purge", {"model": "m"})
    assert is_cached(far)
    rejoin(far, cable)
    assert (is_cached(far), is_cached(near), is_cached(far, kept)) == (False, False, True)
    assert purged_questions == [Selector(model="m")] * 2


def test_an_update_made_while_cut_off_reaches_the_others_later(
    new_node, new_far_node, cable, valkey, cluster
):
    near, far = new_node(), new_far_node()
    old = near.post(ask())
    stored(valkey, cluster)
    cut_off(far, cable)
    far.post(ask(), headers=NO_CACHE)
    rejoin(far, cable)
    eventually(lambda: near.post(ask()).body != old.body)


def test_past_the_bound_no_path_serves_an_old_entry(new_far_node, cable, upstream):
    far = new_far_node(cache={"match": "normalized", "stale_if_error": "1h", "stale_while_revalidate": "1h"})
    question, stale = "What is the capital of France?", ask("Who wrote Hamlet?")
    ways = [ask(question), ask(question, stream=True), ask(question.lower()), stale]
    far.post(ways[0])
    far.post(stale, headers={"x-warmgate-ttl": "1"})
    cut_off(far, cable)
    far.now += 29
    assert [is_cached(far, body) for body in ways] == [True] * 4
    far.now += 2
    upstream.script = lambda turn: turn.reply({"error": {"message": "down"}}, 503)
    assert [far.post(body).status for body in ways] == [503] * 4


def test_the_bound_holds_for_a_node_that_wakes_and_has_noticed_nothing(new_node, cable, cluster):
    far = new_node(cluster | {"valkey": cable.url, "deadline": "60s"})
    assert [far.post(ask()).cache for _ in range(3)] == [MISS, HIT, HIT]  # the last by the shortcut
    cable.freeze()
    far.now += 31
    reply = far.post(ask())
    cable.mend()
    assert reply.cache == MISS


def test_past_the_bound_a_node_serves_what_it_asked_for_within_it(new_far_node, cable):
    far = new_far_node()
    cut_off(far, cable)
    far.now += 100
    assert [far.post(ask()).cache for _ in range(3)] == [MISS, HIT, HIT]
    far.now += 31
    assert [far.post(ask()).cache for _ in range(2)] == [MISS, HIT]


def test_past_the_bound_nobody_joins_an_old_call(new_far_node, cable, upstream):
    far = new_far_node()
    cut_off(far, cable)
    upstream.hold()
    first, old_turn = far.begin(ask()), upstream.next_turn()
    far.now += 31
    second = far.begin(ask())
    for turn in (upstream.next_turn(), old_turn):
        samples.answer(turn)
    assert first.body != second.body == far.post(ask()).body


def test_a_purge_without_valkey_is_local_and_queued(new_node, new_far_node, cable, valkey, cluster):
    near, far = new_node(), new_far_node()
    far.post(ask())
    stored(valkey, cluster)
    assert is_cached(near)
    cut_off(far, cable)
    refused = far.post({}, "/admin/cache/purge", ADMIN)
    assert (refused.status, refused.json["error"]["code"]) == (503, "purge_not_durable")
    assert "queued" in refused.message
    assert (is_cached(far), is_cached(near)) == (False, True)
    cable.mend()
    eventually(lambda: not is_cached(near) and not names(valkey, cluster))
    assert not is_cached(far)


def test_a_rolled_back_valkey_does_not_undo_a_purge(new_node, new_valkey, cluster, purged_questions):
    server = new_valkey()
    cluster["valkey"] = server.url
    node = new_node(models=MODELS)
    node.post(ask())
    stored(server, cluster)
    server.client.save()
    node.admin("purge", {"model": "m"})
    node.post(ask(model="other"))
    server.restart()
    eventually(lambda: in_memory(node) == 0)
    until(node, "ok")
    assert len(names(server, cluster)) == 1
    assert not is_cached(node)
    assert not is_cached(new_node(models=MODELS))
    assert purged_questions == [Selector(model="m")]


@pytest.mark.parametrize("journal", ["purge_journal", "update_journal"])
def test_a_notice_from_a_later_release_drops_everything(new_node, journal):
    a, b = new_node(), new_node()
    b.post(ask())
    tiers = a.serving.gateway.forwarder._tiers
    a.on_loop(lambda: getattr(tiers, journal).tell(b"\2 unknown"))
    eventually(lambda: in_memory(b) == 0)
