"""What is kept on disk: quotas, restarts, crashes and deletion."""

import errno
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import openai
import pytest
import yaml

from tests.documents.changing import change_at_random
from tests.support import samples
from tests.support.calling import eventually
from warmgate.core.errors import SetupError


@pytest.fixture
def settings(library_settings):
    return library_settings()


def holders(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_an_unused_library_loads_and_creates_nothing(gateway, tmp_path):
    assert gateway.post({"model": "m", "messages": []}).status == 200
    assert not (tmp_path / "state" / "documents").exists()
    code = "import sys, warmgate.app.serving; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "pypdfium2", "lxml", "warmgate.documents.parsing"}.isdisjoint(loaded.split())


def test_without_the_extra_the_error_says_what_to_install(gateway, monkeypatch):
    monkeypatch.setattr("warmgate.documents.library.library.has_extra", lambda: False)
    reply = gateway.get("/v1/files")
    assert reply.status == 501
    assert "warmgate[documents]" in reply.message


def test_quotas_refuse_until_something_is_deleted(start, tenant_of):
    quotas = {"disk": "1MB", "files": 2, "stores": 1, "store_files": 1}
    tenant = tenant_of(start(documents={"per_tenant": quotas, "workers": 1}))

    def refused(key):
        return pytest.raises(openai.BadRequestError, match=rf"documents\.per_tenant\.{key}`")

    large = tenant.upload(b"a" * 700_000, purpose="batch")
    with refused("disk"):
        tenant.upload(b"b" * 700_000)
    store = tenant.store("Some words.")
    with refused("files"):
        tenant.upload("A third.")
    with refused("stores"):
        tenant.store()
    with refused("store_files"):
        tenant.stores.files.create(store, file_id=large)
    tenant.files.delete(large)
    (old,) = tenant.stores.files.list(store)
    too_long = tenant.add(store, "Many words. " * 60_000, replaces=old.id)
    assert "documents.per_tenant.disk" in too_long.last_error.message
    assert tenant.texts(store, "words") == ["Some words."]


def test_a_deleted_file_leaves_no_text_on_disk(
    start, library_settings, embedding_upstream, tenant_of, tmp_path
):
    def quoting(turn):
        if turn.target == samples.CHAT:
            turn.reply(samples.completion("It is zebrawood [1]."))
        else:
            embedding_upstream.answer(turn)

    embedding_upstream.script, folder = quoting, tmp_path / "state"
    gateway = start(**library_settings(embeds=True))
    tenant = tenant_of(gateway)
    store = tenant.store("Another table.")
    file = tenant.add(store, "The table is zebrawood.", "zebrawood.txt", attributes={"wood": "zebrawood"}).id
    tenant.embedded(store, file)
    tools = [{"type": "file_search", "vector_store_ids": [store]}]
    question = [{"role": "user", "content": "What is the table?"}]
    tenant.sdk.chat.completions.create(model="m", messages=question, tools=tools)
    gateway.stop()
    assert {"original", "catalog.sqlite", "cache.db"} <= set(holders(folder, "zebrawood"))

    tenant = tenant_of(start(**library_settings(embeds=True)))
    tenant.files.delete(file)
    assert holders(folder, "zebrawood") == []
    assert tenant.texts(store, "zebrawood table") == ["Another table."]
    with closing(sqlite3.connect(folder / "documents" / "catalog.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM vectors").fetchone() == (1,)


def test_work_goes_on_after_a_kill(serve, home, library_settings, embedding_upstream, tenant_of, paragraphs):
    (home / "warmgate.yaml").write_text(yaml.safe_dump(library_settings(embeds=True)))
    first, texts = serve(), ["\n\n".join([f"Marker{seed}.", *paragraphs(60, seed)]) for seed in range(12)]
    tenant = tenant_of(first)
    store = tenant.store()
    done = tenant.add(store, texts[0]).id
    tenant.embedded(store, done)
    paid_for = set(embedding_upstream.inputs)
    files = [tenant.upload(text, purpose="evals") for text in texts[1:]]
    batch = tenant.stores.file_batches.create(store, file_ids=files)
    first.process.kill()
    first.process.wait()
    assert batch.status == "in_progress"

    embedding_upstream.inputs.clear()
    tenant = tenant_of(serve())
    assert tenant.stores.file_batches.poll(batch.id, vector_store_id=store).file_counts.completed == len(
        files
    )
    for seed, file in enumerate([done, *files]):
        tenant.embedded(store, file)
        assert tenant.files.content(file).text == texts[seed]
        assert file in [each.file_id for each in tenant.search(store, f"marker{seed}")]
    assert paid_for.isdisjoint(embedding_upstream.inputs)


def test_a_cancelled_batch_adds_nothing(start, library_settings, embedding_upstream, tenant_of):
    tenant = tenant_of(start(**library_settings(embeds=True)))
    store, file = tenant.store(), tenant.upload("The car is red. Soup needs salt.")
    embedding_upstream.hold()
    batch = tenant.stores.file_batches.create(
        store, file_ids=[file], chunking_strategy={"type": "similarity"}
    )
    turn = embedding_upstream.next_turn()
    cancelled = tenant.stores.file_batches.cancel(batch.id, vector_store_id=store)
    assert (cancelled.status, cancelled.file_counts.cancelled) == ("cancelled", 1)
    embedding_upstream.script = embedding_upstream.answer
    embedding_upstream.answer(turn)
    tenant.add(store, "A blue car.")
    assert tenant.texts(store, "car") == ["A blue car."]


def test_a_reload_brings_vectors_for_the_languages_named(
    gateway, library_settings, embedding_upstream, tenant_of
):
    tenant = tenant_of(gateway)
    store = tenant.store("The car is red.", "这辆汽车是红色的。")
    assert tenant.texts(store, "automobile") == []
    documents = {"workers": 3, "embedder_languages": ["en"]}
    reply = gateway.reload(**library_settings(embeds=True) | {"documents": documents})
    assert reply.json["needs_restart"] == ["documents.workers"]
    eventually(lambda: {each.vectors for each in tenant.stores.files.list(store)} == {"completed"})
    assert tenant.texts(store, "automobile") == ["The car is red."]
    assert tenant.texts(store, "汽车") == ["这辆汽车是红色的。"]
    assert embedding_upstream.inputs == ["The car is red.", "automobile"]


def test_damaged_and_outdated_parts_are_made_anew(start, tenant_of, tmp_path, monkeypatch):
    gateway, contents = start(), tmp_path / "state" / "documents" / "contents"
    store = tenant_of(gateway).store("Some words.")
    gateway.stop()
    (index,), (parse,) = contents.glob("*/index-*"), contents.glob("*/parsed-*")
    whole = index.read_bytes()
    index.write_bytes(whole[:20] + bytes(8) + whole[28:])
    parse.write_bytes(parse.read_bytes().replace(b"Some", b"Sore"))
    gateway = start()
    assert tenant_of(gateway).texts(store, "words") == ["Some words."]
    gateway.stop()

    monkeypatch.setattr("warmgate.documents.library.names.PARSER_VERSION", -1)
    assert tenant_of(start()).texts(store, "words") == ["Some words."]
    eventually(lambda: not index.exists() and not parse.exists())


def test_a_newer_format_is_refused_and_left_alone(start, tenant_of, tmp_path):
    gateway, folder = start(), tmp_path / "state" / "documents"
    tenant_of(gateway).upload("Some words.", purpose="evals")
    gateway.stop()
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match=r"format 2.*upgrade"):
        start()
    assert holders(folder, "Some words.") == ["original"]


def test_a_stored_response_keeps_no_passage(start, embedding_upstream, tenant_of, tmp_path):
    tenant = tenant_of(start(upstreams={"main": {"url": embedding_upstream.url, "apis": ["chat"]}}))
    store = tenant.store()
    file = tenant.add(store, "The table is zebrawood.").id
    tools, include = [{"type": "file_search", "vector_store_ids": [store]}], ["file_search_call.results"]
    response = tenant.sdk.responses.create(model="m", input="Which table?", tools=tools, include=include)
    assert "zebrawood" in response.to_json()
    assert tenant.sdk.responses.retrieve(response.id).output_text == response.output_text
    tenant.files.delete(file)
    assert holders(tmp_path / "state", "zebrawood") == []


def test_a_full_disk_refuses_uploads_and_delays_reading(gateway, tenant_of, monkeypatch, caplog):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tenant = tenant_of(gateway)
    store, file = tenant.store(), tenant.upload("Some words.", purpose="evals")
    with monkeypatch.context() as patch:
        patch.setattr("warmgate.stores.documents.part_files.PartFiles.write", no_room)
        with pytest.raises(openai.InternalServerError, match="No space left"):
            tenant.upload("More words.")
        tenant.stores.files.create(store, file_id=file)
        eventually(lambda: "No space left" in caplog.text)
    gateway.advance(10)
    assert tenant.ended(store, file).status == "completed"
    assert [each.id for each in tenant.files.list()] == [file]


def test_changes_at_random_leave_a_store_that_agrees_with_its_list(
    start, library_settings, tenant_of, tmp_path
):
    gateway = start(**library_settings(embeds=True) | {"documents": {"workers": 2}})
    tenant = tenant_of(gateway)
    store, files = tenant.store(), [tenant.upload("Common first.")]

    change = partial(change_at_random, tenant, store, files, changes=50, texts=9)

    def settled(tenant):
        eventually(lambda: {each.vectors for each in tenant.stores.files.list(store)} <= {"completed"})
        found = tenant.search(store, "common", max_num_results=50)
        assert {each.file_id for each in found} == {each.id for each in tenant.stores.files.list(store)}
        return {each.file_id: each.content[0].text for each in found}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(change, range(4)))
    before = settled(tenant)
    gateway.stop()
    tenant = tenant_of(start(**library_settings(embeds=True)))
    assert settled(tenant) == before == {file: tenant.files.content(file).text for file in before}
    for file in tenant.files.list():
        tenant.files.delete(file.id)
    assert list((tmp_path / "state" / "documents" / "contents").iterdir()) == []


def test_a_shutdown_fails_no_file(start, library_settings, embedding_upstream, tenant_of):
    tenant = tenant_of(start(**library_settings(embeds=True)))
    store, file = tenant.store(), tenant.upload("The car is red. Soup needs salt.")
    embedding_upstream.hold()
    tenant.stores.files.create(store, file_id=file, chunking_strategy={"type": "similarity"})
    embedding_upstream.next_turn()
    tenant.gateway.stop()
    embedding_upstream.script = embedding_upstream.answer
    assert tenant_of(start(**library_settings(embeds=True))).ended(store, file).status == "completed"
