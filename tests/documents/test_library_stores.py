"""The Vector Stores API."""

from contextlib import closing

import openai
import pytest

from tests.support.calling import Wire, eventually
from tests.support.samples import CHAT, RESPONSES

MANUAL = """# Manual

## Leave

Staff get ten days of paid leave. Ask your manager first.

## 报销

差旅费用应在三十天内报销。发票必须是原件。
"""


def test_a_store_is_made_changed_and_deleted(tenant):
    store = tenant.stores.create(name="手册", metadata={"team": "hr"}, description="Rules")
    assert (store.name, store.metadata, store.status) == ("手册", {"team": "hr"}, "completed")
    changed = tenant.stores.update(store.id, name="Manuals")
    assert (changed.name, changed.metadata) == ("Manuals", {"team": "hr"})
    file = tenant.add(store.id, MANUAL).id
    assert tenant.stores.retrieve(store.id).usage_bytes > 0
    assert tenant.stores.delete(store.id).deleted
    with pytest.raises(openai.NotFoundError):
        tenant.search(store.id, "leave")
    assert tenant.files.content(file).text == MANUAL


@pytest.mark.parametrize(
    ("query", "answer"), [("How much paid leave?", "ten days"), ("发票要原件吗", "发票必须")]
)
def test_a_result_is_a_slice_of_the_extracted_text(tenant, query, answer):
    store = tenant.stores.create().id
    file = tenant.stores.files.upload_and_poll(vector_store_id=store, file=("manual.md", MANUAL.encode()))
    text = tenant.stores.files.content(file.id, vector_store_id=store).data[0].text
    best = tenant.search(store, query)[0]
    assert (best.file_id, best.filename, best.headings[0]) == (file.id, "manual.md", "Manual")
    assert answer in best.content[0].text == text[best.start : best.end]
    assert 0 < best.score <= 1


def test_polling_is_told_to_be_quick(tenant):
    store = tenant.stores.create().id
    batch = tenant.stores.file_batches.create(store, file_ids=[file := tenant.upload("Some words.")])
    for part, name in ((tenant.stores.files, file), (tenant.stores.file_batches, batch.id)):
        reply = part.with_raw_response.retrieve(name, vector_store_id=store)
        assert int(reply.headers["openai-poll-after-ms"]) <= 100


def test_a_broken_file_fails_alone(tenant):
    store = tenant.stores.create().id
    files = [
        ("good.md", MANUAL.encode()),
        ("cut.pdf", b"%PDF-1.7\n1 0 obj"),
        ("cut.docx", b"PK\x03\x04 and no more"),
        ("blank.txt", b" \n\n "),
        ("good.csv", b"name,city\nAda,London\n"),
    ]
    batch = tenant.stores.file_batches.upload_and_poll(store, files=files)
    assert (batch.status, batch.file_counts.completed, batch.file_counts.failed) == ("completed", 2, 3)
    failed = tenant.stores.file_batches.list_files(batch.id, vector_store_id=store, filter="failed").data
    assert {each.filename for each in failed} == {"cut.pdf", "cut.docx", "blank.txt"}
    assert {each.last_error.code for each in failed} <= {"invalid_file", "unsupported_file"}
    assert len({each.last_error.message for each in failed}) == 3
    assert tenant.search(store, "London")[0].filename == "good.csv"


def test_a_batch_with_an_unknown_file_adds_nothing(tenant):
    store = tenant.stores.create().id
    with pytest.raises(openai.NotFoundError, match="file-unknown"):
        tenant.stores.file_batches.create(store, file_ids=[tenant.upload("Words."), "file-unknown"])
    assert tenant.stores.retrieve(store).file_counts.total == 0


def test_stores_and_their_files_are_listed_in_pages(tenant):
    stores = [tenant.stores.create().id for _ in range(5)]
    assert [each.id for each in tenant.stores.list(limit=2)] == stores[::-1]
    assert [each.id for each in tenant.stores.list(limit=2, before=stores[1]).data] == [stores[3], stores[2]]
    files = [tenant.upload("The same words.") for _ in range(5)][::-1]
    tenant.stores.file_batches.create_and_poll(stores[0], file_ids=files)
    assert [each.id for each in tenant.stores.files.list(stores[0], limit=2, order="asc")] == files
    for each in tenant.stores.files.list(stores[0], limit=2):
        assert tenant.stores.files.delete(each.id, vector_store_id=stores[0]).deleted
    assert tenant.search(stores[0], "words") == []
    assert len(tenant.files.list().data) == 5


