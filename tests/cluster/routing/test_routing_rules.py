"""The rule `earlier` sees the turns that other nodes routed."""

import pytest

from tests.support.calling import bearer
from tests.support.pools import pool
from tests.support.samples import ask

RULES = [
    {"keywords": ["enough"], "model": "small"},
    {"earlier": ["coder"], "model": "coder"},
    {"keywords": ["python"], "model": "coder"},
    {"model": "small"},
]
KEYS = [{"key": f"the-long-key-of-{name}", "tenant": name} for name in ("ann", "bob")]
ANN, BOB = (bearer(each["key"]) for each in KEYS)


@pytest.fixture
def new_ruler(new_node, replicas):
    upstreams = {name: {"url": each.url} for name, each in replicas.items()}
    models = {"m": {"rules": RULES}, "small": pool("a"), "coder": pool("c")}
    return lambda section=None: new_node(section, upstreams=upstreams, models=models, keys=KEYS)


def turns(*texts):
    reply = {"role": "assistant", "content": "Well."}
    return {
        "model": "m",
        "messages": [each for text in texts for each in (reply, *ask(text)["messages"])][1:],
    }


@pytest.mark.parametrize("session", [{}, {"x-session-id": "s"}], ids=["opening", "session"])
def test_a_conversation_keeps_its_model_at_every_node(new_ruler, session):
    nodes, texts = [new_ruler() for _ in range(3)], ["Some python", "Why?", "And?", "That is enough", "Hm"]
    sent = [nodes[at % 3].post(turns(*texts[: at + 1]), headers=ANN | session) for at in range(5)]
    assert "".join(reply.upstream for reply in sent) == "cccaa"


def test_another_tenants_conversation_does_not_count(new_ruler):
    first, second = new_ruler(), new_ruler()
    assert first.post(turns("Some python"), headers=ANN).upstream == "c"
    assert second.post(turns("Some python", "Why?"), headers=BOB).upstream == "a"


def test_without_valkey_a_node_knows_its_own_turns(new_ruler, new_valkey, cluster):
    server = new_valkey()
    node = new_ruler(cluster | {"valkey": server.url})
    server.kill()
    node.post(turns("Some python"), headers=ANN)
    assert node.post(turns("Some python", "Why?"), headers=ANN).upstream == "c"
