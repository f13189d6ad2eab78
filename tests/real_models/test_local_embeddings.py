"""The default embedding model behind `warmgate serve`, called with the official SDK."""

import math
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.support.calling import HIT, MISS
from tests.support.command import ServeProcess
from warmgate.engines.kinds import DEFAULT_EMBEDDER

pytestmark = pytest.mark.timeout(300)

QUESTION = "How do I reset my password?"
# Cosines with the question, from sentence-transformers in float32.
COSINES = {
    "I forgot my password. How can I change it?": 0.865,
    "如何重置我的密码？": 0.92,
    "Wie setze ich mein Passwort zurück?": 0.892,
    "How do I delete my account?": 0.426,
    "The cat sat on the mat.": 0.051,
}


@pytest.fixture(scope="module")
def served(embedder_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedder")
    (config := folder / "warmgate.yaml").write_text("upstreams: {x: {provider: local, apis: [embeddings]}}")
    gateway = ServeProcess(folder / "serve.log", "--config", config, "--data-dir", folder / "state")
    yield gateway
    assert gateway.stop() == 0


@pytest.fixture
def client(served):
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="none", max_retries=0) as client:
        yield client


def vectors(client, texts, **options):
    fresh = {"cache-control": "no-cache"}
    reply = client.embeddings.create(model="x", input=texts, extra_headers=fresh, **options)
    return [item.embedding for item in reply.data]


def cosine(first, second):
    return math.fsum(left * right for left, right in zip(first, second, strict=True))


def test_the_gateway_presents_the_model(served, client):
    assert f"x  ({DEFAULT_EMBEDDER})" in served.banner
    assert "/v1/embeddings" in served.banner
    assert "trying things out" not in served.banner
    assert "Downloading" not in served.log
    assert [model.id for model in client.models.list()] == ["x"]


def test_vectors_agree_with_the_reference(client):
    question, *others = vectors(client, [QUESTION, *COSINES])
    assert (len(question), cosine(question, question)) == (384, pytest.approx(1))
    assert [cosine(question, other) for other in others] == pytest.approx(list(COSINES.values()), abs=0.02)


def test_a_vector_is_the_same_alone_in_a_batch_and_among_other_callers(client):
    texts = [f"What is {number} times seven?" for number in range(12)] + list(COSINES)
    with ThreadPoolExecutor(8) as pool:
        alone = [vector for (vector,) in pool.map(lambda text: vectors(client, text), texts)]
    assert vectors(client, texts) == vectors(client, texts, encoding_format="float") == alone


def test_a_repeat_is_a_hit(client):
    replies = [client.embeddings.with_raw_response.create(model="x", input="Hello there") for _ in range(2)]
    assert [reply.headers["cache-status"] for reply in replies] == [MISS, HIT]
    assert replies[0].parse().usage.prompt_tokens == 4


def test_a_long_input_is_cut_only_on_request(client):
    texts = ["Short.", "word " * 200]
    with pytest.raises(openai.BadRequestError, match=r"Input 1 has 202 tokens.* 128 tokens") as caught:
        vectors(client, texts)
    assert caught.value.code == "context_length_exceeded"
    assert vectors(client, texts, extra_body={"truncate": True})[1] == vectors(client, "word " * 126)[0]


def test_it_does_not_chat(client):
    with pytest.raises(openai.APIStatusError, match="embeddings") as caught:
        client.chat.completions.create(model="x", messages=[{"role": "user", "content": "Hi"}])
    assert caught.value.status_code < 500
