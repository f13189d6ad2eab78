"""Nothing is parsed, embedded or searched twice, and a new revision shows as a whole."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calling import HIT, MISS, eventually
from warmgate.documents.library.shared_work import SharedWork


@pytest.fixture
def tenant(embedding_library):
    return embedding_library.tenant()


@pytest.fixture
def inputs(embedding_library):
    embedding_library.upstream.inputs.clear()
    return embedding_library.upstream.inputs


@pytest.fixture
def jobs(monkeypatch):
    """The names of the jobs that go to worker processes."""
    from warmgate.documents.workers.pool import Workers

    names, run = [], Workers.run

    def noted(workers, job, *arguments):
        names.append(job.__name__)
        return run(workers, job, *arguments)

    monkeypatch.setattr(Workers, "run", noted)
    return names


def embedded(tenant, store, text, **fields):
    file = tenant.add(store, text, **fields)
    tenant.embedded(store, file.id)
    return file


def test_the_same_bytes_are_read_once_for_each_tenant(tenant, embedding_library, inputs, jobs, paragraphs):
    text = "\n\n".join(paragraphs(30))
    first = embedded(tenant, tenant.store(), text)
    assert (jobs, len(inputs)) == (["parse_file", "index_file"], first.chunks)

    again = tenant.stores.files.create(tenant.store(), file_id=tenant.upload(text, "copy.txt"))
    assert (again.status, again.vectors) == ("completed", "completed")
    assert (len(jobs), len(inputs)) == (2, first.chunks)

    other = embedding_library.tenant()
    embedded(other, other.store(), text)
    assert (len(jobs), len(inputs)) == (4, 2 * first.chunks)

    embedded(tenant, tenant.store(), text, chunking_strategy={"type": "window"})
    assert jobs[4:] == ["index_file"]


def test_a_copy_outlives_its_original(tenant):
    store = tenant.store()
    first, copy = (embedded(tenant, store, "The car is red.").id for _ in range(2))
    tenant.files.delete(first)
    assert [each.file_id for each in tenant.search(store, "automobile")] == [copy]


def test_a_search_is_remembered_until_the_store_changes(tenant, embedding_library, monkeypatch):
    from warmgate.documents.library.searches import Searches

    def on_each_node(query):
        return [tenant.search(store, query) for _ in range(2)]

    made, search = [], Searches._search
    monkeypatch.setattr(Searches, "_search", lambda own, *given: made.append(own) or search(own, *given))
    store = tenant.store()
    embedded(tenant, store, "Red wine.")
    assert on_each_node("red wine") == on_each_node(" ＲＥＤ  Wine ")
    assert len(made) == (nodes := len(set(made)))
    embedded(tenant, store, "Red wine is sold out.")
    assert list(map(len, on_each_node("red wine"))) == [2, 2]
    assert len(made) == 2 * nodes
    embedding_library.gateway.advance(301)
    on_each_node("red wine")
    assert len(made) == 3 * nodes


@pytest.mark.parametrize("status", [400, 404])
def test_words_are_searchable_while_the_embedder_is_down(tenant, embedding_library, monkeypatch, status):
    upstream, store = embedding_library.upstream, tenant.store()
    calls = upstream.calls
    with monkeypatch.context() as patch:
        patch.setattr(upstream, "script", lambda turn: turn.reply({"error": {"message": "No such"}}, status))
        file = tenant.add(store, "The car is red.")
        eventually(lambda: upstream.calls > calls)
        assert tenant.texts(store, "car") == ["The car is red."]
        assert tenant.texts(store, "automobile") == []
        assert tenant.member(store, file.id).vectors == "in_progress"
    embedding_library.gateway.advance(60)
    tenant.embedded(store, file.id)
    assert tenant.texts(store, "automobile") == ["The car is red."]


def test_a_text_that_the_embedder_refuses_costs_only_its_own_vector(tenant, embedding_library, monkeypatch):
    upstream, store = embedding_library.upstream, tenant.store()

    def fussy(turn):
        if b"Filler" in turn.body:
            turn.reply({"error": {"message": "Not this one"}}, 400)
        else:
            upstream.answer(turn)

    monkeypatch.setattr(upstream, "script", fussy)
    embedded(tenant, store, "Filler words go here. " * 300 + "\n\n" + "The car is red. " * 300)
    assert "The car is red." in tenant.texts(store, "automobile")[0]


def test_cutting_by_similarity_uses_the_embedder(tenant, inputs):
    text, store = "The car is red. " * 60 + "Soup needs more salt. " * 60, tenant.store()
    file = embedded(tenant, store, text, chunking_strategy={"type": "similarity"})
    assert file.chunks > 1
    assert len(inputs) == len(set(inputs))
    assert "salt" in tenant.texts(store, "soup")[0]


@pytest.mark.parametrize("seed", range(6))
def test_an_edited_paragraph_embeds_at_most_four_chunks(tenant, inputs, paragraphs, seed):
    parts, store = paragraphs(120, seed), tenant.store()
    old = embedded(tenant, store, "\n\n".join(parts), attributes={"team": "hr"})
    assert old.chunks > 20
    inputs.clear()
    parts[seed * 20] += " This sentence about a quokka is new." * (seed + 1)
    new = embedded(tenant, store, "\n\n".join(parts), replaces=old.id)
    assert 1 <= len(inputs) <= 4
    assert [(each.id, each.attributes) for each in tenant.stores.files.list(store)] == [
        (new.id, {"team": "hr"})
    ]
    assert "quokka" in tenant.texts(store, "quokka")[0]


def test_a_reader_sees_one_revision_at_a_time(tenant, paragraphs):
    store, seen = tenant.store(), []

    def revision(number):
        return "\n\n".join(f"Edition {number}. {each}" for each in paragraphs(20))

    def revise(file):
        for number in range(1, 6):
            file = tenant.add(store, revision(number), replaces=file).id
        return file

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(revise, tenant.add(store, revision(0)).id)
        while not writer.done():
            seen.append({each.file_id for each in tenant.search(store, "edition", max_num_results=50)})
    assert {len(files) for files in seen} == {1}
    assert (order := [min(files) for files in seen]) == sorted(order)
    assert {each.file_id for each in tenant.search(store, "edition")} == {writer.result()}


def test_a_revision_that_fails_leaves_the_old_one(tenant):
    store = tenant.store()
    old = embedded(tenant, store, "The price is 10.")
    new = tenant.add(store, b"%PDF-1.7 cut", "price.pdf", replaces=old.id)
    assert (new.status, new.vectors) == ("failed", "off")
    assert tenant.texts(store, "price") == ["The price is 10."]


def test_an_answer_from_an_old_revision_is_not_served_again(tenant, embedding_library):
    store = tenant.store()
    tools = [{"type": "file_search", "vector_store_ids": [store]}]
    question = {"model": "m", "messages": [{"role": "user", "content": "What is the price?"}], "tools": tools}
    old = embedded(tenant, store, "The price is 10.")
    assert [tenant.gateway.post(question, headers=tenant.headers).cache for _ in range(2)] == [MISS, HIT]
    embedded(tenant, store, "The price is 12.", replaces=old.id)
    assert tenant.gateway.post(question, headers=tenant.headers).cache == MISS
    assert b"The price is 12." in embedding_library.upstream.posts[-1].body


async def test_work_that_has_just_ended_is_not_shared():
    shared, ended = SharedWork(), asyncio.Event()

    async def old():
        ended.set()
        return "old"

    first = asyncio.create_task(shared.result("key", old))
    await ended.wait()
    assert await shared.result("key", lambda: asyncio.sleep(0, "new")) == "new"
    assert await first == "old"
