"""Every place for documents keeps the same promises."""

import asyncio
import random
import secrets
from contextlib import AsyncExitStack, nullcontext

import pytest
from msgspec.structs import replace

from warmgate.stores.documents.local import LocalStorage
from warmgate.stores.documents.records import Chunking, FileRecord, MemberRecord, StoreRecord
from warmgate.stores.documents.shared_folder import SharedFolder
from warmgate.stores.documents.storage import ORIGINAL, Part

TENANT = "法务\x00team"
FILE = FileRecord("file-1", "a\x00.txt", "assistants", 3, "c1", 0)
PART, INDEX = Part(TENANT, "c1", ORIGINAL), Part(TENANT, "c1", "index-1")
everywhere = pytest.mark.parametrize("connect", ["alone", "workers", "postgres"], indirect=True)
where_shared = pytest.mark.parametrize("connect", ["workers", "postgres"], indirect=True)


@pytest.fixture
async def connect(request, tmp_path):
    """Each call gives the storage as one more process has it."""
    schema = f"test_{secrets.token_hex(6)}"
    url = request.getfixturevalue("postgres").url if request.param == "postgres" else None

    async def opened():
        node, folder = secrets.token_hex(4), tmp_path / "documents"
        if url is None:
            storage = LocalStorage(folder) if request.param == "alone" else SharedFolder(folder, node)
        else:
            from warmgate.stores.postgres.database import Database
            from warmgate.stores.postgres.documents.storage import PostgresStorage
            from warmgate.stores.postgres.documents.tables import Tables

            await (database := Database(url, schema)).open()
            stack.push_async_callback(database.close)
            storage = PostgresStorage(Tables(database), node)
        stack.push_async_callback(storage.close)
        return storage

    async with AsyncExitStack() as stack:
        yield opened


def held(storage, tenant=TENANT):
    return storage.hold(tenant) if hasattr(storage, "hold") else nullcontext()


async def commit(storage, put=(), drop=(), kept=None, parts=None, tenant=TENANT):
    async with held(storage, tenant):
        for part, data in (parts or {}).items():
            await storage.write(part, data)
        return await storage.commit(tenant, put, drop, kept or {})


@everywhere
async def test_records_come_back_under_their_tenant(connect):
    storage = await connect()
    assert (await storage.is_in_use(), await storage.load()) == (False, {})
    store = StoreRecord("vs_1", "名\x00", 1, 2)
    member = MemberRecord("vs_1", "file-1", "p", 0, Chunking(), {"on": True})
    await commit(storage, [FILE, store, member])
    await commit(storage, [store], tenant="other")
    await commit(storage, [renamed := replace(FILE, filename="b")], [member])
    loaded = await (again := await connect()).load()
    assert await again.is_in_use()
    assert sorted(loaded[TENANT], key=lambda each: each.key) == [renamed, store]
    assert loaded["other"] == [store]


@everywhere
async def test_a_part_of_any_size_is_written_over_whole(connect):
    storage = await connect()
    for size in (2_500_000, 2**20, 1, 0):
        data = random.Random(size).randbytes(size)
        await commit(storage, [FILE], parts={PART: memoryview(data)})
        assert await storage.read(PART) == data
    assert await storage.read(INDEX) is None


@everywhere
async def test_vectors_belong_to_a_tenant_a_space_and_a_part(connect):
    storage, wide = await connect(), bytes(range(256)) * 16
    await commit(storage, [FILE], parts={PART: b"abc", INDEX: b"def"})
    for space, vectors in (("old", {b"a": b"\1\2"}), ("new", {b"a": wide, b"b": bytes(2)})):
        async with held(storage):
            await storage.add_vectors(INDEX, space, vectors)
    assert await storage.vectors(TENANT, "new", [b"b", b"c", b"a"]) == [bytes(2), None, wide]
    assert await storage.vectors(TENANT, "old", [b"a"]) == [None]
    assert await storage.vectors("other", "new", [b"a"]) == [None]
    await commit(storage, kept={"c1": {ORIGINAL}})
    assert await storage.vectors(TENANT, "new", [b"a"]) == [None]
    assert (await storage.read(PART), await storage.read(INDEX)) == (b"abc", None)
    await commit(storage, drop=[FILE], kept={"c1": set()})
    assert await storage.read(PART) is None


@everywhere
async def test_an_upload_that_got_no_record_does_not_stay(connect):
    storage = await connect()

    async def upload():
        async with held(storage):
            await storage.write(PART, b"abc")
            raise LookupError

    with pytest.raises(LookupError):
        await upload()
    await (again := await connect()).load()
    assert await again.read(PART) is None


@where_shared
async def test_a_process_that_starts_spares_an_upload_under_way(connect):
    writer, starter = await connect(), await connect()
    async with writer.hold(TENANT):
        await writer.write(PART, b"abc")
        loading = asyncio.create_task(starter.load())
        await asyncio.wait([loading], timeout=0.1)
        await writer.commit(TENANT, [FILE], (), {})
    await loading
    assert await starter.read(PART) == b"abc"


@where_shared
async def test_writers_that_start_together_take_turns(connect):
    async def write(storage):
        steps = []
        for _ in range(5):
            async with storage.hold(TENANT) as before:
                await asyncio.sleep(0.001)
                steps.append((before, await storage.commit(TENANT, [FILE], (), {})))
        return steps

    storages = [await connect() for _ in range(3)]
    steps = sorted(step for each in await asyncio.gather(*map(write, storages)) for step in each)
    assert [before for before, _ in steps] == [0, *(after for _, after in steps[:-1])]
    assert await storages[0].revisions() == {TENANT: steps[-1][1]}


@where_shared
async def test_changes_come_from_the_log_and_else_whole(connect):
    writer, reader = await connect(), await connect()
    stays, new = replace(FILE, id="file-2"), replace(FILE, id="file-3")
    first = await commit(writer, [FILE, stays])
    last = await commit(writer, [new], [FILE])
    assert await reader.changes(TENANT, first) == (last, [new], {"file-1", "file-3"})
    assert (await reader.changes(TENANT, first - 1)).keys is None  # as after a restore from a backup
    await writer.trim_log(0)
    revision, records, keys = await reader.changes(TENANT, first)
    assert (revision, set(records), keys) == (last, {stays, new}, None)


@where_shared
async def test_a_claim_holds_until_it_is_released_or_runs_out(connect):
    first, second = await connect(), await connect()
    assert [await each.claim("job", 600) for each in (first, second, first)] == [True, False, True]
    await second.release("job")
    assert (await first.is_claimed("job"), await second.is_claimed("job")) == (False, True)
    await first.release("job")
    assert await second.claim("job", -1)
    assert [await each.claim("job", 600) for each in (first, second)] == [True, False]
