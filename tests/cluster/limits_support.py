"""Priced calls, and nodes that share limits."""

from tests.support.calling import ADMIN, bearer, eventually
from tests.support.samples import ask, completion

ANSWER = completion() | {"usage": {"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110}}


def price(settings, upstream):
    """Each call costs ten cents."""
    upstream.script = lambda turn: turn.reply(ANSWER)
    settings["prices"] = {"m": {"input": 0, "output": 1000}}


def begin(node, text="Hello", key="a", **fields):
    return node.begin(ask(text, **{"max_tokens": 100, **fields}), headers=bearer(key))


def call(node, text="Hello", key="a", **fields):
    return node.post(ask(text, **{"max_tokens": 100, **fields}), headers=bearer(key))


def spent(node, kind="keys"):
    return node.get("/admin/keys", ADMIN).json[kind][0]["spent"]


def cluster_of(node):
    return node.serving.gateway._lasting.cluster


def counted(nodes):
    """Once each knows how many they are."""
    eventually(lambda: all(cluster_of(node).nodes == len(nodes) for node in nodes))
    return nodes
