"""Nodes that match similar questions, with a scripted embedder and judge."""

import pytest

from tests.support.calling import bearer, eventually
from tests.support.needs import need_semantic_extra
from tests.support.similar import Referee, Vectors, peek, report

OURS, THEIRS = bearer("key-of-ours"), bearer("key-of-theirs")


class Matching:
    def __init__(self, new_node, cluster):
        self.vectors, self.referee = Vectors(), Referee()
        self._new_node, self._cluster = new_node, cluster

    def node(self, match="fuzzy", judge=None, similar=None, embedder="vectors", cluster=None, **sections):
        sections["cache"] = {"match": match, "memory": "16MB", "max_entry": "1MB", "similar": similar or {}}
        if judge is not None:
            sections["cache"]["judge"] = {"model": "referee"} | judge
        if match == "semantic":
            need_semantic_extra()
            sections["embedder"] = {"model": embedder, "deadline": "10s"}
        return self._new_node(self._cluster | (cluster or {}), **sections)

    def three(self, *args, **keywords):
        return [self.node(*args, **keywords) for _ in range(3)]


@pytest.fixture
def matching(new_node, cluster, settings, new_upstream):
    matching, embeddings, judging = Matching(new_node, cluster), new_upstream(), new_upstream()
    embeddings.script, judging.script = matching.vectors, matching.referee
    settings["keys"] = [{"key": f"key-of-{name}", "tenant": name} for name in ("ours", "theirs")]
    settings["upstreams"] |= {
        "vectors": {"url": embeddings.url, "apis": ["embeddings"]},
        "referee": {"url": judging.url, "apis": ["chat"]},
    }
    settings["models"] |= {
        "vectors": {"targets": [{"upstream": "vectors"}]},
        "newer-vectors": {"targets": [{"upstream": "vectors", "model": "newer"}]},
        "referee": {"targets": [{"upstream": "referee"}]},
    }
    return matching


def await_match(nodes, text, tier, headers=OURS):
    """Until each would answer from this tier, or with None from no tier."""
    for node in nodes:
        eventually(lambda node=node: peek(node, text, headers) == tier)


def await_figure(nodes, name, value):
    for node in nodes:
        eventually(lambda node=node: report(node)[name] == value)


def feedback(node, reply, headers=OURS, path="/v1/feedback"):
    return node.post({"request_id": reply.headers["x-warmgate-request-id"]}, path, headers)


def everything_in(valkey, cluster):
    """All the bytes under the cluster's keys, as one string."""
    client = valkey.client
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"stream": client.xrange,
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"list": lambda key: client.lrange(key, 0, -1),
        b"none": lambda key: None,
    }
    return repr([readers[client.type(key)](key) for key in client.scan_iter(f"{cluster['name']}:*")])
