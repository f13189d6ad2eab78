"""Each finding about the embedder and documents, caused on a real gateway."""

from itertools import product

import openai
import pytest

from tests.support import samples
from tests.support.calling import eventually
from tests.support.needs import missing, need_semantic_extra
from tests.support.pools import failing, taking
from tests.support.samples import ask
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra

THINGS = ("pump", "valve", "motor", "boiler", "fan", "filter", "crane", "drill")
LONG_TEXT = " ".join(f"The pump number {number} is serviced in spring." for number in range(400))


@pytest.fixture
def embedder(new_upstream, settings):
    need_semantic_extra()
    upstream = new_upstream()
    settings["upstreams"]["vectors"] = {"url": upstream.url, "apis": ["embeddings"]}
    settings["models"]["e"] = {"targets": [{"upstream": "vectors"}]}
    return upstream


@pytest.fixture
def semantic(start, embedder):
    def start_gateway(deadline):
        cache = {"match": "semantic", "similar": {"threshold": 0.9}}
        return start(cache=cache, embedder={"model": "e", "deadline": deadline})

    return start_gateway


@pytest.fixture
def add_file(cleanup):
    if not has_extra():
        missing(MISSING_EXTRA)

    def add(gateway, text, size):
        sdk = cleanup.enter_context(openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none"))
        store, file = (
            sdk.vector_stores.create().id,
            sdk.files.create(file=("a.txt", text), purpose="assistants"),
        )
        strategy = {"type": "static", "static": {"max_chunk_size_tokens": size, "chunk_overlap_tokens": 0}}
        sdk.vector_stores.files.create(store, file_id=file.id, chunking_strategy=strategy)
        eventually(
            lambda: sdk.vector_stores.files.retrieve(file.id, vector_store_id=store).status == "completed"
        )
        return store

    return add


def send(gateway, count):
    """With no numbers, which would rule a match out before a vector is needed."""
    for topic in list(product(THINGS, repeat=2))[:count]:
        assert gateway.post(ask("How is the {} of a {} serviced?".format(*topic))).status == 200
        gateway.on_loop(lambda: None)


def test_an_embedder_that_is_late(semantic, embedder, findings):
    gateway = semantic("20ms")
    gateway.post(ask("How is a lift serviced?"))  # a call waits only if there is a question to compare with
    eventually(lambda: gateway.admin("similar")["questions"] and embedder.posts)
    gateway.settle()
    embedder.hold()
    send(gateway, 12)
    assert "`e` missed its deadline of 20 ms" in findings(gateway)["embedder-late"]


def test_an_embedder_that_fails(semantic, embedder, findings):
    gateway = semantic("10s")
    embedder.script = failing(500)
    send(gateway, 12)
    assert "gave no vector for" in findings(gateway)["embedder-failing"]


@pytest.mark.parametrize(("seconds", "is_found"), [(1, True), (0.01, False)])
def test_an_embedder_that_costs_more_than_it_saves(semantic, embedder, upstream, findings, seconds, is_found):
    gateway = semantic("10s")
    embedder.script, upstream.script = taking(gateway, seconds), taking(gateway, 1)
    send(gateway, 50)
    assert ("embedder-slow" in findings(gateway)) == is_found


def test_chunks_that_are_trimmed_to_fit_a_prompt(start, upstream, add_file, findings):
    gateway = start(retrieval={"passage_tokens": 300}, documents={"workers": 1})
    add_file(gateway, LONG_TEXT.encode(), 100)
    add_file(gateway, b"A short note.", 2000)
    assert findings(gateway) == {}
    store = add_file(gateway, LONG_TEXT.encode(), 2000)
    assert "2,000 tokens, in 1 file, are more than the 300" in findings(gateway)["chunks-exceed-passages"]
    tools = [{"type": "file_search", "vector_store_ids": [store]}]
    reply = gateway.post(ask("When is a pump serviced?", tools=tools))
    assert "passages=1," in reply.headers["x-warmgate-documents"]
    assert len(upstream.posts[0].body) < 2000


def test_chunks_that_the_embedder_sees_only_in_part(start, embedder, add_file, findings):
    gateway = start(embedder={"model": "e", "max_tokens": 128}, documents={"workers": 1})
    embedder.hold()
    add_file(gateway, LONG_TEXT.encode(), 800)
    found = findings(gateway)
    assert "missing for 1 of 1 file" in found["vectors-pending"]
    assert "800 tokens, in 1 file, are more than the 128" in found["chunks-exceed-embedder"]
    turn, embedder.script = embedder.next_turn(), samples.answer
    assert max(map(len, turn.json["input"])) < 128 * 4
    samples.answer(turn)
    gateway.reload(embedder={"model": "e", "max_tokens": 1024})
    eventually(lambda: findings(gateway) == {})


def test_the_doctor_does_not_set_up_documents(gateway, settings, findings):
    assert findings(gateway) == {}
    assert not (settings["data_dir"] / "documents").exists()