def compared(kind, key, value):
    return {"type": kind, "key": key, "value": value}


@pytest.fixture(scope="module")
def reports(shared_library):
    tenant = shared_library.tenant()
    store = tenant.stores.create().id
    attributes = {
        "a": {"year": 2022, "team": "hr", "final": True},
        "b": {"year": 2023.0, "team": "法务", "final": 1},
        "c": {"year": 2024},
    }
    files = [
        {"file_id": tenant.upload(f"# Title {name}\n\nA report.", f"{name}.md"), "attributes": each}
        for name, each in attributes.items()
    ]
    tenant.stores.file_batches.create_and_poll(store, files=files)
    return tenant, store


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        (compared("eq", "team", "法务"), "b"),
        (compared("eq", "year", 2023), "b"),
        (compared("eq", "final", True), "a"),
        (compared("ne", "team", "hr"), "bc"),
        (compared("gt", "year", 2023), "c"),
        (compared("lte", "year", 2023), "ab"),
        (compared("gt", "year", "2000"), ""),
        (compared("in", "year", [2022, 2024]), "ac"),
        (compared("nin", "year", [2022, 2024]), "b"),
        (compared("eq", "filename", "c.md"), "c"),
        (compared("eq", "title", "Title b"), "b"),
        (compared("eq", "section", "Title a"), "a"),
        ({"type": "and", "filters": [compared("gte", "year", 2023), compared("lt", "year", 2024)]}, "b"),
        ({"type": "or", "filters": [compared("eq", "team", "hr"), compared("eq", "year", 2024)]}, "ac"),
    ],
)
def test_filters(reports, filters, names):
    tenant, store = reports
    assert sorted(each.filename[0] for each in tenant.search(store, "report", filters=filters)) == list(names)


def nested(depth):
    return {"type": "and", "filters": [nested(depth - 1)]} if depth else compared("eq", "a", 1)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"filters": compared("like", "a", 1)}, "`type` is one of"),
        ({"filters": {"type": ["eq"]}}, "`type` is one of"),
        ({"filters": compared("in", "a", 1)}, "a list"),
        ({"filters": compared("eq", "a", None)}, "numbers, booleans and strings"),
        ({"filters": nested(9)}, "8 deep"),
        ({"max_num_results": 51}, "max_num_results"),
        ({"query": " "}, "empty"),
        ({"query": []}, "1 to 10"),
        ({"extra_body": {"top_k": 3}}, "top_k"),
    ],
)
def test_a_bad_search_is_refused(reports, fields, named):
    tenant, store = reports
    with pytest.raises(openai.BadRequestError, match=named):
        tenant.search(store, **{"query": "report"} | fields)


def test_new_attributes_show_in_the_next_search(tenant):
    store = tenant.stores.create().id
    file, final = (
        tenant.add(store, "A report.", attributes={"state": "draft"}),
        compared("eq", "state", "final"),
    )
    assert tenant.search(store, "report", filters=final) == []
    tenant.stores.files.update(file.id, vector_store_id=store, attributes={"state": "final"})
    assert tenant.search(store, "report", filters=final)[0].attributes == {"state": "final"}


def test_the_count_the_threshold_and_several_queries(tenant):
    store = tenant.store("Red apples and green pears.", "Red wine.", "Blue sky.")
    best, second = tenant.search(store, "red apples")
    assert tenant.search(store, "red apples", max_num_results=1) == [best]
    between = {"score_threshold": (best.score + second.score) / 2}
    assert tenant.search(store, "red apples", ranking_options=between) == [best]
    assert sorted(tenant.texts(store, ["wine", "sky"])) == ["Blue sky.", "Red wine."]
    assert tenant.search(store, "？！") == []


def static(size, overlap):
    return {"type": "static", "static": {"max_chunk_size_tokens": size, "chunk_overlap_tokens": overlap}}


