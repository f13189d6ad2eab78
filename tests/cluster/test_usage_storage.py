"""The totals of usage, in SQLite and in PostgreSQL."""

import asyncio
import random
from contextlib import AsyncExitStack
from datetime import date

import pytest

from tests.support.calling import ADMIN, bearer, eventually
from tests.support.samples import ask
from warmgate.cli.main import main
from warmgate.core.clock import Clock
from warmgate.core.records import Record
from warmgate.stores import usage
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.usage import PART, STEPS, SharedUsage
from warmgate.stores.usage import Batch, Totals, UsageError
from warmgate.stores.usage_store import LocalUsage
from warmgate.telemetry.usage_ledger import UsageLedger
from warmgate.telemetry.usage_report import UsageQuery, usage_report

DAY, LONG_AGO = "2027-01-05", date(2000, 1, 1)
A = bearer("secret-of-a")
KEYS = [{"key": "secret-of-a", "tenant": "a"}]


@pytest.fixture
async def database(postgres, cluster):
    database = Database(postgres.url, cluster["name"])
    await database.open()
    await database.migrate(PART, STEPS)
    yield database
    await database.close()


@pytest.fixture(params=["sqlite", "postgres"])
async def storages(request, tmp_path, database):
    """Those of three processes."""
    async with AsyncExitStack() as stack:
        if request.param == "sqlite":
            made = [LocalUsage(lambda: tmp_path / "usage.sqlite") for _ in range(3)]
        else:
            made = [SharedUsage(database, f"node-{number}") for number in range(3)]
        for each in made:
            stack.push_async_callback(each.close)
        yield made


def batch(groups, number=1, expired=LONG_AGO):
    return Batch(number, dict.fromkeys(groups, Totals(requests=1, cost=0.25)), expired)


async def rows(storage, *names, **query):
    report = await usage_report(storage, UsageQuery(**query))
    return [tuple(row[name] for name in names) for row in report["rows"]]


async def test_processes_that_write_at_once_lose_nothing(storages):
    groups = [(DAY, f"t{number % 3}", "k", f"m{number}") for number in range(30)]

    async def write(seed, storage):
        for number in range(1, 11):
            await storage.add(batch(random.Random(seed * 100 + number).sample(groups, 30), number))

    await asyncio.gather(*(write(*each) for each in enumerate(storages)))
    found = await rows(storages[0], "tenant", "requests", "cost", by="tenant")
    assert found == [("t0", 300, 75.0), ("t1", 300, 75.0), ("t2", 300, 75.0)]
    assert type(found[0][1]) is int


async def test_only_a_star_is_special_and_rows_come_in_code_point_order(storages):
    names = ["B", "a", "a%", "a'; --", "a?", "a[b]", "a\\", "a_", "ab", "团队"]
    await storages[0].add(batch((DAY, "t", "k", name) for name in reversed(names)))
    assert await rows(storages[1], "model") == [(name,) for name in names]
    for name in names:
        assert await rows(storages[1], "model", model=name) == [(name,)]
    assert await rows(storages[1], "model", model="*b*") == [("a[b]",), ("ab",)]
    assert await rows(storages[1], "model", since=date(2027, 1, 6)) == []


async def test_odd_names_and_great_amounts_are_counted(storages):
    long = "".join(map(chr, random.Random(1).sample(range(0x20000, 0x2A000), 2000)))
    groups = [(DAY, "t", "k", "nul\0"), (DAY, long, long, long)]
    await storages[0].add(Batch(1, dict.fromkeys(groups, Totals(input_tokens=2**60)), LONG_AGO))
    assert await rows(storages[0], "input_tokens", by="day") == [(2**61,)]


async def test_made_up_names_and_old_days_cannot_fill_it(storages, monkeypatch):
    monkeypatch.setattr(usage, "MAX_ROWS_A_TENANT_DAY", 5)
    monkeypatch.setattr(usage, "MAX_ROWS_A_DAY", 20)
    groups = [(DAY, "a", "k", f"m{n}") for n in range(100)] + [(DAY, f"t{n}", "k", "m") for n in range(100)]
    await storages[0].add(batch([("2027-01-02", "a", "k", "m")]))
    for storage in storages[1:]:
        await storage.add(batch(groups, expired=date(2027, 1, 2)))
    found = await rows(storages[0], "tenant", "model", "requests")
    assert sum(requests for _, _, requests in found) == 400
    assert len(found) <= 20 + len({tenant for tenant, _, _ in found})
    assert {("a", "(other)", 190), ("t0", "m", 2)} <= set(found)


