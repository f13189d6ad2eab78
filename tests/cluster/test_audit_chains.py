"""One chain to a process, in a folder that workers share and in PostgreSQL."""

import asyncio
import json
import random
import shutil

import pytest

from tests.support.calling import ADMIN, eventually
from tests.support.samples import ask
from warmgate.cli.main import main
from warmgate.stores.postgres.audit import PART, STEPS, AuditTables
from warmgate.stores.postgres.database import Database
from warmgate.stores.postgres.errors import PostgresError
from warmgate.telemetry.audit.entries import event_entry
from warmgate.telemetry.audit.log_table import LogTable
from warmgate.telemetry.audit.verifying_table import verify_table


class InFolder:
    def __init__(self, new_node, folder):
        self._new_node, self.folder = new_node, folder
        self.flags = [str(folder / "audit")]

    def start(self, number, **audit):
        return self._new_node(worker=number, data_dir=self.folder, audit={"log": True} | audit)

    def lines(self):
        return [line for path in self.folder.rglob("*.jsonl") for line in path.read_text().splitlines()]

    def change(self, old, new):
        for path in self.folder.rglob("*.jsonl"):
            path.write_text(path.read_text().replace(old, new))

    def remove_lines(self, text):
        for path in self.folder.rglob("*.jsonl"):
            path.write_text("".join(each for each in path.read_text().splitlines(True) if text not in each))

    def remove_chain(self, name):
        shutil.rmtree(self.folder / "audit" / name)


class InPostgres:
    def __init__(self, new_node, section, postgres, folder):
        self._new_node, self._section, self._postgres = new_node, section, postgres
        (file := folder / "cluster.yaml").write_text(f"cluster: {section}")
        self.flags = ["--config", str(file)]

    def start(self, number, url=None, **audit):
        section = self._section | {"postgres": url or self._postgres.url}
        return self._new_node(section, audit={"log": True} | audit)

    def sql(self, text, *values):
        return self._postgres.query(text.replace("audit_", f"{self._section['name']}.audit_"), *values)

    def lines(self):
        return [line for (line,) in self.sql("SELECT line FROM audit_records ORDER BY id")]

    def change(self, old, new):
        self.sql("UPDATE audit_records SET line = replace(line, $1, $2)", old, new)

    def remove_lines(self, text):
        self.sql("DELETE FROM audit_records WHERE strpos(line, $1) > 0", text)

    def remove_chain(self, name):
        self.sql("DELETE FROM audit_records WHERE chain = $1", name)
        self.sql("DELETE FROM audit_chains WHERE name = $1", name)


@pytest.fixture
def in_folder(new_node, tmp_path):
    return InFolder(new_node, tmp_path / "host")


@pytest.fixture
def in_postgres(new_node, cluster, postgres, tmp_path):
    return InPostgres(new_node, cluster | {"postgres": postgres.url}, postgres, tmp_path)


