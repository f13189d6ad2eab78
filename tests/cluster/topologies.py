"""Valkey as a Cluster, and behind a Sentinel."""

from tests.support.calling import eventually
from tests.support.ports import free_port

_RANGES = (0, 5000), (5001, 10000), (10001, 16383)


def new_shards(new_valkey, *lines):
    servers = []
    for slots in _RANGES:
        bus = free_port()
        servers.append(server := new_valkey("cluster-enabled yes", f"cluster-port {bus}", *lines))
        servers[0].client.execute_command("CLUSTER", "MEET", "127.0.0.1", server.port, bus)
        server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
    eventually(lambda: all(b"state:ok" in each.client.execute_command("CLUSTER", "INFO") for each in servers))
    return servers


def new_watched_pair(new_valkey, *lines):
    """A primary, its replica, and a Sentinel that knows them as `main`."""
    primary = new_valkey("repl-diskless-sync-delay 0", *lines)
    replica = new_valkey(f"replicaof 127.0.0.1 {primary.port}", *lines)
    eventually(lambda: replica.client.info("replication")["master_link_status"] == "up")
    sentinel = new_valkey(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1",
        "sentinel down-after-milliseconds main 1000",
        "sentinel failover-timeout main 5000",
        sentinel=True,
    )
    eventually(lambda: sentinel.client.sentinel_slaves("main"))
    return primary, replica, sentinel
