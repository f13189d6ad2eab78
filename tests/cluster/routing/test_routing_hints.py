"""Any node sends a conversation to the replica that has its earlier turns."""

import random
from array import array

import pytest

from tests.cluster.joining import until
from tests.cluster.routing.orders import weigh
from tests.support.calling import ADMIN, bearer, eventually
from tests.support.pools import failing, pool, served_by
from tests.support.samples import ask
from warmgate.stores.valkey import hints

KEYS = [{"key": f"the-long-key-of-{name}", "tenant": name} for name in ("ann", "bob")]


def words(seed, size):
    return random.Random(seed).randbytes(size // 2).hex(" ", 3)[:size]


def said(role, content):
    return {"role": role, "content": content}


def conversation(number, turns, system, size):
    messages = [said("system", words("common", system))] if system else []
    for turn in range(turns):
        messages += [said("user", words(f"{number} {turn}", size)), said("assistant", words(turn, size))]
    return {"model": "m", "messages": messages[:-1]}


def cached_tokens(node, body, **fields):
    targets = node.post({"body": body, **fields}, "/admin/routing/explain", ADMIN).json["targets"]
    return {each["upstream"]: each["cached_tokens"] for each in targets}


def place(node, body, upstream, headers=None):
    """Has the call go to this upstream."""
    others = [each for each in "abc" if each != upstream]
    for each in others:
        weigh(node, each, 0)
    assert node.post(body, headers=headers).upstream == upstream
    for each in others:
        weigh(node, each, None)


def settled(nodes):
    eventually(lambda: all(node.targets("weight") == [1, 1, 1] for node in nodes))


@pytest.fixture
def nodes(new_router):
    return [new_router(pool("abc")) for _ in range(3)]


@pytest.mark.parametrize(("system", "size"), [(0, 20), (0, 600), (0, 9000), (20_000, 30), (6000, 3000)])
def test_each_turn_at_another_node_reaches_one_replica(nodes, system, size):
    chance = random.Random(size)
    for number in range(12):
        order = chance.sample(nodes, 3) + chance.sample(nodes, 1)
        bodies = [conversation(number, turn, system, size) for turn in (1, 2, 3, 4)]
        assert len({node.post(body).upstream for node, body in zip(order, bodies, strict=True)}) == 1


@pytest.mark.parametrize("headers", [None, {"x-session-id": "mine"}], ids=["prefix", "session"])
def test_a_short_turn_after_a_common_prompt_keeps_its_replica(nodes, headers):
    place(nodes[0], conversation(1, 1, 20_000, 10), "c", headers)
    place(nodes[1], conversation(2, 1, 20_000, 10), "a")
    settled(nodes)
    assert nodes[1].post(conversation(1, 2, 20_000, 10), headers=headers).upstream == "c"


@pytest.mark.parametrize("where", ["header", "body"])
def test_a_session_keeps_its_replica_though_its_prompts_differ(nodes, where):
    homes, chance = set(), random.Random(1)
    for number in range(12):
        headers = {"x-warmgate-session": f"s{number}"} if where == "header" else None
        fields = {"prompt_cache_key": f"s{number}"} if where == "body" else {}
        calls = enumerate(chance.sample(nodes, 3))
        (home,) = {node.post(ask(f"{at} {number}", **fields), headers=headers).upstream for at, node in calls}
        homes.add(home)
    assert len(homes) > 1


def test_questions_about_one_long_document_follow_the_first(nodes):
    document = words("document", 30_000)
    place(nodes[0], ask(f"{document} Who?"), "c")
    settled(nodes)
    assert [node.post(ask(f"{document} {at}?")).upstream for at, node in enumerate(nodes)] == ["c"] * 3


def test_a_tenant_learns_nothing_from_anothers_hints(new_router):
    first, second = nodes = [new_router(pool("abc"), keys=KEYS) for _ in range(2)]
    ann, bob = (bearer(each["key"]) | {"x-session-id": "same"} for each in KEYS)
    place(first, conversation(1, 1, 0, 5000), "c", ann)
    settled(nodes)
    later = conversation(1, 2, 0, 5000)
    assert second.post(later, headers=bob).upstream == "a"
    assert cached_tokens(second, later, tenant="bob")["c"] == 0
    assert second.post(later, headers=ann).upstream == "c"


def test_a_hint_gives_way_to_health_and_all_nodes_follow_the_move(nodes, replicas):
    place(nodes[0], conversation(1, 1, 0, 600), "c")
    settled(nodes)
    replicas["c"].script = failing(429, {"retry-after": "600"})
    moved_to = nodes[1].post(conversation(1, 2, 0, 600)).upstream
    assert (moved_to != "c", replicas["c"].calls) == (True, 2)
    assert nodes[0].post(conversation(1, 3, 0, 600)).upstream == moved_to
    assert replicas["c"].calls == 2


def test_a_hint_does_not_lead_to_a_drained_replica(nodes):
    place(nodes[0], conversation(1, 1, 0, 600), "c")
    weigh(nodes[1], "c", 0)
    assert nodes[1].post(conversation(1, 2, 0, 600)).upstream != "c"


def test_a_hint_does_not_lead_to_a_full_replica(new_router, replicas):
    first, second = (new_router(pool("ab", {"concurrency": 1})) for _ in range(2))
    replicas["a"].hold()
    first.begin(conversation(1, 1, 0, 600))
    replicas["a"].next_turn()
    assert second.post(conversation(1, 2, 0, 600)).upstream == "b"


def test_valkey_holds_only_hashes_that_expire(nodes, valkey, cluster):
    nodes[0].post(conversation(1, 2, 0, 600), headers={"x-session-id": "a-secret-session"})
    (key,) = eventually(lambda: valkey.client.keys(f"{cluster['name']}:hints*"))
    assert {len(word) for pair in valkey.client.hgetall(key).items() for word in pair} == {8}
    assert 0 < valkey.client.ttl(key) <= 3600


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_without_valkey_a_node_routes_by_itself_and_later_shares_again(
    new_router, new_valkey, cluster, fault
):
    server = new_valkey()
    first, second = (
        new_router(pool("abc"), cluster | {"valkey": server.url, "deadline": "1s"}) for _ in "12"
    )
    getattr(server, fault)()
    assert len({first.post(conversation(1, turn, 0, 600)).upstream for turn in (2, 3, 4)}) == 1
    assert len(set(served_by(first, 9))) > 1
    server.restart()
    eventually(lambda: all(weigh(node, "a", None)["shared"] for node in (first, second)))
    place(first, conversation(2, 1, 0, 600), "c")
    settled([second])
    assert second.post(conversation(2, 2, 0, 600)).upstream == "c"


async def test_a_pool_keeps_two_generations_of_hints(join, valkey, cluster, monkeypatch):
    monkeypatch.setattr(hints, "HINTS_PER_MEMBER", 3000)
    board = hints.HintBoard((await join()).valkey, "m", 2)
    for start in (1, 6001, 12_001):
        board.post([word for key in range(start, start + 6000) for word in (key, key + 7)])
    found = []
    board.read([], range(1, 18_001), found.append)
    await until(lambda: found)
    assert found == [array("Q", [0] * 6000 + list(range(6008, 18_008)))]
    assert [valkey.client.ttl(key) > 0 for key in valkey.client.keys(f"{cluster['name']}:hints*")] == [
        True
    ] * 2
