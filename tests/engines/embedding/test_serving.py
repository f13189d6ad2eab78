"""The embedding model's process, alone and behind a gateway."""

import os
import signal
import subprocess
import sys

import openai
import pytest
import pytest_asyncio

from tests.engines.embedding.tiny_bert import (
    MAX_TOKENS,
    WIDTH,
    exact_vector,
    random_weights,
    safetensors,
    write_model,
)
from tests.engines.harness import client_for, is_running, until
from tests.support.calling import eventually
from tests.support.command import run
from warmgate.core.errors import SetupError
from warmgate.engines.kinds import DEFAULT_EMBEDDER, EMBEDDINGS
from warmgate.engines.limits import MOST_INPUTS
from warmgate.engines.local import LocalModel

shared = pytest.mark.asyncio(loop_scope="module")
FITTING = "a " * (MAX_TOKENS - 2)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def model(tmp_path_factory):
    home = tmp_path_factory.mktemp("tiny")
    model = LocalModel(str(write_model(home / "model")), EMBEDDINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        await model.start()
    yield model
    await model.stop()


async def embed(model, **fields):
    async with client_for(model) as client:
        return await client.embeddings.create(model="mine", input="a b", extra_body=fields)


def upstreams(**fields):
    return {"main": {"provider": "local", "apis": ["embeddings"], **fields}}


@shared
async def test_a_reply_has_a_vector_for_each_input_in_either_coding(model):
    texts = ["a b c", "z", "c b a"] * 30
    reply = await embed(model, input=texts, dimensions=WIDTH, user="someone")
    assert (reply.model, reply.usage.prompt_tokens, reply.usage.total_tokens) == ("mine", 390, 390)
    assert [item.index for item in reply.data] == list(range(90))
    assert all(exact_vector(texts[item.index]) @ item.embedding > 0.999 for item in reply.data[-3:])
    assert (await embed(model, input=texts, encoding_format="float")).data == reply.data


@shared
@pytest.mark.parametrize("tail", ["b", "b " * 100_000], ids=["tokens", "characters"])
async def test_a_long_input_is_cut_only_on_request(model, tail):
    with pytest.raises(
        openai.BadRequestError, match=f"Input 1 has .* limit is {MAX_TOKENS} tokens"
    ) as caught:
        await embed(model, input=[FITTING, FITTING + tail])
    assert caught.value.code == "context_length_exceeded"
    reply = await embed(model, input=[FITTING, FITTING + tail], truncate=True)
    assert reply.data[0].embedding == reply.data[1].embedding
    assert reply.usage.prompt_tokens == 2 * MAX_TOKENS


@shared
@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("input", None, "is required"),
        ("input", "", "input 0 is empty"),
        ("input", [], "the list is empty"),
        ("input", ["a", ""], "input 1 is empty"),
        ("input", ["a", None], "input 1 is not a string"),
        ("input", {"text": "a"}, "got `object`"),
        ("input", [5, 6], "arrays of tokens"),
        ("input", [[5, 6]], "arrays of tokens"),
        ("input", ["a"] * (MOST_INPUTS + 1), f"the limit is {MOST_INPUTS}"),
        ("dimensions", 8, f"always have {WIDTH}"),
        ("encoding_format", "int8", "int8"),
        ("truncate", "yes", "bool"),
        ("input_type", "query", "does not support"),
    ],
)
async def test_a_bad_request_names_its_field(model, field, value, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as caught:
        await embed(model, **{field: value})
    assert caught.value.param == field


async def test_a_call_waits_for_a_killed_model_to_come_back(tmp_path):
    model = LocalModel(str(write_model(tmp_path / "model")), EMBEDDINGS)
    await model.start()
    try:
        before = await embed(model)
        os.kill(model.pid, signal.SIGKILL)
        await until(lambda: not model.ready)
        assert await embed(model) == before
    finally:
        await model.stop()


async def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SetupError, match=r"warmgate\[semantic\]"):
        await LocalModel(DEFAULT_EMBEDDER, EMBEDDINGS).start()


def test_a_reload_keeps_the_model_unless_it_changes(start, tmp_path, monkeypatch, cache):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    first = write_model(tmp_path / "first")
    second = write_model(tmp_path / "second", {"model.safetensors": safetensors(random_weights(seed=1))})
    broken = write_model(tmp_path / "broken", {"model.safetensors": b""})
    gateway = start(upstreams=upstreams(model=str(first)))

    def vector():
        return gateway.post({"model": "m", "input": "a b"}, "/v1/embeddings").json["data"][0]["embedding"]

    def pid():
        return gateway.serving.gateway.edition.upstreams.local_models["main"].pid

    started = pid()
    assert gateway.reload(timeouts={"idle": "7s"}).status == 200
    assert "not a safetensors file" in gateway.reload(upstreams=upstreams(model=str(broken))).message
    assert "warmgate[local]" in gateway.reload(upstreams=upstreams(model=str(first), apis=["chat"])).message
    assert pid() == started
    assert exact_vector("a b") @ vector() > 0.999
    assert gateway.reload(upstreams=upstreams(model=str(second))).status == 200
    assert exact_vector("a b", seed=1) @ vector() > 0.999
    gateway.advance(60)
    eventually(lambda: not is_running(started))
    assert {path.name for path in cache.parent.parent.iterdir()} == {"warmgate"}, "telemetry left a trace"


@pytest.mark.parametrize(
    ("fields", "status", "shown"),
    [
        ("apis: [embeddings]", 0, f"x  ({DEFAULT_EMBEDDER})\n  Cache"),
        ("apis: [chat, embeddings]", 1, "upstreams.x.apis: is `[chat]` or `[embeddings]`"),
        ("apis: [messages]", 1, "upstreams.x.apis: is `[chat]` or `[embeddings]`"),
        ("url: 'http://localhost/v1'", 1, "takes no `url`"),
    ],
)
def test_check(home, fields, status, shown):
    (home / "warmgate.yaml").write_text(f"upstreams: {{x: {{provider: local, {fields}}}}}")
    result = run("check")
    assert result.returncode == status
    assert shown in result.stdout + result.stderr


def test_the_gateway_imports_nothing_heavy():
    code = "import sys, warmgate.app.serving, warmgate.cli.banner; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(EMBEDDINGS.packages).isdisjoint(modules)
