import anthropic
import openai
import pytest

from tests.support.samples import MESSAGES, ask


def test_an_unknown_model_is_a_404_that_lists_the_known_ones(start):
    gateway = start(models={name: {"targets": [{"upstream": "main"}]} for name in ("助手", "gpt-*")})
    reply = gateway.post(ask(model="nope"))
    assert (reply.status, reply.json["error"]["code"]) == (404, "model_not_found")
    assert reply.message.endswith("Known models: 助手, gpt-*.")
    assert gateway.post(ask(model="nope"), MESSAGES).json["error"]["type"] == "not_found_error"


def test_an_exact_name_beats_a_long_pattern_which_beats_a_short_one(start, upstream):
    sent = {"*": None, "a/*": "*", "a/b/*": "deep-*", "a/b/c": "exact"}
    gateway = start(
        models={name: {"targets": [{"upstream": "main", "model": to}]} for name, to in sent.items()}
    )
    for name in ("z", "a/x", "a/b/x", "a/b/c"):
        gateway.post(ask(model=name))
    assert [turn.json["model"] for turn in upstream.turns] == ["z", "x", "deep-x", "exact"]


def test_an_api_that_no_target_speaks_is_a_clear_400(start, upstream):
    reply = start(upstreams={"main": {"url": upstream.url, "apis": ["embeddings"]}}).post(ask(), MESSAGES)
    assert reply.status == 400
    assert "served through: embeddings." in reply.message


def test_both_sdks_list_the_models_with_patterns_filled_in(start, upstream, dead_url):
    gateway = start(upstreams={"main": {"url": upstream.url}, "down": {"url": dead_url}}, models={})
    assert upstream.calls == 0
    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as gpt,
        anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude,
    ):
        for client in (gpt, claude):
            assert [model.id for model in client.models.list()] == ["main/small", "main/large"]
            assert client.models.retrieve("main/small").id == "main/small"
            with pytest.raises((openai.NotFoundError, anthropic.NotFoundError)):
                client.models.retrieve("nope")
    assert upstream.calls == 1
