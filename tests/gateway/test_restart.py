"""The cache across restarts, and with a disk that is larger than memory or is damaged."""

import os

import pytest

from tests.support.calling import ADMIN, HIT, MISS, eventually
from tests.support.samples import ask, completion
from warmgate import SetupError

ONLY = {"cache-control": "only-if-cached"}
SMALL = {"memory": "1MB"}


def fill(gateway, upstream, count):
    upstream.script = lambda turn: turn.reply(completion(os.urandom(1500).hex()))
    return [gateway.post(ask(str(number))).body for number in range(count)]


def in_memory(gateway, **selection):
    listed = gateway.admin("list", {"limit": 10_000, **selection})["entries"]
    return [entry for entry in listed if entry["tier"] == "memory"]


def opening(text):
    return {"prefix": ask(text)["messages"]}


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_outlives_a_restart_but_not_its_ttl(start, stream):
    gateway = start()
    first = gateway.post(ask(stream=stream))
    gateway.stop()
    gateway = start({"now": 60.0})
    again = gateway.post(ask(stream=stream))
    assert (again.cache, again.body, again.headers["age"]) == (HIT, first.body, "60")
    gateway.stop()
    assert start({"now": 3601.0}).post(ask(stream=stream)).cache == MISS


def test_changes_to_the_configuration_apply_to_what_was_stored(start):
    gateway = start()
    gateway.post(ask())
    gateway.stop()
    for sections, status in (
        ({"models": {"m": {"targets": [{"upstream": "main", "model": "another"}]}}}, 504),
        ({"cache": {"ttl": "30s"}}, 504),
        ({"cache": {"ttl": "2h"}}, 200),
    ):
        gateway = start({"now": 60.0}, **sections)
        assert gateway.post(ask(), headers=ONLY).status == status
        gateway.stop()


def test_without_persist_no_answer_is_written(start, settings):
    gateway = start(cache={"persist": False})
    gateway.post(ask())
    gateway.stop()
    assert not list(settings["data_dir"].glob("cache*"))


@pytest.mark.parametrize("persist", [True, False])
def test_a_purge_is_not_undone_by_a_restart_even_if_the_disk_tier_was_off(start, persist):
    gateway = start()
    for text in "ab":
        gateway.post(ask(text))
    gateway.stop()
    gateway = start(cache={"persist": persist})
    gateway.admin("purge", opening("a"))
    gateway.stop()
    gateway = start()
    assert [gateway.post(ask(text)).cache for text in "ab"] == [MISS, HIT]


@pytest.mark.parametrize("policy", ["adaptive", "lru", "lru-k-lfu", "s3-fifo"])
def test_what_memory_evicts_the_disk_serves(start, upstream, policy):
    gateway = start(cache={**SMALL, "policy": policy})
    bodies = fill(gateway, upstream, 400)
    assert [gateway.post(ask(str(number))).body for number in range(400)] == bodies
    stats = gateway.admin("stats")
    assert (upstream.calls, stats["disk"]["hits"] > 100) == (400, True)
    assert stats["memory"]["used_bytes"] <= stats["memory"]["max_bytes"] < 1024 * 1024
    assert gateway.admin("purge") == {"purged": 400}
    assert gateway.admin("list") == {"entries": []}


def test_pinned_and_hot_entries_are_loaded_first(start, upstream):
    gateway = start()
    fill(gateway, upstream, 600)
    assert gateway.admin("pin", opening("1")) == {"pinned": 1}
    gateway.post(ask("1"), headers={"cache-control": "no-cache"})
    for _ in range(3):
        for number in (2, *range(500, 570)):
            gateway.post(ask(str(number)))
    gateway.stop()

    gateway = start(cache=SMALL)
    assert eventually(lambda: in_memory(gateway, **opening("2")))
    assert [entry["pinned"] for entry in in_memory(gateway, **opening("1"))] == [True]
    assert in_memory(gateway, **opening("3")) == []
    for number in range(600, 1000):
        gateway.post(ask(str(number)))
    assert in_memory(gateway, **opening("1"))
    assert gateway.admin("pin", {"pinned": False, **opening("1")}) == {"unpinned": 1}


def test_a_purge_during_the_warm_start_holds(start, upstream):
    gateway = start()
    fill(gateway, upstream, 1500)
    gateway.stop()
    gateway = start()
    gateway.admin("purge", {"model": "m"})
    gateway.settle()
    assert gateway.admin("stats")["memory"]["entries"] == 0


def test_idle_conversations_are_pruned_from_memory(start):
    gateway = start(cache={"prune_idle": "10m", "persist": False})
    for text in ("idle", "busy", "pinned"):
        gateway.post(ask(text))
    gateway.admin("pin", opening("pinned"))
    for _ in range(8):
        gateway.advance(200)
        gateway.post(ask("busy"))
    assert [gateway.post(ask(text)).cache for text in ("idle", "busy", "pinned")] == [MISS, HIT, HIT]


def test_a_damaged_file_costs_its_entries_and_is_logged_once(start, settings, caplog):
    gateway = start()
    gateway.post(ask())
    gateway.stop()
    (settings["data_dir"] / "cache.db").write_bytes(b"junk" * 9000)
    gateway = start()
    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, HIT]
    eventually(lambda: "in service again" in caplog.text)
    assert caplog.text.count("it is damaged") == 1


def test_a_newer_file_is_left_alone_and_no_purge_is_acknowledged(start, settings):
    gateway = start()
    gateway.post(ask())
    gateway.stop()
    file = settings["data_dir"] / "cache.db"
    newer = file.read_bytes()[:63] + b"\2" + file.read_bytes()[64:]
    file.write_bytes(newer)
    gateway = start()
    assert [gateway.post(ask()).cache for _ in range(2)] == [MISS, HIT]
    refused = gateway.post({}, "/admin/cache/purge", ADMIN)
    assert (refused.status, "format 2" in refused.message) == (503, True)
    assert file.read_bytes() == newer


def test_a_second_gateway_on_the_folder_is_refused(start, gateway):
    with pytest.raises(SetupError, match=f"Another gateway at {gateway.url} is using the data folder"):
        start()
    assert gateway.post(ask()).status == 200


def test_a_pin_on_an_entry_that_only_the_disk_holds_survives_a_refresh(start, upstream):
    gateway = start(cache={**SMALL, "policy": "lru"})
    fill(gateway, upstream, 400)
    assert (in_memory(gateway, **opening("0")), gateway.admin("pin", opening("0"))) == ([], {"pinned": 1})
    gateway.post(ask("0"), headers={"cache-control": "no-cache"})
    assert [entry["pinned"] for entry in gateway.admin("list", opening("0"))["entries"]] == [True]


def test_a_pin_during_the_warm_start_holds(start, upstream):
    gateway = start()
    fill(gateway, upstream, 1500)
    gateway.stop()
    gateway = start()
    assert gateway.admin("pin") == {"pinned": 1500}
    assert gateway.admin("stats")["memory"]["pinned"] == 1500
