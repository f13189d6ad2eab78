"""What the tests of the shared cache have in common."""

from tests.support.calling import eventually

NO_CACHE = {"cache-control": "no-cache"}
ONLY_IF_CACHED = {"cache-control": "only-if-cached"}


def names(server, cluster, kind="answer"):
    return sorted(server.client.scan_iter(f"{cluster['name']}:{kind}:*", count=10_000))


def stored(server, cluster, count=1):
    """The names of the entries, once there are so many."""
    eventually(lambda: len(names(server, cluster)) == count)
    return names(server, cluster)


def in_memory(node):
    return node.admin("stats")["memory"]["entries"]


def until(node, state):
    eventually(lambda: node.admin("stats")["shared"]["state"] == state)


def waiting(node):
    """Whether it has callers who wait for another node's call."""
    under_way = node.serving.gateway.forwarder._context.under_way
    return node.on_loop(lambda: any(type(each).__name__ == "Inquiry" for each in under_way))
