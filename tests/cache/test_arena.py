import random
from array import array

import pytest

from warmgate.cache.engine import rebalancing
from warmgate.cache.engine.arena import Arena, StaleHandleError
from warmgate.cache.engine.size_classes import HEADER_BYTES, UNIT, SizeClasses, page_size_for

PAGE = 4096


def new_arena():
    return Arena(1 << 20, SizeClasses(PAGE, 1.25))


def store(arena, owner, record):
    return arena.allocate(owner, arena.classes.plan(len(record)), record)


@pytest.mark.parametrize("growth", [1.001, 1.05, 1.25, 2])
@pytest.mark.parametrize("page_size", [128, 256, 4096, 65536])
def test_a_plan_holds_its_record_without_a_chunk_to_spare(page_size, growth):
    classes = SizeClasses(page_size, growth)
    assert classes.chunk_sizes == sorted(set(classes.chunk_sizes))
    assert all(size % UNIT == 0 for size in classes.chunk_sizes)
    for length in [*range(1, 300), *range(300, 3 * page_size, 37)]:
        rooms = [classes.chunk_sizes[size_class] - HEADER_BYTES for size_class in classes.plan(length)]
        assert sum(rooms[:-1]) - 2 * UNIT < length <= sum(rooms)


def test_a_large_cache_has_classes_from_64_bytes_to_32_kilobytes():
    sizes = SizeClasses(page_size_for(256 << 20), 1.05).chunk_sizes
    assert (sizes[0], sizes[-1]) == (64, 32 * 1024)


@pytest.mark.parametrize("length", [0, 1, 52, 53, 1500, PAGE, 10 * PAGE + 7])
def test_any_range_of_a_record_reads_back(length):
    arena, rng = new_arena(), random.Random(length)
    record = rng.randbytes(length)
    handle = store(arena, 1, record)
    assert arena.read(handle, 0, length) == record
    for _ in range(50):
        start, end = sorted((rng.randint(0, length), rng.randint(0, length)))
        assert arena.read(handle, start, end) == record[start:end]


def test_a_freed_handle_is_refused_even_when_its_chunk_is_in_use_again():
    arena = new_arena()
    old = store(arena, 1, b"old")
    arena.free(old)
    with pytest.raises(StaleHandleError):
        arena.free(old)
    new = store(arena, 1, b"new")
    with pytest.raises(StaleHandleError):
        arena.read(old, 0, 3)
    assert arena.read(new, 0, 3) == b"new"


def test_an_emptied_page_serves_another_class():
    arena = new_arena()
    arena.free(store(arena, 1, b"small"))
    store(arena, 1, bytes(1000))
    assert arena.resident_bytes == PAGE


def test_a_released_page_is_used_again():
    arena = new_arena()
    for round_number in range(1000):
        handle = store(arena, 1, b"%4d" % round_number)
        assert arena.read(handle, 0, 4) == b"%4d" % round_number
        arena.free(handle)
        arena.release_spare_page()
    assert arena.resident_bytes == 0


def test_vacating_packs_every_class_and_keeps_every_record():
    arena, rng = new_arena(), random.Random(1)
    records = {owner: rng.randbytes(rng.choice([20, 300, 5000])) for owner in range(1, 300)}
    handles = memoryview(array("Q", [0, *(store(arena, owner, record) for owner, record in records.items())]))
    for owner in rng.sample(sorted(records), 200):
        arena.free(handles[owner])
        del records[owner]
    before = handles.tolist()

    while page := rebalancing.page_to_vacate(arena):
        arena.vacate(page, handles)

    assert all(free < full for free, full in zip(arena.free_chunks, arena.classes.per_page, strict=True))
    assert all(arena.read(handles[owner], 0, len(record)) == record for owner, record in records.items())
    moved = next(owner for owner in records if handles[owner] != before[owner])
    with pytest.raises(StaleHandleError):
        arena.read(before[moved], 0, 1)


def test_the_emptiest_page_is_the_one_to_vacate():
    arena = new_arena()
    handles = [store(arena, owner, bytes(1000)) for owner in range(1, 13)]
    for index in (0, 4, 5, 6):
        assert rebalancing.page_to_vacate(arena) == 0
        arena.free(handles[index])
    assert arena.chunks_used[rebalancing.page_to_vacate(arena)] == 1
