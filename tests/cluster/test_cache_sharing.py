import pytest

from tests.cluster.cache_tools import NO_CACHE, ONLY_IF_CACHED, in_memory, names, stored, until
from tests.support.calling import HIT, MISS, bearer, eventually
from tests.support.ports import free_port
from tests.support.samples import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, ask


@pytest.mark.parametrize("path", [CHAT, MESSAGES, RESPONSES])
@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_from_one_node_is_a_hit_on_another(new_node, upstream, valkey, cluster, path, stream):
    a, b = new_node(), new_node()
    first = a.post(ask(stream=stream), path)
    (name,) = stored(valkey, cluster)
    second = b.post(ask(stream=stream), path)
    assert (first.cache, second.cache, second.body, upstream.calls) == (MISS, HIT, first.body, 1)
    assert 3_000 < valkey.client.ttl(name) <= 3_600
    assert names(valkey, cluster, "lease") == []


def test_a_shared_hit_is_promoted_and_then_needs_no_network(new_node, new_cable, valkey, cluster):
    cable = new_cable(valkey)
    a, b = new_node(), new_node(cluster | {"valkey": cable.url, "deadline": "60s"})
    a.post(ask())
    stored(valkey, cluster)
    assert b.post(ask()).cache == HIT
    cable.freeze()
    assert [b.post(body).cache for body in (ask(), ask(), ask(stream=True))] == [HIT] * 3
    assert b.admin("stats")["shared"]["hits"] == 1
    cable.mend()


@pytest.mark.parametrize("cache", [{}, {"stale_if_error": "1m"}], ids=["direct", "looking first"])
def test_the_other_shape_is_found_in_valkey(new_node, upstream, valkey, cluster, cache):
    a, b = new_node(cache=cache), new_node(cache=cache)
    text = a.post(ask()).json["choices"][0]["message"]["content"]
    stored(valkey, cluster)
    reply = b.post(ask(stream=True))
    assert (reply.cache, reply.headers["x-warmgate-reshaped"], upstream.calls) == (HIT, "from-plain", 1)
    assert text.encode() in reply.body


def test_tenants_share_nothing(new_node, valkey, cluster):
    keys = [{"key": f"key-of-{name}-0123456789", "tenant": name} for name in "ab"]
    a, b = new_node(keys=keys), new_node(keys=keys)
    a.post(ask(), headers=bearer(keys[0]["key"]))
    stored(valkey, cluster)
    assert [b.post(ask(), headers=bearer(each["key"])).cache for each in keys] == [HIT, MISS]


def test_age_is_measured_by_valkey_whatever_the_clocks_say(new_node, valkey, cluster):
    cache = {"ttl_jitter": 0}
    a, b = new_node(cache=cache), new_node(options={"now": 1e6}, cache=cache)
    a.post(ask())
    valkey.client.expire(*stored(valkey, cluster), 3_000)
    assert b.post(ask(), headers={"cache-control": "max-age=500, only-if-cached"}).status == 504
    reply = b.post(ask())
    assert reply.cache == HIT
    assert 600 <= int(reply.headers["age"]) < 660


def test_max_age_passes_over_a_shared_answer_and_replaces_it(new_node, valkey, cluster):
    a, b, c = new_node(), new_node(), new_node()
    a.post(ask())
    (name,) = stored(valkey, cluster)
    valkey.client.expire(name, 1_000)
    newer = b.post(ask(), headers={"cache-control": "max-age=60"})
    eventually(lambda: valkey.client.ttl(name) > 1_000)
    assert (newer.cache, c.post(ask()).body) == (MISS, newer.body)


def test_only_if_cached_looks_in_valkey_and_takes_no_lease(new_node, upstream, valkey, cluster):
    a, b = new_node(), new_node()
    assert b.post(ask(), headers=ONLY_IF_CACHED).status == 504
    assert (names(valkey, cluster, "lease"), upstream.calls) == ([], 0)
    a.post(ask())
    stored(valkey, cluster)
    assert b.post(ask(), headers=ONLY_IF_CACHED).cache == HIT


