"""The chain across rotation, restarts and faults, and what `verify` finds in one that was tampered with."""

import errno
import hashlib
import json
import os
import random

import pytest

from tests.support.calling import eventually
from warmgate.cli.main import main
from warmgate.core.config.audit import AuditConfig
from warmgate.core.records import Record
from warmgate.telemetry.audit.chain import Link, files_in
from warmgate.telemetry.audit.folder import LogFolder
from warmgate.telemetry.audit.verifying import verify
from warmgate.telemetry.audit.writer import AuditWriter


def call(number):
    return Record(
        request_id=f"req_{number}", arrived=1e9, tenant="团队", api="chat", model="m", entry="m", status=200,
        outcome="miss", seconds=0.1,
    )  # fmt: skip


def opened(folder, room=10**8, **settings):
    writer = AuditWriter(LogFolder(folder), AuditConfig(log=True, **settings), lambda: 1e9, room)
    writer.open()
    writer.start()
    return writer


def write(folder, count, **settings):
    writer = opened(folder, **settings)
    writer.observe([call(number) for number in range(count)])
    writer.close()


def paths(folder):
    return [path for _, path in files_in(folder)]


def lines(folder):
    return [line for path in paths(folder) for line in path.read_bytes().splitlines()]


def records(folder):
    return list(map(json.loads, lines(folder)))


def edit(path, change):
    content = path.read_bytes().splitlines(keepends=True)
    change(content)
    path.write_bytes(b"".join(content))


@pytest.fixture
def log(tmp_path):
    """Several files, written by two runs."""
    write(tmp_path, 150, rotate_at=1000)
    write(tmp_path, 70, rotate_at=1000)
    return tmp_path


