import math
import random
import threading

import pytest

from tests.stores.disk_support import (
    MB,
    NOW,
    Clock,
    everything,
    fetch,
    key_of,
    opened,
    pages,
    record,
    settle,
    size_of,
    store,
    wait_until,
)
from warmgate.core.labels import Label, Selector
from warmgate.stores.disk_cache import DiskCache, backlog


@pytest.mark.parametrize(
    "stored",
    [
        record(1, value=b""),
        record(1, size=3 * MB),
        record(1, value=b"data: {}\n\n" * 5000),
        record(1, expires_at=math.inf, frequency=255, pinned=True),
        record(1, label=Label('t\0"\n\ud800', "模型[1m]", bytes(256))),
    ],
)
def test_a_record_survives_a_restart(tmp_path, stored):
    with opened(tmp_path) as cache:
        cache.put(stored)
    with opened(tmp_path) as cache:
        assert fetch(cache, 1) == stored
        assert cache.purge(Selector(tenant=stored.label.tenant, model="*")).result() == 1


def test_writes_reach_the_disk_unasked(tmp_path):
    with opened(tmp_path) as cache:
        cache.put(record(1))
        wait_until(lambda: cache.stats().entries)
        assert record(1).value in (tmp_path / "cache.db-wal").read_bytes()


def test_streams_are_stored_compressed(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, (record(index, value=b"data: {}\n\n" * 10_000) for index in range(100)))
    assert size_of(tmp_path) < MB // 2


def test_a_get_sees_queued_work_in_order(tmp_path):
    cache = DiskCache(tmp_path, 64 * MB, Clock())
    cache.put(record("before"))
    purged = cache.purge(Selector(tenant="a"))
    cache.put(record("after"))
    answers = [cache.get(key_of(name)) for name in ("before", "after")]
    assert not purged.cancel()
    cache.close()
    assert [answer.result() for answer in answers] == [None, record("after")]
    assert purged.result() == 1


def test_a_get_goes_ahead_of_a_large_purge(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, [record("kept", tenant="b"), *(record(index) for index in range(5000))])
    cache, order = DiskCache(tmp_path, 64 * MB, Clock()), []
    cache.purge(Selector(tenant="a")).add_done_callback(lambda done: order.append(done.result()))
    for name in (4999, "kept"):
        cache.get(key_of(name)).add_done_callback(lambda done: order.append(done.result()))
    cache.close()
    assert order == [None, record("kept", tenant="b"), 5000]


@pytest.mark.parametrize("selector", [Selector(), Selector(tenant="a"), Selector(prefix=b"12345678")])
def test_purged_values_leave_the_files(tmp_path, selector):
    doomed = [record(index, size=size) for index, size in enumerate([100, 1000, 50_000] * 20)]
    with opened(tmp_path) as cache:
        store(cache, doomed)
        assert cache.purge(selector).result() == len(doomed)
        left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(each.value[:32] in left or each.value[-32:] in left for each in doomed)


def test_a_closed_cache_answers_at_once(tmp_path):
    with opened(tmp_path) as cache:
        cache.put(record(1))
    assert (cache.stats().state, fetch(cache, 1), everything(cache)) == ("closed", None, [])
    with pytest.raises(OSError, match="closed"):
        cache.purge(Selector()).result()


def test_hottest_gives_pinned_then_used_then_newest(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, [record(index) for index in range(6)])
        cache.note_use(
            [(key_of(1), NOW, 3), (key_of(2), NOW + 1, 3), (key_of(3), NOW, 9), (key_of(7), NOW, 1)]
        )
        assert cache.set_pinned(Selector(key=key_of(0)), True).result() == 1
        cache.note_use([(key_of(0), NOW, 1)])
    with opened(tmp_path) as cache:
        assert [each.key for each in everything(cache)] == [key_of(index) for index in (0, 3, 2, 1, 5, 4)]


def test_pages_are_bounded_in_records_and_bytes(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, [record(index, size=100_000 if index < 40 else 10, frequency=1) for index in range(900)])
        found = list(pages(cache))
    assert sum(map(len, found)) == 900
    assert max(map(len, found)) <= 256
    assert max(sum(len(each.value) for each in page) for page in found) <= MB + 100_000


def test_list_describes_up_to_the_limit(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, [record(index, size=index, tenant="ab"[index % 2]) for index in range(20)])
        listed = cache.list(Selector(tenant="b"), 3).result()
    assert [(each.key, each.size) for each in listed] == [(key_of(index), index) for index in (1, 3, 5)]