def test_no_cache_replaces_every_copy_and_keeps_its_pin(new_node, upstream, valkey, cluster):
    a, b = new_node(), new_node()
    old = a.post(ask())
    stored(valkey, cluster)
    assert [b.post(ask()).body for _ in range(3)] == [old.body] * 3
    a.admin("pin")
    eventually(lambda: b.admin("stats")["memory"]["pinned"] == 1)
    new = a.post(ask(), headers=NO_CACHE)
    eventually(lambda: b.post(ask()).body == new.body)
    eventually(lambda: b.admin("stats")["memory"]["pinned"] == 1)
    assert upstream.calls == 2


def test_a_stale_answer_is_served_from_valkey_and_renewed_once(new_node, upstream, valkey, cluster):
    cache = {"ttl": "1m", "stale_while_revalidate": "1h"}
    nodes = [new_node(cache=cache) for _ in range(3)]
    old = nodes[0].post(ask())
    valkey.client.expire(*stored(valkey, cluster), 3_000)
    script, _ = upstream.script, upstream.hold()
    for node in nodes[1:]:
        reply = node.post(ask())
        assert (reply.body, reply.cache.rpartition("=")[2]) == (old.body, "stale-while-revalidate")
    script(upstream.next_turn())
    for node in nodes[1:]:
        eventually(lambda node=node: node.post(ask()).cache == HIT)
    assert upstream.calls == 2


def test_a_stale_answer_in_valkey_stands_in_for_a_failure(new_node, upstream, valkey, cluster):
    cache = {"ttl": "1m", "stale_if_error": "1h"}
    a, b = new_node(cache=cache), new_node(cache=cache)
    old = a.post(ask())
    valkey.client.expire(*stored(valkey, cluster), 3_000)
    upstream.script = lambda turn: turn.reply({"error": {"message": "down"}}, 503)
    reply = b.post(ask())
    assert (reply.body, reply.cache.rpartition("=")[2]) == (old.body, "stale-if-error")


def test_a_refusal_is_remembered_by_its_node_alone(new_node, upstream, valkey, cluster):
    upstream.script = lambda turn: turn.reply({"error": {"message": "no such model"}}, 404)
    a, b = new_node(), new_node()
    details = [node.post(ask()).cache for node in (a, a, b)]
    assert details == [MISS, "warmgate; hit; detail=negative", MISS]
    assert names(valkey, cluster) == []


def test_embeddings_are_shared_by_input(new_node, upstream, valkey, cluster):
    a, b = new_node(), new_node()
    a.post({"model": "m", "input": ["a", "bb"]}, EMBEDDINGS)
    stored(valkey, cluster, 3)
    reply = b.post({"model": "m", "input": ["bb", "ccc", "a"]}, EMBEDDINGS)
    assert [each["embedding"][0] for each in reply.json["data"]] == [2, 3, 1]
    assert (reply.cache.rpartition("=")[2], upstream.turns[-1].json["input"]) == ("cached-2-of-3", ["ccc"])


SPOILERS = {
    "flipped": lambda value, other: value[:-20] + bytes([value[-20] ^ 1]) + value[-19:],
    "cut": lambda value, other: value[:40],
    "highest token": lambda value, other: value[:1] + b"9" * 16 + value[17:],
    "of another key": lambda value, other: other,
    "newer format": lambda value, other: b"\2" + value[1:],
    "text": lambda value, other: b"hello",
}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_value_that_cannot_be_read_is_a_miss_and_is_replaced(new_node, valkey, cluster, how):
    a, b = new_node(), new_node()
    a.post(ask())
    (name,) = stored(valkey, cluster)
    a.post(ask("Other"))
    (other,) = set(stored(valkey, cluster, 2)) - {name}
    spoiled = SPOILERS[how](valkey.client.get(name), valkey.client.get(other))
    valkey.client.set(name, spoiled, keepttl=True)
    assert b.post(ask()).cache == MISS
    eventually(lambda: valkey.client.get(name) not in (None, spoiled))
    assert b.admin("stats")["shared"]["damaged_reads"] == (how != "newer format")


