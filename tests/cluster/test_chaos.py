"""Three processes under load, while each part is killed, frozen and cut off in turn."""

import signal
import time
from contextlib import closing, contextmanager

import pytest
import yaml

from tests.cluster.history import TENANTS, History
from tests.support.calling import ADMIN, eventually
from tests.support.postgres import PostgresServer

BOUND = 2  # seconds


class Rig:
    def __init__(self, valkey, postgres, new_cable, start_process):
        self.valkey, self.postgres, self._start_process = valkey, postgres, start_process
        self.to_valkey = [new_cable(valkey) for _ in range(3)]
        self.to_postgres = [new_cable(postgres) for _ in range(3)]
        self.nodes = [self.start(number) for number in range(3)]

    def start(self, number):
        urls = {"valkey": self.to_valkey[number].url, "postgres": self.to_postgres[number].url}
        return self._start_process(number, urls | {"max_staleness": f"{BOUND}s", "deadline": "1s"})

    def is_whole(self):
        return all(node.get("/readyz").json["status"] == "ready" for node in self.nodes)

    def new_key(self, tenant):
        terms = {"tenant": tenant, "rpm": 100_000, "concurrency": 100}
        return self.nodes[0].post(terms, "/admin/keys", ADMIN).json["key"]


@contextmanager
def between(fail, mend):
    fail()
    try:
        yield
    finally:
        mend()


def frozen_node(rig):
    send = rig.nodes[2].process.send_signal
    return between(lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT))


def killed_node(rig):
    return between(rig.nodes[2].process.kill, lambda: rig.nodes.__setitem__(2, rig.start(2)))


FAULTS = {
    "a node is cut off from Valkey": lambda rig: between(rig.to_valkey[2].cut, rig.to_valkey[2].mend),
    "its packets to Valkey are held up": lambda rig: between(rig.to_valkey[2].freeze, rig.to_valkey[2].mend),
    "a node is frozen": frozen_node,
    "Valkey is frozen": lambda rig: between(rig.valkey.freeze, rig.valkey.thaw),
    "Valkey is killed, and comes back as it was saved": lambda rig: between(
        rig.valkey.kill, rig.valkey.restart
    ),
    "PostgreSQL falls silent": lambda rig: between(rig.to_postgres[2].freeze, rig.to_postgres[2].mend),
    "PostgreSQL is killed": lambda rig: between(rig.postgres.kill, rig.postgres.start),
    "a node is killed": killed_node,
}


@pytest.fixture
def rig(home, cleanup, new_valkey, new_cable, serve, settings):
    def start_process(number, cluster):
        own = {"cluster": cluster, "data_dir": str(home / f"node-{number}")}
        (file := home / f"node-{number}.yaml").write_text(yaml.safe_dump(settings | own))
        return serve("--config", file)

    return Rig(new_valkey(), cleanup.enter_context(closing(PostgresServer())), new_cable, start_process)


def wait_for_hits(history):
    """Every node is serving from its cache again."""
    now = time.monotonic()
    eventually(lambda: all(sum(each.is_hit for each in history.since(now, node)) > 20 for node in range(3)))


@pytest.mark.timeout(300)
def test_no_fault_brings_a_wrong_crossed_or_purged_answer(rig, upstream):
    with closing(
        History(upstream, rig.nodes, {tenant: rig.new_key(tenant) for tenant in TENANTS})
    ) as history:
        for name, fault in FAULTS.items():
            assert history.broken == [], name
            wait_for_hits(history)
            rig.valkey.client.save()
            eventually(lambda: history.purge(1, "b") == 200)
            with fault(rig):
                assert history.purge(0, "a") in (200, 503), name
                time.sleep(BOUND + 1)
            eventually(rig.is_whole)
        wait_for_hits(history)
    assert list(history.faults(BOUND))[:5] == []
    assert {node for node, _ in history.broken} == {2}
    assert len(history.purges) >= 2 * len(FAULTS) - 3
    assert [node.log for node in rig.nodes if "Traceback" in node.log] == []