def test_the_chunking_strategy_sets_the_cuts(tenant, paragraphs):
    text, store = "\n\n".join(paragraphs(40)), tenant.stores.create().id
    large, small, overlapping = (
        tenant.add(store, text, chunking_strategy=each)
        for each in (static(800, 0), static(200, 0), static(200, 100))
    )
    assert 1 < large.chunks < small.chunks < overlapping.chunks
    assert overlapping.chunking_strategy.to_dict() == static(200, 100)
    for kind in ("auto", "structure", "sentence", "recursive", "window"):
        file = tenant.add(store, text, chunking_strategy={"type": kind})
        assert (file.status, file.chunking_strategy.name) == ("completed", kind)


@pytest.mark.parametrize(
    ("strategy", "named"),
    [(static(200, 101), "half"), (static(99, 0), "100"), ({"type": "similarity"}, "embedder")],
)
def test_a_bad_strategy_is_refused(tenant, strategy, named):
    with pytest.raises(openai.BadRequestError, match=named):
        tenant.add(tenant.stores.create().id, "Words.", chunking_strategy=strategy)


def test_a_store_expires_unless_it_is_used(tenant, shared_library):
    store = tenant.store("Some words.", expires_after={"anchor": "last_active_at", "days": 1})

    def last_use_known_to_all():
        return min(tenant.stores.retrieve(store).last_active_at for _ in range(2))

    for _ in range(2):
        earlier = last_use_known_to_all()
        shared_library.gateway.advance(80_000)
        assert tenant.texts(store, "words") == ["Some words."]
        shared_library.gateway.advance(60)  # then a node tells the others
        eventually(lambda earlier=earlier: last_use_known_to_all() > earlier)
    shared_library.gateway.advance(86_400)
    assert tenant.stores.retrieve(store).status == "expired"
    with pytest.raises(openai.BadRequestError, match="expired"):
        tenant.search(store, "words")


def test_tenants_are_kept_apart(tenant, shared_library):
    other, store = shared_library.tenant(), tenant.stores.create(name="shared name").id
    file = tenant.upload("The code is 4711.")
    batch = tenant.stores.file_batches.create_and_poll(store, file_ids=[file]).id
    assert tenant.texts(store, "code") == ["The code is 4711."]
    assert other.files.list().data == other.stores.list().data == []
    own, within = other.stores.create().id, {"vector_store_id": store}
    tool = {"type": "file_search", "vector_store_ids": [store]}
    for call in (
        lambda: other.files.retrieve(file),
        lambda: other.files.content(file),
        lambda: other.files.delete(file),
        lambda: other.stores.update(store, name="mine"),
        lambda: other.stores.delete(store),
        lambda: other.search(store, "code"),
        lambda: other.stores.files.list(store),
        lambda: other.stores.files.content(file, **within),
        lambda: other.stores.files.create(own, file_id=file),
        lambda: other.stores.file_batches.cancel(batch, **within),
        lambda: other.sdk.responses.create(model="m", input="code", tools=[tool]),
    ):
        with pytest.raises(openai.NotFoundError):
            call()
    assert tenant.gateway.get("/v1/files").status == 401
    other.files.delete(other.upload("The code is 4711."))
    assert tenant.files.content(file).text == "The code is 4711."


def test_a_providers_ids_pass_through_in_calls_to_a_model(tenant, shared_library):
    tools = [{"type": "file_search", "vector_store_ids": ["vs_68ab12cd"]}]
    messages = [{"role": "user", "content": [{"type": "file", "file": {"file_id": "file-Abc123"}}]}]
    for path, fields in ((RESPONSES, {"input": "Hi", "tools": tools}), (CHAT, {"messages": messages})):
        assert tenant.gateway.post({"model": "m", **fields}, path, tenant.headers).status == 200
        assert fields.items() <= shared_library.upstream.posts[-1].json.items()
    with pytest.raises(openai.NotFoundError, match="provider"):
        tenant.files.retrieve("file-Abc123")


def test_a_head_request_for_a_files_content_gets_no_chunks(tenant):
    store = tenant.stores.create().id
    path = f"/v1/vector_stores/{store}/files/{tenant.add(store, MANUAL).id}/content"
    url, headers = (
        tenant.sdk.base_url,
        "".join(f"{name}: {value}\r\n" for name, value in tenant.headers.items()),
    )
    with closing(Wire(url.port)) as wire:
        wire.send(f"HEAD {path} HTTP/1.1\r\nHost: h\r\n{headers}Connection: close\r\n\r\n".encode())
        head, _, rest = wire.reader.read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200")
    assert rest == b""