@pytest.fixture
def disk(monkeypatch):
    """While it `is_full`, a write takes a few bytes and then fails."""
    real = os.write

    def write_some(file, data):
        if not write_some.is_full or not isinstance(data, memoryview):
            return real(file, data)
        if len(data) == len(data.obj):
            return real(file, data[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    write_some.is_full = False
    monkeypatch.setattr(os, "write", write_some)
    return write_some


def test_the_chain_runs_through_files_and_restarts_and_needs_only_sha256_to_check(log):
    previous = "0" * 64
    for seq, line in enumerate(lines(log), 1):
        record = json.loads(line)
        assert (record["v"], record["seq"], record["prev"]) == (1, seq, previous)
        assert record["hash"] == (previous := hashlib.sha256(line.rpartition(b',"hash":')[0]).hexdigest())
    found = verify(log)
    assert (found.problems, found.notes, found.records, found.last) == ([], [], 224, f"224:{previous}")
    assert found.files > 3
    assert {path.stat().st_mode & 0o777 for path in log.iterdir()} == {0o600}


def test_any_one_changed_byte_is_found(log):
    chance = random.Random(1)
    for _ in range(200):
        original = (path := chance.choice(paths(log))).read_bytes()
        changed = bytearray(original)
        changed[chance.randrange(len(changed))] ^= chance.randrange(16, 256)
        path.write_bytes(changed)
        assert verify(log).problems
        path.write_bytes(original)


def test_any_removed_moved_or_repeated_line_is_found(log):
    chance = random.Random(2)
    for path in paths(log) * 10:
        original = path.read_bytes()
        at, other = (chance.randrange(original.count(b"\n")) for _ in range(2))
        changes = [
            lambda each, at=at: each.pop(at),
            lambda each, at=at, other=other: each.insert(other, each.pop(at)),
            lambda each, at=at, other=other: each.insert(other, each[at]),
        ]
        edit(path, chance.choice(changes))
        assert bool(verify(log).problems) == (path.read_bytes() != original)
        path.write_bytes(original)


def test_a_changed_record_is_named_once(log):
    path = paths(log)[0]
    path.write_bytes(path.read_bytes().replace(b'"req_4"', b'"req_x"'))
    assert verify(log).problems == [f"{path.name}, line 6: record 6 has been changed."]


def test_any_missing_file_is_found(log):
    for path in list(log.iterdir()):
        aside = path.rename(log / "aside")
        assert len(verify(log).problems) == 1
        aside.rename(path)


@pytest.mark.parametrize("removes_head", [False, True])
def test_a_restart_does_not_hide_a_cut_off_tail(log, removes_head):
    edit(paths(log)[-1], list.pop)
    assert verify(log).problems == ["The log is cut off: it ends at record 223, and head.json names 224."]
    if removes_head:
        (log / "head.json").unlink()
    write(log, 1)
    (problem,) = verify(log).problems
    assert ("head.json was missing" if removes_head else "record 224 is missing") in problem


def test_only_a_link_kept_elsewhere_finds_a_log_that_was_written_anew(log):
    last = records(log)[-1]
    kept = Link(last["seq"], last["hash"])
    assert verify(log, [kept]).problems == []
    for path in list(log.iterdir()):
        path.unlink()
    write(log, 5)
    assert verify(log).problems == []
    assert "cut off" in verify(log, [kept]).problems[0]
    write(log, 300)
    assert "rewritten" in verify(log, [kept]).problems[0]


@pytest.mark.parametrize("keep_files", [1, 3])
def test_rotation_says_what_it_removes(tmp_path, keep_files):
    write(tmp_path, 600, rotate_at=1000, keep_files=keep_files)
    found = verify(tmp_path)
    assert (found.problems, found.files) == ([], keep_files)
    assert "removed by rotation" in found.notes[0]
    paths(tmp_path)[0].unlink()
    assert verify(tmp_path).problems


@pytest.mark.parametrize("debris", [b'{"v":1,"seq":225,"pr', bytes(4096)])
def test_a_torn_last_line_is_dropped_and_recorded(log, debris):
    edit(paths(log)[-1], lambda each: each.append(debris))
    assert verify(log).problems == []
    write(log, 1)
    assert verify(log).problems == []
    assert records(log)[224]["torn_bytes"] == len(debris)


def test_a_head_that_a_crash_left_behind_is_no_problem(log):
    earlier = (log / "head.json").read_bytes()
    write(log, 5)
    (log / "head.json").write_bytes(earlier)
    write(log, 5)
    assert (verify(log).problems, verify(log).records) == ([], 238)


def test_a_copy_with_windows_line_ends_is_whole(log):
    for path in log.iterdir():
        path.write_bytes(path.read_bytes().rstrip().replace(b"\n", b"\r\n"))
    write(log, 1)
    assert verify(log).problems == []


def test_what_a_full_disk_costs_is_recorded_in_its_place(tmp_path, disk):
    writer = opened(tmp_path, room=20_000)
    disk.is_full = True
    writer.observe([call(number) for number in range(100)])
    writer.note("admin", path="/admin/reload")
    eventually(lambda: writer.describe()["error"] == "No space left on device")
    disk.is_full = False
    writer.close()
    _, *calls, loss, admin, _ = records(tmp_path)
    assert [each["request_id"] for each in calls] == [f"req_{n}" for n in range(100 - loss["lost"])]
    assert (loss["kind"], admin["kind"], writer.describe()["lost"]) == ("loss", "admin", loss["lost"])
    assert verify(tmp_path).problems == []
    assert f"{loss['lost']} records" in verify(tmp_path).notes[0]


def test_a_stop_on_a_full_disk_is_recorded_at_the_next_start(tmp_path, disk):
    writer = opened(tmp_path)
    disk.is_full = True
    writer.observe([call(1), call(2)])
    writer.close()
    disk.is_full = False
    write(tmp_path, 0)
    assert [each.get("lost") for each in records(tmp_path)] == [None, 2, None]
    assert verify(tmp_path).problems == []


def test_two_writers_cannot_share_a_folder(tmp_path):
    writer = opened(tmp_path)
    with pytest.raises(OSError, match="another gateway"):
        opened(tmp_path)
    writer.close()


def test_the_command(log, capsys):
    verify_it = ["audit", "verify", str(log)]
    assert main(verify_it) == 0
    assert main([*verify_it, "--expect", capsys.readouterr().out.split()[-1]]) == 0
    assert "The chain is whole: 224 records" in capsys.readouterr().out
    edit(paths(log)[1], lambda each: each.pop(1))
    assert main([*verify_it, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["problem_count"] == 1
    edit(paths(log)[-1], lambda each: each.append(b'{"v":2,"other":1}\n'))
    assert main(verify_it) == 1
    assert "format 2" in capsys.readouterr().err
    assert main(["audit", "verify", str(log / "none")]) == 1
    assert "no audit log" in capsys.readouterr().err
