import asyncio
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from tests.cluster.limits_support import call, cluster_of, counted, price, spent
from tests.support.calling import eventually
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder

KEYS = [{"key": "a", "budget": 0.5}]


@pytest.fixture(autouse=True)
def _priced(settings, upstream):
    price(settings, upstream)


@pytest.fixture
def on_database(postgres, cluster):
    from warmgate.stores.postgres.database import Database

    async def run(work):
        await (database := Database(postgres.url, cluster["name"])).open()
        try:
            return await work(database)
        finally:
            await database.close()

    return lambda work: asyncio.run(run(work))


def calls_left(node, prefix):
    return [call(node, f"{prefix}{at}").status for at in range(6)].count(200)


@pytest.mark.parametrize("ledger", ["postgres", "workers", "hosts"])
def test_no_budget_is_forgiven_when_valkey_loses_its_data(
    new_node, cluster, new_valkey, postgres, tmp_path, ledger
):
    server = new_valkey()
    section = cluster | {"valkey": server.url} | ({"postgres": postgres.url} if ledger == "postgres" else {})

    def start(number):
        place = {"data_dir": tmp_path / "shared", "worker": number} if ledger == "workers" else {}
        return new_node(section, keys=KEYS, **{"data_dir": tmp_path / str(number), **place})

    nodes = [start(0), start(1)]
    assert [call(nodes[at % 2], str(at)).status for at in range(3)] == [200] * 3
    for node in nodes:
        node.stop()
    server.restart()
    nodes = counted([start(0), start(1)])
    eventually(lambda: [spent(node) for node in nodes] == [pytest.approx(0.3)] * 2)
    assert call(nodes[0], "fourth").status == 200
    eventually(lambda: spent(nodes[1]) == pytest.approx(0.4))
    server.client.flushall()
    assert calls_left(nodes[1], "last") == 1
    eventually(lambda: [spent(node) for node in nodes] == [pytest.approx(0.5)] * 2)


def test_what_a_single_process_spent_counts_once_in_a_cluster_and_back(start, new_node, tmp_path):
    folder = tmp_path / "state"
    for number, begin in enumerate((start, new_node, start, new_node)):
        gateway = begin(keys=KEYS, data_dir=folder)
        assert call(gateway, str(number)).status == 200
        assert spent(gateway) == pytest.approx((number + 1) / 10)
        gateway.stop()
    assert calls_left(new_node(keys=KEYS), "last") == 1


def test_budgets_hold_without_postgres_and_the_backlog_is_written_once(
    new_node, cluster, postgres, new_cable
):
    cable = new_cable(postgres)
    nodes = [new_node(cluster | {"postgres": cable.url}, keys=KEYS) for _ in range(2)]
    cable.cut()
    eventually(lambda: not any(cluster_of(node).postgres.is_up for node in nodes))
    assert [call(nodes[at % 2], str(at)).status for at in range(7)] == [200] * 5 + [429] * 2
    cable.mend()
    total = f"SELECT coalesce(sum(dollars), 0) FROM {cluster['name']}.spent"
    eventually(lambda: postgres.query(total)[0][0] == pytest.approx(0.5))


def test_a_write_whose_answer_was_lost_is_not_doubled(on_database, monkeypatch):
    from warmgate.stores.postgres import spending
    from warmgate.stores.postgres.errors import PostgresError

    today, write = date(2027, 1, 15), spending._raise

    async def write_and_fail(database, rows):
        monkeypatch.setattr(spending, "_raise", write)
        await write(database, rows)
        raise PostgresError("The connection was lost")

    async def work(database):
        await (ledger := spending.PostgresLedger(database, "one")).open(today)
        monkeypatch.setattr(spending, "_raise", write_and_fail)
        ledger.unsaved.update({("2027-01-14", "tenant:'"): 1.0, ("2027-01-15", "odd\0\ud800"): 2.0})
        ledger.check_deadlines(0)
        await ledger.close()
        return await ledger.read_shares(today, "tenant:'") + await ledger.read_shares(today, "odd\0\ud800")

    assert [(share.today, share.this_month) for share in on_database(work)] == [(0, 1), (2, 2)]


def test_folders_move_in_once_and_add_up(start, new_node, cluster, postgres, on_database, tmp_path):
    from warmgate.stores.postgres.spending import move_in

    folders = [tmp_path / "single", tmp_path / "clustered"]
    for begin, folder in zip((start, new_node), folders, strict=True):
        gateway = begin(keys=KEYS, data_dir=folder)
        assert [call(gateway, text).status for text in "12"] == [200] * 2
        gateway.stop()

    def contents():
        return {path: path.read_bytes() for each in folders for path in each.rglob("*") if path.is_file()}

    async def move_all(database):
        return [await move_in(DataFolder(each), database) for each in (*folders, *folders, tmp_path / "none")]

    before = contents()
    assert on_database(move_all) == [1, 1, 0, 0, 0]
    assert contents() == before
    node = new_node(cluster | {"postgres": postgres.url}, keys=KEYS)
    assert (spent(node), calls_left(node, "last")) == (0.4, 1)


def test_a_newer_file_stops_the_start_and_the_move(new_node, on_database, tmp_path):
    from warmgate.stores.postgres.spending import move_in

    with closing(sqlite3.connect(tmp_path / "spending.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match="format 2"):
        new_node(data_dir=tmp_path)
    with pytest.raises(SetupError, match="format 2"):
        on_database(lambda database: move_in(DataFolder(tmp_path), database))