def test_listing_and_pinning_reach_what_only_valkey_has(new_node, valkey, cluster):
    a, b = new_node(), new_node()
    key = a.post(ask()).headers["x-warmgate-cache-key"]
    stored(valkey, cluster)
    (entry,) = b.admin("list")["entries"]
    assert (entry["key"], entry["model"], entry["tier"]) == (key, "m", "shared")
    assert b.admin("list", {"model": "other"})["entries"] == []
    assert b.admin("pin", {"model": "m"}) == {"pinned": 1}
    assert [(each["tier"], each["pinned"]) for each in b.admin("list")["entries"]] == [("memory", True)]
    eventually(lambda: a.admin("stats")["memory"]["pinned"] == 1)
    assert a.admin("pin", {"pinned": False}) == {"unpinned": 1}
    eventually(lambda: b.admin("stats")["memory"]["pinned"] == 0)


def test_warming_one_node_warms_all(new_node, valkey, cluster):
    a, b = new_node(), new_node()
    assert a.admin("warm", {"body": ask()})["error"] is None
    stored(valkey, cluster)
    assert b.post(ask()).cache == HIT


def test_one_node_prewarms_for_all(new_node, upstream, valkey, cluster):
    cache = {"ttl": "20s", "ttl_jitter": 0, "prewarm": {"tokens_per_hour": 10**6}}
    nodes = [new_node(cache=cache) for _ in range(2)]
    for node in nodes:
        for _ in range(10):
            node.post(ask())
    valkey.client.expire(*stored(valkey, cluster), 2)
    for node in nodes:
        node.advance(18)
        eventually(lambda node=node: node.admin("list")["entries"][0]["expires_in"] > 10)
    assert (upstream.calls, sum(node.admin("stats")["prewarm"]["calls"] for node in nodes)) == (2, 1)


def test_a_disk_cache_left_from_before_cannot_undo_the_clusters_purges(start, new_node, settings):
    folder, alone = settings["data_dir"], start()
    alone.post(ask())
    alone.stop()
    assert (folder / "cache.db").exists()
    node = new_node(data_dir=folder)
    assert (node.post(ask("Other")).cache, node.admin("stats")["disk"]) == (MISS, None)
    node.stop()
    assert not (folder / "cache.db").exists()
    assert start().post(ask()).cache == MISS


def test_a_full_valkey_still_gives_what_it_has(new_node, new_valkey, cluster):
    server = new_valkey()
    cluster["valkey"] = server.url
    a, b = new_node(), new_node()
    a.post(ask())
    stored(server, cluster)
    server.client.config_set("maxmemory", 1)
    assert [b.post(body).cache for body in (ask(), ask("New"), ask("New"))] == [HIT, MISS, HIT]
    new = b.post(ask(), headers=NO_CACHE)
    eventually(lambda: in_memory(a) == 0 and not names(server, cluster))
    assert (b.post(ask()).body, a.post(ask()).cache) == (new.body, MISS)


@pytest.mark.parametrize("fault", ["freeze", "kill"])
def test_no_request_fails_without_valkey_and_sharing_resumes(new_node, new_valkey, cluster, fault):
    server = new_valkey()
    cluster |= {"valkey": server.url, "deadline": "1s"}
    a, b = new_node(), new_node()
    a.post(ask())
    getattr(server, fault)()
    replies = [
        a.begin(ask("New")),
        b.begin(ask(stream=True)),
        b.begin({"model": "m", "input": "x"}, EMBEDDINGS),
    ]
    assert [reply.status for reply in replies] == [200] * 3
    assert [a.post(body).cache for body in (ask(), ask("New"))] == [HIT, HIT]
    server.thaw() if fault == "freeze" else server.restart()
    for node in (a, b):
        until(node, "ok")
    reply = a.post(ask("Later"))
    assert eventually(lambda: b.post(ask("Later"), headers=ONLY_IF_CACHED).body == reply.body)


def test_it_works_where_keys_must_share_a_slot(new_node, new_valkey, cluster):
    server = new_valkey("cluster-enabled yes", f"cluster-port {free_port()}", "cluster-announce-ip 127.0.0.1")
    server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    eventually(lambda: b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO"))
    cluster["valkey"] = server.url
    a, b = new_node(), new_node()
    a.post(ask())
    stored(server, cluster)
    assert b.post(ask(stream=True)).cache == HIT
    assert (b.admin("purge"), names(server, cluster)) == ({"purged": 1}, [])