@pytest.fixture(params=["in_folder", "in_postgres"])
def log(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def verified(capsys):
    def verify(log, *flags):
        code = main(["audit", "verify", *log.flags, "--json", *flags])
        found = json.loads(capsys.readouterr().out)
        assert code == bool(found["problems"])
        return found

    return verify


def calls(node, count):
    replies = [node.post(ask()) for _ in range(count)]
    assert {each.status for each in replies} == {200}
    return [each.headers["x-warmgate-request-id"] for each in replies]


def use_two(log):
    nodes = [log.start(number) for number in range(2)]
    ids = [each for node in nodes for each in calls(node, 3)]
    for node in nodes:
        node.stop()
    return ids


def recorded_ids(log):
    return sorted(each["request_id"] for each in map(json.loads, log.lines()) if each["kind"] == "call")


def test_each_process_has_a_chain_and_verify_finds_what_was_done_to_it(log, verified):
    ids = use_two(log)
    found = verified(log)
    assert (found["problems"], found["notes"], len(found["chains"]), found["records"]) == ([], [], 2, 12)
    assert recorded_ids(log) == sorted(ids)
    first, second = found["chains"]

    log.change(ids[4], "changed")
    (problem,) = verified(log)["problems"]
    assert problem.startswith(second)
    assert problem.endswith("record 4 has been changed.")
    log.change("changed", ids[4])

    log.remove_lines(ids[1])
    (problem,) = verified(log)["problems"]
    assert problem.startswith(first)
    assert problem.endswith("record 4 is missing.")

    log.remove_lines('"kind":"stop"')
    assert sum("cut off" in each for each in verified(log)["problems"]) == 2
    log.remove_lines('"kind":"start"')
    assert sum("At the start" in each for each in verified(log)["problems"]) == 2


def test_a_removed_chain_is_found_even_after_a_restart(log, verified):
    use_two(log)
    log.remove_chain(list(verified(log)["chains"])[1])
    assert len(verified(log)["problems"]) == 1
    log.start(1).stop()
    (problem,) = verified(log)["problems"]
    assert "chain" in problem


def test_the_links_that_verify_prints_are_found_in_any_chain(log, verified, capsys):
    use_two(log)
    assert main(["audit", "verify", *log.flags]) == 0
    printed = capsys.readouterr().out
    assert "All 2 chains are whole: 12 records" in printed
    flags = printed.rpartition("next time: ")[2].split()
    assert (len(flags), verified(log, *flags)["problems"]) == (4, [])
    (problem,) = verified(log, "--expect", f"6:{'a' * 64}")["problems"]
    assert problem.startswith("No chain holds")


def test_workers_go_on_with_their_chains_beside_a_single_process_s(in_folder, start, verified):
    start(data_dir=in_folder.folder, audit={"log": True}).stop()
    link = verified(in_folder)["last"]
    use_two(in_folder)
    use_two(in_folder)
    found = verified(in_folder, "--expect", link)
    lengths = {name: last.partition(":")[0] for name, last in found["chains"].items()}
    assert (found["problems"], lengths) == ([], {"main": "3", "worker-0": "12", "worker-1": "12"})
    for path in (in_folder.folder / "audit").glob("*.json*"):
        path.unlink()
    assert verified(in_folder)["problems"] == ["The chain main, which `chains` lists, is gone."]
    (in_folder.folder / "audit" / "chains").unlink()
    assert "`chains` is missing" in verified(in_folder)["problems"][0]


def test_records_wait_while_postgres_is_gone(in_postgres, postgres, new_cable, verified):
    cable = new_cable(postgres)
    node = in_postgres.start(0, cable.url)
    ids = calls(node, 2)
    cable.cut()
    ids += calls(node, 3)
    node.advance(1)
    assert "PostgreSQL" in eventually(lambda: node.get("/admin/audit", ADMIN).json["error"])
    cable.mend()
    eventually(lambda: recorded_ids(in_postgres) == sorted(ids))
    found = verified(in_postgres)
    assert found["problems"] == []
    assert "is running" in found["notes"][0]


def test_postgres_keeps_only_the_newest_records_of_all_chains(in_postgres, verified):
    in_postgres.start(0).stop()
    idle = in_postgres.start(1)
    eventually(lambda: idle.get("/admin/audit", ADMIN).json["last"])
    busy = in_postgres.start(2, rotate_at="1KB", keep_files=4)
    for _ in range(10):
        last = calls(busy, 3)[-1]
        busy.advance(0.3)
        eventually(lambda last=last: last in recorded_ids(in_postgres))
    busy.stop()
    assert 3000 < sum(map(len, in_postgres.lines())) < 8000
    found = verified(in_postgres)
    assert (found["problems"], len(found["chains"])) == ([], 1)
    idle.stop()
    found = verified(in_postgres)
    assert (found["problems"], len(found["chains"])) == ([], 2)


def test_verify_needs_only_the_right_to_read(in_postgres, postgres, cluster, tmp_path, verified):
    in_postgres.start(0).stop()
    postgres.query(f"CREATE ROLE {cluster['name']} LOGIN IN ROLE pg_read_all_data")
    section = cluster | {"postgres": postgres.url.replace("warmgate@", f"{cluster['name']}@")}
    assert verified(InPostgres(None, section, postgres, tmp_path))["records"] == 3


async def test_a_write_counts_once_whether_it_or_its_receipt_was_lost(postgres, cluster):
    chance, entries = random.Random(4), [event_entry("admin", 1e9, number=each) for each in range(60)]

    class Unsure(AuditTables):
        async def append(self, chain, lines):
            fate = chance.choice(["lost", "unconfirmed", "stored"])
            if fate != "lost":
                await super().append(chain, lines)
            if fate != "stored":
                raise PostgresError(fate)

    def write(log):
        done = offered = failures = 0
        while done < len(entries):
            offered += chance.randint(1, 3)
            try:
                log.append(entries[done:offered])
                done = offered
            except OSError:
                failures += 1
        return failures

    database = Database(postgres.url, cluster["name"])
    await database.open()
    try:
        await database.migrate(PART, STEPS)
        log = LogTable(Unsure(database), "node", asyncio.get_running_loop()).open(lambda: 1e9)
        assert await asyncio.to_thread(write, log) > 5
        found = await verify_table(AuditTables(database))
    finally:
        await database.close()
    assert (found.problems, found.records, found.last) == ([], 61, str(log.last))