@pytest.mark.parametrize("size", [50, 1000, 100_000])
def test_the_files_stay_within_the_budget(tmp_path, size):
    budget, largest = 8 * MB, 0
    names = range(3 * budget // (size + 150))
    with opened(tmp_path, budget) as cache:
        for start in range(0, len(names), step := len(names) // 20):
            store(cache, (record(name, value=random.randbytes(size)) for name in names[start : start + step]))
            largest = max(largest, size_of(tmp_path))
        assert fetch(cache, names[-1])
        assert fetch(cache, names[0]) is None
        assert cache.stats().dropped_writes == 0
    assert 0.8 * budget < largest <= budget + MB


def test_a_lowered_budget_shrinks_the_file(tmp_path):
    with opened(tmp_path) as cache:
        store(cache, (record(index) for index in range(10_000)))
    with opened(tmp_path, 4 * MB) as cache:
        settle(cache)
    assert size_of(tmp_path) <= 4 * MB
    with opened(tmp_path, 4 * MB) as cache:
        assert fetch(cache, 9999) == record(9999)


def test_expired_rows_go_before_live_ones(tmp_path):
    clock = Clock()
    with opened(tmp_path, 4 * MB, clock) as cache:
        store(cache, (record(index, ttl=3600 if index < 500 else 60) for index in range(2700)))
        clock.now += 70
        store(cache, (record(index) for index in range(3000, 5000)))
        assert all(fetch(cache, index) for index in range(500))


def test_pinned_and_hot_rows_outlast_cold_ones(tmp_path):
    with opened(tmp_path, 4 * MB) as cache:
        store(cache, [record("pinned", pinned=True), record("hot"), record("cold")])
        cache.note_use([(key_of("hot"), NOW, 2)])
        store(cache, (record(index) for index in range(4500)))
        assert [bool(fetch(cache, name)) for name in ("pinned", "hot", "cold")] == [True, True, False]
        store(cache, (record(index) for index in range(5000, 12_000)))
        assert [bool(fetch(cache, name)) for name in ("pinned", "hot")] == [True, False]


def test_writes_are_dropped_while_pins_fill_the_budget(tmp_path):
    with opened(tmp_path, 2 * MB) as cache:
        store(cache, (record(index, pinned=True) for index in range(3000)))
        assert fetch(cache, 0)
        assert cache.stats().dropped_writes == 3000 - cache.stats().entries > 0
        cache.set_pinned(Selector(), False)
        store(cache, [record("new", size=100_000)])
        assert fetch(cache, "new")


def test_the_filter_stays_accurate_and_small_under_churn(tmp_path):
    with opened(tmp_path, 4 * MB) as cache:
        store(cache, (record(0, size=1)._replace(key=key_of(index)) for index in range(150_000)))
        false_positives = sum(cache.might_hold(key_of(-index)) for index in range(1, 10_001))
        assert false_positives < 200
        assert all(cache.might_hold(key_of(index)) for index in range(140_000, 150_000))
        assert 0 < cache.footprint() < MB


def test_every_key_may_be_held_until_the_filter_is_built(tmp_path):
    with opened(tmp_path) as cache:
        cache.put(record(1))
    cache = DiskCache(tmp_path, 64 * MB, Clock())
    assert cache.might_hold(key_of(2))
    cache.start()
    wait_until(lambda: not cache.might_hold(key_of(2)))
    assert cache.might_hold(key_of(1))
    cache.close()


@pytest.mark.parametrize("flood", [0, 100])
def test_a_dropped_overwrite_takes_the_older_value_with_it(tmp_path, flood):
    with opened(tmp_path) as cache:
        cache.put(record("old"))
    cache = DiskCache(tmp_path, 64 * MB, Clock())
    for _ in range(flood):
        cache.put(record("flood", value=bytes(MB)))
    cache.put(record("old", value=bytes(2 * MB if flood else 20 * MB)))
    answer = cache.get(key_of("old"))
    cache.close()
    assert answer.result() is None
    assert cache.stats().dropped_writes > flood // 2
    with opened(tmp_path) as cache:
        assert fetch(cache, "old") is None


def test_too_many_dropped_overwrites_discard_the_files(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_MARKERS", 3)
    with opened(tmp_path) as cache:
        store(cache, (record(index) for index in range(9)))
    cache = DiskCache(tmp_path, 64 * MB, Clock())
    for index in range(9):
        cache.put(record(index, value=bytes(20 * MB)))
    cache.close()
    with opened(tmp_path) as cache:
        assert everything(cache) == []


def test_full_queues_refuse_instead_of_growing(tmp_path):
    cache = DiskCache(tmp_path, 64 * MB, Clock())
    reads = [cache.get(key_of(1)) for _ in range(backlog.MAX_READS + 1)]
    lists = [cache.list(Selector(), 1) for _ in range(backlog.MAX_JOBS)]
    assert [read.done() for read in reads[-2:]] == [False, True]
    with pytest.raises(OSError, match="busy"):
        cache.purge(Selector()).result()
    cache.close()
    assert all(future.done() for future in reads + lists)
    assert "warmgate-disk" not in [thread.name for thread in threading.enumerate()]
