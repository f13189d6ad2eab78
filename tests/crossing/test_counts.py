"""Counts of a prompt's tokens, and estimates where no upstream makes them."""

import pytest

from tests.crossing.scripts import model, replying, send
from tests.support.calling import MISS
from tests.translation.request_support import ask, user

ROUTES = {"messages": "/v1/messages/count_tokens", "responses": "/v1/responses/input_tokens"}
ESTIMATE = "x-warmgate-estimate"
WORDS = "The quick brown fox jumps over the lazy dog. " * 10  # 100 tokens


def count(gateway, api, name, *turns, **fields):
    return gateway.post(ask(api, *turns, model=name, **fields), ROUTES[api])


def test_the_sdks_get_an_estimate_for_a_chat_upstream(sdks, upstream):
    counts = (
        sdks.anthropic.messages.with_raw_response.count_tokens(model="chat", messages=[user(WORDS)]),
        sdks.openai.responses.input_tokens.with_raw_response.count(model="chat", input=WORDS),
    )
    for each in counts:
        assert each.headers[ESTIMATE] == "true"
        assert 85 < each.parse().input_tokens < 125
    assert upstream.calls == 0


@pytest.mark.parametrize("turns", [1, 2000], ids=["short", "long"])
@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("api", ROUTES)
def test_an_upstreams_own_count_is_used_unless_it_lacks_the_route(start, upstream, api, pooled, turns):
    gateway = start(models={"m": model(api, "chat", routing={"deadline": 60}) if pooled else model(api)})
    upstream.script = replying(b"No such route", 404)
    for _ in range(6):
        reply = count(gateway, api, "m", *[user(WORDS)] * turns)
        assert (reply.status, reply.headers[ESTIMATE]) == (200, "true")
        assert reply.json["input_tokens"] > 85 * turns
    upstream.script = replying({"input_tokens": 7})
    reply = count(gateway, api, "m", *[user(WORDS)] * turns)
    assert (reply.json, reply.cache, reply.headers[ESTIMATE]) == ({"input_tokens": 7}, MISS, None)


def test_a_404_passes_where_the_route_is_known_to_exist(start, upstream):
    claude = {"url": upstream.url, "provider": "anthropic", "api_key": "key"}
    gateway = start(upstreams={"claude": claude}, models={"m": model("claude")})
    upstream.script = replying({"error": {"message": "No such model"}}, 404)
    assert count(gateway, "messages", "m").status == 404


def test_a_fallback_does_not_count_for_another_model(start, upstream):
    gateway = start(models={"m": model("chat", fallbacks=["spare"]), "spare": model("messages")})
    assert (count(gateway, "messages", "m").headers[ESTIMATE], upstream.calls) == ("true", 0)


def test_an_estimate_covers_the_stored_history_and_refuses_a_bad_request(gateway):
    previous = send(gateway, "responses", "chat", user(WORDS)).json["id"]
    assert count(gateway, "responses", "chat", previous_response_id=previous).json["input_tokens"] > 100
    assert count(gateway, "responses", "chat", previous_response_id="resp_other").status == 400
    assert "`messages`" in count(gateway, "messages", "chat", messages=3).message
