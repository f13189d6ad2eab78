import json
import os
import random
import shutil
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.stores.disk_child import CRASH_BUDGET, crash_record
from tests.stores.disk_support import (
    MB,
    Clock,
    child,
    everything,
    fetch,
    key_of,
    opened,
    record,
    settle,
    store,
    wait_until,
)
from warmgate.core.labels import Selector


def execute(folder, script):
    with closing(sqlite3.connect(folder / "cache.db")) as connection:
        connection.executescript(script)


def test_fifty_kills_leave_no_wrong_bytes_and_undo_no_purge(tmp_path, caplog):
    chance, purged = random.Random(1), set()
    for run in range(50):
        with child("crash", tmp_path, run) as writer:
            output = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.08))
            writer.kill()
            output += writer.stdout.read()
        acknowledged = [line.split() for line in output.split("\n")[:-1]]
        assert {count for _, count in acknowledged} == {"20"}
        purged.update(group for group, _ in acknowledged)
        with opened(tmp_path, CRASH_BUDGET) as cache:
            survivors = everything(cache)
            assert cache.stats().damaged_reads == 0
        assert any(each.label.tenant.startswith(f"{run}.") for each in survivors)
        for each in survivors:
            group, index = each.label.tenant.split("/")
            assert group not in purged
            assert each == crash_record((*map(int, group.split(".")[:2]), int(index)))
    assert not caplog.records


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """Files as a crash leaves them, with a purge behind and writes in the log, and what they may serve."""
    live, copy = tmp_path_factory.mktemp("live"), tmp_path_factory.mktemp("copy")
    kept = [
        record(index, size=(30, 700, 5000)[index % 3], tenant="ab"[index % 2], frequency=index % 4)
        for index in range(300)
    ]
    with opened(live) as cache:
        store(cache, [*kept[:200], *(record(index, tenant="purged") for index in range(300, 400))])
        cache.purge(Selector(tenant="purged")).result()
        store(cache, kept[200:250])
        store(cache, kept[250:])
        shutil.copytree(live, copy, dirs_exist_ok=True)
    return copy, {each.key: each for each in kept}


def flip(data, chance):
    for _ in range(chance.choice([1, 10, 200])):
        data[chance.randrange(100, len(data))] ^= 1 << chance.randrange(8)


def flip_structure(data, chance):
    for _ in range(chance.choice([1, 5])):
        page = chance.randrange(len(data) // 16384) * 16384
        data[page + chance.choice([chance.randrange(60), chance.randrange(15_900, 16_384)])] ^= (
            1 << chance.randrange(8)
        )


def truncate(data, chance):
    del data[chance.choice([0, 50, chance.randrange(len(data)), chance.randrange(len(data))]) :]


@pytest.mark.parametrize("name", ["cache.db", "cache.db-wal"])
@pytest.mark.parametrize("damage", [flip, flip_structure, truncate])
def test_damage_serves_nothing_wrong_and_passes(tmp_path, caplog, crashed, name, damage):
    original, kept = crashed
    for seed in range(12):
        folder, clock = shutil.copytree(original, tmp_path / str(seed)), Clock()
        data = bytearray((folder / name).read_bytes())
        damage(data, random.Random(seed))
        (folder / name).write_bytes(data)
        with opened(folder, clock=clock) as cache:
            answers = [cache.get(key_of(index)) for index in range(400)]
            for each in [*filter(None, (answer.result() for answer in answers)), *everything(cache)]:
                assert each[:5] == kept[each.key][:5]
            cache.purge(Selector(tenant="a")).result()
            while not fetch(cache, "new"):
                store(cache, [record("new", tenant="b")])
        with opened(folder) as cache:
            found = [*filter(None, (fetch(cache, index) for index in range(400))), *everything(cache)]
            assert {each.label.tenant for each in found} <= {"b"}
    assert not [line for line in caplog.records if line.exc_info]


@pytest.mark.parametrize(
    "change",
    [
        """scope = '["b","m"]'""",
        "chain = x'00'",
        "body = CAST(substr(body, 1, 32) || x'ffffffffffffdf7f' || substr(body, 41) AS BLOB)",
        "body = CAST(body || x'00' AS BLOB)",
        "body = 7",
        "checksum = NULL",
    ],
)
def test_a_changed_row_is_a_miss_and_the_rest_are_served(tmp_path, change):
    with opened(tmp_path) as cache:
        store(cache, [record(1), record(2)])
    execute(tmp_path, f"UPDATE entries SET {change} WHERE id = 1")
    with opened(tmp_path) as cache:
        assert (fetch(cache, 1), everything(cache)) == (None, [record(2)])
        settle(cache)
        assert cache.stats().damaged_reads == 2


def test_a_ruined_file_is_replaced_with_one_line_each_way(tmp_path, caplog):
    (tmp_path / "cache.db").write_bytes(b"not a database" * 100)
    with opened(tmp_path) as cache:
        wait_until(lambda: cache.stats().state == "ok")
        store(cache, [record(1)])
        assert fetch(cache, 1) == record(1)
    off, back = caplog.messages
    assert "memory only: it is damaged" in off
    assert "in service again" in back


@pytest.mark.parametrize("ending", ["purge", "write", "recover"])
def test_a_full_disk_means_memory_only_and_no_stale_row(tmp_path, ending):
    with child("full", tmp_path, ending) as process:
        *logged, seen = process.stdout.read().splitlines()
    assert json.loads(seen) == {"state": "failed", "served": [None, None]}
    assert "memory only: the disk is full" in logged[0]
    assert len(logged) == (2 if ending == "recover" else 1)
    with opened(tmp_path) as cache:
        assert everything(cache) == ([record("recovered")] if ending == "recover" else [])


def test_a_purge_is_refused_until_the_files_can_be_removed(tmp_path, monkeypatch):
    def read_only(_path):
        raise OSError("read-only file system")

    with opened(tmp_path) as cache:
        store(cache, [record(1)])
        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", read_only)
            for selector in (Selector(), Selector(tenant="a")):
                with pytest.raises(OSError, match="cannot be removed"):
                    cache.purge(selector).result()
            assert fetch(cache, 1) is None
        cache.purge(Selector(tenant="a")).result()
        assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_made_is_reported_once(tmp_path, caplog):
    (tmp_path / "file").touch()
    clock = Clock()
    with opened(tmp_path / "file" / "data", clock=clock) as cache:
        for _ in range(3):
            store(cache, [record(1)])
            clock.now += 1000
        assert (cache.stats().state, cache.stats().dropped_writes) == ("failed", 3)
    assert len(caplog.records) == 1


def test_a_newer_format_is_left_alone(tmp_path, caplog):
    with opened(tmp_path) as cache:
        cache.put(record(1))
    execute(tmp_path, "PRAGMA user_version = 2")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with opened(tmp_path) as cache:
        store(cache, [record(2)])
        assert fetch(cache, 1) is None
        assert cache.stats().state == "failed"
        with pytest.raises(OSError, match="format 2"):
            cache.purge(Selector()).result()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    (line,) = caplog.messages
    assert "format 2 and this release reads format 1" in line


def test_the_files_are_private(tmp_path):
    previous = os.umask(0)
    try:
        for _ in range(2):
            with opened(tmp_path, 8 * MB) as cache:
                store(cache, [record(1)])
                modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
            assert modes == {"cache.db": 0o600, "cache.db-wal": 0o600}
            (tmp_path / "cache.db").chmod(0o666)
    finally:
        os.umask(previous)
