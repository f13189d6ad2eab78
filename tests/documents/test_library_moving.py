"""A data folder's documents, moved into PostgreSQL, are found there as they were in memory."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from warmgate.stores.data_folder import DataFolder


@pytest.fixture
def settings(library_settings):
    return library_settings(embeds=True)


@pytest.fixture
def move(cluster, postgres, tmp_path):
    from warmgate.stores.postgres.database import Database
    from warmgate.stores.postgres.documents.moving import move_in

    async def moved():
        await (database := Database(postgres.url, cluster["name"])).open()
        try:
            return await move_in(DataFolder(tmp_path / "state"), database)
        finally:
            await database.close()

    with ThreadPoolExecutor(1) as thread:
        yield lambda: thread.submit(asyncio.run, moved()).result()


@pytest.fixture
def node(start, cluster, postgres, tmp_path):
    return lambda: start(cluster=cluster | {"postgres": postgres.url}, data_dir=str(tmp_path / "node"))


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_moved_files_keep_their_ids_and_are_not_read_again(
    start, move, node, tenant_of, embedding_upstream, tmp_path, monkeypatch
):
    assert move() == 0
    old = tenant_of(start())
    store = old.store("The car is red.", "The car is red.", "Soup needs salt.", name="notes")
    for each in (files := list(old.files.list())):
        old.embedded(store, each.id)
    members = list(old.stores.files.list(store))
    old.gateway.stop()
    before, new = contents_of(tmp_path / "state"), tenant_of(node())
    new.gateway.advance(60)
    newest = new.upload("Uploaded before the move.", purpose="evals")
    embedding_upstream.inputs.clear()
    monkeypatch.delattr("warmgate.documents.workers.pool.Workers.run")

    assert move() == 3
    assert list(new.files.list(after=newest)) == files
    assert list(new.stores.files.list(store)) == members
    assert new.texts(store, "automobile")[:2] == ["The car is red."] * 2
    assert embedding_upstream.inputs == ["automobile"]
    assert new.files.content(files[0].id).text == "Soup needs salt."
    new.files.delete(files[0].id)
    assert move() == 0
    assert list(new.files.list(after=newest)) == files[1:]
    assert contents_of(tmp_path / "state") == before


def test_the_database_ranks_as_memory_does(start, move, node, tenant_of, paragraphs, monkeypatch):
    def text(seed):
        sections = (f"## Part {at % 3}\n\n{each}" for at, each in enumerate(paragraphs(60, seed)))
        return "\n\n".join([*sections, "## 报销\n\n差旅费用应在三十天内报销。"[: 12 + 3 * seed]])

    def answers(tenant, filters):
        found = [tenant.search(store, query, **chosen) for query in queries for chosen in filters]
        return [{(hit.file_id, hit.start, hit.content[0].text): hit.score for hit in each} for each in found]

    chance, words = random.Random(0), " ".join(paragraphs(20)).split()
    queries = [" ".join(chance.sample(words, size)) for size in (1, 2, 5, 40)]
    queries += ["差旅费用怎么报销", f"{words[1]}x unheard", [words[2], words[3]]]
    filters = [{}, {"filters": {"type": "gte", "key": "seed", "value": 2}}]
    filters.append({"filters": {"type": "eq", "key": "section", "value": "Part 1"}})
    old = tenant_of(start())
    store = old.store()
    for seed in range(4):
        old.embedded(store, old.add(store, text(seed), "a.md", attributes={"seed": seed}).id)
    old.embedded(store, old.add(store, text(1), "copy.md", attributes={"seed": 9}).id)
    expected, answers_before = answers(old, filters), answers(old, filters[:2])
    old.gateway.stop()
    move()
    new = tenant_of(node())
    for found, wanted in zip(answers(new, filters), expected, strict=True):
        assert sorted(found.values()) == pytest.approx(sorted(wanted.values()), abs=1e-4)
        last = min(wanted.values()) + 1e-4  # of equals at the end, either may be cut off
        assert {place for place in wanted if wanted[place] > last} <= found.keys()

    monkeypatch.setattr("warmgate.documents.library.database_ranking.MOST_SCANNED", 0)
    monkeypatch.delattr("warmgate.stores.postgres.documents.reading.Reading.scan")  # the graph must be enough
    new.gateway.advance(301)
    pairs = list(zip(answers(new, filters[:2]), answers_before, strict=True))
    assert sum(len(found.keys() & wanted.keys()) for found, wanted in pairs) >= 0.9 * sum(
        map(len, answers_before)
    )