async def test_a_batch_counts_once_whether_it_or_its_receipt_was_lost(database):
    chance = random.Random(3)

    class Unsure(SharedUsage):
        is_failing = True

        async def add(self, batch):
            fate = chance.choice(["lost", "unconfirmed", "stored"]) if self.is_failing else "stored"
            if fate != "lost":
                await super().add(batch)
            if fate != "stored":
                raise UsageError(fate)

    storage = Unsure(database, "node")
    ledger = UsageLedger(storage, 400, Clock(wall=lambda: 1e9))
    fields = {"tenant": "a", "api": "chat", "model": "m", "entry": "m", "status": 200, "outcome": "hit"}
    behind = set()
    for _ in range(30):
        ledger.observe([Record(request_id="", arrived=1e9, seconds=0, **fields)])
        behind.add((await ledger.report(UsageQuery()))["is_behind"])
    storage.is_failing = False
    assert (await ledger.report(UsageQuery()))["total"]["requests"] == 30
    assert behind == {True, False}


def requests_seen_by(node):
    reply = node.get("/admin/usage", ADMIN)
    return reply.status == 200 and reply.json["total"]["requests"]


@pytest.mark.parametrize("shared", ["folder", "postgres"])
def test_a_report_covers_every_process(shared, new_node, cluster, postgres, tmp_path):
    if shared == "folder":
        nodes = [new_node(worker=number, data_dir=tmp_path / "host", keys=KEYS) for number in range(2)]
    else:
        nodes = [new_node(cluster | {"postgres": postgres.url}, keys=KEYS) for _ in range(2)]
    for node in (*nodes, nodes[1]):
        node.post(ask(), headers=A)
    nodes[1].advance(1)
    eventually(lambda: requests_seen_by(nodes[0]) == 3)


def test_calls_go_on_without_postgres_and_are_counted_later(new_node, cluster, postgres, new_cable):
    cable = new_cable(postgres)
    node = new_node(cluster | {"postgres": cable.url}, keys=KEYS)
    node.post(ask(), headers=A)
    assert requests_seen_by(node) == 1
    cable.cut()
    for _ in range(3):
        assert node.post(ask(), headers=A).status == 200
        refused = node.get("/admin/usage", ADMIN)
        assert (refused.status, "PostgreSQL" in refused.message) == (503, True)
    cable.mend()
    eventually(lambda: requests_seen_by(node) == 4)


def test_a_stop_without_postgres_says_what_is_lost(new_node, cluster, postgres, new_cable, caplog):
    cable = new_cable(postgres)
    node = new_node(cluster | {"postgres": cable.url}, keys=KEYS, audit={"log": True})
    eventually(lambda: node.get("/admin/audit", ADMIN).json["last"])
    cable.cut()
    node.post(ask(), headers=A)
    node.stop()
    assert "up to 1 requests unwritten" in caplog.text
    assert "stops with 1 records unwritten" in caplog.text


def test_the_command_reads_postgres_with_no_gateway(new_node, cluster, postgres, tmp_path, capsys):
    section = cluster | {"postgres": postgres.url}
    (file := tmp_path / "cluster.yaml").write_text(f"cluster: {section}")
    command = ["usage", "--config", str(file), "--data-dir", str(tmp_path / "none"), "--by", "tenant"]
    assert main(command) == 1
    assert "Check `cluster.name`" in capsys.readouterr().err
    node = new_node(section, keys=KEYS)
    node.post(ask(), headers=A)
    node.stop()
    assert main(command) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["a", "1"]
    postgres.query(f"UPDATE {cluster['name']}.versions SET version = 99 WHERE part = 'usage'")
    assert main(command) == 1
    assert "format 99" in capsys.readouterr().err
