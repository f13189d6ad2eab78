"""Every shared feature, through real processes and the SDKs, on each kind of Valkey.

The gateway's user has only the documented rights.
"""

import anthropic
import openai
import pytest

from tests.cluster.cache_tools import until
from tests.cluster.matching import OURS, await_match, feedback, matching  # noqa: F401
from tests.cluster.routing.orders import weigh
from tests.cluster.supervised import write_settings
from tests.cluster.topologies import new_shards, new_watched_pair
from tests.support import samples
from tests.support.calling import ADMIN, HIT, MISS, bearer, eventually
from tests.support.pools import pool
from tests.support.samples import ask
from tests.support.similar import hit, report, say, store

# ruff: noqa: F811

LOGIN = "gate:secret@127.0.0.1"


@pytest.fixture
def user(cluster):
    return "user gate on >secret ~{name}:* &{name}:* +@all -@admin -@dangerous".format(**cluster)


@pytest.fixture
def new_pair(home, serve, settings, cluster, matching, new_upstream):
    settings["keys"] += [
        {"key": f"key-{turn}", "tenant": f"t{turn}", "rpm": 3, "tpm": 10**6, "concurrency": 2, "budget": 100}
        for turn in range(2)
    ]
    settings["prices"] = {"*": {"input": 1, "output": 1}}
    settings["upstreams"] |= {name: {"url": new_upstream().url} for name in "ab"}
    settings["models"] |= {
        "pooled": pool("ab") | {"cache": {"when": "never"}},
        "capped": {"targets": [{"upstream": "main", "model": "small", "concurrency": 1}]},
    }
    settings["cache"] = {
        "match": "fuzzy",
        "memory": "16MB",
        "max_entry": "1MB",
        "judge": {"model": "referee"},
    }

    def start(number, url):
        section = cluster | {"valkey": url, "limits_when_cut_off": "refuse"}
        own = {"cluster": section, "data_dir": home / f"node-{number}"}
        write_settings(file := home / f"node-{number}.yaml", settings | own)
        return serve("--config", file)

    return lambda url: [start(number, url) for number in range(2)]


def chat(node, text):
    with openai.OpenAI(base_url=f"{node.url}/v1", api_key="key-of-ours", max_retries=0) as sdk:
        return sdk.chat.completions.with_raw_response.create(**ask(text)).headers["cache-status"]


def message(node, text):
    with (
        anthropic.Anthropic(base_url=node.url, api_key="key-of-ours", max_retries=0) as sdk,
        sdk.messages.stream(model="m", max_tokens=9, messages=[{"role": "user", "content": text}]) as stream,
    ):
        assert stream.get_final_text()
        return stream.response.headers["cache-status"]


def share_answers(first, second, turn):
    for call in (chat, message):
        text = f"Name {turn} rivers"
        assert call(first, text) == MISS
        assert call(second, text) != MISS
        assert call(second, text) == HIT


def share_questions(first, second, turn):
    store(first, f"How do I reset password number {turn}?", OURS)
    await_match([second], typo := f"How do I reset pasword number {turn}?", "fuzzy")
    assert (reply := say(second, typo, OURS)).cache == hit("fuzzy")
    assert feedback(first, reply).json["removed"]
    await_match([first, second], typo, None)
    assert report(second)["cluster"] == {"counts_all_nodes": True, "is_current": True}


def share_hints(first, second, turn):
    for number in range(6):
        session = OURS | {"x-warmgate-session": f"{turn}-{number}"}
        body = ask(f"Talk {turn} {number}") | {"model": "pooled"}
        weigh(first, "ab"[number % 2], 0, "pooled")
        home = first.post(body, headers=session).upstream
        weigh(first, "ab"[number % 2], None, "pooled")
        eventually(lambda: second.targets("weight", "pooled") == [1, 1])
        assert second.post(body, headers=session).upstream == home


def share_purges(first, second, turn):
    store(second, text := f"Is {turn} a small number?", OURS)
    first.admin("purge", {"tenant": "ours"})
    await_match([first, second], text, None)


def share_limits(first, second, turn):
    calls = (
        each.post(ask(f"{at}"), headers=bearer(f"key-{turn}")) for at, each in enumerate([first, second] * 2)
    )
    assert [reply.status for reply in calls] == [200, 200, 200, 429]


def share_weights(first, second, turn):
    assert weigh(first, "main", turn + 2, "capped")["shared"]
    eventually(lambda: second.targets("weight", "capped") == [turn + 2])


def share_places(first, second, upstream):
    upstream.hold(is_alive=True)
    one = first.begin(ask("One", temperature=1) | {"model": "capped"}, headers=OURS)
    held = upstream.next_turn()
    other = second.begin(ask("Other", temperature=1) | {"model": "capped"}, headers=OURS)
    eventually(lambda: second.routing("capped")["waiting"] == 1)
    upstream.script = samples.answer
    samples.answer(held)
    assert (one.status, other.status) == (200, 200)


def share_everything(nodes, upstream, turn):
    for share in (share_answers, share_questions, share_hints, share_purges, share_limits, share_weights):
        share(*nodes, turn)
    share_places(*nodes, upstream)
    assert [node.log for node in nodes if "refuses" in node.log or "Traceback" in node.log] == []


def test_on_a_cluster_of_three_shards(new_pair, new_valkey, user, upstream):
    shards = new_shards(new_valkey, user)
    share_everything(new_pair(f"redis://{LOGIN}:{shards[1].port}"), upstream, 0)
    assert [shard.client.acl_log() for shard in shards] == [[], [], []]


def test_behind_a_sentinel_before_and_after_a_failover(new_pair, new_valkey, user, upstream):
    primary, replica, sentinel = new_watched_pair(new_valkey, user)
    nodes = new_pair(f"redis+sentinel://{LOGIN}:{sentinel.port}/main")
    share_everything(nodes, upstream, 0)
    primary.client.wait(1, 0)
    primary.kill()
    for node in nodes:
        eventually(lambda node=node: "Valkey is back" in node.log)
        until(node, "ok")
    share_everything(nodes, upstream, 1)
    assert replica.client.acl_log() == []


def test_a_full_valkey_still_holds_limits_and_carries_orders(new_pair, new_valkey, upstream):
    first, second = nodes = new_pair((server := new_valkey()).url)
    store(first, "How do I reset my password?", OURS)
    await_match([second], typo := "How do I reset my pasword?", "fuzzy")
    reply = say(second, typo, OURS)
    eventually(lambda: server.client.keys("*{hits}*"))
    server.client.config_set("maxmemory", 1)
    for share in (share_limits, share_weights):
        share(*nodes, 0)
    share_places(*nodes, upstream)
    assert feedback(second, reply).json["removed"]
    await_match([first], typo, None)
    share_purges(*nodes, 0)


@pytest.mark.parametrize("policy", ["volatile-lru", "allkeys-lru"])
def test_a_valkey_that_can_keep_nothing_holds_no_call_up(new_node, new_valkey, cluster, policy):
    server = new_valkey("maxmemory 1", f"maxmemory-policy {policy}")
    node = new_node(cluster | {"valkey": server.url})
    assert [node.post(ask()).status for _ in range(2)] == [200, 200]
    assert node.post({}, "/admin/cache/purge", ADMIN).status in (200, 503)
    assert node.post(ask()).cache == MISS
