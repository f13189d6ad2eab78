import asyncio
import os
import signal

import pytest

from tests.engines.embedding import tiny_bert
from tests.support.calling import eventually
from tests.support.needs import missing
from warmgate.app.reranking import LocalReranker
from warmgate.core.config.documents import DocumentsConfig
from warmgate.core.errors import SetupError
from warmgate.engines.embedding import protobuf
from warmgate.engines.kinds import RERANKING
from warmgate.engines.reranking.cross_encoder import CrossEncoder
from warmgate.engines.reranking.scorer import MOST_CALLS
from warmgate.engines.snapshot import find_snapshot

QUESTION = "How many people live in Berlin?"
ANSWER = "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers."
ASIDE = "Berlin is well known for its museums."
DECOY = "Many people love live music, and people in Berlin know how to play it live."
CHINESE = "柏林有三百五十万居民。"


@pytest.fixture(scope="module")
def folder():
    try:
        return find_snapshot(RERANKING.default, RERANKING)
    except SetupError as error:
        missing(f"{RERANKING.default} is not available: {error}")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
async def reranker(folder):
    reranker = LocalReranker(str(folder), DocumentsConfig(reranker_deadline=2))
    await reranker.scorer.model.start()
    yield reranker
    await reranker.scorer.model.stop()


def test_scores_are_those_that_the_models_makers_publish(folder):
    model = CrossEncoder(folder)
    scores = [model.score(QUESTION, passage) for passage in (ANSWER, ASIDE)]
    assert scores == pytest.approx([8.607, -4.320], abs=0.15)
    assert model.score(QUESTION, ANSWER + " More." * 100_000) > model.score("why " * 5000, ASIDE)


def test_a_search_is_reordered_unless_the_caller_declines(folder, start, library_settings, tenant_of):
    documents = {"workers": 1, "reranker": RERANKING.default, "reranker_deadline": "20s"}
    tenant = tenant_of(start(**library_settings() | {"documents": documents}))
    store = tenant.store(ASIDE, DECOY, ANSWER)
    assert tenant.texts(store, QUESTION, ranking_options={"ranker": "none"})[0] == DECOY
    assert tenant.texts(store, QUESTION, max_num_results=1) == [ANSWER]
    scores = [each.score for each in tenant.search(store, QUESTION)]
    assert scores == sorted(scores, reverse=True)
    for ranker, best in (("auto", ANSWER), ("none", DECOY)):
        tool = {"type": "file_search", "vector_store_ids": [store], "ranking_options": {"ranker": ranker}}
        reply = tenant.sdk.chat.completions.create(
            model="m", messages=[{"role": "user", "content": QUESTION}], tools=[tool]
        )
        assert reply.choices[0].message.annotations[0].quote == best


async def test_other_languages_keep_their_places(reranker):
    async def ordered(query, *passages):
        scores = await reranker(query, list(passages))
        return [passage for _, passage in sorted(zip(scores, passages, strict=True), reverse=True)]

    assert await ordered(QUESTION, ASIDE, CHINESE, ANSWER) == [ANSWER, CHINESE, ASIDE]
    await reranker.scorer.model.stop()
    assert await ordered("柏林有多少人？", ASIDE, ANSWER, CHINESE) == [ASIDE, ANSWER, CHINESE]


async def test_a_model_that_is_late_busy_or_dead_gives_no_order_and_comes_back(reranker, caplog):
    model, passages = reranker.scorer.model, [ASIDE, ANSWER]
    os.kill(model.pid, signal.SIGSTOP)
    waiting = [asyncio.create_task(reranker(QUESTION, passages)) for _ in range(MOST_CALLS)]
    await asyncio.sleep(0)
    assert await reranker(QUESTION, passages) is None
    assert not any(each.done() for each in waiting)
    assert await asyncio.gather(*waiting) == [None] * MOST_CALLS
    assert caplog.text.count("went without the reranker") == 1
    assert "Berlin" not in caplog.text

    os.kill(killed := model.pid, signal.SIGKILL)
    await asyncio.to_thread(eventually, lambda: not model.ready)
    assert await reranker(QUESTION, passages) is None
    await asyncio.to_thread(eventually, lambda: model.ready and model.pid != killed)
    aside, answer = await reranker(QUESTION, passages)
    assert answer > aside


def exported(folder, axes):
    """An ONNX file that adds up the token ids along `axes`."""
    nodes = [
        protobuf.node("Cast", "", ["input_ids"], "ids", {"to": protobuf.FLOAT}),
        protobuf.node("ReduceL1", "", ["ids"], "logits", {"axes": axes}),
    ]
    ids, logits = ("input_ids", protobuf.INT64, ["n", "t"]), ("logits", protobuf.FLOAT, ["a", "b"])
    graph = protobuf.model(nodes, [], [protobuf.port(*ids)], [protobuf.port(*logits)])
    return tiny_bert.write_model(folder, {"model.safetensors": None, "onnx/model.onnx": graph})


def test_an_onnx_export_is_run_as_it_is(tmp_path):
    model = CrossEncoder(exported(tmp_path, [1]))
    assert model.score("a", "c") == sum(map(tiny_bert.WORDS.index, ["[CLS]", "a", "[SEP]", "c", "[SEP]"]))


def test_a_roberta_head_is_converted(tmp_path, own_cache):
    ones, width = tiny_bert.np.ones, tiny_bert.WIDTH
    head = {
        "embeddings.token_type_embeddings.weight": ones((1, width)),
        "classifier.dense.weight": 0 * ones((width, width)),
        "classifier.dense.bias": ones(width),
        "classifier.out_proj.weight": ones((1, width)),
        "classifier.out_proj.bias": ones(1),
    }
    files = {
        "config.json": tiny_bert.CONFIG | {"model_type": "xlm-roberta", "type_vocab_size": 1},
        "model.safetensors": tiny_bert.safetensors(tiny_bert.random_weights() | head),
    }
    model = CrossEncoder(tiny_bert.write_model(tmp_path / "model", files))
    assert model.score("a b", "c " * 99) == pytest.approx(width * tiny_bert.np.tanh(1) + 1, rel=1e-5)


def test_what_is_not_a_cross_encoder_is_refused(tmp_path, own_cache, start, library_settings):
    with pytest.raises(SetupError, match="does not give one score"):
        CrossEncoder(exported(tmp_path / "tokens", [0]))
    with pytest.raises(SetupError, match=r"pooler\.dense\.weight .* is missing"):
        CrossEncoder(tiny_bert.write_model(tmp_path / "embedder"))
    with pytest.raises(SetupError, match=r"not a reranking model: it has no config\.json"):
        start(**library_settings() | {"documents": {"reranker": str(tmp_path)}})
